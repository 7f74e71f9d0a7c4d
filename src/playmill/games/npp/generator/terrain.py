"""Ways to carve a level's space out of solid tiles, and to round it off."""

import numpy as np

from playmill.games.npp.generator.sketch import ABOVE, BELOW, ON_LEFT, ON_RIGHT, Sketch
from playmill.games.npp.level import COLUMNS, ROWS
from playmill.games.npp.physics import tiles
from playmill.games.npp.physics.tiles import BOTTOM_LEFT, BOTTOM_RIGHT, EMPTY, FULL

Box = tuple[int, int, int, int]  # left, top, width and height, in tiles

_CORNER_SIDES = ((ABOVE, ON_LEFT), (ABOVE, ON_RIGHT), (BELOW, ON_RIGHT), (BELOW, ON_LEFT))
_RAMPS: dict[int, list[list[int]]] = {  # for each column from the low end, its tiles from the top
    EMPTY: [[]],
    tiles.GENTLE_THIN: [[tiles.GENTLE_THIN], [tiles.GENTLE_THICK]],
    tiles.STEEP_THIN: [[tiles.STEEP_THIN, tiles.STEEP_THICK]],
    tiles.CONCAVE: [[tiles.CONCAVE], [tiles.CONVEX, FULL]],
}


def room(sketch: Sketch, widths: tuple[int, int], heights: tuple[int, int]) -> Box:
    dice = sketch.dice
    width, height = min(dice.roll(*widths), COLUMNS), min(dice.roll(*heights), ROWS)
    box = (dice.roll(0, COLUMNS - width), dice.roll(0, ROWS - height), width, height)
    sketch.fill(*box)
    return box


def hall(sketch: Sketch) -> None:
    room(sketch, (6, 42), (1, 10))


def terraces(sketch: Sketch, tallest: int = 3) -> None:
    """A floor with steps, pillars and pits, and things that hang from the ceiling."""
    dice = sketch.dice
    left, top, width, height = room(sketch, (10, 42), (4, 12 + tallest))
    column, ground = left, dice.roll(0, height // 2)
    while column < left + width:
        length, ground = dice.roll(1, 8), min(max(ground + dice.roll(-tallest, tallest), 0), height - 2)
        sketch.fill(column, top + height - ground, length, ground, FULL)
        if dice.chance(20) and length > 2:
            sketch.fill(column + 1, top, dice.roll(1, length - 2), dice.roll(0, height - ground - 2), FULL)
        column += length


def chambers(sketch: Sketch) -> None:
    """Rooms that overlap, with ledges and blocks."""
    dice = sketch.dice
    boxes = [room(sketch, (4, 24), (3, 16))]
    for _ in range(dice.roll(0, 5)):
        left, top, width, height = dice.pick(boxes)
        x, y = left + dice.roll(0, width - 1), top + dice.roll(0, height - 1)
        width, height = dice.pick([(dice.roll(5, 20), dice.roll(1, 4)), (dice.roll(2, 5), dice.roll(4, 14))])
        if dice.chance(40):
            width, height = dice.roll(4, 14), dice.roll(4, 10)
        left = min(max(x - dice.pick([0, width - 1, width // 2]), 0), COLUMNS - width)
        boxes.append((left, min(max(y - dice.pick([0, height - 1]), 0), ROWS - height), width, height))
        sketch.fill(*boxes[-1])
    for _ in range(dice.roll(0, 3)):
        left, top, width, height = dice.pick(boxes)
        if width >= 6 and height >= 5:
            length, thickness = dice.roll(2, width - 3), dice.roll(1, min(height - 4, 3))
            x = left + dice.pick([0, width - length, (width - length) // 2])
            sketch.fill(x, top + dice.roll(2, height - thickness - 2), length, thickness, FULL)


def islands(sketch: Sketch) -> None:
    """Platforms and walls that float, each within a jump of the one before."""
    dice = sketch.dice
    left, top, width, height = room(sketch, (16, 50), (10, 28))
    x, y = left + dice.roll(1, width - 5), top + height - dice.roll(3, 8)
    alike = (dice.roll(2, 5), dice.roll(1, 3)) if dice.chance(50) else None
    for _ in range(dice.roll(2, 10)):
        shape = (1, dice.roll(3, 7)) if dice.chance(20) else alike or (dice.roll(1, 8), dice.roll(1, 3))
        if (sketch.tiles[max(y - 2, 0) : y + shape[1] + 1, max(x - 2, 0) : x + shape[0] + 2] == EMPTY).all():
            sketch.fill(x, y, *shape, FULL)
        sign = dice.pick([-1, 1]) if left + 9 < x < left + width - 12 else 1 if x < left + width // 2 else -1
        x = min(max(x + sign * dice.roll(5, 13), left + 2), left + width - 3)
        y = min(max(y + dice.roll(-5, 3), top + 2), top + height - 3)


def tunnels(sketch: Sketch) -> None:
    dice = sketch.dice
    size = dice.pick([1, 2, 2, 3, 3, 4])
    x, y, is_level = dice.roll(0, COLUMNS - size), dice.roll(0, ROWS - size), dice.chance(70)
    for _ in range(dice.roll(2, 8)):
        step = dice.pick([-1, 1]) * (dice.roll(4, 24) if is_level else dice.roll(size + 1, 11))
        to_x = min(max(x + step * is_level, 0), COLUMNS - size)
        to_y = min(max(y + step * (not is_level), 0), ROWS - size)
        sketch.fill(min(x, to_x), min(y, to_y), abs(to_x - x) + size, abs(to_y - y) + size)
        x, y, is_level = to_x, to_y, not is_level


def caves(sketch: Sketch) -> None:
    """Overlapping octagons, for `bevel` to smooth."""
    dice, (rows, columns) = sketch.dice, np.indices((ROWS, COLUMNS))
    x, y = dice.roll(6, COLUMNS - 7), dice.roll(5, ROWS - 6)
    for _ in range(dice.roll(1, 6)):
        wide, high = dice.roll(2, 9), dice.roll(2, 6)
        dx, dy = abs(columns - x), abs(rows - y)
        sketch.tiles[(dx <= wide) & (dy <= high) & (dx + dy <= wide + high - dice.roll(1, min(wide, high)))] = EMPTY
        x = min(max(x + dice.pick([-1, 1]) * dice.roll(2, wide + 2), 2), COLUMNS - 3)
        y = min(max(y + dice.roll(-high, high), 2), ROWS - 3)


def hills(sketch: Sketch) -> None:
    """A floor of gentle, even and steep slopes, and of curves."""
    dice = sketch.dice
    left, top, width, height = room(sketch, (14, 44), (6, 22))
    column, floor = left, top + dice.roll(3, height)  # the first solid row
    while column < left + width - 1:
        rises = dice.chance(50)
        family = dice.pick(
            [EMPTY, EMPTY, tiles.SLOPES, tiles.SLOPES, tiles.GENTLE_THIN, tiles.STEEP_THIN, tiles.CONCAVE]
        )
        for _ in range(1 if family == tiles.CONCAVE else dice.roll(1, 7)):
            stacks = _RAMPS.get(family, [[family]])
            rise = len(stacks[-1])
            low = floor if rises else floor + rise
            if column + len(stacks) > left + width or not top + 2 + rise <= low <= top + height:
                break
            for stack in stacks if rises else reversed(stacks):
                sketch.fill(column, low - len(stack), 1, ROWS, FULL)
                for row, tile in enumerate(stack, start=low - len(stack)):
                    sketch.tiles[row, column] = tile + (tile != FULL) * (BOTTOM_RIGHT if rises else BOTTOM_LEFT)
                column += 1
            floor += -rise if rises else rise
    sketch.fill(column, floor, COLUMNS, ROWS, FULL)


def mirror(sketch: Sketch) -> None:
    """Only for a level of full and empty tiles."""
    columns = np.flatnonzero((sketch.tiles == EMPTY).any(axis=0))
    part = sketch.tiles[:, columns[0] : columns[-1] + 1]
    part[:, part.shape[1] - part.shape[1] // 2 :] = part[:, : part.shape[1] // 2][:, ::-1]


def bevel(sketch: Sketch, percent: int) -> None:
    """Fill that share of the inner corners with slopes or curves, and cut the outer ones."""
    dice, before = sketch.dice, sketch.tiles.copy()
    inner = dice.pick([tiles.SLOPES] * 4 + [tiles.CONCAVE] * 2 + [tiles.GENTLE_THIN, tiles.STEEP_THIN])
    outer = dice.pick([FULL, FULL, tiles.SLOPES, tiles.CONVEX, tiles.GENTLE_THICK, tiles.STEEP_THICK])
    around = {side: sketch.beside(side) for side in (ABOVE, BELOW, ON_LEFT, ON_RIGHT)}
    for corner, (upright, sideways) in enumerate(_CORNER_SIDES):
        is_corner = (around[upright] == FULL) & (around[sideways] == FULL)
        is_corner &= (around[0, -upright[1]] == EMPTY) & (around[-sideways[0], 0] == EMPTY)
        is_roomy = sketch.beside((-sideways[0], -upright[1])) == EMPTY
        for row, column in np.argwhere(is_corner & is_roomy).tolist():
            family = inner if before[row, column] == EMPTY else outer if before[row, column] == FULL else FULL
            if family != FULL and dice.chance(percent):
                sketch.tiles[row, column] = family + corner


def halve(sketch: Sketch) -> None:
    """Line one surface with half tiles."""
    side = sketch.dice.roll(0, 3)
    stretch = sketch.dice.pick(sketch.stretches((ABOVE, ON_RIGHT, BELOW, ON_LEFT)[side]))
    for column, row in stretch.spots[sketch.dice.roll(0, len(stretch.spots) // 2) :]:
        if sketch.tile(column - stretch.side[0], row - stretch.side[1]) == EMPTY:
            sketch.tiles[row, column] = tiles.HALVES + side
