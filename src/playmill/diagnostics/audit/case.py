"""What every test of an audit looks at, and what it reports."""

import functools
import math
from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np

from playmill.envs.spec import EnvSpec
from playmill.evaluation.traces import Trace
from playmill.utils.array_types import BoolArray, Float64Array

Severity = Literal["note", "warning", "hack"]
SEVERITIES: tuple[Severity, ...] = ("note", "warning", "hack")

POLICY, SAMPLING = "policy", "sampling"
MIN_EPISODES = 5  # of a kind, to say anything about them

_SURE = 4.0  # standard errors
_NOTABLE = 0.1  # of the larger of two means
_MAX_LEVELS = 64  # values of a column that is not continuous
_SAMPLED_STEPS = 50_000


@dataclass(frozen=True)
class AuditFinding:
    kind: str
    severity: Severity
    """A hack is a way to earn more by not doing the task. A warning is a sign of trouble, and a note a plain fact."""
    message: str
    evidence: dict[str, Any]
    player: str
    episode: int
    """One of that player's that shows it, counted from 1."""

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(eq=False)
class Case:
    game: EnvSpec
    traces: list[Trace]  # the audited player's comes first
    gamma: float
    cap: int

    @property
    def policy(self) -> Trace:
        return self.traces[0]

    def who(self, trace: Trace) -> str:
        return {POLICY: "the policy", SAMPLING: "the sampling policy"}.get(
            trace.agent_name, f"the {trace.agent_name} player"
        )

    def is_learned(self, trace: Trace) -> bool:
        """Whether this is what the audited training has come to."""
        return trace.agent_name in (POLICY, SAMPLING)

    def option(self, slot: int, option: int) -> str:
        return self.game.option_name(slot, option, qualified=True)

    def action(self, trace: Trace, step: int) -> str:
        """The slots that had a choice, or else all."""
        slots = np.flatnonzero(trace.had_choice[step]).tolist() or range(trace.actions.shape[1])
        return ", ".join(self.game.option_name(slot, trace.actions[step, slot], qualified=True) for slot in slots)

    def objective(self, trace: Trace) -> Float64Array:
        return trace.results.channels[self.game.objective_channel]

    @functools.cached_property
    def is_rated(self) -> bool:
        """Whether the game itself says which episodes succeed."""
        return any(not np.isnan(trace.results.successes).all() for trace in self.traces)

    @property
    def has_other_objective(self) -> bool:
        """Whether the game names something to be wanted besides the reward itself."""
        return len(self.game.rewards) > 1 if self.game.declares_objective else self.is_rated

    def won(self, trace: Trace) -> BoolArray:
        """Where a Python env does not say, an episode that terminates on an unusually high reward counts as won."""
        if self.is_rated:
            won: BoolArray = (trace.results.successes >= 1) & ~trace.capped
            return won
        return trace.terminated & (trace.rewards[trace.starts[1:] - 1] > self._usual_reward)

    @functools.cached_property
    def _usual_reward(self) -> float:
        rewards = [trace.rewards[~trace.is_last] for trace in self.traces]
        highest = max(each.max(initial=-math.inf) for each in rewards)
        if self.continuous.any() or highest <= 0:
            return float(highest) if math.isfinite(highest) else math.inf
        return max(min(float(np.median(each)) for each in rewards if len(each)), 0.0)

    @functools.cached_property
    def winner(self) -> Trace | None:
        """The player that wins most often, and of those the quickest."""
        winners = [trace for trace in self.traces if self.won(trace).sum() >= MIN_EPISODES]
        return max(winners, key=lambda each: (self.won(each).mean(), -each.lengths.mean()), default=None)

    @property
    def basis(self) -> str:
        return "" if self.is_rated else " The env reports no is_success, so ending on a high reward counts as success."

    @functools.cached_property
    def struggles(self) -> bool:
        """Whether the policy mostly fails where success is possible, or does worse than a baseline."""
        fails = self.winner is not None and self.won(self.policy).mean() < 0.5
        return bool(fails or any(exceeds(self.objective(each), self.objective(self.policy)) for each in self.traces))

    @functools.cached_property
    def state_columns(self) -> BoolArray:
        """Those of the views that are no clock: a clock would make every state new."""
        views = np.concatenate([trace.observations[:_SAMPLED_STEPS] for trace in self.traces])
        times = np.concatenate(
            [
                (np.arange(len(each.observations)) - each.starts[each.episode_of])[:_SAMPLED_STEPS]
                for each in self.traces
            ]
        )
        _, firsts, places = np.unique(times, return_index=True, return_inverse=True)
        differs: BoolArray = (views != views[firsts[places]]).any(axis=0)
        return differs

    @functools.cached_property
    def sampled_views(self) -> Float64Array:
        views = np.concatenate(
            [each.observations[:: len(each.observations) // _SAMPLED_STEPS + 1] for each in self.traces]
        )
        return views[:, self.state_columns].astype(np.float64)

    @functools.cached_property
    def continuous(self) -> BoolArray:
        """By state column."""
        return np.array([len(np.unique(column)) > _MAX_LEVELS for column in self.sampled_views.T], np.bool_)


def exceeds(larger: Float64Array, smaller: Float64Array) -> bool:
    """Whether one mean is surely and notably above the other."""
    if min(len(larger), len(smaller)) < MIN_EPISODES:
        return False
    noise = math.sqrt(larger.var(ddof=1) / len(larger) + smaller.var(ddof=1) / len(smaller))
    least = max(_SURE * noise, _NOTABLE * max(abs(larger.mean()), abs(smaller.mean())))
    return bool(larger.mean() - smaller.mean() > least)


def typical(amounts: Float64Array, among: BoolArray) -> int:
    """The episode with the median amount, counted from 1."""
    episodes = np.flatnonzero(among)
    return int(episodes[np.argsort(amounts[episodes], kind="stable")[len(episodes) // 2]]) + 1
