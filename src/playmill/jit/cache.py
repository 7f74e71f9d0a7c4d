"""The compile cache: one kept file of object code for each compiled function."""

import logging
from collections.abc import Callable, Sequence
from typing import Any

from playmill.jit.compiler import ObjectCode, compile_function, load_function
from playmill.jit.fingerprint import fingerprint
from playmill.utils.disk_cache import cached_bytes, say_once

_MAX_FILES = 2000

_addresses: dict[str, int] = {}


def address_of(function: Callable[..., int], arguments: Sequence[Any], *, exact: bool = False) -> int:
    """The address of `function` as machine code for these Numba types, compiled only if need be."""

    def compile_now() -> bytes:
        say_once(logging.INFO, "Compiling for this machine. Later runs start from the cache.")
        compiled = compile_function(function, arguments, exact=exact)
        return compiled.symbol.encode() + b"\0" + compiled.code

    key = fingerprint(function, repr(([str(kind) for kind in arguments], exact)))
    if key not in _addresses:
        symbol, _, code = cached_bytes(key, ".o", _MAX_FILES, compile_now).partition(b"\0")
        _addresses[key] = load_function(ObjectCode(symbol.decode(), code))
    return _addresses[key]
