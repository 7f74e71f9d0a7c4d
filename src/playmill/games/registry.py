"""Finds a game by name, with its settings and presets. A user's game is found as a built-in one is."""

import dataclasses
import hashlib
import importlib
import importlib.util
import inspect
import sys
import typing
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

from playmill.errors import InputError, quote, suggest
from playmill.kit.game import Game
from playmill.kit.settings import fill

GameLike = str | Game | Callable[..., Game]


@dataclass(frozen=True)
class NoSettings:
    pass


@dataclass(frozen=True)
class GameSource:
    """A game, or a function that makes one, from a frozen dataclass of settings if it takes an argument."""

    name: str  # what finds it again
    maker: Game | Callable[..., Game]

    @property
    def settings_type(self) -> type[Any]:
        if isinstance(self.maker, Game):
            return NoSettings
        parameters = list(inspect.signature(self.maker).parameters)
        if not parameters:
            return NoSettings
        kind = typing.get_type_hints(self.maker).get(parameters[0])
        if not (isinstance(kind, type) and dataclasses.is_dataclass(kind)):
            raise InputError(f"{self.name} must take no argument, or one that is annotated with a dataclass.")
        return kind

    @property
    def summary(self) -> str:
        return "" if isinstance(self.maker, Game) else (inspect.getdoc(self.maker) or "").partition("\n")[0]

    @property
    def presets(self) -> dict[str, Path]:
        """For the function `maze`: `presets/maze.toml` beside its file is "default", `maze-NAME.toml` is NAME."""
        if not inspect.isfunction(self.maker):
            return {}
        folder, stem = Path(self.maker.__code__.co_filename).with_name("presets"), self.maker.__name__
        named = {path.stem.removeprefix(f"{stem}-"): path for path in sorted(folder.glob(f"{stem}-*.toml"))}
        default = folder / f"{stem}.toml"
        return {"default": default, **named} if default.is_file() else named

    def build(self, values: Mapping[str, Any]) -> "LoadedGame":
        settings = fill(self.settings_type, values, prefix="game.")
        if isinstance(self.maker, Game):
            return LoadedGame(self.name, settings, self.maker)
        game = self.maker() if isinstance(settings, NoSettings) else self.maker(settings)
        if not isinstance(game, Game):
            raise InputError(f"{self.name} returned {quote(game)}, not a kit.Game.")
        return LoadedGame(self.name, settings, game)


@dataclass(frozen=True)
class LoadedGame:
    name: str
    settings: Any
    game: Game


def registered_names() -> list[str]:
    return sorted(entry_points(group="playmill.games").names)


def find_game(game: GameLike) -> GameSource:
    """From a registered name, `file.py:Name`, `module:Name`, or the game or its function itself."""
    if isinstance(game, Game):
        return GameSource(f"{game.step.__module__}:{game.state.__name__}", game)
    if not isinstance(game, str):
        return _checked(f"{getattr(game, '__module__', '')}:{getattr(game, '__name__', '')}", game)
    for entry in entry_points(group="playmill.games", name=game):
        return _checked(game, entry.load())
    place, _, attribute = game.rpartition(":")
    if place == "gym":
        raise InputError(f"This version plays compiled games only, not Gymnasium envs such as {quote(game)}.")
    if not place:
        raise InputError(
            f"There is no game {quote(game)}. {suggest(game, registered_names())} "
            "A game of your own is named as FILE.py:NAME."
        )
    module = _import_file(Path(place)) if place.endswith(".py") else _import_module(place)
    if not hasattr(module, attribute):
        names = [name for name in vars(module) if not name.startswith("_")]
        raise InputError(f"{place} defines no {quote(attribute)}. {suggest(attribute, names)}")
    name = f"{module.__file__}:{attribute}" if place.endswith(".py") else game
    return _checked(name, getattr(module, attribute))


def _checked(name: str, maker: Any) -> GameSource:
    if not isinstance(maker, Game) and (isinstance(maker, type) or not callable(maker)):
        raise InputError(f"{name} is neither a kit.Game nor a function that returns one.")
    return GameSource(name, maker)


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
    # Named by content, so that an edited file is read again and an unchanged one keeps its compiled rules.
    source = path.read_bytes()
    name = f"playmill_game_{hashlib.sha256(bytes(path) + source).hexdigest()[:16]}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec is not None
        if str(path.parent) not in sys.path:
            sys.path.append(str(path.parent))  # for its imports of the files beside it
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            exec(compile(source, path, "exec"), vars(module))  # a .pyc can miss an edit within one second
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
