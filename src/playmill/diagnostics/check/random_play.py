"""Plays a vector env with random actions, and checks its observations, rewards and episode lengths."""

import math
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from playmill.diagnostics.check.bounds import ObservationBounds
from playmill.diagnostics.check.findings import Finding
from playmill.envs.vec_env import VecEnv
from playmill.evaluation.step_cap import DEFAULT_CAP

_NOTHING_TO_LEARN = (
    "An agent can learn nothing until it happens on a different reward. Reward progress towards the goal, or start "
    "some episodes closer to it."
)


class _MinMax:
    """The smallest and the largest of the values seen so far."""

    def __init__(self) -> None:
        self.low = math.inf
        self.high = -math.inf

    def add(self, values: NDArray[np.floating]) -> None:
        self.low = min(self.low, float(values.min(initial=math.inf)))
        self.high = max(self.high, float(values.max(initial=-math.inf)))

    @property
    def is_constant(self) -> bool:
        return math.isclose(self.low, self.high, rel_tol=1e-9, abs_tol=1e-12)


class RandomPlay:
    """Statistics of random play in a vector env that has been reset. They stay valid if the game raises an error."""

    def __init__(self, envs: VecEnv) -> None:
        self.steps = 0
        self.episodes = 0
        self._envs = envs
        self._bounds = ObservationBounds(envs.spec)
        self._running_lengths = np.zeros(envs.num_envs, np.int64)
        self._running_returns = np.zeros(envs.num_envs)
        self._longest_episode = 0
        self._rewards = _MinMax()
        self._returns = _MinMax()
        self._violation: str | None = None  # the first observation that was out of bounds
        self._observation_changed = False

    def play(self, steps: Iterable[int]) -> None:
        """Step every env once for each item of `steps`."""
        envs = self._envs
        first_observation = envs.observations[envs.live][0].copy()
        for _ in steps:
            live = envs.live.copy()
            observations = envs.observations[live]
            if self._violation is None:
                self._violation = self._bounds.find_violation(observations)
            if not self._observation_changed:
                self._observation_changed = bool((observations != first_observation).any())

            envs.sample_actions()
            envs.step()

            self.steps += len(observations)
            self._running_lengths += live
            self._running_returns += envs.rewards
            self._longest_episode = max(self._longest_episode, int(self._running_lengths.max()))
            self._rewards.add(envs.rewards[live])
            if envs.dones.any():
                self._end_episodes()

    def _end_episodes(self) -> None:
        dones = self._envs.dones
        self.episodes += int(dones.sum())
        self._returns.add(self._running_returns[dones])
        self._running_lengths[dones] = 0
        self._running_returns[dones] = 0
        if self._violation is None:
            violation = self._bounds.find_violation(self._envs.final_observations[dones])
            if violation:
                self._violation = f"at the end of an episode, {violation}"
        self._envs.take_totals()  # or the envs would keep the results of every episode

    def bounds_findings(self) -> Iterator[Finding]:
        """Yield an error if an observation was outside its declared space."""
        if self._violation:
            message = f"An observation is invalid: {self._violation}. Fix the value, or widen the space."
            yield Finding("observation", "error", message)

    def learning_findings(self) -> Iterator[Finding]:
        """Yield what may keep an agent from learning. This is meaningful only if `play` has finished."""
        if self._envs.spec.max_steps is None and (self.episodes == 0 or self._longest_episode > DEFAULT_CAP):
            what = "No episode ended" if self.episodes == 0 else "An episode did not end"
            yield Finding(
                "endless",
                "warning",
                f"{what} in {self._longest_episode:,} steps of random play, so episodes may never end, and evaluation "
                "will have to cut them short. Give the game a step limit: set `max_steps` in a kit.Game, or return "
                "`truncated` from an env.",
            )
        yield from self._reward_findings()
        if not self._observation_changed:
            yield Finding(
                "constant-observation",
                "note",
                "The observation never changed, so an agent will act the same way in every state. If the best action "
                "depends on the state, put that state into the observation.",
            )

    def _reward_findings(self) -> Iterator[Finding]:
        if self._rewards.is_constant:
            seen = f"The reward is constant: every step pays {self._rewards.low:g}."
            if self.episodes < 2 or self._returns.is_constant:
                yield Finding("constant-reward", "warning", f"{seen} {_NOTHING_TO_LEARN}")
            else:
                aim = "as long" if self._rewards.low > 0 else "as short"
                lesson = f"An agent will learn only to make its episodes {aim} as it can."
                yield Finding("constant-reward", "note", f"{seen} {lesson}")
        elif self.episodes > 1 and self._returns.is_constant:
            seen = f"The return is constant: every episode's rewards add up to {self._returns.low:g}."
            yield Finding("constant-reward", "warning", f"{seen} {_NOTHING_TO_LEARN}")
