"""The exact exploitability of a strategy, from a walk through every deal and every line of betting.

Exploitability is the mean over the two seats of what a best response wins against the strategy, in chips a game. That
is half of NashConv. A best response sees only its own card and the public one, so it has to make the same move in all
deals that share those.
"""

import functools
import itertools
from collections import Counter
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playmill import kit
from playmill.games.poker import rules


@dataclass
class _Node:
    """A line of betting, in all deals at once."""

    states: Any  # (deals,)
    winnings: NDArray[np.float64] | None = None  # (deals, seats), if the game has ended
    children: dict[int, "_Node"] = field(default_factory=dict)  # by move
    index: int = 0  # among the nodes with a decision


class GameTree:
    """All the games of one variant. They are played out by the game's own rules when they are first needed."""

    def __init__(self, variant: rules.Variant) -> None:
        self._variant = variant
        deck = list(range(rules.NUM_RANKS)) * variant.copies
        counts = Counter(itertools.permutations(deck, 3))
        self._cards = np.array(list(counts))  # (deals, 3)
        self._chances = np.array(list(counts.values())) / counts.total()

    def exploitability(self, strategy: kit.Strategy) -> float:
        nodes = self._decisions
        probs = strategy(np.concatenate([node.states for node in nodes])).reshape(len(nodes), len(self._cards), -1)
        values = [self._best_values(nodes[0], seat, self._chances, probs).sum() for seat in range(2)]
        return float(np.mean(values))

    def _best_values(
        self, node: _Node, seat: int, reach: NDArray[np.float64], probs: NDArray[np.float64]
    ) -> NDArray[np.float64]:
        """Return a best response's winnings in each deal, times `reach`: its chance, with the opponent's moves."""
        if node.winnings is not None:
            return reach * node.winnings[:, seat]
        values = []
        is_own_turn = node.states["to_play"][0] == seat
        for move, child in node.children.items():
            child_reach = reach if is_own_turn else reach * probs[node.index, :, move]
            values.append(self._best_values(child, seat, child_reach, probs))
        if not is_own_turn:
            return np.asarray(np.sum(values, axis=0))

        public_card = self._cards[:, 2] if node.states["round"][0] > 0 else 0
        information_set = self._cards[:, seat] + rules.NUM_RANKS * public_card
        best = np.argmax([np.bincount(information_set, by_deal) for by_deal in values], axis=0)
        return np.asarray(np.choose(best[information_set], values))

    @functools.cached_property
    def _decisions(self) -> list[_Node]:
        """The nodes in which a player has to move, with the root first."""
        states = np.zeros(len(self._cards), kit.dtype_of(rules.State))
        states["cards"] = self._cards
        states["stakes"] = 1
        variant = kit.proxy(self._variant)
        nodes = [_Node(states)]
        for node in nodes:  # this also visits those that are appended
            for move in range(len(rules.MOVES)):
                if not rules.is_legal(kit.proxy(node.states[0]), variant, move):
                    continue
                child = node.children[move] = _Node(node.states.copy(), index=len(nodes))
                winnings = np.zeros((len(states), 2))
                action: Any = SimpleNamespace(move=move)
                for state, chips in zip(child.states, winnings, strict=True):
                    reward: Any = SimpleNamespace(chips=chips)
                    outcome = rules.step(kit.proxy(state), variant, action, reward)
                if outcome == kit.ONGOING:
                    nodes.append(child)
                else:
                    child.winnings = winnings
        return nodes
