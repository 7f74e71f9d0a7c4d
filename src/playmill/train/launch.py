"""From settings to a finished run: a new one, one for each of several seeds, or one that is resumed."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from playmill.basics.settings import convert
from playmill.envs.opening import rows_for
from playmill.envs.sources import GameLike, GameSource, LoadedGame
from playmill.errors import InputError
from playmill.policy.own import ArchitectureLike, find_architecture, stored_module
from playmill.policy.team import ALONE, Team
from playmill.runs.checkpoint import Checkpoint
from playmill.runs.folder import LATEST, RunFolder, SeedsFolder, check_unused, fresh_path, locate
from playmill.runs.stored_game import StoredGame
from playmill.train.config import Config, checked_config
from playmill.train.layering import Layers, training_values
from playmill.train.observer import Observer
from playmill.train.ppo import Trainer
from playmill.train.run import Run, TrainingResult, follow
from playmill.train.setup import check_settings, fit_to_game, new_model
from playmill.train.sharing import check_agreement, leaders_checkpoint
from playmill.train.snapshot import Bookmarks, restore


@dataclass(frozen=True)
class Plan:
    """A game that is built, and checked settings that fit it."""

    loaded: LoadedGame
    config: Config
    module: type | None  # the user's own network

    @classmethod
    def of(cls, source: GameSource, layers: Layers, module: type | None = None) -> "Plan":
        """`module` is the class that the layers' architecture names, if the user passed it."""
        name, module = find_architecture(module or layers.training.get("architecture", Config.architecture))
        layers.training |= {"architecture": name} if "architecture" in layers.training else {}
        convert(Config, layers.training)  # a mistyped setting need not wait for the game to be built
        loaded = source.build(layers.game)
        config = fit_to_game(checked_config(training_values(layers, loaded.game)), loaded.game, layers.training)
        check_settings(loaded.game, config)
        return cls(loaded, config, module)

    def with_seed(self, seed: int) -> "Plan":
        return replace(self, config=replace(self.config, seed=seed))

    def trainer(self, debug: bool = False, team: Team = ALONE) -> Trainer:
        return Trainer(
            self.loaded.game, self.config, new_model(self.loaded.game, self.config, self.module), debug, team
        )

    def fresh_path(self) -> Path:
        return fresh_path(self.config.exp_name or self.loaded.name.rpartition(":")[2])


@dataclass(frozen=True)
class Reopening:
    """What the user adds to a stored run: other settings, and the code that a checkpoint may not name."""

    changes: Mapping[str, Any]
    on: GameLike | None = None
    architecture: ArchitectureLike | None = None

    def plan(self, checkpoint: Checkpoint, folder: RunFolder) -> Plan:
        layers = Layers(dict(checkpoint.training.get("settings", {})))
        config = checked_config(layers.add({k: v for k, v in self.changes.items() if v is not None}, {}).training)
        loaded = checkpoint.game.open(folder.path, self.on, {})
        checkpoint.model.check_fits(loaded.game)
        if rows_for(loaded.game, config.num_envs) != config.num_envs:
            raise InputError(f"The run has {config.num_envs} games side by side, which this env cannot fill exactly.")
        check_settings(loaded.game, config)
        return Plan(loaded, config, stored_module(checkpoint.model, self.architecture))


@dataclass(frozen=True)
class Launcher:
    observer: Observer
    debug: bool = False
    team: Team = ALONE

    def start(self, plan: Plan, out: Path | None) -> TrainingResult:
        team, stored = self.team, StoredGame.of(plan.loaded)
        if team.leads and out is not None:
            check_unused(out)
        trainer = plan.trainer(self.debug, team)
        with trainer.batch:
            check_agreement(team, stored, plan.config, trainer.model.parameters)
            folder = RunFolder(Path(team.tell(str(out or plan.fresh_path()))[0]))
            if not team.leads:
                return follow(trainer, stored, folder.path)
            folder.create(stored)
            with folder.locked():
                return Run(trainer, stored, folder, Bookmarks()).complete(self.observer)

    def start_seeds(self, plan: Plan, out: Path | None, count: int) -> list[TrainingResult]:
        folder = SeedsFolder(Path(self.team.tell(str(out or plan.fresh_path()))[0]))
        seeds = list(range(plan.config.seed, plan.config.seed + count))
        if self.team.leads:
            folder.create(seeds)
        with folder.advising():
            return [self.start(plan.with_seed(seed), folder.run(seed).path) for seed in seeds]

    def resume(self, path: Path, reopening: Reopening) -> TrainingResult | list[TrainingResult]:
        folder = SeedsFolder(path)
        seeds = self.team.tell(self.team.leads and [(each, folder.run(each).can_resume) for each in folder.seeds()])[0]
        if not seeds:
            return self.resume_run(path, reopening)
        if not seeds[0][1]:
            raise InputError(f"The first run in {path} has no checkpoint. Delete the folder, and train again.")
        with leaders_checkpoint(self.team, folder.run(seeds[0][0])) as (first, checkpoint):
            plan = reopening.plan(checkpoint, first)
            with folder.advising():
                results = [self._go_on(plan, checkpoint, first)]
                for seed, has_begun in seeds[1:]:
                    if has_begun:
                        results.append(self.resume_run(folder.run(seed).path, reopening))
                        continue
                    if self.team.leads:
                        folder.run(seed).discard_unsaved()
                    results.append(self.start(plan.with_seed(seed), folder.run(seed).path))
                return results

    def resume_run(self, path: Path, reopening: Reopening) -> TrainingResult:
        folder = RunFolder(path)
        if self.team.leads:
            folder, file = locate(path)
            if file.absolute() != folder.checkpoint_path(LATEST).absolute():
                raise InputError(f"resume takes a run folder. To go on from {file}, copy it over {LATEST}.safetensors.")
        with leaders_checkpoint(self.team, folder) as (folder, checkpoint):
            return self._go_on(reopening.plan(checkpoint, folder), checkpoint, folder)

    def _go_on(self, plan: Plan, checkpoint: Checkpoint, folder: RunFolder) -> TrainingResult:
        checkpoint.model.module = plan.module
        stored = replace(checkpoint.game, version=plan.loaded.game.version)
        trainer = Trainer(plan.loaded.game, plan.config, checkpoint.model, self.debug, self.team)
        with trainer.batch:
            check_agreement(self.team, stored, plan.config, trainer.model.parameters)
            bookmarks, path = restore(trainer, checkpoint), Path(self.team.tell(str(folder.path))[0])
            if not self.team.leads:
                return follow(trainer, stored, path)
            return Run(trainer, stored, folder, bookmarks).complete(self.observer)
