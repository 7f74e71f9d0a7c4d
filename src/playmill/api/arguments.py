"""The types and conversions that the public functions share for their arguments."""

import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import ParamSpec, TypeVar

from playmill.utils.settings import convert_value, flag_name, is_setting_type

PathLike = str | os.PathLike[str]

MAX_COUNT = 10**12
"""The limit on numbers of envs and steps, which keeps them within the 64-bit integers of compiled code."""

_P = ParamSpec("_P")
_ResultT = TypeVar("_ResultT")


def converts_arguments(function: Callable[_P, _ResultT]) -> Callable[_P, _ResultT]:
    """Make a function convert its keyword arguments to their annotated types, in the same way as all settings.

    So `episodes=1e4` becomes an int, and `sample="no"` is refused and not taken as true. Arguments of other types,
    such as games and paths, pass unchanged.
    """

    @functools.wraps(function)
    def wrapper(*args: _P.args, **kwargs: _P.kwargs) -> _ResultT:
        for name, annotation in function.__annotations__.items():
            if name in kwargs and is_setting_type(annotation):
                kwargs[name] = convert_value(flag_name(name), kwargs[name], annotation)
        return function(*args, **kwargs)

    return wrapper


def expand_path(path: PathLike) -> Path:
    """Return a user's path with `~` expanded."""
    return Path(path).expanduser()
