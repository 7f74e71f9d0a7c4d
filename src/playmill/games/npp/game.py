"""The `npp` game and its settings."""

import dataclasses
import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from playmill import kit
from playmill.basics.settings import check_ranges
from playmill.games.npp import observation, pictures, rules
from playmill.games.npp.analysis import analyse
from playmill.games.npp.arcade import NinjaArcade
from playmill.games.npp.building import NEVER
from playmill.games.npp.choosing import ALL, LevelSet, choose_levels, stages_named
from playmill.games.npp.drawing import FRAME_RATE, SIZE, Scenery
from playmill.games.npp.formats import MOST_FRAMES
from playmill.games.npp.generator.catalog import TEST_LEVELS, TRAINING_LEVELS
from playmill.games.npp.generator.stages import STAGES
from playmill.games.npp.level import Level
from playmill.games.npp.playing import bare_game
from playmill.games.npp.routing import MOST_DOORS

_THRESHOLDS = {"walk": 0.7, "jumps": 0.7, "wall-jumps": 0.5, "slopes": 0.5, "mazes": 0.5, "doors": 0.5, ALL: 0.7}
_CURRICULUM = tuple(kit.Stage(name, _THRESHOLDS.get(name, 0.3), patience=1000) for name in (*STAGES, ALL))


@dataclass(frozen=True)
class Settings:
    levels: kit.FileName = ALL
    """What training plays: a level, pack, replay or folder; a stage of the generator; or all, as a curriculum."""
    test_levels: kit.FileName | None = None
    """The same for evaluation. By default, unseen levels of the same stages, or the same files."""
    level_count: int = 1000
    """How many generated levels training has, at most."""
    ignore_unmodelled: bool = False
    """Play levels with turrets, rockets and other enemies that are not modelled, as if those were absent."""
    frame_skip: int = 4
    """Frames that each action is held for."""
    max_frames: int = 20_000
    """An episode's limit, at 60 frames a second."""
    patience: int | None = 400
    """Training cuts an episode off after this many frames without getting nearer to the exit."""
    objectives: int = 4
    """Rows in the observed set of the next subgoals."""
    local_picture: bool = False
    """Also observe a picture of the ninja's surroundings."""
    level_picture: bool = False
    """Also observe one of the whole level."""
    graph: bool = False
    """Also observe the graph of the tiles from which the subgoal can be reached."""


def npp(settings: Settings) -> kit.Game:
    """Run and jump through a level of N++, to its switch and then its exit."""
    check_ranges(settings, ["frame_skip"], 1, FRAME_RATE)
    check_ranges(settings, ["max_frames", "patience"], 1, MOST_FRAMES)
    check_ranges(settings, ["level_count"], 1, TRAINING_LEVELS)
    check_ranges(settings, ["objectives"], 1, MOST_DOORS + 2)
    stages = _CURRICULUM if len(stages_named(settings.levels)) > 1 else ()
    name = settings.levels if settings.test_levels is None else settings.test_levels
    tested = choose_levels(name, True, TEST_LEVELS, settings.ignore_unmodelled)

    def training() -> kit.Game:
        own = tested
        if settings.test_levels is not None or tested.stages:
            own = choose_levels(settings.levels, False, settings.level_count, settings.ignore_unmodelled)
        about = f"{len(own.levels):,} levels to train on, and {len(tested.levels):,} unseen ones to test on"
        own = own.without(tested)
        if not own.absent_from(tested):
            about = f"{len(own.levels):,} levels, which are also tested on"
        return _game(settings, own, settings.patience or NEVER, stages=stages, about=about)

    about = f"{len(tested.levels):,} {'generated test ' * bool(tested.stages)}levels"
    return _game(settings, tested, NEVER, stages=stages, training=training, about=about)


def _game(settings: Settings, chosen: LevelSet, patience: int, **more: Any) -> kit.Game:
    stages = chosen.tables.stages * bool(more["stages"])
    tables = dataclasses.replace(chosen.tables, max_frames=settings.max_frames, patience=patience, stages=stages)
    fields, scenery = observation.fields(settings.objectives), Scenery(tables, chosen.titles)
    if any(extras := (settings.local_picture, settings.level_picture, settings.graph)):
        fields, more = fields | pictures.fields(*extras), more | {"observe": pictures.observe}
    game: kit.Game = bare_game(
        tables,
        observation=fields,
        frame_skip=settings.frame_skip,
        max_steps=settings.max_frames,
        replays=functools.partial(_replays, chosen.levels),
        analyse=functools.partial(analyse, chosen.stages or chosen.titles),
        drawing=kit.Drawing(scenery.draw, *SIZE, FRAME_RATE, memory=12),
        arcade=lambda agent, seed: NinjaArcade(game, scenery, agent, seed if chosen.stages else 0),
        **more,
    )
    return game


def _replays(levels: Sequence[Level]) -> Iterator[kit.Replay]:
    for case, level in enumerate(levels):
        if level.inputs:
            yield kit.Replay(case, {"move": np.frombuffer(level.inputs.translate(rules.MOVE_OF), np.uint8)})
