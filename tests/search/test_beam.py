"""Beam search, with a policy that plays at random."""

import pytest

import playmill
from playmill import BeamSearch, InputError, kit
from support import build, started
from support.locks import lock

EPISODE_SEED = 3
BUDGET = 50_000


@pytest.fixture(scope="module")
def uniform(tmp_path_factory):
    settings = {"total_timesteps": 64, "num_envs": 8, "num_steps": 8, "hidden": [8], "final_episodes": 0}
    policy = playmill.train(lock(), out=tmp_path_factory.mktemp("beam") / "run", quiet=True, **settings).policy
    for weights in policy._model.weights.values():
        weights[:] = 0
    return policy


def test_clones_of_the_survivors_open_a_lock_that_the_policy_never_would(uniform):
    search = BeamSearch(lock(), uniform)
    search.reset(EPISODE_SEED)
    trajectory = search.find(steps=BUDGET)
    envs = started(lock(), 1)
    envs.reset([EPISODE_SEED])
    for action in trajectory.actions:
        envs.step(action)
    assert (envs.outcomes[0], trajectory.length) == (kit.SUCCESS, len(trajectory.actions))
    assert search.find(steps=BUDGET).actions.tolist() == trajectory.actions.tolist()
    assert search.find(seed=1, steps=BUDGET).actions.tolist() != trajectory.actions.tolist()


def test_it_gives_up_when_its_budget_is_spent_or_every_copy_has_lost(uniform):
    assert BeamSearch(lock(), uniform).find(steps=128 * 5) is None
    assert BeamSearch(lock(), uniform, width=2).find() is None


@pytest.mark.parametrize(("game", "message"), [("connect4", "one player"), ("cartpole", "observ")])
def test_it_refuses_a_game_that_it_cannot_search(uniform, game, message):
    with pytest.raises(InputError, match=message):
        BeamSearch(build(game), uniform)
