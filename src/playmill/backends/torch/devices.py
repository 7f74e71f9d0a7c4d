"""The choice of device and precision, deterministic kernels, and copies from the host to the device."""

import contextlib
import os
from collections.abc import Iterator
from typing import Any

import torch
import torch.utils.deterministic
from numpy.typing import NDArray
from torch import Tensor

from playmill.errors import InputError

_MIN_BFLOAT16_PARAMETERS = 200_000  # below this, casting costs about what bfloat16 saves
_MIN_BFLOAT16_CAPABILITY = 8  # CUDA's compute capability: Ampere


def pick_device(name: str) -> torch.device:
    """Return the device for "auto", "cpu", "cuda" or "cuda:N", or raise an `InputError` if it cannot be used.

    "auto" is a GPU if PyTorch can compute on it, and otherwise the CPU. N defaults to the local rank.
    """
    if name == "cpu":
        return torch.device("cpu")
    # `device_count` includes GPUs whose driver is too old for this build of PyTorch.
    num_gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    number = name.partition(":")[2]
    index = int(number) if number else _local_rank() % max(num_gpus, 1)
    problem = _gpu_problem(index) if index < num_gpus else f"PyTorch finds {num_gpus} GPUs that it can use"
    if problem is None:
        return torch.device("cuda", index)
    if name == "auto":
        return torch.device("cpu")
    raise InputError(
        f"There is no device '{name}': {problem}. Use --device cpu, or a build of PyTorch for your GPU and its driver."
    )


def _local_rank() -> int:
    return int(os.environ.get("LOCAL_RANK", 0))


def _gpu_problem(index: int) -> str | None:
    """Return why nothing runs on this GPU, or None. The build may lack kernels for it, or another process hold it."""
    # Older versions of PyTorch ask for this, before cuBLAS is first used, if its products are to be deterministic.
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    try:
        torch.ones(1, device=torch.device("cuda", index)).item()
    except RuntimeError as error:
        return str(error).partition("\n")[0].rstrip(".")
    return None


@contextlib.contextmanager
def deterministic_kernels() -> Iterator[None]:
    """Use deterministic algorithms, which exact resuming needs, and restore the process's own settings afterwards.

    PyTorch warns of an operation that has no deterministic kernel, which only a user's module can have.
    """
    settings: Any = torch.utils.deterministic
    mode = torch.get_deterministic_debug_mode()
    fill_memory = settings.fill_uninitialized_memory
    benchmark = torch.backends.cudnn.benchmark
    torch.set_deterministic_debug_mode(mode or "warn")
    settings.fill_uninitialized_memory = False  # it would cost a pass over each new tensor
    torch.backends.cudnn.benchmark = False  # it would choose among kernels by timing them
    try:
        yield
    finally:
        torch.set_deterministic_debug_mode(mode)
        settings.fill_uninitialized_memory = fill_memory
        torch.backends.cudnn.benchmark = benchmark


def has_bfloat16(device: torch.device) -> bool:
    """Return whether the hardware has bfloat16. PyTorch emulates it elsewhere, many times more slowly than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= _MIN_BFLOAT16_CAPABILITY
    from playmill.jit.compiler import cpu_features

    return bool(cpu_features() & {"avx512bf16", "amx-bf16", "bf16"}) and torch.backends.mkldnn.is_available()


def uses_bfloat16(precision: str, device: torch.device, num_parameters: int) -> bool:
    """Return whether a network of this size trains under bfloat16 autocast, given the `precision` setting."""
    is_wanted = precision == "bfloat16" or (precision == "auto" and num_parameters >= _MIN_BFLOAT16_PARAMETERS)
    return is_wanted and has_bfloat16(device)


class DeviceTransfer:
    """Turns NumPy arrays into tensors on a device.

    On the CPU a tensor shares the array's memory. A copy to a GPU goes through pinned memory, and the host does not
    wait for it. PyTorch's allocator reuses a pinned buffer only when its copy is done.
    """

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.shares_memory = device.type == "cpu"

    def to_device(self, array: NDArray[Any]) -> Tensor:
        tensor = torch.from_numpy(array)
        if self.shares_memory:
            return tensor
        staging = torch.empty(tensor.shape, dtype=tensor.dtype, pin_memory=self.device.type == "cuda")
        return staging.copy_(tensor).to(self.device, non_blocking=True)
