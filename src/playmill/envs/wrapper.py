"""`VecEnvWrapper`, the base of vector envs that step another in a way of their own."""

from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from playmill.envs.spaces.codecs import ObservationOrigin
from playmill.envs.vec_env import EpisodeResults, VecEnv
from playmill.utils.array_types import Float64Array


class VecEnvWrapper(VecEnv):
    """Shares the buffers of the `inner` vector env, and has an agent's memory of its own, for one seat."""

    def __init__(self, inner: VecEnv) -> None:
        super().__init__(inner.spec, inner.vec_buffers, inner.threads)
        self.inner = inner
        self.num_seats = 1
        self.workers = inner.workers

    def reset(self, seeds: NDArray[np.uint64]) -> None:
        self.inner.reset(seeds)
        self.mask_source = self.inner.mask_source
        self.agent_memory[:] = 0

    def close(self) -> None:
        self.inner.close()

    @property
    def channel_rewards(self) -> Float64Array:
        return self.inner.channel_rewards

    def take_totals(self, rows: slice = slice(None)) -> EpisodeResults:
        return self.inner.take_totals(rows)

    def set_observation_origin(self, origin: ObservationOrigin) -> None:
        self.inner.set_observation_origin(origin)

    def play_episodes(self, *_: Any, **__: Any) -> NoReturn:
        raise NotImplementedError("Evaluation plays the inner vector env.")

    def _fault_error(self) -> BaseException:
        return self.inner._fault_error()
