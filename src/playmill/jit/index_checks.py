"""The pipeline that compiles rules. It adds the checks that Numba's `boundscheck` option leaves out."""

import inspect
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils, compiler, compiler_machinery, ir, typed_passes

from playmill.jit.exceptions import RaisingLower
from playmill.jit.linker import Deferring
from playmill.jit.unsafe_rules import Line, UnsafeRuleError
from playmill.jit.view_checks import check_views

_LIBRARIES = ("numba", "numpy")

marked: set[Any] = set()
"""The functions that compiled code may call: rules and routines."""


class _CheckingLower(RaisingLower):
    def lower_inst(self, inst: Any) -> Any:
        if isinstance(inst, ir.SetAttr):
            self._check_array_assignment(inst.target, inst.attr, inst.value)
        elif isinstance(inst, ir.StaticSetItem) and isinstance(inst.index, str):
            self._check_array_assignment(inst.target, inst.index, inst.value)
        return super().lower_inst(inst)

    def lower_expr(self, resty: Any, expr: Any) -> Any:
        if self.context.enable_boundscheck and expr.op == "inplace_binop":
            self._check_broadcast(expr.lhs, [expr.rhs])
        elif self.context.enable_boundscheck and expr.op == "call":
            self._check_call(expr)
        return super().lower_expr(resty, expr)

    def lower_getitem(self, resty: Any, expr: Any, value: Any, index: Any, signature: Any) -> Any:
        self._check_flat_index(value, index)
        return super().lower_getitem(resty, expr, value, index, signature)

    def lower_setitem(self, target_var: Any, index_var: Any, value_var: Any, signature: Any) -> Any:
        self._check_flat_index(target_var, index_var)
        return super().lower_setitem(target_var, index_var, value_var, signature)

    def _check_call(self, call: Any) -> None:
        kind = self.typeof(call.func.name)
        function: Any = (
            kind.dispatcher.py_func if isinstance(kind, types.Dispatcher) else getattr(kind, "typing_key", None)
        )
        if isinstance(function, np.ufunc) and len(call.args) > function.nin:
            self._check_broadcast(call.args[function.nin], call.args[: function.nin])
        elif _is_compiled_unchecked(function, kind):
            raise UnsafeRuleError(
                Line(self.loc.filename, self.loc.line),
                f"`{function.__name__}` is marked for Numba, which would not check its indices.",
                "Put @kit.rule above its `def`, in the place of Numba's decorator.",
            )

    def _check_flat_index(self, container: Any, index: Any) -> None:
        kind = self.typeof(container.name)
        if self.context.enable_boundscheck and isinstance(kind, types.NumpyFlatType):
            flat = self.context.make_helper(self.builder, kind, self.loadvar(container.name))
            array = self.context.make_array(kind.array_type)(self.context, self.builder, flat.array)
            position = self.context.cast(self.builder, self.loadvar(index.name), self.typeof(index.name), types.intp)
            cgutils.do_boundscheck(self.context, self.builder, position, array.nitems)

    def _check_array_assignment(self, record: Any, name: str, value: Any) -> None:
        """For `record.name = array`, Numba copies as many items as the field has, whatever the array's size or type."""
        owner, given = self.typeof(record.name), self.typeof(value.name)
        wanted = owner.typeof(name) if isinstance(owner, types.Record) else None
        if not (isinstance(wanted, types.NestedArray) and isinstance(given, types.Array)):
            return
        is_other_shape = isinstance(given, types.NestedArray) and given.shape != wanted.shape
        if is_other_shape or (given.dtype, given.ndim, given.layout) != (wanted.dtype, wanted.ndim, "C"):
            raise UnsafeRuleError(
                Line(self.loc.filename, self.loc.line),
                f"`{name}` is given an array of another shape or type of item.",
                "Copy the items in a loop, or give both arrays the same shape and type.",
            )
        if self.context.enable_boundscheck:
            for length, fixed in zip(self._shape(value), wanted.shape, strict=True):
                self._raise_if_shapes(self.builder.icmp_signed("!=", length, length.type(fixed)))

    def _check_broadcast(self, output: Any, inputs: list[Any]) -> None:
        """Numba goes through all of an operation's given output, and takes its inputs to be as large."""
        for operand in inputs:
            for wanted, length in zip(self._shape(output)[::-1], self._shape(operand)[::-1], strict=False):
                differs = self.builder.icmp_signed("!=", length, wanted)
                self._raise_if_shapes(
                    self.builder.and_(differs, self.builder.icmp_signed("!=", length, length.type(1)))
                )

    def _shape(self, variable: Any) -> list[Any]:
        """An array's lengths as LLVM values. A number has none."""
        kind = self.typeof(variable.name)
        if not isinstance(kind, types.Array):
            return []
        array = self.context.make_array(kind)(self.context, self.builder, self.loadvar(variable.name))
        return list(cgutils.unpack_tuple(self.builder, array.shape))

    def _raise_if_shapes(self, differ: Any) -> None:
        with cgutils.if_unlikely(self.builder, differ):
            self.call_conv.return_user_exc(self.builder, ValueError, ("the arrays differ in shape",))


def _is_compiled_unchecked(function: Any, kind: Any) -> bool:
    """Whether it is a user's function under one of Numba's decorators. Those do not inherit the caller's checks."""
    if not inspect.isfunction(function) or (function.__module__ or "").partition(".")[0] in _LIBRARIES:
        return False
    return isinstance(kind, types.Dispatcher) or function not in marked


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class _RuleLowering(typed_passes.NativeLowering):  # type: ignore[misc]
    _name = "playmill_rule_lowering"
    lowering_class = _CheckingLower

    def run_pass(self, state: Any) -> Any:
        check_views(state.func_ir, state.typemap)
        return super().run_pass(state)


class RulePipeline(Deferring):
    def define_pipelines(self) -> list[Any]:
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.passes = [
            (_RuleLowering if each is typed_passes.NativeLowering else each, text) for each, text in pipeline.passes
        ]
        pipeline.finalize()
        return [pipeline]
