"""The fused learner's outputs, losses, gradients and optimiser steps, checked against the torch learner's autograd."""

import dataclasses

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from playmill import kit
from playmill.backends.fused.learner import FusedLearner
from playmill.backends.fused.matmul import BLOCK_SHAPES, native_block_shape
from playmill.backends.fused.network import FusedMLP
from playmill.backends.learner import Objective
from playmill.backends.torch.inference import TorchPredictor
from playmill.backends.torch.learner import TorchLearner
from support import build, probe, trainer_for
from support.games import everything

NUM_ENVS = 67  # a tile and a bit
NUM_STEPS = 5
NUM_ROWS = NUM_ENVS * NUM_STEPS
ALL_ROWS = np.arange(NUM_ROWS)
OBJECTIVE = Objective(clip_coef=0.2, clip_coef_vf=None, vf_coef=0.7, ent_coef=0.05)

# The quick tests use this CPU's block shape, and the slow ones those of all other CPUs.
every_block = pytest.mark.parametrize(
    "block",
    [
        name if shape == native_block_shape() else pytest.param(name, marks=pytest.mark.slow)
        for name, shape in BLOCK_SHAPES.items()
    ],
)


class Learners:
    """Both learners on one rollout, with noise added to the weights that collected it, so that some ratios clip."""

    def __init__(self, game, block=None, noise=0.1, arithmetic="float32", **settings):
        trainer = trainer_for(game, num_envs=NUM_ENVS, num_steps=NUM_STEPS, precision="float32", **settings)
        trainer.iterate()
        self.model = trainer.current_model()
        self.rollout = trainer.rollout
        self.block = BLOCK_SHAPES.get(block)

        rng = np.random.default_rng(0)
        for array in self.model.weights.values():
            array += rng.normal(0, noise / np.sqrt(max(array.shape[-1], 1)), array.shape).astype(np.float32)
        self.rollout.advantages[:] = rng.normal(size=NUM_ROWS)

        self.fused = FusedLearner(self.model, trainer.envs, self.rollout, block=self.block, arithmetic=arithmetic)
        self.torch = TorchLearner(self.model, trainer.envs, self.rollout)
        self.torch.prepare_update(gamma=0.99, gae_lambda=0.95)
        self.both = (self.fused, self.torch)

    def assert_agree(self, rows=ALL_ROWS, objective=OBJECTIVE):
        """Assert that the outputs, losses and gradients are equal up to rounding, and return the losses."""
        outputs, _ = FusedMLP(self.model, 1, self.block).predict(self.rollout.observations)
        expected_outputs, _ = TorchPredictor(self.model, 1).predict(self.rollout.observations)
        assert_close(
            {"outputs": outputs, "values": self.fused.rollout_values()},
            {"outputs": expected_outputs, "values": self.torch.rollout_values()},
        )

        losses, norm = self.fused.backward(rows, objective)
        expected_losses, expected_norm = self.torch.backward(rows, objective)
        expected = [float(value) for value in (*expected_losses, expected_norm)]
        assert [*losses, norm] == pytest.approx(expected, rel=2e-4, abs=2e-6)
        assert_close(self.fused.gradients(), self.torch.gradients())
        return losses


def assert_close(actual, expected, tolerance=2e-4):
    """Compare named tensors, with a tolerance that is relative to each tensor's largest entry."""
    assert actual.keys() == expected.keys()
    largest = max(np.abs(array).max(initial=0) for array in expected.values())
    for name, array in expected.items():
        scale = max(np.abs(array).max(initial=0), 0.01 * largest)  # a lone sum can cancel to less than its rounding
        np.testing.assert_allclose(actual[name], array, rtol=0, atol=tolerance * scale + 1e-9, err_msg=name)


@every_block
@pytest.mark.parametrize("activation", ["tanh", "relu", "silu"])
@pytest.mark.parametrize("sharing", ["none", "all"])
def test_every_block_shape_activation_and_sharing(block, activation, sharing):
    learners = Learners(everything(), block, hidden=(83, 17, 35), activation=activation, sharing=sharing, threads=2)
    losses = learners.assert_agree(ALL_ROWS[3:-1], OBJECTIVE._replace(clip_coef_vf=0.05))
    assert 0 < losses.clip_fraction < 1
    assert all(np.abs(grad).max() > 0 for grad in learners.fused.gradients().values())


@every_block
@pytest.mark.parametrize("name", ["bandit", "haystack", "aim", "verbs", pytest.param("poe2", marks=pytest.mark.slow)])
def test_every_kind_of_action_part(name, block):
    game = build(name) if name == "poe2" else probe(name)
    Learners(game, block, noise=0.5, hidden=(13,)).assert_agree()


def test_the_imitation_loss():
    losses = Learners(everything(), hidden=(13,)).assert_agree(objective=OBJECTIVE._replace(is_imitation=True))
    assert losses.clip_fraction == 0


def test_pca_beside_other_kinds_of_field():
    Learners(everything(), hidden=(13,), pca=2).assert_agree()


@every_block
@pytest.mark.parametrize("hidden", [(), (150, 9)])
def test_skipping_the_zeros_of_wide_inputs_changes_no_bit(block, hidden):
    width = 700
    game = everything()
    game = dataclasses.replace(game, observation={**game.observation, "wide": kit.Vector(width, normalize=False)})
    learners = Learners(game, block, hidden=hidden)
    rng = np.random.default_rng(0)
    densities = np.repeat([0.02, 0.5, 0.0, 0.05, 0.01], NUM_ENVS)[:, None]  # by step, so that some tiles are dense
    values = rng.normal(size=(NUM_ROWS, width))
    learners.rollout.observations[:, -width:] = values * (rng.random(values.shape) < densities)
    sparse = learners.fused._network.packed.sparse

    learners.assert_agree()
    assert sparse.is_active.all()
    sparse_grads = learners.fused.gradients()

    sparse.row_matmul = 0
    learners.fused.backward(ALL_ROWS, OBJECTIVE)
    assert not sparse.is_active.any()
    np.testing.assert_equal(learners.fused.gradients(), sparse_grads)


widths = st.lists(st.integers(1, 70), max_size=4).map(tuple)


@pytest.mark.slow
@given(widths, widths, st.integers(1, NUM_ROWS), st.sampled_from(list(BLOCK_SHAPES)), st.integers(1, 3))
def test_any_depth_width_and_minibatch_size(hidden, value_hidden, size, block, threads):
    learners = Learners(everything(), block, hidden=hidden, value_hidden=value_hidden, threads=threads)
    learners.assert_agree(np.random.default_rng(size).permutation(NUM_ROWS)[:size])


@every_block
@pytest.mark.parametrize(("sharing", "size"), [("none", 331), ("all", 64), ("all", 1)])
@pytest.mark.parametrize(("arithmetic", "tolerance"), [("bfloat16", 0.05), ("int16", 0.005)])
def test_gradients_in_16_bits_differ_by_rounding_alone(block, sharing, size, arithmetic, tolerance):
    hidden = (130, 50, 17, 64, 97)
    learners = Learners(everything(), block, arithmetic=arithmetic, hidden=hidden, sharing=sharing, threads=2)
    fused, torch = learners.both
    objective = OBJECTIVE._replace(clip_coef=100.0)  # rounding could put a sample on the other side of the clip
    for _ in range(2):  # the second time checks that the copies of the weights follow a step
        fused.backward(ALL_ROWS[:size], objective)
        torch.backward(ALL_ROWS[:size], objective)
        assert_close(fused.gradients(), torch.gradients(), tolerance)
        with pytest.raises(AssertionError):  # or else 16 bits were not used at all
            assert_close(fused.gradients(), torch.gradients(), tolerance=2e-5)
        fused.step(learning_rate=3e-3, max_grad_norm=0.5, weight_decay=0.0)
        torch.set_weights(fused.weights())


@every_block
def test_the_largest_sums_of_int16_do_not_overflow(block):
    fused, torch = Learners(everything(), block, arithmetic="int16", hidden=(512, 64)).both
    weights = fused.weights()
    weights["value.0.bias"][:] = 1e6  # so that every input of the next layer is 1
    for weight in (0, 1e-4, -1e-4):
        weights["value.1.weight"][:] = weight
        fused.set_weights(weights)
        torch.set_weights(weights)
        np.testing.assert_allclose(fused.rollout_values(), torch.rollout_values(), atol=1e-5)


@pytest.mark.parametrize("name", ["policy.0.weight", "value.1.weight", "value.head.weight"])
def test_rounding_to_int16_does_not_hide_nan(name):
    fused = Learners(everything(), arithmetic="int16", hidden=(64, 64)).fused
    weights = fused.weights()
    weights[name][0, 0] = np.nan
    fused.set_weights(weights)
    _, norm = fused.backward(ALL_ROWS, OBJECTIVE)
    assert np.isnan(norm)


def test_the_optimisers_take_the_same_steps():
    fused, torch = Learners(everything(), hidden=(19, 7)).both
    start = fused.weights()
    for step, max_grad_norm in enumerate([0.01, 100.0, 0.01, 0.5]):
        for learner in (fused, torch):
            learner.backward(np.arange(step, NUM_ROWS, 4), OBJECTIVE)
            learner.step(3e-3, max_grad_norm, weight_decay=0.3)

    def changes(learner):
        return {name: array - start[name] for name, array in learner.weights().items()}

    assert_close(changes(fused), changes(torch), tolerance=2e-3)
    state = fused.adam_state()
    expected = torch.adam_state()
    assert state.step_count == expected.step_count == 4
    assert_close(state.exp_avg, expected.exp_avg)
    assert_close(state.exp_avg_sq, expected.exp_avg_sq)


def test_masked_options_add_exactly_nothing_among_thousands():
    learners = Learners(probe("haystack"), noise=300.0, hidden=(8,))
    masks = learners.rollout.masks
    ever_legal = masks.any(axis=0)
    assert ever_legal.sum() == 3
    for learner in learners.both:
        losses, norm = learner.backward(ALL_ROWS, OBJECTIVE)
        assert np.isfinite([*losses, norm]).all()
        assert not learner.gradients()["policy.head.weight"][~ever_legal].any()

        rows_with_one_option = np.flatnonzero(masks.sum(axis=1) == 1)
        losses, _ = learner.backward(rows_with_one_option, OBJECTIVE)
        assert (losses.entropy, losses.approx_kl) == (0, 0)
        assert not learner.gradients()["policy.head.weight"].any()
