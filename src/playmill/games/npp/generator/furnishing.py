"""What is put into a level: its goals, mines, enemies and aids."""

import itertools
from collections.abc import Iterator

from playmill.games.npp import level as kinds
from playmill.games.npp.generator.sketch import (
    ABOVE,
    BELOW,
    ON_LEFT,
    ON_RIGHT,
    UNITS,
    Side,
    Sketch,
    Spot,
    Stretch,
    UnfitError,
    centre,
)
from playmill.games.npp.level import MINE, Placed
from playmill.games.npp.physics.tiles import CONVEX, EMPTY, FULL, SLOPES

_SIDES = (BELOW, ABOVE, ON_LEFT, ON_RIGHT)
_AWAY = {BELOW: 6, ABOVE: 2, ON_LEFT: 0, ON_RIGHT: 4}  # the orientation that faces away from a side


def _far_from(sketch: Sketch, spots: list[Spot], x: int, y: int, draws: int) -> Spot:
    drawn = [sketch.dice.pick(spots) for _ in range(draws)]
    return max(drawn, key=lambda spot: abs(centre(spot)[0] - x) + 2 * abs(centre(spot)[1] - y))


def goals(sketch: Sketch, aloft: int) -> None:
    """The ninja and the exit on floors. The switch is over one, or `aloft` percent of the time off a wall or ledge."""
    dice, floors = sketch.dice, sketch.spots(BELOW)
    lowest = max((row for _, row in floors), default=0) if aloft and dice.chance(50) else -1
    if dice.chance(60):  # so that a small ledge is as likely as a long floor
        floors = [dice.pick(each.spots) for each in sketch.stretches(BELOW) for _ in range(3)]
    if len({spot for spot in floors if spot[1] != lowest}) > 3:  # which leaves room for a pit
        floors = [spot for spot in floors if spot[1] != lowest]
    spawn = centre(dice.pick(floors))
    column, row = _far_from(sketch, floors, *spawn, 3)
    dx, dy = 0, -dice.pick([0, 0, 1, 2, 3]) * (aloft > 0)
    if dice.chance(aloft):
        side = dice.pick([ON_LEFT, ON_RIGHT, BELOW])
        column, row = _far_from(sketch, sketch.spots(side), *spawn, 2)
        dx, dy = (
            (dice.roll(-7, 7), -dice.roll(1, 3)) if side == BELOW else (-side[0] * dice.pick([0, 1, 2, 3, 5, 8]), 0)
        )
    if sketch.tile(column + dx, row + dy) == EMPTY:
        column, row = column + dx, row + dy
    switch = centre((column, row))
    if abs(switch[0] - spawn[0]) + abs(switch[1] - spawn[1]) < 4 * UNITS:
        raise UnfitError
    sketch.put_goal(kinds.NINJA, *spawn)
    sketch.put_goal(kinds.EXIT_SWITCH, *switch)
    sketch.put_goal(kinds.EXIT, *centre(_far_from(sketch, floors, *switch, 2)))


def _in_the_way(sketch: Sketch, spots: list[Spot]) -> Spot:
    """Of a few, the one that is most nearly between two goals."""

    def detour(spot: Spot) -> int:
        (x, y), pairs = centre(spot), itertools.pairwise(sketch.keep_clear)
        return min(max((x - ax) * (x - bx), 0) + max((y - ay) * (y - by), 0) for (ax, ay), (bx, by) in pairs)

    return min((sketch.dice.pick(spots) for _ in range(3)), key=detour)


def _stretch(sketch: Sketch, sides: tuple[Side, ...]) -> Stretch:
    """A longer one is likelier."""
    by_spot = {spot: each for each in sketch.stretches(sketch.dice.pick(sides)) for spot in each.spots}
    return by_spot[_in_the_way(sketch, list(by_spot))]


def _along(stretch: Stretch, spacing: int, depth: int) -> Iterator[tuple[int, int]]:
    """Places on a stretch, `depth` from its tiles' centres toward the surface."""
    (x, y), (dx, dy) = centre(stretch.spots[0]), stretch.side
    for step in range(-(spacing < UNITS), UNITS * len(stretch.spots) - 2, spacing):
        yield x + depth * dx + step * abs(dy), y + depth * dy + step * abs(dx)


def _part(sketch: Sketch, stretch: Stretch, longest: int) -> Stretch:
    length = sketch.dice.roll(1, min(longest, len(stretch.spots)))
    return Stretch(stretch.spots[sketch.dice.roll(0, len(stretch.spots) - length) :][:length], stretch.side)


def _mine_row(sketch: Sketch, kind: int, stretch: Stretch) -> None:
    for x, y in _along(stretch, sketch.dice.pick([2, 3, 4, 4]), 2):
        sketch.put(kind, x, y, clearance=5)


def _is_open(sketch: Sketch, x: int, y: int) -> bool:
    return sketch.tile(x // UNITS - 1, y // UNITS - 1) == EMPTY


def mines(sketch: Sketch, kind: int = MINE) -> None:
    """One feature of mines."""
    dice = sketch.dice
    dice.pick([_on_floor] * 4 + [_on_surface] * 3 + [_in_line] * 2 + [in_pit] * 2 + [_in_field, _on_corners, _strewn])(
        sketch, kind
    )


def _on_floor(sketch: Sketch, kind: int) -> None:
    _mine_row(sketch, kind, _part(sketch, _stretch(sketch, (BELOW,)), 9))


def _on_surface(sketch: Sketch, kind: int) -> None:
    stretch = _stretch(sketch, (ABOVE, ON_LEFT, ON_RIGHT, ON_LEFT, ON_RIGHT))
    _mine_row(sketch, kind, stretch if sketch.dice.chance(60) else _part(sketch, stretch, 8))


def in_pit(sketch: Sketch, kind: int = MINE) -> None:
    """All of the floors that nothing important stands on, or all of the lowest."""
    floors = [each for each in sketch.stretches(BELOW) if not set(map(centre, each.spots)) & set(sketch.keep_clear)]
    for each in floors:
        if each.spots[0][1] == floors[-1].spots[0][1] or sketch.dice.chance(15):
            _mine_row(sketch, kind, each)


def _in_line(sketch: Sketch, kind: int) -> None:
    """A fence out from a surface, or a line in the air."""
    dice, side = sketch.dice, sketch.dice.pick([BELOW, ABOVE, ABOVE, ON_LEFT, ON_RIGHT])
    x, y = centre(_in_the_way(sketch, sketch.spots(side if dice.chance(65) else None)))
    spacing, length = dice.pick([2, 3, 4]), dice.roll(3, 8 if side == BELOW and kind == MINE else 36)
    for step in range(-2, length, spacing):
        if step > 0 and not _is_open(sketch, x - side[0] * (step + 6), y - side[1] * (step + 6)):
            break
        sketch.put(kind, x - side[0] * step, y - side[1] * step, clearance=5)


def _in_field(sketch: Sketch, kind: int) -> None:
    dice = sketch.dice
    (left, top), spacing = centre(dice.pick(sketch.spots())), dice.pick([4, 4, 6, 10])
    for x in range(left, left + dice.roll(4, 24), spacing):
        for y in range(top, top + dice.roll(4, 16), spacing):
            if _is_open(sketch, x, y):
                sketch.put(kind, x, y, clearance=7)


def _on_corners(sketch: Sketch, kind: int) -> None:
    """The ends of stretches, and slopes."""
    dice, percent = sketch.dice, sketch.dice.roll(15, 60)
    for each in sketch.stretches(dice.pick(_SIDES)):
        for place in (places := list(_along(each, 2, 2)))[:1] + places[-1:]:
            if dice.chance(percent):
                sketch.put(kind, *place, clearance=5)
    for row, column in zip(*((sketch.tiles >= SLOPES) & (sketch.tiles < CONVEX)).nonzero(), strict=True):
        if dice.chance(percent):
            sketch.put(kind, *centre((int(column), int(row))), clearance=5)


def _strewn(sketch: Sketch, kind: int) -> None:
    dice, side = sketch.dice, sketch.dice.pick([None, BELOW, BELOW, ABOVE])
    spots, (dx, dy) = sketch.spots(side), side or (0, 0)
    for _ in range(dice.roll(1, 2 + min(len(spots) // 8, 10))):
        x, y = centre(dice.pick(spots))
        sketch.put(kind, x + 2 * dx + dice.roll(-1, 1), y + 2 * dy, clearance=5)


def gold(sketch: Sketch) -> None:
    dice = sketch.dice
    (left, top), across, down = centre(dice.pick(sketch.spots())), dice.roll(1, 4), dice.roll(1, 3)
    for x in range(left, left + 2 * across, 2):
        for y in range(top, top + 2 * down, 2):
            if _is_open(sketch, x, y):
                sketch.put(kinds.GOLD, x, y, clearance=3)


def drones(sketch: Sketch) -> None:
    """One, a few, or a train of them that follows the wall."""
    dice, kind = sketch.dice, sketch.dice.pick([kinds.ZAP_DRONE, kinds.MICRO_DRONE, kinds.MICRO_DRONE])
    is_micro, stretch, is_clockwise = kind == kinds.MICRO_DRONE, _stretch(sketch, _SIDES), dice.chance(50)
    orientation, mode = (_AWAY[stretch.side] + (6 if is_clockwise else 2)) % 8, dice.pick([is_clockwise] * 3 + [2, 3])
    spacing = dice.pick([2, 4, 12, 20]) if is_micro else dice.pick([4, 16, 24, 40])
    for x, y in _along(_part(sketch, stretch, 6 if spacing <= UNITS and dice.chance(50) else 42), spacing, is_micro):
        sketch.put(kind, x | is_micro, y | is_micro, orientation, mode, clearance=10)


def enemy(sketch: Sketch) -> None:
    dice = sketch.dice
    kind = dice.pick([kinds.FLOOR_GUARD] * 3 + [kinds.THWUMP] * 2 + [kinds.SHOVE_THWUMP] * 2 + [kinds.DEATH_BALL])
    for _ in range(1 if kind == kinds.DEATH_BALL else dice.roll(1, 3)):
        side = BELOW if kind == kinds.FLOOR_GUARD else dice.pick(_SIDES)
        x, y = centre(dice.pick(sketch.spots(side if kind in (kinds.FLOOR_GUARD, kinds.THWUMP) else None)))
        sketch.put(kind, x, y + (kind == kinds.FLOOR_GUARD), _AWAY[side], clearance=14)


def aid(sketch: Sketch) -> None:
    """Pads, platforms, blocks and doors that are no lock."""
    dice = sketch.dice
    kind = dice.pick(
        [kinds.ONE_WAY] * 3 + [kinds.LAUNCH_PAD] * 2 + [kinds.BOUNCE_BLOCK, kinds.BOOST_PAD, kinds.TRAP_DOOR]
    )
    x, y = centre(_in_the_way(sketch, sketch.spots()))
    if kind == kinds.LAUNCH_PAD:
        side = dice.pick([BELOW, BELOW, BELOW, ON_LEFT, ON_RIGHT])
        x, y = centre(dice.pick(sketch.spots(side)))
        sketch.put(kind, x + 2 * side[0], y + 2 * side[1], _AWAY[side], clearance=5)
    elif kind == kinds.TRAP_DOOR:
        column, row = dice.pick(sketch.spots(BELOW))
        x, y = centre((column, row))
        if dice.chance(50):
            sketch.put(kinds.REGULAR_DOOR, x + 2, y)
        elif sketch.tile(column, row - 1) != FULL:
            sketch.records += [Placed(kind, x + 2, y), Placed(kinds.TRAP_SWITCH, x + dice.pick([-4, 0, 8]), y)]
    else:
        orientation = dice.pick([6, 6, 6, 6, 0, 4, 2])
        dx, dy = (0, UNITS) if orientation % 4 == 0 and kind == kinds.ONE_WAY else (UNITS, 0)
        for step in range(dice.roll(1, 6 if kind == kinds.ONE_WAY else 2)):
            if _is_open(sketch, x + step * dx, y + step * dy):
                shift = 2 * (kind == kinds.ONE_WAY)
                place = (x + step * dx - shift * (dx == 0), y + step * dy - shift * (dy == 0))
                sketch.put(kind, *place, orientation, clearance=5)
