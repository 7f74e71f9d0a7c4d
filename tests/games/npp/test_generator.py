"""The level generator, its catalog and its cache."""

import hashlib

import numpy as np
import pytest

from playmill.algorithms.demonstrations import collect_demonstrations
from playmill.games.npp import kinds
from playmill.games.npp.generator.cache import cached_levels, cached_tables
from playmill.games.npp.generator.catalog import NUM_TEST_LEVELS, catalog_levels
from playmill.games.npp.generator.stages import FIRST_STAGES, STAGES
from playmill.games.npp.generator.verification import is_test_level
from playmill.games.npp.replay import replay_levels
from playmill.games.npp.table_builder import TableOptions, build_arrays
from playmill.training.config import Config
from support import build


def test_each_stage_has_levels_that_their_shipped_inputs_win():
    stages, levels = zip(*catalog_levels(list(STAGES), True, 2 * len(STAGES)), strict=True)
    assert stages == tuple(STAGES) * 2
    assert {result.outcome for result in replay_levels(levels)} == {"win"}


@pytest.mark.slow
@pytest.mark.parametrize(("is_first", "expected"), [(True, "bb8db0de707058b2"), (False, "3d1ca9156b49f015")])
def test_the_catalog_never_changes(is_first, expected):
    """Stored runs identify these levels only by the game's version."""
    stages = FIRST_STAGES if is_first else tuple(STAGES)
    levels = cached_levels(stages, True, NUM_TEST_LEVELS, is_first)[0] + cached_levels(stages, False, 1000, is_first)[0]
    assert hashlib.sha256(b"".join(level.digest for level in levels)).hexdigest()[:16] == expected


@pytest.mark.slow
def test_the_catalog_serves_as_demonstrations():
    test_game = build("npp", patience=None, clock=None)
    for game, count in ((test_game, NUM_TEST_LEVELS), (test_game.for_training, 1000)):
        config = Config(demonstrations="replays", demonstration_count=count)
        assert collect_demonstrations(game, config, threads=1).cases.tolist() == list(range(count))


@pytest.mark.slow
def test_the_test_and_training_sets_are_disjoint_balanced_and_varied():
    test_levels, stages = cached_levels(tuple(STAGES), True, NUM_TEST_LEVELS, False)
    training_levels, _ = cached_levels(tuple(STAGES), False, 1000, False)
    assert all(map(is_test_level, test_levels))
    assert not any(map(is_test_level, training_levels))
    assert stages == list(STAGES) * 112
    assert len({level.digest for level in test_levels}) == 1568
    assert {level.count(kinds.LOCKED_DOOR) for level in test_levels} >= set(range(17))
    assert {kind for level in training_levels for kind in level.records[:, 0]} == set(range(len(kinds.NAMES)))


def test_cached_levels_and_tables_equal_generated_ones():
    expected_stages, expected = zip(*catalog_levels(("doors", "turrets"), False, 9), strict=True)
    expected_arrays = [array.tobytes() for array in build_arrays(expected, TableOptions())]
    for _ in range(2):  # the first call may fill the cache
        levels, stages = cached_levels(("doors", "turrets"), False, 9, False)
        assert tuple(stages) == expected_stages
        np.testing.assert_equal(list(map(vars, levels)), list(map(vars, expected)))
        assert [array.tobytes() for array in cached_tables(levels, TableOptions())] == expected_arrays
