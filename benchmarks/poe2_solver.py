"""Measures the time and memory of `poe2 solve` and `poe2 advise`, with an empty cache and a full one. Unix only."""

import json
import os
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple

RING = {"rarity": "rare", "mods": [{"group": "ColdResistance", "tier": 3}]}
TASK_FLAGS = [
    [],
    *(["--base-price", price] for price in ("none", "0", "1", "20")),
    ["--item-level", "80"],
    ["--goal", "life t1, mana t2, FireResistance t2, attribute t3", "--base-price", "none"],
    ["--base-price", "none", "--also", "Perfect Essence of the Mind"],
]
MAXRSS_PER_MEGABYTE = 2**20 if sys.platform == "darwin" else 2**10  # macOS reports bytes, and Linux kilobytes


class CommandRun(NamedTuple):
    output: dict
    seconds: float
    megabytes: float


def run_command(cache_dir, *arguments):
    """Run one command in a new process, with a ring of the task's item level on standard input."""
    item_level = 80 if "80" in arguments else 82
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "playmill", "poe2", *arguments, "--json"],
        env={**os.environ, "PLAYMILL_CACHE_DIR": cache_dir},
        text=True,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    )
    process.stdin.write(json.dumps({**RING, "item_level": item_level}))
    process.stdin.close()
    output = json.load(process.stdout)
    _, _, usage = os.wait4(process.pid, 0)
    return CommandRun(output, time.perf_counter() - start, usage.ru_maxrss / MAXRSS_PER_MEGABYTE)


def main():
    print("flags; states; optimum; recipe; first solve s; MB; solve again s; advise s")
    for flags in TASK_FLAGS:
        with tempfile.TemporaryDirectory() as cache_dir:
            first = run_command(cache_dir, "solve", *flags)
            again = run_command(cache_dir, "solve", *flags)
            advice = run_command(cache_dir, "advise", "-", *flags)
        cells = [
            " ".join(flags),
            first.output["states"],
            f"{first.output['expected_cost']:.4f}",
            f"{first.output['recipe_cost']:.1f}",
            f"{first.seconds:.1f}",
            f"{first.megabytes:.0f}",
            f"{again.seconds:.2f}",
            f"{advice.seconds:.2f}",
        ]
        print(*cells, sep="; ", flush=True)


if __name__ == "__main__":
    main()
