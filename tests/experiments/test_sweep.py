"""Sweeps, with real worker processes and Optuna's real storage."""

import json
import subprocess

import optuna
import psutil
import pytest

import playmill
from playmill import InputError
from playmill.envs.sources import find_game
from playmill.experiments.sweep.search_space import SearchRange, SearchSpace, TrialSettings
from playmill.experiments.sweep.trial_store import TrialStore
from playmill.ui.experiments import describe_sweep
from support import PLAYMILL, posix_only, wait_until

BRIEF = {"total_timesteps": 5000, "num_envs": 32, "episodes": 20, "retest_seeds": 0, "jobs": 1}


def stored_trials(folder):
    name = json.loads((folder / "sweep.json").read_text())["study"]
    return optuna.load_study(study_name=name, storage=f"sqlite:///{folder / 'study.db'}").trials


def kill_sweep_after_three_trials(arguments, log):
    """Run a sweep's command, kill it, and check that its workers end too."""
    with log.open("w") as stderr, subprocess.Popen([*PLAYMILL, "sweep", *arguments], stderr=stderr) as process:
        wait_until(lambda: log.read_text().count("  trial ") >= 3, process)
        workers = psutil.Process(process.pid).children(recursive=True)
        process.kill()
    wait_until(lambda: not any(each.is_running() and each.status() != "zombie" for each in workers), seconds=30)


@posix_only
@pytest.mark.slow
def test_a_killed_sweep_resumes_and_its_winner_solves_the_game(tmp_path):
    out = tmp_path / "sweep"
    settings = {"out": out, "learning_rate": 1e-5, "total_timesteps": 150_000, "ranges": "learning-rate=1e-5..1e-2"}
    settings |= {"trials": 12, "jobs": 2, "retest_seeds": 3, "episodes": 50}
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
    kill_sweep_after_three_trials(["cartpole", *flags, "--game.max-steps=150"], tmp_path / "log")
    before = {trial.number: trial.value for trial in stored_trials(out) if trial.state.name == "COMPLETE"}

    sweep = playmill.sweep("cartpole", game_settings={"max_steps": 150}, **settings)
    after = stored_trials(out)
    assert 3 <= len(before) < sum(sweep.trials.values()) == 12
    assert sweep.trials["failed"] == 0
    assert {number: after[number].value for number in before} == before
    assert all(trial.state.is_finished() for trial in after)
    assert after[0].params == {"learning-rate": 1e-5}
    start, tuned = json.loads(json.dumps(sweep.to_json()))["retest"]["groups"]
    assert start["mean"]["mean"] < tuned["mean"]["mean"] > 140
    assert "tuned against start" in describe_sweep(sweep, "cartpole")

    retested = json.loads((out / f"trial-{sweep.trial}" / "seed-1" / "run.json").read_text())
    run = playmill.train("cartpole", out=tmp_path / "run", config=sweep.config, threads=1, quiet=True).run
    from_config = json.loads((run / "run.json").read_text())
    assert from_config["game"] == retested["game"]
    differing = {name for name, value in from_config["settings"].items() if value != retested["settings"][name]}
    assert differing <= {"final_episodes", "threads"}


@pytest.mark.slow
def test_crashing_trials_do_not_end_the_sweep_and_no_trial_wins_by_raising_its_reward(tmp_path, monkeypatch):
    def enqueue_every_prize(store, params):
        for prize in ("1", "2", "1e6"):  # raises an exception; exits the process; finishes
            store._study.enqueue_trial({"game.prize": prize})

    monkeypatch.setattr(TrialStore, "enqueue_first", enqueue_every_prize)
    settings = BRIEF | {"total_timesteps": 500, "workers": 0, "game_settings": {"odds": 1.0}, "out": tmp_path}
    sweep = playmill.sweep("support.planted:Touchy", ranges=["game.prize=1,2,1e6"], trials=3, **settings)
    raised, exited, _ = stored_trials(tmp_path)
    assert "own words" in raised.user_attrs["failure"]
    assert "exited with status 3" in exited.user_attrs["failure"]
    assert sweep.trials == {"complete": 1, "pruned": 0, "failed": 2}
    assert sweep.settings == {"game.prize": 1e6}
    assert sweep.score <= 100  # the prize of the starting game


@pytest.mark.slow
def test_two_folders_share_one_storage_and_poor_trials_are_pruned(tmp_path):
    settings = BRIEF | {"storage": str(tmp_path / "shared.log"), "ranges": ["learning-rate=1e-6..1e-2"]}
    settings |= {"total_timesteps": 20_000}
    first = playmill.sweep("cartpole", out=tmp_path / "a", trials=18, **settings)
    second = playmill.sweep("cartpole", out=tmp_path / "b", trials=19, **settings)
    assert first.trials["pruned"] > 0
    assert sum(second.trials.values()) == 19
    assert all(second.trials[state] >= count for state, count in first.trials.items())
    assert second.score >= first.score
    with pytest.raises(InputError, match="holds a sweep with another"):
        playmill.sweep("cartpole", out=tmp_path / "a", trials=1, **settings | {"gamma": 0.5})


def test_a_spent_budget_stays_spent(tmp_path):
    first = playmill.sweep("cartpole", out=tmp_path, minutes=0.02, **BRIEF)
    second = playmill.sweep("cartpole", out=tmp_path, minutes=0.02, **BRIEF)
    assert first.seconds >= 1.2
    assert second.trials == first.trials
    assert second.trial == first.trial
    assert "--config" in describe_sweep(second, "cartpole")


@pytest.mark.slow
def test_a_stored_sweep_goes_on_in_the_version_of_the_game_that_it_began_in(tmp_path, monkeypatch):
    settings = BRIEF | {"total_timesteps": 500, "ranges": ["learning-rate=1e-4..1e-2"], "out": tmp_path}
    playmill.sweep("support.games:evolving_shelf", trials=1, **settings)
    monkeypatch.setenv("SHELF_UPGRADED", "1")
    resumed = playmill.sweep("support.games:evolving_shelf", trials=2, **settings)
    assert sum(resumed.trials.values()) == 2
    assert 'stock = "old"' in resumed.config.read_text()


def test_reopening_closes_only_this_folders_running_trials_and_counts_none_as_failed(tmp_path):
    journal = str(tmp_path / "shared.log")

    def open_store(owner):
        return TrialStore(journal, "study", [SearchRange("gamma", low=0.9, high=1)], minimize=False, owner=owner)

    open_store("other machine").ask()
    killed = open_store("this machine")
    killed.ask()
    killed.tell_failed(killed.ask()[0], "cut short")  # as version 0.1.0 stored an interrupted trial
    reopened = open_store("this machine")
    assert [trial.state.name for trial in reopened._study.trials] == ["RUNNING", "FAIL", "FAIL"]
    assert reopened.counts() == {"complete": 0, "pruned": 0, "failed": 0}


def test_ranges_take_any_setting():
    texts = ["--learning_rate = 1e-4..1e-2", "num-steps=8..64:log", "hidden=8 8,16", "norm-obs=true,false"]
    space = SearchSpace(find_game("cartpole"), [*texts, "reward-weights.upright=0..2", "game.frame-skip=1,2"], [])
    assert space.ranges[:2] == [
        SearchRange("learning-rate", low=1e-4, high=1e-2, log=True),
        SearchRange("num-steps", low=8, high=64, log=True, is_integer=True),
    ]
    params = {"hidden": "8 8", "norm-obs": "false", "reward-weights.upright": 0.5, "game.frame-skip": "2"}
    overrides = space.to_overrides(params, TrialSettings({"reward_weights": {"other": 1}}, {}))
    assert overrides.training == {"hidden": (8, 8), "norm_obs": False, "reward_weights": {"other": 1, "upright": 0.5}}
    assert overrides.game == {"frame_skip": 2}
    assert space.to_params(overrides) == params


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"ranges": ["gama=0..1"]}, "gamma"),
        ({"ranges": ["gamma=1..0"]}, "the lower first"),
        ({"ranges": ["gamma=0.5..2"]}, "gamma"),
        ({"ranges": ["gamma=0..1:log"]}, "above 0"),
        ({"ranges": ["num-steps=1.5..8"]}, "whole numbers"),
        ({"ranges": ["seed=1..5"]}, "not a setting to tune"),
        ({"ranges": ["activation=tanh,rulu"]}, "relu"),
        ({"ranges": ["reward-weights.uprite=0..1"]}, "upright"),
        ({"hold": ["hidden"]}, "not searched"),
        ({"metric": "cost"}, "reports no"),
        ({"ranges": ["memory-size=16..64"]}, "no effect"),
        ({"minutes": 0}, "minutes"),
    ],
)
def test_a_bad_sweep_is_refused_before_it_starts(tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        playmill.sweep("cartpole", out=tmp_path / "sweep", **settings)
    assert not (tmp_path / "sweep").exists()
