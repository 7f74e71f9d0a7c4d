"""Both kinds of PettingZoo env as a sequence of single moves. A seat is an agent's index in `possible_agents`."""

import abc
from collections.abc import Mapping
from typing import Any

import numpy as np

from playmill.envs.python.runners.base import check_return, find_mask_method
from playmill.envs.spaces.codecs import MASK_KEY
from playmill.envs.spaces.leaves import InvalidValueError
from playmill.errors import quote


class Turns(abc.ABC):
    """One game after another in a PettingZoo env.

    Attributes:
        seat: The seat that moves next, or None if the game is over.
        steps: The calls of the env's `step` in this game in which an agent acted.
        returns: What each seat has earned in this game.
        observations: Each seat's latest observation.
        infos: Each seat's latest info.
        terminated: The seats whose play has ended by the rules.
    """

    def __init__(self, env: Any) -> None:
        self.env = env
        self.agents = list(env.possible_agents)
        self._seat_of = {agent: seat for seat, agent in enumerate(self.agents)}
        self._mask_method = find_mask_method(env)
        self._clear()

    def _clear(self) -> None:
        self.seat: int | None = None
        self.steps = 0
        self.returns = np.zeros(len(self.agents))
        self.observations: dict[int, Any] = {}
        self.infos: dict[int, Any] = {}
        self.terminated: set[int] = set()
        self._done: set[int] = set()  # terminated or truncated

    def reset(self, seed: int | None) -> None:
        self._clear()
        self._reset_env(seed)
        if self.seat is None:
            raise InvalidValueError("no agent can act after `reset`")

    @abc.abstractmethod
    def _reset_env(self, seed: int | None) -> None: ...

    @abc.abstractmethod
    def play(self, action: Any) -> None:
        """Make the move of the seat to play."""

    def mask(self, seat: int) -> Any:
        """Return the mask of the seat to play in any form, or None if the env gives none."""
        if self._mask_method is not None:
            masks = self._mask_method()
            is_by_agent = isinstance(masks, Mapping) and self.agents[seat] in masks
            return masks[self.agents[seat]] if is_by_agent else masks
        for holder in (self.observations[seat], self.infos.get(seat)):
            if isinstance(holder, Mapping) and MASK_KEY in holder:
                return holder[MASK_KEY]
        return None

    def _find_seat(self, agent: Any) -> int:
        if agent not in self._seat_of:
            raise InvalidValueError(f"the agent {quote(agent)} is not among the possible_agents")
        return self._seat_of[agent]

    def _record(self, seat: int, reward: Any, terminated: bool, truncated: bool) -> None:
        try:
            self.returns[seat] += np.asarray(reward, float).item()
        except (TypeError, ValueError):
            raise InvalidValueError(f"the reward is {quote(reward)}, not one number") from None
        if not np.isfinite(self.returns[seat]):
            raise InvalidValueError(f"the reward of {quote(self.agents[seat])} is {reward}")
        if terminated:
            self.terminated.add(seat)
        if terminated or truncated:
            self._done.add(seat)


class AECTurns(Turns):
    """An env whose agents take turns, by PettingZoo's agent-environment cycle."""

    def _reset_env(self, seed: int | None) -> None:
        self.env.reset(seed=seed)
        self._find_next_mover()

    def play(self, action: Any) -> None:
        self.env.step(action)
        self.steps += 1
        self._find_next_mover()

    def _find_next_mover(self) -> None:
        """Go through the agents that the env selects, and dismiss those whose play has ended, until one can act."""
        env = self.env
        dismissed = set()
        while env.agents:
            seat = self._find_seat(env.agent_selection)
            if seat in dismissed:
                raise InvalidValueError(
                    f"the agent {quote(self.agents[seat])} is selected again after its last step. `step(None)` must "
                    "remove it from `agents`, as `_was_dead_step` does"
                )
            self.observations[seat], reward, terminated, truncated, self.infos[seat] = env.last()
            self._record(seat, reward, terminated, truncated)
            if not (terminated or truncated):
                self.seat = seat
                return
            dismissed.add(seat)
            env.step(None)
        self.seat = None


class ParallelTurns(Turns):
    """A parallel env. Its agents choose one after another from the same state, and then the env steps."""

    def _reset_env(self, seed: int | None) -> None:
        self._last_actions: dict[Any, Any] = {}
        self._start_round(*check_return("reset", self.env.reset(seed=seed)))

    def play(self, action: Any) -> None:
        assert self.seat is not None
        self._actions[self.agents[self.seat]] = action
        if len(self._actions) < len(self._acting):
            self.seat = self._acting[len(self._actions)]
            return

        env = self.env
        # An env may go on listing an agent whose play has ended, and expect an action for it.
        actions = {agent: self._last_actions.get(agent) for agent in env.agents} | self._actions
        self._last_actions = actions
        observations, rewards, terminations, truncations, infos = check_return("step", env.step(actions))
        self.steps += 1
        remaining = set(env.agents)
        for seat in self._acting:
            agent = self.agents[seat]
            truncated = truncations.get(agent, False)
            left_silently = not truncated and agent not in remaining
            self._record(seat, rewards.get(agent, 0.0), terminations.get(agent, False) or left_silently, truncated)
        self._done &= {self._find_seat(agent) for agent in remaining}  # an agent that has left may come back
        self._start_round(observations, infos)

    def _start_round(self, observations: Any, infos: Any) -> None:
        for seat, agent in enumerate(self.agents):
            if agent in observations:
                self.observations[seat] = observations[agent]
                self.infos[seat] = (infos or {}).get(agent)
        self._actions: dict[Any, Any] = {}
        self._acting = [seat for seat in map(self._find_seat, self.env.agents) if seat not in self._done]
        self.terminated.difference_update(self._acting)
        for seat in self._acting:
            if self.agents[seat] not in observations:
                raise InvalidValueError(f"there is no observation for the agent {quote(self.agents[seat])}")
        self.seat = self._acting[0] if self._acting else None
