"""Finds a rule that uses a record after overwriting it, as `a[i], a[j] = a[j], a[i]` does.

In compiled code a variable holds the address of a record or array, and not its contents. So assigning to `a[i]` changes
every variable that was taken from there, where a Python list would leave them alone.

Each variable is traced to the places that it may view: a parameter, and the fields and indices that lead on from it.
A function's `Effects` state what it does to its parameters, so that the search goes on in its callers.
"""

import enum
import inspect
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from numba import types
from numba.core import analysis, ir

from playmill.jit.unsafe_rules import Line, OverwrittenViewError


class Index(enum.Enum):
    UNKNOWN = enum.auto()  # any one item
    SLICE = enum.auto()


Step = str | int | Index  # a field, a constant index, or another index


class Place(NamedTuple):
    parameter: int
    steps: tuple[Step, ...] = ()

    def then(self, *steps: Step) -> "Place":
        path = list(self.steps)
        for step in steps:
            if path and path[-1] is Index.SLICE and not isinstance(step, str):  # an index into a slice may be any
                path[-1] = Index.SLICE if step is Index.SLICE else Index.UNKNOWN
            else:
                path.append(step)
        return Place(self.parameter, tuple(path[:_MAX_STEPS]))

    def may_hold(self, other: "Place") -> bool:
        """Whether `other` may be this place or a part of it."""
        if self.parameter != other.parameter or len(self.steps) > len(other.steps):
            return False
        return all(map(_may_cover, self.steps, other.steps))


_MAX_STEPS = 32  # so that tracing a loop comes to an end


def _may_cover(outer: Step, inner: Step) -> bool:
    if isinstance(outer, str) or isinstance(inner, str) or inner is Index.SLICE:
        return outer == inner
    return outer == inner or isinstance(outer, Index) or inner is Index.UNKNOWN


@dataclass
class Effects:
    """What a function does to the memory that its parameters view."""

    returned: set[Place] = field(default_factory=set)
    overwritten: set[tuple[Place, int | None]] = field(default_factory=set)
    """Each place, with the parameter that is stored in it, if one is."""
    conflicts: dict[tuple[Place, Place], tuple[Line, str]] = field(default_factory=dict)
    """The first is overwritten while a view of the second is in use: wrong, if a caller makes them overlap."""


_effects: dict[Callable[..., Any], Effects] = defaultdict(Effects)
_copiers: set[Callable[..., Any]] = set()


def share_effects(function: Callable[..., Any], twin: Callable[..., Any]) -> None:
    """Say that calling `function` runs `twin`."""
    _effects[function] = _effects[twin]


def declare_copier(function: Callable[..., Any]) -> None:
    """Say that `function(target, source)` copies a record's fields."""
    _copiers.add(function)


def check_views(function_ir: Any, typemap: Any) -> None:
    """Raise an `OverwrittenViewError`, or else note the effects of this typed function. Callees come first."""
    _Tracer(function_ir, typemap).check()


class _Write(NamedTuple):
    place: Place
    source: str | None  # the variable that is stored, whose contents therefore stay as they are


class _Tracer:
    def __init__(self, function_ir: Any, typemap: Any) -> None:
        self._blocks, self._types = function_ir.blocks, typemap
        self._parameters = list(function_ir.arg_names)
        self._effects = _effects[function_ir.func_id.func]
        self._statements = [statement for block in self._blocks.values() for statement in block.body]
        self._places: dict[str, set[Place]] = defaultdict(set)
        assignments = [
            statement
            for statement in self._statements
            if isinstance(statement, ir.Assign) and _may_view(typemap[statement.target.name])
        ]
        is_growing = True
        while is_growing:
            is_growing = False
            for assignment in assignments:
                known = self._places[assignment.target.name]
                found = self._viewed_by(assignment.value, typemap[assignment.target.name])
                is_growing |= not found <= known
                known |= found

    def _viewed_by(self, value: Any, kind: Any) -> set[Place]:
        """The places that the right side of an assignment may view. `kind` is its Numba type."""
        if isinstance(value, ir.Arg):
            return {Place(value.index)}
        if isinstance(value, ir.Var):
            return self._places[value.name]
        if not isinstance(value, ir.Expr):
            return set()
        if value.op in ("getattr", "getitem", "static_getitem"):
            owner = self._types[value.value.name]
            if isinstance(owner, types.Record | types.Array):
                return self._parts(value.value, self._steps(owner, value))
        if callee := self._callee(value):
            effects, arguments = callee
            return {each for place in effects.returned for each in self._passed(place, arguments)}
        if value.op == "call" and _is_intrinsic(self._types[value.func.name]):
            return set()
        places: set[Place] = set()
        for operand in value.list_vars():  # of a tuple, an iterator or the like
            is_iterated = isinstance(kind, types.IteratorType) and isinstance(self._types[operand.name], types.Array)
            places |= self._parts(operand, (Index.UNKNOWN,) if is_iterated else ())
        return places

    def _parts(self, variable: Any, steps: tuple[Step, ...]) -> set[Place]:
        return {place.then(*steps) for place in self._places[variable.name]}

    def _steps(self, owner: Any, access: Any) -> tuple[Step, ...]:
        """For an expression that reads, or a statement that writes, a part of a record or array of type `owner`."""
        if isinstance(access, ir.SetAttr) or getattr(access, "op", None) == "getattr":
            return (access.attr if isinstance(owner, types.Record) else Index.SLICE,)  # such as `.T` or `.reshape`
        if not isinstance(access.index, ir.Var):
            indices = access.index if isinstance(access.index, tuple) else (access.index,)
            if all(isinstance(index, str | int) for index in indices):
                return tuple(index if isinstance(index, str) or index >= 0 else Index.UNKNOWN for index in indices)
            return (Index.SLICE,)
        kind = self._types[access.index.name]
        kinds = list(kind) if isinstance(kind, types.BaseTuple) else [kind]
        if all(isinstance(each, types.Integer) for each in kinds):
            return (Index.UNKNOWN,) * len(kinds)
        return (Index.SLICE,)

    def _called(self, value: Any) -> Any:
        is_call = isinstance(value, ir.Expr) and value.op == "call"
        return getattr(self._types[value.func.name], "typing_key", None) if is_call else None

    def _callee(self, value: Any) -> tuple[Effects, dict[int, Any]] | None:
        """If `value` calls a rule: its effects, and the variable that is passed for each parameter."""
        function = self._called(value)
        if not inspect.isfunction(function) or function not in _effects:
            return None
        names = function.__code__.co_varnames
        keywords = {names.index(name): variable for name, variable in dict(value.kws).items()}
        return _effects[function], dict(enumerate(value.args)) | keywords

    def _passed(self, place: Place, arguments: dict[int, Any]) -> set[Place]:
        """A callee's place, in this function's terms."""
        return self._parts(arguments[place.parameter], place.steps) if place.parameter in arguments else set()

    def _writes(self, statement: Any) -> Iterator[_Write]:
        """The whole records and arrays that a statement may assign to."""
        if isinstance(statement, ir.SetAttr | ir.SetItem | ir.StaticSetItem):
            stored = self._types[statement.value.name]
            if _is_view(stored):
                steps = self._steps(self._types[statement.target.name], statement)
                if steps[-1] is Index.SLICE and not isinstance(stored, types.Array):
                    steps = (Index.UNKNOWN,)
                for place in self._parts(statement.target, steps):
                    yield _Write(place, _name(statement.value.name))
        elif isinstance(statement, ir.Assign) and (callee := self._callee(statement.value)):
            effects, arguments = callee
            for place, source in effects.overwritten:
                for own in self._passed(place, arguments):
                    yield _Write(own, _name(arguments[source].name) if source in arguments else None)

    def _copy_in(self, statement: Any) -> tuple[Any, Any] | None:
        """The target and the source, if the statement is a call of a copier."""
        if isinstance(statement, ir.Assign) and self._called(statement.value) in _copiers:
            callee = self._callee(statement.value)
            if callee and len(callee[1]) == 2:
                return callee[1][0], callee[1][1]
        return None

    def check(self) -> None:
        writes = {id(statement): list(self._writes(statement)) for statement in self._statements}
        copies = {id(statement): copy for statement in self._statements if (copy := self._copy_in(statement))}
        stored = {write.source for each in writes.values() for write in each}
        stored |= {_name(source.name) for _, source in copies.values()}
        for statement in self._statements:
            self._note_effects(statement, writes[id(statement)])
        if not (copies or any(writes.values())):
            return
        for statement, live in self._live_views():
            line = Line(statement.loc.filename, statement.loc.line)
            for write in writes[id(statement)]:
                for variable in live:
                    if _name(variable) != write.source:
                        for view in self._places[variable]:
                            self._conflict(write.place, view, line, _name(variable))
            if id(statement) in copies:  # it changes fields, which views should see, unless they serve as a backup
                target, source = copies[id(statement)]
                backups = stored - {_name(target.name), _name(source.name)}
                for variable in (each for each in live if _name(each) in backups):
                    for place in self._places[target.name]:
                        if any(place.may_hold(view) for view in self._places[variable]):
                            raise OverwrittenViewError(line, _name(variable))

    def _note_effects(self, statement: Any, writes: list[_Write]) -> None:
        for write in writes:
            source = self._parameters.index(write.source) if write.source in self._parameters else None
            self._effects.overwritten.add((write.place, source))
        if isinstance(statement, ir.Return):
            self._effects.returned |= self._places[statement.value.name]
        elif isinstance(statement, ir.Assign) and (callee := self._callee(statement.value)):
            effects, arguments = callee
            for (overwritten, viewed), (line, name) in list(effects.conflicts.items()):
                for place in self._passed(overwritten, arguments):
                    for view in self._passed(viewed, arguments):
                        self._conflict(place, view, line, name)

    def _conflict(self, overwritten: Place, view: Place, line: Line, name: str) -> None:
        if overwritten.may_hold(view):
            raise OverwrittenViewError(line, name)
        if overwritten.parameter != view.parameter:
            self._effects.conflicts.setdefault((overwritten, view), (line, name))

    def _live_views(self) -> Iterator[tuple[Any, list[str]]]:
        """Each statement, with the views from before it that may be used after it."""
        graph = analysis.compute_cfg_from_blocks(self._blocks)
        uses = analysis.compute_use_defs(self._blocks)
        live_at_entry = analysis.compute_live_map(graph, self._blocks, uses.usemap, uses.defmap)
        views = {name for name, places in self._places.items() if places and _is_view(self._types[name])}
        for label, block in self._blocks.items():
            live = {name for successor, _ in graph.successors(label) for name in live_at_entry[successor]} & views
            found = []
            for statement in reversed(block.body):
                used = statement.list_vars()
                if isinstance(statement, ir.Assign):
                    live.discard(statement.target.name)
                    used = [variable for variable in used if variable is not statement.target]
                found.append((statement, sorted(live)))
                live |= {variable.name for variable in used} & views
            yield from reversed(found)


def _name(variable: str) -> str:
    """As in the source. Numba numbers a variable's assignments, and starts the names of its own with $."""
    return variable if variable.startswith("$") else variable.partition(".")[0]


def _is_intrinsic(kind: Any) -> bool:
    return hasattr(getattr(kind, "typing_key", None), "_defn")


def _is_view(kind: Any) -> bool:
    if isinstance(kind, types.Optional):
        return _is_view(kind.type)
    if isinstance(kind, types.BaseTuple):
        return any(map(_is_view, kind))
    return isinstance(kind, types.Record | types.Array)


def _may_view(kind: Any) -> bool:
    return _is_view(kind) or isinstance(kind, types.IteratorType | types.Pair | types.BoundFunction)
