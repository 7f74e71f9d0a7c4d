"""An observation's fields as a network takes them. Names decide what is a set or a graph, even in a Python env."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from playmill.envs.spaces.layouts import Spaces
from playmill.errors import InputError, quote, suggest
from playmill.kit.actions import ActionLayout, Choice, Switches
from playmill.kit.observations import Grid, ObservationLayout, Target
from playmill.nn.settings import CLOCK, NetworkSettings
from playmill.utils.array_types import Float32Array

DEATH, TIME_TO_GOAL = "death", "time_to_goal"

_MIN_SIDE = 3  # of a Box of floats that counts as a grid


class InputField(NamedTuple):
    """One array of an observation."""

    name: str
    shape: tuple[int, ...]
    columns: slice
    vocabulary: int = 0
    grid_scale: float | None = None  # for a grid: what brings it to order one
    channels_last: bool = False

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def by_channel(self, grids: Float32Array) -> Float32Array:
        """From a grid's (samples, numbers) to (samples × cells, channels)."""
        shaped = grids.reshape(-1, *self.shape)
        if not self.channels_last:
            shaped = shaped.transpose(0, 2, 3, 1)
        return shaped.reshape(-1, shaped.shape[-1])


class SetField(NamedTuple):
    name: str
    features: InputField | None
    present: InputField

    @property
    def shape(self) -> tuple[int, int]:
        return self.present.size, self.features.size // self.present.size if self.features else 0


class GraphField(NamedTuple):
    name: str
    nodes: SetField
    edges: SetField
    ends: InputField
    types: InputField | None


class AuxiliaryHead(NamedTuple):
    name: str
    classes: int  # 0 for a number
    column: int | None  # of the observation, or None if it comes from how the episode ends

    @property
    def outputs(self) -> int:
        return self.classes if self.classes > 2 else 1


class PointerHead(NamedTuple):
    rows: SetField
    start: int  # among the policy's outputs
    per_row: int  # outputs: 1 for a choice, and 2 for switches


class NetworkFields:
    """Sorts the pieces by the encoder that the settings give them."""

    def __init__(
        self, layout: ObservationLayout, action: ActionLayout, spaces: Spaces | None, settings: NetworkSettings
    ) -> None:
        left = {piece.name: piece for piece in _pieces(layout, spaces) if piece.size}
        self.auxiliary_heads = [_prediction(name, layout, left) for name in dict.fromkeys(settings.auxiliary)]
        self.time_left = (
            _single(settings.time_gate, left, "time-gate") if settings.time_gate not in (None, CLOCK) else None
        )
        self.visible = [each for each in left.values() if not isinstance(layout.fields.get(each.name), Target)]
        if not self.visible:
            raise InputError("With these auxiliary targets hidden, the network would see nothing.")
        self.graphs = list(_take_graphs(left)) if settings.graph_layers else []
        self.sets = list(_take_sets(left)) if settings.set_layers else []
        self.grids = [
            left.pop(each.name)
            for each in self.visible
            if each.grid_scale and settings.convolution and each.name in left
        ]
        self.flat = list(left.values())
        grid_columns = [columns for block, columns in layout if isinstance(layout.fields.get(block.name), Grid)]
        self.scaled_grids = self.grids + [each for each in self.flat if each.columns in grid_columns]
        """Those that are divided by their declared range, where other numbers are normalised."""
        self.pointers = [self._pointer(text, action) for text in settings.pointers]

    @property
    def pooled(self) -> list[SetField | InputField]:
        """Sets and convolved grids. Their rows or cells must be normalised alike, or their place would show."""
        every = [*self.sets, *(rows for graph in self.graphs for rows in (graph.nodes, graph.edges))]
        return [*(rows for rows in every if rows.features), *self.grids]

    def _pointer(self, text: str, action: ActionLayout) -> PointerHead:
        parts = {_plain(name): name for name in action.parts}
        sets = {rows.name: rows for rows in (*self.sets, *(graph.nodes for graph in self.graphs))}
        part_name, _, set_name = (word.strip() for word in text.partition("="))
        if part_name not in parts:
            raise InputError(
                f"A pointer is PART=SET, and there is no part {quote(part_name)}. {suggest(part_name, parts)}"
            )
        if set_name not in sets:
            remedy = "Sets need --set-layers 1, and a graph's nodes --graph-layers 1."
            raise InputError(f"No set {quote(set_name)} has an encoder. {suggest(set_name, sets)} {remedy}")
        name, rows = parts[part_name], sets[set_name]
        part, count = action.parts[name], rows.present.size
        if not ((isinstance(part, Choice) and part.count >= count) or part == Switches(count)):
            raise InputError(f"'{part_name}' needs an option or a switch for each of the {count} rows of '{set_name}'.")
        slot = action.slot_names.index(name if isinstance(part, Choice) else f"{name}[0]")
        return PointerHead(rows, int(action.slots[slot].start), 1 if isinstance(part, Choice) else 2)


def _plain(name: str) -> str:
    """As in hand_0 for observation['hand'][0]."""
    words = re.findall(r"[^\[\]'\"]+", name)
    return "_".join(words[1:] or words)


def _pieces(layout: ObservationLayout, spaces: Spaces | None) -> Iterator[InputField]:
    leaves, seen = {leaf.name: leaf for leaf in (spaces.observation.leaves if spaces else ())}, set()
    for block, columns in layout:
        field, leaf, name = layout.fields.get(block.name), leaves.get(block.name), _plain(block.name)
        piece = InputField(block.name if name in seen else name, block.shape, columns, block.vocabulary)
        seen.add(name)
        if isinstance(field, Grid):
            yield piece._replace(grid_scale=block.scale)
        elif leaf is None:
            yield piece
        elif len(leaf.shape) == 3 and sorted(leaf.shape)[1] >= _MIN_SIDE and not leaf.is_discrete:
            high = float(abs(leaf.space.high).max()) if hasattr(leaf.space, "high") else 1.0
            is_last = leaf.shape[2] < min(leaf.shape[:2])
            yield piece._replace(
                shape=leaf.shape, grid_scale=1 / high if 1 < high < 1e6 else 1.0, channels_last=is_last
            )
        else:
            yield piece._replace(shape=leaf.shape or (1,))


def _single(name: str, pieces: dict[str, InputField], setting: str, others: tuple[str, ...] = (CLOCK,)) -> InputField:
    singles = [each.name for each in pieces.values() if each.size == 1]
    if name not in singles:
        raise InputError(
            f"{setting} takes {', '.join(others)} or a field of one number, not {quote(name)}. "
            f"{suggest(name, [*others, *singles])}"
        )
    return pieces[name]


def _prediction(name: str, layout: ObservationLayout, pieces: dict[str, InputField]) -> AuxiliaryHead:
    if name in (DEATH, TIME_TO_GOAL) and name not in pieces:
        return AuxiliaryHead(name, 2 if name == DEATH else 0, None)
    piece, field = _single(name, pieces, "auxiliary", (DEATH, TIME_TO_GOAL)), layout.fields.get(name)
    del pieces[name]
    return AuxiliaryHead(name, field.classes if isinstance(field, Target) else piece.vocabulary, piece.columns.start)


def _rows(name: str, pieces: dict[str, InputField]) -> SetField | None:
    features, present = pieces.get(name), pieces.get(f"{name}_present")
    if present is None or (features and (features.shape[:-1] != (present.size,) or features.vocabulary)):
        return None
    return SetField(name, features, present)


def _take(pieces: dict[str, InputField], *taken: InputField | None) -> None:
    for piece in filter(None, taken):
        del pieces[piece.name]


def _take_sets(pieces: dict[str, InputField]) -> Iterator[SetField]:
    for name in list(pieces):
        if name in pieces and (rows := _rows(name, pieces)):
            _take(pieces, rows.features, rows.present)
            yield rows


def _take_graphs(pieces: dict[str, InputField]) -> Iterator[GraphField]:
    for name in [each.removesuffix("_ends") for each in pieces if each.endswith("_ends")]:
        nodes, edges, ends = _rows(f"{name}_nodes", pieces), _rows(f"{name}_edges", pieces), pieces[f"{name}_ends"]
        if nodes and edges and ends.shape == (edges.present.size, 2):
            types = pieces.get(f"{name}_types")
            types = types if types and types.vocabulary and types.size == edges.present.size else None
            _take(pieces, nodes.features, nodes.present, edges.features, edges.present, ends, types)
            yield GraphField(name, nodes, edges, ends, types)
