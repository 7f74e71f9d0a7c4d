"""The start of a round, its draws, and its end."""

from playmill import kit
from playmill.games.balatro import terms as t
from playmill.games.balatro.rules.firing import fire, fire_one
from playmill.games.balatro.rules.items import gain_named, has_room, order_by_serial, pick_joker, pick_key
from playmill.games.balatro.rules.piles import draw, pick_held, shuffle_pile
from playmill.games.balatro.rules.poker import PICK_ORDER
from playmill.games.balatro.rules.roster import free_victim, settle, switch_boss_off
from playmill.games.balatro.rules.scoring import held_repeats
from playmill.games.balatro.rules.streams import pick, shuffle, streams
from playmill.games.balatro.rules.tags import gain_tag, spend_tag
from playmill.games.balatro.state import Book, Card, Run

_ACORN, _NEW_ROUND, _BELL, _HEART, _VOUCHER = streams("aajk", "nr@", "cerulean_bell", "crimson_heart", "Voucher@")
_IDOL, _MAIL, _CASTLE, _ANCIENT = streams("idol@", "mail@", "cas@", "anc@")


@kit.rule
def blind_of(run: Run, book: Book, stage: int) -> int:
    return book.small_blind if stage == t.SMALL else book.big_blind if stage == t.BIG else run.boss


@kit.rule
def goal_of(run: Run, book: Book, blind: int) -> float:
    base: float = book.goals[run.perks[t.GOAL_TABLE], min(max(run.ante, 0), book.goals.shape[1] - 1)]
    return base * book.entries[blind].weight * (1 + run.perks[t.PLASMA])


@kit.rule
def is_goal_met(run: Run) -> bool:
    """An infinite one never is."""
    return run.score - run.goal >= 0


@kit.rule
def start_round(run: Run, book: Book) -> None:
    run.phase, run.blind = t.BETWEEN, blind_of(run, book, run.stage)
    run.curse, run.goal, run.score = book.entries[run.blind].rule, goal_of(run, book, run.blind), 0.0
    run.is_boss_off = run.is_saved = False
    run.hands_used = run.discards_used = run.paid_rerolls = run.turn.freed_slots = 0
    run.round_plays[:] = 0
    run.taken_hands = run.perks[t.HANDS] - 1 if run.curse == t.NEEDLE else 0
    run.taken_discards = max(run.perks[t.DISCARDS], 0) if run.curse == t.WATER else 0
    run.hands = max(run.perks[t.HANDS], 1) - run.taken_hands
    run.discards = max(run.perks[t.DISCARDS], 0) - run.taken_discards
    run.free_rerolls, run.extra_hand_size = run.perks[t.FREE_REROLLS], -1 if run.curse == t.MANACLE else 0
    fire(run, book, t.BLIND_SET)
    settle(run, book)

    if run.curse == t.ACORN and run.joker_count > 1:
        _shuffle_jokers(run, book)
    shuffle_pile(run, book, _NEW_ROUND)
    if run.perks[t.NO_BOSS]:
        switch_boss_off(run, book)
    while spend_tag(run, book, t.JUGGLES):
        run.extra_hand_size += 3
    settle(run, book)
    draw(run, book, run.hand_size, False)
    fire(run, book, t.FIRST_DEAL)
    run.phase = t.PLAY
    _curse_the_draw(run, book, True)


@kit.rule
def _shuffle_jokers(run: Run, book: Book) -> None:
    count = run.joker_count
    for place in range(count - 1):
        order_by_serial(run, run.jokers, count, -1 << place)
        kit.swap(run.jokers, place, run.order[0])
    for _ in range(3):
        shuffle(run, book, _ACORN, count)
    for place in range(count):
        source = run.order[place]
        while source < place:  # it has been swapped away
            source = run.order[source]
        kit.swap(run.jokers, place, source)


@kit.rule
def forced_place(run: Run) -> int:
    """In the hand, or -1."""
    for place in range(run.held if run.curse == t.BELL else 0):
        if run.deck[run.hand[place]].is_forced:
            return place
    return -1


@kit.rule
def _curse_the_draw(run: Run, book: Book, is_new_hand: bool) -> None:
    if run.curse == t.BELL and run.held and forced_place(run) < 0:
        pick_held(run, book, _BELL).is_forced = True
    if run.curse == t.HEART and is_new_hand:
        eligible = 0
        for place in range(run.joker_count):
            eligible |= (run.joker_count == 1 or not run.jokers[place].is_debuffed) << place
        free_victim(run)
        victim = pick_joker(run, book, _HEART, eligible)
        if victim >= 0:
            run.jokers[victim].is_victim = True
        settle(run, book)


@kit.rule
def refill(run: Run, book: Book, is_after_play: bool) -> None:
    draw(run, book, 3 if run.curse == t.SERPENT else run.hand_size - run.held, is_after_play)
    _curse_the_draw(run, book, is_after_play)


@kit.rule
def end_round(run: Run, book: Book) -> None:
    run.phase = t.BETWEEN
    for place in range(run.joker_count):
        joker = run.jokers[place]
        fire_one(run, book, t.ROUND_END, place)
        run.money -= 3 * joker.is_rental
        joker.rounds_left = max(joker.rounds_left - 1, 0)
    settle(run, book)
    if not (is_goal_met(run) or run.is_saved):
        run.phase = t.GAME_OVER
        return

    for place in range(run.held):
        card = run.deck[run.hand[place]]
        if not card.is_debuffed and (card.enhancement == t.GOLD or card.seal == t.BLUE_SEAL):
            for _ in range(1 + held_repeats(run, book, card)):
                run.money += 3 * (card.enhancement == t.GOLD)
                if card.seal == t.BLUE_SEAL and has_room(run):
                    gain_named(run, book, book.hand_types[run.last_hand].planet, 0)
    run.held, run.curse, run.extra_hand_size = 0, t.NO_CURSE, 0
    run.blinds_passed, run.unused_discards = run.blinds_passed + 1, run.unused_discards + run.discards
    if run.stage == t.BOSS:
        _start_ante(run, book)
    draw_targets(run, book)
    run.payout = _payout(run, book)
    free_victim(run)
    run.phase, run.stage = t.CASH_OUT, (run.stage + 1) % 3
    settle(run, book)


@kit.rule
def draw_voucher(run: Run, book: Book) -> None:
    run.voucher = pick_key(run, book, t.VOUCHER, _VOUCHER)


@kit.rule
def _start_ante(run: Run, book: Book) -> None:
    most = 0
    for hand in PICK_ORDER:
        if run.plays[hand] >= most:
            run.ox_hand, most = hand, run.plays[hand]
    run.has_won, run.ante, run.is_boss_rerolled = run.has_won or run.ante == t.LAST_ANTE, run.ante + 1, False
    draw_voucher(run, book)
    for number in range(run.deck_size):
        run.deck[number].was_played = False
    if run.perks[t.ANAGLYPH]:
        gain_tag(run, book, book.double_tag)


@kit.rule
def _pick_target(run: Run, book: Book, stream: int, count: int) -> Card:
    if count:
        return run.deck[run.order[pick(run, book, stream, count)]]
    run.spare.card.rank, run.spare.card.suit = t.ACE, t.SPADES
    return run.spare.card


@kit.rule
def draw_targets(run: Run, book: Book) -> None:
    """The cards that some jokers ask for, whether or not those are owned."""
    count = 0
    for number in range(run.deck_size):
        run.order[count], count = number, count + (run.deck[number].enhancement != t.STONE)
    idol = _pick_target(run, book, _IDOL, count)
    run.idol_rank, run.idol_suit = idol.rank, idol.suit
    run.mail_rank = _pick_target(run, book, _MAIL, count).rank
    run.castle_suit = _pick_target(run, book, _CASTLE, count).suit
    is_first = run.blinds_passed == 0
    suit = pick(run, book, _ANCIENT, 3 + is_first)
    run.ancient_suit = suit + (not is_first and suit >= run.ancient_suit)


@kit.rule
def _payout(run: Run, book: Book) -> int:
    payout = run.hands * run.perks[t.PER_HAND] + run.discards * run.perks[t.PER_DISCARD] + fire(run, book, t.PAYOUT)
    if not run.is_saved and not (run.stage == t.SMALL and run.perks[t.NO_SMALL_REWARD]):
        payout += book.entries[run.blind].cost
    while run.stage == t.BOSS and spend_tag(run, book, t.INVESTS):
        payout += 25
    if not run.perks[t.NO_INTEREST]:
        payout += run.perks[t.INTEREST] * min(max(run.money, 0) // 5, run.perks[t.INTEREST_CAP])
    return payout
