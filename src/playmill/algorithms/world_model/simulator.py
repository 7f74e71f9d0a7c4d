"""A world model as a `Simulator`, whose state is the observation and its mask.

Imagined episodes start from real states. A step about which the ensemble disagrees truncates its episode, so that no
further step builds on it, and the critic values what might follow.
"""

from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from playmill.algorithms.world_model.ensemble import WorldModel, WorldModelSampler, uniforms
from playmill.algorithms.world_model.table import favor_recent
from playmill.backends.fused.kernels.arithmetic import Arithmetic
from playmill.envs.simulator import EnvIndices, Simulator
from playmill.envs.spec import EnvSpec
from playmill.envs.step_kernels import allocate_vec_buffers
from playmill.envs.vec_env import VecEnv
from playmill.kit.buffers import allocate_buffers
from playmill.kit.game import CUTOFF, FAILURE, ONGOING
from playmill.kit.record_types import as_numpy
from playmill.kit.rng import next_word
from playmill.utils.array_types import BoolArray, Float32Array

_SEARCH_STEPS = 4096
_SEARCH_DEPTH = 8


class _LearnedSpec(EnvSpec):
    """Describes the world model of an env. Its one reward is the weighted sum of the env's channels."""

    def __init__(self, real: EnvSpec) -> None:
        super().__init__(
            observation_layout=real.observation_layout,
            action_layout=real.action_layout,
            spaces=real.spaces,
            rewards={"reward": 1.0},
            objective_channel="reward",
            can_snapshot=True,
            declares_hidden_state=True,  # it knows nothing but the observation
            search_steps=_SEARCH_STEPS,
            search_depth=_SEARCH_DEPTH,
        )

    def num_envs_for_episodes(self, episodes: int, requested: int | None = None) -> int:
        return min(requested or episodes, episodes)


class LearnedVecEnv(Simulator):
    """Steps envs in a world model of the env `real`, which `set_model` gives."""

    def __init__(self, real: EnvSpec, num_envs: int, threads: int, arithmetic: Arithmetic = "float32") -> None:
        spec = _LearnedSpec(real)
        buffers = allocate_buffers(spec.observation_layout, spec.action_layout, num_envs, rewards=1)
        super().__init__(spec, allocate_vec_buffers(buffers, spec.observation_layout), threads)
        self._vec.has_masks = True
        self._arithmetic = arithmetic
        self._slots = as_numpy(spec.action_layout.slots)
        self._is_real_slot = self._slots["real_index"] >= 0

    def set_model(self, model: WorldModel, real_rows: Float32Array | None = None) -> None:
        """Step in this model from now on, and start episodes from the observations of these real steps.

        Without any, an episode that ends is not followed by another, and the env must be restored before it steps.
        """
        self._model = model
        self._real_rows = real_rows
        self._sampler = WorldModelSampler(model, self.threads, self._arithmetic)
        self._rows = np.zeros((len(self.live), model.layout.width), np.float32)

    def reset(self, seeds: NDArray[np.uint64] | None = None, indices: EnvIndices = slice(None)) -> None:
        if seeds is not None:
            self._seed(seeds, indices)
        if self._real_rows is None:
            return
        all_rngs = as_numpy(self._vec.episode_rngs)[: self.num_envs]
        rngs = all_rngs[indices]  # this may be a copy
        starts = favor_recent(len(self._real_rows), uniforms(rngs))
        all_rngs[indices] = rngs
        self.observations[indices] = self._real_rows[starts, self._model.layout.observation]
        self.masks[indices] = self._real_rows[starts, self._model.layout.mask]

    def _seed(self, seeds: NDArray[np.uint64], indices: EnvIndices) -> None:
        rngs: Any = as_numpy(self._vec.episode_rngs)[: self.num_envs]
        rngs.view(np.uint64)[indices] = seeds
        agent_words = as_numpy(self.agent_rngs).view(np.uint64)[: self.num_envs]
        agent_words[indices] = next_word(rngs[indices].copy())

    def step_async(self, part: int) -> None:
        layout = self._model.layout
        rngs = self._vec.episode_rngs
        rows = self._rows[: self.num_envs]
        rows[:, layout.observation] = self.observations
        rows[:, layout.action] = np.where(self._is_real_slot, self.real_actions, self.actions)
        disagreement = self._sampler.sample_steps(rows, rngs)

        is_trusted = disagreement <= self._model.max_disagreement
        self.outcomes[:] = np.where(rows[:, layout.terminated], FAILURE, np.where(is_trusted, ONGOING, CUTOFF))
        self.rewards[:] = rows[:, layout.reward]
        self.channel_rewards[:, 0] = self.rewards
        self.final_observations[:] = rows[:, layout.next_observation]

        rows[:, layout.observation] = rows[:, layout.next_observation]
        self.observations[:] = rows[:, layout.observation]
        self._sampler.predict_masks(rows, rngs)
        self._write_masks(rows[:, layout.mask] != 0)
        self.reset(indices=self.dones)

    def _write_masks(self, masks: BoolArray) -> None:
        """Write the predicted masks. Where one leaves a choice without options, that choice keeps those it had."""
        has_option = np.logical_or.reduceat(masks, self._slots["start"], axis=1) | self._is_real_slot
        np.copyto(self.masks, masks, where=np.repeat(has_option, self._slots["width"], axis=1))

    # Snapshots

    def state_arrays(self) -> dict[str, NDArray[Any]]:
        return {
            "observations": self._buffers.observations,
            "masks": self._buffers.masks,
            "seeders": as_numpy(self._vec.episode_rngs).view(np.uint64, np.ndarray),
            "players": as_numpy(self.agent_rngs).view(np.uint64, np.ndarray),
        }

    def copy_env(self, source: VecEnv, row: int) -> None:
        self.observations[:] = source.observations[row]
        self.masks[:] = source.masks[row]

    def resample_hidden(self, seeds: NDArray[np.uint64]) -> None:
        self._seed(seeds, slice(None))

    def _unsupported(self, *_: Any, **__: Any) -> NoReturn:
        raise NotImplementedError("Imagined episodes are neither stored nor reported. Results come from the real env.")

    take_totals = play_episodes = restore_untrusted = set_states = _unsupported


def make_learned_simulator(real: EnvSpec, model: WorldModel, num_envs: int, threads: int) -> LearnedVecEnv:
    """Return envs in a world model, which start no episodes by themselves."""
    envs = LearnedVecEnv(real, num_envs, threads)
    envs.set_model(model)
    return envs
