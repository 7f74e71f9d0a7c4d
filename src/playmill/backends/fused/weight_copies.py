"""The kernel that rebuilds the transposed and 16-bit copies of the weights. It runs after every change to them."""

from playmill.backends.fused.layout import PackedMLP
from playmill.backends.fused.pairs import int16_scale, pair_columns, pair_weight_rows
from playmill.jit.compiler import fastmath
from playmill.jit.jobs import STATUS_OK
from playmill.jit.memory import flat_slice
from playmill.jit.simd import SIMD_WIDTH
from playmill.utils.array_types import Float32Array


def weight_copies_kernel(net: PackedMLP, layer_index: int, worker: int) -> int:
    """Write one layer's copies into `net.weight_copies`."""
    layer = net.layers[layer_index]
    width = layer.padded_outputs
    weight = flat_slice(net.parameters, layer.weight_start, layer.padded_inputs * width)
    scale = int16_scale(weight, layer.int16_limit)
    layer.weight_scale = scale

    # The forward pass reads float32 weights in place, and 16-bit ones from a copy.
    if layer.uses_16_bits:
        paired = flat_slice(net.weight_copies, layer.paired_weight_start, 0)
        pair_weight_rows(paired, layer.output_stride, weight, width, layer.padded_inputs, scale)

    # The backward pass needs the transpose. A first layer has no grad_x, and a narrow one is stored transposed.
    if layer.is_first or layer.is_narrow:
        return STATUS_OK
    scratch = net.paired_a[worker]
    for row in range(0, layer.padded_inputs, SIMD_WIDTH):
        rows = flat_slice(weight, row * width, SIMD_WIDTH * width)
        columns = width
        if layer.uses_16_bits:
            pair_columns(scratch, rows, scale)
            rows = scratch
            columns = width // 2
        transposed = flat_slice(net.weight_copies, layer.transposed_weight_start + row, 0)
        _transpose_rows(transposed, layer.input_stride, rows, columns)
    return STATUS_OK


@fastmath
def _transpose_rows(out: Float32Array, out_stride: int, rows: Float32Array, columns: int) -> None:
    """Write the transpose of `rows`, (16, columns), to `out`. Sixteen rows at a time fill whole cache lines there."""
    for column in range(columns):
        out_row = flat_slice(out, column * out_stride, SIMD_WIDTH)
        for row in range(SIMD_WIDTH):
            out_row[row] = flat_slice(rows, row * columns + column, 1)[0]
