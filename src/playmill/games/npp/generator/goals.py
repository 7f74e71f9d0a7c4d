"""Placing the ninja, the switch and the exit far apart in a large layout, and locked doors between them."""

import itertools

import numpy as np

from playmill.games.npp import kinds
from playmill.games.npp.generator.draft import (
    ABOVE,
    BELOW,
    ON_LEFT,
    ON_RIGHT,
    LevelDraft,
    NoRoomError,
    TilePosition,
    centre,
)
from playmill.games.npp.grid import FACING_DOWN, FACING_RIGHT
from playmill.games.npp.level import EntityRecord
from playmill.games.npp.physics.tiles import EMPTY, FULL

_MIN_PATH_TILES = 20


def _parents_from(draft: LevelDraft, start: TilePosition) -> dict[TilePosition, TilePosition]:
    """Search the empty tiles breadth first. Return each tile's predecessor, in the order of their distance."""
    unvisited = set(draft.empty_tiles()) - {start}
    parents = {start: start}
    queue = [start]
    for column, row in queue:
        for neighbour in ((column - 1, row), (column + 1, row), (column, row - 1), (column, row + 1)):
            if neighbour in unvisited:
                unvisited.remove(neighbour)
                parents[neighbour] = (column, row)
                queue.append(neighbour)
    return parents


def _path_to(parents: dict[TilePosition, TilePosition], end: TilePosition) -> list[TilePosition]:
    path = [end]
    while parents[path[-1]] != path[-1]:
        path.append(parents[path[-1]])
    return path[::-1]


def _far_one(draft: LevelDraft, by_distance: list[TilePosition]) -> TilePosition:
    """Return one of the farthest third of some tiles."""
    return draft.rng.choice(by_distance[2 * len(by_distance) // 3 :])


def add_distant_goals(draft: LevelDraft, midair_percent: int, avoids_pit: bool) -> None:
    """Add the ninja, a switch far from it, and an exit that is far from that or else near the start.

    This sets `draft.path`. With a chance of `midair_percent`, the switch need not be on a floor. With `avoids_pit`,
    the lowest floors stay free for mines, if there are others.
    """
    rng = draft.rng
    strips = draft.strips(BELOW)
    above_pit = [strip for strip in strips if strip.tiles[0][1] < strips[-1].tiles[0][1]]
    if avoids_pit and len(above_pit) > 1:
        strips = above_pit
    floors = {tile for strip in strips for tile in strip.tiles}
    spawn = rng.choice(rng.choice(strips).tiles)  # a short floor is as likely as a long one
    from_spawn = _parents_from(draft, spawn)
    places = set(from_spawn) if rng.chance(midair_percent) else floors
    switch = _far_one(draft, [tile for tile in from_spawn if tile in places])
    from_switch = _parents_from(draft, switch)
    if rng.chance(35):
        exit_tile = rng.choice([tile for tile in from_spawn if tile in floors][:6])
    else:
        exit_tile = _far_one(draft, [tile for tile in from_switch if tile in floors])

    draft.path = _path_to(from_spawn, switch) + _path_to(from_switch, exit_tile)[1:]
    if len(draft.path) < _MIN_PATH_TILES:
        raise NoRoomError
    draft.add_goal(kinds.NINJA, *centre(spawn))
    draft.add_goal(kinds.EXIT_SWITCH, *centre(switch))
    draft.add_goal(kinds.EXIT, *centre(exit_tile))


def add_locked_doors(draft: LevelDraft) -> None:
    """Close the path with a few locked doors where it is one tile wide. Their switches are anywhere before them."""
    rng = draft.rng
    gaps = []
    for index, (before, (column, row)) in enumerate(itertools.pairwise(draft.path)):
        sides = (ABOVE, BELOW) if before[1] == row else (ON_LEFT, ON_RIGHT)
        if (
            all(draft.tile(column + dx, row + dy) == FULL for dx, dy in sides)
            and (column, row) not in draft.path[:index]
        ):
            gaps.append((before, (column, row)))
    if not gaps:
        return
    before, gap = rng.choice(gaps)
    draft.tiles[gap[1], gap[0]] = FULL
    reachable = list(_parents_from(draft, draft.path[0]))
    draft.tiles[gap[1], gap[0]] = EMPTY

    x, y = np.add(centre(before), centre(gap)).tolist()
    orientation = FACING_RIGHT if before[1] == gap[1] else FACING_DOWN
    for _ in range(rng.choice([1, 1, 2, 3, 4])):
        column, row = rng.choice(reachable)
        if rng.chance(60):
            while draft.tile(column, row + 1) == EMPTY:
                row += 1
        draft.records.append(EntityRecord(kinds.LOCKED_DOOR, x // 2, y // 2, orientation))
        draft.add_goal(kinds.LOCKED_SWITCH, *centre((column, row)))
