"""The text that `playmill report` and `playmill sweep` print when they are done."""

import shlex
import textwrap

from playmill.experiments.sweep.sweep import Sweep
from playmill.ui.comparison import describe_comparison
from playmill.ui.report.page import Report
from playmill.utils.formatting import format_columns, format_duration, format_number, printable

_LINE_WIDTH = 116


def describe_report(report: Report) -> str:
    """Return a report's notes and diagnoses, and where it was written."""
    paragraphs = list(report.notes)
    for diagnosis in report.diagnoses:
        severity = diagnosis.severity.capitalize()
        paragraphs.append(f"{severity} ({diagnosis.group}): {diagnosis.message} {diagnosis.remedy}")
    lines = [textwrap.fill(printable(paragraph), _LINE_WIDTH, subsequent_indent="  ") for paragraph in paragraphs]
    lines.append(f"Wrote {report.file} ({report.bytes / 1e6:.1f} MB).")
    return "\n".join(lines)


def describe_sweep(sweep: Sweep, game: str) -> str:
    """Return a sweep's winning settings, its retest, and the command that trains `game` with those settings."""
    counts = ", ".join(f"{amount:,} {state}" for state, amount in sweep.trials.items())
    score = f"{sweep.metric} {format_number(sweep.score)}"
    if sweep.basis:
        score += f" over {sweep.basis}"
    direction = "lower" if sweep.lower_is_better else "higher"
    lines = [
        f"Trials in {format_duration(sweep.seconds)}: {counts}.",
        f"The best was trial {sweep.trial}, with {score}; {direction} is better:",
        *format_columns([[name, str(value)] for name, value in sweep.settings.items()]),
        "",
    ]
    if sweep.retest:
        lines.append("The best score of many trials is partly luck, so trust the retest on fresh seeds.")
        lines.append(describe_comparison(sweep.retest))
    else:
        lines.append("It was not retested, and the best score of many trials is partly luck.")
    command = shlex.join(["playmill", "train", game, "--config", str(sweep.config)])
    lines += ["", f"To use it: {command}"]
    return "\n".join(lines)
