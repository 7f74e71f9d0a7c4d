"""The ops that read the observation. Numbers are normalised by the model's `InputTransform`.

A sample has `frames` observations, the newest first, with zeros before the start of its episode. An op without a
`frames` field reads the newest alone. An id is rounded down and clamped to its vocabulary.
"""

from playmill.nn.fields import GraphField, InputField, SetField
from playmill.nn.graph import Op
from playmill.nn.weights import Shape, Weight, normal

TIME_DECAY_RATES = (2.0, 8.0, 32.0)  # exp(-rate × time left) resolves the last moments ever more finely


class FlatInput(Op):
    """Fields side by side, each with all its frames: numbers normalised, and ids one-hot."""

    fields: list[InputField]
    frames: int

    def output_shape(self) -> Shape:
        return (self.frames * sum(field.size * max(field.vocabulary, 1) for field in self.fields),)


class PrincipalComponents(Op):
    """Each frame's projected columns, normalised and multiplied by the transform's `projection`."""

    components: int
    frames: int

    def output_shape(self) -> Shape:
        return (self.frames * self.components,)


class Embedding(Op):
    """A learned vector for each id of a field, side by side.

    With `as_rows`, the result has a row for each row of the field, which is the sum of the vectors of that row's ids.
    """

    name: str
    field: InputField
    dimensions: int
    frames: int = 1
    as_rows: bool = False
    initial_std: float = 1.0

    def output_shape(self) -> Shape:
        num_vectors = self.frames * self.field.size // self.ids_per_vector
        return (num_vectors, self.dimensions) if self.as_rows else (num_vectors * self.dimensions,)

    @property
    def ids_per_vector(self) -> int:
        return self.field.size // self.field.shape[0] if self.as_rows else 1

    @property
    def weights(self) -> tuple[Weight, ...]:
        return (Weight(f"{self.name}.weight", (self.field.vocabulary, self.dimensions), normal(self.initial_std)),)


class GridInput(Op):
    """A grid, with its frames as further channels. It is multiplied by its `grid_scale` unless it is standardised."""

    field: InputField
    frames: int

    def output_shape(self) -> Shape:
        channels, height, width = self.field.grid_shape
        return height, width, self.frames * channels


class CenteredInput(Op):
    """A grid, rolled around so that its marked cell is in the middle, and flattened channel by channel.

    The marked cell is the first with the largest number in the newest frame's `marker_channel`. The channels are those
    of `GridInput`, and one more that is 1 along the grid's first row and column, so that its edges can still be seen.
    """

    field: InputField
    frames: int
    marker_channel: int

    def output_shape(self) -> Shape:
        _, height, width = self.field.grid_shape
        return (self.frames * self.field.size + height * width,)


class RowMask(Op):
    """1 for each row of a set that is present, and 0 for the others."""

    field: SetField

    def output_shape(self) -> Shape:
        return self.field.present.size, 1


class EdgeMask(Op):
    """1 for each edge of a graph that is present and joins two nodes that are, and 0 for the others."""

    graph: GraphField

    def output_shape(self) -> Shape:
        return self.graph.edges.present.size, 1


class Endpoints(Op):
    """The index of each edge's source (`end` 0) or target (`end` 1), rounded down and clamped to the nodes."""

    graph: GraphField
    end: int

    def output_shape(self) -> Shape:
        return self.graph.edges.present.size, 1


class SetInput(Op):
    """Each row's features followed by a 1, so that a row without features still has an input. Masked rows are zero."""

    field: SetField
    mask: Op

    def output_shape(self) -> Shape:
        num_rows, num_features = self.field.shape
        return num_rows, num_features + 1


class TimeInput(Op):
    """2t - 1 and exp(-rate × t) for each of `TIME_DECAY_RATES`, where t is the fraction of time left, from 0 to 1.

    t is read from a field, not normalised. Without one, it is 1 - the episode's steps / `time_limit`.
    """

    field: InputField | None
    time_limit: int

    def output_shape(self) -> Shape:
        return (1 + len(TIME_DECAY_RATES),)


class UserModule(Op):
    """The output of a user's own PyTorch module, which only the torch backend can run. It holds its own weights."""

    index: int  # 0, or 1 for the critic's own copy
    out_features: int

    def output_shape(self) -> Shape:
        return (self.out_features,)
