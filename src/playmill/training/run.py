"""Drives a trainer to its end: logging, evaluating, saving and stopping on request."""

import contextlib
import logging
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from playmill.algorithms.ppo import Trainer
from playmill.algorithms.start_states.curriculum import CurriculumResult
from playmill.errors import GameError, PlaymillError
from playmill.evaluation.drift import DriftWatch
from playmill.evaluation.evaluate import Evaluation
from playmill.evaluation.step_cap import known_cap
from playmill.runs.curves import Curves
from playmill.runs.folder import BEST, LATEST, RESULT, RunFolder, SeedsFolder
from playmill.runs.metrics import MetricsLog
from playmill.runs.stored_game import StoredGame
from playmill.runs.tracking import WandbTracker
from playmill.training.diagnosis import Diagnosis, Symptoms, diagnose
from playmill.training.evaluations import check_progress, evaluation_metrics, final_evaluation, shares_envs
from playmill.training.observer import Observer, RunInfo
from playmill.training.ranks import Order
from playmill.training.snapshot import Bookmarks, capture
from playmill.utils.distributed import RankLostError
from playmill.utils.settings import plain_values

_MIN_PAUSE, _MAX_PAUSE = 2, 30  # seconds between saves; someone may be watching the newest
_PAUSE_FACTOR = 100  # so saving takes about 1% of the time
_DRIFT_CHECK_GAP = 0.05  # of the run
_PATIENCE = 0.5  # of the run, with an objective that stands still: shaping often pays long before it moves

_log = logging.getLogger("playmill")


@dataclass(frozen=True)
class TrainingResult:
    run: Path
    steps: int
    seconds: float
    """Spent collecting and updating: not starting, compiling, evaluating or saving."""
    learner: str
    weights_sha256: str
    evaluation: Evaluation | None
    """Of the final weights, greedily, on episodes that neither training nor the choice of the best saw."""
    curriculum: CurriculumResult | None = None
    seed: int = 1
    rank: int = 0
    """Under torchrun, only rank 0 writes the run and evaluates it."""
    diagnosis: Diagnosis | None = None
    """The main thing that went wrong or could go better, if there is one. `report` gives them all."""

    @property
    def steps_per_second(self) -> float:
        return self.steps / self.seconds

    def to_json(self) -> dict[str, Any]:
        return {
            "run": str(self.run),
            "seed": self.seed,
            "steps": self.steps,
            "seconds": self.seconds,
            "steps_per_second": self.steps_per_second,
            "learner": self.learner,
            "weights_sha256": self.weights_sha256,
            "eval": self.evaluation and self.evaluation.to_json(),
            "curriculum": self.curriculum and self.curriculum.to_json(),
            "diagnosis": self.diagnosis and self.diagnosis.to_json(),
        }


class Run:
    """The caller holds the folder's lock. In a team this is the leader, whom the others `follow`."""

    def __init__(self, trainer: Trainer, game: StoredGame, folder: RunFolder, bookmarks: Bookmarks) -> None:
        self._trainer, self._game, self._folder, self._bookmarks = trainer, game, folder, bookmarks
        self._save_due, self._stop = 0.0, threading.Event()
        self._tracker: WandbTracker | None = None
        self._steps_before = trainer.steps  # the last round
        self._drift = DriftWatch(trainer.envs.spec)
        self._has_warned_of_drift = False
        self._drift.catch_up(folder.path, trainer.steps)
        self._drift_due = _DRIFT_CHECK_GAP
        self._owes_evaluation = False
        self._restarted_at = trainer.steps
        self._episodes_since_restart = 0

    def complete(self, observer: Observer, choices: Sequence[str] = ()) -> TrainingResult:
        """`choices` are shown at the start."""
        trainer, folder, summary = self._trainer, self._folder, {}
        try:
            with trainer.envs, _stop_requests() as self._stop:  # envs and workers end before evaluation starts more
                self._save([LATEST])
                folder.describe(self._game, plain_values(trainer.config))
                self._train(observer, choices)
                _pass_order(trainer, Order.END, self._stop)
                _conclude(trainer)
            if self._stop.is_set():
                raise KeyboardInterrupt
            evaluation = final_evaluation(trainer)
            result = _result(trainer, folder.path, evaluation, self._diagnose(evaluation))
            folder.write_json(RESULT, summary := result.to_json())
            return result
        except RankLostError as error:
            error.add_note(f"To go on, with any number of ranks, run: {folder.command('resume')}")
            raise
        except KeyboardInterrupt:
            if folder.can_resume:
                _log.warning(f"Interrupted. To go on from the last checkpoint, run: {folder.command('resume')}")
            raise
        finally:
            if self._tracker:
                self._tracker.close({"final": summary["eval"]} if summary.get("eval") else {})
                for message in self._tracker.messages():
                    _log.warning(message)

    def _start_tracker(self) -> None:
        config, path = self._trainer.config, self._folder.path.absolute()
        options = {"project": config.wandb_project_name, "entity": config.wandb_entity, "name": path.name}
        group = config.exp_name or (path.parent.name if SeedsFolder(path.parent).seeds() else None)
        settings = plain_values(config) | {"game": {"name": self._game.name, **self._game.settings}}
        self._tracker = WandbTracker(path, self._trainer.steps, options | {"group": group, "config": settings})

    def _train(self, observer: Observer, choices: Sequence[str]) -> None:
        trainer, folder = self._trainer, self._folder
        with folder.writing():
            log = MetricsLog(folder.path, self._bookmarks.metrics_bytes, trainer.steps)
        if trainer.config.track:
            self._start_tracker()
        envs, is_python = trainer.envs, trainer.envs.spec.steps_in_python
        observer.started(
            RunInfo(
                name=self._game.name,
                about=envs.spec.about,
                mask_source=envs.mask_source,
                folder=folder.path,
                learner=trainer.config.learner_name,
                threads=envs.threads,
                ranks=trainer.group.world_size,
                workers=envs.workers if is_python else None,
                parameters=trainer.model.parameters,
                bytes=trainer.bytes,
                where=trainer.learner.where,
                stages=trainer.curriculum.stages if trainer.curriculum else (),
                choices=choices,
            )
        )
        try:
            if trainer.iterations == 0:
                _pass_order(trainer, Order.CALIBRATE, self._stop)
                trainer.calibrate()
            while trainer.progress < 1 and not self._stop.is_set():
                _pass_order(trainer, Order.ITERATE, self._stop)
                self._steps_before = trainer.steps
                passed = trainer.curriculum.passed if trainer.curriculum else 0
                metrics = trainer.iterate()
                if (now := int(metrics.get("curriculum/passed", 0))) != passed:
                    observer.stage_changed(trainer.steps, now, now > passed)
                observer.updated(trainer.steps, trainer.progress, metrics)
                self._watch_drift(metrics, observer)
                self._record(metrics, log, observer)
                for message in self._tracker.messages() if self._tracker else ():
                    observer.warned(message)
            self._save_progress()
        except GameError as error:
            # A compiled game's state would be stored with its fault, and other ranks are in the middle of a round.
            if is_python and trainer.group.world_size == 1:
                self._save_progress()
                error.add_note(f"The checkpoint in {folder.path} holds {trainer.steps:,} steps, and can be resumed.")
            raise
        finally:
            observer.stopped()
            log.close()

    def _watch_drift(self, metrics: dict[str, float], observer: Observer) -> None:
        self._drift.add(self._trainer.steps, metrics)
        if self._has_warned_of_drift:
            return
        if (progress := self._trainer.progress) >= min(self._drift_due, 1):
            self._drift_due = progress + _DRIFT_CHECK_GAP
            if (drift := self._drift.find()) and (drift.fell or progress >= _PATIENCE):
                self._has_warned_of_drift = True
                observer.warned(
                    f"Warning: reward and objective have parted ways. {drift} "
                    f"To see why, run: {self._folder.command('audit')}"
                )

    def _save_progress(self) -> None:
        """A checkpoint of no rounds stays as it was first saved, so that resuming it calibrates once."""
        if self._trainer.iterations:
            self._save([LATEST])

    def _record(self, metrics: dict[str, float], log: MetricsLog, observer: Observer) -> None:
        """Evaluate, log and save after one round, as far as each is due."""
        trainer, config, bookmarks = self._trainer, self._trainer.config, self._bookmarks
        is_last = trainer.progress >= 1
        names = [f"step-{trainer.steps:012d}"] if self._just_passed(config.save_freq) else []
        self._episodes_since_restart += int(metrics["episode/count"])
        evaluating = self._is_evaluation_due(is_last)
        if evaluating:
            evaluation = self._check_progress()
            if bookmarks.best_rank is None or evaluation.rank() >= bookmarks.best_rank:
                bookmarks.best_rank = evaluation.rank()
                names.append(BEST)
            observer.evaluated(trainer.steps, evaluation, BEST in names)
            metrics = metrics | evaluation_metrics(evaluation)
        with self._folder.writing():
            log.write(trainer.steps, metrics, force_tensorboard=evaluating or is_last)
        bookmarks.metrics_bytes = log.size
        if self._tracker:
            self._tracker.log(trainer.steps, metrics)
        if names or time.monotonic() > self._save_due:
            self._save([*names, LATEST])  # the latest last, so that a kill in between only repeats work

    def _just_passed(self, interval: int | None) -> bool:
        return interval is not None and self._trainer.steps // interval > self._steps_before // interval

    def _save(self, names: list[str]) -> None:
        started = time.monotonic()
        _pass_order(self._trainer, Order.CAPTURE, self._stop)
        self._folder.save(capture(self._trainer, self._game, self._bookmarks), names)
        now = time.monotonic()
        self._save_due = now + min(max(_PAUSE_FACTOR * (now - started), _MIN_PAUSE), _MAX_PAUSE)

    def _is_evaluation_due(self, is_last: bool) -> bool:
        """On the training envs it ends the episodes under way, so it waits until they have had time to end."""
        trainer = self._trainer
        if trainer.config.eval_freq is None:
            return False
        self._owes_evaluation |= self._just_passed(trainer.config.eval_freq)
        if is_last or not shares_envs(trainer):
            return is_last or self._owes_evaluation
        steps_each = (trainer.steps - self._restarted_at) / trainer.config.num_envs
        has_had_time = self._episodes_since_restart >= trainer.config.num_envs
        return self._owes_evaluation and (has_had_time or steps_each >= known_cap(trainer.game, trainer.model))

    def _check_progress(self) -> Evaluation:
        trainer = self._trainer
        evaluation = check_progress(trainer)
        self._owes_evaluation = False
        if shares_envs(trainer):
            _pass_order(trainer, Order.RESTART, self._stop)
            trainer.restart_games()
            self._restarted_at = trainer.steps
            self._episodes_since_restart = 0
        return evaluation

    def _diagnose(self, evaluation: Evaluation | None) -> Diagnosis | None:
        """The main one of those that a report would give, as far as they need no audit."""
        if evaluation is None:
            return None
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


def follow(trainer: Trainer, game: StoredGame, run: Path) -> TrainingResult:
    """Do what the leader does, and write nothing."""
    duties: dict[Order, Callable[[], object]] = {
        Order.CALIBRATE: trainer.calibrate,
        Order.ITERATE: trainer.iterate,
        Order.RESTART: trainer.restart_games,
        Order.CAPTURE: lambda: capture(trainer, game, Bookmarks()),
    }
    with _stop_requests() as stop:
        while (order := _pass_order(trainer, None, stop)) != Order.END:
            duties[order]()
        _conclude(trainer)
    if stop.is_set():
        raise KeyboardInterrupt
    return _result(trainer, run)


def _pass_order(trainer: Trainer, order: Order | None, stop: threading.Event) -> Order:
    """The leader gives one. A request to stop goes from any rank to all."""
    given, stopping = trainer.group.all_reduce_scalars(order or 0, stop.is_set())
    if stopping:
        stop.set()
    return Order(int(given))


def _conclude(trainer: Trainer) -> None:
    if trainer.group.world_size > 1 and len(set(trainer.group.all_gather(trainer.current_model().digest()))) > 1:
        raise PlaymillError(
            "The ranks ended with different weights. If the network is your own, it must hold no state that a "
            "forward pass changes. The checkpoint has the weights of rank 0."
        )


def _result(
    trainer: Trainer, run: Path, evaluation: Evaluation | None = None, diagnosis: Diagnosis | None = None
) -> TrainingResult:
    return TrainingResult(
        run=run,
        steps=trainer.steps,
        seconds=trainer.seconds,
        learner=trainer.config.learner_name,
        weights_sha256=trainer.current_model().digest(),
        evaluation=evaluation,
        curriculum=trainer.curriculum.result() if trainer.curriculum else None,
        seed=trainer.config.seed,
        rank=trainer.group.rank,
        diagnosis=diagnosis,
    )


@contextlib.contextmanager
def _stop_requests() -> Iterator[threading.Event]:
    """The first Ctrl-C or SIGTERM only sets the event, so that a round can finish and be saved. A second raises."""
    stop = threading.Event()

    def on_signal(number: int, frame: object) -> None:
        if stop.is_set():
            raise KeyboardInterrupt
        stop.set()

    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, on_signal) for number in numbers}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
