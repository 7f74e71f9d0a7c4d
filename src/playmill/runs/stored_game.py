"""`StoredGame`, the record that a run keeps of its game, from which the game can be built again."""

import contextlib
import hashlib
import json
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any, Self

import numpy as np

from playmill.envs.adjustments import WRAPPER
from playmill.envs.arguments import read_literal
from playmill.envs.python.atari import PREPROCESSING
from playmill.envs.registry import is_built_in
from playmill.envs.sources import GameLike, GameSource, LoadedGame, find_game, is_installed
from playmill.envs.spec import EnvSpec
from playmill.errors import InputError, quote
from playmill.runs.source_digest import BUILT_IN, source_digest
from playmill.runs.trust import trusted_location
from playmill.utils.files import files_in
from playmill.utils.settings import convert_value, flag_name, named_files, plain_values

INPUTS_FOLDER = "inputs"  # in a run folder; it holds copies of the files that the game's settings name

_log = logging.getLogger("playmill")


@dataclass(frozen=True)
class StoredGame:
    """A game's name, version and settings, as checkpoints and run.json store them.

    Attributes:
        name: What `find_game` takes to find the game.
        version: The version that the game declared.
        settings: The settings that JSON can hold. One that names a file or folder holds its absolute path.
        files: The SHA-256 of each such file or folder, by setting.
        literals: The constructor arguments that JSON would change, such as tuples, as Python literals. An argument
            that has no literal is None.
        source_sha256: The `source_digest` of the game, or None if the checkpoint is too old to have recorded it.
        lower_is_better: The direction of each metric for which the game declares one.
    """

    name: str
    version: int
    settings: dict[str, Any]
    files: dict[str, str]
    literals: dict[str, str | None]
    source_sha256: str | None
    lower_is_better: dict[str, bool]

    @classmethod
    def of(cls, loaded: LoadedGame) -> Self:
        """Return the record of a game that has been built."""
        if isinstance(loaded.settings, dict):  # the constructor arguments of a Python env
            files = {}
            literals = {name: _to_literal(value) for name, value in loaded.settings.items() if not _is_json(value)}
            settings = {name: value for name, value in loaded.settings.items() if name not in literals}
        else:
            files = named_files(loaded.settings)
            literals = {}
            settings = plain_values(loaded.settings) | {name: str(path.resolve()) for name, path in files.items()}
        adjustments = {name: value for name, value in plain_values(loaded.adjustments).items() if value}
        settings |= {name: value if isinstance(value, str) else list(value) for name, value in adjustments.items()}
        return cls(
            name=loaded.name,
            version=loaded.spec.version,
            settings=settings,
            files={name: _content_digest(path) for name, path in files.items()},
            literals=literals,
            source_sha256=source_digest(loaded.source),
            lower_is_better=declared_directions(loaded.spec),
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "version": self.version,
            "settings": self.settings,
            "files": self.files,
            "literals": self.literals,
            "source_sha256": self.source_sha256,
            "lower_is_better": self.lower_is_better,
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        """Return the record that `to_json` wrote. Raise a `KeyError` or a `TypeError` if it is malformed."""
        game = cls(
            name=stored["name"],
            version=stored["version"],
            settings=stored["settings"],
            files=stored["files"],
            literals=stored["literals"],
            source_sha256=stored["source_sha256"],
            lower_is_better=stored["lower_is_better"],
        )
        has_texts = isinstance(game.name, str) and isinstance(game.source_sha256, str | None)
        tables = (game.settings, game.files, game.literals, game.lower_is_better)
        if not (has_texts and all(isinstance(table, dict) for table in tables)):
            raise TypeError("not a description of a game")
        if is_built_in(game.name):  # a built-in game is compared by its version, so any stored digest is ignored
            return replace(game, source_sha256=BUILT_IN)
        return game

    def source_differs(self, other: "StoredGame") -> bool:
        """Return whether the two games are known to have different source code."""
        if self.source_sha256 is None or other.source_sha256 is None:
            return False
        return self.source_sha256 != other.source_sha256

    def arguments(self) -> dict[str, Any]:
        """Return all the settings that could be stored, including those that are stored as literals."""
        arguments = dict(self.settings)
        for name, text in self.literals.items():
            with contextlib.suppress(ValueError):
                arguments[name] = read_literal(text or "")
        return arguments

    # The files that settings name

    def copy_of(self, setting: str, run: Path) -> Path:
        """Return the path of the run's copy of the file that a setting names."""
        original = self.settings[setting]
        path_class = PurePosixPath if original.startswith("/") else PureWindowsPath  # that of the training machine
        return run / INPUTS_FOLDER / setting / path_class(original).name

    def has_same_contents(self, setting: str, path: Path) -> bool:
        """Return whether `path` holds what the setting's file or folder held in training."""
        return (path.is_file() or path.is_dir()) and _content_digest(path) == self.files[setting]

    def _find_file(self, setting: str, run: Path) -> Path:
        """Return the run's copy of a setting's file, or else the original, whichever is unchanged since training."""
        for path in (self.copy_of(setting, run), Path(self.settings[setting])):
            if self.has_same_contents(setting, path):
                return path
        raise InputError(
            f"The file {self.settings[setting]} that this policy was trained with is gone or has changed, and so is "
            f"the run's copy. Put it back, or evaluate with --game.{flag_name(setting)} FILE."
        )

    # Building the game again

    def source(self, on: GameLike | None) -> GameSource:
        """Find the game `on`, or else the stored one.

        The stored name is used only if it is that of an installed game, or if this user has trained with it. Any other
        name is code to import, and a checkpoint must not be able to choose what code runs.
        """
        if on is not None:
            return find_game(on)
        if is_installed(self.name):
            return find_game(self.name)
        remedy = "Name the game with --on GAME, or with on= in Python."
        location = self.trusted_location(self.name)
        if location is None:
            raise InputError(
                f"This policy was trained on {quote(self.name[-70:])}, which is not an installed game, and a "
                f"checkpoint never runs code by itself. {remedy}"
            )
        try:
            return find_game(location)
        except InputError as error:
            raise InputError(f"The game that this policy was trained on cannot be loaded. {error} {remedy}") from None

    @property
    def can_be_found(self) -> bool:
        """Whether the game can be found, with any wrappers, although the user does not name them."""
        try:
            if self.source(None).is_adjustment(WRAPPER) and WRAPPER in self.settings:
                self._check_wrappers_trusted()
        except InputError:
            return False
        return True

    def trusted_location(self, code_name: str) -> str | None:
        return trusted_location(self.to_json(), code_name)

    def _check_wrappers_trusted(self) -> None:
        wrappers = convert_value(WRAPPER, self.settings[WRAPPER], Sequence[str])
        if any(self.trusted_location(wrapper) is None for wrapper in wrappers):
            raise InputError(
                f"This policy was trained with the wrappers {quote(list(wrappers))}, and a checkpoint never runs code "
                "by itself. Name each with --wrapper, or in Python in game_settings={'wrapper': [...]}."
            )

    def open(self, run: Path, on: GameLike | None, changes: Mapping[str, Any]) -> LoadedGame:
        """Build the game with its stored settings, and warn if it has changed since training.

        Args:
            run: The run folder, which has copies of the files that settings name.
            on: The game to build in place of the stored one. Stored settings that it lacks are dropped.
            changes: Settings that replace the stored ones.
        """
        source = self.source(on)
        changes = {name.replace("-", "_"): value for name, value in changes.items()}
        names = [name for name in (*self.settings, *self.literals) if name not in changes]
        if on is not None:
            names = [name for name in names if source.has_setting(name)]
        if WRAPPER in names and source.is_adjustment(WRAPPER):
            self._check_wrappers_trusted()
        settings = {name: self._stored_value(name, run) for name in names}
        if source.is_atari:  # a run that does not say was trained on the raw screen
            settings.setdefault(PREPROCESSING, False)
        if hasattr(source.settings_type, "upgrade"):  # a game's hook for settings whose meaning has changed
            settings = source.settings_type.upgrade(settings, self.version)

        loaded = source.build(settings | changes)
        spec = self._spec_for_policy(loaded.spec, run, changes)
        is_same_game = loaded.name.rpartition(":")[2] == self.name.rpartition(":")[2]  # its file may have moved
        if is_same_game:
            spec = spec.for_version(self.version)
            self._warn_of_changes(spec, source)
        return replace(loaded, spec=spec)

    def _stored_value(self, setting: str, run: Path) -> Any:
        """Return the value to give a setting so that it is as it was in training."""
        if setting in self.files:
            return str(self._find_file(setting, run))
        if setting not in self.literals:
            return self.settings[setting]
        try:
            return read_literal(self.literals[setting] or "")
        except ValueError:
            raise InputError(
                f"Training gave the env an argument '{setting}' that could not be stored, and without it this would "
                f"be another env. Give it again, in `game_settings` or as --game.{flag_name(setting)}."
            ) from None

    def _spec_for_policy(self, spec: EnvSpec, run: Path, changes: Mapping[str, Any]) -> EnvSpec:
        """Tell the game what the changed settings were in training, so that it knows which levels the policy has seen.

        If those values cannot be recovered, `spec` is returned unchanged, and all its levels count as new to the
        policy.
        """
        if not changes.keys() <= self.settings.keys():
            return spec
        try:
            training_values = {name: self._stored_value(name, run) for name in changes}
        except InputError:
            return spec
        return spec.for_policy(training_values, self.version)

    def _warn_of_changes(self, spec: EnvSpec, source: GameSource) -> None:
        if spec.version != self.version:
            _log.warning(f"The policy was trained on version {self.version} of the game, not {spec.version}.")
        elif self.source_sha256 not in (None, source_digest(source)):
            _log.warning(
                "The game's source has changed since this policy was trained. It now plays the changed game, so its "
                "results may differ from those of training."
            )


def declared_directions(game: EnvSpec) -> dict[str, bool]:
    """Return whether lower is better, for each metric whose direction the game declares."""
    return dict.fromkeys(game.lower_is_better, True) | dict.fromkeys(game.higher_is_better, False)


def _is_json(value: Any) -> bool:
    """Return whether a value comes back from JSON exactly as it is."""
    try:
        return repr(json.loads(json.dumps(value, allow_nan=False))) == repr(value)
    except (TypeError, ValueError, RecursionError):
        return False


def _to_literal(value: Any) -> str | None:
    """Return a Python literal that reads back as the value, or None if there is none."""
    text = repr(value.item() if isinstance(value, np.generic) else value)
    try:
        return text if repr(read_literal(text)) == text else None
    except ValueError:
        return None


def _content_digest(path: Path) -> str:
    """Return the SHA-256 of a file, or of the names and contents of the files in a folder."""
    if path.is_dir():
        listing = [[file.name, _content_digest(file)] for file in files_in(path)]
        return hashlib.sha256(json.dumps(listing).encode()).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
