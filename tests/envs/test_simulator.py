"""Snapshots. That every game goes on alike from one is tested in tests/games/test_conformance.py."""

import numpy as np
import pytest

from support import build, started


@pytest.fixture
def envs():
    envs = started(build("cartpole"), 8)
    envs.resize_agent_memory(1)
    envs.agent_memory[:, 0] = np.arange(8)
    return envs


def test_a_snapshot_is_a_copy_that_leads_to_the_same_future(envs):
    snapshot = envs.snapshot()
    envs.play_randomly(50)
    future = envs.snapshot()
    envs.restore(snapshot)
    assert not envs.episode_lengths.any()
    envs.play_randomly(50)
    np.testing.assert_equal(envs.snapshot(), future)


def test_a_snapshot_of_one_env_is_copied_into_all(envs):
    observation = envs.observations[3].copy()
    envs.restore(envs.snapshot(3))
    assert (envs.observations == observation).all()
    assert (envs.agent_memory == 3).all()


def test_kept_envs_move_into_the_gaps_with_their_memory(envs):
    observations = envs.observations.copy()
    old_indices = envs.keep(np.array([1, 5, 7]))
    assert old_indices.tolist() == envs.agent_memory[:3, 0].tolist() == [5, 1, 7]
    assert np.array_equal(envs.observations, observations[old_indices])


def test_a_simulator_cannot_grow_beyond_its_arrays(envs):
    with pytest.raises(ValueError, match="8 envs cannot be resized to 9"):
        envs.resize(9)


def test_a_reset_of_some_envs_leaves_the_others_alone(envs):
    envs.play_randomly(2)
    envs.reset(indices=np.array([1, 2]))
    assert envs.episode_lengths.tolist() == [2, 0, 0, 2, 2, 2, 2, 2]
    assert envs.agent_memory[:, 0].tolist() == [0, 0, 0, 3, 4, 5, 6, 7]
