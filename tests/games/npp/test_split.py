"""Which of a user's levels a run trains on, and which it is tested on."""

from dataclasses import replace

import pytest

import playmill
from playmill import InputError
from playmill.envs.sources import find_game
from playmill.games.npp import kinds
from playmill.games.npp.formats import replay_file
from playmill.runs.policy_source import find_policy
from support.npp import RIGHT, hall, write_levels

TINY = {"total_timesteps": 1000, "num_envs": 16, "hidden": [8], "final_episodes": 6, "threads": 1, "quiet": True}


def write_halls(folder, lengths):
    return write_levels(folder, map(hall, lengths))


def hall_lengths(game):
    """Return the lengths of a game's halls, read from where their exits are."""
    entities = game.tables.entities
    return [int(x) // 24 - 3 for x in entities.x[entities.kind == kinds.EXIT]]


def game_for_new_run(**settings):
    return find_game("npp").build(settings).spec.for_policy().compiled_game


def test_a_fifth_is_held_out_by_content_with_all_of_its_copies(tmp_path):
    game = game_for_new_run(levels=write_halls(tmp_path / "plain", range(15)))
    held_out = sorted(hall_lengths(game))
    assert held_out == [1, 2, 13], "stored runs rely on this choice"
    trained_on = sorted(hall_lengths(game.for_training))
    assert sorted(held_out + trained_on) == list(range(15))
    assert not game.evaluates_training_cases

    copies = write_halls(tmp_path / "copies", reversed(range(15)))
    for length in range(15):
        copy = replace(hall(length), records=hall(length).records[::-1].copy(), title="again")
        (tmp_path / "copies" / f"replay {length}").write_bytes(replay_file(copy, RIGHT * 9, wins=False))
    game = game_for_new_run(levels=copies)
    assert sorted(hall_lengths(game)) == held_out
    assert sorted(hall_lengths(game.for_training)) == sorted(trained_on * 2)


@pytest.mark.parametrize(
    ("levels", "test_levels", "trained_on", "overlaps"),
    [
        ([1, 2, 3] * 4, None, [1, 2, 3] * 4, True),
        ([1, 2, 3], [3, 4], [1, 2], False),
        ([1, 2], [1, 2, 3], [1, 2], True),
    ],
)
def test_a_test_on_training_levels_is_marked(tmp_path, levels, test_levels, trained_on, overlaps):
    test_folder = write_halls(tmp_path / "test", test_levels) if test_levels else None
    game = game_for_new_run(levels=write_halls(tmp_path / "train", levels), test_levels=test_folder)
    assert hall_lengths(game) == (test_levels or [1, 2, 3])
    assert hall_lengths(game.for_training) == trained_on
    assert game.evaluates_training_cases == overlaps


@pytest.mark.slow
def test_a_policy_is_evaluated_on_the_levels_that_it_has_not_trained_on(tmp_path, caplog):
    own = write_halls(tmp_path / "own", range(10))
    more = write_halls(tmp_path / "more", range(13))
    run = playmill.train("npp", out=tmp_path / "run", game_settings={"levels": own, "max_frames": 40}, **TINY).run

    def tested_on(policy, **settings):
        game = find_policy(policy).open_game(None, settings).compiled_game
        return hall_lengths(game), game.evaluates_training_cases

    held_out, overlaps = tested_on(run)
    assert (len(held_out), overlaps) == (2, False)
    assert tested_on(run, levels=more) == ([*held_out, 10, 11, 12], False)
    assert tested_on(run, test_levels=own) == (list(range(10)), True)
    for other_policy in ("npp@trained", "npp@random"):
        assert tested_on(other_policy, levels=own) == (list(range(10)), False)

    playmill.resume(run, total_timesteps=2000, quiet=True)
    assert tested_on(run) == (held_out, False)
    assert caplog.text == ""
    with pytest.raises(InputError, match="must keep its levels"):
        playmill.resume(run, total_timesteps=3000, game_settings={"levels": more}, quiet=True)


def test_a_run_of_the_first_version_has_trained_on_all_of_its_levels(tmp_path):
    game = game_for_new_run(levels=write_halls(tmp_path / "own", range(10)), version=1)
    assert hall_lengths(game) == hall_lengths(game.for_training) == list(range(10))
    assert (game.version, game.evaluates_training_cases) == (1, True)


def test_a_run_of_the_first_version_keeps_skipping_the_enemies_that_it_lacked(tmp_path):
    folder = write_levels(tmp_path / "own", [hall(1), hall(2, (kinds.MINI, 9, 9))])
    assert hall_lengths(game_for_new_run(levels=folder, version=1)) == [1]
    assert hall_lengths(game_for_new_run(levels=folder)) == [1, 2]
