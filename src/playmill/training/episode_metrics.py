"""The statistics of training episodes: their mean results, and the length of the longest one."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from playmill.algorithms.rollouts import episode_ends
from playmill.backends.learner import Rollout
from playmill.envs.simulator import Simulator
from playmill.envs.vec_env import VecEnv
from playmill.nn.model import Model
from playmill.utils.distributed import ProcessGroup


def take_episode_metrics(
    envs: VecEnv, rows: slice, reward_weights: Mapping[str, float], group: ProcessGroup
) -> dict[str, float]:
    """Return means, in the game's own units, over the episodes that some rows have finished since the last call.

    They cover all ranks. If no episode has ended, there is only `episode/count`.
    """
    totals = envs.take_totals(rows)
    sums = {
        "episode/return": totals.channels[envs.spec.objective_channel],
        "episode/reward": sum(weight * totals.channels[name] for name, weight in reward_weights.items()),
        "episode/length": totals.lengths,
        "episode/success": totals.successes,
        **{f"reward/{name}": total for name, total in totals.channels.items()},
        **{f"metrics/{name}": total for name, total in totals.metrics.items()},
    }
    count = int(totals.episodes)
    means = {name: float(total / count) for name, total in sums.items() if count and not math.isnan(total)}
    return _merge_ranks(group.all_gather((count, means)))


def _merge_ranks(by_rank: Sequence[tuple[int, dict[str, float]]]) -> dict[str, float]:
    """Combine each rank's episode count and means. A mean may be missing on some ranks."""
    merged: dict[str, float] = {"episode/count": sum(count for count, _ in by_rank)}
    if len(by_rank) == 1:
        return merged | by_rank[0][1]
    for name in dict.fromkeys(name for _, means in by_rank for name in means):
        counts = [count for count, means in by_rank if name in means]
        values = [means[name] for _, means in by_rank if name in means]
        merged[name] = float(np.average(values, weights=counts))
    return merged


class LongestEpisode:
    """Updates `Model.longest_episode`, by which evaluation caps the episodes of a game that has no step limit.

    The length is rounded up by at most one rollout.
    """

    def __init__(self, model: Model, envs: VecEnv, group: ProcessGroup, has_step_limit: bool) -> None:
        self._model = model
        self._envs = envs
        self._group = group
        self._has_step_limit = has_step_limit
        self._lengths = np.zeros(envs.num_envs, np.int64)  # of the episodes in progress

    def before_reset(self) -> None:
        self._lengths[:] = 0

    def before_rollout(self) -> None:
        if isinstance(self._envs, Simulator):  # its count is also right after a demonstration start or a resume
            self._lengths[:] = self._envs.episode_lengths

    def after_rollout(self, rollout: Rollout) -> None:
        if self._has_step_limit or rollout.is_cut_short:
            return
        live = rollout.live.reshape(rollout.num_steps, -1)
        ended = episode_ends(rollout) & live
        has_ended = ended.any(axis=0)
        spec = self._envs.spec
        self._lengths += live.sum(axis=0) * spec.frame_skip * spec.players  # the other seats move too
        longest = self._group.all_gather_scalar(self._lengths[has_ended].max(initial=0)).max()
        self._model.longest_episode = max(self._model.longest_episode, int(longest))
        steps_since_end = ended[::-1].argmax(axis=0)
        self._lengths[has_ended] = steps_since_end[has_ended]
