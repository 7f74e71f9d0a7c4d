"""What POLICY names: a run folder, a checkpoint file, or GAME@PLAYER."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from playmill.envs.sources import GYMNASIUM_PREFIX, GameLike, GameSource, find_game, is_installed
from playmill.envs.spec import EnvSpec
from playmill.errors import InputError, quote, suggest
from playmill.nn.model import Model
from playmill.nn.user_module import ArchitectureLike, stored_module
from playmill.runs.checkpoint import Checkpoint, read_checkpoint
from playmill.runs.folder import locate

Baseline = Literal["random", "scripted", "optimal"]
Player = Model | Baseline

_BASELINES: tuple[Baseline, ...] = ("random", "scripted", "optimal")
_TRAINED = "trained"


@dataclass
class NamedPlayer:
    """A baseline, or else a checkpoint."""

    baseline: Baseline | None = None
    checkpoint: Checkpoint | None = None
    named_game: str | None = None  # before the @
    path: Path | None = None
    module: type | None = None  # the user's own network, if the user has named it
    _stamp: tuple[int, int] | None = None

    @property
    def player(self) -> Player:
        if self.checkpoint is not None:
            return self.checkpoint.model
        assert self.baseline is not None
        return self.baseline

    def source(self, on: GameLike | None) -> GameSource:
        """The game that it would play, before it is built."""
        on = self.named_game if on is None else on
        if self.checkpoint is not None:
            return self.checkpoint.game.source(on)
        assert on is not None
        return find_game(on)

    def open_game(self, on: GameLike | None, settings: Mapping[str, Any]) -> EnvSpec:
        if self.checkpoint is None or self.path is None:
            return self.source(on).build(settings).spec
        game = self.checkpoint.game.open(
            locate(self.path)[0].path, self.named_game if on is None else on, settings
        ).spec
        self.checkpoint.model.check_fits(game)
        num_envs = self.checkpoint.training.get("settings", {}).get("num_envs")
        if isinstance(num_envs, int):
            game.limit_num_envs(max(num_envs, 1))
        return game

    def refresh(self) -> bool:
        """Read the checkpoint if its file is not the one that was last read, and say whether it was not."""
        try:
            status = self.path.stat() if self.path else None
        except OSError:  # the run has been moved or deleted, and what was read stays good
            return False
        if self.path is None or status is None or (status.st_ino, status.st_mtime_ns) == self._stamp:
            return False
        self._stamp = (status.st_ino, status.st_mtime_ns)
        self.checkpoint = read_checkpoint(self.path)
        self.checkpoint.model.module = self.module
        return True


def find_player(
    policy: "str | os.PathLike[str] | NamedPlayer", architecture: ArchitectureLike | None = None
) -> NamedPlayer:
    """`architecture` is the user's own module, for a policy that was trained with one."""
    named = _find(policy)
    if architecture is not None:
        if named.checkpoint is None:
            raise InputError("A baseline has no network. Drop the architecture.")
        named.module = named.checkpoint.model.module = stored_module(named.checkpoint.model, architecture)
    return named


def _find(policy: "str | os.PathLike[str] | NamedPlayer") -> NamedPlayer:
    if isinstance(policy, NamedPlayer):
        return policy
    text = os.fspath(policy)
    game, at, player = text.rpartition("@")
    if os.path.exists(text) or not (
        is_installed(text) or text.startswith(GYMNASIUM_PREFIX) or (at and player.isalpha())
    ):
        return _stored(NamedPlayer(path=locate(text)[1]))
    if not at:
        raise InputError(f"{text} is a game, not a policy. Give a run folder, {text}@random or {text}@scripted.")
    if player == _TRAINED:
        if (path := find_game(game).trained) is None:
            raise InputError(f"No trained policy ships with {game}. Train one with: playmill train {game}")
        return _stored(NamedPlayer(named_game=game, path=path))
    for baseline in _BASELINES:
        if player == baseline:
            return NamedPlayer(baseline, named_game=game)
    raise InputError(f"There is no player {quote(player)}. {suggest(player, [*_BASELINES, _TRAINED])}")


def _stored(named: NamedPlayer) -> NamedPlayer:
    if not named.refresh():
        raise InputError(f"Cannot read the checkpoint {named.path}.")
    return named
