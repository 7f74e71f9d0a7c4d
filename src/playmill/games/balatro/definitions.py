"""Gives every item, tag and blind its key, and fills in the rules' tables from the catalog and the jokers."""

import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from playmill import kit
from playmill.games.balatro import catalog
from playmill.games.balatro import constants as c
from playmill.games.balatro.jokers import JOKERS
from playmill.games.balatro.jokers.spec import On
from playmill.games.balatro.rules import streams
from playmill.games.balatro.rules.consumables import CONSUMABLE_RULES, PLANETS, SPECTRALS, TAROTS
from playmill.games.balatro.rules.triggers import JOKER_RULES
from playmill.games.balatro.state import Item
from playmill.games.balatro.tables import EffectRow, HandTypeRow, KeyRow, RunTables

CONSUMABLES = (*TAROTS, *PLANETS, *SPECTRALS)
_LAST_FINITE_ANTE = 38  # later goals overflow a double
_CONSUMABLE_COSTS = {c.TAROT: 3, c.PLANET: 3, c.SPECTRAL: 4}
_VOUCHER_COST = 10
# By kind: what a pool gives when it has nothing else to offer.
_FALLBACKS = (*["j_joker"] * 4, "c_strength", "c_pluto", "c_incantation", "v_blank", "tag_handy")


class Definition(NamedTuple):
    """An item, tag or blind. Its integer key is its index in `DEFINITIONS`."""

    game_key: str
    """The spelling in the game's files, such as j_joker."""
    name: str
    text: str
    kind: int
    fields: dict[str, Any]
    """The values of its `KeyRow`. A string stands for the key with that `game_key`."""


def perk_row(*parts: catalog.Perks) -> list[int]:
    """Return the sum of some sets of perks, as a list with a value for every perk."""
    return [sum(part.get(perk, 0) for part in parts) for perk in range(c.PERKS)]


def _define(prefix: str, spec: Any, kind: int, **fields: Any) -> Definition:
    return Definition(prefix + spec.key, spec.name, spec.text, kind, fields)


def _definitions() -> Iterator[Definition]:
    """Yield everything that has a key. States store keys, so this order is fixed."""
    yield Definition("", "", "", c.NOTHING, {})
    yield Definition("card", "playing card", "", c.CARD, {"cost": 1})
    for kind, pool in ((c.TAROT, TAROTS), (c.PLANET, PLANETS), (c.SPECTRAL, SPECTRALS)):
        for consumable in pool:
            yield _define(
                "c_",
                consumable,
                kind,
                number=CONSUMABLES.index(consumable),
                cost=_CONSUMABLE_COSTS[kind],
                gate=consumable.gate,
                rule=CONSUMABLE_RULES.index(consumable.rule),
                amount=consumable.amount,
                needs=consumable.needs,
                min_targets=consumable.targets[0],
                max_targets=consumable.targets[1],
            )
    for number, voucher in enumerate(catalog.VOUCHERS):
        yield _define(
            "v_",
            voucher,
            c.VOUCHER,
            number=number,
            cost=_VOUCHER_COST,
            requires=f"v_{catalog.VOUCHERS[number - 1].key}" if number % 2 else "",
            perks=perk_row(voucher.perks),
            sets_perks=voucher.sets,
            amount=voucher.antes,
        )
    for number, tag in enumerate(catalog.TAGS):
        yield _define("tag_", tag, c.TAG, number=number, rule=tag.effect, amount=tag.amount, min_ante=tag.min_ante)
    for number, pack in enumerate(catalog.PACKS):
        contents = {"amount": pack.holds, "size": pack.size, "picks": pack.picks}
        yield _define("p_", pack, c.BOOSTER, number=number, cost=pack.cost, weight=pack.weight, **contents)
    for number, blind in enumerate(catalog.BLINDS):
        fields = {"boss_effect": blind.effect, "goal_factor": blind.goal_factor, "reward": blind.reward}
        yield _define("bl_", blind, c.BLIND, number=number, min_ante=blind.min_ante, **fields)
    row_fields = kit.dtype_of(KeyRow).names or ()
    for number, joker in enumerate(JOKERS):
        shared = {name: value or 0 for name, value in vars(joker).items() if name in row_fields}
        shared["perks"] = perk_row(joker.perks)
        events = sum(1 << effect.event for effect in joker.effects)
        yield _define("", joker, joker.rarity, number=number, has_perks=bool(joker.perks), events=events, **shared)


DEFINITIONS = tuple(_definitions())
KEYS = {definition.game_key: key for key, definition in enumerate(DEFINITIONS)}


def _effect(effect: On) -> dict[str, Any]:
    """Return the values of an effect's `EffectRow`."""
    odds, stream = effect.chance or (0, streams.NAMES[0])
    kind, source = effect.creates or (0, "")
    return vars(effect) | {
        "ranks": sum(1 << c.RANKS.index(rank) for rank in effect.ranks),
        "odds": odds,
        "stream": streams.stream_id(stream),
        "creates": kind,
        "source": streams.source_id(source),
        "rule": JOKER_RULES.index(effect.rule) if effect.rule else -1,
        "copied": effect.copied and not effect.grow and effect.event not in (c.ROUND_END, c.PAYOUT),
    }


def _goal(bases: Sequence[int], ante: int) -> float:
    """Return the Small Blind's goal. Past the last ante it follows the game's formula, to two significant digits."""
    if ante <= c.LAST_ANTE:
        return bases[ante]
    if ante > _LAST_FINITE_ANTE:
        return math.inf
    past = ante - c.LAST_ANTE
    goal = float(math.floor(bases[-1] * (1.6 + (0.75 * past) ** (1 + 0.2 * past)) ** past))
    return goal - goal % 10.0 ** math.floor(math.log10(goal) - 1)


def _as_ascii(names: Sequence[str]) -> Any:
    """Return an array with a row for each name: its length, and then its letters in ASCII."""
    longest = max(map(len, names))
    return np.array([[len(name), *name.encode().ljust(longest)] for name in names], np.int8)


@functools.cache
def _fixed_tables() -> dict[str, Any]:
    """Return the fields of `RunTables` that no setting changes."""
    entries: Any = np.zeros(len(DEFINITIONS), kit.dtype_of(KeyRow))
    effects: Any = np.zeros((len(JOKERS), c.EVENTS), kit.dtype_of(EffectRow))
    for entry, definition in zip(entries, DEFINITIONS, strict=True):
        for name, value in {"kind": definition.kind, **definition.fields}.items():
            entry[name] = KEYS[value] if isinstance(value, str) else value
    for row, joker in zip(effects, JOKERS, strict=True):
        for effect in joker.effects:
            row[effect.event] = tuple(map(_effect(effect).get, effects.dtype.names))
    planets = {planet.amount: KEYS[f"c_{planet.key}"] for planet in PLANETS}
    hand_types = [(*kind[1:], planets[hand]) for hand, kind in enumerate(catalog.HAND_TYPES)]
    pools = [np.flatnonzero(entries["kind"] == kind) for kind in range(c.KINDS)]
    return {
        "entries": entries,
        "effects": effects,
        "hand_types": np.array(hand_types, kit.dtype_of(HandTypeRow)),
        "pools": np.array([np.resize(pool, len(JOKERS)) for pool in pools]),
        "pool_sizes": np.array(list(map(len, pools))),
        "fallbacks": np.array([KEYS[word] for word in _FALLBACKS]),
        "goals": np.array([[_goal(bases, ante) for ante in range(_LAST_FINITE_ANTE + 2)] for bases in catalog.GOALS]),
        "stream_names": _as_ascii(streams.NAMES),
        "stream_antes": np.array(["@" in name for name in streams.NAMES]),
        "source_names": _as_ascii(streams.SOURCES),
        "blank": kit.records(Item, 1),
        "soul": KEYS["c_soul"],
        "black_hole": KEYS["c_black_hole"],
        "fool": KEYS["c_fool"],
        "double_tag": KEYS["tag_double"],
        "small_blind": KEYS["bl_small"],
        "big_blind": KEYS["bl_big"],
        "first_pack": KEYS["p_buffoon_normal"],
    }


def make_tables(starts: Any, **settings: Any) -> RunTables:
    """Return the tables for an array of `RunStart`. The default settings suit a person who plays on after a win."""
    defaults: dict[str, Any] = {"is_for_agents": False, "most_moves": 0, "is_endless": True, "is_classic_reward": False}
    return RunTables(starts=starts, **_fixed_tables(), **defaults | settings)
