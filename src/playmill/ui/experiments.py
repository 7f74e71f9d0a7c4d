"""What `report` and `sweep` print."""

import shlex
import textwrap

from playmill.experiments.sweep.sweep import Sweep
from playmill.ui.comparison import describe_comparison
from playmill.ui.report.page import Report
from playmill.utils.formatting import format_columns, format_duration, format_number, printable

_WIDTH = 116


def describe_report(report: Report) -> str:
    found = [f"{each.severity.capitalize()} ({each.group}): {each.message} {each.remedy}" for each in report.diagnoses]
    lines = [textwrap.fill(printable(line), _WIDTH, subsequent_indent="  ") for line in (*report.notes, *found)]
    return "\n".join([*lines, f"Wrote {report.file} ({report.bytes / 1e6:.1f} MB)."])


def describe_sweep(sweep: Sweep, game: str) -> str:
    trials = ", ".join(f"{amount:,} {fate}" for fate, amount in sweep.trials.items())
    way = "lower" if sweep.lower_is_better else "higher"
    basis = f" over {sweep.basis}" if sweep.basis else ""
    lines = [
        f"Trials in {format_duration(sweep.seconds)}: {trials}.",
        f"The best was trial {sweep.trial}, with {sweep.metric} {format_number(sweep.score)}{basis}; {way} is better:",
        *format_columns([[name, str(value)] for name, value in sweep.settings.items()]),
        "",
        "The best of many trials has had luck, so trust the re-test on fresh seeds."
        if sweep.retest
        else "It was not re-tested, and the best of many trials has had luck.",
    ]
    lines += [describe_comparison(sweep.retest)] if sweep.retest else []
    return "\n".join(
        [*lines, "", f"To use it: {shlex.join(['playmill', 'train', game, '--config', str(sweep.config)])}"]
    )
