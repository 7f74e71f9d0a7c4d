"""A record is a view, so a rule that uses one after overwriting its place does not compile."""

import inspect
from typing import Annotated

import pytest

from playmill import InputError, kit
from support import started


class Tile(kit.Record):
    face: kit.i32


class Rack(kit.Record):
    tiles: Annotated[kit.Array[Tile], 4]
    left: Tile
    right: Tile
    upper: Annotated[kit.Array[kit.i32], 2]
    lower: Annotated[kit.Array[kit.i32], 2]
    rows: Annotated[kit.Array[kit.i32], 2, 2]
    at: kit.i32
    rng: kit.Rng


@kit.rule
def end(state, tables, action, reward):
    return kit.SUCCESS


@kit.rule
def show(state, tables, out):
    pass


def game_of(reset):
    layouts = {"observation": {"nothing": kit.Vector(1)}, "action": {"move": kit.Choice(1)}}
    return kit.Game(state=Rack, reset=reset, step=end, observe=show, **layouts)


@kit.rule
def swap(state, tables):
    state.tiles[state.at], state.tiles[1] = state.tiles[1], state.tiles[state.at]  # here


@kit.rule
def hold(state, tables):
    held = state.tiles[0]
    state.tiles[0] = state.tiles[1]  # here
    state.tiles[1] = held


@kit.rule
def rotate(state, tables):
    tiles = state.tiles
    tiles[0], tiles[1], tiles[2], tiles[3] = tiles[1], tiles[2], tiles[3], tiles[0]  # here


@kit.rule
def swap_fields(state, tables):
    state.left, state.right = state.right, state.left  # here


@kit.rule
def swap_arrays(state, tables):
    state.upper, state.lower = state.lower, state.upper  # here


@kit.rule
def swap_rows(state, tables):
    state.rows[0], state.rows[1] = state.rows[1], state.rows[0]  # here


@kit.rule
def swap_by_copying(state, tables):
    held = state.left
    kit.copy(state.left, state.right)  # here
    kit.copy(state.right, held)


@kit.rule
def insert_in_order(state, tables):
    for place, tile in enumerate(state.tiles[1:]):
        while place >= 0 and state.tiles[place].face > tile.face:
            state.tiles[place + 1] = state.tiles[place]  # here
            place -= 1
        state.tiles[place + 1] = tile


@kit.rule
def top(state):
    return state.tiles[0]


@kit.rule
def drop_top(tiles):
    kit.remove(tiles, 0, 4)


@kit.rule
def draw(state, tables):
    tile = top(state)
    drop_top(state.tiles)  # here
    state.at = tile.face


@kit.rule
def discard(tile, state):
    kit.shuffle(state.rng, state.tiles, 4)  # here
    state.left = tile


@kit.rule
def discard_top(state, tables):
    discard(state.tiles[0], state=state)


@pytest.mark.parametrize(
    ("rule", "culprit"),
    [
        *((rule, rule) for rule in (swap, hold, rotate, swap_fields, swap_arrays, swap_rows, swap_by_copying)),
        (insert_in_order, insert_in_order),
        (draw, draw),
        (discard_top, discard),
    ],
)
@pytest.mark.slow
def test_using_an_overwritten_view_is_refused_at_its_line(rule, culprit):
    lines, first = inspect.getsourcelines(culprit)
    number = first + next(index for index, line in enumerate(lines) if "# here" in line)
    with pytest.raises(InputError, match=rf"(?s)test_view_checks.py\", line {number}\n.*may overwrite.*kit\.swap"):
        started(game_of(rule))


def test_plain_python_refuses_it_too():
    with pytest.raises(InputError, match="may overwrite `held`"):
        started(game_of(hold), mode="plain")


@kit.rule
def rearrange_soundly(state, tables):
    for place, tile in enumerate(state.tiles):
        tile.face = place + 1
    state.upper[0], state.upper[1] = 5, 6
    state.upper[0], state.upper[1] = state.upper[1], state.upper[0]
    state.lower = state.upper

    first, tiles = state.tiles[0], state.tiles
    tiles[1] = tiles[2]  # another place: 1 3 3 4
    first.face += 6

    state.left = tiles[0]  # a spare field holds it: 4 3 3 7
    tiles[0] = tiles[3]
    tiles[3] = state.left

    kept = 0
    for tile in tiles:  # 4 7 3 7
        if tile.face > 3:
            tiles[kept] = tile
            state.at += tile.face
            kept += 1

    tile = tiles[2]
    kit.copy(tile, tiles[0])  # 4 7 4 7
    tile.face += 1
    kit.swap(tiles, 0, 3)


@pytest.mark.parametrize("mode", ["compiled", "plain"])
def test_sound_uses_of_views_compile_and_agree(mode):
    state = started(game_of(rearrange_soundly), 1, mode=mode).states[0]
    assert (state.tiles["face"].tolist(), state.lower.tolist(), state.at) == ([7, 7, 5, 4], [6, 5], 11)
