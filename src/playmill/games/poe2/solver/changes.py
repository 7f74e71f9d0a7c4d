"""Writes each use as a sequence of random changes, and keeps the transition matrix of each change."""

import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array, vstack

from playmill.games.poe2.crafting.catalog import RARE
from playmill.games.poe2.crafting.modifier import SIDES
from playmill.games.poe2.crafting.uses import DESECRATE, ESSENCE, FRACTURE, REVEAL, START_OVER, Use
from playmill.games.poe2.solver import transitions
from playmill.games.poe2.solver.reveal import Reveal
from playmill.games.poe2.solver.states import StateSpace
from playmill.kit.typing import Float64Array, Int64Array

# Values of `Change.kind`.
_ADD, _REMOVE, _CHANGE_RARITY, _ESSENCE, _FRACTURE, _BONE, _REVEAL = range(7)


class Change(NamedTuple):
    """One of the random changes that make up a use."""

    kind: int
    rarity: int  # of the states that it starts from
    arguments: tuple[Any, ...] = ()


def changes_of(use: Use, rarity: int) -> tuple[Change, ...]:
    """Return the changes that a use makes to an item of one rarity, in order."""
    reveal = Change(_REVEAL, rarity, (use.min_modifier_level, use.lord, use.echoes))
    if use.effect == REVEAL:
        return (reveal,)
    if use.effect == DESECRATE:
        return Change(_BONE, rarity, (use.add_side,)), reveal
    if use.effect == ESSENCE:
        return (Change(_ESSENCE, rarity, (use,)),)
    if use.effect == FRACTURE:
        return (Change(_FRACTURE, rarity),)
    new_rarity = use.rarity_after(rarity)
    changes = [Change(_REMOVE, rarity, (use.remove_side, use.whittles, use.removes_desecrated))] * use.num_removed
    if new_rarity != rarity:
        changes.append(Change(_CHANGE_RARITY, rarity, (new_rarity, use.clears or use.effect == START_OVER)))
    changes += [Change(_ADD, new_rarity, (use.add_side, use.min_modifier_level))] * use.num_added
    return tuple(changes)


class ChangeMatrices:
    """Builds the transition matrices between the states of some spaces, one for each rarity, and keeps them.

    Between a bone and its reveal, each state is there once for each side. If `revealed_states` are given, only they
    have rows for a reveal.
    """

    def __init__(self, spaces: Mapping[int, StateSpace], revealed_states: Int64Array | None = None) -> None:
        self._spaces = spaces
        self._states = {rarity: np.arange(len(space)) for rarity, space in spaces.items()}
        self._revealed_states = revealed_states
        self._rare_values = np.zeros(len(spaces[RARE]))
        self._matrices: dict[Change, csr_array] = {}
        self._additions = functools.cache(self._find_additions)
        self._removals = functools.cache(lambda rarity: transitions.Removals(spaces[rarity], self._states[rarity]))
        self._reveals = functools.cache(self._find_reveals)

    def matrix(self, change: Change) -> csr_array:
        """Return the matrix of a change. That of a reveal is for the values that `choose_offers_by` was last given."""
        if change not in self._matrices:
            if change.kind == _REVEAL:
                self._build_reveal(change)
            else:
                self._matrices[change] = self._build(change)
        return self._matrices[change]

    def choose_offers_by(self, rare_values: Float64Array) -> None:
        self._rare_values = rare_values
        self._matrices = {change: matrix for change, matrix in self._matrices.items() if change.kind != _REVEAL}

    def _build(self, change: Change) -> csr_array:
        kind, rarity, arguments = change
        space = self._spaces[rarity]
        states = self._states[rarity]
        if kind == _ADD:
            return self._additions(rarity).matrix(*arguments)
        if kind == _REMOVE:
            return self._removals(rarity).matrix(*arguments)
        if kind == _BONE:
            return self._removals(rarity).before_reveal(*arguments)
        if kind == _FRACTURE:
            return transitions.fracturing(space, states)
        if kind == _ESSENCE:
            removals = self._removals(rarity) if rarity == RARE else None
            return transitions.essence(space, states, self._spaces[RARE], arguments[0], removals)
        new_rarity, clears = arguments
        return transitions.rarity_change(space, states, self._spaces[new_rarity], clears)

    def _build_reveal(self, change: Change) -> None:
        min_modifier_level, lord, _ = change.arguments
        by_side = [reveal.matrices(self._rare_values) for reveal in self._reveals(min_modifier_level, lord)]
        for echoes, matrices in zip((False, True), zip(*by_side, strict=True), strict=True):
            self._matrices[change._replace(arguments=(min_modifier_level, lord, echoes))] = vstack(matrices, "csr")

    def _find_additions(self, rarity: int) -> transitions.Additions:
        space = self._spaces[rarity]
        return transitions.Additions(space, self._states[rarity], space.lumping.is_rolled)

    def _find_reveals(self, min_modifier_level: int, lord: str) -> list[Reveal]:
        states = self._states[RARE] if self._revealed_states is None else self._revealed_states
        return [Reveal(self._spaces[RARE], states, side, min_modifier_level, lord) for side in SIDES]
