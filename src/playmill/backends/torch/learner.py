"""The torch learner."""

import contextlib
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from playmill.backends.collector import collect_stepwise
from playmill.backends.learner import (
    ADAM_BETAS,
    ADAM_EPSILON,
    AdamState,
    Losses,
    Objective,
    Rollout,
    TorchOptions,
)
from playmill.backends.sampler import ActionSampler
from playmill.backends.torch.devices import Ferry, deterministic_kernels, pick_device, uses_bfloat16
from playmill.backends.torch.layers import TICKETS
from playmill.backends.torch.loss import Samples, judge_actions, ppo_losses, prediction_losses
from playmill.backends.torch.module_checks import find_training_behaviour
from playmill.backends.torch.network import Inputs, Network
from playmill.backends.torch.rollout_storage import Store
from playmill.backends.torch.targets import constant_loss, prediction_targets, sampled_returns
from playmill.backends.torch.threads import limit_spinning
from playmill.envs.vec_env import VecEnv
from playmill.nn.architecture import LOG_STD, VALUE, Weights
from playmill.nn.model import Model
from playmill.utils.array_types import Float32Array, Int64Array
from playmill.utils.distributed import SINGLE_PROCESS, ProcessGroup

_MIN_ROWS_AT_ONCE = 256


class TorchLearner:
    """See `Learner` for what each method does."""

    def __init__(
        self,
        model: Model,
        envs: VecEnv,
        rollout: Rollout,
        options: TorchOptions | None = None,
        group: ProcessGroup = SINGLE_PROCESS,
    ) -> None:
        limit_spinning(envs.threads)
        torch.set_num_threads(envs.threads)
        self._model, self._envs, self._rollout, self._group = model, envs, rollout, group
        self._options = options = options or TorchOptions()
        device = pick_device(options.device)
        group.set_device(device)
        self._ferry = Ferry(device)
        self._network, self._store = Network.of(model).to(device), Store(model, rollout, self._ferry)
        if model.architecture.is_custom:
            with deterministic_kernels():
                behaviour = find_training_behaviour(model, self._network)
            for own_module in self._network.own_modules:
                own_module.allow_training(behaviour)
        self._rows_at_once = 0  # in the last forward pass of an update
        self._sampler = ActionSampler(envs, model.weights[LOG_STD].copy(), model.action_scale, greedy=False)
        # Sorted, because the order decides how the gradient's norm rounds, and a resumed run must round alike.
        self._tensors = {name: each for name, each in sorted(self._network.named_parameters()) if each.requires_grad}
        groups = [[each for each in self._tensors.values() if (each.ndim > 1) == decays] for decays in (True, False)]
        self._adam = torch.optim.AdamW(
            [{"params": group} for group in groups], betas=ADAM_BETAS, eps=ADAM_EPSILON, weight_decay=0.0, fused=True
        )
        zeros = {name: np.zeros(tensor.shape, np.float32) for name, tensor in self._tensors.items()}
        self.set_adam_state(AdamState(0, zeros, zeros))
        self._in_bfloat16 = uses_bfloat16(options.precision, device, model.num_parameters)
        self.device_description = f"{device}, in {'bfloat16' if self._in_bfloat16 else 'float32'}"
        self._wobbles, self._last_wobbles = np.zeros((2, len(rollout.live)), np.float32)
        ends = (
            group.all_gather_scalar(rollout.num_envs).cumsum().tolist()
        )  # a game's luck must not depend on the number of ranks
        self._all_rows = (rollout.num_steps, ends[-1])
        self._own_rows = np.s_[:, ends[group.rank] - rollout.num_envs : ends[group.rank]]
        self._deal()
        envs.resize_agent_memory(model.memory_size)

    def _precision(self) -> contextlib.AbstractContextManager[object]:
        return torch.autocast(self._ferry.device.type, torch.bfloat16, enabled=self._in_bfloat16)

    def _deal(self) -> None:
        """The luck of one rollout: for each row, what dropout takes, which quantile is drawn, and a coin."""
        rng, shape, own = np.random.default_rng([self._steps, 0]), self._all_rows, self._own_rows
        self._store.tickets = self._ferry.carry(rng.integers(TICKETS, size=shape)[own].ravel())
        self._draws = rng.integers(self._model.architecture.quantiles or 1, size=shape)[own].ravel()
        self._coins = rng.random(shape)[own].ravel()

    @deterministic_kernels()
    def collect(self) -> None:
        self._deal()
        self._network.scale.refresh()
        self._sampler.state.log_std[:] = _to_numpy(self._network.log_std)
        with torch.no_grad(), self._precision():
            collect_stepwise(self._envs, self._rollout, self._sampler, self._predict_by_part)

    def _predict_by_part(self, own: slice, rows: slice) -> tuple[Float32Array, Float32Array]:
        """PyTorch rounds a row differently in batches of different sizes, and workers must not change the result."""
        split, count = self._envs.split_index, self._envs.num_envs
        if not split or own.stop - own.start < count:
            return self._predict(own, rows)
        halves = (
            self._predict(slice(a, b), slice(rows.start + a, rows.start + b)) for a, b in ((0, split), (split, count))
        )
        outputs, values = zip(*halves, strict=True)
        return np.concatenate(outputs), np.concatenate(values)

    def _predict(self, own: slice, rows: slice) -> tuple[Float32Array, Float32Array]:
        envs, network = self._envs, self._network
        inputs = network.unpack(self._ferry.carry(envs.observations[own]), self._ferry.carry(envs.agent_memory[own]))
        outputs = network(inputs._replace(tickets=self._store.tickets[rows]), steady_values=True)
        self._store.note_step(rows, inputs, outputs.state)
        if envs.agent_memory.size:
            envs.write_agent_memory(own, _to_numpy(network.pack(inputs, outputs.state)))
        return _to_numpy(outputs.policy), self._mean(_to_numpy(outputs.values), rows, self._wobbles)

    def _mean(self, quantiles: Float32Array, rows: slice | Int64Array, wobbles: Float32Array) -> Float32Array:
        values: Float32Array = quantiles.mean(axis=1)
        wobbles[rows] = quantiles[np.arange(len(values)), self._draws[rows]] - values
        return values

    def rollout_values(self) -> Float32Array:
        rows = np.arange(len(self._rollout.live))
        quantiles = self._quantiles(rows, lambda part: self._store.inputs(self._ferry.carry(rows[part])))
        return self._mean(quantiles, rows, self._wobbles)

    def next_state_values(self, observations: Float32Array, rows: Int64Array) -> Float32Array:
        carry = self._ferry.carry
        quantiles = self._quantiles(
            rows, lambda part: self._store.following(carry(rows[part]), carry(observations[part]))
        )
        return self._mean(quantiles, rows, self._last_wobbles)

    @deterministic_kernels()
    def _quantiles(self, rows: Int64Array, inputs_of: Callable[[slice], Inputs]) -> Float32Array:
        """A network that sees the clock knows that nothing follows the limit."""
        self._network.scale.refresh()
        size, limit, parts = max(self._rollout.num_envs, _MIN_ROWS_AT_ONCE), self._model.architecture.time_limit, []
        with torch.no_grad(), self._precision():
            for first in range(0, len(rows), size):
                inputs = inputs_of(slice(first, first + size))._replace(tickets=None)
                parts.append(self._network(inputs, VALUE).values * (inputs.ages[:, None] < (limit or torch.inf)))
        return _to_numpy(torch.cat(parts))

    def prepare_update(self, gamma: float, gae_lambda: float) -> None:
        rollout, predictions, targets = self._rollout, self._model.fields.auxiliary_heads, self._rollout.returns
        if self._model.architecture.quantiles > 1:
            follows = self._coins < gae_lambda
            targets = sampled_returns(rollout, self._wobbles, self._last_wobbles, follows, gamma, gae_lambda)
        self._predicted = (
            prediction_targets(rollout, predictions) if predictions else np.zeros((len(targets), 0), np.float32)
        )
        self._store.load(targets, self._predicted)
        self._network.scale.refresh()
        self._prediction_sums = torch.zeros(2, len(predictions), device=self._ferry.device)  # of losses, and samples
        self._samples_seen = 0

    @deterministic_kernels()
    def backward(self, rows: Int64Array, objective: Objective) -> tuple[Losses, Tensor]:
        counts = (rows >= 0) & self._rollout.live[rows]
        total, *known = self._group.all_reduce_scalars(
            counts.sum(), *(~np.isnan(self._predicted[rows[counts]])).sum(axis=0)
        )
        shares = self._ferry.carry((objective.aux_coef / np.maximum(known, 1)).astype(np.float32))
        self._adam.zero_grad()
        means = sum(
            self._add_gradient(self._ferry.carry(part.copy()), objective, 1 / max(total, 1), shares)
            for part in np.array_split(rows, min(self._options.accumulation, rows.shape[-1]), axis=-1)
        )
        if self._group.world_size > 1:
            means = self._add_up(means)  # type: ignore[arg-type]
        self._samples_seen += int(counts.sum())
        self._norm = torch.nn.utils.get_total_norm(
            each.grad for each in self._tensors.values() if each.grad is not None
        )
        return Losses(*means), self._norm  # type: ignore[misc]

    def _add_up(self, means: Tensor) -> Tensor:
        """The gradient, in place, and the losses over the team. One message does it."""
        tensors = list(self._tensors.values())
        gradients = [torch.zeros_like(each) if each.grad is None else each.grad for each in tensors]
        self._group.all_reduce(message := torch.cat([*(each.flatten() for each in gradients), means.float()]))
        *parts, means = message.split([*(each.numel() for each in tensors), len(means)])
        for tensor, gradient, part in zip(tensors, gradients, parts, strict=True):
            tensor.grad = gradient.copy_(part.view(gradient.shape))
        return means.clone()

    def _add_gradient(self, rows: Tensor, objective: Objective, share: float, prediction_shares: Tensor) -> Tensor:
        store, network, model, is_padding = self._store, self._network, self._model, rows.flatten() < 0
        with self._precision():
            outputs = network(store.inputs(rows := rows.clamp(min=0)))
        flat = rows.flatten()
        self._rows_at_once = len(flat)
        envs, counts = Samples(*(each[flat] for each in store.samples)), store.live[flat] & ~is_padding
        judged = judge_actions(
            model.action, outputs.policy, network.log_std, outputs.advantages, envs.masks, envs.actions
        )
        judged = judged._replace(log_prob=torch.where(counts, judged.log_prob, envs.log_probs))
        losses = ppo_losses(envs, judged, outputs.values, store.targets[flat], model.architecture.dueling, objective)
        means = (losses * counts[:, None]).sum(dim=0) * share
        loss = means[0] + objective.vf_coef * means[1] - objective.ent_coef * means[2]
        if predictions := model.fields.auxiliary_heads:
            targets = torch.where(counts[:, None], store.predicted[flat], torch.nan)
            sums = torch.stack([each.sum() for each in prediction_losses(predictions, outputs.predictions, targets)])
            loss = loss + (sums * prediction_shares).sum()
            if self._samples_seen < len(self._predicted) // 2:  # later, the network has already seen these samples
                self._prediction_sums += torch.stack([sums.detach(), (~targets.isnan()).sum(dim=0)])
        torch.autograd.backward(loss)
        return means.detach()

    def step(self, learning_rate: float, max_grad_norm: float, weight_decay: float) -> None:
        matrices, vectors = self._adam.param_groups
        matrices.update(lr=learning_rate, weight_decay=weight_decay)
        vectors.update(lr=learning_rate)
        torch.nn.utils.clip_grads_with_norm_(self._tensors.values(), max_grad_norm, self._norm)
        self._adam.step()
        self._steps += 1

    @deterministic_kernels()
    def finish_update(self, updates_before: int) -> None:
        """Shows a user's stateful layers the rollout once, in minibatches. All ranks then take rank 0's buffers."""
        network = self._network
        if not any(each.stateful_layers for each in network.own_modules):
            return
        rows = np.random.default_rng([self._steps, 1]).permutation(np.flatnonzero(self._rollout.live))
        size = max(min(self._rows_at_once, len(rows)), 2)  # one sample has no variance
        batches = len(rows) // size
        with torch.no_grad():
            for index in range(batches):
                inputs = self._store.inputs(self._ferry.carry(rows[index * size : (index + 1) * size]))
                assert inputs.tickets is not None
                batches_before = updates_before * batches + index
                for own_module in network.own_modules:
                    own_module.update_buffers(inputs.frames, network.scale, inputs.tickets, batches_before)
        if self._group.world_size > 1:
            weights = self.weights()
            for array in weights.values():
                self._group.broadcast(array)
            self.set_weights(weights)

    def metrics(self) -> dict[str, float]:
        metrics, sums = {}, self._prediction_sums.T.tolist()
        for each, targets, own in zip(self._model.fields.auxiliary_heads, self._predicted.T, sums, strict=True):
            total, count = self._group.all_reduce_scalars(*own)
            if count:
                metrics[f"auxiliary/{each.name}_loss"] = total / count
                metrics[f"auxiliary/{each.name}_constant_loss"] = constant_loss(each, targets, self._group)
        return metrics

    def weights(self) -> Weights:
        return self._network.read()

    def set_weights(self, weights: Weights) -> None:
        self._network.write(weights)

    def gradients(self) -> Weights:
        return self._read(lambda tensor: torch.zeros_like(tensor) if tensor.grad is None else tensor.grad)

    def adam_state(self) -> AdamState:
        state = self._adam.state
        means, squares = (self._read(lambda each, key=key: state[each][key]) for key in ("exp_avg", "exp_avg_sq"))  # type: ignore[misc]
        return AdamState(self._steps, means, squares)

    def set_adam_state(self, state: AdamState) -> None:
        self._steps = state.step_count
        for name, tensor in self._tensors.items():
            values = {
                "step": np.float32(state.step_count),
                "exp_avg": state.exp_avg[name],
                "exp_avg_sq": state.exp_avg_sq[name],
            }
            self._adam.state[tensor] = {key: torch.tensor(each, device=tensor.device) for key, each in values.items()}

    def _read(self, part: Callable[[Tensor], Tensor]) -> Weights:
        return {name: _to_numpy(part(tensor)).copy() for name, tensor in self._tensors.items()}


def _to_numpy(tensor: Tensor) -> Float32Array:
    return tensor.detach().cpu().numpy()
