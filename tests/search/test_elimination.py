"""Successive elimination, on bandits with known means."""

import numpy as np

from playmill.search.elimination import successive_elimination


def eliminate(means, batch_size, step_budget, seed=0, own_noise=1.0, shared_noise=0.0):
    """Run it on arms whose rollouts take one step. The shared noise depends only on a rollout's seed."""

    def play(actions, seeds):
        draws = np.array([np.random.default_rng(each).normal(size=len(means) + 1) for each in seeds.tolist()])
        noise = own_noise * draws[np.arange(len(actions)), actions] + shared_noise * draws[:, -1]
        return np.array(means)[actions] + noise, len(actions)

    return successive_elimination(play, len(means), batch_size, step_budget, np.random.default_rng(seed))


def test_shared_luck_cancels_and_poor_actions_are_dropped_early():
    result = eliminate([0, -5, 0.3, 0.29], batch_size=64, step_budget=1500, shared_noise=1000)
    rollouts = [len(returns) for returns in result.returns]
    assert result.best in (2, 3)
    assert rollouts[1] == 64 // 4
    assert rollouts[result.best] > 100
    assert sum(rollouts) <= 1500 + 64 // 2


def test_the_first_action_stays_unless_another_is_shown_to_be_better():
    choices = [eliminate([0.0, 0.0], batch_size=32, step_budget=32, seed=seed).best for seed in range(200)]
    assert 0.02 < np.mean(choices) < 0.15
    assert eliminate([1.0, 1.0, 1.0], batch_size=32, step_budget=999, own_noise=0).best == 0
