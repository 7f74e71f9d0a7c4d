"""Gets an exception out of a compiled rule, together with the place that raised it, without taking the GIL.

Numba serialises each exception that a function can raise into a constant in the machine code, and passes the address of
that constant up to the caller. The classes here add a `RaiseSite` to the constant, and make the outermost function
return the address.
"""

import ctypes
from collections.abc import Iterable
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from llvmlite import ir
from numba.core import callconv, cpu, lowering, serialize

from playmill.jit.bytecode import summarize

_LIBRARY_PACKAGES = ("playmill.kit.", "playmill.jit.")  # an error is reported at the game's line, not inside these
_ARRAY_HELPERS = "playmill.kit.arrays"


@dataclass(frozen=True)
class RaiseSite:
    """Where an exception was raised. It holds no path or line number, since cached code outlives changes to them.

    It must not be a tuple. When a `fastmath` kernel fails, Numba prints the exception, and takes any tuple in this
    position for its own (function, file, line).
    """

    function: tuple[str, str, str]
    """The function's module, qualified name and bytecode digest."""
    line_index: int
    """An index into the `lines` of the function's `CodeSummary`."""

    def locate(self, functions: Iterable[FunctionType]) -> tuple[FunctionType, int] | None:
        """Find the site among `functions`, and return the function and the line number that it has now."""
        found = {}
        for function in functions:
            if _identify(function) == self.function:
                found[summarize(function.__code__).lines[self.line_index]] = function
        if len(found) != 1:  # two identical functions of one name cannot be told apart
            return None
        line, function = found.popitem()
        return function, line


def _identify(function: FunctionType) -> tuple[str, str, str]:
    return function.__module__, function.__qualname__, summarize(function.__code__).digest


class _ExceptionInfo(ctypes.Structure):
    """The first fields of Numba's `excinfo_t`."""

    _fields_ = (("data", ctypes.c_void_p), ("size", ctypes.c_int32))


def exception_at(address: int) -> tuple[BaseException, RaiseSite | None]:
    """Return the exception whose address a compiled rule has returned, and its site.

    An exception that was raised inside Numba's own library has no site.
    """
    info = _ExceptionInfo.from_address(address)
    exception_class, arguments, site = serialize.loads(ctypes.string_at(info.data, info.size))
    error = RuntimeError("`raise` with no exception") if exception_class is None else exception_class(*arguments)
    return error, site if isinstance(site, RaiseSite) else None


class RaiseSiteLowering(lowering.Lower):  # type: ignore[misc]
    """Lowers a rule to LLVM instructions as Numba does, but gives every exception a `RaiseSite`."""

    def init(self) -> None:
        super().init()
        self.array_helper: FunctionType | None = None  # set while a call such as `kit.swap` is being lowered
        self.context.__class__ = _RaiseSiteContext  # the context is this function's own copy
        self.context.lowering = self
        self.context.error_model = type(self.context.error_model)(self.context.call_conv)

    def current_site(self) -> RaiseSite | None:
        """Return the site of the statement that is being lowered, or None if it is not the game's own code."""
        function = self.func_ir.func_id.func
        if (function.__module__ or "").startswith(_LIBRARY_PACKAGES):
            return None
        lines = summarize(function.__code__).lines
        # Numba inlines some of its own functions, whose statements keep their file and line.
        if self.loc.filename != function.__code__.co_filename or self.loc.line not in lines:
            return None
        return RaiseSite(_identify(function), lines.index(self.loc.line))

    def _lower_call_normal(self, fnty: Any, expr: Any, signature: Any) -> Any:
        callee = getattr(fnty, "typing_key", None)
        if isinstance(callee, FunctionType) and callee.__module__ == _ARRAY_HELPERS and self.current_site():
            self.array_helper = callee
        result = super()._lower_call_normal(fnty, expr, signature)
        self.array_helper = None
        return result

    def create_cfunc_wrapper(self) -> None:
        """Emit a C function that returns the rule's result, or the address of its exception if it raises."""
        context = self.context
        return_type, argument_types = self.fndesc.restype, self.fndesc.argtypes
        module = context.create_module("cfunc_wrapper")
        inner_type = context.call_conv.get_function_type(return_type, argument_types)
        inner = ir.Function(module, inner_type, self.fndesc.llvm_func_name)

        word = context.get_value_type(return_type)
        wrapper_type = ir.FunctionType(word, [context.get_value_type(argument) for argument in argument_types])
        wrapper = ir.Function(module, wrapper_type, self.fndesc.llvm_cfunc_wrapper_name)
        builder = ir.IRBuilder(wrapper.append_basic_block())
        status, result = context.call_conv.call_function(
            builder, inner, return_type, argument_types, wrapper.args, attrs=("noinline",)
        )
        exception = builder.select(status.is_user_exc, builder.ptrtoint(status.excinfoptr, word), word(0))
        builder.ret(builder.select(status.is_error, exception, result))
        self.library.add_ir_module(module)


class _RaiseSiteContext(cpu.CPUContext):  # type: ignore[misc]
    lowering: RaiseSiteLowering

    @property
    def call_conv(self) -> "_RaiseSiteCallConv":
        return _RaiseSiteCallConv(self)


class _RaiseSiteCallConv(callconv.CPUCallConv):  # type: ignore[misc]
    """Numba's calling convention, with a `RaiseSite` in the place where Numba stores a file and line.

    Numba also uses it for the library functions that it compiles along the way. Those have builders of their own.
    """

    def __init__(self, context: _RaiseSiteContext) -> None:
        super().__init__(context)
        self._lowering = context.lowering

    def set_static_user_exc(
        self, builder: Any, exc: Any, exc_args: Any = None, loc: Any = None, func_name: Any = None
    ) -> None:
        site = self._lowering.current_site() if builder is self._lowering.builder else None
        super().set_static_user_exc(builder, exc, exc_args, site)

    def build_excinfo_struct(self, exc: Any, exc_args: Any, loc: Any, func_name: Any) -> Any:
        return exc, exc_args, loc if isinstance(loc, RaiseSite) else None

    def return_status_propagate(self, builder: Any, status: Any) -> None:
        """Pass on a callee's exception. An array helper's IndexError is raised anew, to give it the caller's line."""
        helper = self._lowering.array_helper
        if helper is None or builder is not self._lowering.builder or getattr(builder, "_in_try_block", False):
            super().return_status_propagate(builder, status)
        else:
            self.return_user_exc(builder, IndexError, (f"kit.{helper.__name__} got an index or count out of range",))
