"""The generated levels that `npp` trains and tests on.

Search runs once, and the package keeps each level's number and the inputs that win it. So every machine has the same
levels at once. After changing the generator, raise the game's version and run this module.
"""

import functools
import json
import lzma
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

from playmill.games.npp.generator.proving import HOLD, proved
from playmill.games.npp.generator.stages import STAGES, draw
from playmill.games.npp.level import Level

TRAINING_LEVELS, TEST_LEVELS = 20_000, 112 * len(STAGES)

_SERIES = ("training", "test")
_PROOFS = Path(__file__).parents[1] / "data" / "proofs.json.xz"


@functools.cache
def _proofs() -> dict[str, dict[str, list[tuple[int, str]]]]:
    """By series and stage: a level's number, and a digit for each held input."""
    proofs: dict[str, dict[str, list[tuple[int, str]]]] = json.loads(lzma.decompress(_PROOFS.read_bytes()))
    return proofs


def generated(stages: Sequence[str], for_testing: bool, most: int = TRAINING_LEVELS) -> list[tuple[str, Level]]:
    """With their stages. These take turns, so that any number from the front has each in its proportion."""
    series = _SERIES[for_testing]
    proofs = _proofs()[series]
    turns = sorted(
        (index / len(proofs[stage]), order, stage, *proof)
        for order, stage in enumerate(stages)
        for index, proof in enumerate(proofs[stage])
    )
    levels = []
    for _, _, stage, number, digits in turns[:most]:
        level = draw(stage, f"{series} {number}")
        assert level is not None
        levels.append((stage, replace(level, inputs=bytes(int(each) for each in digits for _ in range(HOLD)))))
    return levels


def _prove(series: str, stage: str) -> list[tuple[int, str]]:
    count = TEST_LEVELS // len(STAGES) if series == "test" else TRAINING_LEVELS * STAGES[stage].share // 100
    found = proved(stage, series, series == "test", count)
    return [(number, "".join(map(str, (level.inputs or b"")[::HOLD]))) for number, level in found]


def _prove_all() -> None:
    with ProcessPoolExecutor() as pool:
        jobs = {each: {stage: pool.submit(_prove, each, stage) for stage in reversed(STAGES)} for each in _SERIES}
        proofs = {series: {stage: job.result() for stage, job in own.items()} for series, own in jobs.items()}
    _PROOFS.write_bytes(lzma.compress(json.dumps(proofs, separators=(",", ":")).encode()))


if __name__ == "__main__":
    _prove_all()
