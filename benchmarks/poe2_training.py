"""Measures how close a poe2 preset comes to the solver's optimum, on seeds that it was not tuned on."""

import argparse
import tempfile

from poe2_tasks import TASKS

import playmill

SEEDS = (21, 22, 23)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", help=f"any of {', '.join(TASKS)}; by default, all")
    parser.add_argument("--preset", default="default")
    parser.add_argument("--total-timesteps", type=int)
    arguments = parser.parse_args()
    length = {"total_timesteps": arguments.total_timesteps} if arguments.total_timesteps else {}

    print("task; seed; training seconds; optimum; cost; cost ÷ optimum (95% interval); episodes; capped")
    for task in arguments.tasks or TASKS:
        for seed in SEEDS:
            with tempfile.TemporaryDirectory() as out:
                result = playmill.train(
                    "poe2", out=out, preset=arguments.preset, seed=seed, game_settings=TASKS[task], quiet=True, **length
                )
            evaluation = result.evaluation
            ratio = evaluation.optimum.ratio
            cells = [
                task,
                seed,
                f"{result.seconds:.0f}",
                f"{evaluation.optimum.value:.1f}",
                f"{evaluation.metrics['cost'].mean:.1f}",
                f"{ratio.mean:.3f} ({ratio.low:.3f} to {ratio.high:.3f})",
                evaluation.episodes,
                evaluation.capped,
            ]
            print(*cells, sep="; ", flush=True)


if __name__ == "__main__":
    main()
