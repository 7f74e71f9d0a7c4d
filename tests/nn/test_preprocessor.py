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
    pieces = [rng.normal(1000 + index, 0.1, (size, 3)).astype(np.float32) for index, size in enumerate(sizes)]
    encoder = Preprocessor(ObservationLayout({"x": kit.Vector(3)}), normalize=True)
    for piece in pieces:
        StatisticsUpdater(encoder, threads=2).add(piece)
    whole = np.concatenate(pieces).astype(np.float64)
    np.testing.assert_allclose([encoder.mean, encoder.variance], [whole.mean(axis=0), whole.var(axis=0)], rtol=1e-7)


class Encoded(Bundle):
    encoding: InputTransform
    observation: np.ndarray
    inputs: np.ndarray


def encode_one(work, task, worker):
    encode(work.encoding, work.observation, work.inputs)
    return STATUS_OK


def test_numbers_are_clipped_pixels_scaled_and_flags_left_alone():
    fields = {"x": kit.Vector(2), "flag": kit.Vector(1, normalize=False), "pixel": kit.Grid(1, 1, 1, high=255)}
    encoder = Preprocessor(ObservationLayout(fields), normalize=True)
    StatisticsUpdater(encoder, threads=1).add(np.float32([[1, 1, 5, 0], [3, 3, 7, 9]]))
    work = Encoded(
        encoding=encoder.transform, observation=np.float32([4, -500, 77, 51]), inputs=np.ones(16, np.float32)
    )
    Job(encode_one, work, 1).run(1)
    assert work.inputs == pytest.approx([2, -10, 77, 0.2] + [0] * 12)


def test_first_weights_are_orthogonal_with_the_usual_gains():
    weights = trainer_for(probe("verbs"), hidden=(32, 32)).model.weights
    for name, gain in (("policy.1", 2**0.5), ("value.1", 2**0.5), ("policy.head", 0.01), ("value.head", 1)):
        matrix = weights[f"{name}.weight"] / gain
        np.testing.assert_allclose(matrix @ matrix.T, np.eye(len(matrix)), atol=1e-5)
