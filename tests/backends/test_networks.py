"""Each part of a network has its defining property."""

import functools

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import playmill
from playmill import InputError, kit
from playmill.algorithms.minibatches import minibatches
from playmill.backends.inference import make_predictor
from playmill.backends.learner import Objective
from playmill.backends.torch import devices, learner, sizing
from playmill.backends.torch.layers import TICKETS, Dice, Dropout, Trunk
from playmill.backends.torch.targets import prediction_targets
from playmill.kit.actions import ActionLayout
from playmill.kit.observations import ObservationLayout
from playmill.nn.architecture import Architecture
from playmill.nn.model import Model
from playmill.nn.preprocessor import Preprocessor
from playmill.nn.running_statistics import StatisticsUpdater
from playmill.nn.settings import ARCHITECTURES
from support import build, probe, started, trainer_for
from support.games import EVERY_PART, everything
from support.networks import Tiny

OBJECTIVE = Objective(0.2, 0.3, 0.5, 0.01, 0.1)


def outputs_of(field, pointers=(), **settings):
    """A function from the field's arrays to a random network's logits and values, its statistics being lopsided."""
    layout, rng = ObservationLayout({"it": field}), np.random.default_rng(0)
    architecture = Architecture(hidden=(16,), encoder_width=16, pointers=pointers, **settings)
    model = Model(layout, ActionLayout({"pick": kit.Choice(17)}), architecture, Preprocessor(layout, True), {})
    model.weights = sizing.initial_weights(model, 1.0, 0)
    seen = rng.normal(np.arange(layout.size), 2, (50, layout.size)).astype(np.float32)
    StatisticsUpdater(model.preprocessor, 1, model.fields.pooled).add(seen)
    network = make_predictor(model, 1)
    return lambda *arrays: np.append(
        *network.predict(np.concatenate([np.ravel(each) for each in arrays], dtype=np.float32)[None])
    )


@pytest.mark.parametrize("count", [0, 1, 5, 16])
def test_attention_ignores_order_and_padding(count):
    outputs, rng = outputs_of(kit.Set(16, 3), set_layers=2, fusion="attention"), np.random.default_rng(1)
    rows, present, order = rng.normal(20, 9, (16, 3)), np.arange(16) < count, rng.permutation(16)
    littered = np.where(present[:, None], rows, 1e30)
    np.testing.assert_allclose(outputs(littered[order], present[order]), outputs(rows, present), atol=1e-5)
    assert count == 0 or abs(outputs(rows + 5, present) - outputs(rows, present)).max() > 1e-2


def test_a_rows_score_follows_the_row():
    outputs, rng = outputs_of(kit.Set(16, 3), ("pick=it",), set_layers=1), np.random.default_rng(1)
    rows, present, order = rng.normal(20, 9, (16, 3)), np.arange(16) < 9, rng.permutation(16)
    plain, shuffled = outputs(rows, present), outputs(rows[order], present[order])
    np.testing.assert_allclose(shuffled, np.append(plain[order], plain[16:]), atol=1e-5)
    assert plain[9:16].max() < plain[:9].min() - 20 < plain[:9].max() - 20


@pytest.mark.parametrize("kind", ["attention", "convolution"])
def test_a_graph_encoder_ignores_numbering_and_heeds_edges(kind):
    outputs, rng = (
        outputs_of(kit.Graph(7, 2, 12, 2, edge_types=3), graph_layers=2, graph=kind),
        np.random.default_rng(1),
    )
    nodes, present, edges, linked = (
        rng.normal(9, 5, (7, 2)),
        np.arange(7) < 6,
        rng.normal(30, 9, (12, 2)),
        np.arange(12) < 9,
    )
    ends, types, order, edge_order = (
        rng.integers(6, size=(12, 2)),
        rng.integers(3, size=12),
        rng.permutation(7),
        rng.permutation(12),
    )
    plain, renumbered = outputs(nodes, present, edges, linked, ends, types), np.argsort(order)[ends]
    renumbered[9:] = -5
    shuffled = [each[edge_order] for each in (edges, linked, renumbered, types)]
    np.testing.assert_allclose(outputs(nodes[order], present[order], *shuffled), plain, atol=1e-5)
    for changed in [
        (edges + 9, linked, ends, types),
        (edges, linked, ends[:, ::-1], types),
        (edges, linked, ends, 2 - types),
    ]:
        assert abs(outputs(nodes, present, *changed) - plain).max() > 1e-3


def test_the_residual_network_has_the_stated_shape():
    settings = Architecture(
        **{name: value for name, value in ARCHITECTURES["resnet"].items() if name != "learning_rate"}
    )
    trunk, inputs = Trunk(20, settings.hidden, settings, Dice()), torch.randn(3, 20)

    def layer(index, values):
        return torch.nn.functional.silu(
            torch.layer_norm(trunk.get_submodule(str(index))(values), [settings.hidden[index]])
        )

    first = layer(1, layer(0, inputs)) + trunk.skips[0](inputs)
    torch.testing.assert_close(trunk(inputs), layer(4, layer(3, layer(2, first)) + trunk.skips[1](first)))
    assert (settings.hidden, settings.value_hidden) == ((512, 512, 384, 256, 256), (512, 384, 256))
    assert [skip.out_features for skip in trunk.skips] == [512, 256]


def test_dropout_drops_its_share_and_repeats_by_ticket():
    dice, ones = Dice(), torch.ones(4000, 50)
    first, second = Dropout(0.3, dice), Dropout(0.3, dice)
    assert first(ones) is ones
    dice.tickets = torch.randint(TICKETS, (4000,), generator=torch.Generator().manual_seed(0))
    kept = first(ones)
    assert torch.equal(kept, first(ones))
    assert (kept == 0).float().mean(dim=0).tolist() == pytest.approx([0.3] * 50, abs=0.04)
    assert (kept.mean().item(), (kept * second(ones)).mean().item()) == pytest.approx((1, 1), abs=0.02)


def prepared(game=None, module=None, **settings):
    """A trainer that has collected its second rollout, in which episodes from the first go on."""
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
        (Tiny, {"architecture": "own:Tiny", "memory": "gru"}),
    ],
    ids=["all", "all shared", "frames", "own"],
)
def test_the_ratio_starts_at_one_while_dropout_acts(module, settings):
    trainer = prepared(module=module, **settings)
    rows = one_minibatch(trainer)
    assert abs(float(trainer.learner.backward(rows, OBJECTIVE._replace(clip_coef=1e-4))[0].clip_fraction)) == 0
    trainer.learner._store.tickets = trainer.learner._store.tickets.flip(0)
    assert float(trainer.learner.backward(rows, OBJECTIVE._replace(clip_coef=1e-4))[0].clip_fraction) > 0.5


def test_every_part_gets_a_gradient_that_accumulation_does_not_change():
    trainer = prepared(**EVERY_PART)
    trainer.learner.backward(rows := one_minibatch(trainer), OBJECTIVE)
    whole = trainer.learner.gradients()
    assert [name for name, gradient in whole.items() if not gradient.any()] == []
    trainer.learner._options = trainer.learner._options._replace(accumulation=5)
    trainer.learner.backward(rows, OBJECTIVE)
    for name, gradient in trainer.learner.gradients().items():
        np.testing.assert_allclose(gradient, whole[name], atol=1e-4 * abs(whole[name]).max() + 1e-8, err_msg=name)


def test_memory_is_that_of_playing_each_episode_from_its_start():
    """Across rollouts and endings, and for the value after a cut-off."""
    settings = {"memory": "lstm", "memory_size": 8, "frames": 3, "learning_rate": 0.0, "norm_obs": False}
    trainer = trainer_for(everything(), num_envs=9, num_steps=5, **settings)
    network, rollout = make_predictor(trainer.current_model(), 1), trainer.rollout
    memory, cut_offs = np.zeros((9, trainer.model.memory_size), np.float32), 0
    for _ in range(3):
        trainer.ppo.collect()
        for rows in np.arange(45).reshape(5, 9):
            np.testing.assert_allclose(
                network.predict(rollout.observations[rows], memory=memory)[1], rollout.values[rows], atol=1e-5
            )
            if (cut := rollout.outcomes[rows] == kit.CUTOFF).any():
                finals, cut_offs = rollout.final_observations[rows[cut]], cut_offs + 1
                expected = network.predict(finals, memory=memory[cut])[1]
                np.testing.assert_allclose(trainer.learner.next_state_values(finals, rows[cut]), expected, atol=1e-5)
            memory[rollout.outcomes[rows] != kit.ONGOING] = 0
    assert cut_offs


def test_each_sample_is_in_one_stretch_in_time_order():
    rollout = trainer_for(probe("recall"), num_envs=5, num_steps=7).rollout
    rollout.live[np.arange(3) * 5] = False
    tables = list(minibatches(rollout, 4, 3, np.random.default_rng(0)))
    rows = np.hstack(tables)
    assert sorted(rows[rows >= 0]) == np.flatnonzero(rollout.live).tolist()
    assert set(np.diff(rows, axis=0)[rows[1:] >= 0]) == {5}


def test_targets_come_from_the_game_or_the_ending_and_leave_unfinished_episodes_out():
    trainer = prepared(probe("recall"), num_steps=10, auxiliary=("death", "time_to_goal", "answer"))
    died, waits, answers = (
        prediction_targets(trainer.rollout, trainer.model.fields.auxiliary_heads).reshape(10, 12, 3).T
    )
    won = trainer.rollout.successes.reshape(10, 12).T  # episodes of 7 steps end at the fourth step here
    assert 0 < won[:, 3].sum() < 12
    np.testing.assert_equal(died[:, :4], np.tile(~won[:, 3:4], 4))
    np.testing.assert_allclose(np.expm1(waits[:, :4]), np.where(won[:, 3:4], [4, 3, 2, 1], np.nan), rtol=1e-5)
    assert np.isnan([died[:, 4:], waits[:, 4:]]).all()
    np.testing.assert_equal(answers[:, 4], trainer.rollout.observations[48:60, 0] - 1)


class NoWaiting(TorchDispatchMode):
    """Fails on the operations for which a GPU's host must wait."""

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        assert not any(
            word in str(operation)
            for word in ("_local_scalar_dense", "nonzero", "masked_select", "unique", "is_nonzero")
        )
        return operation(*arguments, **options or {})


def test_a_device_with_its_own_memory_learns_alike_and_is_never_waited_for(monkeypatch):
    def weights(watch):
        trainer = prepared(**EVERY_PART)
        with watch:
            trainer.learner.backward(one_minibatch(trainer), OBJECTIVE)
            trainer.learner.step(0.01, 0.5, 0.1)
        return trainer.learner.weights()

    class Apart(devices.Ferry):
        def __init__(self, device):
            super().__init__(device)
            self.shares_memory = False

    shared = weights(torch.enable_grad())
    monkeypatch.setattr(learner, "Ferry", Apart)
    np.testing.assert_equal(weights(NoWaiting()), shared)


def test_bfloat16_gives_nearly_the_same_gradient(monkeypatch):
    monkeypatch.setattr(devices, "has_bfloat16", lambda device: True)  # PyTorch emulates it, if need be
    trainer = prepared(precision="bfloat16", hidden=(64, 64), layer_norm=True)
    gradients = []
    for is_low in (True, False):
        trainer.learner._in_bfloat16 = is_low
        trainer.learner.backward(one_minibatch(trainer), OBJECTIVE)
        gradients.append(np.concatenate([each.ravel() for each in trainer.learner.gradients().values()]))
    assert 0 < np.linalg.norm(gradients[0] - gradients[1]) < 0.1 * np.linalg.norm(gradients[1])


def test_poe2_shows_its_modifiers_as_sorted_ids():
    envs = started(build("poe2", modifier_ids=True, goal="life t1, mana t1, ChaosResistance t1"))
    envs.play_randomly(30)
    for ids, ring in zip(envs.observations[:, -6:].astype(int), envs.states, strict=True):
        assert sorted(ids[ids > 0]) == sorted(ring.modifiers[: ring["count"]] + 1)
        assert [np.count_nonzero(ids[:3]), np.count_nonzero(ids[3:])] == ring.held.tolist()
    assert trainer_for(envs.game, embedding=4).model.weights["perceptions.0.embeddings.0.weight"].shape == (211, 4)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"architecture": "resnt"}, "Did you mean 'resnet'"),
        ({"architecture": "resnet", "learner": "fused"}, "use --learner torch"),
        ({"architecture": "resnet", "hidden": [500_000] * 3}, "GB of memory.*Lower hidden"),
        ({"architecture": "resnet", "num_envs": 10**6, "num_minibatches": 1}, "GB of memory.*Raise accumulation"),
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
