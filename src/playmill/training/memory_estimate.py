"""About how much memory a run takes. One that cannot fit is refused before it starts."""

import math

from playmill.backends.fused.learner import max_chunks
from playmill.envs.runtime import check_memory
from playmill.envs.spec import EnvSpec
from playmill.errors import InputError
from playmill.nn.model import Model
from playmill.training.config import Config

_PARAMETER_COPIES = 12  # besides the gradients: weights, their transposes, Adam's state, and a checkpoint's copies
_DEVICE_COPIES = 5  # weights, gradients, Adam's two moments, and a cast
_BACKWARD = 2  # the backward pass's own tensors are about as large as those that it reads

_ROLLOUT_REMEDY = "Lower num-envs or num-steps."
_NETWORK_REMEDY = "Lower hidden, or the network's other sizes."
_MINIBATCH_REMEDY = "Raise accumulation or num-minibatches, or lower num-envs, num-steps or frames."


def check_perceptron_fits(parameters: int) -> None:
    check_memory(4 * _PARAMETER_COPIES * parameters, _NETWORK_REMEDY)


def estimate_bytes(game: EnvSpec, config: Config, model: Model) -> int:
    """On the host and any GPU together, besides what Python and its libraries take."""
    observation, action, rows = model.observation.size, model.action, config.rollout_size
    sample = 4 * observation + action.width + 4 * len(action.slots) + 64
    host = {
        _ROLLOUT_REMEDY: config.num_envs * (game.bytes_per_env + 4 * model.memory_size)
        + rows * (sample + 4 * observation),
        _NETWORK_REMEDY: 4 * model.num_parameters * (_PARAMETER_COPIES + max_chunks(config.runtime().threads)),
    }
    on_gpu: dict[str, int] = {}
    if config.learner_name == "torch":
        from playmill.backends.torch import devices, sizing

        is_gpu = (device := devices.pick_device(config.device)).type == "cuda"
        at_once = math.ceil(rows / config.num_minibatches / config.accumulation)
        learner = {
            _ROLLOUT_REMEDY: rows * (sample * (is_gpu or config.frames > 1) + 8 * model.memory_parts.state),
            _NETWORK_REMEDY: 4 * model.num_parameters * _DEVICE_COPIES * is_gpu,
            _MINIBATCH_REMEDY: at_once
            * _BACKWARD
            * (sizing.activation_bytes(model) + 16 * action.width + config.frames * sample),
        }
        host, on_gpu = (host, learner) if is_gpu else ({key: host.get(key, 0) + learner[key] for key in learner}, {})
        if is_gpu and (needed := sum(on_gpu.values())) > (free := sizing.free_bytes(device)):
            raise InputError(
                f"These settings need about {needed / 1e9:,.1f} GB on the GPU, and it has {free / 1e9:,.1f} GB free. "
                f"{max(on_gpu, key=on_gpu.__getitem__)}"
            )
    check_memory(sum(host.values()), max(host, key=host.__getitem__))
    return sum(host.values()) + sum(on_gpu.values())
