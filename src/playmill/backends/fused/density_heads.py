"""The likelihood, its gradient and sampling for each kind of `Density`, for one row at a time.

`nn/density.py` defines the distributions. `outputs` is the head's output for the row. A `..._log_prob` function leaves
out constants that are the same for every network. If it is given a `grad_outputs` with entries, it writes the gradient
of `-scale * log_prob` there.
"""

import math
from typing import Any

import numpy as np

from playmill.backends.fused.tile import Tile, floats_at
from playmill.jit.bundle import Bundle
from playmill.jit.compiler import fastmath
from playmill.jit.memory import fill_bytes, flat_slice
from playmill.jit.simd import SIMD_WIDTH, SimdVector, masked_load, masked_store, reduce_sum, splat
from playmill.kit.record_types import Array, Record, f32, i64
from playmill.kit.rng import Rng, normal, random
from playmill.nn.simd_math import exp, sigmoid
from playmill.utils.array_types import Float32Array

MIN_LOG_STD = -7.0  # in units of a target's own standard deviation
MAX_LOG_STD = 2.0
USUAL_LOG_STD = MIN_LOG_STD + (MAX_LOG_STD - MIN_LOG_STD) / (1 + math.exp(-1))  # that of an output of 0
# An option this much less likely than the best is never sampled. A softmax gives the impossible a small probability,
# and a policy would learn to wait for it.
MIN_RELATIVE_PROB = 1e-3

_ZERO = np.float32(0)
_MIN_SHIFTED_LOGIT = -16.0
_MIN_PROB = math.exp(_MIN_SHIFTED_LOGIT)
_NEGLIGIBLE = 1e-5  # an error in a probability, whose gradient is not worth computing


class TargetRecord(Record):
    """A `Target`, as compiled code reads it."""

    column: i64
    previous: i64
    is_change: bool
    first_row: i64  # of the options' weights, and of `Head.options`
    num_options: i64
    mean: f32
    std: f32
    low: f32
    high: f32


class Head(Bundle):
    """A density's targets, and where the weights of their options start among the parameters."""

    targets: Array[TargetRecord]
    components: int
    options: Float32Array  # by row of the options' weights
    weight_start: int
    bias_start: int
    embedding_start: int


@fastmath
def _base(target: TargetRecord, row: Float32Array) -> Any:
    """Return what the target's distribution is added to."""
    return row[target.previous] if target.is_change else _ZERO


@fastmath
def _exp(shifted_logit: float) -> float:
    """Return the exponential of a number up to 0. Most are at one end or the other, which saves the call."""
    if shifted_logit == 0:
        return 1.0
    return _MIN_PROB if shifted_logit < _MIN_SHIFTED_LOGIT else math.exp(shifted_logit)


@fastmath
def _log(prob: float) -> float:
    return prob - 1 if prob > 1 - _NEGLIGIBLE else math.log(prob)


@fastmath
def _sigmoid(x: float) -> float:
    odds = _exp(-abs(x))
    return (1 if x > 0 else odds) / (1 + odds)


@fastmath
def _exponentiate(logits: Float32Array) -> tuple[float, float]:
    """Turn logits into probabilities relative to the largest. Return their sum, and the logits' log-sum-exp."""
    max_logit = logits[0]
    for index in range(len(logits)):
        max_logit = max(max_logit, logits[index])
    total = 0.0
    for index in range(len(logits)):
        logits[index] = _exp(logits[index] - max_logit)
        total += logits[index]
    return total, max_logit + (total - 1 if total < 1 + _NEGLIGIBLE else math.log(total))


@fastmath
def _draw(relative_probs: Float32Array, rng: Rng) -> int:
    remaining = 0.0
    for index in range(len(relative_probs)):
        remaining += relative_probs[index] if relative_probs[index] >= MIN_RELATIVE_PROB else 0.0
    remaining *= random(rng)
    chosen = 0
    for index in range(len(relative_probs)):
        if relative_probs[index] >= MIN_RELATIVE_PROB and remaining >= 0:
            chosen = index
            remaining -= relative_probs[index]
    return chosen


# Gaussian targets


@fastmath
def _means(outputs: Float32Array, component: int, count: int) -> Float32Array:
    means: Float32Array = flat_slice(outputs, 2 * component * count, count)
    return means


@fastmath
def _spreads(outputs: Float32Array, component: int, count: int) -> Float32Array:
    """Return the outputs that give a component's standard deviations."""
    spreads: Float32Array = flat_slice(outputs, (2 * component + 1) * count, count)
    return spreads


@fastmath
def _log_std_share(spreads: Float32Array, start: int) -> SimdVector:
    """Return where the log standard deviation lies between its bounds. An output of 0 gives about the target's own."""
    return sigmoid(0.5 * masked_load(spreads, start) + 1)


@fastmath
def _log_std(share: SimdVector) -> SimdVector:
    return MIN_LOG_STD + (MAX_LOG_STD - MIN_LOG_STD) * share


@fastmath
def gaussian_log_prob(
    head: Head,
    row: Float32Array,
    outputs: Float32Array,
    grad_outputs: Float32Array,
    scale: float,
    scratch: Float32Array,
) -> float:
    """Each target's gradient is weighted by its standard deviation, as in β-NLL (Seitzer and others, 2022).

    Without that, the steps that are predicted best would take all the gradient, and the hard ones would stay hard.
    """
    count = len(head.targets)
    components = head.components
    priors = flat_slice(scratch, 0, components)
    posteriors = flat_slice(scratch, components, components)
    observed = flat_slice(scratch, 2 * components, count)
    for index in range(count):
        target = head.targets[index]
        observed[index] = (row[target.column] - _base(target, row) - target.mean) / target.std

    first_logit = 2 * components * count
    for component in range(components):
        # Lanes past the last target load zeros, so they add nothing once this constant is taken off.
        sums = splat(0)
        for start in range(0, count, SIMD_WIDTH):
            log_std = _log_std(_log_std_share(_spreads(outputs, component, count), start))
            z = (masked_load(observed, start) - masked_load(_means(outputs, component, count), start)) / exp(log_std)
            sums = sums + 0.5 * z * z + (log_std - USUAL_LOG_STD)
        priors[component] = outputs[first_logit + component]
        posteriors[component] = priors[component] - reduce_sum(sums)
    prior_total, log_prior_total = _exponentiate(priors)
    posterior_total, log_posterior_total = _exponentiate(posteriors)

    for component in range(components if len(grad_outputs) else 0):
        responsibility = posteriors[component] / posterior_total
        grad_outputs[first_logit + component] = scale * (priors[component] / prior_total - responsibility)
        weight = scale * responsibility if responsibility > _NEGLIGIBLE else 0.0
        for start in range(0, count, SIMD_WIDTH):
            share = _log_std_share(_spreads(outputs, component, count), start)
            std = exp(_log_std(share))
            z = (masked_load(observed, start) - masked_load(_means(outputs, component, count), start)) / std
            log_std_slope = 0.5 * (MAX_LOG_STD - MIN_LOG_STD) * share * (1 - share)
            masked_store(_means(grad_outputs, component, count), start, -weight * z)
            masked_store(_spreads(grad_outputs, component, count), start, weight * std * (1 - z * z) * log_std_slope)
    return log_posterior_total - log_prior_total


@fastmath
def sample_gaussian(head: Head, row: Float32Array, outputs: Float32Array, rng: Rng, scratch: Float32Array) -> float:
    """Write a sample of the targets into the row, and return its log-probability."""
    count = len(head.targets)
    priors = flat_slice(scratch, 0, head.components)
    for component in range(head.components):
        priors[component] = outputs[2 * head.components * count + component]
    _exponentiate(priors)
    chosen = _draw(priors, rng)

    stds = flat_slice(scratch, 0, count)
    for start in range(0, count, SIMD_WIDTH):
        masked_store(stds, start, exp(_log_std(_log_std_share(_spreads(outputs, chosen, count), start))))
    means = _means(outputs, chosen, count)
    for index in range(count):
        target = head.targets[index]
        sample = target.mean + target.std * (means[index] + stds[index] * normal(rng))
        row[target.column] = _base(target, row) + min(max(sample, target.low), target.high)
    return gaussian_log_prob(head, row, outputs, flat_slice(outputs, 0, 0), 0.0, scratch)


# Flags


@fastmath
def flags_log_prob(
    head: Head, row: Float32Array, outputs: Float32Array, grad_outputs: Float32Array, scale: float
) -> float:
    log_prob = 0.0
    for index in range(len(head.targets)):
        sign = 1.0 if row[head.targets[index].column] else -1.0
        prob = _sigmoid(sign * outputs[index])
        if len(grad_outputs):
            grad_outputs[index] = scale * sign * (prob - 1)
        else:
            log_prob += _log(prob)
    return log_prob


@fastmath
def choose_flags(head: Head, row: Float32Array, outputs: Float32Array) -> None:
    """Write the more likely value of each flag into the row."""
    for index in range(len(head.targets)):
        row[head.targets[index].column] = outputs[index] > 0


# Categorical targets


@fastmath
def _nearest_option(head: Head, target: TargetRecord, value: float) -> int:
    options = flat_slice(head.options, target.first_row, target.num_options)
    low = 0
    high = len(options) - 1
    while low < high:
        middle = (low + high) // 2
        if value - options[middle] < options[middle + 1] - value:
            high = middle
        else:
            low = middle + 1
    return low


@fastmath
def _repeating_option(head: Head, target: TargetRecord, row: Float32Array) -> int:
    """Return the option that leaves the target as it was, or -1 if there is none."""
    if target.previous < 0:
        return -1
    value = row[target.previous] - _base(target, row)
    option = _nearest_option(head, target, value)
    return option if head.options[target.first_row + option] == value else -1


@fastmath
def _table_row(base: int, start: int, row: int, width: int) -> Float32Array:
    """Return a row of the options' weights or embeddings, or of their gradient, according to the address `base`."""
    return floats_at(base, start + row * width, width)


@fastmath
def _softmax(
    head: Head, tile: Tile, target: TargetRecord, repeating: int, context: Float32Array, out: Float32Array
) -> float:
    """Write each option's probability, relative to the likeliest one's, to `out`. Return their sum."""
    count = target.num_options
    for option in range(count + (repeating >= 0)):
        weight = _table_row(tile.parameters, head.weight_start, target.first_row + option, len(context))
        logit = floats_at(tile.parameters, head.bias_start + target.first_row + option, 1)[0]
        for unit in range(len(context)):
            logit += weight[unit] * (context[unit] if context[unit] > _ZERO else _ZERO)
        out[option] = logit
    if repeating >= 0:
        out[repeating] += out[count]
    total, _ = _exponentiate(flat_slice(out, 0, count))
    return total


@fastmath
def _add_scaled(out: Float32Array, scale: float, x: Float32Array) -> None:
    factor = np.float32(scale)
    for unit in range(len(out)):
        out[unit] += factor * x[unit]


@fastmath
def categorical_log_prob(
    head: Head,
    tile: Tile,
    row: Float32Array,
    context: Float32Array,
    grad_context: Float32Array,
    scale: float,
    scratch: Float32Array,
) -> float:
    """`context` starts as the head's output, and is overwritten. The options' gradients are added to the tile's.

    An embedding's gradient is the sum of the later targets' gradients of the context. That is the sum over all
    targets, which the second loop adds, less the sum so far, which the first loop subtracts.
    """
    width = len(context)
    is_training = len(grad_context) > 0
    fill_bytes(grad_context, 0)
    log_prob = 0.0
    for index in range(len(head.targets)):
        target = head.targets[index]
        chosen = _nearest_option(head, target, row[target.column] - _base(target, row))
        repeating = _repeating_option(head, target, row)
        total = _softmax(head, tile, target, repeating, context, scratch)
        log_prob += _log(scratch[chosen] / total)
        if is_training:
            for option in range(target.num_options):
                error = scratch[option] / total - (option == chosen)
                if abs(error) < _NEGLIGIBLE:
                    continue
                grad_logit = scale * error
                _logit_backward(head, tile, target.first_row + option, grad_logit, context, grad_context)
                if option == repeating:
                    _logit_backward(
                        head, tile, target.first_row + target.num_options, grad_logit, context, grad_context
                    )
            grad_embedding = _table_row(tile.parameter_grads, head.embedding_start, target.first_row + chosen, width)
            _add_scaled(grad_embedding, -1.0, grad_context)
        _add_scaled(context, 1.0, _table_row(tile.parameters, head.embedding_start, target.first_row + chosen, width))

    if is_training:
        for index in range(len(head.targets)):
            target = head.targets[index]
            chosen = _nearest_option(head, target, row[target.column] - _base(target, row))
            grad_embedding = _table_row(tile.parameter_grads, head.embedding_start, target.first_row + chosen, width)
            _add_scaled(grad_embedding, 1.0, grad_context)
    return log_prob


@fastmath
def _logit_backward(
    head: Head, tile: Tile, table_row: int, grad_logit: float, context: Float32Array, grad_context: Float32Array
) -> None:
    weight = _table_row(tile.parameters, head.weight_start, table_row, len(context))
    grad_weight = _table_row(tile.parameter_grads, head.weight_start, table_row, len(context))
    floats_at(tile.parameter_grads, head.bias_start + table_row, 1)[0] += grad_logit
    factor = np.float32(grad_logit)
    for unit in range(len(context)):
        active_factor = factor if context[unit] > _ZERO else _ZERO
        grad_weight[unit] += active_factor * context[unit]
        grad_context[unit] += active_factor * weight[unit]


@fastmath
def sample_categorical(
    head: Head, tile: Tile, row: Float32Array, context: Float32Array, rng: Rng, scratch: Float32Array
) -> float:
    """Write a sample of the targets into the row, and return its log-probability. `context` is overwritten."""
    log_prob = 0.0
    for index in range(len(head.targets)):
        target = head.targets[index]
        total = _softmax(head, tile, target, _repeating_option(head, target, row), context, scratch)
        chosen = _draw(flat_slice(scratch, 0, target.num_options), rng)
        log_prob += _log(scratch[chosen] / total)
        value = _base(target, row) + head.options[target.first_row + chosen]
        row[target.column] = min(max(value, target.low), target.high)
        embedding = _table_row(tile.parameters, head.embedding_start, target.first_row + chosen, len(context))
        _add_scaled(context, 1.0, embedding)
    return log_prob
