"""Mazes of rooms on a grid, and locked doors between the rooms."""

import itertools
import math
from typing import NamedTuple

from playmill.games.npp import kinds
from playmill.games.npp.generator.draft import UNITS_PER_TILE, LevelDraft, NoRoomError, TilePosition, centre
from playmill.games.npp.grid import COLUMNS, FACING_DOWN, FACING_RIGHT, ROWS
from playmill.games.npp.level import EntityRecord

Room = tuple[int, int]  # its column and row in the grid of rooms

_MAX_DOORS = 16


class Maze(NamedTuple):
    """A spanning tree of rooms."""

    floors: dict[Room, list[TilePosition]]
    """Each room's tiles that have a floor under them, or else its lowest row."""
    parents: dict[Room, Room]
    """The room from which each was reached, in the order of carving. The first room has none."""
    gaps: dict[Room, TilePosition]
    """The tile that joins each room to its parent."""


def carve_maze(draft: LevelDraft, min_rooms: int, narrow_gaps: bool = False) -> Maze:
    """Carve a maze by randomised depth-first search. A narrow gap is one tile, which a door can close."""
    rng = draft.rng
    width, height = rng.randint(2 if narrow_gaps else 1, 5), rng.randint(1, 3)  # of each room
    num_rows = rng.randint(2, min((ROWS + 1) // (height + 1), 5))
    num_columns = min(math.ceil(min_rooms / num_rows) + rng.randint(0, 3), (COLUMNS + 1) // (width + 1))
    left = rng.randint(0, COLUMNS + 1 - num_columns * (width + 1))
    top = rng.randint(0, ROWS + 1 - num_rows * (height + 1))

    def top_left(room: Room) -> TilePosition:
        return left + room[0] * (width + 1), top + room[1] * (height + 1)

    first = (rng.randint(0, num_columns - 1), rng.randint(0, num_rows - 1))
    rooms = [first]
    stack = [first]
    parents: dict[Room, Room] = {}
    gaps: dict[Room, TilePosition] = {}
    while stack:
        x, y = current = stack[-1]
        neighbours = [(x - 1, y), (x + 1, y)] * 2 + [(x, y - 1), (x, y + 1)]  # sideways is twice as likely
        unvisited = [
            (i, j) for i, j in neighbours if 0 <= i < num_columns and 0 <= j < num_rows and (i, j) not in rooms
        ]
        if not unvisited:
            stack.pop()
            continue
        room = rng.choice(unvisited)
        column, row = top_left(min(room, current))
        removes_wall = not narrow_gaps and rng.chance(60)
        if room[1] == y:
            gaps[room] = (column + width, row + height - 1)
            wall = (column + width, row, 1, height)
        else:
            gaps[room] = (column + rng.choice([0, width - 1]), row + height)
            wall = (column, row + height, width, 1)
        if removes_wall:
            draft.fill(*wall)
        else:
            draft.fill(*gaps[room], 1, 1)
        parents[room] = current
        rooms.append(room)
        stack.append(room)

    for room in rooms:
        draft.fill(*top_left(room), width, height)
    floors = {}
    for room in rooms:
        room_left, room_top = top_left(room)
        lowest_row = [(room_left + offset, room_top + height - 1) for offset in range(width)]
        floors[room] = [(column, row) for column, row in lowest_row if draft.tile(column, row + 1)] or lowest_row
    return Maze(floors, parents, gaps)


def build_locked_maze(draft: LevelDraft) -> None:
    """Carve a maze and add its goals, with locked doors on the path to the exit, each soon after its switch."""
    rng = draft.rng
    num_doors = rng.randint(1, _MAX_DOORS)
    maze = carve_maze(draft, min_rooms=num_doors + num_doors // 2 + 3, narrow_gaps=True)

    def path_to(room: Room) -> list[Room]:
        return [*path_to(maze.parents[room]), room] if room in maze.parents else [room]

    def add_goal(kind: int, room: Room) -> None:
        draft.add_goal(kind, *centre(rng.choice(maze.floors[room])))

    path = max(map(path_to, maze.floors), key=len)[: num_doors + rng.randint(1, 6)]
    if len(path) <= num_doors:
        raise NoRoomError
    locked = list(range(1, len(path)))  # the indices in `path` of the rooms that are behind a door
    while len(locked) > num_doors:
        locked.remove(rng.choice(locked))

    add_goal(kinds.NINJA, path[0])
    for previous, index in itertools.pairwise([0, *locked]):
        earliest = previous - 1 if rng.chance(20) else previous  # a switch may even come before the previous door
        switch_rooms = path[max(earliest, index - 3, 0) : index]
        switch_rooms += [room for room, parent in maze.parents.items() if parent in switch_rooms and room not in path]
        x, y = centre(maze.gaps[path[index]])
        shift = rng.choice([-1, 1]) * UNITS_PER_TILE // 2  # to one end of the gap
        if path[index][1] == path[index - 1][1]:
            draft.records.append(EntityRecord(kinds.LOCKED_DOOR, x + shift, y, FACING_RIGHT))
        else:
            draft.records.append(EntityRecord(kinds.LOCKED_DOOR, x, y + shift, FACING_DOWN))
        add_goal(kinds.LOCKED_SWITCH, rng.choice(switch_rooms))
    add_goal(kinds.EXIT, path[-1])
    add_goal(kinds.EXIT_SWITCH, rng.choice(path[-4:]))
