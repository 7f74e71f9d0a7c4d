"""What every installed game must do."""

import itertools
import re
import subprocess
import sys
import typing
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode

import playmill
from playmill.envs import GameVectorEnv
from playmill.envs.registry import registered_names
from playmill.envs.sources import find_game
from playmill.games.probes.game import Settings
from playmill.training.config import Config
from playmill.training.load_config import load_layers
from playmill.utils.settings import build_settings
from support import build, started
from support.adapters import assert_guarded, assert_same_play

VARIANTS = [
    *((name, {}) for name in registered_names()),
    *(("probes", {"probe": name}) for name in typing.get_args(Settings.__annotations__["probe"])[1:]),
    ("asteroids", {"phase": 2, "reward": "classic"}),
    ("poe2", {"layout": "classic", "prices": "zero"}),
    ("poe2", {"stages": True, "goal": "life"}),
    ("poe2", {"base_price": None, "base": "Penumbra Ring", "goal": "life t1, mana t1"}),
]
every_game = pytest.mark.parametrize(("name", "settings"), VARIANTS, ids=str)


def snapshot(envs, count=None):
    return {name: array[:count].copy() for name, array in envs.live_arrays().items()}


@every_game
def test_a_games_course_depends_on_its_seed_alone(name, settings):
    game = build(name, **settings)
    batches = [started(game, 70), started(game, 1000, threads=3), started(game, 70, seed=1)]
    for envs in batches:
        envs.play_randomly(60)
    few, many, other = (snapshot(envs, 70) for envs in batches)
    np.testing.assert_equal(few, many)
    assert not np.array_equal(few["states"], other["states"])


@every_game
def test_a_snapshot_replays_exactly(name, settings):
    game = build(name, **settings)
    original, copy = started(game), started(game, seed=9)
    original.play_randomly(7)
    copy.restore(snapshot(original))
    for envs in (original, copy):
        envs.play_randomly(30)
    np.testing.assert_equal(snapshot(original), snapshot(copy))


def test_another_process_finds_the_same_rules_in_the_cache():
    program = """
from playmill.envs.sources import find_game
from playmill.envs.registry import registered_names
from playmill.jit.fingerprint import fingerprint
from playmill.kit.entry_points import RULES
for name in registered_names():
    game = find_game(name).build({}).game
    print(name, [fingerprint(getattr(game, rule), "") for rule in RULES])
"""
    first, second = (subprocess.check_output([sys.executable, "-c", program]).splitlines() for _ in range(2))
    assert (first, len(first)) == (second, len(registered_names()))


@every_game
def test_it_passes_its_check(name, settings):
    assert playmill.check(name, game_settings=settings, seconds=0).passed


@every_game
def test_it_plays_alike_as_plain_python(name, settings):
    game = build(name, **settings)
    compiled, plain = started(game, 3), started(game, 3, mode="plain")
    for envs in (compiled, plain):
        envs.play_randomly(40)
    np.testing.assert_allclose(plain.buffers.observations, compiled.buffers.observations, atol=1e-4)
    np.testing.assert_allclose(plain.games.totals, compiled.games.totals, rtol=1e-5)
    assert np.array_equal(plain.buffers.lengths, compiled.buffers.lengths)


def env_id(name):
    return f"playmill.envs:playmill/{name}-v0"


@every_game
@pytest.mark.filterwarnings("error", "ignore:.*symmetric and normalized")
def test_it_is_a_gymnasium_env(name, settings):
    check_env(gymnasium.make(env_id(name), **settings).unwrapped)


@every_game
def test_it_is_a_torchrl_env(name, settings):
    from torchrl.envs import GymWrapper, check_env_specs

    check_env_specs(GymWrapper(gymnasium.make(env_id(name), **settings)))


@pytest.mark.parametrize(
    ("name", "settings", "mode"),
    [(*variant, mode) for variant, mode in zip(VARIANTS, itertools.cycle(AutoresetMode))]
    + [("probes", {"probe": "verbs"}, mode) for mode in AutoresetMode],
    ids=str,
)
def test_its_native_vector_env_plays_as_gymnasiums_own_does(name, settings, mode):
    native = gymnasium.make_vec(env_id(name), 5, autoreset_mode=mode, **settings)
    synced = gymnasium.make_vec(env_id(name), 5, "sync", vector_kwargs={"autoreset_mode": mode}, **settings)
    assert isinstance(native, GameVectorEnv)
    assert_same_play(native, synced, steps=60)


@every_game
def test_its_masks_cover_legal_play_and_an_illegal_action_changes_nothing(name, settings):
    assert_guarded(gymnasium.make(env_id(name), **settings).unwrapped, steps=60)


@pytest.mark.parametrize("name", registered_names())
def test_presets_hold_valid_settings(name):
    source = find_game(name)
    assert "default" in source.presets
    for preset in source.presets:
        layers = load_layers(source, preset, None)
        build_settings(Config, layers.training).check()
        source.build(layers.game)


def test_no_code_outside_games_names_a_game():
    package = Path(playmill.__file__).parent
    core = [path for path in package.rglob("*.py") if path.relative_to(package).parts[0] != "games"]
    names = re.compile("|".join(registered_names()), re.IGNORECASE)
    assert core
    assert [path.name for path in core if names.search(path.read_text(encoding="utf-8"))] == []
