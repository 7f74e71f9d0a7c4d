"""Imports a user's game from a file or a module."""

import atexit
import contextlib
import functools
import hashlib
import importlib
import importlib.util
import shutil
import sys
import tempfile
import traceback
from importlib.machinery import PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from playmill.errors import InputError, quote, suggest

imported_files: dict[Path, bytes] = {}
"""The source of each user's file as it was last imported. Workers run this source, even after an edit."""


def import_file_or_module(place: str) -> ModuleType:
    """Import FILE.py or MODULE."""
    return _import_file(Path(place)) if names_a_file(place) else _import_module(place)


def import_named(text: str) -> tuple[str, Any]:
    """Import FILE.py:NAME or MODULE:NAME. Return a name that finds it from any working folder, and the object."""
    place, _, attribute = text.rpartition(":")
    module = import_file_or_module(place)
    if not hasattr(module, attribute):
        names = [name for name in vars(module) if not name.startswith("_")]
        raise InputError(f"{place} defines no {quote(attribute)}. {suggest(attribute, names)}")
    absolute_name = f"{module.__file__}:{attribute}" if names_a_file(place) else text
    return absolute_name, getattr(module, attribute)


def location_of(name: str, value: Any) -> str | None:
    """Return what `import_named` takes to find a value from any working folder, or None if `name` does not find it.

    What a script defines has no location, since importing the script would run it.
    """
    place, _, attribute = name.rpartition(":")
    if names_a_file(place):
        return name
    module = sys.modules.get(place)
    if place == "__main__" or getattr(module, attribute, None) is not value:
        return None
    file = getattr(module, "__file__", None) or ""
    is_outside_packages = names_a_file(file) and not getattr(module, "__package__", None)
    return f"{Path(file).resolve()}:{attribute}" if is_outside_packages else name


def names_a_file(place: str) -> bool:
    return place.lower().endswith(".py")


def _import_module(name: str) -> ModuleType:
    if not all(part.isidentifier() for part in name.split(".")):
        raise InputError(f"{quote(name)} is neither a Python file nor a module's name.")
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):  # the module is there, but its own import failed
            raise
        raise InputError(f"There is no module '{name}'. For a file, write {name}.py:NAME.") from None


def _import_file(path: Path) -> ModuleType:
    path = path.expanduser().resolve()
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    try:
        source = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    module = import_source(path, source)
    _write_import_stub(module.__name__, path, source)
    return module


def _write_import_stub(name: str, path: Path, source: bytes) -> None:
    """Let a spawned process, such as one of an `AsyncVectorEnv`, import the file by the name that it has here.

    Such a process inherits `sys.path` but not `sys.modules`, so a module of that name is written into a temporary
    folder on the path. If that fails, nothing else is affected.
    """
    if PathFinder.find_spec(name) is not None:
        return
    with contextlib.suppress(OSError):
        text = f"__file__ = {str(path)!a}\nexec(compile({source!r}, __file__, 'exec'))\n"
        folder = _stub_folder()
        (folder / f"{name}.py").write_text(text, encoding="ascii")
        if str(folder) not in sys.path:  # each time, as other code may have put back an earlier path
            sys.path.append(str(folder))


@functools.cache
def _stub_folder() -> Path:
    """Make a folder that is removed at exit."""
    folder = tempfile.mkdtemp(prefix="playmill-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def _compile(path: Path, source: bytes) -> CodeType:
    if b"\0" in source:
        raise InputError(f"{path} is not text that Python reads. Save it as UTF-8.")
    try:
        return compile(source, path, "exec")
    except SyntaxError as error:
        where = "".join(traceback.format_exception_only(error)).rstrip()
        raise InputError(f"{path} is not valid Python.\n{where}") from None


def module_name(path: Path, source: bytes) -> str:
    """Name a file's module by its content, so an edited file is imported again and an unchanged one is not."""
    return f"playmill_game_{hashlib.sha256(bytes(path) + source).hexdigest()[:16]}"


def import_source(path: Path, source: bytes) -> ModuleType:
    """Run `source` as the module of the file at `path`, unless that source has been imported already."""
    name = module_name(path, source)
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path, loader=SourceFileLoader(name, str(path)))
        assert spec is not None
        if str(path.parent) not in sys.path:
            sys.path.append(str(path.parent))  # for its imports of the files beside it
        module = importlib.util.module_from_spec(spec)
        sys.modules[name] = module
        try:
            exec(_compile(path, source), vars(module))  # a .pyc can miss an edit within one second
        except BaseException:
            del sys.modules[name]
            raise
    imported_files[path] = source
    return sys.modules[name]
