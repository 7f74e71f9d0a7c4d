"""The catalog's levels and their tables, built once and then mapped into memory from the cache folder."""

import functools
import hashlib
import itertools
import json
import logging
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playmill.games.npp.generator.catalog import catalog_levels
from playmill.games.npp.grid import COLUMNS, ROWS
from playmill.games.npp.level import RECORD_SIZE, Level
from playmill.games.npp.navigation.planner import plan_level
from playmill.games.npp.table_builder import build_arrays
from playmill.kit.cache import cached_arrays
from playmill.kit.lowlevel import fingerprint

_MIN_LEVELS_TO_ANNOUNCE = 3000  # generating this many takes several seconds

_log = logging.getLogger("playmill")


def cached_levels(
    stages: tuple[str, ...], for_testing: bool, max_count: int
) -> tuple[list[Level], list[str], list[NDArray[Any]]]:
    """Return the levels that `catalog_levels` gives, the stage of each, and their `build_arrays` as raw bytes."""
    key = repr((_source_digest(), stages, for_testing, max_count))
    header_json, tiles, records, inputs, *arrays = cached_arrays(key, lambda: _build(stages, for_testing, max_count))
    header = json.loads(header_json.tobytes())
    tiles = tiles.reshape(-1, ROWS, COLUMNS)
    records = records.reshape(-1, RECORD_SIZE)
    all_inputs = inputs.tobytes()
    level_records = (records[start:end] for start, end in itertools.pairwise(header["record_offsets"]))
    level_inputs = (all_inputs[start:end] for start, end in itertools.pairwise(header["input_offsets"]))
    levels = list(map(Level, tiles, level_records, header["titles"], header["sources"], level_inputs))
    return levels, header["stages"], arrays


def _build(stages: tuple[str, ...], for_testing: bool, max_count: int) -> list[NDArray[Any]]:
    """Generate the levels, and return the arrays to cache: a JSON header, the levels' parts, and their tables."""
    if max_count >= _MIN_LEVELS_TO_ANNOUNCE and not for_testing:
        _log.info(f"Generating up to {max_count:,} levels and their routes. Later runs read them from the cache.")
    level_stages, levels = zip(*catalog_levels(stages, for_testing, max_count), strict=True)
    records = [level.records for level in levels]
    inputs = [level.inputs for level in levels]
    header = {
        "stages": level_stages,
        "titles": [level.title for level in levels],
        "sources": [level.source for level in levels],
        "record_offsets": list(itertools.accumulate(map(len, records), initial=0)),
        "input_offsets": list(itertools.accumulate(map(len, inputs), initial=0)),
    }
    return [
        np.frombuffer(json.dumps(header).encode(), np.uint8),
        np.stack([level.tiles for level in levels]),
        np.concatenate(records),
        np.frombuffer(b"".join(inputs), np.uint8),
        *build_arrays(levels),
    ]


@functools.cache
def _source_digest() -> str:
    """Return a hash of all that the cached arrays depend on: this game's source and catalog, and the compiler."""
    package = Path(__file__).parents[1]
    digest = hashlib.sha256(fingerprint(plan_level, "").encode())
    for path in sorted([*package.rglob("*.py"), *package.glob("data/*")]):
        digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()
