"""The functions that compiled code may call. The decorators in `compiler.py` fill this registry."""

from collections.abc import Callable
from typing import Any, NamedTuple


class Registration(NamedTuple):
    """How a call of a decorated function is compiled."""

    implementation: Callable[..., Any]
    """What Numba compiles: the function itself, unless `compiled_as` gave another."""
    fastmath: bool


REGISTRY: dict[Callable[..., Any], Registration] = {}
