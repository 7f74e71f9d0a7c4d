"""Reads and writes checkpoints. A checkpoint is a safetensors file of arrays and JSON, and never holds code.

Every format has the same three entries of metadata:

    playmill_format   the number of the format, as text
    contents          JSON: "game", "training", and the keys that `_contents_of` writes
    sha256            a checksum of `contents` and of all tensors

and the same tensors:

    weights/...               the network's parameters, by name
    observations/mean         the statistics of the observation normaliser
    observations/variance
    observations/projection   the PCA matrix, if there is one
    training/...              what resuming needs; see `training/trainer_state.py`

The formats differ only in `contents`:

    1   Written by playmill 0.1.0. `_migrate_format_1` converts it as it is read.
    2   Adds the scaling of actions and observations, the longest episode, and the digest of the game's source.
    3   Adds the centring of grids, the steered learning rate, the checks of a target, and where the run started from.
    4   Adds the roles of a PettingZoo env's agents, and self-play's past policies, opponent and rating games.
    5   Adds a world model and its settings; see `algorithms/world_model/stored.py`.
    6   Adds the ids of a set's rows, and the kind of set encoder.
    7   Adds the offset of a critic with relative values, and the sums from which training estimates it.

Every format must open for ever. To change what is stored, raise `CHECKPOINT_FORMAT`, add a migration from the previous
format, and add a sample run to `tests/runs/samples/`. The field names of `Architecture` and of the classes in
`_SPEC_CLASSES` are stored keys too, and a test fails if one of them is renamed.
"""

import dataclasses
import hashlib
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from playmill.envs.spaces.layouts import Spaces
from playmill.errors import InputError
from playmill.kit.actions import ActionLayout, Choice, Real, Switches
from playmill.kit.observations import Graph, Grid, Ids, ObservationLayout, Set, Target, Vector
from playmill.nn.action_scale import default_action_scale
from playmill.nn.architecture import Architecture
from playmill.nn.model import Model
from playmill.nn.preprocessor import Preprocessor
from playmill.nn.weights import LOG_STD
from playmill.runs.stored_game import StoredGame
from playmill.utils.settings import build_settings

CHECKPOINT_FORMAT = 7

Tensors = dict[str, NDArray[Any]]

# The classes of observation fields and action parts, by their stored "kind". A renamed class must keep its key.
_SPEC_CLASSES: dict[str, type] = {
    "Vector": Vector,
    "Ids": Ids,
    "Grid": Grid,
    "Set": Set,
    "Graph": Graph,
    "Target": Target,
    "Choice": Choice,
    "Switches": Switches,
    "Real": Real,
}
_SPEC_KINDS = {spec_class: kind for kind, spec_class in _SPEC_CLASSES.items()}

_USE_ANOTHER = "Use another of the run's checkpoints."


@dataclass
class Checkpoint:
    """A policy, the game that it was trained on, and what is needed to resume its training."""

    game: StoredGame
    model: Model
    training: dict[str, Any]
    """The trainer's settings and counters, as JSON values. `training/trainer_state.py` decides what they are."""
    training_tensors: Tensors
    """The trainer's arrays, such as Adam's moments and the states of the envs."""


def add_prefix(prefix: str, tensors: Mapping[str, NDArray[Any]]) -> Tensors:
    """Return the tensors with "prefix/" before each name."""
    return {f"{prefix}/{name}": array for name, array in tensors.items()}


def strip_prefix(prefix: str, tensors: Tensors) -> Tensors:
    """Return only the tensors whose names begin with "prefix/", under the rest of their names."""
    start = f"{prefix}/"
    return {name.removeprefix(start): array for name, array in tensors.items() if name.startswith(start)}


def _checksum(contents_text: str, tensors: Tensors) -> str:
    digest = hashlib.sha256(contents_text.encode())
    for name, array in sorted(tensors.items()):
        digest.update(f"{name} {array.dtype.name} {list(array.shape)}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()


# Writing


def encode_checkpoint(checkpoint: Checkpoint) -> bytes:
    """Return the bytes of a checkpoint file, in the newest format."""
    described, tensors = store_model(checkpoint.model)
    tensors |= add_prefix("training", checkpoint.training_tensors)
    tensors = {name: np.asarray(array, order="C") for name, array in tensors.items()}
    contents = {"game": checkpoint.game.to_json(), **described, "training": checkpoint.training}
    text = json.dumps(contents, default=np.generic.item)  # a game may give sizes as NumPy numbers
    metadata = {"playmill_format": str(CHECKPOINT_FORMAT), "contents": text, "sha256": _checksum(text, tensors)}
    return safetensors.numpy.save(tensors, metadata)


def store_model(model: Model) -> tuple[dict[str, Any], Tensors]:
    """Return a model as JSON values and tensors, which `build_model` takes."""
    return _contents_of(model), _tensors_of(model)


def _tensors_of(model: Model) -> Tensors:
    preprocessor = model.preprocessor
    tensors = add_prefix("weights", model.weights)
    tensors["observations/mean"] = preprocessor.mean
    tensors["observations/variance"] = preprocessor.variance
    if preprocessor.components:
        tensors["observations/projection"] = preprocessor.transform.projection
    return tensors


def _contents_of(model: Model) -> dict[str, Any]:
    preprocessor = model.preprocessor
    is_standardized = preprocessor.transform.standardized
    return {
        "observation": _specs_to_json(model.observation.fields),
        "action": _specs_to_json(model.action.parts),
        "spaces": None if model.spaces is None else model.spaces.to_json(),
        "architecture": dataclasses.asdict(model.architecture),
        "normalize_observations": preprocessor.normalizes,
        "observations_seen": preprocessor.count,
        "robust_statistics": preprocessor.robust,
        "standardized_grids": [grid.name for grid in model.fields.scaled_grids if is_standardized[grid.columns.start]],
        "origin": sorted(model.origin.items()),
        "action_scale": model.action_scale.to_json(),
        "masked": model.masked,
        "reward_scale": model.reward_scale,
        "value_offset": model.value_offset,
        "longest_episode": model.longest_episode,
    }


def _specs_to_json(specs: Mapping[str, Any]) -> dict[str, Any]:
    """Return the stored form of an observation's fields or of an action's parts."""
    return {name: {"kind": _SPEC_KINDS[type(spec)], **dataclasses.asdict(spec)} for name, spec in specs.items()}


# Reading


def read_checkpoint(path: Path) -> Checkpoint:
    """Read a checkpoint of any format, or raise an `InputError` that says what is wrong with the file."""
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            metadata = file.metadata() or {}
            file_format = _parse_format(path, metadata.get("playmill_format"))
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (not a dict)
    except OSError as error:
        raise InputError(f"Cannot read the checkpoint {path}: {error.strerror or error}.") from None
    except (safetensors.SafetensorError, TypeError):
        raise InputError(f"{path} is damaged, or is not a playmill checkpoint. {_USE_ANOTHER}") from None

    text = metadata.get("contents", "")
    if metadata.get("sha256") != _checksum(text, tensors):
        raise InputError(f"The checkpoint {path} is damaged: it does not match its checksum. {_USE_ANOTHER}")

    # Anybody can compute the checksum, so a file that matches it may still hold anything.
    try:
        contents = json.loads(text)
        if file_format == 1:
            contents = _migrate_format_1(contents)
        if file_format <= 2:
            contents = _migrate_format_2(contents)
        if file_format <= 3:
            contents = _migrate_format_3(contents)
        return Checkpoint(
            game=StoredGame.from_json(contents["game"]),
            model=build_model(contents, tensors),
            training=dict(contents["training"]),
            training_tensors=strip_prefix("training", tensors),
        )
    except (KeyError, IndexError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise InputError(f"The checkpoint {path} has invalid contents ({error!r}). {_USE_ANOTHER}") from None


def _parse_format(path: Path, text: str | None) -> int:
    if text is None:
        raise InputError(f"{path} is a safetensors file, but not a playmill checkpoint.")
    if text not in map(str, range(1, CHECKPOINT_FORMAT + 1)):
        raise InputError(
            f"The checkpoint {path} has format {text[:20]!r}, and this playmill reads formats 1 to "
            f"{CHECKPOINT_FORMAT}. Upgrade playmill."
        )
    return int(text)


def _migrate_format_1(contents: dict[str, Any]) -> dict[str, Any]:
    """Return format 1's contents in format 2. The new keys get the values under which the policy acts as before."""
    action = ActionLayout(_specs_from_json(contents["action"]))
    return {
        # Format 1 may lack "masked", "spaces" and "literals": one of the policies that 0.1.0 ships has no "masked".
        "masked": True,
        "spaces": None,
        **contents,
        "game": {"literals": {}, **contents["game"], "source_sha256": None, "lower_is_better": {}},
        "robust_statistics": False,
        "standardized_grids": [],
        "origin": [],
        "action_scale": default_action_scale(action).to_json(),
        "longest_episode": 0,
    }


def _migrate_format_2(contents: dict[str, Any]) -> dict[str, Any]:
    """Return format 2's contents in format 3. A setting that a run lacks has the default of its dataclass."""
    added = {
        "learning_rate_factor": 1.0,
        "next_target_check": 0,
        "reached_target": False,
        "changed_settings": [],
        "scheduled_settings": [],
        "init_from": None,
    }
    return contents | {"training": added | contents["training"]}


def _migrate_format_3(contents: dict[str, Any]) -> dict[str, Any]:
    """Return format 3's contents in format 4."""
    return contents | {"training": {"rating_games": []} | contents["training"]}


def _specs_from_json(stored: dict[str, Any]) -> dict[str, Any]:
    specs = {}
    for name, spec in stored.items():
        arguments = dict(spec)
        specs[name] = _SPEC_CLASSES[arguments.pop("kind")](**arguments)
    return specs


def build_model(contents: dict[str, Any], tensors: Tensors) -> Model:
    """Return the stored model. Raise a `ValueError` if its parts do not fit together."""
    observation = ObservationLayout(_specs_from_json(contents["observation"]))
    mean = tensors["observations/mean"]
    variance = tensors["observations/variance"]
    projection = tensors.get("observations/projection", np.zeros((0, 0), np.float32))
    num_components = projection.shape[-1] or None
    preprocessor = Preprocessor(
        observation, contents["normalize_observations"], num_components, contents["robust_statistics"]
    )
    model = Model(
        observation=observation,
        action=ActionLayout(_specs_from_json(contents["action"])),
        architecture=build_settings(Architecture, contents["architecture"]),
        preprocessor=preprocessor,
        weights=strip_prefix("weights", tensors),
        reward_scale=float(contents["reward_scale"]),
        value_offset=float(contents.get("value_offset", 0.0)),  # before format 7, no model had one
        spaces=Spaces.from_json(contents["spaces"]) if contents["spaces"] else None,
        masked=bool(contents["masked"]),
        longest_episode=int(contents["longest_episode"]),
        origin={int(column): base for column, base in contents["origin"]},
    )
    model.architecture.check_network()
    if model.spaces is not None:
        model.check_fits(model.spaces)
    _check_weights(model)
    if mean.shape != (observation.size,) or variance.shape != (observation.size,):
        raise ValueError("its observation statistics do not fit its network")
    if not all(np.isfinite(array).all() for array in (mean, variance, projection)):
        raise ValueError("its observation statistics are not finite")
    if not math.isfinite(model.value_offset):
        raise ValueError("the offset of its values is not finite")
    if not all(math.isfinite(base) for base in model.origin.values()):
        raise ValueError("the origin of its observations is not finite")

    model.action_scale.restore(contents["action_scale"])
    preprocessor.transform.projection[:] = projection.reshape(preprocessor.transform.projection.shape)
    for name in contents["standardized_grids"]:
        grids = {grid.name: grid for grid in model.fields.scaled_grids}
        preprocessor.standardize_grid(grids[name].columns)
    preprocessor.set_statistics(int(contents["observations_seen"]), mean, variance)
    return model


def _check_weights(model: Model) -> None:
    shapes = {name: array.shape for name, array in model.weights.items()}
    if model.architecture.is_custom:  # PyTorch checks the other shapes when it loads them
        fits = shapes.get(LOG_STD) == (model.action.num_reals,)
    else:
        fits = shapes == model.graph.weight_shapes
    if not fits:
        raise ValueError("its weights do not fit its network")

    for array in model.weights.values():
        # The buffers of a user's module may hold infinities, as an attention mask does.
        is_invalid = np.isnan(array) if model.architecture.is_custom else ~np.isfinite(array)
        if is_invalid.any():
            raise ValueError("its weights are not finite")
