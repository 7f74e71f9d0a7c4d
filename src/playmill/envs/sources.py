"""Finds a game or env from what the user typed or passed, with its settings and presets.

A user's game is found in the same way as a built-in one.
"""

import contextlib
import dataclasses
import functools
import inspect
import logging
import typing
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, Union

import gymnasium
from gymnasium.envs.registration import EnvSpec as Registration
from gymnasium.envs.registration import load_env_creator

from playmill.envs.adjustments import EnvAdjustments, Wrapper, find_wrapper, make_wrapped
from playmill.envs.arguments import ConstructorParameters
from playmill.envs.compiled import CompiledSpec
from playmill.envs.packages import belongs_to_known_package, find_registration
from playmill.envs.python.atari import PREPROCESSING, is_atari
from playmill.envs.python.env_group import close_env
from playmill.envs.python.pickling import EnvCopier
from playmill.envs.python.registered import make_registered
from playmill.envs.python.runners.dispatch import runner_class_for
from playmill.envs.python.spec import NUM_ENVS_ARGUMENT, PythonEnvSpec
from playmill.envs.python.wrappers import normalized_outputs
from playmill.envs.registry import gymnasium_presets, load_registered, presets_in, registered_names
from playmill.envs.spec import EnvSpec
from playmill.envs.user_modules import import_file_or_module, import_named, location_of, names_a_file
from playmill.errors import InputError, quote, suggest
from playmill.kit.game import Game
from playmill.utils.settings import GAME_PREFIX, build_settings, setting_types
from playmill.utils.signatures import first_parameter_type


class PythonEnv(Protocol):
    """A Gymnasium env, a Gymnasium vector env or a PettingZoo env."""

    def step(self, action: Any, /) -> Any: ...


GameLike = Union[str, Game, PythonEnv, Callable[..., Any], "GameSource"]

GYMNASIUM_PREFIX = "gym:"

_PROBE_NUM_ENVS = 1  # for a vector env that is made only to be described, since its sub-env may allow no second copy

_log = logging.getLogger("playmill")


@dataclass(frozen=True)
class NoSettings:
    """The settings type of a game that has no dataclass of settings."""


@dataclass(frozen=True)
class LoadedGame:
    """A game or env that has been built with some settings."""

    name: str
    settings: Any  # a dataclass, or a dict of constructor arguments
    spec: EnvSpec
    source: "GameSource"
    adjustments: EnvAdjustments


@dataclass(frozen=True)
class GameSource:
    """A game or env that has been found, and can be built with settings.

    Attributes:
        name: What `find_game` takes to find it again.
        maker: The game or env itself, or a class or function that makes it. That takes either a frozen dataclass of
            settings or keyword arguments.
        registration: The env's entry in Gymnasium's registry, if it has one.
    """

    name: str
    maker: Any
    registration: Registration | None = None

    @functools.cached_property
    def settings_type(self) -> type[Any]:
        """The dataclass that the maker takes, or `NoSettings` if it takes keyword arguments or is not callable."""
        if inspect.isclass(self.maker) or not self._is_factory:
            return NoSettings
        kind = first_parameter_type(self.maker)
        return kind if isinstance(kind, type) and dataclasses.is_dataclass(kind) else NoSettings

    @functools.cached_property
    def parameters(self) -> ConstructorParameters | None:
        """The keyword arguments that the maker takes, or None if it takes a dataclass or is not callable."""
        if not self._is_factory or self.settings_type is not NoSettings:
            return None
        registration = self.registration
        if registration is None:
            return ConstructorParameters(self.maker)
        creator = registration.entry_point or registration.vector_entry_point
        with _report_missing_packages():
            target = load_env_creator(creator) if isinstance(creator, str) else creator
        limit = {"max_episode_steps": registration.max_episode_steps} if registration.entry_point else {}
        return ConstructorParameters(typing.cast(Any, target), registration.kwargs | limit | self._added_arguments)

    @property
    def is_atari(self) -> bool:
        """Whether this is an Atari game that playmill makes from its id, and so can preprocess."""
        return self._is_factory and self.registration is not None and is_atari(self.registration)

    @property
    def _added_arguments(self) -> dict[str, Any]:
        """The arguments that playmill adds to a registered env's own, with their defaults. Runs store them."""
        return {PREPROCESSING: True} if self.is_atari else {}

    @property
    def _is_factory(self) -> bool:
        """Whether `maker` has to be called, as it is not the game or env itself."""
        return callable(self.maker) and runner_class_for(self.maker) is None

    @property
    def location(self) -> str | None:
        """What `find_game` takes to find this again from any working folder. An object has none."""
        if self.name.startswith(GYMNASIUM_PREFIX) or self.name in registered_names():
            return self.name
        return location_of(self.name, self.maker)

    @property
    def summary(self) -> str:
        """The first line of the maker's docstring."""
        if not self._is_factory or self.registration is not None:
            return ""
        return (inspect.getdoc(self.maker) or "").partition("\n")[0]

    @property
    def presets(self) -> dict[str, Path]:
        """The preset files by name. Those of a maker `maze` are `presets/maze*.toml`, beside the maker's file."""
        if self.registration is not None:
            return {} if self.registration.namespace else gymnasium_presets(self.registration.name)
        if self._folder is None:
            return {}
        return presets_in(self._folder / "presets", self.maker.__name__)

    @property
    def trained(self) -> Path | None:
        """The shipped policy, if any. That of a maker `maze` is `trained/maze.safetensors`, beside its file."""
        if self._folder is None:
            return None
        path = self._folder / "trained" / f"{self.maker.__name__}.safetensors"
        return path if path.is_file() else None

    @property
    def _folder(self) -> Path | None:
        try:
            return Path(inspect.getfile(self.maker)).parent
        except (TypeError, OSError):  # an object, or a class that was typed at a prompt
            return None

    def rendering_settings(self) -> dict[str, Any]:
        """Return the settings that make an env render to an array, or none if it may not take them."""
        if self.parameters is None or "render_mode" not in self.parameters:
            return {}
        # A maker that takes any keyword is given this one only on some evidence that it is understood.
        metadata = getattr(self.maker, "metadata", None)
        lists_the_mode = isinstance(metadata, dict) and "rgb_array" in metadata.get("render_modes", ())
        if "render_mode" in self.parameters.defaults or self.registration is not None or lists_the_mode:
            return {"render_mode": "rgb_array"}
        return {}

    def has_setting(self, name: str) -> bool:
        own = setting_types(self.settings_type) if self.parameters is None else self.parameters
        return name in own or self.is_adjustment(name)

    def is_adjustment(self, name: str) -> bool:
        """Return whether a setting is one of `EnvAdjustments`. A maker that declares the same name keeps it."""
        declared = setting_types(self.settings_type) if self.parameters is None else self.parameters.defaults
        return name in setting_types(EnvAdjustments) and name not in declared

    def build(self, values: Mapping[str, Any]) -> LoadedGame:
        """Check the settings, and make the game or env with them."""
        given = {name: value for name, value in values.items() if self.is_adjustment(str(name).replace("-", "_"))}
        values = {name: value for name, value in values.items() if name not in given}
        adjustments = build_settings(EnvAdjustments, given)
        wrappers = [find_wrapper(text) for text in adjustments.wrapper]
        settings, spec = self._build(values, wrappers, adjustments)
        if not spec.steps_in_python and (wrappers or adjustments.ignore_field):
            raise InputError("wrapper and ignore-field are for Python envs. Change a compiled game in its own rules.")
        if adjustments.agents_are and (not spec.steps_in_python or spec.players * spec.agents_per_episode == 1):
            raise InputError("agents-are is for a PettingZoo env with several agents. Drop it.")
        adjustments = dataclasses.replace(adjustments, wrapper=tuple(wrapper.text for wrapper in wrappers))
        return LoadedGame(self.name, settings, spec, self, adjustments)

    def _build(
        self, values: Mapping[str, Any], wrappers: Sequence[Wrapper], adjustments: EnvAdjustments
    ) -> tuple[Any, EnvSpec]:
        """Return the maker's checked settings, and the description of what it makes with them."""
        if self.parameters is None:
            settings = build_settings(self.settings_type, values, prefix=GAME_PREFIX)
            if not self._is_factory:
                return settings, _spec_of_object(self.maker, wrappers, adjustments)
            make = _with_wrappers(functools.partial(self.maker, settings), wrappers)
            return settings, self._spec_from(make, adjustments, takes_num_envs=False)

        # The number of sub-envs follows the setting num-envs, unless the user has fixed it.
        takes_num_envs = NUM_ENVS_ARGUMENT in self.parameters.defaults and NUM_ENVS_ARGUMENT not in values
        arguments = self.parameters.check({**values, NUM_ENVS_ARGUMENT: _PROBE_NUM_ENVS} if takes_num_envs else values)
        arguments = self._added_arguments | arguments
        make = _with_wrappers(functools.partial(self.maker, **arguments), wrappers)
        spec = self._spec_from(make, adjustments, takes_num_envs)
        if takes_num_envs:
            del arguments[NUM_ENVS_ARGUMENT]
        return arguments, spec

    def _spec_from(self, make: Callable[..., Any], adjustments: EnvAdjustments, takes_num_envs: bool) -> EnvSpec:
        """Make one game or env, and describe it. An env is closed again."""
        with _report_missing_packages():
            made = make()
        if isinstance(made, Game):
            return CompiledSpec(made)
        if runner_class_for(made) is None:
            raise InputError(f"{self.name} gave {quote(made)}, which is neither a kit.Game nor an env.")
        try:
            obeys_num_envs = takes_num_envs and getattr(made, "num_envs", None) == _PROBE_NUM_ENVS
            return PythonEnvSpec.from_env(
                made,
                make,
                takes_num_envs=obeys_num_envs,
                ignored_fields=adjustments.ignore_field,
                agents_are=adjustments.agents_are,
            )
        finally:
            close_env(made)


def _with_wrappers(make: Callable[..., Any], wrappers: Sequence[Wrapper]) -> Callable[..., Any]:
    return functools.partial(make_wrapped, make, wrappers) if wrappers else make


def _spec_of_object(game: Any, wrappers: Sequence[Wrapper], adjustments: EnvAdjustments) -> EnvSpec:
    """Describe a game or an env object. Copies of an env are played, so that the user's own is left alone."""
    if isinstance(game, Game):
        return CompiledSpec(game)
    try:
        make_copy = _with_wrappers(EnvCopier(game), wrappers)
    except Exception as error:
        _log.warning(
            f"The env cannot be copied ({error}), so it is the only one played. Pass a function that makes it."
        )
        env = make_wrapped(lambda: game, wrappers)
        return PythonEnvSpec.from_env(
            env,
            lambda: env,
            makes_copies=False,
            ignored_fields=adjustments.ignore_field,
            agents_are=adjustments.agents_are,
        )
    # Describing an env bypasses its normalisers, which changes it.
    described = make_copy() if wrappers or normalized_outputs(game) else game
    return PythonEnvSpec.from_env(
        described, make_copy, ignored_fields=adjustments.ignore_field, agents_are=adjustments.agents_are
    )


@contextlib.contextmanager
def _report_missing_packages() -> Iterator[None]:
    try:
        yield
    except gymnasium.error.DependencyNotInstalled as error:
        raise InputError(f"This env needs a package that is missing: {error}") from None


def find_game(game: GameLike) -> GameSource:
    """Find a game from a registered name, `gym:ID`, `file.py:Name`, `module:Name`, or what such a name stands for."""
    if isinstance(game, GameSource):
        return game
    if isinstance(game, Game):
        return GameSource(f"{game.step.__module__}:{game.state.__name__}", game)
    if not isinstance(game, str):
        named: Any = game if hasattr(game, "__name__") else type(getattr(game, "unwrapped", game))
        return _source_of(f"{named.__module__}:{named.__name__}", game)
    if game in registered_names():
        return _source_of(game, load_registered(game))
    if game.startswith(GYMNASIUM_PREFIX):
        return _find_gymnasium_env(game.removeprefix(GYMNASIUM_PREFIX))
    if game.endswith(".py"):
        raise InputError(f"{quote(game)} names only a file. Add the name of the game or env in it, as in FILE.py:NAME.")
    if not game.rpartition(":")[0]:
        known = [*registered_names(), *(GYMNASIUM_PREFIX + name for name in gymnasium.registry)]
        raise InputError(
            f"There is no game {quote(game)}. {suggest(game, known)} "
            f"A Gymnasium env is named as {GYMNASIUM_PREFIX}ID, and a game of your own as FILE.py:NAME."
        )
    return _source_of(*import_named(game))


def is_installed(name: str) -> bool:
    """Return whether a name is that of a registered game or env, so that finding it imports no arbitrary code."""
    if name.startswith(GYMNASIUM_PREFIX):
        env_id = name.removeprefix(GYMNASIUM_PREFIX)
        return env_id in gymnasium.registry or (":" not in env_id and belongs_to_known_package(env_id))
    return name in registered_names()


def _source_of(name: str, maker: Any) -> GameSource:
    """Return the source for an object, once it is known to be a game, an env, or something that may make one."""
    if isinstance(maker, Game):
        return GameSource(name, maker)
    if runner_class_for(maker) is not None:
        registration = getattr(maker, "spec", None)
        return GameSource(name, maker, registration if isinstance(registration, Registration) else None)
    may_make_one = hasattr(maker, "step") if inspect.isclass(maker) else callable(maker)
    if not may_make_one:
        raise InputError(f"{name} is not a kit.Game, an env, an env's class, or a function that returns one of them.")
    return GameSource(name, maker)


def _find_gymnasium_env(name: str) -> GameSource:
    """Find `ID`, or `MODULE:ID` after importing the module that registers it. Without a version, take the newest."""
    module, colon, env_id = name.rpartition(":")
    if colon:
        imported = import_file_or_module(module)
        if names_a_file(module):
            module = str(imported.__file__)  # so that a run finds it from any working folder
    registration = find_registration(env_id)
    if registration is None:
        raise InputError(
            f"Gymnasium has no env {quote(env_id)}. {suggest(env_id, gymnasium.registry)} "
            f"If a package registers it, write {GYMNASIUM_PREFIX}PACKAGE:ID."
        )
    make = functools.partial(make_registered, registration)
    return GameSource(f"{GYMNASIUM_PREFIX}{module}{colon}{registration.id}", make, registration)
