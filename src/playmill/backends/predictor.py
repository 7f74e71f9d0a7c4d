"""The `Predictor` protocol, which is all that agents and search know of a backend."""

from typing import NamedTuple, Protocol

from playmill.nn.graph import BOTH
from playmill.nn.weights import Weights
from playmill.utils.array_types import Float32Array


class HeadOutputs(NamedTuple):
    """The output of each head, as in `nn.graph.Outputs`. One that the network lacks has no columns."""

    policy: Float32Array  # (rows, action width)
    values: Float32Array  # (rows, 1 or quantiles)
    dueling: Float32Array  # (rows, action width)
    auxiliary: Float32Array  # (rows, outputs of all auxiliary heads)


class Predictor(Protocol):
    """A network's forward pass on NumPy arrays, in either backend."""

    def predict(
        self, observations: Float32Array, heads: int = BOTH, memory: Float32Array | None = None
    ) -> tuple[Float32Array, Float32Array]:
        """Return the policy's outputs and the values for a batch of observations.

        Args:
            observations: Raw observations, (rows, observation size). The predictor normalises them.
            heads: `POLICY`, `VALUE` or `BOTH`. The result for a head that is left out is meaningless.
            memory: The agent's memory, (rows, model.memory_size), which is advanced by one step in place.

        Returns:
            The logits and Gaussian means, (rows, action width), and the values in units of the reward scale, (rows,).
        """

    def head_outputs(self, observations: Float32Array, memory: Float32Array | None = None) -> HeadOutputs:
        """Return the outputs of all heads. The arguments are those of `predict`."""

    def set_weights(self, weights: Weights) -> None:
        """Replace the weights, and take up the model's present observation statistics."""
