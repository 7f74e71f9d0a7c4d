"""Plays a stored run again, for a comparison or a report."""

import contextlib
import logging
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path, PureWindowsPath
from typing import Any

from playmill.envs.make_env import AnyGame
from playmill.envs.sources import GameLike, is_installed
from playmill.envs.vec_env import Runtime
from playmill.errors import InputError
from playmill.evaluation.evaluate import Evaluation, evaluate_beside_baselines
from playmill.experiments.collection import Collection, StoredRun
from playmill.nn.user_module import ArchitectureLike
from playmill.runs.policy_source import NamedPlayer, find_player
from playmill.runs.stored_game import declared_directions

_log = logging.getLogger("playmill")


@dataclass(frozen=True)
class Reevaluation:
    """What the user has asked for. If that is nothing, a run's own final evaluation serves."""

    on: GameLike | None
    architecture: ArchitectureLike | None
    game_settings: Mapping[str, Any]
    episodes: int | None
    seed: int | None
    runtime: Runtime
    sources_differ: bool = False
    """Then no run's own evaluation serves."""
    _evaluations: dict[Path, Evaluation] = field(default_factory=dict)

    def on_one_source(self, collection: Collection) -> "Reevaluation":
        """One that judges all of these runs by the same code. It refuses runs that it cannot judge so."""
        first, *others = collection.runs
        for run in others:
            if self.on is None and not _is_same_game(first, run):
                raise InputError(
                    f"{first.folder.path} is a run of {first.game.name}, and {run.folder.path} one of {run.game.name}. "
                    "Name the runs of one game, or play all of them in one with --on GAME."
                )
        other = next((run for run in others if _source_of(run) != _source_of(first)), None)
        if other is None:
            is_unknown = first.game.source_sha256 is None and self.on is None and not is_installed(first.game.name)
            if is_unknown and len(collection.groups) > 1:
                collection.notes.append(
                    "These runs are older than the record of a game's source. If you edited the game between them, "
                    "play all of them in one with --on GAME."
                )
            return self
        cause = f"{first.folder.path} and {other.folder.path} were trained on different sources of the game"
        if None in (first.game.source_sha256, other.game.source_sha256):
            cause = f"{first.folder.path} and {other.folder.path} are not known to share their game's source"
        if not all(map(self.can_play, collection.runs)):
            raise InputError(
                f"{cause}, so their own scores cannot be compared. To play all runs again on one source, name it "
                "with --on GAME, and a network of your own with --architecture FILE.py:NAME."
            )
        collection.notes.append(f"{cause}, so all runs were played again on the game as it is now.")
        return replace(self, sources_differ=True)

    def directions(self, collection: Collection) -> dict[str, bool]:
        """Whether lower is better, by metric: as the game says now if it may be opened, or else as it said then."""
        first = collection.runs[0]
        if self.on is not None or is_installed(first.game.name):
            return declared_directions(first.game.open(first.folder.path, self.on, self.game_settings).game)
        return first.game.lower_is_better

    def can_play(self, run: StoredRun) -> bool:
        has_network = self.architecture is not None or not run.config.network.is_custom
        return has_network and (self.on is not None or is_installed(run.game.name))

    def open(self, run: StoredRun) -> tuple[NamedPlayer, AnyGame]:
        named = find_player(run.folder.path, self.architecture if run.config.network.is_custom else None)
        return named, named.open_game(self.on, self.game_settings)

    def episodes_for(self, run: StoredRun) -> int:
        return self.episodes or (run.evaluation.episodes if run.evaluation else run.config.eval_episodes)

    def seed_for(self, run: StoredRun) -> int:
        return run.config.seed if self.seed is None else self.seed

    @property
    def is_asked(self) -> bool:
        """Whether the user wants the runs played again."""
        has_code = self.on is not None or self.architecture is not None
        return has_code or bool(self.game_settings or self.episodes) or self.seed is not None

    def evaluate(self, run: StoredRun) -> Evaluation:
        if run.evaluation is None or self.is_asked or self.sources_differ:
            return self.play(run)
        if not run.has_current_evaluation and self.can_play(run):
            with contextlib.suppress(InputError):  # its game no longer opens, so its own figures are all that is known
                return self.play(run)
        return run.evaluation

    def play(self, run: StoredRun) -> Evaluation:
        if run.folder.path not in self._evaluations:
            _log.info(f"Evaluating {run.folder.path}.")
            named, game = self.open(run)
            self._evaluations[run.folder.path] = evaluate_beside_baselines(
                game, named.player, self.episodes_for(run), self.seed_for(run), runtime=self.runtime
            )
        return self._evaluations[run.folder.path]


def _source_of(run: StoredRun) -> tuple[int, str | None]:
    return run.game.version, run.game.source_sha256


def _is_same_game(first: StoredRun, second: StoredRun) -> bool:
    """A user's file may have been renamed, or lie in another folder on another system."""
    if first.game.source_sha256 is not None and _source_of(first) == _source_of(second):
        return first.game.name.rpartition(":")[2] == second.game.name.rpartition(":")[2]
    return _short_name(first.game.name) == _short_name(second.game.name)


def _short_name(name: str) -> str:
    path, separator, maker = name.rpartition(".py:")
    return PureWindowsPath(path).name + separator + maker
