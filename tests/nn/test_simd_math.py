"""The SIMD approximations of exp, log and tanh, checked against NumPy."""

import numpy as np
import pytest

from playmill.jit.bundle import Bundle
from playmill.jit.jobs import STATUS_OK, Job
from playmill.jit.simd import SIMD_WIDTH, masked_load, masked_store
from playmill.nn.simd_math import exp, fast_tanh, log, tanh

EXP, LOG, TANH, FAST_TANH = range(4)

TANH_INPUTS = np.concatenate([np.linspace(-12, 12, 100_001), np.geomspace(1e-20, 1e20, 1001), [np.inf, -np.inf]])


class ApplyArguments(Bundle):
    function: int
    inputs: np.ndarray
    out: np.ndarray


def apply_kernel(job, task, worker):
    for start in range(0, len(job.inputs), SIMD_WIDTH):
        x = masked_load(job.inputs, start)
        if job.function == EXP:
            y = exp(x)
        elif job.function == LOG:
            y = log(x)
        elif job.function == TANH:
            y = tanh(x)
        else:
            y = fast_tanh(x)
        masked_store(job.out, start, y)
    return STATUS_OK


def apply(function, inputs, out=None):
    out = np.empty(len(inputs), np.float32) if out is None else out
    Job(apply_kernel, ApplyArguments(function=function, inputs=np.float32(inputs), out=out), 1).run(1)
    return out


@pytest.mark.parametrize(
    ("function", "reference", "inputs", "tolerance"),
    [
        pytest.param(EXP, np.exp, np.linspace(-87, 87, 100_001), 1e-5, id="exp"),
        pytest.param(LOG, np.log, np.geomspace(1, 1e6, 100_001), 1e-5, id="log"),
        pytest.param(TANH, np.tanh, TANH_INPUTS, 1e-5, id="tanh"),
        pytest.param(FAST_TANH, np.tanh, TANH_INPUTS, 6e-5, id="fast_tanh"),
    ],
)
def test_each_function_is_accurate_and_passes_nan_on(function, reference, inputs, tolerance):
    inputs = np.append(inputs, np.nan).astype(np.float32)
    np.testing.assert_allclose(apply(function, inputs), reference(np.float64(inputs)), rtol=tolerance)


def test_the_fast_tanh_stays_within_one():
    """The int16 product relies on it, or its sums could overflow."""
    assert abs(apply(FAST_TANH, TANH_INPUTS)).max() <= 1


def test_nothing_past_the_end_is_written():
    for size in range(3 * SIMD_WIDTH + 1):
        memory = np.full(size + SIMD_WIDTH, 7, np.float32)
        apply(EXP, np.zeros(size), out=memory[:size])
        assert memory.tolist() == [1] * size + [7] * SIMD_WIDTH
