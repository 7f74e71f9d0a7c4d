"""The shape of a network, and a perceptron's layers and first weights. Both learners build from this."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from playmill.nn.settings import ARCHITECTURES, NetworkSettings
from playmill.utils.array_types import Float32Array

Weights = dict[str, Float32Array]
"""`LAYER.weight` of shape (outputs, inputs), `LAYER.bias`, and `log_std` with one entry for each real number."""

POLICY, VALUE = 1, 2  # bits that say which heads are meant
BOTH = POLICY | VALUE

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


@dataclass(frozen=True, kw_only=True)
class Architecture(NetworkSettings):
    name: str = "mlp"
    time_limit: int | None = None
    """In actions, for a time gate that goes by the clock."""

    def __post_init__(self) -> None:
        if self.name == "shared":
            object.__setattr__(self, "sharing", "all")

    @property
    def is_custom(self) -> bool:
        return self.name not in ARCHITECTURES

    @property
    def is_mlp(self) -> bool:
        return not (self.is_custom or self.non_mlp_settings)

    @property
    def num_encoders(self) -> int:
        return 2 if self.sharing == "none" else 1

    @property
    def value_widths(self) -> tuple[int, ...]:
        return self.hidden if self.value_hidden is None else self.value_hidden

    def layers(self, inputs: int, outputs: int) -> list[Layer]:
        """A perceptron's layers, each after its source."""
        layers: list[Layer] = []

        def stack(prefix: str, widths: tuple[int, ...]) -> tuple[str, int]:
            source, size = INPUT, inputs
            for index, width in enumerate(widths):
                layers.append(Layer(f"{prefix}.{index}", source, size, width))
                source, size = layers[-1].name, width
            return source, size

        if self.sharing == "all":
            policy_top = value_top = stack("trunk", self.hidden)
        else:
            policy_top = stack("policy", self.hidden)
            value_top = stack("value", self.value_widths)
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


def _orthogonal(rows: int, columns: int, rng: np.random.Generator) -> Float32Array:
    basis, triangle = np.linalg.qr(rng.standard_normal((max(rows, columns), min(rows, columns))))
    basis *= np.sign(np.diag(triangle))  # without this, QR favours some orientations
    matrix: Float32Array = (basis if rows >= columns else basis.T).astype(np.float32)
    return matrix
