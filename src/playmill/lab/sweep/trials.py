"""What a sweep's worker does: one trial, or one run of the re-test."""

import copy
import functools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from playmill.envs.opening import AnyGame
from playmill.envs.sources import GameSource
from playmill.errors import InputError
from playmill.judge.evaluation import Evaluation, evaluate_player
from playmill.kit.rng import Purpose
from playmill.lab.comparing import cap_flatters, figure_of
from playmill.policy.model import Model
from playmill.runs.folder import RunFolder
from playmill.runs.players import find_player
from playmill.train.launch import Launcher, Plan, Reopening
from playmill.train.layering import Layers
from playmill.train.observer import Observer

CHECKS = 4  # during a trial, the last at its end

Changes = tuple[Mapping[str, Any], Mapping[str, Any]]  # of training, and of the game

_FEWEST_EPISODES = 16


@dataclass
class Bench:
    """The starting settings, and how a policy is scored."""

    source: GameSource
    layers: Layers
    module: type | None
    metric: str
    lower_is_better: bool
    episodes: int

    def plan(self, changes: Changes = ({}, {})) -> Plan:
        module = None if "architecture" in changes[0] else self.module
        return Plan.of(self.source, copy.deepcopy(self.layers).add(*changes), module)

    @functools.cached_property
    def _starting_game(self) -> AnyGame:
        return self.source.build(self.layers.game).game

    def evaluate(self, plan: Plan, model: Model, episodes: int, purpose: Purpose) -> Evaluation:
        """In the starting game where the policy can play it, so that a trial cannot win by paying itself more."""
        game = self._starting_game
        try:
            model.check_fits(game)
        except InputError:
            game = plan.loaded.game
        if game.frame_skip != plan.loaded.game.frame_skip:
            game = plan.loaded.game
        if self.metric == "return" and game.objective_channel != self._starting_game.objective_channel:
            raise InputError("These settings change what the return is of. Sweep with another --metric.")
        return evaluate_player(game, model, episodes, plan.config.seed, purpose=purpose, runtime=plan.config.runtime())

    def score(self, evaluation: Evaluation) -> float:
        """A cost is divided by the share of episodes that finished, or else never finishing would be cheapest."""
        value, finished = figure_of(evaluation, self.metric), 1 - evaluation.capped / evaluation.episodes
        if cap_flatters(evaluation, self.metric, self.lower_is_better):
            value = value / finished if finished else math.nan
        return value if math.isfinite(value) else math.inf if self.lower_is_better else -math.inf


@dataclass(frozen=True)
class Trial:
    changes: Changes

    def run(self, bench: Bench, goes_on: Callable[[int, float], bool]) -> float | None:
        """Its score, or None if `goes_on` stopped it at a check."""
        plan, checks = bench.plan(self.changes), 0
        trainer = plan.trainer()
        with trainer.batch:
            trainer.calibrate()
            while True:
                trainer.iterate()
                if trainer.progress >= 1:
                    break
                if (due := int(trainer.progress * CHECKS)) > checks:
                    checks, episodes = due, max(bench.episodes // CHECKS, _FEWEST_EPISODES)
                    so_far = bench.evaluate(plan, trainer.current_model(), episodes, Purpose.PROGRESS_CHECK)
                    if not goes_on(checks, bench.score(so_far)):
                        return None
        return bench.score(bench.evaluate(plan, trainer.current_model(), bench.episodes, Purpose.PROGRESS_CHECK))


@dataclass(frozen=True)
class Retest:
    """An ordinary run, which is kept."""

    changes: Changes
    out: Path

    def run(self, bench: Bench, goes_on: Callable[[int, float], bool]) -> float:
        plan, launcher, folder = bench.plan(self.changes), Launcher(Observer()), RunFolder(self.out)
        plan = replace(plan, config=replace(plan.config, final_episodes=bench.episodes))
        if folder.can_resume:
            launcher.resume_run(self.out, Reopening({}, bench.source, plan.module))
        else:
            folder.discard_unsaved()
            launcher.start(plan, self.out)
        model = find_player(self.out, plan.module).player
        assert isinstance(model, Model)
        return bench.score(bench.evaluate(plan, model, bench.episodes, Purpose.EVALUATION))
