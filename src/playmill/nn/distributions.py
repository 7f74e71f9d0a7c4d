"""The masked softmax and the Gaussian, as compiled code uses them for sampling and for the loss."""

import math

import numpy as np

from playmill.jit.compiler import routine
from playmill.jit.simd import LANES, filled, lane_max, lane_sum, load_clipped, pick, store_clipped
from playmill.nn.simd_math import at_least, exp
from playmill.utils.array_types import Flags, Floats

HALF_LOG_TAU = 0.5 * math.log(math.tau)

_LOWEST = float(np.finfo(np.float32).min)
# Options this far below the best count as exactly zero. Smaller ones would breed slow denormal numbers.
_NEGLIGIBLE = -50.0


@routine
def masked_softmax(logits: Floats, mask: Flags, odds: Floats) -> tuple[float, float, float]:
    """Write unnormalised probabilities into `odds`: exactly zero for illegal options, and one for the best.

    Returns the highest legal logit, the total of the odds, and the sum of odds × log odds.
    """
    highs = filled(_LOWEST)
    for start in range(0, len(logits), LANES):
        highs = at_least(pick(load_clipped(mask, start), load_clipped(logits, start), _LOWEST), highs)
    highest = lane_max(highs)
    totals = weighted = filled(0)
    for start in range(0, len(logits), LANES):
        gaps = pick(
            load_clipped(mask, start), at_least(load_clipped(logits, start) - highest, _NEGLIGIBLE), _NEGLIGIBLE
        )
        own = pick(gaps > _NEGLIGIBLE, exp(gaps), 0)
        store_clipped(odds, start, own)
        totals += own
        weighted += own * gaps
    return highest, lane_sum(totals), lane_sum(weighted)


@routine
def gaussian_log_density(sample: float, mean: float, log_std: float) -> float:
    deviations = (sample - mean) * math.exp(-log_std)
    return -0.5 * deviations * deviations - log_std - HALF_LOG_TAU
