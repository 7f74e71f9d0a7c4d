"""A first layer that skips the zeros of one-hot inputs. It adds in the dense product's order, so no result changes."""

import numpy as np
from numpy.typing import NDArray

from playmill.backends.fused.matmul import BlockShape, picked_sum_address
from playmill.jit.bundle import Bundle
from playmill.jit.compiler import fastmath
from playmill.jit.memory import address, call, fill_bytes, flat_slice, row_slice
from playmill.kit.buffers import TILE_SIZE
from playmill.utils.array_types import BoolArray, Float32Array

MIN_INPUTS = 512
_SLOWDOWN = 8  # of each multiplication, against the dense product, which uses a loaded weight several times


class Lists(Bundle):
    """A tile's inputs other than zero, list after list. Each array has a row for each thread."""

    bounds: NDArray[np.int32]  # where each list starts, and the last ends
    places: NDArray[np.int32]
    values: Float32Array


class Sparse(Bundle):
    by_sample: Lists
    by_input: Lists
    is_listed: BoolArray  # by thread
    picked_sum: int  # an address, or 0 for a network with few inputs


def allocate_sparse(inputs: int, width: int, threads: int, shape: BlockShape) -> Sparse:
    """`width` is `inputs` with its padding."""
    is_wide = inputs >= MIN_INPUTS
    size = (threads, (TILE_SIZE * width // _SLOWDOWN + 1) * is_wide)
    by_sample, by_input = (
        Lists(
            bounds=np.zeros((threads, count + 2), np.int32),
            places=np.zeros(size, np.int32),
            values=np.zeros(size, np.float32),
        )
        for count in (TILE_SIZE, width)
    )
    picked_sum = picked_sum_address(shape.lanes) if is_wide else 0
    return Sparse(by_sample=by_sample, by_input=by_input, is_listed=np.zeros(threads, np.bool_), picked_sum=picked_sum)


@fastmath
def list_by_sample(sparse: Sparse, worker: int, tile: Float32Array, rows: int, inputs: int) -> None:
    """Unless too few of them are zero."""
    count, lists = np.int32(0), sparse.by_sample
    for index in range(rows * inputs if sparse.picked_sum else 0):
        count = np.int32(count + (tile[index] != 0))
    sparse.is_listed[worker] = sparse.picked_sum != 0 and _SLOWDOWN * int(count) <= rows * inputs
    end = 0
    for row in range(rows if sparse.is_listed[worker] else 0):
        sample = flat_slice(tile, row * inputs, inputs)
        for column in range(inputs):  # the next overwrites a zero, which saves a branch that cannot be predicted
            row_slice(lists.places, worker, end, 1)[0] = column
            end += sample[column] != 0
        for entry in range(lists.bounds[worker, row], end):
            lists.values[worker, entry] = sample[lists.places[worker, entry]]
        lists.bounds[worker, row + 1] = end


@fastmath
def list_by_input(sparse: Sparse, worker: int, rows: int) -> None:
    """From the lists by sample, with a counting sort."""
    given, made = sparse.by_sample, sparse.by_input
    starts, columns, bounds = given.bounds[worker], given.places[worker], made.bounds[worker]
    fill_bytes(bounds, 0)
    for entry in range(starts[rows]):
        bounds[columns[entry] + 2] += 1
    for column in range(2, len(bounds)):
        bounds[column] += bounds[column - 1]
    for row in range(rows):
        for entry in range(starts[row], starts[row + 1]):
            place = bounds[columns[entry] + 1]
            made.places[worker, place], made.values[worker, place] = row, given.values[worker, entry]
            bounds[columns[entry] + 1] = place + 1


@fastmath
def multiply(
    sparse: Sparse, lists: Lists, worker: int, out: int, start: int, right: int, rows: int, width: int
) -> None:
    """Each row of `out` becomes `start` + its list × `right`. If `start` is `out`, the products are added to it."""
    bounds, places, values = lists.bounds[worker], lists.places[worker], lists.values[worker]
    for row in range(rows):
        first, count, own = (
            np.int64(bounds[row]),
            np.int64(bounds[row + 1] - bounds[row]),
            out + row * width * values.itemsize,
        )
        if count or start != out:
            picked = (address(values, first), address(places, first), right, count, width)
            call(sparse.picked_sum, (own, own if start == out else start, *picked))
