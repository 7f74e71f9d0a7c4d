"""The file in which a run with a world model keeps its real steps. Each is appended as soon as it has been taken.

The first line is JSON, with the format's number and the sizes of `StepSizes`. Records of `step_dtype` follow. Each ends
with a checksum, so a record that a crash has cut short or damaged is skipped, and the others are kept.
"""

import json
import logging
import os
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from playmill.envs.spec import EnvSpec
from playmill.errors import InputError
from playmill.kit.record_types import as_numpy
from playmill.utils.files import write_atomically
from playmill.utils.formatting import plural

REAL_STEPS_FILE = "real-steps.bin"
REAL_STEPS_FORMAT = 1

_MAX_HEADER_BYTES = 1024
_CHECKSUM_BYTES = 4

_log = logging.getLogger("playmill")

RealSteps = NDArray[Any]
"""An array of records of `step_dtype`."""


class StepSizes(NamedTuple):
    """The lengths of the arrays in a record."""

    observation: int
    action: int
    mask: int
    rewards: int

    @classmethod
    def of(cls, spec: EnvSpec) -> "StepSizes":
        action = spec.action_layout
        return cls(spec.observation_layout.size, len(action.slots), action.width, len(spec.rewards))


def step_dtype(sizes: StepSizes) -> np.dtype[Any]:
    """Return the type of a record, which has no padding."""
    return np.dtype(
        [
            ("steps", "<i8"),  # the run's count of real steps after this one, or 0 if it is from an earlier run
            ("age", "<i8"),  # the steps of its episode before this one
            ("observation", "<f4", (sizes.observation,)),
            ("mask", "u1", (sizes.mask,)),
            ("action", "<f4", (sizes.action,)),  # for each slot, the option's index or the real number
            ("rewards", "<f8", (sizes.rewards,)),  # by channel, unweighted
            ("next_observation", "<f4", (sizes.observation,)),  # at an episode's end, its last one
            ("terminated", "u1"),
            ("truncated", "u1"),
            ("crc32", "<u4"),  # of the record's other bytes
        ]
    )


def _header(sizes: StepSizes) -> bytes:
    return json.dumps({"format": REAL_STEPS_FORMAT, **sizes._asdict()}).encode() + b"\n"


def _checksums(steps: RealSteps) -> list[int]:
    rows = steps.view(np.uint8).reshape(len(steps), steps.itemsize)
    return [zlib.crc32(row[:-_CHECKSUM_BYTES].data) for row in rows]


def encode_steps(steps: RealSteps) -> bytes:
    """Return the bytes of some records, with their checksums."""
    steps = steps.copy()
    steps["crc32"] = _checksums(steps)
    return steps.tobytes()


def read_real_steps(path: Path, spec: EnvSpec) -> RealSteps:
    """Return the whole records in a file, or raise an `InputError` if it is not one of steps of this env."""
    sizes = StepSizes.of(spec)
    try:
        with path.open("rb") as file:
            header = file.readline(_MAX_HEADER_BYTES)
            content = file.read()
    except OSError as error:
        raise InputError(f"Cannot read the real steps in {path}: {error.strerror}.") from None
    if header != _header(sizes):
        raise InputError(f"{path} is damaged, is from a later playmill, or holds the steps of another env.")

    dtype = step_dtype(sizes)
    steps: RealSteps = np.frombuffer(content, dtype, len(content) // dtype.itemsize)
    is_intact = steps["crc32"] == _checksums(steps)
    if not is_intact.all():
        _log.warning(f"Skipping {plural(int((~is_intact).sum()), 'damaged step')} in {path}.")
    intact: RealSteps = steps[is_intact]
    if not _are_valid(intact, spec):  # anybody can compute a checksum
        raise InputError(f"{path} holds steps that this env cannot have made.")
    return intact


def _are_valid(steps: RealSteps, spec: EnvSpec) -> bool:
    has_problem = any(spec.observation_layout.find_problem(steps[name]) for name in ("observation", "next_observation"))
    is_finite = np.isfinite(steps["action"]).all() and (np.abs(steps["rewards"]) <= np.finfo(np.float32).max).all()
    slots = as_numpy(spec.action_layout.slots)
    is_choice = slots["real_index"] < 0
    choices = steps["action"][:, is_choice]
    are_options = ((choices >= 0) & (choices < slots["width"][is_choice])).all()
    return bool(is_finite and are_options and not has_problem)


class RealStepsWriter:
    """Appends to a file of real steps. A missing one is made, and starts with the records `first_steps`."""

    def __init__(self, path: Path, spec: EnvSpec, first_steps: RealSteps) -> None:
        header = _header(StepSizes.of(spec))
        if not path.exists():
            write_atomically(path, header + encode_steps(first_steps))
        size = path.stat().st_size
        os.truncate(path, size - (size - len(header)) % first_steps.itemsize)  # drops a record that was cut short
        self._file = path.open("ab")

    def append(self, steps: RealSteps) -> None:
        """Hand some records to the operating system, which keeps them if this process is killed."""
        self._file.write(encode_steps(steps))
        self._file.flush()

    def sync(self) -> None:
        """Wait until the records are on the disk, where they also survive a loss of power."""
        os.fsync(self._file.fileno())

    def close(self) -> None:
        self._file.close()
