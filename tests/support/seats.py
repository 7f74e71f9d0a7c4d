"""Small games for several players, whose right play is known."""

import dataclasses
from typing import Annotated

import gymnasium
import numpy as np
from pettingzoo import AECEnv, ParallelEnv

from playmill import kit


class NimState(kit.Record):
    stones: kit.i32
    to_play: kit.i32
    rng: kit.Rng


class NimTables(kit.Tables):
    players: int
    stones: int  # the most at the start
    luck: float  # with any, taking one stone is a gamble that wins the game with this chance, and else loses it
    extra_turns: bool  # whether taking three stones gives another turn
    wage: float  # that each stone earns
    seat_step: int


@kit.rule
def nim_reset(state, tables):
    state.stones = 1 + kit.below(state.rng, tables.stones)


@kit.rule
def nim_legal(state, tables, seat, action, slot, mask):
    for option in range(3):
        mask[option] = option < state.stones


@kit.rule
def nim_step(state, tables, action, reward):
    seat = state.to_play
    winner = seat
    state.stones -= action.take + 1
    reward.score[seat] += tables.wage * (action.take + 1)
    if tables.luck and action.take == 0:
        state.stones = 0
        winner = seat if kit.random(state.rng) < tables.luck else 1 - seat
    if not (tables.extra_turns and action.take == 2):
        state.to_play = seat + tables.seat_step - tables.players * (seat + 1 == tables.players)
    if state.stones:
        return kit.ONGOING
    for other in range(tables.players):
        reward.score[other] += 1 if other == winner else -1 / (tables.players - 1)
    return kit.GAME_OVER


@kit.rule
def nim_observe(state, tables, seat, out):
    out.stones[0] = state.stones
    out.is_own_turn[0] = seat == state.to_play


@kit.rule
def nim_scripted(state, tables, seat, action):
    """Play perfectly, in the plain game for two."""
    action.take = max(state.stones % 4, 1) - 1


@kit.rule
def nim_potential(state, tables, seat):
    return (1 + seat) * state.stones / 8


def nim(players: int = 2, stones: int = 15, luck: float = 0.0, extra_turns: bool = False, wage: float = 0.0):
    """Take one to three stones. Whoever takes the last wins, so a multiple of four is lost for the seat to play."""
    return kit.Game(
        players=players,
        state=NimState,
        tables=NimTables(players=players, stones=stones, luck=luck, extra_turns=extra_turns, wage=wage, seat_step=1),
        observation={"stones": kit.Ids(1, 32), "is_own_turn": kit.Vector(1, normalize=False)},
        action={"take": kit.Choice(["one", "two", "three"])},
        reset=nim_reset,
        legal=nim_legal,
        step=nim_step,
        observe=nim_observe,
        scripted=nim_scripted,
        max_steps=32,
        perfect_information=True,
        search_steps=64,
    )


def nim_with_seat_step(seat_step):
    game = nim()
    return dataclasses.replace(game, tables=dataclasses.replace(game.tables, seat_step=seat_step))


class HandsState(kit.Record):
    last_hands: Annotated[kit.Array[kit.i32], 2]


@kit.rule
def hands_reset(state, tables):
    state.last_hands[:] = 3


@kit.rule
def hands_step(state, tables, actions, reward):
    for seat in range(2):
        state.last_hands[seat] = actions[seat].hand
        if (actions[seat].hand - actions[1 - seat].hand) % 3 == 1:
            stake = 2 if actions[seat].hand == 0 else 1
            reward.score[seat] += stake
            reward.score[1 - seat] -= stake
    return kit.ONGOING


@kit.rule
def hands_observe(state, tables, seat, out):
    out.other_hand[0] = state.last_hands[1 - seat]


def hands():
    """Three rounds of rock, paper and scissors, in which rock wins double. The equilibrium is 1/4, 1/2 and 1/4."""
    return kit.Game(
        players=2,
        simultaneous=True,
        state=HandsState,
        observation={"other_hand": kit.Ids(1, 4)},
        action={"hand": kit.Choice(["rock", "paper", "scissors"])},
        reset=hands_reset,
        step=hands_step,
        observe=hands_observe,
        max_steps=3,
    )


def rock(observation):
    return 0


def paper(observation):
    return 1


def scissors(observation):
    return 2


class Signal(AECEnv):
    """A sender sees a number and says a word. A receiver hears it and names a point, and both gain by a near miss."""

    metadata = {"name": "signal"}  # noqa: RUF012
    possible_agents = ("sender_0", "receiver_0")

    def observation_space(self, agent):
        return gymnasium.spaces.Discrete(2, start=5) if agent == "sender_0" else gymnasium.spaces.Discrete(4)

    def action_space(self, agent):
        return gymnasium.spaces.Discrete(4) if agent == "sender_0" else gymnasium.spaces.Box(-1, 1, (1,))

    def reset(self, seed=None, options=None):
        if seed is not None:
            self.rng = np.random.default_rng(seed)
        self.number = int(self.rng.integers(2))
        self.word = 0
        self.agents = list(self.possible_agents)
        self.agent_selection = "sender_0"
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._cumulative_rewards = dict(self.rewards)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict(self.terminations)
        self.infos = {"sender_0": {"action_mask": np.array([0, 1, 0, 1], np.int8)}, "receiver_0": {}}

    def observe(self, agent):
        return 5 + self.number if agent == "sender_0" else self.word

    def step(self, action):
        agent = self.agent_selection
        if self.terminations[agent]:
            self._was_dead_step(action)
        elif agent == "sender_0":
            assert action in (1, 3)
            self.word = int(action)
            self.agent_selection = "receiver_0"
        else:
            assert self.action_space(agent).contains(action)
            self.rewards = dict.fromkeys(self.agents, 1 - abs(float(action[0]) - (self.number - 0.5)))
            self.terminations = dict.fromkeys(self.agents, True)
            self._accumulate_rewards()


class Pennies(ParallelEnv):
    """Both show a coin. The matcher wins if they are the same."""

    metadata = {"name": "pennies"}  # noqa: RUF012

    def __init__(self, names: tuple[str, ...] = ("matcher", "mismatcher")):
        self.possible_agents = list(names)

    def observation_space(self, agent):
        return gymnasium.spaces.Discrete(1)

    def action_space(self, agent):
        return gymnasium.spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        self.agents = list(self.possible_agents)
        return dict.fromkeys(self.agents, 0), {}

    def step(self, actions):
        first, second = names = self.possible_agents
        reward = 1.0 if actions[first] == actions[second] else -1.0
        self.agents = []
        rewards = {first: reward, second: -reward}
        return dict.fromkeys(names, 0), rewards, dict.fromkeys(names, True), dict.fromkeys(names, False), {}
