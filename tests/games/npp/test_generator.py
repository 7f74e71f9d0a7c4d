"""The level generator, its catalog and its cache."""

import hashlib

import numpy as np
import pytest

from playmill.algorithms.demonstrations import collect_demonstrations
from playmill.games.npp import kinds
from playmill.games.npp.generator.cache import cached_levels
from playmill.games.npp.generator.catalog import NUM_TEST_LEVELS, catalog_levels
from playmill.games.npp.generator.stages import STAGES
from playmill.games.npp.generator.verification import is_test_level
from playmill.games.npp.replay import replay_levels
from playmill.games.npp.table_builder import build_arrays
from playmill.training.config import Config
from support import build


def test_each_stage_has_levels_that_their_shipped_inputs_win():
    stages, levels = zip(*catalog_levels(list(STAGES), True, 2 * len(STAGES)), strict=True)
    assert stages == tuple(STAGES) * 2
    assert {result.outcome for result in replay_levels(levels)} == {"win"}


@pytest.mark.slow
def test_the_catalog_never_changes_and_serves_as_demonstrations():
    """Stored runs identify these levels only by the game's version."""
    test_game = build("npp", patience=None)
    digest = hashlib.sha256()
    for game, count in ((test_game, NUM_TEST_LEVELS), (test_game.for_training, 1000)):
        demonstrations = collect_demonstrations(
            game, Config(demonstrations="replays", demonstration_count=count), threads=1
        )
        assert demonstrations.cases.tolist() == list(range(count))
        digest.update(np.asarray(game.tables.entities).tobytes() + game.tables.maps.cells.tile.tobytes())
    assert (test_game.version, digest.hexdigest()[:16]) == (1, "1b3a28148d2dee3b")


@pytest.mark.slow
def test_the_test_and_training_sets_are_disjoint_balanced_and_varied():
    test_levels, stages, _ = cached_levels(tuple(STAGES), True, NUM_TEST_LEVELS)
    training_levels, _, _ = cached_levels(tuple(STAGES), False, 1000)
    assert all(map(is_test_level, test_levels))
    assert not any(map(is_test_level, training_levels))
    assert stages == list(STAGES) * 112
    assert len({level.digest for level in test_levels}) == 1008
    assert {level.count(kinds.LOCKED_DOOR) for level in test_levels} == set(range(17))
    assert {kind for level in training_levels for kind in level.records[:, 0]} == set(range(29)) - kinds.UNMODELLED


def test_cached_levels_equal_generated_ones():
    expected_stages, expected = zip(*catalog_levels(("doors", "mixed"), False, 9), strict=True)
    for _ in range(2):  # the first call may fill the cache
        levels, stages, arrays = cached_levels(("doors", "mixed"), False, 9)
        assert tuple(stages) == expected_stages
        np.testing.assert_equal(list(map(vars, levels)), list(map(vars, expected)))
        assert [array.tobytes() for array in arrays] == [array.tobytes() for array in build_arrays(expected)]
