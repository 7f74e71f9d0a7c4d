"""Running a trained model: the choice of a backend for it, and its use on a vector env."""

from playmill.backends.fused.kernels.arithmetic import Arithmetic
from playmill.backends.fused.network import FusedNetwork
from playmill.backends.predictor import Predictor
from playmill.backends.sampler import ActionSampler
from playmill.envs.vec_env import VecEnv
from playmill.nn.model import Model, require_torch
from playmill.nn.weights import LOG_STD


def make_predictor(model: Model, threads: int, arithmetic: Arithmetic = "float32") -> Predictor:
    """Return a predictor for the model on the CPU. A user's own module needs PyTorch, and runs in float32."""
    if not model.architecture.is_custom:
        return FusedNetwork(model, threads, arithmetic=arithmetic)
    require_torch("This policy's architecture")
    from playmill.backends.torch.inference import TorchPredictor  # PyTorch is optional, and slow to import

    return TorchPredictor(model, threads)


def make_sampler(model: Model, envs: VecEnv, greedy: bool) -> ActionSampler:
    """Prepare the envs for the model, and return a sampler that turns the model's outputs into their actions."""
    model.prepare_envs(envs)
    return ActionSampler(envs, model.weights[LOG_STD], model.action_scale, greedy)
