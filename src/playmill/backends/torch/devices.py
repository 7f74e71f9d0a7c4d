"""Where the torch learner runs, in what precision, and how arrays get there."""

import contextlib
import os
from collections.abc import Iterator
from typing import Any

import torch
import torch.utils.deterministic
from numpy.typing import NDArray
from torch import Tensor

from playmill.errors import InputError

_MIN_PARAMETERS = 200_000  # below this, casting costs about what bfloat16 saves


def pick_device(name: str) -> torch.device:
    """The device for "auto", "cpu", "cuda" or "cuda:N". "auto" is a GPU if PyTorch can compute on it."""
    if name == "cpu":
        return torch.device("cpu")
    # The count includes GPUs whose driver is too old for this build of PyTorch.
    gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    number = name.partition(":")[2]
    index = int(number) if number else _local_rank() % max(gpus, 1)
    problem = _gpu_problem(index) if index < gpus else f"PyTorch finds {gpus} GPUs that it can use"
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
    """Why nothing runs on this GPU: the build may have no kernels for it, or another process may hold it."""
    # Older versions of PyTorch ask for this, before cuBLAS is first used, if its products are to be deterministic.
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    try:
        torch.ones(1, device=torch.device("cuda", index)).item()
    except RuntimeError as error:
        return str(error).partition("\n")[0].rstrip(".")
    return None


@contextlib.contextmanager
def deterministic_kernels() -> Iterator[None]:
    """Inside, equal inputs give equal bits, which exact resuming needs. The process's own settings return afterwards.

    PyTorch warns of an operation that has no such kernel, which only a user's module can have.
    """
    settings: Any = torch.utils.deterministic
    mode = torch.get_deterministic_debug_mode()
    fills = settings.fill_uninitialized_memory
    benchmarks = torch.backends.cudnn.benchmark
    torch.set_deterministic_debug_mode(mode or "warn")
    settings.fill_uninitialized_memory = False  # it would cost a pass over each new tensor
    torch.backends.cudnn.benchmark = False  # it would choose among kernels by the clock
    try:
        yield
    finally:
        torch.set_deterministic_debug_mode(mode)
        settings.fill_uninitialized_memory = fills
        torch.backends.cudnn.benchmark = benchmarks


def has_bfloat16(device: torch.device) -> bool:
    """In hardware. PyTorch emulates it elsewhere, many times more slowly than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    from playmill.jit.compiler import cpu_features

    return bool(cpu_features() & {"avx512bf16", "amx-bf16", "bf16"}) and torch.backends.mkldnn.is_available()


def uses_bfloat16(precision: str, device: torch.device, parameters: int) -> bool:
    is_wanted = precision == "bfloat16" or (precision == "auto" and parameters >= _MIN_PARAMETERS)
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
