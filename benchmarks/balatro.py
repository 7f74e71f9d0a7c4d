"""Measures Balatro's speed, start-up, invariants and agents. Name parts on the command line to run only those."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import summary

import playmill
from playmill.envs.runtime import Runtime
from playmill.evaluation.analysis import analyse_agent
from playmill.evaluation.statistics import estimate_rate
from playmill.games.balatro.game import BalatroSettings, make_game
from playmill.runs.policy_source import find_policy

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support import PLAYMILL, build, started
from support.balatro import checked_game, mixed_starts

LAYOUTS = ("compact", "classic", "menu")
COMPACT = {"layout": "compact"}
ENVS = 1000
STEPS = 5000  # for each half of the fuzzing
SEED = 2026
SHARE = "{mean:.1%} ({low:.1%} to {high:.1%})"  # nothing was trained or tuned on this seed


def snapshot_seconds(states):
    """Return the seconds that copying one env's state takes."""
    copy = states.copy()
    began = time.perf_counter()
    for _ in range(1000):
        copy[:] = states
    return (time.perf_counter() - began) / 1000 / len(states)


def speed():
    """Measure random play on one core, in each layout."""
    states = started(build("balatro", **COMPACT), 8).state_arrays()["states"]
    rounds = []
    for _ in range(7):
        speeds = [playmill.bench("balatro", game_settings={"layout": name}, threads=1) for name in LAYOUTS]
        others = playmill.bench("poe2", threads=1).steps_per_second, snapshot_seconds(states) * 1e6
        rounds.append([*(each.steps_per_second for each in speeds), *others])
    compact, classic, menu, crafting, snapshot = np.transpose(rounds)
    print("One core, steps/s: compact", summary(compact, "{:,.0f}"), "and classic", summary(classic, "{:,.0f}"))
    print("  the menu:", summary(menu, "{:,.0f}"))
    print("  poe2, as a yardstick:", summary(crafting, "{:,.0f}"))
    print(f"  a snapshot of {states.shape[1]:,} bytes:", summary(snapshot, "{:.2f} µs"), flush=True)


def startup():
    """Measure start-up, with an empty compile cache and then a warm one."""
    for layout in ("compact", "menu"):
        line = [*PLAYMILL, "bench", "balatro", f"--game.layout={layout}", "--seconds=0.001", "--num-envs=1"]
        with tempfile.TemporaryDirectory() as cache:
            seconds = []
            for _ in range(6):
                began = time.perf_counter()
                subprocess.run(line, env=os.environ | {"PLAYMILL_CACHE_DIR": cache}, capture_output=True, check=True)
                seconds.append(time.perf_counter() - began)
        print(
            f"A whole short bench, {layout}: {seconds[0]:.0f} s with an empty cache, then",
            summary(seconds[1:], "{:.2f} s"),
        )


def fuzzing():
    """Play randomly with the invariants checked, from plain and from custom starts."""
    for name, is_custom in (("plain", False), ("custom", True)):
        deepest = inexact = episodes = 0
        for seed in range(10):
            envs = started(checked_game(mixed_starts(seed, is_custom, not is_custom)), ENVS, 2, seed, mode="checked")
            envs.play_randomly(STEPS // 10)
            totals = envs.take_totals()
            deepest = max(deepest, envs.states.ante.max())
            inexact += totals.metrics["inexact"]
            episodes += totals.episodes
        print(f"{ENVS * STEPS:,} steps from {name} starts broke nothing, as far as ante {deepest}:", end=" ")
        print(f"{episodes:,.0f} runs ended, and {inexact:,.0f} of them had reached a capacity", flush=True)


def reached(evaluation):
    """Format an evaluation's mean ante and win rate."""
    ante = evaluation.metrics["ante"]
    won = evaluation.success
    return "ante {mean:.2f} ({low:.2f} to {high:.2f}), ".format(**vars(ante)) + SHARE.format(**vars(won)) + " won"


def classic():
    """Train the classic preset, and compare it with random play."""
    print("Random:", reached(playmill.evaluate("balatro@random", game_settings=COMPACT, episodes=2000)))
    with tempfile.TemporaryDirectory() as out:
        result = playmill.train("balatro", preset="classic", seed=21, out=out, final_episodes=2000, quiet=True)
    print(f"The classic preset, {result.seconds:.0f} s: {reached(result.evaluation)}", flush=True)


def learning():
    """Train the compact preset, and the start of the default one."""
    for settings in ({"preset": "compact"}, {"total_timesteps": 2_000_000}):
        for seed in (21, 22, 23):
            with tempfile.TemporaryDirectory() as out:
                result = playmill.train("balatro", seed=seed, out=out, final_episodes=1000, quiet=True, **settings)
            print(f"{settings}, seed {seed}, {result.seconds:.0f} s: {reached(result.evaluation)}", flush=True)


def play(player, episodes, **options):
    """Evaluate an agent, and print its results and CPU time."""
    playmill.evaluate(f"balatro@{player}", episodes=1)
    began = time.process_time()
    played = playmill.evaluate(f"balatro@{player}", episodes=episodes, seed=SEED, **options)
    seconds = (time.process_time() - began) / episodes
    print(f"{player}, {episodes} runs, {options}: {reached(played)}; {seconds:.3f} s of CPU a run", flush=True)


def agents():
    for player in ("random", "scripted", "trained"):
        play(player, 2000)


def search():
    play("trained", 300)
    play("trained", 300, search=True)


def habits():
    """Print the trained agent's report: on its own deck and stake, and then on the others."""
    named = find_policy("balatro@trained")
    for settings, episodes, shown in (
        ({}, 2000, range(2, 6)),
        ({"deck": "all"}, 3000, [0]),
        ({"stake": "all"}, 1600, [1]),
    ):
        tables = analyse_agent(named.open_game("balatro", settings), named.agent(), episodes, SEED, Runtime())
        for table in (tables[index] for index in shown):
            print(
                table.title,
                *(f"  {name}: {'; '.join(map(share, cells))}" for name, *cells in table.rows[:15]),
                sep="\n",
                flush=True,
            )


def share(cell):
    return SHARE.format(**vars(estimate_rate(*map(int, cell))))


def menu_fuzzing():
    """Check that the menu offers only legal moves and stays within its arrays."""
    envs = started(make_game(mixed_starts(5), BalatroSettings(endless=True)), 256, 2, mode="checked")
    for step in range(2000):
        envs.scripted_actions() if step % 4 else envs.sample_actions()
        envs.step()
        assert not envs.channel_rewards[:, -1].any(), "the menu held an illegal move"
    print(f"{256 * 2000:,} steps of the menu stayed legal and in bounds, as far as ante {envs.states.run.ante.max()}")


if __name__ == "__main__":
    for part in (speed, startup, fuzzing, menu_fuzzing, classic, learning, agents, search, habits):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
