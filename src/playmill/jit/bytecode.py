"""Summarises a function's bytecode for the compile cache, leaving out whatever does not change its machine code.

Docstrings, comments, the names of local variables and the function's position in its file are all left out. Cached
code therefore cannot hold line numbers. It holds an index into `CodeSummary.lines` instead.
"""

import dis
import hashlib
import inspect
import sys
from collections.abc import Iterator
from types import CodeType
from typing import NamedTuple

_CACHE = dis.opmap["CACHE"]
_LOAD_GLOBAL = dis.opmap["LOAD_GLOBAL"]
_LOAD_ATTRIBUTE = frozenset(dis.opmap[name] for name in ("LOAD_ATTR", "LOAD_METHOD") if name in dis.opmap)
_LOAD_CONSTANT = frozenset(dis.hasconst)
# The low bit of the argument is a flag in LOAD_GLOBAL, and from Python 3.12 in LOAD_ATTR too.
_GLOBAL_SHIFT = 1
_ATTRIBUTE_SHIFT = 1 if sys.version_info >= (3, 12) else 0
_CALL_FLAGS = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS | inspect.CO_GENERATOR


class CodeSummary(NamedTuple):
    """What the cache needs to know about a code object, including the functions nested in it."""

    digest: str
    """A hash of the parameters and instructions, and of which instructions share a line."""
    lines: tuple[int, ...]
    """The numbers of the lines that have instructions, in ascending order."""
    global_reads: tuple[tuple[str, ...], ...]
    """Each global that is read, with the attributes that follow it, as in ("kit", "below")."""
    names: tuple[str, ...]
    """The names of all globals and attributes."""


_summaries: dict[int, tuple[CodeType, CodeSummary]] = {}  # by id; holding the code stops the id from being reused


def summarize(code: CodeType) -> CodeSummary:
    """Return the summary of a code object. Each is computed once, since a game's rules share most of their callees."""
    if id(code) not in _summaries:
        _summaries[id(code)] = (code, _summarize(code))
    return _summaries[id(code)][1]


def _summarize(outer: CodeType) -> CodeSummary:
    codes = list(_nested_codes(outer))
    lines = sorted({line for code in codes for _, _, line in code.co_lines() if line is not None})
    line_indices: dict[int | None, int] = {line: index for index, line in enumerate(lines)}

    digest = hashlib.sha256()
    global_reads = []
    for code in codes:
        instructions = list(_instructions(code))
        global_reads += _global_reads(code, instructions)
        # A docstring is a constant that no instruction loads, and it shifts the indices of the others.
        resolved = [
            (opcode, _constant_text(code, code.co_consts[argument]) if opcode in _LOAD_CONSTANT else argument)
            for opcode, argument in instructions
        ]
        parameters = (code.co_varnames[: code.co_argcount + code.co_kwonlyargcount], code.co_argcount)
        layout = [(end, line_indices.get(line)) for _, end, line in code.co_lines()]
        parts = (resolved, code.co_names, parameters, code.co_flags & _CALL_FLAGS, code.co_exceptiontable, layout)
        digest.update(ascii(parts).encode())

    names = tuple(dict.fromkeys(name for code in codes for name in code.co_names))
    return CodeSummary(digest.hexdigest(), tuple(lines), tuple(dict.fromkeys(global_reads)), names)


def _inner_codes(code: CodeType) -> list[CodeType]:
    return [constant for constant in code.co_consts if isinstance(constant, CodeType)]


def _nested_codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for inner in _inner_codes(code):
        yield from _nested_codes(inner)


def _instructions(code: CodeType) -> Iterator[tuple[int, int]]:
    """Yield each opcode with its argument. This runs at every start, for which `dis.get_instructions` is too slow."""
    high_bytes = 0
    for opcode, low_byte in zip(code.co_code[::2], code.co_code[1::2], strict=True):
        if opcode == dis.EXTENDED_ARG:
            high_bytes = (high_bytes | low_byte) << 8
        elif opcode != _CACHE:
            yield opcode, high_bytes | low_byte
            high_bytes = 0


def _global_reads(code: CodeType, instructions: list[tuple[int, int]]) -> list[tuple[str, ...]]:
    reads: list[tuple[str, ...]] = []
    follows_global = False
    for opcode, argument in instructions:
        if opcode == _LOAD_GLOBAL:
            reads.append((code.co_names[argument >> _GLOBAL_SHIFT],))
            follows_global = True
        elif opcode in _LOAD_ATTRIBUTE and follows_global:
            reads[-1] += (code.co_names[argument >> _ATTRIBUTE_SHIFT],)
        else:
            follows_global = False
    return reads


def _constant_text(code: CodeType, constant: object) -> str:
    """Spell out one of the constants of `code`, in the same way in every process."""
    if isinstance(constant, CodeType):  # its content is hashed in its own turn
        return f"code {_inner_codes(code).index(constant)}"
    if isinstance(constant, frozenset):  # its order varies between processes
        return f"frozenset {sorted(map(repr, constant))}"
    return repr(constant)
