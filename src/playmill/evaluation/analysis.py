"""Plays the episodes of evaluation for a game's own analysis."""

import numpy as np

from playmill.agents.agent import actor
from playmill.envs.compiled import CompiledVecEnv
from playmill.envs.runtime import Runtime
from playmill.envs.spec import EnvSpec
from playmill.errors import GameError
from playmill.evaluation.episodes import EpisodePlan, RepeatDetector
from playmill.evaluation.evaluate import named_choices
from playmill.evaluation.step_cap import known_cap
from playmill.kit.analysis import Episodes, Table
from playmill.runs.policy_source import Player
from playmill.utils.array_types import Int64Array


def analyse_player(game: EnvSpec, player: Player, episodes: int, seed: int, runtime: Runtime) -> list[Table]:
    """The tables' rates take episodes for independent, so no level is played twice, nor an episode that has no luck."""
    rules = game.compiled_game
    if rules is None or rules.analyse is None:
        return []
    if game.cases > 1:
        episodes = min(episodes, game.cases)
    envs = CompiledVecEnv(rules, game.num_envs_for_episodes(episodes), runtime.threads)
    choose, choices = actor(envs, player, sample=False), named_choices(game.action_layout)
    envs.record_final_states()
    first_states = np.zeros(episodes, envs.states.dtype).view(np.recarray)
    last_states = first_states.copy()
    uses = {name: np.zeros((episodes, len(options)), np.int64) for name, (_, options) in choices.items()}
    repeats = RepeatDetector(envs, episodes)
    rows = numbers = np.zeros(0, np.int64)

    def act(playing: Int64Array) -> None:
        nonlocal rows, numbers
        choose()
        repeats.add(playing)
        rows = np.flatnonzero(playing >= 0)
        numbers, is_new = playing[rows], envs.episode_lengths[rows] == 0
        first_states[numbers[is_new]] = envs.states[rows[is_new]]
        for name, (slot, _) in choices.items():
            uses[name][numbers, envs.actions[rows, slot]] += 1

    def after() -> None:
        has_ended = envs.dones[rows]
        last_states[numbers[has_ended]] = envs.final_states[rows[has_ended]]

    plan = EpisodePlan.of(game, episodes, seed)
    results, capped = envs.play_episodes(plan.seeds, act, known_cap(game, player), after, plan.cases)
    if repeats.all_same(results):
        return analyse_player(game, player, 1, seed, runtime)
    outcomes = ((results.successes > 0) & ~capped, results.lengths.astype(np.int64), results.metrics, uses)
    tables = list(rules.analyse(Episodes(first_states, last_states, *outcomes)))
    if not all(isinstance(each, Table) and all(len(row) == len(each.columns) for row in each.rows) for each in tables):
        raise GameError("A game's `analyse` must return a list of kit.Table, whose rows have a cell for each column.")
    return tables
