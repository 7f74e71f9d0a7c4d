"""Sweeps, with real worker processes and Optuna's real storage."""

import contextlib
import json
import subprocess

import optuna
import psutil
import pytest

import playmill
from playmill import InputError, PlaymillError
from playmill.envs.sources import find_game
from playmill.experiments.sweep.ranges import Range, Space
from support import PLAYMILL, command_json, posix_only, wait_until

BRIEF = {"total_timesteps": 5000, "num_envs": 32, "episodes": 20, "retest_seeds": 0, "jobs": 1}


def trials_of(folder):
    name = json.loads((folder / "sweep.json").read_text())["study"]
    return optuna.load_study(study_name=name, storage=f"sqlite:///{folder / 'study.db'}").trials


@posix_only
def test_a_killed_sweep_goes_on_and_its_winner_solves_the_game(tmp_path):
    out, log = tmp_path / "sweep", tmp_path / "log"
    line = ["sweep", "cartpole", "--out", out, "--learning-rate=1e-5", "--total-timesteps=150000", "--trials=14"]
    line += ["--ranges", "learning-rate=1e-5..1e-2", "--jobs=2", "--retest-seeds=3", "--episodes=50"]
    line += ["--game.max-steps=150"]
    with log.open("w") as errors, subprocess.Popen([*PLAYMILL, *map(str, line)], stderr=errors) as process:
        wait_until(lambda: log.read_text().count("  trial ") >= 3, process)
        workers = psutil.Process(process.pid).children(recursive=True)
        process.kill()
    wait_until(lambda: not any(each.is_running() and each.status() != "zombie" for each in workers), seconds=30)
    before = {trial.number: trial.value for trial in trials_of(out) if trial.state.name == "COMPLETE"}

    found = command_json(*line)
    after = trials_of(out)
    assert 3 <= len(before) < sum(found["trials"].values()) == 14
    assert {number: after[number].value for number in before} == before
    assert all(trial.state.is_finished() for trial in after)
    assert after[0].params == {"learning-rate": 1e-5}
    start, tuned = found["retest"]["groups"]
    assert start["mean"]["mean"] < tuned["mean"]["mean"] > 140

    again = playmill.train("cartpole", out=tmp_path / "again", config=found["config"], threads=1, quiet=True)
    kept = json.loads((out / f"trial-{found['trial']}" / "seed-1" / "run.json").read_text())
    used = json.loads((again.run / "run.json").read_text())
    assert used["game"] == kept["game"]
    assert {name for name, value in used["settings"].items() if value != kept["settings"][name]} <= {
        "final_episodes",
        "threads",
    }


def test_trials_that_crash_do_not_end_it_and_none_wins_by_paying_itself_more(tmp_path):
    settings = BRIEF | {"total_timesteps": 500, "workers": 0, "game_settings": {"odds": 1.0}, "out": tmp_path}
    for trials in range(3, 60, 3):  # until each fate has been drawn
        with contextlib.suppress(PlaymillError):  # all may have failed so far
            found = playmill.sweep("support.planted:Touchy", ranges=["game.prize=1,2,1e6"], trials=trials, **settings)
        fates = " ".join(trial.user_attrs.get("failure", "finished") for trial in trials_of(tmp_path))
        if all(fate in fates for fate in ("own words", "exited with status 3", "finished")):
            break
    else:
        pytest.fail(fates)
    assert found.trials["failed"] >= 2
    assert found.settings == {"game.prize": 1e6}
    assert found.score <= 100  # the prize of the starting game


def test_two_folders_share_one_storage_and_poor_trials_are_pruned(tmp_path):
    settings = BRIEF | {"storage": str(tmp_path / "shared.log"), "ranges": ["learning-rate=1e-6..1e-2"]}
    settings |= {"total_timesteps": 20_000}
    first = playmill.sweep("cartpole", out=tmp_path / "a", trials=25, **settings)
    second = playmill.sweep("cartpole", out=tmp_path / "b", trials=26, **settings)
    assert first.trials["pruned"] > 0
    assert sum(second.trials[fate] - first.trials[fate] for fate in first.trials) == 1
    assert second.score >= first.score
    with pytest.raises(InputError, match="holds a sweep with another"):
        playmill.sweep("cartpole", out=tmp_path / "a", trials=1, **settings | {"gamma": 0.5})


def test_a_spent_budget_stays_spent(tmp_path):
    first, second = (playmill.sweep("cartpole", out=tmp_path, minutes=0.02, **BRIEF) for _ in range(2))
    assert first.seconds >= 1.2
    assert (second.trials, second.trial) == (first.trials, first.trial)


def test_ranges_take_any_setting():
    texts = ["--learning_rate = 1e-4..1e-2", "num-steps=8..64:log", "hidden=8 8,16", "norm-obs=true,false"]
    space = Space(find_game("cartpole"), [*texts, "reward-weights.upright=0..2", "game.frame-skip=1,2"], [])
    assert space.ranges[:2] == [
        Range("learning-rate", low=1e-4, high=1e-2, log=True),
        Range("num-steps", low=8, high=64, log=True, whole=True),
    ]
    point = {"hidden": "8 8", "norm-obs": "false", "reward-weights.upright": 0.5, "game.frame-skip": "2"}
    assert space.settings(point, {"reward_weights": {"other": 1}}, {}) == (
        {"hidden": (8, 8), "norm_obs": False, "reward_weights": {"other": 1, "upright": 0.5}},
        {"frame_skip": 2},
    )


@pytest.mark.parametrize(
    ("settings", "words"),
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
def test_a_bad_sweep_is_refused_before_it_starts(tmp_path, settings, words):
    with pytest.raises(InputError, match=words):
        playmill.sweep("cartpole", out=tmp_path / "sweep", **settings)
    assert not (tmp_path / "sweep").exists()
