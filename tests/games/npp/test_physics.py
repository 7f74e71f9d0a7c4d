"""The simulator: against outside traces, and each rule by itself."""

import gzip
import json
from dataclasses import replace

import numpy as np
import pytest

from playmill.games.npp import level as kinds
from playmill.games.npp.formats import parse
from playmill.games.npp.playing import replay_levels
from playmill.games.npp.world import JUMPING, STANDING, WALL_SLIDING
from support.ninjas import JUMP, LEFT, REST, RIGHT, at, level_of, play

HALL = "|".join(["." * 20] * 9 + ["n" + "." * 19])
FLOOR = 11 * 24 - 10  # the ninja's y there
SETTLE = REST * 20


@pytest.mark.parametrize(("name", "count"), [("attract", 15), ("human", 92), ("levels", 57), ("generated", 165)])
def test_every_trace_comes_out_bit_for_bit(oracles, name, count):
    with gzip.open(oracles / "npp" / "cases" / f"{name}.jsonl.gz") as lines:
        cases = list(map(json.loads, lines))
    levels = [parse(bytes.fromhex(case["level"]), case["id"])[0] for case in cases]
    levels = [replace(level, inputs=bytes(map(int, case["inputs"]))) for level, case in zip(levels, cases, strict=True)]
    assert len(cases) == count
    for case, attempt in zip(cases, replay_levels(levels), strict=True):
        assert vars(attempt) == {key: case[key] for key in vars(attempt)}, case["id"]


def trace(level, inputs):
    return np.array(play(level, inputs).trace)


def test_it_stands_runs_and_jumps():
    assert trace(level_of(HALL), SETTLE * 2)[-1] == pytest.approx([36, FLOOR, 0, 0, STANDING])
    assert 3.25 < trace(level_of(HALL), RIGHT * 140)[:, 2].max() < 10 / 3
    held, tapped = (trace(level_of(HALL), SETTLE + JUMP * frames + REST * 80) for frames in (60, 1))
    assert (held[:, 4] == JUMPING).sum() == 46
    assert FLOOR - held[:, 1].min() > 70 > 35 > FLOOR - tapped[:, 1].min()


@pytest.mark.parametrize(("rows", "cause"), [(9, None), (16, "impact")])
def test_a_long_fall_kills_unless_it_is_along_a_wall(rows, cause):
    shaft = level_of("|".join(["n.."] + ["..."] * rows))
    assert play(shaft, REST * 200).cause == cause
    sliding = play(shaft, LEFT * 700)
    assert (sliding.outcome, sliding.trace[100][4]) == ("alive", WALL_SLIDING)
    assert trace(shaft, LEFT * 100 + bytes([5]))[-1, 2:4] == pytest.approx([2 / 3, -1])


@pytest.mark.parametrize(("early", "jumps"), [(3, True), (7, False)])
def test_a_press_just_before_landing_is_remembered(early, jumps):
    level = level_of("...|.n.|...|...")
    landing = int(np.argmax(trace(level, REST * 90)[1:, 4] < JUMPING))
    assert (JUMPING in trace(level, REST * (landing - early) + JUMP * 20)[:, 4]) == jumps


@pytest.mark.parametrize("tile", range(1, 34))
def test_every_tile_stops_a_fall(tile):
    level = level_of(".|n|.|.|.")
    level.tiles[3, 0] = tile
    assert trace(level, REST * 45)[-1, 1] < trace(level_of(".|n|.|.|."), REST * 45)[-1, 1] + 1e-9
    assert trace(level, REST * 200)[:, 1].max() < 6 * 24 - 10 - 1


def test_the_exit_needs_its_switch_and_gold_counts_once():
    assert play(level_of("n.e..s"), RIGHT * 200).outcome == "alive"
    won = play(level_of("n$e.$s"), RIGHT * 120 + LEFT * 200)
    assert (won.outcome, won.gold) == ("win", 2)


@pytest.mark.parametrize(
    ("kind", "place", "inputs"),
    [
        (kinds.MINE, at(4, 9), RIGHT * 200),
        (kinds.TOGGLE_MINE, at(4, 9), RIGHT * 90 + LEFT * 300),
        (kinds.ZAP_DRONE, (*at(9, 9), 4, 2), REST * 300),
        (kinds.MICRO_DRONE, (*at(9, 9, 1, 1), 4, 2), REST * 300),
        (kinds.FLOOR_GUARD, at(15, 9, 0, 1), REST * 300),
        (kinds.THWUMP, (*at(0, 2), 2), REST * 300),
        (kinds.DEATH_BALL, at(8, 3), REST * 600),
    ],
)
def test_each_enemy_kills(kind, place, inputs):
    assert play(level_of(HALL, (kind, *place)), inputs).cause == kinds.NAMES[kind]


def test_a_toggle_mine_may_be_crossed_once():
    assert play(level_of(HALL, (kinds.TOGGLE_MINE, *at(4, 9))), RIGHT * 300).outcome == "alive"


def test_a_returning_thwump_crushes():
    level = level_of("..|..|..|n.", (kinds.THWUMP, *at(1, 0), 2))
    deaths = [play(level, REST * wait + JUMP * 20 + bytes([3]) * 25 + REST * 200).cause for wait in range(12, 100, 4)]
    assert "crush" in deaths


def test_doors_open_and_close():
    def reach(*records, inputs=RIGHT * 300):
        return trace(level_of("n.........", *records), inputs)[-1, 0]

    door, end = at(5, 0, 2), 11 * 24 - 10
    assert reach((kinds.REGULAR_DOOR, *door)) == end
    assert reach((kinds.LOCKED_DOOR, *door), (kinds.LOCKED_SWITCH, *at(8, 0))) == 7 * 24 - 10
    assert reach((kinds.LOCKED_DOOR, *door), (kinds.LOCKED_SWITCH, *at(2, 0))) == end
    trap = (kinds.TRAP_DOOR, *door), (kinds.TRAP_SWITCH, *at(8, 0))
    assert reach(*trap, inputs=RIGHT * 150 + LEFT * 300) == 7 * 24 + 10


def test_pads_throw_and_boost():
    assert FLOOR - trace(level_of(HALL, (kinds.LAUNCH_PAD, *at(0, 9, 0, 2), 6)), REST * 90)[:, 1].min() > 200
    assert trace(level_of(HALL, (kinds.BOOST_PAD, *at(8, 9))), RIGHT * 120)[:, 2].max() > 5


def test_a_one_way_platform_holds_only_from_above():
    platform = (kinds.ONE_WAY, *at(0, 8, 0, -2), 6)
    assert trace(level_of(HALL, platform), SETTLE + JUMP * 45 + REST * 90)[-1, 1] == pytest.approx(FLOOR - 48)


def test_blocks_carry_the_ninja_and_a_shove_thwump_flies_when_left():
    room = "|".join(["n" + "." * 9] + ["." * 10] * 8)
    bounced = trace(level_of(room, (kinds.BOUNCE_BLOCK, *at(0, 2))), REST * 400)
    assert 84 - 19 + 1 < bounced[-1, 1] < 84
    shove = level_of(room, (kinds.SHOVE_THWUMP, *at(0, 2)))
    assert trace(shove, REST * 200)[-1, 1] == pytest.approx(84 - 22)
    assert trace(shove, REST * 60 + JUMP * 5 + REST * 70)[-1, 1] > 84
