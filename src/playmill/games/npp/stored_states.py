"""The state as the checkpoints of the game's versions 1 and 2 hold it. Resuming copies its fields by name."""

from typing import Annotated

from playmill import kit
from playmill.games.npp.state import Contacts, Ninja


class _FirstBody(kit.Record):
    x: kit.f64
    y: kit.f64
    vx: kit.f64
    vy: kit.f64
    blocking: kit.i32
    goal_x: kit.i16
    goal_y: kit.i16
    cell: kit.i16
    heading: kit.i8
    counter: kit.i8


class FirstState(kit.Record):
    """`NppState` without the enemies that came later, and with room for 4,096 entities whatever the levels."""

    ninja: Ninja
    contacts: Contacts
    rng: kit.Rng
    remaining: kit.f64
    least_remaining: kit.f64
    stalled: kit.i32
    leg: kit.i32
    later_legs: kit.f64
    stage: kit.i32
    case: kit.i32
    level: kit.i32
    frame: kit.i32
    gold: kit.i32
    switches: kit.i64
    toggles: bool
    heads: Annotated[kit.Array[kit.i16], 1101]
    phases: Annotated[kit.Array[kit.i8], 4097]
    links: Annotated[kit.Array[kit.i16], 4097]
    bodies: Annotated[kit.Array[_FirstBody], 1024]
