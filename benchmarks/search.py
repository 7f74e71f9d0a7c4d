"""What search adds to half-trained crafters, on seeds that it was not tuned on."""

import tempfile
import time

import playmill

STEPS, EPISODES = 160_000, 300


def cost(run, **options):
    began = time.process_time()
    played = playmill.evaluate(run, episodes=EPISODES, seed=2026, **options)
    estimate = "{mean:,.0f} ({low:,.0f} to {high:,.0f})".format(**vars(played.metrics["cost"]))
    return f"{estimate}, {played.capped} capped, {(time.process_time() - began) / EPISODES:.2f} s of CPU a ring"


if __name__ == "__main__":
    for seed in (21, 22, 23):
        with tempfile.TemporaryDirectory() as out:
            playmill.train("poe2", out=out, seed=seed, total_timesteps=STEPS, final_episodes=0, quiet=True)
            print(f"Seed {seed}: {cost(out)}. With search: {cost(out, search=True)}", flush=True)
