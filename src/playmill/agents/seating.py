"""`Seating`, the agent that is made of the players of a game for several."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from playmill.agents.agent import Actor, Agent
from playmill.envs.vec_env import VecEnv
from playmill.nn.model import Model
from playmill.utils.array_types import BoolArray


class Opponent(NamedTuple):
    """An agent for the other seats, with the name by which results refer to it."""

    name: str
    agent: Agent


@dataclass(frozen=True)
class Seating:
    """Lets one agent play each env's own seat, and another all the other seats."""

    own: Agent
    opponent: Agent
    opening_moves: int = 0
    """The number of steps at the start of an episode in which all seats play at random."""

    @property
    def name(self) -> str:
        return self.own.name

    @property
    def model(self) -> Model | None:
        return self.own.model

    def bind(self, envs: VecEnv) -> Actor:
        own_act = self.own.bind(envs)
        opponent_act = self.opponent.bind(envs)

        def act(needed: BoolArray | None = None) -> None:
            is_random = envs.episode_lengths < self.opening_moves
            if needed is not None:
                is_random |= ~needed
            is_own = envs.seats == envs.own_seats
            envs.choose_in_rows(is_random, envs.sample_actions)
            act_in_rows(envs, [(own_act, ~is_random & is_own), (opponent_act, ~is_random & ~is_own)])

        return act

    def stochastic(self) -> "Seating":
        return Seating(self.own.stochastic(), self.opponent, self.opening_moves)


def act_in_rows(envs: VecEnv, actors: Sequence[tuple[Actor, BoolArray]]) -> None:
    """Let each actor choose the actions of the rows that are marked for it, and leave all other rows as they are."""
    for act, is_chosen in actors:
        if np.any(is_chosen):
            envs.choose_in_rows(is_chosen, functools.partial(act, is_chosen))
