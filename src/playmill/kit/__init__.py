"""The toolkit for writing a game: records for its state, `rule` for its functions, and `Game` to put them together.

The built-in games use nothing else. The names here are public, and so are these submodules:

| Submodule | What it offers |
|---|---|
| `kit.files` | Reading a user's files, and writing output files. |
| `kit.text` | Numbers, tables and suggestions for messages. |
| `kit.settings` | Checking a game's settings. |
| `kit.cache` | Caching slow results on disk. |
| `kit.typing` | Type aliases for annotations. |
| `kit.lowlevel` | Jump tables and parallel loops, for large games. |

The names here are imported on first use, and no submodule but `kit.lowlevel` imports Numba. So a game's commands that
compile nothing start quickly.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from playmill.jit.bits import count_bits, lowest_bit
    from playmill.jit.compiler import rule
    from playmill.kit.actions import Action, Choice, Real, Switches
    from playmill.kit.analysis import Episodes, Table
    from playmill.kit.arrays import copy, remove, shuffle, sort, swap
    from playmill.kit.drawing import Arcade, ArcadeAgent, Canvas, Drawing, Moment, mix
    from playmill.kit.game import (
        CUTOFF,
        FAILURE,
        GAME_OVER,
        ONGOING,
        SUCCESS,
        Channels,
        Game,
        Mask,
        Outcome,
        Replay,
        Strategy,
    )
    from playmill.kit.interpreted import proxy
    from playmill.kit.observations import Graph, Grid, Ids, Observation, Set, Target, Vector
    from playmill.kit.optimum import Optimum
    from playmill.kit.record_types import Array, Record, dtype_of, f32, f64, i8, i16, i32, i64, records
    from playmill.kit.rng import Rng, below, normal, random, uniform
    from playmill.kit.settings import FileName
    from playmill.kit.single_env import Position, SingleEnv
    from playmill.kit.stages import Stage
    from playmill.kit.tables import Tables
else:  # hidden from type checkers, so that they still report a mistyped name

    def __getattr__(name: str) -> Any:
        for module, names in _NAMES_BY_MODULE.items():
            if name in names:
                globals()[name] = getattr(importlib.import_module(f"playmill.{module}"), name)
                return globals()[name]
        raise AttributeError(f"module 'playmill.kit' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return list(__all__)


_NAMES_BY_MODULE = {
    "jit.bits": ("count_bits", "lowest_bit"),
    "jit.compiler": ("rule",),
    "kit.actions": ("Action", "Choice", "Real", "Switches"),
    "kit.analysis": ("Episodes", "Table"),
    "kit.arrays": ("copy", "remove", "shuffle", "sort", "swap"),
    "kit.drawing": ("Arcade", "ArcadeAgent", "Canvas", "Drawing", "Moment", "mix"),
    "kit.game": (
        *("CUTOFF", "FAILURE", "GAME_OVER", "ONGOING", "SUCCESS"),
        *("Channels", "Game", "Mask", "Outcome", "Replay", "Strategy"),
    ),
    "kit.interpreted": ("proxy",),
    "kit.observations": ("Graph", "Grid", "Ids", "Observation", "Set", "Target", "Vector"),
    "kit.optimum": ("Optimum",),
    "kit.record_types": ("Array", "Record", "dtype_of", "f32", "f64", "i8", "i16", "i32", "i64", "records"),
    "kit.rng": ("Rng", "below", "normal", "random", "uniform"),
    "kit.settings": ("FileName",),
    "kit.single_env": ("Position", "SingleEnv"),
    "kit.stages": ("Stage",),
    "kit.tables": ("Tables",),
}

__all__ = [
    "CUTOFF", "FAILURE", "GAME_OVER", "ONGOING", "SUCCESS",
    "Action", "Arcade", "ArcadeAgent", "Array", "Canvas", "Channels", "Choice", "Drawing", "Episodes", "FileName",
    "Game", "Graph", "Grid", "Ids", "Mask", "Moment", "Observation", "Optimum", "Outcome", "Position", "Real", "Record",
    "Replay", "Rng", "Set", "SingleEnv", "Stage", "Strategy", "Switches", "Table", "Tables", "Target", "Vector",
    "below", "copy", "count_bits", "dtype_of", "f32", "f64", "i8", "i16", "i32", "i64", "lowest_bit", "mix", "normal",
    "proxy", "random", "records", "remove", "rule", "shuffle", "sort", "swap", "uniform",
]  # fmt: skip
