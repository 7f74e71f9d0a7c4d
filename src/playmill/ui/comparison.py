"""Formats a `Comparison` as plain text and as CSV."""

import csv
import io
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from playmill.evaluation.seed_statistics import MIN_SEEDS_FOR_IQM, MIN_SEEDS_FOR_MEAN
from playmill.evaluation.statistics import Estimate
from playmill.experiments.compare import Comparison, GroupScores
from playmill.ui.text import format_estimate
from playmill.utils.files import write_output
from playmill.utils.formatting import format_columns, format_number, printable

CSV_SIGNATURE = rb'\A(\xef\xbb\xbf)?"kind","group","against","seed","run","seeds","metric",'
"""Matches the start of a file that `write_csv` wrote, and may therefore replace."""

_CSV_HEADER = (
    "kind,group,against,seed,run,seeds,metric,mean,mean_low,mean_high,iqm,iqm_low,iqm_high,"
    "difference,difference_low,difference_high,improvement,improvement_low,improvement_high,p_value,verdict,"
    "basis,sampled,random"
)
_FORMULA_PREFIXES = tuple("=+-@\uff1d\uff0b\uff0d\uff20")  # some spreadsheets also obey the full-width characters
_MAX_DIFFERENCES = 12
_MIN_UNFINISHED_SHOWN = 0.005  # less would be shown as 0%


def describe_comparison(comparison: Comparison) -> str:
    """Return what `playmill compare` prints: the scores, the settings that differ, the verdicts and the notes."""
    direction = "lower" if comparison.lower_is_better else "higher"
    lines = [
        f"The final policy's {comparison.metric} over seeds; {direction} is better:",
        *_format_table(scores_table(comparison)),
        intervals_caption(comparison),
    ]
    if comparison.differences:
        lines += ["", *_describe_differences(comparison)]
    for verdict, details in pair_summaries(comparison):
        lines += ["", verdict, f"  {details}"]
    if not comparison.pairs:
        lines += ["", "All these runs have the same settings, so there is nothing to compare them with."]
    if comparison.notes:
        lines += ["", *comparison.notes]
    return "\n".join(map(printable, lines))


def scores_table(comparison: Comparison) -> list[list[str]]:
    """Return a header and one row for each group. A column that is empty for every group is left out."""
    rows = [_score_cells(group, is_rate=comparison.metric == "success") for group in comparison.groups]
    header = [title for title in rows[0] if any(row[title] for row in rows)]
    return [header, *([row[title] or "-" for title in header] for row in rows)]


def intervals_caption(comparison: Comparison) -> str:
    """Return a sentence that explains the intervals in `scores_table`, or why some are missing."""
    if all(math.isfinite(group.mean.low) for group in comparison.groups):
        return "The brackets hold 95% intervals."
    return (
        f"A 95% interval takes {MIN_SEEDS_FOR_IQM} seeds for the interquartile mean and {MIN_SEEDS_FOR_MEAN} for the "
        "mean, as fewer can all miss a rare failure."
    )


def pair_summaries(comparison: Comparison) -> list[tuple[str, str]]:
    """Return two lines for each pair of groups: the verdict, and the estimates behind it."""
    summaries = []
    for pair in comparison.pairs:
        verdict = f"{pair.second} against {pair.first}: {pair.verdict} (Welch's test, p = {pair.p_value:.2g})."
        if pair.reason:
            verdict += f" {pair.reason}"
        difference = _format_estimate(pair.difference, is_rate=comparison.metric == "success")
        improvement = _format_estimate(pair.improvement, is_rate=True)
        details = f"The difference is {difference}. The probability of improvement is {improvement}."
        summaries.append((verdict, details))
    return summaries


def _describe_differences(comparison: Comparison) -> list[str]:
    """Return the lines of a table of the settings in which the groups differ."""
    header = ["", *(group.name for group in comparison.groups)]
    rows = [[name, *map(str, values)] for name, values in comparison.differences.items()]
    num_hidden = len(rows) - _MAX_DIFFERENCES
    title = f"They differ in ({num_hidden} more are in --json):" if num_hidden > 0 else "They differ in:"
    return [title, *_format_table([header, *rows[:_MAX_DIFFERENCES]])]


def _score_cells(group: GroupScores, is_rate: bool) -> dict[str, str]:
    """Return a group's cells of the scores table, by column title."""
    scores = group.scores.values()
    return {
        "": group.name,
        "seeds": str(len(scores)),
        "interquartile mean": _format_estimate(group.iqm, is_rate),
        "mean": _format_estimate(group.mean, is_rate),
        "lowest": _format_score(min(scores), is_rate),
        "highest": _format_score(max(scores), is_rate),
        "sampled": _format_score(group.sampled, is_rate),
        "random": _format_score(group.random, is_rate),
        "unfinished": f"{group.capped:.0%}" if group.capped >= _MIN_UNFINISHED_SHOWN else "",
        "each seed played": group.basis,
    }


def _format_score(score: float | None, is_rate: bool) -> str:
    if score is None:
        return ""
    return f"{score:.2%}" if is_rate else format_number(score)


def _format_estimate(estimate: Estimate, is_rate: bool) -> str:
    """Format an estimate with its interval, or just its mean if there are too few seeds for one."""
    if math.isfinite(estimate.low):
        return format_estimate(estimate, rate=is_rate)
    return _format_score(estimate.mean, is_rate)


def _format_table(rows: Sequence[Sequence[str]]) -> list[str]:
    # Control characters are spelled out before the widths are measured, so that the columns line up.
    return format_columns([list(map(printable, row)) for row in rows])


def write_csv(comparison: Comparison, path: Path) -> None:
    """Write a CSV file with one row for each group, each pair and each run."""
    buffer = io.StringIO()
    # All text is quoted, so that a spreadsheet that splits at semicolons does not start a new cell inside a name.
    writer = csv.DictWriter(buffer, _CSV_HEADER.split(","), quoting=csv.QUOTE_NONNUMERIC)
    writer.writeheader()
    for row in _csv_rows(comparison):
        row["metric"] = comparison.metric
        writer.writerow({column: _escape_formula(cell) for column, cell in row.items()})
    text = buffer.getvalue()
    encoding = "ascii" if text.isascii() else "utf-8-sig"  # Excel reads UTF-8 only after a byte order mark
    write_output(path, text.encode(encoding, "replace"), CSV_SIGNATURE)


def _csv_rows(comparison: Comparison) -> Iterator[dict[str, Any]]:
    for group in comparison.groups:
        yield {
            "kind": "group",
            "group": group.name,
            "seeds": len(group.scores),
            **_estimate_cells("mean", group.mean),
            **_estimate_cells("iqm", group.iqm),
            "basis": group.basis,
            "sampled": group.sampled,
            "random": group.random,
        }
    for pair in comparison.pairs:
        yield {
            "kind": "pair",
            "group": pair.second,
            "against": pair.first,
            **_estimate_cells("difference", pair.difference),
            **_estimate_cells("improvement", pair.improvement),
            "p_value": pair.p_value,
            "verdict": pair.verdict,
        }
    for group in comparison.groups:
        for seed, score in group.scores.items():
            yield {"kind": "run", "group": group.name, "seed": seed, "run": group.runs.get(seed), "mean": score}


def _estimate_cells(column: str, estimate: Estimate) -> dict[str, float | None]:
    values = estimate.to_json()
    return {column: values["mean"], f"{column}_low": values["low"], f"{column}_high": values["high"]}


def _escape_formula(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if isinstance(cell, str) and (cell.lstrip().startswith(_FORMULA_PREFIXES) or cell.startswith(("\t", "\r", "\n"))):
        return f"'{cell}"
    return cell
