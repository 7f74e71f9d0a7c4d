"""The entry point of the `npp` game, and its settings."""

import dataclasses
import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from playmill import InputError, kit
from playmill.games.npp import split
from playmill.games.npp.analysis import analyse
from playmill.games.npp.arcade import NppArcade
from playmill.games.npp.formats import MAX_FRAMES
from playmill.games.npp.generator.catalog import NUM_TEST_LEVELS, NUM_TRAINING_LEVELS
from playmill.games.npp.generator.stages import STAGES
from playmill.games.npp.grid import WORLD_HEIGHT, WORLD_WIDTH
from playmill.games.npp.level import Level
from playmill.games.npp.level_set import ALL_STAGES, LevelSet, load_level_set, stages_named
from playmill.games.npp.moves import MOVE_OF_INPUT
from playmill.games.npp.navigation.planner import MAX_LEGS
from playmill.games.npp.observations import default, pictures
from playmill.games.npp.renderer import FRAME_RATE, LevelRenderer
from playmill.games.npp.rules import base_game
from playmill.games.npp.tables import NO_LIMIT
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
    ALL_STAGES: 0.7,
}
_CURRICULUM = tuple(kit.Stage(name, _PASS_RATES[name], patience=1000) for name in (*STAGES, ALL_STAGES))
_SPLIT_SETTINGS = ("levels", "test_levels", "ignore_unmodelled")
_TRAIL_LENGTH = 12  # recent states that the viewer draws behind the ninja


@dataclass(frozen=True)
class NppSettings:
    """The settings of the `npp` game."""

    levels: kit.FileName = ALL_STAGES
    """The levels to train on: a level, pack, replay or folder; a stage of the generator; or all, as a curriculum."""
    test_levels: kit.FileName | None = None
    """The levels to evaluate on. By default, unseen levels of the same stages, or a held-out fifth of your own."""
    level_count: int = 1000
    """The maximum number of generated levels to train on."""
    ignore_unmodelled: bool = False
    """Play levels with turrets, rockets and other enemies that are not modelled, as if those were absent."""
    frame_skip: int = 4
    """The number of frames that each action is held for."""
    max_frames: int = 20_000
    """The time limit of an episode, at 60 frames a second."""
    patience: int | None = 400
    """In training, truncate an episode after this many frames without progress along the route to the exit."""
    objectives: int = 4
    """How many of the next subgoals (the switches to press, and the exit) the agent observes."""
    local_picture: bool = False
    """Also observe a picture of the ninja's surroundings."""
    level_picture: bool = False
    """Also observe a picture of the whole level."""
    graph: bool = False
    """Also observe the graph of the tiles from which the next switch or the exit can be reached."""


def npp(settings: NppSettings) -> kit.Game:
    """Run and jump through a level of N++, to its switch and then its exit."""
    check_ranges(settings, ["frame_skip"], 1, FRAME_RATE)
    check_ranges(settings, ["max_frames", "patience"], 1, MAX_FRAMES)
    check_ranges(settings, ["level_count"], 1, NUM_TRAINING_LEVELS)
    check_ranges(settings, ["objectives"], 1, MAX_LEGS)
    return _NppGameFactory(settings).without_policy()


class _NppGameFactory:
    """Builds the test game and the training game for one set of settings.

    Which levels make a fair test depends on what the policy has trained on, so there is a test game for each policy.
    """

    def __init__(self, settings: NppSettings) -> None:
        self._settings = settings
        self._test_pool = load_level_set(_test_source(settings), True, NUM_TEST_LEVELS, settings.ignore_unmodelled)
        self._test_pool.log_skipped()
        self._distinct_test_pool = self._test_pool.deduplicated()
        self._curriculum = _CURRICULUM if len(stages_named(settings.levels)) > 1 else ()

    def without_policy(self) -> kit.Game:
        """Return the test game with all the levels, for people, baselines and search, which have trained on none."""
        settings = self._settings
        # The game's versions differ only in how they split a user's levels, so generated levels keep the first.
        is_all_generated = self._test_pool.is_generated and stages_named(settings.levels)
        version = split.FIRST_VERSION if is_all_generated else split.VERSION

        def training() -> kit.Game:
            if settings.test_levels is None and not self._test_pool.is_generated:
                levels = self._test_pool
            else:
                levels = self._training_levels(settings, version)
            return self._training_game(levels, plural(len(levels.levels), "level"), version)

        return self._test_game(self._distinct_test_pool, training=training, version=version)

    def for_policy(self, differences: Mapping[str, Any], version: int) -> kit.Game:
        """Return the test game for a policy that trained on `version`, with the settings changed by `differences`.

        The game has only the test levels that the policy has not trained on. If there are none, or if `test_levels` is
        set, it has all the test levels.
        """
        version = min(version, split.VERSION)
        policy_settings = build_settings(NppSettings, vars(self._settings) | dict(differences))
        pool = unseen = self._distinct_test_pool
        trained_on = None
        if not stages_named(policy_settings.levels):
            trained_on = self._training_levels(policy_settings, version)
            unseen = pool.subset(split.indices_not_in(pool, trained_on))
        test_set = unseen if unseen.levels and self._settings.test_levels is None else pool
        num_tested = len(test_set.levels)
        num_seen = num_tested - len(unseen.levels)

        def training() -> kit.Game:
            _check_same_split(policy_settings, self._settings)
            levels = trained_on or self._training_levels(self._settings, version)
            tested = plural(num_tested, "level" if num_seen else "unseen level")
            about = f"{plural(len(levels.levels), 'level')} to train on, and {tested} to test on"
            if num_seen:
                about += f", with {plural(num_seen, 'training level')} among them"
            return self._training_game(levels, about, version)

        notes = [self._overlap_note(num_seen, num_tested)] if num_seen else []
        return self._test_game(test_set, notes, training=training, trains_on_cases=num_seen > 0, version=version)

    def _training_levels(self, settings: NppSettings, version: int) -> LevelSet:
        """Return the levels that a run with these settings trains on."""

        def load(source: str, for_testing: bool) -> LevelSet:
            if settings == self._settings and not self._test_pool.is_generated and source == _test_source(settings):
                return self._test_pool  # these files have been read already
            max_generated = NUM_TEST_LEVELS if for_testing else settings.level_count
            return load_level_set(source, for_testing, max_generated, settings.ignore_unmodelled)

        test_levels = None if settings.test_levels is None else load(settings.test_levels, for_testing=True)
        return split.training_levels(load(settings.levels, for_testing=False), test_levels, version)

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

    def _training_game(self, levels: LevelSet, about: str, version: int) -> kit.Game:
        if self._settings.levels != _test_source(self._settings):  # otherwise `__init__` has logged them
            levels.log_skipped()
        about = " ".join([f"{about}.", *levels.notes()])
        return self._game(levels, self._settings.patience or NO_LIMIT, about=about, version=version)

    def _game(self, levels: LevelSet, patience: int, **arguments: Any) -> kit.Game:
        """Return the complete game for these levels. `arguments` are passed on to `kit.Game`."""
        settings = self._settings
        num_stages = levels.tables.num_stages if self._curriculum else 0
        tables = dataclasses.replace(
            levels.tables, max_frames=settings.max_frames, patience=patience, num_stages=num_stages
        )
        fields = default.fields(settings.objectives)
        if settings.local_picture or settings.level_picture or settings.graph:
            fields |= pictures.fields(settings.local_picture, settings.level_picture, settings.graph)
            arguments["observe"] = pictures.observe
        renderer = LevelRenderer(tables, levels.titles)

        def arcade(agent: kit.ArcadeAgent, seed: int) -> NppArcade:
            return NppArcade(game, renderer, agent, levels.levels, first_level=seed if levels.is_generated else 0)

        game = base_game(
            tables,
            observation=fields,
            frame_skip=settings.frame_skip,
            max_steps=settings.max_frames,
            stages=self._curriculum,
            replays=functools.partial(_replays, levels.levels),
            analyse=functools.partial(analyse, levels.stages or levels.titles),
            drawing=kit.Drawing(renderer.draw, WORLD_WIDTH, WORLD_HEIGHT, FRAME_RATE, memory=_TRAIL_LENGTH),
            arcade=arcade,
            **arguments,
        )
        return game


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
