"""The architecture `auto`: an encoder for each kind of field, memory if the game needs it, and a small perceptron."""

from dataclasses import replace

import numpy as np

from playmill.kit.actions import Choice, Switches
from playmill.nn.encoders import num_strided_layers
from playmill.nn.fields import InputField, NetworkFields, SetField, short_name
from playmill.training.auto.features import action_features
from playmill.training.auto.memory_test import MIN_SAMPLES, memory_gains
from playmill.training.auto.player import Thing, moving_things, player_channel
from playmill.training.auto.random_play import RandomPlayRecord
from playmill.training.draft import DraftConfig

_HIDDEN = (128, 64)
_ENCODER_WIDTH = 32
_CONVOLUTION = (16, 32, 32)
_MEMORY_SIZE = 64
_EMBEDDING = 16

_MAX_FLAT_GRID = 2048  # numbers. A perceptron learns a grid up to this size sooner than a convolution does.
_MAX_CENTERED_GRID = 4096
_MIN_IMAGE_SIDE = 32
_MAX_ONE_HOT = 4096  # the size of all ids as one-hot, above which they are embedded
_MIN_EMBEDDED_VOCABULARY = 64
_MAX_EPISODE_SPAN = 128  # gradients flow back through whole episodes up to this length


def all_fields(draft: DraftConfig) -> NetworkFields:
    """Return the observation's fields, with its sets and graphs recognised and its grids among the flat ones."""
    game = draft.game
    settings = replace(draft.config, set_layers=1, graph_layers=1, convolution=(), center_channel=None, pointers=())
    return NetworkFields(game.observation_layout, game.action_layout, game.spaces, settings)


def is_image(field: InputField) -> bool:
    return bool(field.grid_scale) and min(field.grid_shape[1:]) >= _MIN_IMAGE_SIDE


def choose_network(draft: DraftConfig, record: RandomPlayRecord | None) -> None:
    fields = all_fields(draft)
    grids = [field for field in fields.flat if field.grid_scale]
    things = {grid.name: moving_things(record, grid) for grid in grids if record and not is_image(grid)}

    draft.choose(architecture="auto", hidden=_HIDDEN, activation="relu")
    _choose_id_encoder(draft, fields)
    if grids and draft.config.pca is None:
        _choose_grid_encoder(draft, record, grids, things)
    _choose_set_encoders(draft, record, fields)
    if record is not None and not (draft.game.players > 1 and draft.game.perfect_information):
        _choose_memory(draft, record, fields, things)

    config = draft.config
    if config.memory != "none":
        draft.choose(memory_size=_MEMORY_SIZE)
    if config.convolution or config.set_layers or config.graph_layers:  # too dear to compute twice
        draft.choose(sharing="encoders", encoder_width=_ENCODER_WIDTH)
    if not grids and config.hidden:
        draft.choose(layer_norm=True)


def _choose_id_encoder(draft: DraftConfig, fields: NetworkFields) -> None:
    ids = [field for field in fields.flat if field.vocabulary]
    one_hot_size = sum(field.size * field.vocabulary for field in ids)
    if one_hot_size > max(_MAX_ONE_HOT, _MIN_EMBEDDED_VOCABULARY * sum(field.size for field in ids)):
        draft.choose(embedding=_EMBEDDING)


def _choose_grid_encoder(
    draft: DraftConfig, record: RandomPlayRecord | None, grids: list[InputField], things: dict[str, list[Thing]]
) -> None:
    """Centre the grids on the player if all mark one in the same channel, and convolve them if they are large."""
    if record is not None and draft.is_open("center_channel"):
        actions = action_features(record, draft.game.action_layout)
        channel, *others = {player_channel(record, things.get(grid.name, []), actions) for grid in grids}
        if channel is not None and not others:
            draft.choose(center_channel=channel)
            draft.reasons.append(f"Channel {channel} of '{grids[0].name}' marks the player, who becomes its centre.")

    max_size = _MAX_FLAT_GRID if draft.config.center_channel is None else _MAX_CENTERED_GRID
    if any(map(is_image, grids)) or sum(grid.size for grid in grids) > max_size:
        draft.choose(convolution=_CONVOLUTION[: max(1, *map(num_strided_layers, grids))])


def _choose_set_encoders(draft: DraftConfig, record: RandomPlayRecord | None, fields: NetworkFields) -> None:
    """Give sets attention and graphs message passing, with a pointer head for each action that picks among rows.

    These encoders forget the rows' order. So if an action may pick a row, but the masks do not show whether it does,
    the sets are flattened instead.
    """
    pointers = []
    may_need_order = False
    layout = draft.game.action_layout
    for name, part in layout.parts.items():
        candidates = [
            rows for rows in [*fields.sets, *(graph.nodes for graph in fields.graphs)] if _may_pick(part, rows)
        ]
        if not candidates:
            continue
        start = layout.slots[layout.slot_names.index(name if isinstance(part, Choice) else f"{name}[0]")].start
        picked = [rows for rows in candidates if record is not None and _picks_rows(record, part, start, rows)]
        if picked:
            pointers.append(f"{short_name(name)}={picked[0].name}")
        else:
            may_need_order = True

    if may_need_order and draft.is_open("pointers"):
        return
    if fields.sets:
        draft.choose(set_layers=1)
    if fields.graphs:
        draft.choose(graph_layers=2)
    config = draft.config
    if pointers and (config.set_layers or not fields.sets) and (config.graph_layers or not fields.graphs):
        draft.choose(pointers=tuple(pointers))


def _may_pick(part: object, rows: SetField) -> bool:
    num_rows = rows.present.size
    return num_rows > 1 and (part.count >= num_rows if isinstance(part, Choice) else part == Switches(num_rows))


def _picks_rows(record: RandomPlayRecord, part: object, start: int, rows: SetField) -> bool:
    """Return whether the masks show that option i of an action's part picks row i: it is legal only with that row."""
    present = record.observations[record.live][:, rows.present.columns] != 0
    masks = record.masks[record.live][:, start:]
    legal = masks[:, : present.shape[1]] if isinstance(part, Choice) else masks[:, 1 : 2 * present.shape[1] : 2]
    comes_and_goes = present.any(axis=0) & ~present.all(axis=0)
    return bool(legal[:, comes_and_goes].any() and not (legal & ~present).any())


def _choose_memory(
    draft: DraftConfig, record: RandomPlayRecord, fields: NetworkFields, things: dict[str, list[Thing]]
) -> None:
    is_open = draft.is_open("memory") and draft.is_open("frames")
    if not is_open or record.num_samples < MIN_SAMPLES:
        return
    gains = memory_gains(record, fields, things, action_features(record, draft.game.action_layout))
    helped = {gain.target for gain in gains if gain.is_clear}
    if "grid" in helped:
        helped -= {"grid", "reward"}  # the rewards will depend on the same motion
        draft.choose(frames=2)
        draft.reasons.append("The grid does not show which way things move, so the network also gets the last frame.")
    if helped:
        draft.choose(memory="gru")
        what = "rewards" if "reward" in helped else "next observations"
        draft.reasons.append(f"The past predicts {what} better than the present alone, so the network gets memory.")
        lengths = record.episode_lengths
        longest = int(np.quantile(lengths, 0.9)) if "reward" in helped and len(lengths) else 0
        if draft.config.memory_span < longest <= _MAX_EPISODE_SPAN:
            draft.choose(memory_span=1 << (longest - 1).bit_length())
