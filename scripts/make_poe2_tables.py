"""Makes the built-in tables of poe2 from a Craft of Exile export.

Usage: python scripts/make_poe2_tables.py poec_data.json [FOLDER]
"""

import sys
from pathlib import Path

from playmill.games.poe2.crafting.craft_of_exile import read_export
from playmill.games.poe2.crafting.tables import DATA_DIR, write_tables


def main(export, folder=DATA_DIR):
    tables = read_export(export)
    write_tables(tables, Path(folder))
    for name, rows in tables._asdict().items():
        print(f"{name}.csv: {len(rows):,} rows")


if __name__ == "__main__":
    main(*sys.argv[1:])
