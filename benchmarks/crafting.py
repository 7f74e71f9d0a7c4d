"""How close the poe2 preset comes to the exact optimum, on seeds that it was not tuned on."""

import tempfile

import playmill

SEEDS = (21, 22, 23)

# Exact optima from the project's reference data; docs/results.md says what they assume.
TASKS = {
    "default": ({}, 108.50),
    "base price 1": ({"base_price": 1}, 77.38),
    "base price 20": ({"base_price": 20}, 193.26),
    "base price 0": ({"base_price": 0}, 32.74),
    "item level 80": ({"item_level": 80}, 144.88),
    "one ring": ({"base_price": None}, 2276.56),
}


def main():
    print("task, seed, training seconds, cost (95% interval), ratio to the optimum, episodes, capped")
    for task, (settings, optimum) in TASKS.items():
        for seed in SEEDS:
            with tempfile.TemporaryDirectory() as out:
                run = playmill.train("poe2", out=out, seed=seed, game_settings=settings, quiet=True)
            result, cost = run.evaluation, run.evaluation.metrics["cost"]
            estimate = f"{cost.mean:.1f} ({cost.low:.1f} to {cost.high:.1f})"
            figures = f"{run.seconds:.1f}", estimate, f"{cost.mean / optimum:.3f}", result.episodes, result.capped
            print(task, seed, *figures, sep=", ", flush=True)


if __name__ == "__main__":
    main()
