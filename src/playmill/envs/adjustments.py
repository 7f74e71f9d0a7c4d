"""The settings that any Python env has besides its own: wrappers to put around it, and fields to leave out."""

import ast
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from playmill.envs.arguments import read_literal
from playmill.envs.python.env_group import close_env
from playmill.envs.python.runners.dispatch import runner_class_for
from playmill.envs.user_modules import import_named
from playmill.errors import InputError, quote
from playmill.kit.game import Game
from playmill.utils.signatures import signature_of

WRAPPER = "wrapper"


@dataclass(frozen=True)
class EnvAdjustments:
    """They count as settings of the game, so runs, config files and sweeps keep them with the env's own."""

    wrapper: Sequence[str] = ()
    """A wrapper to put around a Python env, as MODULE:NAME or FILE.py:NAME. Any arguments follow in brackets, as in
    'gymnasium.wrappers:TimeLimit(200)'. Repeat the flag for several, the innermost first."""
    ignore_field: Sequence[str] = ()
    """A field of a Python env's observation to hide from the agent, such as image or hand.cards. Repeat the flag for
    several."""
    agents_are: Literal["opponents", "team"] | None = None
    """Whether a PettingZoo env's agents play against each other or together. By default, random play decides."""


class Wrapper(NamedTuple):
    """A class or function that takes an env and returns one, with its further arguments."""

    text: str  # finds it again from any working folder
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]


def find_wrapper(text: str) -> Wrapper:
    """Import the wrapper that MODULE:NAME or MODULE:NAME(ARGUMENTS) names. The arguments must be literals."""
    reference, call = _split_call(text.strip())
    if ":" not in reference:
        raise InputError(
            f"A wrapper is named as MODULE:NAME or FILE.py:NAME, such as gymnasium.wrappers:FlattenObservation, and "
            f"not as {quote(text)}."
        )
    arguments, keywords = _read_arguments(call or "()", text)
    name, function = import_named(reference)
    if not callable(function):
        raise InputError(f"The wrapper {reference} is neither a class nor a function.")
    try:
        signature_of(function).bind(None, *arguments, **keywords)
    except TypeError as error:
        raise InputError(
            f"The wrapper {reference} cannot be called with the env and these arguments: {error}. "
            f"Give its arguments in brackets, as in --wrapper '{reference}(NAME=VALUE)'."
        ) from None
    return Wrapper(name + call, function, arguments, keywords)


def _split_call(text: str) -> tuple[str, str]:
    """Return the name, and the brackets with the arguments. A file's path may have brackets too."""
    for position, character in enumerate(text):
        if character == "(" and ":" in text[:position] and text[:position].rpartition(":")[2].isidentifier():
            return text[:position], text[position:]
    return text, ""


def _read_arguments(call: str, text: str) -> tuple[tuple[Any, ...], dict[str, Any]]:
    try:
        match ast.parse(f"wrapper{call}", mode="eval").body:
            case ast.Call(ast.Name(), arguments, keywords) if all(keyword.arg for keyword in keywords):
                return (
                    tuple(read_literal(ast.unparse(argument)) for argument in arguments),
                    {str(keyword.arg): read_literal(ast.unparse(keyword.value)) for keyword in keywords},
                )
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        pass
    raise InputError(
        f"The arguments of the wrapper {quote(text)} must be literals, such as numbers, quoted text and lists. "
        "For anything else, write a function that takes the env and wraps it, and name that."
    )


def make_wrapped(make: Callable[..., Any], wrappers: Sequence[Wrapper], /, **arguments: Any) -> Any:
    """Make an env, and put the wrappers around it."""
    env = make(**arguments)
    if isinstance(env, Game) or runner_class_for(env) is None:  # the caller says what is wrong with it
        return env
    for wrapper in wrappers:
        wrapped = wrapper.function(env, *wrapper.arguments, **wrapper.keywords)
        if runner_class_for(wrapped) is None:
            close_env(env)
            raise InputError(f"The wrapper {wrapper.text} returned {quote(wrapped)}, which is not an env.")
        env = wrapped
    return env
