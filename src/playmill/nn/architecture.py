"""A network's shape, and for an MLP its layers and initial weights. Both backends build their networks from these."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from playmill.nn.settings import ARCHITECTURES, NetworkSettings
from playmill.utils.array_types import Float32Array

Weights = dict[str, Float32Array]
"""Tensors by name, like PyTorch's `state_dict`.

An MLP has `LAYER.weight` of shape (outputs, inputs), `LAYER.bias`, and `log_std` with an entry for each real number of
the action. Checkpoints store these names.
"""

# Bit flags that say which heads a forward pass has to compute.
POLICY = 1
VALUE = 2
BOTH = POLICY | VALUE

INPUT = "input"
POLICY_HEAD = "policy.head"
VALUE_HEAD = "value.head"
LOG_STD = "log_std"

# The gains of the orthogonal initialisation. A small policy head starts the policy close to uniform.
_HIDDEN_GAIN = math.sqrt(2)
_HEAD_GAINS = {POLICY_HEAD: 0.01, VALUE_HEAD: 1.0}


class Layer(NamedTuple):
    """One linear layer of an MLP. An activation function follows it unless it is a head."""

    name: str
    source: str  # the name of the layer that feeds it, or INPUT
    inputs: int
    outputs: int

    @property
    def is_head(self) -> bool:
        return self.name in (POLICY_HEAD, VALUE_HEAD)


@dataclass(frozen=True, kw_only=True)
class Architecture(NetworkSettings):
    """The network settings of one model, and the name that they go by. Checkpoints store these fields."""

    name: str = "mlp"
    """A key of `ARCHITECTURES`, or where a user's module came from, as in `FILE.py:NAME`."""
    time_limit: int | None = None
    """The most actions in an episode, if the time gate counts down the game's step limit."""

    def __post_init__(self) -> None:
        if self.name == "shared":
            object.__setattr__(self, "sharing", "all")

    @property
    def is_custom(self) -> bool:
        """Whether the network is built around a user's own module."""
        return self.name not in ARCHITECTURES

    @property
    def is_mlp(self) -> bool:
        """Whether the network is a plain MLP, which the fused backend can run."""
        return not (self.is_custom or self.non_mlp_settings)

    @property
    def num_encoders(self) -> int:
        """The number of copies of the encoders and the memory: 2 if the policy and the critic share nothing."""
        return 2 if self.sharing == "none" else 1

    @property
    def value_widths(self) -> tuple[int, ...]:
        """The widths of the critic's hidden layers."""
        return self.hidden if self.value_hidden is None else self.value_hidden

    def layers(self, inputs: int, outputs: int) -> list[Layer]:
        """Return an MLP's layers, each after its source. The last two are the policy head and the value head."""
        layers: list[Layer] = []

        def add_hidden_layers(prefix: str, widths: tuple[int, ...]) -> tuple[str, int]:
            """Append a stack of layers that starts at the input, and return the name and the width of its top."""
            source = INPUT
            source_width = inputs
            for index, width in enumerate(widths):
                name = f"{prefix}.{index}"
                layers.append(Layer(name, source, source_width, width))
                source = name
                source_width = width
            return source, source_width

        if self.sharing == "all":
            policy_top = value_top = add_hidden_layers("trunk", self.hidden)
        else:
            policy_top = add_hidden_layers("policy", self.hidden)
            value_top = add_hidden_layers("value", self.value_widths)
        return [*layers, Layer(POLICY_HEAD, *policy_top, outputs), Layer(VALUE_HEAD, *value_top, 1)]


def weight_shapes(layers: list[Layer], num_reals: int) -> dict[str, tuple[int, ...]]:
    """Return the shape of each of an MLP's tensors, for an action with `num_reals` real numbers."""
    shapes: dict[str, tuple[int, ...]] = {LOG_STD: (num_reals,)}
    for layer in layers:
        shapes[f"{layer.name}.weight"] = (layer.outputs, layer.inputs)
        shapes[f"{layer.name}.bias"] = (layer.outputs,)
    return shapes


def initial_weights(layers: list[Layer], num_reals: int, initial_std: float, rng: np.random.Generator) -> Weights:
    """Return an MLP's initial weights: orthogonal matrices, zero biases, and `log_std` at log(initial_std)."""
    weights = {name: np.zeros(shape, np.float32) for name, shape in weight_shapes(layers, num_reals).items()}
    weights[LOG_STD][:] = math.log(initial_std)
    for layer in layers:
        gain = _HEAD_GAINS.get(layer.name, _HIDDEN_GAIN)
        weights[f"{layer.name}.weight"][:] = gain * _random_orthogonal(layer.outputs, layer.inputs, rng)
    return weights


def _random_orthogonal(rows: int, columns: int, rng: np.random.Generator) -> Float32Array:
    """Return a random matrix with orthonormal rows or columns, whichever are fewer."""
    q, r = np.linalg.qr(rng.standard_normal((max(rows, columns), min(rows, columns))))
    q *= np.sign(np.diag(r))  # without this, QR favours some orientations
    matrix: Float32Array = (q if rows >= columns else q.T).astype(np.float32)
    return matrix
