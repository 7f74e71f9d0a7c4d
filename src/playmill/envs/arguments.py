"""Constructor arguments, which are the settings of a game or env that has no dataclass of settings.

One rule reads the value of `--game.NAME VALUE`. A parameter that is declared `str` or `bool`, by its annotation or its
default, takes only that type. Any other takes a number, true, false, or a list, tuple, dict or quoted string in Python
or JSON, and else the text as it is. `none` always means None.
"""

import ast
import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from playmill.errors import InputError, quote, suggest
from playmill.utils.settings import GAME_PREFIX, convert_value, flag_name, is_none_word, read_number
from playmill.utils.signatures import signature_of

NO_DEFAULT = inspect.Parameter.empty

_CONSTANTS = {"true": True, "false": False, "none": None, "null": None, "inf": math.inf}
_LITERAL_OPENERS = ("[", "(", "{", "'", '"')
_MAX_LITERAL_CHARACTERS = 1_000_000


class ConstructorParameters:
    """The keyword arguments that a class or function takes.

    Attributes:
        defaults: The default of each named parameter, or `NO_DEFAULT`.
        takes_any: Whether it has `**kwargs`, and so accepts any name.
    """

    def __init__(self, target: Callable[..., Any], given: Mapping[str, Any] | None = None) -> None:
        """Read the signature of `target`. `given` replaces its defaults, as a Gymnasium registration does."""
        try:
            parameters = list(signature_of(target).parameters.values())
        except (TypeError, ValueError):  # it is written in C, and has no signature
            parameters = [inspect.Parameter("kwargs", inspect.Parameter.VAR_KEYWORD)]
        named = [each for each in parameters if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)]
        self.takes_any = any(each.kind == each.VAR_KEYWORD for each in parameters)
        self.defaults = {each.name: each.default for each in named} | dict(given or {})
        self._annotations = {each.name: each.annotation for each in named if each.annotation is not each.empty}

    def __contains__(self, name: str) -> bool:
        return self.takes_any or name in self.defaults

    def is_text(self, name: str) -> bool:
        """Return whether the parameter is declared `str`, by its annotation or its default."""
        return self._is_annotated(name, str) or isinstance(self.defaults.get(name), str)

    def is_boolean(self, name: str) -> bool:
        """Return whether the parameter is declared `bool`. An annotation such as `bool | str` overrules a default."""
        if name in self._annotations:
            return self._is_annotated(name, bool)
        return isinstance(self.defaults.get(name), bool)

    def read_flags(self, flags: Mapping[str, Sequence[str]]) -> dict[str, Any]:
        """Return the arguments that flags give. `flags` maps each NAME of `--game.NAME` to the words after it."""
        arguments: dict[str, Any] = {}
        for spelling, words in flags.items():
            name = spelling.replace("-", "_")
            if len(words) > 1:
                arguments[name] = [_read_word(name, word) for word in words]
            elif words and self.is_text(name) and not is_none_word(words[0]):
                arguments[name] = words[0]
            elif words:
                arguments[name] = _read_word(name, words[0])
            elif name.startswith("no_") and name not in self.defaults:
                arguments[self._checked_switch(name.removeprefix("no_"))] = False
            else:
                arguments[self._checked_switch(name)] = True
        return arguments

    def check(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Return `values` as keyword arguments, and refuse unknown and missing names."""
        arguments = {}
        for spelling, value in values.items():
            name = str(spelling).replace("-", "_")
            if name not in self:
                known = [_label(other) for other in self.defaults]
                raise InputError(f"There is no setting '{_label(name)}'. {suggest(_label(name), known)}")
            if isinstance(value, str) and self.is_boolean(name):  # any text would count as true
                value = convert_value(_label(name), value, bool)
            elif isinstance(value, list) and isinstance(self.defaults.get(name), tuple):  # TOML has no tuples
                value = tuple(value)
            arguments[name] = value
        for name, default in self.defaults.items():
            if default is NO_DEFAULT and name not in arguments:
                raise InputError(f"The setting {_label(name)} has no default. Give it a value.")
        return arguments

    def _is_annotated(self, name: str, kind: type) -> bool:
        """Return whether the parameter is annotated `kind` or `kind | None`, as an object or as a string."""
        spellings = (kind.__name__, f"{kind.__name__} | None", f"Optional[{kind.__name__}]")
        return self._annotations.get(name) in (kind, kind | None, *spellings)

    def _checked_switch(self, name: str) -> str:
        """Return `name`, unless its flag came without a value although the parameter is clearly not a switch."""
        default = self.defaults.get(name)
        has_other_default = not isinstance(default, bool | None) and default is not NO_DEFAULT
        has_other_annotation = any(self._is_annotated(name, kind) for kind in (str, int, float))
        if (has_other_default or has_other_annotation) and not self.is_boolean(name):
            raise InputError(f"--{_label(name)} takes one value, but was given 0.")
        return name


def read_literal(text: str) -> Any:
    """Return the value of a Python or JSON literal. It runs no code, and raises `ValueError` for any other text."""
    if len(text) > _MAX_LITERAL_CHARACTERS:
        raise ValueError("it is too long")
    try:
        return ast.literal_eval(_ConstantNames().visit(ast.parse(text.strip(), mode="eval")))
    except (SyntaxError, TypeError, RecursionError, MemoryError) as error:
        raise ValueError(str(error)) from None


class _ConstantNames(ast.NodeTransformer):
    """Replaces names such as `true`, `null` and `inf`, which are not Python literals, with their values."""

    def visit_Name(self, node: ast.Name) -> ast.AST:
        constant = node.id.lower()
        return ast.Constant(_CONSTANTS[constant]) if constant in _CONSTANTS else node


def _read_word(name: str, word: str) -> Any:
    """Return the literal that `word` spells, or else the word as text."""
    number = read_number(word)  # it also reads 007 and nan, which are not literals
    if number is not None:
        return number
    if word.lower() in _CONSTANTS:
        return _CONSTANTS[word.lower()]
    is_bracketed = word.lstrip().startswith(_LITERAL_OPENERS)
    if not is_bracketed and "," not in word:  # Python would read the map name 0x8 as a number, and ... as Ellipsis
        return word
    try:
        return read_literal(word)
    except ValueError:
        if is_bracketed:
            raise InputError(
                f"{_label(name)} is not a valid Python or JSON literal: {quote(word)}. "
                """Put quotes around text in it, as in '["a", "b"]', or around all of it to pass it as text."""
            ) from None
        return word


def _label(name: str) -> str:
    return GAME_PREFIX + flag_name(name)
