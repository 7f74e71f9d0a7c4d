"""Mazes of rooms, and the locked doors between them."""

import itertools
from typing import NamedTuple

from playmill.games.npp.generator.sketch import UNITS, Sketch, Spot, UnfitError, centre
from playmill.games.npp.level import COLUMNS, EXIT, EXIT_SWITCH, LOCKED_DOOR, LOCKED_SWITCH, NINJA, ROWS, Placed

MAX_DOORS = 16


class Maze(NamedTuple):
    floors: dict[Spot, list[Spot]]
    """Each room's tiles that have a floor, or else its lowest."""
    parents: dict[Spot, Spot]
    """In the order in which they were dug. The first room has none."""
    gaps: dict[Spot, Spot]
    """The tile that joins a room to its parent."""


def maze(sketch: Sketch, fewest_rooms: int = 4, narrow: bool = False) -> Maze:
    """`narrow` gaps are one tile, which a door can close."""
    dice = sketch.dice
    width, height = dice.roll(1 + narrow, 5), dice.roll(1, 3)
    most_across, most_down = (COLUMNS + 1) // (width + 1), (ROWS + 1) // (height + 1)
    down = dice.roll(2, min(most_down, 5))
    across = min(-(-fewest_rooms // down) + dice.roll(0, 3), most_across)
    left = dice.roll(0, COLUMNS + 1 - across * (width + 1))
    top = dice.roll(0, ROWS + 1 - down * (height + 1))

    def corner(room: Spot) -> Spot:
        return left + room[0] * (width + 1), top + room[1] * (height + 1)

    path = [(dice.roll(0, across - 1), dice.roll(0, down - 1))]
    rooms, parents, gaps = list(path), dict[Spot, Spot](), dict[Spot, Spot]()
    while path:
        x, y = path[-1]
        onward = [(x - 1, y), (x + 1, y)] * 2 + [(x, y - 1), (x, y + 1)]
        if not (onward := [(a, b) for a, b in onward if 0 <= a < across and 0 <= b < down and (a, b) not in rooms]):
            path.pop()
            continue
        room = dice.pick(onward)
        (column, row), is_wide = corner(min(room, path[-1])), not narrow and dice.chance(60)
        if room[1] == y:
            gaps[room] = (column + width, row + height - 1)
            sketch.fill(*((column + width, row, 1, height) if is_wide else (*gaps[room], 1, 1)))
        else:
            gaps[room] = (column + dice.pick([0, width - 1]), row + height)
            sketch.fill(*((column, row + height, width, 1) if is_wide else (*gaps[room], 1, 1)))
        parents[room] = path[-1]
        rooms.append(room)
        path.append(room)
    floors = {}
    for room in rooms:
        sketch.fill(*corner(room), width, height)
    for room in rooms:
        lowest = [(corner(room)[0] + step, corner(room)[1] + height - 1) for step in range(width)]
        floors[room] = [(column, row) for column, row in lowest if sketch.tile(column, row + 1)] or lowest
    return Maze(floors, parents, gaps)


def locked_maze(sketch: Sketch) -> None:
    """Every door lies on the way to the exit, and its switch in a room not far before it."""
    dice = sketch.dice
    count = dice.roll(1, MAX_DOORS)
    floors, parents, gaps = maze(sketch, count + count // 2 + 3, narrow=True)

    def way_to(room: Spot) -> list[Spot]:
        return [*way_to(parents[room]), room] if room in parents else [room]

    way = max(map(way_to, floors), key=len)[: count + dice.roll(1, 6)]
    if len(way) <= count:
        raise UnfitError
    locked = list(range(1, len(way)))
    while len(locked) > count:
        locked.remove(dice.pick(locked))
    sketch.put_goal(NINJA, *centre(dice.pick(floors[way[0]])))
    for opened, index in itertools.pairwise([0, *locked]):
        reachable = way[max(opened - dice.chance(20), index - 3, 0) : index]
        reachable += [room for room, parent in parents.items() if parent in reachable and room not in way]
        (x, y), is_upright = centre(gaps[way[index]]), way[index][1] == way[index - 1][1]
        shift = dice.pick([-1, 1]) * UNITS // 2
        sketch.records.append(
            Placed(LOCKED_DOOR, x + shift * is_upright, y + shift * (not is_upright), 2 * (not is_upright))
        )
        sketch.put_goal(LOCKED_SWITCH, *centre(dice.pick(floors[dice.pick(reachable)])))
    sketch.put_goal(EXIT, *centre(dice.pick(floors[way[-1]])))
    sketch.put_goal(EXIT_SWITCH, *centre(dice.pick(floors[dice.pick(way[-4:])])))
