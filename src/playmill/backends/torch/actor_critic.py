"""`ActorCritic`: every architecture as one PyTorch module.

    observation -> feature extractor -> [GRU or LSTM] -> [shared MLP]
        actor:   -> MLP -> [FiLM] -> policy head, [pointer heads], [auxiliary heads]
        critic:  -> MLP -> [FiLM] -> value head, [dueling head]

The parts in brackets are optional. With `sharing="none"`, the actor and the critic each have their own feature
extractor and recurrent layer. At the default settings the network is the fused backend's MLP, with the same weights.
"""

import math
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn

from playmill.backends.torch.feature_extractor import FeatureExtractor, Features, ObservationNormalizer
from playmill.backends.torch.layers import (
    MLP,
    POLICY_GAIN,
    PointerAttention,
    RecurrentLayer,
    TimeFiLM,
    orthogonal_linear,
)
from playmill.backends.torch.noise import NoiseContext
from playmill.backends.torch.threads import num_threads
from playmill.backends.torch.user_module import UserFeatureExtractor
from playmill.envs.runtime import check_memory
from playmill.errors import InputError
from playmill.nn.architecture import BOTH, POLICY, VALUE, Weights
from playmill.nn.model import Model

_ACTOR = 0  # indices into the module lists that can hold one module for the actor and one for the critic
_CRITIC = 1
_INIT_BYTES_PER_PARAMETER = 32  # a weight is allocated, made orthogonal, and copied
_MAX_DETAIL_WORDS = 34  # PyTorch's error about a state_dict lists every key, so it is cut to this many words


class NetworkInputs(NamedTuple):
    """A batch for `ActorCritic`: independent samples, or sequences flattened time-major to `steps × sequences`."""

    frames: Tensor  # (batch, frames, observation size): raw observations, the newest first
    episode_steps: Tensor  # (batch,): steps so far in the episode; 0 if the network has no use for them
    state: Tensor  # (sequences, state size): the recurrent state before the first step
    not_done: Tensor | None = None  # (steps, sequences): 0 where a step ends its episode; None for a single step
    noise_seeds: Tensor | None = None  # (batch,): see `noise.py`; None turns dropout off


class NetworkOutputs(NamedTuple):
    """The output of each head. One that was not asked for, or that the network lacks, is (batch, 0)."""

    policy: Tensor  # (batch, action_width): logits and Gaussian means
    values: Tensor  # (batch, 1 or quantiles)
    dueling: Tensor  # (batch, action_width): the advantages, not yet centred
    auxiliary: Tensor  # (batch, outputs of all auxiliary heads)
    state: Tensor  # (sequences, state size): the recurrent state after the last step


class ActorCritic(nn.Module):
    """The policy and value networks of a `Model`.

    `train()` and `eval()` play no part. Dropout is on if the inputs have noise seeds, which also decide its masks.
    """

    def __init__(self, model: Model, initial_log_std: float = 0.0) -> None:
        super().__init__()
        settings = model.architecture
        self._settings = settings
        self._fields = model.fields
        self._memory_parts = model.memory_parts
        self._noise = NoiseContext()
        self.normalizer = ObservationNormalizer(model.preprocessor.transform)

        # Feature extractors and recurrent layers: one that is shared, or the actor's and then the critic's.
        extractors = [self._make_extractor(model) for _ in range(settings.num_encoders)]
        self.perceptions = nn.ModuleList(extractors)
        num_features = extractors[0].out_features
        self.memories = nn.ModuleList()
        if settings.memory != "none":
            self.memories.extend(RecurrentLayer(num_features, settings) for _ in extractors)
            num_features += settings.memory_size

        # Hidden layers: either all in the shared trunk, or all in the actor's and the critic's own MLPs.
        is_shared = settings.sharing == "all"
        self.trunk = MLP(num_features, settings.hidden if is_shared else (), settings, self._noise)
        self.policy = MLP(self.trunk.out_features, () if is_shared else settings.hidden, settings, self._noise)
        self.value = MLP(self.trunk.out_features, () if is_shared else settings.value_widths, settings, self._noise)
        actor_features = self.policy.out_features
        critic_features = self.value.out_features
        self.gates = nn.ModuleList()
        if settings.time_gate:
            self.gates.extend([TimeFiLM(actor_features), TimeFiLM(critic_features)])

        # Heads. The first two are children of the MLPs, so that their weights have the fused backend's names.
        action_width = model.action.width
        self.policy.head = orthogonal_linear(actor_features, action_width, POLICY_GAIN)
        self.value.head = orthogonal_linear(critic_features, settings.quantiles or 1, gain=1.0)
        # The dueling head (Wang and others, 2016).
        self.advantage = orthogonal_linear(critic_features, action_width, POLICY_GAIN) if settings.dueling else None
        # The auxiliary heads, side by side.
        auxiliary_outputs = sum(head.outputs for head in model.fields.auxiliary_heads)
        self.predict = orthogonal_linear(actor_features, auxiliary_outputs, gain=0.1) if auxiliary_outputs else None
        self.pointers = nn.ModuleList(
            PointerAttention(actor_features, settings.encoder_width, head.per_row) for head in model.fields.pointers
        )
        self.log_std = nn.Parameter(torch.full((model.action.num_reals,), initial_log_std))

    def _make_extractor(self, model: Model) -> FeatureExtractor | UserFeatureExtractor:
        if model.architecture.is_custom:
            return UserFeatureExtractor(model, self.normalizer, self._noise)
        return FeatureExtractor(model.fields, model.preprocessor.transform, model.architecture)

    @classmethod
    def from_model(cls, model: Model) -> Self:
        """Return a network with the model's weights. PyTorch's global generator is left as it was."""
        with torch.random.fork_rng([]):
            network = cls(model)
        network.set_weights(model.weights)
        return network

    @property
    def user_extractors(self) -> list[UserFeatureExtractor]:
        """The feature extractors that wrap a user's module. The list is empty for a built-in architecture."""
        return [extractor for extractor in self.perceptions if isinstance(extractor, UserFeatureExtractor)]

    def get_weights(self) -> Weights:
        """Return a copy of the `state_dict` as NumPy arrays, sorted by name."""
        return {name: tensor.cpu().numpy().copy() for name, tensor in sorted(self.state_dict().items())}

    def set_weights(self, weights: Weights) -> None:
        """Load a `state_dict` of NumPy arrays, or raise an `InputError` if their names or shapes do not fit."""
        try:
            self.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
        except RuntimeError as error:
            _heading, _, problems = str(error).partition("\n")
            detail = " ".join((problems or str(error)).split()[:_MAX_DETAIL_WORDS])
            raise InputError(f"The stored weights do not fit the architecture: {detail}") from None

    def make_inputs(self, observations: Tensor, memory: Tensor, noise_seeds: Tensor | None = None) -> NetworkInputs:
        """Return one step's inputs, from observations and the agent's memory, (batch, `Model.memory_size`)."""
        step_counter, history, state = torch.split(memory, list(self._memory_parts), dim=1)
        frames = torch.cat([observations, history], dim=1) if self._memory_parts.history else observations
        return NetworkInputs(
            frames=frames.unflatten(1, (self._settings.frames, -1)),
            episode_steps=step_counter.sum(dim=1),  # the counter has one column or none
            state=state,
            noise_seeds=noise_seeds,
        )

    def next_memory(self, inputs: NetworkInputs, next_state: Tensor) -> Tensor:
        """Return the agent's memory after a step with these inputs, in the layout that `make_inputs` reads."""
        step_counter = inputs.episode_steps[:, None][:, : self._memory_parts.age] + 1
        history = inputs.frames[:, :-1].flatten(1)
        return torch.cat([step_counter, history, next_state], dim=1)

    def forward(self, inputs: NetworkInputs, heads: int = BOTH, critic_noise: bool = True) -> NetworkOutputs:
        """Run the network.

        Args:
            inputs: The batch.
            heads: `POLICY` for the actor's heads, `VALUE` for the critic's, or `BOTH`. The recurrent layers
                always run, so that the whole state advances.
            critic_noise: False turns dropout off in the layers that only the critic uses. Collecting does that, since
                dropout there would only add noise to the advantages.
        """
        shares_extractor = len(self.perceptions) == 1
        is_recurrent = len(self.memories) > 0
        states = list(inputs.state.chunk(len(self.perceptions), dim=1))
        policy = values = dueling = auxiliary = inputs.frames.new_zeros(inputs.frames.shape[0], 0)

        self._noise.seeds = inputs.noise_seeds
        if heads & POLICY or shares_extractor or is_recurrent:
            features = self._extract_features(_ACTOR, inputs, states)
        if heads & POLICY:
            hidden = self._condition_on_time(_ACTOR, self.policy(features.vector), inputs)
            policy = self._policy_outputs(hidden, features)
            if self.predict is not None:
                auxiliary = _in_float32(self.predict, hidden)

        if not critic_noise:
            self._noise.seeds = None
        if not shares_extractor and (heads & VALUE or is_recurrent):
            features = self._extract_features(_CRITIC, inputs, states)
        if heads & VALUE:
            hidden = self._condition_on_time(_CRITIC, self.value(features.vector), inputs)
            values = _in_float32(self.value.head, hidden)
            if self.advantage is not None:
                dueling = _in_float32(self.advantage, hidden)

        self._noise.seeds = None
        return NetworkOutputs(policy, values, dueling, auxiliary, torch.cat(states, dim=1))

    def _extract_features(self, index: int, inputs: NetworkInputs, states: list[Tensor]) -> Features:
        """Run one feature extractor, its recurrent layer and the shared MLP. This advances `states[index]`."""
        vector, sets = self.perceptions[index](inputs.frames, self.normalizer)
        if self.memories:
            vector, states[index] = self.memories[index](vector, states[index], inputs.not_done)
        return Features(self.trunk(vector), sets)

    def _condition_on_time(self, index: int, hidden: Tensor, inputs: NetworkInputs) -> Tensor:
        """Apply FiLM by the fraction of the episode's time that is left, if the network has a time gate."""
        if not self.gates:
            return hidden
        if self._fields.time_left:
            time_left = inputs.frames[:, 0, self._fields.time_left.columns.start]
        else:
            time_left = 1 - inputs.episode_steps / (self._settings.time_limit or 1)
        conditioned: Tensor = self.gates[index](hidden, time_left.clamp(0, 1))
        return conditioned

    def _policy_outputs(self, hidden: Tensor, features: Features) -> Tensor:
        """Return the policy head's output, with each pointer head's logits in place of the columns that it covers."""
        policy = _in_float32(self.policy.head, hidden)
        for attention, pointer in zip(self.pointers, self._fields.pointers, strict=True):
            logits = _in_float32(attention, hidden, *features.sets[pointer.rows.name])
            stop = pointer.start + logits.shape[1]
            policy = torch.cat([policy[:, : pointer.start], logits, policy[:, stop:]], dim=1)
        return policy


def _in_float32(head: nn.Module, *inputs: Tensor) -> Tensor:
    """Run a head without autocast. bfloat16 has three digits, which are too few for a ratio of probabilities."""
    with torch.autocast(inputs[0].device.type, enabled=False):
        outputs: Tensor = head(*(tensor.float() if tensor.is_floating_point() else tensor for tensor in inputs))
    return outputs


def initial_weights(model: Model, initial_std: float, seed: int) -> Weights:
    """Return the weights of a new network, or raise an `InputError` if it is too large for the memory."""
    if not model.architecture.is_custom:  # a user's module need not work on the meta device
        with torch.device("meta"):
            num_parameters = sum(parameter.numel() for parameter in ActorCritic(model).parameters())
        remedy = "Lower hidden, value-hidden, encoder-width, memory-size, embedding, convolution or quantiles."
        check_memory(_INIT_BYTES_PER_PARAMETER * num_parameters, remedy)
    # Orthogonal initialisation uses a QR decomposition, whose rounding depends on the number of threads.
    with num_threads(1), torch.random.fork_rng([]):
        torch.default_generator.manual_seed(seed)
        return ActorCritic(model, math.log(initial_std)).get_weights()
