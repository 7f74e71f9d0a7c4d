"""Running a trained model: the choice of a backend for it, and its use on a vector env."""

from typing import Protocol

from playmill.backends.fused.network import FusedMLP
from playmill.backends.sampler import ActionSampler
from playmill.envs.vec_env import VecEnv
from playmill.nn.architecture import BOTH, LOG_STD
from playmill.nn.model import Model, require_torch
from playmill.utils.array_types import Float32Array


class Predictor(Protocol):
    """A network's forward pass on NumPy arrays, in either backend."""

    def predict(
        self, observations: Float32Array, heads: int = BOTH, memory: Float32Array | None = None
    ) -> tuple[Float32Array, Float32Array]:
        """Return the policy's outputs and the values for a batch of observations.

        Args:
            observations: Raw observations, (rows, observation size). The predictor normalises them.
            heads: `POLICY`, `VALUE` or `BOTH`. The result for a head that is left out is meaningless.
            memory: The agent's memory, (rows, model.memory_size), which is advanced by one step in place.

        Returns:
            The logits and Gaussian means, (rows, action width), and the values in units of the reward scale, (rows,).
        """


def make_predictor(model: Model, threads: int) -> Predictor:
    """Return a predictor for the model on the CPU. An MLP runs in the fused backend, and any other in PyTorch."""
    if model.architecture.is_mlp:
        return FusedMLP(model, threads)
    require_torch("This policy's architecture")
    from playmill.backends.torch.inference import TorchPredictor  # PyTorch is optional, and slow to import

    return TorchPredictor(model, threads)


def make_sampler(model: Model, envs: VecEnv, greedy: bool) -> ActionSampler:
    """Prepare the envs for the model, and return a sampler that turns the model's outputs into their actions."""
    model.prepare_envs(envs)
    return ActionSampler(envs, model.weights[LOG_STD], model.action_scale, greedy)


def predict_envs(envs: VecEnv, predictor: Predictor, heads: int) -> tuple[Float32Array, Float32Array]:
    """Return the policy's outputs and the values for the envs' current observations, and advance the agent's memory."""
    memory = envs.agent_memory[: envs.num_envs]
    outputs, values = predictor.predict(envs.observations, heads, memory)
    if memory.size:
        envs.write_agent_memory(slice(envs.num_envs), memory)
    return outputs, values
