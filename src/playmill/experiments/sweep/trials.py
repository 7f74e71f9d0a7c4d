"""Trains and scores one set of settings. This is the code that runs in a sweep's worker processes."""

import copy
import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from playmill.agents.policy_agent import PolicyAgent
from playmill.envs.sources import GameSource
from playmill.envs.spec import EnvSpec
from playmill.errors import InputError
from playmill.evaluation.evaluate import evaluate_agent, evaluate_with_baselines
from playmill.evaluation.result import Evaluation
from playmill.experiments.metric import Metric, metric_mean
from playmill.experiments.sweep.search_space import TrialSettings
from playmill.nn.model import Model
from playmill.runs.folder import RunFolder
from playmill.runs.policy_source import find_policy
from playmill.training.launch import Launcher, ResumeOptions, RunPlan
from playmill.training.load_config import LayeredSettings
from playmill.utils.seeding import Purpose

NO_OVERRIDES = TrialSettings({}, {})

ShouldPrune = Callable[[int, float], bool]
"""Takes the number of an intermediate evaluation and its value, and returns whether to stop the trial there."""

_EVALUATIONS_PER_TRIAL = 4  # evenly spaced; the pruner sees all but the last
_MIN_INTERMEDIATE_EPISODES = 16
_UNFINISHED_PENALTY = 1e12  # multiplies a cost if the game's own time limit ended every episode


@dataclass(frozen=True)
class TrialScore:
    """How well a trial's policy played.

    Attributes:
        evaluation: The whole evaluation.
        mean: The metric's mean, which the user is shown.
        unfinished: The fraction of episodes that a step limit truncated, or 0 if truncation cannot improve the mean.
        value: What the study optimises, which is the mean with a penalty for unfinished episodes.
    """

    evaluation: Evaluation
    mean: float
    unfinished: float
    value: float

    @classmethod
    def from_evaluation(cls, evaluation: Evaluation, metric: Metric) -> "TrialScore":
        """Score an evaluation.

        If the metric is a cost, it is divided by the fraction of finished episodes. Otherwise, an agent that does
        nothing until the step limit would have the lowest cost.
        """
        mean = metric_mean(evaluation, metric.name)
        unfinished = metric.unfinished_fraction(evaluation)
        worse_sign = 1 if metric.lower_is_better else -1
        if not math.isfinite(mean) or (unfinished >= 1 and evaluation.capped):
            value = worse_sign * math.inf
        elif unfinished >= 1:
            # In a game of fixed length no trial finishes an episode, so the penalty must keep the trials in order.
            value = worse_sign * _UNFINISHED_PENALTY * (1 + abs(mean))
        else:
            value = mean / (1 - unfinished)
        return cls(evaluation, mean, unfinished, value)

    @property
    def basis(self) -> str:
        """The episodes behind the score, as in "100 episodes, 5% of them unfinished"."""
        if round(self.unfinished, 2):
            return f"{self.evaluation.basis}, {self.unfinished:.0%} of them unfinished"
        return self.evaluation.basis


@dataclass
class TrialRunner:
    """Trains with overrides of the sweep's starting settings, and scores the policy. Each worker gets a copy.

    Attributes:
        source: The game.
        layers: The starting settings.
        module: The class of the user's own network, if they passed one.
        metric: What a policy is scored by.
        episodes: The number of episodes behind a final score.
    """

    source: GameSource
    layers: LayeredSettings
    module: type | None
    metric: Metric
    episodes: int

    def plan(self, overrides: TrialSettings = NO_OVERRIDES) -> RunPlan:
        """Build the game and check the settings, with `overrides` applied to the starting ones."""
        module = None if "architecture" in overrides.training else self.module
        layers = copy.deepcopy(self.layers).add(overrides.training, overrides.game)
        return RunPlan.of(self.source, layers, module)

    def run_trial(self, overrides: TrialSettings, should_prune: ShouldPrune) -> TrialScore | None:
        """Train without writing any files, and return the score, or None if the trial was pruned."""
        plan = self.plan(overrides)
        intermediate_episodes = max(self.episodes // _EVALUATIONS_PER_TRIAL, _MIN_INTERMEDIATE_EPISODES)
        last_reported = 0
        trainer = plan.trainer()
        with trainer.envs:
            trainer.calibrate()
            trainer.iterate()
            while trainer.progress < 1:
                due = int(trainer.progress * _EVALUATIONS_PER_TRIAL)
                if due > last_reported:
                    last_reported = due
                    score = self._score(plan, trainer.current_model(), intermediate_episodes, Purpose.PROGRESS_CHECK)
                    if should_prune(due, score.value):
                        return None
                trainer.iterate()
        return self._score(plan, trainer.current_model(), self.episodes, Purpose.PROGRESS_CHECK)

    def run_retest(self, overrides: TrialSettings, out: Path) -> TrialScore:
        """Train an ordinary run in the folder `out`, or resume the one that is there, and return its score."""
        plan = self.plan(overrides)
        plan = replace(plan, config=replace(plan.config, final_episodes=self.episodes))
        launcher = Launcher()
        if RunFolder(out).can_resume:
            launcher.resume_run(out, ResumeOptions({}, self.source, plan.module, opponent=plan.config.opponent))
        else:
            launcher.start(plan, out)
        model = find_policy(out, plan.module).agent().model
        assert model is not None
        return self._score(plan, model, self.episodes, Purpose.EVALUATION)

    def _score(self, plan: RunPlan, model: Model, episodes: int, purpose: Purpose) -> TrialScore:
        """Evaluate a policy. `purpose` selects the seeds, so that the retest plays episodes that no trial saw."""
        game = self._scoring_game(plan, model)
        if self.metric.name == "return" and game.objective_channel != self._starting_game.objective_channel:
            raise InputError("These settings change the objective that the return measures. Use another --metric.")
        game.limit_num_envs(plan.config.num_envs)
        evaluate = evaluate_with_baselines if purpose == Purpose.EVALUATION else evaluate_agent
        agent = PolicyAgent(model, sample=game.needs_mixed_strategy)
        options: dict[str, Any] = {"purpose": purpose, "runtime": plan.config.runtime(), "opponent": plan.opponent}
        evaluation = evaluate(game, agent, episodes, plan.config.seed, **options)
        return TrialScore.from_evaluation(evaluation, self.metric)

    def _scoring_game(self, plan: RunPlan, model: Model) -> EnvSpec:
        """Return the game in which to score a trial's policy.

        This is the game with the sweep's starting settings, so that no trial wins by raising its own rewards. The
        trial's own game is used only if the policy does not fit the starting one, or has another frame skip.
        """
        trial_game = plan.loaded.spec
        starting_game = self._starting_game
        try:
            model.check_fits(starting_game)
        except InputError:
            return trial_game
        return starting_game if starting_game.frame_skip == trial_game.frame_skip else trial_game

    @functools.cached_property
    def _starting_game(self) -> EnvSpec:
        return self.plan().loaded.spec
