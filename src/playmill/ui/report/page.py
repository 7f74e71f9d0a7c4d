"""Fills in the report's template. Jinja escapes all text, and the page's policy forbids any request."""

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
from playmill.evaluation.evaluate import Evaluation
from playmill.evaluation.statistics import estimate_rate
from playmill.experiments.collection import Collection
from playmill.experiments.compare import Comparison, compare_runs
from playmill.experiments.metric import Metric
from playmill.experiments.reevaluation import Reevaluation
from playmill.experiments.report.group_report import GroupReport, optional_part
from playmill.kit.analysis import Table
from playmill.search.lookahead import Manner
from playmill.training.diagnosis import Diagnosis
from playmill.ui.comparison import interval_words, standings_table, verdict_lines
from playmill.ui.report import charts
from playmill.ui.text import evaluation_rows, interval, optimum_words
from playmill.ui.watch import WatchOptions, watch_player
from playmill.utils.extras import require
from playmill.utils.files import write_output
from playmill.utils.formatting import format_count, format_duration, format_number
from playmill.utils.settings import flag_name, plain_values

MAX_GROUPS = len(charts.COLOURS)
REPORT_SIGNATURE = rb"\A\s*<!doctype html>[\s\S]{0,1000}<title>[^<]*: a playmill report</title>"

_VIDEO_SECONDS, _VIDEO_WIDTH = 12.0, 800
_VIDEO_BYTES = 5_000_000  # in all
_MAX_ROWS = 200
# Plotly has lines built in, and then sets up a list of some 50 kinds, bars first. The rest take half of a page's start.
_KINDS_AFTER_BARS = re.compile(r"(\.register\(\[[\w$]+\(\))(?:,[\w$]+\(\)){20,}")


@dataclass(frozen=True)
class Report:
    file: Path
    bytes: int
    diagnoses: list[Diagnosis]
    notes: list[str]
    """What is unfinished or was left out, and why."""

    def to_json(self) -> dict[str, Any]:
        return {**vars(self), "file": str(self.file), "diagnoses": [each.to_json() for each in self.diagnoses]}


def write_report(collection: Collection, reevaluation: Reevaluation, path: Path, video: bool) -> Report:
    require("A report", "jinja2", "plotly")
    if len(collection.groups) > MAX_GROUPS:
        raise InputError(
            f"These runs have {len(collection.groups):,} different settings, and a report shows up to {MAX_GROUPS}. "
            "Name fewer, or use compare."
        )
    dossiers = [GroupReport.of(group, reevaluation) for group in collection.groups]
    notes = [*collection.notes, *(note for each in dossiers for note in each.notes)]
    videos = [_video(each, reevaluation, _VIDEO_BYTES // len(dossiers), notes) if video else None for each in dossiers]
    comparison = _comparison(collection, dossiers, reevaluation, notes)
    groups = [_group(each, index, videos[index], notes) for index, each in enumerate(dossiers)]
    notes = list(dict.fromkeys(notes))
    content = _render(collection, dossiers, groups, comparison, notes).encode(errors="replace")
    write_output(path, content, REPORT_SIGNATURE)
    return Report(path, len(content), [found for each in dossiers for found in each.diagnoses], notes)


def _video(dossier: GroupReport, reevaluation: Reevaluation, most_bytes: int, notes: list[str]) -> str | None:
    if dossier.player is None:
        return None
    options = WatchOptions(_VIDEO_SECONDS, None, reevaluation.seed_for(dossier.shown), 1.0, _VIDEO_WIDTH, 1)
    with optional_part("There is no video.", notes), tempfile.TemporaryDirectory() as folder:
        for shrink in (1, 2, 4):
            options = replace(options, seconds=_VIDEO_SECONDS / shrink, width=_VIDEO_WIDTH // shrink)
            path = Path(folder, f"{shrink}.mp4")
            watch_player(dossier.player, reevaluation.on, reevaluation.game_settings, path, Manner(), options)
            if path.stat().st_size <= most_bytes:
                return base64.b64encode(path.read_bytes()).decode()
        notes.append(f"The video of {dossier.group.name} is too large for the page. See it with playmill watch.")
    return None


def _comparison(
    collection: Collection, dossiers: Sequence[GroupReport], reevaluation: Reevaluation, notes: list[str]
) -> Comparison | None:
    """Of the finished runs: one that has had less training would lose for that reason."""
    finals = {
        run.folder: final
        for each in dossiers
        for run, final in zip(each.group.runs, each.finals, strict=True)
        if final and run.is_finished
    }
    groups = [replace(group, runs=[run for run in group.runs if run.folder in finals]) for group in collection.groups]
    if len(finals) < 2:
        return None
    with optional_part("The runs are not compared.", notes):
        finished = Collection([group for group in groups if group.runs])
        comparison = compare_runs(
            finished, lambda run: finals[run.folder], Metric("return"), reevaluation.game_settings
        )
        notes += comparison.notes
        return comparison
    return None


def _render(
    collection: Collection,
    dossiers: Sequence[GroupReport],
    groups: Sequence[dict[str, Any]],
    comparison: Comparison | None,
    notes: list[str],
) -> str:
    import jinja2

    figures: list[dict[str, Any]] = []

    def place(chart: charts.Chart) -> int:
        figures.append(asdict(chart))
        return len(figures) - 1

    own = resources.files(__package__)
    scripts = [(resources.files("plotly") / "package_data" / "plotly.min.js"), own / "page.js"]
    code = [each.read_text(encoding="utf-8").replace("</script", r"<\/script") for each in scripts]
    code[0] = _KINDS_AFTER_BARS.sub(r"\1", code[0])
    hashes = [f"'sha256-{base64.b64encode(hashlib.sha256(each.encode()).digest()).decode()}'" for each in code]
    sections = {
        "Learning": charts.learning_charts,
        "Reward channels": charts.reward_charts,
        "Curriculum": charts.curriculum_charts,
        "PPO's health": charts.health_charts,
    }
    names = [each.group.name for each in dossiers]
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment.from_string((own / "page.html").read_text(encoding="utf-8")).render(
        game=dossiers[0].shown.game.name.rpartition(":")[2],
        version=metadata.version("playmill"),
        notes=notes,
        groups=groups,
        standings=comparison and standings_table(comparison),
        interval_words=comparison and interval_words(comparison),
        verdicts=verdict_lines(comparison) if comparison else [],
        differences=[["", *names], *([k, *map(_setting, v)] for k, v in collection.differences.items())],
        sections={title: found for title, draw in sections.items() if (found := list(draw(dossiers)))},
        place=place,
        figures=figures,
        style=(own / "page.css").read_text(encoding="utf-8"),
        scripts=code,
        hashes=" ".join(hashes),
    )


def _group(dossier: GroupReport, index: int, video: str | None, notes: list[str]) -> dict[str, Any]:
    shown, greedy = dossier.shown, dossier.greedy
    players = [each for each in (greedy, dossier.sampled, greedy and greedy.scripted, dossier.random) if each]
    settings = {flag_name(k): v for k, v in plain_values(shown.config).items()}
    settings |= {f"game.{flag_name(k)}": v for k, v in shown.game.arguments().items()}
    runs = [
        [
            str(run.config.seed),
            format_count(run.steps),
            format_duration(run.seconds),
            *_scores(final),
            run.state,
            str(run.folder.path),
        ]
        for run, final in zip(dossier.group.runs, dossier.finals, strict=True)
    ]
    stages = [
        [
            name,
            *(
                format_count(run.passed_at[stage]) if stage < len(run.passed_at) else "-"
                for run in dossier.group.runs[:10]
            ),
        ]
        for stage, name in enumerate(shown.stages)
    ]
    analysis = {}
    with optional_part(f"The game's own tables of {dossier.group.name} are missing.", notes):
        analysis = {table.title: _cells(table) for table in dossier.analysis}
    return {
        "dossier": dossier,
        "name": dossier.group.name,
        "colour": charts.colour_of(index),
        "runs": [["seed", "steps", "time", "return", "success", "played", "state", "folder"], *runs],
        "players": players and [*evaluation_rows(players), ["played", *(each.basis for each in players)]],
        "optimum": greedy and greedy.optimum and optimum_words(greedy.optimum),
        "stages": stages and [["passed at", *(f"seed {run.config.seed}" for run in dossier.group.runs[:10])], *stages],
        "actions": list(charts.action_charts(dossier, index)),
        "analysis": analysis,
        "video": video,
        "settings": [["setting", "value"], *([name, _setting(value)] for name, value in settings.items())],
    }


def _scores(final: Evaluation | None) -> list[str]:
    return [
        interval(final.episode_return) if final else "-",
        f"{final.success.mean:.1%}" if final and final.success else "-",
        final.basis if final else "-",
    ]


def _setting(value: Any) -> str:
    if isinstance(value, list | tuple):
        return " ".join(map(str, value))
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


def _cells(table: Table) -> list[list[str]]:
    def text(cell: Any) -> str:
        if isinstance(cell, tuple):
            return interval(estimate_rate(float(cell[0]), int(cell[1])), rate=True) if cell[1] else "-"
        return format_number(float(cell)) if isinstance(cell, numbers.Real) else str(cell)

    more = [[f"{len(table.rows) - _MAX_ROWS:,} more rows"]] * (len(table.rows) > _MAX_ROWS)
    return [list(table.columns), *(list(map(text, row)) for row in table.rows[:_MAX_ROWS]), *more]
