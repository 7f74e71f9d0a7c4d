"""Fitting a world model to all real steps so far, starting from the weights of the model before it.

A network trains in cycles, in each of which the learning rate falls to zero. It keeps a cycle's result only if that
raises the likelihood of its held-out steps, and it stops once cycles fail to. A deterministic env is thus fitted for as
long as the budget lasts, and the noise of a random one is not learned by heart. Each member holds out another tenth of
the steps, always the same ones, so that the ensemble learns from all of them.
"""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from playmill.algorithms.settings import WorldModelSettings
from playmill.algorithms.world_model.columns import describe_columns
from playmill.algorithms.world_model.ensemble import WorldModel, WorldModelSampler, new_rngs
from playmill.algorithms.world_model.table import TableLayout, favor_recent
from playmill.backends.fused.density import DensityLearner
from playmill.backends.fused.kernels.arithmetic import Arithmetic
from playmill.nn.weights import Weights
from playmill.utils.array_types import BoolArray, Float32Array, Int64Array
from playmill.utils.deadline import Deadline

_NUM_FOLDS = 10
_GOLDEN_RATIO = (1 + math.sqrt(5)) / 2  # its multiples spread over the folds evenly, whatever an episode's length
_MAX_HELD_OUT = 4096  # rows in one measurement

_MAX_BATCH_SIZE = 512
_MIN_BATCH_SIZE = 64
_MAX_CYCLE_EPOCHS = 10
_LEARNING_RATE = 4e-3
_WEIGHT_DECAY = 0.05
_RATE_CUT = 4  # a failed cycle divides the learning rate by this
_MAX_FAILURES = 2
_NEW_NETWORK_EFFORT = 4  # times the usual number of updates

_CALIBRATION_ROWS = 4096
_TRUSTED_QUANTILE = 0.99  # of the members' disagreement after real observations and actions
_MIN_MAX_DISAGREEMENT = 2.0


@dataclass(frozen=True)
class ModelFitter:
    """Fits world models as a run's settings say. The result does not depend on the number of threads."""

    layout: TableLayout
    settings: WorldModelSettings
    threads: int
    arithmetic: Arithmetic
    deadline: Deadline

    def fit(self, rows: Float32Array, earlier: WorldModel | None, rng: np.random.Generator) -> WorldModel:
        """Return a model of the real steps in `rows`."""
        settings = self.settings
        columns = describe_columns(self.layout, rows, earlier.columns if earlier else None)
        model = WorldModel(
            self.layout, columns, settings.model_hidden, settings.model_members, settings.model_components
        )
        folds = (np.arange(len(rows)) * _GOLDEN_RATIO % 1 * _NUM_FOLDS).astype(np.int64)

        with ThreadPoolExecutor(self.threads) as pool:
            fits = []
            for factor in model.factors:
                earlier_networks = earlier.networks.get(factor.name, []) if earlier else []
                model.networks[factor.name] = [model.density(factor) for _ in range(model.num_members)]
                for member, network in enumerate(model.networks[factor.name]):
                    start = earlier_networks[member] if member < len(earlier_networks) else None
                    is_held_out = folds == member % _NUM_FOLDS
                    (own_rng,) = rng.spawn(1)
                    network.initialize(own_rng)
                    is_new = not (start and network.inherit(start))
                    updates = settings.model_updates * (_NEW_NETWORK_EFFORT if is_new else 1)
                    learner = DensityLearner(network, self.arithmetic)  # made here, as only this thread may compile
                    fit = pool.submit(self._fit_network, learner, rows, is_held_out, updates, own_rng)
                    fits.append((network, fit))
            for network, fit in fits:
                network.weights = fit.result()

        model.max_disagreement = self._usual_disagreement(model, rows, rng)
        return model

    def _fit_network(
        self,
        learner: DensityLearner,
        rows: Float32Array,
        is_held_out: BoolArray,
        max_updates: int,
        rng: np.random.Generator,
    ) -> Weights:
        """Train one network, and return the weights under which its held-out rows were likeliest."""
        training = np.flatnonzero(~is_held_out)
        held_out = np.flatnonzero(is_held_out)
        if not (len(training) and len(held_out)):
            training = held_out = np.arange(len(rows))
        held_out = _draw(held_out, min(4 * len(held_out), _MAX_HELD_OUT), rng)
        batch_size = min(max(len(training) // 4, _MIN_BATCH_SIZE), _MAX_BATCH_SIZE)
        cycle = min(math.ceil(_MAX_CYCLE_EPOCHS * len(training) / batch_size), math.ceil(max_updates / 2))

        best_weights = learner.weights()
        best_log_prob = learner.log_probs(rows, held_out).mean()
        failures = 0
        for _ in range(max(max_updates // cycle, 1)):
            if failures == _MAX_FAILURES or self.deadline.is_overdue():
                break
            learning_rate = _LEARNING_RATE / _RATE_CUT**failures
            for update in range(cycle):
                learner.backward(rows, _draw(training, batch_size, rng))
                learner.step(learning_rate * (1 - update / cycle), _WEIGHT_DECAY)
            log_prob = learner.log_probs(rows, held_out).mean()
            if log_prob > best_log_prob:
                best_weights = learner.weights()
                best_log_prob = log_prob
            else:
                learner.set_weights(best_weights)
                failures += 1
        return best_weights

    def _usual_disagreement(self, model: WorldModel, rows: Float32Array, rng: np.random.Generator) -> float:
        """Return a disagreement that the members seldom exceed where they have seen real steps."""
        imagined = rows[favor_recent(len(rows), rng.random(_CALIBRATION_ROWS))]
        sampler = WorldModelSampler(model, self.threads, self.arithmetic)
        disagreement = sampler.sample_steps(imagined, new_rngs(len(imagined), rng))
        return max(float(np.quantile(disagreement, _TRUSTED_QUANTILE)), _MIN_MAX_DISAGREEMENT)


def _draw(indices: Int64Array, count: int, rng: np.random.Generator) -> Int64Array:
    return indices[favor_recent(len(indices), rng.random(count))]
