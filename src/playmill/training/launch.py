"""From settings to a finished run: a new one, one for each of several seeds, or one that is resumed."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from playmill.algorithms.ppo import Trainer
from playmill.envs.sources import GameLike, GameSource, LoadedGame
from playmill.errors import InputError
from playmill.nn.user_module import ArchitectureLike, find_architecture, stored_module
from playmill.runs.checkpoint import Checkpoint
from playmill.runs.folder import LATEST, RunFolder, SeedsFolder, check_unused, fresh_path, locate
from playmill.runs.stored_game import StoredGame
from playmill.training.config import Config, checked_config
from playmill.training.effects import check_effects
from playmill.training.load_config import LayeredSettings
from playmill.training.observer import Observer
from playmill.training.ranks import check_agreement, leaders_checkpoint
from playmill.training.resolve import resolve_config
from playmill.training.run import Run, TrainingResult, follow
from playmill.training.setup import check_settings, new_model
from playmill.training.snapshot import Bookmarks, restore
from playmill.utils.distributed import SINGLE_PROCESS, ProcessGroup
from playmill.utils.settings import convert_settings

_log = logging.getLogger("playmill")


@dataclass(frozen=True)
class Plan:
    """A game that is built, and checked settings that fit it."""

    loaded: LoadedGame
    config: Config
    module: type | None  # the user's own network
    has_new_settings: bool = False  # whether the user gave game settings on resuming
    choices: tuple[str, ...] = ()  # sentences on what presets and the architecture chose for the user

    def __post_init__(self) -> None:
        self.loaded.spec.limit_num_envs(self.config.num_envs)

    @classmethod
    def of(
        cls,
        source: GameSource,
        layers: LayeredSettings,
        module: type | None = None,
        *,
        strict: bool = False,
        debug: bool = False,
    ) -> "Plan":
        """`module` is the class that the layers' architecture names, if the user passed it.

        `strict` refuses a setting of the user's that would have no effect.
        """
        name, module = find_architecture(module or layers.training.get("architecture", Config.architecture))
        layers.training |= {"architecture": name} if "architecture" in layers.training else {}
        convert_settings(Config, layers.training)  # a mistyped setting need not wait for the game to be built
        loaded = source.build(layers.game)
        loaded = replace(loaded, spec=loaded.spec.for_policy())
        config, choices = resolve_config(layers, loaded.spec, strict=strict, debug=debug)
        return cls(loaded, config, module, choices=choices)

    def with_seed(self, seed: int) -> "Plan":
        return replace(self, config=replace(self.config, seed=seed))

    def trainer(self) -> Trainer:
        return Trainer(self.loaded.spec, self.config, new_model(self.loaded.spec, self.config, self.module))

    def fresh_path(self) -> Path:
        return fresh_path(self.config.exp_name or self.loaded.name.rpartition(":")[2])


@dataclass(frozen=True)
class Reopening:
    """What the user adds to a stored run: other settings, and the code that a checkpoint may not name."""

    changes: Mapping[str, Any]
    on: GameLike | None = None
    architecture: ArchitectureLike | None = None
    game_settings: Mapping[str, Any] = field(default_factory=dict)

    def plan(self, checkpoint: Checkpoint, folder: RunFolder) -> Plan:
        layers = LayeredSettings(dict(checkpoint.training.get("settings", {})))
        changes = {name: value for name, value in self.changes.items() if value is not None}
        config = checked_config(layers.add(changes, {}).training)
        loaded = checkpoint.game.open(folder.path, self.on, self.game_settings)
        checkpoint.model.check_fits(loaded.spec)
        if loaded.spec.round_num_envs(config.num_envs) != config.num_envs:
            raise InputError(f"The run has {config.num_envs} games side by side, which this env cannot fill exactly.")
        check_settings(loaded.spec, config)
        check_effects(config, loaded.spec, changes)
        return Plan(loaded, config, stored_module(checkpoint.model, self.architecture), bool(self.game_settings))


@dataclass(frozen=True)
class Launcher:
    observer: Observer
    debug: bool = False
    group: ProcessGroup = SINGLE_PROCESS

    def start(self, plan: Plan, out: Path | None) -> TrainingResult:
        group, stored = self.group, StoredGame.of(plan.loaded)
        if group.is_rank_zero and out is not None:
            check_unused(out)
        model = new_model(plan.loaded.spec, plan.config, plan.module)
        check_agreement(group, stored, plan.config, model.parameters)  # before a learner's first collective
        trainer = Trainer(plan.loaded.spec, plan.config, model, self.debug, group)
        with trainer.envs:
            folder = RunFolder(Path(group.all_gather(str(out or plan.fresh_path()))[0]))
            if not group.is_rank_zero:
                return follow(trainer, stored, folder.path)
            with folder.created(stored):
                return Run(trainer, stored, folder, Bookmarks()).complete(self.observer, plan.choices)

    def start_seeds(self, plan: Plan, out: Path | None, count: int) -> list[TrainingResult]:
        folder = SeedsFolder(Path(self.group.all_gather(str(out or plan.fresh_path()))[0]))
        seeds = list(range(plan.config.seed, plan.config.seed + count))
        if self.group.is_rank_zero:
            folder.create(seeds)
        with folder.advising():
            return [self.start(plan.with_seed(seed), folder.run(seed).path) for seed in seeds]

    def resume(self, path: Path, reopening: Reopening) -> TrainingResult | list[TrainingResult]:
        folder = SeedsFolder(path)
        seeds = self.group.all_gather(
            self.group.is_rank_zero and [(each, folder.run(each).can_resume) for each in folder.seeds()]
        )[0]
        if not seeds:
            return self.resume_run(path, reopening)
        if not seeds[0][1]:
            raise InputError(
                f"The runs in {path} were stopped before the first checkpoint. Give their train command again."
            )
        with leaders_checkpoint(self.group, folder.run(seeds[0][0])) as (first, checkpoint):
            plan = reopening.plan(checkpoint, first)
            with folder.advising():
                results = [self._go_on(plan, checkpoint, first)]
                for seed, has_begun in seeds[1:]:
                    if has_begun:
                        results.append(self.resume_run(folder.run(seed).path, reopening))
                        continue
                    results.append(self.start(plan.with_seed(seed), folder.run(seed).path))
                return results

    def resume_run(self, path: Path, reopening: Reopening) -> TrainingResult:
        folder = RunFolder(path)
        if self.group.is_rank_zero:
            folder, file = locate(path)
            if file.absolute() != folder.checkpoint_path(LATEST).absolute():
                raise InputError(f"resume takes a run folder. To go on from {file}, copy it over {LATEST}.safetensors.")
        with leaders_checkpoint(self.group, folder) as (folder, checkpoint):
            return self._go_on(reopening.plan(checkpoint, folder), checkpoint, folder)

    def _go_on(self, plan: Plan, checkpoint: Checkpoint, folder: RunFolder) -> TrainingResult:
        checkpoint.model.module = plan.module
        stored = StoredGame.of(plan.loaded)
        is_same_game = _is_same_game(checkpoint.game, stored, plan.has_new_settings)
        if is_same_game:  # its files were opened from the run's copies, and keep the paths that the user gave
            stored = replace(stored, settings=checkpoint.game.settings, literals=checkpoint.game.literals)
        check_agreement(self.group, stored, plan.config, checkpoint.model.parameters)
        trainer = Trainer(plan.loaded.spec, plan.config, checkpoint.model, self.debug, self.group, resumed=True)
        with trainer.envs:
            bookmarks = restore(trainer, checkpoint, same_game=is_same_game)
            path = Path(self.group.all_gather(str(folder.path))[0])
            if not self.group.is_rank_zero:
                return follow(trainer, stored, path)
            if not is_same_game:
                folder.copy_inputs(stored)
                folder.leave_game(checkpoint.game, trainer.steps)
                bookmarks.best_rank = None  # a score in the other game says nothing here
                _log.warning(f"From {trainer.steps:,} steps on, this run plays a changed game, and records that one.")
            return Run(trainer, stored, folder, bookmarks).complete(self.observer)


def _is_same_game(before: StoredGame, now: StoredGame, has_new_settings: bool) -> bool:
    """A game's file may have moved, so its code goes by its last name and its source."""
    if before.name.rpartition(":")[2] != now.name.rpartition(":")[2] or before.source_differs(now):
        return False
    if not has_new_settings:
        return True
    return before.settings | before.literals | before.files == now.settings | now.literals | now.files
