"""Telling from a run's metrics that its reward has risen and its objective has not."""

import tracemalloc

import numpy as np
import pytest

from playmill.evaluation.drift import DriftDetector
from support import build, spec_of


@pytest.fixture
def detector():
    return DriftDetector(spec_of(build("probes")))


def metrics(episodes, reward, objective):
    return {"episode/count": episodes, "episode/reward": reward, "episode/return": objective}


def test_drift_is_seen_when_the_whole_rise_takes_three_iterations(detector):
    iterations = [(71, 14.6, 0.92), (50, 20.2, 0.64), (52, 21, 0.33), *[(42, 26, 0)] * 17]
    for step, iteration in enumerate(iterations):
        detector.add(step, metrics(*iteration))
    assert detector.find().fell


@pytest.mark.slow
def test_drift_is_seen_in_a_long_run_whose_record_stays_small(detector):
    rng = np.random.default_rng(0)
    tracemalloc.start()
    for step in range(30_000):
        detector.add(step, metrics(10, reward=1 + step / 1000 + rng.normal(), objective=1 - step / 30_000))
    kept_bytes = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert kept_bytes < 300_000  # all the iterations would take 1.2 MB
    assert detector.find().objectives == pytest.approx((1, 1 / 12), abs=0.01)


@pytest.mark.parametrize(
    ("rewards", "success_rates", "fell"),
    [
        ((1, 9), (0.6, 0.1), True),
        ((1, 9), (0.2, 0.2), False),
        ((1, 9), (0.1, 0.6), None),
        ((5, 5), (0.6, 0.1), None),
        ((1, 9), (1, 1), None),
    ],
)
def test_drift_needs_a_rising_reward_and_an_objective_that_could_rise(detector, rewards, success_rates, fell):
    rng = np.random.default_rng(0)
    for step, (reward, rate) in enumerate(
        zip(np.linspace(*rewards, 200), np.linspace(*success_rates, 200), strict=True)
    ):
        success = rng.binomial(50, rate) / 50
        detector.add(step, metrics(50, rng.normal(reward), success) | {"episode/success": success})
    drift = detector.find()
    assert (None if drift is None else drift.fell) == fell
