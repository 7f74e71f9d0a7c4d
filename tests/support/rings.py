"""Helpers for poe2: items as JSON and as text, price lists, and the compiled game with items that a test can set."""

import contextlib

import numpy as np
from hypothesis import strategies as st

from playmill import InputError, kit
from playmill.games.poe2 import read
from playmill.games.poe2.crafting.catalog import MAGIC, RARE
from playmill.games.poe2.crafting.database import built_in_database
from playmill.games.poe2.crafting.goal import possible_rolls
from playmill.games.poe2.crafting.item import Item
from playmill.games.poe2.crafting.uses import all_uses, find_use, item_names
from playmill.games.poe2.env.placing import place_item
from playmill.games.poe2.env.tables import group_bits, ordered_modifiers
from playmill.games.poe2.goals.loader import load_goal
from playmill.games.poe2.task import TaskSettings, load_task
from support import build, started

DATABASE = built_in_database()


def catalog_of(base):
    return DATABASE.catalog(DATABASE.base(base))


CATALOG = catalog_of("Ring")
USES = all_uses(CATALOG)
NEW_BASE = CATALOG.new_base


def goal_of(goal, base="Ring"):
    return load_goal(goal, catalog_of(base), DATABASE)


def item(rarity, *mods, **fields):
    """Return a JSON item. A modifier is a group, a tier or "-", and any values and marks: "Strength 3 26 crafted"."""
    entries = []
    for group, tier, *rest in map(str.split, mods):
        entry = {"group": group, "tier": None if tier == "-" else int(tier)}
        entry |= {mark: True for mark in rest if not mark.isdigit()}
        values = [int(value) for value in rest if value.isdigit()]
        entries.append(entry | {"values": values} if values else entry)
    return {"rarity": rarity, "item_level": 82, "mods": entries, **fields}


def known_item(json_item):
    parsed = read(json_item)
    return parsed.to_item(parsed.readings[0])


def copied(*lines, rarity="Rare", title=("Dusk Knot", "Iron Ring"), level=82, before=(), after=(), family="Rings"):
    """Return an item's text as the game copies it. `before` and `after` are blocks around the level and `lines`."""
    blocks = [[f"Item Class: {family}", f"Rarity: {rarity}", *title], before, [f"Item Level: {level}"], lines, after]
    return "\n--------\n".join("\n".join(block) for block in blocks if block) + "\n"


def write_prices(path, prices):
    """Write a price list under which only these items are available, and return its path."""
    rows = [*prices.items(), ("Everything else", "none")]
    path.write_text("name,exalted\n" + "".join(f"{name},{price}\n" for name, price in rows))
    return str(path)


def price_everything(folder, base="Ring"):
    """Write a price list in which every item costs 1, and return its path."""
    return write_prices(folder / "everything.csv", dict.fromkeys(item_names(all_uses(catalog_of(base))), 1))


def count_modifiers(states, counts_by_modifier):
    """Return how many of each item's modifiers count, given a flag for each of `ordered_modifiers`."""
    is_filled = np.arange(states.modifiers.shape[1]) < states.count[:, None]
    return (np.array(counts_by_modifier, bool)[states.modifiers] & is_filled).sum(axis=1)


class CraftingBench:
    """A vector env of the compiled game, whose items can be set and read."""

    def __init__(self, num_envs, **settings):
        task_settings = {name: value for name, value in settings.items() if hasattr(TaskSettings, name)}
        self.task = load_task(TaskSettings(**task_settings))
        self.envs = started(build("poe2", **settings), num_envs)
        self.options = self.envs.game.action["use"].options
        self.modifiers = ordered_modifiers(self.task.catalog)

    def set_items(self, json_item):
        """Give every env the same item."""
        states = self.envs.states
        place_item(states[0], self.task, known_item(json_item))
        for name in set(states.dtype.names) - {"rng"}:
            states[name] = states[name][0]

    def item(self, index):
        """Return the `Item` of one env, with values that give the amounts of its rolls."""
        state = self.envs.states[index]
        catalog = self.task.catalog
        modifiers = [self.modifiers[modifier] for modifier in state.modifiers[: state.count]]
        by_bits = {group_bits(catalog, [modifier]): modifier for modifier in modifiers} | {0: None}
        assert state.groups == group_bits(catalog, modifiers)
        rolls = [list(possible_rolls(self.task.goal, modifier).values()) for modifier in modifiers]
        return Item(
            self.task.base,
            self.task.item_level,
            state.rarity,
            frozenset(modifiers),
            fractured=by_bits[state.fractured],
            crafted=by_bits[state.crafted],
            desecrated=self.modifiers[state.desecrated - 1] if state.desecrated else None,
            corrupted=state.corrupted,
            rolls=frozenset((modifier, each[roll][0]) for modifier, each, roll in zip(modifiers, rolls, state.rolls)),  # noqa: B905
        )

    def use(self, names):
        """Take one action in every env: the name of an action, or a list of a currency and its omens."""
        action = self.options.index(names if names in self.options else find_use(names, self.task.uses).label)
        self.envs.sample_actions()  # computes the masks
        assert self.envs.masks[:, action].all()
        self.envs.actions[:] = action
        self.envs.step()

    def num_meeting(self, goal):
        """Return the number of envs whose item meets a goal of counts, which need not be the game's own."""
        clauses_hold = [
            count_modifiers(self.envs.states, [clause.amount(each, ()) for each in self.modifiers]) >= clause.needed
            for clause in goal
        ]
        return int(np.all(clauses_hold, axis=0).sum())

    def num_finished_by(self, names):
        """Use something in every env, and return how many items then meet the game's goal, with any reroll used."""
        self.use(names)
        finished = self.envs.outcomes == kit.SUCCESS
        can_reroll = self.envs.states.can_reroll & ~finished
        if can_reroll.any():
            self.envs.sample_actions()
            self.envs.actions[can_reroll] = self.options.index("Reroll the offers")
            self.envs.step()
            finished |= can_reroll & (self.envs.outcomes == kit.SUCCESS)
        return int(finished.sum())


@st.composite
def items(draw, bases=("Ring",), item_levels=(82,), marks=()):
    """Draw a Magic or Rare item that the rules allow. A Rare one may have a modifier with each of `marks`."""
    base = DATABASE.base(draw(st.sampled_from(bases)))
    catalog = DATABASE.catalog(base)
    drawn = Item(base, draw(st.sampled_from(item_levels)), draw(st.sampled_from([MAGIC, RARE, RARE, RARE])))
    rollable = catalog.rollable(drawn.item_level)
    # These are in most goals, or share their lines with other modifiers.
    favoured = [each for each in rollable if each.tags & {"life", "resistance", "drop", "mana"} or len(each.lines) > 1]
    pools_by_mark = {
        "crafted": [modifier for modifiers in catalog.essences.values() for modifier in modifiers],
        "desecrated": catalog.exclusives or rollable,
    }
    for mark in [*(marks if drawn.rarity == RARE else ()), *[None] * 6]:
        pools = [pools_by_mark.get(mark, favoured or rollable), pools_by_mark.get(mark, rollable)]
        modifier = draw(st.one_of(st.none(), *map(st.sampled_from, pools)))
        if modifier and modifier.level <= drawn.item_level and modifier.element not in drawn.barred_elements:
            with contextlib.suppress(InputError):  # it may not fit
                drawn = drawn.with_checked_modifier(modifier, {mark} if mark else set())
    rolls = {
        modifier: tuple(
            draw(st.sampled_from(modifier.possible_rolls(position))) for position in range(len(modifier.ranges))
        )
        for modifier in drawn.sorted_modifiers
    }
    return drawn._replace(rolls=frozenset(rolls.items()))
