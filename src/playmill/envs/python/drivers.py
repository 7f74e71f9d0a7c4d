"""Drivers step one env each, and write what it says into a ledger. These drive Gymnasium and PettingZoo envs."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.spaces import Dict, Space

from playmill.envs.python.shortcuts import step_inside_time_limit
from playmill.envs.python.spaces import Misfit
from playmill.envs.python.step_buffer import MASK_KEY, Ledger, mask_in, numbers_in
from playmill.errors import InputError, quote

MASK_METHOD = "action_masks"
STAGE_OPTION = "stage"

_STEP_RESULTS = ("observation", "reward", "terminated", "truncated", "info")


def mask_method(env: Any) -> Callable[[], Any] | None:
    """Wrappers do not forward attributes, so this asks each layer, from the outside in."""
    seen = set()
    while env is not None and id(env) not in seen:
        seen.add(id(env))
        if callable(method := getattr(env, MASK_METHOD, None)):
            return method  # type: ignore[no-any-return]
        env = getattr(env, "env", None)
    return None


def unpacked(result: Any, method: str) -> Any:
    names = _STEP_RESULTS if method == "step" else ("observation", "info")
    if not (isinstance(result, tuple | list) and len(result) == len(names)):
        raise Misfit(f"`{method}` returned {quote(result)}, not the {len(names)} values ({', '.join(names)})")
    return result


class Driver:
    """Owns an env and its rows of a ledger. An env restarts by itself, unless `reset` was given a step limit."""

    def __init__(self, env: Any, ledger: Ledger, first: int) -> None:
        self.env, self.ledger, self.first = env, ledger, first
        self.rows = slice(first, first + self.count_rows(env))
        self.playing = self.staged = False
        self.cap = math.inf
        self.ask_mask = mask_method(env)
        space = self.spaces_of(env)[0]
        self.mask_is_observed = isinstance(space, Dict) and MASK_KEY in space.spaces

    @staticmethod
    def count_rows(env: Any) -> int:
        return 1

    @staticmethod
    def spaces_of(env: Any) -> tuple[Space[Any], Space[Any]]:
        """Those of one row: for observations, and for actions."""
        return env.observation_space, env.action_space

    @staticmethod
    def actions_for(drivers: Collection["Driver"], ledger: Ledger) -> list[Any]:
        """What each driver's `step` takes."""
        return ledger.action.separate(ledger.buffers.actions)

    def name(self, number: int, row: int | None) -> str:
        return f"Env {number}"

    def mask_source(self) -> str | None:
        """Where this env has shown masks so far."""
        if self.ask_mask is not None:
            return f"{MASK_METHOD}()"
        if self.mask_is_observed:
            return f"observation['{MASK_KEY}']"
        return f"info['{MASK_KEY}']" if self.ledger.has_masks else None

    def reset(self, seeds: Sequence[int], limit: int | None) -> None:
        """With a limit, play one episode in each row, cut it off there, and then stop `playing`."""
        self.ledger.forget(self.rows)
        self.ledger.buffers.live[self.rows] = True
        self.playing, self.cap = True, limit or math.inf
        self.begin(seeds)

    def stop(self) -> None:
        """Drop the episodes under way, and stand still until the next `reset`."""
        self.ledger.forget(self.rows)
        self.ledger.buffers.live[self.rows] = False
        self.playing = False

    def begin(self, seeds: Sequence[int] | None) -> None:
        raise NotImplementedError

    def step(self, action: Any) -> bool:
        """Returns whether it has stopped `playing`."""
        raise NotImplementedError

    def restart_or_rest(self) -> bool:
        if self.cap == math.inf:
            self.begin(None)
        else:
            self.playing = self.ledger.buffers.live[self.rows] = False
        return not self.playing


class SingleDriver(Driver):
    """A cheap env's step takes a few microseconds, so the usual one here makes no further call."""

    def __init__(self, env: Any, ledger: Ledger, first: int) -> None:
        super().__init__(env, ledger, first)
        self._step_env, self._time_limit = step_inside_time_limit(env)
        self._steps, self._last_step = 0, math.inf
        self._rewards = ledger.reward_cells
        self._view: Any = None
        self._shape: tuple[int, ...] | None = None

    def reset(self, seeds: Sequence[int], limit: int | None) -> None:
        self._view = None if self.ask_mask or self.mask_is_observed else self.ledger.plain_view
        self._shape = None if self._view is None else self.ledger.plain_shape
        super().reset(seeds, limit)

    def begin(self, seeds: Sequence[int] | None) -> None:
        self._steps, self._last_step = 0, min(self._time_limit, self.cap)
        arguments: dict[str, Any] = {"seed": _seed_in(seeds)}
        if self.staged:
            arguments["options"] = {STAGE_OPTION: int(self.ledger.buffers.stages[self.first])}
        self._show(*unpacked(self.env.reset(**arguments), "reset"))

    def step(self, action: Any) -> bool:
        result, row = self._step_env(action), self.first
        try:
            observation, self._rewards[row], terminated, truncated, info = result
        except (TypeError, ValueError):
            observation, reward, terminated, truncated, info = unpacked(result, "step")
            self.ledger.pay(row, reward)
        self._steps = steps = self._steps + 1
        if terminated or truncated or steps >= self._last_step:
            if not terminated or self.ledger.thorough:
                self.ledger.show_final(row, observation)
            capped = not (terminated or truncated or steps >= self._time_limit)
            self.ledger.end(row, terminated, capped, numbers_in(info) if info else {})
            return self.restart_or_rest()
        if type(observation) is np.ndarray and observation.shape == self._shape and not (info or self.ledger.has_masks):
            self._view[row] = observation
        else:
            self._show(observation, info)
        return False

    def _show(self, observation: Any, info: Any) -> None:
        ledger = self.ledger
        ledger.show(self.first, observation)
        if self.ask_mask is not None:
            ledger.allow(self.first, self.ask_mask())
        elif info or self.mask_is_observed or ledger.has_masks:
            ledger.allow(self.first, mask_in(observation, info, self.mask_is_observed))


class ParallelDriver(Driver):
    """Each possible agent has a row, which idles while the agent is not in play."""

    def __init__(self, env: Any, ledger: Ledger, first: int) -> None:
        super().__init__(env, ledger, first)
        self._row_of = {agent: row for row, agent in enumerate(env.possible_agents, first)}
        self._acting: list[Any] = []
        self._done: set[Any] = set()
        self._steps = 0

    @staticmethod
    def count_rows(env: Any) -> int:
        return len(env.possible_agents)

    @staticmethod
    def spaces_of(env: Any) -> tuple[Space[Any], Space[Any]]:
        if not env.possible_agents:
            raise InputError("The env's possible_agents is empty.")
        first, *others = env.possible_agents
        for what, space_of in (("observation", env.observation_space), ("action", env.action_space)):
            for agent in others:
                if space_of(agent) != space_of(first):
                    raise InputError(
                        f"All agents share one policy, but the {what} space of {quote(agent)} is "
                        f"{quote(space_of(agent))} and that of {quote(first)} is {quote(space_of(first))}. "
                        "Pad them to one space."
                    )
        return env.observation_space(first), env.action_space(first)

    @staticmethod
    def actions_for(drivers: Collection[Driver], ledger: Ledger) -> list[Any]:
        return [ledger.action.separate(ledger.buffers.actions)] * len(drivers)

    def name(self, number: int, row: int | None) -> str:
        agent = "" if row is None else f", agent {quote(self.env.possible_agents[row - self.first])}"
        return f"Env {number}{agent}"

    def begin(self, seeds: Sequence[int] | None) -> None:
        self._done, self._steps = set(), 0
        self._show(*unpacked(self.env.reset(seed=_seed_in(seeds)), "reset"))
        if not self._acting:
            raise Misfit("`agents` is empty after `reset`")

    def step(self, actions: Any) -> bool:
        ledger = self.ledger
        result = self.env.step({agent: actions[self._row_of[agent]] for agent in self.env.agents})
        observations, rewards, terminations, truncations, infos = unpacked(result, "step")
        self._steps += 1
        staying = set(self.env.agents)
        for agent in self._acting:
            row, truncated = self._row_of[agent], truncations.get(agent, False)
            terminated = terminations.get(agent, False) or not (truncated or agent in staying)
            ledger.pay(row, rewards.get(agent, 0.0))
            if terminated or truncated or self._steps == self.cap:
                if not terminated or (ledger.thorough and agent in observations):
                    ledger.show_final(row, _observation_of(agent, observations))
                ledger.end(row, terminated, not (terminated or truncated), numbers_in(infos.get(agent)))
                self._done.add(agent)
        self._done &= staying  # one that has left may come back for a new episode of its own
        self._show(observations, infos)
        return (not self._acting or self._steps == self.cap) and self.restart_or_rest()

    def _show(self, observations: Any, infos: Any) -> None:
        ledger = self.ledger
        self._acting = [agent for agent in self.env.agents if agent not in self._done]
        ledger.buffers.live[self.rows] = False
        masks = self.ask_mask() if self.ask_mask and self._acting else None
        if not isinstance(masks, Mapping | None):
            raise Misfit(f"{MASK_METHOD}() returned {quote(masks)}, not a dict of masks by agent")
        for agent in self._acting:
            if agent not in self._row_of:
                raise Misfit(f"the agent {quote(agent)} is not among the possible_agents")
            row, observation = self._row_of[agent], _observation_of(agent, observations)
            ledger.buffers.live[row] = True
            ledger.show(row, observation)
            info = (infos or {}).get(agent)
            ledger.allow(row, masks.get(agent) if masks else mask_in(observation, info, self.mask_is_observed))


def _seed_in(seeds: Sequence[int] | None) -> int | None:
    """None is passed too: a `reset` whose seed defaults to a number would start every episode alike."""
    return None if seeds is None else seeds[0]


def _observation_of(agent: Any, observations: Any) -> Any:
    if agent not in observations:
        raise Misfit(f"there is no observation for the agent {quote(agent)}")
    return observations[agent]
