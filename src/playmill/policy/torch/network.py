"""The perceptron as a PyTorch module, from raw observations to policy outputs and values."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from playmill.policy.architecture import INPUT, LOG_STD, POLICY_HEAD, VALUE_HEAD
from playmill.policy.model import Model

_ACTIVATIONS = {"tanh": nn.Tanh, "relu": nn.ReLU, "silu": nn.SiLU}


class Perceptron(nn.Module):
    shift: Tensor
    gain: Tensor
    limit: Tensor
    projection: Tensor

    def __init__(self, model: Model) -> None:
        super().__init__()
        self._layers = model.layers
        self._blocks = list(model.observation)
        self._encoding = model.encoder.encoding
        self._projected = self._encoding.projected.nonzero()[0].tolist()
        self.activation = _ACTIVATIONS[model.architecture.activation]()
        # Sorted, because the order decides how the gradient's norm rounds, and a resumed run must round alike.
        self.tensors = {name: nn.Parameter(torch.tensor(model.weights[name])) for name in sorted(model.weights)}
        for name, tensor in self.tensors.items():
            self.register_parameter(name.replace(".", "_"), tensor)
        for name in ("shift", "gain", "limit", "projection"):
            self.register_buffer(name, torch.tensor(getattr(self._encoding, name)))

    @property
    def spread(self) -> Tensor:
        """The log of each real action's standard deviation."""
        return self.tensors[LOG_STD]

    def refresh_encoding(self) -> None:
        """Take up the encoder's present statistics."""
        self.shift.copy_(torch.from_numpy(self._encoding.shift))
        self.gain.copy_(torch.from_numpy(self._encoding.gain))
        self.projection.copy_(torch.from_numpy(self._encoding.projection))

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        outputs = {INPUT: self._encode(observations)}
        for layer in self._layers:
            weight, bias = self.tensors[f"{layer.name}.weight"], self.tensors[f"{layer.name}.bias"]
            sums = functional.linear(outputs[layer.source], weight, bias)
            outputs[layer.name] = sums if layer.is_head else self.activation(sums)
        return outputs[POLICY_HEAD], outputs[VALUE_HEAD][:, 0]

    def _encode(self, observations: Tensor) -> Tensor:
        numbers = torch.clamp((observations - self.shift) * self.gain, -self.limit, self.limit)
        if self._encoding.is_plain:
            return numbers
        pieces = [
            functional.one_hot(numbers[:, columns].long(), block.vocabulary).flatten(1).float()
            if block.vocabulary
            else numbers[:, columns]
            for block, columns in self._blocks
            if not self._encoding.projected[columns].any()
        ]
        return torch.cat([numbers[:, self._projected] @ self.projection, *pieces], dim=1)
