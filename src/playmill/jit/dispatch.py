"""A table of rules, of which a number picks one."""

from collections.abc import Callable, Sequence
from typing import Any

from numba import types
from numba.core import cgutils

from playmill.jit.compiler import compiled_as, intrinsic, rule
from playmill.utils.signatures import signature_of


def rule_table(functions: Sequence[Callable[..., Any]], names: Sequence[str]) -> Callable[[int, Any], float]:
    """A rule that takes an index and a tuple of values with these `names`, and calls that function.

    Each function takes the values that its parameters name. It returns a number, or nothing for 0.
    """
    rules = tuple(map(rule, functions))
    taken = tuple(tuple(names.index(name) for name in signature_of(each).parameters) for each in rules)

    @intrinsic
    def switch(typing: Any, index: Any, given: Any) -> Any:
        kinds = [typing.resolve_value_type(each) for each in rules]
        arguments = [tuple(given[place] for place in places) for places in taken]
        calls = [kind.get_call_type(typing, each, {}) for kind, each in zip(kinds, arguments, strict=True)]

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            result = cgutils.alloca_once_value(builder, context.get_constant(types.float64, 0.0))
            unpacked, end = cgutils.unpack_tuple(builder, values[1]), builder.append_basic_block()
            cases = builder.switch(values[0], end)
            for number, (kind, call, places) in enumerate(zip(kinds, calls, taken, strict=True)):
                cases.add_case(number, block := builder.append_basic_block())
                builder.position_at_end(block)
                passed = zip(places, call.args, strict=True)
                cast = [context.cast(builder, unpacked[place], given[place], wanted) for place, wanted in passed]
                value = context.get_function(kind, call)(builder, cast)
                if call.return_type != types.none:
                    builder.store(context.cast(builder, value, call.return_type, types.float64), result)
                builder.branch(end)
            builder.position_at_end(end)
            return builder.load(result)

        return types.float64(types.int64, given), emit

    @compiled_as(lambda index, given: switch(index, given))
    def choose(index: int, given: Any) -> float:
        return float(rules[index](*(given[place] for place in taken[index])) or 0)

    return choose
