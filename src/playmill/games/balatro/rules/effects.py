"""The part of a joker's effect that its row in the table describes."""

from typing import Any

from playmill import kit
from playmill.games.balatro.rules.cards import has_suit, is_face, rank_of
from playmill.games.balatro.rules.items import gain_random, has_room
from playmill.games.balatro.rules.streams import luck
from playmill.games.balatro.state import Book, Card, Effect, Item, Run
from playmill.kit.lowlevel import compiled_as

BY_HAND, BY_BOSS, BY_CARD, BY_HELD, BY_ITEM, BY_EDITION, BY_PLASMA = range(7)


@compiled_as(lambda book, cause, number: None)
def note(book: Any, cause: int, number: int) -> None:
    """A step of scoring is done, by this card or key. Only plain Python can listen."""
    if hasattr(book, "listener"):
        book.listener(cause, number)


@kit.rule
def source_of(run: Run, book: Book, place: int, event: int, card: Card) -> int:
    """The place of the joker whose effect the one at `place` has now, or -1."""
    source = place if run.acts_as[place] < 0 else run.acts_as[place]
    entry = book.entries[run.jokers[source].key]
    if not entry.events >> event & 1 or run.jokers[place].is_doomed or run.jokers[source].is_doomed:
        return -1
    effect = book.effects[entry.number, event]
    if (run.acts_as[place] < 0 and not effect.even_debuffed) or (source != place and not effect.copied):
        return -1
    if effect.ranks and (card.is_debuffed or not effect.ranks >> rank_of(card) & 1):
        return -1
    if (effect.suit >= 0 and not has_suit(run, card, effect.suit)) or (effect.face and not is_face(run, card)):
        return -1
    if effect.enhancement and card.enhancement != effect.enhancement:
        return -1
    return source if effect.hand < 0 or run.played.contains >> effect.hand & 1 else -1


@kit.rule
def apply(run: Run, book: Book, effect: Effect, joker: Item, amount: float) -> int:
    """Returns what it `gives`."""
    if amount == 0 or (effect.creates and not has_room(run)):
        return 0
    share = luck(run, book, effect.stream, effect.odds) if effect.odds else 1.0
    if share == 0:
        return 0
    turn = run.turn
    turn.chips, turn.mult, turn.has_acted = turn.chips + effect.chips * amount, turn.mult + effect.mult * amount, True
    if effect.times:
        turn.mult *= effect.times * amount * share + (1 - share)
    run.money += int(effect.money * amount * share)
    if effect.grow:
        joker.counter += effect.grow * amount
        joker.is_doomed = joker.counter <= effect.gone_at
    if effect.creates:
        gain_random(run, book, effect.creates, effect.source)
    return int(effect.gives * amount)


@kit.rule
def announce(run: Run, book: Book, event: int, card: Card) -> None:
    """For an event that a joker's own rule can cause. Rules cannot recurse, so its effects have none."""
    for place in range(run.joker_count if run.listeners[event] else 0):
        if not run.jokers[place].is_arriving and source_of(run, book, place, event, card) == place:
            joker = run.jokers[place]
            apply(run, book, book.effects[book.entries[joker.key].number, event], joker, 1.0)
