import contextlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from playmill.errors import InputError
from playmill.runs.real_steps import RealStepsWriter, StepSizes, read_real_steps, step_dtype
from support import build
from support.modelled import Mine, Slider

SPEC = build(Slider)
DTYPE = step_dtype(StepSizes.of(SPEC))


def numbered_steps(*numbers):
    steps = np.zeros(len(numbers), DTYPE)
    steps["steps"] = numbers
    return steps


def append(path, steps, spec=SPEC):
    with contextlib.closing(RealStepsWriter(path, spec, steps[:0])) as writer:
        writer.append(steps)


def numbers_in(path):
    return read_real_steps(path, SPEC)["steps"].tolist()


@given(lost=st.integers(0, 3 * DTYPE.itemsize))
def test_a_file_that_was_cut_anywhere_keeps_its_whole_steps_and_goes_on(tmp_path_factory, lost):
    path = tmp_path_factory.mktemp("steps") / "steps.bin"
    append(path, numbered_steps(1, 2, 3))
    path.write_bytes(path.read_bytes()[: path.stat().st_size - lost])
    whole = [1, 2, 3][: (3 * DTYPE.itemsize - lost) // DTYPE.itemsize]
    assert numbers_in(path) == whole
    append(path, numbered_steps(4))
    assert numbers_in(path) == [*whole, 4]


@given(position=st.integers(0, 3 * DTYPE.itemsize - 1), bit=st.integers(0, 7))
def test_a_flipped_bit_costs_one_step(tmp_path_factory, position, bit):
    path = tmp_path_factory.mktemp("steps") / "steps.bin"
    append(path, numbered_steps(0, 1, 2))
    content = bytearray(path.read_bytes())
    content[position - 3 * DTYPE.itemsize] ^= 1 << bit
    path.write_bytes(content)
    assert numbers_in(path) == [number for number in range(3) if number != position // DTYPE.itemsize]


@pytest.mark.parametrize("content", [b"", b"\0" * 5000, b'{"format": 2}\n'])
def test_another_kind_of_file_is_refused(tmp_path, content):
    (tmp_path / "steps.bin").write_bytes(content)
    with pytest.raises(InputError, match="damaged, is from a later playmill"):
        numbers_in(tmp_path / "steps.bin")


@pytest.mark.parametrize(
    ("field", "value"), [("observation", 2), ("next_observation", -1), ("action", 2), ("rewards", np.inf)]
)
def test_steps_that_the_env_cannot_have_made_are_refused(tmp_path, field, value):
    spec = build(Mine)
    steps = np.zeros(1, step_dtype(StepSizes.of(spec)))
    steps[field] = value
    append(tmp_path / "steps.bin", steps, spec)
    with pytest.raises(InputError, match="cannot have made"):
        read_real_steps(tmp_path / "steps.bin", spec)
