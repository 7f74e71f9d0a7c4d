"""Building blocks: dropout that can be repeated, a stack of layers, attention, and a gate."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from playmill.nn.settings import NetworkSettings

ACTIVATIONS = {"tanh": torch.tanh, "relu": torch.relu, "silu": functional.silu}

TICKETS = 65_521  # a prime, so that each layer can shuffle them by a product


def linear(inputs: int, outputs: int, gain: float = math.sqrt(2)) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.orthogonal_(layer.weight, gain)
    nn.init.zeros_(layer.bias)
    return layer


class Dice:
    """What a network's dropout layers share: a ticket for each sample, or None to drop nothing."""

    def __init__(self) -> None:
        self.tickets: Tensor | None = None
        self.layers = 0


class Dropout(nn.Module):
    """What is dropped follows from the sample's ticket, so an update sees the network that chose the action.

    With fresh masks, the probability ratio would be far from 1 before any weight had moved. A mask is a window on
    one long random pattern, which is also far cheaper than drawing it.
    """

    def __init__(self, rate: float, dice: Dice) -> None:
        super().__init__()
        dice.layers += 1
        self._rate, self._dice, self._number = rate, dice, dice.layers
        self._patterns: dict[object, Tensor] = {}

    def forward(self, values: Tensor) -> Tensor:
        if (tickets := self._dice.tickets) is None or not self._rate:
            return values
        size = values.numel() // len(tickets)
        if (key := (size, values.dtype, values.device)) not in self._patterns:
            kept = torch.rand(size + TICKETS, generator=torch.Generator().manual_seed(self._number)) >= self._rate
            self._patterns[key] = (kept / max(1 - self._rate, 1e-6)).to(values).unfold(0, size, 1)
        return values * self._patterns[key].index_select(0, tickets * self._number % TICKETS).view(values.shape)


class Trunk(nn.Module):
    """Hidden layers, named 0, 1 and so on, as the fused learner names them."""

    def __init__(self, inputs: int, widths: Sequence[int], settings: NetworkSettings, dice: Dice) -> None:
        super().__init__()
        sizes = [inputs, *widths]
        self.width, self._activate, self._depth = sizes[-1], ACTIVATIONS[settings.activation], len(widths)
        for index, width in enumerate(widths):
            self.add_module(str(index), linear(sizes[index], width))
        self.norms = nn.ModuleList(nn.LayerNorm(width) if settings.layer_norm else nn.Identity() for width in widths)
        self.drops = nn.ModuleList(Dropout(settings.dropout, dice) for _ in widths)
        pairs = zip(sizes[::2], sizes[2::2], strict=False) if settings.residual else ()
        self.skips = nn.ModuleList(
            nn.Identity() if first == last else linear(first, last, 1.0) for first, last in pairs
        )

    def forward(self, values: Tensor) -> Tensor:
        skipped = values
        for index, (norm, drop) in enumerate(zip(self.norms, self.drops, strict=True)):
            values = drop(self._activate(norm(self.get_submodule(str(index))(values))))
            if index % 2 and len(self.skips):
                values = skipped = values + self.skips[index // 2](skipped)
        return values


class Attention(nn.Module):
    """A transformer layer, normalised before each half. Without positions, it cannot see the rows' order."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self._heads = heads
        self.norm, self.mix, self.out = nn.LayerNorm(width), linear(width, 3 * width, 1.0), linear(width, width, 0.5)
        self.feed = nn.Sequential(
            nn.LayerNorm(width), linear(width, 2 * width), nn.SiLU(), linear(2 * width, width, 0.5)
        )

    def forward(self, rows: Tensor, present: Tensor | None = None) -> Tensor:
        """`rows` is (samples, rows, width). In `present`, at least one row of each sample is true."""
        queries, keys, values = self.mix(self.norm(rows)).unflatten(2, (3, self._heads, -1)).permute(2, 0, 3, 1, 4)
        scores = queries @ keys.transpose(2, 3) * queries.shape[3] ** -0.5
        if present is not None:
            scores = scores.masked_fill(~present[:, None, None, :], -torch.inf)
        rows = rows + self.out((scores.softmax(dim=3) @ values).transpose(1, 2).flatten(2))
        fed: Tensor = rows + self.feed(rows)
        return fed


class TimeGate(nn.Module):
    """Scales and shifts each feature by the share of time left. It starts close to doing nothing."""

    _URGENCIES = (2.0, 8.0, 32.0)  # finer and finer views of the last moments
    _WIDTH = 32

    def __init__(self, width: int) -> None:
        super().__init__()
        self.read, self.gate = linear(1 + len(self._URGENCIES), self._WIDTH, 4.0), linear(self._WIDTH, 2 * width, 0.3)

    def forward(self, features: Tensor, left: Tensor) -> Tensor:
        views = torch.stack([2 * left - 1, *(torch.exp(-rate * left) for rate in self._URGENCIES)], dim=1)
        scale, shift = self.gate(torch.tanh(self.read(views))).chunk(2, dim=1)
        gated: Tensor = features * 2 * torch.sigmoid(scale) + shift
        return gated
