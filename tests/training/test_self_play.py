"""Training in games for several players."""

import dataclasses
import shutil

import numpy as np
import pytest

import playmill
from playmill import InputError, kit
from playmill.agents.policy_agent import PolicyAgent
from playmill.agents.seating import Seating
from playmill.algorithms.self_play import Pool
from playmill.backends.learner import Objective
from playmill.runs.checkpoint import read_checkpoint
from playmill.training.config import Config
from playmill.training.load_config import LayeredSettings
from playmill.training.resolve import resolve_config
from support import finish, metric_rows, spec_of, started, trainer_for
from support.seats import hands, nim, nim_potential, rock

NIM = "support.seats:nim"
SMALL = {"total_timesteps": 2048, "num_envs": 32, "num_steps": 8, "hidden": (16,), "pool_size": 4, "threads": 1}


def train(out, game=NIM, **settings):
    return playmill.train(game, out=out, quiet=True, **{"final_episodes": 0, **SMALL, **settings})


class InterruptAfter(playmill.Callback):
    def __init__(self, iterations):
        self.iterations = iterations

    def on_iteration_end(self, iteration):
        if iteration.number == self.iterations:
            iteration.stop_training()


@pytest.mark.parametrize(
    "settings",
    [
        {"simulations": 4},
        {"simulations": 0, "pool_share": 0.5, "optimism": 2},
        {"opponent": f"{NIM}@scripted"},
        pytest.param({"game": "support.seats:hands", "memory": "gru", "memory_span": 4}, marks=pytest.mark.slow),
    ],
    ids=str,
)
def test_resuming_is_exact(tmp_path, settings):
    whole = train(tmp_path / "whole", **settings)
    train(tmp_path / "parts", callbacks=[InterruptAfter(5)], **settings)
    resumed = playmill.resume(tmp_path / "parts", quiet=True)
    assert (resumed.weights_sha256, resumed.rating) == (whole.weights_sha256, whole.rating)
    assert len(read_checkpoint(tmp_path / "parts/checkpoints/latest.safetensors").training["pool"]) == 4


def test_another_run_as_the_opponent_is_kept_in_the_checkpoint(tmp_path):
    other = train(tmp_path / "other", simulations=0, hidden=(8,)).run
    whole = train(tmp_path / "whole", opponent=str(other), final_episodes=10)
    assert whole.evaluation.opponent == str(other)
    train(tmp_path / "parts", opponent=other, callbacks=[InterruptAfter(3)])
    shutil.rmtree(other)
    assert playmill.resume(tmp_path / "parts", quiet=True).weights_sha256 == whole.weights_sha256


def test_an_opponent_that_is_code_is_never_imported_from_a_checkpoint(tmp_path):
    script = tmp_path / "script.py"
    script.write_text("def rock(observation):\n    return 0\n")
    settings = {"game": "support.seats:hands", "total_timesteps": 8192, "learning_rate": 0.02}
    train(tmp_path / "run", opponent=f"{script}:rock", callbacks=[InterruptAfter(3)], **settings)
    with pytest.raises(InputError, match="Name it again with --opponent"):
        playmill.resume(tmp_path / "run", quiet=True)
    policy = playmill.resume(tmp_path / "run", opponent=rock, quiet=True).policy
    assert policy.act({"other_hand": [0]})["hand"] == 1  # paper


@pytest.mark.parametrize(
    "settings",
    [
        {"simulations": 0, "total_timesteps": 60_000},
        {"total_timesteps": 20_000},
        {"total_timesteps": 20_000, "game": dataclasses.replace(nim(), potential=nim_potential)},
    ],
    ids=["plain", "search", "search with shaping"],
)
def test_self_play_solves_nim_and_its_rating_rises(tmp_path, settings):
    result = train(tmp_path, hidden=(64,), learning_rate=0.02, **settings)
    stones = np.array([count for count in range(1, 16) if count % 4])
    masks = np.arange(3) < stones[:, None]
    takes = result.policy.act({"stones": stones[:, None], "is_own_turn": np.ones((len(stones), 1))}, masks)["take"]
    assert np.array_equal(takes + 1, stones % 4)
    assert result.rating.low > 100
    assert metric_rows(tmp_path)[-1]["rating/mean"] == result.rating.mean


def test_self_play_finds_a_mixed_equilibrium_that_is_not_uniform(tmp_path):
    result = playmill.train(hands(), out=tmp_path, total_timesteps=1_000_000, hidden=(16,), update_epochs=1, quiet=True)
    assert result.evaluation.mode == "sampled"
    hands_played = result.policy.act({"other_hand": np.full((20_000, 1), 3)}, rng=np.random.default_rng(0))["hand"]
    np.testing.assert_allclose(np.bincount(hands_played) / 20_000, [0.25, 0.5, 0.25], atol=0.06)


def test_each_self_play_setting_changes_the_weights():
    def digest(**settings):
        return finish(trainer_for(nim(), total_timesteps=2048, **settings)).digest()

    changes = [{"pool_share": 0.9}, {"pool_size": 2}, {"optimism": 20}, {"opening_moves": 2}, {"simulations": 2}]
    assert len({digest(), *(digest(**change) for change in changes)}) == 1 + len(changes)


@pytest.mark.parametrize(
    ("game", "settings", "message"),
    [
        ("cartpole", {"opponent": "random"}, "opponent has no effect in a game for one player"),
        ("cartpole", {"opening_moves": 2}, "opening-moves has no effect in a game for one player"),
        (NIM, {"opponent": "random", "simulations": 4}, "there is no opponent"),
        (NIM, {"opponent": "random", "pool_share": 0.5}, "pool-share has no effect against a fixed opponent"),
        (NIM, {"simulations": 4, "pool_share": 0.5}, "pool-share has no effect when training learns from search"),
        (NIM, {"simulations": 4, "memory": "gru"}, "a network without memory"),
        (NIM, {"demonstrations": "scripted"}, "--opponent scripted"),
        (NIM, {"opponent": "asteroids@trained"}, "The policy has the observation fields"),
    ],
)
def test_settings_that_do_not_fit_are_refused(tmp_path, game, settings, message):
    with pytest.raises(InputError, match=message):
        playmill.train(game, out=tmp_path, total_timesteps=1000, quiet=True, **settings)


def test_runs_with_different_opponents_are_compared_against_one(tmp_path):
    runs = [train(tmp_path / name, opponent=name, final_episodes=200).run for name in ("random", "scripted")]
    assert any("all were played again against random play" in note for note in playmill.compare(*runs).notes)


def test_self_play_trains_on_the_last_stage_as_its_wins_could_pass_none():
    spec = spec_of(nim())
    spec.stages = (kit.Stage("easy"), kit.Stage("hard"))
    assert not resolve_config(LayeredSettings().add({"simulations": 0}, {}), spec).config.curriculum
    assert resolve_config(LayeredSettings().add({"opponent": "random"}, {}), spec).config.curriculum


def test_debug_runs_search_with_rules_that_do_not_compile(tmp_path):
    seen = []
    game = dataclasses.replace(nim(), observe=lambda state, tables, seat, out: seen.append(seat))
    playmill.train(
        game,
        out=tmp_path,
        debug=True,
        quiet=True,
        total_timesteps=1,
        num_envs=2,
        num_steps=2,
        pool_size=1,
        eval_freq=9,
        eval_episodes=2,
        final_episodes=0,
    )
    assert read_checkpoint(tmp_path / "checkpoints/latest.safetensors").training["settings"]["simulations"] > 0
    assert set(seen) == {0, 1}


def test_an_extended_run_keeps_a_pool_of_its_size_that_spans_it():
    model = trainer_for(nim()).model
    pool = Pool()
    for total in (1000, 2000, 4000):
        for steps in range(total // 2 + 50 if pool.policies else 50, total + 1, 50):
            pool.add_if_due(lambda: model, steps, 0.0, Config(total_timesteps=total, pool_size=4))
    assert [policy.steps for policy in pool.policies] == [1000, 2000, 3000, 4000]


@pytest.mark.slow
def test_each_seat_remembers_only_what_it_has_seen():
    model = trainer_for(hands(), frames=2).current_model()
    envs = started(hands(), 1)
    act = Seating(PolicyAgent(model), PolicyAgent(model)).bind(envs)
    for hand in (0, 1, 2, 2):
        act()
        envs.step([hand])
    assert envs.agent_memory.tolist() == [[2, 1, 2, 0]]  # each seat's age, and the other's first hand


@pytest.mark.slow
def test_the_fused_gradient_of_distillation_is_autograds():
    objective = Objective(0.2, None, vf_coef=1.0, ent_coef=0.0, distillation_coef=0.7)
    results = []
    for learner in ("fused", "torch"):
        trainer = trainer_for(nim(), simulations=4, learner=learner, precision="float32")
        trainer.ppo.collect()
        trainer.ppo.compute_advantages(0.0)
        losses, _ = trainer.learner.backward(np.arange(300), objective)
        results.append((float(losses.policy_loss), trainer.learner.gradients()))
    (fused_loss, fused), (torch_loss, torch) = results
    assert fused_loss == pytest.approx(torch_loss, rel=1e-4)
    assert fused_loss > 0.3
    for name, gradient in torch.items():
        np.testing.assert_allclose(fused[name], gradient, atol=1e-5)


@pytest.mark.slow
def test_the_dashboard_and_the_report_show_the_rating(tmp_path, capsys):
    result = playmill.train(NIM, out=tmp_path / "run", eval_freq=1000, eval_episodes=10, final_episodes=10, **SMALL)
    assert f"rating {result.rating.mean:,.0f} ±" in capsys.readouterr().err
    assert (tmp_path / "run/checkpoints/best.safetensors").exists()
    playmill.report(tmp_path / "run", out=tmp_path / "report.html", video=False)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "Elo rating, where random play has 0" in page
    assert "error_y" in page
    assert "against random play" in page
