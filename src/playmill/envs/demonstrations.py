"""Demonstrations, each of which is a seed and the actions that follow it, and their replay in a simulator."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from playmill.envs.action_kernels import is_legal, write_masks
from playmill.envs.simulator import Simulator
from playmill.envs.step_kernels import VecBuffers, reset_env, run_rule, seed_rngs, tile_bounds, write_observations
from playmill.jit.bundle import Bundle
from playmill.jit.compiler import fastmath
from playmill.jit.jobs import STATUS_ERROR, STATUS_OK, Job
from playmill.jit.memory import copy_rows
from playmill.kit.game import ONGOING
from playmill.utils.array_types import BoolArray, Int64Array

_NOT_STARTED = -1  # as a position
_UNCHANGED = -1  # as a target


class Demonstration(NamedTuple):
    """One episode of a compiled game, with all that is needed to replay it exactly."""

    seed: int
    case: int  # which of the game's numbered levels it plays
    hold: int  # how many calls of the `step` rule each action lasts
    actions: NDArray[np.int32]  # (length, slots), laid out as `VecEnv.actions`


class Demonstrations(Bundle):
    """Several demonstrations as arrays. All but `actions` have an entry for each."""

    seeds: NDArray[np.uint64]
    cases: Int64Array
    holds: Int64Array
    lengths: Int64Array  # in actions
    offsets: Int64Array  # of each demonstration's first row in `actions`
    actions: NDArray[np.int32]

    @classmethod
    def of(cls, demonstrations: Sequence[Demonstration]) -> Self:
        seeds, cases, holds, actions = zip(*demonstrations, strict=True)
        lengths = np.array([len(each) for each in actions], np.int64)
        return cls(
            seeds=np.array(seeds, np.uint64),
            cases=np.array(cases, np.int64),
            holds=np.array(holds, np.int64),
            lengths=lengths,
            offsets=np.cumsum(lengths) - lengths,
            actions=np.concatenate(actions),
        )


class DemonstrationReplayer:
    """Moves envs along demonstrations. An episode that ends on the way is not followed by another.

    Args:
        envs: A simulator that `steps_in_kernels`.
        demonstrations: The demonstrations that can be assigned to the envs.
        reseed: Whether an env's generators are seeded anew once it has reached its target. It then does not repeat the
            demonstration's luck.

    Attributes:
        assigned: The index of each env's demonstration.
        positions: How many of its actions each env has played.
        is_legal: Whether each env's next demonstrated action obeys the masks. That action is left in `envs.actions`.
    """

    def __init__(self, envs: Simulator, demonstrations: Demonstrations, reseed: bool = False) -> None:
        if not envs.steps_in_kernels:
            raise TypeError("Demonstrations are replayed by compiled rules, which this simulator lacks.")
        self.demonstrations = demonstrations
        self.assigned = np.zeros(envs.num_envs, np.int64)
        self.positions = np.zeros(envs.num_envs, np.int64)
        self.is_legal = np.zeros(envs.num_envs, np.bool_)
        self._targets = np.zeros(envs.num_envs, np.int64)
        self._envs = envs
        arguments = _ReplayArguments(
            vec=envs.vec_buffers,
            demonstrations=demonstrations,
            assigned=self.assigned,
            positions=self.positions,
            targets=self._targets,
            is_legal=self.is_legal,
            last_stage=envs.spec.last_stage,
            reseed=reseed,
        )
        self._job = Job(_replay_kernel, arguments, envs.threads)

    def assign(self, rows: Int64Array, indices: Int64Array) -> None:
        """Give some envs new demonstrations, whose episodes start with the next `advance_to`."""
        self.assigned[rows] = indices
        self.positions[rows] = _NOT_STARTED

    def advance_to(self, rows: Int64Array | slice, positions: Int64Array) -> None:
        """Step the envs in `rows` until each has played `positions` actions in all, or its episode has ended."""
        self._targets[:] = _UNCHANGED
        self._targets[rows] = positions
        self._envs.run(self._job)


class _ReplayArguments(Bundle):
    vec: VecBuffers
    demonstrations: Demonstrations
    assigned: Int64Array
    positions: Int64Array
    targets: Int64Array
    is_legal: BoolArray
    last_stage: int
    reseed: bool


@fastmath
def _start_demonstration(job: _ReplayArguments, env: int) -> bool:
    """Reset an env to the start of its demonstration. Its own stream and stage are kept for its later episodes."""
    vec = job.vec
    own_word = vec.episode_rngs[env].splitmix_word
    own_stage = vec.stages[env]
    vec.episode_rngs[env].splitmix_word = job.demonstrations.seeds[job.assigned[env]]
    vec.stages[env] = job.last_stage
    vec.cases[env] = job.demonstrations.cases[job.assigned[env]]
    vec.buffers.outcomes[env] = ONGOING
    job.positions[env] = 0
    succeeded = reset_env(vec, env)
    vec.episode_rngs[env].splitmix_word = own_word
    vec.stages[env] = own_stage
    return succeeded


@fastmath
def _replay(job: _ReplayArguments, env: int) -> bool:
    """Play an env up to its target. If the demonstration goes on, observe the state and check the next action."""
    vec = job.vec
    buffers = vec.buffers
    demonstrations = job.demonstrations
    index = job.assigned[env]
    if job.positions[env] == _NOT_STARTED and not _start_demonstration(job, env):
        return False
    while job.positions[env] < job.targets[env] and buffers.outcomes[env] == ONGOING:
        copy_rows(buffers.actions, env, demonstrations.actions, demonstrations.offsets[index] + job.positions[env], 1)
        if not run_rule(vec, buffers.step, env, env + 1, demonstrations.holds[index]):
            return False
        job.positions[env] += 1
    if buffers.outcomes[env] != ONGOING or job.positions[env] == demonstrations.lengths[index]:
        return True

    if job.reseed:
        seed_rngs(vec, env)
    if not (run_rule(vec, buffers.potential, env, env + 1, 0) and write_observations(vec, env, env + 1, True)):
        return False
    vec.last_potentials[env] = buffers.potentials[env]

    copy_rows(buffers.actions, env, demonstrations.actions, demonstrations.offsets[index] + job.positions[env], 1)
    job.is_legal[env] = True
    for slot in range(len(buffers.slots)):
        if not write_masks(vec, env, env + 1, slot):
            return False
        if not is_legal(buffers, env, slot):  # the `legal` rule must not see an illegal earlier slot
            job.is_legal[env] = False
            break
    return True


def _replay_kernel(job: _ReplayArguments, tile: int, worker: int) -> int:
    start, stop = tile_bounds(job.vec.num_envs, tile)
    for env in range(start, stop):
        if job.targets[env] != _UNCHANGED and not _replay(job, env):
            return STATUS_ERROR
    return STATUS_OK
