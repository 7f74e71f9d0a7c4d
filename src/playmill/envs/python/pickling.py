"""Pickles a user's env and the code that makes it, for a copy or for a worker. Nothing pickled here is stored."""

import io
import types
from typing import Any

import cloudpickle


class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Drops the annotations of a function if they name what only a type checker imports.

    From Python 3.14 on, cloudpickle evaluates them when it pickles a function by value.
    """

    def reducer_override(self, value: Any) -> Any:
        try:
            return super().reducer_override(value)
        except NameError:
            if not isinstance(value, types.FunctionType):
                raise
            return super().reducer_override(_without_annotations(value))


def _without_annotations(function: types.FunctionType) -> types.FunctionType:
    bare = types.FunctionType(
        function.__code__, function.__globals__, function.__name__, function.__defaults__, function.__closure__
    )
    bare.__kwdefaults__ = function.__kwdefaults__
    vars(bare).update(vars(function))
    return bare


def dumps(value: Any) -> bytes:
    with io.BytesIO() as file:
        Pickler(file).dump(value)
        return file.getvalue()
