"""A policy's data, and playing a batch with it."""

import functools
import hashlib
import importlib.util
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from playmill.backends.fused.network import Network
from playmill.backends.sampling import Chooser
from playmill.envs.spaces.codecs import ObservationOrigin
from playmill.envs.spaces.layouts import Spaces
from playmill.envs.spec import EnvSpec
from playmill.envs.vec_env import VecEnv
from playmill.errors import InputError, quote
from playmill.kit.actions import ActionLayout
from playmill.kit.observations import ObservationLayout
from playmill.nn.action_scale import ActionScale, declared_scale
from playmill.nn.architecture import BOTH, LOG_STD, POLICY, Architecture, Layer, Weights
from playmill.nn.encoder import Encoder
from playmill.nn.fields import Fields
from playmill.utils.array_types import Float32Array


class Predictor(Protocol):
    def predict(
        self, observations: Float32Array, heads: int = BOTH, memory: Float32Array | None = None
    ) -> tuple[Float32Array, Float32Array]:
        """The policy's outputs and the values, as far as they are asked for. `memory` moves on by a step, in place."""


class MemoryParts(NamedTuple):
    """How many numbers a player carries from step to step, in this order. An episode starts with zeros."""

    age: int  # the actions so far
    history: int  # earlier observations, the newest first
    state: int  # of the recurrent layers


def require_torch(why: str) -> None:
    if importlib.util.find_spec("torch") is None:
        raise InputError(f'{why} needs PyTorch. Install it with: pip install "torch>=2.6"')


@dataclass(eq=False)
class Model:
    """A policy's data: what a checkpoint stores and a learner starts from."""

    observation: ObservationLayout
    action: ActionLayout
    architecture: Architecture
    encoder: Encoder
    weights: Weights
    reward_scale: float = 1.0  # the critic's output times this is in the game's units
    spaces: Spaces | None = None  # if the game is a Python env
    masked: bool = True  # whether the game has masks
    module: type | None = None  # the user's own, once the user has named it
    longest_episode: int = 0  # no episode that training saw end was longer; kept only for a game without a limit
    origin: ObservationOrigin = field(default_factory=dict)  # of a Python env's readings that lie on a large base
    action_scale: ActionScale = field(init=False)  # samplers share it, so it is changed in place

    def __post_init__(self) -> None:
        self.action_scale = declared_scale(self.action)

    @property
    def layers(self) -> list[Layer]:
        return self.architecture.layers(self.encoder.encoding.inputs, self.action.width)

    @functools.cached_property
    def fields(self) -> Fields:
        return Fields(self.observation, self.action, self.spaces, self.architecture)

    @property
    def parameters(self) -> int:
        return sum(array.size for array in self.weights.values())

    @property
    def memory_parts(self) -> MemoryParts:
        shape = self.architecture
        state = {"none": 0, "gru": 1, "lstm": 2}[shape.memory] * shape.memory_size * shape.encoders
        return MemoryParts(
            int(shape.frames > 1 or bool(shape.time_limit)), (shape.frames - 1) * self.observation.size, state
        )

    @property
    def memory_size(self) -> int:
        return sum(self.memory_parts)

    def own_module(self) -> type:
        if self.module is None:
            raise InputError(
                f"This policy's architecture is {quote(self.architecture.name[-70:])}, which is code, and a "
                "checkpoint never runs code by itself. Name it with --architecture FILE.py:NAME."
            )
        return self.module

    def network(self, threads: int) -> Predictor:
        if self.architecture.is_perceptron:
            return Network(self.layers, self.architecture.activation, self.encoder.encoding, self.weights, threads)
        require_torch("This policy's architecture")
        from playmill.backends.torch.inference import TorchPredictor  # PyTorch is optional, and slow to import

        return TorchPredictor(self, threads)

    def digest(self) -> str:
        """SHA-256 of the weights, as little-endian float32 in the order of their names."""
        tensors = (self.weights[name].astype("<f4").tobytes() for name in sorted(self.weights))
        return hashlib.sha256(b"".join(tensors)).hexdigest()

    def check_fits(self, game: EnvSpec | Spaces) -> None:
        for what, ours, theirs in (
            ("observation field", self.observation.fields, game.observation_layout.fields),
            ("action part", self.action.parts, game.action_layout.parts),
        ):
            if list(ours) != list(theirs):
                raise InputError(f"The policy has the {what}s {list(ours)}, but the game has {list(theirs)}.")
            for name in ours:
                if ours[name] != theirs[name]:
                    raise InputError(
                        f"The policy does not fit this game: the {what} '{name}' differs from the one that it "
                        "was trained with. Keep the settings that decide it, or train a new policy."
                    )

    def prepare(self, envs: VecEnv) -> None:
        """Make a batch show and carry what this policy needs. Call it before the batch's episodes start."""
        envs.resize_agent_memory(self.memory_size)
        envs.set_observation_origin(self.origin)

    def chooser(self, envs: VecEnv, greedy: bool) -> Chooser:
        """Prepare a batch, and give what chooses its actions from this policy's outputs."""
        self.prepare(envs)
        return Chooser(envs, self.weights[LOG_STD], self.action_scale, greedy)

    def player(self, envs: VecEnv, greedy: bool) -> Callable[[], None]:
        """A function that puts the policy's actions on the batch's board."""
        network = self.network(envs.threads)
        chooser = self.chooser(envs, greedy)
        return lambda: chooser.choose(predict_for(envs, network, POLICY)[0])


def predict_for(envs: VecEnv, network: Predictor, heads: int) -> tuple[Float32Array, Float32Array]:
    """For the games in play, whose memory moves on."""
    memory = envs.agent_memory[: envs.num_envs]
    outputs = network.predict(envs.observations, heads, memory)
    if memory.size:
        envs.write_agent_memory(slice(envs.num_envs), memory)
    return outputs
