"""Writes an MLP's preprocessing and its policy layers as ONNX nodes, without PyTorch."""

import numpy as np

from playmill.agents.export.builder import OnnxBuilder
from playmill.nn.architecture import INPUT, POLICY_HEAD
from playmill.nn.model import Model


def add_mlp(graph: OnnxBuilder, model: Model, observations: str) -> str:
    """Return the policy's outputs for rows of raw observations. The layers that only the critic uses are left out."""
    layers = {layer.name: layer for layer in model.layers}

    def output_of(name: str) -> str:
        if name == INPUT:
            return _preprocess(graph, model, observations)
        layer = layers[name]
        weight = model.weights[f"{name}.weight"]
        bias = model.weights[f"{name}.bias"]
        linear = graph.node("Gemm", output_of(layer.source), weight, bias, transB=1)
        return linear if layer.is_head else _activate(graph, linear, model.architecture.activation)

    return output_of(POLICY_HEAD)


def _activate(graph: OnnxBuilder, tensor: str, activation: str) -> str:
    if activation == "silu":  # ONNX has no operator for it
        return graph.node("Mul", tensor, graph.node("Sigmoid", tensor))
    return graph.node(activation.capitalize(), tensor)


def _preprocess(graph: OnnxBuilder, model: Model, observations: str) -> str:
    """Return the first layer's inputs: any principal components, and then the other fields, normalised or one-hot."""
    transform = model.preprocessor.transform
    normalized = graph.node("Mul", graph.node("Sub", observations, transform.shift), transform.gain)
    normalized = graph.clip(normalized, -transform.limit, transform.limit)
    pieces = []
    if transform.projected.any():
        projected = graph.node("Gather", normalized, np.flatnonzero(transform.projected), axis=1)
        pieces.append(graph.node("MatMul", projected, transform.projection))
    for block, columns in model.observation:
        if block.size == 0 or transform.projected[columns].any():
            continue
        piece = graph.columns(normalized, columns.start, columns.stop)
        if block.vocabulary:
            piece = _one_hot(graph, piece, block.size, block.vocabulary)
        pieces.append(piece)
    return graph.concat(pieces)


def _one_hot(graph: OnnxBuilder, ids: str, size: int, vocabulary: int) -> str:
    """Expand (batch, size) ids into (batch, size × vocabulary) flags. An id that is out of range is clipped."""
    ids = graph.node("Floor", graph.clip(ids, np.float32(0), np.float32(vocabulary - 1)))
    flags = graph.node("Equal", graph.reshape(ids, [size, 1]), np.arange(vocabulary, dtype=np.float32))
    return graph.reshape(graph.cast(flags, np.float32), [size * vocabulary])
