"""`WorldModel`: the distribution of what follows an observation and an action, as an ensemble of networks.

By the chain rule, that distribution is a product of factors, each of which sees what the earlier ones have drawn:

    discrete observation   the next observation's discrete columns, given the observation and the action
    real observation       its real columns
    ending                 whether the episode terminates, and the reward if that is discrete
    reward                 the reward if it is real

One more factor gives the mask from an observation alone. A column that has had only one value or one change needs no
network, so most envs have two or three factors. Each member of the ensemble has a `Density` for each factor.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from playmill.algorithms.world_model.table import TableLayout, columns_in
from playmill.backends.fused.density import FusedDensity
from playmill.backends.fused.kernels.arithmetic import Arithmetic
from playmill.kit.record_types import Array, as_numpy, records
from playmill.kit.rng import Rng, next_word
from playmill.nn.density import Density, DensityKind, Target
from playmill.nn.fields import InputField
from playmill.nn.preprocessor import InputTransform
from playmill.utils.array_types import Float32Array, Float64Array, Int64Array

MASK = "mask"

_SMALL_HIDDEN = (64, 64)  # of the factors that do not predict the observation
_INPUT_LIMIT = 10.0  # standard deviations


class Factor(NamedTuple):
    """What one network of each member reads and predicts."""

    name: str
    kind: DensityKind
    inputs: list[int]  # columns
    targets: list[Target]
    hidden: Sequence[int]


@dataclass(eq=False)
class WorldModel:
    """A world model's description and weights. It computes nothing; see `WorldModelSampler`.

    Attributes:
        columns: The description of each column of the table.
        hidden: The widths of the hidden layers of the factors that predict the observation.
        num_components: The number of Gaussians in a mixture.
        networks: For each factor by name, each member's network.
        max_disagreement: An imagined step is not trusted if the members disagree about it by more than this.
    """

    layout: TableLayout
    columns: list[Target]
    hidden: Sequence[int]
    num_members: int
    num_components: int
    networks: dict[str, list[Density]] = field(default_factory=dict)
    max_disagreement: float = np.inf

    @property
    def factors(self) -> list[Factor]:
        """The factors that have anything to predict, in the order in which they are sampled."""
        layout = self.layout
        discrete, real = self._split(columns_in(layout.next_observation))
        discrete_outcome, real_reward = self._split([layout.terminated, layout.reward])
        flags, _ = self._split(columns_in(layout.mask))
        before = list(range(layout.action.stop))
        with_discrete = before + [target.column for target in discrete]
        whole_step = list(range(layout.terminated))
        factors = [
            Factor("discrete observation", "categorical", before, discrete, self.hidden),
            Factor("real observation", "gaussian", with_discrete, real, self.hidden),
            Factor("ending", "categorical", whole_step, discrete_outcome, _SMALL_HIDDEN),
            Factor("reward", "gaussian", [*whole_step, layout.terminated], real_reward, _SMALL_HIDDEN),
            Factor(MASK, "flags", columns_in(layout.observation), flags, _SMALL_HIDDEN),
        ]
        return [factor for factor in factors if factor.targets]

    def _split(self, columns: list[int]) -> tuple[list[Target], list[Target]]:
        """Return the discrete ones among some columns that have several options, and the real ones."""
        targets = [self.columns[column] for column in columns]
        return [each for each in targets if len(each.options) > 1], [each for each in targets if not each.options]

    def density(self, factor: Factor) -> Density:
        """Return a network for a factor, without weights."""
        inputs = self._input_fields(factor.inputs)
        return Density(factor.kind, inputs, factor.targets, factor.hidden, self._scales(), {}, self.num_components)

    def _input_fields(self, columns: list[int]) -> list[InputField]:
        """Return a field for each run of adjacent columns with one vocabulary."""
        fields = []
        vocabularies = self.layout.vocabularies.tolist()
        runs = itertools.groupby(enumerate(columns), key=lambda item: (item[1] - item[0], vocabularies[item[1]]))
        for (_, vocabulary), items in runs:
            run = [column for _, column in items]
            fields.append(InputField(str(run[0]), (len(run),), slice(run[0], run[-1] + 1), vocabulary))
        return fields

    def _scales(self) -> InputTransform:
        """Return how inputs are standardised. The next observation has the scales of the one before it."""
        layout = self.layout
        shift = np.zeros(layout.width, np.float32)
        gain = np.ones(layout.width, np.float32)
        inputs = self.columns[: layout.action.stop]
        shift[: len(inputs)] = [column.mean for column in inputs]
        gain[: len(inputs)] = [1 / column.std for column in inputs]
        shift[layout.next_observation] = shift[layout.observation]
        gain[layout.next_observation] = gain[layout.observation]
        unused = np.zeros(layout.width, np.bool_)
        return InputTransform(
            shift=shift,
            gain=gain,
            limit=np.full(layout.width, _INPUT_LIMIT, np.float32),
            projected=unused,
            standardized=unused,
            projection=np.zeros((0, 0), np.float32),
        )


class WorldModelSampler:
    """Imagines steps in rows of the table's form. Each row draws from its own generator. It is not thread-safe."""

    def __init__(self, model: WorldModel, threads: int, arithmetic: Arithmetic = "float32") -> None:
        self._num_members = model.num_members
        networks = {
            name: [FusedDensity(density, threads, arithmetic) for density in members]
            for name, members in model.networks.items()
        }
        self._mask_networks = networks.pop(MASK, [])
        self._step_networks = list(networks.values())

        fixed = [column for column in model.columns if len(column.options) == 1]
        constants = [column for column in fixed if not column.is_change]
        self._constant_columns = [column.column for column in constants]
        self._constants = [column.options[0] for column in constants]
        self._counters = [column for column in fixed if column.is_change]

    def sample_steps(self, rows: Float32Array, rngs: Array[Rng]) -> Float64Array:
        """Fill in what follows each row's observation and action, and return the members' disagreement about it.

        One member draws the step, and another scores it. The disagreement is the logarithm of how much likelier the
        first finds it, so its mean is the Kullback-Leibler divergence between the two.
        """
        self._fill_fixed_columns(rows)
        drawing, scoring = self._choose_members(len(rows), rngs)
        drawn_rows = [np.flatnonzero(drawing == member) for member in range(self._num_members)]
        scored_rows = [np.flatnonzero(scoring == member) for member in range(self._num_members)]
        disagreement = np.zeros(len(rows))
        for members in self._step_networks:
            for network, indices in zip(members, drawn_rows, strict=True):
                disagreement[indices] += network.sample(rows, indices, rngs)
            for network, indices in zip(members, scored_rows, strict=True):
                disagreement[indices] -= network.log_probs(rows, indices)
        return disagreement

    def predict_masks(self, rows: Float32Array, rngs: Array[Rng]) -> None:
        """Fill in the mask of each row's observation."""
        rows[:, self._constant_columns] = self._constants
        chosen, _ = self._choose_members(len(rows), rngs)
        for member, network in enumerate(self._mask_networks):
            network.sample(rows, np.flatnonzero(chosen == member), rngs)

    def _fill_fixed_columns(self, rows: Float32Array) -> None:
        rows[:, self._constant_columns] = self._constants
        for column in self._counters:
            rows[:, column.column] = np.clip(rows[:, column.previous] + column.options[0], column.low, column.high)

    def _choose_members(self, count: int, rngs: Array[Rng]) -> tuple[Int64Array, Int64Array]:
        """Return two different members at random for each row."""
        members = self._num_members
        pairs = (uniforms(as_numpy(rngs)[:count]) * members * (members - 1)).astype(np.int64)
        first = pairs % members
        return first, (first + 1 + pairs // members) % members


def uniforms(rngs: Any) -> Float64Array:
    """Advance a NumPy array of generators, and return a uniform number from 0 up to 1 from each."""
    words = next_word(rngs)
    return np.asarray((words >> np.uint64(11)) * 2.0**-53)


def new_rngs(count: int, rng: np.random.Generator) -> Array[Rng]:
    rngs = records(Rng, count)
    as_numpy(rngs).view(np.uint64)[:] = rng.bit_generator.random_raw(count)
    return rngs
