"""A user's module in the place of the encoders, and the modes in which its layers run."""

import collections
import contextlib
from collections.abc import Collection
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from playmill.backends.torch.layers import Dice, Dropout
from playmill.backends.torch.noise import TicketNoise
from playmill.backends.torch.perception import Perceived, Scaler, ids_of
from playmill.errors import InputError, quote
from playmill.nn.fields import NetworkFields
from playmill.nn.settings import NetworkSettings
from playmill.utils.signatures import signature_of

_STORABLE_TYPES = {
    *(torch.float16, torch.float32, torch.float64, torch.complex64),
    *(torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64),
}


class TrainingBehaviour(NamedTuple):
    """What a module does in training mode, as `module_checks` finds it."""

    stateful_layers: frozenset[str]  # the names of those that change buffers, as batch normalisation does
    draws: tuple[tuple[str, int], ...]  # for each random draw of a pass: its layer, and the axis of the samples


class OwnPerception(nn.Module):
    """A user's module, from a dict of the fields to features. docs/networks.md has the contract.

    It runs in evaluation mode, except on samples with tickets after `allow_training`. Even then its stateful layers
    stay in evaluation mode, so that playing and the update see one network; only `update_buffers` moves them.
    """

    def __init__(
        self, maker: type, fields: NetworkFields, scale: Scaler, settings: NetworkSettings, dice: Dice
    ) -> None:
        super().__init__()
        self._pieces = fields.visible
        self._stacks = settings.frames > 1
        self._dice = dice
        shapes = {piece.name: (settings.frames,) * self._stacks + piece.shape for piece in self._pieces}
        self.module = maker(shapes) if signature_of(maker).parameters.keys() - {"args", "kwargs"} else maker()
        if not isinstance(self.module, nn.Module):
            raise InputError(f"The architecture gave {quote(self.module)}, which is no torch.nn.Module.")
        # A layer that the constructor put in evaluation mode, such as a pretrained one, stays there.
        self.trainable_layers = frozenset(name for name, layer in self.module.named_modules() if layer.training)
        self.stateful_layers: frozenset[str] = frozenset()
        self._playing_layers: frozenset[str] = frozenset()
        self._noise = TicketNoise((), 0)
        self._layers_in_training: Collection[str] | None = None

        with torch.no_grad():
            features = self.forward(torch.zeros(2, settings.frames, len(scale.shift)), scale).features
        check_features(features, 2)
        self.width = features.shape[1]
        self._check_storable()

    def _check_storable(self) -> None:
        for name, value in self.module.state_dict().items():
            if not isinstance(value, Tensor) or value.dtype not in _STORABLE_TYPES or value.layout != torch.strided:
                raise InputError(
                    f"A checkpoint cannot hold '{name}' of your architecture. Keep it in a dense buffer of float32, "
                    "whole numbers or flags."
                )

    def allow_training(self, behaviour: TrainingBehaviour) -> None:
        self.stateful_layers = behaviour.stateful_layers
        self._playing_layers = self.trainable_layers - behaviour.stateful_layers
        counts = collections.Counter(name for name, _ in behaviour.draws)
        sample_axes = []
        for name, axis in behaviour.draws:
            layer = self.module.get_submodule(name)
            if type(layer) is nn.Dropout and axis == 0 and counts[name] == 1:
                # The usual case. It does without `TicketNoise`, which slows every operation of the module.
                layer.forward = Dropout(layer.p, self._dice).forward  # type: ignore[assignment]
            else:
                sample_axes.append(axis)
        self._noise = TicketNoise(sample_axes, self._dice.layers + 1)
        self._dice.layers += len(sample_axes)

    def forward(self, frames: Tensor, scale: Scaler) -> Perceived:
        tickets = self._dice.tickets
        if tickets is None:
            return Perceived(self.run(self.arrays(frames, scale), ()), {})
        return Perceived(self.run(self.arrays(frames, scale), self._playing_layers, self._draws(tickets)), {})

    def update_buffers(self, frames: Tensor, scale: Scaler, tickets: Tensor, batches_before: int) -> None:
        """One forward pass with the stateful layers in training mode too, after about `batches_before` in this run.

        Running statistics become the mean over all batches, like those of the observations. With the usual momentum
        they would follow the states that the policy visits, and so undo it, until even easy games are not learned.
        """
        for name in self.stateful_layers:
            layer: Any = self.module.get_submodule(name)
            if getattr(layer, "track_running_stats", False):
                layer.momentum = 1 / (1 + max(batches_before, int(layer.num_batches_tracked)))
        self._dice.tickets = tickets
        self.run(self.arrays(frames, scale), self.trainable_layers, self._draws(tickets))
        self._dice.tickets = None
        self._set_modes(())

    def arrays(self, frames: Tensor, scale: Scaler) -> dict[str, Tensor]:
        """The module's input, from raw observations of (samples, frames, numbers)."""
        frames = frames if self._stacks else frames[:, 0]
        arrays = {}
        for piece in self._pieces:
            flat = ids_of(frames, piece) if piece.vocabulary else scale(frames, piece.columns)
            arrays[piece.name] = flat.unflatten(-1, piece.shape)
        return arrays

    def run(
        self,
        arrays: dict[str, Tensor],
        layers_in_training: Collection[str],
        draws: contextlib.AbstractContextManager[Any] | None = None,
    ) -> Any:
        """The module's output, with the named layers in training mode and the others in evaluation mode."""
        self._set_modes(layers_in_training)
        if draws is None:
            return self.module(arrays)
        with sdpa_kernel(SDPBackend.MATH), draws:  # a GPU's fused attention would draw its dropout out of sight
            return self.module(arrays)

    def _draws(self, tickets: Tensor) -> contextlib.AbstractContextManager[Any] | None:
        return self._noise.draws(tickets) if self._noise.sample_axes else None

    def _set_modes(self, layers_in_training: Collection[str]) -> None:
        if layers_in_training == self._layers_in_training:
            return
        self._layers_in_training = layers_in_training
        self.module.train(bool(layers_in_training))  # the user may have overridden it
        for name, layer in self.module.named_modules():
            if name not in layers_in_training:
                layer.training = False


def check_features(features: object, samples: int) -> None:
    if not (isinstance(features, Tensor) and features.ndim == 2 and len(features) == samples):
        given = tuple(features.shape) if isinstance(features, Tensor) else quote(features)
        raise InputError(
            f"The architecture must give a tensor of (samples, features). For {samples} samples it gave {given}."
        )
