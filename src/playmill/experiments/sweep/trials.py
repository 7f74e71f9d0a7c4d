"""What a sweep's worker does: one trial, or one run of the re-test."""

import copy
import functools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from playmill.envs.make_env import AnyGame, limit_envs
from playmill.envs.sources import GameSource
from playmill.errors import InputError
from playmill.evaluation.evaluate import Evaluation, evaluate_beside_baselines, evaluate_player
from playmill.experiments.metric import Metric, figure_of
from playmill.nn.model import Model
from playmill.runs.folder import RunFolder
from playmill.runs.policy_source import find_player
from playmill.training.launch import Launcher, Plan, Reopening
from playmill.training.load_config import LayeredSettings
from playmill.training.observer import Observer
from playmill.utils.seeding import Purpose

CHECKS = 4  # during a trial, the last at its end

Changes = tuple[Mapping[str, Any], Mapping[str, Any]]  # of training, and of the game

_MIN_EPISODES = 16
_NEVER_FINISHED = 1e12  # times what a cost counts if the game's own limit ended every episode


@dataclass(frozen=True)
class Score:
    evaluation: Evaluation
    figure: float
    """The metric's mean."""
    unfinished: float
    """The share of the episodes that a step limit stopped, where that flatters the figure."""
    adjusted: float
    """What trials are ranked by."""

    @classmethod
    def of(cls, evaluation: Evaluation, metric: Metric) -> "Score":
        """A cost is divided by the share of episodes that finished, or else never finishing would be cheapest."""
        figure = figure_of(evaluation, metric.name)
        unfinished = metric.unfinished_share(evaluation)
        towards_worse = 1 if metric.lower_is_better else -1
        if not math.isfinite(figure) or (unfinished >= 1 and evaluation.capped):
            adjusted = towards_worse * math.inf
        elif unfinished >= 1:  # in a game of fixed length that is so for all trials, which must keep their order
            adjusted = towards_worse * _NEVER_FINISHED * (1 + abs(figure))
        else:
            adjusted = figure / (1 - unfinished)
        return cls(evaluation, figure, unfinished, adjusted)

    @property
    def basis(self) -> str:
        stopped = f", {self.unfinished:.0%} of them unfinished" if round(self.unfinished, 2) else ""
        return self.evaluation.basis + stopped


@dataclass
class Bench:
    """The starting settings, and how a policy is scored."""

    source: GameSource
    layers: LayeredSettings
    module: type | None
    metric: Metric
    episodes: int

    def plan(self, changes: Changes = ({}, {})) -> Plan:
        module = None if "architecture" in changes[0] else self.module
        return Plan.of(self.source, copy.deepcopy(self.layers).add(*changes), module)

    @functools.cached_property
    def _starting_game(self) -> AnyGame:
        return self.plan().loaded.game

    def score(self, plan: Plan, model: Model, episodes: int, purpose: Purpose) -> Score:
        """In the starting game where the policy can play it, so that a trial cannot win by paying itself more."""
        game = self._starting_game
        try:
            model.check_fits(game)
        except InputError:
            game = plan.loaded.game
        if game.frame_skip != plan.loaded.game.frame_skip:
            game = plan.loaded.game
        if self.metric.name == "return" and game.objective_channel != self._starting_game.objective_channel:
            raise InputError("These settings change what the return is of. Sweep with another --metric.")
        limit_envs(game, plan.config.num_envs)
        evaluate = evaluate_beside_baselines if purpose == Purpose.EVALUATION else evaluate_player
        evaluation = evaluate(game, model, episodes, plan.config.seed, purpose=purpose, runtime=plan.config.runtime())
        return Score.of(evaluation, self.metric)


@dataclass(frozen=True)
class Trial:
    changes: Changes

    def run(self, bench: Bench, goes_on: Callable[[int, float], bool]) -> Score | None:
        """Its score, or None if `goes_on` stopped it at a check."""
        plan, checks = bench.plan(self.changes), 0
        trainer = plan.trainer()
        with trainer.envs:
            trainer.calibrate()
            while True:
                trainer.iterate()
                if trainer.progress >= 1:
                    break
                if (due := int(trainer.progress * CHECKS)) > checks:
                    checks, episodes = due, max(bench.episodes // CHECKS, _MIN_EPISODES)
                    so_far = bench.score(plan, trainer.current_model(), episodes, Purpose.PROGRESS_CHECK)
                    if not goes_on(checks, so_far.adjusted):
                        return None
        return bench.score(plan, trainer.current_model(), bench.episodes, Purpose.PROGRESS_CHECK)


@dataclass(frozen=True)
class Retest:
    """An ordinary run, which is kept."""

    changes: Changes
    out: Path

    def run(self, bench: Bench, goes_on: Callable[[int, float], bool]) -> Score:
        plan, launcher, folder = bench.plan(self.changes), Launcher(Observer()), RunFolder(self.out)
        plan = replace(plan, config=replace(plan.config, final_episodes=bench.episodes))
        if folder.can_resume:
            launcher.resume_run(self.out, Reopening({}, bench.source, plan.module))
        else:
            launcher.start(plan, self.out)
        model = find_player(self.out, plan.module).player
        assert isinstance(model, Model)
        return bench.score(plan, model, bench.episodes, Purpose.EVALUATION)
