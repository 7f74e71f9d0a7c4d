"""A density's likelihood, gradient and samples are compared with its definition, written out in PyTorch."""

import itertools

import numpy as np
import pytest
import torch

from playmill.algorithms.world_model.ensemble import new_rngs
from playmill.backends.fused.density import DensityLearner, FusedDensity
from playmill.backends.fused.density_heads import MAX_LOG_STD, MIN_LOG_STD, USUAL_LOG_STD
from playmill.nn.density import OPTION_BIAS, OPTION_EMBEDDING, OPTION_WEIGHT, Density, Target
from playmill.nn.fields import InputField
from playmill.nn.preprocessor import InputTransform

COMPONENTS = 3
# A row has two real inputs, an input of 0 or 1, and then two targets.
TARGETS = {
    "gaussian": [Target(3, mean=1.0, std=2.0, low=-99, high=99), Target(4, 1, True, std=0.5, low=-99, high=99)],
    "flags": [Target(3, options=(0, 1)), Target(4, options=(0, 1))],
    "categorical": [Target(3, options=(0, 1, 5), high=5), Target(4, previous=2, options=(0, 1))],
}


def random_density(kind, rng):
    unused = np.zeros(5, np.bool_)
    ones = np.ones(5, np.float32)
    transform = InputTransform(
        shift=0 * ones,
        gain=ones,
        limit=10 * ones,
        projected=unused,
        standardized=unused,
        projection=np.zeros((0, 0), np.float32),
    )
    density = Density(
        kind, [InputField("inputs", (3,), slice(0, 3), 0)], TARGETS[kind], [12], transform, {}, COMPONENTS
    )
    shapes = density.graph.weight_shapes
    density.weights = {name: rng.normal(0, 0.2, shape).astype(np.float32) for name, shape in shapes.items()}
    return density


def random_rows(kind, count, rng):
    rows = rng.normal(size=(count, 5)).astype(np.float32)
    rows[:, 2] = rng.integers(2, size=count)
    for target in TARGETS[kind]:
        if target.options:
            rows[:, target.column] = rng.choice(target.options, count)
    return rows


def head_outputs(weights, rows):
    hidden = torch.nn.functional.silu(rows[:, :3] @ weights["hidden.0.weight"].T + weights["hidden.0.bias"])
    return hidden @ weights["head.weight"].T + weights["head.bias"]


def mixture_parameters(outputs):
    """Return the log-weights (rows, components), and the means and standard deviations (rows, components, targets)."""
    means, spreads = outputs[:, :-COMPONENTS].reshape(len(outputs), COMPONENTS, 2, -1).unbind(dim=2)
    log_stds = MIN_LOG_STD + (MAX_LOG_STD - MIN_LOG_STD) * torch.sigmoid(0.5 * spreads + 1)
    return outputs[:, -COMPONENTS:].log_softmax(dim=1), means, log_stds.exp()


def in_standard_units(rows):
    return torch.stack([(rows[:, 3] - 1) / 2, (rows[:, 4] - rows[:, 1]) / 0.5], dim=1)


def reference(kind, weights, rows):
    """Return each row's log-probability, and the quantity whose gradient the learner follows."""
    outputs = head_outputs(weights, rows)
    if kind == "gaussian":
        log_weights, mean, std = mixture_parameters(outputs)
        terms = -0.5 * ((in_standard_units(rows)[:, None] - mean) / std) ** 2 - std.log() + USUAL_LOG_STD
        joint = log_weights + terms.sum(dim=2)
        weighted = log_weights + (terms * std.detach()).sum(dim=2)
        return joint.logsumexp(dim=1), (joint.softmax(dim=1).detach() * weighted).sum(dim=1)
    if kind == "flags":
        log_probs = torch.distributions.Bernoulli(logits=outputs).log_prob(rows[:, 3:]).sum(dim=1)
        return log_probs, log_probs

    first = torch.searchsorted(torch.tensor([0.0, 1, 5]), rows[:, 3].contiguous())
    logits = outputs.relu() @ weights[OPTION_WEIGHT][:3].T + weights[OPTION_BIAS][:3]
    log_probs = torch.distributions.Categorical(logits=logits).log_prob(first)
    context = outputs + weights[OPTION_EMBEDDING][first]
    logits = context.relu() @ weights[OPTION_WEIGHT][4:].T + weights[OPTION_BIAS][4:]
    logits = logits[:, :2] + logits[:, 2:] * torch.nn.functional.one_hot(rows[:, 2].long(), 2)
    log_probs = log_probs + torch.distributions.Categorical(logits=logits).log_prob(rows[:, 4])
    return log_probs, log_probs


def tensors_of(density):
    return {name: torch.tensor(array, requires_grad=True) for name, array in density.weights.items()}


@pytest.mark.parametrize("kind", TARGETS)
@pytest.mark.parametrize("count", [1, 333])
def test_likelihood_and_gradient_are_those_of_the_definition(kind, count):
    rng = np.random.default_rng(count)
    density = random_density(kind, rng)
    rows = random_rows(kind, 400, rng)
    indices = rng.integers(400, size=count)
    weights = tensors_of(density)
    log_probs, objective = reference(kind, weights, torch.tensor(rows[indices]))
    (-objective.mean()).backward()

    learner = DensityLearner(density)
    assert learner.log_probs(rows, indices) == pytest.approx(log_probs.detach().numpy(), rel=1e-3, abs=1e-4)
    learner.backward(rows, indices)
    for name, gradient in learner.gradients().items():
        if gradient.size:
            assert gradient == pytest.approx(weights[name].grad.numpy(), rel=2e-3, abs=1e-4), name


def samples_for_one_input(density, count, threads=1):
    rows = np.tile(np.float32([0.3, -0.7, 1, 0, 0]), (count, 1))
    log_probs = FusedDensity(density, threads).sample(rows, np.arange(count), new_rngs(count, np.random.default_rng(0)))
    return rows, log_probs


def test_categorical_samples_have_the_joint_distribution():
    density = random_density("categorical", np.random.default_rng(0))
    rows, log_probs = samples_for_one_input(density, 40_000)
    expected, _ = reference("categorical", tensors_of(density), torch.tensor(rows))
    assert log_probs == pytest.approx(expected.detach().numpy(), abs=1e-4)
    for outcome in itertools.product((0, 1, 5), (0, 1)):
        is_outcome = (rows[:, 3:] == outcome).all(axis=1)
        assert is_outcome.mean() == pytest.approx(np.exp(log_probs[is_outcome][0]), abs=0.01)


def test_gaussian_samples_have_the_mixtures_mean_and_covariance():
    density = random_density("gaussian", np.random.default_rng(0))
    rows = torch.tensor(samples_for_one_input(density, 40_000)[0])
    parameters = mixture_parameters(head_outputs(tensors_of(density), rows[:1]))
    log_weights, means, stds = (each[0].detach().numpy() for each in parameters)
    weights = np.exp(log_weights)
    covariance = np.cov(means.T, aweights=weights, ddof=0) + np.diag(weights @ stds**2)
    samples = in_standard_units(rows).numpy()
    assert samples.mean(axis=0) == pytest.approx(weights @ means, abs=0.02)
    assert np.cov(samples.T) == pytest.approx(covariance, abs=0.02)


@pytest.mark.parametrize("kind", TARGETS)
def test_samples_do_not_depend_on_the_threads(kind):
    density = random_density(kind, np.random.default_rng(0))
    assert np.array_equal(samples_for_one_input(density, 500, 1)[0], samples_for_one_input(density, 500, 2)[0])
