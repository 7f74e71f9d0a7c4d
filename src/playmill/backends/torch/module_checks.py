"""Runs a user's module on a few synthetic samples, to check that PPO can train it and to see what train mode does.

PPO compares an action's probability when it was chosen with its probability in the update, in another batch. So a
sample's features must depend only on the sample, its noise seed and the `state_dict`. If they depend on anything else,
the module is refused with an `InputError` that names the layer at fault.

A layer here is any submodule, named as in `named_modules`, where "" is the module itself.
"""

import contextlib
import random
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from playmill.backends.torch.actor_critic import ActorCritic
from playmill.backends.torch.noise import InverseTransformMode, SeededNoise
from playmill.backends.torch.user_module import RandomDraw, TrainModeBehavior, check_features
from playmill.errors import InputError
from playmill.nn.model import Model

_BATCH_SIZE = 7
_ALL_ROWS = list(range(_BATCH_SIZE))
_SUBSET_ROWS = [5, 0, 6, 2, 3]  # a smaller batch, in which every sample has another position
_TOLERANCE = 1e-3  # relative to a tensor's largest entry, since rounding differs from one batch to another

_NOT_REPEATABLE = (
    "gives different outputs for the same input in {mode} mode. Draw random numbers only in training mode (pass "
    "training=self.training), one for each sample, with dropout, torch.rand, torch.randn or torch.bernoulli. "
    "For state from step to step, use --memory"
)


class _RecordedDraw(NamedTuple):
    layer: str
    shape: torch.Size


class _ForwardTrace(NamedTuple):
    """What one forward pass did."""

    features: Tensor
    layer_outputs: list[tuple[str, Tensor]]  # with each layer's name, in the order in which the layers returned
    draws: list[_RecordedDraw]


def check_user_module(model: Model, network: ActorCritic) -> TrainModeBehavior:
    """Return what the user's module in `network` does in train mode, or raise an `InputError` if PPO cannot train it.

    `network` runs only in eval mode, and is not changed. The other checks use a copy on the same device.
    """
    device = network.log_std.device
    with torch.random.fork_rng([]):
        torch.rand(1)  # so that the copy's constructor draws other numbers than the network's did
        copy = ActorCritic.from_model(model).to(device)
    # A number from 0 to 2 can also pass for an id or a flag.
    shape = (_BATCH_SIZE, model.architecture.frames, model.observation.size)
    frames = 2 * torch.rand(shape, generator=torch.Generator().manual_seed(0)).to(device)
    with torch.no_grad():
        checker = _ModuleChecker(copy, frames)
        checker.check_eval_mode(original=_ModuleChecker(network, frames).eval_trace)
        behavior = checker.find_behavior()
        checker.check_train_mode(behavior)
    return behavior


class _ModuleChecker:
    """Runs one instance of the user's module on one batch, in several ways, and compares the results."""

    def __init__(self, network: ActorCritic, frames: Tensor) -> None:
        self._extractor = network.user_extractors[0]
        self._module: nn.Module = self._extractor.module
        self._input = self._extractor.module_input(frames, network.normalizer)
        self._device = frames.device
        self._initial_state = {name: tensor.clone() for name, tensor in self._module.state_dict().items()}
        self.eval_trace = self._trace()

    def check_eval_mode(self, original: _ForwardTrace) -> None:
        """Check that eval mode is a pure function of each sample. `original` is another instance's `eval_trace`."""
        buffers = self._copy_buffers()
        subset = self._trace(rows=_SUBSET_ROWS)
        changed = self._changed_buffers(buffers)
        if changed:
            raise self._error(
                changed[0].rpartition(".")[0],
                f"changes its buffer '{changed[0]}' in evaluation mode too. Change it only `if self.training`",
            )
        self._check_equal(self.eval_trace, self._trace(), _NOT_REPEATABLE.format(mode="evaluation"))
        self._check_samples_independent(self.eval_trace, subset, train_layers=(), noise=None)
        self._check_equal(
            self.eval_trace,
            original,
            "differs each time that it is made, in something that its state_dict lacks, so no checkpoint could "
            "restore it. Keep that in a parameter or a persistent buffer",
        )

    def find_behavior(self) -> TrainModeBehavior:
        """Find which layers change buffers in train mode, and which random draws the others make."""
        layers = self._extractor.unfrozen_layers
        stateful: frozenset[str] = frozenset()
        if self._changes_buffers(layers):
            stateful = frozenset(name for name in layers if self._changes_buffers([name]))
        stateless = layers - stateful
        draws = self._trace(stateless, record_draws=True).draws
        for name in sorted(stateful):
            if self._trace([name], record_draws=True).draws:
                raise self._error(
                    name,
                    "both changes buffers and draws random numbers in training mode. Move one of the two into a "
                    "module of its own",
                )
        subset_draws = self._trace(stateless, _SUBSET_ROWS, record_draws=True).draws

        self._module.load_state_dict(self._initial_state)
        self._check_equal(
            self.eval_trace,
            self._trace(),
            "changes something in training mode that its state_dict lacks, so no checkpoint could hold it. Keep "
            "that in a persistent buffer",
        )

        found = []
        for index, draw in enumerate(draws):
            subset_shape = subset_draws[index].shape if index < len(subset_draws) else None
            found.append(RandomDraw(draw.layer, self._find_batch_axis(draw, subset_shape)))
        return TrainModeBehavior(stateful, tuple(found))

    def check_train_mode(self, behavior: TrainModeBehavior) -> None:
        """Check that, with seeded noise, train mode is a pure function of each sample and its seed."""
        stateless = self._extractor.unfrozen_layers - behavior.stateful_layers
        noise = SeededNoise([draw.batch_axis for draw in behavior.draws], first_stream=1)
        trace = self._trace(stateless, noise=noise)
        check_features(trace.features, _BATCH_SIZE)
        self._check_equal(trace, self._trace(stateless, noise=noise), _NOT_REPEATABLE.format(mode="training"))
        self._check_samples_independent(trace, self._trace(stateless, _SUBSET_ROWS, noise), stateless, noise)

    def _copy_buffers(self) -> dict[str, Tensor]:
        return {name: buffer.clone() for name, buffer in self._module.named_buffers()}

    def _changed_buffers(self, before: dict[str, Tensor]) -> list[str]:
        """Return the names of the buffers that are new, or not exactly as they were."""
        return [
            name
            for name, buffer in self._module.named_buffers()
            if name not in before or not before[name].nan_to_num().equal(buffer.nan_to_num())
        ]

    def _changes_buffers(self, train_layers: Collection[str]) -> bool:
        """Return whether any buffer changes when these layers run in train mode."""
        buffers = self._copy_buffers()
        self._trace(train_layers, _SUBSET_ROWS)
        self._trace(train_layers)
        return bool(self._changed_buffers(buffers))

    def _find_batch_axis(self, draw: _RecordedDraw, subset_shape: torch.Size | None) -> int:
        """Return the axis of a draw that shrinks in proportion to the batch. It may hold several entries a sample."""
        for axis, size in enumerate(draw.shape):
            expected = (*draw.shape[:axis], size // _BATCH_SIZE * len(_SUBSET_ROWS), *draw.shape[axis + 1 :])
            if size % _BATCH_SIZE == 0 and expected == subset_shape:
                return axis
        raise self._error(
            draw.layer,
            f"draws random numbers of the shape {tuple(draw.shape)} for {_BATCH_SIZE} samples. An update can repeat "
            "only draws that have a batch axis, with equally many numbers for each sample. Draw those, or remove the "
            "noise",
        )

    def _check_equal(self, first: _ForwardTrace, second: _ForwardTrace, problem: str) -> None:
        """Raise an `InputError` with this problem for the first layer whose output differs between two passes."""
        for (name, one), (_, other) in zip(first.layer_outputs, second.layer_outputs, strict=False):
            if _fraction_different(one, other) > 0:
                raise self._error(name, problem)

    def _check_samples_independent(
        self, whole: _ForwardTrace, subset: _ForwardTrace, train_layers: Collection[str], noise: SeededNoise | None
    ) -> None:
        """Raise an `InputError` if samples have other features in the subset than in the whole batch."""
        if _fraction_different(whole.features[_SUBSET_ROWS], subset.features) == 0:
            return
        # To find the layer, replace one sample. A layer that keeps samples apart changes only that sample's outputs.
        replaced = self._trace(train_layers, [*_ALL_ROWS[:-1], 0], noise)
        culprit = ""
        for (name, one), (_, other) in zip(whole.layer_outputs, replaced.layer_outputs, strict=False):
            if _fraction_different(one, other) > 1.5 / _BATCH_SIZE:
                culprit = name
                break
        raise self._error(
            culprit,
            "gives outputs for a sample that depend on the rest of the batch. Keep the samples apart: use LayerNorm, "
            "or batch normalisation with running statistics, and give attention and recurrent layers batch_first=True",
        )

    def _trace(
        self,
        train_layers: Collection[str] = (),
        rows: list[int] = _ALL_ROWS,
        noise: SeededNoise | None = None,
        record_draws: bool = False,
    ) -> _ForwardTrace:
        """Run a forward pass.

        Args:
            train_layers: The layers to put in train mode.
            rows: The samples that make up the batch. Their numbers are also their noise seeds.
            noise: What to take random numbers from, in place of PyTorch's generator.
            record_draws: Whether to list the random draws, and give them constants.
        """
        call_stack = [""]
        layer_outputs: list[tuple[str, Tensor]] = []
        draws: list[_RecordedDraw] = []

        def record(shape: torch.Size) -> Tensor:
            draws.append(_RecordedDraw(call_stack[-1], shape))
            return torch.full(shape, 0.5, device=self._device)

        noise_mode = None
        if noise is not None:
            noise_mode = noise.mode(torch.tensor(rows, device=self._device))
        elif record_draws:
            noise_mode = InverseTransformMode(record)

        fields = {name: tensor[rows] for name, tensor in self._input.items()}
        rng_states = _python_and_numpy_rng_states()
        with _forward_hooks(self._module, call_stack, layer_outputs):
            features = self._extractor.run_module(fields, train_layers, noise_mode)
        if _python_and_numpy_rng_states() != rng_states:
            raise self._error(
                "", "draws from `random` or `numpy.random`, which an update cannot repeat. Draw with PyTorch"
            )
        if isinstance(features, Tensor):
            layer_outputs.append(("", features))
        return _ForwardTrace(features, layer_outputs, draws)

    def _error(self, layer: str, problem: str) -> InputError:
        class_name = type(self._module.get_submodule(layer)).__name__
        subject = (
            f"The layer '{layer}' ({class_name}) of your architecture" if layer else f"Your architecture {class_name}"
        )
        return InputError(f"{subject} {problem}.")


@contextlib.contextmanager
def _forward_hooks(module: nn.Module, call_stack: list[str], outputs: list[tuple[str, Tensor]]) -> Iterator[None]:
    """Keep the names of the running layers in `call_stack`, and append each layer's name and output to `outputs`."""
    names = {layer: name for name, layer in module.named_modules()}

    def before(layer: nn.Module, _inputs: Any) -> None:
        call_stack.append(names[layer])

    def after(layer: nn.Module, _inputs: Any, output: Any) -> None:
        call_stack.pop()
        first = output[0] if isinstance(output, tuple) and output else output
        if isinstance(first, Tensor) and not first.is_nested:
            outputs.append((names[layer], first.clone()))

    with contextlib.ExitStack() as hooks:
        for layer in names:
            if not isinstance(layer, torch.jit.ScriptModule):  # it takes no hooks
                hooks.enter_context(layer.register_forward_pre_hook(before))
                hooks.enter_context(layer.register_forward_hook(after))
        yield


def _python_and_numpy_rng_states() -> object:
    """Return the states of the global generators of `random` and NumPy, in a form that can be compared."""
    _, key, *position = np.random.get_state()
    return random.getstate(), np.asarray(key).tobytes(), position


def _fraction_different(one: Tensor, other: Tensor) -> float:
    """Return the fraction of entries that differ by more than rounding. Tensors of different shapes differ in all."""
    if one.shape != other.shape:
        return 1.0
    if not one.numel():
        return 0.0
    largest = one.nan_to_num(0, 0, 0).mul(1.0).abs().max().item()  # the product turns booleans and integers to floats
    is_close = torch.isclose(one, other, rtol=0, atol=_TOLERANCE * largest, equal_nan=True)
    return float((~is_close).float().mean())
