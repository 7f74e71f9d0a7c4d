"""An encoder for each kind of field. Those of sets and graphs also give a vector for each row."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from playmill.backends.torch.layers import Attention, linear
from playmill.nn.fields import GraphField, InputField, SetField
from playmill.nn.settings import NetworkSettings

_GRID_WIDTHS = 4  # a grid's encoding is this many encoder widths
_SCORE_LIMIT = 10.0  # keeps the exponential finite, where the usual maximum would need another scatter


class GridEncoder(nn.Module):
    """Each convolution shrinks a large picture, and keeps the size of a small one."""

    def __init__(self, piece: InputField, settings: NetworkSettings) -> None:
        super().__init__()
        self._piece = piece
        channels, height, width = (piece.shape[2], *piece.shape[:2]) if piece.channels_last else piece.shape
        channels *= settings.frames
        layers: list[nn.Module] = []
        for outputs in settings.convolution:
            side = min(height, width)
            kernel, stride, padding = (8, 4, 2) if side >= 64 else (4, 2, 1) if side > 12 else (3, 1, 1)
            layers += [convolution := nn.Conv2d(channels, outputs, kernel, stride, padding), nn.ReLU()]
            nn.init.orthogonal_(convolution.weight, 2**0.5)
            channels, height, width = outputs, height // stride, width // stride
        self.width = _GRID_WIDTHS * settings.encoder_width
        self.layers = nn.Sequential(*layers, nn.Flatten(), linear(channels * height * width, self.width), nn.ReLU())

    def forward(self, frames: Tensor) -> Tensor:
        """From (samples, frames, numbers), already scaled."""
        grids = frames.unflatten(2, self._piece.shape)
        grids = grids.permute(0, 1, 4, 2, 3) if self._piece.channels_last else grids
        encoded: Tensor = self.layers(grids.flatten(1, 2))
        return encoded


def _pooled(rows: Tensor, present: Tensor) -> Tensor:
    """The mean and the maximum over the present rows, and how many they are."""
    there, count = present[:, :, None], present.sum(dim=1, keepdim=True).to(rows.dtype)
    largest = rows.masked_fill(~there, -1e4).amax(dim=1) * (count > 0)
    return torch.cat([(rows * there).sum(dim=1) / count.clamp(min=1), largest, count.log1p()], dim=1)


def _row_embedding(features: int, width: int) -> nn.Module:
    return nn.Sequential(linear(features + 1, width), nn.SiLU(), linear(width, width, 1.0))


def _padded(features: Tensor, present: Tensor) -> Tensor:
    """Whatever an absent row holds becomes zero. The flag makes up for rows without features."""
    there = present[:, :, None]
    return torch.cat([torch.where(there, features, 0.0), there.to(features.dtype)], dim=2)


class SetEncoder(nn.Module):
    def __init__(self, rows: SetField, settings: NetworkSettings) -> None:
        super().__init__()
        width = settings.encoder_width
        self.width, self.embed = 3 * width + 1, _row_embedding(rows.shape[1], width)
        self.summary = nn.Parameter(torch.randn(width))  # a row that is always there, even in an empty set
        self.layers = nn.ModuleList(Attention(width, settings.attention_heads) for _ in range(settings.set_layers))
        self.norm = nn.LayerNorm(width)

    def forward(self, features: Tensor, present: Tensor) -> tuple[Tensor, Tensor]:
        rows = self.embed(_padded(features, present))
        rows = torch.cat([self.summary.to(rows.dtype).expand(rows.shape[0], 1, -1), rows], dim=1)
        attended = torch.cat([torch.ones_like(present[:, :1]), present], dim=1)
        for layer in self.layers:
            rows = layer(rows, attended)
        rows = self.norm(rows)
        return torch.cat([rows[:, 0], _pooled(rows[:, 1:], present)], dim=1), rows[:, 1:]


def _at(nodes: Tensor, places: Tensor) -> Tensor:
    return nodes.gather(1, places[:, :, None].expand(-1, -1, nodes.shape[2]))


def _summed(messages: Tensor, places: Tensor, like: Tensor) -> Tensor:
    zeros = messages.new_zeros(like.shape[0], like.shape[1], messages.shape[2])
    return zeros.scatter_add(1, places[:, :, None].expand(-1, -1, messages.shape[2]), messages)


class _Messages(nn.Module):
    """One round: by attention (Brody and others, 2022) or by degree (Kipf and Welling, 2017).

    A node's own state takes part with a weight of 1, so that it can also count its neighbours.
    """

    def __init__(self, settings: NetworkSettings) -> None:
        super().__init__()
        width, self._heads = settings.encoder_width, settings.attention_heads
        self.norm, self.send, self.edge = nn.LayerNorm(width), linear(width, width, 1.0), linear(width, width, 1.0)
        self.update = nn.Sequential(linear(2 * width, width), nn.SiLU(), linear(width, width, 0.5))
        self._attends = settings.graph == "attention"
        if self._attends:
            self.receive, self.score = linear(width, width, 1.0), linear(width, self._heads, 1.0)

    def forward(self, nodes: Tensor, edges: Tensor, senders: Tensor, receivers: Tensor, usable: Tensor) -> Tensor:
        own, weights = self.norm(nodes), usable[:, :, None].float()
        messages = functional.silu(_at(self.send(own), senders) + self.edge(edges))
        if self._attends:
            scores = self.score(functional.silu(messages + _at(self.receive(own), receivers))).float()
            weights = weights * torch.exp(_SCORE_LIMIT * torch.tanh(scores / _SCORE_LIMIT))
            weights = weights / _at(1 + _summed(weights, receivers, nodes), receivers)
        else:
            scales = (1 + _summed(weights, receivers, nodes)).rsqrt()
            weights = weights * _at(scales, senders) * _at(scales, receivers)
        weighed = (messages.unflatten(2, (weights.shape[2], -1)) * weights[:, :, :, None]).flatten(2)
        updated: Tensor = nodes + self.update(torch.cat([own, _summed(weighed, receivers, nodes)], dim=2))
        return updated


class GraphEncoder(nn.Module):
    """Messages go both ways along each edge, and know which way."""

    def __init__(self, graph: GraphField, settings: NetworkSettings) -> None:
        super().__init__()
        width, self._nodes = settings.encoder_width, graph.nodes.shape[0]
        self.width = 2 * width + 1
        self.nodes, self.edges = (_row_embedding(rows.shape[1], width) for rows in (graph.nodes, graph.edges))
        self.types = nn.Embedding(graph.types.vocabulary if graph.types else 1, width)
        self.ways = nn.Parameter(torch.randn(2, width))
        self.layers = nn.ModuleList(_Messages(settings) for _ in range(settings.graph_layers))
        self.norm = nn.LayerNorm(width)

    def forward(
        self, nodes: Tensor, present: Tensor, edges: Tensor, linked: Tensor, ends: Tensor, types: Tensor
    ) -> tuple[Tensor, Tensor]:
        """An edge that is absent, or one of whose ends is, carries nothing."""
        first, second = (inside := ends.clamp(0, self._nodes - 1).long()).unbind(dim=2)
        usable = linked & (inside == ends).all(dim=2) & present.gather(1, first) & present.gather(1, second)
        edges = self.edges(_padded(edges, usable)) + self.types(types)
        edges = torch.cat([edges + self.ways[0], edges + self.ways[1]], dim=1)
        senders, receivers = torch.cat([first, second], dim=1), torch.cat([second, first], dim=1)
        nodes = self.nodes(_padded(nodes, present))
        for layer in self.layers:
            nodes = layer(nodes, edges, senders, receivers, torch.cat([usable, usable], dim=1))
        return _pooled(nodes := self.norm(nodes), present), nodes
