"""How an exception leaves a compiled rule: with its function and line, and without taking the GIL.

Numba keeps each exception that a function can raise as a constant in the machine code, and passes its address up.
"""

import ctypes
from types import FunctionType
from typing import Any, NamedTuple

from llvmlite import ir
from numba.core import callconv, cpu, lowering, serialize


class Origin(NamedTuple):
    """Where an exception was raised. It holds no path, as cached machine code outlives a move of its source."""

    function: str  # the qualified name
    module: str
    line: int


class _Constant(ctypes.Structure):
    """The first fields of Numba's `excinfo_t`."""

    _fields_ = (("data", ctypes.c_void_p), ("size", ctypes.c_int32))


def exception_at(address: int) -> tuple[BaseException, Origin | None]:
    """The exception whose address an entry point has returned. One from within Numba's library has no origin."""
    constant = _Constant.from_address(address)
    kind, arguments, origin = serialize.loads(ctypes.string_at(constant.data, constant.size))
    error = RuntimeError("`raise` with no exception") if kind is None else kind(*arguments)
    return error, origin if isinstance(origin, Origin) else None


def is_in_kit(function: FunctionType) -> bool:
    return (function.__module__ or "").startswith(("playmill.kit.", "playmill.jit."))


class RaisingLower(lowering.Lower):  # type: ignore[misc]
    """Translates a rule to LLVM instructions as Numba does, but gives every exception its origin."""

    def init(self) -> None:
        super().init()
        self.kit_callee: FunctionType | None = None  # while a call of one of the kit's functions is translated
        self.context.__class__ = _Context  # it is this function's own copy
        self.context.lower = self
        self.context.error_model = type(self.context.error_model)(self.context.call_conv)

    def origin(self) -> Origin | None:
        """That of the statement being translated, unless it is the kit's own."""
        function = self.func_ir.func_id.func
        if is_in_kit(function):
            return None
        return Origin(function.__qualname__, function.__module__, self.loc.line)

    def _lower_call_normal(self, fnty: Any, expr: Any, signature: Any) -> Any:
        callee = getattr(fnty, "typing_key", None)
        if isinstance(callee, FunctionType) and callee.__module__ == "playmill.kit.arrays" and self.origin():
            self.kit_callee = callee
        result = super()._lower_call_normal(fnty, expr, signature)
        self.kit_callee = None
        return result

    def create_cfunc_wrapper(self) -> None:
        """A C function that returns the rule's result, or else the address of its exception."""
        context, description = self.context, self.fndesc
        module = context.create_module("cfunc_wrapper")
        inner_type = context.call_conv.get_function_type(description.restype, description.argtypes)
        inner = ir.Function(module, inner_type, description.llvm_func_name)

        result_type = context.get_value_type(description.restype)
        wrapper_type = ir.FunctionType(result_type, [context.get_value_type(kind) for kind in description.argtypes])
        wrapper = ir.Function(module, wrapper_type, description.llvm_cfunc_wrapper_name)
        builder = ir.IRBuilder(wrapper.append_basic_block())
        status, result = context.call_conv.call_function(
            builder, inner, description.restype, description.argtypes, wrapper.args, attrs=("noinline",)
        )
        exception = builder.select(status.is_user_exc, builder.ptrtoint(status.excinfoptr, result_type), result_type(0))
        builder.ret(builder.select(status.is_error, exception, result))
        self.library.add_ir_module(module)


class _Context(cpu.CPUContext):  # type: ignore[misc]
    lower: RaisingLower

    @property
    def call_conv(self) -> "_CallConvention":
        return _CallConvention(self)


class _CallConvention(callconv.CPUCallConv):  # type: ignore[misc]
    """Numba also uses it for the library functions that it compiles on the way, which have builders of their own."""

    def __init__(self, context: _Context) -> None:
        super().__init__(context)
        self._lower = context.lower

    def set_static_user_exc(
        self, builder: Any, exc: Any, exc_args: Any = None, loc: Any = None, func_name: Any = None
    ) -> None:
        origin = self._lower.origin() if builder is self._lower.builder else None
        super().set_static_user_exc(builder, exc, exc_args, origin)

    def build_excinfo_struct(self, exc: Any, exc_args: Any, loc: Any, func_name: Any) -> Any:
        return exc, exc_args, loc if isinstance(loc, Origin) else None

    def return_status_propagate(self, builder: Any, status: Any) -> None:
        """The array helpers raise only IndexError. It is raised anew, so that it has the line of their caller."""
        callee = self._lower.kit_callee
        if callee is None or builder is not self._lower.builder or getattr(builder, "_in_try_block", False):
            super().return_status_propagate(builder, status)
        else:
            self.return_user_exc(builder, IndexError, (f"kit.{callee.__name__} got an index or count out of range",))
