"""Measures how much search lowers the cost of half-trained poe2 policies, on seeds that it was not tuned on."""

import tempfile
import time

import playmill

TRAINING_SEEDS = (21, 22, 23)
TOTAL_TIMESTEPS = 500_000
EVALUATION_SEED = 2026
EPISODES = 300


def evaluate(run, search):
    """Return, as text, a policy's mean cost with its interval, its capped episodes, and the CPU time per episode."""
    start = time.process_time()
    evaluation = playmill.evaluate(run, episodes=EPISODES, seed=EVALUATION_SEED, search=search)
    seconds = (time.process_time() - start) / EPISODES
    cost = evaluation.metrics["cost"]
    estimate = f"{cost.mean:,.0f} ({cost.low:,.0f} to {cost.high:,.0f})"
    return f"{estimate}, {evaluation.capped} capped, {seconds:.2f} s of CPU per episode"


def main():
    for seed in TRAINING_SEEDS:
        with tempfile.TemporaryDirectory() as out:
            playmill.train("poe2", out=out, seed=seed, total_timesteps=TOTAL_TIMESTEPS, final_episodes=0, quiet=True)
            print(f"Seed {seed}: {evaluate(out, search=False)}. With search: {evaluate(out, search=True)}", flush=True)


if __name__ == "__main__":
    main()
