"""A digest of a game's source code, which tells whether the user has edited the game between two runs.

It covers the file that defines the game, and the user's modules that the file imports. These are found without running
any code. `syntax_digest.py` decides what counts within one file. Data files that no setting names are not covered.

playmill's own code never counts. A built-in game raises its `version` when its behaviour changes, so an upgrade of
playmill that only rewrites the game leaves stored runs comparable with new ones.
"""

import functools
import hashlib
import importlib.util
import inspect
import sys
from collections.abc import Iterator
from importlib.machinery import EXTENSION_SUFFIXES, ModuleSpec
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import gymnasium
from gymnasium.envs.registration import load_env_creator

from playmill.envs.sources import GYMNASIUM_PREFIX, GameSource
from playmill.envs.user_modules import imported_files, names_a_file
from playmill.kit.game import Game
from playmill.runs.syntax_digest import digest_file

BUILT_IN = "built-in"
"""What stands in for the digest of a game that has only playmill's own code."""

_PLAIN_TYPES = (bool, int, float, str, bytes, type(None))
_MODULE_ENDINGS = ("/__init__.py", *EXTENSION_SUFFIXES, ".py", "/")  # in the order in which Python looks

# For each imported module's file, the module's `__spec__` and the contents that the file had when it was first read.
_imported_contents: dict[Path, tuple[ModuleSpec | None, bytes]] = {}


class _ModuleFile(NamedTuple):
    name: str  # empty for a file that the user named by its path
    path: Path

    @property
    def package(self) -> str:
        return self.name if self.path.name == "__init__.py" else self.name.rpartition(".")[0]


def source_digest(source: GameSource) -> str:
    """Return the SHA-256 of a game's code, or `BUILT_IN`. Editing comments or moving files does not change it."""
    location, _, name = source.name.rpartition(":")
    if source.name.startswith(GYMNASIUM_PREFIX) and source.registration is not None:
        registration = source.registration
        creator = registration.entry_point or registration.vector_entry_point
        parts = set(_object_parts(load_env_creator(creator) if isinstance(creator, str) else creator))
        parts.add(_stable_repr([registration.max_episode_steps, registration.kwargs]))
    elif names_a_file(location):
        parts = set(_file_parts(_ModuleFile("", Path(location)), name))
    else:
        parts = set(_object_parts(source.maker))
    if not parts:
        return BUILT_IN
    return hashlib.sha256(ascii(sorted(parts)).encode()).hexdigest()


def _object_parts(maker: Any) -> Iterator[str]:
    """Yield the texts that go into the digest of a function, a class, a `kit.Game` or an env."""
    if isinstance(maker, functools.partial):
        yield from _object_parts(maker.func)
        yield _stable_repr([maker.args, maker.keywords])
    elif isinstance(maker, Game):
        for rule in (maker.reset, maker.step, maker.observe):
            yield from _definition_parts(rule, _global_name(maker, rule.__module__))
    elif hasattr(maker, "__name__"):
        yield from _definition_parts(maker, maker.__name__)
    else:
        yield from _definition_parts(type(maker), type(maker).__name__)
        if isinstance(maker, gymnasium.Wrapper):
            yield from _object_parts(maker.env)


def _global_name(value: object, module_name: str) -> str | None:
    """Return the name under which a module holds a value, or None if it does not."""
    variables = vars(sys.modules[module_name]) if module_name in sys.modules else {}
    return next((name for name, other in variables.items() if other is value), None)


def _definition_parts(definition: Any, name: str | None) -> Iterator[str]:
    """Yield the texts for a function or class: from its module's file, or from its bytecode if there is no file."""
    module = sys.modules.get(definition.__module__)
    path = Path(getattr(module, "__file__", None) or "")
    if module is not None and _is_playmill(module.__name__):
        return
    if module is None or not (path.is_file() or path in imported_files):
        yield repr(list(_bytecode_parts(definition, definition.__module__, set())))
        return
    is_top_level = name in vars(module) or module.__name__ == "__main__"
    yield from _file_parts(_ModuleFile(module.__name__, path), name if is_top_level else None)


def _is_playmill(module_name: str) -> bool:
    return module_name.partition(".")[0] == "playmill"


# Code in files


def _file_parts(root: _ModuleFile, name: str | None) -> Iterator[str]:
    """Yield the digest of the code that `name` uses in the root file, and of each game module that it imports."""
    pending = [root]
    found_paths: dict[str, Path | None] = {}
    while pending:
        module = pending.pop()
        content = _running_content(module)
        if module.path.suffix != ".py" and module is not root:  # a compiled extension
            yield hashlib.sha256(content).hexdigest()
            continue
        digest, imports = digest_file(content, name if module is root else None)
        yield digest
        for imported in _with_parent_packages(imports, module.package):
            if imported in found_paths or _is_playmill(imported):
                continue
            path = _find_module(imported, found_paths)
            found_paths[imported] = path
            if path and path != root.path and path.is_file() and _belongs_to_game(_ModuleFile(imported, path), root):
                pending.append(_ModuleFile(imported, path))


def _running_content(module: _ModuleFile) -> bytes:
    """Return the source that is running. An edit to an imported module takes effect only when it is reloaded."""
    if module.path in imported_files:
        return imported_files[module.path]
    if module.name not in sys.modules:
        return _read_or_empty(module.path)
    spec = getattr(sys.modules[module.name], "__spec__", None)  # reloading makes a new one
    if module.path not in _imported_contents or _imported_contents[module.path][0] is not spec:
        _imported_contents[module.path] = (spec, _read_or_empty(module.path))
    return _imported_contents[module.path][1]


def _read_or_empty(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError:  # then the game cannot import it either
        return b""


def _belongs_to_game(module: _ModuleFile, root: _ModuleFile) -> bool:
    """Return whether a module goes into the digest: it is the user's own, or in the game's installed package."""
    if {"site-packages", "dist-packages"}.isdisjoint(module.path.parts):
        return True
    return bool(root.package) and f"{module.name}.".startswith(f"{root.package}.")


def _with_parent_packages(imports: list[str], package: str) -> Iterator[str]:
    """Yield the absolute names of all the modules that some imports run: a, a.b and a.b.c for "a.b.c"."""
    for imported in imports:
        try:
            words = importlib.util.resolve_name(imported, package).split(".")
        except ImportError:  # a relative import outside a package
            continue
        for length in range(1, len(words) + 1):
            yield ".".join(words[:length])


def _find_module(name: str, found_paths: dict[str, Path | None]) -> Path | None:
    """Return a module's file, or the folder of a namespace package. `found_paths` must hold its parent package.

    `importlib.util.find_spec` serves only for a top-level name, since for any other it would import the parent.
    """
    parent_name, _, last_word = name.rpartition(".")
    if not parent_name:
        return _find_top_level_module(name)
    parent = found_paths[parent_name]
    if parent is None or (parent.suffix and parent.name != "__init__.py"):  # the parent is not a package
        return None
    folder = parent.parent if parent.suffix else parent
    candidates = (folder / f"{last_word}{ending}" for ending in _MODULE_ENDINGS)
    return next(filter(Path.exists, candidates), None)


def _find_top_level_module(name: str) -> Path | None:
    if name in sys.stdlib_module_names:
        return None
    try:
        spec = importlib.util.find_spec(name)
    except (ImportError, ValueError):
        return None
    if spec is None:
        return None
    if spec.has_location and spec.origin:
        return Path(spec.origin)
    return next(map(Path, spec.submodule_search_locations or ()), None)


# Code without a file, as in a notebook


def _bytecode_parts(value: Any, module_name: str, seen: set[int]) -> Iterator[object]:
    """Yield the bytecode of a definition, and of the constants and the same module's definitions that it uses."""
    # Unwrap a compiled function, a method or a property.
    value = getattr(value, "py_func", None) or getattr(value, "__func__", None) or getattr(value, "fget", value)
    if isinstance(value, CodeType):
        yield value.co_code, value.co_names
        for constant in value.co_consts:
            yield from _bytecode_parts(constant, module_name, seen)
    elif not isinstance(value, FunctionType | type | ModuleType):
        yield _stable_repr(value)
    elif getattr(value, "__module__", None) == module_name and id(value) not in seen:
        seen.add(id(value))
        for dependency in _dependencies(value):
            yield from _bytecode_parts(dependency, module_name, seen)


def _dependencies(definition: Any) -> list[Any]:
    """Return a class's bases and attributes, or a function's code, defaults and the outer variables that it reads."""
    if isinstance(definition, type):
        attributes = [value for name, value in vars(definition).items() if callable(value) or not name.startswith("_")]
        return [*definition.__bases__, *attributes]
    closure = inspect.getclosurevars(definition)
    variables = {**closure.globals, **closure.nonlocals}
    return [definition.__code__, definition.__defaults__, *(variables[name] for name in sorted(variables))]


def _stable_repr(value: Any) -> str:
    """Return a value as text that is the same in every process.

    The repr of an object may hold its address, so anything but numbers, text and containers is shown by its type.
    """
    if isinstance(value, dict):
        return _stable_repr(list(value.items()))
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_stable_repr, value))}]"
    return repr(value) if isinstance(value, _PLAIN_TYPES) else type(value).__name__
