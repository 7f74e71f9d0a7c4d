"""Relative values and exploring starts, on a game of many attempts at a rare success."""

import numpy as np
import pytest

import playmill
from playmill import InputError
from playmill.runs.checkpoint import read_checkpoint
from support import metric_rows, trainer_for
from support.attempts import BEST_RETURN, LAST_STEP_PRICE, attempts

SETTINGS = {"auto_settings": False, "num_envs": 256, "num_steps": 16, "hidden": [16], "learning_rate": 3e-3}
SETTINGS |= {"update_epochs": 1, "final_episodes": 0, "threads": 1, "quiet": True}
BOTH = {"relative_values": True, "exploring_starts": 0.25}


@pytest.mark.slow
def test_the_best_attempt_is_learned_where_a_discount_would_prefer_the_cheap_one(tmp_path):
    settings = SETTINGS | {"total_timesteps": 1_500_000, "gamma": 0.9}
    discounted = playmill.train(attempts(), out=tmp_path / "discounted", **settings).policy
    relative = playmill.train(attempts(), out=tmp_path / "relative", **settings, **BOTH).policy
    assert [policy.act([0.0])["attempt"] for policy in (discounted, relative)] == [0, 1]
    assert relative.value([0.0]) == pytest.approx(BEST_RETURN, rel=0.2)
    assert relative.value([1.0]) == pytest.approx(-LAST_STEP_PRICE, abs=-0.2 * BEST_RETURN)


def test_only_the_last_envs_begin_each_rollout_in_an_exploring_state():
    trainer = trainer_for(attempts(), num_envs=400, exploring_starts=0.25)
    first_steps = []
    for _ in range(2):
        trainer.iterate()
        first_steps.append(trainer.rollout.rewards[:400] == -LAST_STEP_PRICE)
    assert np.mean(first_steps, where=np.arange(400) < 300) < 0.03
    assert np.mean(first_steps, where=np.arange(400) >= 300) == pytest.approx(0.5, abs=0.12)
    assert (first_steps[0][300:] != first_steps[1][300:]).any()


def test_exploring_episodes_are_not_in_the_metrics(tmp_path):
    playmill.train(attempts(), out=tmp_path, total_timesteps=200_000, **SETTINGS, **BOTH)
    assert metric_rows(tmp_path)[-1]["episode/length"] > 30  # half of the exploring ones last one step


def test_a_resumed_run_is_the_same_as_an_unbroken_one(tmp_path):
    settings = SETTINGS | BOTH | {"anneal_lr": False}
    playmill.train(attempts(), out=tmp_path / "whole", total_timesteps=32_768, **settings)
    playmill.train(attempts(), out=tmp_path / "halves", total_timesteps=16_384, **settings)
    playmill.resume(tmp_path / "halves", on=attempts(), total_timesteps=32_768, quiet=True)
    whole, halves = (read_checkpoint(tmp_path / run / "checkpoints/latest.safetensors") for run in ("whole", "halves"))
    assert whole.model.digest() == halves.model.digest()
    assert whole.model.value_offset == halves.model.value_offset < 0


@pytest.mark.parametrize(
    ("game", "settings", "message"),
    [
        ("cartpole", {"exploring_starts": 0.5}, "needs a compiled game with the rule `exploring_reset`"),
        ("gym:CartPole-v1", {"exploring_starts": 0.5}, "needs a compiled game with the rule `exploring_reset`"),
        ("poker", {"relative_values": True}, "for a game with one player"),
    ],
)
def test_a_game_that_does_not_fit_is_refused(tmp_path, game, settings, message):
    with pytest.raises(InputError, match=message):
        playmill.train(game, out=tmp_path, quiet=True, **settings)
