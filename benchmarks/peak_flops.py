"""The machine's peak arithmetic rate: multiply-adds on registers alone, as many side by side as they hold."""

import ctypes
import time
from concurrent.futures import ThreadPoolExecutor

from llvmlite import ir
from numba import types
from numba.core import cgutils

from playmill.backends.fused.arithmetic import MULTIPLY_ADD, sum_type
from playmill.backends.fused.matmul import native_block_shape
from playmill.jit import cache
from playmill.jit.compiler import intrinsic
from playmill.jit.memory import aligned_zeros

SHAPE = native_block_shape()
SUMS, TURNS = SHAPE.rows * SHAPE.vectors, 20_000_000


def peak_gflops(threads, arithmetic="float32"):
    """Billions of operations a second, which in int16 are not of floating point."""
    multiply_add = MULTIPLY_ADD[arithmetic]

    @intrinsic
    def spin(typing, address):
        def emit(context, builder, signature, values):
            first = builder.inttoptr(values[0], sum_type(arithmetic, SHAPE.lanes).as_pointer())
            factor, *places = (cgutils.gep_inbounds(builder, first, index) for index in range(SUMS + 1))
            factor, sums = builder.load(factor), [cgutils.alloca_once_value(builder, builder.load(at)) for at in places]
            with cgutils.for_range(builder, ir.IntType(64)(TURNS)):
                for total in sums:
                    builder.store(multiply_add(builder, factor, builder.load(total), builder.load(total)), total)
            for total, place in zip(sums, places, strict=True):
                builder.store(builder.load(total), place)

        return types.void(address), emit

    def work(address):
        spin(address)
        return 1

    run = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)(cache.address_of(work, [types.int64]))

    def rate(_):
        numbers, started = aligned_zeros((SUMS + 1, SHAPE.lanes), "f4"), time.perf_counter()
        run(numbers.ctypes.data)
        return (
            2
            * (1 if arithmetic == "float32" else 2)
            * SUMS
            * SHAPE.lanes
            * TURNS
            / (time.perf_counter() - started)
            / 1e9
        )

    with ThreadPoolExecutor(threads) as pool:
        return sum(pool.map(rate, range(threads)))
