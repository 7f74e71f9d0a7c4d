"""Helpers for poe2: rings as JSON, price lists, and the compiled game with rings that a test can set and read."""

import contextlib

import numpy as np
from hypothesis import strategies as st

from playmill import InputError
from playmill.games.poe2.crafting.catalog import MAGIC, RARE, built_in_catalog
from playmill.games.poe2.crafting.ring import Ring
from playmill.games.poe2.crafting.uses import all_uses, find_use, item_names
from playmill.games.poe2.env.tables import group_bits, ordered_modifiers
from playmill.games.poe2.items.json_item import parse_json_item
from playmill.games.poe2.task import TaskSettings, load_task
from support import build, started

CATALOG = built_in_catalog()
USES = all_uses(CATALOG)


def item(rarity, *mods, **fields):
    """Return a JSON item. Each modifier is its group, its tier or "-", and any marks: "Strength 3 fractured"."""
    entries = [
        {"group": group, "tier": None if tier == "-" else int(tier), **dict.fromkeys(marks, True)}
        for group, tier, *marks in map(str.split, mods)
    ]
    return {"rarity": rarity, "item_level": 82, "mods": entries, **fields}


def copied(*lines, rarity="Rare", title=("Dusk Knot", "Iron Ring"), level=82, before=(), after=()):
    """Return a ring's text as the game copies it. `before` and `after` are blocks around the level and `lines`."""
    blocks = [["Item Class: Rings", f"Rarity: {rarity}", *title], before, [f"Item Level: {level}"], lines, after]
    return "\n--------\n".join("\n".join(block) for block in blocks if block) + "\n"


def write_prices(path, prices):
    """Write a price list under which only these items are available, and return its path."""
    rows = [*prices.items(), ("Everything else", "none")]
    path.write_text("name,exalted\n" + "".join(f"{name},{price}\n" for name, price in rows))
    return str(path)


def price_everything(folder):
    """Write a price list in which every item costs 1, and return its path."""
    return write_prices(folder / "everything.csv", dict.fromkeys(item_names(USES), 1))


def count_modifiers(states, counts_by_modifier):
    """Return how many of each ring's modifiers count, given a flag for each of `ordered_modifiers`."""
    is_filled = np.arange(states.modifiers.shape[1]) < states.count[:, None]
    return (np.array(counts_by_modifier)[states.modifiers] & is_filled).sum(axis=1)


class CraftingBench:
    """A vector env of the compiled game, whose rings can be set and read."""

    def __init__(self, num_envs, **settings):
        task_settings = {name: value for name, value in settings.items() if hasattr(TaskSettings, name)}
        self.task = load_task(TaskSettings(**task_settings))
        self.envs = started(build("poe2", **settings), num_envs)
        self._modifiers = ordered_modifiers(self.task.catalog)

    def set_rings(self, json_item):
        """Give every env the same ring."""
        ring = parse_json_item(json_item, self.task.catalog, self.task.base.name)
        states = self.envs.states
        states.rarity = ring.rarity
        states.count = len(ring.modifiers)
        states.modifiers[:, : len(ring.modifiers)] = sorted(map(self._modifiers.index, ring.modifiers))
        states.held = ring.summary.affix_counts
        states.found[:, : len(self.task.goal)] = self.matches_by_clause(ring)
        states.groups = sum(map(self._group_bit, ring.modifiers))
        states.fractured = self._group_bit(ring.fractured)
        states.crafted = self._group_bit(ring.crafted)
        states.corrupted = ring.corrupted

    def ring(self, index):
        """Return the `Ring` of one env."""
        state = self.envs.states[index]
        modifiers = [self._modifiers[modifier] for modifier in state.modifiers[: state.count]]
        by_bit = {self._group_bit(modifier): modifier for modifier in modifiers}
        assert state.groups == sum(by_bit)
        return Ring(
            self.task.base,
            self.task.item_level,
            state.rarity,
            frozenset(modifiers),
            fractured=by_bit.get(state.fractured),
            crafted=by_bit.get(state.crafted),
            corrupted=state.corrupted,
        )

    def use(self, names):
        """Take one action in every env: the name of an action, or a list of a currency and its omens."""
        options = self.envs.game.action["use"].options
        action = options.index(names if names in options else find_use(names, self.task.uses).label)
        self.envs.sample_actions()  # computes the masks
        assert self.envs.masks[:, action].all()
        self.envs.actions[:] = action
        self.envs.step()

    def matches_by_clause(self, ring):
        return [sum(map(clause.matches, ring.modifiers)) for clause in self.task.goal]

    def num_meeting(self, goal):
        """Return the number of envs whose ring meets `goal`, which need not be the game's own."""
        clauses_hold = [
            count_modifiers(self.envs.states, list(map(clause.matches, self._modifiers))) >= clause.needed
            for clause in goal
        ]
        return int(np.all(clauses_hold, axis=0).sum())

    def _group_bit(self, modifier):
        return group_bits(self.task.catalog, [modifier.group]) if modifier else 0


@st.composite
def rings(draw, item_levels=(82,), marks=()):
    """Draw a Magic or Rare ring that the rules allow. A Rare one may have a modifier with each of `marks`."""
    rarity = draw(st.sampled_from([MAGIC, RARE, RARE, RARE]))
    ring = Ring(CATALOG.base("Ring"), draw(st.sampled_from(item_levels)), rarity)
    rollable = [modifier for modifier in CATALOG.modifiers if modifier.weight and modifier.level <= ring.item_level]
    favoured = [modifier for modifier in rollable if modifier.tags & {"life", "resistance", "drop", "mana"}]
    pools_by_mark = {
        "crafted": [modifier for modifiers in CATALOG.essences.values() for modifier in modifiers],
        "desecrated": CATALOG.desecrated,
    }
    slot_marks = [None] * 6
    if rarity == RARE:
        slot_marks = [*marks, *slot_marks]
    for mark in slot_marks:
        pools = [pools_by_mark.get(mark, favoured), pools_by_mark.get(mark, rollable)]
        modifier = draw(st.one_of(st.none(), *map(st.sampled_from, pools)))
        if modifier and modifier.level <= ring.item_level:
            with contextlib.suppress(InputError):  # it may not fit
                ring = ring.with_checked_modifier(modifier, {mark} if mark else set())
    return ring
