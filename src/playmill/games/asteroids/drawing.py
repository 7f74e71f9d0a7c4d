"""How `playmill watch` draws a hunt, from a camera that keeps both ships in view."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from playmill import kit
from playmill.games.asteroids import art
from playmill.games.asteroids.arena import (
    CATCH_DISTANCE,
    CIRCLING,
    FRAME_RATE,
    HEIGHT,
    HUNTER_RADIUS,
    STILL,
    WIDTH,
    Hunt,
    Ship,
)
from playmill.games.asteroids.patterns import PATTERN_NAMES, current_pattern
from playmill.games.asteroids.rules import FULL_STEER
from playmill.kit.typing import Color, Point

_CANVAS_WIDTH = 960.0
_CANVAS_HEIGHT = 720.0
_TRAIL_FRAMES = 240
_TRAIL_STRIDE = 4  # frames between two points of a trail
_CAMERA_FRAMES = 60  # the camera follows the ships' mean position over this many frames
_CAMERA_MARGIN = 330  # pixels of the arena that are in view besides the gap between the ships
_STEER_FRAMES = 6  # the arrow for the wanted heading averages the steering over this many frames
_MIN_SHIP_ZOOM = 0.9  # ships shrink no further when the camera zooms out
_GRID_SPACING = 100
_BURST_RAYS = 18

_PHASE_COLORS = (art.GREEN, art.AMBER, art.RED)  # of the hunter
_GRID_COLOR = (44, 54, 96)
_WALL_COLOR = (58, 72, 130)
_ARROWHEAD = ((1, 0), (-1, 0.7), (-1, -0.7))
_OUTCOME_TEXTS = {kit.SUCCESS: "CAUGHT", kit.FAILURE: "LOST", kit.CUTOFF: "OUT OF TIME"}


class _Camera(NamedTuple):
    """A view that puts the arena's point `focus` in the middle of the canvas."""

    focus: Point
    zoom: float  # canvas units for each pixel of the arena

    def to_canvas(self, x: float, y: float) -> Point:
        focus_x, focus_y = self.focus
        return _CANVAS_WIDTH / 2 + (x - focus_x) * self.zoom, _CANVAS_HEIGHT / 2 + (y - focus_y) * self.zoom

    def locate(self, ship: Ship) -> Point:
        return self.to_canvas(ship.x, ship.y)


def draw(canvas: kit.Canvas, moments: Sequence[kit.Moment]) -> None:
    """Draw the last of `moments`. The earlier ones give the trails, and smooth the camera."""
    hunts: list[Hunt] = [moment.state for moment in moments]
    hunt = hunts[-1]
    outcome = moments[-1].outcome
    camera = _follow_ships(hunts[-_CAMERA_FRAMES:])
    hunter_color = _PHASE_COLORS[hunt.stage]

    art.draw_sky(canvas, (_CANVAS_WIDTH, _CANVAS_HEIGHT), camera.focus)
    _draw_arena(canvas, camera)
    trail = hunts[::-_TRAIL_STRIDE][::-1]  # oldest first, and ending at the present
    art.draw_trail(canvas, [camera.locate(past.player) for past in trail], art.BLUE, camera.zoom)
    art.draw_trail(canvas, [camera.locate(past.hunter) for past in trail], hunter_color, camera.zoom)

    # The hunter may flick its steering from side to side, so one frame's action would be hard to read.
    steers = [moment.action.steer for moment in moments[-_STEER_FRAMES:] if moment.action is not None]
    _draw_ships(canvas, camera, hunt, hunter_color, fmean(steers) if steers else None)

    canvas.text(f"PHASE {hunt.stage + 1}", (28, 36), 22, hunter_color)
    canvas.text(f"target: {_describe_motion(hunt)}", (28, 64), 16, art.GREY)
    canvas.text(f"{hunt.frames / FRAME_RATE:.1f} s", (_CANVAS_WIDTH - 28, 36), 22, art.WHITE, "right")
    if outcome == kit.SUCCESS:
        midpoint = camera.to_canvas((hunt.player.x + hunt.hunter.x) / 2, (hunt.player.y + hunt.hunter.y) / 2)
        _draw_burst(canvas, midpoint, hunter_color)
    if outcome != kit.ONGOING:
        canvas.text(_OUTCOME_TEXTS[outcome], (_CANVAS_WIDTH / 2, 110), 46, art.WHITE, "centre")


def _follow_ships(recent: Sequence[Hunt]) -> _Camera:
    """Return a camera that shows both ships. It averages over `recent`, and so is smooth even when the player jumps."""
    focus_x = fmean((hunt.hunter.x + hunt.player.x) / 2 for hunt in recent)
    focus_y = fmean((hunt.hunter.y + hunt.player.y) / 2 for hunt in recent)
    aspect = _CANVAS_HEIGHT / _CANVAS_WIDTH  # a horizontal gap takes a smaller share of the canvas
    gap = fmean(math.hypot((hunt.hunter.x - hunt.player.x) * aspect, hunt.hunter.y - hunt.player.y) for hunt in recent)
    return _Camera((focus_x, focus_y), zoom=_CANVAS_HEIGHT / (gap + _CAMERA_MARGIN))


def _describe_motion(hunt: Hunt) -> str:
    if hunt.stage == STILL:
        return "still"
    if hunt.stage == CIRCLING:
        return "circling"
    return PATTERN_NAMES[current_pattern(hunt)]


def _draw_arena(canvas: kit.Canvas, camera: _Camera) -> None:
    """Draw the walls, and a grid of dots that shows how the camera moves."""
    for x in range(_GRID_SPACING, int(WIDTH), _GRID_SPACING):
        for y in range(_GRID_SPACING // 2, int(HEIGHT), _GRID_SPACING):
            canvas.circle(camera.to_canvas(x, y), 1.5, _GRID_COLOR)
    canvas.rect(camera.to_canvas(0, 0), (WIDTH * camera.zoom, HEIGHT * camera.zoom), _WALL_COLOR, width=2)


def _draw_ships(canvas: kit.Canvas, camera: _Camera, hunt: Hunt, hunter_color: Color, steer: float | None) -> None:
    """Draw the player inside the circle that catches it, and the hunter with its wanted and its actual heading."""
    player = camera.locate(hunt.player)
    hunter = camera.locate(hunt.hunter)
    zoom = max(camera.zoom, _MIN_SHIP_ZOOM)
    heading = _heading(hunt.hunter)
    flame = art.flame_length(hunt.frames)

    canvas.circle(player, CATCH_DISTANCE * camera.zoom, kit.mix(art.BACKGROUND, art.BLUE, 0.3), width=1)
    if steer is not None:
        _draw_arrow(canvas, hunter, heading + steer * FULL_STEER, zoom, art.GREY)
    _draw_arrow(canvas, hunter, heading, zoom, hunter_color)

    is_moving = hunt.player.speed_x != 0 or hunt.player.speed_y != 0
    player_heading = _heading(hunt.player) if is_moving else -math.pi / 2  # a still player faces up
    player_flame = flame if is_moving else 0.0
    art.draw_ship(canvas, art.PLAYER_SHAPE, player, player_heading, art.PLAYER_RADIUS * zoom, art.BLUE, player_flame)
    art.draw_ship(canvas, art.HUNTER_SHAPE, hunter, heading, HUNTER_RADIUS * zoom, hunter_color, flame)


def _heading(ship: Ship) -> float:
    return math.atan2(ship.speed_y, ship.speed_x)


def _draw_arrow(canvas: kit.Canvas, ship_centre: Point, angle: float, zoom: float, color: Color) -> None:
    tail = art.point_at(ship_centre, angle, 26 * zoom)
    tip = art.point_at(ship_centre, angle, 48 * zoom)
    canvas.line([tail, tip], color, width=1.5)
    canvas.polygon(art.transform(_ARROWHEAD, tip, angle, 3 * zoom), color)


def _draw_burst(canvas: kit.Canvas, centre: Point, color: Color) -> None:
    """Draw the flash of a catch, with rays of three lengths."""
    canvas.glow(centre, 190, kit.mix(art.BLACK, color, 0.7))
    ray_color = kit.mix(color, art.WHITE, 0.5)
    for ray in range(_BURST_RAYS):
        angle = ray * math.tau / _BURST_RAYS
        outer_radius = 95 + 35 * (ray % 3)
        canvas.line([art.point_at(centre, angle, 70), art.point_at(centre, angle, outer_radius)], ray_color, width=2)


DRAWING = kit.Drawing(draw, _CANVAS_WIDTH, _CANVAS_HEIGHT, steps_per_second=FRAME_RATE, memory=_TRAIL_FRAMES)
