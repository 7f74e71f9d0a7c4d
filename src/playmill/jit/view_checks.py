"""An alias analysis that refuses a rule which uses a record after overwriting it, as `a[i], a[j] = a[j], a[i]` does.

In compiled code a variable holds the address of a record or array, and not its contents. So assigning to `a[i]` changes
every variable that was taken from there, where a Python list would leave them alone.

The analysis runs on Numba's typed IR. It traces each variable to the places that it may view, and then looks for a
write to a place while a view of that place is still live. Each function also gets a summary of what it does to its
parameters, its `_Effects`, so that the analysis carries on in its callers.
"""

import enum
import inspect
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from numba import types
from numba.core import analysis, ir

from playmill.jit.registry import REGISTRY
from playmill.jit.unsafe_rules import OverwrittenViewError, SourceLine

_MAX_PATH_LENGTH = 32  # so that tracing a loop comes to an end


class _Wildcard(enum.Enum):
    """An index whose value is not known at compile time."""

    ITEM = enum.auto()
    SLICE = enum.auto()


_Step = str | int | _Wildcard  # a field's name, a constant index, or an unknown index


class _Place(NamedTuple):
    """A part of the memory that a parameter views. `state.cards[i]` is `_Place(0, ("cards", _Wildcard.ITEM))`."""

    parameter: int
    path: tuple[_Step, ...] = ()

    def extend(self, *steps: _Step) -> "_Place":
        """Return the place that `steps` lead to from this one."""
        path = list(self.path)
        for step in steps:
            if path and path[-1] is _Wildcard.SLICE and not isinstance(step, str):
                # A slice has an unknown start, so an index into it may be any index of the array.
                path[-1] = _Wildcard.SLICE if step is _Wildcard.SLICE else _Wildcard.ITEM
            else:
                path.append(step)
        return _Place(self.parameter, tuple(path[:_MAX_PATH_LENGTH]))

    def may_contain(self, other: "_Place") -> bool:
        """Return whether `other` may be this place or a part of it."""
        if self.parameter != other.parameter or len(self.path) > len(other.path):
            return False
        return all(map(_step_may_contain, self.path, other.path))


def _step_may_contain(outer: _Step, inner: _Step) -> bool:
    if isinstance(outer, str) or isinstance(inner, str) or inner is _Wildcard.SLICE:
        return outer == inner
    return outer == inner or isinstance(outer, _Wildcard) or inner is _Wildcard.ITEM


@dataclass
class _Effects:
    """What a function does to the memory that its parameters view."""

    returned: set[_Place] = field(default_factory=set)
    """The places that its result may view."""
    overwritten: set[tuple[_Place, int | None]] = field(default_factory=set)
    """Each place that it may overwrite, with the index of the parameter that it stores there, if it stores one."""
    conflicts: dict[tuple[_Place, _Place], tuple[SourceLine, str]] = field(default_factory=dict)
    """Pairs of places in different parameters, of which the first is overwritten while a view of the second is live.

    That is an error if a caller makes the two overlap. The values are the line and the variable to report.
    """


class _Write(NamedTuple):
    """An assignment to a whole record or array."""

    place: _Place
    source: str | None  # the variable that is stored; its own contents survive the write


class _Call(NamedTuple):
    """A call of a function that has been analysed."""

    effects: _Effects
    arguments: dict[int, Any]  # Numba's variables, by the index of the parameter


_effects: dict[Callable[..., Any], _Effects] = defaultdict(_Effects)
_copy_functions: set[Callable[..., Any]] = set()


def register_copy_function(function: Callable[..., Any]) -> None:
    """Tell the analysis that `function(target, source)` copies the fields of one record to another."""
    _copy_functions.add(function)


def check_views(function_ir: Any, typemap: Any) -> None:
    """Raise `OverwrittenViewError` if a typed function may use an overwritten view, and record its effects.

    Numba compiles callees before their callers, so their effects are known by then.
    """
    _ViewChecker(function_ir, typemap).check()


class _ViewChecker:
    """Analyses one function."""

    def __init__(self, function_ir: Any, typemap: Any) -> None:
        self._blocks = function_ir.blocks
        self._types = typemap
        self._parameters = list(function_ir.arg_names)
        self._effects = _effects[function_ir.func_id.func]
        self._statements = [statement for block in self._blocks.values() for statement in block.body]
        self._places: dict[str, set[_Place]] = defaultdict(set)  # what each variable may view

    def check(self) -> None:
        self._trace_variables()
        writes = {id(statement): list(self._writes(statement)) for statement in self._statements}
        copies = {}
        for statement in self._statements:
            self._record_effects(statement, writes[id(statement)])
            operands = self._copy_operands(statement)
            if operands is not None:
                copies[id(statement)] = operands
        if not copies and not any(writes.values()):
            return

        stored_variables = {write.source for group in writes.values() for write in group}
        stored_variables |= {_source_name(source.name) for _, source in copies.values()}
        for statement, live_views in self._live_views():
            line = SourceLine(statement.loc.filename, statement.loc.line)
            for write in writes[id(statement)]:
                self._check_write(write, live_views, line)
            if id(statement) in copies:
                target, source = copies[id(statement)]
                backups = stored_variables - {_source_name(target.name), _source_name(source.name)}
                self._check_copy(target, [view for view in live_views if _source_name(view) in backups], line)

    def _check_write(self, write: _Write, live_views: list[str], line: SourceLine) -> None:
        for variable in live_views:
            if _source_name(variable) != write.source:
                for viewed in self._places[variable]:
                    self._check_overlap(write.place, viewed, line, _source_name(variable))

    def _check_copy(self, target: Any, live_backups: list[str], line: SourceLine) -> None:
        """Check a `kit.copy` into `target`.

        A copy assigns fields, and views are meant to see that. The exception is a view that is itself stored
        somewhere, since its author took it for a backup of the old contents.
        """
        for variable in live_backups:
            for place in self._places[target.name]:
                if any(place.may_contain(viewed) for viewed in self._places[variable]):
                    raise OverwrittenViewError(line, _source_name(variable))

    def _check_overlap(self, overwritten: _Place, viewed: _Place, line: SourceLine, variable: str) -> None:
        """Raise if the places may overlap. If they lie in different parameters, leave the check to the callers."""
        if overwritten.may_contain(viewed):
            raise OverwrittenViewError(line, variable)
        if overwritten.parameter != viewed.parameter:
            self._effects.conflicts.setdefault((overwritten, viewed), (line, variable))

    def _record_effects(self, statement: Any, writes: list[_Write]) -> None:
        """Add a statement to the function's effects. If it is a call, check the callee's conflicts."""
        for write in writes:
            source = self._parameters.index(write.source) if write.source in self._parameters else None
            self._effects.overwritten.add((write.place, source))
        if isinstance(statement, ir.Return):
            self._effects.returned |= self._places[statement.value.name]
        call = self._call_in(statement)
        if call is not None:
            for (overwritten, viewed), (line, variable) in list(call.effects.conflicts.items()):
                for own_overwritten in self._caller_places(overwritten, call):
                    for own_viewed in self._caller_places(viewed, call):
                        self._check_overlap(own_overwritten, own_viewed, line, variable)

    def _trace_variables(self) -> None:
        """Find the places that each variable may view, by going through the assignments until nothing changes."""
        assignments = [
            statement
            for statement in self._statements
            if isinstance(statement, ir.Assign) and _may_hold_view(self._types[statement.target.name])
        ]
        changed = True
        while changed:
            changed = False
            for assignment in assignments:
                places = self._places[assignment.target.name]
                found = self._places_of(assignment)
                if not found <= places:
                    places |= found
                    changed = True

    def _places_of(self, assignment: Any) -> set[_Place]:
        """Return the places that the right side of an assignment may view."""
        value = assignment.value
        if isinstance(value, ir.Arg):
            return {_Place(value.index)}
        if isinstance(value, ir.Var):
            return self._places[value.name]
        if not isinstance(value, ir.Expr):
            return set()
        if value.op in ("getattr", "getitem", "static_getitem"):
            container_type = self._types[value.value.name]
            if isinstance(container_type, types.Record | types.Array):
                return self._places_inside(value.value, self._access_steps(container_type, value))
        call = self._call_in(assignment)
        if call is not None:
            return {own for place in call.effects.returned for own in self._caller_places(place, call)}
        if value.op == "call" and _is_intrinsic(self._types[value.func.name]):
            return set()

        # Anything else, such as a tuple or an iterator, may view whatever its operands view.
        is_iterator = isinstance(self._types[assignment.target.name], types.IteratorType)
        places: set[_Place] = set()
        for operand in value.list_vars():
            iterates_array = is_iterator and isinstance(self._types[operand.name], types.Array)
            places |= self._places_inside(operand, (_Wildcard.ITEM,) if iterates_array else ())
        return places

    def _places_inside(self, variable: Any, steps: tuple[_Step, ...]) -> set[_Place]:
        return {place.extend(*steps) for place in self._places[variable.name]}

    def _access_steps(self, container_type: Any, access: Any) -> tuple[_Step, ...]:
        """Return the steps into a record or array that an expression reads, or that a statement writes."""
        if isinstance(access, ir.SetAttr) or getattr(access, "op", None) == "getattr":
            if isinstance(container_type, types.Record):
                return (access.attr,)
            return (_Wildcard.SLICE,)  # an attribute of an array, such as `.T` or `.reshape`

        if not isinstance(access.index, ir.Var):  # a constant
            indices = access.index if isinstance(access.index, tuple) else (access.index,)
            if all(isinstance(index, str | int) for index in indices):
                return tuple(index if isinstance(index, str) or index >= 0 else _Wildcard.ITEM for index in indices)
            return (_Wildcard.SLICE,)

        index_type = self._types[access.index.name]
        index_types = list(index_type) if isinstance(index_type, types.BaseTuple) else [index_type]
        if all(isinstance(item_type, types.Integer) for item_type in index_types):
            return (_Wildcard.ITEM,) * len(index_types)
        return (_Wildcard.SLICE,)

    def _called_function(self, statement: Any) -> Any:
        """Return the function that a statement calls, or None."""
        if isinstance(statement, ir.Assign) and isinstance(statement.value, ir.Expr) and statement.value.op == "call":
            return getattr(self._types[statement.value.func.name], "typing_key", None)
        return None

    def _call_in(self, statement: Any) -> _Call | None:
        """Return the call that a statement makes, if it calls a rule."""
        function = self._called_function(statement)
        if not inspect.isfunction(function) or function not in REGISTRY:
            return None
        arguments = dict(enumerate(statement.value.args))
        for name, variable in dict(statement.value.kws).items():
            arguments[function.__code__.co_varnames.index(name)] = variable
        return _Call(_effects[REGISTRY[function].implementation], arguments)

    def _caller_places(self, callee_place: _Place, call: _Call) -> set[_Place]:
        """Translate a place in a callee's parameters to places in this function's parameters."""
        if callee_place.parameter not in call.arguments:
            return set()
        return self._places_inside(call.arguments[callee_place.parameter], callee_place.path)

    def _writes(self, statement: Any) -> Iterator[_Write]:
        """Yield the whole records and arrays that a statement may assign to, itself or through a callee."""
        if isinstance(statement, ir.SetAttr | ir.SetItem | ir.StaticSetItem):
            stored_type = self._types[statement.value.name]
            if _is_view(stored_type):
                steps = self._access_steps(self._types[statement.target.name], statement)
                if steps[-1] is _Wildcard.SLICE and not isinstance(stored_type, types.Array):
                    steps = (_Wildcard.ITEM,)  # one record is broadcast over the slice
                for place in self._places_inside(statement.target, steps):
                    yield _Write(place, _source_name(statement.value.name))
        call = self._call_in(statement)
        if call is not None:
            for callee_place, parameter in call.effects.overwritten:
                source = _source_name(call.arguments[parameter].name) if parameter in call.arguments else None
                for place in self._caller_places(callee_place, call):
                    yield _Write(place, source)

    def _copy_operands(self, statement: Any) -> tuple[Any, Any] | None:
        """Return the target and source variables if the statement calls `kit.copy`."""
        if self._called_function(statement) in _copy_functions:
            call = self._call_in(statement)
            if call is not None and len(call.arguments) == 2:
                return call.arguments[0], call.arguments[1]
        return None

    def _live_views(self) -> Iterator[tuple[Any, list[str]]]:
        """Yield each statement with the views that were made before it and may be used after it."""
        graph = analysis.compute_cfg_from_blocks(self._blocks)
        uses = analysis.compute_use_defs(self._blocks)
        live_at_entry = analysis.compute_live_map(graph, self._blocks, uses.usemap, uses.defmap)
        views = {name for name, places in self._places.items() if places and _is_view(self._types[name])}
        for label, block in self._blocks.items():
            live = {name for successor, _ in graph.successors(label) for name in live_at_entry[successor]} & views
            backwards = []
            for statement in reversed(block.body):
                used = statement.list_vars()
                if isinstance(statement, ir.Assign):
                    live.discard(statement.target.name)
                    used = [variable for variable in used if variable is not statement.target]
                backwards.append((statement, sorted(live)))
                live |= {variable.name for variable in used} & views
            yield from reversed(backwards)


def _source_name(variable: str) -> str:
    """Return a variable's name as in the source. Numba adds ".1", ".2" and so on, and starts temporaries with "$"."""
    return variable if variable.startswith("$") else variable.partition(".")[0]


def _is_intrinsic(function_type: Any) -> bool:
    return hasattr(getattr(function_type, "typing_key", None), "_defn")


def _is_view(value_type: Any) -> bool:
    """Return whether a Numba type is a record or an array, or a tuple or optional that holds one."""
    if isinstance(value_type, types.Optional):
        return _is_view(value_type.type)
    if isinstance(value_type, types.BaseTuple):
        return any(map(_is_view, value_type))
    return isinstance(value_type, types.Record | types.Array)


def _may_hold_view(value_type: Any) -> bool:
    return _is_view(value_type) or isinstance(value_type, types.IteratorType | types.Pair | types.BoundFunction)
