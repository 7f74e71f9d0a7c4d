"""Trains the asteroids preset on seeds that it was not tuned on, and compares it with the scripted hunters."""

import tempfile

from common import summary

import playmill

SEEDS = [31, 32, 33]
EPISODES = 10_000
PHASES = [1, 2, 3]


def row(name, policy, **settings):
    cells = []
    for phase in PHASES:
        result = playmill.evaluate(policy, episodes=EPISODES, seed=7, game_settings={"phase": phase, **settings})
        success, frames = result.success, result.metrics["frames"]
        rate = f"{success.mean:.2%} ({success.low:.2%} to {success.high:.2%})"
        cells.append(f"{rate}, {frames.mean:,.0f} ± {frames.high - frames.mean:.0f} frames")
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def main():
    for script in ("never", "straight", "lead"):
        row(f"scripted, `{script}`", "asteroids@scripted", script=script)
    row("`lead`, on the origin's limits", "asteroids@scripted", frame_limits=[800, 500, 300], lost_distance=600)
    for seed in SEEDS:
        with tempfile.TemporaryDirectory() as out:
            result = playmill.train("asteroids", out=out, seed=seed, final_episodes=0, quiet=True)
            row(f"seed {seed}", out)
        passed, last = result.curriculum.passed, result.curriculum.changes[-1]
        print(f"  passed {passed} phases after {last.seconds:.1f} s of {result.seconds:.1f} s")
    row("`asteroids@trained`", "asteroids@trained")
    speeds = [playmill.bench("asteroids", threads=1, seconds=1).steps_per_second / 1e6 for _ in range(9)]
    print(f"Random play on one core: {summary(speeds, '{:.1f}M')} frames/s")


if __name__ == "__main__":
    main()
