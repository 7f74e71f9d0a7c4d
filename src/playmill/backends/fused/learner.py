"""`FusedLearner`: the `Learner` that collects and updates with the fused kernels."""

import math

import numpy as np

from playmill.backends.auxiliary import AuxiliaryTasks
from playmill.backends.collector import collect_stepwise
from playmill.backends.fused.adam import Adam
from playmill.backends.fused.distillation import distillation_address
from playmill.backends.fused.head_losses import FIRST_AUXILIARY_SUM, head_losses_address
from playmill.backends.fused.kernels.arithmetic import Arithmetic
from playmill.backends.fused.kernels.matmul import BlockShape
from playmill.backends.fused.loss_arguments import allocate_loss
from playmill.backends.fused.memory_trace import NO_ROW, allocate_trace, memory_after, memory_before
from playmill.backends.fused.minibatch import MinibatchArguments, max_chunks, minibatch_kernel
from playmill.backends.fused.network import FusedNetwork
from playmill.backends.fused.precompile import compile_all_ops
from playmill.backends.fused.rollout import RolloutArguments, act_kernel, rollout_kernel
from playmill.backends.learner import AdamState, Losses, Objective, Optimizer, Rollout
from playmill.backends.muon import hidden_matrices
from playmill.backends.quantiles import ReturnSampler
from playmill.backends.rollout_noise import NoiseSampler
from playmill.backends.sampler import ActionSampler, allocate_sampler_state
from playmill.envs.vec_env import VecEnv
from playmill.jit import cache
from playmill.jit.jobs import Job
from playmill.jit.memory import aligned_zeros
from playmill.nn.graph import BOTH, POLICY
from playmill.nn.model import Model
from playmill.nn.simd_math import round_up
from playmill.nn.weights import Weights
from playmill.utils.array_types import Float32Array, Float64Array, Int64Array
from playmill.utils.distributed import SINGLE_PROCESS, ProcessGroup

_CACHE_LINE_WORDS = 8  # of 64 bits. Rows that threads write to are padded to this, so that they share no line.
_MAX_CRITIC_FLOATS = 2**20  # of the observations and memory that are copied out of the rollout at once


class FusedLearner:
    """Trains any built-in architecture on the CPU. See `Learner` for the methods.

    Args:
        model: The network, whose weights are copied.
        envs: The envs to collect from.
        rollout: The buffer to collect into.
        memory_span: The most steps in a sequence of a minibatch, if fewer than in a rollout.
        block: The matrix product's block shape, if not this CPU's own.
        arithmetic: The precision of the large hidden layers' products.
        optimizer: The optimiser of the hidden layers' weight matrices.
        group: The ranks. With several, use `DataParallelFusedLearner`.
    """

    def __init__(
        self,
        model: Model,
        envs: VecEnv,
        rollout: Rollout,
        memory_span: int | None = None,
        block: BlockShape | None = None,
        arithmetic: Arithmetic = "float32",
        optimizer: Optimizer = "adam",
        group: ProcessGroup = SINGLE_PROCESS,
    ) -> None:
        self._model = model
        self._envs = envs
        self._rollout = rollout
        self._group = group
        span = min(memory_span or rollout.num_steps, rollout.num_steps) if model.memory_parts.state else 1
        num_compiled = cache.num_compiled()
        self._network = FusedNetwork(model, envs.threads, block, arithmetic, training_span=span)
        # An MLP compiles only its own few ops, which halves the wait before a user's very first run.
        if cache.num_compiled() > num_compiled and not model.architecture.is_mlp:
            compile_all_ops(self._network.plan.block, arithmetic)
        self.device_description = f"cpu, in {arithmetic}" if self._network.plan.uses_16_bits else ""

        envs.resize_agent_memory(model.memory_size)
        self._trace = allocate_trace(model, rollout)
        self._noise_sampler = NoiseSampler(rollout, model.architecture.quantiles, group)
        self._return_sampler = ReturnSampler(rollout)
        self._prepare_collecting()
        self._prepare_updating(optimizer)

    # Collecting

    def _prepare_collecting(self) -> None:
        model = self._model
        envs = self._envs
        program = self._network.program
        # This is a view of the parameters, so the sampler follows every update.
        log_std = program.parameters[self._network.log_std_start :][: model.action.num_reals]
        if envs.steps_in_kernels:
            sampler_state = allocate_sampler_state(envs, log_std, model.action_scale, greedy=False)
        else:
            self._sampler = ActionSampler(envs, log_std, model.action_scale, greedy=False)
            sampler_state = self._sampler.state
        arguments = RolloutArguments(
            program=program,
            sampler=sampler_state,
            trace=self._trace,
            agent_memory=envs.agent_memory,
            # Dropout in the layers that only the critic uses would add noise to the advantages, and nothing else.
            noise_heads=POLICY if model.architecture.dropout else 0,
            quantile_indices=self._return_sampler.quantile_indices,
            quantile_offsets=self._return_sampler.offsets,
            tile_size=program.tile_size,
            policy=np.zeros((envs.num_envs, model.action.width), np.float32),
        )
        self._collect_job = Job(rollout_kernel if envs.steps_in_kernels else act_kernel, arguments, envs.threads)

    def collect(self) -> None:
        envs = self._envs
        architecture = self._model.architecture
        if architecture.dropout or architecture.quantiles:
            noise = self._noise_sampler.sample(self._adam.step_count)
            self._trace.noise_seeds[:] = noise.seeds
            self._return_sampler.start_rollout(noise)
        self._trace.first_memory[:] = envs.agent_memory[: envs.num_envs]
        self._collect_job.arguments.agent_memory = envs.agent_memory

        if envs.steps_in_kernels:
            envs.run(self._collect_job)
        else:
            collect_stepwise(envs, self._rollout, self._sampler, self._predict_envs)

    def _predict_envs(self, env_rows: slice, rows: slice) -> tuple[Float32Array, Float32Array]:
        """Return the policy's outputs and the values for some envs, whose step fills `rows` of the rollout."""
        job = self._collect_job.arguments
        count = env_rows.stop - env_rows.start
        job.first_env = env_rows.start
        job.last_env = env_rows.stop
        job.first_row = rows.start - env_rows.start
        job.tile_size = self._network.splitter.sequences_per_tile(count)
        self._collect_job.run(math.ceil(count / job.tile_size))
        if job.agent_memory.size:
            self._envs.write_agent_memory(env_rows, job.agent_memory[env_rows])
        return job.policy[env_rows], self._rollout.values[rows]

    # Values for the advantages

    def rollout_values(self) -> Float32Array:
        program = self._network.program
        num_rows = len(self._rollout.live)
        batch_size = max(_MAX_CRITIC_FLOATS // (program.observation_size + program.memory_size), self._envs.num_envs)
        batches = []
        for start in range(0, num_rows, batch_size):
            rows = np.arange(start, min(start + batch_size, num_rows))
            memory = memory_before(self._trace, program, rows) if program.memory_size else None
            observations = self._rollout.observations[start : start + batch_size]
            batches.append(self._run_critic(observations, memory))
            self._return_sampler.record(rows, batches[-1])
        return np.asarray(np.concatenate(batches).mean(axis=1))

    def next_state_values(self, observations: Float32Array, rows: Int64Array) -> Float32Array:
        program = self._network.program
        values = self._run_critic(
            observations, memory_after(self._trace, program, rows) if program.memory_size else None
        )
        if values.shape[1] == 1:
            return values[:, 0]
        self._return_sampler.record_next(rows, values)
        return np.asarray(values.mean(axis=1))

    def _run_critic(self, observations: Float32Array, memory: Float32Array | None) -> Float32Array:
        """Return the critic's output without noise, (rows, 1 or quantiles)."""
        # For a network that is told the time left, the step limit is a true end, after which the value is zero.
        time_limit = self._model.architecture.time_limit
        is_over = memory[:, 0] >= time_limit if time_limit and memory is not None else slice(0)
        values = self._network.value_outputs(observations, memory)
        values[is_over] = 0
        return values

    # Updating

    def _prepare_updating(self, optimizer: Optimizer) -> None:
        model = self._model
        threads = self._envs.threads
        program = self._network.program
        loss = allocate_loss(program, model, self._network.log_std_start, self._rollout)
        if not model.architecture.is_mlp:
            loss.head_losses = head_losses_address(loss)
        if self._rollout.target_probs.size:
            loss.distillation = distillation_address(loss)
        num_chunks = max_chunks(threads, model.num_parameters)
        num_sums = FIRST_AUXILIARY_SUM + len(model.fields.auxiliary_heads)
        self._minibatch = MinibatchArguments(
            program=program,
            trace=self._trace,
            loss=loss,
            noise_heads=BOTH if model.architecture.dropout else 0,
            rows=np.zeros((0, 0), np.int64),
            tile_rows=aligned_zeros((threads, round_up(program.tile_size, _CACHE_LINE_WORDS)), np.int64),
            grads=aligned_zeros((num_chunks, len(program.parameters)), np.float32),
            loss_sums=aligned_zeros((num_chunks, round_up(num_sums, _CACHE_LINE_WORDS)), np.float64),
        )
        self._objective: Objective | None = None
        self._auxiliary: AuxiliaryTasks | None = None
        self._minibatch_job = Job(minibatch_kernel, self._minibatch, threads)
        muon_names = hidden_matrices(model.graph) if optimizer == "muon" else []
        self._adam = Adam(self._network, self._minibatch.grads, threads, muon_names)
        self._grads = self._minibatch.grads[0]  # where Adam puts the sum over the chunks

    def prepare_update(self, gamma: float, gae_lambda: float) -> None:
        """Make the targets of the optional heads. The kernels read all else straight from the rollout."""
        loss = self._minibatch.loss
        if loss.values.width > 1:
            loss.value_targets = self._return_sampler.sample(gamma, gae_lambda).astype(np.float32)
        if loss.auxiliary.width:
            self._auxiliary = AuxiliaryTasks(self._model.fields.auxiliary_heads, self._rollout)
            self._logged_sums = np.zeros((2, len(self._auxiliary.heads)))  # of losses, and of known targets
            loss.auxiliary_targets = self._auxiliary.targets

    def backward(self, rows: Int64Array, objective: Objective) -> tuple[Losses, float]:
        minibatch = self._minibatch
        valid_rows = rows
        if rows.ndim == 1:
            minibatch.rows = rows[None]
        else:
            is_valid = (rows >= 0) & self._rollout.live[rows]
            minibatch.rows = np.ascontiguousarray(np.where(is_valid, rows, NO_ROW))
            valid_rows = rows[is_valid]
        minibatch.has_gaps = len(valid_rows) < rows.size
        minibatch.loss.minibatch_size = len(valid_rows)
        if objective != self._objective:
            self._set_objective(objective)
        if self._auxiliary:
            num_known = self._auxiliary.count_known(valid_rows)
            minibatch.loss.auxiliary_weights[:] = objective.aux_coef * self._auxiliary_weights(
                len(valid_rows), num_known
            )

        num_steps, num_sequences = minibatch.rows.shape
        minibatch.sequences_per_tile = self._network.splitter.sequences_per_tile(num_sequences, num_steps)
        num_chunks = min(len(minibatch.grads), math.ceil(num_sequences / minibatch.sequences_per_tile))
        minibatch.num_chunks = num_chunks
        self._minibatch_job.run(num_chunks)  # forward, loss and backward, on all threads

        sums = minibatch.loss_sums[:num_chunks].sum(axis=0)
        if self._auxiliary:
            if self._auxiliary.is_logging:
                self._logged_sums += [sums[FIRST_AUXILIARY_SUM:][: len(num_known)], num_known]
            self._auxiliary.rows_trained_on += len(valid_rows)
        losses = sums[: len(Losses._fields)] / len(valid_rows)
        grad_norm = self._adam.sum_grads(num_chunks)
        return Losses(*losses.tolist()), grad_norm

    def _auxiliary_weights(self, num_samples: int, num_known: Int64Array) -> Float64Array:
        """Return the weight of one sample in each auxiliary head's mean loss."""
        return 1 / np.maximum(num_known, 1)

    def _set_objective(self, objective: Objective) -> None:
        """Copy the coefficients to where the kernel reads them. They stay the same for a whole update."""
        loss = self._minibatch.loss
        loss.clip_coef = objective.clip_coef
        loss.clip_coef_vf = math.inf if objective.clip_coef_vf is None else objective.clip_coef_vf
        loss.vf_coef = objective.vf_coef
        loss.ent_coef = objective.ent_coef
        loss.barrier_coef = objective.barrier_coef
        loss.distillation_coef = objective.distillation_coef
        loss.is_imitation = objective.is_imitation
        self._objective = objective

    def step(self, learning_rate: float, max_grad_norm: float, weight_decay: float) -> None:
        self._adam.step(learning_rate, max_grad_norm, weight_decay)
        self._network.refresh_weight_copies()

    def finish_update(self, updates_before: int) -> None:
        """Do nothing, since no built-in op has running statistics."""

    def metrics(self) -> dict[str, float]:
        if self._auxiliary is None:
            return {}
        loss_sums, counts = self._logged_sums.tolist()
        return self._auxiliary.metrics(loss_sums, counts, self._group)

    def weights(self) -> Weights:
        return self._network.read_flat(self._network.program.parameters)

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
