"""Plays the episodes of an evaluation for a game's own `analyse` function, which makes tables of them."""

import numpy as np

from playmill.agents.agent import Agent
from playmill.envs.compiled import CompiledVecEnv
from playmill.envs.runtime import Runtime
from playmill.envs.spec import EnvSpec
from playmill.errors import GameError
from playmill.evaluation.episodes import EpisodePlan, RepeatDetector
from playmill.evaluation.evaluate import named_choices
from playmill.evaluation.step_cap import known_cap
from playmill.kit.analysis import Episodes, Table
from playmill.utils.array_types import Int64Array


def analyse_agent(spec: EnvSpec, agent: Agent, episodes: int, seed: int, runtime: Runtime) -> list[Table]:
    """Return the game's own tables about an agent's play, or none if the game has no `analyse`.

    The rates in those tables assume independent episodes. So no level is played twice, and identical episodes are
    passed on as one.
    """
    game = spec.compiled_game
    if game is None or game.analyse is None:
        return []
    if spec.cases > 1:
        episodes = min(episodes, spec.cases)
    envs = CompiledVecEnv(game, spec.num_envs_for_episodes(episodes), runtime.threads)
    act = agent.bind(envs)
    recorder = _StateRecorder(envs, episodes)
    repeats = RepeatDetector(envs, episodes)

    def choose_actions(episode_of_row: Int64Array) -> None:
        act(episode_of_row >= 0)
        repeats.add(episode_of_row)
        recorder.before_step(episode_of_row)

    plan = EpisodePlan.of(spec, episodes, seed)
    cap = known_cap(spec, agent.model)
    results, capped = envs.play_episodes(plan.seeds, choose_actions, cap, recorder.after_step, plan.cases)
    if repeats.all_same(results):
        return analyse_agent(spec, agent, 1, seed, runtime)

    successes = (results.successes > 0) & ~capped
    lengths = results.lengths.astype(np.int64)
    played = Episodes(recorder.first_states, recorder.last_states, successes, lengths, results.metrics, recorder.uses)
    tables = list(game.analyse(played))
    if not all(map(_is_valid_table, tables)):
        raise GameError("A game's `analyse` must return a list of kit.Table, whose rows have a cell for each column.")
    return tables


def _is_valid_table(table: object) -> bool:
    return isinstance(table, Table) and all(len(row) == len(table.columns) for row in table.rows)


class _StateRecorder:
    """Records each episode's first and last state, and how often it used each named option."""

    def __init__(self, envs: CompiledVecEnv, episodes: int) -> None:
        envs.record_final_states()
        self._envs = envs
        self._choices = named_choices(envs.spec.action_layout)
        self.first_states = np.zeros(episodes, envs.states.dtype).view(np.recarray)
        self.last_states = self.first_states.copy()
        self.uses = {part: np.zeros((episodes, len(options)), np.int64) for part, (_, options) in self._choices.items()}

    def before_step(self, episode_of_row: Int64Array) -> None:
        envs = self._envs
        self._rows = np.flatnonzero(episode_of_row >= 0)
        self._episodes = episode_of_row[self._rows]
        is_first_step = envs.episode_lengths[self._rows] == 0
        self.first_states[self._episodes[is_first_step]] = envs.states[self._rows[is_first_step]]
        for part, (slot, _) in self._choices.items():
            self.uses[part][self._episodes, envs.actions[self._rows, slot]] += 1

    def after_step(self) -> None:
        is_done = self._envs.dones[self._rows]
        self.last_states[self._episodes[is_done]] = self._envs.final_states[self._rows[is_done]]
