"""Puts an exported policy together, and writes it."""

import importlib.util
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from playmill.errors import InputError
from playmill.nn.model import Model, require_torch
from playmill.utils.files import check_replaceable, write_output

_MAX_BYTES = 2**31 - 2**24  # a protocol buffer holds 2 GB
_SIGNATURE = rb"\A\x08[\x00-\x7f]\x12\x08playmill"  # the first two fields of a model: its IR version and its producer


@dataclass(frozen=True)
class Export:
    file: Path
    inputs: dict[str, dict[str, Any]]
    """Each one's `type`, and its `shape` after the batch."""
    outputs: dict[str, dict[str, Any]]

    def to_json(self) -> dict[str, Any]:
        return {**vars(self), "file": str(self.file)}


def export_policy(model: Model, path: Path) -> Export:
    if path.suffix.lower() != ".onnx" or not path.parent.is_dir() or path.is_dir():
        raise InputError(f"Cannot write {path}. Give a name that ends in .onnx, in a folder that exists.")
    check_replaceable(path, _SIGNATURE)
    if 4 * model.num_parameters > _MAX_BYTES:
        raise InputError(f"An ONNX file holds 2 GB, and this policy has {model.num_parameters:,} parameters.")
    if any(
        importlib.util.find_spec(name) is None for name in ["onnx", *["onnxscript"] * (not model.architecture.is_mlp)]
    ):
        raise InputError("Exporting needs the extra `onnx`. Install it with: pip install onnx onnxscript")
    from playmill.agents.export.ends import add_actions, add_inputs
    from playmill.agents.export.graph import OPSET, Graph
    from playmill.agents.export.perceptron import add_perceptron

    graph, carried = Graph(), list[str]()
    observations, mask = add_inputs(graph, model)
    if model.architecture.is_mlp:
        outputs = add_perceptron(graph, model, observations)
    else:
        require_torch("This policy's architecture")
        from playmill.backends.torch.onnx_export import traced_policy

        memory = [graph.input("memory", [model.memory_size], np.float32)] if model.memory_size else []
        outputs, *carried = graph.include(traced_policy(model, OPSET), [observations, *memory])
    add_actions(graph, model, outputs, mask)
    for value in carried:
        graph.output("next_memory", value, [model.memory_size], np.float32)
    write_output(path, graph.encoded(), _SIGNATURE)
    return Export(path, graph.inputs, graph.outputs)
