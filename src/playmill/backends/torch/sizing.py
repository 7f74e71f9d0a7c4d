"""A network's first weights, and the memory that training it takes."""

import math

import torch
from torch import Tensor

from playmill.backends.torch.network import Network
from playmill.envs.runtime import check_memory
from playmill.nn.architecture import Weights
from playmill.nn.model import Model

_BYTES_TO_START = 32  # for each parameter: it is made, made orthogonal, and copied


def initial_weights(model: Model, spread: float, seed: int) -> Weights:
    if not model.architecture.is_custom:  # a user's module need not work without data
        with torch.device("meta"):
            parameters = sum(tensor.numel() for tensor in Network(model).parameters())
        remedy = "Lower hidden, value-hidden, encoder-width, memory-size, embedding, convolution or quantiles."
        check_memory(_BYTES_TO_START * parameters, remedy)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # the rounding of a QR decomposition depends on it
    try:
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(seed)
            return Network(model, math.log(spread)).read()
    finally:
        torch.set_num_threads(threads)


def activation_bytes(model: Model) -> int:
    """What one sample leaves behind for the backward pass, measured as the difference between two small batches."""
    network = Network.of(model)

    def kept(samples: int) -> int:
        sizes: dict[int, int] = {}

        def note(tensor: Tensor) -> Tensor:
            sizes[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
            return tensor

        inputs = network.unpack(torch.zeros(samples, model.observation.size), torch.zeros(samples, model.memory_size))
        with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
            network(inputs._replace(tickets=torch.zeros(samples, dtype=torch.int64)))
        return sum(sizes.values())

    return max(kept(3) - kept(2), 0)


def free_bytes(device: torch.device) -> int:
    return torch.cuda.mem_get_info(device)[0]
