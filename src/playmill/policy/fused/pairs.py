"""Matrices in bfloat16. A word holds two numbers that a product adds up, so the product is half as deep."""

from playmill.basics.aliases import Floats
from playmill.kit.native.compiler import routine
from playmill.kit.native.lanes import LANES, load, paired, store
from playmill.kit.native.memory import span

BAND = 2 * LANES  # of columns: the first half of a band is paired with the second


@routine
def pair_columns(target: Floats, source: Floats) -> None:
    """Of a matrix that is whole bands wide."""
    for start in range(0, len(source) // 2, LANES):
        store(target, start, paired(load(source, 2 * start), load(source, 2 * start + LANES)))


@routine
def pair_rows(target: Floats, stride: int, source: Floats, width: int, rows: int) -> None:
    """Each row with the next, and an odd last one with zeros. The target's rows are `stride` apart."""
    for row in range(0, rows, 2):
        out, upper = span(target, row // 2 * stride, width), span(source, row * width, 2 * width)
        if row + 1 < rows:
            for column in range(0, width, LANES):
                store(out, column, paired(load(upper, column), load(upper, width + column)))
        else:
            for column in range(0, width, LANES):
                store(out, column, paired(load(upper, column), 0))


@routine
def pair_bands(target: Floats, stride: int, source: Floats, width: int, rows: int) -> None:
    """The rows as `pair_columns` pairs the columns of the matrix that multiplies this one."""
    for pair in range(rows // 2):
        out, upper = span(target, pair * stride, width), span(source, (pair + pair // LANES * LANES) * width, width)
        for column in range(0, width, LANES):
            store(out, column, paired(load(upper, column), load(upper, LANES * width + column)))
