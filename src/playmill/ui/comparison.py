"""A comparison as plain text, and as CSV."""

import csv
import io
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from playmill.evaluation.seed_statistics import MIN_SEEDS_FOR_IQM, MIN_SEEDS_FOR_MEAN
from playmill.evaluation.statistics import Estimate
from playmill.experiments.compare import Comparison, Standing
from playmill.ui.text import interval
from playmill.utils.files import write_output
from playmill.utils.formatting import format_columns, format_number, printable

_COLUMNS = (
    "kind,group,against,seed,run,seeds,metric,mean,mean_low,mean_high,iqm,iqm_low,iqm_high,"
    "difference,difference_low,difference_high,improvement,improvement_low,improvement_high,p_value,verdict,"
    "basis,sampled,random"
)
CSV_SIGNATURE = rb'\A(\xef\xbb\xbf)?"kind","group","against","seed","run","seeds","metric",'
_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")  # some spreadsheets also obey the full-width ones
_MAX_DIFFERENCES = 12
_MIN_SHARE_SHOWN = 0.005


def standings_table(comparison: Comparison) -> list[list[str]]:
    """A row for each group. A column that no group has a figure for is left out."""
    rows = [_standing_cells(group, rate=comparison.metric == "success") for group in comparison.groups]
    titles = [title for title in rows[0] if any(row[title] for row in rows)]
    return [titles, *([row[title] or "-" for title in titles] for row in rows)]


def _standing_cells(group: Standing, rate: bool) -> dict[str, str]:
    scores = group.scores.values()
    return {
        "": group.name,
        "seeds": str(len(scores)),
        "interquartile mean": over_seeds(group.iqm, rate=rate),
        "mean": over_seeds(group.mean, rate=rate),
        "lowest": _figure(min(scores), rate),
        "highest": _figure(max(scores), rate),
        "sampled": _figure(group.sampled, rate),
        "random": _figure(group.random, rate),
        "unfinished": f"{group.capped:.0%}" if group.capped >= _MIN_SHARE_SHOWN else "",
        "each seed played": group.basis,
    }


def _figure(value: float | None, rate: bool) -> str:
    if value is None:
        return ""
    return f"{value:.2%}" if rate else format_number(value)


def over_seeds(estimate: Estimate, *, rate: bool = False) -> str:
    """With its interval, if it has one."""
    return interval(estimate, rate=rate) if math.isfinite(estimate.low) else _figure(estimate.mean, rate)


def interval_words(comparison: Comparison) -> str:
    """What the brackets in a table of standings are, or why there are none."""
    if all(math.isfinite(group.mean.low) for group in comparison.groups):
        return "The brackets hold 95% intervals."
    return (
        f"A 95% interval takes {MIN_SEEDS_FOR_IQM} seeds for the interquartile mean and {MIN_SEEDS_FOR_MEAN} for the mean, "
        "as fewer can all miss a rare failure."
    )


def verdict_lines(comparison: Comparison) -> list[tuple[str, str]]:
    """For each pair, its verdict and the figures behind it."""
    return [
        (
            f"{pair.second} against {pair.first}: {pair.verdict} (Welch's test, p = {pair.p_value:.2g}). {pair.reason}",
            f"The difference is {over_seeds(pair.difference, rate=comparison.metric == 'success')}. "
            f"The probability of improvement is {over_seeds(pair.improvement, rate=True)}.",
        )
        for pair in comparison.pairs
    ]


def describe_comparison(comparison: Comparison) -> str:
    way = "lower" if comparison.lower_is_better else "higher"
    lines = [
        f"The greedy policy's {comparison.metric} over seeds; {way} is better:",
        *_table(standings_table(comparison)),
        interval_words(comparison),
    ]
    if differences := list(comparison.differences.items()):
        rows = [[name, *map(str, values)] for name, values in differences[:_MAX_DIFFERENCES]]
        more = f" ({len(differences) - len(rows)} more are in --json)" * (len(differences) > len(rows))
        lines += ["", f"They differ in{more}:", *_table([["", *(each.name for each in comparison.groups)], *rows])]
    for verdict, figures in verdict_lines(comparison):
        lines += ["", verdict.rstrip(), f"  {figures}"]
    if not comparison.pairs:
        lines += ["", "All these runs have the same settings, so there is nothing to compare them with."]
    return "\n".join(map(printable, [*lines, *[""] * bool(comparison.notes), *comparison.notes]))


def _table(rows: Sequence[Sequence[str]]) -> list[str]:
    return format_columns([list(map(printable, row)) for row in rows])


def write_csv(comparison: Comparison, path: Path) -> None:
    """A row for each group, each pair and each run."""

    def spread(**estimates: Estimate) -> dict[str, float | None]:
        return {
            name + suffix: value
            for name, estimate in estimates.items()
            for suffix, value in zip(("", "_low", "_high"), estimate.to_json().values(), strict=True)
        }

    rows: list[dict[str, Any]] = [
        {"kind": "group", "group": each.name, "seeds": len(each.scores), **spread(mean=each.mean, iqm=each.iqm)}
        | {"basis": each.basis, "sampled": each.sampled, "random": each.random}
        for each in comparison.groups
    ]
    rows += [
        {"kind": "pair", "group": each.second, "against": each.first, "p_value": each.p_value, "verdict": each.verdict}
        | spread(difference=each.difference, improvement=each.improvement)
        for each in comparison.pairs
    ]
    rows += [
        {"kind": "run", "group": group.name, "seed": seed, "run": group.runs.get(seed), "mean": score}
        for group in comparison.groups
        for seed, score in group.scores.items()
    ]
    # Quoted throughout, so that a spreadsheet that splits at semicolons finds no new cell inside a name.
    writer = csv.DictWriter(text := io.StringIO(), _COLUMNS.split(","), quoting=csv.QUOTE_NONNUMERIC)
    writer.writeheader()
    writer.writerows(
        {key: _as_text(cell) for key, cell in (row | {"metric": comparison.metric}).items()} for row in rows
    )
    # Excel takes a file for UTF-8 only if it is marked.
    encoding = "ascii" if text.getvalue().isascii() else "utf-8-sig"
    write_output(path, text.getvalue().encode(encoding, "replace"), CSV_SIGNATURE)


def _as_text(cell: Any) -> Any:
    """A leading apostrophe keeps a spreadsheet from running a name as a formula."""
    is_live = isinstance(cell, str) and (cell.lstrip().startswith(_FORMULA_STARTS) or cell[:1] in ("\t", "\r", "\n"))
    return f"'{cell}" if is_live else cell
