"""Cartpole against Gymnasium's CartPole-v1, and its preset."""

import math

import gymnasium
import numpy as np
import pytest

import playmill
from playmill.envs import GameEnv
from playmill.games.cartpole.trigonometry import sine_and_cosine


def push_left(observation):
    return 0


def balance(observation):
    position, velocity, angle, spin = observation
    return int(angle + 0.3 * spin + 0.02 * position + 0.06 * velocity > 0)


def run_off_the_track(observation):
    """Hold the pole at a slant, so that the cart keeps accelerating."""
    _, _, angle, spin = observation
    return int(angle - 0.05 + 0.3 * spin > 0)


@pytest.mark.parametrize(
    ("choose_action", "has_ended_as_expected"),
    [
        (push_left, lambda observation, truncated: observation[2] > math.radians(12)),
        (run_off_the_track, lambda observation, truncated: observation[0] > 2.4),
        (balance, lambda observation, truncated: truncated),
    ],
    ids=["pole falls", "cart leaves", "truncated"],
)
def test_an_episode_equals_gymnasiums(choose_action, has_ended_as_expected):
    env = GameEnv("cartpole")
    reference = gymnasium.make("CartPole-v1")
    reference.reset(seed=0)
    observation, _ = env.reset(seed=0)
    assert np.abs(observation).max() <= 0.05

    terminated = truncated = False
    while not (terminated or truncated):
        # The pole is unstable, so a difference in a last digit would grow unless each step starts from the same state.
        reference.unwrapped.state = observation.astype(np.float64)
        action = choose_action(observation)
        expected_observation, *expected_results, _ = reference.step(action)
        observation, reward, terminated, truncated, _ = env.step(action)
        np.testing.assert_allclose(observation, expected_observation, rtol=3e-7, atol=3e-8)
        assert [reward, terminated, truncated] == expected_results
    assert has_ended_as_expected(observation, truncated)


def test_the_fitted_sine_and_cosine_are_right_to_eleven_digits():
    for angle in [*np.linspace(-0.25, 0.25, 1001), *np.linspace(-10, 10, 101)]:
        assert sine_and_cosine(angle) == pytest.approx((math.sin(angle), math.cos(angle)), rel=1e-11)


def test_the_scripted_agent_always_lasts():
    assert playmill.evaluate("cartpole@scripted", episodes=100).length.mean == 500


def test_the_preset_solves_it(tmp_path):
    assert playmill.train("cartpole", out=tmp_path, threads=2, quiet=True).evaluation.episode_return.low >= 475
    assert playmill.evaluate(tmp_path, episodes=100, sample=True).episode_return.mean >= 475
