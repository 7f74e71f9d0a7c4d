"""Writes a network's graph as ONNX nodes, without PyTorch. `nn/ops.py` and `nn/input_ops.py` define the ops.

A tensor has the batch axis and then its op's shape, except that a grid is (batch, channels, height, width). Masks are
booleans, and indices integers.
"""

import functools
from dataclasses import dataclass, field

import numpy as np

from playmill.agents.export.builder import OnnxBuilder
from playmill.nn import input_ops, ops
from playmill.nn.fields import GraphField, InputField, SetField
from playmill.nn.graph import Op, ancestors
from playmill.nn.model import Model
from playmill.utils.array_types import Float32Array

_ZERO = np.float32(0)
_ONE = np.float32(1)
_MIN_FLOAT32 = np.finfo(np.float32).min


@dataclass
class _Context:
    """What the ops of one network share."""

    onnx: OnnxBuilder
    model: Model
    frames: str  # (batch, frames, observation size): raw observations, the newest first
    memory: str | None  # (batch, memory size)
    next_states: list[str] = field(default_factory=list)

    def weights(self, op: Op) -> list[Float32Array]:
        return [self.model.weights[weight.name] for weight in op.weights]

    def read(self, columns: slice, num_frames: int = 1) -> str:
        """Return some raw columns of the newest frames, (batch, frames, columns)."""
        return self.onnx.slice(self.onnx.slice(self.frames, 0, num_frames, axis=1), columns.start, columns.stop)

    def normalized(self, columns: slice, num_frames: int = 1) -> str:
        transform = self.model.preprocessor.transform
        shifted = self.onnx.node("Sub", self.read(columns, num_frames), transform.shift[columns])
        scaled = self.onnx.node("Mul", shifted, transform.gain[columns])
        return self.onnx.clip(scaled, -transform.limit[columns], transform.limit[columns])

    def as_indices(self, numbers: str, count: int) -> str:
        """Round numbers down to integers, clamped to `range(count)`."""
        return self.onnx.cast(self.onnx.clip(numbers, _ZERO, np.float32(count - 1)), np.int64)

    def ids(self, ids: InputField, num_frames: int) -> str:
        return self.as_indices(self.read(ids.columns, num_frames), ids.vocabulary)


def add_network(onnx: OnnxBuilder, model: Model, observations: str, memory: str | None) -> tuple[str, str | None]:
    """Return the policy's outputs for rows of raw observations, and the agent's next memory if it has any.

    The ops that only the critic uses are left out, but for those that advance its memory.
    """
    age, history, _ = model.memory_parts
    frames = observations
    if memory and history:
        frames = onnx.concat([observations, onnx.slice(memory, age, age + history)])
    context = _Context(onnx, model, onnx.reshape(frames, [model.architecture.frames, model.observation.size]), memory)

    graph = model.graph
    needed = ancestors(graph.outputs.policy, *(op for op in graph if isinstance(op, ops.Recurrent)))
    tensors: dict[Op, str] = {}
    for op in graph:
        if op in needed:
            tensors[op] = _write(op, context, *(tensors[each] for each in op.inputs))
    if memory is None:
        return tensors[graph.outputs.policy], None

    next_age = onnx.node("Add", onnx.slice(memory, 0, age), _ONE)
    return tensors[graph.outputs.policy], onnx.concat([next_age, onnx.slice(frames, 0, history), *context.next_states])


@functools.singledispatch
def _write(op: Op, context: _Context, *inputs: str) -> str:
    """Add the nodes for an op, and return its output."""
    raise NotImplementedError(type(op))


# Reading the observation


@_write.register
def _flat_input(op: input_ops.FlatInput, context: _Context) -> str:
    onnx = context.onnx
    parts = []
    for each in op.fields:
        if each.vocabulary:
            ids = onnx.reshape(context.ids(each, op.frames), [op.frames * each.size, 1])
            part = onnx.cast(onnx.node("Equal", ids, np.arange(each.vocabulary)), np.float32)
        else:
            part = context.normalized(each.columns, op.frames)
        parts.append(onnx.node("Flatten", part))
    return onnx.concat(parts)


@_write.register
def _principal_components(op: input_ops.PrincipalComponents, context: _Context) -> str:
    onnx = context.onnx
    transform = context.model.preprocessor.transform
    normalized = context.normalized(slice(0, len(transform.projected)), op.frames)
    projected = onnx.node("Gather", normalized, np.flatnonzero(transform.projected), axis=2)
    return onnx.node("Flatten", onnx.node("MatMul", projected, transform.projection))


@_write.register
def _embedding(op: input_ops.Embedding, context: _Context) -> str:
    vectors = context.onnx.node("Gather", *context.weights(op), context.ids(op.field, op.frames))
    if op.ids_per_vector > 1:
        by_row = context.onnx.reshape(vectors, [op.rows, op.ids_per_vector, op.dimensions])
        return context.onnx.node("ReduceSum", by_row, np.array([2]), keepdims=0)
    return context.onnx.reshape(vectors, op.shape)


def _as_planes(onnx: OnnxBuilder, frames: str, grid: InputField, num_frames: int) -> str:
    """Reshape (batch, frames, field size) to (batch, frames × channels, cells)."""
    channels, height, width = grid.grid_shape
    if grid.channels_last:
        frames = onnx.node("Transpose", onnx.reshape(frames, [num_frames, *grid.shape]), perm=[0, 1, 4, 2, 3])
    return onnx.reshape(frames, [num_frames * channels, height * width])


def _normalized_planes(context: _Context, grid: InputField, num_frames: int) -> str:
    if context.model.preprocessor.transform.standardized[grid.columns.start]:
        frames = context.normalized(grid.columns, num_frames)
    else:
        frames = context.onnx.node("Mul", context.read(grid.columns, num_frames), np.float32(grid.grid_scale))
    return _as_planes(context.onnx, frames, grid, num_frames)


@_write.register
def _grid_input(op: input_ops.GridInput, context: _Context) -> str:
    height, width, channels = op.shape
    return context.onnx.reshape(_normalized_planes(context, op.field, op.frames), [channels, height, width])


@_write.register
def _centered_input(op: input_ops.CenteredInput, context: _Context) -> str:
    onnx = context.onnx
    channels, height, width = op.field.grid_shape
    newest = _as_planes(onnx, context.read(op.field.columns), op.field, 1)
    marker = onnx.node("ArgMax", onnx.slice(newest, op.marker_channel, op.marker_channel + 1, axis=1), axis=2)

    # The row and the column of the grid that each cell of the output shows, both (batch, 1, cells).
    out_rows, out_columns = np.indices((height, width)).reshape(2, -1)
    marker_row = onnx.node("Div", marker, np.int64(width))
    rows = onnx.node("Mod", onnx.node("Add", marker_row, out_rows - height // 2 + height), np.int64(height))
    columns = onnx.node("Mod", onnx.node("Add", marker, out_columns - width // 2 + width), np.int64(width))
    cells = onnx.node("Add", onnx.node("Mul", rows, np.int64(width)), columns)
    is_edge = onnx.node("Equal", onnx.node("Mul", rows, columns), np.int64(0))

    indices = onnx.node("Expand", cells, np.array([1, op.frames * channels, 1]))
    rolled = onnx.node("GatherElements", _normalized_planes(context, op.field, op.frames), indices, axis=2)
    return onnx.node("Flatten", onnx.node("Concat", rolled, onnx.cast(is_edge, np.float32), axis=1))


def _is_present(rows: SetField, context: _Context) -> str:
    """Return a set's mask, (batch, rows, 1)."""
    onnx = context.onnx
    return onnx.reshape(onnx.cast(context.read(rows.present.columns), np.bool_), [rows.present.size, 1])


def _endpoint(graph: GraphField, end: int, context: _Context) -> tuple[str, str]:
    """Return one end of each edge as the observation has it and as a valid index, both (batch, edges, 1)."""
    onnx = context.onnx
    numbers = onnx.slice(onnx.reshape(context.read(graph.ends.columns), graph.ends.shape), end, end + 1)
    return numbers, context.as_indices(numbers, graph.nodes.present.size)


@_write.register
def _row_mask(op: input_ops.RowMask, context: _Context) -> str:
    return _is_present(op.field, context)


@_write.register
def _edge_mask(op: input_ops.EdgeMask, context: _Context) -> str:
    onnx = context.onnx
    mask = _is_present(op.graph.edges, context)
    for end in (0, 1):
        numbers, indices = _endpoint(op.graph, end, context)
        is_index = onnx.node("Equal", numbers, onnx.cast(indices, np.float32))
        is_node_present = _gather_rows(onnx, _is_present(op.graph.nodes, context), indices)
        mask = onnx.node("And", mask, onnx.node("And", is_index, is_node_present))
    return mask


@_write.register
def _endpoints(op: input_ops.Endpoints, context: _Context) -> str:
    _, indices = _endpoint(op.graph, op.end, context)
    return indices


@_write.register
def _set_input(op: input_ops.SetInput, context: _Context, mask: str) -> str:
    onnx = context.onnx
    ones = onnx.cast(mask, np.float32)
    if op.field.features is None:
        return ones
    features = onnx.reshape(context.normalized(op.field.features.columns), op.field.shape)
    return onnx.concat([onnx.node("Where", mask, features, _ZERO), ones])


@_write.register
def _time_input(op: input_ops.TimeInput, context: _Context) -> str:
    onnx = context.onnx
    if op.field:
        time_left = onnx.node("Flatten", context.read(op.field.columns))
    else:
        assert context.memory is not None
        elapsed = onnx.node("Div", onnx.slice(context.memory, 0, 1), np.float32(op.time_limit))
        time_left = onnx.node("Sub", _ONE, elapsed)
    time_left = onnx.clip(time_left, _ZERO, _ONE)
    centered = onnx.node("Sub", onnx.node("Add", time_left, time_left), _ONE)
    decays = onnx.node("Exp", onnx.node("Mul", time_left, -np.array(input_ops.TIME_DECAY_RATES, np.float32)))
    return onnx.concat([centered, decays])


# Layers


def _affine(onnx: OnnxBuilder, x: str, weight: Float32Array, bias: Float32Array) -> str:
    return onnx.node("Add", onnx.node("MatMul", x, weight.T), bias)


@_write.register
def _linear(op: ops.Linear, context: _Context, x: str) -> str:
    return _affine(context.onnx, context.onnx.node("Flatten", x) if op.reads_grid else x, *context.weights(op))


@_write.register
def _conv(op: ops.Conv, context: _Context, x: str) -> str:
    return context.onnx.node("Conv", x, *context.weights(op), strides=[op.stride] * 2, pads=[op.padding] * 4)


@_write.register
def _activate(op: ops.Activate, context: _Context, x: str) -> str:
    onnx = context.onnx
    if op.function == "silu":  # ONNX has no operator for it
        return onnx.node("Mul", x, onnx.node("Sigmoid", x))
    return onnx.node(op.function.capitalize(), x)


@_write.register
def _layer_norm(op: ops.LayerNorm, context: _Context, x: str) -> str:
    return context.onnx.node("LayerNormalization", x, *context.weights(op), epsilon=ops.LAYER_NORM_EPSILON)


@_write.register
def _dropout(op: ops.Dropout, context: _Context, x: str) -> str:
    return x


@_write.register
def _recurrent(op: ops.Recurrent, context: _Context, input_gates: str) -> str:
    onnx = context.onnx
    assert context.memory is not None
    size = op.width
    age, history, _ = context.model.memory_parts
    start = age + history + op.state_start
    hidden = onnx.slice(context.memory, start, start + size)

    def split(gates: str) -> list[str]:
        return [onnx.slice(gates, first, first + size) for first in range(0, op.gates.width, size)]

    if op.cell == "lstm":
        gates = onnx.node("Add", input_gates, _affine(onnx, hidden, *context.weights(op)))
        input_gate, forget_gate, candidate, output_gate = split(gates)
        cell = onnx.slice(context.memory, start + size, start + 2 * size)
        kept = onnx.node("Mul", onnx.node("Sigmoid", forget_gate), cell)
        cell = onnx.node("Add", kept, onnx.node("Mul", onnx.node("Sigmoid", input_gate), onnx.node("Tanh", candidate)))
        hidden = onnx.node("Mul", onnx.node("Sigmoid", output_gate), onnx.node("Tanh", cell))
        context.next_states += [hidden, cell]
        return hidden

    if op.cell == "gru":
        reset_x, update_x, candidate_x = split(input_gates)
        reset_h, update_h, candidate_h = split(_affine(onnx, hidden, *context.weights(op)))
        reset = onnx.node("Sigmoid", onnx.node("Add", reset_x, reset_h))
        update = onnx.node("Add", update_x, update_h)
        candidate = onnx.node("Add", candidate_x, onnx.node("Mul", reset, candidate_h))
    else:
        update, candidate = split(input_gates)
    candidate = onnx.node("Tanh", candidate)
    kept = onnx.node("Mul", onnx.node("Sigmoid", update), onnx.node("Sub", hidden, candidate))
    context.next_states.append(onnx.node("Add", candidate, kept))
    return context.next_states[-1]


@_write.register
def _film(op: ops.FiLM, context: _Context, x: str, modulation: str) -> str:
    onnx = context.onnx
    scale = onnx.node("Mul", onnx.node("Sigmoid", onnx.slice(modulation, 0, op.width)), np.float32(2))
    return onnx.node("Add", onnx.node("Mul", x, scale), onnx.slice(modulation, op.width, 2 * op.width))


# Sets and graphs


@_write.register
def _attention(op: ops.Attention, context: _Context, projections: str, mask: str | None = None) -> str:
    onnx = context.onnx
    head_size = op.width // op.num_heads

    def by_head(part: int, perm: list[int]) -> str:
        columns = onnx.slice(projections, part * op.width, (part + 1) * op.width)
        return onnx.node("Transpose", onnx.reshape(columns, [op.rows, op.num_heads, head_size]), perm=perm)

    products = onnx.node("MatMul", by_head(0, [0, 2, 1, 3]), by_head(1, [0, 2, 3, 1]))  # (batch, heads, rows, rows)
    scores = onnx.node("Mul", products, np.float32(head_size**-0.5))
    if op.mask and mask:
        penalties = onnx.reshape(onnx.node("Where", mask, _ZERO, _MIN_FLOAT32), [1, 1, op.mask.rows])
        padding = np.array([0, 0, 0, op.rows - op.mask.rows, 0, 0, 0, 0])
        scores = onnx.node("Add", scores, onnx.node("Pad", penalties, padding))
    attended = onnx.node("MatMul", onnx.node("Softmax", scores, axis=3), by_head(2, [0, 2, 1, 3]))
    return onnx.reshape(onnx.node("Transpose", attended, perm=[0, 2, 1, 3]), op.shape)


@_write.register
def _pool(op: ops.Pool, context: _Context, x: str, mask: str) -> str:
    onnx = context.onnx
    rows_axis = np.array([1])
    count = onnx.node("ReduceSum", onnx.cast(mask, np.float32), rows_axis, keepdims=0)
    total = onnx.node("ReduceSum", onnx.node("Where", mask, x, _ZERO), rows_axis, keepdims=0)
    maximum = onnx.node("ReduceMax", onnx.node("Where", mask, x, _MIN_FLOAT32), rows_axis, keepdims=0)
    mean = onnx.node("Div", total, onnx.node("Max", count, _ONE))
    maximum = onnx.node("Where", onnx.cast(count, np.bool_), maximum, _ZERO)
    return onnx.concat([mean, maximum, onnx.node("Log", onnx.node("Add", count, _ONE))])


def _gather_rows(onnx: OnnxBuilder, x: str, indices: str) -> str:
    return onnx.node("GatherND", x, indices, batch_dims=1)


def _sum_by_row(onnx: OnnxBuilder, x: str, indices: str, shape: tuple[int, int]) -> str:
    """Return (batch, *shape), in which each row is the sum of the rows of x with that index."""
    spread_indices = onnx.node("Expand", indices, np.array([1, 1, shape[1]]))
    zeros = onnx.node("Expand", _ZERO, onnx.node("Concat", onnx.node("Shape", x, end=1), np.array(shape), axis=0))
    return onnx.node("ScatterElements", zeros, spread_indices, x, axis=1, reduction="add")


@_write.register
def _gather(op: ops.Gather, context: _Context, x: str, indices: str) -> str:
    return _gather_rows(context.onnx, x, indices)


@_write.register
def _aggregate(op: ops.Aggregate, context: _Context, messages: str, *inputs: str) -> str:
    onnx = context.onnx
    *scores, senders, receivers, mask = inputs
    num_heads = op.scores.width if op.scores else 1
    weights = onnx.cast(mask, np.float32)
    if scores:
        cap = np.float32(ops.MAX_EDGE_SCORE)
        capped = onnx.node("Mul", onnx.node("Tanh", onnx.node("Div", scores[0], cap)), cap)
        weights = onnx.node("Mul", weights, onnx.node("Exp", capped))
    totals = onnx.node("Add", _sum_by_row(onnx, weights, receivers, (op.num_nodes, num_heads)), _ONE)
    divisors = _gather_rows(onnx, totals, receivers)
    if not scores:
        divisors = onnx.node("Sqrt", onnx.node("Mul", divisors, _gather_rows(onnx, totals, senders)))

    num_edges = op.messages.rows
    weights = onnx.reshape(onnx.node("Div", weights, divisors), [num_edges, num_heads, 1])
    weighted = onnx.node("Mul", onnx.reshape(messages, [num_edges, num_heads, op.width // num_heads]), weights)
    return _sum_by_row(onnx, onnx.reshape(weighted, op.messages.shape), receivers, (op.num_nodes, op.width))


@_write.register
def _pointer(op: ops.Pointer, context: _Context, policy: str, logits: str, mask: str) -> str:
    onnx = context.onnx
    is_kept = onnx.node("Or", mask, np.arange(op.logits.width) < op.logits.width - 1)
    logits = onnx.node("Flatten", onnx.node("Where", is_kept, logits, np.float32(ops.ABSENT_LOGIT)))
    return onnx.concat(
        [onnx.slice(policy, 0, op.start), logits, onnx.slice(policy, op.start + op.logits.size, op.width)]
    )


# Arranging


@_write.register
def _learned(op: ops.Learned, context: _Context) -> str:
    onnx = context.onnx
    shape = onnx.node("Concat", onnx.node("Shape", context.frames, end=1), np.array(op.shape), axis=0)
    return onnx.node("Expand", *context.weights(op), shape)


@_write.register
def _add(op: ops.Add, context: _Context, x: str, other: str) -> str:
    if len(op.other.shape) < len(op.shape):
        other = context.onnx.reshape(other, [1, op.width])
    return context.onnx.node("Add", x, other)


@_write.register
def _concat(op: ops.Concat, context: _Context, *parts: str) -> str:
    onnx = context.onnx
    if op.axis == "columns":
        return onnx.concat(parts)
    as_rows = [onnx.reshape(tensor, [part.rows, part.width]) for tensor, part in zip(parts, op.parts, strict=True)]
    return onnx.node("Concat", *as_rows, axis=1)


@_write.register
def _rows(op: ops.Rows, context: _Context, x: str) -> str:
    return context.onnx.slice(x, op.start, op.stop, axis=1)


@_write.register
def _flatten(op: ops.Flatten, context: _Context, x: str) -> str:
    return context.onnx.node("Flatten", x)


@_write.register
def _as_grid(op: ops.AsGrid, context: _Context, x: str) -> str:
    height, width, channels = op.shape
    return context.onnx.reshape(x, [channels, height, width])
