"""Letting the jokers act on an event."""

from playmill import kit
from playmill.games.balatro.jokers import JOKERS
from playmill.games.balatro.jokers.declaring import ARGUMENTS
from playmill.games.balatro.rules.effects import BY_ITEM, apply, note, source_of
from playmill.games.balatro.state import Book, Card, Run
from playmill.kit import lowest_bit
from playmill.kit.lowlevel import rule_table

JOKER_RULES = [effect.rule for joker in JOKERS for effect in joker.effects if effect.rule]
_run_rule = rule_table(JOKER_RULES, ARGUMENTS)


@kit.rule
def _fire(run: Run, book: Book, event: int, card: Card, places: int) -> int:
    """Returns the sum of what the jokers in these places, as bits, give."""
    total = 0
    while places:
        place, places = lowest_bit(places), places & places - 1
        source = source_of(run, book, place, event, card)
        if source >= 0:
            joker, run.turn.place = run.jokers[source], place
            effect = book.effects[book.entries[joker.key].number, event]
            amount = joker.counter if effect.by_counter else 1.0
            if effect.rule >= 0:
                amount = _run_rule(effect.rule, (run, book, joker, card))
            total += apply(run, book, effect, joker, amount)
            note(book, BY_ITEM, run.jokers[place].key)
    return total


@kit.rule
def fire_on(run: Run, book: Book, event: int, card: Card) -> int:
    return _fire(run, book, event, card, run.listeners[event]) if run.listeners[event] else 0


@kit.rule
def fire_one(run: Run, book: Book, event: int, place: int) -> None:
    if run.listeners[event] >> place & 1:
        _fire(run, book, event, run.spare.card, 1 << place)


@kit.rule
def fire(run: Run, book: Book, event: int) -> int:
    """For an event without a card."""
    return fire_on(run, book, event, run.spare.card)
