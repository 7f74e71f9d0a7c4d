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
"""The source of each file as it was last imported. Workers run this, and not what the file holds by then."""


def import_place(place: str) -> ModuleType:
    return _import_file(Path(place)) if names_a_file(place) else _import_module(place)


def import_named(text: str) -> tuple[str, Any]:
    """What FILE.py:NAME or MODULE:NAME stands for, with a name that finds it from any folder."""
    place, _, attribute = text.rpartition(":")
    module = import_place(place)
    if not hasattr(module, attribute):
        names = [name for name in vars(module) if not name.startswith("_")]
        raise InputError(f"{place} defines no {quote(attribute)}. {suggest(attribute, names)}")
    return f"{module.__file__}:{attribute}" if names_a_file(place) else text, getattr(module, attribute)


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
    _offer_to_children(module.__name__, path, source)
    return module


def _offer_to_children(name: str, path: Path, source: bytes) -> None:
    """Let a spawned process, such as one of an `AsyncVectorEnv`, import the file by the name that it has here.

    It inherits `sys.path`, but not `sys.modules`. Without a temporary folder, only such a process goes without.
    """
    if PathFinder.find_spec(name) is not None:
        return
    with contextlib.suppress(OSError):
        text = f"__file__ = {str(path)!a}\nexec(compile({source!r}, __file__, 'exec'))\n"
        (_stub_folder() / f"{name}.py").write_text(text, encoding="ascii")


@functools.cache
def _stub_folder() -> Path:
    folder = tempfile.mkdtemp(prefix="playmill-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    sys.path.append(folder)
    return Path(folder)


def _parse(path: Path, source: bytes) -> CodeType:
    if b"\0" in source:
        raise InputError(f"{path} is not text that Python reads. Save it as UTF-8.")
    try:
        return compile(source, path, "exec")
    except SyntaxError as error:
        where = "".join(traceback.format_exception_only(error)).rstrip()
        raise InputError(f"{path} is not valid Python.\n{where}") from None


def module_name(path: Path, source: bytes) -> str:
    """By content, so that an edited file is read again and an unchanged one keeps its compiled rules."""
    return f"playmill_game_{hashlib.sha256(bytes(path) + source).hexdigest()[:16]}"


def import_source(path: Path, source: bytes) -> ModuleType:
    name = module_name(path, source)
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path, loader=SourceFileLoader(name, str(path)))
        assert spec is not None
        if str(path.parent) not in sys.path:
            sys.path.append(str(path.parent))  # for its imports of the files beside it
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            exec(_parse(path, source), vars(module))  # a .pyc can miss an edit within one second
        except BaseException:
            del sys.modules[name]
            raise
    imported_files[path] = source
    return sys.modules[name]
