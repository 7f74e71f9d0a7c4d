"""From raw observations to one vector of features: normalising, an encoder for each field, and fusion."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from playmill.backends.torch.encoders import GraphEncoder, GridEncoder, SetEncoder
from playmill.backends.torch.layers import Attention, linear
from playmill.errors import InputError
from playmill.nn.fields import InputField, NetworkFields, SetField
from playmill.nn.preprocessor import InputTransform
from playmill.nn.settings import NetworkSettings


class Perceived(NamedTuple):
    features: Tensor
    rows: dict[str, tuple[Tensor, Tensor]]  # by set: a vector for each row, and which are present


class Scaler(nn.Module):
    """The encoder's statistics as tensors. They are saved with the encoder, and not as weights."""

    shift: Tensor
    gain: Tensor
    limit: Tensor
    projection: Tensor
    projected: Tensor

    def __init__(self, encoding: InputTransform) -> None:
        super().__init__()
        self.encoding = encoding
        for name in ("shift", "gain", "limit", "projection"):
            self.register_buffer(name, torch.tensor(getattr(encoding, name)), persistent=False)
        self.register_buffer("projected", torch.tensor(encoding.projected.nonzero()[0]), persistent=False)

    def refresh(self) -> None:
        for name in ("shift", "gain", "limit", "projection"):
            self.get_buffer(name).copy_(torch.from_numpy(getattr(self.encoding, name)))

    def forward(self, raw: Tensor, columns: slice | Tensor) -> Tensor:
        limit = self.limit[columns]
        return torch.minimum(
            torch.maximum((raw[..., columns] - self.shift[columns]) * self.gain[columns], -limit), limit
        )

    def grid(self, raw: Tensor, piece: InputField) -> Tensor:
        """A grid for a convolution. Most need only one product, which matters for large pictures."""
        assert piece.grid_scale is not None
        if self.encoding.standardized[piece.columns.start]:
            return self.forward(raw, piece.columns)
        return raw[..., piece.columns] * piece.grid_scale


def ids_of(frames: Tensor, piece: InputField) -> Tensor:
    return frames[..., piece.columns].long().clamp(0, piece.vocabulary - 1)


class Perception(nn.Module):
    """Its input is (samples, frames, numbers), the newest frame first. Sets and graphs are read from that alone."""

    def __init__(self, fields: NetworkFields, encoding: InputTransform, settings: NetworkSettings) -> None:
        super().__init__()
        self._fields, self._components = fields, encoding.projection.shape[1]
        self._flat = [piece for piece in fields.flat if not encoding.projected[piece.columns].any()]
        seen = {column for piece in fields.flat for column in range(piece.columns.start, piece.columns.stop)}
        if not seen.issuperset(encoding.projected.nonzero()[0].tolist()):
            raise InputError("pca would mix in a field that is hidden, or has an encoder of its own. Drop one of them.")
        embedded = [piece for piece in self._flat if piece.vocabulary and settings.embedding]
        self._embedded = {piece.name: index for index, piece in enumerate(embedded)}
        self.embeddings = nn.ModuleList(nn.Embedding(piece.vocabulary, settings.embedding) for piece in embedded)
        self.grids = nn.ModuleList(GridEncoder(piece, settings) for piece in fields.grids)
        self.sets = nn.ModuleList(SetEncoder(rows, settings) for rows in fields.sets)
        self.graphs = nn.ModuleList(GraphEncoder(graph, settings) for graph in fields.graphs)

        flat = [each.size * ((settings.embedding or each.vocabulary) if each.vocabulary else 1) for each in self._flat]
        widths = [settings.frames * width for width in [self._components, *flat] if width]
        widths += [encoder.width for encoder in (*self.grids, *self.sets, *self.graphs)]
        self.fusion = _Fusion(widths, settings) if settings.fusion == "attention" else None
        self.width = sum(widths) if self.fusion is None else len(widths) * settings.encoder_width

    def forward(self, frames: Tensor, scale: Scaler) -> Perceived:
        def rows_of(rows: SetField) -> tuple[Tensor, Tensor]:
            present = now[:, rows.present.columns] != 0
            features = scale(now, rows.features.columns).unflatten(1, rows.shape) if rows.features else None
            return now.new_zeros(*present.shape, 0) if features is None else features, present

        now, fields, rows = frames[:, 0], self._fields, {}
        parts = [(scale(frames, scale.projected) @ scale.projection).flatten(1)] if self._components else []
        parts += [self._flatten(frames, piece, scale).flatten(1) for piece in self._flat]
        parts += [encode(scale.grid(frames, each)) for encode, each in zip(self.grids, fields.grids, strict=True)]
        for encode, each in zip(self.sets, fields.sets, strict=True):
            features, present = rows_of(each)
            summary, by_row = encode(features, present)
            parts.append(summary)
            rows[each.name] = by_row, present
        for encode, graph in zip(self.graphs, fields.graphs, strict=True):
            (nodes, present), (edges, linked) = rows_of(graph.nodes), rows_of(graph.edges)
            types = ids_of(now, graph.types) if graph.types else torch.zeros_like(linked, dtype=torch.int64)
            summary, by_row = encode(
                nodes, present, edges, linked, now[:, graph.ends.columns].unflatten(1, (-1, 2)), types
            )
            parts.append(summary)
            rows[graph.nodes.name] = by_row, present
        return Perceived(torch.cat(parts, dim=1) if self.fusion is None else self.fusion(parts), rows)

    def _flatten(self, frames: Tensor, piece: InputField, scale: Scaler) -> Tensor:
        if not piece.vocabulary:
            return scale.forward(frames, piece.columns)
        if piece.name in self._embedded:
            embedded: Tensor = self.embeddings[self._embedded[piece.name]](ids_of(frames, piece))
            return embedded
        return (ids_of(frames, piece)[..., None] == torch.arange(piece.vocabulary, device=frames.device)).float()


class _Fusion(nn.Module):
    """Each field becomes one row, and the rows attend to one another."""

    def __init__(self, widths: list[int], settings: NetworkSettings) -> None:
        super().__init__()
        self.fields = nn.ModuleList(linear(width, settings.encoder_width, 1.0) for width in widths)
        self.labels = nn.Parameter(0.5 * torch.randn(len(widths), settings.encoder_width))
        self.attention = Attention(settings.encoder_width, settings.attention_heads)

    def forward(self, parts: list[Tensor]) -> Tensor:
        rows = torch.stack([project(part) for project, part in zip(self.fields, parts, strict=True)], dim=1)
        return self.attention.forward(rows + self.labels).flatten(1)
