"""playmill and its peers, in turns, so that a machine's changing speed cancels out of the ratios.

Run it on Linux while nothing else does. It sets the peers up when it first needs them.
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
from common import GAMES, MATCHED, summary
from peak_flops import peak_gflops
from peers.serving import EPISODES, SOLVED
from peers.sides import Side

import playmill
from playmill.backends.fused.arithmetic import fastest_arithmetic
from playmill.utils.resources import available_cores

CORES = available_cores()
PLAYMILL = [sys.executable, "-m", "playmill"]
PEERS = {"rejax": "rejax", "pufferlib": "PufferLib", "sb3": "Stable-Baselines3"}
AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+avx,+fma,+bmi,+bmi2,+popcnt,+sse4.2"}
BATCH, TURN_SECONDS = GAMES * MATCHED["num_steps"], 2
FIRST_SEED = 500  # no side's settings were chosen on these


def in_turns(measures, rounds):
    table = np.array([[measure() for measure in measures.values()] for _ in range(rounds)])
    return dict(zip(measures, np.moveaxis(table, 1, 0), strict=True))


def show(title, columns, form):
    print(title)
    for name, values in columns.items():
        print(f"  {name:44}{summary(values, form)}", flush=True)


def turn_setting(side, **changes):
    """The matched setting, warmed up and as long as fills a turn. A PyTorch peer gets its faster thread count."""
    choices = [{"threads": each} for each in sorted({1, CORES})] if side.name in ("pufferlib", "sb3") else [{}]
    trials = [MATCHED | each | {"total_timesteps": BATCH} | changes for each in choices]
    speeds = [max(side.ask("train", **trial) for _ in range(2)) for trial in trials]
    setting = trials[np.argmax(speeds)] | {"total_timesteps": BATCH * max(2, round(TURN_SECONDS * max(speeds) / BATCH))}
    if side.name == "rejax":  # it compiles for each length
        side.ask("train", **setting)
    return setting


def trainer(side, **changes):
    return functools.partial(side.ask, "train", **turn_setting(side, **changes))


def flops_per_step(hidden):
    """A forward pass to collect, and in each epoch one forward and two as large backward."""
    products = sum(left * right for outputs in (2, 1) for left, right in itertools.pairwise([4, *hidden, outputs]))
    return 2 * products * (1 + 3 * MATCHED["update_epochs"])


def training(options):
    for hidden in (MATCHED["hidden"], [256, 256]):
        with contextlib.ExitStack() as stack:
            sides = {"playmill": Side("playmill"), **{title: Side(name) for name, title in PEERS.items()}}
            sides["playmill on AVX2"] = Side("playmill", **AVX2)
            measures = {name: trainer(stack.enter_context(side), hidden=hidden) for name, side in sides.items()}
            measures["playmill in float32"] = trainer(sides["playmill"], hidden=hidden, precision="float32")
            speeds = in_turns({"peak": lambda: peak_gflops(CORES, fastest_arithmetic()), **measures}, options.rounds)
            sizes = {name: round(side.ask("megabytes")) for name, side in sides.items()}
        peak, fastest = speeds.pop("peak"), np.max([speeds[title] for title in PEERS.values()], axis=0)
        show(f"Training with hidden layers {hidden}, steps/s", speeds, "{:,.0f}")
        show("÷ the fastest peer", {name: speeds[name] / fastest for name in speeds if "playmill" in name}, "{:.2f}×")
        share = speeds["playmill"] * flops_per_step(hidden) / 1e9 / peak
        print(
            "Share of the peak of",
            summary(peak, "{:.0f}"),
            f"GFLOPS in {fastest_arithmetic()}:",
            summary(share, "{:.0%}"),
        )
        print("Peak memory, MB:", sizes, flush=True)
        if options.chart and hidden == MATCHED["hidden"]:
            medians = {name: np.median(speeds[name]) for name in ("playmill", *PEERS.values())}
            options.chart.write_text(bar_chart(f"Training CartPole on {CORES} cores, steps a second", medians))


def command(*arguments):
    """The seconds that it takes, and what it prints."""
    started = time.perf_counter()
    printed = subprocess.run([*PLAYMILL, *map(str, arguments)], capture_output=True, check=True)
    return time.perf_counter() - started, printed.stdout


def our_solving(seed):
    with tempfile.TemporaryDirectory() as out:
        seconds, printed = command("train", "cartpole", "--seed", seed, "--out", out, "--json")
        played = playmill.evaluate(out, episodes=EPISODES, sample=True, seed=seed + 1)
    return json.loads(printed)["seconds"], seconds, played.episode_return.mean >= SOLVED


def their_solving(name, seed):
    """A peer stops the moment that it has solved the game, and neither its checks nor its exit count."""
    started = time.perf_counter()
    with Side(name) as side:
        result = side.ask("solve", seed=seed)
        return result["training"], time.perf_counter() - started - result["checking"], result["solved"]


def solving(options):
    solvers = {
        "playmill": our_solving,
        **{title: functools.partial(their_solving, name) for name, title in PEERS.items()},
    }
    seeds = {name: itertools.count(FIRST_SEED) for name in solvers}
    results = in_turns(
        {name: lambda name=name: solvers[name](next(seeds[name])) for name in solvers}, options.rounds + 1
    )
    for column, title in enumerate(("in training alone", "as a whole process")):
        seconds = {name: rows[1:, column] for name, rows in results.items()}  # the first round fills the caches
        show(f"Solving {title}, s", seconds, "{:.3f}")
        fastest = np.min([seconds[peer] for peer in PEERS.values()], axis=0)
        print("The fastest peer ÷ playmill:", summary(fastest / seconds["playmill"], "{:.2f}×"))
    print(f"Solved, of {options.rounds}:", {name: int(rows[1:, 2].sum()) for name, rows in results.items()})


def stepping(options):
    with Side("playmill") as ours, Side("pufferlib") as puffer, Side("sb3") as gymnasium:
        work = {
            "playmill": (ours, {"games": GAMES, "steps": 10_000}),
            "PufferLib's C": (puffer, {"games": GAMES, "steps": 10_000}),
            "Gymnasium's NumPy class": (gymnasium, {"games": GAMES, "steps": 2000, "mode": "vector_entry_point"}),
            "Gymnasium's SyncVectorEnv": (gymnasium, {"games": GAMES, "steps": 20, "mode": "sync"}),
            "Gymnasium's AsyncVectorEnv, 8 envs": (gymnasium, {"games": 8, "steps": 300, "mode": "async"}),
        }
        measures = {name: functools.partial(side.ask, "step", **sizes) for name, (side, sizes) in work.items()}
        speeds = {name: values[1:] for name, values in in_turns(measures, options.rounds + 1).items()}
    show("Stepping, steps/s", speeds, "{:,.0f}")
    ours = speeds.pop("playmill")
    show("playmill ÷", {name: ours / theirs for name, theirs in speeds.items()}, "{:.2f}×")


def threads(options):
    with Side("playmill") as first, Side("playmill") as second:
        alone, shared = turn_setting(second, threads=1), trainer(first)

        def side_by_side():
            for side in (first, second):
                side.send("train", **alone)
            return first.receive() + second.receive()

        def beside_other_work():
            with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
                try:
                    return shared()
                finally:
                    busy.kill()

        measures = {"two threads": trainer(first, threads=2), "two processes": side_by_side}
        measures |= {
            "one thread": lambda: second.ask("train", **alone),
            "the default, one core busy": beside_other_work,
        }
        speeds = in_turns(measures, options.rounds)
    show("Threads, steps/s", speeds, "{:,.0f}")
    pairs = [("two threads", "two processes"), ("the default, one core busy", "one thread")]
    show("Ratios", {f"{above} ÷ {below}": speeds[above] / speeds[below] for above, below in pairs}, "{:.2f}×")


def starting(options):
    def first_round(game):
        with tempfile.TemporaryDirectory() as out:
            started, log = time.perf_counter(), Path(out, "metrics.jsonl")
            with subprocess.Popen([*PLAYMILL, "train", game, "--out", out], stderr=subprocess.DEVNULL) as process:
                while not (log.exists() and log.stat().st_size):
                    assert process.poll() is None, f"training {game} failed"
                    time.sleep(0.005)
                process.kill()
                return time.perf_counter() - started

    def first_step(game):
        """Each of these messages comes just before the games are first stepped."""
        with tempfile.TemporaryDirectory() as out:
            started, line = time.perf_counter(), [*PLAYMILL, "train", game, "--out", out]
            with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as process:
                assert any(each.startswith(("Training", "The scripted player")) for each in process.stderr)
                seconds = time.perf_counter() - started
                process.kill()
                return seconds

    measures = {"--help": lambda: command("--help")[0]}
    for game in ("cartpole", "npp", "balatro"):
        measures[f"train {game}, until its first step"] = functools.partial(first_step, game)
    for game in ("cartpole", "poe2", "asteroids"):
        measures[f"train {game}, until a round is logged"] = functools.partial(first_round, game)
    show(
        "Starting, s",
        {name: each[1:] for name, each in in_turns(measures, options.rounds + 1).items()},
        "{:.2f}",
    )


def growth(options):
    steps = 10 * BATCH
    changes = {
        "the matched setting": {},
        "ten times the games": {"num_envs": 10 * GAMES},
        "ten times the steps a rollout": {"num_steps": 10 * MATCHED["num_steps"]},
        "ten times the steps in all": {"total_timesteps": 10 * steps},
        "ten times the weights": {"hidden": [210, 210]},
    }
    with Side("playmill") as side:  # compiling would set the peak
        side.ask("train", **MATCHED | {"total_timesteps": BATCH})
    with contextlib.ExitStack() as stack:
        sides = {name: stack.enter_context(Side("playmill")) for name in changes}
        settings = {name: MATCHED | {"total_timesteps": steps} | change for name, change in changes.items()}
        measures = {name: functools.partial(sides[name].ask, "train", **settings[name]) for name in changes}
        sizes = {name: measures[name]() and round(side.ask("megabytes")) for name, side in sides.items()}
        speeds = in_turns(measures, options.rounds)
    show("Time for a step", {name: speeds["the matched setting"] / each for name, each in speeds.items()}, "{:.2f}×")
    print("Peak memory, MB:", sizes)


def endurance(options):
    with Side("playmill") as side:
        sizes = side.ask("sizes", **MATCHED | {"hidden": [16], "update_epochs": 1, "total_timesteps": 10**9})
    print(
        "Most memory in each tenth of a billion steps, MB:", *(f"{max(each):.1f}" for each in np.array_split(sizes, 10))
    )


def main():
    parts = {part.__name__: part for part in (training, solving, stepping, threads, starting, growth, endurance)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"all, or those named of: {', '.join(parts)}")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--chart", type=Path, help="an SVG file to draw the training speeds in")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"there is no part {unknown.pop()!r}")
    print(f"Median and range of {options.rounds} rounds, on {os.cpu_count()} cores")
    for name in options.parts or parts:
        parts[name](options)


if __name__ == "__main__":
    main()
