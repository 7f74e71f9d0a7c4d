"""Reads the signatures of a user's code, whose annotations may name what only a type checker imports."""

import inspect
import sys
import types
import typing
from collections.abc import Callable
from typing import Any

if sys.version_info >= (3, 14):
    from annotationlib import Format


def signature_of(target: Callable[..., Any]) -> inspect.Signature:
    """`inspect.signature`, which from Python 3.14 on would raise `NameError` for such an annotation."""
    if sys.version_info >= (3, 14):
        return inspect.signature(target, annotation_format=Format.FORWARDREF)
    return inspect.signature(target)


def first_parameter_type(function: Callable[..., Any]) -> Any:
    """The type of the first parameter, whatever the other annotations name. None if it cannot be resolved."""
    try:
        first = next(iter(signature_of(function).parameters.values()))
        holder = types.SimpleNamespace(__annotations__={first.name: first.annotation})
        return typing.get_type_hints(holder, inspect.unwrap(function).__globals__)[first.name]
    except (AttributeError, NameError, StopIteration, SyntaxError, TypeError, ValueError):
        return None
