"""The fields `rays`, `tiles` and `gap`, which show the solid things around the ninja and along its route."""

import math

import numpy as np

from playmill import kit
from playmill.games.npp.grid import CELL_SIZE, SQUARE_COLUMNS, SQUARE_ROWS, SQUARE_SIZE
from playmill.games.npp.navigation.distance_field import has_next_node, next_node, node_position
from playmill.games.npp.navigation.wall_distances import UNITS_PER_PIXEL, distance_and_gradient, rough_distance
from playmill.games.npp.observations.arcs import Forecast, squash_offset
from playmill.games.npp.state import Ninja
from playmill.games.npp.tables import RouteLeg

_NUM_RAYS = 12
_RAY_X = np.cos(np.arange(_NUM_RAYS) * math.tau / _NUM_RAYS).round(9)
_RAY_Y = np.sin(np.arange(_NUM_RAYS) * math.tau / _NUM_RAYS).round(9)
_RAY_STEPS = 10
_MIN_RAY_STEP = 20  # px; this lets a ray run along a wall, but also miss a corner
_RAY_HIT_DISTANCE = 3  # px
RAYS_SIZE = _NUM_RAYS + 3

_PATCH_COLUMNS, _PATCH_ROWS = 11, 9
_PATCH_STRIDE = CELL_SIZE // SQUARE_SIZE
PATCH_SIZE = _PATCH_COLUMNS * _PATCH_ROWS
_PATCH_VALUES = np.clip(1 - np.arange(-128, 128) / (UNITS_PER_PIXEL * CELL_SIZE), 0, 1.25).astype(np.float32)
"""What `tiles` shows for each stored distance plus 128: from 0 far from any tile, to 1 on a surface."""

GAP_SIZE = 5
_GAP_SIGHT = 44  # nodes along the route
_MIN_GAP = 4  # nodes
_FOOTHOLD_DISTANCE = 14  # px from a node to a tile


@kit.rule
def observe_rays(distances: kit.Array[int], ninja: Ninja, out: kit.Array[float]) -> None:
    """Write the nearness of the first tile along each ray, and then that of the nearest tile, with its normal."""
    distance, nx, ny = distance_and_gradient(distances, ninja.x, ninja.y)
    for ray in range(_NUM_RAYS):
        length = max(distance, 0.0)
        for _ in range(_RAY_STEPS):
            free = rough_distance(distances, ninja.x + length * _RAY_X[ray], ninja.y + length * _RAY_Y[ray])
            if free < _RAY_HIT_DISTANCE:
                out[ray] = 60 / (max(length + free, 0.0) + 30)
                break
            length += max(free, _MIN_RAY_STEP)
    nearness = min((CELL_SIZE - distance) / 10, 2.0)
    out[_NUM_RAYS] = nearness
    out[_NUM_RAYS + 1] = nearness * nx
    out[_NUM_RAYS + 2] = nearness * ny


@kit.rule
def observe_tiles(distances: kit.Array[int], ninja: Ninja, out: kit.Array[float]) -> None:
    """Write the nearness of tiles at points one cell apart around the ninja, column by column."""
    centre_column, centre_row = int(ninja.x * (1 / SQUARE_SIZE) + 0.5), int(ninja.y * (1 / SQUARE_SIZE) + 0.5)
    for i in range(_PATCH_COLUMNS):
        column = min(max(centre_column + _PATCH_STRIDE * (i - _PATCH_COLUMNS // 2), 0), SQUARE_COLUMNS - 1)
        for j in range(_PATCH_ROWS):
            row = min(max(centre_row + _PATCH_STRIDE * (j - _PATCH_ROWS // 2), 0), SQUARE_ROWS - 1)
            out[i * _PATCH_ROWS + j] = _PATCH_VALUES[distances[column * SQUARE_ROWS + row] + 128]


@kit.rule
def observe_gap(distances: kit.Array[int], leg: RouteLeg, node: int, ninja: Ninja, out: kit.Array[float]) -> None:
    """Write where the route next leaves all floors and walls for a while, where it meets one again, and the length."""
    start = node
    length = 0
    for _ in range(_GAP_SIGHT):
        if not has_next_node(leg, node):
            break
        node = next_node(leg, node)
        x, y = node_position(node)
        distance = rough_distance(distances, x, y)
        is_under_ceiling = rough_distance(distances, x, y + SQUARE_SIZE) > distance + 1
        if distance > _FOOTHOLD_DISTANCE or is_under_ceiling:
            length += 1
        elif length >= _MIN_GAP:
            break
        else:
            start = node
            length = 0
    if length >= _MIN_GAP:
        start_x, start_y = node_position(start)
        end_x, end_y = node_position(node)
        out[0] = squash_offset(start_x - ninja.x)
        out[1] = squash_offset(start_y - ninja.y)
        out[2] = squash_offset(end_x - ninja.x)
        out[3] = squash_offset(end_y - ninja.y)
        out[4] = length / 20


@kit.rule
def add_platforms(forecast: Forecast, ninja: Ninja, out: kit.Array[float]) -> None:
    """Add the doors, blocks and one-way platforms around the ninja to `tiles`."""
    for index in range(forecast.num_platforms):
        platform = forecast.platforms[index]
        if not platform.launches:
            splat(out, _PATCH_COLUMNS, _PATCH_ROWS, platform.x - ninja.x, platform.y - ninja.y)


@kit.rule
def splat(patch: kit.Array[float], columns: int, rows: int, dx: float, dy: float) -> None:
    """Share a weight of 1 among the four points of a patch around (dx, dy) px from its centre. No point exceeds 1.5."""
    x, y = dx * (1 / CELL_SIZE) + columns // 2, dy * (1 / CELL_SIZE) + rows // 2
    if not (-1 < x < columns and -1 < y < rows):
        return
    left, top = math.floor(x), math.floor(y)
    for column in range(max(left, 0), min(left + 2, columns)):
        for row in range(max(top, 0), min(top + 2, rows)):
            index = column * rows + row
            patch[index] = min(patch[index] + (1 - abs(x - column)) * (1 - abs(y - row)), 1.5)
