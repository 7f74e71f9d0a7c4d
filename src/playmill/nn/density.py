"""`Density`: a network that gives the distribution of some columns of a row of numbers, given other columns.

A perceptron reads the input columns. Its head describes the targets, which are all of one kind:

    gaussian      A mixture (Bishop, 1994), each of whose components has independent normal distributions. The head
                  gives each component's means and then its log standard deviations, and last the components' logits.
    flags         Independent values of 0 or 1. The head gives their logits.
    categorical   One of a few known values for each target. Each target depends on those before it, as in NADE
                  (Larochelle and Murray, 2011), so that a sample is a whole outcome, and never a blend of several:

                      context   = head + the sum of `embedding[option]` over the earlier targets' options
                      logits[k] = weight[k] @ relu(context) + bias[k]

                  A target has one more row than options. That row's logit is added to the option which repeats the
                  target's previous value, since most things in a game stay as they are.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from playmill.nn.fields import InputField
from playmill.nn.graph import Graph, Op, Outputs
from playmill.nn.input_ops import FlatInput
from playmill.nn.model import MemoryParts
from playmill.nn.ops import Activate, Linear
from playmill.nn.preprocessor import InputTransform
from playmill.nn.weights import Weight, Weights, constant, normal

DensityKind = Literal["gaussian", "flags", "categorical"]

OPTION_WEIGHT = "options.weight"
OPTION_BIAS = "options.bias"
OPTION_EMBEDDING = "options.embedding"
NO_COLUMN = -1

_CONTEXT_WIDTH = 64
_NARROWEST_SPREAD = -1.5  # as an output of the head, which gives a quarter of the usual standard deviation


@dataclass(frozen=True)
class Target:
    """A column that a density predicts.

    Attributes:
        column: Its index in the row.
        previous: The column that holds its value before the step, or `NO_COLUMN`.
        is_change: Whether the distribution is of its difference from that previous value.
        options: For a categorical target, the possible values or differences in rising order.
        mean: For a Gaussian target, the typical value or difference.
        std: The size of their variation. The network works in these units.
        low: The least that a sample may be. For a Gaussian target with `is_change`, this bounds the difference.
        high: The greatest.
    """

    column: int
    previous: int = NO_COLUMN
    is_change: bool = False
    options: tuple[float, ...] = ()
    mean: float = 0.0
    std: float = 1.0
    low: float = 0.0
    high: float = 1.0


@dataclass(eq=False)
class Density:
    """The description and the weights of one such network. It computes nothing; see `backends/fused/density.py`."""

    kind: DensityKind
    inputs: Sequence[InputField]
    targets: Sequence[Target]
    hidden: Sequence[int]
    transform: InputTransform  # with an entry for each column of the row
    weights: Weights
    components: int = 1  # of a Gaussian mixture

    frames = 1
    memory_parts = MemoryParts(age=0, history=0, state=0)

    @functools.cached_property
    def graph(self) -> Graph:
        x: Op = FlatInput(list(self.inputs), frames=1)
        for index, width in enumerate(self.hidden):
            x = Activate(Linear(f"hidden.{index}", x, width), "silu")
        if self.kind != "categorical":
            count = len(self.targets)
            width = self.components * (2 * count + 1) if self.kind == "gaussian" else count
            head = Linear("head", x, width, gain=0.1, is_head=True)
            return Graph(Outputs(head, head), num_reals=0)

        head = Linear("head", x, _CONTEXT_WIDTH, is_head=True)
        num_rows = len(self.option_rows)
        option_weights = (
            Weight(OPTION_WEIGHT, (num_rows, _CONTEXT_WIDTH), normal(0.02)),
            Weight(OPTION_BIAS, (num_rows,), constant(0.0)),
            Weight(OPTION_EMBEDDING, (num_rows, _CONTEXT_WIDTH), normal(0.1)),
        )
        return Graph(Outputs(head, head), num_reals=0, loss_weights=option_weights)

    @functools.cached_property
    def option_rows(self) -> list[tuple[int, bool, float | None]]:
        """What each row of the options' weights stands for: a column, `is_change`, and an option or else None."""
        return [
            (target.column, target.is_change, option) for target in self.targets for option in (*target.options, None)
        ]

    def initialize(self, rng: np.random.Generator) -> None:
        """Draw new weights. A mixture's components start with different variances, to break their symmetry."""
        self.weights = self.graph.initial_weights(1.0, rng)
        if self.kind == "gaussian":
            biases = self.weights["head.bias"][: -self.components].reshape(self.components, 2, -1)
            biases[:, 1] = np.linspace(0, _NARROWEST_SPREAD, self.components)[:, None]

    def inherit(self, earlier: "Density") -> bool:
        """Take over those weights of an earlier density that still mean the same. Return whether there are any."""
        if (earlier.kind, earlier.inputs, earlier.hidden) != (self.kind, self.inputs, self.hidden):
            return False
        for name in self.weights:
            if name.startswith("hidden.") or (name.startswith("head.") and self._has_head_of(earlier)):
                self.weights[name] = earlier.weights[name].copy()
        if self.kind == "categorical":
            earlier_rows = {key: row for row, key in enumerate(earlier.option_rows)}
            rows = [row for row, key in enumerate(self.option_rows) if key in earlier_rows]
            sources = [earlier_rows[self.option_rows[row]] for row in rows]
            for name in (OPTION_WEIGHT, OPTION_BIAS, OPTION_EMBEDDING):
                self.weights[name][rows] = earlier.weights[name][sources]
        return True

    def _has_head_of(self, earlier: "Density") -> bool:
        columns = [target.column for target in self.targets]
        is_alike = columns == [target.column for target in earlier.targets] and self.components == earlier.components
        return self.kind == "categorical" or is_alike
