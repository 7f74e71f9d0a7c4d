"""Routes that collect gold, which are made by inserting the pieces into a level's own route, the cheapest first."""

import functools
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playmill.games.npp import kinds
from playmill.games.npp.clock import GOLD_FRAMES
from playmill.games.npp.grid import NODE_COLUMNS, NODE_ROWS, NODE_SPACING
from playmill.games.npp.level import Level
from playmill.games.npp.navigation.distance_field import DIRECTION_BITS
from playmill.games.npp.navigation.planner import MAX_GOALS, MAX_LEGS
from playmill.games.npp.table_builder import WITHOUT_OBSERVATIONS, build_tables

MAX_GOLD = MAX_GOALS - MAX_LEGS  # a tour heads for only this many pieces, spread evenly over the file


class GoldTours:
    """The tours through the gold of a level that has a route. A tour is a tuple of entity ids, up to an exit."""

    def __init__(self, level: Level) -> None:
        tables: Any = build_tables([level], WITHOUT_OBSERVATIONS)
        route = tables.legs[: tables.maps[0].num_legs]
        gold = np.flatnonzero(tables.entities.kind == kinds.GOLD)
        gold = gold[np.linspace(0, len(gold) - 1, min(len(gold), MAX_GOLD)).astype(int)]

        # The stops are the spawn, the route's subgoals, and the gold. Nothing leads to the spawn.
        self._ids = np.concatenate([[0], route.target, gold])
        x, y = tables.entities.x[self._ids], tables.entities.y[self._ids]
        x[0], y[0] = tables.maps[0].spawn_x, tables.maps[0].spawn_y
        unlocked: Any = build_tables(
            [_without_doors(level)], WITHOUT_OBSERVATIONS._replace(goals=tuple(self._ids[1:].tolist()))
        )
        self._costs = np.zeros((len(x), len(x)))  # [from, to], if no door is locked
        self._costs[:, 1:] = _costs_from(unlocked.legs["field"][: len(x) - 1], x, y)
        # A stop that a leg's own field rates higher is behind a door that is still locked during that leg.
        self._lock_costs = np.maximum(_costs_from(route["field"], x, y) - self._costs[:, 1 : len(route) + 1], 0)
        self._num_legs = len(route)

    def through_all(self, noise: float = 0.0, seed: int = 0) -> tuple[int, ...]:
        """Return a tour through all the gold. With `noise`, each cost is off by up to that fraction."""
        return self._insert_gold(noise, seed)[-1][0]

    def through_cheapest(self, pieces: int) -> tuple[int, ...]:
        """Return a tour through this many pieces of gold, choosing those with the shortest detours."""
        return self._exact_tours[pieces][0]

    def profitable_pieces(self, frames_per_cost: float) -> int:
        """Return how many pieces to collect for the best score, if a unit of route cost takes this many frames."""
        gains = [GOLD_FRAMES * pieces - frames_per_cost * cost for pieces, (_, cost) in enumerate(self._exact_tours)]
        return int(np.argmax(gains))

    @functools.cached_property
    def _exact_tours(self) -> list[tuple[tuple[int, ...], float]]:
        return self._insert_gold(0.0, 0)

    def _insert_gold(self, noise: float, seed: int) -> list[tuple[tuple[int, ...], float]]:
        """Return the tour before the first insertion and after each, with the cost of all its detours."""
        costs = self._costs * np.random.default_rng(seed).uniform(1 - noise, 1 + noise, self._costs.shape)
        stops = list(range(self._num_legs + 1))
        legs = list(range(self._num_legs))  # the route's leg that each step of the tour is part of
        left = list(range(len(stops), len(self._ids)))
        tours = [(tuple(self._ids[stops[1:]].tolist()), 0.0)]
        while left:
            before, after = stops[:-1], stops[1:]
            detours = costs[np.ix_(before, left)] + costs[np.ix_(left, after)].T - costs[before, after][:, None]
            detours += self._lock_costs[np.ix_(left, legs)].T
            step, piece = map(int, np.unravel_index(detours.argmin(), detours.shape))
            stops.insert(step + 1, left.pop(piece))
            legs.insert(step, legs[step])
            tours.append((tuple(self._ids[stops[1:]].tolist()), tours[-1][1] + detours[step, piece]))
        return tours


def _without_doors(level: Level) -> Level:
    """Return a level in which each locked or trap door is a piece of gold at its switch, so that all ids stay."""
    records = level.records.copy()
    for door in (kinds.LOCKED_DOOR, kinds.TRAP_DOOR):
        is_door = level.records[:, 0] == door
        records[is_door] = level.records[level.records[:, 0] == kinds.SWITCH_OF[door]]
        records[is_door, 0] = kinds.GOLD
    return replace(level, records=records)


def _costs_from(fields: NDArray[np.uint16], x: NDArray[Any], y: NDArray[Any]) -> NDArray[np.float64]:
    """Return the cost in each field from the best of the four nodes around each point, by [point, field]."""
    nodes = np.clip(x // NODE_SPACING, 0, NODE_COLUMNS - 2) * NODE_ROWS + np.clip(y // NODE_SPACING, 0, NODE_ROWS - 2)
    around = nodes[:, None] + np.array([0, 1, NODE_ROWS, NODE_ROWS + 1])
    costs: NDArray[np.float64] = (fields[:, around].min(axis=-1) >> DIRECTION_BITS).T.astype(np.float64)
    return costs
