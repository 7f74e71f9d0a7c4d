"""The `npp` game and its settings."""

import dataclasses
import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from playmill import InputError, kit
from playmill.games.npp import observation, pictures, rules, split
from playmill.games.npp.analysis import analyse
from playmill.games.npp.arcade import NinjaArcade
from playmill.games.npp.building import NEVER
from playmill.games.npp.choosing import ALL, LevelSet, choose_levels, stages_named
from playmill.games.npp.drawing import FRAME_RATE, SIZE, Scenery
from playmill.games.npp.formats import MAX_FRAMES
from playmill.games.npp.generator.catalog import TEST_LEVELS, TRAINING_LEVELS
from playmill.games.npp.generator.stages import STAGES
from playmill.games.npp.level import Level
from playmill.games.npp.playing import bare_game
from playmill.games.npp.routing import MAX_DOORS
from playmill.kit.settings import build_settings, check_ranges
from playmill.kit.text import plural

_THRESHOLDS = {"walk": 0.7, "jumps": 0.7, "wall-jumps": 0.5, "slopes": 0.5, "mazes": 0.5, "doors": 0.5, ALL: 0.7}
_CURRICULUM = tuple(kit.Stage(name, _THRESHOLDS.get(name, 0.3), patience=1000) for name in (*STAGES, ALL))
_SPLIT_SETTINGS = ("levels", "test_levels", "ignore_unmodelled")


@dataclass(frozen=True)
class Settings:
    levels: kit.FileName = ALL
    """What training plays: a level, pack, replay or folder; a stage of the generator; or all, as a curriculum."""
    test_levels: kit.FileName | None = None
    """The same for evaluation. By default, unseen levels of the same stages, or a fifth of one's own, set aside."""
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
    check_ranges(settings, ["max_frames", "patience"], 1, MAX_FRAMES)
    check_ranges(settings, ["level_count"], 1, TRAINING_LEVELS)
    check_ranges(settings, ["objectives"], 1, MAX_DOORS + 2)
    offered = choose_levels(_test_name(settings), True, TEST_LEVELS, settings.ignore_unmodelled)
    offered.log_skipped()
    is_generated = offered.stages and stages_named(settings.levels)
    return _Games(settings, offered).for_anyone(split.FIRST_VERSION if is_generated else split.VERSION)


class _Games:
    """Makes the games of one set of settings, which differ in who has trained on which of the levels."""

    def __init__(self, settings: Settings, offered: LevelSet) -> None:
        self._settings = settings
        self._offered = offered  # those that `test_levels` names, or else `levels`
        self._distinct = offered.distinct()
        self._stages = _CURRICULUM if len(stages_named(settings.levels)) > 1 else ()

    def for_anyone(self, version: int) -> kit.Game:
        """All the levels, for players that have trained on none of them: people, baselines and search."""

        def training() -> kit.Game:
            has_no_test = self._settings.test_levels is None and not self._offered.stages
            levels = self._offered if has_no_test else self._trained_on(self._settings, version)
            return self._training_game(levels, plural(len(levels.levels), "level"), version)

        return self._test_game(self._distinct, training=training, version=version)

    def for_policy(self, differences: Mapping[str, Any], version: int) -> kit.Game:
        """The levels that a policy has not trained on. All of them, if there are no such or the user names the test."""
        version = min(version, split.VERSION)
        settings = build_settings(Settings, vars(self._settings) | dict(differences))
        trained = None if stages_named(settings.levels) else self._trained_on(settings, version)
        unseen = self._distinct.only(split.absent_from(self._distinct, trained)) if trained else self._distinct
        tested = unseen if unseen.levels and self._settings.test_levels is None else self._distinct
        seen_count = len(tested.levels) - len(unseen.levels)

        def training() -> kit.Game:
            _check_same_split(settings, self._settings)
            levels = trained or self._trained_on(self._settings, version)
            test = plural(len(tested.levels), "level" if seen_count else "unseen level")
            about = f"{plural(len(levels.levels), 'level')} to train on, and {test} to test on"
            if seen_count:
                about += f", with {plural(seen_count, 'training level')} among them"
            return self._training_game(levels, about, version)

        notes = [self._overlap_note(seen_count, len(tested.levels))] if seen_count else []
        return self._test_game(tested, notes, training=training, trains_on_cases=seen_count > 0, version=version)

    def _trained_on(self, settings: Settings, version: int) -> LevelSet:
        """The levels that a run with these settings trains on."""

        def read(name: str, for_testing: bool) -> LevelSet:
            if settings == self._settings and not self._offered.stages and name == _test_name(settings):
                return self._offered
            most = TEST_LEVELS if for_testing else settings.level_count
            return choose_levels(name, for_testing, most, settings.ignore_unmodelled)

        tested = None if settings.test_levels is None else read(settings.test_levels, True)
        return split.training_levels(read(settings.levels, False), tested, version)

    def _overlap_note(self, seen_count: int, count: int) -> str:
        share = "every level" if seen_count == count else f"{seen_count:,} of the {count:,} levels"
        note = f"The policy has trained on {share} that it is judged on."
        if self._settings.test_levels is None and count < split.MIN_TO_SPLIT:
            note += f" To test on unseen ones, train on at least {split.MIN_TO_SPLIT}, or give --game.test-levels."
        return note

    def _test_game(self, tested: LevelSet, notes: Sequence[str] = (), **more: Any) -> kit.Game:
        about = plural(len(tested.levels), "generated test level" if tested.stages else "level")
        more |= {"about": about, "notes": [*notes, *tested.notes()], "for_policy": self.for_policy}
        return _game(self._settings, tested, NEVER, stages=self._stages, **more)

    def _training_game(self, levels: LevelSet, about: str, version: int) -> kit.Game:
        if self._settings.levels != _test_name(self._settings):
            levels.log_skipped()
        about = " ".join([f"{about}.", *levels.notes()])
        patience = self._settings.patience or NEVER
        return _game(self._settings, levels, patience, stages=self._stages, about=about, version=version)


def _check_same_split(before: Settings, now: Settings) -> None:
    """A run records one set of files. Had it trained on two, nobody could tell which levels it has not seen."""
    is_same = all(getattr(before, name) == getattr(now, name) for name in _SPLIT_SETTINGS)
    names = (before.levels, _test_name(before), now.levels, _test_name(now))
    if not is_same and not all(map(stages_named, names)):
        raise InputError(
            "With levels of your own, a run must keep its levels, test-levels and ignore-unmodelled, or else its test "
            "could hold levels that it has trained on. Resume without changing them, or train a new run."
        )


def _test_name(settings: Settings) -> str:
    return settings.levels if settings.test_levels is None else settings.test_levels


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
        arcade=lambda agent, seed: NinjaArcade(game, scenery, agent, seed if chosen.stages else 0, chosen.levels),
        **more,
    )
    return game


def _replays(levels: Sequence[Level]) -> Iterator[kit.Replay]:
    for case, level in enumerate(levels):
        if level.inputs:
            yield kit.Replay(case, {"move": np.frombuffer(level.inputs.translate(rules.MOVE_OF), np.uint8)})
