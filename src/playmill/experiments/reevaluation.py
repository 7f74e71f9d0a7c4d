"""Decides whether a stored run's own final evaluation can be used, and evaluates the run again if not."""

import contextlib
import logging
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path, PureWindowsPath
from typing import Any

from playmill.envs.runtime import Runtime
from playmill.envs.sources import GameLike, is_installed
from playmill.envs.spec import EnvSpec
from playmill.errors import InputError
from playmill.evaluation.evaluate import evaluate_with_baselines
from playmill.evaluation.result import Evaluation
from playmill.experiments.collection import RunCollection
from playmill.experiments.stored_run import StoredRun
from playmill.nn.user_module import ArchitectureLike
from playmill.runs.policy_source import PolicySource, find_policy
from playmill.runs.stored_game import declared_directions
from playmill.training.seats import stored_opponent

_CODE_OPPONENT_REMEDY = "Use the run's own evaluation, or eval with --opponent."

_log = logging.getLogger("playmill")


@dataclass(frozen=True)
class Reevaluation:
    """How the user wants the runs of a comparison or a report to be evaluated.

    A checkpoint never runs code by itself, so a run with a user's own game or network can be evaluated again only if
    `on` or `architecture` names that code.

    Attributes:
        on: The game to evaluate in, instead of the one that each run was trained on.
        architecture: The class of the user's own network.
        game_settings: Game settings that replace those of each run.
        episodes: The number of episodes, instead of each run's own.
        seed: The seed of the episodes, instead of each run's own.
        runtime: The threads and workers to use.
        sources_differ: Whether the runs were trained on different source code, so that all must be evaluated again.
        opponents_differ: Whether they were scored against different opponents, so that all must meet random play.
    """

    on: GameLike | None
    architecture: ArchitectureLike | None
    game_settings: Mapping[str, Any]
    episodes: int | None
    seed: int | None
    runtime: Runtime
    sources_differ: bool = False
    opponents_differ: bool = False
    _cache: dict[Path, Evaluation] = field(default_factory=dict)  # by run folder

    @property
    def is_required(self) -> bool:
        """Whether every run must be evaluated again, because the user asked for it or the runs differ."""
        options = (self.on, self.architecture, self.episodes, self.seed)
        runs_differ = self.sources_differ or self.opponents_differ
        return runs_differ or bool(self.game_settings) or any(option is not None for option in options)

    def with_common_opponent(self, collection: RunCollection) -> "Reevaluation":
        """Return a reevaluation that scores all runs against the same opponent, and add any notes to `collection`."""
        if any(run.evaluation and run.evaluation.opponent for run in collection.runs):
            collection.notes.append(
                "Scores against one opponent may not tell strong agents apart. playmill match plays them against each "
                "other."
            )
        if len({run.config.opponent for run in collection.runs}) == 1:
            return self
        if not all(self.can_reevaluate(run) for run in collection.runs):
            raise InputError("These runs were scored against different opponents. Name their game with --on GAME.")
        collection.notes.append("The runs had different opponents, so all were played again against random play.")
        return replace(self, opponents_differ=True)

    def with_common_source(self, collection: RunCollection) -> "Reevaluation":
        """Return a reevaluation that scores all runs with the same game code, and add any notes to `collection`.

        Raises:
            InputError: If the runs are of different games or sources, and cannot all be evaluated on one game.
        """
        first, *others = collection.runs
        for run in others:
            if self.on is None and not _is_same_game(first, run):
                raise InputError(
                    f"{first.folder.path} is a run of {first.game.name}, and {run.folder.path} one of {run.game.name}. "
                    "Name the runs of one game, or evaluate all of them on one game with --on GAME."
                )

        other = next((run for run in others if _source_id(run) != _source_id(first)), None)
        if other is None:
            is_unknown = first.game.source_sha256 is None and not self._can_open_game(first)
            if is_unknown and len(collection.groups) > 1:
                collection.notes.append(
                    "These runs are too old to have recorded their game's source. If you edited the game between "
                    "them, evaluate all of them on one version with --on GAME."
                )
            return self

        if first.game.source_sha256 is None or other.game.source_sha256 is None:
            cause = f"{first.folder.path} and {other.folder.path} are not known to share their game's source"
        else:
            cause = f"{first.folder.path} and {other.folder.path} were trained on different sources of the game"
        # Each of the user's own runs would open its own file, and those may differ.
        has_one_game = self.on is not None or is_installed(first.game.name)
        if not (has_one_game and all(self.can_reevaluate(run) for run in collection.runs)):
            raise InputError(
                f"{cause}, so their own scores cannot be compared. To play all runs again on one source, name it "
                "with --on GAME, and a network of your own with --architecture FILE.py:NAME."
            )
        collection.notes.append(f"{cause}, so all runs were played again on the game as it is now.")
        return replace(self, sources_differ=True)

    def metric_directions(self, collection: RunCollection) -> dict[str, bool]:
        """Return whether lower is better for each of the game's metrics, asking the game itself if it can be opened."""
        first = collection.runs[0]
        if not (self.on is not None or is_installed(first.game.name)) or not self._can_open_game(first):
            return first.game.lower_is_better
        return declared_directions(first.game.open(first.folder.path, self.on, self.game_settings).spec)

    def evaluate(self, run: StoredRun) -> Evaluation:
        """Return the run's own final evaluation if that can be used, and otherwise a new one."""
        if run.evaluation is None or self.is_required:
            return self.reevaluate(run)
        if not run.has_current_evaluation and self.can_reevaluate(run):
            with contextlib.suppress(InputError):  # its game no longer opens, so the old evaluation is all there is
                return self.reevaluate(run)
        return run.evaluation

    def can_reevaluate(self, run: StoredRun) -> bool:
        """Return whether the code of both the run's game and its network is available."""
        is_own_network = run.game.trusted_location(run.config.architecture) is not None
        has_network = self.architecture is not None or is_own_network or not run.config.network.is_custom
        return has_network and self._can_open_game(run)

    def reevaluate(self, run: StoredRun) -> Evaluation:
        """Evaluate the run's latest checkpoint and the baselines. The result is cached for each run."""
        if run.folder.path not in self._cache:
            _log.info(f"Evaluating {run.folder.path}.")
            policy, game = self.load(run)
            opponent = None
            if run.config.opponent is not None and not self.opponents_differ and policy.checkpoint is not None:
                opponent = stored_opponent(policy.checkpoint, run.config.opponent, game, _CODE_OPPONENT_REMEDY)
            self._cache[run.folder.path] = evaluate_with_baselines(
                game,
                policy.agent_in(game),
                self.episodes_for(run),
                self.seed_for(run),
                runtime=self.runtime,
                opponent=opponent,
            )
        return self._cache[run.folder.path]

    def load(self, run: StoredRun) -> tuple[PolicySource, EnvSpec]:
        """Load the run's policy, and build the game to evaluate it in."""
        policy = find_policy(run.folder.path, self.architecture if run.config.network.is_custom else None)
        return policy, policy.open_game(self.on, self.game_settings)

    def episodes_for(self, run: StoredRun) -> int:
        """Return how many episodes to evaluate a run on: the user's number, or else the run's own."""
        if self.episodes:
            return self.episodes
        return run.evaluation.episodes if run.evaluation else run.config.eval_episodes

    def seed_for(self, run: StoredRun) -> int:
        return run.config.seed if self.seed is None else self.seed

    def _can_open_game(self, run: StoredRun) -> bool:
        return self.on is not None or run.game.can_be_found


def _source_id(run: StoredRun) -> tuple[int, str | None]:
    return run.game.version, run.game.source_sha256


def _is_same_game(first: StoredRun, second: StoredRun) -> bool:
    """Return whether two runs are of the same game, whose file may have been edited, moved or renamed in between."""
    if first.game.source_sha256 is not None and _source_id(first) == _source_id(second):
        return first.game.name.rpartition(":")[2] == second.game.name.rpartition(":")[2]
    return _without_folders(first.game.name) == _without_folders(second.game.name)


def _without_folders(game_name: str) -> str:
    """Shorten "folder/file.py:Name" to "file.py:Name", whichever system's separators the path has."""
    path, separator, name = game_name.rpartition(".py:")
    return PureWindowsPath(path).name + separator + name
