"""The first stage of an exported policy, which lays the env's own observations and masks out as flat rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from playmill.agents.export.builder import OnnxBuilder
from playmill.envs.spaces.codecs import MASK_KEY, image_axes
from playmill.envs.spaces.layouts import Spaces
from playmill.envs.spaces.leaves import Leaf
from playmill.envs.spaces.roles import Role
from playmill.nn.model import Model


def leaf_name(prefix: str, leaf: Leaf) -> str:
    """Return the name of the input or output for one leaf of a nested space, such as "observation_pair_0"."""
    return "_".join(map(str, (prefix, *leaf.path)))


def add_inputs(graph: OnnxBuilder, model: Model) -> tuple[str, str | None]:
    """Declare the graph's inputs.

    Returns:
        The observations, (batch, observation size), and the masks, (batch, action width), or None if there are none.
    """
    if model.spaces is not None:
        return _add_python_env_inputs(graph, model, model.spaces)
    observations = graph.input("observation", [model.observation.size], np.float32)
    masks = graph.input("mask", [model.action.width], np.bool_) if model.masked else None
    return observations, masks


def _add_python_env_inputs(graph: OnnxBuilder, model: Model, spaces: Spaces) -> tuple[str, str | None]:
    """Declare an input for each leaf of the observation space, and one for the mask unless the observation holds it."""
    leaves = spaces.observation.leaves
    offsets = spaces.observation.offsets(model.origin)
    flat_leaves = [_add_leaf(graph, leaf, offset) for leaf, offset in zip(leaves, offsets, strict=True)]
    if spaces.roles:
        flat_leaves = _keep_acting_role(graph, spaces, flat_leaves)
    mask_leaves = [index for index, leaf in enumerate(leaves) if leaf.path[:1] == (MASK_KEY,)]
    codec = spaces.action
    has_masks = codec.mask_size > 0 and (model.masked or bool(mask_leaves))
    if not has_masks:
        return graph.concat(flat_leaves), None

    if sum(leaves[index].size for index in mask_leaves) == codec.mask_size:
        env_masks = graph.cast(graph.concat([flat_leaves[index] for index in mask_leaves]), np.bool_)
    else:
        env_masks = graph.input("mask", [codec.mask_size], np.bool_)
    # An env's mask has no entry for a real number. Those columns get the index -1, and are always true.
    entry_of_column = np.full(codec.width, -1)
    entry_of_column[codec.mask_columns] = np.arange(codec.mask_size)
    observations = graph.concat(flat_leaves)
    gathered = graph.node("Gather", env_masks, entry_of_column, axis=1)
    return observations, graph.node("Or", gathered, entry_of_column < 0)


def _keep_acting_role(graph: OnnxBuilder, spaces: Spaces, flat_leaves: list[str]) -> list[str]:
    """Replace the observations of the roles that are not acting with zeros, as they were in training."""
    roles = {name: Role(name, spaces.observation.space, spaces.action.space) for name in spaces.roles.values()}
    acting_role = flat_leaves[0]
    kept = [acting_role]
    for leaf, tensor in zip(spaces.observation.leaves[1:], flat_leaves[1:], strict=True):
        is_acting = graph.node("Equal", acting_role, np.float32(roles[str(leaf.path[0])].index))
        kept.append(graph.node("Where", is_acting, tensor, np.float32(0)))
    return kept


def _add_leaf(graph: OnnxBuilder, leaf: Leaf, offset: NDArray[Any] | None) -> str:
    """Declare the input for a leaf, and return it as float32 columns, as `ObservationWriter` would write them."""
    tensor = graph.input(leaf_name("observation", leaf), leaf.shape, leaf.space.dtype)
    if offset is not None:
        tensor = graph.node("Sub", graph.cast(tensor, offset.dtype), offset)
    tensor = graph.cast(tensor, np.float32)
    axes = image_axes(leaf)
    if axes:
        tensor = graph.node("Transpose", tensor, perm=[0, *(axis + 1 for axis in axes)])
    return graph.reshape(tensor, [leaf.size])
