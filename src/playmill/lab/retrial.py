"""Plays a stored run again, for a comparison or a report."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from playmill.envs.batch import Runtime
from playmill.envs.opening import AnyGame
from playmill.envs.sources import GameLike, is_installed
from playmill.judge.evaluation import Evaluation, evaluate_player
from playmill.lab.collection import Collection, StoredRun
from playmill.policy.own import ArchitectureLike
from playmill.runs.players import NamedPlayer, find_player

_log = logging.getLogger("playmill")


@dataclass(frozen=True)
class Retrial:
    """What the user has asked for. If that is nothing, a run's own final evaluation serves."""

    on: GameLike | None
    architecture: ArchitectureLike | None
    game_settings: Mapping[str, Any]
    episodes: int | None
    seed: int | None
    runtime: Runtime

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

    def evaluate(self, run: StoredRun) -> Evaluation:
        is_asked = self.on is not None or self.game_settings or self.episodes or self.seed is not None
        if run.evaluation and not is_asked:
            return run.evaluation
        _log.info(f"Evaluating {run.folder.path}.")
        named, game = self.open(run)
        return evaluate_player(game, named.player, self.episodes_for(run), self.seed_for(run), runtime=self.runtime)

    def caveats(self, collection: Collection) -> list[str]:
        asked = {f"game.{name.replace('_', '-')}" for name in self.game_settings}
        if differing := [name for name in collection.differences if name.startswith("game") and name not in asked]:
            return [
                f"Each run is judged in its own game, and those differ in {', '.join(differing)}. "
                "To judge all in the same one, give --game.NAME VALUE."
            ]
        return []
