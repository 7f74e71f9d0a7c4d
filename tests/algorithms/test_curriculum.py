"""The curriculum, and the sequential test by which it promotes."""

import dataclasses
import itertools
import shutil
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import playmill
import zoo
from playmill import InputError, kit
from playmill.algorithms.settings import AlgorithmSettings
from playmill.algorithms.start_states.curriculum import Curriculum
from playmill.algorithms.start_states.episode_queue import EpisodeQueue
from playmill.algorithms.start_states.protocol import RolloutOutcomes
from playmill.algorithms.start_states.sequential_test import SequentialTest
from playmill.cli.main import main
from support import build, metric_rows, probe, started


def promotion_rate(test, runs, episodes, success_rate):
    """Return the fraction of runs in which a copy of a test proves its level within some further episodes."""
    rng = np.random.default_rng(0)
    return np.mean([dataclasses.replace(test).add(rng.random(episodes) < success_rate) for _ in range(runs)])


@pytest.mark.slow
def test_a_rate_that_is_not_above_the_threshold_is_seldom_promoted():
    assert promotion_rate(SequentialTest(0.7), runs=200, episodes=100_000, success_rate=0.7) <= 0.05


@pytest.mark.parametrize("bad_episodes", [0, 50_000])
def test_a_true_80_percent_is_promoted_within_1000_episodes_even_after_a_bad_start(bad_episodes):
    test = SequentialTest(0.7)
    assert not test.add(np.random.default_rng(1).random(bad_episodes) < 0.2)
    assert promotion_rate(test, runs=1000, episodes=1000, success_rate=0.8) >= 0.95


@given(st.integers(0, 99), st.integers(1, 50))
def test_how_often_it_is_read_changes_nothing(seed, pieces):
    hits = np.random.default_rng(seed).random(400) < 0.78
    whole, pieced = SequentialTest(0.7), SequentialTest(0.7)
    proved = whole.add(hits)
    assert any(pieced.add(piece) for piece in np.array_split(hits, pieces)) == proved
    assert proved or pieced.log_wealth == pytest.approx(whole.log_wealth)


def started_curriculum(names, num_envs, earlier_share):
    config = AlgorithmSettings(num_envs=num_envs, earlier_share=earlier_share)
    curriculum = Curriculum([kit.Stage(name) for name in names], mock.Mock(), slice(None), config)
    curriculum.before_reset()
    return curriculum


def rollouts(rate, lengths, num_envs, rng, steps=10):
    """Yield (ended, succeeded) for ever, for envs whose failures and successes last `lengths` steps."""
    wins = rng.random(num_envs) < rate()
    left = np.where(wins, lengths[1], lengths[0])
    while True:
        ended, succeeded = np.zeros((2, steps, num_envs), bool)
        for step in range(steps):
            left -= 1
            ended[step], succeeded[step] = left == 0, wins
            wins = np.where(left == 0, rng.random(num_envs) < rate(), wins)
            left = np.where(left == 0, np.where(wins, lengths[1], lengths[0]), left)
        yield ended, succeeded


@pytest.mark.slow
def test_successes_ten_times_shorter_than_failures_bring_no_bias():
    """The true rate is 65% and the threshold 70%. A test that took episodes as they ended would always be fooled."""
    rng = np.random.default_rng(0)
    measured_rates = []
    for _ in range(20):
        curriculum = started_curriculum(["only"], 1024, 0)
        naive_test = SequentialTest(0.7)
        naive_verdicts = []
        rates = []
        counts = []
        for ended, succeeded in itertools.islice(rollouts(lambda: 0.65, (50, 5), 1024, rng), 30):
            metrics = curriculum.after_rollout(RolloutOutcomes(ended, succeeded, 0, 0, 0))
            rates.append(metrics.get("curriculum/success", 0))
            counts.append(metrics.get("curriculum/episodes", 0))
            naive_verdicts.append(naive_test.add(succeeded[ended]))
        assert any(naive_verdicts)
        assert curriculum.passed == 0
        measured_rates.append(np.average(rates, weights=counts))
    assert np.mean(measured_rates) == pytest.approx(0.65, abs=0.004)


@given(st.integers(0, 999), st.integers(1, 9), st.integers(1, 30))
def test_results_come_in_the_order_of_their_starts_and_an_overdue_episode_fails(seed, steps, patience):
    rng = np.random.default_rng(seed)
    ended, succeeded = rng.random((2, steps * 20, 4)) < np.array([0.15, 0.5])[:, None, None]
    ended[-1] = True
    expected = []
    for env in range(4):
        ends = np.flatnonzero(ended[:, env]) + 1
        for start, end in zip([0, *ends], ends, strict=False):
            expected.append((start, env, succeeded[end - 1, env] and end - start <= patience))
    queue = EpisodeQueue(4)
    stages = np.zeros(4, int)
    taken = []
    queue.restart(stages)
    for first in range(0, len(ended), steps):
        queue.add(ended[first : first + steps], succeeded[first : first + steps], stages, np.array([patience]))
        taken += queue.take(0).tolist()
    assert taken == [success for *_, success in sorted(expected)]


def test_earlier_stages_stay_in_the_mix_and_only_a_collapse_there_demotes():
    curriculum = started_curriculum("abc", 100, 0.2)
    skill = np.array([0.9, 0.9, 0.05])
    played = rollouts(lambda: skill[curriculum.assigned_stages()], (3, 3), 100, np.random.default_rng(0))

    def play():
        for _ in range(40):
            curriculum.after_rollout(RolloutOutcomes(*next(played), 0, 0, 0))
        return [change.passed for change in curriculum.changes]

    assert play() == [1, 2]
    assert np.bincount(curriculum.assigned_stages()).tolist() == [10, 10, 80]
    skill[1] = 0.1
    assert play() == [1, 2, 1]
    skill[:] = 0.9
    assert play() == [1, 2, 1, 2, 3]


@pytest.mark.slow
def test_a_gymnasium_env_declares_stages_and_the_dashboard_shows_them(tmp_path, capsys):
    flags = ["--total-timesteps=20000", "--num-steps=16", "--ent-coef=0.1", "--workers=1", "--final-episodes=20"]
    assert main(["train", f"{zoo.__file__}:Staged", *flags, f"--out={tmp_path}"]) == 0
    printed = "".join(capsys.readouterr())
    for words in ("stage 1/2 two doors", "evidence", "Passed 'two doors'", "It passed all 2 stages"):
        assert words in printed
    rows = metric_rows(tmp_path)
    assert (rows[0]["metrics/doors"], rows[-1]["metrics/doors"]) == (2, 0.25 * 2 + 0.75 * 6)
    assert playmill.evaluate(tmp_path, on=zoo.Staged, episodes=20).metrics["doors"].mean == 6


@pytest.mark.slow
def test_a_resumed_run_keeps_its_stage_and_its_evidence(tmp_path, caplog):
    settings = {"total_timesteps": 40 * 32768, "num_envs": 256, "num_steps": 128, "save_freq": 32768, "threads": 1}
    unbroken = playmill.train("asteroids", out=tmp_path, final_episodes=0, quiet=True, **settings)
    logged = [{name: row[name] for name in row if name.startswith("curriculum/")} for row in metric_rows(tmp_path)]
    middle = next(
        row["steps"] for row in metric_rows(tmp_path) if row["curriculum/passed"] and 0 < row["curriculum/evidence"] < 1
    )
    checkpoints = tmp_path / "checkpoints"
    shutil.copy(checkpoints / f"step-{middle:012d}.safetensors", checkpoints / "latest.safetensors")
    resumed = playmill.resume(tmp_path, quiet=True)
    assert resumed.weights_sha256 == unbroken.weights_sha256
    assert [
        {name: row[name] for name in row if name.startswith("curriculum/")} for row in metric_rows(tmp_path)
    ] == logged
    assert not caplog.text.count("afresh")

    renamed = dataclasses.replace(build("asteroids"), stages=["x", "y", "z"])
    assert playmill.resume(tmp_path, on=renamed, total_timesteps=41 * 32768, quiet=True).curriculum.passed == 0
    assert "curriculum starts afresh" in caplog.text


def test_without_a_curriculum_a_game_plays_its_last_stage(tmp_path):
    assert (started(build("asteroids")).states.stage == 2).all()
    result = playmill.train(
        zoo.Staged, out=tmp_path, curriculum=False, total_timesteps=1, workers=0, final_episodes=0, quiet=True
    )
    assert (result.curriculum, metric_rows(tmp_path)[0]["metrics/doors"]) == (None, 6)


def test_stages_that_make_no_sense_are_refused():
    with pytest.raises(InputError, match="needs the field `stage"):
        dataclasses.replace(probe("bandit"), stages=["one"])
    with pytest.raises(InputError, match="between 0 and 1"):
        kit.Stage("sure", threshold=70)
    with pytest.raises(InputError, match="list of up to"):
        dataclasses.replace(build("asteroids"), stages=3)
