"""Runs a sweep, in three phases.

1. The search runs trials until the budget is spent. The pruner stops those that do poorly.
2. The runoff trains the best few trials on more seeds, because one seed cannot tell a good setting from a lucky one.
   Its winner is written to `best.toml`.
3. The retest trains the winner and the starting settings on fresh seeds, for a comparison without selection bias.
"""

import contextlib
import copy
import functools
import logging
import math
import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from playmill.envs.sources import GameSource
from playmill.errors import InputError, PlaymillError
from playmill.evaluation.episodes import MAX_EPISODES
from playmill.evaluation.result import Evaluation
from playmill.experiments.compare import Comparison, GroupScores, compare_pairs, evaluation_notes
from playmill.experiments.metric import choose_metric
from playmill.experiments.sweep.checks import check_metric_exists, check_range_values, check_settings_have_effect
from playmill.experiments.sweep.search_space import SearchSpace, TrialSettings
from playmill.experiments.sweep.state import StoredPreset, SweepState, create_state, read_state
from playmill.experiments.sweep.study_name import study_name, upgrade_for
from playmill.experiments.sweep.trials import NO_OVERRIDES, TrialRunner
from playmill.experiments.sweep.workers import TaskResult, TrialTask, TrialWorkers
from playmill.runs.folder import MAX_SEEDS, RunFolder
from playmill.runs.source_digest import source_digest
from playmill.runs.stored_game import StoredGame, declared_directions
from playmill.training.config import NON_LEARNING_SETTINGS
from playmill.training.dump_config import as_toml, changed_game_settings, minimal_settings
from playmill.training.launch import RunPlan
from playmill.training.load_config import SWEEP_CONFIG, LayeredSettings, load_layers
from playmill.utils.extras import require
from playmill.utils.formatting import format_duration, format_number
from playmill.utils.resources import MAX_THREADS, available_cores
from playmill.utils.settings import check_ranges, flag_name, plain_values

if TYPE_CHECKING:
    from playmill.experiments.sweep.trial_store import CompleteTrial, TrialStore

_DEFAULT_MINUTES = 10.0
_SAVE_INTERVAL = 1.0  # seconds between saves of the time spent
_MAX_INITIAL_FAILURES = 20  # the sweep gives up if this many trials fail before any succeeds

# The search leaves time for the runoff and the retest.
_RESERVE_MARGIN = 1.5  # times their estimated duration
_MAX_RESERVE = 0.5  # of the budget

_MAX_FINALISTS = 6
_TRIALS_PER_FINALIST = 3
_RUNOFF_SEEDS = 3

# Each phase adds an offset to the starting seed, so that no two phases share a seed. The retest's offset is 0.
_SEARCH_SEED_OFFSET = MAX_SEEDS
_RUNOFF_SEED_OFFSET = 2**31

_log = logging.getLogger("playmill")


@dataclass(frozen=True)
class SweepBudget:
    """How much a sweep may spend. The fields are the arguments of `playmill.sweep` with the same names."""

    minutes: float | None
    trials: int | None
    jobs: int | None
    retest_seeds: int
    episodes: int | None

    def __post_init__(self) -> None:
        check_ranges(self, ["minutes", "trials"], 0, 10**9, above=True)
        check_ranges(self, ["jobs"], 1, MAX_THREADS)
        check_ranges(self, ["retest_seeds"], 0, MAX_SEEDS)
        check_ranges(self, ["episodes"], 1, MAX_EPISODES)

    @property
    def seconds(self) -> float:
        """The time limit, which is infinite if only a number of trials was given."""
        if self.minutes:
            return 60 * self.minutes
        return math.inf if self.trials else 60 * _DEFAULT_MINUTES

    @property
    def num_workers(self) -> int:
        return self.jobs or available_cores()


@dataclass(frozen=True)
class Sweep:
    """The result of `playmill.sweep`.

    Attributes:
        folder: The sweep's folder.
        config: The file with the winning settings, for `train --config`.
        settings: The winner's value of each setting that was searched, by flag name.
        trial: The number of the winning trial.
        score: That trial's mean of the metric. It is too optimistic, being the best of many; `retest` is unbiased.
        trials: How many trials are "complete", "pruned" and "failed".
        seconds: The time spent, over all restarts.
        retest: The comparison of the groups "start" and "tuned" on seeds that no trial used, unless it was skipped.
        metric: The name of the metric that the trials were ranked by.
        lower_is_better: The direction of that metric.
        basis: The episodes behind `score`, as in "100 episodes on 4 training levels".
    """

    folder: Path
    config: Path
    settings: dict[str, Any]
    trial: int
    score: float
    trials: dict[str, int]
    seconds: float
    retest: Comparison | None
    metric: str
    lower_is_better: bool
    basis: str

    def to_json(self) -> dict[str, Any]:
        """Return what `playmill sweep --json` prints."""
        return {
            **vars(self),
            "folder": str(self.folder),
            "config": str(self.config),
            "retest": self.retest.to_json() if self.retest else None,
        }


def run_sweep(
    source: GameSource,
    layers: LayeredSettings,
    module: type | None,
    *,
    space: SearchSpace,
    budget: SweepBudget,
    metric_name: str,
    lower_is_better: bool | None,
    preset: StoredPreset,
    out: Path | None,
    storage: str | None,
) -> Sweep:
    """Check a sweep's settings, start or resume it, and run it to its end.

    Args:
        source: The game.
        layers: The starting settings.
        module: The class of the user's own network, if they passed one.
        space: What to search.
        budget: When to stop, and how many trials to run at once.
        metric_name: What trials are scored by.
        lower_is_better: The metric's direction if the user gave one, or None for the game's own.
        preset: The preset within the starting settings, which a new sweep stores.
        out: The sweep's folder, or None for one under `runs/` that is named after the study.
        storage: A database URL or a journal file that machines share, or None for `study.db` in the folder.
    """
    require("A sweep", "optuna", "tomli_w")
    from playmill.experiments.sweep.trial_store import TrialStore

    start_time = time.monotonic()
    # What is chosen for the game is chosen once, so that it is the same in all trials and after a restart.
    stored = read_state(RunFolder(out)) if out else None
    automatic = stored.automatic if stored else dict(RunPlan.of(source, copy.deepcopy(layers), module).automatic)
    layers.add_below(automatic)
    start = RunPlan.of(source, copy.deepcopy(layers), module)
    check_metric_exists(metric_name, start)
    metric = choose_metric(metric_name, lower_is_better, lambda: declared_directions(start.loaded.spec))
    runner = TrialRunner(source, layers, module, metric, episodes=budget.episodes or start.config.eval_episodes)
    check_range_values(runner, space, start)
    if budget.jobs is None and start.loaded.spec.may_limit_copies and start.config.num_envs == 1:
        budget = replace(budget, jobs=1)  # the env may not allow a second copy of itself

    name = study_name(runner, space, start)
    if stored and (game_settings := upgrade_for(stored.study, runner, space, start)):
        layers.add({}, game_settings)
        start = RunPlan.of(source, copy.deepcopy(layers), module)
        name = stored.study
    folder = RunFolder(out or Path("runs", f"sweep-{name}"))
    state = read_state(folder)
    if state is None:
        check_settings_have_effect(runner, space, start)
        state = create_state(folder, name, preset, automatic)
    elif state.study != name:
        raise InputError(_describe_mismatch(folder, state, runner, space, start))
    else:
        state.check_config_unedited(folder)

    with folder.locked(), contextlib.closing(TrialWorkers(runner, budget.num_workers)) as workers:
        state.save(folder)
        store = TrialStore(storage or folder.path / "study.db", name, space.ranges, metric.lower_is_better, state.owner)
        store.check_source(source_digest(source))
        _log.info(f"Searching {', '.join(map(str, space.ranges))}.")
        _log.info(f"The sweep is in {folder.path}. If it is stopped, the same command resumes it.")
        clock_origin = start_time - state.seconds
        return _Sweeper(runner, space, budget, start, folder, state, store, workers, clock_origin).run()


def _describe_mismatch(
    folder: RunFolder, state: SweepState, runner: TrialRunner, space: SearchSpace, start: RunPlan
) -> str:
    """Return the error message for a folder whose stored sweep is not the one that the user now asks for."""
    opposite = replace(runner.metric, lower_is_better=not runner.metric.lower_is_better)
    if state.study == study_name(replace(runner, metric=opposite), space, start):
        direction = "lower" if opposite.lower_is_better else "higher"
        return (
            f"The sweep in {folder.path} has searched for a {direction} {opposite.name}. "
            f"Begin a new one with another --out, or resume it with --{direction}-is-better."
        )
    return (
        f"{folder.path} holds a sweep with another game, other ranges or other settings. "
        "Repeat that one's command, or give another --out."
    )


@dataclass
class _Sweeper:
    """Runs the three phases of a sweep whose folder and study are open."""

    runner: TrialRunner
    space: SearchSpace
    budget: SweepBudget
    start: RunPlan  # the game and the settings that the sweep starts from
    folder: RunFolder
    state: SweepState
    store: "TrialStore"
    workers: TrialWorkers
    clock_origin: float  # the `time.monotonic()` at which the sweep would have begun, had it never stopped

    def run(self) -> Sweep:
        self.store.enqueue_first(self.space.to_params(self._start_settings))
        self._search()

        finalists = self.store.best_trials(self._num_finalists(self.store.num_scored()) or 1)
        if not finalists:
            raise PlaymillError("No trial got a score, so there is no winner. Give it more time, or other ranges.")
        winner = self._runoff(finalists) if len(finalists) > 1 else finalists[0]
        overrides = self.space.to_overrides(winner.params, self._start_settings)
        self._write_config(overrides)

        retest = self._retest(winner.number, overrides) if self.budget.retest_seeds else None

        settings = {flag_name(name): value for name, value in overrides.training.items()}
        settings |= {f"game.{flag_name(name)}": value for name, value in overrides.game.items()}
        return Sweep(
            folder=self.folder.path,
            config=self.folder.path / SWEEP_CONFIG,
            settings=settings,
            trial=winner.number,
            score=winner.mean,
            trials=self.store.counts(),
            seconds=self._update_clock(),
            retest=retest,
            metric=self.runner.metric.name,
            lower_is_better=self.runner.metric.lower_is_better,
            basis=winner.basis,
        )

    def _search(self) -> None:
        """Keep the workers busy with trials until the time or the number of trials is used up."""
        counts = self.store.counts()
        durations = []
        while True:
            num_ended = sum(counts.values())
            is_out_of_time = self._is_out_of_time(counts["complete"])
            # Even with no time left, start one trial, and cancel running trials only after one has completed.
            if is_out_of_time and counts["complete"]:
                for trial_number in self.workers.cancel_running():
                    self.store.tell_interrupted(trial_number)
            num_trials = num_ended + self.workers.num_running
            wants_trial = num_trials == 0 if is_out_of_time else num_trials < (self.budget.trials or math.inf)
            if wants_trial and self.workers.has_room:
                self._start_trial()
                continue
            if not self.workers.num_running:
                return

            for trial_number, result, seconds in self.workers.poll(_SAVE_INTERVAL):
                self._end_trial(trial_number, result)
                if result.score is not None:
                    durations.append(seconds)
                    self.state.trial_seconds = statistics.median(durations)
                counts = self.store.counts()
                all_failed = counts["failed"] == sum(counts.values())
                if all_failed and counts["failed"] >= _MAX_INITIAL_FAILURES:
                    raise PlaymillError(f"All {counts['failed']} trials have failed. The last one: {result.error}")

    def _start_trial(self) -> None:
        trial_number, params = self.store.ask()
        overrides = self.space.to_overrides(params, self._start_settings)
        task = self._task(overrides, _SEARCH_SEED_OFFSET + trial_number)
        self.workers.submit(trial_number, task, functools.partial(self.store.should_prune, trial_number))

    def _end_trial(self, trial_number: int, result: TaskResult) -> None:
        """Store how a trial ended, and log a line about it."""
        if result.error is not None:
            self.store.tell_failed(trial_number, result.error)
            outcome = f"failed: {result.error}"
        elif result.score is None:
            self.store.tell_pruned(trial_number)
            outcome = "pruned"
        else:
            self.store.tell_complete(trial_number, result.score)
            outcome = f"{self.runner.metric.name} {format_number(result.score.mean)}"
            if round(result.score.unfinished, 2):
                outcome += f" ({result.score.unfinished:.0%} unfinished)"
            best = self.store.best_trials(1)
            if best and best[0].number == trial_number:
                outcome += ", the best so far: " + " ".join(f"{name}={value}" for name, value in best[0].params.items())
        _log.info(f"{format_duration(self._update_clock())}  trial {trial_number}  {outcome}")

    def _is_out_of_time(self, num_complete: int) -> bool:
        """Return whether the search must stop, so that the runoff and the retest still fit into the budget."""
        num_runs = _RUNOFF_SEEDS * self._num_finalists(num_complete) + 2 * self.budget.retest_seeds
        runs_per_worker = math.ceil(num_runs / self.budget.num_workers)
        reserve = min(_RESERVE_MARGIN * runs_per_worker * self.state.trial_seconds, _MAX_RESERVE * self.budget.seconds)
        return self._update_clock() >= self.budget.seconds - reserve

    def _num_finalists(self, num_complete: int) -> int:
        """Return how many trials enter the runoff, which is 0 if there are too few or the retest is switched off."""
        num_finalists = min(num_complete // _TRIALS_PER_FINALIST, _MAX_FINALISTS)
        return num_finalists if num_finalists > 1 and self.budget.retest_seeds else 0

    def _runoff(self, finalists: Sequence["CompleteTrial"]) -> "CompleteTrial":
        """Return the finalist with the best mean on a few more seeds. One that fails on any of them comes last."""
        by_number = {trial.number: trial for trial in finalists}
        if sorted(self.state.finalists) == sorted(by_number):  # the runoff was finished before a restart
            return by_number[self.state.finalists[0]]

        _log.info(f"Training the best {len(finalists)} trials on {_RUNOFF_SEEDS} more seeds each.")
        tasks = {}
        for trial in finalists:
            overrides = self.space.to_overrides(trial.params, self._start_settings)
            for index in range(_RUNOFF_SEEDS):
                tasks[trial.number, index] = self._task(overrides, _RUNOFF_SEED_OFFSET + index)

        sign = 1 if self.runner.metric.lower_is_better else -1
        losses = dict.fromkeys(by_number, 0.0)
        for (trial_number, _), result in zip(tasks, self._run_tasks(list(tasks.values())), strict=True):
            losses[trial_number] += sign * result.score.value if result.score else math.inf
        self.state.finalists = sorted(losses, key=lambda trial_number: losses[trial_number])
        self.state.save(self.folder)
        return by_number[self.state.finalists[0]]

    def _write_config(self, overrides: TrialSettings) -> None:
        """Write `best.toml`, which gives `train --config` the winner's settings with or without the default preset."""
        source = self.runner.source
        plan = self.runner.plan(overrides)

        def default_preset() -> LayeredSettings:
            return load_layers(source, "default", None)

        is_python = plan.loaded.spec.steps_in_python
        training = minimal_settings(plan.config, is_python, LayeredSettings, default_preset) | overrides.training
        training = {name: value for name, value in training.items() if name not in NON_LEARNING_SETTINGS}
        training = {"auto_settings": False, **training}

        # A game setting at its default is written too if the user, the search or the preset sets it.
        arguments = StoredGame.of(plan.loaded).arguments()
        explicit = {*self.runner.layers.game, *overrides.game, *default_preset().game}
        game = changed_game_settings(arguments, source)
        game |= {name: value for name, value in arguments.items() if name in explicit}

        self.state.write_config(self.folder, as_toml(training, game).encode())

    def _retest(self, winner_number: int, winner_overrides: TrialSettings) -> Comparison:
        """Train the starting settings and the winner on the same fresh seeds, and compare them."""
        num_seeds = self.budget.retest_seeds
        _log.info(f"Training trial {winner_number} and the starting settings on {num_seeds} fresh seeds each.")
        tasks = {}
        for index in range(num_seeds):
            seed = self.start.config.seed + index
            start_folder = self.folder.path / "start" / f"seed-{seed}"
            tuned_folder = self.folder.path / f"trial-{winner_number}" / f"seed-{seed}"
            tasks["start", seed] = self._task(NO_OVERRIDES, index, start_folder)
            tasks["tuned", seed] = self._task(winner_overrides, index, tuned_folder)

        notes = []
        evaluations: dict[str, dict[int, Evaluation]] = {"start": {}, "tuned": {}}
        for (name, seed), result in zip(tasks, self._run_tasks(list(tasks.values())), strict=True):
            if result.score is None:
                notes.append(f"Seed {seed} of {name} has no score: {result.error}")
            elif not math.isfinite(result.score.mean):
                notes.append(f"Seed {seed} of {name} has no score: it finished no episode")
            else:
                evaluations[name][seed] = result.score.evaluation

        metric = self.runner.metric
        groups = []
        for name, by_seed in evaluations.items():
            if by_seed:
                folders = {seed: str(tasks[name, seed].out) for seed in by_seed}
                groups.append(GroupScores.from_evaluations(name, by_seed, metric, folders))
                notes += evaluation_notes(name, list(by_seed.values()))

        pairs = compare_pairs(groups, metric.lower_is_better)
        for index, pair in enumerate(pairs):
            # If some of the winner's runs failed, the remaining ones make it look better than it is.
            if pair.winner is not None and len(evaluations[pair.winner]) < num_seeds:
                pairs[index] = pair.without_winner(f"Some runs of {pair.winner} failed.")
        return Comparison(metric.name, metric.lower_is_better, groups, pairs, notes=list(dict.fromkeys(notes)))

    @functools.cached_property
    def _start_settings(self) -> TrialSettings:
        return TrialSettings(plain_values(self.start.config), StoredGame.of(self.start.loaded).settings)

    def _task(self, overrides: TrialSettings, seed_offset: int, out: Path | None = None) -> TrialTask:
        """Return a task that trains with `overrides`, on a seed of its own and one worker's share of the cores."""
        config = self.start.config
        threads = config.threads or max(1, available_cores() // self.budget.num_workers)
        training = overrides.training | {"seed": config.seed + seed_offset, "threads": threads}
        return TrialTask(TrialSettings(training, overrides.game), out)

    def _run_tasks(self, tasks: Sequence[TrialTask]) -> list[TaskResult]:
        """Run all tasks without pruning, and return their results in the same order."""
        results: dict[int, TaskResult] = {}
        num_submitted = 0
        while len(results) < len(tasks):
            while num_submitted < len(tasks) and self.workers.has_room:
                self.workers.submit(num_submitted, tasks[num_submitted])
                num_submitted += 1
            for index, result, _ in self.workers.poll(_SAVE_INTERVAL):
                results[index] = result
            self._update_clock()
        return [results[index] for index in range(len(tasks))]

    def _update_clock(self) -> float:
        """Return the seconds spent over all restarts, and save them now and then."""
        seconds = time.monotonic() - self.clock_origin
        if seconds > self.state.seconds + _SAVE_INTERVAL:
            self.state.seconds = seconds
            self.state.save(self.folder)
        return seconds
