"""A world model as JSON values and tensors, for a checkpoint. Anybody may have written those, so they are checked."""

import dataclasses
import functools
import math
from typing import Any

import numpy as np

from playmill.algorithms.settings import WorldModelSettings
from playmill.algorithms.world_model.ensemble import WorldModel
from playmill.algorithms.world_model.simulator import make_learned_simulator
from playmill.algorithms.world_model.table import MAX_ONE_HOT_SIZE, TableLayout, why_not_modelable
from playmill.envs.spec import EnvSpec
from playmill.errors import InputError
from playmill.nn.density import NO_COLUMN, Target
from playmill.runs.checkpoint import Checkpoint, Tensors, add_prefix, strip_prefix
from playmill.search.lookahead import MakeWorldModel
from playmill.utils.settings import build_settings

WORLD_MODEL = "world_model"  # its key in a checkpoint's `training`, and the prefix of its tensors


def store_world_model(model: WorldModel) -> tuple[dict[str, Any], Tensors]:
    """Return what to add to a checkpoint's `training` and `training_tensors`."""
    described = {
        "columns": [dataclasses.asdict(column) for column in model.columns],
        "hidden": list(model.hidden),
        "members": model.num_members,
        "components": model.num_components,
        "max_disagreement": model.max_disagreement,
    }
    tensors: Tensors = {}
    for name, members in model.networks.items():
        for member, network in enumerate(members):
            tensors |= add_prefix(f"{WORLD_MODEL}/{name}/{member}", network.weights)
    return {WORLD_MODEL: described}, tensors


def stored_world_model(checkpoint: Checkpoint, spec: EnvSpec) -> WorldModel | None:
    """Return a checkpoint's world model for an env that its policy fits, or None if it has none."""
    described = checkpoint.training.get(WORLD_MODEL)
    if described is None or why_not_modelable(spec):
        return None
    try:
        return _build(described, strip_prefix(WORLD_MODEL, checkpoint.training_tensors), TableLayout(spec))
    except (KeyError, IndexError, TypeError, ValueError, OverflowError, AttributeError) as error:
        raise InputError(f"The checkpoint's world model is damaged ({error!r}).") from None


def model_to_search_in(checkpoint: Checkpoint | None, spec: EnvSpec) -> MakeWorldModel | None:
    """Return a checkpoint's world model as search takes it, unless the env can be copied and so is its own model."""
    model = None if checkpoint is None or spec.can_snapshot else stored_world_model(checkpoint, spec)
    return None if model is None else functools.partial(make_learned_simulator, spec, model)


def _build(described: dict[str, Any], tensors: Tensors, layout: TableLayout) -> WorldModel:
    sizes = {f"model_{name}": described[name] for name in ("hidden", "members", "components")}
    settings = build_settings(WorldModelSettings, sizes)
    settings.check_values()
    columns = [_column(index, stored, layout) for index, stored in enumerate(described["columns"])]
    if len(columns) != layout.width:
        raise ValueError("its columns do not fit the env")
    model = WorldModel(layout, columns, settings.model_hidden, settings.model_members, settings.model_components)
    model.max_disagreement = float(described["max_disagreement"])

    for factor in model.factors:
        model.networks[factor.name] = [model.density(factor) for _ in range(model.num_members)]
        for member, network in enumerate(model.networks[factor.name]):
            network.weights = strip_prefix(f"{factor.name}/{member}", tensors)
            if {name: array.shape for name, array in network.weights.items()} != network.graph.weight_shapes:
                raise ValueError("its weights do not fit its networks")
            if not all(np.isfinite(array).all() for array in network.weights.values()):
                raise ValueError("its weights are not finite")
    return model


def _column(index: int, stored: dict[str, Any], layout: TableLayout) -> Target:
    """Return a column's description. Compiled code trusts its indices."""
    column = build_settings(Target, stored)
    is_placed = column.column == index and NO_COLUMN <= column.previous < layout.observation.stop
    has_base = column.previous != NO_COLUMN or not column.is_change
    numbers = (column.mean, column.std, column.low, column.high, *column.options)
    is_finite = all(map(math.isfinite, numbers)) and column.std > 0 and len(column.options) <= MAX_ONE_HOT_SIZE
    if not (is_placed and has_base and is_finite):
        raise ValueError(f"its column {index} is not valid")
    return column
