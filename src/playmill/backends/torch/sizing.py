"""Measurements for the estimate of the memory that training needs."""

import torch
from torch import Tensor

from playmill.backends.torch.actor_critic import ActorCritic
from playmill.nn.model import Model


def activation_bytes(model: Model) -> int:
    """Return the bytes that autograd saves for each sample of a batch."""
    network = ActorCritic.from_model(model)

    def saved_bytes(batch_size: int) -> int:
        storage_sizes: dict[int, int] = {}  # by address, since several tensors may share a storage

        def record(tensor: Tensor) -> Tensor:
            storage = tensor.untyped_storage()
            storage_sizes[storage.data_ptr()] = storage.nbytes()
            return tensor

        inputs = network.make_inputs(
            observations=torch.zeros(batch_size, model.observation.size),
            memory=torch.zeros(batch_size, model.memory_size),
            noise_seeds=torch.zeros(batch_size, dtype=torch.int64),
        )
        with torch.autograd.graph.saved_tensors_hooks(record, lambda tensor: tensor):
            network(inputs)
        return sum(storage_sizes.values())

    return max(saved_bytes(3) - saved_bytes(2), 0)  # the difference leaves out the weights


def free_bytes(device: torch.device) -> int:
    """Return the free memory of a GPU."""
    free, _total = torch.cuda.mem_get_info(device)
    return free
