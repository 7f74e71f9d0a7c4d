"""The start of a round, its draws, and its end."""

from playmill import kit
from playmill.games.balatro import constants as c
from playmill.games.balatro.rules.items import (
    add_item_by_key,
    has_consumable_room,
    order_by_serial,
    pick_joker,
    pick_key,
)
from playmill.games.balatro.rules.passives import clear_heart_debuff, disable_boss, update_jokers
from playmill.games.balatro.rules.piles import draw, pick_held, shuffle_pile
from playmill.games.balatro.rules.poker import PICK_ORDER
from playmill.games.balatro.rules.score import held_repeats
from playmill.games.balatro.rules.streams import pick, shuffle, stream_id
from playmill.games.balatro.rules.tags import add_tag, spend_tag
from playmill.games.balatro.rules.triggers import trigger_jokers, trigger_one_joker
from playmill.games.balatro.state import ALL_PLACES, Card, Run
from playmill.games.balatro.tables import RunTables

_ACORN = stream_id("aajk")
_NEW_ROUND = stream_id("nr@")
_BELL = stream_id("cerulean_bell")
_HEART = stream_id("crimson_heart")
_VOUCHER = stream_id("Voucher@")
_IDOL = stream_id("idol@")
_MAIL = stream_id("mail@")
_CASTLE = stream_id("cas@")
_ANCIENT = stream_id("anc@")

RENT = 3  # dollars in each round, for a rental joker


@kit.rule
def blind_of(run: Run, tables: RunTables, stage: int) -> int:
    """Return the key of this ante's blind at a stage."""
    if stage == c.BOSS:
        return run.boss
    return tables.small_blind if stage == c.SMALL else tables.big_blind


@kit.rule
def goal_of(run: Run, tables: RunTables, blind: int) -> float:
    """Return the score that a blind requires in this ante."""
    base: float = tables.goals[run.perks[c.GOAL_TABLE], min(max(run.ante, 0), tables.goals.shape[1] - 1)]
    return base * tables.entries[blind].goal_factor * (1 + run.perks[c.PLASMA])


@kit.rule
def is_goal_met(run: Run) -> bool:
    """Return whether the score has reached the goal. The subtraction makes an infinite goal unreachable."""
    return run.score - run.goal >= 0


@kit.rule
def start_round(run: Run, tables: RunTables) -> None:
    """Select the next blind, trigger the jokers, and deal the first hand."""
    run.phase = c.BETWEEN
    run.blind = blind_of(run, tables, run.stage)
    run.curse = tables.entries[run.blind].boss_effect
    run.goal = goal_of(run, tables, run.blind)
    run.score = 0.0
    run.is_boss_off = run.is_saved = False
    run.hands_used = run.discards_used = run.paid_rerolls = run.turn.freed_slots = 0
    run.round_plays[:] = 0
    run.taken_hands = run.perks[c.HANDS] - 1 if run.curse == c.NEEDLE else 0
    run.taken_discards = max(run.perks[c.DISCARDS], 0) if run.curse == c.WATER else 0
    run.hands = max(run.perks[c.HANDS], 1) - run.taken_hands
    run.discards = max(run.perks[c.DISCARDS], 0) - run.taken_discards
    run.free_rerolls = run.perks[c.FREE_REROLLS]
    run.extra_hand_size = -1 if run.curse == c.MANACLE else 0
    trigger_jokers(run, tables, c.BLIND_SET)
    update_jokers(run, tables)

    if run.curse == c.ACORN and run.joker_count > 1:
        _shuffle_jokers(run, tables)
    shuffle_pile(run, tables, _NEW_ROUND)
    if run.perks[c.NO_BOSS]:
        disable_boss(run, tables)
    while spend_tag(run, tables, c.JUGGLES):
        run.extra_hand_size += 3
    update_jokers(run, tables)
    draw(run, tables, run.hand_size, False)
    trigger_jokers(run, tables, c.FIRST_DEAL)
    run.phase = c.PLAY
    _apply_boss_after_draw(run, tables, True)


@kit.rule
def _shuffle_jokers(run: Run, tables: RunTables) -> None:
    """Shuffle the jokers for Amber Acorn. The game does so three times, from serial order, so only the last counts."""
    count = run.joker_count
    for place in range(count - 1):
        order_by_serial(run, run.jokers, count, ALL_PLACES << place)
        kit.swap(run.jokers, place, run.order[0])
    for _ in range(3):
        shuffle(run, tables, _ACORN, count)
    for place in range(count):
        source = run.order[place]
        while source < place:  # it has been swapped away
            source = run.order[source]
        kit.swap(run.jokers, place, source)


@kit.rule
def forced_place(run: Run) -> int:
    """Return the place of the held card that Cerulean Bell forces, or -1."""
    if run.curse == c.BELL:
        for place in range(run.held):
            if run.deck[run.hand[place]].is_forced:
                return place
    return -1


@kit.rule
def forced_cards(run: Run) -> int:
    """Return a bitmask of the held card that Cerulean Bell forces, or 0."""
    place = forced_place(run)
    return 1 << place if place >= 0 else 0


@kit.rule
def _apply_boss_after_draw(run: Run, tables: RunTables, is_new_hand: bool) -> None:
    """Apply the bosses that act after a draw: Cerulean Bell and, unless it follows a discard, Crimson Heart."""
    if run.curse == c.BELL and run.held and forced_place(run) < 0:
        pick_held(run, tables, _BELL).is_forced = True
    if run.curse == c.HEART and is_new_hand:
        eligible = 0
        for place in range(run.joker_count):
            if run.joker_count == 1 or not run.jokers[place].is_debuffed:
                eligible |= 1 << place
        clear_heart_debuff(run)
        victim = pick_joker(run, tables, _HEART, eligible)
        if victim >= 0:
            run.jokers[victim].is_victim = True
        update_jokers(run, tables)


@kit.rule
def refill(run: Run, tables: RunTables, is_after_play: bool) -> None:
    """Draw cards after a play or a discard."""
    draw(run, tables, 3 if run.curse == c.SERPENT else run.hand_size - run.held, is_after_play)
    _apply_boss_after_draw(run, tables, is_after_play)


@kit.rule
def _trigger_held_cards(run: Run, tables: RunTables) -> None:
    """Pay for the Gold cards, and create Planets for the Blue Seals, that are held at the end of a round."""
    for place in range(run.held):
        card = run.deck[run.hand[place]]
        if not card.is_debuffed and (card.enhancement == c.GOLD or card.seal == c.BLUE_SEAL):
            for _ in range(1 + held_repeats(run, tables, card)):
                if card.enhancement == c.GOLD:
                    run.money += 3
                if card.seal == c.BLUE_SEAL and has_consumable_room(run):
                    add_item_by_key(run, tables, tables.hand_types[run.last_hand].planet, 0)


@kit.rule
def end_round(run: Run, tables: RunTables) -> None:
    """End the round, and go on to the cash out or to the end of the run."""
    run.phase = c.BETWEEN
    for place in range(run.joker_count):
        joker = run.jokers[place]
        trigger_one_joker(run, tables, c.ROUND_END, place)
        if joker.is_rental:
            run.money -= RENT
        joker.rounds_left = max(joker.rounds_left - 1, 0)
    update_jokers(run, tables)
    if not (is_goal_met(run) or run.is_saved):
        run.phase = c.GAME_OVER
        return

    _trigger_held_cards(run, tables)
    run.held = 0
    run.curse = c.NO_BOSS_EFFECT
    run.extra_hand_size = 0
    run.blinds_passed += 1
    run.unused_discards += run.discards
    if run.stage == c.BOSS:
        _start_ante(run, tables)
    draw_targets(run, tables)
    settle_round(run, tables)


@kit.rule
def settle_round(run: Run, tables: RunTables) -> None:
    """Fix the payout of the blind that has just been passed, and go on to the cash out."""
    run.payout = _payout(run, tables)
    clear_heart_debuff(run)
    run.phase = c.CASH_OUT
    run.stage = (run.stage + 1) % 3
    update_jokers(run, tables)


@kit.rule
def draw_voucher(run: Run, tables: RunTables) -> None:
    """Draw the ante's voucher."""
    run.voucher = pick_key(run, tables, c.VOUCHER, _VOUCHER)


@kit.rule
def _start_ante(run: Run, tables: RunTables) -> None:
    """Advance the ante after its boss is beaten. The new boss and tags are drawn later, at the cash out."""
    most = 0
    for hand in PICK_ORDER:
        if run.plays[hand] >= most:
            run.ox_hand = hand
            most = run.plays[hand]
    if run.ante == c.LAST_ANTE:
        run.has_won = True
    run.ante += 1
    run.is_boss_rerolled = False
    draw_voucher(run, tables)
    for number in range(run.deck_size):
        run.deck[number].was_played = False
    if run.perks[c.ANAGLYPH]:
        add_tag(run, tables, tables.double_tag)


@kit.rule
def _pick_target(run: Run, tables: RunTables, stream: int, count: int) -> Card:
    """Return a random one of the first `count` cards in `run.order`, or the Ace of Spades if there are none."""
    if count:
        return run.deck[run.order[pick(run, tables, stream, count)]]
    run.spare.card.rank = c.ACE
    run.spare.card.suit = c.SPADES
    return run.spare.card


@kit.rule
def draw_targets(run: Run, tables: RunTables) -> None:
    """Draw the targets of The Idol, Mail-In Rebate, Castle and Ancient Joker, whether or not they are owned."""
    count = 0
    for number in range(run.deck_size):
        run.order[count] = number
        if run.deck[number].enhancement != c.STONE:
            count += 1
    idol = _pick_target(run, tables, _IDOL, count)
    run.idol_rank = idol.rank
    run.idol_suit = idol.suit
    run.mail_rank = _pick_target(run, tables, _MAIL, count).rank
    run.castle_suit = _pick_target(run, tables, _CASTLE, count).suit
    if run.blinds_passed == 0:
        run.ancient_suit = pick(run, tables, _ANCIENT, 4)
    else:  # one of the other three suits
        suit = pick(run, tables, _ANCIENT, 3)
        run.ancient_suit = suit + 1 if suit >= run.ancient_suit else suit


@kit.rule
def _payout(run: Run, tables: RunTables) -> int:
    """Return the dollars for unused hands and discards, jokers, the blind, Investment Tags and interest."""
    payout = (
        run.hands * run.perks[c.PER_HAND]
        + run.discards * run.perks[c.PER_DISCARD]
        + trigger_jokers(run, tables, c.PAYOUT)
    )
    if not run.is_saved and not (run.stage == c.SMALL and run.perks[c.NO_SMALL_REWARD]):
        payout += tables.entries[run.blind].reward
    while run.stage == c.BOSS and spend_tag(run, tables, c.INVESTS):
        payout += 25
    if not run.perks[c.NO_INTEREST]:
        payout += run.perks[c.INTEREST] * min(max(run.money, 0) // 5, run.perks[c.INTEREST_CAP])
    return payout
