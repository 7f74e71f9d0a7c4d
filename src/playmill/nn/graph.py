"""`Graph`: a network as a list of ops with named weights, which every backend and the exporter walk."""

import collections
import dataclasses
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple, dataclass_transform

import numpy as np

from playmill.nn.weights import LOG_STD, Shape, Weight, Weights

# Bit flags that say which heads a forward pass has to compute.
POLICY = 1
VALUE = 2
BOTH = POLICY | VALUE

_sequence_numbers = itertools.count()


@dataclass_transform(eq_default=False)
class Op:
    """The base class of ops. An op is a node of the graph, and stands for its own output.

    A subclass is a dataclass, and those of its fields that hold ops are its inputs. It computes nothing itself.

    Attributes:
        inputs: The ops that it reads, in the order of its fields.
        shape: The shape of one sample's output: (width,) for a vector, (rows, width) for a set, and (height, width,
            channels) for a grid.
    """

    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(cls, eq=False, repr=False)

    def __post_init__(self) -> None:
        fields = itertools.chain(*(value if isinstance(value, list) else [value] for value in vars(self).values()))
        self.inputs: list[Op] = [value for value in fields if isinstance(value, Op)]
        self.sequence_number = next(_sequence_numbers)  # an op is made after its inputs, so this sorts a graph
        self.shape = self.output_shape()

    def output_shape(self) -> Shape:
        """Return the output's shape, which by default is that of the first input."""
        return self.inputs[0].shape

    @property
    def weights(self) -> tuple[Weight, ...]:
        return ()

    @property
    def multiply_adds(self) -> int:
        """The multiply-adds in the matrix products of one sample's forward pass."""
        return 0

    @property
    def width(self) -> int:
        return self.shape[-1]

    @property
    def rows(self) -> int:
        """The rows of a set or the cells of a grid, and 1 for a vector."""
        return math.prod(self.shape[:-1])

    @property
    def size(self) -> int:
        return math.prod(self.shape)


class Outputs(NamedTuple):
    """The ops whose outputs leave the network. Each is a vector."""

    policy: Op  # (action width,): logits and Gaussian means
    values: Op  # (1,), or (quantiles,)
    dueling: Op | None = None  # (action width,): the advantages, not yet centred
    auxiliary: Op | None = None  # the auxiliary heads, side by side


class Graph:
    """All the ops that lead to a network's outputs.

    Args:
        outputs: The network's heads.
        num_reals: The number of real numbers in an action, each of which has an entry in `log_std`.
        loss_weights: Further weights that belong to no op, because only the loss reads them.

    Attributes:
        ops: Each op after its inputs.
        heads: For each op, which heads depend on it: `POLICY`, `VALUE` or `BOTH`.
        num_readers: For each op, how many times it is an input of another or an output of the network.
    """

    def __init__(self, outputs: Outputs, num_reals: int, loss_weights: Sequence[Weight] = ()) -> None:
        self.outputs = outputs
        self.loss_weights = loss_weights
        self._num_reals = num_reals
        policy_ops = ancestors(outputs.policy, outputs.auxiliary)
        value_ops = ancestors(outputs.values, outputs.dueling)
        self.ops = sorted(policy_ops | value_ops, key=lambda op: op.sequence_number)
        self.heads = {op: POLICY * (op in policy_ops) | VALUE * (op in value_ops) for op in self.ops}
        self.num_readers = collections.Counter(itertools.chain(outputs, *(op.inputs for op in self.ops)))

    def __iter__(self) -> Iterator[Op]:
        return iter(self.ops)

    @property
    def _weights(self) -> list[Weight]:
        return [*(weight for op in self for weight in op.weights), *self.loss_weights]

    @property
    def weight_shapes(self) -> dict[str, Shape]:
        return {LOG_STD: (self._num_reals,)} | {weight.name: weight.shape for weight in self._weights}

    @property
    def num_parameters(self) -> int:
        return sum(math.prod(shape) for shape in self.weight_shapes.values())

    @property
    def multiply_adds(self) -> int:
        """The multiply-adds in the matrix products of one sample's forward pass, counting those with zeros."""
        return sum(op.multiply_adds for op in self)

    @property
    def num_activations(self) -> int:
        """The floats in the outputs of all ops, for one sample."""
        return sum(op.size for op in self)

    def initial_weights(self, initial_std: float, rng: np.random.Generator) -> Weights:
        """Return the weights of a new network, whose real actions have the standard deviation `initial_std`."""
        weights = {LOG_STD: np.full(self._num_reals, math.log(initial_std), np.float32)}
        for weight in self._weights:
            weights[weight.name] = np.ascontiguousarray(weight.initialize(weight.shape, rng), np.float32)
        return weights


def ancestors(*ops: Op | None) -> set[Op]:
    """Return some ops, and all the ops on which they depend."""
    found = {op for op in ops if op is not None}
    unvisited = list(found)
    while unvisited:
        new_inputs = set(unvisited.pop().inputs) - found
        found |= new_inputs
        unvisited += new_inputs
    return found


def has_weights(op: Op) -> bool:
    """Return whether an op's output depends on any weight."""
    return any(ancestor.weights for ancestor in ancestors(op))
