"""A digest of a game's source: its own file, and the user's modules that it imports. No code is run to find them."""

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
from gymnasium.envs.registration import EnvSpec, load_env_creator

from playmill.envs.sources import GYMNASIUM_PREFIX, GameSource
from playmill.envs.user_modules import imported_files, names_a_file
from playmill.kit.game import Game
from playmill.runs.syntax_digest import digest_file

_PLAIN = (bool, int, float, str, bytes, type(None))
_MODULE_ENDINGS = ("/__init__.py", *EXTENSION_SUFFIXES, ".py", "/")  # in the order in which Python looks

_read_when_imported: dict[Path, tuple[ModuleSpec | None, bytes]] = {}


class _Module(NamedTuple):
    name: str
    path: Path

    @property
    def package(self) -> str:
        return self.name if self.path.name == "__init__.py" else self.name.rpartition(".")[0]


def source_digest(source: GameSource) -> str:
    """The same wherever the files lie, and whatever their comments and line endings."""
    place, _, name = source.name.rpartition(":")
    if source.name.startswith(GYMNASIUM_PREFIX) and source.registration is not None:
        parts = list(_registration_parts(source.registration))
    elif names_a_file(place):
        parts = list(_file_parts(_Module("", Path(place)), name))
    else:
        parts = list(_object_parts(source.maker))
    return hashlib.sha256(ascii(sorted(set(parts))).encode()).hexdigest()


def _registration_parts(spec: EnvSpec) -> Iterator[str]:
    creator = spec.entry_point or spec.vector_entry_point
    yield from _object_parts(load_env_creator(creator) if isinstance(creator, str) else creator)
    yield _plain_text([spec.max_episode_steps, spec.kwargs])


def _object_parts(maker: Any) -> Iterator[str]:
    """For a function, a class, a `kit.Game` or an env."""
    if isinstance(maker, functools.partial):
        yield from _object_parts(maker.func)
        yield _plain_text([maker.args, maker.keywords])
    elif isinstance(maker, Game):
        for rule in (maker.reset, maker.step, maker.observe):
            yield from _definition_parts(rule, _global_name(maker, rule.__module__))
    elif hasattr(maker, "__name__"):
        yield from _definition_parts(maker, maker.__name__)
    else:
        yield from _definition_parts(type(maker), type(maker).__name__)
        if isinstance(maker, gymnasium.Wrapper):
            yield from _object_parts(maker.env)


def _global_name(value: object, module: str) -> str | None:
    names = vars(sys.modules[module]) if module in sys.modules else {}
    return next((name for name, other in names.items() if other is value), None)


def _definition_parts(definition: Any, name: str | None) -> Iterator[str]:
    module = sys.modules.get(definition.__module__)
    path = Path(getattr(module, "__file__", None) or "")
    if module is None or not (path.is_file() or path in imported_files):
        yield repr(list(_bytecode_parts(definition, definition.__module__, set())))
    else:
        is_top_level = name in vars(module) or module.__name__ == "__main__"
        yield from _file_parts(_Module(module.__name__, path), name if is_top_level else None)


def _file_parts(root: _Module, name: str | None) -> Iterator[str]:
    """The digest of what `name` needs in the root's file, and one for each of the game's modules that this leads to."""
    waiting = [root]
    paths: dict[str, Path | None] = {}
    while waiting:
        module = waiting.pop()
        content = _content(module)
        if module.path.suffix != ".py" and module is not root:
            yield hashlib.sha256(content).hexdigest()
            continue
        digest, imports = digest_file(content, name if module is root else None)
        yield digest
        for imported in (each for text in imports for each in _module_names(text, module.package)):
            if imported in paths:
                continue
            path = paths[imported] = _find_path(imported, paths)
            if path and path != root.path and path.is_file() and _belongs_to_game(_Module(imported, path), root):
                waiting.append(_Module(imported, path))


def _content(module: _Module) -> bytes:
    """What is running: a module that has been imported does not follow later edits of its file until it is reloaded."""
    if module.path in imported_files:
        return imported_files[module.path]
    if module.name not in sys.modules:
        return _read(module.path)
    spec = getattr(sys.modules[module.name], "__spec__", None)
    if module.path not in _read_when_imported or _read_when_imported[module.path][0] is not spec:
        _read_when_imported[module.path] = (spec, _read(module.path))
    return _read_when_imported[module.path][1]


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError:  # then the game cannot import it either
        return b""


def _belongs_to_game(module: _Module, root: _Module) -> bool:
    """Of installed packages and of playmill, only the package that holds the game counts."""
    if module.name.partition(".")[0] == "playmill":
        return module.name.startswith("playmill.games.")
    if {"site-packages", "dist-packages"} & set(module.path.parts):
        return bool(root.package) and f"{module.name}.".startswith(f"{root.package}.")
    return True


def _module_names(imported: str, package: str) -> list[str]:
    """For "a.b.c", the names a, a.b and a.b.c."""
    try:
        parts = importlib.util.resolve_name(imported, package).split(".")
    except ImportError:  # a relative import outside a package
        return []
    return [".".join(parts[:length]) for length in range(1, len(parts) + 1)]


def _find_path(name: str, known: dict[str, Path | None]) -> Path | None:
    """A module's file, or the folder of a namespace package. `known` holds the path of its parent."""
    parent_name, _, last = name.rpartition(".")
    if not parent_name:
        return _find_top_level_path(name)
    parent = known[parent_name]
    if parent is None or (parent.suffix and parent.name != "__init__.py"):
        return None
    folder = parent.parent if parent.suffix else parent
    return next(filter(Path.exists, (folder / f"{last}{ending}" for ending in _MODULE_ENDINGS)), None)


def _find_top_level_path(name: str) -> Path | None:
    try:
        spec = None if name in sys.stdlib_module_names else importlib.util.find_spec(name)
    except (ImportError, ValueError):
        return None
    if spec is not None and spec.has_location and spec.origin:
        return Path(spec.origin)
    return next(map(Path, spec.submodule_search_locations or ()), None) if spec else None


def _bytecode_parts(value: Any, module: str, seen: set[int]) -> Iterator[object]:
    """For code that has no file, as in a notebook: its bytecode, and the constants and definitions that it names."""
    value = getattr(value, "py_func", None) or getattr(value, "__func__", None) or getattr(value, "fget", value)
    if isinstance(value, CodeType):
        yield value.co_code, value.co_names
        for constant in value.co_consts:
            yield from _bytecode_parts(constant, module, seen)
    elif not isinstance(value, FunctionType | type | ModuleType):
        yield _plain_text(value)
    elif getattr(value, "__module__", None) == module and id(value) not in seen:
        seen.add(id(value))
        for member in _members(value):
            yield from _bytecode_parts(member, module, seen)


def _members(definition: Any) -> list[Any]:
    if isinstance(definition, type):
        attributes = vars(definition).items()
        return [*definition.__bases__, *(value for name, value in attributes if callable(value) or name[0] != "_")]
    named = inspect.getclosurevars(definition)
    values = {**named.globals, **named.nonlocals}
    return [definition.__code__, definition.__defaults__, *(values[name] for name in sorted(values))]


def _plain_text(value: Any) -> str:
    """Numbers, text and containers of them. The text of another object may hold its address, so its type stands in."""
    if isinstance(value, dict):
        return _plain_text(list(value.items()))
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_plain_text, value))}]"
    return repr(value) if isinstance(value, _PLAIN) else type(value).__name__
