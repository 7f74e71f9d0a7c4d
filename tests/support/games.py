"""Games that exist to be tested: one with every kind of field and part, one that breaks on cue, and one with ids."""

import math
import os
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from playmill import kit


class Counter(kit.Record):
    steps: kit.i32
    doomed: bool
    rng: kit.Rng


@kit.rule
def deal(state, tables):
    state.doomed = kit.below(state.rng, 50) == 0


@kit.rule
def show_everything(state, tables, out):
    for index in range(5):
        out.numbers[index] = 3.0 * kit.normal(state.rng) + index
    out.names[0] = kit.below(state.rng, 7)
    out.names[1] = state.steps % 7
    out.picture[1, state.steps % 2, 2] = 255
    for row in range(kit.below(state.rng, 4)):
        out.things_present[row] = 1
        out.things[row, 1] = kit.random(state.rng)
    out.web_nodes_present[0] = out.web_nodes_present[1] = out.web_edges_present[0] = 1
    out.web_ends[0, 1] = 1


@kit.rule
def strike_some(state, tables, action, slot, mask):
    """Depends on the first choice, and leaves from one option to all of them."""
    for option in range(len(mask)):
        mask[option] = (option * 7 + state.steps + action.big + slot) % 3 != 0
    if len(mask) > 1:
        mask[(state.steps + slot) % len(mask)] = True


@kit.rule
def pay_something(state, tables, action, reward):
    state.steps += 1
    reward.main += action.big / 37 + action.toggles[1] - abs(action.stick[0])
    reward.extra += 1.0
    return kit.below(state.rng, 3) if state.steps % 4 == 0 else kit.ONGOING


def everything():
    return kit.Game(
        state=Counter,
        observation={
            "numbers": kit.Vector(np.int64(5)),
            "names": kit.Ids(2, 7),
            "unused": kit.Vector(0),
            "picture": kit.Grid(2, 2, 3, high=255),
            "things": kit.Set(3, 2),
            "web": kit.Graph(2, 1, 1),
        },
        action={
            "big": kit.Choice(37),
            "toggles": kit.Switches(3),
            "stick": kit.Real(-1, 3, size=2),
            "small": kit.Choice(3),
            "free": kit.Real(-math.inf, math.inf),
        },
        rewards={"main": 1.0, "extra": 0.25},
        reset=deal,
        observe=show_everything,
        legal=strike_some,
        step=pay_something,
        max_steps=6,
    )


FAULTS = ("observation", "id", "reward", "potential", "metric", "mask", "ending", "raises", "script")
OBSERVATION, ID, REWARD, POTENTIAL, METRIC, MASK, ENDING, RAISES, SCRIPT = range(len(FAULTS))


class Plan(kit.Tables):
    fault: int


@kit.rule
def strikes(state, tables, fault):
    return tables.fault == fault and state.doomed and state.steps == 3


@kit.rule
def show_badly(state, tables, out):
    out.sight[1] = math.nan if strikes(state, tables, OBSERVATION) else state.steps
    out.name[0] = 4 if strikes(state, tables, ID) else 3


@kit.rule
def allow_badly(state, tables, action, slot, mask):
    mask[0] = False
    mask[1] = not strikes(state, tables, MASK) and state.steps < 5  # the final state has no legal move


@kit.rule
def step_badly(state, tables, action, reward):
    state.steps += 1
    reward.bonus += math.inf if strikes(state, tables, REWARD) else 1.0
    if strikes(state, tables, RAISES):
        raise ValueError("the rule's own words")
    if strikes(state, tables, ENDING):
        return 7
    return kit.SUCCESS if state.steps == 5 else kit.ONGOING


@kit.rule
def promise_badly(state, tables):
    return math.nan if strikes(state, tables, POTENTIAL) else 0.0


@kit.rule
def measure_badly(state, tables, out):
    out.style = math.nan if tables.fault == METRIC and state.doomed else 1.0


@kit.rule
def play_badly(state, tables, action):
    action.move = 9 if strikes(state, tables, SCRIPT) else 1


@dataclass(frozen=True)
class Breaks:
    fault: str = "never"


def faulty(settings: Breaks):
    print("a game may print")
    return kit.Game(
        state=Counter,
        tables=Plan(fault=FAULTS.index(settings.fault) if settings.fault in FAULTS else -1),
        observation={"sight": kit.Vector(2), "name": kit.Ids(1, 4)},
        action={"move": kit.Choice(2)},
        rewards={"score": 1.0, "bonus": 1.0},
        metrics=["style"],
        reset=deal,
        observe=show_badly,
        legal=allow_badly,
        step=step_badly,
        potential=promise_badly,
        measure=measure_badly,
        scripted=play_badly,
    )


# Every network setting at once, for `everything`.
EVERY_PART = {
    "hidden": (12, 10),
    "value_hidden": None,
    "residual": True,
    "layer_norm": True,
    "dropout": 0.1,
    "activation": "silu",
    "embedding": 3,
    "convolution": (4,),
    "set_layers": 1,
    "graph_layers": 1,
    "fusion": "attention",
    "encoder_width": 8,
    "frames": 2,
    "memory": "lstm",
    "memory_size": 6,
    "memory_span": 4,
    "dueling": True,
    "quantiles": 51,
    "auxiliary": ("death", "time_to_goal"),
    "time_gate": "clock",
    "pointers": ("toggles=things",),
    "sharing": "encoders",
}


class Shelf(kit.Record):
    kinds: Annotated[kit.Array[kit.i8], 5]
    rng: kit.Rng


@kit.rule
def stock(state, tables):
    for row in range(5):
        state.kinds[row] = kit.below(state.rng, 6)


@kit.rule
def show_shelf(state, tables, out):
    for row in range(4 + state.kinds[4] % 2):
        out.wares[row, 0] = row
        out.wares_present[row] = 1
        out.wares_ids[row, 0] = state.kinds[row]
        out.wares_ids[row, 1] = 6 + row % 2


@kit.rule
def take_ware(state, tables, action, reward):
    reward.score += state.kinds[action.ware] == 3
    return kit.SUCCESS


def shelf():
    """Pick a ware of kind 3 from a set whose rows have ids."""
    return kit.Game(
        state=Shelf,
        observation={"wares": kit.Set(5, 1, ids=2, vocabulary=8)},
        action={"ware": kit.Choice(5)},
        reset=stock,
        observe=show_shelf,
        step=take_ware,
    )


POOLED_SHELF = {"set_layers": 1, "set_encoder": "pooling", "encoder_width": 20, "pointers": ("ware=wares",)}


@dataclass(frozen=True)
class ShelfSettings:
    stock: str = "default"

    @staticmethod
    def upgrade(stored, version):
        return stored | {"stock": "old"} if version == 1 else stored


def evolving_shelf(settings: ShelfSettings):
    """A game whose default is version 2 if the environment variable SHELF_UPGRADED is set."""
    is_new = "SHELF_UPGRADED" in os.environ and settings.stock == "default"
    return replace(shelf(), version=2 if is_new else 1)
