"""Generated levels with their tables, made once and then taken from the cache folder."""

import functools
import hashlib
import itertools
import json
import logging
from pathlib import Path
from typing import Any

import numpy as np

from playmill.games.npp.building import lay_out
from playmill.games.npp.generator.catalog import generated
from playmill.games.npp.level import COLUMNS, ROWS, Level, Placed
from playmill.games.npp.routing import routing_kernel
from playmill.kit.cache import cached_arrays
from playmill.kit.lowlevel import fingerprint

_ANNOUNCED = 3000  # levels, from which making them takes some seconds

_log = logging.getLogger("playmill")


def stocked(stages: tuple[str, ...], for_testing: bool, most: int) -> tuple[list[Level], list[str], list[Any]]:
    """As from `generated`: the levels, the stage of each, and what `lay_out` makes of them."""
    key = hashlib.sha256(repr((_origin(), stages, for_testing, most)).encode()).hexdigest()
    index, tiles, records, inputs, *laid_out = cached_arrays(key, lambda: _make(stages, for_testing, most))
    names, titles, sources, record_starts, input_starts = json.loads(index.tobytes())
    records, moves = records.reshape(-1, len(Placed._fields)), inputs.tobytes()
    own_records = (records[start:end] for start, end in itertools.pairwise(record_starts))
    own_inputs = (moves[start:end] for start, end in itertools.pairwise(input_starts))
    return list(map(Level, tiles.reshape(-1, ROWS, COLUMNS), own_records, titles, sources, own_inputs)), names, laid_out


def _make(stages: tuple[str, ...], for_testing: bool, most: int) -> list[Any]:
    if most >= _ANNOUNCED and not for_testing:
        _log.info(f"Making up to {most:,} levels and their routes. Later runs start from the cache.")
    names, levels = zip(*generated(stages, for_testing, most), strict=True)
    records, inputs = [level.records for level in levels], [level.inputs for level in levels]
    starts = [[0, *itertools.accumulate(map(len, each))] for each in (records, inputs)]
    index = json.dumps([names, [level.title for level in levels], [level.source for level in levels], *starts])
    return [
        np.frombuffer(index.encode(), np.uint8),
        np.stack([level.tiles for level in levels]),
        np.concatenate(records),
        np.frombuffer(b"".join(inputs), np.uint8),
        *lay_out(levels),
    ]


@functools.cache
def _origin() -> str:
    """The game's source and proofs, and the compiler that the routes come from."""
    package, digest = Path(__file__).parents[1], hashlib.sha256(fingerprint(routing_kernel, "").encode())
    for path in sorted([*package.rglob("*.py"), *package.glob("data/*")]):
        digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()
