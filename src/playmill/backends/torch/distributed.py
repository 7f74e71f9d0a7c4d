"""A team over `torch.distributed`: gloo for arrays, and NCCL for gradients on GPUs."""

import atexit
import contextlib
import functools
import logging
import os
import platform
import threading
from collections.abc import Sequence
from datetime import timedelta
from typing import Any, NamedTuple, Self

import numba
import torch
import torch.distributed as distributed

from playmill.errors import InputError, PlaymillError
from playmill.jit.compiler import cpu_features
from playmill.utils.distributed import RankLostError, Team

SILENCE_SECONDS = 30.0  # after which a frozen or unplugged rank counts as dead

_BEAT_SECONDS = 0.5
_GRACE_SECONDS = 3.0  # for the main thread to notice by itself, and to close its envs
_PATIENCE = timedelta(days=7)  # the leader may evaluate for long; the heartbeat finds the dead
_MEETING = timedelta(minutes=10)

_log = logging.getLogger("playmill")


class Ranks(Team):
    """Inside `with`, a thread trades heartbeats, so that the loss of a rank also ends one that is busy or blocked."""

    def __init__(self) -> None:
        self._arrays, self._beats = _groups()
        self._gradients: Any = None  # NCCL's group, if it is in use
        self.rank, self.size = distributed.get_rank(), distributed.get_world_size()
        self._left, self._failed = threading.Event(), False
        self._heart = threading.Thread(target=self._beat, name="playmill heartbeat", daemon=True)

    def __enter__(self) -> Self:
        self._heart.start()
        machines = self.tell([platform.machine(), sorted(cpu_features()), numba.__version__, torch.__version__])
        self.rounds_alike = all(each == machines[0] for each in machines)
        return self

    def use_device(self, device: torch.device) -> None:
        """All ranks choose the transport from the same facts, as a collective that only some join never ends."""
        if device.type == "cuda":
            torch.cuda.set_device(device)
        devices = [_Device(*each) for each in self.tell(_describe(device))]
        self.rounds_alike = self.rounds_alike and len({each.name for each in devices}) == 1
        self._gradients = _nccl_group() if _can_use_nccl(devices) else None

    def __exit__(self, kind: object = None, *_: object) -> None:
        self._failed = kind is not None and kind is not KeyboardInterrupt
        self._left.set()
        self._heart.join(_GRACE_SECONDS if kind else None)

    def add_up(self, values: Any) -> None:
        tensor = values if isinstance(values, torch.Tensor) else torch.from_numpy(values)
        if not tensor.numel():
            return
        try:
            if tensor.is_cuda and self._gradients is not None:
                distributed.all_reduce(tensor, group=self._gradients)
            else:
                on_host = tensor.cpu()  # the tensor itself, if it is there already
                distributed.all_reduce(on_host, group=self._arrays)
                tensor.copy_(on_host)
        except RuntimeError:
            raise RankLostError(self._farewell()) from None

    def _farewell(self) -> str:
        return f"Rank {self.rank} stops: another rank has died, failed or been silent for {SILENCE_SECONDS:g} s."

    def _beat(self) -> None:
        with contextlib.suppress(RuntimeError):
            while True:
                self._left.wait(_BEAT_SECONDS)
                news = torch.tensor([self._left.is_set(), self._failed], dtype=torch.int64)
                distributed.all_reduce(news, group=self._beats)
                if news[0] == self.size:
                    return
                if news[1]:
                    break
        if not self._left.wait(_GRACE_SECONDS):
            _log.error(f"playmill: {self._farewell()} The last checkpoint is whole, and can be resumed.")
            os._exit(1)  # a blocked collective cannot be interrupted


@functools.cache
def _groups() -> tuple[Any, Any]:
    """One for arrays and one for heartbeats. A process meets the others once, however many runs it trains."""
    if not distributed.is_available():
        raise InputError("This build of PyTorch has no torch.distributed, which several ranks need.")
    try:
        if not distributed.is_initialized():
            distributed.init_process_group("gloo", timeout=_MEETING)
            atexit.register(_part)
        timeouts = (_PATIENCE, timedelta(seconds=SILENCE_SECONDS))
        distributed.barrier(group=(arrays := distributed.new_group(backend="gloo", timeout=timeouts[0])))
        return arrays, distributed.new_group(backend="gloo", timeout=timeouts[1])
    except (RuntimeError, ValueError) as error:
        raise PlaymillError(f"The ranks could not meet: {str(error).splitlines()[0]}") from None


class _Device(NamedTuple):
    name: str  # "cpu", or the GPU's model
    uuid: str | None  # of a GPU that NCCL can reach


def _describe(device: torch.device) -> _Device:
    if device.type != "cuda":
        return _Device("cpu", None)
    properties = torch.cuda.get_device_properties(device)
    return _Device(properties.name, str(properties.uuid) if distributed.is_nccl_available() else None)


def _can_use_nccl(devices: Sequence[_Device]) -> bool:
    """NCCL wants a GPU for each rank, and a different one."""
    gpus = {each.uuid for each in devices if each.uuid is not None}
    return len(gpus) == len(devices)


@functools.cache
def _nccl_group() -> Any:
    return distributed.new_group(backend="nccl", timeout=_PATIENCE)


def _part() -> None:
    if distributed.is_initialized():
        distributed.destroy_process_group()
