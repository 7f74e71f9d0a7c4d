import math

import gymnasium
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import playmill
from playmill import kit
from playmill.games.cartpole.rules import sine_and_cosine
from support import build, started


@pytest.mark.parametrize("player", ["choose_randomly", "choose_by_script"])
def test_it_equals_gymnasium_from_the_same_state(player):
    envs, env = started(build("cartpole"), 1), gymnasium.make("CartPole-v1")
    outcomes, ended = set(), True
    for _ in range(1500):
        state = envs.states[0]
        if ended:
            env.reset(seed=0)
            assert np.abs(envs.buffers.observations).max() <= 0.05
        # Set afresh at each step: the pole is unstable, so one last digit of a sine would grow without end.
        env.unwrapped.state = np.array([state.position, state.velocity, state.angle, state.spin])
        getattr(envs, player)()
        observation, reward, terminated, truncated, _ = env.step(int(envs.buffers.actions[0, 0]))
        envs.step()

        ending, ended = envs.buffers.outcomes[0], terminated or truncated
        outcomes.add(ending)
        ours = envs.games.final_observations if ended else envs.buffers.observations
        np.testing.assert_array_max_ulp(ours[0], observation, maxulp=1)
        assert (envs.games.rewards[0], ending == kit.FAILURE, ending == kit.CUTOFF) == (reward, terminated, truncated)
    assert outcomes == {kit.ONGOING, kit.CUTOFF if player == "choose_by_script" else kit.FAILURE}


@given(st.floats(-0.25, 0.25) | st.floats(-10, 10))
def test_its_sine_and_cosine_are_right(angle):
    assert sine_and_cosine(angle) == pytest.approx((math.sin(angle), math.cos(angle)), rel=1e-11)


def test_the_preset_solves_it(tmp_path):
    assert playmill.train("cartpole", out=tmp_path, threads=2, quiet=True).evaluation.episode_return.low >= 475
    assert playmill.evaluate(tmp_path, episodes=100, sample=True).episode_return.mean >= 475
