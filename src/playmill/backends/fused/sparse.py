"""Products with a network's input that skip its zeros, which makes wide one-hot inputs nearly free.

Whether to skip is decided for each tile. The sums keep the dense product's order, so the result is the same to the
last bit either way.
"""

import numpy as np
from numpy.typing import NDArray

from playmill.backends.fused.matmul import sparse_row_matmul_address
from playmill.jit.bundle import Bundle
from playmill.jit.compiler import fastmath
from playmill.jit.memory import address, call, fill_bytes, flat_slice, row_slice
from playmill.kit.buffers import TILE_SIZE
from playmill.utils.array_types import BoolArray, Float32Array

MIN_SPARSE_INPUTS = 512

# A sparse multiplication costs as much as this many dense ones, since the dense product reuses each loaded weight.
_SPARSE_COST = 8


class CSRMatrix(Bundle):
    """A matrix in compressed sparse row form, with SciPy's names. Each array has a leading axis for the threads."""

    indptr: NDArray[np.int32]  # the entries of row r are those from indptr[r] to indptr[r + 1]
    indices: NDArray[np.int32]  # each entry's column
    data: Float32Array  # each entry's value


class SparseInput(Bundle):
    """The input x of each thread's current tile, in sparse form."""

    x: CSRMatrix  # (samples, inputs), for the forward pass
    x_transposed: CSRMatrix  # (inputs, samples), for the weight's gradient
    is_active: BoolArray  # (threads,): whether the tile was sparse enough for these to be filled in
    row_matmul: int  # the address of the sparse product, or 0 if the network has too few inputs to use it


def allocate_sparse_input(inputs: int, padded_inputs: int, threads: int, lanes: int) -> SparseInput:
    """Allocate room for the densest tile that is still treated as sparse."""
    is_enabled = inputs >= MIN_SPARSE_INPUTS
    max_entries = TILE_SIZE * padded_inputs // _SPARSE_COST + 1 if is_enabled else 0

    def allocate_matrix(rows: int) -> CSRMatrix:
        return CSRMatrix(
            indptr=np.zeros((threads, rows + 2), np.int32),  # one more than usual, for `transpose_input`
            indices=np.zeros((threads, max_entries), np.int32),
            data=np.zeros((threads, max_entries), np.float32),
        )

    return SparseInput(
        x=allocate_matrix(TILE_SIZE),
        x_transposed=allocate_matrix(padded_inputs),
        is_active=np.zeros(threads, np.bool_),
        row_matmul=sparse_row_matmul_address(lanes) if is_enabled else 0,
    )


@fastmath
def compress_input(sparse: SparseInput, worker: int, dense: Float32Array, rows: int, width: int) -> None:
    """Set `is_active`, and if the flat input (rows, width) is sparse enough, store it in `sparse.x`."""
    sparse.is_active[worker] = False
    if sparse.row_matmul == 0:
        return
    nonzeros = np.int32(0)  # 32 bits, so that it is counted in as many SIMD lanes as there are floats
    for i in range(rows * width):
        nonzeros = np.int32(nonzeros + (dense[i] != 0))
    if _SPARSE_COST * int(nonzeros) > rows * width:
        return
    sparse.is_active[worker] = True

    x = sparse.x
    end = 0
    for row in range(rows):
        dense_row = flat_slice(dense, row * width, width)
        for column in range(width):
            # Every column is written, and that of a zero is overwritten by the next. A branch would be unpredictable.
            row_slice(x.indices, worker, end, 1)[0] = column
            end += dense_row[column] != 0
        for entry in range(x.indptr[worker, row], end):
            x.data[worker, entry] = dense_row[x.indices[worker, entry]]
        x.indptr[worker, row + 1] = end


@fastmath
def transpose_input(sparse: SparseInput, worker: int, rows: int) -> None:
    """Fill in `sparse.x_transposed` from `sparse.x`, with a counting sort by column."""
    x = sparse.x
    transposed = sparse.x_transposed
    row_starts = x.indptr[worker]
    columns = x.indices[worker]
    indptr = transposed.indptr[worker]

    # Count two places to the right, so that after the running sum indptr[column + 1] is where the column starts.
    fill_bytes(indptr, 0)
    for entry in range(row_starts[rows]):
        indptr[columns[entry] + 2] += 1
    for column in range(2, len(indptr)):
        indptr[column] += indptr[column - 1]

    # Placing a column's entries advances indptr[column + 1] to where the column ends, as CSR requires.
    for row in range(rows):
        for entry in range(row_starts[row], row_starts[row + 1]):
            position = indptr[columns[entry] + 1]
            transposed.indices[worker, position] = row
            transposed.data[worker, position] = x.data[worker, entry]
            indptr[columns[entry] + 1] = position + 1


@fastmath
def sparse_matmul(
    sparse: SparseInput, a: CSRMatrix, worker: int, out: int, init: int, b: int, rows: int, columns: int
) -> None:
    """Compute out = init + a @ b, of shape (rows, columns). `out`, `init` and `b` are addresses.

    `init` is either one row, which is used for all rows, or `out` itself, to accumulate.
    """
    indptr = a.indptr[worker]
    indices = a.indices[worker]
    data = a.data[worker]
    accumulate = init == out
    for row in range(rows):
        first = np.int64(indptr[row])
        count = np.int64(indptr[row + 1] - indptr[row])
        if accumulate and count == 0:
            continue
        out_row = out + row * columns * data.itemsize
        init_row = out_row if accumulate else init
        call(sparse.row_matmul, (out_row, init_row, address(data, first), address(indices, first), b, count, columns))
