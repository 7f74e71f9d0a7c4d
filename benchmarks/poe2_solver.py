"""The time and memory of `poe2 solve` and `poe2 advise` as whole commands, from an empty cache and again. Unix only."""

import json
import os
import subprocess
import sys
import tempfile
import time

RING = {"rarity": "rare", "mods": [{"group": "ColdResistance", "tier": 3}]}
TASKS = [
    [],
    *(["--base-price", price] for price in ("none", "0", "1", "20")),
    ["--item-level", "80"],
    ["--goal", "life t1, mana t2, FireResistance t2, attribute t3", "--base-price", "none"],
    ["--base-price", "none", "--also", "Perfect Essence of the Mind"],
]


def measure(cache, *arguments):
    level = 80 if "80" in arguments else 82
    command, started = [sys.executable, "-m", "playmill", "poe2", *arguments, "--json"], time.perf_counter()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen(command, env={**os.environ, "PLAYMILL_CACHE_DIR": cache}, text=True, **pipes)
    process.stdin.write(json.dumps({**RING, "item_level": level}))
    process.stdin.close()
    result, (_, _, usage) = json.load(process.stdout), os.wait4(process.pid, 0)
    return result, time.perf_counter() - started, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def main():
    print("flags; states; optimum; recipe; first solve s; MB; solve again s; advise s")
    for flags in TASKS:
        with tempfile.TemporaryDirectory() as cache:
            result, first, megabytes = measure(cache, "solve", *flags)
            again = measure(cache, "solve", *flags)[1]
            advice = measure(cache, "advise", "-", *flags)[1]
        costs = f"{result['expected_cost']:.4f}", f"{result['recipe_cost']:.1f}"
        print(
            " ".join(flags),
            result["states"],
            *costs,
            f"{first:.1f}",
            f"{megabytes:.0f}",
            f"{again:.2f}",
            f"{advice:.2f}",
            sep="; ",
        )


if __name__ == "__main__":
    main()
