"""An observation's fields, grouped by the part of the network that reads them.

Sets and graphs are recognised by their arrays' names, so that a Python env can offer them in a `Dict` space too:

    a set NAME      NAME (rows, features) and NAME_present (rows,)
    a graph NAME    the sets NAME_nodes and NAME_edges, NAME_ends (edges, 2), and optionally NAME_types (edges,)
"""

import math
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from playmill.envs.spaces.layouts import Spaces
from playmill.errors import InputError, quote, suggest
from playmill.kit.actions import ActionLayout, Choice, Switches
from playmill.kit.observations import Grid, ObservationLayout, Set, Target
from playmill.nn.settings import CLOCK, NetworkSettings
from playmill.utils.array_types import Float32Array

# The auxiliary targets that come from how an episode ends, and not from a field.
DEATH = "death"
TIME_TO_GOAL = "time_to_goal"

_MIN_GRID_SIDE = 3  # a Box with three axes is a grid if two of them are at least this long
_MAX_GRID_BOUND = 1e6  # a larger bound only stands for "unbounded", so the grid is not divided by it


class InputField(NamedTuple):
    """One array of an observation, and where it lies in the flat row."""

    name: str
    shape: tuple[int, ...]
    columns: slice
    vocabulary: int = 0  # how many values an id can take, or 0 for numbers
    grid_scale: float | None = None  # for a grid, the factor that brings its values to order one
    channels_last: bool = False

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def grid_shape(self) -> tuple[int, ...]:
        """A grid's channels, height and width, in whichever order it stores them."""
        return (self.shape[2], *self.shape[:2]) if self.channels_last else self.shape

    def by_channel(self, grids: Float32Array) -> Float32Array:
        """Reshape a batch of this grid from (samples, size) to (samples * cells, channels)."""
        shaped = grids.reshape(-1, *self.shape)
        if not self.channels_last:
            shaped = shaped.transpose(0, 2, 3, 1)
        return shaped.reshape(-1, shaped.shape[-1])


class SetField(NamedTuple):
    """An unordered set of rows, padded to a fixed number. A graph's nodes and its edges are sets too."""

    name: str
    features: InputField | None  # None if the rows have no features, as edges may not
    present: InputField  # nonzero for each row that is not padding
    ids: InputField | None = None  # (rows, ids), which only a `kit.Set` can declare

    @property
    def shape(self) -> tuple[int, int]:
        """The number of rows, and of features in each."""
        num_rows = self.present.size
        num_features = self.features.size // num_rows if self.features else 0
        return num_rows, num_features


class GraphField(NamedTuple):
    """The arrays of one graph."""

    name: str
    nodes: SetField
    edges: SetField
    ends: InputField  # (edges, 2): the indices of each edge's two nodes
    types: InputField | None  # (edges,): an id for each edge


class AuxiliaryHead(NamedTuple):
    """An extra output that is trained to predict a target."""

    name: str
    classes: int  # 0 for a regression
    column: int | None  # of the target in the observation, or None for DEATH and TIME_TO_GOAL

    @property
    def outputs(self) -> int:
        """The head's width. A regression and a binary target both take one output."""
        return self.classes if self.classes > 2 else 1


class PointerHead(NamedTuple):
    """Logits that are computed from the rows of a set, for an action part that picks among those rows."""

    rows: SetField
    start: int  # the first of its columns in the policy's outputs
    per_row: int  # logits for each row: 1 for a choice, and 2 for switches


class NetworkFields:
    """Assigns each array of the observation to the encoder that the settings give it.

    Attributes:
        auxiliary_heads: The targets to predict. A field that is a target is hidden from the network.
        time_left: The field that the time gate reads, if it reads one.
        visible: All the fields that the network may see.
        graphs: The fields that go to a graph encoder.
        sets: The fields that go to a set encoder.
        grids: The fields that are centred or go to a convolutional encoder.
        flat: All the rest, which are flattened.
        scaled_grids: The grids that are at first divided by their declared range, and not normalised by statistics.
        pointers: The pointer heads.
    """

    def __init__(
        self, layout: ObservationLayout, action: ActionLayout, spaces: Spaces | None, settings: NetworkSettings
    ) -> None:
        # Each step below removes from this the fields that it claims.
        remaining = {field.name: field for field in input_fields(layout, spaces) if field.size}

        self.auxiliary_heads = [_take_target(name, layout, remaining) for name in dict.fromkeys(settings.auxiliary)]
        self.time_left: InputField | None = None
        if settings.time_gate is not None and settings.time_gate != CLOCK:
            self.time_left = _find_scalar(settings.time_gate, remaining, "time-gate", keywords=(CLOCK,))

        self.visible = [field for field in remaining.values() if not isinstance(layout.fields.get(field.name), Target)]
        if not self.visible:
            raise InputError("With these auxiliary targets hidden, the network would see nothing.")

        self.graphs = _take_graphs(remaining) if settings.graph_layers else []
        self.sets = _take_sets(remaining, layout) if settings.set_layers else []
        self.grids: list[InputField] = []
        if settings.convolution or settings.center_channel is not None:
            self.grids = [field for field in self.visible if field.grid_scale and field.name in remaining]
            _remove(remaining, *self.grids)
        for grid in self.grids:
            channels = grid.grid_shape[0]
            if (settings.center_channel or 0) >= channels:
                raise InputError(f"center-channel must be below {channels}, the number of channels of '{grid.name}'.")
        self.flat = list(remaining.values())

        grid_columns = [columns for block, columns in layout if isinstance(layout.fields.get(block.name), Grid)]
        self.scaled_grids = self.grids + [field for field in self.flat if field.columns in grid_columns]
        self.pointers = [self._parse_pointer(text, action) for text in settings.pointers]

    @property
    def pooled(self) -> list[SetField | InputField]:
        """The sets and encoded grids, whose rows or cells share statistics so that all are normalised alike."""
        sets = list(self.sets)
        for graph in self.graphs:
            sets += [graph.nodes, graph.edges]
        return [*(field for field in sets if field.features), *self.grids]

    def _parse_pointer(self, text: str, action: ActionLayout) -> PointerHead:
        """Return the head that a setting of the form PART=SET describes."""
        part_name, _, set_name = (word.strip() for word in text.partition("="))
        full_part_names = {short_name(name): name for name in action.parts}
        if part_name not in full_part_names:
            raise InputError(
                f"A pointer is PART=SET, and there is no part {quote(part_name)}. {suggest(part_name, full_part_names)}"
            )
        sets = {field.name: field for field in self.sets} | {graph.nodes.name: graph.nodes for graph in self.graphs}
        if set_name not in sets:
            remedy = "Sets need --set-layers 1, and a graph's nodes --graph-layers 1."
            raise InputError(f"No set {quote(set_name)} has an encoder. {suggest(set_name, sets)} {remedy}")

        full_name = full_part_names[part_name]
        part = action.parts[full_name]
        num_rows = sets[set_name].present.size
        if isinstance(part, Choice) and part.count >= num_rows:
            first_slot_name = full_name
            per_row = 1
        elif part == Switches(num_rows):
            first_slot_name = f"{full_name}[0]"
            per_row = 2
        else:
            raise InputError(
                f"'{part_name}' needs an option or a switch for each of the {num_rows} rows of '{set_name}'."
            )
        first_slot = action.slots[action.slot_names.index(first_slot_name)]
        return PointerHead(sets[set_name], int(first_slot.start), per_row)


def short_name(name: str) -> str:
    """Return the name that settings use for a part of a Gymnasium space, such as hand_0 for observation['hand'][0]."""
    words = re.findall(r"[^\[\]'\"]+", name)
    return "_".join(words[1:] or words)


def input_fields(layout: ObservationLayout, spaces: Spaces | None) -> Iterator[InputField]:
    """Yield a field for each array of the observation. Those of a Python env get the shapes of their spaces."""
    leaves = {leaf.name: leaf for leaf in spaces.observation.leaves} if spaces else {}
    short_names = set()
    for block, columns in layout:
        short = short_name(block.name)
        name = block.name if short in short_names else short
        short_names.add(short)
        field = InputField(name, block.shape, columns, block.vocabulary)

        leaf = leaves.get(block.name)
        if isinstance(layout.fields.get(block.name), Grid):
            yield field._replace(grid_scale=block.scale)
        elif leaf is None:
            yield field
        elif len(leaf.shape) == 3 and sorted(leaf.shape)[1] >= _MIN_GRID_SIDE and not leaf.is_discrete:
            channels_last = leaf.shape[2] < min(leaf.shape[:2])
            yield field._replace(shape=leaf.shape, grid_scale=_grid_scale(leaf.space), channels_last=channels_last)
        else:
            yield field._replace(shape=leaf.shape or (1,))


def _grid_scale(space: Any) -> float:
    """Return the factor that brings the values of a Gymnasium space to order one, judging by its upper bound."""
    high = float(abs(space.high).max()) if hasattr(space, "high") else 1.0
    return 1 / high if 1 < high < _MAX_GRID_BOUND else 1.0


def _find_scalar(name: str, fields: dict[str, InputField], setting: str, keywords: tuple[str, ...]) -> InputField:
    """Return the field of one number that a setting names. The error also lists the keywords that it may hold."""
    scalars = [field.name for field in fields.values() if field.size == 1]
    if name not in scalars:
        raise InputError(
            f"{setting} takes {', '.join(keywords)} or a field of one number, not {quote(name)}. "
            f"{suggest(name, [*keywords, *scalars])}"
        )
    return fields[name]


def _take_target(name: str, layout: ObservationLayout, remaining: dict[str, InputField]) -> AuxiliaryHead:
    """Return the head for an auxiliary target. If the target is a field, remove that from `remaining`."""
    if name in (DEATH, TIME_TO_GOAL) and name not in remaining:
        return AuxiliaryHead(name, classes=2 if name == DEATH else 0, column=None)
    field = _find_scalar(name, remaining, "auxiliary", keywords=(DEATH, TIME_TO_GOAL))
    _remove(remaining, field)
    declared = layout.fields.get(name)
    classes = declared.classes if isinstance(declared, Target) else field.vocabulary
    return AuxiliaryHead(name, classes, field.columns.start)


def _find_set(name: str, fields: dict[str, InputField]) -> SetField | None:
    """Return the set with this name, or None if there are no arrays of the right names and shapes."""
    present = fields.get(f"{name}_present")
    if present is None:
        return None
    features = fields.get(name)
    if features is not None and (features.shape[:-1] != (present.size,) or features.vocabulary):
        return None
    return SetField(name, features, present)


def _take_sets(remaining: dict[str, InputField], layout: ObservationLayout) -> list[SetField]:
    """Return the sets among the fields, and remove their arrays from `remaining`."""
    sets = []
    for name in list(remaining):
        found = _find_set(name, remaining) if name in remaining else None
        if found is None:
            continue
        declared = layout.fields.get(name)
        if isinstance(declared, Set) and declared.ids:
            found = found._replace(ids=remaining[f"{name}_ids"])
        _remove(remaining, found.features, found.present, found.ids)
        sets.append(found)
    return sets


def _take_graphs(remaining: dict[str, InputField]) -> list[GraphField]:
    """Return the graphs among the fields, and remove their arrays from `remaining`."""
    graphs = []
    names = [name.removesuffix("_ends") for name in remaining if name.endswith("_ends")]
    for name in names:
        nodes = _find_set(f"{name}_nodes", remaining)
        edges = _find_set(f"{name}_edges", remaining)
        ends = remaining[f"{name}_ends"]
        if nodes is None or edges is None or ends.shape != (edges.present.size, 2):
            continue
        types = remaining.get(f"{name}_types")
        if types is not None and not (types.vocabulary and types.size == edges.present.size):
            types = None
        _remove(remaining, nodes.features, nodes.present, edges.features, edges.present, ends, types)
        graphs.append(GraphField(name, nodes, edges, ends, types))
    return graphs


def _remove(remaining: dict[str, InputField], *fields: InputField | None) -> None:
    for field in fields:
        if field is not None:
            del remaining[field.name]
