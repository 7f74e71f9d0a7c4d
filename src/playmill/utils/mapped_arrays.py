"""Arrays that are too large to read at each start: kept in the cache folder, and mapped into memory from there.

Processes that map the same file share its memory.
"""

import contextlib
import hashlib
import mmap
import os
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playmill.utils import disk_cache

Bytes = NDArray[np.uint8]

_PAGE = 4096  # bytes. The file's head fills one, and each array whole ones.
_CHECKSUM_BYTES = 32
_MAX_FILES, _MAX_BYTES = 64, 2.5e9
_MIN_FREE_BYTES = 5e9  # the cache must not take the room that a run's checkpoints need


def mapped(key: str, work_out: Callable[[], Sequence[NDArray[Any]]]) -> list[Bytes]:
    """The bytes of the contiguous arrays that `work_out` gives, to be read only. `key` is as for `kept`."""
    path = disk_cache.folder() / f"{key}.arrays"
    with contextlib.suppress(OSError, ValueError):
        return _open(path)
    arrays = [np.asarray(each).reshape(-1).view(np.uint8) for each in work_out()]
    sizes = [len(each) for each in arrays]
    if _has_room(sum(sizes)):
        head = np.array([len(arrays), *sizes], np.int64).tobytes().ljust(_PAGE - _CHECKSUM_BYTES, b"\0")
        pieces = [piece for each in arrays for piece in (each.data, bytes(-len(each) % _PAGE))]
        disk_cache.keep(path, [_checksum(path, arrays), head, *pieces], _MAX_FILES, _MAX_BYTES)
    return arrays


def _open(path: Path) -> list[Bytes]:
    """Raises ValueError if the file is damaged."""
    with path.open("rb") as file:
        content = np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), np.uint8)
    count, *sizes = content[_CHECKSUM_BYTES:_PAGE].view(np.int64).tolist()
    arrays, start = [], _PAGE
    for size in sizes[:count]:
        arrays.append(content[start : start + size])
        start += size + -size % _PAGE
    if content[:_CHECKSUM_BYTES].tobytes() != _checksum(path, arrays):
        raise ValueError("wrong checksum")
    with contextlib.suppress(OSError):
        os.utime(path)  # so that those in use stay
    return arrays


def _checksum(path: Path, arrays: Sequence[Bytes]) -> bytes:
    """Each page is summed first, as hashing a gigabyte would take seconds."""
    digest = hashlib.sha256(path.name.encode())
    for each in arrays:
        whole = len(each) // _PAGE * _PAGE
        sums = each[:whole].view(np.uint64).reshape(-1, _PAGE // 8).sum(axis=1)
        digest.update(f"{len(each)} ".encode() + sums.tobytes() + each[whole:].tobytes())
    return digest.digest()


def _has_room(size: int) -> bool:
    folder = disk_cache.folder().absolute()
    nearest = next(each for each in (folder, *folder.parents) if os.path.exists(each))
    return shutil.disk_usage(nearest).free - size >= _MIN_FREE_BYTES
