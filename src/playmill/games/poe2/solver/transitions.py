"""The transition matrices of single random changes, such as adding or removing one modifier.

Each function returns the rows for the given `states`. A row is empty where the change cannot happen.
"""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from playmill.games.poe2.crafting.legality import MIN_MODIFIERS_TO_FRACTURE
from playmill.games.poe2.crafting.modifier import EITHER, SIDES
from playmill.games.poe2.crafting.uses import Use
from playmill.games.poe2.solver.lumping import CRAFTED, DESECRATED, FIRST_FAMILY, FRACTURED, NO_CLASS, RUINED
from playmill.games.poe2.solver.problem import MarkedModifier
from playmill.games.poe2.solver.states import NOT_FOUND, Edges, StateSpace, addable_classes
from playmill.kit.typing import BoolArray, Float64Array, Int64Array


class Additions:
    """Every way to add one of `classes` to `states`. Their weights depend on the pool, but their targets do not."""

    def __init__(self, space: StateSpace, states: Int64Array, classes: BoolArray) -> None:
        lumping = space.lumping
        with_room = np.flatnonzero(space.free_slots[states].any(axis=1))
        can_add = addable_classes(lumping, space.rows[states[with_room]]) & classes
        can_add &= (space.barred_elements[states[with_room], None] & lumping.column("element")) == 0
        positions, added = np.nonzero(can_add)
        sources = with_room[positions]
        moves = space.moves_from(space, states[sources], space.hashes[states[sources]] + lumping.hashes[added])

        self._lumping = lumping
        self._shape = (len(states), len(space))
        self.edges = Edges(sources[moves.sources], moves.targets, moves.weights)
        self.classes = added[moves.sources]
        families = np.array([each.families[0] if each.families else 0 for each in lumping.classes])
        self._groups_taken = space.used[states[self.edges.sources], FIRST_FAMILY + families[self.classes]]

    def weights(self, min_modifier_level: int, desecrated: bool = False) -> Float64Array:
        """Return the weight of each edge in one pool."""
        table = self._lumping.weights(min_modifier_level, desecrated)
        weights: Float64Array = self.edges.weights * table[self.classes, self._groups_taken]
        return weights

    def matrix(self, side: int, min_modifier_level: int) -> csr_array:
        weights = self.weights(min_modifier_level)
        if side != EITHER:
            weights *= (self._lumping.column("side") == side)[self.classes]
        return self.edges._replace(weights=weights).to_matrix(self._shape)


class Removals:
    """Every way to remove one modifier from `states`."""

    def __init__(self, space: StateSpace, states: Int64Array) -> None:
        lumping = space.lumping
        rows = space.rows[states]
        is_removable = (lumping.column("side") != EITHER) & (lumping.column("fractured") == 0)
        sources, slots = np.nonzero(is_removable[rows])
        removed = rows[sources, slots]
        moves = space.moves_from(space, states[sources], space.hashes[states[sources]] - lumping.hashes[removed])

        self._space = space
        self._states = states
        self._shape = (len(states), len(space))
        self._edges = Edges(sources[moves.sources], moves.targets, moves.weights)
        self._classes = removed[moves.sources]

    def matrix(self, side: int, whittles: bool, removes_desecrated: bool) -> csr_array:
        """Return the removal of an orb.

        Where only low and high levels are known, Whittling is allowed only if it is sure to remove no wanted modifier.
        """
        lumping = self._space.lumping
        sources = self._edges.sources
        is_allowed = self._field("desecrated") == 1 if removes_desecrated else self._is_on(side)
        if whittles:
            levels = self._field("level")
            lowest = np.full(self._shape[0], np.iinfo(np.int64).max if lumping.knows_levels else 0)
            np.minimum.at(lowest, sources[is_allowed], levels[is_allowed])
            is_allowed &= levels == lowest[sources]
            if not lumping.knows_levels:
                is_allowed &= ~self._for_any_edge(is_allowed & (self._field("is_wanted") == 1))[sources]
        return self._edges._replace(weights=self._edges.weights * is_allowed).to_matrix(self._shape)

    def before_essence(self, omen_side: int, modifier_side: int) -> csr_array:
        """Return the removal of an essence for Rare items, in the states where it makes room for the modifier."""
        is_full = (self._space.free_slots[self._states, modifier_side] == 0)[self._edges.sources]
        is_allowed = self._is_on(omen_side) & (self._is_on(modifier_side) | ~is_full)
        return self._edges._replace(weights=self._edges.weights * is_allowed).to_matrix(self._shape)

    def before_reveal(self, side: int) -> csr_array:
        """Return what a bone does before its reveal. A state's column is offset by the side times the space's size."""
        space = self._space
        sources = self._edges.sources
        is_mark = self._field("is_abyssal") == 1
        has_mark = self._for_any_edge(is_mark)
        can_desecrate = space.used[self._states, DESECRATED] == 0
        allowed_sides = np.array([side in (each, EITHER) for each in SIDES])
        has_room = (space.free_slots[self._states] > 0) & allowed_sides & (can_desecrate & ~has_mark)[:, None]

        must_remove = can_desecrate & ~has_room.any(axis=1)
        is_removed = must_remove[sources] & self._is_on(side) & (is_mark == has_mark[sources])
        kept, kept_sides = np.nonzero(has_room)
        edges = Edges(
            np.append(kept, sources),
            np.append(
                self._states[kept] + kept_sides * len(space), self._edges.targets + self._field("side") * len(space)
            ),
            np.append(np.ones(len(kept)), self._edges.weights * is_removed),
        )
        return edges.to_matrix((len(self._states), len(SIDES) * len(space)))

    def _field(self, name: str) -> Int64Array:
        """Return a field of the class that each edge removes."""
        return self._space.lumping.column(name)[self._classes]

    def _is_on(self, side: int) -> BoolArray:
        is_on_side: BoolArray = (self._field("side") == side) | (side == EITHER)
        return is_on_side

    def _for_any_edge(self, holds: BoolArray) -> BoolArray:
        """Return, for each state, whether `holds` is true of any of its edges."""
        return np.bincount(self._edges.sources[holds], minlength=self._shape[0]) > 0


def rarity_change(source: StateSpace, states: Int64Array, target: StateSpace, clears: bool) -> csr_array:
    """Return the matrix that takes each state to that of `target` with the same modifiers, or with none."""
    if clears:
        targets = np.repeat(target.index.find_states(np.zeros(1, np.int64), np.zeros(1, np.int64)), len(states))
    else:
        targets = source.states_in(target.lumping, target.index)[states]
    edges = Edges(np.arange(len(states)), targets, (targets != NOT_FOUND).astype(np.float64))
    return edges.to_matrix((len(states), len(target)))


def fracturing(space: StateSpace, states: Int64Array) -> csr_array:
    lumping = space.lumping
    rows = space.rows[states]
    num_modifiers = sum(lumping.slots) - space.free_slots[states].sum(axis=1)
    is_allowed = (num_modifiers >= MIN_MODIFIERS_TO_FRACTURE) & (space.used[states, FRACTURED] == 0)
    fractured_classes = np.array(lumping.fractured_classes)[rows]
    sources, slots = np.nonzero((fractured_classes != NO_CLASS) & is_allowed[:, None])
    fractured = fractured_classes[sources, slots]
    others = np.where(fractured == RUINED, 0, space.hashes[states[sources]] - lumping.hashes[rows[sources, slots]])
    moves = space.moves_from(space, states[sources], others + lumping.hashes[fractured])
    return moves._replace(sources=sources[moves.sources]).to_matrix((len(states), len(space)))


def essence(
    source: StateSpace, states: Int64Array, target: StateSpace, use: Use, removals: Removals | None
) -> csr_array:
    """Return the matrix of an essence. `removals` are those of `states`, if it is an essence for Rare items."""
    lumping = source.lumping
    groups = frozenset().union(*(modifier.blocked_groups for modifier in use.essence_modifiers))
    families = [FIRST_FAMILY + index for index, family in enumerate(lumping.families) if groups.intersection(family)]
    is_allowed = source.used[states][:, [CRAFTED, *families]].sum(axis=1) == 0

    alternatives = []
    for modifier in use.essence_modifiers:
        if removals is None:
            prepared = rarity_change(source, states, target, clears=False).tocoo()
        else:
            prepared = removals.before_essence(use.remove_side, modifier.side).tocoo()
        kept = np.flatnonzero(is_allowed[prepared.row] & (target.free_slots[prepared.col, modifier.side] > 0))
        with_room = prepared.col[kept].astype(np.int64)
        for index, prob in target.lumping.class_probs(MarkedModifier(modifier, (), crafted=True)).items():
            moves = target.moves_from(target, with_room, target.hashes[with_room] + target.lumping.hashes[index])
            entries = kept[moves.sources]
            sources = prepared.row[entries].astype(np.int64)
            alternatives.append(Edges(sources, moves.targets, prob * prepared.data[entries] * moves.weights))
    return _joined(alternatives).to_matrix((len(states), len(target)))


def _joined(edges: Sequence[Edges]) -> Edges:
    return Edges(*map(np.concatenate, zip(*edges, strict=True)))
