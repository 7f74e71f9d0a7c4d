"""`OneSeatVecEnv`, which makes a game for several players look like a game for one.

The caller plays each env's own seat, and the other seats are part of the env. A step is one decision of the own seat,
with all the moves that follow before its next. So each row holds one seat's trajectory, and what that seat earns while
others move goes to its last decision.
"""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from playmill.envs.step_kernels import SUCCESSES
from playmill.envs.vec_env import VecEnv
from playmill.envs.wrapper import VecEnvWrapper
from playmill.errors import GameError
from playmill.kit.game import ONGOING
from playmill.utils.array_types import BoolArray, Int64Array

_MAX_MOVES_OF_OTHERS = 100_000  # in a row
_MAX_HALVINGS = 32


class OneSeatVecEnv(VecEnvWrapper):
    """Plays the other seats of a vector env for several players.

    Args:
        envs: The vector env, which this one closes.
        own_seats: The caller's seat in each env.
        choose_for_others: Writes the actions of the marked rows. By default they are random.
        opening_moves: For each env, the number of steps at the start of an episode in which all seats play at random.
        rotates_seats: Whether the caller takes the next seat after each of its episodes. Then even one env shows all.
    """

    def __init__(
        self,
        envs: VecEnv,
        own_seats: Int64Array,
        choose_for_others: Callable[[BoolArray], None] | None = None,
        opening_moves: Int64Array | int = 0,
        rotates_seats: bool = False,
    ) -> None:
        super().__init__(envs)
        self._first_seats = own_seats
        self._rotates_seats = rotates_seats
        self._choose_for_others = choose_for_others
        self._opening_moves = opening_moves
        self._discount = 1.0
        envs.set_shaping_discount(1.0)  # the discount is for a decision, which takes several moves

    def set_shaping_discount(self, discount: float) -> None:
        self._discount = discount

    def reset(self, seeds: NDArray[np.uint64]) -> None:
        self.inner.set_own_seats(self._first_seats)
        super().reset(seeds)
        for _ in self._moves_of_others(is_new=np.ones(self.num_envs, np.bool_), rotates=False):
            pass

    def step_async(self, part: int) -> None:
        inner = self.inner
        has_potential = self._buffers.potential != 0
        first_potentials = inner.potentials.copy()
        inner.step()
        rewards = inner.rewards.copy()
        channels = inner.channel_rewards.copy()
        outcomes = inner.outcomes.copy()
        successes = inner.successes
        truncated = inner.truncated
        final_observations = {row: inner.final_observations[row].copy() for row in np.flatnonzero(truncated)}

        # An episode may end, and the next one too, before the own seat moves again. Only the first of them counts.
        for _ in self._moves_of_others(inner.dones, self._rotates_seats):
            goes_on = outcomes == ONGOING
            rewards += inner.rewards * goes_on
            channels += inner.channel_rewards * goes_on[:, None]
            np.copyto(outcomes, inner.outcomes, where=goes_on)
            np.copyto(successes, inner.successes, where=goes_on)
            for row in np.flatnonzero(inner.truncated & goes_on):
                final_observations[row] = inner.final_observations[row].copy()

        if has_potential:  # undiscounted, the shaping of all these moves adds up to the change of the potential
            last_potentials = first_potentials + rewards - channels @ self._vec.reward_weights
            rewards -= (1 - self._discount) * last_potentials

        inner.rewards[:] = rewards
        inner.channel_rewards[:] = channels
        inner.outcomes[:] = outcomes
        self._vec.last_results[:, SUCCESSES] = successes
        for row, observation in final_observations.items():
            inner.final_observations[row] = observation
        self._clear_memory_of_done(slice(None))

    def _moves_of_others(self, is_new: BoolArray, rotates: bool) -> Iterator[None]:
        """Step the envs in which the own seat has nothing to decide, for as long as there are any. Yield each time.

        `is_new` marks the envs whose episodes have just begun.
        """
        inner = self.inner
        num_begun = np.zeros(self.num_envs, np.int64)  # episodes, since the own seat last moved
        openings = np.zeros(self.num_envs, np.int64)
        for _ in range(_MAX_MOVES_OF_OTHERS):
            if is_new.any():
                if rotates:
                    inner.set_own_seats((inner.own_seats + (is_new & (num_begun == 0))) % self.spec.players)
                # An opening that has outlasted its game is halved, or it might outlast them all.
                np.copyto(openings, self._opening_moves >> np.minimum(num_begun, _MAX_HALVINGS), where=is_new)
                num_begun += is_new

            is_opening = inner.episode_lengths < openings
            is_others = (inner.seats != inner.own_seats) & ~is_opening
            is_moving = is_opening | is_others
            if not is_moving.any():
                return
            if self._choose_for_others is None or is_opening.any():
                inner.choose_in_rows(is_moving, inner.sample_actions)
            if self._choose_for_others is not None and is_others.any():
                self._choose_for_others(is_others)
            inner.step_some(is_moving)
            is_new = inner.dones
            yield
        seat = inner.own_seats[np.argmax(is_moving)]
        raise GameError(
            f"Seat {seat} has not had a turn in {_MAX_MOVES_OF_OTHERS:,} moves. Each seat must get to play."
        )
