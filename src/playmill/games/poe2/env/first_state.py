"""The states that runs of playmill 0.1.0 stored, which a checkpoint's unfinished episodes are converted from."""

from typing import Annotated, Any

from playmill import kit
from playmill.games.poe2.env.state import ItemState


class FirstState(kit.Record):
    rarity: kit.i32
    count: kit.i32
    modifiers: Annotated[kit.Array[kit.i32], 12]
    held: Annotated[kit.Array[kit.i32], 2]
    found: Annotated[kit.Array[kit.i8], 12]
    groups: kit.i64
    fractured: kit.i64
    crafted: kit.i64
    corrupted: bool
    enchantment: kit.i32
    spent: kit.f64
    candidates: Annotated[kit.Array[kit.i8], 12]
    rng: kit.Rng


def first_version_of(state: Any) -> type[kit.Record]:
    """Return what `ItemState` or one of its subclasses was. A subclass has added the same fields as it did then."""
    added_fields = {} if state is ItemState else state.__annotations__
    return type(state.__name__, (FirstState,), {"__annotations__": added_fields, "__module__": state.__module__})
