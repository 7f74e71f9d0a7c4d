"""A perceptron's policy as ONNX nodes. It needs no PyTorch."""

import numpy as np

from playmill.agents.export.graph import Graph
from playmill.nn.architecture import INPUT, POLICY_HEAD, Layer
from playmill.nn.model import Model


def add_perceptron(graph: Graph, model: Model, observations: str) -> str:
    layers = {layer.name: layer for layer in model.layers}

    def outputs_of(layer: Layer) -> str:
        source = _encoded(graph, model, observations) if layer.source == INPUT else outputs_of(layers[layer.source])
        weight, bias = model.weights[f"{layer.name}.weight"], model.weights[f"{layer.name}.bias"]
        sums = graph.node("Gemm", source, weight, bias, transB=1)
        if layer.is_head:
            return sums
        if model.architecture.activation == "silu":
            return graph.node("Mul", sums, graph.node("Sigmoid", sums))
        return graph.node(model.architecture.activation.capitalize(), sums)

    return outputs_of(layers[POLICY_HEAD])


def _encoded(graph: Graph, model: Model, observations: str) -> str:
    encoding, parts = model.preprocessor.transform, []
    scaled = graph.node("Mul", graph.node("Sub", observations, encoding.shift), encoding.gain)
    scaled = graph.clip(scaled, -encoding.limit, encoding.limit)
    if encoding.projected.any():
        projected = graph.node("Gather", scaled, np.flatnonzero(encoding.projected), axis=1)
        parts.append(graph.node("MatMul", projected, encoding.projection))
    for block, columns in model.observation:
        if block.size and not encoding.projected[columns].any():
            part = graph.columns(scaled, columns.start, columns.stop)
            if block.vocabulary:
                ids = graph.node("Floor", graph.clip(part, np.float32(0), np.float32(block.vocabulary - 1)))
                flags = graph.node(
                    "Equal", graph.reshape(ids, [block.size, 1]), np.arange(block.vocabulary, dtype=np.float32)
                )
                part = graph.reshape(graph.cast(flags, np.float32), [block.size * block.vocabulary])
            parts.append(part)
    return graph.join(parts)
