"""World models are fitted to random play of envs whose true model is known, and compared with it."""

import functools
import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from playmill.algorithms.settings import WorldModelSettings
from playmill.algorithms.world_model.columns import describe_columns
from playmill.algorithms.world_model.ensemble import WorldModelSampler, new_rngs
from playmill.algorithms.world_model.fitting import ModelFitter
from playmill.algorithms.world_model.real_play import RealPlay
from playmill.algorithms.world_model.simulator import LearnedVecEnv
from playmill.algorithms.world_model.table import favor_recent
from playmill.algorithms.world_model.validation import compare_returns, prediction_errors
from playmill.envs.make_env import make_vec_env
from playmill.envs.runtime import Runtime
from playmill.kit.game import CUTOFF
from playmill.training.config import Config
from playmill.training.setup import new_model
from playmill.utils.deadline import Deadline
from support import build
from support.modelled import Casino, Jumper, Slider

STEPS = 4000


@functools.cache
def random_play(env):
    """Return a `RealPlay` after two rollouts of an untrained policy, and that policy."""
    spec = build(env).with_terminal_observations()
    envs = make_vec_env(spec, 1, Runtime(threads=1, workers=0), expected_steps=STEPS, discount=1.0, exact=True)
    policy = new_model(spec, Config(hidden=(8,)))
    real_play = RealPlay(envs, STEPS)
    real_play.reset(seed=0)
    for _ in range(2):
        real_play.collect(policy, np.zeros(STEPS, np.bool_), None, np.inf)
    return real_play, policy


def fit(real_play, rows, threads=1):
    settings = WorldModelSettings(model_hidden=(32, 32), model_updates=64)
    fitter = ModelFitter(real_play.layout, settings, threads, "float32", Deadline(threading.Event()))
    return fitter.fit(rows, None, np.random.default_rng(0))


@functools.cache
def model_of(env):
    """Return the model of the first rollout."""
    real_play, _ = random_play(env)
    return fit(real_play, real_play.rows[:STEPS])


def imagine(env, observation, action, count=4000):
    """Return many imagined steps from one observation and action, and the members' disagreement about each."""
    model = model_of(env)
    rows = np.zeros((count, model.layout.width), np.float32)
    rows[:, model.layout.observation] = observation
    rows[:, model.layout.action] = action
    sampler = WorldModelSampler(model, threads=1)
    rngs = new_rngs(count, np.random.default_rng(0))
    disagreement = sampler.sample_steps(rows, rngs)
    sampler.predict_masks(rows, rngs)
    return rows, disagreement


def test_chance_is_drawn_and_not_averaged():
    layout = model_of(Casino).layout
    rows, _ = imagine(Casino, [1, 0, 0], 1)
    outcomes = np.column_stack([rows[:, layout.next_observation], rows[:, layout.reward]])
    is_win = (outcomes == [2, 1, 1, 4]).all(axis=1)
    is_loss = (outcomes == [2, 0, 0, 0]).all(axis=1)
    assert (is_win | is_loss).mean() > 0.99
    assert is_win.mean() == pytest.approx(0.25, abs=0.06)


@pytest.mark.parametrize(("table", "action"), [(0, 0), (2, 1), (3, 0), (3, 2)])
def test_the_ending_and_the_mask_are_predicted(table, action):
    layout = model_of(Casino).layout
    rows, _ = imagine(Casino, [table, 0, 0], action)
    assert rows[:, layout.terminated].mean() == pytest.approx(float(action == 2), abs=0.01)
    assert (rows[:, layout.mask] == [1, 1, table == 3]).all()


def test_real_noise_is_drawn_with_its_size():
    rows, _ = imagine(Slider, 0.4, -0.5)
    positions = rows[:, model_of(Slider).layout.next_observation]
    assert positions.mean() == pytest.approx(0.15, abs=0.015)
    assert positions.std() == pytest.approx(Slider.NOISE, rel=0.15)


def test_a_jump_in_real_numbers_is_drawn_whole_or_not_at_all():
    rows, _ = imagine(Jumper, [0.2, -0.3], 0)
    moves = rows[:, model_of(Jumper).layout.next_observation] - [0.2, -0.3]
    has_jumped = (np.abs(moves - 1) < 0.25).all(axis=1)
    has_stayed = (np.abs(moves) < 0.25).all(axis=1)
    assert (has_jumped | has_stayed).mean() > 0.98
    assert has_jumped.mean() == pytest.approx(0.3, abs=0.07)


def test_imagined_episodes_stop_far_from_the_real_steps_and_go_on_near_them():
    real_play, _ = random_play(Slider)
    envs = LearnedVecEnv(real_play.envs.spec, 400, threads=1)
    envs.set_model(model_of(Slider), real_play.rows)
    envs.reset(np.arange(400, dtype=np.uint64))
    assert np.isin(envs.observations, real_play.rows[:, 0]).all()
    envs.observations[200:] = 8
    envs.step()
    is_cut = envs.outcomes == CUTOFF
    assert is_cut[:200].mean() < 0.05
    assert is_cut[200:].mean() > 0.25
    assert np.isin(envs.observations[is_cut], real_play.rows[:, 0]).all()


def test_a_fit_does_not_depend_on_the_threads():
    real_play, _ = random_play(Casino)
    first, second = (fit(real_play, real_play.rows[:100], threads) for threads in (1, 2))
    assert first.max_disagreement == second.max_disagreement
    for name, members in first.networks.items():
        for network, other in zip(members, second.networks[name], strict=True):
            np.testing.assert_equal(network.weights, other.weights)


def test_the_error_on_new_steps_is_that_of_the_noise_and_rises_if_the_env_changes():
    real_play, _ = random_play(Slider)
    model = model_of(Slider)
    rows = real_play.rows.copy()
    change_variance = np.var(rows[:, model.layout.next_observation] - rows[:, model.layout.observation])

    def error():
        return prediction_errors(model, rows, STEPS, 1, np.random.default_rng(0))["model/observation_error"]

    assert error() == pytest.approx(Slider.NOISE**2 / change_variance, rel=0.25)
    rows[STEPS:, model.layout.next_observation] += 0.1
    assert error() == pytest.approx((Slider.NOISE**2 + 0.1**2) / change_variance, rel=0.25)


@pytest.mark.parametrize("env", [Casino, Slider])
def test_a_good_model_imagines_the_real_return(env):
    real_play, policy = random_play(env)
    returns = compare_returns(model_of(env), policy, real_play, np.zeros(STEPS, np.bool_), 8, np.random.default_rng(0))
    assert abs(returns["model/real_return"]) > 2
    assert returns["model/imagined_return"] == pytest.approx(returns["model/real_return"], rel=0.12)


def test_a_generous_model_imagines_more():
    real_play, policy = random_play(Casino)
    rows = real_play.rows[:STEPS].copy()
    rows[:, real_play.layout.reward] *= 2
    model = fit(real_play, rows)
    returns = compare_returns(model, policy, real_play, np.zeros(STEPS, np.bool_), 8, np.random.default_rng(0))
    assert returns["model/imagined_return"] == pytest.approx(2 * returns["model/real_return"], rel=0.15)


@pytest.mark.parametrize(
    ("step", "options", "is_change"),
    [
        (lambda x, rng: rng.integers(2, size=len(x)), (0, 1), False),
        (lambda x, rng: x + rng.integers(2, size=len(x)), (0, 1), True),
        (lambda x, rng: x, (0,), True),
        (lambda x, rng: x + rng.normal(size=len(x)), (), True),
        (lambda x, rng: rng.normal(size=len(x)), (), False),
    ],
    ids=["flag", "counter", "constant", "walk", "noise"],
)
def test_a_column_gets_the_distribution_that_fits_its_values(step, options, is_change):
    real_play, _ = random_play(Slider)
    rng = np.random.default_rng(0)
    rows = real_play.rows[:500].copy()
    rows[:, 0] = rng.integers(1000, size=500)
    rows[:, 2] = step(rows[:, 0], rng)
    column = describe_columns(real_play.layout, rows, None)[2]
    assert (column.options, column.is_change) == (options, is_change)


def test_a_scale_is_kept_until_it_is_well_off():
    real_play, _ = random_play(Slider)
    earlier = describe_columns(real_play.layout, real_play.rows, None)
    assert describe_columns(real_play.layout, 1.1 * real_play.rows, earlier)[0].std == earlier[0].std
    changed = describe_columns(real_play.layout, 3 * real_play.rows, earlier)[0]
    assert changed.std == pytest.approx(3 * earlier[0].std)


@given(st.integers(1, 300))
def test_every_step_can_be_drawn_and_the_latest_most(count):
    uniforms = (np.arange(100 * count) + 0.5) / (100 * count)
    draws = np.bincount(favor_recent(count, uniforms))
    assert len(draws) == count
    assert draws.min() >= 49
    assert draws[-1] == draws.max()
