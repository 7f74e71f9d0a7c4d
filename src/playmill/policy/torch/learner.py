"""The torch learner."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from playmill.basics.aliases import Floats, Integers
from playmill.envs.batch import Batch
from playmill.errors import InputError
from playmill.policy.architecture import LOG_STD, Weights
from playmill.policy.learner import ADAM_BETAS, ADAM_EPSILON, AdamState, Losses, Objective, Rollout
from playmill.policy.model import Model
from playmill.policy.sampling import Chooser
from playmill.policy.stepwise import collect_stepwise
from playmill.policy.torch.loss import Samples, log_prob_and_entropy, ppo_loss
from playmill.policy.torch.network import Perceptron


def pick_device(name: str) -> torch.device:
    gpus = torch.cuda.device_count()
    if name == "auto":
        return torch.device("cuda" if gpus else "cpu")
    if name != "cpu" and int(name.partition(":")[2] or 0) >= gpus:
        raise InputError(f"There is no device '{name}': PyTorch finds {gpus} GPUs. Use --device cpu.")
    return torch.device(name)


class TorchLearner:
    """See `Learner` for what each method does."""

    def __init__(self, model: Model, batch: Batch, rollout: Rollout, device: str = "cpu") -> None:
        torch.set_num_threads(batch.threads)
        self._device = pick_device(device)
        self._batch, self._rollout, self._layout = batch, rollout, model.action
        self._network = Perceptron(model).to(self._device)
        self._chooser = Chooser(batch, model.weights[LOG_STD].copy(), greedy=False)
        self._tensors = self._network.tensors
        groups = [{"params": [tensor for tensor in self._tensors.values() if tensor.ndim == rank]} for rank in (2, 1)]
        self._adam = torch.optim.AdamW(groups, betas=ADAM_BETAS, eps=ADAM_EPSILON, weight_decay=0.0)
        zeros = {name: np.zeros_like(array) for name, array in model.weights.items()}
        self.restore_adam(AdamState(0, zeros, zeros))
        for tensor in self._tensors.values():  # a game without real actions gives log_std no gradient
            tensor.grad = torch.zeros_like(tensor)

    def collect(self) -> None:
        self._chooser.sampling.log_std[:] = _to_numpy(self._network.spread)
        collect_stepwise(self._batch, self._rollout, self._chooser, self._predict_by_part)

    def _predict_by_part(self, observations: Floats) -> tuple[Floats, Floats]:
        """PyTorch rounds a row differently in batches of different sizes, and workers must not change the result."""
        if not self._batch.split or len(observations) < self._batch.count:
            return self.predict(observations)
        outputs, values = zip(*map(self.predict, np.split(observations, [self._batch.split])), strict=True)
        return np.concatenate(outputs), np.concatenate(values)

    def predict(self, observations: Floats) -> tuple[Floats, Floats]:
        """Policy outputs and values."""
        self._network.refresh_encoding()
        with torch.no_grad():
            outputs, values = self._network(torch.from_numpy(observations).to(self._device))
        return _to_numpy(outputs), _to_numpy(values)

    def values(self, observations: Floats) -> Floats:
        return self.predict(observations)[1]

    def backward(self, rows: Integers, objective: Objective) -> tuple[Losses, float]:
        arrays = (getattr(self._rollout, name)[rows] for name in Samples._fields)
        batch = Samples(*(torch.from_numpy(array).to(self._device) for array in arrays))
        self._network.refresh_encoding()
        outputs, values = self._network(batch.observations)
        log_prob, entropy = log_prob_and_entropy(
            self._layout, outputs, self._network.spread, batch.masks, batch.samples
        )
        loss, losses = ppo_loss(batch, log_prob, entropy, values, objective)
        self._adam.zero_grad(set_to_none=False)
        torch.autograd.backward(loss)
        self._norm = torch.nn.utils.get_total_norm(_gradient(tensor) for tensor in self._tensors.values())
        return Losses(*losses.tolist()), float(self._norm)

    def step(self, learning_rate: float, max_grad_norm: float, weight_decay: float) -> None:
        matrices, vectors = self._adam.param_groups
        matrices.update(lr=learning_rate, weight_decay=weight_decay)
        vectors.update(lr=learning_rate)
        torch.nn.utils.clip_grads_with_norm_(self._tensors.values(), max_grad_norm, self._norm)
        self._adam.step()

    def weights(self) -> Weights:
        return self._read(lambda tensor: tensor)

    def set_weights(self, weights: Weights) -> None:
        for name, tensor in self._tensors.items():
            tensor.detach().copy_(torch.from_numpy(weights[name]))

    def gradients(self) -> Weights:
        return self._read(_gradient)

    def adam_state(self) -> AdamState:
        state = self._adam.state
        return AdamState(
            steps=int(state[self._network.spread]["step"]),
            means=self._read(lambda tensor: state[tensor]["exp_avg"]),
            squares=self._read(lambda tensor: state[tensor]["exp_avg_sq"]),
        )

    def restore_adam(self, state: AdamState) -> None:
        for name, tensor in self._tensors.items():
            self._adam.state[tensor] = {
                "step": torch.tensor(float(state.steps)),
                "exp_avg": torch.tensor(state.means[name], device=self._device),
                "exp_avg_sq": torch.tensor(state.squares[name], device=self._device),
            }

    def _read(self, part: Callable[[Tensor], Tensor]) -> Weights:
        return {name: _to_numpy(part(tensor)).copy() for name, tensor in self._tensors.items()}


def _gradient(tensor: Tensor) -> Tensor:
    assert tensor.grad is not None
    return tensor.grad


def _to_numpy(tensor: Tensor) -> Floats:
    return tensor.detach().cpu().numpy()
