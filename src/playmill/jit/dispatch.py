"""A jump table of rules. Numba cannot index a tuple of functions, so the `switch` is emitted by hand."""

from collections.abc import Callable, Sequence
from typing import Any

from numba import types
from numba.core import cgutils

from playmill.jit.compiler import compiled_as, intrinsic, rule
from playmill.utils.signatures import signature_of


def rule_table(functions: Sequence[Callable[..., Any]], names: Sequence[str]) -> Callable[[int, Any], float]:
    """Return a rule `(index, values)` that calls `functions[index]` and returns its result as a float.

    Args:
        functions: Plain functions, which are marked as rules here. Each returns a number, or None to mean 0.
        names: The name of each item of the tuple `values`. A function is passed the items that its parameters name.

    Example:
        ```python
        apply_card = rule_table([heal, attack], ("state", "target"))
        apply_card(card.effect, (state, target))
        ```
    """
    rules = tuple(map(rule, functions))
    # For each rule, the positions in `values` of its arguments.
    positions = tuple(tuple(names.index(name) for name in signature_of(function).parameters) for function in rules)

    @intrinsic
    def switch(typing: Any, index: Any, value_types: Any) -> Any:
        cases = []
        for function, arguments in zip(rules, positions, strict=True):
            function_type = typing.resolve_value_type(function)
            argument_types = tuple(value_types[position] for position in arguments)
            cases.append((function_type, function_type.get_call_type(typing, argument_types, {}), arguments))

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            result = cgutils.alloca_once_value(builder, context.get_constant(types.float64, 0.0))
            items = cgutils.unpack_tuple(builder, values[1])
            end = builder.append_basic_block()
            instruction = builder.switch(values[0], end)
            for number, (function_type, call, arguments) in enumerate(cases):
                block = builder.append_basic_block()
                instruction.add_case(number, block)
                builder.position_at_end(block)
                passed = [
                    context.cast(builder, items[position], value_types[position], parameter_type)
                    for position, parameter_type in zip(arguments, call.args, strict=True)
                ]
                returned = context.get_function(function_type, call)(builder, passed)
                if call.return_type != types.none:
                    builder.store(context.cast(builder, returned, call.return_type, types.float64), result)
                builder.branch(end)
            builder.position_at_end(end)
            return builder.load(result)

        return types.float64(types.int64, value_types), emit

    @compiled_as(lambda index, values: switch(index, values))
    def call_by_index(index: int, values: Any) -> float:
        arguments = [values[position] for position in positions[index]]
        return float(rules[index](*arguments) or 0)

    return call_by_index
