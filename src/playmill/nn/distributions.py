"""The masked softmax and the Gaussian, as compiled code uses them for sampling and for the loss."""

import math

import numpy as np

from playmill.jit.compiler import fastmath
from playmill.jit.simd import SIMD_WIDTH, masked_load, masked_store, reduce_max, reduce_sum, splat, where
from playmill.nn.simd_math import exp, maximum
from playmill.utils.array_types import BoolArray, Float32Array

HALF_LOG_TAU = 0.5 * math.log(math.tau)

_LOWEST = float(np.finfo(np.float32).min)
# Options this far below the best count as exactly zero. Smaller ones would breed slow denormal numbers.
_NEGLIGIBLE = -50.0


@fastmath
def masked_softmax(logits: Float32Array, mask: BoolArray, odds: Float32Array) -> tuple[float, float, float]:
    """Write unnormalised probabilities into `odds`: exactly zero for illegal options, and one for the best.

    Returns the highest legal logit, the total of the odds, and the sum of odds × log odds.
    """
    highs = splat(_LOWEST)
    for start in range(0, len(logits), SIMD_WIDTH):
        highs = maximum(where(masked_load(mask, start), masked_load(logits, start), _LOWEST), highs)
    highest = reduce_max(highs)
    totals = weighted = splat(0)
    for start in range(0, len(logits), SIMD_WIDTH):
        gaps = where(masked_load(mask, start), maximum(masked_load(logits, start) - highest, _NEGLIGIBLE), _NEGLIGIBLE)
        own = where(gaps > _NEGLIGIBLE, exp(gaps), 0)
        masked_store(odds, start, own)
        totals += own
        weighted += own * gaps
    return highest, reduce_sum(totals), reduce_sum(weighted)


@fastmath
def gaussian_log_density(sample: float, mean: float, log_std: float) -> float:
    deviations = (sample - mean) * math.exp(-log_std)
    return -0.5 * deviations * deviations - log_std - HALF_LOG_TAU
