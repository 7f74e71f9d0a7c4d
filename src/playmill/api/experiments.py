"""Compare runs, write a report on them, and search for good settings."""

from collections.abc import Mapping, Sequence
from typing import Any

from playmill.api.arguments import PathLike, converts_arguments, expand_path
from playmill.envs.runtime import DEFAULT_ENV_TIMEOUT, Runtime
from playmill.envs.sources import GameLike, find_game
from playmill.errors import InputError
from playmill.evaluation.episodes import MAX_EPISODES
from playmill.experiments.collection import collect_runs
from playmill.experiments.compare import Comparison, compare_runs
from playmill.experiments.metric import choose_metric, metric_mean, requested_direction
from playmill.experiments.reevaluation import Reevaluation
from playmill.experiments.sweep.search_space import SearchSpace
from playmill.experiments.sweep.state import starting_preset
from playmill.experiments.sweep.sweep import Sweep, SweepBudget, run_sweep
from playmill.nn.user_module import ArchitectureLike
from playmill.training.load_config import load_layers_with_overrides
from playmill.ui.comparison import CSV_SIGNATURE, write_csv
from playmill.ui.report.page import REPORT_SIGNATURE, Report, write_report
from playmill.utils.distributed import is_launched
from playmill.utils.files import check_output
from playmill.utils.settings import check_range


@converts_arguments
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

    Each run counts by its own final evaluation, unless `on`, `game_settings`, `episodes` or `seed` asks for a new one.
    Runs whose games differ in their source code are all evaluated again on one version.

    Args:
        *runs: Run folders, or folders that hold runs.
        metric: What to judge by: return, success, length, or one of the game's metrics.
        lower_is_better: Rank the lowest first, as for a cost. By default, the game gives each metric's direction.
        higher_is_better: Rank the highest first. This is the default for return and success.
        csv: Also write the groups, the verdicts and each run's score to this .csv file.
        on: The game to evaluate the runs on. The default is the one that they were trained on.
        architecture: The network's class or FILE.py:NAME, which is needed if it is your own module.
        game_settings: Evaluate each run again with these changes to the game's settings.
        episodes: Evaluate each run again on this many episodes.
        seed: Evaluate each run again on the episodes of this seed.
        threads: The number of threads, which does not affect the result. The default is one for each core.
        workers: The number of worker processes that step a Python env, where 0 steps it in this process.
        env_timeout: The seconds that a Python env may take to start, reset or step before it counts as hung.

    Returns:
        Each group's score with its interval over seeds, and the verdicts between groups.

    Raises:
        InputError: There are no finished runs, they cannot be compared, or the metric's direction is not known.

    Example:
        ```python
        comparison = playmill.compare("runs/usual", "runs/slow", metric="success")
        ```
    """
    runtime = Runtime.of(threads, workers, env_timeout, debug=False)
    reevaluation = _make_reevaluation(on, architecture, game_settings, episodes, seed, runtime)
    direction = requested_direction(lower_is_better, higher_is_better)
    if csv is not None:
        check_output(expand_path(csv), ".csv", CSV_SIGNATURE)
    collection = collect_runs([expand_path(run) for run in runs], finished_only=True)
    reevaluation = reevaluation.with_common_source(collection).with_common_opponent(collection)
    name = metric.removeprefix("metrics.")
    # A mistyped name is refused before its direction is asked for.
    metric_mean(reevaluation.evaluate(collection.runs[0]), name)
    chosen = choose_metric(name, direction, lambda: reevaluation.metric_directions(collection))
    comparison = compare_runs(collection, reevaluation.evaluate, chosen, reevaluation.game_settings)
    if csv is not None:
        write_csv(comparison, expand_path(csv))
    return comparison


@converts_arguments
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
    """Write one HTML page that works offline, on what the runs learned, what went wrong and what to change.

    Args:
        *runs: Run folders, or folders that hold runs. They need not have finished.
        out: The .html file to write.
        video: Include a video of each group's median run.
        on: The game to evaluate the runs on. The default is the one that they were trained on.
        architecture: The network's class or FILE.py:NAME, which is needed if it is your own module.
        game_settings: Evaluate each run again with these changes to the game's settings.
        episodes: Evaluate each run again on this many episodes.
        seed: Evaluate each run again on the episodes of this seed.
        threads: The number of threads, which does not affect the result. The default is one for each core.
        workers: The number of worker processes that step a Python env, where 0 steps it in this process.
        env_timeout: The seconds that a Python env may take to start, reset or step before it counts as hung.

    Returns:
        The page's file, and the diagnoses and notes on it.

    Raises:
        InputError: There are no runs, `out` is a file that playmill did not write, or the `lab` extra is missing.

    Example:
        ```python
        playmill.report("runs/pole", out="pole.html", video=False)
        ```
    """
    runtime = Runtime.of(threads, workers, env_timeout, debug=False)
    reevaluation = _make_reevaluation(on, architecture, game_settings, episodes, seed, runtime)
    check_output(expand_path(out), ".html", REPORT_SIGNATURE)
    collection = collect_runs([expand_path(run) for run in runs], finished_only=False)
    return write_report(
        collection,
        reevaluation.with_common_source(collection).with_common_opponent(collection),
        expand_path(out),
        video,
    )


@converts_arguments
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
    """Search for good settings, starting from those that `train` would use. The same call resumes a stopped sweep.

    Args:
        game: The game, named or given as for `train`.
        out: The sweep's folder. The default is one under runs/, which the same sweep finds again.
        ranges: What to search, as in "gamma=0.9..1", "game.phase=1,2" or "hidden=64 64,128 128". Without any, the
            default ranges are searched. The word "default" adds those to your own.
        hold: Settings to leave out of the default ranges.
        minutes: The time budget of the whole sweep on this machine, over all restarts. The default is 10, unless
            `trials` is given.
        trials: Stop once this many trials have ended, on all machines together.
        trial_minutes: End each trial after this many minutes and not at a number of steps. This favours fast settings.
        jobs: The number of parallel trials. The default is one for each core, or one for a Python env that is limited
            to a single copy.
        storage: A database URL for Optuna, or a file on a shared disk, through which machines share the sweep.
        metric: What to judge by: return, success, length, or one of the game's metrics.
        lower_is_better: Rank the lowest first, as for a cost. By default, the game gives each metric's direction.
        higher_is_better: Rank the highest first. This is the default for return and success.
        episodes: The number of episodes that each trial is scored on. The default is the setting eval-episodes.
        retest_seeds: At the end, train the winner and the starting settings on this many fresh seeds each.
        preset: One of the game's presets to start from, or "none".
        config: A TOML file of starting settings.
        game_settings: The game's own settings, or the keyword arguments of an env.
        **settings: The training settings to start from, as for `train`.

    Returns:
        The winning settings, the config file that holds them, and how they compare with the starting settings.

    Raises:
        InputError: A range or a setting is wrong, or the `lab` extra is not installed.

    Example:
        ```python
        found = playmill.sweep("cartpole", ranges=["learning-rate=1e-4..1e-2"], minutes=2)
        playmill.train("cartpole", config=found.config)
        ```
    """
    if is_launched() or settings.get("track"):
        raise InputError("A sweep takes neither torchrun nor --track. Machines share one through --storage.")
    if settings.get("stop_at_return") is not None or settings.get("stop_at_success") is not None:
        raise InputError("A sweep compares trials of equal length, so it takes no target to stop at. Drop it.")
    budget = SweepBudget(minutes=minutes, trials=trials, jobs=jobs, retest_seeds=retest_seeds, episodes=episodes)
    source = find_game(game)
    space = SearchSpace(source, ranges, hold)
    settings["track"] = False  # a preset or a config file may have turned it on
    if trial_minutes is not None:
        settings["minutes"] = trial_minutes
    folder = None if out is None else expand_path(out)
    start = starting_preset(source, preset, folder)
    layers, module = load_layers_with_overrides(source, start.layer, config, settings, game_settings or {})
    return run_sweep(
        source,
        layers,
        module,
        space=space,
        budget=budget,
        metric_name=metric.removeprefix("metrics."),
        lower_is_better=requested_direction(lower_is_better, higher_is_better),
        preset=start,
        out=folder,
        storage=storage,
    )


def _make_reevaluation(
    on: GameLike | None,
    architecture: ArchitectureLike | None,
    game_settings: Mapping[str, Any] | None,
    episodes: int | None,
    seed: int | None,
    runtime: Runtime,
) -> Reevaluation:
    check_range("episodes", episodes, 1, MAX_EPISODES)
    check_range("seed", seed, 0)
    return Reevaluation(on, architecture, game_settings or {}, episodes, seed, runtime)
