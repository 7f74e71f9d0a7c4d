"""Measures self-play, and prints rows of Markdown tables.

    connect4     the mistakes of a policy in solved positions, alone and with search, and the time of one search
    methods      learning from search against plain self-play in Connect Four, at equal time
    kuhn         the exploitability in Kuhn poker after a minute
    leduc        and in Leduc poker after ten
    pettingzoo   tic-tac-toe against a perfect player, and rock-paper-scissors, both without settings

The solved positions are read from connect4/positions.csv in the folder that PLAYMILL_ORACLES names.
"""

import argparse
import csv
import functools
import os
import statistics
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
from common import parse_parts

import playmill
from playmill import kit
from playmill.evaluation.statistics import estimate_rate
from playmill.ui.text import format_estimate

SEEDS = (9301, 9302, 9303)  # no setting was tuned on them
PETTINGZOO_SEEDS = (9311, 9312, 9313)  # nor on these
RANKS = {"-": -1, "L": 0, "D": 1, "W": 2}


def train(game, seed, **settings):
    with tempfile.TemporaryDirectory() as out:
        return playmill.train(game, out=out, seed=seed, quiet=True, **settings)


def read_positions(game, path):
    """Return the rows of a file of solved positions, and the positions themselves."""
    with Path(path).open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    env = kit.SingleEnv(game, ["reset", "step"])
    positions = []
    for row in rows:
        env.reset()
        for column in row["moves"]:
            env.step(int(column) - 1)
        positions.append(env.position())
    return rows, positions


def describe_mistakes(advisor, path):
    """Return the rate of moves that worsen the outcome in each set of positions, and in all."""
    rows, positions = read_positions(advisor.game, path)
    by_set = defaultdict(list)
    for row, column in zip(rows, advisor.moves(positions).column, strict=True):
        ranks = [RANKS[outcome] for outcome in row["outcomes"]]
        by_set[row["set"]].append(ranks[column] < max(ranks))
    overall = estimate_rate(sum(map(sum, by_set.values())), len(rows))
    cells = [f"{statistics.fmean(mistakes):.1%}" for mistakes in by_set.values()]
    return " | ".join([*cells, format_estimate(overall, rate=True)])


def connect4(options):
    print(f"| The policy alone | {describe_mistakes(playmill.Advisor(options.policy), options.positions)} |")
    advisor = playmill.Advisor(options.policy, search=True)
    print(f"| With search | {describe_mistakes(advisor, options.positions)} |")
    seconds = []
    for position in read_positions(advisor.game, options.positions)[1][::15]:
        started = time.perf_counter()
        advisor.moves([position])
        seconds.append(time.perf_counter() - started)
    print(
        f"One position alone takes {statistics.median(seconds):.3f} s in the median, and at most {max(seconds):.3f} s."
    )


def methods(options):
    for seed in SEEDS[: options.seeds]:
        policies = []
        for name, settings in (("search", {}), ("plain", {"simulations": 0})):
            result = train(
                "connect4", seed, preset="none", minutes=options.minutes, threads=options.threads, **settings
            )
            policies.append(result.policy)
            mistakes = describe_mistakes(playmill.Advisor(result.policy), options.positions)
            print(f"| {name} | {seed} | {result.steps:,} | {mistakes} |", flush=True)
        (pair,) = playmill.match(*policies, games=2000).pairs
        print(
            f"The policy from search, without searching, scores {format_estimate(pair.score, rate=True)}.", flush=True
        )


def train_poker(variant, minutes, options):
    for seed in SEEDS[: options.seeds]:
        result = train("poker", seed, game_settings={"variant": variant}, minutes=minutes, threads=options.threads)
        print(f"| {variant} | {seed} | {result.steps:,} | {result.evaluation.exploitability:.4f} |", flush=True)


def kuhn(options):
    train_poker("kuhn", 1, options)


def leduc(options):
    train_poker("leduc", 10, options)


def lost_games(policy, seat):
    """Return how many of all possible games of tic-tac-toe the greedy policy loses, and how many there are."""
    from pettingzoo.classic import tictactoe_v3

    @functools.cache
    def count(moves):
        env = tictactoe_v3.raw_env()
        env.reset()
        for move in moves:
            env.step(move)
        observation, _, terminated, _, _ = env.last()
        if terminated:
            return np.array([env.rewards[env.possible_agents[seat]] < 0, 1])
        is_own_turn = len(moves) % 2 == seat
        options = [policy.act(observation)] if is_own_turn else np.flatnonzero(observation["action_mask"])
        return sum(count((*moves, int(move))) for move in options)

    return count(())


def pettingzoo(options):
    for seed in PETTINGZOO_SEEDS[: options.seeds]:
        result = train("pettingzoo.classic.tictactoe_v3:env", seed, threads=options.threads)
        cells = ["{} of {}".format(*lost_games(result.policy, seat)) for seat in range(2)]
        print(f"| tic-tac-toe | {seed} | {result.steps:,} | {result.seconds:.0f} s | {' | '.join(cells)} |", flush=True)

        result = train("pettingzoo.classic.rps_v2:env", seed, threads=options.threads)
        rng = np.random.default_rng(0)
        shares = [np.bincount(result.policy.act(np.full(10**5, seen), rng=rng)) / 10**5 for seen in range(4)]
        extremes = f"{np.min(shares):.3f} to {np.max(shares):.3f}"
        print(f"| rock-paper-scissors | {seed} | {result.steps:,} | {result.seconds:.0f} s | {extremes} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--policy", default="connect4@trained")
    parser.add_argument("--positions", default=Path(os.environ.get("PLAYMILL_ORACLES", ""), "connect4/positions.csv"))
    parser.add_argument("--minutes", type=float, default=2, help="for each run of the part `methods`")
    parser.add_argument("--seeds", type=int, default=len(SEEDS))
    parser.add_argument("--threads", type=int)
    options = parse_parts(parser, [connect4, methods, kuhn, leduc, pettingzoo])
    for part in options.parts:
        part(options)


if __name__ == "__main__":
    main()
