"""The training loop. Evaluating, logging, saving and the dashboard are all callbacks of it."""

import contextlib
import logging
import signal
import threading
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from playmill.envs.sources import GameSource
from playmill.evaluation.drift import DriftDetector
from playmill.evaluation.result import Evaluation
from playmill.runs.checkpoint import Checkpoint
from playmill.runs.curves import Curves
from playmill.runs.folder import LATEST, RESULT, RunFolder
from playmill.runs.policy_source import PolicySource
from playmill.runs.stored_game import StoredGame
from playmill.training.builtin_callbacks import (
    CheckpointSaver,
    DriftWarning,
    EarlyStopEvaluator,
    EvaluationEnvs,
    Evaluator,
    MetricsWriter,
    SettingsChanger,
    WandbLogger,
)
from playmill.training.callback import Callback, Display, Iteration, RunInfo
from playmill.training.coordinator import Coordinator
from playmill.training.diagnosis import Diagnosis, Symptoms, diagnose
from playmill.training.evaluations import final_evaluation
from playmill.training.rating import Rater, latest_rating
from playmill.training.result import TrainingResult
from playmill.training.target import TargetCheck
from playmill.training.trainer import Trainer
from playmill.training.trainer_state import FolderState
from playmill.utils.distributed import RankLostError
from playmill.utils.heartbeat import activity
from playmill.utils.settings import plain_values

_log = logging.getLogger("playmill")


def train_loop(coordinator: Coordinator, info: RunInfo, callbacks: Sequence[Callback]) -> None:
    """Train until the run is complete, a callback stops it, or it is interrupted."""
    trainer = coordinator.trainer
    with contextlib.ExitStack() as stack:
        for callback in callbacks:
            stack.enter_context(_started(callback, info))
        if trainer.iterations == 0:
            with activity("fitting the scales of observations and rewards"):
                coordinator.calibrate()
        while trainer.progress < 1 and not coordinator.interrupted.is_set():
            with activity(f"in iteration {trainer.iterations + 1:,}"):
                metrics = coordinator.iterate()
            iteration = Iteration(
                trainer.iterations, trainer.steps, trainer.progress, trainer.config, trainer.rollout, metrics
            )
            for callback in callbacks:
                callback.on_iteration_end(iteration)
            if iteration.is_last:
                break


class TrainingRun:
    """A run as rank 0 sees it, from its first checkpoint to its result. The caller holds the folder's lock."""

    def __init__(
        self,
        trainer: Trainer,
        game: StoredGame,
        source: GameSource,
        folder: RunFolder,
        folder_state: FolderState,
        display: Display,
        user_callbacks: Sequence[Callback],
    ) -> None:
        self._trainer = trainer
        self._game = game
        self._source = source
        self._folder = folder
        self._folder_state = folder_state
        self._coordinator = Coordinator(trainer, game)
        self._drift = DriftDetector(trainer.envs.spec)
        self._saver = CheckpointSaver(self._coordinator, folder, folder_state)

        # The user's callbacks see the evaluation, and what they add or decide is then shown, logged and saved.
        envs = EvaluationEnvs(self._coordinator)
        rater = Rater(trainer, envs, folder_state) if trainer.spec.is_competitive else None
        rate = rater.rate if rater and trainer.config.opponent is None else None
        evaluator = Evaluator(trainer, envs, folder_state, rate) if trainer.config.eval_freq is not None else None
        callbacks: list[Callback] = [envs]
        if trainer.config.has_target:
            callbacks.append(TargetCheck(trainer, envs, folder_state, display))
        if rater:
            callbacks.append(rater)
        if evaluator:
            callbacks.append(evaluator)
        callbacks += [*user_callbacks, SettingsChanger(self._coordinator, folder_state)]
        if evaluator:
            callbacks.append(EarlyStopEvaluator(evaluator))
        if rater:
            callbacks.append(rater)  # again, in case a later callback has stopped the run
        callbacks += [display, DriftWarning(self._drift, folder, display), MetricsWriter(folder, folder_state)]
        if trainer.config.track:
            callbacks.append(WandbLogger(game, display))
        self._callbacks = [*callbacks, self._saver]

    def complete(self, choices: Sequence[str] = ()) -> TrainingResult:
        """Train, evaluate, and write the result. `choices` are sentences for the display to show at the start."""
        result = None
        try:
            self._train(choices)
            with activity("evaluating"):
                result = self._evaluate()
            return result
        except RankLostError as error:
            error.add_note(f"To go on, with any number of ranks, run: {self._folder.command('resume')}")
            raise
        except KeyboardInterrupt:
            if self._folder.can_resume:
                _log.warning(f"Interrupted. To go on from the last checkpoint, run: {self._folder.command('resume')}")
            raise
        finally:
            with contextlib.ExitStack() as stack:  # it calls them all, even if one raises
                for callback in self._callbacks:
                    stack.callback(callback.on_run_end, result)

    def _train(self, choices: Sequence[str]) -> None:
        coordinator = self._coordinator
        # The envs and their workers are closed before the final evaluation starts its own.
        with self._trainer.envs, _deferred_interrupts(coordinator.interrupted):
            self._saver.save()
            self._folder.describe(self._game, plain_values(self._trainer.config), self._folder_state.init_from)
            train_loop(coordinator, self._info(choices), self._callbacks)
            coordinator.finish()

    def _evaluate(self) -> TrainingResult:
        result = _result(self._trainer, self._game, self._source, self._folder.path)
        if self._trainer.config.has_target:
            result = replace(result, reached_target=self._folder_state.reached_target)
        result = replace(result, rating=latest_rating(self._folder_state.rating_games))
        evaluation = final_evaluation(self._trainer)
        if evaluation is not None:
            result = replace(result, evaluation=evaluation, diagnosis=self._diagnose(evaluation))
        self._folder.write_json(RESULT, result.to_json())
        return result

    def _info(self, choices: Sequence[str]) -> RunInfo:
        trainer = self._trainer
        envs = trainer.envs
        return RunInfo(
            folder=self._folder.path,
            config=trainer.config,
            steps=trainer.steps,
            game=self._game.name,
            about=envs.spec.about,
            mask_source=envs.mask_source,
            stages=trainer.curriculum.stages if trainer.curriculum else (),
            stages_passed=trainer.curriculum.passed if trainer.curriculum else 0,
            device=trainer.learner.device_description,
            threads=envs.threads,
            workers=envs.workers if envs.spec.steps_in_python else None,
            world_size=trainer.group.world_size,
            parameters=trainer.model.num_parameters,
            memory_bytes=trainer.memory_bytes,
            choices=choices,
            is_self_play=trainer.spec.is_competitive and trainer.config.opponent is None,
        )

    def _diagnose(self, evaluation: Evaluation) -> Diagnosis | None:
        """Return the main diagnosis that a report would give, among those that need no audit."""
        trainer = self._trainer
        drift = self._drift.find()
        symptoms = Symptoms(
            config=trainer.config,
            curves=Curves.read(self._folder.path, trainer.steps),
            reals=trainer.model.action.num_reals,
            stages=len(trainer.curriculum.stages) if trainer.curriculum else 0,
            greedy=evaluation,
            random=evaluation.random,
            sampled=evaluation.sampled,
            baselines=evaluation,
            hacks=[str(drift)] if drift and drift.fell else [],
        )
        return next(iter(diagnose(symptoms)), None)


def follow_rank_zero(trainer: Trainer, game: StoredGame, source: GameSource, run: Path) -> TrainingResult:
    """Train as a rank other than 0, which has no callbacks, writes nothing and evaluates nothing."""
    coordinator = Coordinator(trainer, game)
    with _deferred_interrupts(coordinator.interrupted):
        coordinator.follow()
    return _result(trainer, game, source, run)


def _result(trainer: Trainer, game: StoredGame, source: GameSource, run: Path) -> TrainingResult:
    model = trainer.current_model()
    checkpoint = Checkpoint(game, model, {"settings": plain_values(trainer.config), "steps": trainer.steps}, {})
    if trainer.curriculum:
        checkpoint.training["curriculum"] = trainer.curriculum.to_json()
    file = RunFolder(run).checkpoint_path(LATEST).resolve()
    policy = PolicySource(str(file), checkpoint=checkpoint, game=source, run=run.absolute(), module=model.module)
    return TrainingResult(
        run=run,
        steps=trainer.steps,
        seconds=trainer.seconds,
        learner=trainer.config.learner_name,
        weights_sha256=model.digest(),
        evaluation=None,
        curriculum=trainer.curriculum.result() if trainer.curriculum else None,
        seed=trainer.config.seed,
        rank=trainer.group.rank,
        _policy_source=policy,
    )


@contextlib.contextmanager
def _started(callback: Callback, info: RunInfo) -> Iterator[None]:
    """Call `on_training_start` now, and `on_training_end` however the block ends."""
    callback.on_training_start(info)
    try:
        yield
    except BaseException as error:
        callback.on_training_end(error)
        raise
    callback.on_training_end(None)


@contextlib.contextmanager
def _deferred_interrupts(interrupted: threading.Event) -> Iterator[None]:
    """Make the first Ctrl-C or SIGTERM only set an event, so that the iteration can finish and be saved.

    `KeyboardInterrupt` is then raised at the end of the block. A second signal raises it at once.
    """

    def on_signal(number: int, frame: object) -> None:
        if interrupted.is_set():
            raise KeyboardInterrupt
        interrupted.set()

    previous_handlers = {}
    if threading.current_thread() is threading.main_thread():  # no other may set handlers
        previous_handlers = {number: signal.signal(number, on_signal) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in previous_handlers.items():
            signal.signal(number, handler)
    if interrupted.is_set():
        raise KeyboardInterrupt
