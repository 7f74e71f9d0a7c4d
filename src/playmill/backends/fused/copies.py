"""The copies of the matrices that the products read, which follow every change of the weights."""

from playmill.backends.fused.layers import Perceptron
from playmill.backends.fused.pairs import pair_bands, pair_columns, scale_for
from playmill.jit.compiler import routine
from playmill.jit.jobs import DONE
from playmill.jit.memory import span
from playmill.jit.simd import LANES
from playmill.utils.array_types import Floats


@routine
def _transpose_band(target: Floats, stride: int, band: Floats, columns: int) -> None:
    """Sixteen rows at a time fill whole cache lines of the transpose."""
    for column in range(columns):
        line = span(target, column * stride, LANES)
        for row in range(LANES):
            line[row] = span(band, row * columns + column, 1)[0]


def copying_kernel(net: Perceptron, index: int, worker: int) -> int:
    layer, pairs = net.layers[index], net.lefts[worker]
    width, matrix = layer.width, span(net.parameters, layer.matrix, layer.input_width * layer.width)
    layer.weight_scale = scale = scale_for(matrix, layer.levels)
    if layer.is_paired:
        pair_bands(span(net.copies, layer.forward, 0), layer.stride, matrix, width, layer.input_width, scale)
    for row in range(0, 0 if layer.source == 0 or layer.is_narrow else layer.input_width, LANES):
        band, columns = span(matrix, row * width, LANES * width), width
        if layer.is_paired:
            pair_columns(pairs, band, scale)
            band, columns = pairs, width // 2
        _transpose_band(span(net.copies, layer.backward + row, 0), layer.input_stride, band, columns)
    return DONE
