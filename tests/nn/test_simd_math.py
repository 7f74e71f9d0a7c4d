"""The functions of sixteen floats against NumPy's."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from playmill.jit.bundle import Bundle
from playmill.jit.jobs import STATUS_OK, Job
from playmill.jit.simd import SIMD_WIDTH, masked_load, masked_store
from playmill.nn.simd_math import exp, fast_tanh, log, tanh

FUNCTIONS = {
    np.exp: np.linspace(-87, 87, 100_001),
    np.log: np.geomspace(1, 1e6, 100_001),
    np.tanh: np.concatenate([np.linspace(-12, 12, 100_001), np.geomspace(1e-20, 1e20, 1001), [np.inf, -np.inf]]),
}


class Work(Bundle):
    numbers: np.ndarray
    out: np.ndarray
    function: int
    is_rough: bool


def apply(work, task, worker):
    for start in range(0, len(work.numbers), SIMD_WIDTH):
        x = masked_load(work.numbers, start)
        exact = exp(x) if work.function == 0 else log(x) if work.function == 1 else tanh(x)
        masked_store(work.out, start, fast_tanh(x) if work.is_rough else exact)
    return STATUS_OK


def ours(function, numbers, is_rough=False):
    """With the memory after the result, which must stay as it was."""
    room = np.full(len(numbers) + SIMD_WIDTH, 7, np.float32)
    work = Work(numbers=numbers, out=room[: len(numbers)], function=list(FUNCTIONS).index(function), is_rough=is_rough)
    Job(apply, work, 1).run(1)
    return np.split(room, [len(numbers)])


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.__name__)
def test_they_are_right_to_five_digits_and_keep_nan(function):
    numbers = np.append(FUNCTIONS[function], np.nan).astype(np.float32)
    np.testing.assert_allclose(ours(function, numbers)[0], function(np.float64(numbers)), rtol=1e-5)


def test_the_rough_tanh_is_right_to_four_digits_and_stays_within_one():
    numbers = np.append(FUNCTIONS[np.tanh], np.nan).astype(np.float32)
    result = ours(np.tanh, numbers, is_rough=True)[0]
    np.testing.assert_allclose(result, np.tanh(np.float64(numbers)), rtol=6e-5)
    assert np.nanmax(abs(result)) <= 1


@given(st.integers(0, 3 * SIMD_WIDTH))
def test_nothing_past_the_end_is_written(size):
    result, after = ours(np.exp, np.zeros(size, np.float32))
    assert (result == 1).all()
    assert (after == 7).all()
