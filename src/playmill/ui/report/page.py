"""Writes the report by filling in the template `page.html`.

Names in a report come from users' files, so Jinja escapes all text, and the page's Content Security Policy allows only
its own scripts and no network requests.
"""

import base64
import hashlib
import numbers
import re
import tempfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from importlib import metadata, resources
from pathlib import Path
from typing import Any

from playmill.errors import InputError
from playmill.evaluation.statistics import estimate_rate
from playmill.experiments.collection import RunCollection
from playmill.experiments.compare import Comparison, compare_runs
from playmill.experiments.group_report import GroupReport, optional_part
from playmill.experiments.metric import Metric
from playmill.experiments.reevaluation import Reevaluation
from playmill.experiments.stored_run import StoredRun
from playmill.kit.analysis import Table
from playmill.training.diagnosis import Diagnosis
from playmill.ui.comparison import intervals_caption, pair_summaries, scores_table
from playmill.ui.report import charts
from playmill.ui.text import describe_optimum, evaluation_rows, format_estimate
from playmill.ui.watch import WatchOptions, watch_policy
from playmill.utils.extras import require
from playmill.utils.files import write_output
from playmill.utils.formatting import format_count, format_duration, format_number
from playmill.utils.settings import flag_name, format_words, plain_values

MAX_GROUPS = len(charts.COLOURS)

REPORT_SIGNATURE = rb"\A\s*<!doctype html>[\s\S]{0,1000}<title>[^<]*: a playmill report</title>"
"""Matches the start of a file that `write_report` wrote, and may therefore replace."""

_VIDEO_SECONDS = 12.0
_VIDEO_WIDTH = 800  # pixels
_MAX_VIDEO_BYTES = 5_000_000  # for all groups together
_MAX_TABLE_ROWS = 200
_MAX_SEED_COLUMNS = 10

# plotly.js has line charts built in, and registers some 50 other trace types as it loads, of which bars are the first.
# Registering the rest takes half of the page's loading time, so this pattern removes them from the `register` call.
_UNUSED_TRACE_TYPES = re.compile(r"(\.register\(\[[\w$]+\(\))(?:,[\w$]+\(\)){20,}")

TextTable = list[list[str]]
"""Rows of cells, of which the first row is the header."""


@dataclass(frozen=True)
class Report:
    """The result of `playmill.report`.

    Attributes:
        file: The HTML page.
        bytes: The size of that file.
        diagnoses: What went wrong or could go better in each group of runs, with the settings to change.
        notes: What is unfinished or was left out, and why.
    """

    file: Path
    bytes: int
    diagnoses: list[Diagnosis]
    notes: list[str]

    def to_json(self) -> dict[str, Any]:
        """Return what `playmill report --json` prints."""
        return {**vars(self), "file": str(self.file), "diagnoses": [each.to_json() for each in self.diagnoses]}


def write_report(collection: RunCollection, reevaluation: Reevaluation, path: Path, video: bool) -> Report:
    """Write the report on a collection of runs to `path`. With `video`, it shows each group's median run playing."""
    require("A report", "jinja2", "plotly")
    if len(collection.groups) > MAX_GROUPS:
        raise InputError(
            f"These runs form {len(collection.groups):,} groups with different settings, and a report shows up to "
            f"{MAX_GROUPS}. Name fewer runs, or use compare."
        )
    reports = [GroupReport.build(group, reevaluation) for group in collection.groups]
    notes = [*collection.notes, *(note for report in reports for note in report.notes)]

    groups = []
    for index, report in enumerate(reports):
        encoded_video = _record_video(report, reevaluation, _MAX_VIDEO_BYTES // len(reports), notes) if video else None
        groups.append(_group_context(report, charts.group_colour(index), encoded_video, notes))
    comparison = _compare_finished_runs(reports, reevaluation, notes)
    notes = list(dict.fromkeys(notes))

    page = _render(
        game=reports[0].median_run.game.name.rpartition(":")[2],
        descriptions=list(dict.fromkeys(report.game.about for report in reports if report.game and report.game.about)),
        notes=notes,
        scores=scores_table(comparison) if comparison else None,
        intervals_caption=intervals_caption(comparison) if comparison else None,
        verdicts=pair_summaries(comparison) if comparison else [],
        differences=_differences_table(collection),
        sections=charts.training_charts(reports),
        groups=groups,
    )
    content = page.encode(errors="replace")
    write_output(path, content, REPORT_SIGNATURE)
    return Report(path, len(content), [diagnosis for report in reports for diagnosis in report.diagnoses], notes)


def _render(**context: Any) -> str:
    """Render the template with `context`, and with the style sheet, the scripts and the charts' data inlined."""
    import jinja2

    figures: list[dict[str, Any]] = []

    def add_figure(chart: charts.Chart) -> int:
        """Add a chart to the JSON at the end of the page, and return its index there."""
        figures.append(asdict(chart))
        return len(figures) - 1

    plotly = (resources.files("plotly") / "package_data" / "plotly.min.js").read_text(encoding="utf-8")
    scripts = [_UNUSED_TRACE_TYPES.sub(r"\1", plotly), _read_resource("page.js")]
    scripts = [script.replace("</script", r"<\/script") for script in scripts]

    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment.from_string(_read_resource("page.html")).render(
        **context,
        version=metadata.version("playmill"),
        add_figure=add_figure,
        figures=figures,
        style=_read_resource("page.css"),
        scripts=scripts,
        script_hashes=" ".join(map(_script_hash, scripts)),
    )


def _read_resource(name: str) -> str:
    return (resources.files(__package__) / name).read_text(encoding="utf-8")


def _script_hash(script: str) -> str:
    """Return the entry of a Content Security Policy that allows this inline script."""
    digest = hashlib.sha256(script.encode()).digest()
    return f"'sha256-{base64.b64encode(digest).decode()}'"


def _record_video(report: GroupReport, reevaluation: Reevaluation, max_bytes: int, notes: list[str]) -> str | None:
    """Return an MP4 of the median run in base64, made shorter and smaller until it fits, or None with a note."""
    if report.policy is None:
        return None
    with optional_part("There is no video.", notes), tempfile.TemporaryDirectory() as folder:
        for divisor in (1, 2, 4):
            options = WatchOptions(
                seconds=_VIDEO_SECONDS / divisor,
                episodes=None,
                seed=reevaluation.seed_for(report.median_run),
                speed=1.0,
                width=_VIDEO_WIDTH // divisor,
                first_episode=1,
            )
            path = Path(folder, f"{divisor}.mp4")
            watch_policy(report.policy, reevaluation.on, reevaluation.game_settings, path, options)
            if path.stat().st_size <= max_bytes:
                return base64.b64encode(path.read_bytes()).decode()
        notes.append(f"The video of {report.group.name} is too large for the page. See it with playmill watch.")
    return None


def _compare_finished_runs(
    reports: Sequence[GroupReport], reevaluation: Reevaluation, notes: list[str]
) -> Comparison | None:
    """Compare the returns of the finished runs, or return None if there are fewer than two.

    Unfinished runs are left out, because they have had less training.
    """
    evaluations = {}
    groups = []
    for report in reports:
        finished = []
        for run, evaluation in zip(report.group.runs, report.evaluations, strict=True):
            if evaluation and run.is_finished:
                evaluations[run.folder.path] = evaluation
                finished.append(run)
        if finished:
            groups.append(replace(report.group, runs=finished))
    if len(evaluations) < 2:
        return None
    with optional_part("The runs are not compared.", notes):
        comparison = compare_runs(
            RunCollection(groups),
            lambda run: evaluations[run.folder.path],
            Metric("return"),
            shared_settings=reevaluation.game_settings,
        )
        notes += comparison.notes
        return comparison
    return None


def _group_context(report: GroupReport, colour: str, video: str | None, notes: list[str]) -> dict[str, Any]:
    """Return what the template shows for one group."""
    analysis = {}
    with optional_part(f"The game's own tables of {report.group.name} are missing.", notes):
        analysis = {table.title: _analysis_table(table) for table in report.analysis}
    optimum = report.greedy.optimum if report.greedy else None
    return {
        "name": report.group.name,
        "colour": colour,
        "has_several_runs": len(report.group.runs) > 1,
        "median_seed": report.median_run.config.seed,
        "agents": _agents_table(report),
        "optimum": describe_optimum(optimum) if optimum else None,
        "diagnoses": report.diagnoses,
        "stages": _stages_table(report),
        "video": video,
        "actions": charts.action_charts(report, colour),
        "analysis": analysis,
        "audit": report.audit,
        "runs": _runs_table(report),
        "command": report.command,
        "settings": _settings_table(report.median_run),
    }


def _differences_table(collection: RunCollection) -> TextTable | None:
    """Return each group's value of the settings in which the groups differ, or None if there are none."""
    rows = [[name, *map(_format_setting, values)] for name, values in collection.differences.items()]
    header = ["", *(group.name for group in collection.groups)]
    return [header, *rows] if rows else None


def _agents_table(report: GroupReport) -> TextTable | None:
    """Return the median run's results beside those of the baselines, or None if nothing was evaluated."""
    scripted = report.greedy.scripted if report.greedy else None
    evaluations = [each for each in (report.greedy, report.sampled, scripted, report.random) if each]
    if not evaluations:
        return None
    rows = evaluation_rows(evaluations)
    if evaluations[0].exploitability is not None:
        exact = [each.exploitability for each in evaluations]
        rows.append(["exploitability", *("unknown" if value is None else f"{value:.4f}" for value in exact)])
    return [*rows, ["played", *(evaluation.basis for evaluation in evaluations)]]


def _stages_table(report: GroupReport) -> TextTable | None:
    """Return the step at which each run passed each stage of the curriculum, or None if there is no curriculum."""
    if not report.median_run.stages:
        return None
    runs = report.group.runs[:_MAX_SEED_COLUMNS]
    table = [["passed at", *(f"seed {run.config.seed}" for run in runs)]]
    for stage, name in enumerate(report.median_run.stages):
        cells = [format_count(run.passed_at[stage]) if stage < len(run.passed_at) else "-" for run in runs]
        table.append([name, *cells])
    return table


def _runs_table(report: GroupReport) -> TextTable:
    table = [["seed", "steps", "time", "return", "success", "played", "state", "folder"]]
    for run, evaluation in zip(report.group.runs, report.evaluations, strict=True):
        table.append(
            [
                str(run.config.seed),
                format_count(run.steps),
                format_duration(run.seconds),
                format_estimate(evaluation.episode_return) if evaluation else "-",
                f"{evaluation.success.mean:.1%}" if evaluation and evaluation.success else "-",
                evaluation.basis if evaluation else "-",
                run.status,
                str(run.folder.path),
            ]
        )
    return table


def _settings_table(run: StoredRun) -> TextTable:
    table = [["setting", "value"]]
    table += [[flag_name(name), _format_setting(value)] for name, value in plain_values(run.config).items()]
    table += [[f"game.{flag_name(name)}", _format_setting(value)] for name, value in run.game.arguments().items()]
    return table


def _format_setting(value: Any) -> str:
    """Format a setting's value as it would be typed on the command line."""
    return " ".join(format_words(value))


def _analysis_table(table: Table) -> TextTable:
    """Format one of the game's own tables, and cut it short if it is very long."""
    rows = [list(table.columns)]
    rows += [[_format_analysis_cell(cell) for cell in row] for row in table.rows[:_MAX_TABLE_ROWS]]
    if len(table.rows) > _MAX_TABLE_ROWS:
        rows.append([f"{len(table.rows) - _MAX_TABLE_ROWS:,} more rows"])
    return rows


def _format_analysis_cell(cell: Any) -> str:
    """Format text, a number, or a tuple (hits, trials), which is shown as a rate with its interval."""
    if isinstance(cell, tuple):
        hits = float(cell[0])
        trials = int(cell[1])
        return format_estimate(estimate_rate(hits, trials), rate=True) if trials else "-"
    if isinstance(cell, numbers.Real):
        return format_number(float(cell))
    return str(cell)
