"""From an observation's fields to one feature vector: an encoder for each field, and the fusion of their encodings.

Flat fields and grids are read from all stacked frames, and sets and graphs from the newest frame alone.
"""

import itertools
from typing import NamedTuple

from playmill.errors import InputError
from playmill.nn.fields import GraphField, InputField, NetworkFields, SetField
from playmill.nn.graph import Op
from playmill.nn.input_ops import (
    CenteredInput,
    EdgeMask,
    Embedding,
    Endpoints,
    FlatInput,
    GridInput,
    PrincipalComponents,
    RowMask,
    SetInput,
)
from playmill.nn.layers import concat, transformer_layer
from playmill.nn.ops import (
    Activate,
    Add,
    Aggregate,
    AsGrid,
    Concat,
    Conv,
    Flatten,
    Gather,
    LayerNorm,
    Learned,
    Linear,
    Pool,
    Rows,
)
from playmill.nn.preprocessor import InputTransform
from playmill.nn.settings import NetworkSettings

_MAX_SMALL_SIDE = 12  # convolutions keep the size of a grid with no longer a side
_GRID_WIDTH_FACTOR = 4  # a grid's encoding is this many times `encoder_width`
_ROW_ID_STD = 0.1  # small, so that a row with a seldom seen id is judged by its features


class EncodedRows(NamedTuple):
    """The encodings of a set's rows or a graph's nodes, which pointer heads choose among."""

    rows: Op
    mask: Op


class Features(NamedTuple):
    """What the encoders make of an observation."""

    vector: Op
    sets: dict[str, EncodedRows]  # by the name of the set


def encode_observation(
    name: str, fields: NetworkFields, transform: InputTransform, settings: NetworkSettings
) -> Features:
    """Return the features of all fields, like `CombinedExtractor` in Stable-Baselines3."""
    encodings = _flat_encodings(name, fields, transform, settings)
    sets = {}
    for index, grid in enumerate(fields.grids):
        encodings.append(_encode_grid(f"{name}.grids.{index}", grid, settings))
    for index, field in enumerate(fields.sets):
        encode = _pool_set if settings.set_encoder == "pooling" else _attend_to_set
        encoding, sets[field.name] = encode(f"{name}.sets.{index}", field, settings)
        encodings.append(encoding)
    for index, graph in enumerate(fields.graphs):
        encoding, sets[graph.nodes.name] = _encode_graph(f"{name}.graphs.{index}", graph, settings)
        encodings.append(encoding)

    if settings.fusion == "attention":
        return Features(_fuse_by_attention(f"{name}.fusion", encodings, settings), sets)
    return Features(concat(encodings), sets)


def _flat_encodings(name: str, fields: NetworkFields, transform: InputTransform, settings: NetworkSettings) -> list[Op]:
    """Return any principal components, and then the other fields that have no encoder."""
    if sum(transform.projected[field.columns].sum() for field in fields.flat) < transform.projected.sum():
        raise InputError(
            "pca would include a field that is an auxiliary target or has its own encoder. Drop pca or the other "
            "setting."
        )
    num_components = transform.projection.shape[1]
    encodings: list[Op] = [PrincipalComponents(num_components, settings.frames)] if num_components else []

    unprojected = [field for field in fields.flat if not transform.projected[field.columns].any()]
    embedding_names = (f"{name}.embeddings.{index}" for index in itertools.count())
    for is_embedded, run in itertools.groupby(unprojected, lambda field: bool(field.vocabulary and settings.embedding)):
        if is_embedded:
            encodings += [Embedding(next(embedding_names), field, settings.embedding, settings.frames) for field in run]
        elif settings.fusion == "attention":  # each field is a token
            encodings += [FlatInput([field], settings.frames) for field in run]
        else:
            encodings.append(FlatInput(list(run), settings.frames))
    return encodings


def _fuse_by_attention(name: str, encodings: list[Op], settings: NetworkSettings) -> Op:
    """Return self-attention over one token for each encoding, with learned position embeddings."""
    width = settings.encoder_width
    projected: list[Op] = [Linear(f"{name}.fields.{index}", x, width, gain=1.0) for index, x in enumerate(encodings)]
    positions = Learned(f"{name}.labels", (len(encodings), width), initial_std=0.5)
    tokens = Add(Concat(projected, "rows"), positions)
    return Flatten(transformer_layer(f"{name}.attention", tokens, settings.attention_heads))


def _encode_grid(name: str, field: InputField, settings: NetworkSettings) -> Op:
    """Return a CNN. Its layers are numbered as in an `nn.Sequential` that also holds the ReLUs and the flattening."""
    x: Op = GridInput(field, settings.frames)
    if settings.center_channel is not None:
        centered = CenteredInput(field, settings.frames, settings.center_channel)
        if not settings.convolution:
            return centered
        x = AsGrid(centered, *x.shape[:2])
    for index, channels in enumerate(settings.convolution):
        kernel_size, stride, padding = _convolution_shape(min(x.shape[:2]))
        x = Activate(Conv(f"{name}.layers.{2 * index}", x, channels, kernel_size, stride, padding), "relu")
    projection_name = f"{name}.layers.{2 * len(settings.convolution) + 1}"
    return Activate(Linear(projection_name, x, _GRID_WIDTH_FACTOR * settings.encoder_width), "relu")


def _convolution_shape(side: int) -> tuple[int, int, int]:
    """Return the kernel size, stride and padding that shrink a large image, and keep the size of a small one."""
    if side >= 64:
        return 8, 4, 2
    if side > _MAX_SMALL_SIDE:
        return 4, 2, 1
    return 3, 1, 1


def num_strided_layers(field: InputField) -> int:
    """Return how many convolutions shrink a grid, before those that keep its size."""
    side = min(field.grid_shape[1:])
    count = 0
    while side > _MAX_SMALL_SIDE:
        _, stride, _ = _convolution_shape(side)
        side //= stride
        count += 1
    return count


def _read_rows(name: str, field: SetField, mask: Op, width: int) -> Op:
    """Return a linear map of each row's features, plus the embeddings of any ids that the row has."""
    rows = Linear(f"{name}.0", SetInput(field, mask), width)
    if field.ids is None:
        return rows
    return Add(rows, Embedding(f"{name}.ids", field.ids, width, as_rows=True, initial_std=_ROW_ID_STD))


def _embed_rows(name: str, field: SetField, mask: Op, width: int) -> Op:
    """Return an MLP of each row of a set."""
    hidden = Activate(_read_rows(name, field, mask, width), "silu")
    return Linear(f"{name}.2", hidden, width, gain=1.0)


def _pool_set(name: str, field: SetField, settings: NetworkSettings) -> tuple[Op, EncodedRows]:
    """Return an MLP of each row alone, pooled over the rows, as in Deep Sets (Zaheer and others, 2017)."""
    mask = RowMask(field)
    rows = Activate(_read_rows(f"{name}.embed", field, mask, settings.encoder_width), "relu")
    for index in range(1, settings.set_layers):
        rows = Activate(Linear(f"{name}.layers.{index}", rows, settings.encoder_width), "relu")
    return Pool(rows, mask), EncodedRows(rows, mask)


def _attend_to_set(name: str, field: SetField, settings: NetworkSettings) -> tuple[Op, EncodedRows]:
    """Return a transformer over a set's rows. Its encoding is a CLS token's output beside the pooled rows."""
    mask = RowMask(field)
    cls_token = Learned(f"{name}.summary", (settings.encoder_width,))  # even an empty set can attend to it
    tokens: Op = Concat([cls_token, _embed_rows(f"{name}.embed", field, mask, settings.encoder_width)], "rows")
    for index in range(settings.set_layers):
        tokens = transformer_layer(f"{name}.layers.{index}", tokens, settings.attention_heads, mask)
    tokens = LayerNorm(f"{name}.norm", tokens)
    rows = Rows(tokens, 1, tokens.rows)
    return Concat([Flatten(Rows(tokens, 0, 1)), Pool(rows, mask)]), EncodedRows(rows, mask)


class _Edges(NamedTuple):
    """A graph's edges, each followed in the second half by its reverse."""

    features: Op
    senders: Op
    receivers: Op
    mask: Op


def _encode_graph(name: str, field: GraphField, settings: NetworkSettings) -> tuple[Op, EncodedRows]:
    """Return a message-passing GNN. Its encoding is the pooled nodes."""
    mask = RowMask(field.nodes)
    nodes = _embed_rows(f"{name}.nodes", field.nodes, mask, settings.encoder_width)
    edges = _edges_both_ways(name, field, settings.encoder_width)
    for index in range(settings.graph_layers):
        nodes = _message_passing_layer(f"{name}.layers.{index}", nodes, edges, settings)
    nodes = LayerNorm(f"{name}.norm", nodes)
    return Pool(nodes, mask), EncodedRows(nodes, mask)


def _edges_both_ways(name: str, field: GraphField, width: int) -> _Edges:
    """Return the edges, whose features include embeddings of their type and their direction."""
    mask = EdgeMask(field)
    features = _embed_rows(f"{name}.edges", field.edges, mask, width)
    if field.types:
        features = Add(features, Embedding(f"{name}.types", field.types, width, as_rows=True))
    else:
        features = Add(features, Learned(f"{name}.types.weight", (1, width)))
    directions = Learned(f"{name}.ways", (2, width))
    sources = Endpoints(field, 0)
    targets = Endpoints(field, 1)
    return _Edges(
        features=Concat([Add(features, Rows(directions, 0, 1)), Add(features, Rows(directions, 1, 2))], "rows"),
        senders=Concat([sources, targets], "rows"),
        receivers=Concat([targets, sources], "rows"),
        mask=Concat([mask, mask], "rows"),
    )


def _message_passing_layer(name: str, nodes: Op, edges: _Edges, settings: NetworkSettings) -> Op:
    """Return the nodes after a residual update from the messages that they receive."""
    width = nodes.width
    normed = LayerNorm(f"{name}.norm", nodes)
    from_sender = Gather(Linear(f"{name}.send", normed, width, gain=1.0), edges.senders)
    from_edge = Linear(f"{name}.edge", edges.features, width, gain=1.0)
    messages = Activate(Add(from_sender, from_edge), "silu")

    scores = None
    if settings.graph == "attention":
        queries = Gather(Linear(f"{name}.receive", normed, width, gain=1.0), edges.receivers)
        matches = Activate(Add(messages, queries), "silu")
        scores = Linear(f"{name}.score", matches, settings.attention_heads, gain=1.0, is_head=True)
    received = Aggregate(messages, scores, edges.senders, edges.receivers, edges.mask, nodes.rows)

    hidden = Activate(Linear(f"{name}.update.0", Concat([normed, received]), width), "silu")
    return Add(nodes, Linear(f"{name}.update.2", hidden, width, gain=0.5))
