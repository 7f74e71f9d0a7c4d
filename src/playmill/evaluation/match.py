"""Plays agents against each other, with seats swapped on the same seeds, and rates them."""

import itertools
import math
from collections.abc import Container, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from playmill.agents.agent import Agent
from playmill.agents.baselines import RandomAgent
from playmill.agents.seating import Seating
from playmill.envs.make_env import make_vec_env
from playmill.envs.runtime import Runtime
from playmill.envs.spec import EnvSpec
from playmill.envs.vec_env import VecEnv
from playmill.evaluation.episodes import EpisodePlan
from playmill.evaluation.play import play_each_seat
from playmill.evaluation.ratings import PairResult, find_cycles, fit_ratings, largest_margin
from playmill.evaluation.statistics import Estimate, estimate_mean, estimate_rate
from playmill.evaluation.step_cap import known_cap
from playmill.utils.array_types import Float64Array
from playmill.utils.game_results import MARGIN
from playmill.utils.heartbeat import activity
from playmill.utils.seeding import Purpose, derive_seeds

_PILOT_SEEDS = 8
_FEW_SEEDS = 20
_OPENING_SHARE = 0.2  # of a random game's length
_MAX_OPENING_MOVES = 8


@dataclass(frozen=True)
class RatedPlayer:
    """One player of a match."""

    name: str
    rating: Estimate
    """The Elo rating, on a scale on which random play has 0."""
    is_lower_limit: bool
    """Whether the true rating may be any amount higher, as no chain of wins or draws leads from random play to it."""

    def to_json(self) -> dict[str, Any]:
        return {**vars(self), "rating": self.rating.to_json()}


@dataclass(frozen=True)
class Pairing:
    """The games between two players, as the first sees them."""

    first: str
    second: str
    wins: int
    draws: int
    losses: int
    score: Estimate
    """The mean score, from 0 to 1. In a game that is simply won or lost, a win counts 1 and a draw ½."""
    margin: Estimate
    """The mean of the first player's return less the second's."""

    @property
    def winner(self) -> str | None:
        """The player who is clearly better, if either is."""
        if self.margin.low > 0:
            return self.first
        return self.second if self.margin.high < 0 else None

    def to_json(self) -> dict[str, Any]:
        return {**vars(self), "score": self.score.to_json(), "margin": self.margin.to_json(), "winner": self.winner}


@dataclass(frozen=True)
class Match:
    """The result of `match`."""

    players: list[RatedPlayer]
    """The players, in the order in which they were given."""
    pairs: list[Pairing]
    against_random: list[Pairing]
    """The games that anchor the ratings, unless random play was one of the players."""
    cycles: list[tuple[str, ...]]
    """Players of whom each clearly beats the next, and the last the first. Ratings cannot express that."""
    games: int
    """The number of games of each pair."""
    opening_moves: int
    """The number of random moves that each game began with."""
    capped: int
    """The number of games that the step cap stopped."""

    def to_json(self) -> dict[str, Any]:
        """Return the object that `playmill match --json` prints."""
        lists = {name: [each.to_json() for each in vars(self)[name]] for name in ("players", "pairs", "against_random")}
        return {**vars(self), **lists, "cycles": [list(cycle) for cycle in self.cycles]}


def unique_name(name: str, taken: Container[str]) -> str:
    """Return a name, with a number after it if it is taken."""
    numbered = (f"{name} ({number})" for number in itertools.count(2))
    return next(each for each in itertools.chain([name], numbered) if each not in taken)


def seatings_per_seed(spec: EnvSpec) -> int:
    """Return how many games two players play on each seed. Each takes every seat in turn, and the other the rest."""
    return 2 if spec.players == 2 else 2 * spec.players


def play_pair(
    envs: VecEnv, first: Agent, second: Agent, plan: EpisodePlan, cap: int, opening_moves: int = 0
) -> tuple[Float64Array, int]:
    """Return the first player's margins, with the shape (seeds, seatings), and how many games the cap stopped."""
    sides = [(1, first, second)] if envs.spec.players == 2 else [(1, first, second), (-1, second, first)]
    margins = []
    capped = 0
    for sign, own, opponent in sides:
        played = play_each_seat(envs, Seating(own, opponent, opening_moves), plan, cap)
        margins.append(sign * played.results.metrics[MARGIN].reshape(envs.spec.players, -1).T)
        capped += int(played.capped.sum())
    return np.hstack(margins), capped


def play_match(
    spec: EnvSpec, agents: Mapping[str, Agent], games: int, seed: int, opening_moves: int | None, runtime: Runtime
) -> Match:
    """Let each pair of some named agents play about so many games, and each agent as many against random play."""
    anchor = next((name for name, agent in agents.items() if isinstance(agent, RandomAgent)), None)
    pairs = list(itertools.combinations(agents, 2))
    everyone = dict(agents)
    if anchor is None:
        anchor = unique_name("random play", agents)
        everyone[anchor] = RandomAgent()
    anchor_pairs = [] if anchor in agents else [(name, anchor) for name in agents]

    num_seeds = math.ceil(games / seatings_per_seed(spec))
    cap = max(known_cap(spec, agent.model) for agent in agents.values())
    pair_seeds = derive_seeds(seed, Purpose.MATCHES, len(pairs) + len(anchor_pairs))
    margins = {}
    capped = 0
    with make_vec_env(spec, spec.num_envs_for_episodes(num_seeds), runtime) as envs:
        if opening_moves is None:
            opening_moves = _opening_moves_needed(
                envs, [(agents[first], agents[second]) for first, second in pairs], cap
            )
        for (first, second), pair_seed in zip(pairs + anchor_pairs, pair_seeds.tolist(), strict=True):
            plan = EpisodePlan.of(spec, num_seeds, pair_seed, Purpose.MATCHES)
            searches = "search" in (everyone[first].name, everyone[second].name)
            hint = " (fewer --search-steps are quicker)" if searches else ""
            with activity(f"playing {games:,} games of {first} against {second}{hint}"):
                margins[first, second], count = play_pair(
                    envs, everyone[first], everyone[second], plan, cap, opening_moves
                )
            capped += count

    results = {pair: PairResult.of(each) for pair, each in margins.items()}
    ratings = fit_ratings(results, anchor)
    bounded = _reached_from(anchor, results)
    largest = largest_margin(results)
    pairings = {pair: _pairing(pair, margins[pair], results[pair], largest) for pair in results}
    beats = [pair if pairings[pair].winner == pair[0] else pair[::-1] for pair in pairs if pairings[pair].winner]
    return Match(
        players=[RatedPlayer(name, ratings[name], name not in bounded) for name in agents],
        pairs=[pairings[pair] for pair in pairs],
        against_random=[pairings[pair] for pair in anchor_pairs],
        cycles=find_cycles(beats),
        games=num_seeds * seatings_per_seed(spec),
        opening_moves=opening_moves,
        capped=capped,
    )


def _opening_moves_needed(envs: VecEnv, pairs: list[tuple[Agent, Agent]], cap: int) -> int:
    """Return 0 if every pair's games vary by themselves, and otherwise a small part of a random game's length."""
    plan = EpisodePlan.of(envs.spec, _PILOT_SEEDS, 0, Purpose.CALIBRATION)
    with activity("trying whether the games vary"):
        if not any(play_each_seat(envs, Seating(*pair), plan, cap).all_same for pair in pairs):
            return 0
    return opening_moves_for(random_game_length(envs, cap))


def random_game_length(envs: VecEnv, cap: int) -> float:
    """Return the mean length of a few games of random play."""
    plan = EpisodePlan.of(envs.spec, _PILOT_SEEDS, 0, Purpose.CALIBRATION)
    return float(play_each_seat(envs, RandomAgent(), plan, cap).results.lengths.mean())


def opening_moves_for(game_length: float) -> int:
    """Return a number of random moves that varies games of this length, and seldom decides them."""
    return min(round(_OPENING_SHARE * game_length), _MAX_OPENING_MOVES)


def _pairing(names: tuple[str, str], margins: Float64Array, result: PairResult, largest: float) -> Pairing:
    by_seed = margins.mean(axis=1)
    scores = 0.5 + by_seed / (2 * largest)
    # The interval of a mean would be too narrow if nearly every seed gave the full score, or nearly every one none.
    is_lopsided = min((scores < 1).sum(), (scores > 0).sum()) < _FEW_SEEDS
    score = estimate_rate(float(scores.sum()), len(scores)) if is_lopsided else estimate_mean(scores).within(0, 1)
    margin = Estimate(*(2 * largest * (value - 0.5) for value in (score.mean, score.low, score.high)))
    return Pairing(*names, result.wins, result.draws, result.losses, score, margin)


def _reached_from(anchor: str, results: Mapping[tuple[str, str], PairResult]) -> set[str]:
    """Return the players whom the anchor has won or drawn against, those whom they have, and so on."""
    scored = [(first, second) for (first, second), result in results.items() if result.wins + result.draws]
    scored += [(second, first) for (first, second), result in results.items() if result.losses + result.draws]
    reached = {anchor}
    while more := {second for first, second in scored if first in reached} - reached:
        reached |= more
    return reached
