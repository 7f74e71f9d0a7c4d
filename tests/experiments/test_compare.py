"""Several seeds, and verdicts over them."""

import csv
import json
import shutil

import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

import playmill
from playmill import InputError
from playmill.evaluation.seed_statistics import (
    holm_adjust,
    interquartile_mean,
    probability_of_improvement,
    welch_p_value,
)
from playmill.experiments.compare import Standing, judge_pairs
from playmill.runs.folder import RunFolder
from support import command, command_json, probe

SMALL = {"total_timesteps": 40_000, "num_envs": 64, "hidden": [16], "threads": 1, "final_episodes": 50, "quiet": True}
FORMULA = '=1+1;"<b>é'
SHAPES = {
    "normal": lambda rng, seeds: rng.normal(size=seeds),
    "skewed": lambda rng, seeds: rng.exponential(size=seeds),
    "learns or not": lambda rng, seeds: rng.integers(2, size=seeds) + rng.normal(0, 0.02, seeds),
}


def winners(*groups, **options):
    standings = [Standing.of(str(index), dict(enumerate(scores))) for index, scores in enumerate(groups)]
    return [pair.winner for pair in judge_pairs(standings, **options)]


@pytest.mark.parametrize("seeds", [3, 5, 10])
@pytest.mark.parametrize("shape", SHAPES)
def test_equal_settings_seldom_have_a_winner(seeds, shape):
    rng, draw = np.random.default_rng(seeds), SHAPES[shape]
    assert np.mean([winners(draw(rng, seeds), draw(rng, seeds)) != [None] for _ in range(400)]) <= 0.075


def test_many_equal_settings_seldom_have_any_winner():
    rng = np.random.default_rng(0)
    assert np.mean([any(winners(*rng.normal(size=(5, 5)))) for _ in range(150)]) <= 0.08


def test_two_standard_deviations_are_found_with_ten_seeds():
    rng = np.random.default_rng(0)
    assert np.mean([winners(rng.normal(size=10), rng.normal(2, size=10)) == ["1"] for _ in range(200)]) >= 0.9


def test_no_winner_comes_of_few_seeds_or_of_rounding():
    assert winners([1, 1.1], [100, 101]) == winners([0.1] * 3, [0.1] * 7) == winners([1], [2, 3, 4]) == [None]
    assert (winners([1] * 3, [2] * 3), winners([1] * 3, [2] * 3, lower_is_better=True)) == (["1"], ["0"])


@given(st.integers(0, 999), st.integers(2, 30), st.integers(2, 30))
def test_the_statistics_are_scipys(seed, some, others):
    rng = np.random.default_rng(seed)
    first, second = rng.normal(size=some), rng.normal(0.5, 3, others)
    assert welch_p_value(first, second) == pytest.approx(scipy.stats.ttest_ind(first, second, equal_var=False).pvalue)
    assert interquartile_mean(first).mean == pytest.approx(scipy.stats.trim_mean(first, 0.25))
    assert probability_of_improvement(first, second).mean == pytest.approx(
        scipy.stats.mannwhitneyu(first, second)[0] / some / others
    )


def test_a_clean_sweep_by_three_seeds_is_no_certainty():
    chance = probability_of_improvement(np.array([4.0, 5, 6]), np.array([1.0, 2, 3]))
    assert chance.low < 0.7 < chance.mean == chance.high == 1
    assert holm_adjust([0.04, 0.01, 0.03]) == pytest.approx([0.06, 0.03, 0.06])


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    playmill.train("cartpole", out=folder / "good", seeds=4, **SMALL | {"total_timesteps": 150_000})
    playmill.train("cartpole", out=folder / "poor", seeds=3, learning_rate=1e-5, exp_name=FORMULA, **SMALL)
    return folder


@pytest.fixture
def copied(runs, tmp_path):
    return shutil.copytree(runs, tmp_path / "runs")


def test_each_seed_is_the_run_that_it_would_be_alone_and_the_rest_resume(copied, tmp_path):
    before = [json.loads((copied / "poor" / f"seed-{seed}" / "result.json").read_text()) for seed in (1, 2, 3)]
    alone = playmill.train("cartpole", out=tmp_path / "alone", seed=2, learning_rate=1e-5, **SMALL)
    assert [each["weights_sha256"] == alone.weights_sha256 for each in before] == [False, True, False]
    shutil.rmtree(copied / "poor" / "seed-3")
    assert "1 of the seeds" in playmill.compare(copied / "poor").notes[0]
    resumed = playmill.resume(copied / "poor", quiet=True)
    assert [each.weights_sha256 for each in resumed] == [each["weights_sha256"] for each in before]
    with pytest.raises(InputError, match="a run for each seed"):
        playmill.evaluate(copied / "poor")


def test_the_command_names_the_winner_and_keeps_names_as_text(runs, tmp_path):
    told = command_json("compare", runs / "good", runs / "poor", "--csv", tmp_path / "out.csv")
    assert (told["winner"], [group["name"] for group in told["groups"]]) == ("good", ["good", FORMULA])
    assert set(told["differences"]) == {"learning-rate", "total-timesteps"}
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["kind"] for row in rows] == ["group"] * 2 + ["pair"] + ["run"] * 7
    assert {row["group"] for row in rows} == {"good", f"'{FORMULA}"}
    assert float(rows[2]["difference"]) == told["pairs"][0]["difference"]["mean"] < 0


def test_runs_group_by_their_settings_however_they_are_named(runs):
    singly = playmill.compare(*sorted(runs.glob("*/seed-*")), runs / "good" / "seed-1")
    assert singly.to_json() == playmill.compare(runs).to_json()
    few = playmill.compare(runs / "good" / "seed-1", runs / "poor")
    assert (few.verdict, "at least 3 seeds" in few.pairs[0].reason) == ("cannot tell", True)


def test_runs_can_be_judged_afresh_in_another_game(runs):
    short = playmill.compare(runs, game_settings={"max_steps": 5}, episodes=10)
    assert ([group.mean.mean for group in short.groups], short.verdict) == ([5, 5], "cannot tell")
    assert playmill.compare(runs, metric="length", lower_is_better=True).winner == FORMULA
    with pytest.raises(InputError, match="success"):
        playmill.compare(runs, metric="sucess")


def test_a_lost_or_stale_result_is_worked_out_again(runs, copied):
    (copied / "good" / "seed-1" / "result.json").write_text('{"format": 1, "wei')
    shutil.copy(copied / "poor" / "seed-2" / "result.json", copied / "good" / "seed-2")
    assert playmill.compare(copied / "good").groups[0].scores == playmill.compare(runs / "good").groups[0].scores


def test_broken_and_unfinished_runs_are_left_out_by_name(copied):
    good = copied / "good"
    (good / "seed-1" / "checkpoints" / "latest.safetensors").unlink()
    (good / "seed-2" / "checkpoints" / "latest.safetensors").write_bytes(b"half")
    stopped = playmill.train("cartpole", out=copied / "stopped", save_freq=10_000, **SMALL).run
    shutil.copy(min(stopped.glob("checkpoints/step-*")), stopped / "checkpoints" / "latest.safetensors")
    found = playmill.compare(copied)
    assert list(found.groups[0].scores) == [3, 4]
    assert all(
        word in note for word, note in zip(["seed-1", "seed-2", "playmill resume"], found.notes[:3], strict=True)
    )
    with RunFolder(stopped).locked():
        done = command("compare", copied / "poor", stopped)
    assert (done.returncode, "still training" in done.stderr, "Traceback" in done.stderr) == (2, True, False)


def test_runs_of_another_game_are_refused(copied):
    playmill.train(probe("bandit"), out=copied / "other", **SMALL)
    for function in (playmill.compare, playmill.report):
        with pytest.raises(InputError, match="Name the runs of one game"):
            function(copied)
    for path, words in [(copied / "missing", "no run folder"), (copied / "good" / "seeds.json", "is a file")]:
        with pytest.raises(InputError, match=words):
            playmill.compare(path)
