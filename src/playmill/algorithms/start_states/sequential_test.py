"""A sequential test that a rate exceeds a level. Its guarantee holds however often, and however long, it is read.

From each trial on, a gambler bets that the rate is higher than the level. While it is not, no bet gains on average.
The stakes of all the gamblers add up to 1, so by Ville's inequality their wealth ever reaches 1/α with a chance of at
most α. A late gambler owes nothing for early failures, so a learner that starts badly is not held back.
"""

import math
from dataclasses import dataclass

import numpy as np

from playmill.utils.array_types import BoolArray

ERROR_RATE = 0.05
_ENOUGH = -math.log(ERROR_RATE)

# After n trials, the share (1 + n / _EARLY_TRIALS)^-_DECAY is not yet staked. It falls slowly, as runs are long.
_EARLY_TRIALS, _DECAY = 1000, 0.25
_NOTHING = -1000.0  # the logarithm of no wealth, as JSON can hold it


@dataclass
class Evidence:
    level: float
    trials: int = 0
    log_wealth: float = _NOTHING

    def add(self, hits: BoolArray) -> bool:
        """Take trials in an order that does not depend on how they went. True if that has proved the rate higher.

        The test then starts anew, but with what is left of the stakes, so α covers all its verdicts together.
        """
        if not len(hits):
            return False
        hoped = self.level + (1 - self.level) / 3
        gains = np.where(hits, math.log(hoped / self.level), math.log((1 - hoped) / (1 - self.level)))
        after = np.cumsum(gains)
        # The slope of what is not yet staked, at the end of each trial, is just below its true share.
        ages = 1 + (self.trials + np.arange(1, len(hits) + 1)) / _EARLY_TRIALS
        log_stakes = math.log(_DECAY / _EARLY_TRIALS) - (1 + _DECAY) * np.log(ages)
        log_wealth = after + np.logaddexp(self.log_wealth, np.logaddexp.accumulate(log_stakes - (after - gains)))
        proved = bool(log_wealth.max() >= _ENOUGH)
        self.trials += len(hits)
        self.log_wealth = _NOTHING if proved else float(log_wealth[-1])
        return proved

    def forget(self) -> None:
        self.log_wealth = _NOTHING

    @property
    def strength(self) -> float:
        """From 0, for no more than the latest gambler's stake, to 1 for proof."""
        floor = math.log(_DECAY / _EARLY_TRIALS) - (1 + _DECAY) * math.log1p(self.trials / _EARLY_TRIALS)
        return max(0.0, (self.log_wealth - floor) / (_ENOUGH - floor))
