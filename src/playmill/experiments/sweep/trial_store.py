"""A sweep's Optuna study: the sampler, the pruner, and the storage of trials, which several machines may share.

This is the only module that imports Optuna.
"""

import contextlib
import functools
import math
import sqlite3
import statistics
import warnings
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.storages import BaseStorage, JournalStorage, RDBStorage
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock
from optuna.trial import FrozenTrial, TrialState

from playmill.errors import InputError, PlaymillError
from playmill.experiments.sweep.search_space import Params, SearchRange
from playmill.experiments.sweep.trials import TrialScore
from playmill.runs.source_digest import BUILT_IN
from playmill.utils.files import check_replaceable

# The keys of the user attributes, which are part of the stored format.
_SOURCE_ATTR = "source_sha256"  # of the study
_OWNER_ATTR = "owner"
_MEAN_ATTR = "figure"
_BASIS_ATTR = "basis"
_ERROR_ATTR = "failure"

# An interrupted trial is stored as failed, either without an error or, by version 0.1.0, with this one.
_INTERRUPTED = "cut short"

_JOURNAL_SIGNATURE = rb'\A\{"op_code":'
_MAX_OWNERLESS_AGE = timedelta(days=2)  # more than the clocks of any two time zones differ
_SIGNIFICANT_DIGITS = 3  # of a sampled float; more would be noise
_MAX_EXTRA_DIGITS = 12
_MAX_ERROR_LENGTH = 2000
_MAX_CAUSE_LENGTH = 300
_STARTUP_TRIALS = 5  # complete trials before the pruner starts


class CompleteTrial(NamedTuple):
    """A trial that trained to its end. See `TrialScore` for its `mean` and `basis`."""

    number: int
    params: Params
    mean: float
    basis: str


class TrialStore:
    """Asks Optuna for trials and tells it their outcomes. Callers refer to a trial by its number."""

    def __init__(
        self, storage: str | Path, study_name: str, ranges: Sequence[SearchRange], minimize: bool, owner: str
    ) -> None:
        """Create the study or open the stored one, and close the trials that a killed sweep left running.

        Args:
            storage: The sweep's own SQLite file as a `Path`. For a shared storage, a database URL or the name of a
                journal file as a `str`.
            study_name: The name of the study in that storage.
            ranges: What to search.
            minimize: Whether a lower value is better.
            owner: The id of the sweep's folder, which tells its trials from those of other machines.
        """
        self._owner = owner
        self._minimize = minimize
        self._distributions = {each.name: _to_distribution(each) for each in ranges}
        self._running: dict[int, optuna.Trial] = {}
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        if isinstance(storage, str) and "://" not in storage:
            check_replaceable(Path(storage).expanduser(), _JOURNAL_SIGNATURE)
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
                self._study = optuna.create_study(
                    storage=_open_storage(storage),
                    study_name=study_name,
                    direction="minimize" if minimize else "maximize",
                    # The constant liar keeps parallel trials from sampling the same region.
                    sampler=optuna.samplers.TPESampler(multivariate=True, constant_liar=True),
                    pruner=optuna.pruners.MedianPruner(n_startup_trials=_STARTUP_TRIALS),
                    load_if_exists=True,
                )
            for trial in self._trials(TrialState.RUNNING):
                if self._is_abandoned(trial, is_shared=isinstance(storage, str)):
                    self.tell_interrupted(trial.number)
        except Exception as error:  # each database driver has errors of its own
            raise InputError(f"Cannot open the sweep's storage. {_root_cause(error)}") from None

    def check_source(self, digest: str) -> None:
        """Record the digest of the game's source, and refuse to go on if earlier trials had another source."""
        if digest == BUILT_IN:  # the game's version is part of the study's name
            return
        with _storage_errors():
            has_scores = bool(self._trials(TrialState.COMPLETE, TrialState.PRUNED))
            if _SOURCE_ATTR not in self._study.user_attrs or not has_scores:
                self._study.set_user_attr(_SOURCE_ATTR, digest)
            recorded = self._study.user_attrs[_SOURCE_ATTR]
        if recorded != digest:
            raise InputError(
                "The game's source has changed since this sweep began, so new trials could not be compared with its "
                "old ones. Undo the change, or begin anew with another --out, and another --storage if it has one."
            )

    def enqueue_first(self, params: Params) -> None:
        """Make `params` the first trial of a new study. The sampler chooses any that are missing."""
        if not self._trials():
            with _storage_errors():
                self._study.enqueue_trial(params, skip_if_exists=True)

    def ask(self) -> tuple[int, Params]:
        """Start a trial, and return its number and its params."""
        with _storage_errors():
            trial = self._study.ask(self._distributions)
            trial.set_user_attr(_OWNER_ATTR, self._owner)
        self._running[trial.number] = trial
        return trial.number, self._rounded(trial.params)

    def should_prune(self, number: int, step: int, value: float) -> bool:
        """Report a running trial's intermediate value, and return the pruner's decision."""
        with _storage_errors():
            self._running[number].report(value, step)
            return self._running[number].should_prune()

    def tell_complete(self, number: int, score: TrialScore) -> None:
        trial = self._running.pop(number)
        with _storage_errors():
            if math.isfinite(score.mean):
                trial.set_user_attr(_MEAN_ATTR, score.mean)
            trial.set_user_attr(_BASIS_ATTR, score.basis)
            self._study.tell(trial, score.value)

    def tell_pruned(self, number: int) -> None:
        with _storage_errors():
            self._study.tell(self._running.pop(number), state=TrialState.PRUNED)

    def tell_failed(self, number: int, error: str) -> None:
        trial = self._running.pop(number)
        with _storage_errors():
            trial.set_user_attr(_ERROR_ATTR, error[:_MAX_ERROR_LENGTH])
            self._study.tell(trial, state=TrialState.FAIL)

    def tell_interrupted(self, number: int) -> None:
        """Close a trial that was stopped through no fault of its settings. It does not count as a failure."""
        self._running.pop(number, None)
        with _storage_errors():
            self._study.tell(number, state=TrialState.FAIL, skip_if_finished=True)

    def counts(self) -> dict[str, int]:
        """Return how many trials are "complete", "pruned" and "failed", on all machines together."""
        errors = [trial.user_attrs.get(_ERROR_ATTR, _INTERRUPTED) for trial in self._trials(TrialState.FAIL)]
        return {
            "complete": len(self._trials(TrialState.COMPLETE)),
            "pruned": len(self._trials(TrialState.PRUNED)),
            "failed": len(errors) - errors.count(_INTERRUPTED),
        }

    def best_trials(self, limit: int) -> list[CompleteTrial]:
        """Return up to `limit` complete trials with a finite value, the best first.

        A tie goes to the trial with the better intermediate values, which is the one that learned sooner.
        """
        sign = 1 if self._minimize else -1

        def sort_key(trial: FrozenTrial) -> tuple[float, float]:
            final = trial.values[0]
            return sign * final, sign * statistics.fmean([final, *trial.intermediate_values.values()])

        return [
            CompleteTrial(
                number=trial.number,
                params=self._rounded(trial.params),
                mean=trial.user_attrs.get(_MEAN_ATTR, trial.values[0]),
                basis=trial.user_attrs.get(_BASIS_ATTR, ""),
            )
            for trial in sorted(self._scored_trials(), key=sort_key)[:limit]
        ]

    def num_scored(self) -> int:
        """Return how many trials `best_trials` chooses from."""
        return len(self._scored_trials())

    def _scored_trials(self) -> list[FrozenTrial]:
        """Return the complete trials that have a finite value, and a param for every range."""
        return [
            trial
            for trial in self._trials(TrialState.COMPLETE)
            if math.isfinite(trial.values[0]) and trial.params.keys() >= self._distributions.keys()
        ]

    def _trials(self, *states: TrialState) -> list[FrozenTrial]:
        """Return the trials in any of the given states, or all trials if none is given."""
        with _storage_errors():
            return self._study.get_trials(deepcopy=False, states=states or None)

    def _is_abandoned(self, trial: FrozenTrial, is_shared: bool) -> bool:
        """Return whether a trial that is stored as running was left behind by an earlier start of this sweep."""
        if _OWNER_ATTR in trial.user_attrs:
            return bool(trial.user_attrs[_OWNER_ATTR] == self._owner)
        # The trial has no owner because its sweep was killed before setting one, or, in a shared storage, because
        # another machine has only just created it.
        age = datetime.now() - (trial.datetime_start or datetime.min)
        return not is_shared or age > _MAX_OWNERLESS_AGE

    def _rounded(self, params: Params) -> Params:
        """Return the params with each float rounded, so that the winning settings are short enough to type."""
        rounded = {}
        for name, distribution in self._distributions.items():
            if isinstance(distribution, FloatDistribution):
                rounded[name] = _round_within(params[name], distribution)
            else:
                rounded[name] = params[name]
        return rounded


def _round_within(value: float, distribution: FloatDistribution) -> float:
    """Round a value to a few digits without leaving its interval. A narrow one, like 0.99..0.999, gets more digits."""
    low = distribution.low
    high = distribution.high
    extra_digits = sum(high - low < abs(high) / 10**power for power in range(1, _MAX_EXTRA_DIGITS + 1))
    return min(max(float(f"{value:.{_SIGNIFICANT_DIGITS + extra_digits}g}"), low), high)


def _to_distribution(search_range: SearchRange) -> BaseDistribution:
    if search_range.choices:
        return CategoricalDistribution(search_range.choices)
    if search_range.is_integer:
        return IntDistribution(int(search_range.low), int(search_range.high), search_range.log)
    return FloatDistribution(search_range.low, search_range.high, search_range.log)


def _open_storage(storage: str | Path) -> BaseStorage:
    if isinstance(storage, Path):
        # The path stays out of the URL, in which Optuna and SQLAlchemy give a meaning to braces, % and ?.
        connect = functools.partial(sqlite3.connect, storage.absolute(), check_same_thread=False)
        return RDBStorage(f"sqlite:///{storage.name}", engine_kwargs={"creator": connect})
    if "://" in storage:
        url = storage.replace("{", "{{").replace("}", "}}")  # Optuna treats the URL as a format string
        return RDBStorage(url, engine_kwargs={"pool_pre_ping": True})
    path = str(Path(storage).expanduser())
    return JournalStorage(JournalFileBackend(path, JournalFileOpenLock(path)))


@contextlib.contextmanager
def _storage_errors() -> Iterator[None]:
    """Turn whatever a storage raises into a `PlaymillError` that tells the user how to go on."""
    try:
        yield
    except PlaymillError:
        raise
    except Exception as error:
        raise PlaymillError(
            f"The sweep's storage failed. {_root_cause(error)} Run the same command again to resume the sweep."
        ) from None


def _root_cause(error: BaseException) -> str:
    """Return the first line of the innermost exception, which is the database driver's, as a sentence."""
    while error.__cause__:
        error = error.__cause__
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line[:_MAX_CAUSE_LENGTH].rstrip('.')}."
