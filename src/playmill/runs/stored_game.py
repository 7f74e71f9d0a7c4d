"""What a run remembers of its game, and how the game is opened again from that."""

import hashlib
import logging
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from playmill.errors import InputError, quote
from playmill.games.registry import GameLike, GameSource, LoadedGame, find_game, registered_names
from playmill.kit.settings import flag, hints_of, named_files, plain_values

_log = logging.getLogger("playmill")


@dataclass(frozen=True)
class StoredGame:
    name: str
    version: int
    settings: dict[str, Any]  # a setting that names a file holds its absolute path
    files: dict[str, str]  # the SHA-256 of each such file, by setting

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and isinstance(self.settings, dict) and isinstance(self.files, dict)):
            raise TypeError("not a description of a game")

    @classmethod
    def of(cls, loaded: LoadedGame) -> "StoredGame":
        files = named_files(loaded.settings)
        settings = plain_values(loaded.settings) | {name: str(path.resolve()) for name, path in files.items()}
        return cls(loaded.name, loaded.game.version, settings, {name: _digest(path) for name, path in files.items()})

    def copy_of(self, setting: str, run: Path) -> Path:
        """Where a run keeps the file that a setting names."""
        return run / "inputs" / setting / Path(self.settings[setting]).name

    def source(self, on: GameLike | None) -> GameSource:
        """Only a registered game opens by itself: any other name is code, which the user must ask for."""
        if on is None and self.name not in registered_names():
            raise InputError(
                f"This policy was trained on {quote(self.name[-70:])}, which is not an installed game, and a "
                "checkpoint never runs code by itself. Name the game with --on GAME."
            )
        return find_game(self.name if on is None else on)

    def open(self, run: Path, on: GameLike | None, changes: Mapping[str, Any]) -> LoadedGame:
        """The game with its stored settings, as far as it still has them, and `changes` on top."""
        source = self.source(on)
        changes = {name.replace("-", "_"): value for name, value in changes.items()}
        known = self.settings if on is None else hints_of(source.settings_type)
        settings = {name: value for name, value in self.settings.items() if name in known}
        for name in self.files.keys() & settings.keys() - changes.keys():
            settings[name] = str(self._find_file(name, run))
        loaded = source.build(settings | changes)
        if source.name == self.name and loaded.game.version != self.version:
            _log.warning(f"The policy was trained on version {self.version} of the game, not {loaded.game.version}.")
        return loaded

    def _find_file(self, setting: str, run: Path) -> Path:
        for path in (self.copy_of(setting, run), Path(self.settings[setting])):
            if path.is_file() and _digest(path) == self.files[setting]:
                return path
        raise InputError(
            f"The file {self.settings[setting]} that this policy was trained with is gone or has changed, and so is "
            f"the run's copy. Put it back, or evaluate with --game.{flag(setting)} FILE."
        )


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
