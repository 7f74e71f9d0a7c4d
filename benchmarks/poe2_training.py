"""Measures how close a poe2 preset comes to the exact optimum, on seeds that it was not tuned on.

Usage: python benchmarks/poe2_training.py [default|hard]
"""

import sys
import tempfile

import playmill

SEEDS = (21, 22, 23)
GAME_SETTINGS_BY_PRESET = {
    "default": [
        {},
        {"base_price": 1},
        {"base_price": 20},
        {"base_price": 0},
        {"base_price": None},
        {"item_level": 80},
    ],
    "hard": [
        {"goal": "life t3, 3 resistances t3"},
        {"goal": "life t3, FireResistance t2, ColdResistance t2"},
        {"goal": "life t2, ItemFoundRarityIncreasePrefix t2, 2 resistances t3"},
    ],
}


def main(preset="default"):
    print("settings; seed; training seconds; optimum; cost (95% interval); ratio; episodes; capped")
    for settings in GAME_SETTINGS_BY_PRESET[preset]:
        for seed in SEEDS:
            with tempfile.TemporaryDirectory() as out:
                result = playmill.train("poe2", out=out, preset=preset, seed=seed, game_settings=settings, quiet=True)
            evaluation = result.evaluation
            cost = evaluation.metrics["cost"]
            cells = [
                settings,
                seed,
                f"{result.seconds:.1f}",
                f"{evaluation.optimum.value:.2f}",
                f"{cost.mean:.1f} ({cost.low:.1f} to {cost.high:.1f})",
                f"{evaluation.optimum.ratio.mean:.3f}",
                evaluation.episodes,
                evaluation.capped,
            ]
            print(*cells, sep="; ", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
