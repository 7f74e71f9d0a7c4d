"""The fixed sets of generated levels that `npp` trains and tests on.

The package ships each level's seed number and winning inputs, so every machine has the same levels without searching.
Stored runs rely on these levels, so add a stage in place of changing one, and run this module with its name.
"""

import functools
import json
import lzma
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from playmill.games.npp.generator.stages import STAGES, generate_level
from playmill.games.npp.generator.verification import FRAME_SKIP, solvable_levels
from playmill.games.npp.level import Level

_TEST_LEVELS_PER_STAGE = 112
NUM_TEST_LEVELS = _TEST_LEVELS_PER_STAGE * len(STAGES)
NUM_TRAINING_LEVELS = 20_000

CatalogEntry = tuple[int, str]  # a seed's number, and a digit for each input, which is held for `FRAME_SKIP` frames

_PATH = Path(__file__).parents[1] / "data" / "catalog.json.xz"


@functools.cache
def _read_catalog() -> dict[str, dict[str, list[CatalogEntry]]]:
    """Return the entries by series, which is "training" or "test", and then by stage."""
    catalog: dict[str, dict[str, list[CatalogEntry]]] = json.loads(lzma.decompress(_PATH.read_bytes()))
    return catalog


def catalog_levels(
    stages: Sequence[str], for_testing: bool, max_count: int, is_first_mix: bool = False
) -> list[tuple[str, Level]]:
    """Generate the catalog's first levels of these stages, and return each with its stage.

    The stages are interleaved, so that any prefix of the list has them in about their shares of the training
    levels, or equally often for testing. `is_first_mix` chooses the shares of the game's versions 1 and 2.
    """
    series = "test" if for_testing else "training"
    entries = _read_catalog()[series]
    percents = {name: stage.first_percent if is_first_mix else stage.training_percent for name, stage in STAGES.items()}
    interleaved = sorted(
        (index / (1 if for_testing else percents[stage]), stage_index, stage, number, digits)
        for stage_index, stage in enumerate(stages)
        for index, (number, digits) in enumerate(entries[stage])
    )
    levels = []
    for _, _, stage, number, digits in interleaved[:max_count]:
        level = generate_level(stage, f"{series} {number}")
        assert level is not None
        inputs = bytes(int(digit) for digit in digits for _ in range(FRAME_SKIP))
        levels.append((stage, replace(level, inputs=inputs)))
    return levels


def _search_stage(series: str, stage: str) -> list[CatalogEntry]:
    for_testing = series == "test"
    count = _TEST_LEVELS_PER_STAGE if for_testing else NUM_TRAINING_LEVELS * STAGES[stage].training_percent // 100
    levels = solvable_levels(stage, series, for_testing, count)
    return [(number, "".join(map(str, (level.inputs or b"")[::FRAME_SKIP]))) for number, level in levels]


def _add_stages(stages: Sequence[str]) -> None:
    catalog = _read_catalog()
    for series, by_stage in catalog.items():
        for stage in stages:
            by_stage[stage] = _search_stage(series, stage)
    _PATH.write_bytes(lzma.compress(json.dumps(catalog, separators=(",", ":")).encode()))


if __name__ == "__main__":
    _add_stages(sys.argv[1:])
