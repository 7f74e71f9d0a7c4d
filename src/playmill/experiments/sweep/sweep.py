"""Runs trials until the budget is spent, re-tests the winner on fresh seeds, and writes it as a config file."""

import contextlib
import hashlib
import json
import logging
import math
import re
import statistics
import time
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from playmill.envs.python.game import PythonGame
from playmill.errors import InputError, PlaymillError
from playmill.evaluation.episodes import MAX_EPISODES
from playmill.evaluation.evaluate import Evaluation
from playmill.experiments.compare import Comparison, Standing, evaluation_notes, judge_pairs
from playmill.experiments.metric import choose_metric
from playmill.experiments.sweep.checks import check_effects, check_ranges_and_metric
from playmill.experiments.sweep.ranges import Space
from playmill.experiments.sweep.state import Preset, State, open_state, stored_state
from playmill.experiments.sweep.trials import Bench, Changes, Retest, Score, Trial
from playmill.experiments.sweep.workers import Crew
from playmill.jit.jobs import MAX_THREADS, available_cores
from playmill.runs.folder import MAX_SEEDS, RunFolder
from playmill.runs.source_digest import source_digest
from playmill.runs.stored_game import StoredGame, declared_directions
from playmill.training.config import NON_LEARNING_SETTINGS, Config
from playmill.training.dump_config import as_toml, changed_game_settings, minimal_settings
from playmill.training.launch import Plan
from playmill.training.load_config import SWEEP_CONFIG, LayeredSettings, load_layers
from playmill.utils.extras import require
from playmill.utils.formatting import format_duration, format_number
from playmill.utils.settings import check_ranges, flag_name, plain_values

if TYPE_CHECKING:
    from playmill.experiments.sweep.trial_store import Ledger

_DEFAULT_MINUTES = 10.0
_MAX_RESERVED = 0.5  # of the budget, for the run-off and the re-test
_HOPELESS = 20  # failures, if no trial has ever got further
_SAVE_SECONDS = 1.0
_MAX_FINALISTS, _TRIALS_PER_FINALIST, _RUN_OFF_SEEDS = 6, 3, 3

_log = logging.getLogger("playmill")


@dataclass(frozen=True)
class Budget:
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
        return 60 * (self.minutes or (math.inf if self.trials else _DEFAULT_MINUTES))

    @property
    def workers(self) -> int:
        return self.jobs or available_cores()


@dataclass(frozen=True)
class Sweep:
    folder: Path
    config: Path
    """The winner, for `train --config`."""
    settings: dict[str, Any]
    """Its values of what was searched."""
    trial: int
    score: float
    """As the best of many it is flattered by luck, which the re-test is not."""
    trials: dict[str, int]
    """How many are complete, pruned and failed."""
    seconds: float
    retest: Comparison | None
    """The groups "start" and "tuned", on seeds that no trial used."""
    metric: str
    lower_is_better: bool
    basis: str
    """What the score rests on, as in "100 episodes on 4 training levels"."""

    def to_json(self) -> dict[str, Any]:
        paths = {"folder": str(self.folder), "config": str(self.config)}
        return {**vars(self), **paths, "retest": self.retest and self.retest.to_json()}


def run_sweep(
    bench: Bench,
    lower_is_better: bool | None,
    space: Space,
    budget: Budget,
    preset: Preset,
    out: Path | None,
    storage: str | None,
) -> Sweep:
    """`lower_is_better` is what the user says of the bench's metric, if anything."""
    require("A sweep", "optuna", "tomli_w")
    from playmill.experiments.sweep.trial_store import Ledger

    started, start = time.monotonic(), bench.plan()
    check_ranges_and_metric(bench, space, start)
    metric = choose_metric(bench.metric.name, lower_is_better, lambda: declared_directions(start.loaded.game))
    bench = replace(bench, metric=metric, episodes=budget.episodes or start.config.eval_episodes)
    if budget.jobs is None and isinstance(start.loaded.game, PythonGame) and start.config.num_envs == 1:
        budget = replace(budget, jobs=1)  # the env may allow no second copy
    study = _study_name(bench, space, start)
    folder = RunFolder(out or Path("runs", f"sweep-{study}"))
    stored = stored_state(folder)
    if stored is None:
        check_effects(bench, space, start)
    else:
        _check_direction(stored, bench, space, start)
    state = open_state(folder, study, preset)
    with folder.locked(), contextlib.closing(Crew(bench, budget.workers)) as crew:
        state.save(folder)
        ledger = Ledger(storage or folder.path / "study.db", study, space.ranges, metric.lower_is_better, state.owner)
        ledger.check_source(source_digest(bench.source))
        _log.info(f"Searching {', '.join(f'{each.name}={each}' for each in space.ranges)}.")
        _log.info(f"The sweep is in {folder.path}. If it is stopped, the same command goes on with it.")
        return _Sweeper(bench, space, budget, start, folder, state, ledger, crew, started - state.seconds).complete()


def _check_direction(stored: State, bench: Bench, space: Space, start: Plan) -> None:
    opposite = replace(bench.metric, lower_is_better=not bench.metric.lower_is_better)
    if stored.study == _study_name(replace(bench, metric=opposite), space, start):
        way = "lower" if opposite.lower_is_better else "higher"
        raise InputError(
            f"The sweep in this folder has taken a {way} {opposite.name} for the better one, and chose its trials so. "
            f"Begin a new one with another --out, or go on in that direction with --{way}-is-better."
        )


def _study_name(bench: Bench, space: Space, start: Plan) -> str:
    """The same on every machine that runs the same search, and different for any other."""
    game, name = StoredGame.of(start.loaded), bench.source.name.rpartition(":")[2]
    usual = plain_values(Config())  # left out, so that a new setting does not rename the sweeps that are stored
    training = {k: v for k, v in plain_values(start.config).items() if k not in NON_LEARNING_SETTINGS and v != usual[k]}
    training["architecture"] = start.config.architecture.rpartition(":")[2]
    searched = sorted(map(repr, space.ranges))
    settings = _naming_settings(bench.source.settings_type, game)
    question = [game.version, settings | game.literals | game.files, training, searched]
    text = json.dumps([*question, bench.metric.name, bench.metric.lower_is_better, bench.episodes], sort_keys=True)
    return f"{re.sub(r'[^A-Za-z0-9_.]+', '-', name)[-60:]}-{hashlib.sha256(text.encode()).hexdigest()[:8]}"


def _naming_settings(kind: type[Any], game: StoredGame) -> dict[str, Any]:
    """Leaves out settings that the game gained later, if a sweep stored without them played the same game."""
    added = {each.name: each.default for each in fields(kind) if each.metadata.get("added_later")}
    older = {name: value for name, value in game.settings.items() if name not in added}
    meant = added | (kind.upgrade(older, game.version) if hasattr(kind, "upgrade") else older)
    return older if meant == game.settings else game.settings


@dataclass
class _Sweeper:
    bench: Bench
    space: Space
    budget: Budget
    start: Plan
    folder: RunFolder
    state: State
    ledger: "Ledger"
    crew: Crew
    origin: float  # when it would have begun, had it never stopped

    def complete(self) -> Sweep:
        self.ledger.begin_at(
            self.space.point_near(plain_values(self.start.config), StoredGame.of(self.start.loaded).settings)
        )
        self._search()
        if not (ranking := [each for each in self.ledger.ranking() if math.isfinite(each.value or 0)]):
            raise PlaymillError("No trial got a score, so there is no winner. Give it more time, or other ranges.")
        best = self._run_off(ranking[: max(self._finalists(len(ranking)), 1)])
        point = self.ledger.point_of(best)
        training, game = self._settings(point)
        self._write_config((training, game))
        retest = self._retest(best.number, (training, game))
        settings = {flag_name(k): v for k, v in training.items()} | {f"game.{flag_name(k)}": v for k, v in game.items()}
        return Sweep(
            folder=self.folder.path,
            config=self.folder.path / SWEEP_CONFIG,
            settings=settings,
            trial=best.number,
            score=best.user_attrs.get("figure", best.value),
            trials=self.ledger.counts(),
            seconds=self._tick(),
            retest=retest,
            metric=self.bench.metric.name,
            lower_is_better=self.bench.metric.lower_is_better,
            basis=best.user_attrs.get("basis", ""),
        )

    def _settings(self, point: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        return self.space.settings(point, plain_values(self.start.config), StoredGame.of(self.start.loaded).settings)

    def _seeded(self, changes: Changes, seed: int) -> Changes:
        """Trials side by side share the cores."""
        threads = self.start.config.threads or max(1, available_cores() // self.budget.workers)
        return {**changes[0], "seed": self.start.config.seed + seed, "threads": threads}, changes[1]

    def _tick(self) -> float:
        """The seconds spent, over all restarts."""
        if (spent := time.monotonic() - self.origin) > self.state.seconds + _SAVE_SECONDS:
            self.state.seconds = spent
            self.state.save(self.folder)
        return spent

    def _finalists(self, complete: int) -> int:
        count = min(complete // _TRIALS_PER_FINALIST, _MAX_FINALISTS)
        return count if count > 1 and self.budget.retest_seeds else 0

    def _run_off(self, finalists: list[Any]) -> Any:
        """One seed cannot tell a reliable setting from a lucky one, so the leaders train on a few more."""
        by_number = {each.number: each for each in finalists}
        if len(finalists) > 1 and sorted(self.state.finalists) != sorted(by_number):
            _log.info(f"Training the best {len(finalists)} trials on {_RUN_OFF_SEEDS} more seeds each.")
            jobs: dict[tuple[Any, int], Trial | Retest] = {
                (each.number, seed): Trial(self._seeded(self._settings(self.ledger.point_of(each)), 2**31 + seed))
                for each in finalists
                for seed in range(_RUN_OFF_SEEDS)
            }
            losses = dict.fromkeys(by_number, 0.0)
            sign = 1 if self.bench.metric.lower_is_better else -1
            for (trial, _), outcome in self._run_all(jobs):
                losses[trial] += sign * outcome.adjusted if isinstance(outcome, Score) else math.inf
            self.state.finalists = sorted(losses, key=losses.__getitem__)
            self.state.save(self.folder)
        return by_number[self.state.finalists[0]] if len(finalists) > 1 else finalists[0]

    def _time_is_up(self, complete: int) -> bool:
        runs = 2 * self.budget.retest_seeds + _RUN_OFF_SEEDS * self._finalists(complete)
        waves = math.ceil(runs / self.budget.workers)
        reserved = min(1.5 * waves * self.state.trial_seconds, _MAX_RESERVED * self.budget.seconds)
        return self._tick() >= self.budget.seconds - reserved

    def _search(self) -> None:
        ledger, crew, counts, lengths = self.ledger, self.crew, self.ledger.counts(), list[float]()
        while True:
            is_late = self._time_is_up(counts["complete"])
            if is_late and counts["complete"]:  # until then, those under way may finish
                for worker in crew.busy:
                    ledger.fail(worker.task)
                    crew.dismiss(worker)
            wanted = (self.budget.trials or math.inf) - sum(counts.values())
            if crew.has_room and len(crew.busy) < wanted and not (is_late and (crew.busy or any(counts.values()))):
                trial, point = ledger.ask()
                crew.give(trial, Trial(self._seeded(self._settings(point), MAX_SEEDS + trial.number)))
                continue
            if not crew.busy:
                return
            for worker, trial, news in crew.listen(_SAVE_SECONDS):
                if news.kind == "check":
                    worker.send(ledger.goes_on(trial, *news.value))
                    continue
                if news.kind == "failed":
                    ledger.fail(trial, news.value)
                else:
                    ledger.finish(trial, news.value)
                    if news.value is not None:
                        lengths.append(time.monotonic() - worker.started)
                        self.state.trial_seconds = statistics.median(lengths)
                counts = ledger.counts()
                self._say(trial, news.kind, news.value)
                if counts["failed"] >= _HOPELESS and news.kind == "failed" and sum(counts.values()) == counts["failed"]:
                    raise PlaymillError(f"All {counts['failed']} trials have failed. The last one: {news.value}")

    def _say(self, trial: Any, kind: str, value: Any) -> None:
        if kind == "failed":
            fate = f"failed: {value}"
        elif value is None:
            fate = "pruned"
        else:
            fate = f"{self.bench.metric.name} {format_number(value.figure)}"
            fate += f" ({value.unfinished:.0%} unfinished)" if round(value.unfinished, 2) else ""
        best = next(iter(self.ledger.ranking()), None)
        if best and best.number == trial.number:
            fate += ", the best so far: " + " ".join(f"{k}={v}" for k, v in self.ledger.point_of(best).items())
        _log.info(f"{format_duration(self._tick())}  trial {trial.number}  {fate}")

    def _write_config(self, changes: Changes) -> None:
        plan, source = self.bench.plan(changes), self.bench.source
        is_python = isinstance(plan.loaded.game, PythonGame)
        starts = (LayeredSettings, lambda: load_layers(source, "default", None))
        training = minimal_settings(plan.config, is_python, *starts) | dict(changes[0])
        settings = StoredGame.of(plan.loaded).arguments()
        named = {*self.bench.layers.game, *changes[1], *starts[1]().game}
        game = changed_game_settings(settings, source) | {name: settings[name] for name in settings if name in named}
        kept = {name: value for name, value in training.items() if name not in NON_LEARNING_SETTINGS}
        self.state.write_config(self.folder, as_toml(kept, game).encode())

    def _retest(self, winner: int, changes: Changes) -> Comparison | None:
        if not (count := self.budget.retest_seeds):
            return None
        _log.info(f"Training trial {winner} and the starting settings on {count} fresh seeds each.")
        sides: dict[str, tuple[Changes, str]] = {"start": (({}, {}), "start"), "tuned": (changes, f"trial-{winner}")}
        first = self.start.config.seed
        finals = {name: dict[int, Evaluation]() for name in sides}
        jobs: dict[tuple[Any, int], Any] = {
            (name, first + seed): Retest(self._seeded(side, seed), self.folder.path / place / f"seed-{first + seed}")
            for seed in range(count)
            for name, (side, place) in sides.items()
        }
        notes = []
        for (name, seed), outcome in self._run_all(jobs):
            if isinstance(outcome, str):
                notes.append(f"Seed {seed} of {name} has no score: {outcome}")
            elif not math.isfinite(outcome.figure):
                notes.append(f"Seed {seed} of {name} has no score: it finished no episode")
            else:
                finals[name][seed] = outcome.evaluation
        metric = self.bench.metric
        standings = []
        for name, own in finals.items():
            runs = {seed: str(jobs[name, seed].out) for seed in sorted(own)}
            notes += evaluation_notes(name, list(own.values()))
            if own:
                standings.append(Standing.of_evaluations(name, dict(sorted(own.items())), metric, runs))
        pairs = judge_pairs(standings, metric.lower_is_better)
        for name, own in finals.items():
            if len(own) < count:  # the seeds that are left would flatter it
                reason = f"Some runs of {name} failed."
                pairs = [replace(pair, winner=None, reason=reason) if pair.winner == name else pair for pair in pairs]
        return Comparison(metric.name, metric.lower_is_better, standings, pairs, notes=list(dict.fromkeys(notes)))

    def _run_all(self, jobs: dict[tuple[Any, int], Trial | Retest]) -> Iterator[tuple[tuple[Any, int], Score | str]]:
        """Each job's score as it ends, or why it failed."""
        waiting = list(jobs)
        while waiting or self.crew.busy:
            while waiting and self.crew.has_room:
                self.crew.give(waiting[0], jobs[waiting.pop(0)])
            for worker, task, news in self.crew.listen(_SAVE_SECONDS):
                if news.kind == "check":
                    worker.send(True)
                    continue
                yield task, news.value
            self._tick()
