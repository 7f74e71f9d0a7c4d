"""Drawing a level, and watching replays."""

from unittest import mock

import pytest

import playmill
from playmill import InputError, kit
from playmill.games.npp import kinds
from playmill.games.npp.drawing.enemies import ENEMIES
from playmill.games.npp.drawing.renderer import LevelRenderer
from playmill.games.npp.files import read_levels
from playmill.games.npp.formats import level_file, replay_file
from playmill.games.npp.replay import replay_levels
from playmill.games.npp.rules import base_game
from playmill.games.npp.settings import NppSettings
from playmill.games.npp.table_builder import build_tables
from support.npp import JUMP, RIGHT, at, hall, level_of, play

ROOM = "|".join(["." * 10] * 3 + ["n" + "." * 9])


def drawn(level, frames=0):
    """Return each call of the canvas for a level after some frames of rest, as its name and its arguments."""
    tables = build_tables([level])
    env = kit.SingleEnv(base_game(tables), ["reset", "step"])
    env.reset(case=0)
    for _ in range(frames):
        env.step(0)
    canvas = mock.Mock(kit.Canvas)
    LevelRenderer(tables, ["title"]).draw_state(canvas, env.state, [])
    return [(name, arguments) for name, arguments, _ in canvas.method_calls]


@pytest.mark.parametrize("frames", [0, 70])
def test_each_enemy_has_a_shape_of_its_own(frames):
    def shape(kind):
        calls = drawn(level_of(ROOM, (kind, *at(8, 1))), frames)
        return repr([(name, arguments[0]) for name, arguments in calls])  # without the colours

    assert ENEMIES.keys() > kinds.IGNORABLE
    assert len({shape(kind) for kind in [*ENEMIES, kinds.MINE, kinds.BOOST_PAD]}) == len(ENEMIES) + 2


def test_a_drawn_beam_ends_at_a_wall_or_a_closed_door():
    def end_of_beam(*records):
        calls = drawn(level_of("n.........", (kinds.LASER_TURRET, *at(2, 0)), *records))
        return next(points[1][0] for name, (points, *_) in calls if name == "line" and points[0] == (84, 36))

    assert end_of_beam() == pytest.approx(11 * 24, abs=1)
    door = (kinds.LOCKED_DOOR, *at(5, 0, 2)), (kinds.LOCKED_SWITCH, *at(8, 0))
    assert end_of_beam(*door) == pytest.approx(7 * 24, abs=1)


def test_the_clock_and_the_gold_are_shown():
    texts = [arguments[0] for name, arguments in drawn(level_of("n.$$"), frames=30) if name == "text"]
    assert texts == ["title", "89.5 s   0 of 2 gold"]


@pytest.mark.slow
def test_watch_plays_each_replay_of_a_folder_to_its_end(tmp_path):
    folder = tmp_path / "replays"
    folder.mkdir()
    (folder / "1").write_bytes(replay_file(hall(1), RIGHT * 99, wins=True))
    (folder / "2").write_bytes(replay_file(hall(1), JUMP * 70, wins=False))
    viewing = playmill.watch(folder, video=tmp_path / "a.mp4", width=320)
    assert (viewing.episodes, viewing.steps) == (2, play(hall(1), RIGHT * 99).final_frame + 70)


def test_playback_ends_real_replays_as_the_replay_command_does(oracles):
    folder = oracles / "npp" / "files"
    expected = list(replay_levels([level for level in read_levels(folder) if level.inputs]))
    settings = NppSettings.for_replay(folder)
    results = playmill.evaluate("npp@scripted", game_settings=settings, episodes=len(expected)).by_level
    assert len(expected) > 20
    assert [(each.success, each.length) for each in results] == [
        (each.outcome == "win", each.final_frame) for each in expected
    ]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("level", level_file(hall(1)), "without inputs"),
        ("a.replay", replay_file(hall(1), RIGHT * 99, wins=True)[:-1], "cut short"),
        ("a.safetensors", level_file(hall(1))[:-1], "not a playmill checkpoint"),
    ],
    ids=["level", "damaged replay", "other file"],
)
def test_watch_names_what_is_wrong_with_a_file(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        playmill.watch(tmp_path / name, video=tmp_path / "a.mp4")
