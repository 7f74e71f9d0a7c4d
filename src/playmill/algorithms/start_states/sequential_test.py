"""A sequential test that a rate exceeds a level. Its guarantee holds however often, and however long, it is read.

It is a test by betting. At each trial a new gambler joins, and from then on bets that the rate is higher than the
level. If the rate is not higher, no bet gains on average. The stakes of all the gamblers add up to 1, so by Ville's
inequality the probability that their total wealth ever reaches 1/α is at most α. A gambler who joins late loses
nothing on earlier failures, so an agent that starts badly is not held back.
"""

import math
from dataclasses import dataclass

import numpy as np

from playmill.utils.array_types import BoolArray

ERROR_RATE = 0.05  # α
_LOG_THRESHOLD = -math.log(ERROR_RATE)

# After n trials, the fraction (1 + n / _EARLY_TRIALS)^-_DECAY is not yet staked. It falls slowly, as runs are long.
_EARLY_TRIALS = 1000
_DECAY = 0.25
_LOG_FIRST_STAKE = math.log(_DECAY / _EARLY_TRIALS)
_LOG_ZERO = -1000.0  # in place of -inf, which JSON cannot hold


@dataclass
class SequentialTest:
    """The state of one test. Checkpoints store its fields by name."""

    level: float
    trials: int = 0
    log_wealth: float = _LOG_ZERO

    def add(self, hits: BoolArray) -> bool:
        """Add trials, in an order that does not depend on their results. Return whether the rate is proved higher.

        After a proof the test starts anew with what is left of the stakes, so α covers all its verdicts together.
        """
        if not len(hits):
            return False
        alternative = self.level + (1 - self.level) / 3  # the rate that the gamblers bet on
        log_gain_of_hit = math.log(alternative / self.level)
        log_gain_of_miss = math.log((1 - alternative) / (1 - self.level))
        log_gains = np.where(hits, log_gain_of_hit, log_gain_of_miss)
        gained_after = np.cumsum(log_gains)
        gained_before = gained_after - log_gains

        # A trial's stake is the slope of the unstaked fraction at its end, which is just below its true share.
        ages = 1 + (self.trials + np.arange(1, len(hits) + 1)) / _EARLY_TRIALS
        log_stakes = _LOG_FIRST_STAKE - (1 + _DECAY) * np.log(ages)
        log_wealth = gained_after + np.logaddexp(self.log_wealth, np.logaddexp.accumulate(log_stakes - gained_before))

        is_proved = bool(log_wealth.max() >= _LOG_THRESHOLD)
        self.trials += len(hits)
        self.log_wealth = _LOG_ZERO if is_proved else float(log_wealth[-1])
        return is_proved

    def reset(self) -> None:
        """Drop the evidence so far. The stakes that are spent stay spent."""
        self.log_wealth = _LOG_ZERO

    @property
    def evidence(self) -> float:
        """How near the test is to a proof, from 0 for no more wealth than the latest stake, to 1."""
        log_stake = _LOG_FIRST_STAKE - (1 + _DECAY) * math.log1p(self.trials / _EARLY_TRIALS)
        return max(0.0, (self.log_wealth - log_stake) / (_LOG_THRESHOLD - log_stake))
