"""Start a new run, start one run for each of several seeds, or resume a run, and see it through to its result."""

import contextlib
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from playmill.agents.seating import Opponent
from playmill.envs.sources import GameLike, GameSource, LoadedGame, is_installed
from playmill.envs.user_modules import location_of
from playmill.errors import InputError
from playmill.nn.model import Model
from playmill.nn.user_module import ArchitectureLike, find_architecture
from playmill.runs.checkpoint import Checkpoint
from playmill.runs.folder import LATEST, RunFolder, SeedsFolder, check_unused, fresh_path, locate
from playmill.runs.policy_source import PolicyLike, checkpoint_module, find_opponent, find_player
from playmill.runs.stored_game import StoredGame
from playmill.runs.trust import trust
from playmill.training.callback import Callback, Display
from playmill.training.config import Config, checked_config
from playmill.training.effects import check_effects
from playmill.training.init_from import InitialPolicy
from playmill.training.load_config import LayeredSettings
from playmill.training.ranks import check_agreement, open_latest_checkpoint
from playmill.training.resolve import resolve_config
from playmill.training.result import TrainingResult
from playmill.training.run import TrainingRun, follow_rank_zero
from playmill.training.schedules import Schedules, check_schedules_given
from playmill.training.seats import stored_opponent
from playmill.training.setup import check_settings, new_model
from playmill.training.trainer import Trainer
from playmill.training.trainer_state import FolderState, restore
from playmill.training.world_model_trainer import WorldModelTrainer, set_real_steps_aside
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
    automatic: Mapping[str, Any] = field(default_factory=dict)  # the settings that were chosen for the game
    initial_policy: InitialPolicy | None = None
    opponent: Opponent | None = None

    def __post_init__(self) -> None:
        self.loaded.spec.limit_num_envs(self.config.num_envs)

    @classmethod
    def of(
        cls,
        source: GameSource,
        layers: LayeredSettings,
        module: type | None = None,
        *,
        init_from: PolicyLike | None = None,
        opponent: PolicyLike | None = None,
        strict: bool = False,
        debug: bool = False,
    ) -> Self:
        """Build a game and resolve the settings of a new run.

        Args:
            source: The game.
            layers: The settings from the preset, the config file and the user.
            module: The class that the setting `architecture` names, if the user passed the class itself.
            init_from: The policy that the setting `init_from` stands for, if the user passed a loaded one.
            opponent: The player that the setting `opponent` stands for, if the user passed more than a name.
            strict: Whether to refuse a setting of the user's that would have no effect.
            debug: Whether the game will run as plain Python in this process.
        """
        name, module = find_architecture(module or layers.training.get("architecture", Config.architecture))
        if "architecture" in layers.training:
            layers.training["architecture"] = name
        values = convert_settings(Config, layers.training)  # a mistyped setting need not wait for the game to be built
        initial_policy = None
        if init_from or values.get("init_from"):
            initial_policy = InitialPolicy.for_layers(init_from or values["init_from"], layers, module)
            module = initial_policy.checkpoint.model.module
        loaded = source.build(layers.game)
        loaded = replace(loaded, spec=loaded.spec.for_policy())
        if initial_policy:
            initial_policy.checkpoint.model.check_fits(loaded.spec)
        fixed_opponent = None
        if opponent or values.get("opponent"):
            player = find_player(opponent or values["opponent"])
            fixed_opponent = find_opponent(player, loaded.spec)._replace(name=values.get("opponent") or player.name)
            layers.fix({"opponent": player.name_as_opponent})
        config, choices, automatic = resolve_config(layers, loaded.spec, strict=strict, debug=debug)
        return cls(
            loaded,
            config,
            module,
            choices=choices,
            automatic=automatic,
            initial_policy=initial_policy,
            opponent=fixed_opponent,
        )

    def with_seed(self, seed: int) -> Self:
        return replace(self, config=replace(self.config, seed=seed))

    def trainer(
        self,
        model: Model | None = None,
        debug: bool = False,
        group: ProcessGroup = SINGLE_PROCESS,
        *,
        resumed: bool = False,
    ) -> Trainer:
        """Return a trainer, by default with a new model. It needs no folder."""
        trainer_class = WorldModelTrainer if self.config.world_model else Trainer
        model = model or self.new_model()
        spec = self.loaded.spec
        trainer = trainer_class(spec, self.config, model, debug, group, resumed=resumed, opponent=self.opponent)
        if isinstance(trainer, WorldModelTrainer) and not resumed and self.initial_policy is None:
            trainer.guess_scales()
        return trainer

    def new_model(self) -> Model:
        if self.initial_policy is None:
            return new_model(self.loaded.spec, self.config, self.module)
        return self.initial_policy.new_model(self.loaded.spec, self.config)

    def trust_code(self, game: StoredGame) -> None:
        """Let later commands on this run import the code that the user has named for it."""
        locations = {wrapper: wrapper for wrapper in self.loaded.adjustments.wrapper}
        if not is_installed(game.name) and self.loaded.source.location:
            locations[game.name] = self.loaded.source.location
        if self.module is not None:
            location = location_of(*find_architecture(self.module))
            if location:
                locations[self.config.architecture] = location
        trust(game.to_json(), locations)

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
    opponent: PolicyLike | None = None

    def plan(self, checkpoint: Checkpoint, folder: RunFolder) -> RunPlan:
        """Build the game and the settings with which a checkpoint is resumed."""
        layers = LayeredSettings(dict(checkpoint.training.get("settings", {})))
        changes = {name: value for name, value in self.changes.items() if value is not None}
        check_schedules_given(checkpoint.training["scheduled_settings"], changes)
        if checkpoint.training["reached_target"]:  # or else the run would stop again at once
            layers.training |= {"stop_at_return": None, "stop_at_success": None}
        schedules = Schedules.among(changes)
        changes = {name: value for name, value in changes.items() if name not in schedules.functions}
        config = checked_config(layers.add(changes, {}).training)
        loaded = checkpoint.game.open(folder.path, self.on, self.game_settings)
        checkpoint.model.check_fits(loaded.spec)
        if loaded.spec.round_num_envs(config.num_envs) != config.num_envs:
            raise InputError(f"The run has {config.num_envs} parallel envs, which this env cannot fill exactly.")
        check_settings(loaded.spec, config)
        check_effects(config, loaded.spec, changes)
        module = checkpoint_module(checkpoint, self.architecture)
        opponent = None
        if self.opponent is not None:
            if config.opponent is None:
                raise InputError("This run has no fixed opponent. To give it one, start a new run with --init-from.")
            player = find_player(self.opponent)
            opponent = find_opponent(player, loaded.spec)
            config = replace(config, opponent=player.name_as_opponent)
        elif config.opponent is not None:
            opponent = stored_opponent(checkpoint, config.opponent, loaded.spec, "Name it again with --opponent.")
        return RunPlan(loaded, config, module, has_new_settings=bool(self.game_settings), opponent=opponent)


@dataclass(frozen=True)
class Launcher:
    """Starts and resumes runs. With several ranks, all make the same calls, and only rank 0 touches the folder."""

    display: Display = field(default_factory=Display)
    callbacks: Sequence[Callback] = ()  # the user's
    debug: bool = False
    group: ProcessGroup = SINGLE_PROCESS
    schedules: Schedules = field(default_factory=Schedules)

    def start(self, plan: RunPlan, out: Path | None) -> TrainingResult:
        """Train a new run in the folder `out`, or in a new one under runs/."""
        group = self.group
        game = StoredGame.of(plan.loaded)
        if group.is_rank_zero and out is not None:
            check_unused(out)
        model = plan.new_model()
        check_agreement(group, game, plan.config, model.num_parameters)  # before a learner's first collective
        trainer = plan.trainer(model, self.debug, group)
        with trainer.envs:
            folder = RunFolder(self._path_of_rank_zero(out or plan.fresh_path()))
            if not group.is_rank_zero:
                return follow_rank_zero(trainer, game, plan.loaded.source, folder.path)
            with folder.created(game):
                folder_state = FolderState(init_from=plan.initial_policy and plan.initial_policy.record())
                return self._complete(plan, trainer, game, folder, folder_state)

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
                        results.append(self.start(self._as_new(plan).with_seed(seed), folder.run(seed).path))
                return results

    def _as_new(self, plan: RunPlan) -> RunPlan:
        """Return the plan for a seed that has not begun, given that with which the first seed is resumed."""
        config = replace(plan.config, **self.schedules.values(0.0))
        initial_policy = InitialPolicy.of_stored_run(config.init_from, plan.module) if config.init_from else None
        return replace(plan, config=config, initial_policy=initial_policy)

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
        trainer = plan.trainer(checkpoint.model, self.debug, self.group, resumed=True)
        with trainer.envs:
            folder_state = restore(trainer, checkpoint, same_game=is_same_game)
            trainer.change_settings(self.schedules.values(trainer.progress))
            path = self._path_of_rank_zero(folder.path)
            if not self.group.is_rank_zero:
                return follow_rank_zero(trainer, game, plan.loaded.source, path)
            if not is_same_game:
                folder.copy_inputs(game)
                set_real_steps_aside(folder)
                folder.add_earlier_game(checkpoint.game, trainer.steps)
                folder_state.best_rank = None  # a score in the other game says nothing here
                _log.warning(f"From {trainer.steps:,} steps on, this run plays a changed game, and records that one.")
            return self._complete(plan, trainer, game, folder, folder_state)

    def _complete(
        self, plan: RunPlan, trainer: Trainer, game: StoredGame, folder: RunFolder, folder_state: FolderState
    ) -> TrainingResult:
        plan.trust_code(game)
        folder_state.scheduled_settings = list(self.schedules.functions)
        callbacks = [self.schedules, *self.callbacks]
        run = TrainingRun(trainer, game, plan.loaded.source, folder, folder_state, self.display, callbacks)
        if not isinstance(trainer, WorldModelTrainer):
            return run.complete(plan.choices)
        inherited = None
        if plan.initial_policy is not None:
            inherited = trainer.inherit(plan.initial_policy, _is_same_game(plan.initial_policy.checkpoint.game, game))
        with contextlib.closing(trainer.store_steps_in(folder, inherited)):
            return run.complete(plan.choices)

    def _path_of_rank_zero(self, path: Path) -> Path:
        return Path(self.group.all_gather(str(path))[0])


def _is_same_game(before: StoredGame, now: StoredGame, has_new_settings: bool = True) -> bool:
    """Return whether a game is unchanged. Its file may have moved, so the path in FILE.py:NAME is ignored."""
    if before.name.rpartition(":")[2] != now.name.rpartition(":")[2] or before.source_differs(now):
        return False
    if not has_new_settings:
        return True
    return before.settings | before.literals | before.files == now.settings | now.literals | now.files
