"""Plays the episodes of evaluation for a game's own analysis."""

import numpy as np

from playmill.agents.agent import actor
from playmill.envs.compiled import CompiledVecEnv
from playmill.envs.make_env import AnyGame, rows_for_episodes
from playmill.envs.vec_env import Runtime
from playmill.errors import GameError
from playmill.evaluation.episodes import EpisodePlan, RepeatDetector
from playmill.evaluation.evaluate import named_choices
from playmill.evaluation.step_cap import known_cap
from playmill.kit.analysis import Episodes, Table
from playmill.kit.game import ONGOING, Game
from playmill.kit.records import dtype_of
from playmill.runs.policy_source import Player
from playmill.utils.array_types import Int64Array


def analyse_player(game: AnyGame, player: Player, episodes: int, seed: int, runtime: Runtime) -> list[Table]:
    """The tables' rates take episodes for independent, so no level is played twice, nor an episode that has no luck."""
    if not isinstance(game, Game) or game.analyse is None:
        return []
    if game.cases > 1:
        episodes = min(episodes, game.cases)
    envs = CompiledVecEnv(game, rows_for_episodes(game, episodes, None), runtime.threads)
    buffers, choose, choices = envs.buffers, actor(envs, player, sample=False), named_choices(game.action_layout)
    envs.games.final_states = buffers.states.copy()
    first, last = np.zeros((2, episodes, buffers.states.shape[1]), np.uint8)
    uses = {name: np.zeros((episodes, len(options)), np.int64) for name, (_, options) in choices.items()}
    repeats = RepeatDetector(envs, episodes)
    rows = numbers = np.zeros(0, np.int64)

    def act(playing: Int64Array) -> None:
        nonlocal rows, numbers
        choose()
        repeats.add(playing)
        rows = np.flatnonzero(playing >= 0)
        numbers, is_new = playing[rows], buffers.lengths[rows] == 0
        first[numbers[is_new]] = buffers.states[rows[is_new]]
        for name, (slot, _) in choices.items():
            uses[name][numbers, buffers.actions[rows, slot]] += 1

    def after() -> None:
        has_ended = buffers.outcomes[rows] != ONGOING
        last[numbers[has_ended]] = envs.games.final_states[rows[has_ended]]

    plan = EpisodePlan.of(game, episodes, seed)
    results, capped = envs.play_out(plan.seeds, act, known_cap(game, player), after, plan.cases)
    if repeats.all_same(results):
        return analyse_player(game, player, 1, seed, runtime)
    first_states, last_states = (each.view(dtype_of(game.state))[:, 0].view(np.recarray) for each in (first, last))
    outcomes = ((results.successes > 0) & ~capped, results.lengths.astype(np.int64), results.metrics, uses)
    tables = list(game.analyse(Episodes(first_states, last_states, *outcomes)))
    if not all(isinstance(each, Table) and all(len(row) == len(each.columns) for row in each.rows) for each in tables):
        raise GameError("A game's `analyse` must return a list of kit.Table, whose rows have a cell for each column.")
    return tables
