"""A hash of everything that a compiled function is made from, as its key in the cache."""

import enum
import functools
import hashlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from playmill.jit.compiler import toolchain

# The toolchain's versions stand for these.
_FOREIGN = frozenset({"numba", "llvmlite", "numpy", *sys.stdlib_module_names})
_COMPILER_FILES = (
    "jit/bundle.py",
    "jit/compiler.py",
    "jit/exceptions.py",
    "jit/index_checks.py",
    "jit/linker.py",
    "jit/memory.py",
    "jit/simd.py",
    "jit/view_checks.py",
    "kit/arrays.py",
)
_ADDRESS = re.compile(r"(?<= object) at 0x\w+")  # it differs in each process, and compiled code reads no such object


def fingerprint(function: object, signature: str) -> str:
    """Hash `function`, the functions it calls, their files and the constants they read.

    Numba freezes constants into the machine code, so their values count, wherever they came from.
    """
    digest = hashlib.sha256(f"{toolchain()} {np.__version__} {signature}".encode() + _compiler_digest())
    for piece in _pieces(function, (), set()):
        digest.update(hashlib.sha256(piece).digest())
    return digest.hexdigest()


def functions_behind(function: object) -> list[FunctionType]:
    """`function` and all that it may call, besides those of libraries."""
    seen: set[object] = set()
    for _ in _pieces(function, (), seen):
        pass
    return [each for each in seen if isinstance(each, FunctionType)]


def _pieces(value: Any, names: tuple[str, ...], seen: set[object]) -> Iterator[bytes]:
    """What identifies `value` to code that mentions the attributes in `names`."""
    if type(value).__module__.startswith("numba."):
        value = getattr(value, "py_func", None) or getattr(value, "_defn", value)
    if isinstance(value, FunctionType):
        yield f"{value.__module__}.{value.__qualname__}".encode()
        if value not in seen and not _is_foreign(value.__module__):
            seen.add(value)
            yield from _function_pieces(value, seen)
    elif isinstance(value, ModuleType):
        yield value.__name__.encode()
        if (value, names) not in seen and not _is_foreign(value.__name__):
            seen.add((value, names))
            for name in names:
                if name in vars(value):
                    yield from _pieces(vars(value)[name], names, seen)
    elif isinstance(value, CodeType):
        yield value.co_code + repr((value.co_names, value.co_firstlineno)).encode()
        yield value.co_linetable  # exceptions hold their lines
        yield from _pieces(value.co_consts, names, seen)
    elif isinstance(value, tuple):
        yield repr((len(value), getattr(value, "_fields", None))).encode()
        for item in value:
            yield from _pieces(item, names, seen)
    elif isinstance(value, list | dict):  # their text would hold the addresses of any functions
        yield from _pieces((type(value), *(value.items() if isinstance(value, dict) else value)), names, seen)
    elif isinstance(value, np.ndarray):
        yield repr((value.dtype, value.shape)).encode() + value.tobytes()
    elif isinstance(value, enum.EnumMeta):
        yield repr(dict(value.__members__)).encode()
    elif isinstance(value, frozenset):
        yield repr(sorted(map(repr, value))).encode()
    else:
        yield _ADDRESS.sub("", repr((value, getattr(value, "_fields", None)))).encode()


def _function_pieces(function: FunctionType, seen: set[object]) -> Iterator[bytes]:
    code = function.__code__
    names = tuple(_names(code))
    read = [function.__globals__[name] for name in names if name in function.__globals__]
    captured = [cell.cell_contents for cell in function.__closure__ or ()]
    yield _file_digest(code.co_filename)
    yield from _pieces((code, function.__defaults__, *read, *captured), names, seen)


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _is_foreign(module: str | None) -> bool:
    # The compiler's own functions read registries that differ in each process. `_compiler_digest` stands for them.
    return (module or "").partition(".")[0] in _FOREIGN or module == toolchain.__module__


@functools.cache
def _file_digest(path: str) -> bytes:
    try:
        return hashlib.sha256(Path(path).read_bytes()).digest()
    except OSError:  # typed into a notebook or a prompt: the bytecode has to do
        return b""


@functools.cache
def _compiler_digest() -> bytes:
    """Of the files that change how Numba compiles, which no walk over a function's names would find."""
    package = Path(__file__).parents[1]
    return b"".join(_file_digest(str(package / name)) for name in _COMPILER_FILES)
