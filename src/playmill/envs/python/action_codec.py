"""From rows of slots to the actions of a Gymnasium space, and from an env's masks to rows of flags."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Dict, MultiBinary, MultiDiscrete, Space, Tuple
from numpy.typing import NDArray

from playmill.envs.python.spaces import Leaf, Misfit, assemble, children, leaves
from playmill.errors import InputError, quote

_AS_GOOD_AS_INFINITE = 1e30  # envs often write the largest float for "no bound"


class WrongMask(Misfit):
    """A mask is not laid out as the action is."""


def real_bounds(space: Box) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The range of each element, flat. Whole numbers get half a step more, and are rounded."""
    low, high = (bound.astype(np.float64).ravel() for bound in (space.low, space.high))
    margin = 0.5 * ((low == high) | (np.dtype(space.dtype).kind != "f"))
    return (
        np.where(space.bounded_below.ravel() & (low > -_AS_GOOD_AS_INFINITE), low - margin, -np.inf),
        np.where(space.bounded_above.ravel() & (high < _AS_GOOD_AS_INFINITE), high + margin, np.inf),
    )


def whole_bounds(space: Box) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """A whole-number Box's bounds as floats. Where they must be rounded it is inwards, so that no cast overflows."""
    low, high = space.low.astype(np.float64), space.high.astype(np.float64)
    is_below = low.astype(object) < space.low.astype(object)  # Python compares a float with an int exactly
    is_above = high.astype(object) > space.high.astype(object)
    return np.where(is_below, np.nextafter(low, np.inf), low), np.where(is_above, np.nextafter(high, -np.inf), high)


class ActionCodec:
    """Each element of each leaf is one slot, and has as many entries in a mask as it has values.

    A Box's elements have one column each in playmill's masks, but none in an env's.
    """

    def __init__(self, space: Space[Any]) -> None:
        self.space = space
        self.leaves = list(leaves(space, "action"))
        if not sum(leaf.size for leaf in self.leaves):
            raise InputError("The action space holds no number.")
        counts = np.concatenate([leaf.counts for leaf in self.leaves])
        widths = np.maximum(counts, 1)
        self.slots, self.width, self.mask_entries = len(counts), int(widths.sum()), int(counts.sum())
        self.mask_columns = slice(None) if counts.all() else np.flatnonzero(np.repeat(counts > 0, widths))
        starts = (np.ravel(leaf.space.start).tolist() if leaf.is_numbered else [0] * leaf.size for leaf in self.leaves)
        self.first_values: list[int] = [start for each in starts for start in each]  # by slot
        self._whole_bounds = {
            leaf.name: whole_bounds(leaf.space)
            for leaf in self.leaves
            if isinstance(leaf.space, Box) and leaf.space.dtype.kind != "f"
        }
        self._starts = np.cumsum(widths) - widths

    def batched(self, actions: NDArray[np.int32]) -> Any:
        """The rows as one action of a vector env."""
        return assemble(self.space, self._arrays(actions))

    def separate(self, actions: NDArray[np.int32]) -> list[Any]:
        """An action for each row, of the types that `space.sample` gives."""
        by_leaf = [
            [array[row, ...] for row in range(len(array))] if _is_scalar_box(leaf) else list(array)
            for leaf, array in zip(self.leaves, self._arrays(actions), strict=True)
        ]
        if not self.leaves[0].path:
            return by_leaf[0]
        return [assemble(self.space, iter(values)) for values in zip(*by_leaf, strict=True)]

    def _arrays(self, actions: NDArray[np.int32]) -> Iterator[NDArray[Any]]:
        """Always new arrays, as an env may keep or change its action."""
        start = 0
        for leaf in self.leaves:
            space, size = leaf.space, leaf.size
            values = actions[:, start : start + size].reshape(len(actions), *space.shape)
            if isinstance(space, Box):
                values = values.view(np.float32)
                if space.dtype.kind != "f":
                    low, high = self._whole_bounds[leaf.name]
                    values = np.minimum(np.maximum(np.rint(values), low), high).astype(space.dtype)
                values = np.minimum(np.maximum(values, space.low), space.high)
            elif leaf.is_numbered:
                values = values + space.start
            yield values.astype(space.dtype)
            start += size

    def flat_mask(self, mask: Any) -> Any:
        """An env's mask as one array of `mask_entries`. It may be flat already, or nested like the action."""
        if getattr(mask, "shape", None) == (self.mask_entries,) and mask.dtype != object:
            return mask
        return np.concatenate([np.ones(0), *_mask_pieces(self.space, mask, "action")])

    def find_empty(self, masks: NDArray[np.bool_]) -> tuple[int, str] | None:
        """The first row in which some slot allows nothing, and that slot's name."""
        allowed = np.logical_or.reduceat(masks, self._starts, axis=1)
        if allowed.all():
            return None
        row, slot = np.argwhere(~allowed)[0].tolist()
        return row, [leaf.element(index) for leaf in self.leaves for index in range(leaf.size)][slot]


def _is_scalar_box(leaf: Leaf) -> bool:
    return not leaf.space.shape and isinstance(leaf.space, Box)


def _mask_pieces(space: Any, mask: Any, name: str) -> Iterator[NDArray[Any]]:
    parts = _parts_of_mask(space, mask, name)
    if parts is not None:
        for (key, child), part in zip(children(space) or (), parts, strict=True):
            yield from _mask_pieces(child, part, f"{name}[{key!r}]")
        return
    counts = np.concatenate([np.zeros(0, np.int64), *(leaf.counts for leaf in leaves(space, name))])
    if mask is None:
        yield np.ones(counts.sum())
        return
    try:
        pieces = list(_arrays_in(mask))
    except (TypeError, ValueError):
        raise WrongMask(f"the mask of {name} is {quote(mask)}, not an array of true and false") from None
    sizes = [piece.size for piece in pieces]
    if sum(sizes) != counts.sum():
        layout = "an entry for each option, and two (off, on) for each switch"
        raise WrongMask(f"the mask of {name} has {sum(sizes)} entries, not the expected {counts.sum()}: {layout}")
    if isinstance(space, MultiDiscrete | MultiBinary) and len(sizes) > 1 and sizes != counts.tolist():
        raise WrongMask(f"the mask of {name} has parts of {quote(sizes)} entries, not {quote(counts.tolist())}")
    yield from pieces


def _parts_of_mask(space: Any, mask: Any, name: str) -> list[Any] | None:
    """The mask of each child, if the mask is nested as the space is."""
    if isinstance(space, Dict) and isinstance(mask, Mapping):
        if unknown := [key for key in mask if key not in space.spaces]:
            raise WrongMask(f"the mask of {name} has the key {quote(unknown[0])}, which the action does not")
        return [mask.get(key) for key in space.spaces]
    if isinstance(space, Tuple) and isinstance(mask, tuple | list) and len(mask) == len(space.spaces):
        return None if all(map(np.isscalar, mask)) else list(mask)
    return None


def _arrays_in(mask: Any) -> Iterator[NDArray[np.float32]]:
    if isinstance(mask, tuple | list) and len(mask) and not np.isscalar(mask[0]):
        for item in mask:
            yield from _arrays_in(item)
    else:
        yield np.asarray(mask, np.float32).ravel()
