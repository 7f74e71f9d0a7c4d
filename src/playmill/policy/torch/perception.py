"""From raw observations to one vector of features: normalising, an encoder for each field, and fusion."""

import inspect
from typing import NamedTuple

import torch
from torch import Tensor, nn

from playmill.errors import InputError, quote
from playmill.policy.encoding import Encoding
from playmill.policy.fields import Fields, Piece, Rows
from playmill.policy.settings import NetworkSettings
from playmill.policy.torch.encoders import GraphEncoder, GridEncoder, SetEncoder
from playmill.policy.torch.layers import Attention, Dice, Dropout, linear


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

    def __init__(self, encoding: Encoding) -> None:
        super().__init__()
        self.encoding = encoding
        for name in ("shift", "gain", "limit", "projection"):
            self.register_buffer(name, torch.tensor(getattr(encoding, name)), persistent=False)
        self.register_buffer("projected", torch.tensor(encoding.projected.nonzero()[0]), persistent=False)

    def refresh(self) -> None:
        for name in ("shift", "gain", "projection"):
            self.get_buffer(name).copy_(torch.from_numpy(getattr(self.encoding, name)))

    def forward(self, raw: Tensor, columns: slice | Tensor) -> Tensor:
        limit = self.limit[columns]
        return torch.minimum(
            torch.maximum((raw[..., columns] - self.shift[columns]) * self.gain[columns], -limit), limit
        )


def _ids(frames: Tensor, piece: Piece) -> Tensor:
    return frames[..., piece.columns].long().clamp(0, piece.vocabulary - 1)


class Perception(nn.Module):
    """Its input is (samples, frames, numbers), the newest frame first. Sets and graphs are read from that alone."""

    def __init__(self, fields: Fields, encoding: Encoding, settings: NetworkSettings) -> None:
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
        def rows_of(rows: Rows) -> tuple[Tensor, Tensor]:
            present = now[:, rows.present.columns] != 0
            features = scale(now, rows.features.columns).unflatten(1, rows.shape) if rows.features else None
            return now.new_zeros(*present.shape, 0) if features is None else features, present

        now, fields, rows = frames[:, 0], self._fields, {}
        parts = [(scale(frames, scale.projected) @ scale.projection).flatten(1)] if self._components else []
        parts += [self._flatten(frames, piece, scale).flatten(1) for piece in self._flat]
        parts += [encode(frames[..., each.columns]) for encode, each in zip(self.grids, fields.grids, strict=True)]
        for encode, each in zip(self.sets, fields.sets, strict=True):
            features, present = rows_of(each)
            summary, by_row = encode(features, present)
            parts.append(summary)
            rows[each.name] = by_row, present
        for encode, graph in zip(self.graphs, fields.graphs, strict=True):
            (nodes, present), (edges, linked) = rows_of(graph.nodes), rows_of(graph.edges)
            types = _ids(now, graph.types) if graph.types else torch.zeros_like(linked, dtype=torch.int64)
            summary, by_row = encode(
                nodes, present, edges, linked, now[:, graph.ends.columns].unflatten(1, (-1, 2)), types
            )
            parts.append(summary)
            rows[graph.nodes.name] = by_row, present
        return Perceived(torch.cat(parts, dim=1) if self.fusion is None else self.fusion(parts), rows)

    def _flatten(self, frames: Tensor, piece: Piece, scale: Scaler) -> Tensor:
        if not piece.vocabulary:
            return scale.forward(frames, piece.columns)
        if piece.name in self._embedded:
            embedded: Tensor = self.embeddings[self._embedded[piece.name]](_ids(frames, piece))
            return embedded
        return (_ids(frames, piece)[..., None] == torch.arange(piece.vocabulary, device=frames.device)).float()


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


class OwnPerception(nn.Module):
    """A user's module, from a dict of the fields to features. docs/networks.md has the contract."""

    def __init__(self, maker: type, fields: Fields, scale: Scaler, settings: NetworkSettings, dice: Dice) -> None:
        super().__init__()
        self._pieces, self._stacks = fields.shown, settings.frames > 1
        shapes = {piece.name: (settings.frames,) * self._stacks + piece.shape for piece in self._pieces}
        self.module = maker(shapes) if inspect.signature(maker).parameters.keys() - {"args", "kwargs"} else maker()
        if not isinstance(self.module, nn.Module):
            raise InputError(f"The architecture gave {quote(self.module)}, which is no torch.nn.Module.")
        for parent in list(self.module.eval().modules()):
            for name, child in parent.named_children():
                if isinstance(child, nn.Dropout):
                    setattr(parent, name, Dropout(child.p, dice))
        with torch.no_grad():
            features = self.forward(torch.zeros(2, settings.frames, len(scale.shift)), scale).features
        if not (isinstance(features, Tensor) and features.ndim == 2 and len(features) == 2):
            given = tuple(features.shape) if isinstance(features, Tensor) else quote(features)
            raise InputError(
                f"The architecture must give a tensor of (samples, features). For 2 samples it gave {given}."
            )
        self.width = features.shape[1]

    def forward(self, frames: Tensor, scale: Scaler) -> Perceived:
        frames = frames if self._stacks else frames[:, 0]
        arrays = {
            piece.name: (_ids(frames, piece) if piece.vocabulary else scale(frames, piece.columns)).unflatten(
                -1, piece.shape
            )
            for piece in self._pieces
        }
        return Perceived(self.module(arrays), {})
