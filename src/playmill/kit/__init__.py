"""What a game is written with. docs/writing-games.md shows how; only these names are public."""

from playmill.jit.compiler import rule
from playmill.kit.actions import Action, Choice, Real, Switches
from playmill.kit.analysis import Episodes, Table
from playmill.kit.arrays import copy, remove, shuffle, sort, swap
from playmill.kit.drawing import Agent, Arcade, Canvas, Drawing, Moment, mix
from playmill.kit.game import CUTOFF, FAILURE, ONGOING, SUCCESS, Channels, Game, Mask, Outcome, Replay
from playmill.kit.observations import Graph, Grid, Ids, Observation, Set, Target, Vector
from playmill.kit.optimum import Optimum
from playmill.kit.records import Array, Record, Tables, f32, f64, i8, i16, i32, i64, records
from playmill.kit.rng import Rng, below, normal, random, uniform
from playmill.kit.stages import Stage
from playmill.utils.settings import FileName

__all__ = [
    "CUTOFF", "FAILURE", "ONGOING", "SUCCESS",
    "Action", "Agent", "Arcade", "Array", "Canvas", "Channels", "Choice", "Drawing", "Episodes", "FileName", "Game",
    "Graph", "Grid", "Ids", "Mask", "Moment", "Observation", "Optimum", "Outcome", "Real", "Record", "Replay", "Rng",
    "Set", "Stage", "Switches", "Table", "Tables", "Target", "Vector",
    "below", "copy", "f32", "f64", "i8", "i16", "i32", "i64", "mix", "normal", "random", "records", "remove",
    "rule", "shuffle", "sort", "swap", "uniform",
]  # fmt: skip
