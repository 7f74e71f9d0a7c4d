"""Start a new run, start one run for each of several seeds, or resume a run, and see it through to its result."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from playmill.envs.sources import GameLike, GameSource, LoadedGame
from playmill.errors import InputError
from playmill.nn.user_module import ArchitectureLike, find_architecture, stored_module
from playmill.runs.checkpoint import Checkpoint
from playmill.runs.folder import LATEST, RunFolder, SeedsFolder, check_unused, fresh_path, locate
from playmill.runs.stored_game import StoredGame
from playmill.training.callback import Callback, Display
from playmill.training.config import Config, checked_config
from playmill.training.effects import check_effects
from playmill.training.load_config import LayeredSettings
from playmill.training.ranks import check_agreement, open_latest_checkpoint
from playmill.training.resolve import resolve_config
from playmill.training.result import TrainingResult
from playmill.training.run import TrainingRun, follow_rank_zero
from playmill.training.setup import check_settings, new_model
from playmill.training.trainer import Trainer
from playmill.training.trainer_state import FolderState, restore
from playmill.utils.distributed import SINGLE_PROCESS, ProcessGroup
from playmill.utils.settings import convert_settings

_log = logging.getLogger("playmill")


@dataclass(frozen=True)
class RunPlan:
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
    ) -> Self:
        """Build a game and resolve the settings of a new run.

        Args:
            source: The game.
            layers: The settings from the preset, the config file and the user.
            module: The class that the setting `architecture` names, if the user passed the class itself.
            strict: Whether to refuse a setting of the user's that would have no effect.
            debug: Whether the game will run as plain Python in this process.
        """
        name, module = find_architecture(module or layers.training.get("architecture", Config.architecture))
        if "architecture" in layers.training:
            layers.training["architecture"] = name
        convert_settings(Config, layers.training)  # a mistyped setting need not wait for the game to be built
        loaded = source.build(layers.game)
        loaded = replace(loaded, spec=loaded.spec.for_policy())
        config, choices = resolve_config(layers, loaded.spec, strict=strict, debug=debug)
        return cls(loaded, config, module, choices=choices)

    def with_seed(self, seed: int) -> Self:
        return replace(self, config=replace(self.config, seed=seed))

    def trainer(self) -> Trainer:
        """Return a trainer with a new model, for a caller that runs its own loop and needs no folder."""
        return Trainer(self.loaded.spec, self.config, new_model(self.loaded.spec, self.config, self.module))

    def fresh_path(self) -> Path:
        """Return an unused folder under runs/, named after the experiment or the game."""
        return fresh_path(self.config.exp_name or self.loaded.name.rpartition(":")[2])


@dataclass(frozen=True)
class ResumeOptions:
    """What the user passes to `resume`: changed settings, and any game or network code, which no checkpoint loads."""

    changes: Mapping[str, Any]  # of training settings; None leaves one as it is
    on: GameLike | None = None
    architecture: ArchitectureLike | None = None
    game_settings: Mapping[str, Any] = field(default_factory=dict)

    def plan(self, checkpoint: Checkpoint, folder: RunFolder) -> RunPlan:
        """Build the game and the settings with which a checkpoint is resumed."""
        layers = LayeredSettings(dict(checkpoint.training.get("settings", {})))
        changes = {name: value for name, value in self.changes.items() if value is not None}
        config = checked_config(layers.add(changes, {}).training)
        loaded = checkpoint.game.open(folder.path, self.on, self.game_settings)
        checkpoint.model.check_fits(loaded.spec)
        if loaded.spec.round_num_envs(config.num_envs) != config.num_envs:
            raise InputError(f"The run has {config.num_envs} parallel envs, which this env cannot fill exactly.")
        check_settings(loaded.spec, config)
        check_effects(config, loaded.spec, changes)
        module = stored_module(checkpoint.model, self.architecture)
        return RunPlan(loaded, config, module, has_new_settings=bool(self.game_settings))


@dataclass(frozen=True)
class Launcher:
    """Starts and resumes runs. With several ranks, all make the same calls, and only rank 0 touches the folder."""

    display: Display = field(default_factory=Display)
    callbacks: Sequence[Callback] = ()  # the user's
    debug: bool = False
    group: ProcessGroup = SINGLE_PROCESS

    def start(self, plan: RunPlan, out: Path | None) -> TrainingResult:
        """Train a new run in the folder `out`, or in a new one under runs/."""
        group = self.group
        game = StoredGame.of(plan.loaded)
        if group.is_rank_zero and out is not None:
            check_unused(out)
        model = new_model(plan.loaded.spec, plan.config, plan.module)
        check_agreement(group, game, plan.config, model.num_parameters)  # before a learner's first collective
        trainer = Trainer(plan.loaded.spec, plan.config, model, self.debug, group)
        with trainer.envs:
            folder = RunFolder(self._path_of_rank_zero(out or plan.fresh_path()))
            if not group.is_rank_zero:
                return follow_rank_zero(trainer, game, folder.path)
            with folder.created(game):
                run = TrainingRun(trainer, game, folder, FolderState(), self.display, self.callbacks)
                return run.complete(plan.choices)

    def start_seeds(self, plan: RunPlan, out: Path | None, count: int) -> list[TrainingResult]:
        """Train `count` runs with consecutive seeds, each in a folder of its own inside `out`."""
        folder = SeedsFolder(self._path_of_rank_zero(out or plan.fresh_path()))
        seeds = list(range(plan.config.seed, plan.config.seed + count))
        if self.group.is_rank_zero:
            folder.create(seeds)
        with folder.handle_stops():
            return [self.start(plan.with_seed(seed), folder.run(seed).path) for seed in seeds]

    def resume(self, path: Path, options: ResumeOptions) -> TrainingResult | list[TrainingResult]:
        """Resume a run, or all the runs in a folder of seeds."""
        folder = SeedsFolder(path)
        seeds = []  # each with whether its run has a checkpoint
        if self.group.is_rank_zero:
            seeds = [(seed, folder.run(seed).can_resume) for seed in folder.seeds()]
        seeds = self.group.all_gather(seeds)[0]
        if not seeds:
            return self.resume_run(path, options)

        (first_seed, has_begun), *later_seeds = seeds
        if not has_begun:
            raise InputError(
                f"The runs in {path} were stopped before the first checkpoint. Give their train command again."
            )
        with open_latest_checkpoint(self.group, folder.run(first_seed)) as (first_folder, checkpoint):
            plan = options.plan(checkpoint, first_folder)
            with folder.handle_stops():
                results = [self._resume_checkpoint(plan, checkpoint, first_folder)]
                for seed, has_begun in later_seeds:
                    if has_begun:
                        results.append(self.resume_run(folder.run(seed).path, options))
                    else:
                        results.append(self.start(plan.with_seed(seed), folder.run(seed).path))
                return results

    def resume_run(self, path: Path, options: ResumeOptions) -> TrainingResult:
        """Resume one run from its latest checkpoint."""
        folder = RunFolder(path)
        if self.group.is_rank_zero:
            folder, file = locate(path)
            if file.absolute() != folder.checkpoint_path(LATEST).absolute():
                raise InputError(f"resume takes a run folder. To go on from {file}, copy it over {LATEST}.safetensors.")
        with open_latest_checkpoint(self.group, folder) as (folder, checkpoint):
            return self._resume_checkpoint(options.plan(checkpoint, folder), checkpoint, folder)

    def _resume_checkpoint(self, plan: RunPlan, checkpoint: Checkpoint, folder: RunFolder) -> TrainingResult:
        checkpoint.model.module = plan.module
        game = StoredGame.of(plan.loaded)
        is_same_game = _is_same_game(checkpoint.game, game, plan.has_new_settings)
        if is_same_game:  # its files were opened from the run's copies, and keep the paths that the user gave
            game = replace(game, settings=checkpoint.game.settings, literals=checkpoint.game.literals)
        check_agreement(self.group, game, plan.config, checkpoint.model.num_parameters)
        trainer = Trainer(plan.loaded.spec, plan.config, checkpoint.model, self.debug, self.group, resumed=True)
        with trainer.envs:
            folder_state = restore(trainer, checkpoint, same_game=is_same_game)
            path = self._path_of_rank_zero(folder.path)
            if not self.group.is_rank_zero:
                return follow_rank_zero(trainer, game, path)
            if not is_same_game:
                folder.copy_inputs(game)
                folder.add_earlier_game(checkpoint.game, trainer.steps)
                folder_state.best_rank = None  # a score in the other game says nothing here
                _log.warning(f"From {trainer.steps:,} steps on, this run plays a changed game, and records that one.")
            return TrainingRun(trainer, game, folder, folder_state, self.display, self.callbacks).complete()

    def _path_of_rank_zero(self, path: Path) -> Path:
        return Path(self.group.all_gather(str(path))[0])


def _is_same_game(before: StoredGame, now: StoredGame, has_new_settings: bool) -> bool:
    """Return whether a game is unchanged. Its file may have moved, so the path in FILE.py:NAME is ignored."""
    if before.name.rpartition(":")[2] != now.name.rpartition(":")[2] or before.source_differs(now):
        return False
    if not has_new_settings:
        return True
    return before.settings | before.literals | before.files == now.settings | now.literals | now.files
