"""What every installed game must do."""

import ast
import itertools
import re
import subprocess
import sys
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
from playmill.games.probes.game import PROBES
from playmill.training.config import Config
from playmill.training.load_config import load_layers
from playmill.utils.settings import build_settings
from support import build, started
from support.adapters import assert_guarded, assert_same_play

# Between them these have choices, switches, real numbers, masks, stages and shaping, and they compile in seconds.
QUICK_VARIANTS = [("cartpole", {}), ("asteroids", {}), ("probes", {"probe": "verbs"})]
SLOW_VARIANTS = [
    *((name, {}) for name in registered_names() if name not in dict(QUICK_VARIANTS)),
    *(("probes", {"probe": name}) for name in PROBES if name != "verbs"),
    ("asteroids", {"phase": 2, "reward": "classic"}),
    ("poe2", {"layout": "classic", "prices": "zero"}),
    ("poe2", {"stages": True, "goal": "life"}),
    ("poe2", {"base_price": None, "base": "Penumbra Ring", "goal": "life t1, mana t1"}),
]

every_game = pytest.mark.parametrize(
    ("name", "settings"),
    [*QUICK_VARIANTS, *(pytest.param(*variant, marks=pytest.mark.slow) for variant in SLOW_VARIANTS)],
    ids=str,
)

# Gymnasium has no envs for several players.
SOLO_SLOW_VARIANTS = [(name, settings) for name, settings in SLOW_VARIANTS if name not in ("connect4", "poker")]
every_solo_game = pytest.mark.parametrize(
    ("name", "settings"),
    [*QUICK_VARIANTS, *(pytest.param(*variant, marks=pytest.mark.slow) for variant in SOLO_SLOW_VARIANTS)],
    ids=str,
)


def snapshot(envs, count=None):
    """Return a copy of the arrays of the first `count` envs."""
    return {name: array[:count].copy() for name, array in envs.state_arrays().items()}


def gymnasium_id(name):
    return f"playmill.envs:playmill/{name}-v0"


@every_game
def test_an_envs_episodes_depend_only_on_its_seed(name, settings):
    game = build(name, **settings)
    few = started(game, 70)
    many = started(game, 400, threads=3)
    other_seed = started(game, 70, seed=1)
    for envs in (few, many, other_seed):
        envs.play_randomly(60)
    np.testing.assert_equal(snapshot(few), snapshot(many, 70))
    assert few.states.tobytes() != other_seed.states.tobytes()


@every_game
def test_a_snapshot_replays_exactly(name, settings):
    game = build(name, **settings)
    original = started(game)
    restored = started(game, seed=9)
    original.play_randomly(7)
    restored.restore(snapshot(original))
    for envs in (original, restored):
        envs.play_randomly(30)
    np.testing.assert_equal(snapshot(original), snapshot(restored))


@every_game
def test_it_passes_playmill_check(name, settings):
    assert playmill.check(name, game_settings=settings, seconds=0).passed


@every_game
def test_it_plays_the_same_compiled_and_as_plain_python(name, settings):
    game = build(name, **settings)
    compiled = started(game, 3)
    plain = started(game, 3, mode="plain")
    for envs in (compiled, plain):
        envs.play_randomly(40)
    np.testing.assert_allclose(plain.observations, compiled.observations, atol=1e-4)
    np.testing.assert_allclose(plain.vec_buffers.totals, compiled.vec_buffers.totals, rtol=1e-5)
    assert np.array_equal(plain.episode_lengths, compiled.episode_lengths)


@every_solo_game
@pytest.mark.filterwarnings("error", "ignore:.*symmetric and normalized")
def test_it_is_a_gymnasium_env(name, settings):
    check_env(gymnasium.make(gymnasium_id(name), **settings).unwrapped)


@pytest.mark.slow
@every_solo_game
def test_it_is_a_torchrl_env(name, settings):
    from torchrl.envs import GymWrapper, check_env_specs

    check_env_specs(GymWrapper(gymnasium.make(gymnasium_id(name), **settings)))


@pytest.mark.parametrize(
    ("name", "settings", "mode"),
    [
        *((*variant, mode) for variant in QUICK_VARIANTS for mode in AutoresetMode),
        *(
            pytest.param(*variant, mode, marks=pytest.mark.slow)
            for variant, mode in zip(SOLO_SLOW_VARIANTS, itertools.cycle(AutoresetMode))
        ),
    ],
    ids=str,
)
def test_its_native_vector_env_plays_as_gymnasiums_sync_one_does(name, settings, mode):
    native = gymnasium.make_vec(gymnasium_id(name), 5, autoreset_mode=mode, **settings)
    synced = gymnasium.make_vec(gymnasium_id(name), 5, "sync", vector_kwargs={"autoreset_mode": mode}, **settings)
    assert isinstance(native, GameVectorEnv)
    assert_same_play(native, synced, steps=60)


@every_solo_game
def test_its_masks_cover_legal_play_and_an_illegal_action_changes_nothing(name, settings):
    assert_guarded(gymnasium.make(gymnasium_id(name), **settings).unwrapped, steps=60)


@pytest.mark.parametrize("name", registered_names())
def test_presets_hold_valid_settings(name):
    source = find_game(name)
    for preset in {"default", *source.presets}:
        layers = load_layers(source, preset, None)
        build_settings(Config, layers.training).check()
        source.build(layers.game)


PRINT_CACHE_KEYS = """
from playmill.envs.sources import find_game
from playmill.envs.registry import registered_names
from playmill.jit.fingerprint import fingerprint
from playmill.kit.entry_points import RULES

for name in registered_names():
    game = find_game(name).build({}).spec.compiled_game
    print(name, [fingerprint(getattr(game, rule), "") for rule in RULES])
"""


@pytest.mark.slow
def test_the_compile_caches_keys_are_the_same_in_every_process():
    first = subprocess.check_output([sys.executable, "-c", PRINT_CACHE_KEYS]).splitlines()
    second = subprocess.check_output([sys.executable, "-c", PRINT_CACHE_KEYS]).splitlines()
    assert first == second
    assert len(first) == len(registered_names())


def code_of(path):
    """Return a file's code without its comments and docstrings, whose examples may name a game."""
    tree = ast.parse(path.read_bytes())
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            node.value.value = ""
    return ast.unparse(tree)


def test_no_code_outside_games_names_a_game():
    package = Path(playmill.__file__).parent
    core_files = [path for path in package.rglob("*.py") if path.relative_to(package).parts[0] != "games"]
    game_names = re.compile(f"(?<![a-z])({'|'.join(registered_names())})(?![a-z])", re.IGNORECASE)
    assert core_files
    suspects = [path for path in core_files if game_names.search(path.read_text(encoding="utf-8"))]
    assert [path.name for path in suspects if game_names.search(code_of(path))] == []
