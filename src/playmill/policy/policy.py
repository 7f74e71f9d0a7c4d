"""A policy: everything needed to turn raw observations into playable actions."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from playmill.envs.batch import Batch
from playmill.envs.stepping import bound
from playmill.errors import InputError
from playmill.kit.actions import ActionLayout
from playmill.kit.game import Game
from playmill.kit.native.memory import Flags, Floats
from playmill.kit.observations import ObservationLayout
from playmill.policy.architecture import LOG_STD, Architecture, Layer, Weights
from playmill.policy.encoding import Encoder
from playmill.policy.fused.network import Network
from playmill.policy.sampling import Chooser

Observations = ArrayLike | Mapping[str, ArrayLike]


@dataclass(eq=False)
class Model:
    """A policy's data: what a checkpoint stores and a learner starts from."""

    observation: ObservationLayout
    action: ActionLayout
    architecture: Architecture
    encoder: Encoder
    weights: Weights
    reward_scale: float = 1.0  # the critic's output times this is in the game's units

    @property
    def layers(self) -> list[Layer]:
        return self.architecture.layers(self.observation.one_hot_size, self.action.width)

    def network(self, threads: int) -> Network:
        return Network(self.layers, self.architecture.activation, self.encoder.encoding, self.weights, threads)

    def digest(self) -> str:
        """SHA-256 of the weights, as little-endian float32 in the order of their names."""
        tensors = (self.weights[name].astype("<f4").tobytes() for name in sorted(self.weights))
        return hashlib.sha256(b"".join(tensors)).hexdigest()

    def check_fits(self, game: Game) -> None:
        for what, ours, theirs in (
            ("observation field", self.observation.fields, game.observation),
            ("action part", self.action.parts, game.action),
        ):
            if list(ours) != list(theirs):
                raise InputError(f"The policy has the {what}s {list(ours)}, but the game has {list(theirs)}.")
            for name in ours:
                if ours[name] != theirs[name]:
                    raise InputError(
                        f"The policy does not fit this game: the {what} '{name}' differs from the one that it "
                        "was trained with. Keep the settings that decide it, or train a new policy."
                    )

    def player(self, batch: Batch, greedy: bool) -> Callable[[], None]:
        """A function that puts the policy's actions on the batch's board."""
        network = self.network(batch.threads)
        chooser = Chooser(batch, self.weights[LOG_STD], greedy)
        return lambda: chooser.choose(network.policy_outputs(batch.board.observations[: batch.count]))


class Policy:
    """A trained policy, as `playmill.load` returns it. Its methods take one observation or a batch of them.

    An observation is a flat row, or a mapping from field names to arrays. A mask is a flat row too, true
    where legal: one entry for each option of each choice, two (off, on) for each switch, and one for each
    real number, which says whether it is used.
    """

    def __init__(self, model: Model) -> None:
        self._model = model
        self._network = model.network(threads=1)

    def act(
        self,
        observation: Observations,
        mask: ArrayLike | Callable[[dict[str, Any]], ArrayLike] | None = None,
        *,
        rng: np.random.Generator | None = None,
    ) -> dict[str, Any]:
        """The greedy action by part name, or a sampled one if `rng` is given.

        Where masks depend on earlier parts, pass a function from the action so far to the whole mask.
        """
        rows, single = self._rows(observation)
        layout = self._model.action
        outputs = self._network.policy_outputs(rows)
        chosen = np.zeros((len(rows), len(layout.slots)), np.int32)
        parts = chosen.view(layout.dtype)[:, 0]

        def by_name() -> dict[str, Any]:
            return {name: parts[name][0] if single else parts[name] for name in layout.parts}

        for index, slot in enumerate(layout.slots):
            columns = slice(slot.start, slot.start + slot.width)
            legal = self._mask(mask(by_name()) if callable(mask) else mask, len(rows))[:, columns]
            scores = outputs[:, columns].astype(np.float64)
            if slot.real_index >= 0:
                if rng is not None:
                    scores += rng.normal(0, np.exp(self._model.weights[LOG_STD][slot.real_index]), scores.shape)
                samples = np.where(legal, scores, 0.0)[:, 0]
                chosen.view(np.float32)[:, index] = [bound(sample, slot.low, slot.high) for sample in samples]
                continue
            if not legal.any(axis=1).all():
                row = int(np.argmin(legal.any(axis=1)))
                raise InputError(f"The mask of '{layout.slot_names[index]}' allows nothing in row {row}.")
            if rng is not None:
                scores += rng.gumbel(size=scores.shape)  # the argmax is then a draw from the softmax
            chosen[:, index] = np.where(legal, scores, -np.inf).argmax(axis=1)
        return by_name()

    def value(self, observation: Observations) -> float | NDArray[np.float32]:
        """The discounted training reward that the critic expects from here, in the game's own units."""
        rows, single = self._rows(observation)
        values = self._network.values(rows) * np.float32(self._model.reward_scale)
        return float(values[0]) if single else values

    def _rows(self, observation: Observations) -> tuple[Floats, bool]:
        layout = self._model.observation
        if isinstance(observation, Mapping):
            observation = self._flatten(observation)
        rows = np.ascontiguousarray(observation, np.float32)
        if rows.ndim > 2 or rows.shape[-1] != layout.size:
            raise InputError(f"An observation has {layout.size} numbers, but this has the shape {rows.shape}.")
        table = rows.reshape(-1, layout.size)
        if problem := layout.find_problem(table):
            raise InputError(f"In row {problem[0]}, {problem[1]}.")
        return table, rows.ndim == 1

    def _flatten(self, fields: Mapping[str, ArrayLike]) -> Floats:
        shapes = {block.name: block.shape for block in self._model.observation.blocks}
        try:
            arrays = {name: np.asarray(fields[name], np.float32) for name in shapes}
            flat = [
                array.reshape(*array.shape[: array.ndim - len(shapes[name])], int(np.prod(shapes[name])))
                for name, array in arrays.items()
            ]
            return np.concatenate(flat, axis=-1)
        except (KeyError, ValueError):
            raise InputError(f"An observation needs these fields and shapes: {shapes}.") from None

    def _mask(self, mask: ArrayLike | None, rows: int) -> Flags:
        width = self._model.action.width
        legal = np.ones(width, np.bool_) if mask is None else np.asarray(mask, np.bool_)
        if legal.shape not in ((width,), (rows, width)):
            raise InputError(f"A mask has {width} entries for each observation, not the shape {legal.shape}.")
        return np.broadcast_to(legal, (rows, width))
