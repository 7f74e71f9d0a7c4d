"""Playing with a network that the fused kernels cannot run. It plays on the CPU, in float32."""

import numpy as np
import torch

from playmill.backends.torch.network import Network, Outputs
from playmill.backends.torch.threads import limit_spinning
from playmill.nn.architecture import BOTH, VALUE
from playmill.nn.model import Model
from playmill.utils.array_types import Float32Array

_MAX_NUMBERS = 2**22  # of observations at once


class TorchPredictor:
    def __init__(self, model: Model, threads: int) -> None:
        limit_spinning(threads)
        self._model, self._network, self._threads = model, Network.of(model), threads
        self._rows = max(1, min(1024, _MAX_NUMBERS // (model.observation.size * model.architecture.frames)))

    def predict(
        self, observations: Float32Array, heads: int = BOTH, memory: Float32Array | None = None
    ) -> tuple[Float32Array, Float32Array]:
        outputs = self._outputs(observations, heads, memory)
        return outputs.policy.numpy(), (outputs.values.mean(dim=1) if heads & VALUE else outputs.values).numpy()

    def estimates(self, observations: Float32Array, memory: Float32Array | None) -> dict[str, Float32Array]:
        """Returns are in the game's units. A class or an event has its chance, and an amount its size."""
        model, outputs, found = self._model, self._outputs(observations, BOTH, memory), {}
        if model.architecture.quantiles:
            found["quantiles"] = outputs.values.sort(dim=1).values * model.reward_scale
        if model.architecture.dueling:
            found["advantages"] = outputs.advantages * model.reward_scale
        sizes = [each.outputs for each in model.fields.auxiliary_heads]
        for each, scores in zip(model.fields.auxiliary_heads, outputs.predictions.split(sizes, dim=1), strict=True):
            amount = scores[:, 0].sign() * scores[:, 0].abs().expm1()
            found[each.name] = (
                scores.softmax(dim=1) if each.classes > 2 else scores[:, 0].sigmoid() if each.classes else amount
            )
        return {name: tensor.numpy() for name, tensor in found.items()}

    def _outputs(self, observations: Float32Array, heads: int, memory: Float32Array | None) -> Outputs:
        """Moves `memory` on by a step, in place."""
        memory = np.zeros((len(observations), self._model.memory_size), np.float32) if memory is None else memory
        threads_before, parts = torch.get_num_threads(), []
        torch.set_num_threads(self._threads)
        try:
            for first in range(0, max(len(observations), 1), self._rows):
                carried = torch.from_numpy(memory[first : first + self._rows])
                with torch.no_grad():
                    inputs = self._network.unpack(torch.tensor(observations[first : first + self._rows]), carried)
                    parts.append(self._network(inputs, heads))
                    carried.copy_(self._network.pack(inputs, parts[-1].state))
        finally:
            torch.set_num_threads(threads_before)
        return Outputs(*map(torch.cat, zip(*parts, strict=True)))
