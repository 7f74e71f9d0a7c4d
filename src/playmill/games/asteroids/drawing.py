"""A hunt, from a camera that keeps both ships in view."""

import math
import statistics
from collections.abc import Sequence

from playmill import kit
from playmill.games.asteroids import art
from playmill.games.asteroids.arena import CATCH_DISTANCE, FRAME_RATE, HEIGHT, HUNTER_RADIUS, ROAMING, WIDTH, Body, Hunt
from playmill.games.asteroids.patterns import PATTERN_NAMES, pattern
from playmill.games.asteroids.rules import FULL_STEER
from playmill.kit.drawing import Color, Point

_SIZE = (960.0, 720.0)
_MIDDLE = (_SIZE[0] / 2, _SIZE[1] / 2)
_PLAYER_RADIUS = 20.0
_TRAIL_FRAMES, _TRAIL_STRIDE, _CAMERA_FRAMES, _STEER_FRAMES = 240, 4, 60, 6
_GRID = 100
_ENDINGS = {kit.SUCCESS: "CAUGHT", kit.FAILURE: "LOST", kit.CUTOFF: "OUT OF TIME"}


def draw(canvas: kit.Canvas, moments: Sequence[kit.Moment]) -> None:
    hunt: Hunt = moments[-1].state
    camera, color = _camera([moment.state for moment in moments[-_CAMERA_FRAMES:]]), art.PHASE_COLORS[hunt.stage]
    art.draw_sky(canvas, _SIZE, camera.focus)
    _draw_arena(canvas, camera)

    past = [moment.state for moment in moments[::-_TRAIL_STRIDE]][::-1]
    jump = 30 * camera.zoom
    art.draw_trail(canvas, [camera.at(each.player.x, each.player.y) for each in past], art.PLAYER, jump)
    art.draw_trail(canvas, [camera.at(each.hunter.x, each.hunter.y) for each in past], color, jump)

    player, hunter = camera.at(hunt.player.x, hunt.player.y), camera.at(hunt.hunter.x, hunt.hunter.y)
    heading, size = _heading(hunt.hunter), max(camera.zoom, 0.9)
    canvas.circle(player, CATCH_DISTANCE * camera.zoom, kit.mix(art.SPACE, art.PLAYER, 0.3), 1)
    # The hunter may flick its steering from side to side, so the wanted heading is that of the last few frames.
    if steers := [moment.action.steer for moment in moments[-_STEER_FRAMES:] if moment.action is not None]:
        _draw_arrow(canvas, hunter, heading + statistics.fmean(steers) * FULL_STEER, size, art.FAINT)
    _draw_arrow(canvas, hunter, heading, size, color)
    flame, is_moving = art.flicker(hunt.frames), bool(hunt.player.speed_x or hunt.player.speed_y)
    facing = _heading(hunt.player) if is_moving else -math.pi / 2
    art.draw_ship(canvas, art.PLAYER_SHAPE, player, facing, _PLAYER_RADIUS * size, art.PLAYER, flame * is_moving)
    art.draw_ship(canvas, art.HUNTER_SHAPE, hunter, heading, HUNTER_RADIUS * size, color, flame)

    moves = PATTERN_NAMES[pattern(hunt)] if hunt.stage == ROAMING else ("still", "circling")[hunt.stage]
    canvas.text(f"PHASE {hunt.stage + 1}", (28, 36), 22, color)
    canvas.text(f"target: {moves}", (28, 64), 16, art.FAINT)
    canvas.text(f"{hunt.frames / FRAME_RATE:.1f} s", (_SIZE[0] - 28, 36), 22, art.INK, "right")
    if (outcome := moments[-1].outcome) != kit.ONGOING:
        if outcome == kit.SUCCESS:
            _draw_burst(canvas, ((player[0] + hunter[0]) / 2, (player[1] + hunter[1]) / 2), color)
        canvas.text(_ENDINGS[outcome], (_MIDDLE[0], 110), 46, art.INK, "centre")


def _heading(body: Body) -> float:
    return math.atan2(body.speed_y, body.speed_x)


def _camera(recent: Sequence[Hunt]) -> art.Camera:
    """It follows the mean of the recent moments, and so moves smoothly even when the player jumps."""
    ships = [(each.hunter.x, each.hunter.y, each.player.x, each.player.y) for each in recent]
    hunter_x, hunter_y, player_x, player_y = map(statistics.fmean, zip(*ships, strict=True))
    reach = statistics.fmean(
        math.hypot((x - other_x) * _SIZE[1] / _SIZE[0], y - other_y) for x, y, other_x, other_y in ships
    )
    return art.Camera(((hunter_x + player_x) / 2, (hunter_y + player_y) / 2), _MIDDLE, _SIZE[1] / (reach + 330))


def _draw_arena(canvas: kit.Canvas, camera: art.Camera) -> None:
    for x in range(_GRID, int(WIDTH), _GRID):
        for y in range(_GRID // 2, int(HEIGHT), _GRID):
            canvas.circle(camera.at(x, y), 1.5, (44, 54, 96))
    canvas.rect(camera.at(0, 0), (WIDTH * camera.zoom, HEIGHT * camera.zoom), (58, 72, 130), 2)


def _draw_arrow(canvas: kit.Canvas, ship: Point, angle: float, size: float, color: Color) -> None:
    tip = art.toward(ship, angle, 48 * size)
    canvas.line([art.toward(ship, angle, 26 * size), tip], color, 1.5)
    canvas.polygon(art.turned(((1, 0), (-1, 0.7), (-1, -0.7)), tip, angle, 3 * size), color)


def _draw_burst(canvas: kit.Canvas, centre: Point, color: Color) -> None:
    canvas.glow(centre, 190, kit.mix((0, 0, 0), color, 0.7))
    for ray in range(18):
        angle, reach = ray * math.tau / 18, 95 + 35 * (ray * 7 % 3)
        canvas.line([art.toward(centre, angle, 70), art.toward(centre, angle, reach)], kit.mix(color, art.INK, 0.5), 2)


DRAWING = kit.Drawing(draw, *_SIZE, steps_per_second=FRAME_RATE, memory=_TRAIL_FRAMES)
