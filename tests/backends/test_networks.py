"""Each part of a network has its defining property."""

import functools

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import playmill
from playmill import InputError, kit
from playmill.algorithms.minibatches import minibatches
from playmill.backends.auxiliary import auxiliary_targets
from playmill.backends.inference import make_predictor
from playmill.backends.learner import Objective
from playmill.backends.torch import devices, learner
from playmill.backends.torch.inference import TorchPredictor
from playmill.backends.torch.noise import NoiseContext, SeededDropout
from playmill.kit.actions import ActionLayout
from playmill.kit.observations import ObservationLayout
from playmill.nn.architecture import Architecture
from playmill.nn.model import Model
from playmill.nn.noise import NUM_NOISE_SEEDS
from playmill.nn.preprocessor import Preprocessor
from playmill.nn.running_statistics import StatisticsUpdater
from playmill.nn.settings import ARCHITECTURES
from support import build, probe, started, trainer_for
from support.games import EVERY_PART, everything
from support.networks import Tiny

OBJECTIVE = Objective(clip_coef=0.2, clip_coef_vf=0.3, vf_coef=0.5, ent_coef=0.01, aux_coef=0.1)


def random_network(field, pointers=(), **settings):
    """Return a function from a field's arrays to an untrained network's logits and value, as one vector.

    The normaliser has seen a different mean in each column, so a row's position would show if it were normalised alone.
    """
    layout = ObservationLayout({"it": field})
    architecture = Architecture(hidden=(16,), encoder_width=16, pointers=pointers, **settings)
    model = Model(layout, ActionLayout({"pick": kit.Choice(17)}), architecture, Preprocessor(layout, True), {})
    model.weights = model.graph.initial_weights(1.0, np.random.default_rng(0))
    observations = np.random.default_rng(0).normal(np.arange(layout.size), 2, (50, layout.size)).astype(np.float32)
    StatisticsUpdater(model.preprocessor, 1, model.fields.pooled).add(observations)
    predictor = make_predictor(model, 1)

    def outputs(*arrays):
        observation = np.concatenate([np.ravel(array) for array in arrays], dtype=np.float32)
        return np.append(*predictor.predict(observation[None]))

    return outputs


@pytest.mark.parametrize("encoder", ["attention", "pooling"])
def test_a_set_encoder_ignores_order_and_padding(encoder):
    outputs = random_network(kit.Set(16, 3), set_layers=2, set_encoder=encoder, fusion="attention")
    rng = np.random.default_rng(1)
    rows = rng.normal(20, 9, (16, 3))
    order = rng.permutation(16)
    for count in (0, 1, 5, 16):
        present = np.arange(16) < count
        with_garbage = np.where(present[:, None], rows, 1e30)
        np.testing.assert_allclose(outputs(with_garbage[order], present[order]), outputs(rows, present), atol=1e-5)
        assert count == 0 or abs(outputs(rows + 5, present) - outputs(rows, present)).max() > 1e-2


@pytest.mark.parametrize("encoder", ["attention", "pooling"])
def test_a_rows_ids_count_for_that_row_alone_and_only_if_it_is_present(encoder):
    outputs = random_network(kit.Set(16, 3, ids=2, vocabulary=9), ("pick=it",), set_layers=1, set_encoder=encoder)
    rng = np.random.default_rng(1)
    rows = np.ones((16, 3))
    ids = rng.integers(9, size=(16, 2))
    ids[:3] = [[1, 2], [2, 1], [1, 3]]
    order = rng.permutation(16)
    present = np.arange(16) < 9
    original = outputs(rows, present, ids)
    shuffled = outputs(rows, present[order], (ids * present[:, None])[order])
    np.testing.assert_allclose(shuffled, np.append(original[order], original[16:]), atol=1e-5)
    assert original[0] == pytest.approx(original[1], abs=1e-5)
    assert original[0] != pytest.approx(original[2], abs=3e-5)


@pytest.mark.parametrize("declared", [{"ids": 2}, {"vocabulary": 9}])
def test_a_sets_ids_and_their_vocabulary_go_together(declared):
    with pytest.raises(InputError, match="both `ids` and a `vocabulary`"):
        kit.Set(16, 3, **declared).blocks("it")


def test_a_pointer_heads_logit_follows_its_row():
    outputs = random_network(kit.Set(16, 3), ("pick=it",), set_layers=1)
    rng = np.random.default_rng(1)
    rows = rng.normal(20, 9, (16, 3))
    order = rng.permutation(16)
    present = np.arange(16) < 9
    original = outputs(rows, present)
    shuffled = outputs(rows[order], present[order])
    np.testing.assert_allclose(shuffled, np.append(original[order], original[16:]), atol=1e-5)
    assert original[9:16].max() < original[:9].min() - 20 < original[:9].max() - 20


@pytest.mark.parametrize("kind", ["attention", "convolution"])
def test_a_graph_encoder_ignores_numbering_and_depends_on_edges(kind):
    outputs = random_network(kit.Graph(7, 2, 12, 2, edge_types=3), graph_layers=2, graph=kind)
    rng = np.random.default_rng(1)
    nodes = rng.normal(9, 5, (7, 2))
    node_mask = np.arange(7) < 6
    edges = rng.normal(30, 9, (12, 2))
    edge_mask = np.arange(12) < 9
    ends = rng.integers(6, size=(12, 2))
    types = rng.integers(3, size=12)
    original = outputs(nodes, node_mask, edges, edge_mask, ends, types)

    node_order = rng.permutation(7)
    edge_order = rng.permutation(12)
    renumbered_ends = np.argsort(node_order)[ends]
    renumbered_ends[~edge_mask] = -5
    shuffled = [array[edge_order] for array in (edges, edge_mask, renumbered_ends, types)]
    np.testing.assert_allclose(outputs(nodes[node_order], node_mask[node_order], *shuffled), original, atol=1e-5)

    for changed in [
        (edges + 9, edge_mask, ends, types),
        (edges, edge_mask, ends[:, ::-1], types),
        (edges, edge_mask, ends, 2 - types),
    ]:
        assert abs(outputs(nodes, node_mask, *changed) - original).max() > 1e-3


@pytest.mark.parametrize(("row", "column"), [(0, 0), (1, 2), (2, 3)])
def test_a_centered_view_has_the_marker_in_its_middle_and_shows_the_edges(row, column):
    grid = np.float32([np.arange(12).reshape(3, 4), np.zeros((3, 4)), np.zeros((3, 4))])
    grid[1, row, column] = 1
    layout = ObservationLayout({"it": kit.Grid(2, 3, 4)})
    architecture = Architecture(hidden=(), center_channel=1)
    model = Model(layout, ActionLayout({"pick": kit.Choice(36)}), architecture, Preprocessor(layout, True), {})
    model.weights = model.graph.initial_weights(1.0, np.random.default_rng(0)) | {"policy.head.weight": np.eye(36)}
    view, _ = make_predictor(model, 1).predict(grid[:2].reshape(1, -1))

    grid[2, 0, :] = grid[2, :, 0] = 1
    np.testing.assert_equal(view.reshape(3, 3, 4), np.roll(grid, (1 - row, 2 - column), axis=(1, 2)))
    with pytest.raises(InputError, match="center-channel must be below 2"):
        random_network(kit.Grid(2, 3, 4), center_channel=2)


def test_the_residual_network_has_the_documented_shape():
    resnet = {name: value for name, value in ARCHITECTURES["resnet"].items() if name != "learning_rate"}
    layout = ObservationLayout({"it": kit.Vector(20, normalize=False)})
    model = Model(layout, ActionLayout({"pick": kit.Choice(3)}), Architecture(**resnet), Preprocessor(layout, True), {})
    model.weights = model.graph.initial_weights(1.0, np.random.default_rng(0))
    inputs = torch.randn(3, 20)

    def linear(name, x):
        return x @ torch.tensor(model.weights[f"policy.{name}.weight"]).T

    def layer(index, x):
        outputs = linear(index, x)
        return torch.nn.functional.silu(torch.layer_norm(outputs, outputs.shape[1:]))

    first_block = layer(1, layer(0, inputs)) + linear("skips.0", inputs)
    second_block = layer(3, layer(2, first_block)) + linear("skips.1", first_block)
    logits, _ = make_predictor(model, 1).predict(inputs.numpy())
    np.testing.assert_allclose(logits, linear("head", layer(4, second_block)), atol=1e-6)
    assert (resnet["hidden"], resnet["value_hidden"]) == ((512, 512, 384, 256, 256), (512, 384, 256))


def test_dropout_has_its_rate_repeats_by_seed_and_is_independent_between_layers():
    noise = NoiseContext()
    first = SeededDropout(0.3, noise, 1)
    second = SeededDropout(0.3, noise, 2)
    ones = torch.ones(4000, 50)
    assert first(ones) is ones
    noise.seeds = torch.randint(NUM_NOISE_SEEDS, (4000,), generator=torch.Generator().manual_seed(0))
    kept = first(ones)
    assert torch.equal(kept, first(ones))
    assert (kept == 0).float().mean(dim=0).tolist() == pytest.approx([0.3] * 50, abs=0.04)
    assert kept.mean().item() == pytest.approx(1, abs=0.02)
    assert (kept * second(ones)).mean().item() == pytest.approx(1, abs=0.02)


def test_weights_that_do_not_fit_are_refused_by_name():
    model = trainer_for(probe("recall"), layer_norm=True).current_model()
    del model.weights["policy.norms.0.bias"]
    with pytest.raises(InputError, match=r'do not fit the architecture: Missing key.*"policy.norms.0.bias"'):
        TorchPredictor(model, 1)


def prepared(game=None, module=None, **settings):
    """Return a trainer that has collected its second rollout, in which episodes from the first go on."""
    trainer = trainer_for(
        game or everything(),
        module,
        **{"num_envs": 12, "num_steps": 7, "update_epochs": 1, "num_minibatches": 2, **settings},
    )
    trainer.iterate()
    trainer.ppo.collect()
    trainer.ppo.compute_advantages(trainer.progress)
    return trainer


def one_minibatch(trainer):
    span = trainer.config.memory_span if trainer.config.memory != "none" else None
    return next(minibatches(trainer.rollout, 1, span, np.random.default_rng(0)))


@pytest.mark.parametrize(
    ("module", "settings"),
    [
        (None, EVERY_PART),
        (None, EVERY_PART | {"memory": "gru", "sharing": "all", "graph": "convolution", "fusion": "concatenation"}),
        (None, {"dropout": 0.5, "frames": 4}),
        (None, {"dropout": 0.5, "hidden": (64, 64), "memory": "gru", "convolution": (8, 8), "precision": "bfloat16"}),
        (None, EVERY_PART | {"learner": "torch"}),
        (Tiny, {"architecture": "own:Tiny", "memory": "gru"}),
    ],
    ids=["all", "all shared", "frames", "16 bits", "torch", "own"],
)
def test_the_ratio_starts_at_one_while_dropout_acts(module, settings):
    trainer = prepared(module=module, **settings)
    rows = one_minibatch(trainer)

    def fraction_of_ratios_off_one():
        losses, _ = trainer.learner.backward(rows, OBJECTIVE._replace(clip_coef=1e-4))
        return float(losses.clip_fraction)

    assert fraction_of_ratios_off_one() == 0
    seeds = (trainer.learner._trace if trainer.config.learner_name == "fused" else trainer.learner._storage).noise_seeds
    seeds += 1
    assert fraction_of_ratios_off_one() > 0.5


def test_every_part_gets_a_gradient_that_accumulation_does_not_change():
    trainer = prepared(learner="torch", **EVERY_PART)
    rows = one_minibatch(trainer)
    trainer.learner.backward(rows, OBJECTIVE)
    whole = trainer.learner.gradients()
    assert [name for name, gradient in whole.items() if not gradient.any()] == []
    trainer.learner._options = trainer.learner._options._replace(accumulation=5)
    trainer.learner.backward(rows, OBJECTIVE)
    for name, gradient in trainer.learner.gradients().items():
        np.testing.assert_allclose(gradient, whole[name], atol=1e-4 * abs(whole[name]).max() + 1e-8, err_msg=name)


@pytest.mark.parametrize("learner", ["fused", "torch"])
def test_memory_is_that_of_playing_each_episode_from_its_start(learner):
    """This holds across rollouts and episode ends, and for the value after a truncation."""
    settings = {"memory": "lstm", "memory_size": 8, "frames": 3, "learning_rate": 0.0, "norm_obs": False}
    trainer = trainer_for(everything(), num_envs=9, num_steps=5, learner=learner, **settings)
    rollout = trainer.rollout
    predictor = make_predictor(trainer.current_model(), 1)
    memory = np.zeros((9, trainer.model.memory_size), np.float32)
    num_truncated = 0
    for _ in range(3):
        trainer.ppo.collect()
        for rows in np.arange(45).reshape(5, 9):
            _, values = predictor.predict(rollout.observations[rows], memory=memory)
            np.testing.assert_allclose(values, rollout.values[rows], atol=1e-5)
            truncated = rollout.outcomes[rows] == kit.CUTOFF
            if truncated.any():
                num_truncated += truncated.sum()
                final_observations = rollout.final_observations[rows[truncated]]
                _, expected = predictor.predict(final_observations, memory=memory[truncated])
                next_values = trainer.learner.next_state_values(final_observations, rows[truncated])
                np.testing.assert_allclose(next_values, expected, atol=1e-5)
            memory[rollout.outcomes[rows] != kit.ONGOING] = 0
    assert num_truncated > 0


def test_both_learners_draw_the_same_targets_for_quantiles():
    """The fused learner records a quantile of each row inside its kernel, and the torch learner in NumPy."""
    targets = []
    for name in ("fused", "torch"):
        trainer = trainer_for(everything(), num_envs=12, quantiles=7, memory="gru", precision="float32", learner=name)
        trainer.ppo.collect()
        trainer.ppo.compute_advantages(0.0)
        targets.append(trainer.learner._return_sampler.sample(0.99, 0.5) - trainer.rollout.returns)
    assert np.abs(targets[1]).mean() > 0.1
    np.testing.assert_allclose(*targets, atol=1e-3)


def test_each_sample_is_in_one_sequence_in_time_order():
    rollout = trainer_for(probe("recall"), num_envs=5, num_steps=7).rollout
    rollout.live[np.arange(3) * 5] = False
    rows = np.hstack(list(minibatches(rollout, 4, 3, np.random.default_rng(0))))
    assert sorted(rows[rows >= 0]) == np.flatnonzero(rollout.live).tolist()
    assert set(np.diff(rows, axis=0)[rows[1:] >= 0]) == {5}


def test_auxiliary_targets_come_from_the_game_or_the_ending_and_leave_unfinished_episodes_out():
    trainer = prepared(probe("recall"), num_steps=10, auxiliary=("death", "time_to_goal", "answer"))
    targets = auxiliary_targets(trainer.rollout, trainer.model.fields.auxiliary_heads)
    died, steps_to_goal, answers = targets.reshape(10, 12, 3).T  # each (envs, steps)
    won = trainer.rollout.successes.reshape(10, 12).T  # episodes of 7 steps end at the fourth step here
    assert 0 < won[:, 3].sum() < 12
    np.testing.assert_equal(died[:, :4], np.tile(~won[:, 3:4], 4))
    np.testing.assert_allclose(np.expm1(steps_to_goal[:, :4]), np.where(won[:, 3:4], [4, 3, 2, 1], np.nan), rtol=1e-5)
    assert np.isnan([died[:, 4:], steps_to_goal[:, 4:]]).all()
    np.testing.assert_equal(answers[:, 4], trainer.rollout.observations[48:60, 0] - 1)


class NoWaiting(TorchDispatchMode):
    """Fails on the operations for which a GPU's host must wait."""

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        waiting = ("_local_scalar_dense", "nonzero", "masked_select", "unique")
        assert not any(name in str(operation) for name in waiting)
        return operation(*arguments, **options or {})


@pytest.mark.slow
def test_a_device_with_its_own_memory_learns_alike_and_is_never_waited_for(monkeypatch):
    def weights(mode):
        trainer = prepared(learner="torch", **EVERY_PART)
        with mode:
            trainer.learner.backward(one_minibatch(trainer), OBJECTIVE)
            trainer.learner.step(0.01, 0.5, 0.1)
        return trainer.learner.weights()

    class CopyingTransfer(devices.DeviceTransfer):
        def __init__(self, device):
            super().__init__(device)
            self.shares_memory = False

    shared = weights(torch.enable_grad())
    monkeypatch.setattr(learner, "DeviceTransfer", CopyingTransfer)
    np.testing.assert_equal(weights(NoWaiting()), shared)


def test_bfloat16_gives_nearly_the_same_gradient(monkeypatch):
    monkeypatch.setattr(devices, "has_bfloat16", lambda device: True)  # PyTorch emulates it, if need be
    trainer = prepared(learner="torch", precision="bfloat16", hidden=(64, 64), layer_norm=True)
    gradients = []
    for use_bfloat16 in (True, False):
        trainer.learner._use_bfloat16 = use_bfloat16
        trainer.learner.backward(one_minibatch(trainer), OBJECTIVE)
        gradients.append(np.concatenate([each.ravel() for each in trainer.learner.gradients().values()]))
    assert 0 < np.linalg.norm(gradients[0] - gradients[1]) < 0.1 * np.linalg.norm(gradients[1])


@pytest.mark.slow
def test_poe2_shows_its_modifiers_as_sorted_ids():
    envs = started(build("poe2", modifier_ids=True, goal="life t1, mana t1, ChaosResistance t1"))
    envs.play_randomly(30)
    for ids, ring in zip(envs.observations[:, -6:].astype(int), envs.states, strict=True):
        assert sorted(ids[ids > 0]) == sorted(ring.modifiers[: ring["count"]] + 1)
        assert [np.count_nonzero(ids[:3]), np.count_nonzero(ids[3:])] == ring.held.tolist()
    assert trainer_for(envs.game, embedding=4).model.weights["perceptions.0.embeddings.0.weight"].shape == (235, 4)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"architecture": "resnt"}, "Did you mean 'resnet'"),
        ({"architecture": "resnet", "learner": "fused", "accumulation": 2}, "use --learner torch"),
        ({"architecture": "resnet", "hidden": [500_000] * 3}, "GB of memory.*Lower hidden"),
        (
            {"architecture": "resnet", "learner": "torch", "num_envs": 10**6, "num_minibatches": 1},
            "GB of memory.*Raise accumulation",
        ),
        ({"architecture": "support.networks:Shapeless"}, r"\(samples, features\)"),
        ({"auxiliary": ["deaht"]}, "Did you mean 'death'"),
        ({"time_gate": "clock"}, "needs a step limit"),
        ({"pointers": ["answer=things"]}, "set-layers"),
        ({"attention_heads": 5, "encoder_width": 64}, "must divide"),
        ({"preset": "h100", "device": "cuda:99"}, "no device 'cuda:99'"),
    ],
    ids=str,
)
def test_what_cannot_work_is_refused_before_the_run_exists(tmp_path, settings, message):
    train = functools.partial(playmill.train, "probes", game_settings={"probe": "largest"}, out=tmp_path / "run")
    with pytest.raises(InputError, match=message):
        train(**settings)
    assert not (tmp_path / "run").exists()
