"""What early play shows about observations that their declaration does not: a large base, or a grid of small codes."""

from collections.abc import Callable

import numpy as np

from playmill.envs.spaces.codecs import ObservationOrigin
from playmill.nn.fields import Piece
from playmill.nn.model import Model
from playmill.utils.array_types import Float32Array, Float64Array, Int64Array
from playmill.utils.distributed import ProcessGroup

_NARROW = 1e-4  # changes of less than this share of a value keep only three digits in float32
_LARGE = 2**20  # float32 soon loses whole numbers from here on
_FAINT = 1 / 8  # of a grid's declared range
_GLARING = 16.0  # times that range
_MAX_CELLS = 2**22  # of a grid that are looked at


def fit_origin(model: Model, observe: Callable[[ObservationOrigin], Float32Array], group: ProcessGroup) -> Float32Array:
    """Find the base of each column whose changes would be lost in float32, such as a clock's.

    `observe` gives the model an origin, and returns the observations of early play. The last of these are returned.
    """
    observations = observe({})
    if model.spaces is None:
        return observations
    is_whole = model.spaces.observation.integer_columns
    columns = _precise_columns(model)
    values = observations[:, columns]
    medians = _medians(values)
    is_narrow = (np.abs(values - medians) < _NARROW * np.abs(medians)).mean(axis=0) >= 0.5
    is_narrow &= ~is_whole[columns] | (np.abs(medians) >= _LARGE)
    found = [columns[is_narrow].tolist(), medians[is_narrow].tolist()]
    candidates, bases = group.all_gather(found)[0]
    if not candidates:
        return observations

    # Those medians were rounded to float32. What is left of the values shows the rest, and whether they change at all.
    rough = {column: int(base) if is_whole[column] else base for column, base in zip(candidates, bases, strict=True)}
    residuals = observe(rough)[:, candidates]
    rests = _medians(residuals)
    changes = np.abs(residuals - rests)
    varies = ((changes > 0) & (changes < _NARROW * np.abs(bases))).any(axis=0)
    origin = [
        (column, rough[column] + (int(rest) if is_whole[column] else rest))
        for column, rest, is_varying in zip(candidates, rests.tolist(), varies, strict=True)
        if is_varying or abs(rough[column]) >= _LARGE
    ]
    return observe(dict(group.all_gather(origin)[0]))


def _precise_columns(model: Model) -> Int64Array:
    """Those with more digits than float32 has, and that a network reads only through the normaliser."""
    assert model.spaces is not None
    is_flat = np.zeros(model.observation.size, np.bool_)
    for piece in model.fields.flat:
        is_flat[piece.columns] = piece is not model.fields.time_left
    return np.flatnonzero(is_flat & model.encoder.normalized & model.spaces.observation.high_precision_columns)


def _medians(values: Float32Array) -> Float64Array:
    """Of each column. Each is one of its values."""
    middle = len(values) // 2
    return np.asarray(np.partition(values, middle, axis=0)[middle], np.float64)


def standardize_odd_grids(model: Model, observations: Float32Array, group: ProcessGroup) -> None:
    """Let running statistics scale each grid that its declared range does not bring to order one."""
    if not model.encoder.normalizes:
        return
    for piece in model.fields.scaled_grids:
        if group.all_reduce_scalars(_is_odd(piece, observations))[0]:
            model.encoder.standardize_grid(piece.columns)


def _is_odd(piece: Piece, observations: Float32Array) -> bool:
    """Whether it is blank, or has a channel that is faint or that far exceeds its range."""
    assert piece.grid_scale is not None
    stride = -(-len(observations) * piece.size // _MAX_CELLS) | 1  # odd, so as not to keep to a few envs
    cells = piece.by_channel(observations[::stride, piece.columns]) * np.float64(piece.grid_scale)
    lowest, highest = cells.min(axis=0), cells.max(axis=0)
    # The top of the range may be a marker among small codes, as for "unknown".
    second_highest = np.where(cells < highest, cells, lowest).max(axis=0)
    has_marker = np.isclose(highest, 1) & (second_highest > lowest)
    spread = np.where(has_marker, second_highest, highest) - lowest
    is_faint = (spread > 0) & (spread < _FAINT)
    is_glaring = np.maximum(highest, -lowest) > _GLARING
    return bool(not spread.any() or is_faint.any() or is_glaring.any())
