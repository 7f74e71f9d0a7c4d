"""The whole game, through training, evaluation, the keyboard and the viewer."""

import json
import shutil

import pytest

import playmill
from playmill.envs.sources import find_game
from playmill.games.npp.formats import replay_file
from playmill.games.npp.generator.catalog import NUM_TEST_LEVELS
from playmill.training.load_config import load_layers_with_overrides
from playmill.training.resolve import resolve_config
from support import build
from support.npp import REST, RIGHT, hall, level_of, write_levels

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


@pytest.mark.parametrize(("ignore", "note"), [(False, "Skipped 1 level"), (True, "ignored in 1 of 3 levels")])
def test_an_evaluation_notes_what_it_skipped_and_ignored(mixed_folder, ignore, note):
    settings = {"levels": str(mixed_folder), "ignore_unmodelled": ignore, "max_frames": 200}
    evaluation = playmill.evaluate("npp@trained", game_settings=settings, episodes=3, threads=1)
    assert note in json.dumps(evaluation.to_json())


@pytest.mark.slow
def test_the_shipped_policy_finishes_unseen_levels():
    assert playmill.evaluate("npp@trained", episodes=NUM_TEST_LEVELS, max_steps=4000).success.mean >= 0.85


def test_the_keyboard_plays_and_the_agents_wins_are_not_counted(tmp_path):
    game = build("npp", levels=write_levels(tmp_path / "levels", map(level_of, ["n$s.e", "e.s.n"])))
    arcade = game.arcade(playmill.load("npp@trained").act, 0)
    for keys in [{"right"}] * 130 + [{"t"}] + [set()] * 600:
        arcade.tick(keys)
    assert (arcade.summary()["finished"], arcade.summary()["gold"]) == (1, 1)


def test_a_video_is_recorded(tmp_path):
    viewing = playmill.watch("npp@trained", game_settings={"levels": "mixed"}, video=tmp_path / "a.mp4", seconds=0.5)
    assert viewing.frames > 5


@pytest.mark.slow
@pytest.mark.parametrize(("num_winning", "expected"), [(0, "none"), (1, "none"), (2, "replays")])
def test_the_preset_learns_from_your_replays_only_if_they_solve_enough_levels(tmp_path, num_winning, expected):
    for length in range(4):
        inputs = (RIGHT if length < num_winning else REST) * 99
        (tmp_path / str(length)).write_bytes(replay_file(hall(length), inputs, wins=True))
    source = find_game("npp")
    layers, _ = load_layers_with_overrides(source, "default", None, {}, {"levels": str(tmp_path)})
    assert resolve_config(layers, source.build(layers.game).spec, strict=True).config.demonstrations == expected
