"""The score of a played hand: its base, the scoring cards, the held cards and the jokers, in that order."""

from playmill import kit
from playmill.games.balatro import constants as c
from playmill.games.balatro.rules.cards import chips_of
from playmill.games.balatro.rules.effects import (
    BY_BOSS,
    BY_CARD,
    BY_EDITION,
    BY_HAND,
    BY_HELD,
    BY_ITEM,
    BY_PLASMA,
    report_step,
)
from playmill.games.balatro.rules.streams import chance_share, floored, stream_id
from playmill.games.balatro.rules.triggers import trigger_jokers, trigger_on_card, trigger_one_joker
from playmill.games.balatro.state import Card, Run, Turn
from playmill.games.balatro.tables import RunTables

_LUCKY_MULT = stream_id("lucky_mult")
_LUCKY_MONEY = stream_id("lucky_money")


@kit.rule
def is_blocked(run: Run) -> bool:
    """Return whether the boss forbids the played hand. Under The Mouth, the first hand sets the allowed type."""
    if run.curse == c.MOUTH and run.hands_used == 0:
        run.only_hand = run.played.hand
    return (
        (run.curse == c.PSYCHIC and run.played.count < 5)
        or (run.curse == c.EYE and run.round_plays[run.played.hand] > 1)
        or (run.curse == c.MOUTH and run.played.hand != run.only_hand)
    )


@kit.rule
def base_score(tables: RunTables, hand: int, level: int) -> tuple[int, int]:
    """Return the chips and mult of a hand type at a level."""
    kind = tables.hand_types[hand]
    return kind.chips + (level - 1) * kind.chips_per_level, kind.mult + (level - 1) * kind.mult_per_level


@kit.rule
def tally_enhancements(run: Run, turn: Turn) -> None:
    """Count the enhancements of the run's deck into `turn`."""
    turn.enhanced[:] = 0
    for number in range(run.deck_size):
        turn.enhanced[run.deck[number].enhancement] += 1
    turn.enhanced_cards = run.deck_size - turn.enhanced[c.PLAIN]


@kit.rule
def _begin_scoring(run: Run, tables: RunTables) -> None:
    """Apply the boss and the jokers that act before scoring, and set the hand type's chips and mult."""
    turn = run.turn
    hand = run.played.hand
    turn.is_set_off = run.curse == c.FLINT
    if run.curse == c.ARM and run.levels[hand] > 1:
        run.levels[hand] -= 1
        turn.is_set_off = True
    if run.curse == c.OX and hand == run.ox_hand:
        run.money = 0
        turn.is_set_off = True
    if not run.is_imagined:
        tally_enhancements(run, turn)
    turn.opening_money = run.money
    trigger_jokers(run, tables, c.BEFORE)
    chips, mult = base_score(tables, hand, run.levels[hand])
    turn.chips = chips
    turn.mult = mult
    report_step(tables, BY_HAND, hand)
    if run.curse == c.FLINT:
        turn.chips = (chips + 1) // 2
        turn.mult = (mult + 1) // 2
        report_step(tables, BY_BOSS, 1)


@kit.rule
def held_repeats(run: Run, tables: RunTables, card: Card) -> int:
    """Return how many more times a held card triggers."""
    return (card.seal == c.RED_SEAL) + trigger_jokers(run, tables, c.HELD_AGAIN)


@kit.rule
def _add_edition(turn: Turn, edition: int) -> None:
    """Score an edition."""
    if edition == c.FOIL:
        turn.chips += 50
    elif edition == c.HOLO:
        turn.mult += 10
    elif edition == c.POLYCHROME:
        turn.mult *= 1.5


@kit.rule
def _score_card(run: Run, tables: RunTables, card: Card) -> None:
    """Score one card once: its chips, enhancement, seal and edition."""
    turn = run.turn
    chips = chips_of(card.rank)
    turn.was_lucky = False
    if card.enhancement == c.STONE:
        chips = 50
    elif card.enhancement == c.BONUS:
        chips += 30
    elif card.enhancement == c.MULT:
        turn.mult += 4
    elif card.enhancement == c.GLASS:
        turn.mult *= 2
    elif card.enhancement == c.LUCKY:
        mult_share = chance_share(run, tables, _LUCKY_MULT, 5)
        money_share = chance_share(run, tables, _LUCKY_MONEY, 15)
        turn.mult += 20 * mult_share
        run.money += int(20 * money_share)
        turn.was_lucky = mult_share == 1 or money_share == 1
    turn.chips += chips + card.chips
    if card.seal == c.GOLD_SEAL:
        run.money += 3
    _add_edition(turn, card.edition)


@kit.rule
def _score_played_cards(run: Run, tables: RunTables) -> None:
    """Score each scoring card, with its retriggers and the jokers that react to it."""
    played = run.played
    for place in range(played.count):
        if not played.scoring >> place & 1:
            continue
        card = run.deck[played.cards[place]]
        if card.is_debuffed:
            run.turn.is_set_off = True
            continue
        for _ in range(1 + (card.seal == c.RED_SEAL) + trigger_on_card(run, tables, c.RETRIGGER, card)):
            _score_card(run, tables, card)
            report_step(tables, BY_CARD, played.cards[place])
            trigger_on_card(run, tables, c.SCORED, card)


@kit.rule
def _score_held_card(run: Run, tables: RunTables, number: int) -> bool:
    """Trigger a held card once, and return whether it or a joker did anything."""
    card = run.deck[number]
    run.turn.has_acted = card.enhancement == c.STEEL
    if card.enhancement == c.STEEL:
        run.turn.mult *= 1.5
    report_step(tables, BY_HELD, number)
    trigger_on_card(run, tables, c.HELD, card)
    return run.turn.has_acted


@kit.rule
def _score_held_cards(run: Run, tables: RunTables) -> None:
    """Trigger each held card, and retrigger those that did something."""
    for place in range(run.held):
        number = run.hand[place]
        if not run.deck[number].is_debuffed and _score_held_card(run, tables, number):
            for _ in range(held_repeats(run, tables, run.deck[number])):
                _score_held_card(run, tables, number)


@kit.rule
def _score_jokers(run: Run, tables: RunTables) -> None:
    """Give each joker its turn. Foil and Holographic count before its effect, and Polychrome after."""
    turn = run.turn
    for place in range(run.joker_count):
        joker = run.jokers[place]
        edition = 0 if joker.is_debuffed else joker.card.edition
        turn.other = joker.key
        if edition != c.POLYCHROME:
            _add_edition(turn, edition)
        report_step(tables, BY_EDITION, turn.other)
        trigger_one_joker(run, tables, c.MAIN, place)
        trigger_jokers(run, tables, c.OTHER_JOKER)
        if edition == c.POLYCHROME:
            _add_edition(turn, edition)
        report_step(tables, BY_EDITION, turn.other)


@kit.rule
def score_hand(run: Run, tables: RunTables) -> float:
    """Return the score of `run.played`, which has been classified and counted as a play."""
    turn = run.turn
    _begin_scoring(run, tables)
    _score_played_cards(run, tables)
    _score_held_cards(run, tables)
    _score_jokers(run, tables)
    if run.perks[c.OBSERVATORY]:
        planet = tables.hand_types[run.played.hand].planet
        for place in range(run.consumable_count):
            if run.consumables[place].key == planet:
                turn.mult *= 1.5
                report_step(tables, BY_ITEM, planet)
    if run.perks[c.PLASMA]:
        turn.chips = turn.mult = floored((turn.chips + turn.mult) / 2)
        report_step(tables, BY_PLASMA, 0)
    return floored(turn.chips * turn.mult)
