"""Writes a player's item into the compiled game's state."""

import math
from typing import Any

import numpy as np

from playmill import InputError
from playmill.games.poe2.crafting.goal import amounts_of, possible_rolls
from playmill.games.poe2.crafting.item import Item
from playmill.games.poe2.env.tables import group_bits, ordered_modifiers
from playmill.games.poe2.task import Task


def place_item(state: Any, task: Task, item: Item) -> None:
    """Make a new `ItemState` record hold `item`. A value outside its tier's range becomes the nearest within it."""
    modifiers = ordered_modifiers(task.catalog)
    if not item.modifiers <= set(modifiers):
        raise InputError(f"The item has a modifier that {task.catalog.source} lacks, so no agent can play it.")
    state["rarity"] = item.rarity
    state["corrupted"] = item.corrupted
    state["count"] = len(item.modifiers)
    state["held"] = item.summary.affix_counts
    state["groups"] = group_bits(task.catalog, item.modifiers)
    state["fractured"] = group_bits(task.catalog, filter(None, [item.fractured]))
    state["crafted"] = group_bits(task.catalog, filter(None, [item.crafted]))
    state["desecrated"] = modifiers.index(item.desecrated) + 1 if item.desecrated else 0

    found = np.zeros(len(task.goal), np.int32)
    for slot, modifier in enumerate(item.sorted_modifiers):
        amounts = amounts_of(task.goal, modifier, dict(item.rolls).get(modifier))
        rolls = list(possible_rolls(task.goal, modifier))
        distances = [math.dist(roll, amounts) for roll in rolls]
        state["modifiers"][slot] = modifiers.index(modifier)
        state["rolls"][slot] = np.argmin(distances)
        found += rolls[state["rolls"][slot]]
    state["found"][: len(task.goal)] = found
