"""Which way a metric is better, and that stopping early does not make a cost better."""

import shutil
from pathlib import Path

import optuna
import pytest

import playmill
from playmill import Estimate, Evaluation, InputError
from playmill.envs.vec_env import Runtime
from playmill.experiments.collection import collect_runs
from playmill.experiments.compare import Standing, judge_pairs
from playmill.experiments.metric import Metric, choose_metric
from playmill.experiments.reevaluation import Reevaluation
from playmill.experiments.sweep.trials import Score
from support.editable import SMALL, write_till

COST = Metric("cost", lower_is_better=True)


def evaluation(cost, *, success, length, capped=0, limit=200):
    cost, success, length = (Estimate(value, value, value) for value in (cost, success, length))
    return Evaluation(100, "greedy", capped, limit, "score", success, length, success, {"cost": cost}, {})


def test_a_direction_is_the_users_or_the_games_or_is_asked_for():
    def lower_is_better(name, asked=None):
        return choose_metric(name, asked, lambda: {"cost": True, "gold": False}).lower_is_better

    assert [lower_is_better(name) for name in ("cost", "cost_per_success")] == [True, True]
    assert [lower_is_better(name) for name in ("gold", "return", "success")] == [False] * 3
    assert (lower_is_better("cost", False), lower_is_better("length", True)) == (False, True)
    with pytest.raises(InputError, match="--lower-is-better or --higher-is-better"):
        lower_is_better("length")


def test_compare_ranks_a_games_cost_by_the_lowest_in_a_run_that_did_not_record_that(tmp_path):
    run = shutil.copytree(Path(__file__).parents[1] / "runs/samples/format-1/poe2", tmp_path / "run")
    reevaluation = Reevaluation(None, None, {}, None, None, Runtime())
    assert reevaluation.directions(collect_runs([run], finished_only=False)) == {"cost": True}


def test_a_sweep_takes_the_games_direction_and_keeps_it(tmp_path, monkeypatch):
    monkeypatch.setattr("playmill.experiments.sweep.sweep._Sweeper.complete", lambda sweeper: sweeper.bench.metric)
    assert playmill.sweep("poe2", out=tmp_path, metric="cost") == COST
    assert [each.direction.name for each in optuna.get_all_study_summaries(f"sqlite:///{tmp_path}/study.db")] == [
        "MINIMIZE"
    ]
    with pytest.raises(InputError, match="has taken a lower cost"):
        playmill.sweep("poe2", out=tmp_path, metric="cost", higher_is_better=True)
    with pytest.raises(InputError, match="not both"):
        playmill.sweep("poe2", out=tmp_path, metric="cost", lower_is_better=True, higher_is_better=True)


def test_an_envs_metric_needs_a_flag(tmp_path):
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
        evaluation(10, success=0.1, length=9000, capped=90, limit=10_000),
    ],
    ids=["always at the game's limit", "mostly at the game's limit", "mostly capped"],
)
def test_unfinished_episodes_do_not_make_a_cost_better(idle):
    busy = evaluation(50, success=1, length=30)
    assert Score.of(busy, COST).adjusted == 50 < Score.of(idle, COST).adjusted
    standings = [Standing.of_evaluations("", dict.fromkeys(range(3), each), COST, {}) for each in (busy, idle)]
    assert "unfinished" in judge_pairs(standings, lower_is_better=True)[0].reason


def test_costs_keep_their_order_in_a_game_of_fixed_length():
    cheap, dear = (Score.of(evaluation(cost, success=0, length=200), COST) for cost in (3, 4))
    assert (cheap.adjusted < dear.adjusted, cheap.figure) == (True, 3)
