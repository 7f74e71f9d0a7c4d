"""The callbacks that evaluate, warn, log, track and save a run. `run.py` puts them in order."""

import contextlib
import logging
import time
from collections.abc import Callable, Iterator, Sequence

from playmill.errors import GameError
from playmill.evaluation.drift import DriftDetector
from playmill.evaluation.step_cap import known_cap
from playmill.runs.folder import BEST, LATEST, RunFolder, SeedsFolder
from playmill.runs.metrics import MetricsLog
from playmill.runs.stored_game import StoredGame
from playmill.runs.tracking import WandbTracker
from playmill.training.callback import Callback, Display, Iteration, RunInfo
from playmill.training.coordinator import Coordinator
from playmill.training.evaluations import evaluation_metrics, periodic_evaluation, uses_training_envs
from playmill.training.result import TrainingResult
from playmill.training.trainer import Trainer
from playmill.training.trainer_state import FolderState
from playmill.utils.settings import plain_values

_MIN_SAVE_INTERVAL = 2.0  # seconds
_MAX_SAVE_INTERVAL = 30.0  # seconds; someone may be watching the latest checkpoint play
_SAVE_INTERVAL_FACTOR = 100  # times the duration of a save, so that saving takes about 1% of the time

_DRIFT_CHECK_INTERVAL = 0.05  # as a fraction of the run
_DRIFT_PATIENCE = 0.5  # the fraction of the run for which the objective may stall, as shaping often pays off late

_log = logging.getLogger("playmill")


class _StepInterval:
    """Tells when a run's steps pass a multiple of some interval. With None as the interval, they never do."""

    def __init__(self, interval: int | None, steps: int) -> None:
        self._interval = interval
        self._steps = steps

    def advance_to(self, steps: int) -> bool:
        """Return whether a multiple has been passed since the last call."""
        previous_steps = self._steps
        self._steps = steps
        return self._interval is not None and steps // self._interval > previous_steps // self._interval


class EvaluationEnvs(Callback):
    """Lends the training envs to evaluations if the env may allow no more copies, and restarts them afterwards."""

    def __init__(self, coordinator: Coordinator) -> None:
        self._coordinator = coordinator
        self._trainer = coordinator.trainer
        self._steps_at_reset = self._trainer.steps
        self._episodes_since_reset = 0

    def on_iteration_end(self, iteration: Iteration) -> None:
        self._episodes_since_reset += int(iteration.metrics["episode/count"])

    def should_wait(self) -> bool:
        """Return whether evaluating would discard training episodes that have not yet had time to end."""
        trainer = self._trainer
        if not uses_training_envs(trainer) or self._episodes_since_reset >= trainer.config.num_envs:
            return False
        steps_per_env = (trainer.steps - self._steps_at_reset) / trainer.config.num_envs
        return steps_per_env < known_cap(trainer.spec, trainer.model)

    @contextlib.contextmanager
    def borrowed(self) -> Iterator[None]:
        yield
        if uses_training_envs(self._trainer):
            self._coordinator.reset_envs()
            self._steps_at_reset = self._trainer.steps
            self._episodes_since_reset = 0


class Evaluator(Callback):
    """Evaluates the policy every `eval_freq` steps and after the last iteration, and notes whether it is the best.

    In self-play, `rate` says how good it is, since beating random play soon tells no policy from another.
    """

    def __init__(
        self,
        trainer: Trainer,
        envs: EvaluationEnvs,
        folder_state: FolderState,
        rate: Callable[[Iteration], float] | None = None,
    ) -> None:
        self._rate = rate
        self._trainer = trainer
        self._envs = envs
        self._folder_state = folder_state
        self._interval = _StepInterval(trainer.config.eval_freq, trainer.steps)
        self._is_due = False

    def on_iteration_end(self, iteration: Iteration) -> None:
        if self._interval.advance_to(iteration.steps):
            self._is_due = True
        if iteration.is_last or (self._is_due and not self._envs.should_wait()):
            self.evaluate(iteration)

    def evaluate(self, iteration: Iteration) -> None:
        """Evaluate the policy now, and put the result into the iteration."""
        with self._envs.borrowed():
            evaluation = periodic_evaluation(self._trainer)
        self._is_due = False

        iteration.evaluation = evaluation
        best_rank = self._folder_state.best_rank
        rank = evaluation.rank() if self._rate is None else (0.0, self._rate(iteration))
        if best_rank is None or rank >= best_rank:
            self._folder_state.best_rank = rank
            iteration.is_best = True
        for name, value in evaluation_metrics(evaluation).items():
            iteration.log(name, value)


class SettingsChanger(Callback):
    """Gives the trainers the settings that earlier callbacks have changed."""

    def __init__(self, coordinator: Coordinator, folder_state: FolderState) -> None:
        self._coordinator = coordinator
        self._folder_state = folder_state

    def on_iteration_end(self, iteration: Iteration) -> None:
        if iteration.changes:
            self._coordinator.change_settings(iteration.changes)
            self._folder_state.changed_settings = sorted({*self._folder_state.changed_settings, *iteration.changes})
            iteration.is_last = iteration.is_last or self._coordinator.trainer.progress >= 1


class EarlyStopEvaluator(Callback):
    """Evaluates the last iteration if a later callback stopped the run, since `Evaluator` ran before that callback."""

    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator = evaluator

    def on_iteration_end(self, iteration: Iteration) -> None:
        if iteration.is_last and iteration.evaluation is None:
            self._evaluator.evaluate(iteration)


class DriftWarning(Callback):
    """Warns once if the training reward rises while the game's objective does not."""

    def __init__(self, watch: DriftDetector, folder: RunFolder, display: Display) -> None:
        self._watch = watch
        self._folder = folder
        self._display = display
        self._next_check = _DRIFT_CHECK_INTERVAL
        self._has_warned = False

    def on_training_start(self, run: RunInfo) -> None:
        self._watch.add_stored(run.folder, run.steps)

    def on_iteration_end(self, iteration: Iteration) -> None:
        self._watch.add(iteration.steps, iteration.metrics)
        is_due = iteration.is_last or iteration.progress >= self._next_check
        if self._has_warned or not is_due:
            return
        self._next_check = iteration.progress + _DRIFT_CHECK_INTERVAL
        drift = self._watch.find()
        if drift and (drift.fell or iteration.progress >= _DRIFT_PATIENCE):
            self._has_warned = True
            self._display.warn(
                f"Warning: reward and objective have parted ways. {drift} "
                f"To see why, run: {self._folder.command('audit')}"
            )


class MetricsWriter(Callback):
    """Writes each iteration's metrics to metrics.jsonl and TensorBoard."""

    def __init__(self, folder: RunFolder, folder_state: FolderState) -> None:
        self._folder = folder
        self._folder_state = folder_state
        self._last_added: set[str] = set()

    def on_training_start(self, run: RunInfo) -> None:
        with self._folder.writing():
            self._log = MetricsLog(run.folder, self._folder_state.metrics_bytes, run.steps)

    def on_iteration_end(self, iteration: Iteration) -> None:
        # TensorBoard gets only a few iterations a second, and must not miss a metric that is logged now and then.
        has_occasional_metric = not iteration.added_metrics <= self._last_added
        self._last_added = iteration.added_metrics
        force = iteration.is_last or iteration.evaluation is not None or has_occasional_metric
        with self._folder.writing():
            self._log.write(iteration.steps, iteration.metrics, force_tensorboard=force)
        self._folder_state.metrics_bytes = self._log.size

    def on_training_end(self, error: BaseException | None) -> None:
        self._log.close()


class WandbLogger(Callback):
    """Sends the settings, the metrics and the final evaluation to Weights & Biases."""

    def __init__(self, game: StoredGame, display: Display) -> None:
        self._game = game
        self._display = display
        self._tracker: WandbTracker | None = None

    def on_training_start(self, run: RunInfo) -> None:
        folder = run.folder.absolute()
        seeds_name = folder.parent.name if SeedsFolder(folder.parent).seeds() else None
        options = {
            "project": run.config.wandb_project_name,
            "entity": run.config.wandb_entity,
            "name": folder.name,
            "group": run.config.exp_name or seeds_name,
            "config": plain_values(run.config) | {"game": {"name": self._game.name, **self._game.settings}},
        }
        self._tracker = WandbTracker(folder, run.steps, options)

    def on_iteration_end(self, iteration: Iteration) -> None:
        assert self._tracker is not None
        self._tracker.log(iteration.steps, iteration.metrics)
        for message in self._tracker.messages():
            self._display.warn(message)

    def on_run_end(self, result: TrainingResult | None) -> None:
        if self._tracker is None:
            return
        self._tracker.close({"final": result.evaluation.to_json()} if result and result.evaluation else {})
        for message in self._tracker.messages():
            _log.warning(message)  # the display has closed by now


class CheckpointSaver(Callback):
    """Saves the latest checkpoint every few seconds and at the end, the best one, and one every `save_freq` steps."""

    def __init__(self, coordinator: Coordinator, folder: RunFolder, folder_state: FolderState) -> None:
        self._coordinator = coordinator
        self._trainer = coordinator.trainer
        self._folder = folder
        self._folder_state = folder_state
        self._interval = _StepInterval(self._trainer.config.save_freq, self._trainer.steps)
        self._next_save_time = 0.0

    def on_iteration_end(self, iteration: Iteration) -> None:
        names = []
        if self._interval.advance_to(iteration.steps):
            names.append(f"step-{iteration.steps:012d}")
        if iteration.is_best:
            names.append(BEST)
        if names or time.monotonic() > self._next_save_time:
            self.save(names)

    def on_training_end(self, error: BaseException | None) -> None:
        trainer = self._trainer
        # After a game's error, a compiled game's state would be stored with its fault, and other ranks would be in the
        # middle of an iteration.
        can_save_after_error = (
            isinstance(error, GameError) and trainer.envs.spec.steps_in_python and trainer.group.world_size == 1
        )
        if error is not None and not can_save_after_error:
            return
        if trainer.iterations:  # otherwise the first checkpoint stays, so that resuming calibrates only once
            self.save()
        if error is not None:
            error.add_note(f"The checkpoint in {self._folder.path} holds {trainer.steps:,} steps, and can be resumed.")

    def save(self, names: Sequence[str] = ()) -> None:
        """Save the latest checkpoint, and copies of it under some other names."""
        started = time.monotonic()
        checkpoint = self._coordinator.capture(self._folder_state)
        self._folder.save(checkpoint, [*names, LATEST])  # the latest last, so that a kill in between only repeats work
        now = time.monotonic()
        interval = min(max(_SAVE_INTERVAL_FACTOR * (now - started), _MIN_SAVE_INTERVAL), _MAX_SAVE_INTERVAL)
        self._next_save_time = now + interval
