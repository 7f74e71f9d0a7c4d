"""Carving a level's open space out of solid tiles, and decorating it with slopes and half tiles. Sizes are in tiles."""

import numpy as np

from playmill.games.npp.generator.draft import ABOVE, BELOW, ON_LEFT, ON_RIGHT, LevelDraft
from playmill.games.npp.grid import COLUMNS, ROWS
from playmill.games.npp.physics import tiles
from playmill.games.npp.physics.tiles import BOTTOM_LEFT, BOTTOM_RIGHT, EMPTY, FULL

Rectangle = tuple[int, int, int, int]  # left, top, width and height

_CORNER_SIDES = ((ABOVE, ON_LEFT), (ABOVE, ON_RIGHT), (BELOW, ON_RIGHT), (BELOW, ON_LEFT))  # in the tiles' order
_RAMPS: dict[int, list[list[int]]] = {  # by family: a ramp's columns from its low end, each with its tiles top down
    EMPTY: [[]],
    tiles.SLOPES: [[tiles.SLOPES]],
    tiles.GENTLE_THIN: [[tiles.GENTLE_THIN], [tiles.GENTLE_THICK]],
    tiles.STEEP_THIN: [[tiles.STEEP_THIN, tiles.STEEP_THICK]],
    tiles.CONCAVE: [[tiles.CONCAVE], [tiles.CONVEX, FULL]],
}
_RAMP_CHOICES = (EMPTY, EMPTY, tiles.SLOPES, tiles.SLOPES, tiles.GENTLE_THIN, tiles.STEEP_THIN, tiles.CONCAVE)


def _clamp(value: int, low: int, high: int) -> int:
    return min(max(value, low), high)


def _carve_room(draft: LevelDraft, widths: tuple[int, int], heights: tuple[int, int]) -> Rectangle:
    """Carve a rectangle at a random place, with a size from these ranges, and return it."""
    rng = draft.rng
    width = min(rng.randint(*widths), COLUMNS)
    height = min(rng.randint(*heights), ROWS)
    room = (rng.randint(0, COLUMNS - width), rng.randint(0, ROWS - height), width, height)
    draft.fill(*room)
    return room


def hall(draft: LevelDraft) -> None:
    """Carve one room with a flat floor."""
    _carve_room(draft, (6, 42), (1, 10))


def terraces(draft: LevelDraft, max_step: int = 3) -> None:
    """Carve a room whose floor has steps, pillars and pits, and whose ceiling has blocks hanging from it."""
    rng = draft.rng
    left, top, width, height = _carve_room(draft, (10, 42), (4, 12 + max_step))
    floor_height = rng.randint(0, height // 2)
    column = left
    while column < left + width:
        length = rng.randint(1, 8)
        floor_height = _clamp(floor_height + rng.randint(-max_step, max_step), 0, height - 2)
        draft.fill(column, top + height - floor_height, length, floor_height, FULL)
        if rng.chance(20) and length > 2:
            draft.fill(column + 1, top, rng.randint(1, length - 2), rng.randint(0, height - floor_height - 2), FULL)
        column += length


def cliffs(draft: LevelDraft) -> None:
    """Carve terraces whose steps can be too high for a jump off the floor."""
    terraces(draft, max_step=8)


def chambers(draft: LevelDraft) -> None:
    """Carve overlapping rooms, with ledges and blocks."""
    rng = draft.rng
    rooms = [_carve_room(draft, (4, 24), (3, 16))]
    for _ in range(rng.randint(0, 5)):
        left, top, width, height = rng.choice(rooms)
        x, y = left + rng.randint(0, width - 1), top + rng.randint(0, height - 1)  # a tile that both rooms will have
        corridor = (rng.randint(5, 20), rng.randint(1, 4))
        shaft = (rng.randint(2, 5), rng.randint(4, 14))
        width, height = rng.choice([corridor, shaft])
        if rng.chance(40):
            width, height = rng.randint(4, 14), rng.randint(4, 10)
        left = _clamp(x - rng.choice([0, width - 1, width // 2]), 0, COLUMNS - width)
        top = _clamp(y - rng.choice([0, height - 1]), 0, ROWS - height)
        rooms.append((left, top, width, height))
        draft.fill(left, top, width, height)
    for _ in range(rng.randint(0, 3)):
        left, top, width, height = rng.choice(rooms)
        if width >= 6 and height >= 5:
            length = rng.randint(2, width - 3)
            thickness = rng.randint(1, min(height - 4, 3))
            x = left + rng.choice([0, width - length, (width - length) // 2])
            draft.fill(x, top + rng.randint(2, height - thickness - 2), length, thickness, FULL)


def islands(draft: LevelDraft) -> None:
    """Carve a large room with floating platforms and walls, each within a jump of the one before."""
    rng = draft.rng
    left, top, width, height = _carve_room(draft, (16, 50), (10, 28))
    x, y = left + rng.randint(1, width - 5), top + height - rng.randint(3, 8)
    common_size = (rng.randint(2, 5), rng.randint(1, 3)) if rng.chance(50) else None
    for _ in range(rng.randint(2, 10)):
        if rng.chance(20):
            island_width, island_height = 1, rng.randint(3, 7)
        else:
            island_width, island_height = common_size or (rng.randint(1, 8), rng.randint(1, 3))
        surroundings = draft.tiles[max(y - 2, 0) : y + island_height + 1, max(x - 2, 0) : x + island_width + 2]
        if (surroundings == EMPTY).all():
            draft.fill(x, y, island_width, island_height, FULL)
        toward_middle = 1 if x < left + width // 2 else -1
        is_far_from_walls = left + 9 < x < left + width - 12
        sign = rng.choice([-1, 1]) if is_far_from_walls else toward_middle
        x = _clamp(x + sign * rng.randint(5, 13), left + 2, left + width - 3)
        y = _clamp(y + rng.randint(-5, 3), top + 2, top + height - 3)


def tunnels(draft: LevelDraft) -> None:
    """Carve a tunnel whose sections are horizontal and vertical in turn."""
    rng = draft.rng
    size = rng.choice([1, 2, 2, 3, 3, 4])
    x, y = rng.randint(0, COLUMNS - size), rng.randint(0, ROWS - size)
    is_horizontal = rng.chance(70)
    for _ in range(rng.randint(2, 8)):
        sign = rng.choice([-1, 1])
        to_x, to_y = x, y
        if is_horizontal:
            to_x = _clamp(x + sign * rng.randint(4, 24), 0, COLUMNS - size)
        else:
            to_y = _clamp(y + sign * rng.randint(size + 1, 11), 0, ROWS - size)
        draft.fill(min(x, to_x), min(y, to_y), abs(to_x - x) + size, abs(to_y - y) + size)
        x, y = to_x, to_y
        is_horizontal = not is_horizontal


def caves(draft: LevelDraft) -> None:
    """Carve overlapping octagons, which `bevel` then smooths."""
    rng = draft.rng
    rows, columns = np.indices((ROWS, COLUMNS))
    x, y = rng.randint(6, COLUMNS - 7), rng.randint(5, ROWS - 6)
    for _ in range(rng.randint(1, 6)):
        half_width, half_height = rng.randint(2, 9), rng.randint(2, 6)
        corner_cut = rng.randint(1, min(half_width, half_height))
        dx, dy = abs(columns - x), abs(rows - y)
        in_rectangle = (dx <= half_width) & (dy <= half_height)
        draft.tiles[in_rectangle & (dx + dy <= half_width + half_height - corner_cut)] = EMPTY
        x = _clamp(x + rng.choice([-1, 1]) * rng.randint(2, half_width + 2), 2, COLUMNS - 3)
        y = _clamp(y + rng.randint(-half_height, half_height), 2, ROWS - 3)


def hills(draft: LevelDraft) -> None:
    """Carve a room whose floor is made of flat parts, slopes of three grades, and curves."""
    rng = draft.rng
    left, top, width, height = _carve_room(draft, (14, 44), (6, 22))
    floor = top + rng.randint(3, height)  # the first solid row
    column = left
    while column < left + width - 1:
        rises = rng.chance(50)
        family = rng.choice(_RAMP_CHOICES)
        ramp = _RAMPS[family]
        ramp_height = len(ramp[-1])
        corner = BOTTOM_RIGHT if rises else BOTTOM_LEFT
        for _ in range(1 if family == tiles.CONCAVE else rng.randint(1, 7)):
            base = floor if rises else floor + ramp_height  # the row under the ramp
            if column + len(ramp) > left + width or not top + 2 + ramp_height <= base <= top + height:
                break
            for stack in ramp if rises else reversed(ramp):
                draft.fill(column, base - len(stack), 1, ROWS, FULL)
                for row, tile in enumerate(stack, start=base - len(stack)):
                    draft.tiles[row, column] = FULL if tile == FULL else tile + corner
                column += 1
            floor += -ramp_height if rises else ramp_height
    draft.fill(column, floor, COLUMNS, ROWS, FULL)


def mirror(draft: LevelDraft) -> None:
    """Copy the left half of the carved area onto its right half. The level must have only full and empty tiles."""
    columns = np.flatnonzero((draft.tiles == EMPTY).any(axis=0))
    carved = draft.tiles[:, columns[0] : columns[-1] + 1]
    width = carved.shape[1]
    carved[:, width - width // 2 :] = carved[:, : width // 2][:, ::-1]


def bevel(draft: LevelDraft, percent: int) -> None:
    """Replace this percentage of the corners by slopes or curves, which fill inner corners and cut outer ones."""
    rng = draft.rng
    inner_family = rng.choice([tiles.SLOPES] * 4 + [tiles.CONCAVE] * 2 + [tiles.GENTLE_THIN, tiles.STEEP_THIN])
    outer_family = rng.choice([FULL, FULL, tiles.SLOPES, tiles.CONVEX, tiles.GENTLE_THICK, tiles.STEEP_THICK])
    family_for = {EMPTY: inner_family, FULL: outer_family}  # FULL leaves a corner as it is
    original = draft.tiles.copy()
    neighbours = {side: draft.neighbours(side) for side in (ABOVE, BELOW, ON_LEFT, ON_RIGHT)}
    for corner, (vertical, horizontal) in enumerate(_CORNER_SIDES):
        open_x, open_y = -horizontal[0], -vertical[1]
        is_corner = (neighbours[vertical] == FULL) & (neighbours[horizontal] == FULL)
        is_corner &= (neighbours[0, open_y] == EMPTY) & (neighbours[open_x, 0] == EMPTY)
        is_corner &= draft.neighbours((open_x, open_y)) == EMPTY
        for row, column in np.argwhere(is_corner).tolist():
            family = family_for.get(int(original[row, column]), FULL)
            if family != FULL and rng.chance(percent):
                draft.tiles[row, column] = family + corner


def add_half_tiles(draft: LevelDraft) -> None:
    """Line part of one floor, ceiling or wall with half tiles."""
    rng = draft.rng
    side = rng.randint(0, 3)
    strip = rng.choice(draft.strips((ABOVE, ON_RIGHT, BELOW, ON_LEFT)[side]))
    dx, dy = strip.side
    for column, row in strip.tiles[rng.randint(0, len(strip.tiles) // 2) :]:
        if draft.tile(column - dx, row - dy) == EMPTY:  # a passage of one tile stays open
            draft.tiles[row, column] = tiles.HALVES + side
