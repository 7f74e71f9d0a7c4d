"""Moves rings between JSON, the exact model and the compiled game."""

import contextlib
import functools

import numpy as np
from hypothesis import strategies as st

from playmill import InputError
from playmill.games.poe2.crafting.catalog import MAGIC, RARE, RARITY_NAMES, SIDE_NAMES, built_in
from playmill.games.poe2.crafting.ring import MARKS, Ring, read_ring, with_modifier
from playmill.games.poe2.crafting.uses import all_uses, find_use, item_names
from playmill.games.poe2.env.tables import ordered_modifiers
from playmill.games.poe2.task import TaskSettings, load_task
from support import build, started

USES = all_uses(built_in())


def item(rarity, *mods, **more):
    """Each modifier is "Group tier", with any marks after it, as in "Strength 3 fractured"."""
    entries = [
        {"group": group, "tier": None if tier == "-" else int(tier), **dict.fromkeys(marks, True)}
        for group, tier, *marks in map(str.split, mods)
    ]
    return {"rarity": rarity, "item_level": 82, "mods": entries, **more}


def write_prices(path, prices):
    """A list under which only these items are available."""
    rows = [*prices.items(), ("Everything else", "none")]
    path.write_text("name,exalted\n" + "".join(f"{name},{price}\n" for name, price in rows))
    return str(path)


def price_everything(folder):
    return write_prices(folder / "everything.csv", dict.fromkeys(item_names(USES), 1))


class Crafter:
    """A batch of the compiled game, whose rings can be set and read."""

    def __init__(self, count, **settings):
        self.task = load_task(
            TaskSettings(**{name: settings[name] for name in settings if hasattr(TaskSettings, name)})
        )
        self.envs = started(build("poe2", **settings), count)
        self.modifiers = ordered_modifiers(self.task.catalog)

    def bit(self, modifier):
        return 1 << self.task.catalog.groups.index(modifier.group) if modifier else 0

    def hold(self, described):
        ring, states = read_ring(described, self.task.catalog, self.task.base.name), self.envs.states
        states.rarity, states.count, states.corrupted = ring.rarity, len(ring.modifiers), ring.corrupted
        states.modifiers[:, : len(ring.modifiers)] = sorted(map(self.modifiers.index, ring.modifiers))
        states.held, states.groups = ring.outline.held, sum(map(self.bit, ring.modifiers))
        states.fractured, states.crafted = self.bit(ring.fractured), self.bit(ring.crafted)
        states.found[:, : len(self.task.goal)] = self.found(ring)
        return ring

    def found(self, ring):
        return [sum(map(clause.accepts, ring.modifiers)) for clause in self.task.goal]

    def ring(self, index):
        state = self.envs.states[index]
        held = [self.modifiers[number] for number in state.modifiers[: state.count]]
        by_bit = {self.bit(modifier): modifier for modifier in held}
        assert state.groups == sum(by_bit)
        marks = {"fractured": by_bit.get(state.fractured), "crafted": by_bit.get(state.crafted)}
        return Ring(
            self.task.base, self.task.item_level, state.rarity, frozenset(held), corrupted=state.corrupted, **marks
        )

    def use(self, names):
        options = self.envs.game.action["use"].options
        number = options.index(names if names in options else find_use(names, self.task.uses).label)
        self.envs.sample_actions()
        assert self.envs.masks[:, number].all()
        self.envs.actions[:] = number
        self.envs.step()

    def share_having(self, goal):
        states = self.envs.states
        present = np.arange(states.modifiers.shape[1]) < states.count[:, None]
        counts = [
            (np.array(list(map(each.accepts, self.modifiers)))[states.modifiers] & present).sum(axis=1) for each in goal
        ]
        return functools.reduce(
            np.logical_and, [count >= each.needed for count, each in zip(counts, goal, strict=True)]
        ).mean()


@st.composite
def rings(draw, levels=(82,), marks=()):
    """Any ring that the rules allow. `marks` are those that a Rare one may carry."""
    catalog, rarity = built_in(), draw(st.sampled_from([MAGIC, RARE, RARE, RARE]))
    ring = Ring(catalog.base("Ring"), draw(st.sampled_from(levels)), rarity)
    pool = [each for each in catalog.modifiers if each.weight and each.level <= ring.item_level]
    wanted = [each for each in pool if each.tags & {"life", "resistance", "drop", "mana"}]
    special = {
        "crafted": [gift for gifts in catalog.essences.values() for gift in gifts],
        "desecrated": catalog.desecrated,
    }
    for mark in [*(marks if rarity == RARE else ()), *[None] * 6]:
        modifier = draw(
            st.none() | st.sampled_from(special.get(mark, wanted)) | st.sampled_from(special.get(mark, pool))
        )
        if modifier and modifier.level <= ring.item_level:
            with contextlib.suppress(InputError):
                ring = with_modifier(ring, modifier, {mark} - {None})
    return ring


def as_item(ring):
    mods = [
        {
            "group": each.group,
            "tier": each.tier,
            "side": SIDE_NAMES[each.side],
            **{mark: getattr(ring, mark) is each for mark in MARKS},
        }
        for each in sorted(ring.modifiers, key=lambda each: each.group)
    ]
    return {"rarity": RARITY_NAMES[ring.rarity], "item_level": ring.item_level, "mods": mods}
