"""A comparison as plain text, and as CSV."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from playmill.basics.files import write_output
from playmill.basics.wording import columns, printable
from playmill.judge.statistics import Estimate
from playmill.lab.comparing import Comparison
from playmill.show.text import interval

_COLUMNS = (
    "kind,group,against,seed,run,seeds,metric,mean,mean_low,mean_high,iqm,iqm_low,iqm_high,"
    "difference,difference_low,difference_high,improvement,improvement_low,improvement_high,p_value,verdict"
)
CSV_SIGNATURE = rb'\A(\xef\xbb\xbf)?"kind","group","against","seed","run","seeds","metric",'
_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")  # some spreadsheets also obey the full-width ones
_MOST_DIFFERENCES = 12


def standings_table(comparison: Comparison) -> list[list[str]]:
    rows = [
        [each.name, str(len(each.scores)), over_seeds(each.iqm), over_seeds(each.mean)] for each in comparison.groups
    ]
    return [["", "seeds", "interquartile mean", "mean"], *rows]


def over_seeds(estimate: Estimate, *, rate: bool = False) -> str:
    return interval(estimate, rate=rate, unit="seeds")


def verdict_lines(comparison: Comparison) -> list[tuple[str, str]]:
    """For each pair, its verdict and the figures behind it."""
    return [
        (
            f"{pair.second} against {pair.first}: {pair.verdict} (Welch's test, p = {pair.p_value:.2g}). {pair.reason}",
            f"The difference is {over_seeds(pair.difference)}. "
            f"The probability of improvement is {over_seeds(pair.improvement, rate=True)}.",
        )
        for pair in comparison.pairs
    ]


def describe_comparison(comparison: Comparison) -> str:
    way = "lower" if comparison.lower_is_better else "higher"
    lines = [
        f"The {comparison.metric} over seeds, with 95% intervals; {way} is better:",
        *_table(standings_table(comparison)),
    ]
    if differences := list(comparison.differences.items()):
        rows = [[name, *map(str, values)] for name, values in differences[:_MOST_DIFFERENCES]]
        more = f" ({len(differences) - len(rows)} more are in --json)" * (len(differences) > len(rows))
        lines += ["", f"They differ in{more}:", *_table([["", *(each.name for each in comparison.groups)], *rows])]
    for verdict, figures in verdict_lines(comparison):
        lines += ["", verdict.rstrip(), f"  {figures}"]
    if not comparison.pairs:
        lines += ["", "All these runs have the same settings, so there is nothing to compare them with."]
    return "\n".join(map(printable, [*lines, *[""] * bool(comparison.notes), *comparison.notes]))


def _table(rows: Sequence[Sequence[str]]) -> list[str]:
    return columns([list(map(printable, row)) for row in rows])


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
