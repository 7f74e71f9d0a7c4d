"""A `ProcessGroup` over `torch.distributed`, with gloo for arrays and NCCL for gradients on GPUs."""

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
from playmill.utils.distributed import ProcessGroup, RankLostError

SILENCE_SECONDS = 30.0  # a rank that sends no heartbeat for this long counts as dead

_HEARTBEAT_SECONDS = 0.5
_GRACE_SECONDS = 3.0  # for the main thread to notice a lost rank by itself, and to close its envs
_COLLECTIVE_TIMEOUT = timedelta(days=7)  # rank 0 may evaluate for long, and it is the heartbeat that finds dead ranks
_RENDEZVOUS_TIMEOUT = timedelta(minutes=10)

_log = logging.getLogger("playmill")


class TorchProcessGroup(ProcessGroup):
    """The ranks that torchrun started.

    Inside `with`, a thread exchanges heartbeats, so that the loss of a rank also ends one that is busy or blocked.
    """

    def __init__(self) -> None:
        _gloo_groups()  # joins the other ranks
        self._uses_nccl = False  # until `set_device` finds that all ranks can use it
        self.rank = distributed.get_rank()
        self.world_size = distributed.get_world_size()
        self._exited = threading.Event()
        self._failed = False
        self._heartbeat = threading.Thread(target=self._exchange_heartbeats, name="playmill heartbeat", daemon=True)

    def __enter__(self) -> Self:
        self._heartbeat.start()
        machines = self.all_gather([platform.machine(), sorted(cpu_features()), numba.__version__, torch.__version__])
        self.same_rounding = all(machine == machines[0] for machine in machines)
        return self

    def __exit__(self, error_type: object = None, *_: object) -> None:
        self._failed = error_type is not None and error_type is not KeyboardInterrupt
        self._exited.set()
        self._heartbeat.join(_GRACE_SECONDS if error_type else None)

    def set_device(self, device: torch.device) -> None:
        if device.type == "cuda":
            torch.cuda.set_device(device)
        # All ranks must choose the transport from the same facts, as a collective that only some join never ends.
        devices = [_Device(*described) for described in self.all_gather(_describe(device))]
        self.same_rounding = self.same_rounding and len({each.name for each in devices}) == 1
        self._uses_nccl = _can_use_nccl(devices)
        if self._uses_nccl:
            _nccl_group()  # all ranks must make it together

    def all_reduce(self, values: Any) -> None:
        tensor = values if isinstance(values, torch.Tensor) else torch.from_numpy(values)
        if not tensor.numel():
            return
        try:
            if tensor.is_cuda and self._uses_nccl:
                distributed.all_reduce(tensor, group=_nccl_group())
            else:
                on_host = tensor.cpu()  # the tensor itself, if it is there already
                distributed.all_reduce(on_host, group=_gloo_groups().arrays)
                tensor.copy_(on_host)
        except RuntimeError:
            raise RankLostError(self._lost_rank_message()) from None

    def _lost_rank_message(self) -> str:
        return f"Rank {self.rank} stops: another rank has died, failed or been silent for {SILENCE_SECONDS:g} s."

    def _exchange_heartbeats(self) -> None:
        """Return once all ranks have exited. If one fails or stops responding first, end this process."""
        with contextlib.suppress(RuntimeError):
            while True:
                self._exited.wait(_HEARTBEAT_SECONDS)
                counts = torch.tensor([self._exited.is_set(), self._failed], dtype=torch.int64)
                distributed.all_reduce(counts, group=_gloo_groups().heartbeats)
                num_exited, num_failed = counts.tolist()
                if num_exited == self.world_size:
                    return
                if num_failed:
                    break
        if not self._exited.wait(_GRACE_SECONDS):
            _log.error(f"playmill: {self._lost_rank_message()} The last checkpoint is whole, and can be resumed.")
            os._exit(1)  # a blocked collective cannot be interrupted


class _GlooGroups(NamedTuple):
    arrays: Any
    heartbeats: Any


@functools.cache
def _gloo_groups() -> _GlooGroups:
    """Return the groups for arrays and for heartbeats. A process joins once, however many runs it trains."""
    if not distributed.is_available():
        raise InputError("This build of PyTorch has no torch.distributed, which several ranks need.")
    try:
        if not distributed.is_initialized():
            distributed.init_process_group("gloo", timeout=_RENDEZVOUS_TIMEOUT)
            atexit.register(_destroy_process_group)
        arrays = distributed.new_group(backend="gloo", timeout=_COLLECTIVE_TIMEOUT)
        distributed.barrier(group=arrays)
        heartbeats = distributed.new_group(backend="gloo", timeout=timedelta(seconds=SILENCE_SECONDS))
    except (RuntimeError, ValueError) as error:
        raise PlaymillError(f"The ranks could not connect: {str(error).splitlines()[0]}") from None
    return _GlooGroups(arrays, heartbeats)


@functools.cache
def _nccl_group() -> Any:
    return distributed.new_group(backend="nccl", timeout=_COLLECTIVE_TIMEOUT)


def _destroy_process_group() -> None:
    """End the groups' threads, which last as long as any reference to a group.

    A thread that frees its last tensor while Python is shutting down aborts the process.
    """
    _gloo_groups.cache_clear()
    _nccl_group.cache_clear()
    if distributed.is_initialized():
        distributed.destroy_process_group()


class _Device(NamedTuple):
    """What a rank tells the others about the device that it trains on."""

    name: str  # "cpu", or the GPU's model
    uuid: str | None  # None unless it is a GPU that NCCL can reach


def _describe(device: torch.device) -> _Device:
    if device.type != "cuda":
        return _Device("cpu", None)
    properties = torch.cuda.get_device_properties(device)
    return _Device(properties.name, str(properties.uuid) if distributed.is_nccl_available() else None)


def _can_use_nccl(devices: Sequence[_Device]) -> bool:
    """Return whether every rank has a GPU of its own, as NCCL requires."""
    gpus = {each.uuid for each in devices if each.uuid is not None}
    return len(gpus) == len(devices)
