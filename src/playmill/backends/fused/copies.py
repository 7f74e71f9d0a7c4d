"""The copies of the matrices that the products read, which follow every change of the weights."""

from playmill.backends.fused.layers import Perceptron
from playmill.backends.fused.pairs import pair_bands, pair_columns, scale_for
from playmill.jit.compiler import fastmath
from playmill.jit.jobs import STATUS_OK
from playmill.jit.memory import flat_slice
from playmill.jit.simd import SIMD_WIDTH
from playmill.utils.array_types import Float32Array


@fastmath
def _transpose_band(target: Float32Array, stride: int, band: Float32Array, columns: int) -> None:
    """Sixteen rows at a time fill whole cache lines of the transpose."""
    for column in range(columns):
        line = flat_slice(target, column * stride, SIMD_WIDTH)
        for row in range(SIMD_WIDTH):
            line[row] = flat_slice(band, row * columns + column, 1)[0]


def copying_kernel(net: Perceptron, index: int, worker: int) -> int:
    layer, pairs = net.layers[index], net.lefts[worker]
    width, matrix = layer.width, flat_slice(net.parameters, layer.matrix, layer.input_width * layer.width)
    layer.weight_scale = scale = scale_for(matrix, layer.levels)
    if layer.uses_16_bits:
        pair_bands(flat_slice(net.copies, layer.forward, 0), layer.stride, matrix, width, layer.input_width, scale)
    for row in range(0, 0 if layer.source == 0 or layer.is_narrow else layer.input_width, SIMD_WIDTH):
        band, columns = flat_slice(matrix, row * width, SIMD_WIDTH * width), width
        if layer.uses_16_bits:
            pair_columns(pairs, band, scale)
            band, columns = pairs, width // 2
        _transpose_band(flat_slice(net.copies, layer.backward + row, 0), layer.input_stride, band, columns)
    return STATUS_OK
