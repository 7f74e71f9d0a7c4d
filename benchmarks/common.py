"""What the speed benchmarks share."""

import statistics
import tempfile

import playmill

GAMES = 1024
MATCHED = {
    "hidden": [64, 64],
    "activation": "tanh",
    "num_envs": GAMES,
    "num_steps": 32,
    "num_minibatches": 4,
    "update_epochs": 2,
    "total_timesteps": 40 * 32 * GAMES,
}


def training_speed(game, **changes):
    """Steps a second at the matched setting."""
    with tempfile.TemporaryDirectory() as out:
        result = playmill.train(game, out=out, preset="none", final_episodes=0, quiet=True, **MATCHED | changes)
    return result.steps_per_second


def summary(values, form):
    low, middle, high = (form.format(value) for value in (min(values), statistics.median(values), max(values)))
    return f"{middle} ({low} to {high})"
