"""The catalog's levels, which are generated once and then read from the cache folder, as are a small set's tables."""

import functools
import hashlib
import itertools
import json
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playmill.games.npp.generator.catalog import catalog_levels
from playmill.games.npp.grid import COLUMNS, ROWS
from playmill.games.npp.level import RECORD_SIZE, Level
from playmill.games.npp.navigation.planner import plan_level
from playmill.games.npp.table_builder import TableOptions, build_arrays
from playmill.kit.cache import cached_arrays
from playmill.kit.lowlevel import fingerprint

_MIN_LEVELS_TO_ANNOUNCE = 3000  # generating this many takes several seconds
_MAX_LEVELS_WITH_TABLES = 2000

_log = logging.getLogger("playmill")


def cached_levels(
    stages: tuple[str, ...], for_testing: bool, max_count: int, is_first_mix: bool
) -> tuple[list[Level], list[str]]:
    """Return the levels that `catalog_levels` gives for these arguments, and the stage of each."""
    arguments = (stages, for_testing, max_count, is_first_mix)
    header_json, tiles, records, inputs = cached_arrays(repr((_source_digest(), arguments)), lambda: _build(*arguments))
    header = json.loads(header_json.tobytes())
    tiles = tiles.reshape(-1, ROWS, COLUMNS)
    records = records.reshape(-1, RECORD_SIZE)
    all_inputs = inputs.tobytes()
    level_records = (records[start:end] for start, end in itertools.pairwise(header["record_offsets"]))
    level_inputs = (all_inputs[start:end] for start, end in itertools.pairwise(header["input_offsets"]))
    levels = list(map(Level, tiles, level_records, header["titles"], header["sources"], level_inputs))
    return levels, header["stages"]


def cached_tables(levels: Sequence[Level], options: TableOptions) -> Sequence[NDArray[Any]]:
    """Return `build_arrays`, or its raw bytes. A level's tables are 40 times its size, so large sets are not stored."""
    if len(levels) > _MAX_LEVELS_WITH_TABLES:
        _log.info(f"Planning the routes of {len(levels):,} levels.")
        return build_arrays(levels, options)
    identities = [(level.source, level.ignores_enemies) for level in levels]
    return cached_arrays(repr((_source_digest(), identities, options)), lambda: build_arrays(levels, options))


def _build(stages: tuple[str, ...], for_testing: bool, max_count: int, is_first_mix: bool) -> list[NDArray[Any]]:
    """Generate the levels, and return the arrays to cache: a JSON header, and the levels' parts."""
    if max_count >= _MIN_LEVELS_TO_ANNOUNCE and not for_testing:
        _log.info(f"Generating up to {max_count:,} levels. Later runs read them from the cache.")
    level_stages, levels = zip(*catalog_levels(stages, for_testing, max_count, is_first_mix), strict=True)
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
    ]


@functools.cache
def _source_digest() -> str:
    """Return a hash of all that the cached arrays depend on: this game's source and catalog, and the compiler."""
    package = Path(__file__).parents[1]
    digest = hashlib.sha256(fingerprint(plan_level, "").encode())
    for path in sorted([*package.rglob("*.py"), *package.glob("data/*")]):
        digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()
