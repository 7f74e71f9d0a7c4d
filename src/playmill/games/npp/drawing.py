"""A level and its ninja, drawn."""

import math
from collections.abc import Sequence
from typing import Any

from playmill import kit
from playmill.games.npp import level as kinds
from playmill.games.npp.level import CELL
from playmill.games.npp.physics import tiles
from playmill.games.npp.physics.objects import ARMED, COSINES, DORMANT, RADII, SINES
from playmill.games.npp.playing import CAUSES
from playmill.games.npp.route import ARRIVED, FAR, STEPS, cost_at
from playmill.games.npp.world import DEAD, HEIGHT, NODE, NODES_DOWN, WALL_SLIDING, WIDTH, WON, Levels
from playmill.kit.typing import Color, Point

SIZE = (WIDTH * CELL, HEIGHT * CELL)
FRAME_RATE = 60

_SKY, _ROCK, _INK, _PALE = (226, 224, 216), (58, 64, 82), (20, 20, 28), (235, 235, 240)
_RED, _GOLD, _BLUE, _GREEN, _GREY = (205, 45, 50), (222, 170, 30), (50, 110, 205), (40, 160, 95), (135, 138, 150)
_COLORS = {kinds.LAUNCH_PAD: _GREEN, kinds.BOOST_PAD: _GREEN, kinds.BOUNCE_BLOCK: _GREY, kinds.ONE_WAY: _GREY}
_COLORS |= {kinds.LOCKED_DOOR: _INK, kinds.REGULAR_DOOR: _GREY, kinds.TRAP_DOOR: (150, 90, 40)}


class Scenery:
    def __init__(self, levels: Levels, titles: Sequence[str]) -> None:
        self._levels: Any = levels
        self._titles, self._rocks = titles, (-1, list[list[Point]]())

    def draw(self, canvas: kit.Canvas, moments: Sequence[kit.Moment]) -> None:
        self.draw_run(canvas, moments[-1].state, [(each.state.ninja.x, each.state.ninja.y) for each in moments])

    def draw_run(self, canvas: kit.Canvas, run: Any, trail: Sequence[Point], hint: str = "") -> None:
        level, ninja = self._levels.maps[run.level], run.ninja
        if self._rocks[0] != run.level:
            self._rocks = (run.level, _rocks(level.cells["tile"].reshape(WIDTH, HEIGHT).tolist()))
        canvas.rect((0, 0), SIZE, _SKY)
        if level.legs:
            _draw_route(canvas, self._levels.legs[level.first_leg + run.leg], ninja)
        for outline in self._rocks[1]:
            canvas.polygon(outline, _ROCK)
            canvas.polygon(outline, _ROCK, 1)  # closes the seams
        for number, entity in enumerate(self._levels.entities[level.entity_base + 1 :][: level.entities].tolist(), 1):
            _draw_entity(canvas, run, number, entity)
        if len(trail) > 1:
            canvas.line(trail, kit.mix(_SKY, _INK, 0.3), 1.5)
        _draw_ninja(canvas, ninja)
        ending = "finished" if ninja.mode == WON else f"killed: {CAUSES[ninja.cause]}" if ninja.mode == DEAD else ""
        canvas.text(self._titles[run.level], (CELL, 12), 15, _PALE, room=400)
        status = f"{ending.replace('_', ' ')}   {run.frame / FRAME_RATE:.1f} s   {run.gold} gold"
        canvas.text(status, (SIZE[0] - CELL, 12), 15, _PALE, "right")
        if hint:
            canvas.text(hint, (SIZE[0] / 2, SIZE[1] - 12), 14, _PALE, "centre")


def _rocks(columns: list[list[int]]) -> list[list[Point]]:
    outlines: list[list[Point]] = []
    for column, stack in enumerate(columns):
        for row, tile in enumerate(stack):
            points: list[Point] = [(column * CELL + x, row * CELL + y) for x, y in tiles.outline(tile)]
            if tile == tiles.FULL and row and stack[row - 1] == tiles.FULL:
                outlines[-1][2:] = points[2:]
            elif points:
                outlines.append(points)
    return outlines


def _draw_route(canvas: kit.Canvas, leg: Any, ninja: Any) -> None:
    node = cost_at(leg, ninja.x, ninja.y)[1]
    for _ in range(400):
        if not ARRIVED < leg.field[node] >> 3 <= FAR:
            return
        node += STEPS[leg.field[node] & 7]
        canvas.circle((node // NODES_DOWN * NODE, node % NODES_DOWN * NODE), 1.2, kit.mix(_SKY, _BLUE, 0.5))


def _draw_entity(canvas: kit.Canvas, run: Any, number: int, entity: tuple[int, ...]) -> None:
    kind, x, y, orientation, _, body, door_x, door_y, *_ = entity
    phase, nx, ny, color = run.phases[number], COSINES[orientation], SINES[orientation], _COLORS.get(kind, _RED)
    if body >= 0:
        x, y = run.bodies[body].x, run.bodies[body].y
    if kind in (kinds.REGULAR_DOOR, kinds.LOCKED_DOOR, kinds.TRAP_DOOR):
        (dx, dy), is_closed = (12, 0) if orientation % 4 else (0, 12), (phase == 0) != (kind == kinds.TRAP_DOOR)
        ends = [(door_x - dx, door_y - dy), (door_x + dx, door_y + dy)]
        canvas.line(ends, color if is_closed else kit.mix(_SKY, color, 0.2), 4 if is_closed else 1)
        if kind != kinds.REGULAR_DOOR and not phase:
            canvas.rect((x - 4, y - 4), (8, 8), color, 2)
    elif kind in (kinds.MINE, kinds.TOGGLE_MINE):
        canvas.circle((x, y), 4, _GREY if phase == DORMANT else _RED, 0 if phase == ARMED else 1.5)
    elif kind == kinds.EXIT:
        canvas.rect((x - 10, y - 11), (20, 23), _BLUE, 0 if phase else 2, rounding=4)
    elif kind in (kinds.GOLD, kinds.EXIT_SWITCH):
        size, color = (4, _GOLD) if kind == kinds.GOLD else (7, _BLUE)
        if not phase:
            canvas.polygon([(x - size, y), (x, y - size), (x + size, y), (x, y + size)], color)
    elif kind in (kinds.ONE_WAY, kinds.LAUNCH_PAD):
        size, tip = (12, -4) if kind == kinds.ONE_WAY else (7, 7)
        canvas.polygon(
            [(x - size * ny, y + size * nx), (x + size * ny, y - size * nx), (x + tip * nx, y + tip * ny)], color
        )
    elif kind in (kinds.BOUNCE_BLOCK, kinds.THWUMP, kinds.SHOVE_THWUMP):
        size = 12 if kind == kinds.SHOVE_THWUMP else 9
        canvas.rect((x - size, y - size), (2 * size, 2 * size), _GREY, rounding=2)
        if kind != kinds.BOUNCE_BLOCK:
            reach = 7 * (kind == kinds.THWUMP)
            canvas.circle((x + reach * nx, y + reach * ny), 4, _RED)
    else:
        canvas.circle((x, y), 6 if kind == kinds.BOOST_PAD else RADII[kind], color, 2)
        canvas.circle((x, y), 2, _INK)


def _draw_ninja(canvas: kit.Canvas, ninja: Any) -> None:
    x, y, lean = ninja.x, ninja.y, min(max(ninja.vx, -3), 3)
    color: Color = _RED if ninja.mode == DEAD else _INK
    if ninja.mode == DEAD:
        canvas.circle((x, y), 15, _RED, 1.5)
    stride = 4 if ninja.airborne else 1.5 + 4 * math.sin(x / 6) * abs(lean) / 3
    canvas.circle((x + lean, y - 7), 3.2, color)
    canvas.line([(x + lean, y - 5), (x, y + 2)], color, 3)
    canvas.line([(x - stride, y + 10), (x, y + 2), (x + stride, y + 10 - 3 * ninja.airborne)], color, 2)
    hand = (x - 10 * ninja.wall, y - 6) if ninja.mode == WALL_SLIDING else (x - stride + lean, y)
    canvas.line([hand, (x + lean, y - 3), (x + stride + lean, y - 4 * ninja.airborne)], color, 1.5)
