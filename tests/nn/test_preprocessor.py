"""The preprocessing of observations, and a network's initial weights."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from playmill import kit
from playmill.jit.bundle import Bundle
from playmill.jit.jobs import STATUS_OK, Job
from playmill.kit.observations import ObservationLayout
from playmill.nn.preprocessor import InputTransform, Preprocessor, encode
from playmill.nn.running_statistics import StatisticsUpdater
from support import probe, trainer_for


@given(st.lists(st.integers(1, 5000), min_size=1, max_size=4))
def test_running_statistics_equal_those_of_all_the_data(sizes):
    rng = np.random.default_rng(0)
    batches = [rng.normal(1000 + index, 0.1, (size, 3)).astype(np.float32) for index, size in enumerate(sizes)]
    preprocessor = Preprocessor(ObservationLayout({"x": kit.Vector(3)}), normalize=True)
    for batch in batches:
        StatisticsUpdater(preprocessor, threads=2).add(batch)
    whole = np.concatenate(batches).astype(np.float64)
    np.testing.assert_allclose(
        [preprocessor.mean, preprocessor.variance], [whole.mean(axis=0), whole.var(axis=0)], rtol=1e-7
    )


class EncodeArguments(Bundle):
    transform: InputTransform
    observation: np.ndarray
    inputs: np.ndarray


def encode_kernel(job, task, worker):
    encode(job.transform, job.observation, job.inputs)
    return STATUS_OK


def test_numbers_are_clipped_pixels_scaled_and_flags_left_alone():
    fields = {"x": kit.Vector(2), "flag": kit.Vector(1, normalize=False), "pixel": kit.Grid(1, 1, 1, high=255)}
    preprocessor = Preprocessor(ObservationLayout(fields), normalize=True)
    StatisticsUpdater(preprocessor, threads=1).add(np.float32([[1, 1, 5, 0], [3, 3, 7, 9]]))
    job = EncodeArguments(
        transform=preprocessor.transform, observation=np.float32([4, -500, 77, 51]), inputs=np.ones(16, np.float32)
    )
    Job(encode_kernel, job, 1).run(1)
    assert job.inputs == pytest.approx([2, -10, 77, 0.2] + [0] * 12)


def test_initial_weights_are_orthogonal_with_the_usual_gains():
    weights = trainer_for(probe("verbs"), hidden=(32, 32)).model.weights
    for name, gain in (("policy.1", 2**0.5), ("value.1", 2**0.5), ("policy.head", 0.01), ("value.head", 1)):
        matrix = weights[f"{name}.weight"] / gain
        np.testing.assert_allclose(matrix @ matrix.T, np.eye(len(matrix)), atol=1e-5)
