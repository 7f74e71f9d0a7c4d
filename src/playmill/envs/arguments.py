"""Constructor arguments: the settings of a game that has no dataclass of them."""

import ast
import inspect
import typing
from collections.abc import Callable, Mapping
from typing import Any

from playmill.errors import InputError, suggest
from playmill.utils.settings import flag, read_number
from playmill.utils.signatures import signature_of

_WORDS = {"true": True, "false": False, "none": None, "null": None}
_MAX_LITERAL_CHARACTERS = 1_000_000


class Parameters:
    """The keyword arguments that a class or function takes."""

    def __init__(self, target: Callable[..., Any], given: Mapping[str, Any] | None = None) -> None:
        """`given` are arguments that have a value already."""
        try:
            parameters = list(signature_of(target).parameters.values())
        except (TypeError, ValueError):  # written in C
            parameters = [inspect.Parameter("any", inspect.Parameter.VAR_KEYWORD)]
        named = [each for each in parameters if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)]
        self.takes_any = any(each.kind == each.VAR_KEYWORD for each in parameters)
        self.defaults = {each.name: each.default for each in named} | dict(given or {})
        self._texts = {each.name for each in named if _is_text(each.annotation)}
        self._texts |= {name for name, default in self.defaults.items() if isinstance(default, str)}

    def __contains__(self, name: str) -> bool:
        return self.takes_any or name in self.defaults

    def read_flags(self, flags: Mapping[str, list[str]]) -> dict[str, Any]:
        """Values from the words after each flag: numbers, true, false, none, a list or dict, or else text."""
        values: dict[str, Any] = {}
        for spelling, texts in flags.items():
            name = spelling.replace("-", "_")
            if not texts:
                negated = name.startswith("no_") and name not in self.defaults
                values[name.removeprefix("no_") if negated else name] = not negated
            elif len(texts) > 1:
                values[name] = [_read(text) for text in texts]
            else:
                values[name] = texts[0] if name in self._texts and texts[0].lower() != "none" else _read(texts[0])
        return values

    def check(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Refuse unknown and missing names. A list becomes a tuple where the default is one."""
        checked = {}
        for spelling, value in values.items():
            name = str(spelling).replace("-", "_")
            if name not in self:
                known = [f"game.{flag(each)}" for each in self.defaults]
                raise InputError(f"There is no setting 'game.{flag(name)}'. {suggest(f'game.{flag(name)}', known)}")
            wants_tuple = isinstance(value, list) and isinstance(self.defaults.get(name), tuple)
            checked[name] = tuple(value) if wants_tuple else value
        for name, default in self.defaults.items():
            if default is inspect.Parameter.empty and name not in checked:
                raise InputError(f"The setting game.{flag(name)} has no default. Give it a value.")
        return checked


def _is_text(annotation: Any) -> bool:
    kinds = set(typing.get_args(annotation)) - {type(None)} if " | " in str(annotation) else {annotation}
    return kinds == {str} or (isinstance(annotation, str) and annotation in ("str", "str | None"))


def _read(text: str) -> Any:
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if (number := read_number(text)) is not None:
        return number
    try:
        return read_literal(text) if text.lstrip().startswith(tuple("[({'\"")) or "," in text else text
    except ValueError:
        return text


def read_literal(text: str) -> Any:
    """A Python literal, or JSON. It runs no code, and raises `ValueError` on anything else."""
    try:
        if len(text) > _MAX_LITERAL_CHARACTERS:
            raise ValueError("it is too long")
        return ast.literal_eval(_JsonWords().visit(ast.parse(text.strip(), mode="eval")))
    except (SyntaxError, TypeError, RecursionError, MemoryError) as error:
        raise ValueError(str(error)) from None


class _JsonWords(ast.NodeTransformer):
    def visit_Name(self, node: ast.Name) -> ast.AST:
        words = _WORDS | {"inf": float("inf")}
        return ast.Constant(words[node.id]) if node.id in words else node
