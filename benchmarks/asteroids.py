"""Train the asteroids preset on seeds that it was not tuned on, and compare it with the scripted hunters."""

import tempfile

from common import summary

import playmill

TRAINING_SEEDS = [31, 32, 33]
EVALUATION_SEED = 7
EPISODES = 10_000
PHASES = [1, 2, 3]
SPEED_TRIALS = 9


def print_row(label, policy, **game_settings):
    """Print a row of a Markdown table, with the policy's success rate and mean hunt length in each phase."""
    cells = []
    for phase in PHASES:
        settings = {"phase": phase, **game_settings}
        result = playmill.evaluate(policy, episodes=EPISODES, seed=EVALUATION_SEED, game_settings=settings)
        success = result.success
        frames = result.metrics["frames"]
        rate = f"{success.mean:.2%} ({success.low:.2%} to {success.high:.2%})"
        cells.append(f"{rate}, {frames.mean:,.0f} ± {frames.high - frames.mean:.0f} frames")
    print(f"| {label} | {' | '.join(cells)} |", flush=True)


def main():
    for script in ("never", "straight", "lead"):
        print_row(f"scripted, `{script}`", "asteroids@scripted", script=script)
    print_row("`lead`, on the origin's limits", "asteroids@scripted", frame_limits=[800, 500, 300], lost_distance=600)

    for seed in TRAINING_SEEDS:
        with tempfile.TemporaryDirectory() as out:
            result = playmill.train("asteroids", out=out, seed=seed, final_episodes=0, quiet=True)
            print_row(f"seed {seed}", out)
        curriculum = result.curriculum
        seconds = curriculum.changes[-1].seconds
        print(f"  passed {curriculum.passed} phases after {seconds:.1f} s of {result.seconds:.1f} s")
    print_row("`asteroids@trained`", "asteroids@trained")

    speeds = [playmill.bench("asteroids", threads=1, seconds=1).steps_per_second / 1e6 for _ in range(SPEED_TRIALS)]
    print(f"Random play on one core: {summary(speeds, '{:.1f}M')} frames/s")


if __name__ == "__main__":
    main()
