"""Sampling actions from a network's outputs under masks."""

import numpy as np
import pytest
from scipy import special, stats

from playmill.backends.sampler import ActionSampler
from playmill.nn.action_scale import default_action_scale
from support import probe, started, trainer_for
from support.games import everything


def test_samples_follow_the_masked_softmax_and_the_gaussian():
    envs = started(everything(), 30_000)
    outputs = np.tile(np.random.default_rng(0).normal(size=49).astype(np.float32), (30_000, 1))
    scale = default_action_scale(envs.game.action_layout)
    sampler = ActionSampler(envs, np.log(np.float32([0.3, 0.3, 2.0])), scale, greedy=False)
    sampler.sample(outputs)

    legal = envs.masks[0, :37]
    counts = np.bincount(envs.actions[:, 0], minlength=37)
    assert not counts[~legal].any()
    assert stats.chisquare(counts[legal], 30_000 * special.softmax(np.float64(outputs[0, :37][legal]))).pvalue > 1e-3

    used, raw = envs.masks[:, 43], sampler.state.actions[:, 4]
    assert stats.kstest(raw[used], stats.norm(outputs[0, 43], 0.3).cdf).pvalue > 1e-3
    np.testing.assert_allclose(envs.real_actions[:, 4], 1 + 2 * np.tanh(raw), atol=1e-6)
    assert np.array_equal(envs.real_actions[:, 7], sampler.state.actions[:, 7])  # unbounded, so not squashed


@pytest.mark.parametrize("greedy", [True, False])
def test_masks_hold_even_against_huge_logits(greedy):
    envs = started(everything(), 500)
    sampler = ActionSampler(envs, np.zeros(3, np.float32), default_action_scale(envs.game.action_layout), greedy)
    rng = np.random.default_rng(0)
    for _ in range(10):
        sampler.sample(rng.normal(0, 1e30, (500, 49)).astype(np.float32))
        for index, slot in enumerate(envs.game.action_layout.slots):
            if slot.real_index < 0:
                assert envs.masks[np.arange(500), slot.start + envs.actions[:, index]].all()
        envs.step()


def test_later_parts_are_masked_by_earlier_ones():
    trainer = trainer_for(probe("verbs"), num_envs=512)
    trainer.learner.collect()
    samples, log_probs = trainer.rollout.actions, trainer.rollout.log_probs
    verbs, cards, angles = samples[:, 0], samples[:, 1:5].sum(axis=1), samples[:, 5]
    assert set(cards[verbs == 1]) == {1, 2}
    assert not cards[verbs != 1].any()
    assert np.array_equal(angles != 0, verbs == 2)
    assert log_probs[verbs == 0] == pytest.approx(np.log(1 / 3), abs=0.03)  # the ignored parts add nothing
