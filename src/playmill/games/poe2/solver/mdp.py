"""Every ring that a problem can lead to, and each use as a chain of draws between them."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from playmill.games.poe2.crafting.catalog import EITHER, NORMAL, PREFIX, RARE, SUFFIX, Modifier
from playmill.games.poe2.crafting.goal import Clause
from playmill.games.poe2.crafting.uses import ESSENCE, START_OVER, UNCHANGED, Use
from playmill.games.poe2.solver.problem import Held, Problem
from playmill.games.poe2.solver.sides import Side, too_large
from playmill.games.poe2.solver.transitions import Branch, Draw
from playmill.kit.typing import Float64Array, Int64Array

MAX_STATES = 1_000_000


class Layer(NamedTuple):
    """The rings of one rarity."""

    sides: tuple[Side, Side]
    span: slice  # among all rings

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.sides[PREFIX]), len(self.sides[SUFFIX])


class Move(NamedTuple):
    """A use on rings of one rarity. One without draws leaves the problem."""

    use: Use
    price: float
    source: slice
    target: slice
    draws: tuple[Draw, ...]


class Model:
    def __init__(self, problem: Problem, rough: bool = False) -> None:
        self.problem = problem
        self.layers: dict[int, Layer] = {}
        self.size = 0
        for rarity in range(problem.lowest_rarity, RARE + 1):
            prefixes, suffixes = (Side(problem, rarity, side, rough) for side in (PREFIX, SUFFIX))
            span = slice(self.size, self.size + len(prefixes) * len(suffixes))
            self.layers[rarity], self.size = Layer((prefixes, suffixes), span), span.stop
        if self.size > MAX_STATES:
            raise too_large(problem, f"it has {self.size:,} states, and the limit is {MAX_STATES:,}")
        self._draws: dict[object, Draw] = {}
        self.moves = [
            self._move(use, rarity) for use in problem.uses for rarity in use.works_on if self._offers(use, rarity)
        ]
        self._shared_ends = {move.draws[first:] for move in self.moves for first in range(1, len(move.draws))}

    def _offers(self, use: Use, rarity: int) -> bool:
        swaps_like_for_like = use.effect == START_OVER and rarity == NORMAL and self.problem.fresh_cost is None
        return rarity in self.layers and not swaps_like_for_like

    def locate(self, rarity: int, modifiers: Sequence[Held]) -> int:
        layer = self.layers[rarity]
        prefixes, suffixes = (side.locate(modifiers) for side in layer.sides)
        return int(layer.span.start + prefixes * layer.shape[SUFFIX] + suffixes)

    def places_in(self, other: "Model") -> Int64Array:
        """Where each ring lies in a rougher model of the same problem."""
        places = []
        for rarity, layer in self.layers.items():
            target = other.layers[rarity]
            prefixes, suffixes = (
                ours.carrying(theirs).indices for ours, theirs in zip(layer.sides, target.sides, strict=True)
            )
            places.append(target.span.start + np.add.outer(prefixes * target.shape[SUFFIX], suffixes).ravel())
        return np.concatenate(places)

    def count(self, counts: Callable[[Held], bool]) -> NDArray[np.int8]:
        """For each ring, how many of its modifiers count. Modifiers of one kind must get one answer."""
        tables = (np.add.outer(*(side.count(counts) for side in layer.sides)) for layer in self.layers.values())
        return np.concatenate([table.ravel() for table in tables])

    def serving(self, clause: Clause) -> NDArray[np.int8]:
        return self.count(lambda held: clause.accepts(held.modifier))

    @functools.cached_property
    def missing(self) -> NDArray[np.int8]:
        """For each ring, what its clauses still need, summed."""
        needs = [np.maximum(clause.needed - self.serving(clause), 0) for clause in self.problem.task.goal]
        return functools.reduce(np.add, needs)

    @property
    def prices(self) -> Float64Array:
        return np.array([move.price for move in self.moves])

    def expectations(
        self, values: Float64Array, moves: Sequence[int], impossible: float
    ) -> Iterator[tuple[int, Float64Array]]:
        """Each of these moves with the mean of `values` after it, for the rings of its rarity."""
        ends: dict[tuple[Draw, ...], Float64Array] = {}  # many moves end in the same draws
        for number in moves:
            _, _, source, target, draws = self.moves[number]
            means = values[target] if draws else np.zeros(source.stop - source.start)
            for first in reversed(range(len(draws))):
                end = draws[first:]
                means = ends[end] if end in ends else draws[first].expect(means, impossible)
                if end in self._shared_ends:
                    ends[end] = means
            yield number, means

    def _move(self, use: Use, rarity: int) -> Move:
        price, source = use.price(self.problem.task.prices), self.layers[rarity].span
        assert price is not None
        if use.effect == START_OVER and self.problem.fresh_cost is not None:
            return Move(use, price + self.problem.fresh_cost, source, slice(0, 0), ())
        made = NORMAL if use.effect == START_OVER else rarity if use.makes == UNCHANGED else use.makes
        if use.effect == ESSENCE:
            draws = [self._infusion(use, rarity)]
        else:
            draws = [self._removal(rarity, use.remove_side)] * use.removes
            if made != rarity:
                draws.append(self._conversion(rarity, made, use.clears or use.effect == START_OVER))
            draws += [self._addition(made, use.add_side, use.least_level)] * use.adds
        return Move(use, price, source, self.layers[made].span, tuple(draws))

    def _one_sided(self, rarity: int, side: int, matrices: Sequence[csr_array]) -> Draw:
        branches = [Branch(matrices[PREFIX], None), Branch(None, matrices[SUFFIX])]
        shape = self.layers[rarity].shape
        return Draw(shape, shape, [branches if side == EITHER else [branches[side]]])

    def _removal(self, rarity: int, side: int) -> Draw:
        if (key := ("removal", rarity, side)) not in self._draws:
            self._draws[key] = self._one_sided(rarity, side, [each.removing for each in self.layers[rarity].sides])
        return self._draws[key]

    def _addition(self, rarity: int, side: int, least_level: int) -> Draw:
        if (key := ("addition", rarity, side, least_level)) not in self._draws:
            sides = self.layers[rarity].sides
            self._draws[key] = self._one_sided(rarity, side, [each.adding(least_level) for each in sides])
        return self._draws[key]

    def _conversion(self, rarity: int, made: int, clears: bool) -> Draw:
        source, target = self.layers[rarity], self.layers[made]
        pairs = zip(source.sides, target.sides, strict=True)
        branch = Branch(*(ours.clearing(theirs) if clears else ours.carrying(theirs) for ours, theirs in pairs))
        return Draw(source.shape, target.shape, [[branch]])

    def _infusion(self, use: Use, rarity: int) -> Draw:
        """Where the gift's side is full, only the branch that removes from that side has any weight."""
        source, target = self.layers[rarity], self.layers[RARE]
        accepting = [side.accepting(list(use.gives)) for side in source.sides]

        def branch(gift: Modifier, removed_side: int | None) -> Branch:
            matrices = []
            for index, (ours, theirs) in enumerate(zip(source.sides, target.sides, strict=True)):
                before = accepting[index] @ ours.removing if index == removed_side else accepting[index]
                matrices.append(before @ ours.carrying(theirs, gift))
            return Branch(*matrices)

        sides = [side for side in (PREFIX, SUFFIX) if use.remove_side in (side, EITHER)] if use.removes else [None]
        return Draw(source.shape, target.shape, [[branch(gift, side) for side in sides] for gift in use.gives])
