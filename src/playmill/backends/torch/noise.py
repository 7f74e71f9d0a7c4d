"""Random draws in a user's module that can be repeated: dropout of any kind, and noise.

PPO's update must see the network that chose the action, or the probability ratio is far from 1 before any weight
has moved. So, as in `layers.Dropout`, what is drawn for a sample follows from its ticket.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode  # where PyTorch's manual, in "Extending PyTorch", has it

from playmill.backends.torch.layers import TICKETS
from playmill.errors import InputError

_aten = torch.ops.aten
_TINY = 2.0**-25  # keeps a uniform number above 0, where the normal quantile and the logarithm are infinite


def _bernoulli(uniform: Tensor, chances: Tensor, p: float | Tensor | None = None) -> Tensor:
    return uniform < (chances if p is None else p)


def _normal(uniform: Tensor, mean: float | Tensor = 0.0, std: float | Tensor = 1.0, *_size: Any) -> Tensor:
    standard: Tensor = torch.special.ndtri(uniform)
    return standard * std + mean


def _randint(uniform: Tensor, *arguments: Any) -> Tensor:
    *lows, high = (each for each in arguments if isinstance(each, int))
    low = lows[0] if lows else 0
    return (uniform * (high - low)).floor() + low


# For each random operator, its result as a function of uniform numbers and of its own positional arguments.
_QUANTILE_FUNCTIONS: dict[Any, Callable[..., Tensor]] = {
    _aten.bernoulli: _bernoulli,
    _aten.bernoulli_: lambda uniform, _, p=0.5: uniform < p,
    _aten.rand: lambda uniform, _: uniform,
    _aten.rand_like: lambda uniform, _: uniform,
    _aten.uniform_: lambda uniform, _, low=0.0, high=1.0: low + (high - low) * uniform,
    _aten.randn: lambda uniform, _: _normal(uniform),
    _aten.randn_like: lambda uniform, _: _normal(uniform),
    _aten.normal: _normal,
    _aten.normal_: lambda uniform, _, *moments: _normal(uniform, *moments),
    _aten.exponential_: lambda uniform, _, rate=1.0: -uniform.log() / rate,
    _aten.randint: _randint,
    _aten.randint_like: _randint,
}


class ReplacedDraws(TorchDispatchMode):
    """Inside `with`, PyTorch's random operators make their results from `uniform(shape)`, unless given a generator."""

    def __init__(self, uniform: Callable[[torch.Size], Tensor]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._uniform = uniform

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        operator = func.overloadpacket
        if operator is _aten.native_dropout and args[2] is not False:  # dropout on a GPU
            values, rate, _ = args
            kept = self._uniform(values.shape) < 1 - rate
            return values * kept / (1 - rate), kept
        if operator not in _QUANTILE_FUNCTIONS or kwargs.get("generator") is not None:
            return func(*args, **kwargs)
        is_in_place = operator.__name__.endswith("_")
        result = args[0] if is_in_place else func(*args, **kwargs)  # for its shape, type and device
        return result.copy_(_QUANTILE_FUNCTIONS[operator](self._uniform(result.shape), *args))


class TicketNoise:
    """Uniform numbers for the draws of one module. Those of a sample are a window on one long random pattern.

    `sample_axes` says for each draw of a forward pass, in order, along which axis it has the samples.
    """

    def __init__(self, sample_axes: Sequence[int], first_seed: int) -> None:
        self.sample_axes = sample_axes
        self._first_seed = first_seed
        self._windows: dict[tuple[int, int], Tensor] = {}

    def draws(self, tickets: Tensor) -> ReplacedDraws:
        """For one forward pass over the samples with these tickets."""
        remaining = enumerate(self.sample_axes, self._first_seed)

        def uniform(shape: torch.Size) -> Tensor:
            seed, axis = next(remaining, (0, len(shape)))
            if axis >= len(shape) or shape[axis] % len(tickets):
                raise InputError(
                    "Which random numbers your architecture draws depends on its input, so an update cannot repeat "
                    "them. Draw in every pass and for every sample, and choose afterwards."
                )
            others = (*shape[:axis], *shape[axis + 1 :])
            windows = self._windows_of(seed, math.prod(shape) // len(tickets), tickets.device)
            numbers = windows.index_select(0, tickets * seed % TICKETS)
            return numbers.view(shape[axis], *others).movedim(0, axis)

        return ReplacedDraws(uniform)

    def _windows_of(self, seed: int, size: int, device: torch.device) -> Tensor:
        if (seed, size) not in self._windows:
            pattern = torch.rand(size + TICKETS, generator=torch.Generator().manual_seed(seed))
            self._windows[seed, size] = pattern.clamp(min=_TINY).to(device).unfold(0, size, 1)
        return self._windows[seed, size]
