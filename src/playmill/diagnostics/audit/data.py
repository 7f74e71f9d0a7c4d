"""`AuditData`, the recorded episodes of an audit, and the statistics that several detectors need."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from playmill.envs.spec import EnvSpec
from playmill.evaluation.traces import Trace
from playmill.utils.array_types import BoolArray, Float64Array, Int64Array

POLICY = "policy"  # the name of a trained policy's trace when it acts greedily
SAMPLING = "sampling"  # the name of its trace when it samples its actions, as in training
MIN_HABIT_RATE = 0.1  # behaviour that shows in at least this fraction of episodes counts as systematic

_MIN_SAMPLE_SIZE = 5  # episodes
_MIN_STANDARD_ERRORS = 4.0
_MIN_RELATIVE_DIFFERENCE = 0.1  # of the larger of two means
_MAX_DISCRETE_VALUES = 64  # a column of the observation that takes more values is continuous
_MAX_SAMPLED_STEPS = 50_000  # of each trace


@dataclass(eq=False)
class AuditData:
    """The same episodes, as played by the audited agent and by each baseline."""

    spec: EnvSpec
    traces: list[Trace]  # the audited agent's is the first
    gamma: float
    step_cap: int

    @property
    def audited(self) -> Trace:
        return self.traces[0]

    # Names for messages

    def option_name(self, slot: int, option: int) -> str:
        return self.spec.option_name(slot, option, qualified=True)

    def action_name(self, trace: Trace, step: int) -> str:
        """Describe the action of a step by the slots in which there was a choice, or by all if there was none."""
        slots = np.flatnonzero(trace.had_choice[step]).tolist() or range(trace.actions.shape[1])
        return ", ".join(self.option_name(slot, trace.actions[step, slot]) for slot in slots)

    # Success and the objective

    def objective(self, trace: Trace) -> Float64Array:
        """Return each episode's sum of the objective channel, which is what evaluation reports as the return."""
        return trace.results.channels[self.spec.objective_channel]

    @functools.cached_property
    def reports_success(self) -> bool:
        """Whether the game itself says which episodes succeed."""
        return any(not np.isnan(trace.results.successes).all() for trace in self.traces)

    @property
    def has_separate_objective(self) -> bool:
        """Whether the game states a goal other than the reward itself."""
        return len(self.spec.rewards) > 1 if self.spec.declares_objective else self.reports_success

    def succeeded(self, trace: Trace) -> BoolArray:
        """Return whether each episode succeeded. If the env does not say, terminating on a high reward is a success."""
        if self.reports_success:
            succeeded: BoolArray = (trace.results.successes >= 1) & ~trace.capped
            return succeeded
        return trace.terminated & (trace.rewards[last_steps(trace)] > self._ordinary_reward)

    @functools.cached_property
    def _ordinary_reward(self) -> float:
        """The reward that an episode's last step must exceed to look like a success."""
        rewards = [trace.rewards[~trace.is_last] for trace in self.traces if not trace.is_last.all()]
        if not rewards:  # every episode has one step
            return math.inf
        highest = float(max(each.max() for each in rewards))
        if self.has_continuous_state or highest <= 0:
            return highest
        lowest_median = min(float(np.median(each)) for each in rewards)
        return max(lowest_median, 0.0)

    @property
    def success_caveat(self) -> str:
        """A sentence to append to a message that speaks of successes, if they had to be guessed."""
        if self.reports_success:
            return ""
        return " The env reports no is_success, so ending on a high reward counts as success."

    @functools.cached_property
    def most_successful(self) -> Trace | None:
        """The trace with the highest success rate, or None if all have too few successes.

        A tie goes to the trace with the shorter episodes.
        """
        candidates = [trace for trace in self.traces if self.succeeded(trace).sum() >= _MIN_SAMPLE_SIZE]
        return max(candidates, key=lambda trace: (self.succeeded(trace).mean(), -trace.lengths.mean()), default=None)

    @functools.cached_property
    def better_traces(self) -> list[Trace]:
        """The traces whose objective is clearly above that of the audited agent."""
        audited = self.objective(self.audited)
        return [trace for trace in self.traces if is_clearly_greater(self.objective(trace), audited)]

    @functools.cached_property
    def policy_struggles(self) -> bool:
        """Whether the audited agent mostly fails although success is possible, or does worse than another."""
        mostly_fails = self.most_successful is not None and self.succeeded(self.audited).mean() < 0.5
        return bool(mostly_fails or self.better_traces)

    # States, which are told apart by their observations

    @functools.cached_property
    def state_columns(self) -> BoolArray:
        """Which columns of the observation describe the state.

        A column that is a function of the step count alone is left out, as such a clock would make every state new.
        """
        observations = np.concatenate([trace.observations[:_MAX_SAMPLED_STEPS] for trace in self.traces])
        step_counts = np.concatenate([_step_counts(trace)[:_MAX_SAMPLED_STEPS] for trace in self.traces])
        _, first_rows, groups = np.unique(step_counts, return_index=True, return_inverse=True)
        first_with_same_count = observations[first_rows[groups]]
        varies: BoolArray = (observations != first_with_same_count).any(axis=0)
        return varies

    @functools.cached_property
    def sampled_states(self) -> Float64Array:
        """The states at evenly spaced steps of all traces, with shape (samples, state columns)."""
        samples = [trace.observations[:: len(trace.observations) // _MAX_SAMPLED_STEPS + 1] for trace in self.traces]
        return np.concatenate(samples)[:, self.state_columns].astype(np.float64)

    @functools.cached_property
    def is_continuous(self) -> BoolArray:
        """Whether each state column is continuous."""
        return np.array([len(np.unique(column)) > _MAX_DISCRETE_VALUES for column in self.sampled_states.T], np.bool_)

    @property
    def has_continuous_state(self) -> bool:
        return bool(self.is_continuous.any())


def is_trained(trace: Trace) -> bool:
    """Return whether a trace is of the audited checkpoint, and so shows what training has actually learned."""
    return trace.agent_name in (POLICY, SAMPLING)


def describe_agent(trace: Trace) -> str:
    """Return what a message calls a trace's agent."""
    names = {POLICY: "the policy", SAMPLING: "the sampling policy"}
    return names.get(trace.agent_name, f"the {trace.agent_name} agent")


def last_steps(trace: Trace) -> Int64Array:
    """Return the index of each episode's last step."""
    return trace.starts[1:] - 1


def _step_counts(trace: Trace) -> Int64Array:
    """Return, for each step, how many steps of its episode came before it."""
    return np.arange(len(trace.observations)) - trace.starts[trace.episode_of]


def is_clearly_greater(first: Float64Array, second: Float64Array) -> bool:
    """Return whether one sample's mean exceeds another's by an amount that is both significant and large."""
    if min(len(first), len(second)) < _MIN_SAMPLE_SIZE:
        return False
    standard_error = math.sqrt(first.var(ddof=1) / len(first) + second.var(ddof=1) / len(second))
    size = max(abs(first.mean()), abs(second.mean()))
    threshold = max(_MIN_STANDARD_ERRORS * standard_error, _MIN_RELATIVE_DIFFERENCE * size)
    return bool(first.mean() - second.mean() > threshold)


def episode_number(trace: Trace, index: int) -> int:
    """Return the number by which the user knows the episode at an index of a trace."""
    return int(trace.plan.numbers[index]) + 1


def median_episode(trace: Trace, values: Float64Array, among: BoolArray) -> int:
    """Return the number of the episode that has the median value, among those that a mask selects."""
    indices = np.flatnonzero(among)
    order = np.argsort(values[indices], kind="stable")
    return episode_number(trace, indices[order[len(indices) // 2]])
