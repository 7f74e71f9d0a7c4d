"""The entry point of the `npp` game, and its settings."""

import dataclasses
import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from playmill import InputError, kit
from playmill.games.npp import split
from playmill.games.npp.analysis import analyse
from playmill.games.npp.arcade import NppArcade
from playmill.games.npp.clock import FRAME_RATE
from playmill.games.npp.drawing.renderer import LevelRenderer
from playmill.games.npp.generator.catalog import NUM_TRAINING_LEVELS
from playmill.games.npp.grid import WORLD_HEIGHT, WORLD_WIDTH
from playmill.games.npp.level import MAX_FRAMES, Level
from playmill.games.npp.level_set import LevelSet, load_level_set, stages_named
from playmill.games.npp.moves import MOVE_OF_INPUT
from playmill.games.npp.navigation.planner import MAX_LEGS
from playmill.games.npp.observations import default, pictures
from playmill.games.npp.observations.first import fields as first_observation
from playmill.games.npp.rules import PROGRESS_WEIGHT, base_game, play_back
from playmill.games.npp.settings import ALL_STAGES, VERSION, NppSettings
from playmill.games.npp.stored_states import FirstState
from playmill.games.npp.table_builder import TableOptions
from playmill.games.npp.tables import NO_LIMIT, LevelTables
from playmill.kit.settings import build_settings, check_ranges
from playmill.kit.text import plural

_PASS_RATES = {  # the rate of success at which the curriculum leaves each stage
    "walk": 0.7,
    "jumps": 0.7,
    "wall-jumps": 0.5,
    "slopes": 0.5,
    "mines": 0.3,
    "toggle-mines": 0.3,
    "mazes": 0.5,
    "doors": 0.5,
    "mixed": 0.3,
    "corridors": 0.3,
    "arenas": 0.3,
    "drones": 0.3,
    "turrets": 0.3,
    "gauntlets": 0.2,
    ALL_STAGES: 0.7,
}
_SPLIT_SETTINGS = ("levels", "test_levels", "level", "ignore_unmodelled")
_TRAIL_LENGTH = 12  # recent states that the viewer draws behind the ninja
_MAX_NEARBY = 256
_FIRST_POTENTIAL_PER_COST = 0.001  # finishing is then worth as much as running 200 tiles


def npp(settings: NppSettings) -> kit.Game:
    """Run and jump through a level of N++, to its switch and then its exit."""
    check_ranges(settings, ["frame_skip"], 1, FRAME_RATE)
    check_ranges(settings, ["max_frames", "patience"], 1, MAX_FRAMES)
    check_ranges(settings, ["level_count"], 1, NUM_TRAINING_LEVELS)
    check_ranges(settings, ["objectives"], 1, MAX_LEGS)
    check_ranges(settings, ["nearby"], 0, _MAX_NEARBY if settings.version == VERSION else 0)
    check_ranges(settings, ["clock"], 1 / FRAME_RATE, MAX_FRAMES // FRAME_RATE)
    check_ranges(settings, ["version"], 1, VERSION)
    return _NppGameFactory(settings).without_policy()


class _NppGameFactory:
    """Builds the test game and the training game for one set of settings.

    Which levels make a fair test depends on what the policy has trained on, so there is a test game for each policy.
    """

    def __init__(self, settings: NppSettings) -> None:
        self._settings = settings
        self._test_pool = load_level_set(settings, _test_source(settings), for_testing=True)
        self._test_pool.log_skipped()
        self._distinct_test_pool = self._test_pool if settings.playback else self._test_pool.deduplicated()
        stages = stages_named(settings.levels, settings.version)
        names = (*stages, ALL_STAGES) if len(stages) > 1 else ()
        self._curriculum = tuple(kit.Stage(name, _PASS_RATES[name], patience=1000) for name in names)

    def without_policy(self) -> kit.Game:
        """Return the test game with all the levels, for people, baselines and search, which have trained on none."""
        settings = self._settings

        def training() -> kit.Game:
            if settings.test_levels is None and not self._test_pool.is_generated:
                levels = self._test_pool
            else:
                levels = self._training_levels(settings)
            return self._training_game(levels, plural(len(levels.levels), "level"))

        return self._test_game(self._distinct_test_pool, training=training)

    def for_policy(self, differences: Mapping[str, Any], version: int) -> kit.Game:
        """Return the test game for a policy that trained with the settings changed by `differences`.

        The game has only the test levels that the policy has not trained on. If there are none, or if `test_levels` or
        `level` is set, it has all the test levels.
        """
        policy_settings = build_settings(NppSettings, vars(self._settings) | dict(differences))
        pool = unseen = self._distinct_test_pool
        trained_on = None
        if not stages_named(policy_settings.levels):
            trained_on = self._training_levels(policy_settings)
            unseen = pool.subset(split.indices_not_in(pool, trained_on))
        is_chosen = self._settings.test_levels is not None or self._settings.level is not None
        test_set = unseen if unseen.levels and not is_chosen else pool
        num_tested = len(test_set.levels)
        num_seen = num_tested - len(unseen.levels)

        def training() -> kit.Game:
            _check_same_split(policy_settings, self._settings)
            levels = trained_on or self._training_levels(self._settings)
            tested = plural(num_tested, "level" if num_seen else "unseen level")
            about = f"{plural(len(levels.levels), 'level')} to train on, and {tested} to test on"
            if num_seen:
                about += f", with {plural(num_seen, 'training level')} among them"
            return self._training_game(levels, about)

        notes = [self._overlap_note(num_seen, num_tested)] if num_seen else []
        return self._test_game(test_set, notes, training=training, trains_on_cases=num_seen > 0)

    def _training_levels(self, settings: NppSettings) -> LevelSet:
        """Return the levels that a run with these settings trains on."""

        def load(source: str, for_testing: bool) -> LevelSet:
            if settings == self._settings and not self._test_pool.is_generated and source == _test_source(settings):
                return self._test_pool  # these files have been read already
            return load_level_set(settings, source, for_testing)

        test_levels = None if settings.test_levels is None else load(settings.test_levels, for_testing=True)
        return split.training_levels(load(settings.levels, for_testing=False), test_levels, settings.version)

    def _overlap_note(self, num_seen: int, num_tested: int) -> str:
        share = "every level" if num_seen == num_tested else f"{num_seen:,} of the {num_tested:,} levels"
        note = f"The policy has trained on {share} that it is evaluated on."
        if self._settings.test_levels is None and num_tested < split.MIN_LEVELS_TO_SPLIT:
            note += (
                f" To test on unseen ones, train on at least {split.MIN_LEVELS_TO_SPLIT}, or give --game.test-levels."
            )
        return note

    def _test_game(self, levels: LevelSet, notes: Sequence[str] = (), **arguments: Any) -> kit.Game:
        about = plural(len(levels.levels), "generated test level" if levels.is_generated else "level")
        notes = [*notes, *levels.notes()]
        return self._game(levels, NO_LIMIT, about=about, notes=notes, for_policy=self.for_policy, **arguments)

    def _training_game(self, levels: LevelSet, about: str) -> kit.Game:
        if self._settings.levels != _test_source(self._settings):  # otherwise `__init__` has logged them
            levels.log_skipped()
        about = " ".join([f"{about}.", *levels.notes()])
        return self._game(levels, self._settings.patience or NO_LIMIT, about=about)

    def _game(self, levels: LevelSet, patience: int, **arguments: Any) -> kit.Game:
        """Return the complete game for these levels. `arguments` are passed on to `kit.Game`."""
        settings = self._settings
        tables = self._tables(levels, patience)
        arguments |= _observation(settings)
        if settings.playback:
            arguments |= {"scripted": play_back, "legal": None}  # a replay may hold the jump button for any time
        renderer = LevelRenderer(tables, levels.titles)

        def arcade(agent: kit.ArcadeAgent, seed: int) -> NppArcade:
            return NppArcade(game, renderer, agent, levels.levels, first_level=seed if levels.is_generated else 0)

        game = base_game(
            tables,
            rewards={"finish": 1.0, "progress": PROGRESS_WEIGHT if settings.version == VERSION else 0.0},
            frame_skip=1 if settings.playback else settings.frame_skip,
            version=settings.version,
            earlier_states=[FirstState],
            case_names=levels.titles,
            max_steps=settings.max_frames,
            stages=self._curriculum,
            replays=functools.partial(_replays, levels.levels),
            analyse=functools.partial(analyse, levels.stages or levels.titles),
            drawing=kit.Drawing(renderer.draw, WORLD_WIDTH, WORLD_HEIGHT, FRAME_RATE, memory=_TRAIL_LENGTH),
            arcade=arcade,
            **arguments,
        )
        return game

    def _tables(self, levels: LevelSet, patience: int) -> LevelTables:
        settings = self._settings
        is_first = settings.version < VERSION
        options = TableOptions(
            wall_distances=not is_first, occupancy=is_first or settings.graph, first_planner=is_first
        )
        tables = levels.tables(options)
        tables = dataclasses.replace(
            tables,
            max_frames=settings.max_frames,
            patience=patience,
            num_stages=tables.num_stages if self._curriculum else 0,
            clock=NO_LIMIT if settings.clock is None or settings.playback else round(settings.clock * FRAME_RATE),
            potential_per_cost=_FIRST_POTENTIAL_PER_COST if is_first else tables.potential_per_cost,
        )
        if settings.playback:
            inputs = [level.inputs_before_suicide or bytes(1) for level in levels.levels]  # an episode has a frame
            tables.recorded_moves = np.frombuffer(b"".join(inputs).translate(MOVE_OF_INPUT), np.uint8)
            tables.first_recorded_move = np.cumsum([0, *map(len, inputs)], dtype=np.int64)
        return tables


def _observation(settings: NppSettings) -> dict[str, Any]:
    """Return the arguments `observation` and `observe` of `kit.Game`."""
    is_first = settings.version < VERSION
    basis = first_observation if is_first else default
    fields = basis.fields(settings.objectives)
    if not (settings.local_picture or settings.level_picture or settings.graph or settings.nearby):
        return {"observation": fields, "observe": basis.observe}
    fields |= pictures.fields(settings.local_picture, settings.level_picture, settings.graph)
    if is_first:
        return {"observation": fields, "observe": pictures.observe_first}
    return {"observation": fields | {"nearby": pictures.nearby_field(settings.nearby)}, "observe": pictures.observe}


def _test_source(settings: NppSettings) -> str:
    """Return the file, folder or stage that the test levels come from."""
    return settings.levels if settings.test_levels is None else settings.test_levels


def _check_same_split(before: NppSettings, now: NppSettings) -> None:
    """Refuse to resume a run with other level files.

    A run records only one set of levels, so after a change it could not tell which test levels it has trained on.
    """
    is_same = all(getattr(before, name) == getattr(now, name) for name in _SPLIT_SETTINGS)
    sources = (before.levels, _test_source(before), now.levels, _test_source(now))
    if not is_same and not all(map(stages_named, sources)):
        raise InputError(
            "With levels of your own, a run must keep its levels, test-levels and ignore-unmodelled, or else its test "
            "could hold levels that it has trained on. Resume without changing them, or train a new run."
        )


def _replays(levels: Sequence[Level]) -> Iterator[kit.Replay]:
    """Yield the levels' recorded inputs, for use as demonstrations."""
    for case, level in enumerate(levels):
        if level.inputs:
            yield kit.Replay(case, {"move": np.frombuffer(level.inputs.translate(MOVE_OF_INPUT), np.uint8)})
