"""Numba's compiler options and private parts, behind typed functions.

All machine code is compiled as C functions without reference counting, kept as object code and
called through ctypes, which releases the GIL.
"""

import contextlib
import functools
import gc
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar, cast

import llvmlite
import llvmlite.binding as llvm
import numba
from numba import extending, types
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys
from numba.core.typing import templates

from playmill.jit.index_checks import RulePipeline, marked
from playmill.jit.linker import Deferring, optimised
from playmill.jit.view_checks import share_effects

Function = TypeVar("Function", bound=Callable[..., Any])


class _Switch(threading.local):
    """A compiler option that Numba reads anew for each function that it compiles."""

    on = False

    def __bool__(self) -> bool:
        return self.on


# A function does not inherit its caller's bounds checks, so every rule carries this switch.
_BOUNDS_CHECKS = _Switch()

# `_nrt=False` turns reference counting off, which nearly doubles the speed of a small rule.
# `fastmath` is always stated, because a function otherwise inherits its caller's.
_EXACT = {
    "_nrt": False,
    "pipeline_class": RulePipeline,
    "fastmath": False,
    "error_model": "python",
    "boundscheck": _BOUNDS_CHECKS,
}
_VECTORISED = {
    "_nrt": False,
    "pipeline_class": Deferring,
    "fastmath": {"contract", "reassoc", "nsz"},
    "error_model": "numpy",
}

# Numba spells out the types of a function's arguments at each of its passes, and a game's state can be long.
types.Record.__repr__ = functools.cache(types.Record.__repr__)

_engines: list[Any] = []  # machine code lives as long as its engine


class ObjectCode(NamedTuple):
    symbol: str
    code: bytes


def rule(function: Function) -> Function:
    """Let compiled code call `function`, which also stays an ordinary Python function.

    A rule allocates nothing, and its arithmetic is IEEE arithmetic in the order written.
    """
    return _register(function, function, _EXACT)


def fastmath(function: Function) -> Function:
    """Like `rule`, for the learner's arithmetic: sums may be reordered so that loops use vectors."""
    return _register(function, function, _VECTORISED)


def intrinsic(definition: Callable[..., Any]) -> Callable[..., Any]:
    """A function written in LLVM instructions, callable from compiled code only."""
    return cast(Callable[..., Any], extending.intrinsic(definition))


def compiled_as(twin: Callable[..., Any]) -> Callable[[Function], Function]:
    """Make compiled code call `twin` in place of the decorated plain Python function."""
    return lambda function: _register(function, twin, _EXACT)


def _register(function: Function, twin: Callable[..., Any], options: dict[str, Any]) -> Function:
    """As `register_jitable` does, but all signed integers arrive in 64 bits, so that no width compiles it again."""
    options = {**options, "no_cpython_wrapper": True, "no_cfunc_wrapper": True, "nopython": True}
    usual = templates.make_overload_template(function, lambda *given, **named: twin, options, False, "never")

    def generic(self: Any, given: Sequence[Any], named: dict[str, Any]) -> Any:
        widened = (types.int64 if isinstance(each, types.Integer) and each.signed else each for each in given)
        return usual.generic(self, tuple(widened), named)

    template = type(usual)(usual.__name__, (usual,), {"generic": generic})
    templates.infer(template)
    marked.add(function)
    share_effects(function, twin)
    templates.infer_global(function, types.Function(template))
    return function


@contextlib.contextmanager
def bounds_checks(on: bool) -> Iterator[None]:
    """Whether rules that are compiled in here raise IndexError, or else read and write what is not theirs."""
    before, _BOUNDS_CHECKS.on = _BOUNDS_CHECKS.on, on
    try:
        yield
    finally:
        _BOUNDS_CHECKS.on = before


@contextlib.contextmanager
def _seldom_collecting() -> Iterator[None]:
    """Numba makes millions of objects that stay, and the usual collections would go through them again and again."""
    before = gc.get_threshold()
    gc.set_threshold(max(before[0], 200_000) if before[0] else 0, *before[1:])
    try:
        yield
    finally:
        gc.set_threshold(*before)


@_seldom_collecting()
def compile_function(function: Callable[..., int], arguments: Sequence[Any], *, exact: bool) -> ObjectCode:
    """Compile `function` for these Numba types, as a C function.

    If it raises, it returns 0. An `exact` one returns the address of the exception, for `raising.exception_at`.
    """
    compiled = numba.cfunc(types.int64(*arguments), **(_EXACT if exact else _VECTORISED))(function)
    module = optimised(compiled._library, compiled.native_name)
    if any(each.name.startswith("numba.dynamic.globals") for each in module.global_variables):
        raise numba.TypingError("it reads a large global array or a ctypes pointer; pass it in the tables")
    return ObjectCode(compiled.native_name, cpu_target.target_context.codegen()._tm.emit_object(module))


def load_function(compiled: ObjectCode) -> int:
    """The address of the function. Each gets an engine of its own, as Numba's symbol names can collide."""
    _provide_helper_symbols()
    machine = llvm.Target.from_default_triple().create_target_machine(jit=True)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    engine.add_object_file(llvm.ObjectFileRef.from_data(compiled.code))
    engine.finalize_object()
    _engines.append(engine)
    return int(engine.get_function_address(compiled.symbol))


@functools.cache
def _provide_helper_symbols() -> None:
    rtsys.initialize(cpu_target.target_context)


@functools.cache
def cpu_features() -> frozenset[str]:
    """The instruction sets compiled for, such as "avx2". NUMBA_CPU_FEATURES can restrict them."""
    triple, _, listed = cpu_target.target_context.codegen().magic_tuple()
    return features_of(triple, listed)


def features_of(triple: str, listed: str) -> frozenset[str]:
    """From LLVM's target triple and its list such as "+avx2,-avx512f"."""
    entries = listed.split(",")
    features = {entry[1:] for entry in entries if entry.startswith("+")}
    # Every 64-bit ARM processor has NEON, but on macOS LLVM lists nothing.
    if triple.startswith(("aarch64", "arm64")) and "-neon" not in entries:
        features.add("neon")
    return frozenset(features)


def toolchain() -> str:
    """Everything besides the source that decides what machine code comes out."""
    target = cpu_target.target_context.codegen().magic_tuple()
    mode = (_BOUNDS_CHECKS.on, numba.config.BOUNDSCHECK, numba.config.OPT, numba.config.DEBUGINFO_DEFAULT)
    return repr((sys.version, numba.__version__, llvmlite.__version__, target, mode))
