"""The facts of all item classes as four tables of text, and the CSV files that hold the built-in ones."""

import csv
from pathlib import Path
from typing import NamedTuple

DATA_DIR = Path(__file__).parents[1] / "data"

Row = dict[str, str]

# Values of a modifier's `source`.
FROM_ORBS = "orbs"
FROM_ESSENCES = "essences"
FROM_DESECRATION = "desecration"
FROM_CORRUPTION = "corruption"


class FactTables(NamedTuple):
    """The tables that `data/README.md` describes. A cell with several entries has bars between them."""

    bases: list[Row]  # base, class, implicits
    modifiers: list[Row]  # id, source, side, group, text, tags
    tiers: list[Row]  # modifier, level, weight, ranges, classes
    essences: list[Row]  # essence, modifier, level, classes


def split_at_bars(text: str) -> tuple[str, ...]:
    """Return the entries of a list such as "fire|cold", leaving out empty ones."""
    return tuple(entry for entry in text.split("|") if entry)


def read_rows(path: Path) -> list[Row]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def read_tables(folder: Path) -> FactTables:
    return FactTables(*(read_rows(folder / f"{name}.csv") for name in FactTables._fields))


def write_tables(tables: FactTables, folder: Path) -> None:
    for name, rows in tables._asdict().items():
        with (folder / f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, rows[0], lineterminator="\n")
            writer.writeheader()
            writer.writerows(rows)
