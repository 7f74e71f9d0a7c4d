"""The library's functions over several runs, which `playmill` exports."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from playmill.envs.sources import GameLike, find_game
from playmill.envs.vec_env import DEFAULT_ENV_TIMEOUT, Runtime
from playmill.errors import InputError
from playmill.evaluation.episodes import MAX_EPISODES
from playmill.experiments.collection import collect_runs
from playmill.experiments.compare import Comparison, compare_runs
from playmill.experiments.metric import Metric, asked_direction, choose_metric, figure_of
from playmill.experiments.reevaluation import Reevaluation
from playmill.experiments.sweep.ranges import Space
from playmill.experiments.sweep.state import starting_preset
from playmill.experiments.sweep.sweep import Budget, Sweep, run_sweep
from playmill.experiments.sweep.trials import Bench
from playmill.nn.user_module import ArchitectureLike
from playmill.training.load_config import load_layers_with_overrides
from playmill.ui.comparison import CSV_SIGNATURE, write_csv
from playmill.ui.report.page import REPORT_SIGNATURE, Report, write_report
from playmill.utils.distributed import is_launched
from playmill.utils.files import check_output
from playmill.utils.settings import build_settings, check_ranges

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class _Playing:
    episodes: int | None
    seed: int | None
    threads: int | None
    workers: int | None
    env_timeout: float | None

    def reevaluation(
        self, on: GameLike | None, architecture: ArchitectureLike | None, settings: Mapping[str, Any] | None
    ) -> Reevaluation:
        check_ranges(self, ["episodes"], 1, MAX_EPISODES)
        check_ranges(self, ["seed"], 0)
        runtime = Runtime.of(self.threads, self.workers, self.env_timeout, debug=False)
        return Reevaluation(on, architecture, settings or {}, self.episodes, self.seed, runtime)


def compare(
    *runs: PathLike,
    metric: str = "return",
    lower_is_better: bool | None = None,
    higher_is_better: bool | None = None,
    csv: PathLike | None = None,
    on: GameLike | None = None,
    architecture: ArchitectureLike | None = None,
    game_settings: Mapping[str, Any] | None = None,
    episodes: int | None = None,
    seed: int | None = None,
    threads: int | None = None,
    workers: int | None = None,
    env_timeout: float | None = DEFAULT_ENV_TIMEOUT,
) -> Comparison:
    """Group finished runs by their settings, and say which group is better, or that the seeds cannot tell.

    Each run counts by its own final evaluation, unless `on`, `game_settings`, `episodes` or `seed` asks for another.
    Runs whose games differ in their source are all played again on one. A metric is ranked in the direction that the
    game gives it, unless `lower_is_better` or `higher_is_better` says otherwise.
    """
    playing = {"episodes": episodes, "seed": seed, "threads": threads, "workers": workers, "env_timeout": env_timeout}
    reevaluation = build_settings(_Playing, playing).reevaluation(on, architecture, game_settings)
    direction = asked_direction(lower_is_better, higher_is_better)
    if csv is not None:
        check_output(_path(csv), ".csv", CSV_SIGNATURE)
    collection = collect_runs(list(map(_path, runs)), finished_only=True)
    reevaluation = reevaluation.on_one_source(collection)
    name = metric.removeprefix("metrics.")
    # A mistyped name is refused before its direction is asked for.
    figure_of(reevaluation.evaluate(collection.runs[0]), name)
    chosen = choose_metric(name, direction, lambda: reevaluation.directions(collection))
    comparison = compare_runs(collection, reevaluation.evaluate, chosen, reevaluation.game_settings)
    if csv is not None:
        write_csv(comparison, _path(csv))
    return comparison


def report(
    *runs: PathLike,
    out: PathLike = "report.html",
    video: bool = True,
    on: GameLike | None = None,
    architecture: ArchitectureLike | None = None,
    game_settings: Mapping[str, Any] | None = None,
    episodes: int | None = None,
    seed: int | None = None,
    threads: int | None = None,
    workers: int | None = None,
    env_timeout: float | None = DEFAULT_ENV_TIMEOUT,
) -> Report:
    """Write one HTML page that works offline: what the runs learned, what went wrong, and what to change."""
    playing = {"episodes": episodes, "seed": seed, "threads": threads, "workers": workers, "env_timeout": env_timeout}
    reevaluation = build_settings(_Playing, playing).reevaluation(on, architecture, game_settings)
    check_output(_path(out), ".html", REPORT_SIGNATURE)
    collection = collect_runs(list(map(_path, runs)), finished_only=False)
    return write_report(collection, reevaluation.on_one_source(collection), _path(out), video)


def sweep(
    game: GameLike,
    *,
    out: PathLike | None = None,
    ranges: Sequence[str] = (),
    hold: Sequence[str] = (),
    minutes: float | None = None,
    trials: int | None = None,
    trial_minutes: float | None = None,
    jobs: int | None = None,
    storage: str | None = None,
    metric: str = "return",
    lower_is_better: bool | None = None,
    higher_is_better: bool | None = None,
    episodes: int | None = None,
    retest_seeds: int = 5,
    preset: str = "default",
    config: PathLike | None = None,
    game_settings: Mapping[str, Any] | None = None,
    **settings: Any,
) -> Sweep:
    """Search for good settings, starting from those that `train` would use. The same call goes on with a sweep.

    `ranges` are as in "gamma=0.9..1", "hidden=64 64,128 128" or "game.phase=1,2". Without any, the default ones serve.
    A metric is ranked in the direction that the game gives it, unless `lower_is_better` or `higher_is_better` is given.
    """
    if is_launched() or settings.get("track"):
        raise InputError("A sweep takes neither torchrun nor --track. Machines share one through --storage.")
    limits = {"minutes": minutes, "trials": trials, "jobs": jobs, "retest_seeds": retest_seeds, "episodes": episodes}
    budget, source = build_settings(Budget, limits), find_game(game)
    space = Space(source, *([texts] if isinstance(texts, str) else texts for texts in (ranges, hold)))
    settings |= {} if trial_minutes is None else {"minutes": trial_minutes}
    folder = None if out is None else _path(out)
    kept = starting_preset(source, preset, folder)
    layers, module = load_layers_with_overrides(
        source, kept.layer, config, settings | {"track": False}, game_settings or {}
    )
    bench = Bench(source, layers, module, Metric(metric.removeprefix("metrics.")), episodes=1)
    return run_sweep(bench, asked_direction(lower_is_better, higher_is_better), space, budget, kept, folder, storage)


def _path(path: PathLike) -> Path:
    return Path(path).expanduser()
