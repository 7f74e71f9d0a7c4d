"""From raw observations to one feature vector: normalise each field, encode it, and fuse the encodings."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from playmill.backends.torch.encoders import GraphEncoder, GridEncoder, SetEncoder
from playmill.backends.torch.layers import TransformerLayer, orthogonal_linear
from playmill.errors import InputError
from playmill.nn.fields import InputField, NetworkFields, SetField
from playmill.nn.preprocessor import InputTransform
from playmill.nn.settings import NetworkSettings


class Features(NamedTuple):
    """A feature extractor's output."""

    vector: Tensor  # (batch, out_features)
    # For pointer heads, by the name of the set: its rows' encodings, (batch, rows, width), and mask, (batch, rows).
    sets: dict[str, tuple[Tensor, Tensor]]


class ObservationNormalizer(nn.Module):
    """A model's `InputTransform` as tensors. Checkpoints store the preprocessor, so these are not in the state_dict."""

    _STATISTICS = ("shift", "gain", "limit", "projection")

    shift: Tensor
    gain: Tensor
    limit: Tensor
    projection: Tensor
    projected_columns: Tensor

    def __init__(self, transform: InputTransform) -> None:
        super().__init__()
        self._transform = transform
        for name in self._STATISTICS:
            self.register_buffer(name, torch.tensor(getattr(transform, name)), persistent=False)
        self.register_buffer("projected_columns", torch.tensor(transform.projected.nonzero()[0]), persistent=False)

    def refresh(self) -> None:
        """Copy the transform's current statistics, which training updates in place."""
        for name in self._STATISTICS:
            self.get_buffer(name).copy_(torch.from_numpy(getattr(self._transform, name)))

    def forward(self, observations: Tensor, columns: slice | Tensor) -> Tensor:
        """Return some columns of (..., observation size), normalised and clipped."""
        limit = self.limit[columns]
        normalized = (observations[..., columns] - self.shift[columns]) * self.gain[columns]
        return torch.minimum(torch.maximum(normalized, -limit), limit)

    def grid(self, observations: Tensor, field: InputField) -> Tensor:
        """Return a grid field, normalised. Most grids need only one multiplication, which matters for large images."""
        assert field.grid_scale is not None
        if self._transform.standardized[field.columns.start]:
            return self.forward(observations, field.columns)
        return observations[..., field.columns] * field.grid_scale

    def principal_components(self, observations: Tensor) -> Tensor:
        """Return the PCA projection of (..., observation size), as (..., components)."""
        return self.forward(observations, self.projected_columns) @ self.projection


def read_ids(observations: Tensor, field: InputField) -> Tensor:
    """Return a field of ids from (..., observation size), as integers clamped to its vocabulary."""
    return observations[..., field.columns].long().clamp(0, field.vocabulary - 1)


class FeatureExtractor(nn.Module):
    """The built-in feature extractor, like `CombinedExtractor` in Stable-Baselines3.

    Flat fields and grids are read from all stacked frames, and sets and graphs from the newest frame alone.
    """

    def __init__(self, fields: NetworkFields, transform: InputTransform, settings: NetworkSettings) -> None:
        super().__init__()
        flat_columns = {column for field in fields.flat for column in range(field.columns.start, field.columns.stop)}
        if not flat_columns.issuperset(transform.projected.nonzero()[0].tolist()):
            raise InputError(
                "pca would include a field that is an auxiliary target or has its own encoder. Drop pca or the other "
                "setting."
            )
        self._fields = fields
        self._num_components = transform.projection.shape[1]
        self._flat_fields = [field for field in fields.flat if not transform.projected[field.columns].any()]
        embedded_fields = [field for field in self._flat_fields if field.vocabulary and settings.embedding]
        self._embedding_index = {field.name: index for index, field in enumerate(embedded_fields)}

        self.embeddings = nn.ModuleList(nn.Embedding(field.vocabulary, settings.embedding) for field in embedded_fields)
        self.grids = nn.ModuleList(GridEncoder(field, settings) for field in fields.grids)
        self.sets = nn.ModuleList(SetEncoder(field, settings) for field in fields.sets)
        self.graphs = nn.ModuleList(GraphEncoder(field, settings) for field in fields.graphs)

        # The size of each encoding, in the order in which `forward` makes them.
        flat_sizes = [self._num_components] if self._num_components else []
        for field in self._flat_fields:
            size_per_entry = (settings.embedding or field.vocabulary) if field.vocabulary else 1
            flat_sizes.append(field.size * size_per_entry)
        sizes = [settings.frames * size for size in flat_sizes]
        sizes += [encoder.out_features for encoder in (*self.grids, *self.sets, *self.graphs)]

        self.fusion = _AttentionFusion(sizes, settings) if settings.fusion == "attention" else None
        self.out_features = sum(sizes) if self.fusion is None else len(sizes) * settings.encoder_width

    def forward(self, frames: Tensor, normalizer: ObservationNormalizer) -> Features:
        """Return the features of raw observations, (batch, frames, observation size), with the newest frame first."""
        newest = frames[:, 0]
        encodings = []  # each (batch, size)
        sets = {}

        if self._num_components:
            encodings.append(normalizer.principal_components(frames).flatten(1))
        for field in self._flat_fields:
            encodings.append(self._encode_flat(frames, field, normalizer).flatten(1))
        for encoder, field in zip(self.grids, self._fields.grids, strict=True):
            encodings.append(encoder(normalizer.grid(frames, field)))

        for encoder, set_field in zip(self.sets, self._fields.sets, strict=True):
            features, present = _read_set(newest, set_field, normalizer)
            encoding, row_encodings = encoder(features, present)
            encodings.append(encoding)
            sets[set_field.name] = (row_encodings, present)

        for encoder, graph in zip(self.graphs, self._fields.graphs, strict=True):
            nodes, node_mask = _read_set(newest, graph.nodes, normalizer)
            edges, edge_mask = _read_set(newest, graph.edges, normalizer)
            endpoints = newest[:, graph.ends.columns].unflatten(1, (-1, 2))
            edge_types = (
                read_ids(newest, graph.types) if graph.types else torch.zeros_like(edge_mask, dtype=torch.int64)
            )
            encoding, node_encodings = encoder(nodes, node_mask, edges, edge_mask, endpoints, edge_types)
            encodings.append(encoding)
            sets[graph.nodes.name] = (node_encodings, node_mask)

        vector = torch.cat(encodings, dim=1) if self.fusion is None else self.fusion(encodings)
        return Features(vector, sets)

    def _encode_flat(self, frames: Tensor, field: InputField, normalizer: ObservationNormalizer) -> Tensor:
        """Return a field that has no encoder: numbers normalised, and ids embedded or one-hot."""
        if not field.vocabulary:
            return normalizer.forward(frames, field.columns)
        ids = read_ids(frames, field)
        if field.name in self._embedding_index:
            embedded: Tensor = self.embeddings[self._embedding_index[field.name]](ids)
            return embedded
        # One-hot. On a CPU, `functional.one_hot` would first make a pass to check the range.
        return (ids[..., None] == torch.arange(field.vocabulary, device=frames.device)).float()


def _read_set(observations: Tensor, field: SetField, normalizer: ObservationNormalizer) -> tuple[Tensor, Tensor]:
    """Return a set's normalised features, (batch, rows, features), and which rows are present, (batch, rows)."""
    present = observations[:, field.present.columns] != 0
    if field.features is None:
        return observations.new_zeros(*present.shape, 0), present
    return normalizer(observations, field.features.columns).unflatten(1, field.shape), present


class _AttentionFusion(nn.Module):
    """Fuses the fields' encodings by self-attention, with one token for each field."""

    def __init__(self, sizes: list[int], settings: NetworkSettings) -> None:
        super().__init__()
        width = settings.encoder_width
        self.fields = nn.ModuleList(orthogonal_linear(size, width, gain=1.0) for size in sizes)  # to the tokens
        self.labels = nn.Parameter(0.5 * torch.randn(len(sizes), width))  # learned position embeddings
        self.attention = TransformerLayer(width, settings.attention_heads)

    def forward(self, encodings: list[Tensor]) -> Tensor:
        """Map a (batch, size) for each field to (batch, fields × width)."""
        tokens = [projection(encoding) for projection, encoding in zip(self.fields, encodings, strict=True)]
        return self.attention.forward(torch.stack(tokens, dim=1) + self.labels).flatten(1)
