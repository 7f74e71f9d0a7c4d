"""A sweep's trials, in Optuna's storage, which several machines may share."""

import contextlib
import functools
import math
import sqlite3
import statistics
import warnings
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.storages import BaseStorage, JournalStorage, RDBStorage
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock
from optuna.trial import FrozenTrial, TrialState

from playmill.errors import InputError, PlaymillError
from playmill.experiments.sweep.ranges import Range
from playmill.experiments.sweep.trials import Score
from playmill.utils.files import check_replaceable

_CUT_SHORT = "cut short"
_SOURCE = "source_sha256"
_JOURNAL_SIGNATURE = rb'\A\{"op_code":'
_UNMARKED = timedelta(days=2)  # more than the clocks of two time zones differ
_DIGITS = 3  # of a real setting: more would be noise


class Ledger:
    """`owner` marks this folder's trials, so that a restart can close those that a kill left open."""

    def __init__(self, storage: str | Path, name: str, ranges: Sequence[Range], minimize: bool, owner: str) -> None:
        self._owner, self._sign = owner, -1 if minimize else 1
        self._distributions = {each.name: _distribution(each) for each in ranges}
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        if isinstance(storage, str) and "://" not in storage:
            check_replaceable(Path(storage).expanduser(), _JOURNAL_SIGNATURE)
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
                self._study = optuna.create_study(
                    storage=_open(storage),
                    study_name=name,
                    direction="minimize" if minimize else "maximize",
                    sampler=optuna.samplers.TPESampler(multivariate=True, constant_liar=True),
                    pruner=optuna.pruners.MedianPruner(n_startup_trials=5),
                    load_if_exists=True,
                )
            for trial in self._trials(TrialState.RUNNING):
                # A kill may come before the mark. In a shared storage, so may another machine's start.
                is_old = datetime.now() - (trial.datetime_start or datetime.min) > _UNMARKED
                if trial.user_attrs.get("owner", owner if is_old or isinstance(storage, Path) else None) == owner:
                    self.fail(optuna.Trial(self._study, trial._trial_id))
        except Exception as error:  # each database driver has errors of its own
            raise InputError(f"Cannot open the sweep's storage. {_cause(error)}") from None

    def _trials(self, *states: TrialState) -> list[FrozenTrial]:
        with _reaching():
            return self._study.get_trials(deepcopy=False, states=states or None)

    def check_source(self, digest: str) -> None:
        """Record the digest of the game's source, and refuse to add trials of another."""
        with _reaching():
            if _SOURCE not in self._study.user_attrs or not self._trials(TrialState.COMPLETE, TrialState.PRUNED):
                self._study.set_user_attr(_SOURCE, digest)
            recorded = self._study.user_attrs[_SOURCE]
        if recorded != digest:
            raise InputError(
                "The game's source has changed since this sweep began, so new trials could not be compared with its "
                "old ones. Undo the change, or begin anew with another --out, and another --storage if it has one."
            )

    def begin_at(self, point: Mapping[str, Any]) -> None:
        """Make this the first trial. What it leaves out is drawn."""
        if not self._trials():
            with _reaching():
                self._study.enqueue_trial(dict(point), skip_if_exists=True)

    def ask(self) -> tuple[optuna.Trial, dict[str, Any]]:
        with _reaching():
            trial = self._study.ask()
            trial.set_user_attr("owner", self._owner)
            for name, distribution in self._distributions.items():
                _suggest(trial, name, distribution)
            return trial, self.point_of(trial)

    def point_of(self, trial: optuna.Trial | FrozenTrial) -> dict[str, Any]:
        """Rounded, but never out of its range."""
        point = {name: trial.params[name] for name in self._distributions}
        for name, span in self._distributions.items():
            if isinstance(span, FloatDistribution):
                digits = _DIGITS + sum(span.high - span.low < abs(span.high) / 10**power for power in range(1, 13))
                point[name] = min(max(float(f"{point[name]:.{digits}g}"), span.low), span.high)
        return point

    def goes_on(self, trial: optuna.Trial, check: int, score: float) -> bool:
        with _reaching():
            trial.report(score, check)
            return not trial.should_prune()

    def finish(self, trial: optuna.Trial, score: Score | None) -> None:
        """Without a score, it was pruned."""
        with _reaching():
            if score is None:
                self._study.tell(trial, state=TrialState.PRUNED)
                return
            if math.isfinite(score.figure):
                trial.set_user_attr("figure", score.figure)
            trial.set_user_attr("basis", score.basis)
            self._study.tell(trial, score.adjusted)

    def fail(self, trial: optuna.Trial, reason: str = _CUT_SHORT) -> None:
        with _reaching():
            trial.set_user_attr("failure", reason[:2000])
            self._study.tell(trial, state=TrialState.FAIL)

    def counts(self) -> dict[str, int]:
        """Over all machines. A trial that was cut short does not count."""
        states = [each.state for each in self._trials() if each.user_attrs.get("failure") != _CUT_SHORT]
        names = {"complete": TrialState.COMPLETE, "pruned": TrialState.PRUNED, "failed": TrialState.FAIL}
        return {name: states.count(state) for name, state in names.items()}

    def ranking(self) -> list[FrozenTrial]:
        """The complete trials, the best first. Of equal scores, the one that learned sooner is better."""

        def merit(trial: FrozenTrial) -> tuple[float, float]:
            score = trial.value or 0.0
            return self._sign * score, self._sign * statistics.fmean([score, *trial.intermediate_values.values()])

        whole = [each for each in self._trials(TrialState.COMPLETE) if each.params.keys() >= self._distributions.keys()]
        return sorted(whole, key=merit, reverse=True)


def _open(storage: str | Path) -> BaseStorage:
    if isinstance(storage, Path):
        # The path stays out of the URL, in which Optuna and SQLAlchemy give a meaning to braces, % and ?.
        connect = functools.partial(sqlite3.connect, storage.absolute(), check_same_thread=False)
        return RDBStorage(f"sqlite:///{storage.name}", engine_kwargs={"creator": connect})
    if "://" in storage:
        url = storage.replace("{", "{{").replace("}", "}}")  # Optuna takes it for a format string
        return RDBStorage(url, engine_kwargs={"pool_pre_ping": True})
    path = str(Path(storage).expanduser())
    return JournalStorage(JournalFileBackend(path, JournalFileOpenLock(path)))


def _distribution(each: Range) -> BaseDistribution:
    if each.choices:
        return CategoricalDistribution(each.choices)
    if each.whole:
        return IntDistribution(int(each.low), int(each.high), each.log)
    return FloatDistribution(each.low, each.high, each.log)


def _suggest(trial: optuna.Trial, name: str, span: BaseDistribution) -> None:
    if isinstance(span, CategoricalDistribution):
        trial.suggest_categorical(name, span.choices)
    elif isinstance(span, IntDistribution):
        trial.suggest_int(name, span.low, span.high, log=span.log)
    elif isinstance(span, FloatDistribution):
        trial.suggest_float(name, span.low, span.high, log=span.log)


@contextlib.contextmanager
def _reaching() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise PlaymillError(
            f"The sweep's storage failed. {_cause(error)} The same command goes on from there."
        ) from None


def _cause(error: BaseException) -> str:
    while error.__cause__:
        error = error.__cause__
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0][:300].rstrip('.')}."
