"""`Model`: all the data of a policy and its critic, independent of any backend."""

import copy
import functools
import hashlib
import importlib.util
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol

from playmill.envs.runtime import check_memory
from playmill.envs.spaces.codecs import ObservationOrigin
from playmill.envs.spaces.layouts import Spaces
from playmill.envs.spec import EnvSpec
from playmill.envs.vec_env import VecEnv
from playmill.errors import InputError, quote
from playmill.kit.actions import ActionLayout
from playmill.kit.observations import ObservationLayout
from playmill.nn.action_scale import ActionScale, default_action_scale
from playmill.nn.actor_critic import build_graph
from playmill.nn.architecture import Architecture
from playmill.nn.fields import NetworkFields
from playmill.nn.graph import Graph
from playmill.nn.preprocessor import InputTransform, Preprocessor
from playmill.nn.weights import Weights

TRAINING_BYTES_PER_PARAMETER = 48  # besides the gradients: weights, their copies, Adam's state, and a checkpoint's
NETWORK_REMEDY = "Lower hidden, or the network's other sizes."


class MemoryParts(NamedTuple):
    """The sizes of the parts of an agent's memory, in the order in which they are stored.

    The memory is one row of floats for each env, which is zeroed when an episode starts.
    """

    age: int  # 1 if the episode's steps are counted, else 0
    history: int  # earlier observations for frame stacking, the newest first
    state: int  # the hidden state of the recurrent layers


class Network(Protocol):
    """All that the fused backend needs in order to run a network. A `Model` is one, and so is a `Density`."""

    weights: Weights

    @property
    def graph(self) -> Graph: ...

    @property
    def transform(self) -> InputTransform:
        """How each number of an input row is normalised."""

    @property
    def frames(self) -> int:
        """The number of observations in a sample."""

    @property
    def memory_parts(self) -> MemoryParts: ...


def require_torch(what: str) -> None:
    """Raise an `InputError` that says `what` needs PyTorch, unless PyTorch is installed."""
    if importlib.util.find_spec("torch") is None:
        raise InputError(f'{what} needs PyTorch. Install it with: pip install "torch>=2.6"')


def check_network_fits(graph: Graph) -> None:
    """Refuse a network that is too large to train, before its weights are allocated."""
    check_memory(TRAINING_BYTES_PER_PARAMETER * graph.num_parameters, NETWORK_REMEDY)


@dataclass(eq=False)
class Model:
    """A network's description and weights, as a checkpoint stores them and a learner starts from them.

    A model computes nothing. To run one, see `backends.inference.make_predictor`.
    """

    observation: ObservationLayout
    action: ActionLayout
    architecture: Architecture
    preprocessor: Preprocessor
    weights: Weights
    reward_scale: float = 1.0  # the critic's output times this is in the game's units
    value_offset: float = 0.0  # added to that, in a policy that was trained with relative values
    spaces: Spaces | None = None  # the Gymnasium spaces, if the game is a Python env
    masked: bool = True  # whether the game has action masks
    module: type | None = None  # the user's `torch.nn.Module` class, which a checkpoint names but never imports
    longest_episode: int = 0  # in steps, among those that ended in training; only for a game without a step limit
    # What a Python env subtracts from observations with a large offset, before they are rounded to float32.
    origin: ObservationOrigin = field(default_factory=dict)
    action_scale: ActionScale = field(init=False)  # samplers hold a reference to it, so change it in place

    def __post_init__(self) -> None:
        self.action_scale = default_action_scale(self.action)

    @functools.cached_property
    def graph(self) -> Graph:
        """The network's ops. Around a user's own module, only the torch backend can build them."""
        assert not self.architecture.is_custom
        return build_graph(self.architecture, self.fields, self.preprocessor.transform, self.action)

    @functools.cached_property
    def fields(self) -> NetworkFields:
        """The observation's fields, grouped by the part of the network that reads them."""
        return NetworkFields(self.observation, self.action, self.spaces, self.architecture)

    @property
    def transform(self) -> InputTransform:
        return self.preprocessor.transform

    @property
    def frames(self) -> int:
        return self.architecture.frames

    @property
    def num_parameters(self) -> int:
        return sum(array.size for array in self.weights.values())

    @property
    def memory_parts(self) -> MemoryParts:
        architecture = self.architecture
        counts_steps = architecture.frames > 1 or bool(architecture.time_limit)
        return MemoryParts(
            age=1 if counts_steps else 0,
            history=(architecture.frames - 1) * self.observation.size,
            state=architecture.state_size * architecture.num_encoders,
        )

    @property
    def memory_size(self) -> int:
        """The number of floats that the agent carries from step to step in each env."""
        return sum(self.memory_parts)

    def require_module(self) -> type:
        """Return the user's module class, or raise an `InputError` if the user has not named it."""
        if self.module is None:
            raise InputError(
                f"This policy's architecture is {quote(self.architecture.name[-70:])}, which is code, and a "
                "checkpoint never runs code by itself. Name it with --architecture FILE.py:NAME."
            )
        return self.module

    def copy(self) -> "Model":
        """Return a model that acts as this one does now, whatever training does to this one later."""
        model = replace(self, preprocessor=copy.deepcopy(self.preprocessor), weights=copy.deepcopy(self.weights))
        model.action_scale.restore(self.action_scale.to_json())
        return model

    def digest(self) -> str:
        """Return the SHA-256 of the weights, taken as little-endian float32 in the order of their names."""
        tensors = (self.weights[name].astype("<f4").tobytes() for name in sorted(self.weights))
        return hashlib.sha256(b"".join(tensors)).hexdigest()

    def check_fits(self, game: EnvSpec | Spaces) -> None:
        """Raise an `InputError` unless the game has the observations and actions that the model was trained with."""
        _check_same("observation field", self.observation.fields, game.observation_layout.fields)
        _check_same("action part", self.action.parts, game.action_layout.parts)

    def prepare_envs(self, envs: VecEnv) -> None:
        """Give the envs this model's memory size and observation origin. Call it before their episodes start."""
        envs.resize_agent_memory(self.memory_size)
        envs.set_observation_origin(self.origin)


def _check_same(kind: str, in_model: Mapping[str, object], in_game: Mapping[str, object]) -> None:
    if list(in_model) != list(in_game):
        raise InputError(f"The policy has the {kind}s {list(in_model)}, but the game has {list(in_game)}.")
    for name in in_model:
        if in_model[name] != in_game[name]:
            raise InputError(
                f"The policy does not fit this game: the {kind} '{name}' differs from the one that it "
                "was trained with. Keep the settings that decide it, or train a new policy."
            )
