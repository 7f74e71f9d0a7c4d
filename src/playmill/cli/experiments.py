"""The commands over several runs: report, compare and sweep."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from playmill.api import experiments
from playmill.cli.commands import game_flags
from playmill.cli.flags import GAME_PREFIX, Arguments, split
from playmill.cli.options import EnvFlags, ModuleFlags
from playmill.cli.output import Output, help_for, output
from playmill.envs.sources import find_game
from playmill.experiments.collection import collect_runs
from playmill.training.config import Config
from playmill.ui.comparison import describe_comparison
from playmill.ui.experiments import describe_report, describe_sweep


@dataclass(frozen=True)
class _MetricFlags:
    metric: str = "return"
    """What to judge by: return (the objective), success, length, or one of the game's metrics."""
    lower_is_better: bool = False
    """Rank by the lowest, as for a cost. By default, the game says which way its metrics are better."""
    higher_is_better: bool = False
    """Rank by the highest. Return and success are ranked so by default."""


@dataclass(frozen=True)
class _RetrialFlags(EnvFlags, ModuleFlags):
    on: str | None = None
    """The game to play, if not the installed one that the runs were trained on."""
    episodes: int | None = None
    """Evaluate each run afresh on this many episodes. By default, its own final evaluation counts."""
    seed: int | None = None
    """Evaluate each run afresh on the episodes of this seed."""
    threads: int | None = None
    """By default, one for each core. The result does not depend on it."""


@dataclass(frozen=True)
class CompareFlags(_RetrialFlags, _MetricFlags):
    csv: str | None = None
    """Also write the groups, the verdicts and each run's score to this .csv file."""


@dataclass(frozen=True)
class ReportFlags(_RetrialFlags):
    out: str = "report.html"
    """The file to write."""
    video: bool = True
    """Include a video of each group's median run."""


@dataclass(frozen=True)
class SweepFlags(_MetricFlags):
    out: str | None = None
    """The sweep's folder. By default one under runs/, which the same command finds again."""
    ranges: tuple[str, ...] = ()
    """What to search, as in gamma=0.9..1 game.phase=1,2 "hidden=64 64,128 128". The word default adds the usual."""
    hold: tuple[str, ...] = ()
    """Settings to leave out of the default ranges."""
    minutes: float | None = None
    """The budget of the whole sweep on this machine, over all restarts. By default 10, unless --trials is given."""
    trials: int | None = None
    """Stop once this many have ended, on all machines together."""
    trial_minutes: float | None = None
    """End each trial by the clock, and not at --total-timesteps. Faster settings then gain."""
    jobs: int | None = None
    """Trials side by side. By default, one for each core, or only one for a Python env with --num-envs 1."""
    storage: str | None = None
    """To share the sweep between machines: a database URL for Optuna, or a file on a shared disk."""
    episodes: int | None = None
    """For each trial's score. By default, --eval-episodes."""
    retest_seeds: int = 5
    """Then train the winner and the starting settings on this many fresh seeds each."""
    preset: str = "default"
    """One of the game's presets, or "none"."""
    config: str | None = None
    """A TOML file of starting settings."""


def compare(argv: list[str]) -> Output:
    """Say which settings are better over seeds, or that the seeds cannot tell. RUN is a run, or a folder of runs."""
    arguments = split(argv, "compare RUN...", CompareFlags)
    if arguments.wants_help:
        return help_for(arguments, compare, CompareFlags())
    flags = arguments.values(CompareFlags)
    comparison = experiments.compare(*arguments.loose, game_settings=_game_flags(arguments, flags), **flags)
    return output(arguments, describe_comparison(comparison), comparison.to_json())


def report(argv: list[str]) -> Output:
    """Write one HTML page on what some runs learned, and what to change. RUN is a run, or a folder of runs."""
    arguments = split(argv, "report RUN...", ReportFlags)
    if arguments.wants_help:
        return help_for(arguments, report, ReportFlags())
    flags = arguments.values(ReportFlags)
    written = experiments.report(*arguments.loose, game_settings=_game_flags(arguments, flags), **flags)
    return output(arguments, describe_report(written), written.to_json())


def sweep(argv: list[str]) -> Output:
    """Search for good settings. It starts from those of train, and takes that command's settings and --game.NAME."""
    arguments = split(argv, "sweep GAME", SweepFlags, Config)
    if arguments.wants_help:
        return help_for(arguments, sweep, SweepFlags())
    source = find_game(arguments.positional())
    game_settings = game_flags(arguments, source)
    found = experiments.sweep(
        source, game_settings=game_settings, **arguments.values(Config) | arguments.values(SweepFlags)
    )
    return output(arguments, describe_sweep(found, source.name), found.to_json())


def _game_flags(arguments: Arguments, flags: dict[str, Any]) -> dict[str, Any]:
    if not arguments.loose:
        arguments.check_loose(1)
    if not any(name.startswith(GAME_PREFIX) for name in arguments.flags):
        arguments.check_known()
        return {}
    first = collect_runs([Path(arguments.loose[0]).expanduser()], finished_only=False).groups[0].runs[0]
    return game_flags(arguments, first.game.source(flags.get("on")))


BY_NAME = {"compare": compare, "report": report, "sweep": sweep}
