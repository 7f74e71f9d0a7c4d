"""How close the poe2 presets come to the exact optimum, on seeds that they were not tuned on.

The argument is the preset: default or hard.
"""

import sys
import tempfile

import playmill

SEEDS = (21, 22, 23)
TASKS = {
    "default": [{}, *({"base_price": price} for price in (1, 20, 0, None)), {"item_level": 80}],
    "hard": [
        {"goal": "life t3, 3 resistances t3"},
        {"goal": "life t3, FireResistance t2, ColdResistance t2"},
        {"goal": "life t2, ItemFoundRarityIncreasePrefix t2, 2 resistances t3"},
    ],
}


def main(preset="default"):
    print("settings; seed; training seconds; optimum; cost (95% interval); ratio; episodes; capped")
    for settings in TASKS[preset]:
        for seed in SEEDS:
            with tempfile.TemporaryDirectory() as out:
                run = playmill.train("poe2", out=out, preset=preset, seed=seed, game_settings=settings, quiet=True)
            result, cost, best = run.evaluation, run.evaluation.metrics["cost"], run.evaluation.optimum
            estimate = f"{cost.mean:.1f} ({cost.low:.1f} to {cost.high:.1f})"
            figures = f"{run.seconds:.1f}", f"{best.value:.2f}", estimate, f"{best.ratio.mean:.3f}"
            print(settings, seed, *figures, result.episodes, result.capped, sep="; ", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
