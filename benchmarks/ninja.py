"""N++: speed, memory, solving, the shipped policy, and architectures. Name any part to run only those.

PLAYMILL_ORACLES names the folder whose npp/levels holds the real levels, which are not ours to ship.
"""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import summary

import playmill
from playmill.envs.compiled import CompiledVecEnv
from playmill.games.npp.building import build_tables
from playmill.games.npp.files import read_levels
from playmill.games.npp.generator.stages import STAGES
from playmill.games.npp.playing import bare_game, replay_levels, solve_levels

LEVELS = Path(os.environ.get("PLAYMILL_ORACLES", "oracles"), "npp", "levels")
PACK = LEVELS.parent / "files" / "intro.pack"
MINUTES = float(os.environ.get("MINUTES", 2))
SHORT = {"level_count": 3000, "max_frames": 4000}
HEADS = {"dueling": True, "quantiles": 51, "auxiliary": ["death", "time_to_goal", "next_subgoal"]}
HEADS |= {"time_gate": "time_left", "num_envs": 256, "num_minibatches": 32}
ARCHITECTURES = {  # the preset's own is an mlp
    "mlp": {},
    "resnet": {"architecture": "resnet", **HEADS},
    "attention": {"architecture": "attention", **HEADS},
}


def frames_a_second(level):
    """Random moves, each held for 8 frames, with restarts and without observations."""
    envs = CompiledVecEnv(bare_game(build_tables([level]), frame_skip=8, max_steps=2000, potential=None), 64)
    envs.reset(np.arange(64, dtype=np.uint64))
    envs.vec_buffers.buffers.observe, started = 0, time.perf_counter()
    envs.play_randomly(300)
    return (envs.take_totals().lengths + envs.episode_lengths.sum()) / (time.perf_counter() - started)


def speed():
    levels = read_levels(LEVELS)
    rounds = [
        (np.median(list(map(frames_a_second, levels))), playmill.bench("npp", threads=1).steps_per_second)
        for _ in range(5)
    ]
    print("One core: the median level makes", summary([each[0] for each in rounds], "{:,.0f}"), "frames/s")
    print("  bench npp:", summary([each[1] for each in rounds], "{:,.0f}"), "steps/s")


def memory():
    for levels, games in ((1000, 1024), (10_000, 1024), (10_000, 4096)):
        with tempfile.TemporaryDirectory() as out:
            line = f"train npp --game.level-count={levels} --num-envs={games} --num-steps=16 --total-timesteps=200000"
            line = [sys.executable, "-m", "playmill", *line.split(), "--final-episodes=0", f"--out={out}"]
            usage = os.wait4(subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL).pid, 0)[2]
        print(f"{levels:,} levels and {games:,} games: training peaks at {usage.ru_maxrss / 1024:,.0f} MB", flush=True)


def solving():
    levels = read_levels(PACK)
    found = list(solve_levels(levels, 10))
    solved = [replace(level, inputs=inputs) for level, (inputs, _) in zip(levels, found, strict=True) if inputs]
    wins = sum(each.outcome == "win" for each in replay_levels(solved))
    print(f"Solved {len(solved)} of {len(levels)}, of which {wins} win when replayed, each in", end=" ")
    print(summary([seconds for inputs, seconds in found if inputs], "{:.1f} s"))


def rate(policy, levels, episodes, sample=False):
    success = playmill.evaluate(policy, game_settings={"test_levels": levels}, episodes=episodes, sample=sample).success
    return f"{success.mean:.1%} ({success.low:.1%} to {success.high:.1%})"


def policy(name="npp@trained"):
    print("Generated:", rate(name, "all", 1008), "greedy;", rate(name, "all", 1008, sample=True), "sampled")
    print("  " + "; ".join(f"{stage} {rate(name, stage, 112)}" for stage in STAGES))


def intro(name="npp@trained"):
    """57 of the Intro tab's 125 levels, with intervals over levels. Every other one guided the agent's design."""
    lines = PACK.read_text(encoding="utf-8").splitlines()
    for what, chosen in {"in all": lines, "that guided the design": lines[::2], "that did not": lines[1::2]}.items():
        with tempfile.TemporaryDirectory() as folder:
            pack = Path(folder, "intro.pack")
            pack.write_text("\n".join(chosen), encoding="utf-8")
            greedy = rate(name, str(pack), len(chosen))
            sampled = rate(name, str(pack), 20 * len(chosen), sample=True)
        print(f"Intro, the {len(chosen)} {what}: {greedy} greedy; {sampled} sampled", flush=True)


def learning():
    """The preset on three seeds, with the levels and about the steps that `architectures` gives it."""
    for seed in (21, 22, 23):
        with tempfile.TemporaryDirectory() as out:
            options = {"seed": seed, "final_episodes": 0, "quiet": True, "game_settings": SHORT}
            result = playmill.train("npp", out=out, total_timesteps=7_270_000, **options)
            print(f"Seed {seed}, {result.seconds:.0f} s: generated {rate(out, 'all', 1008)}", flush=True)


def architectures():
    for name, settings in ARCHITECTURES.items():
        with tempfile.TemporaryDirectory() as out:
            game = SHORT | {"objectives": 4 if name == "mlp" else 18}
            options = {"minutes": MINUTES, "seed": 21, "final_episodes": 0, "quiet": True, "game_settings": game}
            result = playmill.train("npp", out=out, **settings | options)
            rates = f"generated {rate(out, 'all', 1008)}, intro {rate(out, str(PACK), 5 * 57, sample=True)}"
            print(f"{name}: {result.steps:,} steps, {rates}", flush=True)


if __name__ == "__main__":
    for part in (speed, memory, solving, policy, intro, learning, architectures):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
