"""The matrix product, written in LLVM vector instructions so that a block of sums stays in registers."""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils

from playmill.backends.fused.arithmetic import MULTIPLY_ADD, Arithmetic, sum_type
from playmill.jit import cache
from playmill.jit.compiler import cpu_features, intrinsic
from playmill.jit.jobs import STATUS_OK
from playmill.jit.memory import WORD
from playmill.jit.simd import broadcast


class BlockShape(NamedTuple):
    """A block of `rows` × `vectors` sums, each `lanes` floats wide. With its inputs, it must fit the registers."""

    lanes: int
    rows: int
    vectors: int


BLOCK_SHAPES = {
    "avx512": BlockShape(lanes=16, rows=4, vectors=4),  # 32 registers
    "avx2": BlockShape(lanes=8, rows=4, vectors=3),  # 16 registers
    "neon": BlockShape(lanes=4, rows=4, vectors=4),  # 32 registers
    "generic": BlockShape(lanes=4, rows=4, vectors=2),
}

_MAX_ROWS = 8  # each row's address takes a register too


def native_block_shape() -> BlockShape:
    for feature, name in (("avx512f", "avx512"), ("avx2", "avx2"), ("neon", "neon")):
        if feature in cpu_features():
            return BLOCK_SHAPES[name]
    return BLOCK_SHAPES["generic"]


class _Operands(NamedTuple):
    """out[r, c] = start[r, c] + Σ over k of left[r, k] × right[k, c]

    Matrices are addresses, and strides count floats. `out` has `columns` floats a row, a
    multiple of the lanes. `start` is a bias if its stride is 0, and may be `out` itself, to accumulate.
    `left` is read one float at a time, so swapping its strides transposes it.
    """

    out: Any
    start: Any
    start_stride: Any
    left: Any
    left_row_stride: Any
    left_depth_stride: Any
    right: Any
    right_stride: Any
    rows: Any
    depth: Any
    columns: Any
    unit: Any = None  # in int16, the address of the float that the sum is multiplied by
    picks: Any = None  # 32-bit numbers: the row of `right` for each k, if that is not row k


@functools.cache
def matmul_address(shape: BlockShape, arithmetic: Arithmetic = "float32") -> int:
    """The compiled product, which takes the fields of `_Operands` up to `unit` as its arguments."""
    if arithmetic == "int16" and shape.lanes < 16:  # it takes one more register, between multiplying and adding
        shape = shape._replace(rows=shape.rows - 1)

    @intrinsic
    def product(typing: Any, operands: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
            _emit_product(builder, _Operands(*cgutils.unpack_tuple(builder, values[0])), shape, arithmetic)

        return types.void(operands), emit

    def matmul(
        out: int, start: int, start_stride: int, left: int, row_stride: int, depth_stride: int,
        right: int, right_stride: int, rows: int, depth: int, columns: int, unit: int,
    ) -> int:  # fmt: skip
        matrices = (out, start, start_stride, left, row_stride, depth_stride, right, right_stride)
        product((*matrices, rows, depth, columns, unit))
        return STATUS_OK

    return cache.address_of(matmul, [types.int64] * matmul.__code__.co_argcount)


@functools.cache
def picked_sum_address(lanes: int) -> int:
    """The compiled product for one row, with `picks`."""

    @intrinsic
    def product(typing: Any, operands: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
            out, start, left, picks, right, depth, columns = cgutils.unpack_tuple(builder, values[0])
            matrices = (out, start, WORD(0), left, WORD(0), WORD(1), right, columns)
            row = _Operands(*matrices, WORD(1), depth, columns, picks=picks)
            _emit_product(builder, row, BlockShape(lanes, rows=1, vectors=8), "float32")

        return types.void(operands), emit

    def picked_sum(out: int, start: int, left: int, picks: int, right: int, depth: int, columns: int) -> int:
        product((out, start, left, picks, right, depth, columns))
        return STATUS_OK

    return cache.address_of(picked_sum, [types.int64] * picked_sum.__code__.co_argcount)


def _emit_product(builder: Any, operands: _Operands, shape: BlockShape, arithmetic: Arithmetic) -> None:
    """Cover the output with the largest blocks that fit, then smaller ones along its edges."""
    next_column, next_row = cgutils.alloca_once_value(builder, WORD(0)), cgutils.alloca_once(builder, WORD)
    for vectors in range(shape.vectors, 0, -1):
        with _steps(builder, next_column, vectors * shape.lanes, operands.columns) as column:
            builder.store(WORD(0), next_row)
            tallest = min(shape.rows * shape.vectors // vectors, _MAX_ROWS)  # a narrow block can be taller
            for rows in sorted({tallest, shape.rows, 1}, reverse=True):
                with _steps(builder, next_row, rows, operands.rows) as row:
                    _emit_block(builder, operands, row, column, BlockShape(shape.lanes, rows, vectors), arithmetic)


@contextlib.contextmanager
def _steps(builder: Any, cursor: Any, size: int, end: Any) -> Iterator[Any]:
    """Loop while another step of `size` fits between the cursor and `end`."""
    test, body, after = (builder.append_basic_block(name) for name in ("test", "body", "after"))
    builder.branch(test)
    builder.position_at_end(test)
    position = builder.load(cursor)
    following = builder.add(position, WORD(size))
    builder.cbranch(builder.icmp_signed("<=", following, end), body, after)
    builder.position_at_end(body)
    yield position
    builder.store(following, cursor)
    # Unrolling would cost registers, and the sums would spill. LLVM wants the note to name itself first.
    note = ir.MDValue(builder.module, [], name=str(len(builder.module.metadata)))
    note.operands = (note, builder.module.add_metadata(["llvm.loop.unroll.disable"]))
    builder.branch(test).set_metadata("llvm.loop", note)
    builder.position_at_end(after)


def _emit_block(
    builder: Any, operands: _Operands, row: Any, column: Any, block: BlockShape, arithmetic: Arithmetic
) -> None:
    number, multiply_add, is_whole = ir.FloatType(), MULTIPLY_ADD[arithmetic], arithmetic == "int16"
    vector = ir.VectorType(number, block.lanes)

    def moved(pointer: Any, count: Any, stride: Any) -> Any:
        return builder.gep(pointer, [builder.mul(count, stride)])

    def matrix(address: Any, offset: Any) -> Any:
        return builder.gep(builder.inttoptr(address, number.as_pointer()), [offset])

    def row_pointers(first: Any, stride: Any) -> list[Any]:
        pointers = [moved(first, row, stride)]
        while len(pointers) < block.rows:
            pointers.append(builder.gep(pointers[-1], [stride]))
        return pointers

    def vectors(pointer: Any) -> list[Any]:
        first = builder.bitcast(pointer, vector.as_pointer())
        return [builder.gep(first, [WORD(index)]) for index in range(block.vectors)]

    def places(address: Any, stride: Any) -> list[Any]:
        return [place for pointer in row_pointers(matrix(address, column), stride) for place in vectors(pointer)]

    starts, zeros = places(operands.start, operands.start_stride), sum_type(arithmetic, block.lanes)(None)
    sums = [  # LLVM promotes these to registers
        cgutils.alloca_once_value(builder, zeros if is_whole else builder.load(start, align=4)) for start in starts
    ]
    lefts = row_pointers(matrix(operands.left, WORD(0)), operands.left_row_stride)
    with _steps(builder, cgutils.alloca_once_value(builder, WORD(0)), 1, operands.depth) as depth:
        picked = depth
        if operands.picks is not None:
            picks = builder.inttoptr(operands.picks, ir.IntType(32).as_pointer())
            picked = builder.sext(builder.load(builder.gep(picks, [depth])), WORD)
        right_row = moved(matrix(operands.right, column), picked, operands.right_stride)
        rights = [builder.load(pointer, align=4) for pointer in vectors(right_row)]
        for index, pointer in enumerate(lefts):
            left = broadcast(builder, builder.load(moved(pointer, depth, operands.left_depth_stride)), block.lanes)
            for right, total in zip(rights, sums[index * block.vectors :], strict=False):
                builder.store(multiply_add(builder, left, right, builder.load(total)), total)
    results = [builder.load(total) for total in sums]
    if is_whole:
        unit = broadcast(builder, builder.load(matrix(operands.unit, WORD(0))), block.lanes)
        results = [
            MULTIPLY_ADD["float32"](builder, builder.sitofp(total, vector), unit, builder.load(start, align=4))
            for total, start in zip(results, places(operands.start, operands.start_stride), strict=True)
        ]
    for out, result in zip(places(operands.out, operands.columns), results, strict=True):
        builder.store(result, out, align=4)
