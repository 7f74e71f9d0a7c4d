"""Measures playmill's speed and memory, on its own and beside its peers: rejax, PufferLib and Stable-Baselines3.

Run it on an idle Linux machine. Each peer is installed in a virtual environment of its own when it is first needed.
"""

import argparse
import contextlib
import functools
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from chart import bar_chart
from common import BATCH_SIZE, MATCHED, NUM_ENVS, NUM_STEPS, PLAYMILL, parse_parts, run_trials, summary
from measuring import CORES, FIRST_SEED, beside_busy_loop, calibrate, print_summaries, run_command, training_measurement
from networks import backends, peer_networks
from peak_flops import peak_gflops
from peers.serving import EVAL_EPISODES, SOLVED_RETURN
from peers.sides import Side
from time_to_score import scores

import playmill
from playmill.backends.fused.kernels.arithmetic import fastest_arithmetic

PEERS = {"rejax": "rejax", "PufferLib": "pufferlib", "Stable-Baselines3": "sb3"}  # from label to name in peers/
AVX2_ONLY = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+avx,+fma,+bmi,+bmi2,+popcnt,+sse4.2"}
# XLA's own limit covers only the code that it generates. Its matrix products go to YNNPACK, which cannot be limited, so
# that is turned off in favour of oneDNN, which can. These flags are part of the key of JAX's compile cache.
XLA_AVX2_ONLY = {
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2 --xla_cpu_experimental_ynn_fusion_type=",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
}

CARTPOLE_OBSERVATIONS = 4
CARTPOLE_ACTIONS = 2

# `train` prints one of these just before it first steps its envs.
FIRST_STEP_MESSAGES = ("Training", "The scripted agent")


def flops_per_step(hidden):
    """Return the operations that the matrix products of the policy and value networks take for one CartPole step."""
    num_weights = 0
    for num_outputs in (CARTPOLE_ACTIONS, 1):
        widths = [CARTPOLE_OBSERVATIONS, *hidden, num_outputs]
        num_weights += sum(inputs * outputs for inputs, outputs in itertools.pairwise(widths))
    forward = 2 * num_weights  # a multiplication and an addition for each
    backward = 2 * forward
    return forward + MATCHED["update_epochs"] * (forward + backward)


def compare_training(hidden, num_trials):
    """Print each side's training speed and peak memory with these hidden layers, and return the speeds."""
    arithmetic = fastest_arithmetic()
    with contextlib.ExitStack() as stack:
        sides = {"playmill": stack.enter_context(Side("playmill"))}
        for label, name in PEERS.items():
            sides[label] = stack.enter_context(Side(name))
        sides["playmill on AVX2"] = stack.enter_context(Side("playmill", **AVX2_ONLY))
        sides["rejax on AVX2"] = stack.enter_context(Side("rejax", **XLA_AVX2_ONLY))

        measurements = {"peak": functools.partial(peak_gflops, CORES, arithmetic)}
        for label, side in sides.items():
            measurements[label] = training_measurement(side, hidden=hidden)
        in_float32 = training_measurement(sides["playmill"], hidden=hidden, precision="float32")
        measurements["playmill in float32"] = in_float32
        speeds = run_trials(measurements, num_trials)
        megabytes = {label: round(side.call("megabytes")) for label, side in sides.items()}

    peak = speeds.pop("peak")
    fastest_peer = np.max([speeds[label] for label in PEERS], axis=0)
    ratios = {label: speeds[label] / fastest_peer for label in speeds if label.startswith("playmill")}
    gflops = speeds["playmill"] * flops_per_step(hidden) / 1e9
    print_summaries(f"Training with hidden layers {hidden}, steps/s", speeds, "{:,.0f}")
    print_summaries("÷ the fastest peer", ratios, "{:.2f}×")
    print("playmill ÷ rejax, both on AVX2:", summary(speeds["playmill on AVX2"] / speeds["rejax on AVX2"], "{:.2f}×"))
    print(f"Share of the peak of {summary(peak, '{:.0f}')} GFLOPS in {arithmetic}:", summary(gflops / peak, "{:.0%}"))
    print("Peak memory, MB:", megabytes, flush=True)
    return speeds


def training(options):
    """Measure the speed of training on CartPole, with the matched network and with a wider one."""
    speeds = compare_training(MATCHED["hidden"], options.num_trials)
    if options.chart:
        medians = {label: np.median(speeds[label]) for label in ("playmill", *PEERS)}
        options.chart.write_text(bar_chart(f"Training CartPole on {CORES} cores, steps per second", medians))
    compare_training([256, 256], options.num_trials)


def solve_with_playmill(seeds):
    """Train the preset to its end on the next seed. Return (training seconds, process seconds, whether solved)."""
    seed = next(seeds)
    with tempfile.TemporaryDirectory() as out:
        process_seconds, output = run_command("train", "cartpole", "--seed", seed, "--out", out, "--json")
        evaluation = playmill.evaluate(out, episodes=EVAL_EPISODES, sample=True, seed=seed + 1)
    return json.loads(output)["seconds"], process_seconds, evaluation.episode_return.mean >= SOLVED_RETURN


def solve_with_peer(name, seeds):
    """Train a peer on the next seed until it solves CartPole. Return (training seconds, process seconds, solved).

    Neither the peer's evaluations nor its exit are counted.
    """
    seed = next(seeds)
    start = time.perf_counter()
    with Side(name) as side:
        result = side.call("solve", seed=seed)
        process_seconds = time.perf_counter() - start - result["eval_seconds"]
    return result["train_seconds"], process_seconds, result["solved"]


def solving(options):
    """Measure the time to solve CartPole, with a new process and a new seed in each trial, and warm caches."""
    measurements = {"playmill": functools.partial(solve_with_playmill, itertools.count(FIRST_SEED))}
    for label, name in PEERS.items():
        measurements[label] = functools.partial(solve_with_peer, name, itertools.count(FIRST_SEED))
    results = run_trials(measurements, options.num_trials, warm_up=True)

    train_seconds = {}
    process_seconds = {}
    num_solved = {}
    for label, trials in results.items():
        train_seconds[label], process_seconds[label], solved = trials.T
        num_solved[label] = int(solved.sum())

    for title, seconds in (("in training alone", train_seconds), ("as a whole process", process_seconds)):
        print_summaries(f"Solving {title}, s", seconds, "{:.3f}")
        fastest_peer = np.min([seconds[label] for label in PEERS], axis=0)
        print("The fastest peer ÷ playmill:", summary(fastest_peer / seconds["playmill"], "{:.2f}×"))
    print(f"Solved, of {options.num_trials}:", num_solved)


def stepping(options):
    """Measure the speed of CartPole vector envs without a policy, with one Python call for each step of all envs."""

    def step(side, num_steps, num_envs=NUM_ENVS, **arguments):
        return functools.partial(side.call, "step", num_envs=num_envs, num_steps=num_steps, **arguments)

    with Side("playmill") as ours, Side("pufferlib") as pufferlib, Side("sb3") as gymnasium:
        measurements = {
            "playmill": step(ours, 10_000),
            "PufferLib's C": step(pufferlib, 10_000),
            "Gymnasium's NumPy class": step(gymnasium, 2000, mode="vector_entry_point"),
            "Gymnasium's SyncVectorEnv": step(gymnasium, 20, mode="sync"),
            "Gymnasium's AsyncVectorEnv, 8 envs": step(gymnasium, 300, num_envs=8, mode="async"),
        }
        speeds = run_trials(measurements, options.num_trials, warm_up=True)
    ratios = {label: speeds["playmill"] / speeds[label] for label in speeds if label != "playmill"}
    print_summaries("Stepping, steps/s", speeds, "{:,.0f}")
    print_summaries("playmill ÷", ratios, "{:.2f}×")


def threads(options):
    """Measure how well training uses two threads, and how it copes when another program keeps a core busy."""
    with Side("playmill") as first, Side("playmill") as second:
        one_thread = calibrate(second, threads=1)
        train_with_default_threads = training_measurement(first)

        def train_in_two_processes():
            first.send("train", **one_thread)
            second.send("train", **one_thread)
            return first.receive() + second.receive()

        measurements = {
            "two threads": training_measurement(first, threads=2),
            "two processes": train_in_two_processes,
            "one thread": functools.partial(second.call, "train", **one_thread),
            "the default, one core busy": functools.partial(beside_busy_loop, train_with_default_threads),
        }
        speeds = run_trials(measurements, options.num_trials)
    pairs = [("two threads", "two processes"), ("the default, one core busy", "one thread")]
    ratios = {f"{label} ÷ {baseline}": speeds[label] / speeds[baseline] for label, baseline in pairs}
    print_summaries("Threads, steps/s", speeds, "{:,.0f}")
    print_summaries("Ratios", ratios, "{:.2f}×")


def seconds_for_help():
    seconds, _ = run_command("--help")
    return seconds


def seconds_to_first_step(game):
    """Start `playmill train`, and return the seconds until it prints one of the `FIRST_STEP_MESSAGES`."""
    with tempfile.TemporaryDirectory() as out:
        start = time.perf_counter()
        with subprocess.Popen([*PLAYMILL, "train", game, "--out", out], stderr=subprocess.PIPE, text=True) as process:
            for line in process.stderr:
                if line.startswith(FIRST_STEP_MESSAGES):
                    seconds = time.perf_counter() - start
                    process.kill()
                    return seconds
    sys.exit(f"`playmill train {game}` ended without printing any of {FIRST_STEP_MESSAGES}.")


def seconds_to_first_iteration(game):
    """Start `playmill train`, and return the seconds until it has logged the metrics of an iteration."""
    with tempfile.TemporaryDirectory() as out:
        log = Path(out, "metrics.jsonl")
        start = time.perf_counter()
        with subprocess.Popen([*PLAYMILL, "train", game, "--out", out], stderr=subprocess.DEVNULL) as process:
            while not (log.exists() and log.stat().st_size):
                if process.poll() is not None:
                    sys.exit(f"`playmill train {game}` ended without logging an iteration.")
                time.sleep(0.005)
            process.kill()
            return time.perf_counter() - start


def starting(options):
    """Measure the start-up time of commands, each in a new process with a warm compile cache."""
    measurements = {"--help": seconds_for_help}
    for game in ("cartpole", "balatro"):
        measurements[f"train {game}, until its first step"] = functools.partial(seconds_to_first_step, game)
    for game in ("cartpole", "poe2", "asteroids"):
        label = f"train {game}, until an iteration is logged"
        measurements[label] = functools.partial(seconds_to_first_iteration, game)
    print_summaries("Starting, s", run_trials(measurements, options.num_trials, warm_up=True), "{:.2f}")


def growth(options):
    """Measure how the time per step and the peak memory change when one size of a run grows tenfold."""
    baseline = MATCHED | {"total_timesteps": 10 * BATCH_SIZE}
    cases = {
        "the matched settings": baseline,
        "ten times the envs": baseline | {"num_envs": 10 * NUM_ENVS},
        "ten times the steps per rollout": baseline | {"num_steps": 10 * NUM_STEPS},
        "ten times the total steps": baseline | {"total_timesteps": 10 * baseline["total_timesteps"]},
        "ten times the weights": baseline | {"hidden": [210, 210]},
    }
    with Side("playmill") as side:  # fill the compile cache, or the peak memory would be the compiler's
        side.call("train", **MATCHED | {"total_timesteps": BATCH_SIZE})

    with contextlib.ExitStack() as stack:
        sides = {label: stack.enter_context(Side("playmill")) for label in cases}
        measurements = {}
        megabytes = {}
        for label, side in sides.items():
            side.call("train", **cases[label])
            megabytes[label] = round(side.call("megabytes"))
            measurements[label] = functools.partial(side.call, "train", **cases[label])
        speeds = run_trials(measurements, options.num_trials)
    slowdowns = {label: speeds["the matched settings"] / speeds[label] for label in cases}
    print_summaries("Time per step", slowdowns, "{:.2f}×")
    print("Peak memory, MB:", megabytes)


def endurance(options):
    """Look for a memory leak, by sampling the process's size every second of a run of a billion steps."""
    settings = MATCHED | {"hidden": [16], "update_epochs": 1, "total_timesteps": 10**9}
    with Side("playmill") as side:
        megabytes = side.call("sample_memory", **settings)
    peaks = [f"{max(tenth):.1f}" for tenth in np.array_split(megabytes, 10)]
    print("Peak memory in each tenth of a billion steps, MB:", *peaks)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", dest="num_trials", type=int, default=9, help="trials of each measurement")
    parser.add_argument("--chart", type=Path, help="an SVG file to draw the training speeds in")
    parts = [training, backends, peer_networks, solving, scores, stepping, threads, starting, growth, endurance]
    options = parse_parts(parser, parts)
    print(f"Median and range of {options.num_trials} trials, on {os.cpu_count()} cores")
    for part in options.parts:
        part(options)


if __name__ == "__main__":
    main()
