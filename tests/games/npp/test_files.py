"""Reading and writing N++'s files, whether intact or damaged."""

import struct
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from playmill import InputError
from playmill.envs.compiled import CompiledVecEnv
from playmill.games.npp import kinds
from playmill.games.npp.files import read_levels
from playmill.games.npp.formats import level_file, parse, replay_file
from playmill.games.npp.level import Level
from playmill.games.npp.replay import replay_levels
from playmill.games.npp.rules import base_game
from playmill.games.npp.table_builder import build_tables
from support.npp import RIGHT, at, level_of, play

DOOR = (kinds.LOCKED_DOOR, *at(3, 0, 2)), (kinds.LOCKED_SWITCH, *at(1, 0))
LEVEL = level_of("n.$..s.e", *DOOR, title="one # two")
INPUTS = RIGHT * 150


def same_level(first, second):
    return np.array_equal(first.tiles, second.tiles) and np.array_equal(first.records, second.records)


def pack_line(title="one # two"):
    """Return `LEVEL` as a line of a pack."""
    groups = {0: [at(0, 0)], 2: [at(2, 0)], 3: [at(7, 0) + at(5, 0)], 6: [(*at(3, 0, 2), 0, *at(1, 0))]}
    content = bytes(4) + LEVEL.tiles.tobytes()
    for kind in (0, 1, 2, 3, 5, 6, 8, *range(10, 29)):
        entries = groups.get(kind, [])
        content += len(entries).to_bytes(2) + b"".join(map(bytes, entries))
    return f"${title}#{(content + bytes(4))[::-1].hex()[::-1]}#"


def attract_file():
    """Return `LEVEL` and `INPUTS` as the game would save them, with a counted switch and a stray mine."""
    content = bytearray(level_file(LEVEL) + bytes([kinds.MINE, *at(4, 0), 0, 0]))
    content[1150 + 2 * kinds.LOCKED_SWITCH] = 1
    demo = struct.pack("<B6IB", 0, 30 + len(INPUTS), 1, len(INPUTS), 0, 0, 0, 1) + b"\xff" * 4 + INPUTS
    return struct.pack("<2I", len(content) - 8, len(demo)) + content[8:] + demo


def old_replay(content):
    return struct.pack("<2I", len(content), len(INPUTS)) + content + INPUTS


FILES = {
    "level": level_file(LEVEL),
    "bare level": bytes(184) + level_file(LEVEL)[184:],
    "attract": attract_file(),
    "replay": replay_file(LEVEL, INPUTS, wins=True),
    "old replay": old_replay(level_file(LEVEL)),
    "nine-byte doors": old_replay(level_file(LEVEL)[:-5] + bytes([4, *at(1, 0), 9])),
    "pack": pack_line().encode(),
}


@pytest.mark.parametrize("kind", FILES)
def test_each_format_is_recognised_by_its_content(kind):
    (level,) = parse(FILES[kind], "file")
    assert same_level(level, LEVEL)
    assert level.inputs == (None if "level" in kind or kind == "pack" else INPUTS)
    assert level.title == ("" if kind == "bare level" else LEVEL.title)


@pytest.mark.parametrize("kind", sorted(FILES.keys() - {"bare level"}))
def test_a_file_that_is_cut_anywhere_is_refused(kind):
    for length in range(len(FILES[kind])):
        with pytest.raises(InputError, match="my file"):
            parse(FILES[kind][:length], "my file")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_pack_reads_alike_however_it_is_saved(encoding):
    levels = parse(f"\r\n{pack_line('café')} \r\n\r\n{pack_line().upper()}\r\n".encode(encoding), "pack")
    assert [(level.title, same_level(level, LEVEL)) for level in levels] == [("café", True), ("ONE # TWO", True)]


@given(st.sampled_from(sorted(FILES)), st.lists(st.tuples(st.integers(-200, 12), st.integers(0, 255)), max_size=6))
def test_a_damaged_file_is_refused_or_plays_within_bounds(kind, damage):
    content = bytearray(FILES[kind])
    for place, byte in damage:
        content[place] = byte
    try:
        levels = parse(bytes(content), "file")
    except InputError:
        return
    assert next(replay_levels([replace(levels[0], inputs=INPUTS)], check_bounds=True)).final_frame <= len(INPUTS)


@pytest.mark.slow
def test_random_levels_play_within_bounds():
    """The entities are in walls, in heaps and outside the world, and some tile ids are unknown."""
    rng = np.random.default_rng(0)
    levels = []
    for _ in range(256):
        records = rng.integers([1, 0, 0, 0, 0], [29, 256, 256, 8, 4], (rng.integers(1, 300), 5))
        records[:, 1:3] %= rng.choice([12, 40, 256])
        records = records[~np.isin(records[:, 0], [kinds.LOCKED_SWITCH, kinds.TRAP_SWITCH])]
        doors = records[np.isin(records[:, 0], [kinds.LOCKED_DOOR, kinds.TRAP_DOOR])]
        switches = np.column_stack([doors[:, 0] + 1, rng.permutation(doors[:, 1:])])
        records = np.vstack([[0, *rng.integers(rng.choice([30, 256]), size=4)], records, switches]).astype(np.uint8)
        tiles = rng.integers(45, size=(23, 42)) * (rng.random((23, 42)) < rng.random() ** 2)
        levels.append(Level(tiles.astype(np.uint8), records).check())
    envs = CompiledVecEnv(base_game(build_tables(levels), frame_skip=4, max_steps=600), 256, mode="checked")
    envs.set_cases(np.arange(256))
    envs.reset(np.arange(256, dtype=np.uint64))
    for _ in range(300):
        envs.sample_actions()
        envs.step()
        assert np.abs(envs.observations).max() < 10
    assert envs.take_totals().episodes >= 512


@pytest.mark.parametrize(
    ("records", "message"),
    [
        ([(29, 9, 9)], "type 29"),
        ([(kinds.ONE_WAY, 9, 9, 8)], "orientation 8"),
        ([(kinds.ZAP_DRONE, 9, 9, 0, 4)], "mode 4"),
        ([(kinds.TRAP_DOOR, 9, 9)], "0 switches"),
        ([(kinds.GOLD, 9, 9)] * 2**16, "limit is 65,535"),
    ],
)
def test_an_invalid_or_oversized_level_is_refused(records, message):
    with pytest.raises(InputError, match=message):
        level_of("n", *records)


@pytest.mark.slow
def test_a_level_may_have_as_many_entities_of_a_kind_as_its_file_can_count():
    crowd = [(kinds.GOLD, *at(2, 0))] * (2**16 - 1) + [(kinds.GAUSS_TURRET, *at(9, 0))] * 5000
    (level,) = parse(level_file(level_of("n..se#....", *crowd)), "file")
    result = play(level, INPUTS)
    assert (result.outcome, result.gold) == ("win", 2**16 - 1)


def test_a_folder_is_read_in_order_and_says_what_it_leaves_out(tmp_path, caplog):
    for name in ("10", "9"):
        (tmp_path / name).write_bytes(level_file(replace(LEVEL, title=name)))
    (tmp_path / "notes.txt").write_text("my levels")
    (tmp_path / ".DS_Store").write_bytes(bytes(50))
    assert [level.title for level in read_levels(tmp_path)] == ["9", "10"]
    assert "notes.txt" in caplog.text
    (tmp_path / "9").write_bytes(level_file(LEVEL)[:-3])
    assert [level.title for level in read_levels(tmp_path)] == ["10"]
    (tmp_path / "10").write_bytes(level_file(LEVEL)[:-3])
    with pytest.raises(InputError, match=r"None of the 2 levels.*cut short"):
        read_levels(tmp_path)


def test_a_bad_line_of_a_pack_keeps_its_place():
    first, second, third = parse(f"{pack_line()}\n{pack_line()[:-9]}\n{pack_line()}".encode(), "pack")
    assert (same_level(first, LEVEL), same_level(third, LEVEL)) == (True, True)
    assert "Level 2 of pack is cut short" in second.reason


def test_the_real_pack_holds_the_real_levels(oracles):
    levels = read_levels(oracles / "npp" / "levels")
    packed = read_levels(oracles / "npp" / "files" / "intro.pack")
    assert (len(levels), len(packed)) == (73, 57)
    assert {level.digest for level in packed} == {level.digest for level in levels if "intro-" in level.source}
    assert all(same_level(parse(level_file(level), "again")[0], level) for level in levels)


def test_a_real_replay_that_is_one_byte_short_is_refused(oracles):
    with pytest.raises(InputError, match="cut short"):
        read_levels(oracles / "npp" / "files" / "bad-short.replay")
