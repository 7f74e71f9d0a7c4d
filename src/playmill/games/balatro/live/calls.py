"""The BalatroBot methods that make a move. They are those of its release 1.5.2."""

from typing import Any, NamedTuple

from playmill.games.balatro import constants as c
from playmill.games.balatro.rules.items import has_consumable_room
from playmill.games.balatro.state import Run
from playmill.games.balatro.text.session import Move

_PLAIN_METHODS = {
    c.SELECT_BLIND: "select",
    c.SKIP_BLIND: "skip",
    c.TAKE_PAYOUT: "cash_out",
    c.REROLL: "reroll",
    c.NEXT_ROUND: "next_round",
}
_INDEXED_METHODS = {  # the method, the name of its index, and the name of its cards
    c.PLAY_HAND: ("play", None, "cards"),
    c.DISCARD_HAND: ("discard", None, "cards"),
    c.SELL_JOKER: ("sell", "joker", None),
    c.SELL_CONSUMABLE: ("sell", "consumable", None),
    c.USE_CONSUMABLE: ("use", "consumable", "cards"),
    c.BUY_CARD: ("buy", "card", None),
    c.REDEEM_VOUCHER: ("buy", "voucher", None),
    c.OPEN_PACK: ("buy", "pack", None),
    c.CHOOSE_ITEM: ("pack", "card", "targets"),
}


class Call(NamedTuple):
    """A method and its parameters."""

    method: str
    params: dict[str, Any]


def _is_possible(run: Run, move: Move) -> bool:
    """Return whether BalatroBot can make a move. It cannot reroll the boss, and sells and uses only in two phases."""
    if move.verb in (c.SELL_JOKER, c.SELL_CONSUMABLE, c.USE_CONSUMABLE):
        return run.phase in (c.PLAY, c.SHOP)
    if move.verb == c.BUY_CARD and move.option:  # it must buy the card first, and then use it
        return has_consumable_room(run)
    return move.verb != c.REROLL_BOSS


def _calls_for_one(run: Run, move: Move) -> list[Call]:
    if move.verb in _PLAIN_METHODS:
        return [Call(_PLAIN_METHODS[move.verb], {})]
    if move.verb == c.SKIP_PACK:
        return [Call("pack", {"skip": True})]
    method, index_name, cards_name = _INDEXED_METHODS[move.verb]
    params: dict[str, Any] = {index_name: move.place} if index_name else {}
    calls = []
    if cards_name and move.places:
        params[cards_name] = sorted(move.places)
        listed = iter(move.places)
        order = [next(listed) if place in move.places else place for place in range(run.held)]
        if order != sorted(order):
            calls.append(Call("rearrange", {"hand": order}))
    calls.append(Call(method, params))
    if move.verb == c.BUY_CARD and move.option:
        calls.append(Call("use", {"consumable": run.consumable_count}))
    return calls


def calls_for(run: Run, moves: list[Move]) -> list[Call]:
    """Return the calls that make an advised choice, or none if BalatroBot cannot make it.

    They stop after leaving the shop, since a tag may then open a pack. Jokers can be ordered only before that.
    """
    if not all(_is_possible(run, move) for move in moves):
        return []
    calls = []
    order = list(range(run.joker_count))
    for move in moves:
        if move.verb == c.MOVE_JOKER:
            order.insert(move.option, order.pop(move.place))
        elif move.verb == c.NEXT_ROUND:
            ordering = [Call("rearrange", {"jokers": order})] if order != sorted(order) else []
            return [*ordering, *_calls_for_one(run, move)]
        else:
            calls += _calls_for_one(run, move)
    return calls
