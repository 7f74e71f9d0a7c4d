"""Drawing a state: the level's tiles, the route, the entities and the clock."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from playmill import kit
from playmill.games.npp import kinds
from playmill.games.npp.clock import FRAME_RATE, GOLD_FRAMES, START_FRAMES, level_score
from playmill.games.npp.drawing import colors
from playmill.games.npp.drawing.beams import Beams
from playmill.games.npp.drawing.enemies import ENEMIES, draw_enemy
from playmill.games.npp.drawing.figures import draw_ninja
from playmill.games.npp.drawing.objects import draw_object
from playmill.games.npp.drawing.placed import placed_entities
from playmill.games.npp.grid import CELL_SIZE, HALF_CELL, WORLD_COLUMNS, WORLD_HEIGHT, WORLD_ROWS, WORLD_WIDTH
from playmill.games.npp.navigation.distance_field import cost_from, has_next_node, next_node, node_position
from playmill.games.npp.physics import tiles
from playmill.games.npp.state import CAUSE_NAMES, DEAD, WON, Ninja, NppState
from playmill.games.npp.tables import NO_LIMIT, LevelTables, RouteLeg, get_leg
from playmill.kit.typing import Point

_MAX_ROUTE_DOTS = 400
_TEXT_MARGIN = HALF_CELL  # text goes in the middle of the world's border


class LevelRenderer:
    """Draws states of the levels in one set of tables."""

    def __init__(self, tables: LevelTables, titles: Sequence[str]) -> None:
        self._tables: Any = tables
        self._titles = titles
        self._cached_level = -1
        self._tile_polygons: list[list[Point]] = []
        self._solid_pixels = np.zeros((WORLD_WIDTH, WORLD_HEIGHT), bool)

    def draw(self, canvas: kit.Canvas, moments: Sequence[kit.Moment]) -> None:
        """Draw the last of the recent moments, with the ninja's trail through the others."""
        trail = [(moment.state.ninja.x, moment.state.ninja.y) for moment in moments]
        self.draw_state(canvas, moments[-1].state, trail)

    def draw_state(self, canvas: kit.Canvas, state: NppState, trail: Sequence[Point], hint: str = "") -> None:
        """Draw a state, with a line through the ninja's recent positions and a hint at the bottom."""
        level = self._tables.maps[state.level]
        if self._cached_level != state.level:
            self._cached_level = state.level
            level_tiles = level.cells["tile"].reshape(WORLD_COLUMNS, WORLD_ROWS)
            self._tile_polygons = _tile_polygons(level_tiles.tolist())
            pixels = self._tables.tile_pixels[level_tiles]  # [column, row, x, y]
            self._solid_pixels = pixels.transpose(0, 2, 1, 3).reshape(WORLD_WIDTH, WORLD_HEIGHT) != 0

        canvas.rect((0, 0), (WORLD_WIDTH, WORLD_HEIGHT), colors.BACKGROUND)
        if level.num_legs and not len(self._tables.recorded_moves):  # a replay follows no route
            _draw_route(canvas, get_leg(self._tables, level, state.leg), state.ninja)
        for polygon in self._tile_polygons:
            canvas.polygon(polygon, colors.TILE)
            canvas.polygon(polygon, colors.TILE, 1)  # the outline closes the seams between polygons
        entities = placed_entities(state, self._tables, level)
        beams = Beams(self._solid_pixels, entities)
        for entity in entities:
            if entity.kind in ENEMIES:
                draw_enemy(canvas, entity, beams)
            else:
                draw_object(canvas, entity)
        if len(trail) > 1:
            canvas.line(trail, kit.mix(colors.BACKGROUND, colors.BLACK, 0.3), 1.5)
        draw_ninja(canvas, state.ninja)

        all_gold = sum(entity.kind == kinds.GOLD for entity in entities)
        status = f"{self._clock_text(state)}   {state.gold} of {all_gold} gold"
        canvas.text(self._titles[state.level], (CELL_SIZE, _TEXT_MARGIN), 15, colors.TEXT, room=560)
        canvas.text(status, (WORLD_WIDTH - CELL_SIZE, _TEXT_MARGIN), 15, colors.TEXT, "right")
        if hint:
            canvas.text(hint, (WORLD_WIDTH / 2, WORLD_HEIGHT - _TEXT_MARGIN), 14, colors.TEXT, "centre")

    def _clock_text(self, state: NppState) -> str:
        """Return the score of a win, or else the seconds left, after the cause of any death."""
        if state.ninja.mode == WON:
            return f"finished with a score of {level_score(state.frame, state.gold):.3f}"
        start = START_FRAMES if self._tables.clock == NO_LIMIT else self._tables.clock
        clock = f"{(start + GOLD_FRAMES * state.gold - state.frame) / FRAME_RATE:.1f} s"
        if state.ninja.mode == DEAD:
            return f"killed: {CAUSE_NAMES[state.ninja.cause].replace('_', ' ')}   {clock}"
        return clock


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
    color = kit.mix(colors.BACKGROUND, colors.BLUE, 0.5)
    _, node = cost_from(leg, ninja.x, ninja.y)
    for _ in range(_MAX_ROUTE_DOTS):
        if not has_next_node(leg, node):
            return
        node = next_node(leg, node)
        canvas.circle(node_position(node), 1.2, color)
