"""What a run remembers of its game, and how the game is opened again from that."""

import contextlib
import hashlib
import json
import logging
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any

import numpy as np

from playmill.envs.arguments import read_literal
from playmill.envs.sources import GameLike, GameSource, LoadedGame, find_game, is_installed
from playmill.envs.spec import EnvSpec
from playmill.errors import InputError, quote
from playmill.runs.source_digest import source_digest
from playmill.utils.files import files_in
from playmill.utils.settings import flag_name, named_files, plain_values

_log = logging.getLogger("playmill")


@dataclass(frozen=True)
class StoredGame:
    name: str
    version: int
    settings: dict[str, Any]  # a setting that names a file or folder holds its absolute path
    files: dict[str, str]  # the SHA-256 of each such file, by setting

    literals: dict[str, str | None] = field(default_factory=dict)
    """Constructor arguments that JSON would change, as Python literals, and None for those that have none."""
    source_sha256: str | None = None
    """The digest of the game's source. None in format 1, which did not record it."""
    lower_is_better: dict[str, bool] = field(default_factory=dict)
    """For each metric to which the game gives a direction. Format 1 did not record them."""

    def __post_init__(self) -> None:
        tables = (self.settings, self.files, self.literals, self.lower_is_better)
        has_texts = isinstance(self.name, str) and isinstance(self.source_sha256, str | None)
        if not (has_texts and all(isinstance(table, dict) for table in tables)):
            raise TypeError("not a description of a game")

    @classmethod
    def of(cls, loaded: LoadedGame) -> "StoredGame":
        literals, files = {}, {}
        if isinstance(loaded.settings, dict):
            literals = {name: _literal(value) for name, value in loaded.settings.items() if not _is_json(value)}
            settings = {name: value for name, value in loaded.settings.items() if name not in literals}
        else:
            files = named_files(loaded.settings)
            settings = plain_values(loaded.settings) | {name: str(path.resolve()) for name, path in files.items()}
        return cls(
            name=loaded.name,
            version=loaded.spec.version,
            settings=settings,
            files={name: _digest(path) for name, path in files.items()},
            literals=literals,
            source_sha256=source_digest(loaded.source),
            lower_is_better=declared_directions(loaded.spec),
        )

    def source_differs(self, other: "StoredGame") -> bool:
        """Whether both record their source, and it is not the same."""
        digests = {self.source_sha256, other.source_sha256}
        return len(digests) == 2 and None not in digests

    def arguments(self) -> dict[str, Any]:
        """The settings, with those that are stored as literals."""
        arguments = dict(self.settings)
        for name, text in self.literals.items():
            with contextlib.suppress(ValueError):
                arguments[name] = read_literal(text or "")
        return arguments

    def copy_of(self, setting: str, run: Path) -> Path:
        """Where a run keeps the file that a setting names. The run may have been trained on another system."""
        original = self.settings[setting]
        name = PurePosixPath(original).name if original.startswith("/") else PureWindowsPath(original).name
        return run / "inputs" / setting / name

    def has_same_contents(self, setting: str, path: Path) -> bool:
        """Whether `path` holds what the setting's file or folder held."""
        return (path.is_file() or path.is_dir()) and _digest(path) == self.files[setting]

    def source(self, on: GameLike | None) -> GameSource:
        """Only a registered game opens by itself: any other name is code, which the user must ask for."""
        if on is None and not is_installed(self.name):
            raise InputError(
                f"This policy was trained on {quote(self.name[-70:])}, which is not an installed game, and a "
                "checkpoint never runs code by itself. Name the game with --on GAME."
            )
        return find_game(self.name if on is None else on)

    def open(self, run: Path, on: GameLike | None, changes: Mapping[str, Any]) -> LoadedGame:
        """The game with its stored settings, as far as it still has them, and `changes` on top."""
        source = self.source(on)
        changes = {name.replace("-", "_"): value for name, value in changes.items()}
        kept = {name for name in (*self.settings, *self.literals) if on is None or source.has_setting(name)}
        settings = {name: value for name, value in self.settings.items() if name in kept}
        for name in sorted(kept & self.literals.keys() - changes.keys()):
            try:
                settings[name] = read_literal(self.literals[name] or "")
            except ValueError:
                raise InputError(
                    f"Training gave the env an argument '{name}' that could not be stored, and without it this would "
                    f"be another env. Give it again, in `game_settings` or as --game.{flag_name(name)}."
                ) from None
        for name in self.files.keys() & settings.keys() - changes.keys():
            settings[name] = str(self._find_file(name, run))
        # A game whose settings have changed their meaning says what those of an older version have become.
        if hasattr(source.settings_type, "upgrade"):
            unchanged = {name: value for name, value in settings.items() if name not in changes}
            settings = source.settings_type.upgrade(unchanged, self.version)
        loaded = self._for_policy(source.build(settings | changes), run, changes)
        if loaded.name.rpartition(":")[2] != self.name.rpartition(":")[2]:  # only the last name, as a file may move
            return loaded
        loaded = replace(loaded, spec=loaded.spec.for_version(self.version))
        self._warn_of_changes(loaded)
        return loaded

    def _for_policy(self, loaded: LoadedGame, run: Path, changes: Mapping[str, Any]) -> LoadedGame:
        """Tell the game how training differed. If that is no longer known, the policy counts as new to its cases."""
        if not changes.keys() <= self.settings.keys():
            return loaded
        differences = {name: self.settings[name] for name in changes}
        try:
            differences |= {name: str(self._find_file(name, run)) for name in self.files.keys() & changes.keys()}
        except InputError:
            return loaded
        return replace(loaded, spec=loaded.spec.for_policy(differences, self.version))

    def _warn_of_changes(self, loaded: LoadedGame) -> None:
        if loaded.spec.version != self.version:
            _log.warning(f"The policy was trained on version {self.version} of the game, not {loaded.spec.version}.")
        elif self.source_sha256 not in (None, source_digest(loaded.source)):
            _log.warning(
                "The game's source has changed since this policy was trained. It now plays the changed game, so its "
                "figures may differ from those that training gave."
            )

    def _find_file(self, setting: str, run: Path) -> Path:
        for path in (self.copy_of(setting, run), Path(self.settings[setting])):
            if self.has_same_contents(setting, path):
                return path
        raise InputError(
            f"The file {self.settings[setting]} that this policy was trained with is gone or has changed, and so is "
            f"the run's copy. Put it back, or evaluate with --game.{flag_name(setting)} FILE."
        )


def declared_directions(game: EnvSpec) -> dict[str, bool]:
    """Whether lower is better, for each metric of which the game says so."""
    return dict.fromkeys(game.lower_is_better, True) | dict.fromkeys(game.higher_is_better, False)


def _is_json(value: Any) -> bool:
    try:
        return repr(json.loads(json.dumps(value, allow_nan=False))) == repr(value)
    except (TypeError, ValueError, RecursionError):
        return False


def _literal(value: Any) -> str | None:
    text = repr(value.item() if isinstance(value, np.generic) else value)
    try:
        return text if repr(read_literal(text)) == text else None
    except ValueError:
        return None


def _digest(path: Path) -> str:
    if path.is_dir():
        return hashlib.sha256(json.dumps([[each.name, _digest(each)] for each in files_in(path)]).encode()).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
