"""The compile cache: one checksummed file of object code for each compiled function.

A file appears whole or not at all, so processes need no lock. One that is damaged is compiled
again, and a folder that cannot be written costs only time.
"""

import contextlib
import functools
import hashlib
import logging
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import platformdirs

from playmill.kit.files import write_atomically
from playmill.kit.native.compiler import ObjectCode, compile_function, load_function
from playmill.kit.native.fingerprint import fingerprint

_CHECKSUM_BYTES = 32
_MOST_FILES = 2000
_OUR_FILE = re.compile(r"[0-9a-f]{64}\.o")

_log = logging.getLogger("playmill")
_addresses: dict[str, int] = {}


def folder() -> Path:
    return Path(os.environ.get("PLAYMILL_CACHE_DIR") or platformdirs.user_cache_dir("playmill"))


def address_of(function: Callable[..., int], arguments: Sequence[Any], *, exact: bool = False) -> int:
    """The address of `function` as machine code for these Numba types, compiled only if need be."""
    key = fingerprint(function, repr(([str(kind) for kind in arguments], exact)))
    if key not in _addresses:
        path = folder() / f"{key}.o"
        compiled = _read(path)
        if compiled is None:
            _say_once(logging.INFO, "Compiling for this machine. Later runs start from the cache.")
            compiled = compile_function(function, arguments, exact=exact)
            _write(path, compiled)
        _addresses[key] = load_function(compiled)
    return _addresses[key]


def _checksum(path: Path, body: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + body).digest()


def _read(path: Path) -> ObjectCode | None:
    try:
        content = path.read_bytes()
    except OSError:
        return None
    body = content[_CHECKSUM_BYTES:]
    if content[:_CHECKSUM_BYTES] != _checksum(path, body):
        return None
    symbol, _, code = body.partition(b"\0")
    return ObjectCode(symbol.decode(), code)


def _write(path: Path, compiled: ObjectCode) -> None:
    body = compiled.symbol.encode() + b"\0" + compiled.code
    try:
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        write_atomically(path, _checksum(path, body) + body)
    except OSError as error:
        _say_once(
            logging.WARNING,
            f"Cannot keep compiled code in {path.parent} ({error.strerror}), so every run will compile. "
            "Set PLAYMILL_CACHE_DIR to a folder that you can write to.",
        )
        return
    with contextlib.suppress(OSError):  # another process may be tidying too
        files = [file for file in path.parent.iterdir() if _OUR_FILE.fullmatch(file.name)]
        for old in sorted(files, key=lambda file: file.stat().st_mtime)[:-_MOST_FILES]:
            old.unlink()


@functools.cache
def _say_once(level: int, message: str) -> None:
    _log.log(level, message)
