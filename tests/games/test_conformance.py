"""What every installed game must do."""

import os
import re
import typing
from pathlib import Path

import numpy as np
import pytest

import playmill
from playmill.games.probes.game import Settings
from playmill.games.registry import find_game, registered_names
from playmill.kit.settings import fill
from playmill.train.config import Config
from playmill.train.layering import stored_layers
from support import build, command_json, started

VARIANTS = [
    *((name, {}) for name in registered_names()),
    *(("probes", {"probe": name}) for name in typing.get_args(Settings.__annotations__["probe"])[1:]),
    ("poe2", {"base_price": None, "base": "Penumbra Ring", "goal": "life t1, mana t1"}),
]
every_game = pytest.mark.parametrize(("name", "settings"), VARIANTS, ids=str)


def snapshot(batch, count=None):
    return {name: array[:count].copy() for name, array in batch.live_arrays().items()}


@every_game
def test_a_games_course_depends_on_its_seed_alone(name, settings):
    game = build(name, **settings)
    batches = [started(game, 70), started(game, 1000, threads=3), started(game, 70, seed=1)]
    for batch in batches:
        batch.play_randomly(60)
    few, many, other = (snapshot(batch, 70) for batch in batches)
    np.testing.assert_equal(few, many)
    assert not np.array_equal(few["states"], other["states"])


@every_game
def test_a_snapshot_replays_exactly(name, settings):
    game = build(name, **settings)
    original, copy = started(game), started(game, seed=9)
    original.play_randomly(7)
    copy.restore(snapshot(original))
    for batch in (original, copy):
        batch.play_randomly(30)
    np.testing.assert_equal(snapshot(original), snapshot(copy))


@pytest.mark.parametrize("name", registered_names())
def test_rules_stay_within_bounds(name):
    checked = {**os.environ, "NUMBA_BOUNDSCHECK": "1"}
    assert command_json("eval", f"{name}@random", env=checked)["episodes"] == 1000


@pytest.mark.parametrize("name", registered_names())
def test_presets_hold_valid_settings(name):
    source = find_game(name)
    assert "default" in source.presets
    for preset in source.presets:
        layers = stored_layers(source, preset, None)
        fill(Config, layers.training).check()
        source.build(layers.game)


def test_no_code_outside_games_names_a_game():
    package = Path(playmill.__file__).parent
    core = [path for path in package.rglob("*.py") if path.relative_to(package).parts[0] != "games"]
    names = re.compile("|".join(registered_names()), re.IGNORECASE)
    assert core
    assert [path.name for path in core if names.search(path.read_text(encoding="utf-8"))] == []
