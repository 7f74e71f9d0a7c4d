"""Finds what the POLICY argument names: a run folder, a checkpoint file, GAME@NAME, a policy or a function."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from playmill.agents.agent import Agent
from playmill.agents.baselines import BASELINES
from playmill.agents.function_agent import FunctionAgent
from playmill.agents.policy import Policy
from playmill.agents.policy_agent import PolicyAgent
from playmill.agents.seating import Opponent
from playmill.envs.sources import GYMNASIUM_PREFIX, GameLike, GameSource, find_game, is_installed
from playmill.envs.spec import EnvSpec
from playmill.envs.user_modules import import_named
from playmill.errors import InputError, quote, suggest
from playmill.nn.user_module import ArchitectureLike, stored_module
from playmill.runs.checkpoint import Checkpoint, read_checkpoint
from playmill.runs.folder import locate
from playmill.search.lookahead import LookaheadSettings
from playmill.utils.settings import build_settings

_TRAINED = "trained"  # GAME@trained names the weights that ship with a game


@dataclass
class PolicySource:
    """A baseline, a user's function or a checkpoint, and the game that it plays."""

    name: str
    """What finds it again from any working folder, as far as anything does."""
    baseline: Agent | None = None
    function: Callable[..., Any] | None = None
    checkpoint: Checkpoint | None = None
    game: GameLike | None = None
    """The GAME of GAME@NAME, or the game that `train` was just given. Without it, the checkpoint names the game."""
    path: Path | None = None
    """The checkpoint's file, if its later versions are to be followed."""
    run: Path = Path()
    """The folder of the checkpoint's run."""
    module: type | None = None
    """The class of the user's own network, if the user has named it."""
    _file_version: tuple[int, int] | None = field(default=None, init=False)  # the inode and mtime when last read

    def __getstate__(self) -> dict[str, Any]:
        """Leave out a game that is more than a name, since an env or a lambda may not be picklable."""
        return vars(self) | {"game": self.game if isinstance(self.game, str) else None}

    def agent(self, sample: bool = False) -> Agent:
        """Return the baseline, or the function or the checkpoint's policy, which are greedy unless `sample` is set."""
        if self.checkpoint is not None:
            return PolicyAgent(self.checkpoint.model, sample)
        if self.function is not None:
            return FunctionAgent(self.function, sample)
        assert self.baseline is not None
        return self.baseline

    def agent_in(self, spec: EnvSpec, sample: bool | None = None) -> Agent:
        """Return the agent for a game. Unless `sample` says otherwise, it samples where it could be exploited."""
        if self.checkpoint is not None:
            self.checkpoint.model.check_fits(spec)
        return self.agent(spec.needs_mixed_strategy if sample is None else sample)

    @property
    def name_as_opponent(self) -> str:
        """What a run records of this player as its opponent. A baseline is the same in any game."""
        return self.name if self.baseline is None else self.baseline.name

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
        game = self.game if on is None else on
        if self.checkpoint is not None:
            return self.checkpoint.game.source(game)
        if game is None:
            player = "A function" if self.name == "function" else self.name
            raise InputError(f"{player} does not say which game it plays. Name the game with on=, or --on GAME.")
        return find_game(game)

    def open_game(self, on: GameLike | None, settings: Mapping[str, Any]) -> EnvSpec:
        """Build the game `on`, or by default the policy's own. `settings` replace those that it was trained with.

        Raises:
            InputError: The policy does not fit the game.
        """
        if self.checkpoint is None:
            return self.game_source(on).build(settings).spec
        spec = self.checkpoint.game.open(self.run, self.game if on is None else on, settings).spec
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


class LoadedPolicy(Policy):
    """A `Policy` that knows its checkpoint and its game, so that it can stand wherever a run folder can."""

    def __init__(self, source: PolicySource) -> None:
        assert source.checkpoint is not None
        super().__init__(source.checkpoint.model)
        self.source = replace(source, checkpoint=replace(source.checkpoint, training_tensors={}), path=None)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.source,)


PolicyLike = str | os.PathLike[str] | Policy | Callable[..., Any] | PolicySource


def find_policy(policy: PolicyLike, architecture: ArchitectureLike | None = None) -> PolicySource:
    """Return what a user's POLICY names, with its checkpoint read if it has one.

    Args:
        policy: A run folder, a checkpoint file, GAME@NAME, a loaded policy, or a function from an observation to an
            action. A `PolicySource` is returned as it is.
        architecture: The user's own network, for a policy that was trained with one.
    """
    source = read_policy(policy)
    if source.checkpoint is None:
        if architecture is not None:
            raise InputError("A baseline or a function has no network. Drop the architecture.")
    elif architecture is not None or source.module is None:
        source.module = checkpoint_module(source.checkpoint, architecture)
        source.checkpoint.model.module = source.module
    return source


def find_player(player: PolicyLike, architecture: ArchitectureLike | None = None) -> PolicySource:
    """Return what `find_policy` does, or one of the players that need no GAME, as they are always given beside one.

    Those are the name of a baseline, such as "random", and FILE.py:NAME for a function in that file.
    """
    if not isinstance(player, str) or os.path.exists(player):
        return find_policy(player, architecture)
    if player in BASELINES:
        return PolicySource(player, baseline=BASELINES[player])
    if ".py:" not in player or "@" in player.rpartition(".py:")[2]:
        return find_policy(player, architecture)
    name, function = import_named(player)
    return replace(read_policy(function), name=name)


def find_opponent(opponent: PolicyLike, spec: EnvSpec, sample: bool | None = None) -> Opponent:
    """Return the agent that a user's `opponent` names, for the other seats of a game."""
    if spec.players == 1:
        raise InputError("opponent has no effect in a game for one player. Drop it.")
    source = find_player(opponent)
    name = os.fspath(opponent) if isinstance(opponent, str | os.PathLike) else source.name
    return Opponent(name, source.agent_in(spec, sample))


def checkpoint_module(checkpoint: Checkpoint, architecture: ArchitectureLike | None) -> type | None:
    """Return the class of the user's own network, if they name it now or have trained this run with it."""
    stored = checkpoint.model.architecture
    if architecture is not None or not stored.is_custom:
        return stored_module(checkpoint.model, architecture)
    try:
        return stored_module(checkpoint.model, checkpoint.game.trusted_location(stored.name))
    except InputError as error:
        raise InputError(
            f"The network that this policy was trained with cannot be loaded. {error} Name it with --architecture."
        ) from None


def read_policy(policy: PolicyLike) -> PolicySource:
    """Return what `find_policy` does, but import no network."""
    if isinstance(policy, PolicySource):
        return policy
    if isinstance(policy, LoadedPolicy):
        return replace(policy.source)
    if isinstance(policy, str | os.PathLike):
        return _parse(os.fspath(policy))
    function = getattr(policy, "predict", policy)  # a model of Stable-Baselines3 stands for its `predict`
    if not callable(function):
        raise InputError(
            f"A policy is a run folder, a checkpoint, GAME@NAME, a loaded policy or a function, not {quote(policy)}."
        )
    return PolicySource("function", function=function)


def _parse(text: str) -> PolicySource:
    """Interpret a POLICY argument. A path that exists is taken as a path, even if it has an @ in it."""
    game, at_sign, name = text.rpartition("@")
    names_game = is_installed(text) or text.startswith(GYMNASIUM_PREFIX) or (at_sign and name.isalpha())
    if os.path.exists(text) or not names_game:
        _, path = locate(text)
        return _read(path, name=str(path.resolve()), game=None)
    if not at_sign:
        raise InputError(f"{text} is a game, not a policy. Give a run folder, {text}@random or {text}@scripted.")
    if name in BASELINES:
        return PolicySource(text, baseline=BASELINES[name], game=game)
    if name != _TRAINED:
        raise InputError(f"There is no agent {quote(name)}. {suggest(name, [*BASELINES, _TRAINED])}")
    shipped = find_game(game).trained
    if shipped is None:
        raise InputError(f"No trained policy ships with {game}. Train one with: playmill train {game}")
    return _read(shipped, text, game)


def _read(path: Path, name: str, game: str | None) -> PolicySource:
    folder, _ = locate(path)
    source = PolicySource(name, game=game, path=path, run=folder.path)
    if not source.refresh():
        raise InputError(f"Cannot read the checkpoint {path}.")
    return source
