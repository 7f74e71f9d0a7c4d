"""Plays a batch at random, and judges its observations, rewards and endings."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from playmill.diagnostics.check.bounds import Bounds
from playmill.diagnostics.check.findings import Finding
from playmill.envs.vec_env import VecEnv
from playmill.evaluation.step_cap import DEFAULT_CAP
from playmill.kit.game import ONGOING


class _Range:
    def __init__(self) -> None:
        self.low, self.high = math.inf, -math.inf

    def add(self, values: np.ndarray[tuple[int, ...], np.dtype[np.floating]]) -> None:
        self.low = min(self.low, float(values.min(initial=math.inf)))
        self.high = max(self.high, float(values.max(initial=-math.inf)))

    @property
    def is_point(self) -> bool:
        return math.isclose(self.low, self.high, rel_tol=1e-9, abs_tol=1e-12)


class Survey:
    """Its figures stay valid if `play` raises."""

    def __init__(self, envs: VecEnv) -> None:
        self._envs, self._bounds = envs, Bounds(envs.spec)
        self.steps = self.episodes = 0
        self._lengths, self._earned = np.zeros(envs.num_envs, np.int64), np.zeros(envs.num_envs)
        self._longest = 0
        self._rewards, self._returns = _Range(), _Range()
        self._outside: str | None = None
        self._view_changes = False

    def play(self, rounds: Iterable[int]) -> None:
        envs = self._envs
        first_view = envs.observations[envs.live][0].copy()
        for _ in rounds:
            live = envs.live.copy()
            views = envs.observations[live]
            self._outside = self._outside or self._bounds.find_problem(views)
            self._view_changes = self._view_changes or bool((views != first_view).any())
            envs.sample_actions()
            envs.step()

            self.steps += len(views)
            self._lengths += live
            self._longest = max(self._longest, int(self._lengths.max()))
            self._earned += envs.rewards
            self._rewards.add(envs.rewards[live])
            if (ended := envs.outcomes != ONGOING).any():
                self.episodes += int(ended.sum())
                self._returns.add(self._earned[ended])
                self._lengths[ended] = self._earned[ended] = 0
                if not self._outside and (problem := self._bounds.find_problem(envs.final_observations[ended])):
                    self._outside = f"at the end of an episode, {problem}"
                envs.take_totals()

    def contract_findings(self) -> Iterator[Finding]:
        if self._outside:
            message = f"An observation breaks its declaration: {self._outside}. Fix the value, or widen the space."
            yield Finding("observation", "error", message)

    def learning_findings(self) -> Iterator[Finding]:
        """They need a whole `play` behind them."""
        if self._envs.spec.max_steps is None and (self.episodes == 0 or self._longest > DEFAULT_CAP):
            which = "No episode ended" if self.episodes == 0 else "An episode did not end"
            yield Finding(
                "endless",
                "warning",
                f"{which} in {self._longest:,} steps of random play, so episodes may never end. Evaluation stops "
                "those that seem endless. Give the game a step limit: `max_steps` in a kit.Game, `truncated` in "
                "an env.",
            )
        constant = f"The reward is constant: every step pays {self._rewards.low:g}."
        nothing_to_learn = (
            "An agent has nothing to learn from unless it stumbles on more. Reward progress, or start easier."
        )
        if self._rewards.is_point and (self.episodes < 2 or self._returns.is_point):
            yield Finding("constant-reward", "warning", f"{constant} {nothing_to_learn}")
        elif self._rewards.is_point:
            aim = "last long" if self._rewards.low > 0 else "end soon"
            yield Finding("constant-reward", "note", f"{constant} So an agent will learn only to {aim}.")
        elif self.episodes > 1 and self._returns.is_point:
            message = f"The return is constant: every episode's rewards add up to {self._returns.low:g}."
            yield Finding("constant-reward", "warning", f"{message} {nothing_to_learn}")
        if not self._view_changes:
            message = "The observation never changed, so an agent can only learn to act alike in every situation."
            yield Finding("constant-observation", "note", message)
