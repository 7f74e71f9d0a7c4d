"""The masked softmax and the Gaussian, as compiled code uses them for sampling and for the loss."""

import math

import numpy as np

from playmill.basics.aliases import Flags, Floats
from playmill.kit.native.compiler import routine
from playmill.policy.vectors import ZERO, exp, larger

HALF_LOG_TAU = 0.5 * math.log(math.tau)

_LOWEST = np.finfo(np.float32).min
# Options this far below the best count as exactly zero. Smaller ones would breed slow denormal numbers.
_NEGLIGIBLE = np.float32(-50)


@routine
def masked_softmax(logits: Floats, mask: Flags, odds: Floats) -> tuple[float, float, float]:
    """Write unnormalised probabilities into `odds`: exactly zero for illegal options.

    Returns their total, the offset that turns a logit into a log-probability, and the entropy.
    """
    highest = _LOWEST
    for option in range(len(logits)):
        logit = logits[option]
        odds[option] = logit = logit if mask[option] else _LOWEST
        highest = larger(highest, logit)
    total = weighted_gaps = ZERO
    for option in range(len(odds)):
        gap = larger(odds[option] - highest, _NEGLIGIBLE)
        odds[option] = odd = exp(gap) * np.float32(gap > _NEGLIGIBLE)
        total += odd
        weighted_gaps += odd * gap
    log_total = math.log(total)
    return float(total), np.float64(highest) + log_total, log_total - float(weighted_gaps / total)


@routine
def gaussian_log_density(sample: float, mean: float, log_std: float) -> float:
    deviations = (sample - mean) * math.exp(-log_std)
    return -0.5 * deviations * deviations - log_std - HALF_LOG_TAU
