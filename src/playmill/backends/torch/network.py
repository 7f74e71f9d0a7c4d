"""Every architecture as one PyTorch module. At the default settings it is the fused learner's perceptron."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from playmill.backends.torch.layers import Dice, TimeGate, Trunk, linear
from playmill.backends.torch.memory import Memory
from playmill.backends.torch.perception import Perceived, Perception, Scaler
from playmill.backends.torch.user_module import OwnPerception
from playmill.errors import InputError
from playmill.nn.architecture import BOTH, POLICY, VALUE, Weights
from playmill.nn.model import Model

_NEAR_UNIFORM = 0.01  # the gain of a policy's last layer
_ABSENT = -30.0  # the score of a row that is not there, should the game's mask allow it


class Inputs(NamedTuple):
    frames: Tensor  # (samples, frames, numbers): raw observations, the newest first
    ages: Tensor  # (samples,): actions so far in the episode
    state: Tensor  # (games, recurrent numbers), before the first step
    goes_on: Tensor | None = None  # (steps, games), if the samples are several steps of each game
    tickets: Tensor | None = None  # for dropout


class Outputs(NamedTuple):
    """What was not asked for, or is not part of the architecture, is empty."""

    policy: Tensor  # logits and means, in the columns of a mask
    values: Tensor  # (samples, quantiles or 1)
    advantages: Tensor  # in the columns of a mask, not yet centred
    predictions: Tensor
    state: Tensor


class _RowScores(nn.Module):
    """Scores each row by itself and the whole state, with the same weights whatever its place."""

    def __init__(self, features: int, width: int, per_row: int) -> None:
        super().__init__()
        self.query, self.key = linear(features, width, 1.0), linear(width, width, 1.0)
        self.score = linear(width, per_row, _NEAR_UNIFORM)

    def forward(self, features: Tensor, rows: Tensor, present: Tensor) -> Tensor:
        scores = self.score(nn.functional.silu(self.query(features)[:, None] + self.key(rows)))
        chosen = torch.where(present, scores[:, :, -1], _ABSENT)  # a switch's last option is "on"
        return torch.cat([scores[:, :, :-1], chosen[:, :, None]], dim=2).flatten(1)


class Network(nn.Module):
    """Its inputs' tickets decide what is dropped, and not `train` and `eval`: nothing may differ between two passes."""

    def __init__(self, model: Model, initial_log_std: float = 0.0) -> None:
        super().__init__()
        settings, fields, width = model.architecture, model.fields, model.action.width
        self._settings, self._fields, self._dice, self._parts = settings, fields, Dice(), model.memory_parts
        self.scale = Scaler(model.preprocessor.transform)
        self.perceptions = nn.ModuleList(
            OwnPerception(model.require_module(), fields, self.scale, settings, self._dice)
            if settings.is_custom
            else Perception(fields, model.preprocessor.transform, settings)
            for _ in range(settings.num_encoders)
        )
        features: int = self.perceptions[0].width  # type: ignore[assignment]
        self.memories = nn.ModuleList(Memory(features, settings) for _ in self.perceptions if settings.memory != "none")
        features += settings.memory_size * bool(self.memories)

        is_shared = settings.sharing == "all"
        self.trunk = Trunk(features, settings.hidden if is_shared else (), settings, self._dice)
        self.policy = Trunk(self.trunk.width, () if is_shared else settings.hidden, settings, self._dice)
        self.value = Trunk(self.trunk.width, () if is_shared else settings.value_widths, settings, self._dice)
        self.gates = nn.ModuleList(TimeGate(each.width) for each in (self.policy, self.value) if settings.time_gate)
        self.policy.add_module("head", linear(self.policy.width, width, _NEAR_UNIFORM))
        self.value.add_module("head", linear(self.value.width, settings.quantiles or 1, 1.0))
        self.advantage = linear(self.value.width, width, _NEAR_UNIFORM) if settings.dueling else None
        predicted = sum(each.outputs for each in fields.auxiliary_heads)
        self.predict = linear(self.policy.width, predicted, 0.1) if predicted else None
        self.pointers = nn.ModuleList(
            _RowScores(self.policy.width, settings.encoder_width, each.per_row) for each in fields.pointers
        )
        self.log_std = nn.Parameter(torch.full((model.action.num_reals,), initial_log_std))

    @property
    def own_modules(self) -> list[OwnPerception]:
        return [each for each in self.perceptions if isinstance(each, OwnPerception)]

    @classmethod
    def of(cls, model: Model) -> "Network":
        """With the model's weights."""
        with torch.random.fork_rng([]):
            network = cls(model)
        network.write(model.weights)
        return network

    def read(self) -> Weights:
        return {name: tensor.cpu().numpy().copy() for name, tensor in sorted(self.state_dict().items())}

    def write(self, weights: Weights) -> None:
        try:
            self.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
        except RuntimeError as error:
            detail = " ".join(str(error).split()[6:40])
            raise InputError(f"The stored weights do not fit the architecture: {detail}") from None

    def unpack(self, observations: Tensor, memory: Tensor) -> Inputs:
        """One step's inputs, from the rows that a player carries from step to step."""
        age, history, state = memory.split(list(self._parts), dim=1)
        frames = torch.cat([observations, history], dim=1) if self._parts.history else observations
        return Inputs(frames.unflatten(1, (self._settings.frames, -1)), age.sum(dim=1), state)

    def pack(self, inputs: Inputs, state: Tensor) -> Tensor:
        """What to carry on to the next step."""
        ages = inputs.ages[:, None][:, : self._parts.age] + 1
        return torch.cat([ages, inputs.frames[:, :-1].flatten(1), state], dim=1)

    def forward(self, inputs: Inputs, heads: int = BOTH, steady_values: bool = False) -> Outputs:
        """`steady_values` spares the value's own layers from dropout, which would only add noise to advantages."""
        nothing = inputs.frames.new_zeros(inputs.frames.shape[0], 0)
        states, self._dice.tickets = list(inputs.state.chunk(len(self.perceptions), dim=1)), inputs.tickets
        policy = values = advantages = predictions = nothing
        perceived = None
        if heads & POLICY or self.memories or len(self.perceptions) == 1:
            perceived = self._perceive(0, inputs, states)
        if heads & POLICY and perceived:
            features = self._top(0, self.policy, perceived.features, inputs)
            policy = self._point(_exact(self.policy.get_submodule("head"), features), features, perceived)
            predictions = nothing if self.predict is None else _exact(self.predict, features)
        self._dice.tickets = None if steady_values else inputs.tickets
        if len(self.perceptions) > 1 and (heads & VALUE or self.memories):
            perceived = self._perceive(1, inputs, states)
        if heads & VALUE and perceived:
            features = self._top(1, self.value, perceived.features, inputs)
            values = _exact(self.value.get_submodule("head"), features)
            advantages = nothing if self.advantage is None else _exact(self.advantage, features)
        self._dice.tickets = None
        return Outputs(policy, values, advantages, predictions, torch.cat(states, dim=1))

    def _perceive(self, index: int, inputs: Inputs, states: list[Tensor]) -> Perceived:
        features, rows = self.perceptions[index](inputs.frames, self.scale)
        if self.memories:
            features, states[index] = self.memories[index](features, states[index], inputs.goes_on)
        return Perceived(self.trunk(features), rows)

    def _top(self, index: int, trunk: Trunk, features: Tensor, inputs: Inputs) -> Tensor:
        features = trunk.forward(features)
        if not self.gates:
            return features
        field, limit = self._fields.time_left, self._settings.time_limit
        left = inputs.frames[:, 0, field.columns.start] if field else 1 - inputs.ages / (limit or 1)
        gated: Tensor = self.gates[index](features, left.clamp(0, 1))
        return gated

    def _point(self, policy: Tensor, features: Tensor, perceived: Perceived) -> Tensor:
        for score, (rows, start, _) in zip(self.pointers, self._fields.pointers, strict=True):
            scores = _exact(score, features, *perceived.rows[rows.name])
            policy = torch.cat([policy[:, :start], scores, policy[:, start + scores.shape[1] :]], dim=1)
        return policy


def _exact(head: nn.Module, *inputs: Tensor) -> Tensor:
    """In float32 whatever the precision: bfloat16 has three digits, too few for a ratio of probabilities."""
    with torch.autocast(inputs[0].device.type, enabled=False):
        outputs: Tensor = head(*(each.float() if each.is_floating_point() else each for each in inputs))
    return outputs
