"""Channel weights, curiosity, risk and the projection."""

import numpy as np
import pytest

import playmill
from playmill import InputError
from playmill.algorithms.gae import risk_averse
from playmill.runs.checkpoint import read_checkpoint
from support import build, command, finish, metric_rows, probe, trainer_for
from support.games import everything
from support.planted import Lottery

QUIET = {"quiet": True, "final_episodes": 200}


def test_weights_change_the_reward_and_not_the_objective(tmp_path):
    (config := tmp_path / "weights.toml").write_text("[reward-weights]\nscore = -2\n")
    for name, flags in {"flag": ["--reward-weights", "score=-2"], "file": ["--config", config]}.items():
        assert command("train", *flags, "probes", "--out", tmp_path / name).returncode == 0
        first, last = metric_rows(tmp_path / name)[0], metric_rows(tmp_path / name)[-1]
        assert first["episode/reward"] == -2 * first["reward/score"] == -2 * first["episode/return"] < 0
        assert last["episode/return"] < 0.02


def test_a_python_envs_reward_has_a_weight_too(tmp_path):
    settings = {"game_settings": {"prize": 0.0}, "total_timesteps": 20_000, **QUIET}
    run = playmill.train(Lottery, out=tmp_path, reward_weights={"reward": -1}, **settings)
    assert run.evaluation.episode_return.mean == 0


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"reward_weights": {"scores": 1}}, "Did you mean 'score'"),
        ({"reward_weights": ["score=1", "score=2"]}, "each name once"),
        ({"reward_weights": "score"}, "NAME=0.5"),
        ({"reward_weights": {"score": 0}}, "every reward is 0"),
        ({"risk": -1}, "risk"),
        ({"pca": 2}, "this one has 1"),
    ],
    ids=str,
)
def test_bad_settings_are_refused_before_the_run_exists(tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        playmill.train("probes", out=tmp_path / "run", **settings)
    assert not (tmp_path / "run").exists()


def test_the_nth_choice_of_an_action_gets_one_over_root_n():
    trainer, seen = trainer_for(probe("bandit"), curiosity=0.5), np.zeros(4)
    for _ in range(2):
        metrics, rollout = trainer.iterate(), trainer.rollout
        by_step = (rollout.samples.astype(int).reshape(rollout.steps, -1), rollout.rewards.reshape(rollout.steps, -1))
        for arms, rewards in zip(*by_step, strict=True):
            now = np.bincount(arms, minlength=4)
            assert rewards == pytest.approx((arms == 2) + 0.5 / np.sqrt((seen + (now - 1) / 2)[arms] + 1))
            seen += now
        assert metrics["episode/return"] == metrics["episode/reward"] == np.mean(rollout.samples == 2)


def test_curiosity_counts_only_slots_with_a_choice():
    trainer = trainer_for(probe("verbs"), curiosity=1.0)
    trainer.iterate()
    verbs, visits = trainer.rollout.samples[:, 0], trainer.curiosity.visits
    assert (visits[:3].sum(), visits[3:5].sum(), visits[-16:].sum()) == (512, (verbs == 1).sum(), (verbs == 2).sum())


def test_curiosity_evens_out_the_choices():
    def share_of_paying_arm(curiosity):
        trainer = trainer_for(probe("bandit"), curiosity=curiosity, total_timesteps=30_000, learning_rate=3e-3)
        finish(trainer)
        return np.mean(trainer.rollout.samples == 2)

    assert share_of_paying_arm(2000.0) < 0.75 < 0.9 < share_of_paying_arm(0.0)


@pytest.mark.parametrize("seed", [11, 12, 13])
@pytest.mark.parametrize(("risk", "arm"), [(0.0, "risky"), (0.1, "risky"), (0.5, "safe"), (1000.0, "safe")])
def test_risk_picks_the_safe_arm_once_the_variance_outweighs_the_gain(tmp_path, risk, arm, seed):
    run = playmill.train("probes", out=tmp_path, game_settings={"probe": "gamble"}, risk=risk, seed=seed, **QUIET)
    assert run.evaluation.actions == {"arm": {arm: 4}}


def test_the_risk_penalty_is_the_variance_and_never_prefers_less():
    surprises = np.random.default_rng(0).normal(0, 2, 100_000).astype(np.float32)
    assert (surprises - risk_averse(surprises, 0.01)).mean() == pytest.approx(0.01 * 4, rel=0.02)
    assert (np.diff(risk_averse(np.linspace(-50, 50, 1000, dtype=np.float32), 3.0)) > 0).all()


def test_the_projection_is_onto_the_principal_components_and_stays_put():
    trainer = trainer_for(build("cartpole"), pca=2, num_envs=512, num_steps=32)
    encoding, seen = trainer.model.encoder.encoding, trainer.rollout.observations.copy()
    standardised = (seen - seen.mean(axis=0)) / seen.std(axis=0)
    axes = np.linalg.svd(standardised, full_matrices=False)[2][:2]
    found = encoding.projection / np.linalg.norm(encoding.projection, axis=0)
    assert abs(axes @ found) == pytest.approx(np.eye(2), abs=1e-3)
    before = encoding.shift.copy(), encoding.gain.copy()
    trainer.iterate()
    np.testing.assert_equal((encoding.shift, encoding.gain), before)
    assert trainer.model.weights["policy.0.weight"].shape[1] == 2


def test_a_projected_policy_learns_and_is_saved_whole(tmp_path):
    run = playmill.train("poe2", out=tmp_path, pca=16, total_timesteps=2_000_000, final_episodes=3000, quiet=True)
    assert run.evaluation.optimum.ratio.low < 1.1
    assert playmill.evaluate(tmp_path, episodes=3000) == run.evaluation


@pytest.mark.parametrize("learner", ["fused", "torch"])
def test_all_of_them_resume_exactly(tmp_path, learner):
    name = next(iter(everything().rewards))
    settings = {"pca": 2, "curiosity": 1.0, "risk": 0.1, "reward_weights": {name: 2}, "learner": learner}
    small = {"num_envs": 64, "num_steps": 16, "hidden": [8], "total_timesteps": 4096, "save_freq": 2048}
    unbroken = playmill.train(everything(), out=tmp_path, **settings, **small, **QUIET)
    checkpoints = tmp_path / "checkpoints"
    (checkpoints / "latest.safetensors").write_bytes((checkpoints / "step-000000002048.safetensors").read_bytes())
    assert read_checkpoint(checkpoints / "latest.safetensors").training["steps"] == 2048
    assert playmill.resume(tmp_path, on=everything(), quiet=True).weights_sha256 == unbroken.weights_sha256
