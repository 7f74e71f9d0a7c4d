"""The masked softmax and the Gaussian's density in compiled code, which the sampler and the fused loss share."""

import math

import numpy as np

from playmill.jit.compiler import fastmath
from playmill.jit.simd import SIMD_WIDTH, masked_load, masked_store, reduce_max, reduce_sum, splat, where
from playmill.nn.simd_math import exp, maximum
from playmill.utils.array_types import BoolArray, Float32Array

HALF_LOG_2PI = 0.5 * math.log(math.tau)

_MIN_FLOAT32 = float(np.finfo(np.float32).min)
# An option this far below the best has a probability of exactly 0. Smaller ones would lead to slow denormal numbers.
_MIN_SHIFTED_LOGIT = -50.0


@fastmath
def masked_softmax(logits: Float32Array, mask: BoolArray, out: Float32Array) -> tuple[float, float, float]:
    """Write the unnormalised softmax of the legal logits to `out`, and exactly 0 for the illegal ones.

    With shifted = logits - max_logit, `out` is exp(shifted), and the probabilities are out / sum_exp.

    Returns:
        max_logit, sum_exp, and the sum of exp(shifted) * shifted, which the entropy needs.
    """
    maxima = splat(_MIN_FLOAT32)
    for start in range(0, len(logits), SIMD_WIDTH):
        legal_logits = where(masked_load(mask, start), masked_load(logits, start), _MIN_FLOAT32)
        maxima = maximum(legal_logits, maxima)
    max_logit = reduce_max(maxima)

    sums_exp = splat(0)
    sums_exp_shifted = splat(0)
    for start in range(0, len(logits), SIMD_WIDTH):
        is_legal = masked_load(mask, start)
        shifted = maximum(masked_load(logits, start) - max_logit, _MIN_SHIFTED_LOGIT)
        shifted = where(is_legal, shifted, _MIN_SHIFTED_LOGIT)
        exp_shifted = where(shifted > _MIN_SHIFTED_LOGIT, exp(shifted), 0)
        masked_store(out, start, exp_shifted)
        sums_exp += exp_shifted
        sums_exp_shifted += exp_shifted * shifted
    return max_logit, reduce_sum(sums_exp), reduce_sum(sums_exp_shifted)


@fastmath
def gaussian_log_prob(sample: float, mean: float, log_std: float) -> float:
    """Return the log-density of a normal distribution at `sample`."""
    z = (sample - mean) * math.exp(-log_std)
    return -0.5 * z * z - log_std - HALF_LOG_2PI
