"""Plays the planned episodes of an evaluation or a match, from each seat of the game."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from playmill.agents.agent import Agent
from playmill.envs.vec_env import EpisodeResults, VecEnv
from playmill.evaluation.episodes import EpisodePlan, RepeatDetector
from playmill.utils.array_types import BoolArray, Float64Array, Int64Array


class Played(NamedTuple):
    """The results of a plan's episodes from the first seat, then those from the second, and so on."""

    results: EpisodeResults
    capped: BoolArray
    all_same: bool  # whether each seat's episodes were identical


def play_each_seat(
    envs: VecEnv, agent: Agent, plan: EpisodePlan, cap: int, on_choice: Callable[[BoolArray], None] | None = None
) -> Played:
    """Play a plan once with each seat as the own seat.

    `on_choice` is called when actions have been chosen, with the rows in which the own seat has moved.
    """
    act = agent.bind(envs)

    def play(seat: int) -> Played:
        repeats = RepeatDetector(envs, len(plan.seeds))

        def choose_actions(episode_of_row: Int64Array) -> None:
            is_playing = episode_of_row >= 0
            act(is_playing)
            repeats.add(episode_of_row)
            if on_choice is not None:
                on_choice(is_playing & (envs.seats == seat))

        envs.set_own_seats(seat)
        results, capped = envs.play_episodes(plan.seeds, choose_actions, cap, cases=plan.cases)
        return Played(results, capped, repeats.all_same(results))

    by_seat, capped, all_same = zip(*map(play, range(envs.spec.players)), strict=True)
    return Played(_join(by_seat), np.concatenate(capped), all(all_same))


def _join(parts: tuple[EpisodeResults, ...]) -> EpisodeResults:
    def join_by_name(tables: tuple[dict[str, Float64Array], ...]) -> dict[str, Float64Array]:
        missing = np.full(len(parts[0].episodes), np.nan)
        names = dict.fromkeys(name for table in tables for name in table)
        return {name: np.concatenate([table.get(name, missing) for table in tables]) for name in names}

    episodes, successes, lengths, channels, metrics = zip(*parts, strict=True)
    arrays = [np.concatenate(each) for each in (episodes, successes, lengths)]
    return EpisodeResults(arrays[0], arrays[1], arrays[2], join_by_name(channels), join_by_name(metrics))
