"""The fit of the observation preprocessing to a few rollouts of the untrained policy.

Besides starting the running mean and variance, it corrects two problems that the observation space does not reveal:

- A column, such as a timestamp, may vary only slightly around a large base value, so that float32 loses its changes.
  The base is then subtracted before the cast to float32. The bases of all such columns are the model's `origin`.
- A grid's values may be far smaller or larger than its declared range. The grid is then standardised by running
  statistics, and not divided by that range.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from playmill.algorithms.ppo import PPO
from playmill.algorithms.rollouts import live_rows
from playmill.backends.learner import Rollout
from playmill.envs.spaces.codecs import ObservationOrigin
from playmill.envs.vec_env import VecEnv
from playmill.nn.fields import InputField
from playmill.nn.model import Model
from playmill.nn.pca import PCAFitter
from playmill.utils.array_types import Float32Array, Float64Array, Int64Array
from playmill.utils.distributed import ProcessGroup

_MIN_RELATIVE_CHANGE = 1e-4  # in float32, a smaller relative change keeps at most three digits
_LARGE_INTEGER = 2**20  # float32 soon loses whole numbers from here on
_MIN_SPREAD = 1 / 8  # of a grid's channel, as a fraction of its declared range
_MAX_MAGNITUDE = 16.0  # of a grid's channel, as a multiple of its declared range
_MAX_CELLS = 2**22  # about this many grid cells are sampled to judge a grid's scale


def fit_observations(model: Model, ppo: PPO, seeds: NDArray[np.uint64], group: ProcessGroup) -> None:
    """Play the untrained policy, and fit the model's origin, observation normaliser and principal components."""

    def live_columns(columns: Int64Array) -> Float32Array:
        return ppo.rollout.observations.columns(live_rows(ppo.rollout), columns)

    def collect_with_origin(origin: ObservationOrigin, columns: Int64Array) -> Float32Array:
        model.origin = origin
        model.prepare_envs(ppo.envs)
        ppo.envs.reset(seeds)
        ppo.collect()
        return live_columns(columns)

    if ppo.envs.spec.players == 1:
        _fit_origin(model, collect_with_origin, group)
    else:  # an env has one origin, which all the policies that meet in it would have to share
        collect_with_origin({}, np.zeros(0, np.int64))
    _standardize_badly_scaled_grids(model, ppo.rollout, group)
    ppo.statistics.update_observation_normalizer(ppo.rollout)
    if model.preprocessor.components:
        components = PCAFitter(model.preprocessor, group)
        while not components.add(live_columns(np.flatnonzero(model.preprocessor.transform.projected))):
            ppo.collect()
            ppo.statistics.update_observation_normalizer(ppo.rollout)


def guess_origin(model: Model, envs: VecEnv) -> None:
    """Set the model's origin without a step, to the large numbers of a first observation. Reset the envs afterwards."""
    if model.spaces is None:
        return
    first = envs.observations[0]
    is_integer = model.spaces.observation.integer_columns
    model.origin = {
        column: int(first[column]) if is_integer[column] else float(first[column])
        for column in _high_precision_columns(model).tolist()
        if abs(first[column]) >= (_LARGE_INTEGER if is_integer[column] else 1 / _MIN_RELATIVE_CHANGE)
    }
    model.prepare_envs(envs)


def _fit_origin(
    model: Model, collect_with_origin: Callable[[ObservationOrigin, Int64Array], Float32Array], group: ProcessGroup
) -> None:
    """Find the base of each column whose changes would be lost in float32, and collect a last rollout without it.

    `collect_with_origin` returns the given columns of the observations. All ranks take the bases that rank 0 finds.
    """
    columns = _high_precision_columns(model)
    values = collect_with_origin({}, columns)
    if model.spaces is None:
        return
    is_integer = model.spaces.observation.integer_columns
    medians = _medians(values)
    is_narrow = (np.abs(values - medians) < _MIN_RELATIVE_CHANGE * np.abs(medians)).mean(axis=0) >= 0.5
    is_narrow &= ~is_integer[columns] | (np.abs(medians) >= _LARGE_INTEGER)
    candidates, bases = group.all_gather([columns[is_narrow].tolist(), medians[is_narrow].tolist()])[0]
    if not candidates:
        return

    def typed(column: int, value: float) -> float:
        return int(value) if is_integer[column] else value

    # The medians were rounded to float32. Playing again with them subtracted refines them, and shows what varies.
    rough = {column: typed(column, base) for column, base in zip(candidates, bases, strict=True)}
    residuals = collect_with_origin(rough, np.array(candidates))
    corrections = _medians(residuals)
    changes = np.abs(residuals - corrections)
    varies = ((changes > 0) & (changes < _MIN_RELATIVE_CHANGE * np.abs(bases))).any(axis=0)
    origin = [
        (column, rough[column] + typed(column, correction))
        for column, correction, is_varying in zip(candidates, corrections.tolist(), varies, strict=True)
        if is_varying or abs(rough[column]) >= _LARGE_INTEGER
    ]
    collect_with_origin(dict(group.all_gather(origin)[0]), columns[:0])


def _high_precision_columns(model: Model) -> Int64Array:
    """Return the columns with more digits than float32 has, which the network reads only through the normaliser."""
    if model.spaces is None:
        return np.zeros(0, np.int64)
    is_flat = np.zeros(model.observation.size, np.bool_)
    for piece in model.fields.flat:
        is_flat[piece.columns] = piece is not model.fields.time_left
    return np.flatnonzero(is_flat & model.preprocessor.normalized & model.spaces.observation.high_precision_columns)


def _medians(values: Float32Array) -> Float64Array:
    """Return the upper median of each column, which is one of its values and never the mean of two."""
    middle = len(values) // 2
    return np.asarray(np.partition(values, middle, axis=0)[middle], np.float64)


def _standardize_badly_scaled_grids(model: Model, rollout: Rollout, group: ProcessGroup) -> None:
    """Switch a grid to running statistics if dividing by its declared range leaves its values far from 1 in size."""
    if not model.preprocessor.normalizes:
        return
    for piece in model.fields.scaled_grids:
        if any(group.all_gather(_is_badly_scaled(piece, rollout))):
            model.preprocessor.standardize_grid(piece.columns)


def _is_badly_scaled(piece: InputField, rollout: Rollout) -> bool:
    """Return whether a grid is blank, or has a channel that uses little of its range or far exceeds it."""
    assert piece.grid_scale is not None
    rows = np.flatnonzero(rollout.live)
    stride = math.ceil(len(rows) * piece.size / _MAX_CELLS) | 1  # odd, so as not to sample only a few envs
    grids = rollout.observations[rows[::stride], piece.columns].reshape(-1, *piece.shape)
    cells = np.moveaxis(grids, 3 if piece.channels_last else 1, 0).reshape(piece.grid_shape[0], -1)  # by channel
    lowest = cells.min(axis=1, keepdims=True)
    highest = cells.max(axis=1, keepdims=True)
    # The top of the range may be a special marker, such as 255 for "unknown", while all other values are small.
    second_highest = np.where(cells < highest, cells, lowest).max(axis=1, keepdims=True)
    lowest, highest, second_highest = np.float64(piece.grid_scale) * np.stack([lowest, highest, second_highest])
    has_marker = np.isclose(highest, 1) & (second_highest > lowest)
    spread = np.where(has_marker, second_highest, highest) - lowest
    is_too_small = (spread > 0) & (spread < _MIN_SPREAD)
    is_too_large = np.maximum(highest, -lowest) > _MAX_MAGNITUDE
    return bool(not spread.any() or is_too_small.any() or is_too_large.any())
