"""Finds a game from what the user typed or passed, with its settings and presets.

A user's game is found as a built-in one is.
"""

import contextlib
import dataclasses
import functools
import inspect
import logging
import typing
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, Union

import gymnasium
from gymnasium.envs.registration import EnvSpec, load_env_creator

from playmill.envs.arguments import ConstructorParameters
from playmill.envs.make_env import AnyGame
from playmill.envs.python.env_group import close_env
from playmill.envs.python.factories import Copies, driver_for, make_registered
from playmill.envs.python.game import SIZE_ARGUMENT, PythonGame
from playmill.envs.python.normalizers import normalized_signals
from playmill.envs.registry import gymnasium_presets, load_registered, presets_in, registered_names
from playmill.envs.user_modules import import_named, import_place
from playmill.errors import InputError, quote, suggest
from playmill.kit.game import Game
from playmill.utils.settings import build_settings, setting_types
from playmill.utils.signatures import first_parameter_type


class Env(Protocol):
    """A Gymnasium env, a vector env or a PettingZoo parallel env."""

    def step(self, action: Any, /) -> Any: ...


GameLike = Union[str, Game, Env, Callable[..., Any], "GameSource"]

GYMNASIUM_PREFIX = "gym:"

_TRIAL_SIZE = 1  # of a vector env that is made only to be looked at; its sub-env may allow no second copy

_log = logging.getLogger("playmill")


@dataclass(frozen=True)
class NoSettings:
    pass


@dataclass(frozen=True)
class LoadedGame:
    name: str
    settings: Any  # a dataclass, or a dict of constructor arguments
    game: AnyGame
    source: "GameSource"


@dataclass(frozen=True)
class GameSource:
    """A game or env, or what makes one: from a frozen dataclass of settings, or else from keyword arguments."""

    name: str  # what finds it again
    maker: Any
    spec: EnvSpec | None = None  # if Gymnasium knows it

    @functools.cached_property
    def settings_type(self) -> type[Any]:
        """`NoSettings` if there are none, or if they are `parameters`."""
        if inspect.isclass(self.maker) or not self._is_maker:
            return NoSettings
        kind = first_parameter_type(self.maker)
        return kind if isinstance(kind, type) and dataclasses.is_dataclass(kind) else NoSettings

    @functools.cached_property
    def parameters(self) -> ConstructorParameters | None:
        if not self._is_maker or self.settings_type is not NoSettings:
            return None
        if self.spec is None:
            return ConstructorParameters(self.maker)
        creator = self.spec.entry_point or self.spec.vector_entry_point
        with _packages_named():
            target = load_env_creator(creator) if isinstance(creator, str) else creator
        limit = {"max_episode_steps": self.spec.max_episode_steps} if self.spec.entry_point else {}
        return ConstructorParameters(typing.cast(Any, target), self.spec.kwargs | limit)

    @property
    def _is_maker(self) -> bool:
        return callable(self.maker) and driver_for(self.maker) is None

    @property
    def summary(self) -> str:
        return (inspect.getdoc(self.maker) or "").partition("\n")[0] if self._is_maker and not self.spec else ""

    @property
    def presets(self) -> dict[str, Path]:
        """For the function or class `maze`, those named `maze` in the folder `presets` beside its file."""
        if self.spec is not None:
            return {} if self.spec.namespace else gymnasium_presets(self.spec.name)
        return presets_in(folder / "presets", self.maker.__name__) if (folder := self._folder) else {}

    @property
    def trained(self) -> Path | None:
        """For the function or class `maze`, `trained/maze.safetensors` beside its file, if that is there."""
        path = self._folder / "trained" / f"{self.maker.__name__}.safetensors" if self._folder else None
        return path if path and path.is_file() else None

    @property
    def _folder(self) -> Path | None:
        try:
            return Path(inspect.getfile(self.maker)).parent
        except (TypeError, OSError):  # an object, or a class that was typed at a prompt
            return None

    def rendering_settings(self) -> dict[str, Any]:
        """What makes an env render to an array, if it may be asked to."""
        metadata = getattr(self.maker, "metadata", None)
        is_named = self.parameters is not None and "render_mode" in self.parameters.defaults
        is_offered = self.spec is not None or (
            isinstance(metadata, dict) and "rgb_array" in metadata.get("render_modes", ())
        )
        can = self.parameters is not None and "render_mode" in self.parameters and (is_named or is_offered)
        return {"render_mode": "rgb_array"} if can else {}

    def has_setting(self, name: str) -> bool:
        return name in (setting_types(self.settings_type) if self.parameters is None else self.parameters)

    def build(self, values: Mapping[str, Any]) -> LoadedGame:
        if self.parameters is None:
            settings = build_settings(self.settings_type, values, prefix="game.")
            if not self._is_maker:
                return LoadedGame(self.name, settings, _from_object(self.maker), self)
            game = self._made(functools.partial(self.maker, settings), sized=False)
            return LoadedGame(self.name, settings, game, self)
        # The number of sub-envs follows num-envs, unless the user has fixed it.
        sized = SIZE_ARGUMENT in self.parameters.defaults and SIZE_ARGUMENT not in values
        arguments = self.parameters.check({**values, SIZE_ARGUMENT: _TRIAL_SIZE} if sized else values)
        game = self._made(functools.partial(self.maker, **arguments), sized)
        if sized:
            del arguments[SIZE_ARGUMENT]
        return LoadedGame(self.name, arguments, game, self)

    def _made(self, make: Callable[..., Any], sized: bool) -> AnyGame:
        with _packages_named():
            made = make()
        if isinstance(made, Game):
            return made
        if driver_for(made) is None:
            raise InputError(f"{self.name} gave {quote(made)}, which is neither a kit.Game nor an env.")
        try:
            return PythonGame.of(made, make, sized=sized and getattr(made, "num_envs", None) == _TRIAL_SIZE)
        finally:
            close_env(made)


def _from_object(game: Any) -> AnyGame:
    if isinstance(game, Game):
        return game
    try:
        copies = Copies(game)
    except Exception as error:
        _log.warning(
            f"The env cannot be copied ({error}), so it is the only one played. Pass a function that makes it."
        )
        return PythonGame.of(game, lambda: game, owned=False)
    if normalized_signals(game):
        game = copies()  # bypassing a normaliser changes the env, and the user's own is left alone
    return PythonGame.of(game, copies)


@contextlib.contextmanager
def _packages_named() -> Iterator[None]:
    try:
        yield
    except gymnasium.error.DependencyNotInstalled as error:
        raise InputError(f"This env needs a package that is missing: {error}") from None


def find_game(game: GameLike) -> GameSource:
    """From a registered name, `gym:ID`, `file.py:Name`, `module:Name`, or the thing that such a name stands for."""
    if isinstance(game, GameSource):
        return game
    if isinstance(game, Game):
        return GameSource(f"{game.step.__module__}:{game.state.__name__}", game)
    if not isinstance(game, str):
        named: Any = game if hasattr(game, "__name__") else type(getattr(game, "unwrapped", game))
        return _checked(f"{named.__module__}:{named.__name__}", game)
    if game in registered_names():
        return _checked(game, load_registered(game))
    if game.startswith(GYMNASIUM_PREFIX):
        return _registered_env(game.removeprefix(GYMNASIUM_PREFIX))
    if not game.rpartition(":")[0]:
        known = [*registered_names(), *(GYMNASIUM_PREFIX + name for name in gymnasium.registry)]
        raise InputError(
            f"There is no game {quote(game)}. {suggest(game, known)} "
            f"A Gymnasium env is named as {GYMNASIUM_PREFIX}ID, and a game of your own as FILE.py:NAME."
        )
    return _checked(*import_named(game))


def is_installed(name: str) -> bool:
    """Whether the name opens a game without importing anything that the name itself chooses."""
    if name.startswith(GYMNASIUM_PREFIX):
        return name.removeprefix(GYMNASIUM_PREFIX) in gymnasium.registry
    return name in registered_names()


def _registered_env(name: str) -> GameSource:
    """`MODULE:ID` first imports the module that registers the env. An id without a version means the newest."""
    module, colon, wanted = name.rpartition(":")
    if colon:
        import_place(module)
    versions = [spec for spec in gymnasium.registry.values() if wanted in (spec.id, spec.id.rpartition("-v")[0])]
    if not versions:
        raise InputError(
            f"Gymnasium has no env {quote(wanted)}. {suggest(wanted, gymnasium.registry)} "
            f"If a package registers it, write {GYMNASIUM_PREFIX}PACKAGE:ID."
        )
    spec = max(versions, key=lambda each: each.version or 0)
    return GameSource(f"{GYMNASIUM_PREFIX}{module}{colon}{spec.id}", functools.partial(make_registered, spec), spec)


def _checked(name: str, maker: Any) -> GameSource:
    if isinstance(maker, Game):
        return GameSource(name, maker)
    is_env = driver_for(maker) is not None
    plays = hasattr(maker, "step") if inspect.isclass(maker) else callable(maker)
    if not (is_env or plays):
        raise InputError(f"{name} is not a kit.Game, an env, an env's class, or a function that returns one of them.")
    spec = getattr(maker, "spec", None) if is_env else None
    return GameSource(name, maker, spec if isinstance(spec, EnvSpec) else None)
