"""The cores and memory that this process may use: the machine's, within the limits of its container and of `ulimit`."""

import functools
import math
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

_PROCESS = Path("/proc/self")
# Bytes of address space that a run maps later, and hardly touches: libraries, threads' stacks and malloc's arenas.
_RESERVED_ADDRESSES = 2**28


class MemoryLimit(NamedTuple):
    free: int
    """The limit in bytes, less what this process holds already."""
    setter: str
    """Who sets it, such as "this container"."""


def usable_cores() -> int:
    """Those that the process may run on, or fewer if a control group rations CPU time. A part of a core counts as 1."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([cores, *(math.ceil(quota) for quota in _cpu_quotas(_PROCESS))])


def local_ranks() -> int:
    """How many processes torchrun has started on this machine, or else 1."""
    return count_in("LOCAL_WORLD_SIZE") or 1


def count_in(variable: str) -> int:
    """The whole number in an environment variable, or 0."""
    text = os.environ.get(variable, "")
    return int(text) if text.isdecimal() else 0


def memory_limit() -> MemoryLimit | None:
    """The tightest limit on this process's memory, or None on Windows. The ranks of a run share theirs equally."""
    if sys.platform == "win32":
        return None
    import resource

    shared = [(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"), "this machine")]
    for folder in _control_groups(_PROCESS, "memory"):
        for name in ("memory.max", "memory.limit_in_bytes"):  # in cgroups v2 and v1
            shared += [(size, "this container") for size in _numbers_in(folder / name)]
    limits = [MemoryLimit(size // local_ranks() - _bytes_held("RssAnon"), setter) for size, setter in shared]

    for kind, held, setter in ((resource.RLIMIT_AS, "VmSize", "-v"), (resource.RLIMIT_DATA, "VmData", "-d")):
        size, _ = resource.getrlimit(kind)
        if size != resource.RLIM_INFINITY:
            unmapped = size - _bytes_held(held)
            limits.append(MemoryLimit(unmapped - min(_RESERVED_ADDRESSES, unmapped // 2), f"`ulimit {setter}`"))
    tightest = min(limits)
    return tightest._replace(free=max(tightest.free, 0))


def _bytes_held(name: str) -> int:
    found = re.search(rf"^{name}:\s*(\d+) kB", _text_of(_PROCESS / "status"), re.MULTILINE)
    return int(found[1]) * 1024 if found else 0


@functools.cache
def _cpu_quotas(process: Path) -> tuple[float, ...]:
    """In cores. A group without one says "max" in cgroups v2, and -1 in v1."""
    quotas = []
    for folder in _control_groups(process, "cpu"):
        version_1 = _numbers_in(folder / "cpu.cfs_quota_us") + _numbers_in(folder / "cpu.cfs_period_us")
        match _numbers_in(folder / "cpu.max") or version_1:
            case [quota, period] if quota > 0 and period > 0:
                quotas.append(quota / period)
    return tuple(quotas)


def _control_groups(process: Path, controller: str) -> Iterator[Path]:
    """The folders of the process's control group and of those above it, whose limits hold too.

    The formats are in the Linux manual pages cgroups(7) and proc_pid_mountinfo(5).
    """
    groups = {}  # by the type of file system
    for line in _text_of(process / "cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            groups["cgroup" if controllers else "cgroup2"] = PurePosixPath(path)

    for line in _text_of(process / "mountinfo").splitlines():
        mount, _, file_system = line.partition(" - ")
        kind, *_, options = file_system.split(" ")
        if kind not in groups or (kind == "cgroup" and controller not in options.split(",")):
            continue
        root, mount_point = map(_unescaped, mount.split(" ")[3:5])
        if groups[kind].is_relative_to(root):  # a container mounts only its own part of the tree
            inner = groups[kind].relative_to(root)
            yield from (Path(mount_point, group) for group in (inner, *inner.parents))


def _unescaped(path: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda octal: chr(int(octal[1], 8)), path)


def _numbers_in(path: Path) -> list[int]:
    return [int(word) for word in _text_of(path).split() if word.isdecimal()]


def _text_of(path: Path) -> str:
    """Empty where the system has no such file."""
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""
