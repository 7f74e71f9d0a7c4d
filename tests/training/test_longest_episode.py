"""A policy remembers how long the episodes of its training were."""

import gymnasium
import pytest

import playmill
from playmill.runs.checkpoint import read_checkpoint


class Corridor(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, length):
        self.length = length

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return 0, {}

    def step(self, action):
        self.steps += 1
        return 0, 0.0, self.steps == self.length, False, {}


@pytest.mark.parametrize(("length", "least", "most"), [(3, 3, 11), (37, 37, 45), (1000, 0, 0)])
def test_the_longest_finished_episode_is_stored_to_within_a_rollout(tmp_path, length, least, most):
    settings = {"num_envs": 2, "num_steps": 8, "total_timesteps": 200, "final_episodes": 0, "workers": 0}
    playmill.train(Corridor, out=tmp_path, game_settings={"length": length}, quiet=True, **settings)
    model = read_checkpoint(tmp_path / "checkpoints" / "latest.safetensors").model
    assert least <= model.longest_episode <= most
