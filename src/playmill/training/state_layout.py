"""Telling whether a checkpoint's env states fit a game, and converting those of one of its `earlier_states`."""

import hashlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playmill.envs.spec import EnvSpec
from playmill.kit.record_types import dtype_of


def state_layout(spec: EnvSpec) -> str | None:
    """Return a checksum of the fields of a game's state and of its reward channels, or None for a Python env.

    It tells whether stored states still fit the game, so it must not depend on NumPy's version.
    """
    if spec.state_dtype is None:
        return None
    return _checksum(spec.state_dtype, list(spec.rewards))


def stored_dtype(spec: EnvSpec, layout: object) -> np.dtype[Any] | None:
    """Return the type of the states that were stored with this `state_layout`, or None if the game cannot read them."""
    if layout == state_layout(spec):
        return spec.state_dtype
    channels = list(spec.rewards)
    for state in spec.compiled_game.earlier_states if spec.compiled_game else ():
        if any(layout == _checksum(dtype_of(state), channels[: count + 1]) for count in range(len(channels))):
            return dtype_of(state)
    return None


def restore_states(stored: NDArray[Any], old: np.dtype[Any], new: np.dtype[Any]) -> NDArray[np.uint8]:
    """Return rows of bytes of the type `new`, from rows of the type `old` whose trailing zeros may be missing."""
    if stored.dtype != np.uint8:
        raise ValueError("the envs' states have the wrong type")
    rows = np.pad(stored, ((0, 0), (0, old.itemsize - stored.shape[1])))
    if old == new:
        return rows
    converted = np.zeros((len(rows), new.itemsize), np.uint8)
    _copy_fields(converted.view(new), rows.view(old))
    return converted


def _copy_fields(target: NDArray[Any], source: NDArray[Any]) -> None:
    shared = tuple(slice(min(sizes)) for sizes in zip(target.shape, source.shape, strict=True))
    if target.dtype.names is None:
        target[shared] = source[shared]
        return
    for name in target.dtype.names:
        if name in (source.dtype.names or ()):
            _copy_fields(target[shared][name], source[shared][name])


def _checksum(dtype: np.dtype[Any], channels: list[str]) -> str:
    return hashlib.sha256(f"{_describe_dtype(dtype)} {' '.join(channels)}".encode()).hexdigest()


def _describe_dtype(dtype: np.dtype[Any]) -> str:
    if dtype.shape:
        return f"{_describe_dtype(dtype.base)}{list(dtype.shape)}"
    if dtype.names:
        fields = " ".join(f"{name}:{_describe_dtype(dtype[name])}" for name in dtype.names)
        return f"({fields})"
    return dtype.str
