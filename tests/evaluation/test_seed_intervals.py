"""Each interval over seeds holds the truth at least 93% of the time, or is not given."""

import functools

import numpy as np
import pytest

from playmill.evaluation.seed_statistics import UNLIMITED, difference, improvement
from playmill.experiments.compare import Standing

TRIALS = 300


def learns(chance, spread=0.002):
    return lambda rng, size: 0.9 * (rng.random(size) < chance) + spread * rng.random(size)


SHAPES = {
    "normal": lambda rng, size: rng.normal(0.5, 0.1, size).clip(0, 1),
    "skewed": lambda rng, size: rng.lognormal(-4, 1, size).clip(0, 1),
    "half learn": learns(0.5),
    "three in four learn": learns(0.73),
    "one in ten fails": learns(0.9),
    "one in five learns": learns(0.2, spread=0),
}
STEADY = functools.partial(np.random.Generator.uniform, low=0.45, high=0.55)


def coverages(draw, seeds, limits, trials):
    """By kind of interval: how often it held the truth in simulated comparisons, or None if none had it."""
    rng = np.random.default_rng(seeds)
    population = np.sort(draw(rng, 200_000))
    rivals = STEADY(rng, size=len(population))
    truths = {
        "mean": population.mean(),
        "iqm": population[50_000:150_000].mean(),
        "difference": population.mean() - 0.5,
        "improvement": (population > rivals).mean(),
    }
    held = {name: [] for name in truths}
    for _ in range(trials):
        scores, others = draw(rng, seeds), STEADY(rng, size=seeds)
        ours, theirs = (Standing.of("", dict(enumerate(each)), limits) for each in (scores, others))
        estimates = [ours.mean, ours.iqm, difference(ours.mean, theirs.mean), improvement(scores, others)]
        for name, estimate in zip(truths, estimates, strict=True):
            if np.isfinite(estimate.low):
                held[name].append(estimate.low <= truths[name] <= estimate.high)
    return {name: np.mean(each) if each else None for name, each in held.items()}


@pytest.mark.parametrize("seeds", [2, 3, 5, 10, 30])
@pytest.mark.parametrize("shape", SHAPES)
def test_intervals_of_a_return(shape, seeds):
    found = coverages(SHAPES[shape], seeds, UNLIMITED, TRIALS)
    given = {name: share for name, share in found.items() if share is not None}
    assert len(given) == {10: 2, 30: 4}.get(seeds, 1)
    assert min(given.values()) >= 0.93, given


@pytest.mark.parametrize("seeds", [2, 3, 5, 10])
@pytest.mark.parametrize("shape", ["skewed", "half learn", "one in ten fails"])
def test_a_success_rate_has_intervals_with_any_number_of_seeds(shape, seeds):
    found = coverages(SHAPES[shape], seeds, (0.0, 1.0), TRIALS // 3)
    assert min(found.values()) >= 0.93, found


def test_the_intervals_close_in_on_the_truth():
    standing = Standing.of("", dict(enumerate(np.random.default_rng(0).normal(size=400))))
    assert max(each.high - each.low for each in (standing.mean, standing.iqm)) < 0.25
    rate = Standing.of("", dict(enumerate([1.0] * 8 + [0.0] * 2)), (0.0, 1.0)).mean
    assert (rate.low, rate.high) == pytest.approx((0.444, 0.975), abs=0.02)  # Clopper and Pearson's for 8 of 10
