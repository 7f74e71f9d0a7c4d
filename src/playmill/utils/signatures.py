"""Read the signatures of a user's code, whose annotations may name things that only a type checker imports."""

import inspect
import sys
import types
import typing
from collections.abc import Callable
from typing import Any

if sys.version_info >= (3, 14):
    from annotationlib import Format


def signature_of(target: Callable[..., Any]) -> inspect.Signature:
    """Return `inspect.signature(target)`, without the `NameError` that Python 3.14 raises for such an annotation."""
    if sys.version_info >= (3, 14):
        return inspect.signature(target, annotation_format=Format.FORWARDREF)
    return inspect.signature(target)


def first_parameter_type(function: Callable[..., Any]) -> Any:
    """Return the annotated type of the function's first parameter, or None if it cannot be resolved."""
    try:
        first = next(iter(signature_of(function).parameters.values()))
        # `get_type_hints(function)` would fail if any of the other annotations could not be resolved.
        only_first = types.SimpleNamespace(__annotations__={first.name: first.annotation})
        return typing.get_type_hints(only_first, inspect.unwrap(function).__globals__)[first.name]
    except (AttributeError, NameError, StopIteration, SyntaxError, TypeError, ValueError):
        return None
