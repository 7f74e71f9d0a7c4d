"""Measures the poe2 solver: its time and memory, its simulated costs, and what each method saves. Unix only."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple

from common import parse_parts
from poe2_tasks import TASKS

import playmill
from playmill.games.poe2 import solve

MAXRSS_PER_MEGABYTE = 2**20 if sys.platform == "darwin" else 2**10  # macOS reports bytes, and Linux kilobytes
EPISODES = 20_000
MAX_STEPS = 1_000_000
SEED = 2026
FIVE_CLAUSES = {
    "base": "Warmonger Bow",
    "goal": "T1 % phys, T1 flat phys, T1 attack speed, T2 crit chance, T2 crit multi",
}
METHODS = ("desecration", "fracturing", "whittling")


class CommandRun(NamedTuple):
    seconds: float
    megabytes: float


def run_advise(cache_dir, item, flags):
    """Run `poe2 advise` in a new process, with a JSON item on standard input."""
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "playmill", "poe2", "advise", "-", *flags],
        env={**os.environ, "PLAYMILL_CACHE_DIR": cache_dir},
        text=True,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    process.stdin.write(json.dumps(item))
    process.stdin.close()
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, flags
    return CommandRun(time.perf_counter() - start, usage.ru_maxrss / MAXRSS_PER_MEGABYTE)


def advice():
    """Time the first advice, on a Normal item with an empty cache, and a later one on a Rare item."""
    print("task; first advice s; MB; later advice s")
    for task, settings in TASKS.items():
        flags = [f"--{name.replace('_', '-')}={'none' if value is None else value}" for name, value in settings.items()]
        attribute = {"bow": "Dexterity", "wand": "Intelligence"}.get(task, "Strength")
        normal = {"rarity": "normal", "item_level": 82}
        rare = {**normal, "rarity": "rare", "mods": [{"group": attribute, "tier": 3}]}
        with tempfile.TemporaryDirectory() as cache_dir:
            first = run_advise(cache_dir, normal, flags)
            later = run_advise(cache_dir, rare, flags)
        print(f"{task}; {first.seconds:.1f}; {first.megabytes:.0f}; {later.seconds:.2f}", flush=True)


def simulation():
    """Play the solver's policy in the compiled game."""
    print("task; states; exact; optimum; cost of the recipe; simulated cost (95% interval); capped")
    for task, settings in TASKS.items():
        strategy = solve(**settings)
        played = playmill.evaluate(
            "poe2@optimal", game_settings=settings, episodes=EPISODES, max_steps=MAX_STEPS, num_envs=4096, seed=SEED
        )
        cost = played.metrics["cost"]
        cells = [
            task,
            strategy.states,
            strategy.exact,
            f"{strategy.expected_cost:.2f}",
            "none" if strategy.recipe_cost is None else f"{strategy.recipe_cost:.1f}",
            f"{cost.mean:.1f} ({cost.low:.1f} to {cost.high:.1f})",
            played.capped,
        ]
        print(*cells, sep="; ", flush=True)


def methods():
    """Solve one goal of five clauses with no optional method, with each alone, and with all three."""
    print("methods; cost; saving; accuracy")
    costs = []
    for allowed in [(), *((method,) for method in METHODS), METHODS]:
        without = [method for method in (*METHODS, "perfect-essences") if method not in allowed]
        strategy = solve(**FIVE_CLAUSES, without=without)
        costs.append(strategy.expected_cost)
        saving = 1 - costs[-1] / costs[0]
        print(f"{', '.join(allowed) or 'none'}; {costs[-1]:,.0f}; {saving:.1%}; {strategy.accuracy}", flush=True)


if __name__ == "__main__":
    for part in parse_parts(argparse.ArgumentParser(description=__doc__), [advice, simulation, methods]).parts:
        part()
