"""The states of one side of a ring, prefixes or suffixes, and the moves between them as matrices.

Groups that neither the goal nor any weight tells apart form a family, and a state only counts a family's members.
"""

import functools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from playmill import InputError
from playmill.games.poe2.crafting.catalog import MAGIC, RARE, Modifier
from playmill.games.poe2.crafting.goal import describe
from playmill.games.poe2.solver.problem import Held, Problem, is_rare_essence
from playmill.kit.typing import Float64Array, Int64Array

MAX_SIDE_STATES = 50_000

State = tuple[int, ...]  # kinds, sorted


class Kind(NamedTuple):
    """All that matters about a modifier."""

    blocks: tuple[int, ...]  # a family for each group that it keeps off the ring
    serves: tuple[bool, ...]  # by clause
    crafted: bool
    fractured: bool


def too_large(problem: Problem, size: str) -> InputError:
    return InputError(
        f"The goal '{describe(problem.task.goal)}' is too large for the exact solver: {size}. "
        "Name fewer groups, or join clauses, as in '2 resistances t3' for two clauses of one resistance each."
    )


class Side:
    """A `rough` side also merges groups whose weights differ. It allows the same moves, at about the same odds."""

    def __init__(self, problem: Problem, rarity: int, side: int, rough: bool) -> None:
        self._problem, self._rarity, self._side = problem, rarity, side
        self.slots = problem.task.base.slots(rarity)[side]
        self._families = self._find_families(rough)
        self._sizes = Counter(self._families.values())
        self._numbers: dict[Kind, int] = {}
        self.kinds: list[Kind] = []
        self.examples: list[Held] = []  # one for each kind

        given = (Held(modifier, crafted=True) for use in problem.uses for modifier in use.gives if rarity == RARE)
        for held in (*(Held(tier) for tiers in self._pool(0).values() for tier in tiers), *given):
            if held.modifier.side == side:
                self._admit(held)
        self._addable = len(self.kinds)
        start = tuple(sorted(self._admit(held) for held in problem.oddities if held.modifier.side == side))
        self.states = self._explore(start)
        self._index = {state: number for number, state in enumerate(self.states)}

    def __len__(self) -> int:
        return len(self.states)

    def _pool(self, least_level: int) -> dict[str, list[Modifier]]:
        pool = self._problem.task.catalog.pool(self._problem.task.item_level, least_level)
        return {group: tiers for group, tiers in pool.items() if tiers[0].side == self._side}

    def _serves(self, modifier: Modifier) -> tuple[bool, ...]:
        return tuple(clause.accepts(modifier) for clause in self._problem.task.goal)

    def _find_families(self, rough: bool) -> dict[str, int]:
        """A Magic ring keeps its groups apart, as does any group that an essence for Rare rings could clash with."""
        uses, goal = self._problem.uses, self._problem.task.goal
        levels = sorted({0, *(use.least_level for use in uses if use.makes == RARE or use.works_on == (RARE,))})
        clashing = {modifier.group for use in uses if is_rare_essence(use) for modifier in use.gives}
        pools = [self._pool(level) for level in levels]
        signatures: dict[object, int] = {}
        families = {}
        for group in sorted({*pools[0], *clashing}):
            weights: dict[object, int] = defaultdict(int)
            for level, pool in zip(levels, pools, strict=True):
                for tier in pool.get(group, ()):
                    weights[level, self._serves(tier)] += 1 if rough else tier.weight
            alike = (frozenset(weights if rough else weights.items()), tuple(group in each.groups for each in goal))
            signature = group if self._rarity == MAGIC or group in clashing else alike
            families[group] = signatures.setdefault(signature, len(signatures))
        return families

    def _kind(self, held: Held) -> Kind:
        blocks = sorted(self._families[group] for group in held.modifier.blocks if group in self._families)
        crafted = held.crafted and self._problem.tracks_crafted
        return Kind(tuple(blocks), self._serves(held.modifier), crafted, held.fractured)

    def _admit(self, held: Held) -> int:
        if (kind := self._kind(held)) not in self._numbers:
            self._numbers[kind] = len(self.kinds)
            self.kinds.append(kind)
            self.examples.append(held)
        return self._numbers[kind]

    def number_of(self, held: Held) -> int:
        """Its kind, or -1 if this side never holds the like."""
        return self._numbers.get(self._kind(held), -1) if held.modifier.side == self._side else -1

    def locate(self, modifiers: Iterable[Held]) -> int:
        """The state that holds those of the modifiers that are on this side."""
        kinds = (self._numbers[self._kind(held)] for held in modifiers if held.modifier.side == self._side)
        return self._index[tuple(sorted(kinds))]

    def holding(self, state: State) -> list[Held]:
        return [self.examples[kind] for kind in state]

    def _additions(self, state: State) -> Iterator[tuple[int, int]]:
        """Each kind that could be added, and how many groups could still give it."""
        if len(state) < self.slots:
            taken = Counter(family for kind in state for family in self.kinds[kind].blocks)
            has_crafted = any(self.kinds[kind].crafted for kind in state)
            for number, kind in enumerate(self.kinds[: self._addable]):
                free = min((self._sizes[family] - taken[family] for family in kind.blocks), default=number not in state)
                if free > 0 and not (kind.crafted and has_crafted):
                    yield number, free

    def _removals(self, state: State) -> list[State]:
        return [state[:slot] + state[slot + 1 :] for slot, kind in enumerate(state) if not self.kinds[kind].fractured]

    def _explore(self, start: State) -> list[State]:
        states, seen = [start], {start}
        for state in states:
            for after in (*self._removals(state), *(_with(state, kind) for kind, _ in self._additions(state))):
                if after not in seen:
                    seen.add(after)
                    states.append(after)
            if len(states) > MAX_SIDE_STATES:
                raise too_large(self._problem, f"one side of the ring has more than {MAX_SIDE_STATES:,} states")
        return states

    @functools.cached_property
    def _addition_table(self) -> Int64Array:
        rows = [
            (number, self._index[_with(state, kind)], kind, free)
            for number, state in enumerate(self.states)
            for kind, free in self._additions(state)
        ]
        return np.array(rows, np.int64).reshape(-1, 4).T

    def adding(self, least_level: int) -> csr_array:
        """The weight of each roll."""
        weights = np.zeros(len(self.kinds))  # for one group of the kind's family
        for group, tiers in self._pool(least_level).items():
            for tier in tiers:
                weights[self._numbers[self._kind(Held(tier))]] += tier.weight / self._sizes[self._families[group]]
        sources, targets, kinds, free = self._addition_table
        return _matrix(sources, targets, weights[kinds] * free, (len(self), len(self)))

    @functools.cached_property
    def removing(self) -> csr_array:
        """A weight of 1 for each modifier that can go."""
        return self._links(self, ([self._index[after] for after in self._removals(state)] for state in self.states))

    def carrying(self, target: "Side", gift: Modifier | None = None) -> csr_array:
        """Keeps a state's modifiers, under the target's rarity. A gift that is for this side joins them if it fits."""

        def after(state: State) -> list[int]:
            held = self.holding(state)
            if gift is None or gift.side != self._side:
                return [target.locate(held)]
            return [target.locate([*held, Held(gift, crafted=True)])] if len(state) < target.slots else []

        allowed = self.accepting([gift] if gift else []).diagonal()
        return self._links(
            target, (after(state) if fits else [] for state, fits in zip(self.states, allowed, strict=True))
        )

    def accepting(self, gifts: list[Modifier]) -> csr_array:
        """Keeps the states on which an essence that gives one of these can be used."""
        families = {self._families.get(gift.group) for gift in gifts}
        refuses = [bool(gifts) and (kind.crafted or not families.isdisjoint(kind.blocks)) for kind in self.kinds]
        rows = ([] if any(refuses[kind] for kind in state) else [row] for row, state in enumerate(self.states))
        return self._links(self, rows)

    def clearing(self, target: "Side") -> csr_array:
        return self._links(target, [[target.locate([])]] * len(self))

    def _links(self, target: "Side", targets: Iterable[list[int]]) -> csr_array:
        pairs = np.array([(row, each) for row, some in enumerate(targets) for each in some], np.int64).reshape(-1, 2)
        return _matrix(pairs[:, 0], pairs[:, 1], np.ones(len(pairs)), (len(self), len(target)))

    @functools.cached_property
    def padded(self) -> Int64Array:
        """The states, with -1 in each empty slot."""
        rows = [state + (-1,) * (self.slots - len(state)) for state in self.states]
        return np.array(rows, np.int64).reshape(len(self), self.slots)

    def count(self, counts: Callable[[Held], bool]) -> NDArray[np.int8]:
        """For each state, how many of its modifiers count."""
        by_kind = np.array([*map(counts, self.examples), False])
        totals: NDArray[np.int8] = by_kind[self.padded].sum(axis=1, dtype=np.int8)
        return totals


def _with(state: State, kind: int) -> State:
    return tuple(sorted((*state, kind)))


def _matrix(rows: Int64Array, columns: Int64Array, weights: Float64Array, shape: tuple[int, int]) -> csr_array:
    """Without stored zeros, which would turn an infinite cost into NaN."""
    matrix = csr_array((weights, (rows, columns)), shape=shape)
    matrix.eliminate_zeros()
    return matrix
