"""The simulator, against the reference's traces and rule by rule."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from playmill.games.npp import kinds
from playmill.games.npp.grid import cell_column, cell_row
from playmill.games.npp.state import JUMPING, STANDING, WALL_SLIDING
from support.npp import (
    JUMP,
    JUMP_LEFT,
    JUMP_RIGHT,
    LEFT,
    REST,
    RIGHT,
    assert_as_in_reference,
    at,
    level_of,
    play,
    read_cases,
)

HALL = "|".join(["." * 20] * 9 + ["n" + "." * 19])
FLOOR = 11 * 24 - 10  # the y of a ninja that stands in the hall
SETTLE = REST * 20  # long enough to drop onto the floor


@pytest.mark.parametrize(("name", "count"), [("attract", 15), ("human", 92), ("levels", 57), ("generated", 165)])
def test_reference_traces_are_reproduced_bit_for_bit(oracles, name, count):
    cases, levels = read_cases(oracles / "npp" / "cases" / f"{name}.jsonl.gz")
    assert len(cases) == count
    # This reference has no laser turrets, and in one case the real game's laser ends the run.
    levels = [replace(level, ignores_enemies=level.source == "attract-019") for level in levels]
    assert_as_in_reference(cases, levels)


def trace(level, inputs):
    """Return the ninja's x, y, vx, vy and mode in each frame."""
    return np.array(play(level, inputs).trace)


def test_the_ninja_stands_runs_and_jumps():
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
    assert trace(shaft, LEFT * 100 + JUMP_LEFT)[-1, 2:4] == pytest.approx([2 / 3, -1])


@pytest.mark.parametrize(("early", "jumps"), [(3, True), (7, False)])
def test_a_press_just_before_landing_is_buffered(early, jumps):
    level = level_of("...|.n.|...|...")
    landing = int(np.argmax(trace(level, REST * 90)[1:, 4] < JUMPING))
    assert (JUMPING in trace(level, REST * (landing - early) + JUMP * 20)[:, 4]) == jumps


@pytest.mark.parametrize("tile", range(1, 34))
def test_every_tile_stops_a_fall(tile):
    level = level_of(".|n|.|.|.")
    level.tiles[3, 0] = tile
    shaft_floor = 6 * 24 - 10
    assert trace(level, REST * 200)[:, 1].max() < shaft_floor - 1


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
    deaths = [play(level, REST * wait + JUMP * 20 + JUMP_RIGHT * 25 + REST * 200).cause for wait in range(12, 100, 4)]
    assert "crush" in deaths


def test_doors_open_and_close():
    def final_x(*records, inputs=RIGHT * 300):
        return trace(level_of("n.........", *records), inputs)[-1, 0]

    door = at(5, 0, 2)
    end = 11 * 24 - 10
    assert final_x((kinds.REGULAR_DOOR, *door)) == end
    assert final_x((kinds.LOCKED_DOOR, *door), (kinds.LOCKED_SWITCH, *at(8, 0))) == 7 * 24 - 10
    assert final_x((kinds.LOCKED_DOOR, *door), (kinds.LOCKED_SWITCH, *at(2, 0))) == end
    trap = (kinds.TRAP_DOOR, *door), (kinds.TRAP_SWITCH, *at(8, 0))
    assert final_x(*trap, inputs=RIGHT * 150 + LEFT * 300) == 7 * 24 + 10


def test_pads_launch_and_boost():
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


@given(st.integers(-2, 46), st.sampled_from([-np.inf, 0, np.inf]), st.floats(-24, 24))
def test_a_points_cell_equals_a_clamped_division(cell, toward, offset):
    for coordinate in (np.nextafter(24.0 * cell, toward), 24 * cell + offset):
        assert cell_column(coordinate) == min(max(int(coordinate / 24), 0), 43)
        assert cell_row(coordinate) == min(max(int(coordinate / 24), 0), 24)
