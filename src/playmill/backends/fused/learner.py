"""`FusedLearner`: the `Learner` that collects and updates with the fused kernels."""

import math

import numpy as np

from playmill.backends.collector import collect_stepwise
from playmill.backends.fused.adam import Adam
from playmill.backends.fused.arithmetic import Arithmetic
from playmill.backends.fused.loss import allocate_loss
from playmill.backends.fused.matmul import BlockShape
from playmill.backends.fused.minibatch import MinibatchArguments, max_chunks, minibatch_kernel
from playmill.backends.fused.network import FusedMLP
from playmill.backends.fused.rollout import RolloutArguments, rollout_kernel
from playmill.backends.learner import AdamState, Losses, Objective, Rollout
from playmill.backends.sampler import ActionSampler, allocate_sampler_state
from playmill.envs.step_kernels import num_tiles
from playmill.envs.vec_env import VecEnv
from playmill.jit.jobs import Job
from playmill.jit.memory import aligned_zeros
from playmill.nn.architecture import LOG_STD, VALUE, Weights
from playmill.nn.model import Model
from playmill.utils.array_types import Float32Array, Int64Array

_LOSS_SUMS_WIDTH = 8  # float64s in a cache line, so that no two threads write to the same one


class FusedLearner:
    """Trains an MLP on the CPU. See `Learner` for the methods, and `FusedMLP` for `block` and `arithmetic`."""

    def __init__(
        self,
        model: Model,
        envs: VecEnv,
        rollout: Rollout,
        block: BlockShape | None = None,
        arithmetic: Arithmetic = "float32",
    ) -> None:
        threads = envs.threads
        self._envs = envs
        self._rollout = rollout
        self._network = FusedMLP(model, threads, block, arithmetic, trainable=True)
        net = self._network.packed
        self.device_description = f"cpu, in {arithmetic}" if net.matmul_16_bit else ""

        # For collecting. `log_std` is a view of the parameters, so the sampler follows every update.
        log_std = self._network.named_views(net.parameters)[LOG_STD]
        if envs.steps_in_kernels:
            sampler_state = allocate_sampler_state(envs, log_std, model.action_scale, greedy=False)
            arguments = RolloutArguments(net=net, sampler=sampler_state, rollout=rollout)
            self._rollout_job = Job(rollout_kernel, arguments, threads)
        else:
            self._sampler = ActionSampler(envs, log_std, model.action_scale, greedy=False)

        # For updating.
        self._minibatch = MinibatchArguments(
            loss=allocate_loss(net, rollout, model.action.slots, threads),
            rows=np.zeros(0, np.int64),
            grads=aligned_zeros((max_chunks(threads), len(net.parameters)), np.float32),
            loss_sums=aligned_zeros((max_chunks(threads), _LOSS_SUMS_WIDTH), np.float64),
        )
        self._objective: Objective | None = None
        self._minibatch_job = Job(minibatch_kernel, self._minibatch, threads)
        self._adam = Adam(net, self._minibatch.grads, threads)
        self._grads = self._minibatch.grads[0]  # where Adam puts the sum over the chunks

    def collect(self) -> None:
        if self._envs.steps_in_kernels:
            self._envs.run(self._rollout_job)
        else:
            collect_stepwise(self._envs, self._rollout, self._sampler, self._predict_envs)

    def _predict_envs(self, env_rows: slice, rollout_rows: slice) -> tuple[Float32Array, Float32Array]:
        return self._network.predict(self._envs.observations[env_rows])

    def rollout_values(self) -> Float32Array:
        _, values = self._network.predict(self._rollout.observations, VALUE)
        return values

    def next_state_values(self, observations: Float32Array, rows: Int64Array) -> Float32Array:
        _, values = self._network.predict(observations, VALUE)
        return values

    def prepare_update(self, gamma: float, gae_lambda: float) -> None:
        """Do nothing, since the kernels read the advantages and returns straight from the rollout."""

    def backward(self, rows: Int64Array, objective: Objective) -> tuple[Losses, float]:
        minibatch = self._minibatch
        num_chunks = min(len(minibatch.grads), num_tiles(len(rows)))
        minibatch.rows = rows
        minibatch.num_chunks = num_chunks
        minibatch.loss.minibatch_size = len(rows)
        if objective != self._objective:
            self._set_objective(objective)

        self._minibatch_job.run(num_chunks)  # forward, loss and backward, on all threads
        losses = minibatch.loss_sums[:num_chunks, : len(Losses._fields)].sum(axis=0) / len(rows)
        grad_norm = self._adam.sum_grads(num_chunks)
        return Losses(*losses.tolist()), grad_norm

    def _set_objective(self, objective: Objective) -> None:
        """Copy the coefficients to where the kernel reads them. They stay the same for a whole update."""
        loss = self._minibatch.loss
        loss.clip_coef = objective.clip_coef
        loss.clip_coef_vf = math.inf if objective.clip_coef_vf is None else objective.clip_coef_vf
        loss.vf_coef = objective.vf_coef
        loss.ent_coef = objective.ent_coef
        loss.is_imitation = objective.is_imitation
        self._objective = objective

    def step(self, learning_rate: float, max_grad_norm: float, weight_decay: float) -> None:
        self._adam.step(learning_rate, max_grad_norm, weight_decay)
        self._network.refresh_weight_copies()

    def finish_update(self, updates_before: int) -> None:
        """Do nothing, since an MLP has no running statistics."""

    def metrics(self) -> dict[str, float]:
        return {}

    def weights(self) -> Weights:
        return self._network.read_flat(self._network.packed.parameters)

    def set_weights(self, weights: Weights) -> None:
        self._network.set_weights(weights)

    def gradients(self) -> Weights:
        return self._network.read_flat(self._grads)

    def adam_state(self) -> AdamState:
        return AdamState(
            step_count=self._adam.step_count,
            exp_avg=self._network.read_flat(self._adam.exp_avg),
            exp_avg_sq=self._network.read_flat(self._adam.exp_avg_sq),
        )

    def set_adam_state(self, state: AdamState) -> None:
        self._adam.step_count = state.step_count
        self._network.write_flat(self._adam.exp_avg, state.exp_avg)
        self._network.write_flat(self._adam.exp_avg_sq, state.exp_avg_sq)
