"""A listed move in the game's words, such as "Sell Egg, and buy Blueprint for $10"."""

from playmill.games.balatro import constants as c
from playmill.games.balatro.advice.choices import Choice, ordered_places
from playmill.games.balatro.definitions import DEFINITIONS
from playmill.games.balatro.rules import items
from playmill.games.balatro.rules.legality import BOSS_REROLL_COST, index_count
from playmill.games.balatro.rules.rounds import blind_of
from playmill.games.balatro.state import Item, Run
from playmill.games.balatro.tables import RunTables
from playmill.games.balatro.text.descriptions import name_of
from playmill.games.balatro.text.notation import face_words, first, hand_of

_ITEM_VERBS = {
    c.SELL_JOKER: "sell",
    c.SELL_CONSUMABLE: "sell",
    c.USE_CONSUMABLE: "use",
    c.BUY_CARD: "buy",
    c.REDEEM_VOUCHER: "redeem",
    c.OPEN_PACK: "open",
    c.CHOOSE_ITEM: "take",
}


def _items_for(run: Run, verb: int) -> list[Item]:
    """Return the list that a verb's index points into."""
    lists = {
        c.SELL_JOKER: run.jokers,
        c.BUY_CARD: run.offers,
        c.REDEEM_VOUCHER: run.vouchers,
        c.OPEN_PACK: run.packs,
        c.CHOOSE_ITEM: run.pack_items,
    }
    return first(lists.get(verb, run.consumables), index_count(run, verb))


def item_names(run: Run, choice: Choice) -> list[str]:
    """Return the names of the joker that a move sells to make room, and of the item that it is about."""
    option = choice.option
    names = [name_of(run.jokers[option.sale])] if option.sale >= 0 else []
    if option.verb in _ITEM_VERBS:
        names.append(name_of(_items_for(run, option.verb)[option.index]))
    return names


def _faces(run: Run, choice: Choice) -> str:
    """Return a move's cards in their order. One that is face down or has a twin gets its number in the hand."""
    faces = ["" if card.is_down else face_words(card.rank, card.suit) for card in hand_of(run)]
    places = ordered_places(choice.option.cards, choice.order)
    return " ".join(_numbered(faces, place) for place in places)


def _numbered(names: list[str], place: int) -> str:
    """Return one of a list's names, with its number from the left if the name alone would not do."""
    name = names[place]
    return name if name and names.count(name) == 1 else f"{name}#{place + 1}"


def _item_words(run: Run, tables: RunTables, choice: Choice) -> str:
    option = choice.option
    listed = _items_for(run, option.verb)
    item = listed[option.index]
    name = _numbered(list(map(name_of, listed)), option.index)
    words = f"{'buy and use' if option.use else _ITEM_VERBS[option.verb]} {name}"
    if option.sale >= 0:
        words = f"sell {_numbered(list(map(name_of, _items_for(run, c.SELL_JOKER))), option.sale)}, and {words}"
    if option.cards:
        return f"{words} on {_faces(run, choice)}"
    if option.verb in (c.SELL_JOKER, c.SELL_CONSUMABLE):
        return f"{words} for ${items.sell_value(run, tables, item)}"
    is_paid = option.verb not in (c.USE_CONSUMABLE, c.CHOOSE_ITEM)
    return f"{words} for ${items.price(run, tables, item)}" if is_paid else words


def move_words(run: Run, tables: RunTables, choice: Choice) -> str:
    """Return what a move does, as a phrase that starts with a capital."""
    verb = choice.option.verb
    if verb in _ITEM_VERBS:
        words = _item_words(run, tables, choice)
        return words[0].upper() + words[1:]
    blind = DEFINITIONS[blind_of(run, tables, run.stage)].name
    if verb == c.SKIP_BLIND:
        return f"Skip the {blind} for the {DEFINITIONS[run.skip_tags[run.stage]].name}"
    return {
        c.PLAY_HAND: f"Play {_faces(run, choice)}",
        c.DISCARD_HAND: f"Discard {_faces(run, choice)}",
        c.SELECT_BLIND: f"Go on to {blind if run.stage == c.BOSS else 'the ' + blind}",
        c.REROLL_BOSS: f"Reroll {blind} for ${BOSS_REROLL_COST}",
        c.REROLL: f"Reroll for ${run.reroll_cost}",
        c.SKIP_PACK: "Skip the pack",
    }[verb]
