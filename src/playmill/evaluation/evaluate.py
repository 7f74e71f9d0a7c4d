"""Plays an agent's evaluation episodes, and those of the baselines that it is compared with.

The episodes are fixed in advance, each by its own seed, and every one is played to its end. So short episodes are not
favoured, and the result is the same for any number of envs or threads.
"""

import contextlib
import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from playmill.agents.agent import Agent
from playmill.agents.baselines import BASELINES, RandomAgent, ScriptedAgent
from playmill.agents.seating import Opponent, Seating
from playmill.envs.make_env import make_vec_env
from playmill.envs.runtime import Runtime
from playmill.envs.spec import EnvSpec
from playmill.envs.vec_env import EpisodeResults, VecEnv
from playmill.errors import GameError, InputError
from playmill.evaluation.episodes import EpisodePlan, Estimator
from playmill.evaluation.exploitability import find_exploitability
from playmill.evaluation.play import play_each_seat
from playmill.evaluation.result import Evaluation, LevelResult, Optimality
from playmill.evaluation.statistics import Estimate
from playmill.evaluation.step_cap import find_cap
from playmill.kit.actions import ActionLayout, Choice
from playmill.kit.optimum import Optimum
from playmill.utils.array_types import BoolArray, Float64Array
from playmill.utils.formatting import plural
from playmill.utils.heartbeat import activity
from playmill.utils.seeding import Purpose

_GUESSED_LENGTH = 200  # steps in an episode; used only to decide whether workers are worth starting

# Sampled and random play are only there to compare with, so each gets a budget of steps and a minimum of episodes.
_BASELINE_STEPS = 100_000
_MIN_BASELINE_EPISODES = 30
# Random play may never finish, so it has a step cap of its own.
_RANDOM_CAP_FACTOR = 20  # times the policy's mean length
_MIN_RANDOM_CAP = 1000  # steps

_log = logging.getLogger("playmill")


def evaluate_agent(
    spec: EnvSpec,
    agent: Agent,
    episodes: int,
    seed: int,
    *,
    purpose: Purpose = Purpose.EVALUATION,
    max_steps: int | None = None,
    num_envs: int | None = None,
    runtime: Runtime | None = None,
    envs: VecEnv | None = None,
    opponent: Opponent | None = None,
    by_level: bool = False,
) -> Evaluation:
    """Play some episodes with an agent, and return its results.

    Args:
        spec: The env.
        agent: The agent.
        episodes: The number of episodes.
        seed: Selects the episodes.
        purpose: The stream of episodes that `seed` selects from. Different purposes never share an episode.
        max_steps: The step cap. By default, `find_cap` chooses it.
        num_envs: The size of the vector env, which does not affect the result.
        runtime: The threads and workers, which do not affect the result.
        envs: A vector env to play in, in place of a new one. Its episodes in progress are discarded.
        opponent: Who plays the other seats of a game for several players. By default that is random play, or in a
            cooperative game the agent itself. The episodes are shared evenly among the seats.
        by_level: Whether to report each level too, if the game has levels.
    """
    runtime = runtime or Runtime()
    cap = max_steps or find_cap(spec, agent, runtime)
    plan = EpisodePlan.of(spec, math.ceil(episodes / spec.players), seed, purpose)
    episodes = spec.players * len(plan.seeds)
    if opponent is None and spec.is_competitive:
        opponent = Opponent("random play", RandomAgent())
    with contextlib.ExitStack() as stack:
        stack.enter_context(activity(f"evaluating {plural(episodes, f'{agent.name} episode')}"))
        if envs is None:
            expected_steps = episodes * min(cap, spec.max_steps or _GUESSED_LENGTH)
            size = spec.num_envs_for_episodes(len(plan.seeds), num_envs)
            envs = stack.enter_context(make_vec_env(spec, size, runtime, expected_steps=expected_steps))
        option_counter = _OptionCounter(envs)
        players = agent if opponent is None else Seating(agent, opponent.agent)
        results, capped, all_same = play_each_seat(envs, players, plan, cap, option_counter.add)

    max_length = min(cap, spec.max_steps or cap)
    estimator = Estimator.of(plan, all_same, spec.players)
    returns = results.channels[spec.objective_channel]
    successes = results.successes * ~capped  # this keeps the NaN of an env that reports no success
    metrics = {name: estimator.mean_or_rate(values) for name, values in results.metrics.items()}
    for name in spec.per_success:
        metrics[f"{name}_per_success"] = estimator.ratio(results.metrics[name], successes)
    return Evaluation(
        episodes=episodes,
        mode=agent.name,
        capped=int(capped.sum()),
        max_steps=max_length,
        objective=spec.objective_channel,
        episode_return=estimator.mean_or_rate(returns),
        length=estimator.mean(results.lengths).within(1.0, float(max_length)),
        success=None if np.isnan(successes).any() else estimator.rate(successes),
        metrics=metrics,
        actions=option_counter.per_episode(episodes),
        levels=plan.levels,
        on_training_levels=agent.model is not None and spec.evaluates_training_cases,
        all_same=estimator.all_same,
        return_on_these_levels=Estimator().mean_or_rate(returns) if plan.has_several_levels else None,
        notes=tuple(spec.notes),
        opponent=None if opponent is None else opponent.name,
        exploitability=find_exploitability(spec, agent, runtime.mode),
        by_level=_results_by_level(spec, plan, results, successes) if by_level else (),
    )


def _results_by_level(
    spec: EnvSpec, plan: EpisodePlan, results: EpisodeResults, successes: Float64Array
) -> tuple[LevelResult, ...]:
    if plan.cases is None:
        return ()
    cases, level_of, counts = np.unique(np.tile(plan.cases, spec.players), return_inverse=True, return_counts=True)
    columns = [successes, results.channels[spec.objective_channel], results.lengths, *results.metrics.values()]
    means = np.stack([np.bincount(level_of, column) / counts for column in columns], axis=1)
    return tuple(
        LevelResult(
            level=spec.case_names[case] if spec.case_names else str(case + 1),
            episodes=count,
            success=success,
            episode_return=episode_return,
            length=length,
            metrics=dict(zip(results.metrics, metrics, strict=True)),
        )
        for case, count, (success, episode_return, length, *metrics) in zip(
            cases.tolist(), counts.tolist(), means.tolist(), strict=True
        )
    )


def evaluate_with_baselines(spec: EnvSpec, agent: Agent, episodes: int, seed: int, **options: Any) -> Evaluation:
    """Evaluate an agent, and compare it with the game's optimum and, unless it is one of them, the baselines.

    `options` are those of `evaluate_agent`.
    """
    evaluation = evaluate_agent(spec, agent, episodes, seed, **options)
    if agent.name not in BASELINES:
        evaluation = _add_baselines(evaluation, spec, agent, seed, options)
    optimum = find_optimum(spec)
    if optimum is not None:
        evaluation = replace(evaluation, optimum=_compare_with_optimum(evaluation, optimum))
    return evaluation


def _add_baselines(
    evaluation: Evaluation, spec: EnvSpec, agent: Agent, seed: int, options: Mapping[str, Any]
) -> Evaluation:
    """Return a trained agent's evaluation with those of the scripted agent, its sampled policy and random play."""

    def evaluate(baseline: Agent, episodes: int, max_steps: int) -> Evaluation:
        return evaluate_agent(spec, baseline, episodes, seed, **{**options, "max_steps": max_steps, "by_level": False})

    def affordable_episodes(length: float) -> int:
        return min(evaluation.episodes, max(round(_BASELINE_STEPS / length), _MIN_BASELINE_EPISODES))

    cap = evaluation.max_steps
    scripted = None
    if spec.has_scripted_agent:
        scripted = evaluate(ScriptedAgent(), evaluation.episodes, cap)

    # In a survival game, sampling cannot improve on a greedy policy that always lasts until the time limit.
    is_perfect = spec.survival and evaluation.success is not None and evaluation.success.mean == 1
    sampled = None
    if evaluation.mode == "greedy" and not is_perfect:
        sampled = evaluate(agent.stochastic(), affordable_episodes(evaluation.length.mean), cap)

    random_cap = min(cap, max(math.ceil(_RANDOM_CAP_FACTOR * evaluation.length.mean), _MIN_RANDOM_CAP))
    random = evaluate(RandomAgent(), affordable_episodes(random_cap), random_cap)
    evaluation = replace(evaluation, scripted=scripted, sampled=sampled, random=random)

    # That many were affordable even if every random episode had reached its cap. If they were shorter and leave the
    # verdict open, spend the whole budget.
    episodes = affordable_episodes(random.length.mean)
    if not evaluation.beats_random and episodes > random.episodes:
        evaluation = replace(evaluation, random=evaluate(RandomAgent(), episodes, random_cap))
    return evaluation


def find_optimum(spec: EnvSpec) -> Optimum | None:
    """Run the game's solver. Return None if there is none, or with a warning if it gives up."""
    if spec.solve is None:
        return None
    try:
        return spec.solve()
    except InputError as error:
        _log.warning(f"There is no optimum to compare with. {error}")
        return None


def _compare_with_optimum(evaluation: Evaluation, optimum: Optimum) -> Optimality:
    if optimum.metric is not None and optimum.metric not in evaluation.metrics:
        raise GameError(f"The game's optimum is of '{optimum.metric}', which is not one of its metrics.")
    estimate = evaluation.metrics[optimum.metric] if optimum.metric else evaluation.episode_return
    best = float(optimum.value)
    ratio = None
    if best != 0:
        low, high = sorted([estimate.low / best, estimate.high / best])  # a negative optimum swaps the bounds
        ratio = Estimate(estimate.mean / best, low, high)
    return Optimality(optimum.metric or "return", best, ratio, optimum.about)


def named_choices(layout: ActionLayout) -> dict[str, tuple[int, Sequence[str]]]:
    """Return the slot and the options' names of each part of the action that is a choice among named options."""
    return {
        name: (layout.slot_names.index(name), part.options)
        for name, part in layout.parts.items()
        if isinstance(part, Choice) and not isinstance(part.options, int)
    }


class _OptionCounter:
    """Counts how often each named option is chosen."""

    def __init__(self, envs: VecEnv) -> None:
        self._envs = envs
        self._choices = named_choices(envs.spec.action_layout)
        self._counts = {part: np.zeros(len(options), np.int64) for part, (_, options) in self._choices.items()}

    def add(self, is_counted: BoolArray) -> None:
        for part, (slot, options) in self._choices.items():
            self._counts[part] += np.bincount(self._envs.actions[:, slot][is_counted], minlength=len(options))

    def per_episode(self, episodes: int) -> dict[str, dict[str, float]]:
        """Return how often each chosen option was chosen per episode, by part of the action and commonest first."""
        means = {}
        for part, (_, options) in self._choices.items():
            counts = self._counts[part]
            order = np.argsort(-counts, kind="stable").tolist()
            means[part] = {options[index]: float(counts[index] / episodes) for index in order if counts[index]}
        return means
