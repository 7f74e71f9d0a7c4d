"""Assembles an exported policy, and writes its file."""

import importlib.util
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from playmill.errors import InputError
from playmill.nn.model import Model, require_torch
from playmill.utils.files import check_replaceable, write_output

if TYPE_CHECKING:
    from playmill.agents.export.builder import OnnxBuilder

_MAX_WEIGHT_BYTES = 2**31 - 2**24  # a protocol buffer holds 2 GB, of which the graph needs a little
# Only a file that playmill exported is overwritten. Its first two fields are the IR version and the producer's name.
_SIGNATURE = rb"\A\x08[\x00-\x7f]\x12\x08playmill"


@dataclass(frozen=True)
class Export:
    """What `playmill.export` wrote."""

    file: Path
    """The ONNX file."""
    inputs: dict[str, dict[str, Any]]
    """The graph's inputs by name, each with its `type` and its `shape` after the batch axis."""
    outputs: dict[str, dict[str, Any]]
    """The graph's outputs by name, each with its `type` and its `shape` after the batch axis."""

    def to_json(self) -> dict[str, Any]:
        """Return the object that `playmill export --json` prints."""
        return {**vars(self), "file": str(self.file)}


def export_policy(model: Model, path: Path) -> Export:
    """Write a model's greedy policy to an ONNX file, or raise an `InputError` that says why that cannot be done."""
    if path.suffix.lower() != ".onnx" or not path.parent.is_dir() or path.is_dir():
        raise InputError(f"Cannot write {path}. Give a name that ends in .onnx, in a folder that exists.")
    check_replaceable(path, _SIGNATURE)
    if 4 * model.num_parameters > _MAX_WEIGHT_BYTES:
        raise InputError(f"An ONNX file holds 2 GB, and this policy has {model.num_parameters:,} parameters.")
    packages = ["onnx"] if model.architecture.is_mlp else ["onnx", "onnxscript"]
    if any(importlib.util.find_spec(name) is None for name in packages):
        raise InputError("Exporting needs the extra `onnx`. Install it with: pip install onnx onnxscript")

    graph = _build_graph(model)
    write_output(path, graph.serialize(), _SIGNATURE)
    return Export(path, graph.inputs, graph.outputs)


def _build_graph(model: Model) -> "OnnxBuilder":
    # These import optional packages.
    from playmill.agents.export.actions import add_actions
    from playmill.agents.export.builder import OPSET, OnnxBuilder
    from playmill.agents.export.inputs import add_inputs
    from playmill.agents.export.mlp import add_mlp

    graph = OnnxBuilder()
    observations, masks = add_inputs(graph, model)
    if model.architecture.is_mlp:
        add_actions(graph, model, add_mlp(graph, model, observations), masks)
        return graph

    require_torch("This policy's architecture")
    from playmill.backends.torch.onnx_export import traced_policy

    network_inputs = [observations]
    if model.memory_size:
        network_inputs.append(graph.input("memory", [model.memory_size], np.float32))
    network_outputs = graph.inline(traced_policy(model, OPSET), network_inputs)
    add_actions(graph, model, network_outputs[0], masks)
    if model.memory_size:
        graph.output("next_memory", network_outputs[1], [model.memory_size], np.float32)
    return graph
