"""The game's own terms: ids, the clock and scores, and the levels of its campaign."""

from dataclasses import replace

import numpy as np
import pytest

import playmill
from playmill import InputError
from playmill.games.npp.clock import episode_score
from playmill.games.npp.files import indices_named, read_entries
from playmill.games.npp.formats import level_file, parse
from playmill.games.npp.ids import episode_id, level_id, numbers_in_pack
from playmill.games.npp.state import CLOCK
from support import build, started
from support.npp import REST, RIGHT, hall, level_of, play, write_levels


@pytest.mark.parametrize(
    ("number", "level", "episode"),
    [
        (19, "SI-D-00-04", "SI-D-00"),
        (625, "S-A-01-00", "S-A-01"),
        (1199, "S-X-19-04", "S-X-19"),
        (2400, "SU-A-00-00", "SU-A-00"),
        (1807, "?-C-01", None),
        (125, None, None),
        (None, None, None),
    ],
)
def test_a_levels_number_gives_its_id(number, level, episode):
    assert (level_id(number), episode_id(number)) == (level, episode)


def test_a_pack_has_ids_only_with_the_name_and_length_of_one_of_the_games():
    assert numbers_in_pack("SL.txt", 600) == list(range(1200, 1800))
    assert numbers_in_pack("s2-even.pack.gz", 300)[4:6] == [2404, 2410]
    assert numbers_in_pack("SL.txt", 599) is None
    assert numbers_in_pack("mine.txt", 600) is None


def test_a_level_file_keeps_its_number():
    assert parse(level_file(replace(hall(1), number=625)), "file")[0].name == "S-A-01-00 hall 1"


@pytest.mark.parametrize(
    ("name", "indices"),
    [("S-A-01-00", [1]), (" a-1-0 ", [1]), ("s a 01 01", [2]), ("S-A-01", [1, 2]), ("HALL 2", [2]), ("1", [0])],
)
def test_a_level_is_named_as_players_type_it(name, indices):
    levels = [replace(hall(length), number=624 + length) for length in range(3)]
    assert indices_named(levels, name) == indices
    with pytest.raises(InputError, match="from S-E-00-04 to S-A-01-01"):
        indices_named(levels, "SL-A-01-00")


def test_a_score_is_the_clock_with_two_seconds_for_each_gold():
    result = play(level_of("n$$se"), RIGHT * 200)
    assert result.score == round(94 - (result.final_frame - 1) / 60, 3)
    assert play(level_of("n$$se"), REST * 9).score is None
    assert episode_score([95, 88, 90, 100, 80]) == 93


@pytest.mark.parametrize(("text", "frames"), [("n..#se", 60), ("n$.#se", 180)])
def test_the_ninja_dies_when_the_clock_runs_out(tmp_path, text, frames):
    game = build("npp", levels=write_levels(tmp_path / "levels", [level_of(text)]), clock=1)
    env = playmill.kit.SingleEnv(game, ["reset", "step"])
    env.reset(case=0)
    while env.step(2) == playmill.kit.ONGOING:
        pass
    assert (env.state.frame, env.state.ninja.cause) == (frames, CLOCK)


def test_an_evaluation_gives_each_levels_result_under_its_id(tmp_path):
    levels = [replace(level_of("n$se", title="open"), number=625), level_of("n#se", title="walled")]
    settings = {"levels": write_levels(tmp_path / "levels", levels), "clock": 5}
    won, lost = playmill.evaluate("npp@trained", game_settings=settings, episodes=4).by_level
    assert (won.level, won.success, won.metrics["gold"]) == ("S-A-01-00 open", 1, 1)
    assert 90 < won.metrics["score"] < 92
    assert (lost.level, lost.success, lost.metrics["frames"]) == ("walled", 0, 300)
    (chosen,) = playmill.evaluate("npp@trained", game_settings=settings | {"level": "A-01-00"}, episodes=2).by_level
    assert chosen.level == won.level


@pytest.mark.slow
@pytest.mark.parametrize("pack", ["S", "SL", "S2"])
def test_every_level_of_the_campaign_loads_and_plays(oracles, pack):
    path = oracles / "npp" / "campaign" / f"{pack}-even.pack.gz"
    assert level_id(read_entries(path)[5].number).endswith("-C-00-00")
    game = build("npp", levels=str(path))
    assert (game.cases, list(game.notes)) == (300, [])
    envs = started(game, 300)
    envs.set_cases(np.arange(300))
    envs.reset(np.arange(300, dtype=np.uint64))
    for _ in range(200):
        envs.sample_actions()
        envs.step()
        assert np.abs(envs.observations).max() < 10
