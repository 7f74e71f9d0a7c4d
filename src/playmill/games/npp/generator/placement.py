"""Placing entities in a carved level. Positions named x and y are in record units, of which a tile has 4.

The *goals* are the ninja, the switches and the exit. An option is repeated in a list of choices to make it likelier.
"""

import itertools
from collections.abc import Iterator

import numpy as np

from playmill.games.npp import kinds
from playmill.games.npp.generator.draft import (
    ABOVE,
    BELOW,
    ON_LEFT,
    ON_RIGHT,
    UNITS_PER_TILE,
    Direction,
    LevelDraft,
    NoRoomError,
    TilePosition,
    TileStrip,
    centre,
)
from playmill.games.npp.grid import FACING_DOWN, FACING_LEFT, FACING_RIGHT, FACING_UP, faces_sideways
from playmill.games.npp.level import EntityRecord
from playmill.games.npp.physics.tiles import CONVEX, EMPTY, FULL, SLOPES

SIDES = (BELOW, ABOVE, ON_LEFT, ON_RIGHT)
FACING_AWAY = {BELOW: FACING_UP, ABOVE: FACING_DOWN, ON_LEFT: FACING_RIGHT, ON_RIGHT: FACING_LEFT}
_HALF_TILE = UNITS_PER_TILE // 2
_CLEARANCE = 5  # between a goal and most entities
_MIN_SWITCH_DISTANCE = 4 * UNITS_PER_TILE  # from the spawn


def _sample_far_from(draft: LevelDraft, positions: list[TilePosition], x: int, y: int, draws: int) -> TilePosition:
    """Draw several tiles, and return the one farthest from (x, y). Height counts double."""
    drawn = [draft.rng.choice(positions) for _ in range(draws)]
    return max(drawn, key=lambda position: abs(centre(position)[0] - x) + 2 * abs(centre(position)[1] - y))


def _sample_between_goals(draft: LevelDraft, positions: list[TilePosition]) -> TilePosition:
    """Draw three tiles, and return the one that is most nearly between two successive goals."""

    def detour(position: TilePosition) -> int:
        x, y = centre(position)
        return min(
            max((x - x0) * (x - x1), 0) + max((y - y0) * (y - y1), 0)
            for (x0, y0), (x1, y1) in itertools.pairwise(draft.goals)
        )

    return min((draft.rng.choice(positions) for _ in range(3)), key=detour)


def _sample_strip(draft: LevelDraft, sides: tuple[Direction, ...]) -> TileStrip:
    """Return a strip on one of these sides. Long strips and those between the goals are likelier."""
    strip_of = {position: strip for strip in draft.strips(draft.rng.choice(sides)) for position in strip.tiles}
    return strip_of[_sample_between_goals(draft, list(strip_of))]


def _sample_section(draft: LevelDraft, strip: TileStrip, max_length: int) -> TileStrip:
    length = draft.rng.randint(1, min(max_length, len(strip.tiles)))
    start = draft.rng.randint(0, len(strip.tiles) - length)
    return TileStrip(strip.tiles[start : start + length], strip.side)


def points_along(strip: TileStrip, spacing: int, depth: int) -> Iterator[tuple[int, int]]:
    """Yield evenly spaced points along a strip, `depth` units from its tiles' centres toward the surface."""
    x, y = centre(strip.tiles[0])
    dx, dy = strip.side
    start = -1 if spacing < UNITS_PER_TILE else 0
    for offset in range(start, UNITS_PER_TILE * len(strip.tiles) - _HALF_TILE, spacing):
        yield x + depth * dx + offset * abs(dy), y + depth * dy + offset * abs(dx)


def add_goals(draft: LevelDraft, midair_percent: int) -> None:
    """Put the ninja and the exit on floors, and the switch on or above a floor.

    With a chance of `midair_percent`, the switch goes in mid-air beside a wall or a ledge instead.
    """
    rng = draft.rng
    floors = draft.empty_tiles(BELOW)
    pit_row = max((row for _, row in floors), default=0) if midair_percent and rng.chance(50) else -1
    if rng.chance(60):  # make a small ledge as likely as a long floor
        floors = [rng.choice(strip.tiles) for strip in draft.strips(BELOW) for _ in range(3)]
    above_pit = [(column, row) for column, row in floors if row != pit_row]
    if len(set(above_pit)) > 3:  # leave the lowest floor free for mines
        floors = above_pit
    spawn = centre(rng.choice(floors))

    column, row = _sample_far_from(draft, floors, *spawn, draws=3)
    height = rng.choice([0, 0, 1, 2, 3])
    dx, dy = 0, -height if midair_percent else 0
    if rng.chance(midair_percent):
        side = rng.choice([ON_LEFT, ON_RIGHT, BELOW])
        column, row = _sample_far_from(draft, draft.empty_tiles(side), *spawn, draws=2)
        if side == BELOW:
            dx, dy = rng.randint(-7, 7), -rng.randint(1, 3)
        else:
            dx, dy = -side[0] * rng.choice([0, 1, 2, 3, 5, 8]), 0
    if draft.tile(column + dx, row + dy) == EMPTY:
        column, row = column + dx, row + dy
    switch = centre((column, row))
    if abs(switch[0] - spawn[0]) + abs(switch[1] - spawn[1]) < _MIN_SWITCH_DISTANCE:
        raise NoRoomError

    draft.add_goal(kinds.NINJA, *spawn)
    draft.add_goal(kinds.EXIT_SWITCH, *switch)
    draft.add_goal(kinds.EXIT, *centre(_sample_far_from(draft, floors, *switch, draws=2)))


def add_gold(draft: LevelDraft) -> None:
    """Add a small block of gold."""
    rng = draft.rng
    left, top = centre(rng.choice(draft.empty_tiles()))
    columns, rows = rng.randint(1, 4), rng.randint(1, 3)
    for x in range(left, left + 2 * columns, 2):
        for y in range(top, top + 2 * rows, 2):
            if draft.is_empty_at(x, y):
                draft.add(kinds.GOLD, x, y, clearance=3)


def add_mines(draft: LevelDraft, kind: int = kinds.MINE) -> None:
    """Add mines or toggle mines in one random pattern."""
    patterns = [
        *[_add_floor_mines] * 4,
        *[_add_wall_or_ceiling_mines] * 3,
        *[_add_mine_line] * 2,
        *[add_pit_mines] * 2,
        _add_minefield,
        _add_corner_mines,
        _add_scattered_mines,
    ]
    draft.rng.choice(patterns)(draft, kind)


def _line_with_mines(draft: LevelDraft, kind: int, strip: TileStrip) -> None:
    for x, y in points_along(strip, spacing=draft.rng.choice([2, 3, 4, 4]), depth=_HALF_TILE):
        draft.add(kind, x, y, clearance=_CLEARANCE)


def _add_floor_mines(draft: LevelDraft, kind: int) -> None:
    _line_with_mines(draft, kind, _sample_section(draft, _sample_strip(draft, (BELOW,)), max_length=9))


def _add_wall_or_ceiling_mines(draft: LevelDraft, kind: int) -> None:
    strip = _sample_strip(draft, (ABOVE, ON_LEFT, ON_RIGHT, ON_LEFT, ON_RIGHT))
    if not draft.rng.chance(60):
        strip = _sample_section(draft, strip, max_length=8)
    _line_with_mines(draft, kind, strip)


def add_pit_mines(draft: LevelDraft, kind: int = kinds.MINE) -> None:
    """Of the floors that no goal stands on, cover the lowest ones and a few others with mines."""
    floors = [strip for strip in draft.strips(BELOW) if set(map(centre, strip.tiles)).isdisjoint(draft.goals)]
    for strip in floors:
        is_lowest = strip.tiles[0][1] == floors[-1].tiles[0][1]
        if is_lowest or draft.rng.chance(15):
            _line_with_mines(draft, kind, strip)


def _add_mine_line(draft: LevelDraft, kind: int) -> None:
    """Add a line of mines that sticks out from a surface or hangs in the air, and stops short of the far side."""
    rng = draft.rng
    dx, dy = side = rng.choice([BELOW, ABOVE, ABOVE, ON_LEFT, ON_RIGHT])
    x, y = centre(_sample_between_goals(draft, draft.empty_tiles(side if rng.chance(65) else None)))
    spacing = rng.choice([2, 3, 4])
    length = rng.randint(3, 8 if side == BELOW and kind == kinds.MINE else 36)  # a fence must be low enough to jump
    gap = 6  # the units that stay open between the line's end and the far side
    for offset in range(-_HALF_TILE, length, spacing):
        if offset > 0 and not draft.is_empty_at(x - dx * (offset + gap), y - dy * (offset + gap)):
            break
        draft.add(kind, x - dx * offset, y - dy * offset, clearance=_CLEARANCE)


def _add_minefield(draft: LevelDraft, kind: int) -> None:
    """Add a grid of mines whose columns differ in length."""
    rng = draft.rng
    left, top = centre(rng.choice(draft.empty_tiles()))
    spacing = rng.choice([4, 4, 6, 10])
    for x in range(left, left + rng.randint(4, 24), spacing):
        for y in range(top, top + rng.randint(4, 16), spacing):
            if draft.is_empty_at(x, y):
                draft.add(kind, x, y, clearance=7)


def _add_corner_mines(draft: LevelDraft, kind: int) -> None:
    """Put mines on some of the ends of the strips on one side, and on some of the 45° slopes."""
    rng = draft.rng
    percent = rng.randint(15, 60)
    for strip in draft.strips(rng.choice(SIDES)):
        points = list(points_along(strip, spacing=2, depth=_HALF_TILE))
        for x, y in (points[0], points[-1]):
            if rng.chance(percent):
                draft.add(kind, x, y, clearance=_CLEARANCE)
    for row, column in np.argwhere((draft.tiles >= SLOPES) & (draft.tiles < CONVEX)).tolist():
        if rng.chance(percent):
            draft.add(kind, *centre((column, row)), clearance=_CLEARANCE)


def _add_scattered_mines(draft: LevelDraft, kind: int) -> None:
    """Scatter single mines through the air, or over floors or ceilings."""
    rng = draft.rng
    side = rng.choice([None, BELOW, BELOW, ABOVE])
    positions = draft.empty_tiles(side)
    dy = side[1] if side else 0
    for _ in range(rng.randint(1, 2 + min(len(positions) // 8, 10))):
        x, y = centre(rng.choice(positions))
        draft.add(kind, x + rng.randint(-1, 1), y + _HALF_TILE * dy, clearance=_CLEARANCE)


def add_drones(draft: LevelDraft) -> None:
    """Add one drone, a few, or a train of them, along a surface. Most of them follow the wall."""
    rng = draft.rng
    kind = rng.choice([kinds.ZAP_DRONE, kinds.MICRO_DRONE, kinds.MICRO_DRONE])
    is_micro = kind == kinds.MICRO_DRONE
    strip = _sample_strip(draft, SIDES)
    is_clockwise = rng.chance(50)
    orientation = (FACING_AWAY[strip.side] + (6 if is_clockwise else 2)) % 8
    wall_following_mode = 1 if is_clockwise else 0
    mode = rng.choice([wall_following_mode] * 3 + [2, 3])
    spacing = rng.choice([2, 4, 12, 20] if is_micro else [4, 16, 24, 40])
    max_length = 6 if spacing <= UNITS_PER_TILE and rng.chance(50) else 42
    for x, y in points_along(_sample_section(draft, strip, max_length), spacing, depth=1 if is_micro else 0):
        if is_micro:  # odd coordinates are the centres of half-cells
            x, y = x | 1, y | 1
        draft.add(kind, x, y, orientation, mode, clearance=10)


def add_enemies(draft: LevelDraft) -> None:
    """Add a death ball, or up to three floor guards, thwumps or shove thwumps."""
    rng = draft.rng
    kind = rng.choice([kinds.FLOOR_GUARD] * 3 + [kinds.THWUMP] * 2 + [kinds.SHOVE_THWUMP] * 2 + [kinds.DEATH_BALL])
    needs_surface = kind in (kinds.FLOOR_GUARD, kinds.THWUMP)
    for _ in range(1 if kind == kinds.DEATH_BALL else rng.randint(1, 3)):
        side = BELOW if kind == kinds.FLOOR_GUARD else rng.choice(SIDES)
        x, y = centre(rng.choice(draft.empty_tiles(side if needs_surface else None)))
        if kind == kinds.FLOOR_GUARD:
            y += 1  # onto the floor
        draft.add(kind, x, y, FACING_AWAY[side], clearance=14)


def add_objects(draft: LevelDraft) -> None:
    """Add a launch pad, a regular or trap door, or a row of one-way platforms, bounce blocks or boost pads."""
    kind = draft.rng.choice(
        [kinds.ONE_WAY] * 3 + [kinds.LAUNCH_PAD] * 2 + [kinds.BOUNCE_BLOCK, kinds.BOOST_PAD, kinds.TRAP_DOOR]
    )
    position = _sample_between_goals(draft, draft.empty_tiles())  # always drawn, or the catalog's levels would change
    if kind == kinds.LAUNCH_PAD:
        _add_launch_pad(draft)
    elif kind == kinds.TRAP_DOOR:
        _add_door(draft)
    else:
        _add_object_row(draft, kind, position)


def _add_launch_pad(draft: LevelDraft) -> None:
    dx, dy = side = draft.rng.choice([BELOW, BELOW, BELOW, ON_LEFT, ON_RIGHT])
    x, y = centre(draft.rng.choice(draft.empty_tiles(side)))
    draft.add(kinds.LAUNCH_PAD, x + _HALF_TILE * dx, y + _HALF_TILE * dy, FACING_AWAY[side], clearance=_CLEARANCE)


def _add_door(draft: LevelDraft) -> None:
    """Stand a regular door on a floor, or a trap door where the ninja can jump over it."""
    rng = draft.rng
    column, row = rng.choice(draft.empty_tiles(BELOW))
    x, y = centre((column, row))
    if rng.chance(50):
        draft.add(kinds.REGULAR_DOOR, x + _HALF_TILE, y)
    elif draft.tile(column, row - 1) != FULL:
        draft.records.append(EntityRecord(kinds.TRAP_DOOR, x + _HALF_TILE, y))
        draft.records.append(EntityRecord(kinds.TRAP_SWITCH, x + rng.choice([-4, 0, 8]), y))


def _add_object_row(draft: LevelDraft, kind: int, start: TilePosition) -> None:
    """Add entities in adjacent tiles. One-way platforms lie on their tiles' top or left sides, and form one line."""
    rng = draft.rng
    orientation = rng.choice([FACING_UP] * 4 + [FACING_RIGHT, FACING_LEFT, FACING_DOWN])
    is_column = kind == kinds.ONE_WAY and faces_sideways(orientation)
    shift = _HALF_TILE if kind == kinds.ONE_WAY else 0
    column, row = start
    for offset in range(rng.randint(1, 6 if kind == kinds.ONE_WAY else 2)):
        x, y = centre((column, row + offset) if is_column else (column + offset, row))
        if draft.is_empty_at(x, y):
            x, y = (x - shift, y) if is_column else (x, y - shift)
            draft.add(kind, x, y, orientation, clearance=_CLEARANCE)
