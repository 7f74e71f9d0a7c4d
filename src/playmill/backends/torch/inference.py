"""`TorchPredictor`, which runs a trained network in PyTorch, on the CPU in float32."""

import numpy as np
import torch

from playmill.backends.predictor import HeadOutputs
from playmill.backends.torch.actor_critic import ActorCritic, NetworkOutputs
from playmill.backends.torch.threads import limit_spinning, num_threads
from playmill.nn.graph import BOTH, VALUE
from playmill.nn.model import Model
from playmill.nn.weights import Weights
from playmill.utils.array_types import Float32Array

# The limits of one forward pass, which bound its memory.
_MAX_BATCH_SIZE = 1024
_MAX_INPUT_FLOATS = 2**22


class TorchPredictor:
    """The `Predictor` for any architecture. That protocol documents the public methods."""

    def __init__(self, model: Model, threads: int) -> None:
        limit_spinning(threads)
        self._model = model
        self._network = ActorCritic.from_model(model)
        self._threads = threads
        floats_per_sample = model.observation.size * model.architecture.frames
        self._batch_size = max(1, min(_MAX_BATCH_SIZE, _MAX_INPUT_FLOATS // floats_per_sample))

    def predict(
        self, observations: Float32Array, heads: int = BOTH, memory: Float32Array | None = None
    ) -> tuple[Float32Array, Float32Array]:
        outputs = self._forward(observations, heads, memory)
        values = outputs.values.mean(dim=1) if heads & VALUE else outputs.values
        return outputs.policy.numpy(), values.numpy()

    def head_outputs(self, observations: Float32Array, memory: Float32Array | None = None) -> HeadOutputs:
        *outputs, _state = self._forward(observations, BOTH, memory)
        return HeadOutputs(*(tensor.numpy() for tensor in outputs))

    def set_weights(self, weights: Weights) -> None:
        self._network.set_weights(weights)
        self._network.normalizer.refresh()

    def _forward(self, observations: Float32Array, heads: int, memory: Float32Array | None) -> NetworkOutputs:
        """Run the network in batches, and advance `memory` by one step in place. None stands for an episode's start."""
        if memory is None:
            memory = np.zeros((len(observations), self._model.memory_size), np.float32)
        batches = []
        with num_threads(self._threads), torch.no_grad():
            # No observations still make one batch, which gives the outputs their shapes.
            for start in range(0, max(len(observations), 1), self._batch_size):
                rows = slice(start, start + self._batch_size)
                batch_memory = torch.from_numpy(memory[rows])
                inputs = self._network.make_inputs(torch.tensor(observations[rows]), batch_memory)
                outputs = self._network(inputs, heads)
                batch_memory.copy_(self._network.next_memory(inputs, outputs.state))
                batches.append(outputs)
        return NetworkOutputs(*(torch.cat(tensors) for tensors in zip(*batches, strict=True)))
