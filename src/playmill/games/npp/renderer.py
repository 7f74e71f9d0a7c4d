"""Drawing a level, its entities and the ninja."""

import math
from collections.abc import Sequence
from typing import Any

from playmill import kit
from playmill.games.npp import kinds
from playmill.games.npp.grid import (
    CELL_SIZE,
    HALF_CELL,
    UNIT_X,
    UNIT_Y,
    WORLD_COLUMNS,
    WORLD_HEIGHT,
    WORLD_ROWS,
    WORLD_WIDTH,
    faces_sideways,
)
from playmill.games.npp.navigation.distance_field import cost_from, has_next_node, next_node, node_position
from playmill.games.npp.physics import tiles
from playmill.games.npp.physics.interactions import RADII
from playmill.games.npp.state import (
    ARMED,
    CAUSE_NAMES,
    DEAD,
    DORMANT,
    UNTRIGGERED,
    WALL_SLIDING,
    WON,
    Ninja,
    NppState,
)
from playmill.games.npp.tables import LevelTables, RouteLeg, get_leg
from playmill.kit.typing import Color, Point

FRAME_RATE = 60

_BACKGROUND = (226, 224, 216)
_TILE = (58, 64, 82)
_TEXT = (235, 235, 240)
_BLACK = (20, 20, 28)
_GREY = (135, 138, 150)
_RED = (205, 45, 50)
_GOLD = (222, 170, 30)
_GREEN = (40, 160, 95)
_BLUE = (50, 110, 205)
_DOOR_COLORS = {kinds.REGULAR_DOOR: _GREY, kinds.LOCKED_DOOR: _BLACK, kinds.TRAP_DOOR: (150, 90, 40)}

_MAX_ROUTE_DOTS = 400
_TEXT_MARGIN = HALF_CELL  # text goes in the middle of the world's border


class LevelRenderer:
    """Draws states of the levels in one set of tables."""

    def __init__(self, tables: LevelTables, titles: Sequence[str]) -> None:
        self._tables: Any = tables
        self._titles = titles
        self._cached_level = -1
        self._tile_polygons: list[list[Point]] = []

    def draw(self, canvas: kit.Canvas, moments: Sequence[kit.Moment]) -> None:
        """Draw the last of the recent moments, with the ninja's trail through the others."""
        trail = [(moment.state.ninja.x, moment.state.ninja.y) for moment in moments]
        self.draw_state(canvas, moments[-1].state, trail)

    def draw_state(self, canvas: kit.Canvas, state: NppState, trail: Sequence[Point], hint: str = "") -> None:
        """Draw a state, with a line through the ninja's recent positions and a hint at the bottom."""
        level = self._tables.maps[state.level]
        if self._cached_level != state.level:
            self._cached_level = state.level
            self._tile_polygons = _tile_polygons(level.cells["tile"].reshape(WORLD_COLUMNS, WORLD_ROWS).tolist())

        canvas.rect((0, 0), (WORLD_WIDTH, WORLD_HEIGHT), _BACKGROUND)
        if level.num_legs:
            _draw_route(canvas, get_leg(self._tables, level, state.leg), state.ninja)
        for polygon in self._tile_polygons:
            canvas.polygon(polygon, _TILE)
            canvas.polygon(polygon, _TILE, 1)  # the outline closes the seams between polygons
        entities = self._tables.entities[level.entity_base + 1 :][: level.num_entities]
        for entity_id, entity in enumerate(entities.tolist(), start=1):  # tuples are much faster to read than records
            _draw_entity(canvas, state, entity_id, entity)
        if len(trail) > 1:
            canvas.line(trail, kit.mix(_BACKGROUND, _BLACK, 0.3), 1.5)
        _draw_ninja(canvas, state.ninja)

        status = f"{_outcome_text(state.ninja)}   {state.frame / FRAME_RATE:.1f} s   {state.gold} gold"
        canvas.text(self._titles[state.level], (CELL_SIZE, _TEXT_MARGIN), 15, _TEXT, room=400)
        canvas.text(status, (WORLD_WIDTH - CELL_SIZE, _TEXT_MARGIN), 15, _TEXT, "right")
        if hint:
            canvas.text(hint, (WORLD_WIDTH / 2, WORLD_HEIGHT - _TEXT_MARGIN), 14, _TEXT, "centre")


def _outcome_text(ninja: Ninja) -> str:
    if ninja.mode == DEAD:
        return f"killed: {CAUSE_NAMES[ninja.cause].replace('_', ' ')}"
    return "finished" if ninja.mode == WON else ""


def _tile_polygons(columns: list[list[int]]) -> list[list[Point]]:
    """Return the polygons of a world's tiles, with each vertical run of full tiles merged into one."""
    polygons: list[list[Point]] = []
    for column, column_tiles in enumerate(columns):
        for row, tile in enumerate(column_tiles):
            points: list[Point] = [(column * CELL_SIZE + x, row * CELL_SIZE + y) for x, y in tiles.outline(tile)]
            if tile == tiles.FULL and row > 0 and column_tiles[row - 1] == tiles.FULL:
                polygons[-1][2:] = points[2:]
            elif points:
                polygons.append(points)
    return polygons


def _draw_route(canvas: kit.Canvas, leg: RouteLeg, ninja: Ninja) -> None:
    """Draw the path from the ninja to the current subgoal as dots."""
    color = kit.mix(_BACKGROUND, _BLUE, 0.5)
    _, node = cost_from(leg, ninja.x, ninja.y)
    for _ in range(_MAX_ROUTE_DOTS):
        if not has_next_node(leg, node):
            return
        node = next_node(leg, node)
        canvas.circle(node_position(node), 1.2, color)


def _draw_entity(canvas: kit.Canvas, state: NppState, entity_id: int, entity: tuple[Any, ...]) -> None:
    """Draw an entity, given as a tuple of the fields of `Entity`."""
    kind, x, y, orientation, _, body, door_x, door_y, *_ = entity
    if body >= 0:
        x, y = state.bodies[body].x, state.bodies[body].y
    nx, ny = UNIT_X[orientation], UNIT_Y[orientation]
    phase = state.phases[entity_id]
    is_triggered = phase != UNTRIGGERED
    match kind:
        case kinds.REGULAR_DOOR | kinds.LOCKED_DOOR | kinds.TRAP_DOOR:
            is_closed = is_triggered if kind == kinds.TRAP_DOOR else not is_triggered
            _draw_door(canvas, door_x, door_y, orientation, _DOOR_COLORS[kind], is_closed)
            if kind != kinds.REGULAR_DOOR and not is_triggered:
                canvas.rect((x - 4, y - 4), (8, 8), _DOOR_COLORS[kind], 2)  # its switch
        case kinds.MINE | kinds.TOGGLE_MINE:
            canvas.circle((x, y), 4, _GREY if phase == DORMANT else _RED, 0 if phase == ARMED else 1.5)
        case kinds.EXIT:
            canvas.rect((x - 10, y - 11), (20, 23), _BLUE, 0 if is_triggered else 2, rounding=4)
        case kinds.GOLD | kinds.EXIT_SWITCH:
            size, color = (4, _GOLD) if kind == kinds.GOLD else (7, _BLUE)
            if not is_triggered:
                canvas.polygon([(x - size, y), (x, y - size), (x + size, y), (x, y + size)], color)
        case kinds.ONE_WAY | kinds.LAUNCH_PAD:
            size, height, color = (12, -4, _GREY) if kind == kinds.ONE_WAY else (7, 7, _GREEN)
            base = [(x - size * ny, y + size * nx), (x + size * ny, y - size * nx)]
            canvas.polygon([*base, (x + height * nx, y + height * ny)], color)
        case kinds.BOUNCE_BLOCK | kinds.THWUMP | kinds.SHOVE_THWUMP:
            size = 12 if kind == kinds.SHOVE_THWUMP else 9
            canvas.rect((x - size, y - size), (2 * size, 2 * size), _GREY, rounding=2)
            if kind == kinds.THWUMP:
                canvas.circle((x + 7 * nx, y + 7 * ny), 4, _RED)  # its deadly side
            elif kind == kinds.SHOVE_THWUMP:
                canvas.circle((x, y), 4, _RED)  # its deadly core
        case _:
            radius, color = (6, _GREEN) if kind == kinds.BOOST_PAD else (RADII[kind], _RED)
            canvas.circle((x, y), radius, color, 2)
            canvas.circle((x, y), 2, _BLACK)


def _draw_door(canvas: kit.Canvas, x: int, y: int, orientation: int, color: Color, is_closed: bool) -> None:
    dx, dy = (0, HALF_CELL) if faces_sideways(orientation) else (HALF_CELL, 0)
    ends = [(x - dx, y - dy), (x + dx, y + dy)]
    if is_closed:
        canvas.line(ends, color, 4)
    else:
        canvas.line(ends, kit.mix(_BACKGROUND, color, 0.2), 1)


def _draw_ninja(canvas: kit.Canvas, ninja: Ninja) -> None:
    """Draw a stick figure that leans with its speed and swings its limbs as it runs."""
    x, y = ninja.x, ninja.y
    lean = min(max(ninja.vx, -3), 3)
    stride = 4 if ninja.airborne else 1.5 + 4 * math.sin(x / 6) * abs(lean) / 3
    right_foot = (x + stride, y + (7 if ninja.airborne else 10))
    right_hand = (x + stride + lean, y - 4 if ninja.airborne else y)
    other_hand = (x - 10 * ninja.wall, y - 6) if ninja.mode == WALL_SLIDING else (x - stride + lean, y)
    color = _BLACK
    if ninja.mode == DEAD:
        color = _RED
        canvas.circle((x, y), 15, _RED, 1.5)
    canvas.circle((x + lean, y - 7), 3.2, color)  # head
    canvas.line([(x + lean, y - 5), (x, y + 2)], color, 3)  # body
    canvas.line([(x - stride, y + 10), (x, y + 2), right_foot], color, 2)  # legs
    canvas.line([other_hand, (x + lean, y - 3), right_hand], color, 1.5)  # arms
