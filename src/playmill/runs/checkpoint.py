"""Checkpoints: safetensors files of tensors and plain settings, never code. docs/runs.md gives the format."""

import dataclasses
import hashlib
import json
import math
import typing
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
from playmill.kit.actions import ActionLayout, Part
from playmill.kit.observations import Field, ObservationLayout
from playmill.nn.action_scale import default_action_scale
from playmill.nn.architecture import LOG_STD, Architecture, weight_shapes
from playmill.nn.model import Model
from playmill.nn.preprocessor import Preprocessor
from playmill.runs.stored_game import StoredGame
from playmill.utils.settings import build_settings

CHECKPOINT_FORMAT = 2

Tensors = dict[str, NDArray[Any]]

_KINDS = {kind.__name__: kind for kind in (*typing.get_args(Field), *typing.get_args(Part))}


@dataclass
class Checkpoint:
    game: StoredGame
    model: Model
    training: dict[str, Any]
    """Plain values that resuming needs. The training loop decides what they are."""
    training_tensors: Tensors
    format: int = CHECKPOINT_FORMAT
    """That of the file that it was read from. It is always written in the newest."""


def encode_checkpoint(checkpoint: Checkpoint) -> bytes:
    model = checkpoint.model
    standardized = model.preprocessor.transform.standardized
    tensors = {
        **with_prefix("weights", model.weights),
        **with_prefix("observations", {"mean": model.preprocessor.mean, "variance": model.preprocessor.variance}),
        **(
            {"observations/projection": model.preprocessor.transform.projection}
            if model.preprocessor.components
            else {}
        ),
        **with_prefix("training", checkpoint.training_tensors),
    }
    tensors = {name: np.asarray(array, order="C") for name, array in tensors.items()}
    contents = {
        "game": dataclasses.asdict(checkpoint.game),
        "observation": _describe(model.observation.fields),
        "action": _describe(model.action.parts),
        "spaces": model.spaces and model.spaces.to_json(),
        "architecture": dataclasses.asdict(model.architecture),
        "normalize_observations": model.preprocessor.normalizes,
        "observations_seen": model.preprocessor.count,
        "robust_statistics": model.preprocessor.robust,
        "standardized_grids": [each.name for each in model.fields.scaled_grids if standardized[each.columns.start]],
        "origin": sorted(model.origin.items()),
        "action_scale": model.action_scale.to_json(),
        "masked": model.masked,
        "reward_scale": model.reward_scale,
        "longest_episode": model.longest_episode,
        "training": checkpoint.training,
    }
    text = json.dumps(contents, default=np.generic.item)  # a game may give its sizes as NumPy numbers
    metadata = {"playmill_format": str(CHECKPOINT_FORMAT), "contents": text, "sha256": _checksum(text, tensors)}
    return safetensors.numpy.save(tensors, metadata)


def read_checkpoint(path: Path) -> Checkpoint:
    remedy = "Use another of the run's checkpoints."
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            metadata = file.metadata() or {}
            version = _checked_version(path, metadata.get("playmill_format"))
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (not a dict)
    except OSError as error:
        raise InputError(f"Cannot read the checkpoint {path}: {error.strerror or error}.") from None
    except (safetensors.SafetensorError, TypeError):
        raise InputError(f"{path} is damaged, or is not a playmill checkpoint. {remedy}") from None
    text = metadata.get("contents", "")
    if metadata.get("sha256") != _checksum(text, tensors):
        raise InputError(f"The checkpoint {path} is damaged: it does not match its checksum. {remedy}")
    try:
        contents = json.loads(text)
        if version == 1:
            contents = _from_format_1(contents)
        game = StoredGame(**contents["game"])
        model = _model(contents, tensors)
        return Checkpoint(game, model, dict(contents["training"]), under("training", tensors), version)
    except (KeyError, IndexError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise InputError(f"The checkpoint {path} has contents that make no sense ({error!r}). {remedy}") from None


def with_prefix(prefix: str, tensors: Mapping[str, NDArray[Any]]) -> Tensors:
    return {f"{prefix}/{name}": array for name, array in tensors.items()}


def under(prefix: str, tensors: Tensors) -> Tensors:
    return {name.partition("/")[2]: array for name, array in tensors.items() if name.startswith(f"{prefix}/")}


def _checked_version(path: Path, version: str | None) -> int:
    if version is None:
        raise InputError(f"{path} is a safetensors file, but not a playmill checkpoint.")
    if version not in map(str, range(1, CHECKPOINT_FORMAT + 1)):
        raise InputError(
            f"The checkpoint {path} has format {version[:20]!r}, and this playmill reads formats 1 to "
            f"{CHECKPOINT_FORMAT}. Upgrade playmill."
        )
    return int(version)


def _from_format_1(contents: dict[str, Any]) -> dict[str, Any]:
    """The contents in format 2, with the values that make the policy act as it always has."""
    return {
        "masked": True,
        "spaces": None,
        **contents,
        "longest_episode": 0,
        "robust_statistics": False,
        "standardized_grids": [],
        "origin": [],
        "action_scale": default_action_scale(ActionLayout(_specs(contents["action"]))).to_json(),
    }


def _checksum(text: str, tensors: Tensors) -> str:
    digest = hashlib.sha256(text.encode())
    for name, array in sorted(tensors.items()):
        digest.update(f"{name} {array.dtype.name} {list(array.shape)}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()


def _describe(specs: Mapping[str, Any]) -> dict[str, Any]:
    return {name: {"kind": type(spec).__name__, **dataclasses.asdict(spec)} for name, spec in specs.items()}


def _specs(described: dict[str, Any]) -> dict[str, Any]:
    specs = {}
    for name, spec in described.items():
        arguments = dict(spec)
        specs[name] = _KINDS[arguments.pop("kind")](**arguments)
    return specs


def _model(contents: dict[str, Any], tensors: Tensors) -> Model:
    observation = ObservationLayout(_specs(contents["observation"]))
    projection = tensors.get("observations/projection", np.zeros((0, 0), np.float32))
    components = projection.shape[-1] or None
    model = Model(
        observation=observation,
        action=ActionLayout(_specs(contents["action"])),
        architecture=build_settings(Architecture, contents["architecture"]),
        preprocessor=Preprocessor(
            observation, contents["normalize_observations"], components, contents["robust_statistics"]
        ),
        weights=under("weights", tensors),
        reward_scale=float(contents["reward_scale"]),
        spaces=Spaces.from_json(contents["spaces"]) if contents["spaces"] else None,
        masked=bool(contents["masked"]),
        longest_episode=int(contents["longest_episode"]),
        origin={int(column): base for column, base in contents["origin"]},
    )
    model.architecture.check_network()
    if model.spaces is not None:
        model.check_fits(model.spaces)
    mean, variance = tensors["observations/mean"], tensors["observations/variance"]
    shapes = {name: array.shape for name, array in model.weights.items()}
    fits = shapes.get(LOG_STD) == (model.action.num_reals,)  # the other networks check theirs when they are built
    if model.architecture.is_mlp:
        fits = shapes == weight_shapes(model.layers, model.action.num_reals)
    if not fits or {mean.shape, variance.shape} != {(observation.size,)}:
        raise ValueError("its tensors do not fit its network")
    weights = list(model.weights.values())
    if model.architecture.is_custom:  # its buffers may hold infinities, as an attention mask does
        weights = [array[~np.isinf(array)] for array in weights]
    if not all(np.isfinite(array).all() for array in (*weights, mean, variance, projection)):
        raise ValueError("its weights are not finite")
    model.preprocessor.transform.projection[:] = projection.reshape(model.preprocessor.transform.projection.shape)
    if not all(math.isfinite(base) for base in model.origin.values()):
        raise ValueError("the origin of its observations is not finite")
    model.action_scale.restore(contents["action_scale"])
    for name in contents["standardized_grids"]:
        grids = {piece.name: piece for piece in model.fields.scaled_grids}
        model.preprocessor.standardize_grid(grids[name].columns)
    model.preprocessor.set_statistics(int(contents["observations_seen"]), mean, variance)
    return model
