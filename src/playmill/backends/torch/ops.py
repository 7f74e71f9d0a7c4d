"""Each op of the graph in PyTorch. `nn/ops.py` and `nn/input_ops.py` define what they compute.

A function takes the op, the forward pass's context and the tensors of the op's inputs. A tensor has the batch axis and
then the op's shape, except that a grid is (batch, channels, height, width). Masks are booleans, and indices integers.
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from playmill.backends.torch.noise import SeededDropout
from playmill.backends.torch.normalizer import ObservationNormalizer, read_ids
from playmill.nn import input_ops, ops
from playmill.nn.fields import GraphField, InputField, SetField
from playmill.nn.graph import Op

_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {"tanh": torch.tanh, "relu": torch.relu, "silu": functional.silu}
_MAX_POOL_PADDING = -1e30  # it is finite, so that an empty set can be zeroed by a product


class NetworkInputs(NamedTuple):
    """A batch for `ActorCritic`: independent samples, or sequences flattened time-major to `steps × sequences`."""

    frames: Tensor  # (batch, frames, observation size): raw observations, the newest first
    episode_steps: Tensor  # (batch,): steps so far in the episode; 0 if the network has no use for them
    state: Tensor  # (sequences, state size): the recurrent state before the first step
    not_done: Tensor | None = None  # (steps, sequences): 0 where a step ends its episode; None for a single step
    noise_seeds: Tensor | None = None  # (batch,): see `nn/noise.py`; None turns dropout off


@dataclass
class Context:
    """What the ops of one forward pass share."""

    inputs: NetworkInputs
    normalizer: ObservationNormalizer
    parameter: Callable[[str], Tensor]  # by its name
    dropouts: Mapping[ops.Dropout, SeededDropout]
    user_extractors: Sequence[Callable[[Tensor, ObservationNormalizer], Tensor]]
    next_states: list[Tensor]  # each recurrent op appends its state after the last step

    def weights(self, op: Op) -> list[Tensor]:
        return [self.parameter(weight.name) for weight in op.weights]

    @property
    def newest_frame(self) -> Tensor:
        return self.inputs.frames[:, 0]


@functools.singledispatch
def compute(op: Op, context: Context, *inputs: Tensor) -> Tensor:
    """Return an op's output."""
    raise NotImplementedError(type(op))


# Reading the observation


@compute.register
def _flat_input(op: input_ops.FlatInput, context: Context) -> Tensor:
    frames = context.inputs.frames
    parts = []
    for field in op.fields:
        if field.vocabulary:  # on a CPU, `functional.one_hot` would first make a pass to check the range
            part = (read_ids(frames, field)[..., None] == torch.arange(field.vocabulary, device=frames.device)).float()
        else:
            part = context.normalizer.forward(frames, field.columns)
        parts.append(part.flatten(1))
    return torch.cat(parts, dim=1)


@compute.register
def _principal_components(op: input_ops.PrincipalComponents, context: Context) -> Tensor:
    return context.normalizer.principal_components(context.inputs.frames).flatten(1)


@compute.register
def _embedding(op: input_ops.Embedding, context: Context) -> Tensor:
    ids = read_ids(context.inputs.frames[:, : op.frames], op.field)
    (table,) = context.weights(op)
    vectors = functional.embedding(ids, table).reshape(ids.shape[0], -1, op.ids_per_vector, op.dimensions)
    return vectors.sum(dim=2).reshape(ids.shape[0], *op.shape)


@compute.register
def _grid_input(op: input_ops.GridInput, context: Context) -> Tensor:
    return _as_planes(context.normalizer.grid(context.inputs.frames, op.field), op.field)


def _as_planes(frames: Tensor, field: InputField) -> Tensor:
    """Reshape (batch, frames, field size) to (batch, frames × channels, height, width)."""
    grids: Tensor = frames.unflatten(2, field.shape)
    if field.channels_last:
        grids = grids.permute(0, 1, 4, 2, 3)
    return grids.flatten(1, 2)


@compute.register
def _centered_input(op: input_ops.CenteredInput, context: Context) -> Tensor:
    frames = context.inputs.frames
    _, height, width = op.field.grid_shape
    marker = _as_planes(frames[:, :1, op.field.columns], op.field)[:, op.marker_channel].flatten(1).argmax(dim=1)
    # The row and the column of the grid that each cell of the output shows.
    rows = (torch.arange(height, device=frames.device) + (marker // width - height // 2)[:, None]) % height
    columns = (torch.arange(width, device=frames.device) + (marker % width - width // 2)[:, None]) % width
    cells = (rows[:, :, None] * width + columns[:, None, :]).flatten(1)
    is_edge = (rows[:, :, None] == 0) | (columns[:, None, :] == 0)

    planes = _as_planes(context.normalizer.grid(frames, op.field), op.field).flatten(2)
    rolled = planes.gather(2, cells[:, None].expand_as(planes))
    return torch.cat([rolled.flatten(1), is_edge.flatten(1).float()], dim=1)


def _is_present(field: SetField, context: Context) -> Tensor:
    return context.newest_frame[:, field.present.columns] != 0


def _endpoints(graph: GraphField, context: Context) -> tuple[Tensor, Tensor]:
    """Return the edges' ends as the observation has them and as valid indices, both (batch, edges, 2)."""
    ends = context.newest_frame[:, graph.ends.columns].unflatten(1, (-1, 2))
    return ends, ends.clamp(0, graph.nodes.present.size - 1).long()


@compute.register
def _row_mask(op: input_ops.RowMask, context: Context) -> Tensor:
    return _is_present(op.field, context)[:, :, None]


@compute.register
def _edge_mask(op: input_ops.EdgeMask, context: Context) -> Tensor:
    ends, indices = _endpoints(op.graph, context)
    is_node_present = _is_present(op.graph.nodes, context).gather(1, indices.flatten(1)).unflatten(1, (-1, 2))
    has_valid_ends = ((indices == ends) & is_node_present).all(dim=2)
    return torch.logical_and(_is_present(op.graph.edges, context), has_valid_ends)[:, :, None]


@compute.register
def _endpoint_indices(op: input_ops.Endpoints, context: Context) -> Tensor:
    _, indices = _endpoints(op.graph, context)
    return indices[:, :, op.end : op.end + 1]


@compute.register
def _set_input(op: input_ops.SetInput, context: Context, mask: Tensor) -> Tensor:
    if op.field.features is None:
        return mask.float()
    features = context.normalizer.forward(context.newest_frame, op.field.features.columns).unflatten(1, op.field.shape)
    return torch.cat([torch.where(mask, features, 0.0), mask.float()], dim=2)


@compute.register
def _time_input(op: input_ops.TimeInput, context: Context) -> Tensor:
    if op.field:
        time_left = context.newest_frame[:, op.field.columns.start]
    else:
        time_left = 1 - context.inputs.episode_steps / op.time_limit
    time_left = time_left.clamp(0, 1)
    decays = [torch.exp(-rate * time_left) for rate in input_ops.TIME_DECAY_RATES]
    return torch.stack([2 * time_left - 1, *decays], dim=1)


@compute.register
def _user_module(op: input_ops.UserModule, context: Context) -> Tensor:
    return context.user_extractors[op.index](context.inputs.frames, context.normalizer)


# Layers


@compute.register
def _linear(op: ops.Linear, context: Context, x: Tensor) -> Tensor:
    weight, bias = context.weights(op)
    if op.reads_grid:
        x = x.flatten(1)
    if not op.is_head:
        return functional.linear(x, weight, bias)
    with torch.autocast(x.device.type, enabled=False):
        return functional.linear(x.float(), weight, bias)


@compute.register
def _conv(op: ops.Conv, context: Context, x: Tensor) -> Tensor:
    weight, bias = context.weights(op)
    return functional.conv2d(x, weight, bias, op.stride, op.padding)


@compute.register
def _activate(op: ops.Activate, context: Context, x: Tensor) -> Tensor:
    return _ACTIVATIONS[op.function](x)


@compute.register
def _layer_norm(op: ops.LayerNorm, context: Context, x: Tensor) -> Tensor:
    weight, bias = context.weights(op)
    return functional.layer_norm(x, (op.width,), weight, bias, ops.LAYER_NORM_EPSILON)


@compute.register
def _dropout(op: ops.Dropout, context: Context, x: Tensor) -> Tensor:
    return context.dropouts[op].forward(x)


@compute.register
def _recurrent(op: ops.Recurrent, context: Context, gates: Tensor) -> Tensor:
    not_done = context.inputs.not_done
    state = context.inputs.state[:, op.state_start : op.state_start + op.state_size]
    weights = context.weights(op)
    hidden_states = []
    with torch.autocast(gates.device.type, enabled=False):  # the state stays in float32, or its errors would add up
        for step, step_gates in enumerate(gates.float().chunk(1 if not_done is None else len(not_done))):
            if step > 0 and not_done is not None:
                state = state * not_done[step - 1, :, None]
            hidden, state = _CELLS[op.cell](step_gates, state, *weights)
            hidden_states.append(hidden)
    context.next_states.append(state)
    return torch.cat(hidden_states)


def _gru_step(gates: Tensor, hidden: Tensor, weight: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
    reset_x, update_x, candidate_x = gates.chunk(3, dim=1)
    reset_h, update_h, candidate_h = functional.linear(hidden, weight, bias).chunk(3, dim=1)
    candidate = torch.tanh(candidate_x + torch.sigmoid(reset_x + reset_h) * candidate_h)
    hidden = torch.lerp(candidate, hidden, torch.sigmoid(update_x + update_h))
    return hidden, hidden


def _lstm_step(gates: Tensor, state: Tensor, weight: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
    hidden, cell = state.chunk(2, dim=1)
    input_gate, forget_gate, candidate, output_gate = (gates + functional.linear(hidden, weight, bias)).chunk(4, dim=1)
    cell = torch.sigmoid(forget_gate) * cell + torch.sigmoid(input_gate) * torch.tanh(candidate)
    hidden = torch.sigmoid(output_gate) * torch.tanh(cell)
    return hidden, torch.cat([hidden, cell], dim=1)


def _mingru_step(gates: Tensor, hidden: Tensor) -> tuple[Tensor, Tensor]:
    update, candidate = gates.chunk(2, dim=1)
    hidden = torch.lerp(torch.tanh(candidate), hidden, torch.sigmoid(update))
    return hidden, hidden


# Each takes one step's gates, the state and the op's weights, and returns the hidden state and the whole state.
_CELLS: dict[str, Callable[..., tuple[Tensor, Tensor]]] = {"gru": _gru_step, "lstm": _lstm_step, "mingru": _mingru_step}


@compute.register
def _film(op: ops.FiLM, context: Context, x: Tensor, modulation: Tensor) -> Tensor:
    scale, shift = modulation.chunk(2, dim=1)
    return x * 2 * torch.sigmoid(scale) + shift


# Sets and graphs


@compute.register
def _attention(op: ops.Attention, context: Context, projections: Tensor, mask: Tensor | None = None) -> Tensor:
    by_head: Tensor = projections.unflatten(2, (3, op.num_heads, -1))
    queries, keys, values = by_head.permute(2, 0, 3, 1, 4)  # each (batch, heads, rows, head size)
    scores = queries @ keys.transpose(2, 3) * queries.shape[3] ** -0.5  # (batch, heads, rows, rows)
    if mask is not None:
        is_hidden = functional.pad(~mask[:, :, 0], (op.rows - mask.shape[1], 0))
        scores = scores.masked_fill(is_hidden[:, None, None, :], -torch.inf)
    return torch.matmul(scores.softmax(dim=3), values).transpose(1, 2).flatten(2)


@compute.register
def _pool(op: ops.Pool, context: Context, x: Tensor, mask: Tensor) -> Tensor:
    count = mask.sum(dim=1).to(x.dtype)
    maximum = x.masked_fill(~mask, _MAX_POOL_PADDING).amax(dim=1) * (count > 0)
    mean = (x * mask).sum(dim=1) / count.clamp(min=1)
    return torch.cat([mean, maximum, count.log1p()], dim=1)


def _gather_rows(x: Tensor, indices: Tensor) -> Tensor:
    return x.gather(1, indices.expand(-1, -1, x.shape[2]))


def _sum_by_row(x: Tensor, indices: Tensor, num_rows: int) -> Tensor:
    batch, _, width = x.shape
    return x.new_zeros(batch, num_rows, width).scatter_add(1, indices.expand(-1, -1, width), x)


@compute.register
def _gather(op: ops.Gather, context: Context, x: Tensor, indices: Tensor) -> Tensor:
    return _gather_rows(x, indices)


@compute.register
def _aggregate(op: ops.Aggregate, context: Context, messages: Tensor, *inputs: Tensor) -> Tensor:
    *scores, senders, receivers, mask = inputs
    weights = mask.float()  # (batch, edges, 1), and with scores (batch, edges, heads)
    if scores:
        weights = weights * torch.exp(ops.MAX_EDGE_SCORE * torch.tanh(scores[0].float() / ops.MAX_EDGE_SCORE))
        weights = weights / _gather_rows(1 + _sum_by_row(weights, receivers, op.num_nodes), receivers)
    else:
        inverse_sqrt_degree = (1 + _sum_by_row(weights, receivers, op.num_nodes)).rsqrt()
        weights = weights * _gather_rows(inverse_sqrt_degree, senders) * _gather_rows(inverse_sqrt_degree, receivers)
    by_head = messages.unflatten(2, (weights.shape[2], -1))  # (batch, edges, heads, head size)
    return _sum_by_row((by_head * weights[:, :, :, None]).flatten(2), receivers, op.num_nodes)


@compute.register
def _pointer(op: ops.Pointer, context: Context, policy: Tensor, logits: Tensor, mask: Tensor) -> Tensor:
    select_logits = torch.where(mask, logits[:, :, -1:], ops.ABSENT_LOGIT)
    logits = torch.cat([logits[:, :, :-1], select_logits], dim=2).flatten(1)
    return torch.cat([policy[:, : op.start], logits, policy[:, op.start + op.logits.size :]], dim=1)


# Arranging


def _as_rows(x: Tensor) -> Tensor:
    """Return a vector as a single row, and a set as it is."""
    return x[:, None] if x.ndim == 2 else x


@compute.register
def _learned(op: ops.Learned, context: Context) -> Tensor:
    (weight,) = context.weights(op)
    return weight.expand(context.inputs.frames.shape[0], *op.shape)


@compute.register
def _add(op: ops.Add, context: Context, x: Tensor, other: Tensor) -> Tensor:
    return x + (other if other.ndim == x.ndim else _as_rows(other))


@compute.register
def _concat(op: ops.Concat, context: Context, *parts: Tensor) -> Tensor:
    if op.axis == "columns":
        return torch.cat(parts, dim=-1)
    return torch.cat([_as_rows(part).to(parts[-1].dtype) for part in parts], dim=1)  # under autocast, in bfloat16


@compute.register
def _rows(op: ops.Rows, context: Context, x: Tensor) -> Tensor:
    return x[:, op.start : op.stop]


@compute.register
def _flatten(op: ops.Flatten, context: Context, x: Tensor) -> Tensor:
    return x.flatten(1)


@compute.register
def _as_grid(op: ops.AsGrid, context: Context, x: Tensor) -> Tensor:
    return torch.unflatten(x, 1, (-1, op.height, op.grid_width))
