"""Drawing the entities that are not enemies."""

from playmill import kit
from playmill.games.npp import kinds
from playmill.games.npp.drawing import colors
from playmill.games.npp.drawing.placed import PlacedEntity
from playmill.games.npp.state import ARMED, DORMANT, UNTRIGGERED

_DOOR_COLORS = {kinds.REGULAR_DOOR: colors.GREY, kinds.LOCKED_DOOR: colors.BLACK, kinds.TRAP_DOOR: colors.BROWN}


def draw_object(canvas: kit.Canvas, entity: PlacedEntity) -> None:
    kind, phase, x, y, *_ = entity
    is_triggered = phase != UNTRIGGERED
    match kind:
        case kinds.REGULAR_DOOR | kinds.LOCKED_DOOR | kinds.TRAP_DOOR:
            color = _DOOR_COLORS[kind]
            if entity.is_closed_door:
                canvas.line(entity.door_ends, color, 4)
            else:
                canvas.line(entity.door_ends, kit.mix(colors.BACKGROUND, color, 0.2), 1)
            if kind != kinds.REGULAR_DOOR and not is_triggered:
                canvas.rect((x - 4, y - 4), (8, 8), color, 2)  # its switch
        case kinds.MINE | kinds.TOGGLE_MINE:
            canvas.circle((x, y), 4, colors.GREY if phase == DORMANT else colors.RED, 0 if phase == ARMED else 1.5)
        case kinds.EXIT:
            canvas.rect((x - 10, y - 11), (20, 23), colors.BLUE, 0 if is_triggered else 2, rounding=4)
        case kinds.GOLD | kinds.EXIT_SWITCH:
            size, color = (4, colors.GOLD) if kind == kinds.GOLD else (7, colors.BLUE)
            if not is_triggered:
                canvas.polygon([(x - size, y), (x, y - size), (x + size, y), (x, y + size)], color)
        case kinds.ONE_WAY | kinds.LAUNCH_PAD:
            size, height, color = (12, -4, colors.GREY) if kind == kinds.ONE_WAY else (7, 7, colors.GREEN)
            corners = [(0, size), (0, -size), (height, 0)]
            canvas.polygon([entity.ahead(entity.facing, *corner) for corner in corners], color)
        case kinds.BOUNCE_BLOCK:
            canvas.rect((x - 9, y - 9), (18, 18), colors.GREY, rounding=2)
        case kinds.BOOST_PAD:
            canvas.circle((x, y), 6, colors.GREEN, 2)
            canvas.circle((x, y), 2, colors.BLACK)
