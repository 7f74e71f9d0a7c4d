"""The fused learner."""

import functools
import math
from collections.abc import Callable

import numpy as np

from playmill.backends.collector import collect_stepwise
from playmill.backends.fused.adam import Adam
from playmill.backends.fused.arithmetic import Arithmetic
from playmill.backends.fused.collect import Collection, collect_kernel
from playmill.backends.fused.loss import NOTES, SLOT_NOTES, SUM_COLUMNS, Minibatch, gradient_kernel
from playmill.backends.fused.matmul import BlockShape
from playmill.backends.fused.network import FusedMLP
from playmill.backends.learner import AdamState, Losses, Objective, Rollout
from playmill.backends.sampler import ActionSampler, prepare_sampling
from playmill.envs.step_kernels import num_tiles
from playmill.envs.vec_env import VecEnv
from playmill.jit.jobs import Job
from playmill.jit.memory import aligned_zeros
from playmill.nn.architecture import LOG_STD, VALUE, Weights
from playmill.nn.model import Model
from playmill.utils.array_types import Float32Array, Int64Array
from playmill.utils.distributed import SINGLE_PROCESS, ProcessGroup

# More chunks even out a slow thread's share, but each is another gradient to sum.
_CHUNKS_PER_THREAD = 4


def max_chunks(threads: int) -> int:
    return 1 if threads == 1 else threads * _CHUNKS_PER_THREAD


class FusedLearner:
    """See `Learner` for what each method does."""

    def __init__(
        self,
        model: Model,
        envs: VecEnv,
        rollout: Rollout,
        shape: BlockShape | None = None,
        group: ProcessGroup = SINGLE_PROCESS,
        arithmetic: Arithmetic = "float32",
    ) -> None:
        threads, chunks = envs.threads, max_chunks(envs.threads)
        self._network = FusedMLP(model, threads, shape, arithmetic, learns=True)
        net = self._network.net
        self.device_description = f"cpu, in {arithmetic}" if net.paired_matmul else ""
        log_std = self._network.views(net.parameters)[LOG_STD]
        self.collect: Callable[[], None]
        if envs.steps_in_kernels:
            sampling = prepare_sampling(envs, log_std, model.action_scale, greedy=False)
            collection = Collection(net=net, sampling=sampling, rollout=rollout)
            self.collect = functools.partial(envs.run, Job(collect_kernel, collection, threads))
        else:
            sampler = ActionSampler(envs, log_std, model.action_scale, greedy=False)
            network = self._network  # through `self`, a cycle would keep the rollout in memory after the run
            self.collect = functools.partial(
                collect_stepwise,
                envs,
                rollout,
                sampler,
                lambda own, _: network.predict(envs.observations[own]),
            )
        self._minibatch = Minibatch(
            net=net,
            rollout=rollout,
            slots=model.action.slots,
            rows=np.zeros(0, np.int64),
            gradients=aligned_zeros((chunks, len(net.parameters)), np.float32),
            sums=aligned_zeros((chunks, SUM_COLUMNS), np.float64),
            notes=aligned_zeros((threads, NOTES + len(model.action.slots) * SLOT_NOTES), np.float32),
        )
        self._backward = Job(gradient_kernel, self._minibatch, threads)
        self._adam = Adam(net, self._minibatch.gradients, threads)
        self._group = group
        if group.world_size > 1:  # the padding depends on the CPU, so only the parameters travel
            places = self._network.views(np.arange(len(net.parameters)))  # type: ignore[arg-type]
            self._places = np.concatenate([each.T.ravel() for each in places.values()]).astype(np.int64)

    def rollout_values(self) -> Float32Array:
        return self._network.predict(self._minibatch.rollout.observations, VALUE)[1]

    def next_state_values(self, observations: Float32Array, rows: Int64Array) -> Float32Array:
        return self._network.predict(observations, VALUE)[1]

    def prepare_update(self, gamma: float, gae_lambda: float) -> None:
        """It reads the rollout as it is."""

    def metrics(self) -> dict[str, float]:
        return {}

    def backward(self, rows: Int64Array, objective: Objective) -> tuple[Losses, float]:
        job = self._minibatch
        job.rows, job.is_imitation = rows, objective.is_imitation
        job.chunks = min(len(job.gradients), num_tiles(len(rows)))
        job.clip_coef, job.vf_coef, job.ent_coef = objective.clip_coef, objective.vf_coef, objective.ent_coef
        job.clip_coef_vf = math.inf if objective.clip_coef_vf is None else objective.clip_coef_vf
        self._backward.run(job.chunks)
        means = job.sums[: job.chunks, : len(Losses._fields)].sum(axis=0) / len(rows)
        norm = self._adam.gather(job.chunks)
        if self._group.world_size > 1:
            means, norm = self._average(means, len(rows)), self._adam.gather(1)
        return Losses(*means.tolist()), norm

    def _average(self, means: Float32Array, count: int) -> Float32Array:
        """The gradient, in place, and the losses over the team, weighted by the ranks' samples. One message does it."""
        gradient, size = self._minibatch.gradients[0], len(self._places)
        message = np.concatenate([gradient[self._places], means, [1]], dtype=np.float32) * np.float32(count)
        self._group.all_reduce(message)
        message /= message[-1]
        gradient[self._places] = message[:size]
        return message[size:-1]

    def step(self, learning_rate: float, max_grad_norm: float, weight_decay: float) -> None:
        self._adam.step(learning_rate, max_grad_norm, weight_decay)
        self._network.refresh_copies()

    def finish_update(self, updates_before: int) -> None:
        """A perceptron has only its weights."""

    def weights(self) -> Weights:
        return self._network.read(self._network.net.parameters)

    def set_weights(self, weights: Weights) -> None:
        self._network.set_weights(weights)

    def gradients(self) -> Weights:
        return self._network.read(self._minibatch.gradients[0])

    def adam_state(self) -> AdamState:
        state = self._adam.state
        return AdamState(self._adam.step_count, self._network.read(state.means), self._network.read(state.squares))

    def set_adam_state(self, state: AdamState) -> None:
        self._adam.step_count = state.step_count
        self._network.write(state.exp_avg, self._adam.state.means)
        self._network.write(state.exp_avg_sq, self._adam.state.squares)
