"""Finds what the POLICY argument names: a run folder, a checkpoint file, or GAME@NAME."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from playmill.agents.agent import Agent
from playmill.agents.baselines import BASELINES
from playmill.agents.policy_agent import PolicyAgent
from playmill.envs.sources import GYMNASIUM_PREFIX, GameLike, GameSource, find_game, is_installed
from playmill.envs.spec import EnvSpec
from playmill.errors import InputError, quote, suggest
from playmill.nn.user_module import ArchitectureLike, stored_module
from playmill.runs.checkpoint import Checkpoint, read_checkpoint
from playmill.runs.folder import locate
from playmill.search.lookahead import LookaheadSettings
from playmill.utils.settings import build_settings

_TRAINED = "trained"  # GAME@trained names the weights that ship with a game


@dataclass
class PolicySource:
    """A baseline or a checkpoint, and the game that it plays."""

    baseline: Agent | None = None
    checkpoint: Checkpoint | None = None
    game_name: str | None = None
    """The GAME of GAME@NAME. Without it, the checkpoint names the game."""
    path: Path | None = None
    """The checkpoint's file."""
    module: type | None = None
    """The class of the user's own network, if the user has named it."""
    _file_version: tuple[int, int] | None = field(default=None, init=False)  # the inode and mtime when last read

    def agent(self, sample: bool = False) -> Agent:
        """Return the baseline, or the checkpoint's policy, which is greedy unless `sample` is set."""
        if self.checkpoint is not None:
            return PolicyAgent(self.checkpoint.model, sample)
        assert self.baseline is not None
        return self.baseline

    @property
    def training_settings(self) -> Mapping[str, Any]:
        """The settings that the checkpoint was trained with, as stored and unchecked. A baseline has none."""
        if self.checkpoint is None:
            return {}
        return self.checkpoint.training.get("settings") or {}

    def lookahead_settings(self, search: bool, steps: int | None, depth: int | None) -> LookaheadSettings | None:
        """Return the settings of lookahead search, or None without `search`.

        The budget is the user's. The discount and the reward weights are those that the critic was trained with.
        """
        budget = {"search_steps": steps, "search_depth": depth}
        if search:
            trained = self.training_settings
            reward = {name: trained[name] for name in ("gamma", "reward_weights") if name in trained}
            return build_settings(LookaheadSettings, budget | reward)
        if steps is not None or depth is not None:
            raise InputError("search-steps and search-depth have no effect without search. Add --search, or drop them.")
        return None

    def game_source(self, on: GameLike | None) -> GameSource:
        """Find the game `on`, or by default the policy's own game, without building it."""
        game = self.game_name if on is None else on
        if self.checkpoint is not None:
            return self.checkpoint.game.source(game)
        assert game is not None
        return find_game(game)

    def open_game(self, on: GameLike | None, settings: Mapping[str, Any]) -> EnvSpec:
        """Build the game `on`, or by default the policy's own. `settings` replace those that it was trained with.

        Raises:
            InputError: The policy does not fit the game.
        """
        if self.checkpoint is None or self.path is None:
            return self.game_source(on).build(settings).spec
        folder, _ = locate(self.path)
        spec = self.checkpoint.game.open(folder.path, self.game_name if on is None else on, settings).spec
        self.checkpoint.model.check_fits(spec)
        num_envs = self.training_settings.get("num_envs")
        if isinstance(num_envs, int):
            spec.limit_num_envs(max(num_envs, 1))
        return spec

    def refresh(self) -> bool:
        """Read the checkpoint if its file has changed since it was last read, and return whether it had."""
        if self.path is None:
            return False
        try:
            status = self.path.stat()
        except OSError:  # the run has been moved or deleted, but what was read is still good
            return False
        version = (status.st_ino, status.st_mtime_ns)
        if version == self._file_version:
            return False
        self._file_version = version
        self.checkpoint = read_checkpoint(self.path)
        self.checkpoint.model.module = self.module
        return True


def find_policy(
    policy: str | os.PathLike[str] | PolicySource, architecture: ArchitectureLike | None = None
) -> PolicySource:
    """Return what a user's POLICY names, with its checkpoint read if it has one.

    Args:
        policy: A run folder, a checkpoint file or GAME@NAME. A `PolicySource` is returned as it is.
        architecture: The user's own network, for a policy that was trained with one.
    """
    source = policy if isinstance(policy, PolicySource) else _parse(os.fspath(policy))
    if architecture is not None:
        if source.checkpoint is None:
            raise InputError("A baseline has no network. Drop the architecture.")
        source.module = stored_module(source.checkpoint.model, architecture)
        source.checkpoint.model.module = source.module
    return source


def _parse(text: str) -> PolicySource:
    """Interpret a POLICY argument. A path that exists is taken as a path, even if it has an @ in it."""
    game, at_sign, name = text.rpartition("@")
    names_game = is_installed(text) or text.startswith(GYMNASIUM_PREFIX) or (at_sign and name.isalpha())
    if os.path.exists(text) or not names_game:
        _, path = locate(text)
        return _read(path, game_name=None)
    if not at_sign:
        raise InputError(f"{text} is a game, not a policy. Give a run folder, {text}@random or {text}@scripted.")
    if name in BASELINES:
        return PolicySource(BASELINES[name], game_name=game)
    if name != _TRAINED:
        raise InputError(f"There is no agent {quote(name)}. {suggest(name, [*BASELINES, _TRAINED])}")
    shipped = find_game(game).trained
    if shipped is None:
        raise InputError(f"No trained policy ships with {game}. Train one with: playmill train {game}")
    return _read(shipped, game)


def _read(path: Path, game_name: str | None) -> PolicySource:
    source = PolicySource(game_name=game_name, path=path)
    if not source.refresh():
        raise InputError(f"Cannot read the checkpoint {path}.")
    return source
