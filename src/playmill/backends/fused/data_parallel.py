"""`DataParallelFusedLearner`, which averages the fused learner's gradients over the ranks of a process group."""

import numpy as np

from playmill.backends.fused.arithmetic import Arithmetic
from playmill.backends.fused.learner import FusedLearner
from playmill.backends.learner import Losses, Objective, Rollout
from playmill.envs.vec_env import VecEnv
from playmill.nn.model import Model
from playmill.utils.array_types import Int64Array
from playmill.utils.distributed import ProcessGroup


class DataParallelFusedLearner(FusedLearner):
    """One rank's learner. Its gradient, losses and gradient norm are those of all ranks' minibatches together."""

    def __init__(
        self, model: Model, envs: VecEnv, rollout: Rollout, arithmetic: Arithmetic, group: ProcessGroup
    ) -> None:
        super().__init__(model, envs, rollout, arithmetic=arithmetic)
        self._group = group
        # The padding depends on the CPU, so ranks exchange only the entries at these indices.
        indices = self._network.named_views(np.arange(len(self._grads)))
        self._unpadded_indices = np.concatenate([view.T.ravel() for view in indices.values()])

    def backward(self, rows: Int64Array, objective: Objective) -> tuple[Losses, float]:
        """Compute this rank's gradient, and then average over the ranks, weighting each by its number of samples."""
        local_losses, _ = super().backward(rows, objective)
        indices = self._unpadded_indices

        # One all-reduce carries the gradient, the losses and the number of samples.
        message = np.concatenate([self._grads[indices], np.array(local_losses), [1]], dtype=np.float32)
        message *= np.float32(len(rows))
        self._group.all_reduce(message)
        message /= message[-1]

        self._grads[indices] = message[: len(indices)]
        losses = message[len(indices) : -1]
        grad_norm = self._adam.sum_grads(1)
        return Losses(*losses.tolist()), grad_norm
