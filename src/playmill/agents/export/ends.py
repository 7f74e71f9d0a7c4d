"""The two ends of an exported policy: the game's own observations and masks in, and its own actions out."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import NDArray

from playmill.agents.export.graph import Graph
from playmill.envs.spaces.codecs import MASK_KEY, image_axes, integer_bounds
from playmill.envs.spaces.leaves import Leaf
from playmill.kit.actions import Choice, Part, Real
from playmill.nn.action_scale import ActionScale
from playmill.nn.model import Model


def _name(kind: str, leaf: Leaf) -> str:
    return "_".join(map(str, (kind, *leaf.path)))


def add_inputs(graph: Graph, model: Model) -> tuple[str, str | None]:
    """Rows of observations, and masks in the columns of the policy's outputs if there are any."""
    if model.spaces is None:
        observations = graph.input("observation", [model.observation.size], np.float32)
        return observations, graph.input("mask", [model.action.width], np.bool_) if model.masked else None

    codec, leaves = model.spaces.action, model.spaces.observation.leaves
    offsets = model.spaces.observation.offsets(model.origin)
    flats = [_flat(graph, leaf, offset) for leaf, offset in zip(leaves, offsets, strict=True)]
    shown = [place for place, leaf in enumerate(leaves) if leaf.path[:1] == (MASK_KEY,)]
    if not (codec.mask_size and (shown or model.masked)):
        return graph.join(flats), None
    if sum(leaves[place].size for place in shown) == codec.mask_size:
        mask = graph.cast(graph.join([flats[place] for place in shown]), np.bool_)
    else:
        mask = graph.input("mask", [codec.mask_size], np.bool_)
    entries = np.full(codec.width, -1)  # an env's mask has none for a real number
    entries[codec.mask_columns] = np.arange(codec.mask_size)
    return graph.join(flats), graph.node("Or", graph.node("Gather", mask, entries, axis=1), entries < 0)


def _flat(graph: Graph, leaf: Leaf, offset: NDArray[Any] | None) -> str:
    value = graph.input(_name("observation", leaf), leaf.shape, leaf.space.dtype)
    if offset is not None:
        value = graph.node("Sub", graph.cast(value, offset.dtype), offset)
    value = graph.cast(value, np.float32)
    if axes := image_axes(leaf):
        value = graph.node("Transpose", value, perm=[0, *(axis + 1 for axis in axes)])
    return graph.reshape(value, [leaf.size])


def add_actions(graph: Graph, model: Model, outputs: str, mask: str | None) -> None:
    parts = dict(zip(model.action.parts, _greedy(graph, model, outputs, mask), strict=True))
    if model.spaces is None:
        for name, values in parts.items():
            kind = model.action.dtype[name]
            dtype = np.float32 if kind.base.kind == "f" else np.int64
            graph.output(f"action_{name}" if len(parts) > 1 else "action", values, kind.shape, dtype)
        return
    slots, start = graph.join([graph.cast(values, np.float64) for values in parts.values()]), 0
    for leaf in (leaf for leaf in model.spaces.action.leaves if leaf.size):
        values, space = graph.columns(slots, start, start := start + leaf.size), leaf.space
        if isinstance(space, Box):
            bounds = (space.low, space.high)
            if space.dtype.kind != "f":
                values = graph.node("Round", values)
                bounds = integer_bounds(space)
            values = graph.clip(values, *(bound.astype(np.float64).ravel() for bound in bounds))
        elif leaf.is_discrete:
            values = graph.node("Add", graph.cast(values, np.int64), np.ravel(space.start).astype(np.int64))
        graph.output(_name("action", leaf), values, leaf.shape, space.dtype)


def _greedy(graph: Graph, model: Model, outputs: str, mask: str | None) -> Iterator[str]:
    """Each part as (batch, slots)."""
    start = first_real = 0
    for part in model.action.parts.values():
        slots, options = _sizes(part)
        scores = graph.columns(outputs, start, stop := start + slots * options)
        if mask is not None:
            illegal = np.float32(0 if isinstance(part, Real) else -np.inf)
            scores = graph.node("Where", graph.columns(mask, start, stop), scores, illegal)
        if isinstance(part, Real):
            yield _bounded(graph, scores, part, model.action_scale, slice(first_real, first_real + slots))
            first_real += slots
        else:
            yield graph.node("ArgMax", graph.reshape(scores, [slots, options]), axis=2, keepdims=0)
        start = stop


def _sizes(part: Part) -> tuple[int, int]:
    if isinstance(part, Choice):
        return 1, part.count
    return part.size or 1, 1 if isinstance(part, Real) else 2


def _bounded(graph: Graph, means: str, part: Real, scale: ActionScale, reals: slice) -> str:
    """As `real_action` does it."""
    means = graph.node("Where", scale.squashed[reals], graph.node("Tanh", means), means)
    actions = graph.node("Mul", means, scale.scale[reals].astype(np.float32))
    actions = graph.node("Add", actions, scale.center[reals].astype(np.float32))
    with np.errstate(over="ignore"):  # a bound beyond float32 is none
        return graph.clip(actions, np.float32(part.low), np.float32(part.high))
