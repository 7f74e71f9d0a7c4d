"""Training several seeds, and comparing groups of runs over them."""

import csv
import json
import shutil

import numpy as np
import pytest

import playmill
from playmill import InputError
from playmill.evaluation.seed_statistics import ERROR_RATE, welch_p_value
from playmill.experiments.compare import GroupScores, compare_pairs
from playmill.runs.folder import RunFolder
from playmill.ui.comparison import describe_comparison
from support import command_json, probe

SMALL = {"total_timesteps": 20_000, "num_envs": 64, "hidden": [16], "threads": 1, "final_episodes": 50, "quiet": True}
FORMULA = '=1+1;"<b>é'  # a name that a spreadsheet would run or split
DISTRIBUTIONS = {
    "normal": lambda rng, size: rng.normal(size=size),
    "skewed": lambda rng, size: rng.exponential(size=size),
    "learns or fails": lambda rng, size: rng.integers(2, size=size) + rng.normal(0, 0.02, size),
}


def winners(*all_scores, lower_is_better=False):
    """Return the winner of each pair of groups, which are named "0", "1" and so on."""
    groups = [GroupScores.from_scores(str(index), dict(enumerate(scores))) for index, scores in enumerate(all_scores)]
    return [pair.winner for pair in compare_pairs(groups, lower_is_better)]


@pytest.mark.slow
@pytest.mark.parametrize("num_seeds", [3, 5, 10])
@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
def test_equal_settings_seldom_differ_significantly(distribution, num_seeds):
    samples = DISTRIBUTIONS[distribution](np.random.default_rng(num_seeds), (400, 2, num_seeds))
    assert np.mean([welch_p_value(first, second) < ERROR_RATE for first, second in samples]) <= 0.075


@pytest.mark.slow
def test_among_many_equal_settings_there_is_seldom_any_winner():
    rng = np.random.default_rng(0)
    assert np.mean([any(winners(*rng.normal(size=(5, 5)))) for _ in range(100)]) <= 0.08


def test_ten_seeds_detect_a_gap_of_two_standard_deviations():
    rng = np.random.default_rng(0)
    assert np.mean([winners(rng.normal(size=10), rng.normal(2, size=10)) == ["1"] for _ in range(50)]) >= 0.9


def test_few_seeds_or_rounding_errors_give_no_winner():
    assert winners([1, 1.1], [100, 101]) == [None]
    assert winners([1], [2, 3, 4]) == [None]
    assert winners([0.1] * 3, [0.1] * 7) == [None]


def test_the_direction_decides_the_winner():
    assert winners([1] * 3, [2] * 3) == ["1"]
    assert winners([1] * 3, [2] * 3, lower_is_better=True) == ["0"]


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    playmill.train("cartpole", out=folder / "good", seeds=4, **SMALL | {"total_timesteps": 150_000})
    playmill.train("cartpole", out=folder / "poor", seeds=3, learning_rate=1e-5, exp_name=FORMULA, **SMALL)
    return folder


@pytest.fixture
def copied_runs(runs, tmp_path):
    return shutil.copytree(runs, tmp_path / "runs")


@pytest.mark.slow
def test_each_seed_trains_as_it_would_alone_and_missing_seeds_resume(copied_runs, tmp_path):
    poor = copied_runs / "poor"
    digests = [json.loads((poor / f"seed-{seed}" / "result.json").read_text())["weights_sha256"] for seed in (1, 2, 3)]
    alone = playmill.train("cartpole", out=tmp_path / "alone", seed=2, learning_rate=1e-5, **SMALL)
    assert [digest == alone.weights_sha256 for digest in digests] == [False, True, False]

    shutil.rmtree(poor / "seed-3")
    assert "1 of the seeds" in playmill.compare(poor).notes[0]
    assert [result.weights_sha256 for result in playmill.resume(poor, quiet=True)] == digests
    with pytest.raises(InputError, match="a run for each seed"):
        playmill.evaluate(poor)


def test_the_winner_is_named_and_the_csv_keeps_names_as_text(runs, tmp_path):
    comparison = playmill.compare(runs / "good", runs / "poor", csv=tmp_path / "out.csv")
    assert comparison.winner == "good"
    assert [group.name for group in comparison.groups] == ["good", FORMULA]
    assert set(comparison.differences) == {"learning-rate", "total-timesteps"}
    assert "against good: good is better" in describe_comparison(comparison)

    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["kind"] for row in rows] == ["group"] * 2 + ["pair"] + ["run"] * 7
    assert {row["group"] for row in rows} == {"good", f"'{FORMULA}"}
    assert float(rows[2]["difference"]) == comparison.pairs[0].difference.mean < 0


@pytest.mark.slow
def test_the_command_prints_the_documented_keys(runs):
    printed = command_json("compare", runs)
    assert printed["verdict"] == "good is better"
    assert printed.keys() >= {"metric", "lower_is_better", "groups", "pairs", "winner", "differences", "notes"}
    assert printed["groups"][0].keys() >= {"name", "seeds", "scores", "mean", "iqm", "basis", "sampled", "capped"}
    assert printed["pairs"][0].keys() >= {"difference", "improvement", "p_value", "winner", "verdict", "reason"}


def test_runs_are_grouped_by_their_settings_however_they_are_given(runs):
    one_by_one = playmill.compare(*sorted(runs.glob("*/seed-*")), runs / "good" / "seed-1")
    assert one_by_one.to_json() == playmill.compare(runs).to_json()
    too_few = playmill.compare(runs / "good" / "seed-1", runs / "poor")
    assert too_few.verdict == "cannot tell"
    assert "at least 3 seeds" in too_few.pairs[0].reason


def test_runs_can_be_evaluated_again_with_other_game_settings(runs):
    short = playmill.compare(runs, game_settings={"max_steps": 5}, episodes=10)
    assert [group.mean.mean for group in short.groups] == [5, 5]
    assert short.verdict == "cannot tell"


def test_runs_can_be_compared_by_another_metric(runs):
    assert playmill.compare(runs, metric="length", lower_is_better=True).winner == FORMULA
    with pytest.raises(InputError, match="Did you mean 'success'"):
        playmill.compare(runs, metric="sucess")


def test_a_damaged_or_stale_result_is_computed_again(runs, copied_runs):
    good = copied_runs / "good"
    (good / "seed-1" / "result.json").write_text('{"format": 1, "wei')
    shutil.copy(copied_runs / "poor" / "seed-2" / "result.json", good / "seed-2")
    assert playmill.compare(good).groups[0].scores == playmill.compare(runs / "good").groups[0].scores


def test_broken_and_unfinished_runs_are_left_out_with_a_note(copied_runs):
    good = copied_runs / "good"
    (good / "seed-1" / "checkpoints" / "latest.safetensors").unlink()
    (good / "seed-2" / "checkpoints" / "latest.safetensors").write_bytes(b"half")
    stopped = playmill.train("cartpole", out=copied_runs / "stopped", save_freq=5000, **SMALL).run
    shutil.copy(min(stopped.glob("checkpoints/step-*")), stopped / "checkpoints" / "latest.safetensors")

    comparison = playmill.compare(copied_runs)
    assert list(comparison.groups[0].scores) == [3, 4]
    assert "seed-1" in comparison.notes[0]
    assert "seed-2" in comparison.notes[1]
    assert "playmill resume" in comparison.notes[2]
    with RunFolder(stopped).locked(), pytest.raises(InputError, match="still training"):
        playmill.compare(copied_runs / "poor", stopped)


def test_runs_of_different_games_are_refused(copied_runs):
    playmill.train(probe("bandit"), out=copied_runs / "other", **SMALL)
    for function in (playmill.compare, playmill.report):
        with pytest.raises(InputError, match="Name the runs of one game"):
            function(copied_runs)


@pytest.mark.parametrize(("path", "message"), [("missing", "no run folder"), ("good/seeds.json", "is a file")])
def test_a_path_without_runs_is_refused(runs, path, message):
    with pytest.raises(InputError, match=message):
        playmill.compare(runs / path)
