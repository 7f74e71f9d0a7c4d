"""A cache of slow results, such as compiled code and generated levels, in the user's cache folder.

An entry is one file that holds a list of byte arrays: a header page with a checksum and their sizes, and then each
array, starting on a page. Entries are memory-mapped, so processes that use the same one share its memory.

A file appears whole or not at all, so processes need no lock. A damaged file is computed again, a folder that cannot be
written costs only time, and the folder is safe to delete. The least recently used files are evicted.
"""

import contextlib
import functools
import hashlib
import logging
import mmap
import os
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
from numpy.typing import NDArray

from playmill.utils.files import write_atomically

ByteArray = NDArray[np.uint8]

_MAX_FILES = 4000
_MAX_TOTAL_BYTES = 2.5e9
_LARGE_BYTES = 2**24  # from this size on, writing checks the free disk space, and the checksum takes a shortcut
_MIN_FREE_BYTES = 5e9  # a large entry must not take the room that a run's checkpoints need
_PAGE_BYTES = 4096
_CHECKSUM_BYTES = 32
_ENTRY_PATTERN = "[0-9a-f]" * 64 + ".*"  # nothing else in the folder is ever deleted

_log = logging.getLogger("playmill")


def cache_folder() -> Path:
    return Path(os.environ.get("PLAYMILL_CACHE_DIR") or platformdirs.user_cache_dir("playmill"))


def cached_bytes(key: str, compute: Callable[[], bytes]) -> bytes:
    """Return the result of `compute()`, from the disk cache if an earlier call had the same key.

    Args:
        key: Any text that identifies the result. It must cover everything that the result depends on, including the
            version of the code that computes it.
        compute: Computes the result if it is not in the cache.

    Example:
        ```python
        solution = cached_bytes(f"my_game solution, version 3, {settings!r}", lambda: solve(settings).tobytes())
        ```
    """
    (content,) = cached_arrays(key, lambda: [np.frombuffer(compute(), np.uint8)])
    return content.tobytes()


def cached_arrays(key: str, compute: Callable[[], Sequence[NDArray[Any]]]) -> list[ByteArray]:
    """Return the arrays from `compute()`, memory-mapped from the disk cache if an earlier call had the same key.

    Args:
        key: Any text that identifies the result. It must cover everything that the result depends on, including the
            version of the code that computes it.
        compute: Computes up to 500 arrays if they are not in the cache.

    Returns:
        Each array as flat bytes, which must not be written to. `.view(dtype).reshape(shape)` restores it.
    """
    path = cache_folder() / f"{hashlib.sha256(key.encode(errors='backslashreplace')).hexdigest()}.bin"
    arrays = _read_entry(path)
    if arrays is None:
        arrays = [np.asarray(array).reshape(-1).view(np.uint8) for array in compute()]
        _write_entry(path, arrays)
    return arrays


def _read_entry(path: Path) -> list[ByteArray] | None:
    """Map an entry's arrays into memory. Return None if the file is missing or damaged."""
    try:
        with path.open("rb") as file:
            content = np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), np.uint8)
        count, *sizes = content[_CHECKSUM_BYTES:_PAGE_BYTES].view(np.int64).tolist()
    except (OSError, ValueError):
        return None
    arrays = []
    start = _PAGE_BYTES
    for size in sizes[:count]:
        arrays.append(content[start : start + size])
        start += size + _padding(size)
    if content[:_CHECKSUM_BYTES].tobytes() != _checksum(path, arrays):
        return None
    with contextlib.suppress(OSError):
        os.utime(path)  # eviction goes by this time
    return arrays


def _write_entry(path: Path, arrays: list[ByteArray]) -> None:
    """Store arrays if there is room for them, and evict other entries as needed."""
    sizes = [len(array) for array in arrays]
    header = _checksum(path, arrays) + np.array([len(arrays), *sizes], np.int64).tobytes()
    pieces: list[bytes | memoryview] = [header.ljust(_PAGE_BYTES, b"\0")]
    for array in arrays:
        pieces += [array.data, bytes(_padding(len(array)))]
    try:
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        if sum(sizes) >= _LARGE_BYTES and shutil.disk_usage(path.parent).free - sum(sizes) < _MIN_FREE_BYTES:
            return
        write_atomically(path, *pieces)
    except OSError as error:
        _warn_unwritable(path.parent, error.strerror)
        return
    with contextlib.suppress(OSError):  # another process may be evicting too
        _evict(path.parent)


def _evict(folder: Path) -> None:
    """Go through the entries from the most recently used, and delete each that no longer fits within the limits."""
    stats = {path: path.stat() for path in folder.glob(_ENTRY_PATTERN)}
    num_files = 0
    total_bytes = 0
    for path in sorted(stats, key=lambda path: stats[path].st_mtime, reverse=True):
        if num_files < _MAX_FILES and total_bytes + stats[path].st_size <= _MAX_TOTAL_BYTES:
            num_files += 1
            total_bytes += stats[path].st_size
        else:
            path.unlink()


def _padding(size: int) -> int:
    """Return the number of bytes from `size` to the end of its page."""
    return -size % _PAGE_BYTES


def _checksum(path: Path, arrays: Sequence[ByteArray]) -> bytes:
    """Hash an entry's name and content. Hashing a gigabyte takes seconds, so a large array's pages are summed first."""
    digest = hashlib.sha256(path.name.encode())
    for array in arrays:
        summed_bytes = len(array) // _PAGE_BYTES * _PAGE_BYTES if len(array) >= _LARGE_BYTES else 0
        page_sums = array[:summed_bytes].view(np.uint64).reshape(-1, _PAGE_BYTES // 8).sum(axis=1)
        digest.update(f"{len(array)} ".encode() + page_sums.tobytes())
        digest.update(array[summed_bytes:].data)
    return digest.digest()


@functools.cache  # so that a process says it once
def _warn_unwritable(folder: Path, reason: str | None) -> None:
    _log.warning(
        f"Cannot cache compiled code and solutions in {folder} ({reason}), so every run computes them again. "
        "Set PLAYMILL_CACHE_DIR to a folder that you can write to."
    )
