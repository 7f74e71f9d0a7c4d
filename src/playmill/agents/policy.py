"""`Policy`, with which users play a trained network in a loop of their own."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from playmill.agents.formats import Format, GameFormat, GymnasiumFormat, ObservationBatch, RoleFormat
from playmill.backends.auxiliary import auxiliary_predictions
from playmill.backends.inference import make_predictor
from playmill.errors import InputError, quote, suggest
from playmill.kit.actions import Slot
from playmill.nn.graph import POLICY, VALUE
from playmill.nn.model import Model
from playmill.nn.weights import LOG_STD
from playmill.utils.array_types import BoolArray, Float32Array, Float64Array, Int64Array


class Policy:
    """A trained policy, as `playmill.load` returns it. Its methods take one raw observation or a batch of them.

    A policy that was trained on a Python env takes that env's observations and masks, and returns its actions. A batch
    has the form that Gymnasium's vector envs use.

    For a compiled game, an observation is a flat row, or a mapping from field names to arrays. A mask is a flat row
    that is true where legal. It has one entry for each option of each choice, two (off and on) for each switch, and one
    for each real number, which says whether that number is used. An action is a dict keyed by the names of its parts.

    Example:
        ```python
        policy = playmill.load("runs/lander")
        observation, info = env.reset()
        observation, reward, terminated, truncated, info = env.step(policy.act(observation))
        ```
    """

    def __init__(self, model: Model, role: str | None = None) -> None:
        self._model = model
        self._role = role
        self._predictor = make_predictor(model, threads=1)

    @functools.cached_property
    def _format(self) -> Format:
        model = self._model
        if model.spaces is None:
            return GameFormat(model.observation, model.action)
        if not model.spaces.roles:
            return GymnasiumFormat(model.spaces, model.origin)
        if self._role is None:
            agent = next(iter(model.spaces.roles))
            raise InputError(f"This env's agents have several roles. Choose one, as in policy.for_agent({agent!r}).")
        return RoleFormat(model.spaces, self._role)

    def for_agent(self, agent: object) -> "Policy":
        """Return the policy of one agent of a PettingZoo env, which takes and returns members of that agent's spaces.

        Args:
            agent: The agent's name. If all agents have the same role, every name gives this policy itself.

        Returns:
            The policy. Keep it, as making one takes a few milliseconds.
        """
        roles = self._model.spaces.roles if self._model.spaces else {}
        if not roles:
            return self
        if str(agent) not in roles:
            raise InputError(f"The policy's env has no agent {quote(agent)}. {suggest(str(agent), roles)}")
        return Policy(self._model, roles[str(agent)])

    def __reduce__(self) -> tuple[Any, ...]:
        """Copy by constructing anew, since the predictor holds addresses in this process."""
        return type(self), (self._model, self._role)

    def act(
        self,
        observation: Any,
        mask: Any | Callable[[Any], Any] = None,
        *,
        rng: np.random.Generator | None = None,
        memory: Float32Array | None = None,
    ) -> Any:
        """Choose a legal action.

        Args:
            observation: One observation, or a batch.
            mask: Which options are legal. The default is the mask in a Python env's observation, if there is one, and
                otherwise allows all. Where the mask depends on earlier parts of the action, pass a function from the
                action so far to the whole mask.
            rng: A generator with which to sample the action as in training. Without it, the action is greedy.
            memory: The array from `new_memory`, if the policy needs one. It is advanced by a step in place.

        Returns:
            An action, or a batch of them.

        Raises:
            InputError: The observation, the mask or the memory does not fit the policy, or the mask allows nothing.
        """
        batch = self._format.read_observations(observation)
        outputs, _ = self._predictor.predict(batch.rows, POLICY, self._memory_rows(batch, memory))
        layout = self._model.action
        actions = np.zeros((len(batch.rows), len(layout.slots)), np.int32)
        if not callable(mask):
            masks = self._format.read_masks(mask, batch)
        for index, slot in enumerate(layout.slots):
            if callable(mask):
                action_so_far = self._format.decode_actions(actions, batch.is_single)
                masks = self._format.read_masks(mask(action_so_far), batch)
            columns = slice(slot.start, slot.start + slot.width)
            slot_outputs = outputs[:, columns].astype(np.float64)
            if slot.real_index >= 0:
                actions.view(np.float32)[:, index] = self._choose_reals(slot, slot_outputs, masks[:, columns], rng)
            else:
                actions[:, index] = _choose_options(layout.slot_names[index], slot_outputs, masks[:, columns], rng)
        return self._format.decode_actions(actions, batch.is_single)

    def value(self, observation: Any, *, memory: Float32Array | None = None) -> float | Float32Array:
        """Return the critic's estimate of the discounted training reward from here on, in the game's units.

        Args:
            observation: One observation, or a batch.
            memory: The array from `new_memory`, if the policy needs one. It is not changed.

        Returns:
            A number, or an array with one for each observation of a batch.
        """
        batch = self._format.read_observations(observation)
        _, values = self._predictor.predict(batch.rows, VALUE, self._memory_rows(batch, memory, copy=True))
        values = values * np.float32(self._model.reward_scale) + np.float32(self._model.value_offset)
        return float(values[0]) if batch.is_single else values

    def estimates(self, observation: Any, *, memory: Float32Array | None = None) -> dict[str, Float32Array]:
        """Return the outputs of the network's extra heads.

        Args:
            observation: One observation, or a batch.
            memory: The array from `new_memory`, if the policy needs one. It is not changed.

        Returns:
            An array for each such head by its name: `quantiles`, `advantages`, and each auxiliary prediction. A plain
            MLP has none.
        """
        model = self._model
        batch = self._format.read_observations(observation)
        outputs = self._predictor.head_outputs(batch.rows, self._memory_rows(batch, memory, copy=True))
        estimates = {}
        if model.architecture.quantiles:
            quantiles = np.sort(outputs.values, axis=1) * np.float32(model.reward_scale)
            estimates["quantiles"] = quantiles + np.float32(model.value_offset)
        if model.architecture.dueling:
            estimates["advantages"] = outputs.dueling * np.float32(model.reward_scale)
        if model.fields.auxiliary_heads:
            estimates |= auxiliary_predictions(model.fields.auxiliary_heads, outputs.auxiliary)
        return {name: values[0] if batch.is_single else values for name, values in estimates.items()}

    def new_memory(self, count: int | None = None) -> Float32Array:
        """Return the empty memory that a policy with recurrent layers, stacked frames or a clock starts with.

        Args:
            count: The size of the batches that will be passed, or None for single observations.

        Returns:
            Zeros, with a row for each env of a batch. Set a row to zero again when its episode ends.
        """
        size = self._model.memory_size
        return np.zeros(size if count is None else (count, size), np.float32)

    def _memory_rows(
        self, batch: ObservationBatch, memory: Float32Array | None, copy: bool = False
    ) -> Float32Array | None:
        """Check the user's memory, and return it with a row for each observation, as a view or a copy."""
        size = self._model.memory_size
        if memory is None and size == 0:
            return None
        shape = (len(batch.rows), size)
        is_writable_float32 = isinstance(memory, np.ndarray) and memory.dtype == np.float32 and memory.flags.carray
        if memory is None or not is_writable_float32 or np.atleast_2d(memory).shape != shape:
            raise InputError(
                f"This policy carries {size:,} numbers for each env from step to step. Pass memory=..., "
                "made by new_memory() for one observation, or by new_memory(count) for a batch."
            )
        rows = memory.reshape(shape)
        return rows.copy() if copy else rows

    def _choose_reals(
        self, slot: Slot, means: Float64Array, is_used: BoolArray, rng: np.random.Generator | None
    ) -> list[float]:
        """Return each row's value of a continuous slot. `means` and `is_used` have one column."""
        samples = means
        if rng is not None:
            std = np.exp(self._model.weights[LOG_STD][slot.real_index])
            samples = means + rng.normal(0, std, means.shape)
        return [self._model.action_scale.to_action(slot, sample) for sample in np.where(is_used, samples, 0.0)[:, 0]]


def _choose_options(name: str, logits: Float64Array, masks: BoolArray, rng: np.random.Generator | None) -> Int64Array:
    """Return each row's legal option of a discrete slot: the most probable, or with `rng`, a sample."""
    has_option = masks.any(axis=1)
    if not has_option.all():
        raise InputError(f"The mask of '{name}' allows nothing in row {int(np.argmin(has_option))}.")
    if rng is not None:
        logits = logits + rng.gumbel(size=logits.shape)  # the argmax is then a draw from the softmax
    options: Int64Array = np.where(masks, logits, -np.inf).argmax(axis=1)
    return options
