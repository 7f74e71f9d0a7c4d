"""The agent that plays a trained network."""

from dataclasses import dataclass

import numpy as np

from playmill.backends.inference import make_predictor, make_sampler
from playmill.envs.vec_env import VecEnv
from playmill.nn.graph import POLICY
from playmill.nn.model import Model
from playmill.nn.weights import LOG_STD, Weights
from playmill.utils.array_types import BoolArray, Float32Array


@dataclass(frozen=True)
class PolicyAgent:
    """Takes the policy's most probable legal action, or with `sample`, draws one as training does."""

    model: Model
    sample: bool = False

    @property
    def name(self) -> str:
        return "sampled" if self.sample else "greedy"

    def bind(self, envs: VecEnv) -> "PolicyActor":
        return PolicyActor(self.model, envs, self.sample)

    def stochastic(self) -> "PolicyAgent":
        return PolicyAgent(self.model, sample=True)


class PolicyActor:
    """The `Actor` of a `PolicyAgent`."""

    def __init__(self, model: Model, envs: VecEnv, sample: bool) -> None:
        self._envs = envs
        self._memory_size = model.memory_size
        self._predictor = make_predictor(model, envs.threads)
        self._sampler = make_sampler(model, envs, greedy=not sample)

    def set_weights(self, weights: Weights) -> None:
        self._predictor.set_weights(weights)
        self._sampler.state.log_std = weights[LOG_STD]

    def __call__(self, needed: BoolArray | None = None) -> None:
        self._sampler.sample(self._predict_all() if self._envs.num_seats == 1 else self._predict_some(needed))

    def _predict_all(self) -> Float32Array:
        envs = self._envs
        memory = envs.agent_memory[: envs.num_envs]
        outputs, _ = self._predictor.predict(envs.observations, POLICY, memory)
        if memory.size:
            envs.write_agent_memory(slice(envs.num_envs), memory)
        return outputs

    def _predict_some(self, needed: BoolArray | None) -> Float32Array:
        """Run the network only where it is needed, since the other rows belong to other seats' agents."""
        envs = self._envs
        rows = np.arange(envs.num_envs) if needed is None else np.flatnonzero(needed)
        memory = envs.memory_to_play(rows, self._memory_size) if self._memory_size else None
        outputs = np.zeros(envs.masks.shape, np.float32)
        outputs[rows], _ = self._predictor.predict(envs.observations[rows], POLICY, memory)
        if memory is not None:
            envs.set_memory_to_play(rows, memory)
        return outputs
