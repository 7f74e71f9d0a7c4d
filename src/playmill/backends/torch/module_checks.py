"""Tries a user's module on a few made-up samples, to find what it does in training mode.

PPO compares the probability of an action when it was chosen with that in the update, in another batch. So a
sample's features must follow from the sample, its ticket and the `state_dict` alone. A module for which they do not
is refused, with the layer that is to blame.
"""

import contextlib
import itertools
import random
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from playmill.backends.torch.network import Network
from playmill.backends.torch.noise import ReplacedDraws, TicketNoise
from playmill.backends.torch.user_module import OwnPerception, TrainingBehaviour, check_features
from playmill.errors import InputError
from playmill.nn.model import Model

_SAMPLES = 7
_SOME_ROWS = [5, 0, 6, 2, 3]  # fewer, and each in another place
_ALL_ROWS = list(range(_SAMPLES))
_TOLERANCE = 1e-3  # of a tensor's largest entry: rounding differs from one batch to another

_UNREPEATABLE = (
    "gives other outputs for the same input{when}. Draw random numbers only in training mode (pass "
    "training=self.training), one for each sample, with dropout, torch.rand, torch.randn or torch.bernoulli. "
    "For state from step to step, use --memory"
)


class _Draw(NamedTuple):
    layer: str
    shape: torch.Size


class _Pass(NamedTuple):
    features: Tensor
    outputs: list[tuple[str, Tensor]]  # of each layer, in the order in which they finished
    draws: list[_Draw]


def find_training_behaviour(model: Model, network: Network) -> TrainingBehaviour:
    """`network` is only evaluated. The trials in training mode are of a copy, on the same device."""
    device = network.log_std.device
    with torch.random.fork_rng([]):
        torch.rand(1)  # so that the copy's constructor draws other numbers than the network's did
        copy = Network.of(model).to(device)
    # From 0 to 2, a number can also pass for an id or a flag.
    shape = (_SAMPLES, model.architecture.frames, model.observation.size)
    frames = 2 * torch.rand(shape, generator=torch.Generator().manual_seed(0)).to(device)
    with torch.no_grad():
        trial = _Trial(copy, frames)
        trial.check_evaluation(_Trial(network, frames))
        behaviour = trial.find_behaviour()
        trial.check_training(behaviour)
    return behaviour


class _Trial:
    def __init__(self, network: Network, frames: Tensor) -> None:
        perception = network.perceptions[0]
        assert isinstance(perception, OwnPerception)
        self._perception = perception
        self._module: nn.Module = perception.module
        self._arrays = perception.arrays(frames, network.scale)
        self._device = frames.device
        self._weights = {name: tensor.clone() for name, tensor in self._module.state_dict().items()}
        self._evaluated = self._run(())

    def check_evaluation(self, original: "_Trial") -> None:
        buffers = self._buffers()
        fewer = self._run((), _SOME_ROWS)
        for name in _differing(buffers, self._buffers()):
            raise self._refusal(
                name.rpartition(".")[0],
                f"changes its buffer '{name}' in evaluation mode too. Change it only `if self.training`",
            )
        self._check_equal(self._evaluated, self._run(()), _UNREPEATABLE.format(when=" in evaluation mode"))
        self._check_independent(self._evaluated, fewer, (), None)
        self._check_equal(
            self._evaluated,
            original._evaluated,
            "differs each time that it is made, in something that its state_dict lacks, so no checkpoint could "
            "restore it. Keep that in a parameter or a persistent buffer",
        )

    def find_behaviour(self) -> TrainingBehaviour:
        layers = self._perception.trainable_layers
        stateful: frozenset[str] = frozenset()
        if self._changes_buffers(layers):
            stateful = frozenset(name for name in layers if self._changes_buffers([name]))
        playing = layers - stateful
        draws = self._run(playing, records=True).draws
        for name in sorted(stateful):
            if self._run([name], records=True).draws:
                raise self._refusal(
                    name,
                    "both changes buffers and draws random numbers in training mode. Move one of the two into a "
                    "module of its own",
                )
        fewer_draws = self._run(playing, _SOME_ROWS, records=True).draws
        self._module.load_state_dict(self._weights)
        self._check_equal(
            self._evaluated,
            self._run(()),
            "changes something in training mode that its state_dict lacks, so no checkpoint could hold it. Keep "
            "that in a persistent buffer",
        )
        smaller_shapes = itertools.chain((draw.shape for draw in fewer_draws), itertools.repeat(torch.Size()))
        axes = [self._sample_axis(draw, shape) for draw, shape in zip(draws, smaller_shapes, strict=False)]
        return TrainingBehaviour(stateful, tuple((draw.layer, axis) for draw, axis in zip(draws, axes, strict=True)))

    def check_training(self, behaviour: TrainingBehaviour) -> None:
        playing = self._perception.trainable_layers - behaviour.stateful_layers
        noise = TicketNoise([axis for _, axis in behaviour.draws], 1)
        first = self._run(playing, noise=noise)
        check_features(first.features, _SAMPLES)
        self._check_equal(first, self._run(playing, noise=noise), _UNREPEATABLE.format(when=" in training mode"))
        self._check_independent(first, self._run(playing, _SOME_ROWS, noise), playing, noise)

    def _changes_buffers(self, layers: Collection[str]) -> bool:
        buffers = self._buffers()
        self._run(layers, _SOME_ROWS)
        self._run(layers)
        return bool(_differing(buffers, self._buffers()))

    def _buffers(self) -> dict[str, Tensor]:
        return {name: buffer.clone() for name, buffer in self._module.named_buffers()}

    def _sample_axis(self, draw: _Draw, with_fewer_samples: torch.Size) -> int:
        for axis, size in enumerate(draw.shape):
            shrunk = (*draw.shape[:axis], size // _SAMPLES * len(_SOME_ROWS), *draw.shape[axis + 1 :])
            if size % _SAMPLES == 0 and shrunk == with_fewer_samples:
                return axis
        raise self._refusal(
            draw.layer,
            f"draws random numbers of the shape {tuple(draw.shape)} for {_SAMPLES} samples. An update can repeat only "
            "draws that have one axis for the samples, and as many numbers for each. Draw those, or remove the noise",
        )

    def _check_equal(self, first: _Pass, second: _Pass, fault: str) -> None:
        for (name, one), (_, other) in zip(first.outputs, second.outputs, strict=False):
            if _share_that_differs(one, other):
                raise self._refusal(name, fault)

    def _check_independent(
        self, whole: _Pass, fewer: _Pass, layers: Collection[str], noise: TicketNoise | None
    ) -> None:
        if not _share_that_differs(whole.features[_SOME_ROWS], fewer.features):
            return
        # With one sample replaced, a layer that keeps the samples apart changes only that share of its output.
        replaced = self._run(layers, [*_ALL_ROWS[:-1], 0], noise)
        pairs = zip(whole.outputs, replaced.outputs, strict=False)
        mixing = (name for (name, one), (_, other) in pairs if _share_that_differs(one, other) > 1.5 / _SAMPLES)
        raise self._refusal(
            next(mixing, ""),
            "gives outputs for a sample that depend on the rest of the batch. Keep the samples apart: use LayerNorm, "
            "or batch normalisation with running statistics, and give attention and recurrent layers batch_first=True",
        )

    def _run(
        self,
        layers: Collection[str],
        rows: list[int] = _ALL_ROWS,
        noise: TicketNoise | None = None,
        records: bool = False,
    ) -> _Pass:
        """A forward pass with `layers` in training mode. It draws from `noise`, or `records` what it would draw."""
        running = [""]
        outputs: list[tuple[str, Tensor]] = []
        recorded: list[_Draw] = []

        def record(shape: torch.Size) -> Tensor:
            recorded.append(_Draw(running[-1], shape))
            return torch.full(shape, 0.5, device=self._device)

        draws = ReplacedDraws(record) if records else None
        if noise is not None:
            draws = noise.draws(torch.tensor(rows, device=self._device))
        arrays = {name: array[rows] for name, array in self._arrays.items()}
        generators = _state_of_other_generators()
        with _traced(self._module, running, outputs):
            features = self._perception.run(arrays, layers, draws)
        if _state_of_other_generators() != generators:
            raise self._refusal(
                "", "draws from `random` or `numpy.random`, which an update cannot repeat. Draw with PyTorch"
            )
        if isinstance(features, Tensor):
            outputs.append(("", features))
        return _Pass(features, outputs, recorded)

    def _refusal(self, name: str, fault: str) -> InputError:
        kind = type(self._module.get_submodule(name)).__name__
        subject = f"The layer '{name}' ({kind}) of your architecture" if name else f"Your architecture {kind}"
        return InputError(f"{subject} {fault}.")


@contextlib.contextmanager
def _traced(module: nn.Module, running: list[str], outputs: list[tuple[str, Tensor]]) -> Iterator[None]:
    """Keeps the names of the layers that are `running`, the innermost last, and adds each one's output to `outputs`."""
    names = {layer: name for name, layer in module.named_modules()}

    def enter(layer: nn.Module, _inputs: Any) -> None:
        running.append(names[layer])

    def leave(layer: nn.Module, _inputs: Any, output: Any) -> None:
        running.pop()
        first = output[0] if isinstance(output, tuple) and output else output
        if isinstance(first, Tensor) and not first.is_nested:
            outputs.append((names[layer], first.clone()))

    with contextlib.ExitStack() as hooks:
        for layer in names:
            if not isinstance(layer, torch.jit.ScriptModule):  # it takes no hooks
                hooks.enter_context(layer.register_forward_pre_hook(enter))
                hooks.enter_context(layer.register_forward_hook(leave))
        yield


def _state_of_other_generators() -> object:
    _, key, *position = np.random.get_state()
    return random.getstate(), np.asarray(key).tobytes(), position


def _differing(before: dict[str, Tensor], after: dict[str, Tensor]) -> list[str]:
    """The names of the tensors that are new, or not exactly as they were."""
    return [
        name for name in after if name not in before or not before[name].nan_to_num().equal(after[name].nan_to_num())
    ]


def _share_that_differs(one: Tensor, other: Tensor) -> float:
    if one.shape != other.shape:
        return 1.0
    if not one.numel():
        return 0.0
    largest = one.nan_to_num(0, 0, 0).mul(1.0).abs().max().item()
    is_close = torch.isclose(one, other, rtol=0, atol=_TOLERANCE * largest, equal_nan=True)
    return float((~is_close).float().mean())
