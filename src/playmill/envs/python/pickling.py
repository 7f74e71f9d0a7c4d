"""Pickles a user's env or the code that makes it, to copy it or to send it to a child process.

These bytes never leave the run's own processes, and are never stored.
"""

import io
import pickle
import types
from typing import Any

import cloudpickle

from playmill.envs.user_modules import import_source, imported_files, module_name


class PickledObject:
    """An object on its way to a child process, with the source of the user's files that it refers to."""

    def __init__(self, value: Any) -> None:
        with io.BytesIO() as file:
            _Pickler(file).dump(value)
            self._content = file.getvalue()
        self._sources = {
            path: source
            for path, source in imported_files.items()
            if module_name(path, source).encode() in self._content
        }

    def load(self) -> Any:
        """Import those files as they were when the parent imported them, and return the object."""
        for path, source in self._sources.items():
            import_source(path, source)
        return pickle.loads(self._content)


class EnvCopier:
    """A callable that returns copies of an env as it was at first. The constructor raises if it cannot be pickled.

    `deepcopy` would leave a lambda in the copy bound to the original, and cloudpickle alone would reset the attributes
    of a class that was defined in a script. So this pickles everything but the classes, which the copies share.
    """

    def __init__(self, env: Any) -> None:
        self._classes: list[type] = []
        with io.BytesIO() as file:
            _ClassSharingPickler(file, self._classes).dump(env)
            self._content = file.getvalue()

    def __call__(self) -> Any:
        return _ClassSharingUnpickler(io.BytesIO(self._content), self._classes).load()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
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


class _ClassSharingPickler(_Pickler):
    """Appends each class to a list, and pickles its index in that list."""

    def __init__(self, file: io.BytesIO, classes: list[type]) -> None:
        super().__init__(file)
        self._classes = classes

    def persistent_id(self, value: Any) -> int | None:
        if not isinstance(value, type):
            return None
        self._classes.append(value)
        return len(self._classes) - 1


class _ClassSharingUnpickler(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, classes: list[type]) -> None:
        super().__init__(file)
        self._classes = classes

    def persistent_load(self, index: int) -> type:
        return self._classes[index]
