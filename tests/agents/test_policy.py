"""Sampling, encoding, and the policy that `playmill.load` returns."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import playmill
from playmill import InputError, kit
from playmill.agents.policy import Policy
from playmill.agents.policy_agent import PolicyAgent
from playmill.backends.sampler import ActionSampler
from playmill.evaluation.evaluate import evaluate_agent
from playmill.jit.bundle import Bundle
from playmill.jit.jobs import STATUS_OK, Job
from playmill.kit.observations import ObservationLayout
from playmill.nn.action_scale import default_action_scale
from playmill.nn.preprocessor import InputTransform, Preprocessor, StatisticsUpdater, encode
from support import probe, spec_of, started, trainer_for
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


@given(st.lists(st.integers(1, 5000), min_size=1, max_size=4))
def test_running_statistics_equal_those_of_all_the_data(sizes):
    rng = np.random.default_rng(0)
    pieces = [rng.normal(1000 + index, 0.1, (size, 3)).astype(np.float32) for index, size in enumerate(sizes)]
    encoder = Preprocessor(ObservationLayout({"x": kit.Vector(3)}), normalize=True)
    for piece in pieces:
        StatisticsUpdater(encoder, threads=2).add(piece)
    whole = np.concatenate(pieces).astype(np.float64)
    np.testing.assert_allclose([encoder.mean, encoder.variance], [whole.mean(axis=0), whole.var(axis=0)], rtol=1e-7)


class Encoded(Bundle):
    encoding: InputTransform
    observation: np.ndarray
    inputs: np.ndarray


def encode_one(work, task, worker):
    encode(work.encoding, work.observation, work.inputs)
    return STATUS_OK


def test_numbers_are_clipped_pixels_scaled_and_flags_left_alone():
    fields = {"x": kit.Vector(2), "flag": kit.Vector(1, normalize=False), "pixel": kit.Grid(1, 1, 1, high=255)}
    encoder = Preprocessor(ObservationLayout(fields), normalize=True)
    StatisticsUpdater(encoder, threads=1).add(np.float32([[1, 1, 5, 0], [3, 3, 7, 9]]))
    work = Encoded(
        encoding=encoder.transform, observation=np.float32([4, -500, 77, 51]), inputs=np.ones(16, np.float32)
    )
    Job(encode_one, work, 1).run(1)
    assert work.inputs == pytest.approx([2, -10, 77, 0.2] + [0] * 12)


def test_first_weights_are_orthogonal_with_the_usual_gains():
    weights = trainer_for(probe("verbs"), hidden=(32, 32)).model.weights
    for name, gain in (("policy.1", 2**0.5), ("value.1", 2**0.5), ("policy.head", 0.01), ("value.head", 1)):
        matrix = weights[f"{name}.weight"] / gain
        np.testing.assert_allclose(matrix @ matrix.T, np.eye(len(matrix)), atol=1e-5)


@pytest.fixture(scope="module")
def played():
    trainer = trainer_for(everything(), learning_rate=0.01)
    trainer.iterate()
    envs = started(everything(), 100)
    PolicyAgent(trainer.current_model()).bind(envs)()
    return Policy(trainer.model), envs


def test_a_loaded_policy_acts_as_evaluation_does(played):
    policy, envs = played
    observations, masks = envs.observations, envs.masks
    expected = envs.actions.view(envs.game.action_layout.dtype)[:, 0]
    fields = {block.name: observations[7, part].reshape(block.shape) for block, part in envs.game.observation_layout}
    together, alone = policy.act(observations, masks), policy.act(fields, masks[7])
    for name in envs.game.action:
        np.testing.assert_allclose(together[name], expected[name], atol=1e-6)
        np.testing.assert_array_equal(alone[name], together[name][7])


def test_a_loaded_policy_samples_within_dependent_masks(played):
    policy, envs = played

    def mask(action):
        legal = np.ones((100, 49), bool)
        legal[:, 45:48] = np.arange(3) == action["big"][:, None] % 3
        return legal

    action = policy.act(envs.observations, mask, rng=np.random.default_rng(0))
    assert len(set(action["big"])) > 10
    assert np.array_equal(action["small"], action["big"] % 3)


def test_a_loaded_policy_states_the_sizes_it_expects(played):
    policy, envs = played
    observation = envs.observations[0]
    for arguments, message in [
        ((observation, [True] * 3), "49 entries"),
        ((observation, [False] * 49), "'big' allows nothing"),
        ((observation[:4],), f"{len(observation)} numbers"),
        ((observation * np.nan,), r"numbers\[0\] is nan"),
        (({"numbers": [1]},), "needs these fields"),
    ]:
        with pytest.raises(InputError, match=message):
            policy.act(*arguments)


def test_normalisation_travels_with_the_policy(tmp_path):
    result = playmill.train("probes", game_settings={"probe": "offset"}, out=tmp_path, quiet=True)
    assert result.evaluation.episode_return.mean == 1  # in raw units
    script = "import playmill, sys; print(playmill.load(sys.argv[1]).act([[1000.0], [1000.1], [1000.2]])['answer'])"
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True) == "[0 1 2]\n"

    model = playmill.load(tmp_path)._model
    before = (model.preprocessor.count, model.preprocessor.mean.copy())
    evaluate_agent(spec_of(probe("offset")), PolicyAgent(model), 100, 0)
    np.testing.assert_equal((model.preprocessor.count, model.preprocessor.mean), before)
