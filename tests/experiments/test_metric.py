"""The direction of a metric, and that truncated episodes do not make a cost look better."""

import shutil
from pathlib import Path

import optuna
import pytest

import playmill
from playmill import Estimate, Evaluation, InputError
from playmill.envs.runtime import Runtime
from playmill.experiments.collection import collect_runs
from playmill.experiments.compare import GroupScores, compare_pairs
from playmill.experiments.metric import Metric, choose_metric, requested_direction
from playmill.experiments.reevaluation import Reevaluation
from playmill.experiments.sweep.trials import TrialScore
from support.editable import SMALL, write_till

COST = Metric("cost", lower_is_better=True)


def evaluation(cost, *, success, length, capped=0, max_steps=200):
    cost, success, length = (Estimate(value, value, value) for value in (cost, success, length))
    return Evaluation(100, "greedy", capped, max_steps, "score", success, length, success, {"cost": cost}, {})


def game_directions():
    return {"cost": True, "gold": False}


@pytest.mark.parametrize(
    ("name", "requested", "lower_is_better"),
    [
        ("cost", None, True),
        ("cost_per_success", None, True),
        ("gold", None, False),
        ("return", None, False),
        ("success", None, False),
        ("cost", False, False),
        ("length", True, True),
    ],
)
def test_the_direction_is_the_users_or_else_the_games(name, requested, lower_is_better):
    assert choose_metric(name, requested, game_directions) == Metric(name, lower_is_better)


def test_a_missing_or_contradictory_direction_is_refused():
    with pytest.raises(InputError, match="--lower-is-better or --higher-is-better"):
        choose_metric("length", None, game_directions)
    with pytest.raises(InputError, match="not both"):
        requested_direction(lower_is_better=True, higher_is_better=True)


@pytest.mark.slow
def test_the_game_gives_the_direction_for_a_run_that_did_not_record_it(tmp_path):
    run = shutil.copytree(Path(__file__).parents[1] / "runs/samples/format-1/poe2", tmp_path / "run")
    reevaluation = Reevaluation(None, None, {}, None, None, Runtime())
    assert reevaluation.metric_directions(collect_runs([run], finished_only=False)) == {"cost": True}


@pytest.mark.slow
def test_a_sweep_takes_the_games_direction_and_keeps_it(tmp_path, monkeypatch):
    monkeypatch.setattr("playmill.experiments.sweep.sweep._Sweeper.run", lambda sweeper: sweeper.runner.metric)
    assert playmill.sweep("poe2", out=tmp_path, metric="cost", ranges=["gamma=0.9..1"]) == COST
    (study,) = optuna.get_all_study_summaries(f"sqlite:///{tmp_path}/study.db")
    assert study.direction.name == "MINIMIZE"
    with pytest.raises(InputError, match="has searched for a lower cost"):
        playmill.sweep("poe2", out=tmp_path, metric="cost", ranges=["gamma=0.9..1"], higher_is_better=True)


def test_a_python_envs_metric_needs_a_flag(tmp_path):
    game = f"{write_till(tmp_path / 'till.py')}:Till"
    run = playmill.train(game, out=tmp_path / "run", **SMALL).run
    with pytest.raises(InputError, match="does not say whether"):
        playmill.compare(run, metric="outlay")
    with pytest.raises(InputError, match="does not say whether"):
        playmill.sweep(game, metric="outlay", out=tmp_path / "sweep", trials=1)
    assert not (tmp_path / "sweep").exists()
    assert playmill.compare(run, metric="outlay", lower_is_better=True).groups[0].scores == {1: 6}


@pytest.mark.parametrize(
    "idle",
    [
        evaluation(0, success=0, length=200),
        evaluation(10, success=0.1, length=185),
        evaluation(10, success=0.1, length=9000, capped=90, max_steps=10_000),
    ],
    ids=["always at the game's limit", "mostly at the game's limit", "mostly capped"],
)
def test_unfinished_episodes_do_not_make_a_cost_better(idle):
    busy = evaluation(50, success=1, length=30)
    assert TrialScore.from_evaluation(busy, COST).value == 50 < TrialScore.from_evaluation(idle, COST).value
    groups = [GroupScores.from_evaluations("", dict.fromkeys(range(3), each), COST, {}) for each in (busy, idle)]
    assert "unfinished" in compare_pairs(groups, lower_is_better=True)[0].reason


def test_costs_keep_their_order_in_a_game_of_fixed_length():
    cheap = TrialScore.from_evaluation(evaluation(3, success=0, length=200), COST)
    expensive = TrialScore.from_evaluation(evaluation(4, success=0, length=200), COST)
    assert cheap.value < expensive.value
    assert cheap.mean == 3
