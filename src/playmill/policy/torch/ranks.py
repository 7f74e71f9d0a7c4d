"""A team over `torch.distributed`: gloo for arrays, and NCCL for gradients on GPUs."""

import atexit
import contextlib
import functools
import logging
import os
import platform
import threading
from datetime import timedelta
from typing import Any, Self

import numba
import torch
import torch.distributed as distributed

from playmill.errors import InputError, PlaymillError
from playmill.kit.native.compiler import cpu_features
from playmill.policy.team import RankLostError, Team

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
        self.rank, self.size = distributed.get_rank(), distributed.get_world_size()
        self._left, self._failed = threading.Event(), False
        self._heart = threading.Thread(target=self._beat, name="playmill heartbeat", daemon=True)

    def __enter__(self) -> Self:
        self._heart.start()
        gpus = torch.cuda.device_count()
        if gpus:
            torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)) % gpus)
        gpu = torch.cuda.get_device_name() if gpus else None
        machines = self.tell([platform.machine(), sorted(cpu_features()), numba.__version__, torch.__version__, gpu])
        self.rounds_alike = all(each == machines[0] for each in machines)
        return self

    def __exit__(self, kind: object = None, *_: object) -> None:
        self._failed = kind is not None and kind is not KeyboardInterrupt
        self._left.set()
        self._heart.join(_GRACE_SECONDS if kind else None)

    def add_up(self, values: Any) -> None:
        tensor = values if isinstance(values, torch.Tensor) else torch.from_numpy(values)
        try:
            if tensor.numel():
                distributed.all_reduce(tensor, group=_gpu_group() if tensor.is_cuda else self._arrays)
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


@functools.cache
def _gpu_group() -> Any:
    """NCCL wants a GPU for each rank. Ranks that share one go through gloo."""
    is_crowded = torch.tensor(int(int(os.environ.get("LOCAL_WORLD_SIZE", 1)) > torch.cuda.device_count()))
    distributed.all_reduce(is_crowded, group=_groups()[0])
    if is_crowded or not distributed.is_nccl_available():
        return _groups()[0]
    return distributed.new_group(backend="nccl", timeout=_PATIENCE)


def _part() -> None:
    if distributed.is_initialized():
        distributed.destroy_process_group()
