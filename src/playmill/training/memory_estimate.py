"""An estimate of the memory that a run takes, so that one that cannot fit is refused before it starts."""

import math
from collections import Counter

from playmill.backends.fused.minibatch import max_chunks
from playmill.backends.fused.tile_size import bytes_per_sample, max_tile_size
from playmill.backends.observation_store import declared_byte_columns
from playmill.envs.runtime import check_memory
from playmill.envs.spec import EnvSpec
from playmill.errors import InputError
from playmill.nn.model import NETWORK_REMEDY, TRAINING_BYTES_PER_PARAMETER, Model
from playmill.training.config import Config

_FLOAT_BYTES = 4
_SCALAR_BYTES_PER_SAMPLE = 64  # its reward, value, advantage and so on
_GPU_PARAMETER_COPIES = 5  # weights, gradients, Adam's two moments, and a cast
_PAST_POLICY_COPIES = 3  # its weights, those that play, and a checkpoint's
_LOSS_FLOATS_PER_OUTPUT = 4  # the intermediate results of the loss, for each output of the policy
_BACKWARD_FACTOR = 2  # the backward pass's own tensors are about as large as those that it reads

# Bytes are added up under the remedy that would lower them, and an error gives the remedy for the largest part.
_ROLLOUT_REMEDY = "Lower num-envs or num-steps."
_MINIBATCH_REMEDY = "Raise accumulation or num-minibatches, or lower num-envs, num-steps or frames."


def estimate_bytes(spec: EnvSpec, config: Config, model: Model) -> int:
    """Return the bytes that a run needs on the host and any GPU together, and raise an `InputError` if it cannot fit.

    What Python and its libraries take is not included.
    """
    on_host = _host_bytes(spec, config, model)
    on_gpu: Counter[str] = Counter()
    if config.learner_name == "torch":
        from playmill.backends.torch import devices, sizing  # PyTorch is optional, and slow to import

        device = devices.pick_device(config.device)
        if device.type == "cuda":
            on_gpu = _torch_bytes(config, model, sizing.activation_bytes(model), is_gpu=True)
            _check_gpu_memory(on_gpu, sizing.free_bytes(device))
        else:
            on_host += _torch_bytes(config, model, sizing.activation_bytes(model), is_gpu=False)
    else:
        on_host += _fused_bytes(config, model)
    check_memory(on_host.total(), _main_remedy(on_host))
    return on_host.total() + on_gpu.total()


def _sample_bytes(model: Model) -> int:
    """Return the bytes of one row of a rollout, without its final observation."""
    floats = model.observation.size + len(model.action.slots)
    mask_bytes = model.action.width
    return _FLOAT_BYTES * floats + mask_bytes + _SCALAR_BYTES_PER_SAMPLE


def _host_bytes(spec: EnvSpec, config: Config, model: Model) -> Counter[str]:
    """Return what every run needs for its envs, its rollout and its network."""
    envs = config.num_envs * (spec.bytes_per_env + _FLOAT_BYTES * model.memory_size)
    saved_as_bytes = (_FLOAT_BYTES - 1) * int(declared_byte_columns(spec).sum())
    row_bytes = _sample_bytes(model) + _FLOAT_BYTES * model.observation.size - 2 * saved_as_bytes
    gradient_bytes = _FLOAT_BYTES * max_chunks(config.runtime().threads, model.num_parameters)
    network = model.num_parameters * (TRAINING_BYTES_PER_PARAMETER + gradient_bytes)
    if spec.players > 1:
        network += config.pool_size * _PAST_POLICY_COPIES * _FLOAT_BYTES * model.num_parameters
    return Counter({_ROLLOUT_REMEDY: envs + config.rollout_size * row_bytes, NETWORK_REMEDY: network})


def _fused_bytes(config: Config, model: Model) -> Counter[str]:
    """Return the extra bytes that the fused learner needs: the recurrent states, and a tile for each thread."""
    span = min(config.memory_span, config.num_steps) if model.memory_parts.state else 1
    tile_bytes = max_tile_size(model.graph, span) * bytes_per_sample(model.graph)
    states = config.rollout_size * _FLOAT_BYTES * model.memory_parts.state
    return Counter({_ROLLOUT_REMEDY: states, NETWORK_REMEDY: config.runtime().threads * tile_bytes})


def _torch_bytes(config: Config, model: Model, activation_bytes: int, is_gpu: bool) -> Counter[str]:
    """Return the extra bytes that the torch learner needs on its device. `activation_bytes` is for one sample."""
    needed: Counter[str] = Counter()
    needed[_ROLLOUT_REMEDY] = config.rollout_size * 2 * _FLOAT_BYTES * model.memory_parts.state
    if is_gpu:  # it then has its own copy of the rollout
        needed[_ROLLOUT_REMEDY] += config.rollout_size * _sample_bytes(model)
    if is_gpu:
        needed[NETWORK_REMEDY] = _FLOAT_BYTES * model.num_parameters * _GPU_PARAMETER_COPIES
    samples_at_once = math.ceil(config.rollout_size / config.num_minibatches / config.accumulation)
    loss_bytes = _FLOAT_BYTES * _LOSS_FLOATS_PER_OUTPUT * model.action.width
    forward_bytes = activation_bytes + loss_bytes + config.frames * _sample_bytes(model)
    needed[_MINIBATCH_REMEDY] = samples_at_once * _BACKWARD_FACTOR * forward_bytes
    return needed


def _check_gpu_memory(needed: Counter[str], free_bytes: int) -> None:
    if needed.total() > free_bytes:
        raise InputError(
            f"These settings need about {needed.total() / 1e9:,.1f} GB on the GPU, and it has "
            f"{free_bytes / 1e9:,.1f} GB free. {_main_remedy(needed)}"
        )


def _main_remedy(needed: Counter[str]) -> str:
    return max(needed, key=needed.__getitem__)
