"""Where the torch learner runs, in what precision, and how arrays get there."""

import logging
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from playmill.errors import InputError

_LEAST_PARAMETERS = 200_000  # below this, casting costs about what bfloat16 saves

_log = logging.getLogger("playmill")


def pick_device(name: str) -> torch.device:
    gpus = torch.cuda.device_count()
    if name == "auto":
        return torch.device("cuda" if gpus else "cpu")
    if name != "cpu" and int(name.partition(":")[2] or 0) >= gpus:
        raise InputError(f"There is no device '{name}': PyTorch finds {gpus} GPUs. Use --device cpu.")
    return torch.device(name)


def has_bfloat16(device: torch.device) -> bool:
    """In hardware. PyTorch emulates it elsewhere, many times more slowly than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    from playmill.kit.native.compiler import cpu_features

    return bool(cpu_features() & {"avx512bf16", "amx-bf16", "bf16"}) and torch.backends.mkldnn.is_available()


def uses_bfloat16(precision: str, device: torch.device, parameters: int) -> bool:
    if precision == "bfloat16" and not has_bfloat16(device):
        _log.warning(f"This {'GPU' if device.type == 'cuda' else 'CPU'} has no bfloat16, so training is in float32.")
    is_wanted = precision == "bfloat16" or (precision == "auto" and parameters >= _LEAST_PARAMETERS)
    return is_wanted and has_bfloat16(device)


class Ferry:
    """Carries arrays to the device. On a GPU it goes through pinned memory, and the host does not wait for it.

    PyTorch keeps a pinned buffer until its copy is done, and then hands it out again.
    """

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.shares_memory = device.type == "cpu"

    def carry(self, array: NDArray[Any]) -> Tensor:
        tensor = torch.from_numpy(array)
        return tensor if self.shares_memory else self._staged(tensor).to(self.device, non_blocking=True)

    def _staged(self, tensor: Tensor) -> Tensor:
        return torch.empty(tensor.shape, dtype=tensor.dtype, pin_memory=self.device.type == "cuda").copy_(tensor)
