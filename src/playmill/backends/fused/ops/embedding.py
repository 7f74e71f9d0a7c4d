"""The embedding of a field of ids.

y[i]            = the sum of weight[id] over the ids of vector i, of which there is mostly one
grad_weight[id] = the sum of grad_y[i] over all i with that id
"""

from playmill.backends.fused.ops.copy import add_scaled, copy_row
from playmill.backends.fused.ops.flat_input import read_id
from playmill.backends.fused.plan import Plan, padded
from playmill.backends.fused.tile import Tensor, Tile, floats_at, grads, observed, parameter_grads_to_add_to, values
from playmill.jit.bundle import Bundle
from playmill.jit.compiler import fastmath
from playmill.jit.jobs import STATUS_OK
from playmill.jit.memory import flat_slice
from playmill.nn.input_ops import Embedding
from playmill.utils.array_types import Float32Array


class EmbeddingArguments(Bundle):
    y: Tensor
    weight_start: int
    weight_stride: int
    dimensions: int
    out_stride: int  # between two vectors of y
    frames: int
    column: int
    num_ids: int  # in one frame
    ids_per_vector: int
    vocabulary: int


def add_to_plan(op: Embedding, plan: Plan) -> None:
    arguments = EmbeddingArguments(
        y=plan.output(op),
        weight_start=plan.place(*op.weights),
        weight_stride=padded(op.dimensions),
        dimensions=op.dimensions,
        out_stride=padded(op.dimensions) if op.as_rows else op.dimensions,
        frames=op.frames,
        column=op.field.columns.start,
        num_ids=op.field.size,
        ids_per_vector=op.ids_per_vector,
        vocabulary=op.field.vocabulary,
    )
    plan.add(op, arguments, forward, backward)


@fastmath
def _vector_of(op: EmbeddingArguments, table: Float32Array, number: float) -> Float32Array:
    vector: Float32Array = flat_slice(table, read_id(number, op.vocabulary) * op.weight_stride, op.dimensions)
    return vector


def forward(op: EmbeddingArguments, tile: Tile) -> int:
    y = values(tile, op.y)
    weight = floats_at(tile.parameters, op.weight_start, 0)
    for sample in range(tile.size):
        start = sample * op.y.rows * op.y.stride
        for frame in range(op.frames):
            ids = observed(tile, sample, frame, op.column, op.num_ids)
            for first in range(0, op.num_ids, op.ids_per_vector):
                out = flat_slice(y, start, op.dimensions)
                copy_row(out, _vector_of(op, weight, ids[first]))
                for other in range(first + 1, first + op.ids_per_vector):
                    add_scaled(out, _vector_of(op, weight, ids[other]), 1.0)
                start += op.out_stride
    return STATUS_OK


def backward(op: EmbeddingArguments, tile: Tile) -> int:
    grad_y = grads(tile, op.y)
    grad_weight = parameter_grads_to_add_to(tile, op.weight_start, op.vocabulary * op.weight_stride)
    for sample in range(tile.size):
        start = sample * op.y.rows * op.y.stride
        for frame in range(op.frames):
            ids = observed(tile, sample, frame, op.column, op.num_ids)
            for first in range(0, op.num_ids, op.ids_per_vector):
                for index in range(first, first + op.ids_per_vector):
                    add_scaled(_vector_of(op, grad_weight, ids[index]), flat_slice(grad_y, start, op.dimensions), 1.0)
                start += op.out_stride
    return STATUS_OK
