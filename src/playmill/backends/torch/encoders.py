"""Encoders for grids, sets and graphs. Sets and graphs are padded to a fixed size, with a mask of the rows present."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from playmill.backends.torch.layers import RELU_GAIN, TransformerLayer, orthogonal_linear
from playmill.nn.fields import GraphField, InputField, SetField
from playmill.nn.settings import NetworkSettings

_GRID_WIDTH_FACTOR = 4  # a grid's encoding is this many times `encoder_width`
_MAX_POOL_PADDING = -1e4  # below any output of a LayerNorm, yet finite, so that an empty set can be zeroed by a product
_MAX_SCORE = 10.0  # a soft cap on attention scores; subtracting their maximum would need another scatter


class GridEncoder(nn.Module):
    """A CNN for an image or a grid. Stacked frames become further channels."""

    def __init__(self, field: InputField, settings: NetworkSettings) -> None:
        super().__init__()
        self._field = field
        if field.channels_last:
            height, width, channels = field.shape
        else:
            channels, height, width = field.shape
        channels *= settings.frames
        layers: list[nn.Module] = []
        for out_channels in settings.convolution:
            kernel_size, stride, padding = _convolution_shape(min(height, width))
            convolution = nn.Conv2d(channels, out_channels, kernel_size, stride, padding)
            nn.init.orthogonal_(convolution.weight, RELU_GAIN)
            layers += [convolution, nn.ReLU()]
            channels = out_channels
            height //= stride
            width //= stride
        self.out_features = _GRID_WIDTH_FACTOR * settings.encoder_width
        projection = orthogonal_linear(channels * height * width, self.out_features)
        self.layers = nn.Sequential(*layers, nn.Flatten(), projection, nn.ReLU())

    def forward(self, frames: Tensor) -> Tensor:
        """Map normalised, flat grids, (batch, frames, field size), to (batch, out_features)."""
        grids = frames.unflatten(2, self._field.shape)
        if self._field.channels_last:
            grids = grids.permute(0, 1, 4, 2, 3)
        encoding: Tensor = self.layers(grids.flatten(1, 2))  # from (batch, frames × channels, height, width)
        return encoding


def _convolution_shape(side: int) -> tuple[int, int, int]:
    """Return the kernel size, stride and padding that shrink a large image, and keep the size of a small one."""
    if side >= 64:
        return 8, 4, 2
    if side > 12:
        return 4, 2, 1
    return 3, 1, 1


class SetEncoder(nn.Module):
    """A transformer over the rows of a set. Its encoding is a CLS token's output together with the pooled rows."""

    def __init__(self, field: SetField, settings: NetworkSettings) -> None:
        super().__init__()
        width = settings.encoder_width
        self.out_features = width + _pooled_size(width)
        self.embed = _row_embedding(field, width)
        self.summary = nn.Parameter(torch.randn(width))  # the CLS token, which even an empty set can attend to
        self.layers = nn.ModuleList(
            TransformerLayer(width, settings.attention_heads) for _ in range(settings.set_layers)
        )
        self.norm = nn.LayerNorm(width)

    def forward(self, features: Tensor, present: Tensor) -> tuple[Tensor, Tensor]:
        """Return the set's encoding, (batch, out_features), and each row's, (batch, rows, width).

        `features` is (batch, rows, features), and `present` is (batch, rows).
        """
        rows = self.embed(_masked_features(features, present))
        cls_token = self.summary.to(rows.dtype).expand(rows.shape[0], 1, -1)
        tokens = torch.cat([cls_token, rows], dim=1)  # (batch, 1 + rows, width)
        mask = torch.cat([torch.ones_like(present[:, :1]), present], dim=1)
        for layer in self.layers:
            tokens = layer(tokens, mask)
        tokens = self.norm(tokens)
        encoding = torch.cat([tokens[:, 0], _masked_pool(tokens[:, 1:], present)], dim=1)
        return encoding, tokens[:, 1:]


class GraphEncoder(nn.Module):
    """A message-passing GNN. Each edge carries a message in both directions, with an embedding of the direction."""

    def __init__(self, field: GraphField, settings: NetworkSettings) -> None:
        super().__init__()
        width = settings.encoder_width
        self._max_nodes = field.nodes.shape[0]
        self.out_features = _pooled_size(width)
        self.nodes = _row_embedding(field.nodes, width)
        self.edges = _row_embedding(field.edges, width)
        self.types = nn.Embedding(field.types.vocabulary if field.types else 1, width)  # of edges
        self.ways = nn.Parameter(torch.randn(2, width))  # the direction embeddings: forward and reverse
        self.layers = nn.ModuleList(_MessagePassingLayer(settings) for _ in range(settings.graph_layers))
        self.norm = nn.LayerNorm(width)

    def forward(
        self, nodes: Tensor, node_mask: Tensor, edges: Tensor, edge_mask: Tensor, endpoints: Tensor, edge_types: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the graph's encoding, (batch, out_features), and each node's, (batch, nodes, width).

        Args:
            nodes: (batch, nodes, node features).
            node_mask: (batch, nodes), true for the nodes that are present.
            edges: (batch, edges, edge features).
            edge_mask: (batch, edges). An edge is also left out if an endpoint is absent or out of range.
            endpoints: (batch, edges, 2): the indices of each edge's source and target, as floats.
            edge_types: (batch, edges), as integers.
        """
        indices = endpoints.clamp(0, self._max_nodes - 1).long()
        sources, targets = indices.unbind(dim=2)
        is_in_range = (indices == endpoints).all(dim=2)
        edge_mask = edge_mask & is_in_range & node_mask.gather(1, sources) & node_mask.gather(1, targets)
        edges = self.edges(_masked_features(edges, edge_mask)) + self.types(edge_types)

        # Add the reverse edges.
        edges = torch.cat([edges + self.ways[0], edges + self.ways[1]], dim=1)  # (batch, 2 × edges, width)
        edge_mask = torch.cat([edge_mask, edge_mask], dim=1)
        senders = torch.cat([sources, targets], dim=1)
        receivers = torch.cat([targets, sources], dim=1)

        nodes = self.nodes(_masked_features(nodes, node_mask))
        for layer in self.layers:
            nodes = layer(nodes, edges, senders, receivers, edge_mask)
        nodes = self.norm(nodes)
        return _masked_pool(nodes, node_mask), nodes


class _MessagePassingLayer(nn.Module):
    """A residual GNN layer, weighted like GATv2 (Brody and others, 2022) or like a GCN (Kipf and Welling, 2017).

    A node counts with weight 1 in the normalisation of its incoming messages, so their sum also tells their number.
    """

    def __init__(self, settings: NetworkSettings) -> None:
        super().__init__()
        width = settings.encoder_width
        self._uses_attention = settings.graph == "attention"
        self.norm = nn.LayerNorm(width)
        self.send = orthogonal_linear(width, width, gain=1.0)  # the sender's part of a message
        self.edge = orthogonal_linear(width, width, gain=1.0)  # the edge's part
        self.update = nn.Sequential(
            orthogonal_linear(2 * width, width), nn.SiLU(), orthogonal_linear(width, width, gain=0.5)
        )
        if self._uses_attention:
            self.receive = orthogonal_linear(width, width, gain=1.0)  # the receiver's query
            self.score = orthogonal_linear(width, settings.attention_heads, gain=1.0)

    def forward(self, nodes: Tensor, edges: Tensor, senders: Tensor, receivers: Tensor, edge_mask: Tensor) -> Tensor:
        """Update nodes, (batch, nodes, width), along edges, (batch, edges, width). The rest are (batch, edges)."""
        num_nodes = nodes.shape[1]
        normed = self.norm(nodes)
        messages = functional.silu(_gather(self.send(normed), senders) + self.edge(edges))  # (batch, edges, width)

        weights = edge_mask[:, :, None].float()  # (batch, edges, 1), and with attention (batch, edges, heads)
        if self._uses_attention:
            # A softmax over each node's incoming edges.
            scores = self.score(functional.silu(messages + _gather(self.receive(normed), receivers))).float()
            weights = weights * torch.exp(_MAX_SCORE * torch.tanh(scores / _MAX_SCORE))
            weights = weights / _gather(1 + _scatter_sum(weights, receivers, num_nodes), receivers)
        else:
            inverse_sqrt_degree = (1 + _scatter_sum(weights, receivers, num_nodes)).rsqrt()
            weights = weights * _gather(inverse_sqrt_degree, senders) * _gather(inverse_sqrt_degree, receivers)

        by_head = messages.unflatten(2, (weights.shape[2], -1))  # (batch, edges, heads, head size)
        aggregated = _scatter_sum((by_head * weights[:, :, :, None]).flatten(2), receivers, num_nodes)
        updated: Tensor = nodes + self.update(torch.cat([normed, aggregated], dim=2))
        return updated


def _gather(nodes: Tensor, indices: Tensor) -> Tensor:
    """Look up (batch, nodes, width) at the node indices (batch, edges), giving (batch, edges, width)."""
    return nodes.gather(1, indices[:, :, None].expand(-1, -1, nodes.shape[2]))


def _scatter_sum(messages: Tensor, indices: Tensor, num_nodes: int) -> Tensor:
    """Sum (batch, edges, width) by the node indices (batch, edges), giving (batch, num_nodes, width)."""
    batch, _, width = messages.shape
    return messages.new_zeros(batch, num_nodes, width).scatter_add(
        1, indices[:, :, None].expand(-1, -1, width), messages
    )


def _row_embedding(field: SetField, width: int) -> nn.Module:
    """Return the MLP that embeds each row of `_masked_features`."""
    _, num_features = field.shape
    return nn.Sequential(
        orthogonal_linear(num_features + 1, width), nn.SiLU(), orthogonal_linear(width, width, gain=1.0)
    )


def _masked_features(features: Tensor, present: Tensor) -> Tensor:
    """Zero the absent rows, and append the mask as a feature, so that a row with no features still has an input."""
    mask = present[:, :, None]
    return torch.cat([torch.where(mask, features, 0.0), mask.to(features.dtype)], dim=2)


def _pooled_size(width: int) -> int:
    return 2 * width + 1


def _masked_pool(rows: Tensor, present: Tensor) -> Tensor:
    """Return the mean and the maximum of the present rows, and log(1 + their number), as (batch, 2 × width + 1)."""
    mask = present[:, :, None]
    count = present.sum(dim=1, keepdim=True).to(rows.dtype)
    maximum = rows.masked_fill(~mask, _MAX_POOL_PADDING).amax(dim=1) * (count > 0)
    mean = (rows * mask).sum(dim=1) / count.clamp(min=1)
    return torch.cat([mean, maximum, count.log1p()], dim=1)
