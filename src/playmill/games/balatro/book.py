"""From the declarations to the tables that the rules read."""

import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from playmill import kit
from playmill.games.balatro import catalog
from playmill.games.balatro import terms as t
from playmill.games.balatro.jokers import JOKERS
from playmill.games.balatro.jokers.declaring import On
from playmill.games.balatro.rules import streams
from playmill.games.balatro.rules.consumables import CONSUMABLE_RULES, PLANETS, SPECTRALS, TAROTS
from playmill.games.balatro.rules.firing import JOKER_RULES
from playmill.games.balatro.state import Book, Effect, Entry, HandType, Item
from playmill.kit import dtype_of

CONSUMABLES = (*TAROTS, *PLANETS, *SPECTRALS)
_LAST_FINITE_ANTE = 38


class Thing(NamedTuple):
    """What a key stands for. The key is its place in `THINGS`."""

    word: str
    """As the game's files spell it: j_joker."""
    name: str
    text: str
    kind: int
    fields: dict[str, Any]
    """Of its `Entry`. Text stands for a key."""


def perk_row(*parts: catalog.Perks) -> list[int]:
    return [sum(part.get(perk, 0) for part in parts) for perk in range(t.PERKS)]


def _things() -> Iterator[Thing]:
    def thing(prefix: str, declared: Any, kind: int, **fields: Any) -> Thing:
        return Thing(prefix + declared.key, declared.name, declared.text, kind, fields)

    yield Thing("", "", "", t.NOTHING, {})
    yield Thing("card", "playing card", "", t.CARD, {"cost": 1})
    for number, each in enumerate(CONSUMABLES):
        kind = t.TAROT if each in TAROTS else t.PLANET if each in PLANETS else t.SPECTRAL
        use = {"rule": CONSUMABLE_RULES.index(each.rule), "amount": each.amount, "needs": each.needs}
        use |= {"least_targets": each.targets[0], "most_targets": each.targets[1]}
        yield thing("c_", each, kind, number=number, cost=3 + (kind == t.SPECTRAL), gate=each.gate, **use)
    for number, voucher in enumerate(catalog.VOUCHERS):
        requires = f"v_{catalog.VOUCHERS[number - 1].key}" if number % 2 else ""
        gives = {"perks": perk_row(voucher.perks), "sets_perks": voucher.sets, "amount": voucher.antes}
        yield thing("v_", voucher, t.VOUCHER, number=number, cost=10, requires=requires, **gives)
    for number, tag in enumerate(catalog.TAGS):
        yield thing("tag_", tag, t.TAG, number=number, rule=tag.rule, amount=tag.amount, least_ante=tag.least_ante)
    for number, pack in enumerate(catalog.PACKS):
        holds = {"amount": pack.holds, "size": pack.size, "picks": pack.picks}
        yield thing("p_", pack, t.BOOSTER, number=number, cost=pack.cost, weight=pack.weight, **holds)
    for number, blind in enumerate(catalog.BLINDS):
        does = {"rule": blind.curse, "weight": blind.goal, "cost": blind.reward, "least_ante": blind.least_ante}
        yield thing("bl_", blind, t.BLIND, number=number, **does)
    for number, joker in enumerate(JOKERS):
        same = {name: value or 0 for name, value in vars(joker).items() if name in (dtype_of(Entry).names or ())}
        same |= {"perks": perk_row(joker.perks), "has_perks": bool(joker.perks), "number": number}
        yield thing("", joker, joker.rarity, events=sum(1 << effect.event for effect in joker.effects), **same)


THINGS = tuple(_things())
KEYS = {thing.word: key for key, thing in enumerate(THINGS)}


def _effect(declared: On) -> dict[str, Any]:
    (odds, stream), (kind, source) = declared.chance or (0, streams.NAMES[0]), declared.creates or (0, "")
    return vars(declared) | {
        "ranks": sum(1 << t.RANKS.index(rank) for rank in declared.ranks),
        "odds": odds,
        "stream": streams.streams(stream)[0],
        "creates": kind,
        "source": streams.sources(source)[0],
        "rule": JOKER_RULES.index(declared.rule) if declared.rule else -1,
        "copied": declared.copied and not declared.grow and declared.event not in (t.ROUND_END, t.PAYOUT),
    }


def _goal(bases: Sequence[int], ante: int) -> float:
    if ante <= t.LAST_ANTE or ante > _LAST_FINITE_ANTE:
        return bases[ante] if ante <= t.LAST_ANTE else math.inf
    past = ante - t.LAST_ANTE
    goal = float(math.floor(bases[-1] * (1.6 + (0.75 * past) ** (1 + 0.2 * past)) ** past))
    return goal - goal % 10.0 ** math.floor(math.log10(goal) - 1)


def _spelled(names: Sequence[str]) -> Any:
    longest = max(map(len, names))
    return np.array([[len(name), *name.encode().ljust(longest)] for name in names], np.int8)


@functools.cache
def _fixed_parts() -> dict[str, Any]:
    entries: Any = np.zeros(len(THINGS), dtype_of(Entry))
    effects: Any = np.zeros((len(JOKERS), t.EVENTS), dtype_of(Effect))
    for entry, thing in zip(entries, THINGS, strict=True):
        for name, value in {"kind": thing.kind, **thing.fields}.items():
            entry[name] = KEYS[value] if isinstance(value, str) else value
    for row, joker in zip(effects, JOKERS, strict=True):
        for declared in joker.effects:
            row[declared.event] = tuple(map(_effect(declared).get, effects.dtype.names))
    planets = {planet.amount: KEYS[f"c_{planet.key}"] for planet in PLANETS}
    hand_types = [(*kind[1:], planets[hand]) for hand, kind in enumerate(catalog.HAND_TYPES)]
    pools = [np.flatnonzero(entries["kind"] == kind) for kind in range(t.KINDS)]
    fallbacks = [*["j_joker"] * 4, "c_strength", "c_pluto", "c_incantation", "v_blank", "tag_handy"]
    named = {"soul": "c_soul", "black_hole": "c_black_hole", "fool": "c_fool", "double_tag": "tag_double"}
    named |= {"small_blind": "bl_small", "big_blind": "bl_big", "first_pack": "p_buffoon_normal"}
    return {
        "entries": entries,
        "effects": effects,
        "hand_types": np.array(hand_types, dtype_of(HandType)),
        "pools": np.array([np.resize(pool, len(JOKERS)) for pool in pools]),
        "pool_sizes": np.array(list(map(len, pools))),
        "fallbacks": np.array([KEYS[word] for word in fallbacks]),
        "goals": np.array([[_goal(bases, ante) for ante in range(_LAST_FINITE_ANTE + 2)] for bases in catalog.GOALS]),
        "stream_names": _spelled(streams.NAMES),
        "stream_antes": np.array(["@" in name for name in streams.NAMES]),
        "source_names": _spelled(streams.SOURCES),
        "blank": kit.records(Item, 1),
    } | {name: KEYS[word] for name, word in named.items()}


def make_book(starts: Any, **settings: Any) -> Book:
    """By default, for a person who plays on after a win."""
    usual: dict[str, Any] = {"is_for_agents": False, "most_moves": 0, "is_endless": True, "is_classic_reward": False}
    return Book(starts=starts, **_fixed_parts(), **usual | settings)
