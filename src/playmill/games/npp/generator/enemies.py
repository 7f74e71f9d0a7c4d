"""Placing enemies along the path through a large layout. Each function adds a group of one kind."""

from playmill.games.npp import kinds
from playmill.games.npp.generator.draft import BELOW, UNITS_PER_TILE, Direction, LevelDraft, TilePosition, centre
from playmill.games.npp.generator.patterns import lattice
from playmill.games.npp.generator.placement import FACING_AWAY, SIDES, add_drones
from playmill.games.npp.physics.tiles import EMPTY

_CLEARANCE = 12  # record units between a goal and an enemy


def _toward_surface(draft: LevelDraft, side: Direction, max_tiles: int = 42) -> TilePosition:
    """Return the last empty tile on the way from a random tile of the path in this direction."""
    column, row = draft.rng.choice(draft.path)
    for _ in range(max_tiles):
        if draft.tile(column + side[0], row + side[1]) != EMPTY:
            break
        column, row = column + side[0], row + side[1]
    return column, row


def _near_path(draft: LevelDraft) -> tuple[int, int]:
    return centre(_toward_surface(draft, draft.rng.choice(SIDES), draft.rng.randint(0, 12)))


def add_patrols(draft: LevelDraft) -> None:
    """Add zap drones or micro drones: in trains along surfaces, in rows, or spread over the level."""
    rng = draft.rng
    if rng.chance(35):
        for _ in range(rng.randint(1, 4)):
            add_drones(draft)
        return
    is_micro = rng.chance(25)
    kind = kinds.MICRO_DRONE if is_micro else kinds.ZAP_DRONE
    modes = rng.choice([[0], [1], [0, 1], [2], [3], [2, 3], [0, 1, 2, 3]])
    orientations = rng.choice([[0, 4], [2, 6], [0, 2, 4, 6]])
    abreast = rng.choice([1, 1, 1, 2, 3])
    spacing = UNITS_PER_TILE // 2 if is_micro else UNITS_PER_TILE
    for _ in range(rng.randint(3, 6 + len(draft.path) // 4) // abreast + 1):
        x, y = _near_path(draft)
        orientation, mode = rng.choice(orientations), rng.choice(modes)
        dx, dy = rng.choice([(spacing, 0), (0, spacing)])
        for index in range(abreast):
            if draft.is_empty_at(x + index * dx, y + index * dy):
                draft.add(kind, x + index * dx + is_micro, y + index * dy + is_micro, orientation, mode, clearance=10)


def add_special_drones(draft: LevelDraft) -> None:
    """Add seekers, chaingun drones or laser drones."""
    rng = draft.rng
    kind = rng.choice([kinds.SEEKER_DRONE] * 2 + [kinds.CHAINGUN_DRONE, kinds.LASER_DRONE])
    for _ in range(rng.randint(1, 6 if kind == kinds.SEEKER_DRONE else 3)):
        draft.add(kind, *_near_path(draft), 2 * rng.randint(0, 3), rng.randint(0, 3), clearance=_CLEARANCE)


def add_floor_guards(draft: LevelDraft) -> None:
    for _ in range(draft.rng.randint(2, 8)):
        x, y = centre(_toward_surface(draft, BELOW))
        draft.add(kinds.FLOOR_GUARD, x, y + 1, clearance=_CLEARANCE)


def add_thwumps(draft: LevelDraft) -> None:
    """Add thwumps or shove thwumps that face the path."""
    rng = draft.rng
    kind = kinds.THWUMP if rng.chance(85) else kinds.SHOVE_THWUMP
    for _ in range(rng.randint(1, 7)):
        side = rng.choice(SIDES)
        draft.add(kind, *centre(_toward_surface(draft, side)), FACING_AWAY[side], clearance=8)


def _add_guns(draft: LevelDraft, kind: int) -> None:
    for _ in range(draft.rng.choice([1, 1, 1, 2, 2, 3, 4])):
        draft.add(kind, *_near_path(draft), clearance=_CLEARANCE)


def add_rocket_launchers(draft: LevelDraft) -> None:
    _add_guns(draft, kinds.ROCKET_LAUNCHER)


def add_gauss_turrets(draft: LevelDraft) -> None:
    _add_guns(draft, kinds.GAUSS_TURRET)


def add_laser_turrets(draft: LevelDraft) -> None:
    """Add turrets that spin in the air, or that crawl along surfaces."""
    rng = draft.rng
    crawls = rng.chance(45)
    for _ in range(rng.choice([1, 1, 2, 2, 3])):
        dx, dy = side = rng.choice(SIDES)
        x, y = centre(_toward_surface(draft, side)) if crawls else _near_path(draft)
        depth = UNITS_PER_TILE // 2 * crawls
        orientation, mode = rng.randint(0, 7), rng.randint(0, 1)
        draft.add(kinds.LASER_TURRET, x + depth * dx, y + depth * dy, orientation, mode, clearance=_CLEARANCE)


def add_fliers(draft: LevelDraft) -> None:
    """Add death balls or minis."""
    kind = kinds.DEATH_BALL if draft.rng.chance(80) else kinds.MINI
    for _ in range(draft.rng.randint(1, 4 if kind == kinds.DEATH_BALL else 2)):
        draft.add(kind, *_near_path(draft), clearance=2 * _CLEARANCE)


def add_evil_ninjas(draft: LevelDraft) -> None:
    """Add a few evil ninjas in the way, or a field of them to be avoided."""
    rng = draft.rng
    if rng.chance(70):
        points = [centre(rng.choice(draft.path)) for _ in range(rng.randint(1, 8))]
    else:
        points = lattice(draft, rng.randint(8, 24), rng.randint(8, 24), 70)[:12]
    for x, y in points:
        draft.add(kinds.EVIL_NINJA, x, y, clearance=3)
