"""Builds an ONNX graph node by node. Every tensor's first axis is the batch."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import DTypeLike
from onnx import helper, numpy_helper

OPSET = 18

_IR_VERSION = 10  # the oldest that PyTorch's exporter writes; a newer one would shut older runtimes out


class Graph:
    """A value is known by its name. An array among a node's inputs becomes a constant."""

    def __init__(self) -> None:
        self._graph = helper.make_graph([], "policy", [], [])
        self.inputs: dict[str, dict[str, Any]] = {}
        self.outputs: dict[str, dict[str, Any]] = {}

    def input(self, name: str, shape: Sequence[int], dtype: DTypeLike) -> str:
        name = self._unique(name)
        self._graph.input.append(_port(name, shape, dtype))
        self.inputs[name] = {"shape": list(shape), "type": np.dtype(dtype).name}
        return name

    def output(self, name: str, value: str, shape: Sequence[int], dtype: DTypeLike) -> None:
        name = self._unique(name)
        self._graph.node.append(helper.make_node("Identity", [self.cast(self.reshape(value, shape), dtype)], [name]))
        self._graph.output.append(_port(name, shape, dtype))
        self.outputs[name] = {"shape": list(shape), "type": np.dtype(dtype).name}

    def _unique(self, name: str) -> str:
        return self._unique(f"{name}_") if name in self.inputs or name in self.outputs else name

    def node(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        self._graph.node.append(helper.make_node(kind, names, [name := f"/{len(self._graph.node)}"], **attributes))
        return name

    def _constant(self, array: Any) -> str:
        name = f"/constant{len(self._graph.initializer)}"
        self._graph.initializer.append(numpy_helper.from_array(np.asarray(array), name))
        return name

    def cast(self, value: str, dtype: DTypeLike) -> str:
        return self.node("Cast", value, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def reshape(self, value: str, shape: Sequence[int]) -> str:
        return self.node("Reshape", value, np.array([-1, *shape], np.int64))

    def columns(self, value: str, start: int, stop: int) -> str:
        return self.node("Slice", value, *(np.array([each], np.int64) for each in (start, stop, 1)))

    def join(self, values: Sequence[str]) -> str:
        return self.node("Concat", *values, axis=1)

    def clip(self, value: str, low: Any, high: Any) -> str:
        return self.node("Min", self.node("Max", value, low), high)

    def include(self, model: onnx.ModelProto, inputs: Sequence[str]) -> list[str]:
        """Feed these values to another graph, and give its outputs."""
        inner = onnx.compose.add_prefix(model, "/network/").graph
        self._graph.node.extend(
            helper.make_node("Identity", [value], [port.name]) for value, port in zip(inputs, inner.input, strict=True)
        )
        for node in inner.node:
            node.ClearField("metadata_props")  # stack traces, with the paths of the machine that exported
        self._graph.node.extend(inner.node)
        self._graph.initializer.extend(inner.initializer)
        return [port.name for port in inner.output]

    def encoded(self) -> bytes:
        opsets = [helper.make_opsetid("", OPSET)]
        model = helper.make_model(self._graph, producer_name="playmill", opset_imports=opsets, ir_version=_IR_VERSION)
        onnx.checker.check_model(model)
        return bytes(model.SerializeToString())


def _port(name: str, shape: Sequence[int], dtype: DTypeLike) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), ["batch", *shape])
