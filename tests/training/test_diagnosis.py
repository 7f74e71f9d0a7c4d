"""Each failure is brought about by real training, and must be named with its setting. Healthy runs must show none."""

from dataclasses import replace

import numpy as np
import pytest

import playmill
from playmill.envs.runtime import Runtime
from playmill.evaluation.statistics import estimate_rate
from playmill.experiments.collection import collect_runs
from playmill.experiments.group_report import GroupReport
from playmill.experiments.reevaluation import Reevaluation
from playmill.runs.curves import Curves
from playmill.training.config import Config
from playmill.training.diagnosis import Symptoms, diagnose
from support.planted import Corridor, Lottery

ENV = {"total_timesteps": 20_000, "num_envs": 32, "num_steps": 16, "workers": 0}


def examine(folder, game, **settings):
    playmill.train(game, out=folder, threads=1, final_episodes=100, quiet=True, **settings)
    reevaluation = Reevaluation(game, None, {}, None, None, Runtime.of(1, 0, None, debug=False))
    return GroupReport.build(collect_runs([folder], finished_only=True).groups[0], reevaluation)


@pytest.mark.parametrize(
    ("kind", "flag", "game", "settings"),
    [
        ("entropy-collapse", "--ent-coef", "cartpole", {"learning_rate": 3.0, "total_timesteps": 200_000}),
        ("runaway-kl", "--target-kl", "cartpole", {"learning_rate": 0.3, "clip_coef": 5, "total_timesteps": 200_000}),
        (
            "blind-critic",
            "--vf-coef",
            "cartpole",
            {"vf_coef": 0, "total_timesteps": 100_000, "preset": "none", "auto_settings": False},
        ),
        ("no-reward", "--curiosity", Lottery, ENV | {"game_settings": {"prize": 1.0, "odds": 1.0}}),
        ("stages-left", "--total-timesteps", "asteroids", {"total_timesteps": 20_000}),
        ("reward-hack", "--reward-weights", Corridor, ENV),
    ],
)
@pytest.mark.slow
def test_a_failure_is_named_with_its_setting(tmp_path, kind, flag, game, settings):
    assert flag in {each.kind: each.remedy for each in examine(tmp_path, game, **settings).diagnoses}.get(kind, "")


@pytest.mark.parametrize(("game", "settings"), [("poe2", {"total_timesteps": 6_000_000}), ("probes", {})])
@pytest.mark.slow
def test_a_healthy_run_has_no_warning(tmp_path, game, settings):
    assert [each for each in examine(tmp_path, game, **settings).diagnoses if each.severity == "warning"] == []


@pytest.mark.slow
def test_a_gap_to_the_test_levels_is_named(tmp_path):
    healthy = examine(tmp_path, "cartpole", total_timesteps=1_000_000, game_settings={"max_steps": 100})
    assert healthy.diagnoses == []
    worse = replace(healthy.greedy, success=estimate_rate(40, 100), levels=100)
    found = diagnose(Symptoms(healthy.median_run.config, healthy.curves[0], 0, 0, healthy.greedy, sampled=worse))
    assert [each.kind for each in found] == ["test-gap"]


def test_noise_is_not_called_unlearning_and_a_fall_is():
    def kinds(returns):
        values = {"steps": np.arange(1.0, 101), "episode/return": returns, "episode/reward": returns}
        curves = Curves(values, dict.fromkeys(values, np.full(100, 100.0)), 100)
        return [each.kind for each in diagnose(Symptoms(Config(), curves, 0, 0, None))]

    noises = np.random.default_rng(0).normal(size=(100, 100))
    assert sum(bool(kinds(noise)) for noise in noises) <= 2
    assert kinds(noises[0] + 10 * np.sin(np.linspace(0, 3, 100))) == ["unlearned"]
