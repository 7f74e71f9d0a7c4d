"""The whole game, through training, evaluation, the keyboard and the viewer."""

import json
import shutil

import pytest

import playmill
from playmill.games.npp.generator.catalog import NUM_TEST_LEVELS
from support import build
from support.npp import level_of, write_levels

TINY = {"total_timesteps": 1000, "num_envs": 16, "hidden": [8], "final_episodes": 6, "threads": 1, "quiet": True}


@pytest.fixture
def settings(tmp_path):
    """Game settings with three test levels, of which one cannot be won and one is also among the two for training."""
    return {
        "levels": write_levels(tmp_path / "levels", map(level_of, ["n.s.e", "e.s.n"])),
        "test_levels": write_levels(tmp_path / "tests", map(level_of, ["nse", "n#se", "n.s.e"])),
        "max_frames": 2000,
    }


def test_evaluation_plays_each_test_level_equally_often_and_training_none(settings):
    assert playmill.evaluate("npp@trained", game_settings=settings, episodes=30).success.mean == 2 / 3
    assert build("npp", **settings).for_training.cases == 1


@pytest.mark.slow
def test_a_run_keeps_its_own_copy_of_the_levels(tmp_path, settings):
    run = playmill.train("npp", out=tmp_path / "run", game_settings=settings, **TINY).run
    before = playmill.evaluate(run, episodes=3)
    shutil.rmtree(settings["levels"])
    shutil.rmtree(settings["test_levels"])
    assert playmill.evaluate(run, episodes=3) == before
    assert playmill.resume(run, total_timesteps=3000, quiet=True).steps >= 3000


@pytest.mark.parametrize(("ignore", "note"), [(False, "Skipped 2 levels"), (True, "ignored in 1 of 3 levels")])
def test_an_evaluation_notes_what_it_skipped_and_ignored(mixed_folder, ignore, note):
    settings = {"levels": str(mixed_folder), "ignore_unmodelled": ignore, "max_frames": 200}
    evaluation = playmill.evaluate("npp@trained", game_settings=settings, episodes=3, threads=1)
    assert note in json.dumps(evaluation.to_json())


@pytest.mark.slow
def test_the_shipped_policy_finishes_unseen_levels():
    assert playmill.evaluate("npp@trained", episodes=NUM_TEST_LEVELS, max_steps=4000).success.mean >= 0.9


def test_the_keyboard_plays_and_the_agents_wins_are_not_counted(tmp_path):
    game = build("npp", levels=write_levels(tmp_path / "levels", map(level_of, ["n$s.e", "e.s.n"])))
    arcade = game.arcade(playmill.load("npp@trained").act, 0)
    for keys in [{"right"}] * 130 + [{"t"}] + [set()] * 600:
        arcade.tick(keys)
    assert (arcade.summary()["finished"], arcade.summary()["gold"]) == (1, 1)


def test_a_video_is_recorded(tmp_path):
    viewing = playmill.watch("npp@trained", game_settings={"levels": "mixed"}, video=tmp_path / "a.mp4", seconds=0.5)
    assert viewing.frames > 5
