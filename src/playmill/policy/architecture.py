"""The shape of a perceptron policy, and its first weights. Both learners build from this."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from playmill.basics.aliases import Floats

ArchitectureName = Literal["mlp", "shared"]
Activation = Literal["tanh", "relu", "silu"]

Weights = dict[str, Floats]
"""`LAYER.weight` of shape (outputs, inputs), `LAYER.bias`, and `log_std` with one entry for each real number."""

INPUT = "input"
POLICY_HEAD = "policy.head"
VALUE_HEAD = "value.head"
LOG_STD = "log_std"

_GAINS = {POLICY_HEAD: 0.01, VALUE_HEAD: 1.0}  # a small policy head starts the policy close to uniform


class Layer(NamedTuple):
    name: str
    source: str  # the layer that feeds it, or INPUT
    inputs: int
    outputs: int

    @property
    def is_head(self) -> bool:
        return self.name in (POLICY_HEAD, VALUE_HEAD)


@dataclass(frozen=True)
class Architecture:
    name: ArchitectureName = "mlp"
    hidden: tuple[int, ...] = (64, 64)
    value_hidden: tuple[int, ...] | None = None
    activation: Activation = "tanh"

    def layers(self, inputs: int, outputs: int) -> list[Layer]:
        """Every layer, each after its source."""
        layers: list[Layer] = []

        def stack(prefix: str, widths: tuple[int, ...]) -> tuple[str, int]:
            source, size = INPUT, inputs
            for index, width in enumerate(widths):
                layers.append(Layer(f"{prefix}.{index}", source, size, width))
                source, size = layers[-1].name, width
            return source, size

        if self.name == "shared":
            policy_top = value_top = stack("trunk", self.hidden)
        else:
            policy_top = stack("policy", self.hidden)
            value_top = stack("value", self.hidden if self.value_hidden is None else self.value_hidden)
        return [*layers, Layer(POLICY_HEAD, *policy_top, outputs), Layer(VALUE_HEAD, *value_top, 1)]


def weight_shapes(layers: list[Layer], reals: int) -> dict[str, tuple[int, ...]]:
    shapes: dict[str, tuple[int, ...]] = {LOG_STD: (reals,)}
    for layer in layers:
        shapes[f"{layer.name}.weight"] = (layer.outputs, layer.inputs)
        shapes[f"{layer.name}.bias"] = (layer.outputs,)
    return shapes


def initial_weights(layers: list[Layer], reals: int, spread: float, rng: np.random.Generator) -> Weights:
    """Orthogonal matrices and zero biases. Real actions start with standard deviation `spread`."""
    weights = {name: np.zeros(shape, np.float32) for name, shape in weight_shapes(layers, reals).items()}
    weights[LOG_STD][:] = math.log(spread)
    for layer in layers:
        gain = _GAINS.get(layer.name, math.sqrt(2))
        weights[f"{layer.name}.weight"][:] = gain * _orthogonal(layer.outputs, layer.inputs, rng)
    return weights


def _orthogonal(rows: int, columns: int, rng: np.random.Generator) -> Floats:
    basis, triangle = np.linalg.qr(rng.standard_normal((max(rows, columns), min(rows, columns))))
    basis *= np.sign(np.diag(triangle))  # without this, QR favours some orientations
    matrix: Floats = (basis if rows >= columns else basis.T).astype(np.float32)
    return matrix
