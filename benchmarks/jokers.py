"""Balatro: speed, start-up, a long search for broken invariants, and its players. Name any to run only those."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import summary

import playmill
from playmill.games.balatro.game import Settings, game_of

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support import build, started
from support.balatro import mixed_starts, watched_game

COMPACT = {"layout": "compact"}
GAMES, STEPS = 1000, 5000  # for each half of the fuzzing


def snapshot_seconds(states):
    copy, began = states.copy(), time.perf_counter()
    for _ in range(1000):
        copy[:] = states
    return (time.perf_counter() - began) / 1000 / len(states)


def speed():
    states, rounds = started(build("balatro", **COMPACT), 8).board.states, []
    for _ in range(7):
        speeds = [
            playmill.bench("balatro", game_settings={"layout": name}, threads=1) for name in ("compact", "classic")
        ]
        others = playmill.bench("poe2", threads=1).steps_per_second, snapshot_seconds(states) * 1e6
        rounds.append([*(each.steps_per_second for each in speeds), *others])
    compact, classic, crafting, snapshot = np.transpose(rounds)
    print("One core, steps/s: compact", summary(compact, "{:,.0f}"), "and classic", summary(classic, "{:,.0f}"))
    print("  poe2, as a yardstick:", summary(crafting, "{:,.0f}"))
    print(f"  a snapshot of {states.shape[1]:,} bytes:", summary(snapshot, "{:.2f} µs"), flush=True)


def starting():
    with tempfile.TemporaryDirectory() as cache:
        line, seconds = [sys.executable, "-m", "playmill", "bench", "balatro", "--seconds=0.001", "--num-envs=1"], []
        for _ in range(6):
            began = time.perf_counter()
            subprocess.run(line, env=os.environ | {"PLAYMILL_CACHE_DIR": cache}, capture_output=True, check=True)
            seconds.append(time.perf_counter() - began)
    print(f"A whole short bench: {seconds[0]:.0f} s with an empty cache, then", summary(seconds[1:], "{:.2f} s"))


def fuzzing():
    for name, is_rich in (("plain", False), ("rich", True)):
        deepest = inexact = episodes = 0
        for seed in range(10):
            batch = started(watched_game(mixed_starts(seed, is_rich, not is_rich)), GAMES, 2, seed, mode="checked")
            batch.play_randomly(STEPS // 10)
            totals, deepest = batch.take_totals(), max(deepest, batch.states.ante.max())
            inexact, episodes = inexact + totals.metrics["inexact"], episodes + totals.episodes
        print(f"{GAMES * STEPS:,} steps from {name} starts broke nothing, as far as ante {deepest}:", end=" ")
        print(f"{episodes:,.0f} runs ended, and {inexact:,.0f} of them had reached a capacity", flush=True)


def learning():
    def reached(evaluation):
        ante, blinds = (
            "{mean:.3f} ({low:.3f} to {high:.3f})".format(**vars(evaluation.metrics[name]))
            for name in ("ante", "blinds")
        )
        return f"ante {ante}, blinds {blinds}"

    print("Random:", reached(playmill.evaluate("balatro@random", episodes=2000)))
    for name in ("classic", "default"):
        with tempfile.TemporaryDirectory() as out:
            result = playmill.train("balatro", preset=name, seed=21, out=out, final_episodes=2000, quiet=True)
        print(f"Preset {name}, {result.seconds:.0f} s: {reached(result.evaluation)}", flush=True)


def scripted():
    playmill.evaluate("balatro@scripted", game_settings=MENU, episodes=1)
    began = time.process_time()
    played = playmill.evaluate("balatro@scripted", game_settings=MENU, episodes=2000, seed=2026)
    print("Scripted:", played.success, played.metrics, f"{(time.process_time() - began) / 2:.0f} ms of CPU a run")


def menu_fuzzing():
    batch = started(game_of(mixed_starts(5), Settings(endless=True)), 256, 2, mode="checked")
    for step in range(2000):
        batch.choose_by_script() if step % 4 else batch.choose_randomly()
        batch.step()
        assert not batch.board.channels[:, -1].any(), "the menu held an illegal move"
    print(f"{256 * 2000:,} steps of the menu stayed legal and in bounds, as far as ante {batch.states.run.ante.max()}")


if __name__ == "__main__":
    for part in (speed, starting, fuzzing, learning, scripted, menu_fuzzing):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
