"""Results that are dear to work out, kept as checksummed files in the user's cache folder.

A file appears whole or not at all, so processes need no lock. One that is damaged is worked out
again, and a folder that cannot be written costs only time.
"""

import contextlib
import functools
import hashlib
import logging
import math
import os
from collections.abc import Callable, Sequence
from pathlib import Path

import platformdirs

from playmill.utils.files import write_atomically

_CHECKSUM_BYTES = 32

_log = logging.getLogger("playmill")


def folder() -> Path:
    return Path(os.environ.get("PLAYMILL_CACHE_DIR") or platformdirs.user_cache_dir("playmill"))


def cached_bytes(key: str, suffix: str, most_files: int, work_out: Callable[[], bytes]) -> bytes:
    """What `work_out` gives. `key` is a SHA-256 of all that it depends on. The newest files of a suffix stay."""
    path = folder() / f"{key}{suffix}"
    with contextlib.suppress(OSError):
        content = path.read_bytes()
        if content[:_CHECKSUM_BYTES] == _checksum(path, body := content[_CHECKSUM_BYTES:]):
            return body
    body = work_out()
    keep(path, [_checksum(path, body), body], most_files)
    return body


def _checksum(path: Path, body: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + body).digest()


def keep(path: Path, pieces: Sequence[bytes | memoryview], most_files: int, most_bytes: float = math.inf) -> None:
    """Write a file, and delete the oldest with its suffix that are beyond the limits."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        write_atomically(path, *pieces)
    except OSError as error:
        say_once(
            logging.WARNING,
            f"Cannot keep compiled code and solutions in {path.parent} ({error.strerror}), so every run works "
            "them out again. Set PLAYMILL_CACHE_DIR to a folder that you can write to.",
        )
        return
    with contextlib.suppress(OSError):  # another process may be tidying too
        files = path.parent.glob("[0-9a-f]" * len(path.stem) + path.suffix)
        size = 0
        for newer, file in enumerate(sorted(files, key=lambda file: -file.stat().st_mtime)):
            size += file.stat().st_size
            if newer >= most_files or size > most_bytes:
                file.unlink()


@functools.cache
def say_once(level: int, message: str) -> None:
    _log.log(level, message)
