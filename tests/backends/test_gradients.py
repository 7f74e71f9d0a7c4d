"""The fused learner against autograd."""

import dataclasses
import itertools

import numpy as np
import pytest
import torch as pytorch
from hypothesis import given
from hypothesis import strategies as st

from playmill import kit
from playmill.backends.fused.learner import FusedLearner
from playmill.backends.fused.matmul import BLOCK_SHAPES
from playmill.backends.learner import Objective
from playmill.backends.torch.learner import TorchLearner
from support import build, probe, trainer_for
from support.games import everything

OBJECTIVE = Objective(clip_coef=0.2, clip_coef_vf=None, vf_coef=0.7, ent_coef=0.05)


def twins(game, shape=None, drift=0.1, arithmetic="float32", **settings):
    """Both learners on one rollout, with weights that have moved since, so that clipping comes into play."""
    trainer = trainer_for(game, num_envs=67, num_steps=5, precision="float32", **settings)
    trainer.iterate()
    rng, model = np.random.default_rng(0), trainer.current_model()
    for array in model.weights.values():
        array += rng.normal(0, drift / np.sqrt(max(array.shape[-1], 1)), array.shape).astype(np.float32)
    trainer.rollout.advantages[:] = rng.normal(size=67 * 5)
    parts = (model, trainer.envs, trainer.rollout)
    (reference := TorchLearner(*parts)).prepare_update(0.99, 0.95)
    return FusedLearner(*parts, shape, arithmetic=arithmetic), reference, trainer.rollout


def assert_close(ours, reference, tolerance=2e-4):
    assert ours.keys() == reference.keys()
    largest = max(np.abs(array).max(initial=0) for array in reference.values())
    for name, array in reference.items():
        scale = max(np.abs(array).max(initial=0), 0.01 * largest)  # a lone sum can cancel to less than its rounding
        np.testing.assert_allclose(ours[name], array, rtol=0, atol=tolerance * scale + 1e-9, err_msg=name)


def assert_same_gradients(fused, torch, rollout, rows, objective=OBJECTIVE):
    with pytorch.no_grad():
        inputs = pytorch.from_numpy(rollout.observations)
        outputs = torch._network(torch._network.unpack(inputs, inputs[:, :0])).policy.numpy()
    assert_close(
        {"outputs": fused._network.predict(rollout.observations)[0], "values": fused.rollout_values()},
        {"outputs": outputs, "values": torch.rollout_values()},
    )
    (losses, norm), (reference, reference_norm) = (each.backward(rows, objective) for each in (fused, torch))
    assert (*losses, norm) == pytest.approx([*map(float, (*reference, reference_norm))], rel=2e-4, abs=2e-6)
    assert_close(fused.gradients(), torch.gradients())
    return losses


@pytest.mark.parametrize(
    ("shape", "activation", "sharing"),
    list(itertools.product(BLOCK_SHAPES, ["tanh", "relu", "silu"], ["none", "all"])),
)
def test_every_tile_shape_activation_and_architecture(shape, activation, sharing):
    settings = {"hidden": (83, 17, 35), "activation": activation, "sharing": sharing, "threads": 2}
    fused, torch, rollout = twins(everything(), BLOCK_SHAPES[shape], **settings)
    objective = OBJECTIVE._replace(clip_coef_vf=0.05)
    losses = assert_same_gradients(fused, torch, rollout, np.arange(3, 334), objective)
    assert 0 < losses.clip_fraction < 1
    assert all(np.abs(gradient).max() > 0 for gradient in fused.gradients().values())


@pytest.mark.parametrize("shape", BLOCK_SHAPES)
@pytest.mark.parametrize("name", ["bandit", "haystack", "aim", "verbs", "poe2"])
def test_every_kind_of_action_part(name, shape):
    game = build(name) if name == "poe2" else probe(name)
    assert_same_gradients(*twins(game, BLOCK_SHAPES[shape], drift=0.5, hidden=(13,)), np.arange(335))


def test_a_projection_beside_other_kinds_of_field():
    fused, torch, rollout = twins(everything(), hidden=(13,), pca=2)
    assert_same_gradients(fused, torch, rollout, np.arange(335))


@pytest.mark.parametrize("shape", BLOCK_SHAPES)
@pytest.mark.parametrize("hidden", [(), (150, 9)])
def test_skipping_the_zeros_of_wide_inputs_changes_nothing(shape, hidden):
    game = everything()
    game = dataclasses.replace(game, observation={**game.observation, "wide": kit.Vector(700, normalize=False)})
    fused, torch, rollout = twins(game, BLOCK_SHAPES[shape], hidden=hidden)
    rng, rows, sparse = np.random.default_rng(0), np.arange(335), fused._network.net.sparse
    shares = np.repeat([0.02, 0.5, 0.0, 0.05, 0.01], 67)[:, None]  # so some tiles are dense
    rollout.observations[:, -700:] = rng.normal(size=(335, 700)) * (rng.random((335, 700)) < shares)
    assert_same_gradients(fused, torch, rollout, rows)
    assert sparse.is_listed.all()
    skipping, sparse.picked_sum = fused.gradients(), 0
    fused.backward(rows, OBJECTIVE)
    assert not sparse.is_listed.any()
    np.testing.assert_equal(fused.gradients(), skipping)


widths = st.lists(st.integers(1, 70), max_size=4).map(tuple)


@given(widths, widths, st.integers(1, 335), st.sampled_from(list(BLOCK_SHAPES.values())), st.integers(1, 3))
def test_any_depth_width_and_minibatch(hidden, value_hidden, count, shape, threads):
    learners = twins(everything(), shape, hidden=hidden, value_hidden=value_hidden, threads=threads)
    assert_same_gradients(*learners, np.random.default_rng(count).permutation(335)[:count])


@pytest.mark.parametrize("shape", BLOCK_SHAPES)
@pytest.mark.parametrize(("sharing", "rows"), [("none", 331), ("all", 64), ("all", 1)])
@pytest.mark.parametrize(("arithmetic", "tolerance"), [("bfloat16", 0.05), ("int16", 0.005)])
def test_gradients_in_16_bits_differ_by_rounding_alone(shape, sharing, rows, arithmetic, tolerance):
    settings = {"hidden": (130, 50, 17, 64, 97), "sharing": sharing, "threads": 2}
    fused, torch, _ = twins(everything(), BLOCK_SHAPES[shape], arithmetic=arithmetic, **settings)
    objective = OBJECTIVE._replace(clip_coef=100.0)  # rounding could put a sample on the other side of the clip
    for _ in range(2):  # the second time, with the copies that follow a step
        for learner in (fused, torch):
            learner.backward(np.arange(rows), objective)
        assert_close(fused.gradients(), torch.gradients(), tolerance)
        with pytest.raises(AssertionError):
            assert_close(fused.gradients(), torch.gradients(), tolerance=2e-5)
        fused.step(3e-3, 0.5, weight_decay=0.0)
        torch.set_weights(fused.weights())


@pytest.mark.parametrize("shape", BLOCK_SHAPES)
@pytest.mark.parametrize("size", [0, 1e-4, -1e-4])
def test_the_largest_sums_of_int16_do_not_overflow(shape, size):
    fused, torch, _ = twins(everything(), BLOCK_SHAPES[shape], arithmetic="int16", hidden=(512, 64))
    weights = fused.weights()
    weights["value.0.bias"][:], weights["value.1.weight"][:] = 1e6, size
    for learner in (fused, torch):
        learner.set_weights(weights)
    np.testing.assert_allclose(fused.rollout_values(), torch.rollout_values(), atol=1e-5)


@pytest.mark.parametrize("name", ["policy.0.weight", "value.1.weight", "value.head.weight"])
def test_int16_hides_no_divergence(name):
    fused, _, _ = twins(everything(), arithmetic="int16", hidden=(64, 64))
    weights = fused.weights()
    weights[name][0, 0] = np.nan
    fused.set_weights(weights)
    assert np.isnan(fused.backward(np.arange(335), OBJECTIVE)[1])


def test_the_optimisers_take_the_same_steps():
    fused, torch, _ = twins(everything(), hidden=(19, 7))
    start = fused.weights()
    for step, max_grad_norm in enumerate([0.01, 100.0, 0.01, 0.5]):
        for learner in (fused, torch):
            learner.backward(np.arange(step, 335, 4), OBJECTIVE)
            learner.step(3e-3, max_grad_norm, weight_decay=0.3)
    moved = [{name: array - start[name] for name, array in each.weights().items()} for each in (fused, torch)]
    assert_close(*moved, tolerance=2e-3)
    ours, reference = dataclasses.astuple(fused.adam_state()), dataclasses.astuple(torch.adam_state())
    assert ours[0] == reference[0] == 4
    assert_close(ours[1], reference[1])
    assert_close(ours[2], reference[2])


def test_masked_options_add_exactly_nothing_among_thousands():
    fused, torch, rollout = twins(probe("haystack"), drift=300.0, hidden=(8,))
    ever_legal = rollout.masks.any(axis=0)
    assert ever_legal.sum() == 3
    for learner in (fused, torch):
        losses, norm = learner.backward(np.arange(335), OBJECTIVE)
        assert np.isfinite([*losses, norm]).all()
        assert not learner.gradients()["policy.head.weight"][~ever_legal].any()

        losses, _ = learner.backward(np.flatnonzero(rollout.masks.sum(axis=1) == 1), OBJECTIVE)
        assert (losses.entropy, losses.approx_kl) == (0, 0)
        assert not learner.gradients()["policy.head.weight"].any()
