"""A loaded policy: it turns raw observations into playable actions."""

import copy
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from playmill.backends.inference import make_predictor
from playmill.envs.spaces.codecs import MASK_KEY, ObservationOrigin, ObservationWriter, masks_to_bool
from playmill.envs.spaces.layouts import Spaces
from playmill.envs.spaces.leaves import InvalidValueError, unbatch
from playmill.errors import InputError
from playmill.kit.observations import Target
from playmill.nn.architecture import LOG_STD, POLICY, VALUE
from playmill.nn.model import Model
from playmill.utils.array_types import BoolArray, Float32Array


class Policy:
    """A trained policy, as `playmill.load` returns it. Its methods take one observation or a batch of them.

    One that was trained on a Python env takes that env's observations and masks, and gives its actions.

    For a compiled game, an observation is a flat row, or a mapping from field names to arrays. A mask is a flat
    row too, true where legal: one entry for each option of each choice, two (off, on) for each switch, and one
    for each real number, which says whether it is used. An action is a dict by part name.
    """

    def __init__(self, model: Model) -> None:
        self._model = model
        self._network = make_predictor(model, threads=1)
        self._format = _GameFormat(model) if model.spaces is None else _EnvFormat(model.spaces, model.origin)

    def new_memory(self, count: int | None = None) -> Float32Array:
        """What the policy carries from step to step, for one game or for `count`. Zero a row when its episode ends."""
        return np.zeros((*(() if count is None else (count,)), self._model.memory_size), np.float32)

    def _memory_for(self, rows: Float32Array, memory: Float32Array | None) -> Float32Array | None:
        shape = (len(rows), self._model.memory_size)
        if memory is None and not shape[1]:
            return None
        is_sound = isinstance(memory, np.ndarray) and memory.dtype == np.float32 and memory.flags.carray
        if memory is None or not is_sound or np.atleast_2d(memory).shape != shape:
            raise InputError(
                f"This policy carries {shape[1]:,} numbers for each game from step to step. Pass memory=..., "
                "made by new_memory() for one observation, or by new_memory(count) for a batch."
            )
        return memory.reshape(shape)

    def act(
        self,
        observation: Any,
        mask: Any | Callable[[Any], Any] = None,
        *,
        rng: np.random.Generator | None = None,
        memory: Float32Array | None = None,
    ) -> Any:
        """The greedy action, or a sampled one if `rng` is given.

        Where masks depend on earlier parts, pass a function from the action so far to the whole mask.
        `memory` is from `new_memory`, and moves on by a step.
        """
        rows, single = self._format.rows(observation)
        layout = self._model.action
        outputs = self._network.predict(rows, POLICY, self._memory_for(rows, memory))[0]
        chosen = np.zeros((len(rows), len(layout.slots)), np.int32)
        for index, slot in enumerate(layout.slots):
            if index == 0 or callable(mask):
                given = mask(self._format.action(chosen, single)) if callable(mask) else mask
                masks = self._format.masks(given, observation, len(rows), single)
            columns = slice(slot.start, slot.start + slot.width)
            legal, scores = masks[:, columns], outputs[:, columns].astype(np.float64)
            if slot.real_index >= 0:
                if rng is not None:
                    scores += rng.normal(0, np.exp(self._model.weights[LOG_STD][slot.real_index]), scores.shape)
                samples = np.where(legal, scores, 0.0)[:, 0]
                chosen.view(np.float32)[:, index] = [self._model.action_scale.to_action(slot, each) for each in samples]
                continue
            if not legal.any(axis=1).all():
                row = int(np.argmin(legal.any(axis=1)))
                raise InputError(f"The mask of '{layout.slot_names[index]}' allows nothing in row {row}.")
            if rng is not None:
                scores += rng.gumbel(size=scores.shape)  # the argmax is then a draw from the softmax
            chosen[:, index] = np.where(legal, scores, -np.inf).argmax(axis=1)
        return self._format.action(chosen, single)

    def value(self, observation: Any, *, memory: Float32Array | None = None) -> float | NDArray[np.float32]:
        """The discounted training reward that the critic expects from here, in the game's units. `memory` stays."""
        rows, single = self._format.rows(observation)
        values = self._network.predict(rows, VALUE, copy.copy(self._memory_for(rows, memory)))[1]
        values = values * np.float32(self._model.reward_scale)
        return float(values[0]) if single else values

    def estimates(self, observation: Any, *, memory: Float32Array | None = None) -> dict[str, Float32Array]:
        """What the further heads say, by name: `quantiles`, `advantages`, and each prediction. `memory` stays."""
        if self._model.architecture.is_mlp:
            return {}
        from playmill.backends.torch.inference import TorchPredictor

        assert isinstance(self._network, TorchPredictor)
        rows, single = self._format.rows(observation)
        found = self._network.estimates(rows, copy.copy(self._memory_for(rows, memory)))
        return {name: values[0] if single else values for name, values in found.items()}


class _GameFormat:
    def __init__(self, model: Model) -> None:
        self._observation, self._action = model.observation, model.action
        self._targets = {name for name, field in model.observation.fields.items() if isinstance(field, Target)}

    def rows(self, observation: Any) -> tuple[Float32Array, bool]:
        """A table of observations, and whether only one was given."""
        layout = self._observation
        if isinstance(observation, Mapping):
            observation = self._flatten(observation)
        rows = np.ascontiguousarray(observation, np.float32)
        if rows.ndim > 2 or rows.shape[-1] != layout.size:
            raise InputError(f"An observation has {layout.size} numbers, but this has the shape {rows.shape}.")
        table = rows.reshape(-1, layout.size)
        if problem := layout.find_problem(table):
            raise InputError(f"In row {problem[0]}, {problem[1]}.")
        return table, rows.ndim == 1

    def _flatten(self, fields: Mapping[str, ArrayLike]) -> Float32Array:
        shapes = {block.name: block.shape for block in self._observation.blocks}
        try:
            arrays = {name: np.asarray(fields[name], np.float32) for name in shapes if name not in self._targets}
            name, array = next(iter(arrays.items()))
            blank = np.zeros((*array.shape[: array.ndim - len(shapes[name])], 1), np.float32)
            arrays = {name: arrays.get(name, blank) for name in shapes}
            flat = [
                array.reshape(*array.shape[: array.ndim - len(shapes[name])], int(np.prod(shapes[name])))
                for name, array in arrays.items()
            ]
            return np.concatenate(flat, axis=-1)
        except (KeyError, ValueError, StopIteration):
            raise InputError(f"An observation needs these fields and shapes: {shapes}.") from None

    def masks(self, mask: ArrayLike | None, observation: Any, rows: int, single: bool) -> BoolArray:
        width = self._action.width
        legal = np.ones(width, np.bool_) if mask is None else np.asarray(mask, np.bool_)
        if legal.shape not in ((width,), (rows, width)):
            raise InputError(f"A mask has {width} entries for each observation, not the shape {legal.shape}.")
        return np.broadcast_to(legal, (rows, width))

    def action(self, chosen: NDArray[np.int32], single: bool) -> dict[str, Any]:
        parts = chosen.view(self._action.dtype)[:, 0]
        return {name: parts[name][0] if single else parts[name] for name in self._action.parts}


class _EnvFormat:
    """A batch has the form that Gymnasium's vector envs give and take."""

    def __init__(self, spaces: Spaces, origin: ObservationOrigin) -> None:
        self._origin = origin
        self._observation, self._action = spaces.observation, spaces.action

    def rows(self, observation: Any) -> tuple[Float32Array, bool]:
        leaf = self._observation.leaves[0]
        try:
            shape = np.shape(leaf.extract(observation))
            envs = shape[:1] if len(shape) > len(leaf.shape) else ()
            table = np.zeros((envs[0] if envs else 1, self._observation.size), np.float32)
            writer = ObservationWriter(self._observation, table, self._origin)
            writer.write(slice(None) if envs else 0, observation, envs)
        except (InvalidValueError, ValueError) as misfit:
            raise InputError(f"This is no observation of the policy's env: {misfit}.") from None
        if problem := self._observation.find_problem(table):
            raise InputError(f"In row {problem[0]}, {problem[1]}.")
        return table, not envs

    def masks(self, mask: Any, observation: Any, rows: int, single: bool) -> BoolArray:
        if mask is None and any(leaf.path[:1] == (MASK_KEY,) for leaf in self._observation.leaves):
            mask = observation[MASK_KEY]
        legal = np.ones((rows, self._action.width), np.bool_)
        if mask is not None:
            try:
                given = [mask] if single else [unbatch(mask, row) for row in range(rows)]
                flat = np.array([self._action.flatten_mask(each) for each in given], np.float32)
                legal[:, self._action.mask_columns] = masks_to_bool(flat.reshape(rows, self._action.mask_size))
            except (InvalidValueError, IndexError, TypeError) as misfit:
                raise InputError(f"The mask does not fit the {rows} observations: {misfit}.") from None
        return legal

    def action(self, chosen: NDArray[np.int32], single: bool) -> Any:
        return self._action.decode_each(chosen)[0] if single else self._action.decode_batch(chosen)
