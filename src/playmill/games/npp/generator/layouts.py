"""Layouts like those of the game's campaign, which fill most of the screen. Sizes are in tiles."""

import itertools
from collections.abc import Callable

from playmill.games.npp.generator.draft import StableRandom
from playmill.games.npp.generator.shapes import Box, Sketch, random_box, random_cut
from playmill.games.npp.grid import COLUMNS, ROWS

Layout = Callable[[StableRandom, Sketch], None]

_STEPS = ((1, 0), (-1, 0), (0, 1), (0, -1))


def _draw_polygon(rng: StableRandom, sketch: Sketch, box: Box, is_open: bool = True) -> None:
    """Draw a box with random cuts, which are most often the same at the top and the bottom."""
    upper_cut = random_cut(rng, box)
    sketch.draw(box, is_open, upper_cut, upper_cut if rng.chance(60) else random_cut(rng, box))


def _join(sketch: Sketch, start: tuple[int, int], end: tuple[int, int], width: int, height: int) -> None:
    """Open a corridor of this height from one tile to the column of another, and then a shaft of this width to it."""
    (x0, y0), (x1, y1) = start, end
    sketch.draw(Box(min(x0, x1), y0, abs(x1 - x0) + width, height))
    sketch.draw(Box(x1, min(y0, y1), width, abs(y1 - y0) + height))


def winding_corridors(rng: StableRandom, sketch: Sketch) -> None:
    """Draw corridors on a coarse grid: one that winds, a tree of them, or a network with loops."""
    width = rng.choice([1, 1, 2, 2, 2, 3, 3, 4, 5])
    height = width if rng.chance(60) else rng.choice([1, 2, 2, 3, 3, 4])
    pitch_x, pitch_y = width + rng.randint(1, 5), height + rng.randint(1, 4)
    columns, rows = (COLUMNS - width) // pitch_x + 1, (ROWS - height) // pitch_y + 1
    left = rng.randint(0, COLUMNS - width - pitch_x * (columns - 1))
    top = rng.randint(0, ROWS - height - pitch_y * (rows - 1))
    branch_percent = rng.choice([0, 0, 0, 15, 40])
    loop_percent = rng.choice([0, 0, 10, 40])

    current = (rng.randint(0, columns - 1), rng.randint(0, rows - 1))
    visited = [current]
    step = rng.choice(_STEPS)
    for _ in range(rng.randint(80, 200) // (pitch_x + pitch_y) * 2):
        x, y = current
        steps = [(dx, dy) for dx, dy in _STEPS if 0 <= x + dx < columns and 0 <= y + dy < rows]
        if not rng.chance(loop_percent):
            steps = [(dx, dy) for dx, dy in steps if (x + dx, y + dy) not in visited]
        if not steps or rng.chance(branch_percent):
            current = rng.choice(visited)
            continue
        step = step if step in steps and rng.chance(45) else rng.choice(steps)
        current = (x + step[0], y + step[1])
        visited.append(current)
        start, end = ((left + pitch_x * i, top + pitch_y * j) for i, j in ((x, y), current))
        _join(sketch, start, end, width, height)


def linked_rooms(rng: StableRandom, sketch: Sketch) -> None:
    """Draw rooms, each joined to the one before by a corridor and a shaft."""
    sizes = rng.choice([((3, 7), (3, 7)), ((4, 12), (3, 9)), ((3, 6), (6, 14)), ((8, 20), (3, 8))])
    width = rng.choice([1, 1, 2, 2, 3])
    rooms = [random_box(rng, *sizes)]
    for _ in range(rng.randint(3, 12)):
        room = random_box(rng, *sizes)
        if not any(_overlap(room.shrunk(-1), other) for other in rooms):
            rooms.append(room)
    rooms.sort(key=lambda room: room.left)
    doors = []
    for room in rooms:
        _draw_polygon(rng, sketch, room)
        row = room.bottom - width if rng.chance(50) else rng.randint(room.top, room.bottom - width)
        doors.append((room.left + (room.width - width) // 2, row))
    for start, end in itertools.pairwise(doors):
        _join(sketch, *((start, end) if rng.chance(50) else (end, start)), width, width)


def _overlap(first: Box, second: Box) -> bool:
    is_beside = first.right <= second.left or second.right <= first.left
    return not (is_beside or first.bottom <= second.top or second.bottom <= first.top)


def open_hall(rng: StableRandom, sketch: Sketch) -> Box:
    """Draw one large room, often with alcoves in its walls, and return it."""
    hall = random_box(rng, *rng.choice([((20, 42), (12, 28)), ((26, 40), (7, 18)), ((9, 22), (14, 28))]))
    hall = hall._replace(left=(COLUMNS - hall.width) // 2)
    _draw_polygon(rng, sketch, hall)
    height = rng.choice([1, 1, 2, 3])
    for _ in range(rng.choice([0, 1, 2, 2, 3, 3, 4])):
        depth = rng.randint(1, 6)
        left = rng.choice([hall.left - depth, hall.right - hall.width // 2])
        sketch.draw(Box(left, rng.randint(hall.top + 1, hall.bottom - height), depth + hall.width // 2, height))
    return hall


def bare_hall(rng: StableRandom, sketch: Sketch) -> None:
    """Draw one large room with up to three islands, to be filled with platforms."""
    hall = open_hall(rng, sketch)
    for _ in range(rng.randint(1, 3)):
        left, top = rng.randint(hall.left, hall.right - 3), rng.randint(hall.top + 3, hall.bottom - 3)
        _draw_polygon(rng, sketch, Box(left, top, rng.randint(2, 7), rng.randint(1, 3)), is_open=False)


def scattered_islands(rng: StableRandom, sketch: Sketch) -> None:
    """Draw a large room with floating islands, which are alike and on a lattice, or else at random."""
    hall = open_hall(rng, sketch)
    sizes = rng.choice([((1, 3), (1, 3)), ((2, 6), (1, 2)), ((1, 2), (3, 7)), ((2, 8), (2, 6))])
    shape = random_box(rng, *sizes)
    cuts = (random_cut(rng, shape), random_cut(rng, shape))
    pitch_x, pitch_y = shape.width + rng.randint(2, 11), shape.height + rng.randint(2, 5)
    jitter = rng.choice([0, 0, 1, 2])
    stagger = rng.choice([0, pitch_x // 2])
    percent = rng.randint(45, 110)
    are_alike = rng.chance(60)
    for row, y in enumerate(range(hall.bottom - pitch_y, hall.top, -pitch_y)):
        for x in range(hall.left + 2 + stagger * (row % 2), hall.right - shape.width, pitch_x):
            left, top = x + rng.randint(-jitter, jitter), y + rng.randint(-jitter, jitter)
            if not rng.chance(percent):
                continue
            if are_alike:
                sketch.draw(shape._replace(left=left, top=top), False, *cuts)
            else:
                _draw_polygon(rng, sketch, random_box(rng, *sizes)._replace(left=left, top=top), is_open=False)


def stepping_stones(rng: StableRandom, sketch: Sketch) -> None:
    """Draw a wide room that is crossed on a row of islands or pillars, which are up to a long jump apart."""
    hall = random_box(rng, (28, 46), (10, 28))
    sketch.draw(hall)
    are_pillars = rng.chance(40)
    widest, longest_gap, steepest = rng.randint(1, 6), rng.randint(5, 13), rng.randint(0, 4)
    left, top = hall.left, rng.randint(hall.top + 4, hall.bottom - 3)
    while left < hall.right:
        width = rng.randint(1 + (left == hall.left), widest)
        stone = Box(left, top, width, ROWS if are_pillars else rng.randint(1, 2))
        _draw_polygon(rng, sketch, stone, is_open=False)
        left += width + rng.randint(longest_gap // 2, longest_gap)
        top = min(max(top + rng.randint(-steepest, steepest), hall.top + 3), hall.bottom - 3)


def rings(rng: StableRandom, sketch: Sketch) -> None:
    """Draw rings within each other, with gaps in the walls between them."""
    box = random_box(rng, (16, 44), (12, 28))
    cut = random_cut(rng, box)
    corridor, wall = rng.randint(2, 5), rng.randint(1, 3)
    while min(box.width, box.height) >= 2:
        sketch.draw(box, True, cut, cut)
        core = box.shrunk(corridor)
        if min(core.width, core.height) < 1:
            return
        sketch.draw(core, False, cut, cut)
        box = core.shrunk(wall)
        for _ in range(rng.randint(1, 3) if min(box.width, box.height) >= 2 else 0):
            x, y = box.left + box.width // 2, box.top + box.height // 2
            end = rng.choice([(core.left - 1, y), (core.right, y), (x, core.top - 1), (x, core.bottom)])
            _join(sketch, (x, y), end, rng.randint(1, 3), rng.randint(1, 2))


def storeys(rng: StableRandom, sketch: Sketch) -> None:
    """Draw long floors over each other, with one gap or many in each."""
    hall = random_box(rng, (14, 44), (10, 28))
    sketch.draw(hall)
    height, thickness = rng.randint(1, 6), rng.randint(1, 2)
    gap, period = rng.randint(1, 5), rng.choice([0, 0, rng.randint(1, 7)])
    gap_is_left = rng.chance(50)
    for top in range(hall.bottom - height - thickness, hall.top, -height - thickness):
        if period:
            for left in range(hall.left - rng.randint(0, period), hall.right, period + gap):
                sketch.draw(Box(left, top, period, thickness), False)
        else:
            sketch.draw(Box(hall.left + gap * gap_is_left, top, hall.width - gap, thickness), False)
            gap_is_left = not gap_is_left


def toothed_hall(rng: StableRandom, sketch: Sketch) -> None:
    """Draw a long room with pillars, mounds and pits along its floor, and teeth in its ceiling."""
    hall = random_box(rng, (24, 46), (3, 22))
    sketch.draw(hall)
    for is_ceiling in (False, True)[: rng.randint(1, 2)]:
        widest, gap = rng.randint(1, 6), rng.randint(1, 10)
        tallest = rng.randint(1, max(hall.height - 2, 1) // (1 + is_ceiling))
        is_regular = rng.chance(50)
        shape = Box(0, 0, widest, 2 * tallest)
        cut = random_cut(rng, shape)
        left = hall.left + rng.randint(0, gap)
        while left < hall.right:
            width, height = (widest, tallest) if is_regular else (rng.randint(1, widest), rng.randint(1, tallest))
            top = hall.top - height if is_ceiling else hall.bottom - height
            sketch.draw(Box(left, top, width, 2 * height), False, cut, cut)
            left += width + (gap if is_regular else rng.randint(0, gap + 2))


def slanted_tunnels(rng: StableRandom, sketch: Sketch) -> None:
    """Draw tunnels of ramps across the level, joined by shafts at alternate ends."""
    height = rng.choice([2, 2, 3, 3, 4, 5, 7, 10])
    span = random_box(rng, (16, 46), (1, 1))
    previous: list[int] = []
    row = rng.randint(0, ROWS - height)
    for tunnel in range(rng.randint(1, 1 + 8 // height)):
        left, ends = span.left, [row]
        while left < span.right - 1:
            half_slope = rng.choice([0, 0, 1, 1, 2, 2, 4]) * rng.choice([-1, 1])
            length = min(rng.randint(1, 4) * 2, (span.right - left) // 2 * 2) // (2 if abs(half_slope) == 4 else 1)
            if not 0 <= row + half_slope * length // 2 <= ROWS - height:
                half_slope = 0
            sketch.draw_ramp(left, row, length, half_slope, height + (abs(half_slope) > 1))
            left, row = left + length, row + half_slope * length // 2
        ends.append(row)
        if previous:
            side = tunnel % 2
            x = (span.left, left - 2)[side]
            _join(sketch, (x, previous[side]), (x, ends[side]), rng.randint(2, 3), height)
        previous = ends
        row = (ends[0] + height + rng.randint(2, 7)) % (ROWS - height + 1)


def grottoes(rng: StableRandom, sketch: Sketch) -> None:
    """Draw a chain of overlapping polygons, with a few rocks in it."""
    x, y = rng.randint(3, COLUMNS - 4), rng.randint(3, ROWS - 4)
    sizes = rng.choice([((3, 7), (3, 6)), ((4, 14), (3, 10))])
    direction = 1 if x < COLUMNS // 2 else -1
    for _ in range(rng.randint(4, 14)):
        shape = random_box(rng, *sizes)
        _draw_polygon(rng, sketch, shape._replace(left=x - shape.width // 2, top=y - shape.height // 2))
        if not 3 < x + 3 * direction < COLUMNS - 3:
            direction = -direction
        x += direction * rng.randint(0, shape.width // 2 + 1)
        y = min(max(y + rng.choice([-1, 1]) * rng.randint(0, shape.height // 2 + 1), 2), ROWS - 3)
    for _ in range(rng.randint(0, 5)):
        _draw_polygon(rng, sketch, random_box(rng, (2, 6), (2, 5)), is_open=False)


NARROW: list[Layout] = [*[winding_corridors] * 4, *[linked_rooms] * 3, slanted_tunnels, grottoes, rings, storeys]
OPEN: list[Layout] = [
    *[scattered_islands] * 3,
    *[stepping_stones] * 2,
    *[toothed_hall] * 2,
    bare_hall,
    storeys,
    grottoes,
    slanted_tunnels,
]
