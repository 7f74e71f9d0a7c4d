"""`VecEnv`, the interface to many copies of an env."""

import abc
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from playmill.envs import action_kernels
from playmill.envs.faults import explain_fault
from playmill.envs.spaces.codecs import ObservationOrigin
from playmill.envs.spec import EnvSpec
from playmill.envs.step_kernels import SUCCESSES, VecBuffers, num_tiles
from playmill.jit.jobs import Job
from playmill.kit.game import CUTOFF, ONGOING
from playmill.kit.record_types import Array, as_numpy
from playmill.kit.rng import Rng
from playmill.utils.array_types import BoolArray, Float32Array, Float64Array, Int64Array
from playmill.utils.deadline import Deadline

Kernel = Callable[[VecBuffers, int, int], int]


class EpisodeResults(NamedTuple):
    """The results of episodes in the env's own units: either an entry for each episode, or sums over several.

    A metric or a success that an episode did not report is NaN.
    """

    episodes: Float64Array  # 1 for each
    successes: Float64Array
    lengths: Float64Array
    channels: dict[str, Float64Array]  # the unweighted return of each reward channel
    metrics: dict[str, Float64Array]


class VecEnv(abc.ABC):
    """Many copies of an env that step together, each in a row of its own. Close it when done, or use `with`.

    It differs from a Gymnasium vector env in that `reset` and `step` return nothing. The results are properties, most
    of them views of arrays that the next step overwrites, so copy what you keep. An env whose episode ends starts the
    next in the same step, as in Gymnasium's same-step mode. What happens in an env depends only on its seed and its
    actions. Actions are trusted to obey the masks.

    In a game for several players, observations, masks and actions are those of the seat to play, which `seats` gives.
    Rewards, results and final observations are those of each env's own seat, which `set_own_seats` chooses.

    Example:
        with make_vec_env(spec, 8, Runtime()) as envs:
            envs.reset(seeds)
            for _ in range(100):
                envs.step(policy(envs.observations))
                print(envs.rewards, envs.terminated, envs.truncated)
    """

    workers = 0
    """The number of processes that step the envs. With 0, this process does."""
    split_index = 0
    """The first row of the second of the `parts`. It is set even without workers, and is 0 if there can be no split."""
    mask_source: str | None = None
    """Where the masks come from, in words, or None if there are none. It is known after `reset`."""
    steps_in_kernels = False
    """Whether compiled code may step the envs itself, by calling `step_kernels.step_envs` on `vec_buffers`."""

    def __init__(self, spec: EnvSpec, vec_buffers: VecBuffers, threads: int) -> None:
        self.spec = spec
        self.threads = threads
        self.num_seats = spec.players
        """The number of seats for which the caller acts."""
        self.live: BoolArray = np.ones(vec_buffers.num_envs, np.bool_)
        """Whether each row's next step is a transition. The other rows are idle, and their values mean nothing.

        A row is idle while its PettingZoo agent is out of play, and for the step that only resets a next-step env.
        """
        self.agent_memory: Float32Array = np.zeros((vec_buffers.num_envs, 0), np.float32)
        """What each row's agent remembers. It is kept here so that it is cleared, moved and saved with its episode."""
        self.deadline = Deadline()
        """When `step_overlapped` is to stop early."""
        self._vec = vec_buffers
        self._buffers = vec_buffers.buffers
        self._jobs: dict[Kernel, Job[VecBuffers]] = {}

    @property
    def num_envs(self) -> int:
        return self._vec.num_envs

    # Resetting and stepping

    @abc.abstractmethod
    def reset(self, seeds: NDArray[np.uint64]) -> None:
        """Start new episodes, from a seed for each env."""

    def step(self, actions: Mapping[str, ArrayLike] | ArrayLike | None = None) -> None:
        """Step every env.

        Args:
            actions: An array for each part of the action by its name, or rows that are laid out as `actions`. None
                plays what has been written into `actions` already, which saves a copy.
        """
        if isinstance(actions, Mapping):
            for name, values in actions.items():
                self.action_records[name] = values
        elif actions is not None:
            self.actions[:] = np.reshape(actions, self.actions.shape)
        parts = range(len(self.parts))
        for part in parts:
            self.step_async(part)
        for part in parts:
            self.step_wait(part)

    def step_some(self, is_moving: BoolArray) -> None:
        """In a game for several players, step only the marked envs. The others get no reward, and do not end."""
        raise NotImplementedError

    def close(self) -> None:  # noqa: B027 (most vector envs hold nothing but memory)
        """Release the envs and their workers. It may be called twice."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    # What the next step starts from

    @property
    def observations(self) -> Float32Array:
        """(num_envs, observation size), laid out as `spec.observation_layout` says."""
        return self._buffers.observations[: self.num_envs]

    @property
    def actions(self) -> NDArray[np.int32]:
        """(num_envs, slots): the option chosen in each slot. A slot for a real number holds the bits of a float32."""
        return self._buffers.actions[: self.num_envs]

    @property
    def real_actions(self) -> Float32Array:
        """The memory of `actions` as float32, for the slots that hold real numbers."""
        return self._buffers.real_actions[: self.num_envs]

    @property
    def action_records(self) -> np.recarray[Any, Any]:
        """The memory of `actions` as one record for each env, with a field for each part of the action."""
        return self.actions.view(self.spec.action_layout.dtype)[:, 0].view(np.recarray)

    @property
    def masks(self) -> BoolArray:
        """(num_envs, action width): the masks under which `actions` were chosen. See `compute_mask`."""
        return self._buffers.masks[: self.num_envs]

    def compute_mask(self, slot: int) -> BoolArray:
        """Return which options of one slot are legal in each env, given the earlier slots in `actions`.

        A mask may depend on the earlier slots, so an agent clears `actions` and then goes through all slots in order:
        it computes a slot's mask, and writes its choice. The mask of a real number says whether it is used.
        """
        self._vec.mask_slot = slot
        self._run_kernel(action_kernels.mask_kernel)
        layout = self.spec.action_layout.slots[slot]
        return self.masks[:, layout.start : layout.start + layout.width]

    @property
    def states(self) -> np.recarray[Any, Any]:
        """Each env's state as a record of `spec.state_dtype`, to read or to change in place."""
        if self.spec.state_dtype is None:
            raise TypeError("This env's state is opaque.")
        return self._buffers.states.view(self.spec.state_dtype)[: self.num_envs, 0].view(np.recarray)

    @property
    def seats(self) -> Int64Array:
        """The seat that moves next in each env."""
        return self._buffers.seats[: self.num_envs]

    @property
    def episode_lengths(self) -> Int64Array:
        """The steps of each episode in progress. An action that is held for several frames counts as several.

        A Python env counts them only if it has several players.
        """
        return self._buffers.lengths[: self.num_envs]

    @property
    def potentials(self) -> Float64Array:
        """The shaping potential of each env's state, or 0 without shaping."""
        return self._vec.last_potentials[: self.num_envs]

    def render(self) -> object:
        """Return what the first env's own `render` returns. It is None if there is none, or if workers step it."""
        return None

    # The results of the last step

    @property
    def rewards(self) -> Float32Array:
        """The rewards to learn from: the weighted sum of the reward channels, plus shaping."""
        return self._vec.rewards[: self.num_envs]

    @property
    def channel_rewards(self) -> Float64Array:
        """(num_envs, channels): the unweighted reward in each channel."""
        return self._buffers.channels[: self.num_envs]

    @property
    def outcomes(self) -> Int64Array:
        """`kit.ONGOING`, or how the episode ended: `SUCCESS` and `FAILURE` terminate it, and `CUTOFF` truncates it."""
        return self._buffers.outcomes[: self.num_envs]

    @property
    def dones(self) -> BoolArray:
        """Whether each episode terminated or was truncated."""
        return np.not_equal(self.outcomes, ONGOING)

    @property
    def terminated(self) -> BoolArray:
        return self.dones & ~self.truncated

    @property
    def truncated(self) -> BoolArray:
        return np.equal(self.outcomes, CUTOFF)

    @property
    def successes(self) -> BoolArray:
        """Whether each env's last finished episode was a success."""
        return np.not_equal(self._vec.last_results[: self.num_envs, SUCCESSES], 0)

    @property
    def final_observations(self) -> Float32Array:
        """The last observation of each episode that was truncated. After a termination, a row may be out of date."""
        return self._vec.final_observations[: self.num_envs]

    @abc.abstractmethod
    def take_totals(self, rows: slice = slice(None)) -> EpisodeResults:
        """Return sums over the episodes that some rows have finished since the last call, and forget all episodes."""

    # Settings

    def set_stages(self, stages: ArrayLike) -> None:
        """Set the curriculum's stage for all later episodes: one for all envs, or one for each."""
        self._vec.stages[: self.num_envs] = stages

    @property
    def stages(self) -> NDArray[np.int32]:
        """The stage that each env's next episode will have. It is the last one until `set_stages` is called."""
        return self._vec.stages[: self.num_envs]

    def set_own_seats(self, seats: ArrayLike) -> None:
        """Set the seat whose rewards and results are reported, for all envs or for each. Reset the envs afterwards."""
        self._buffers.own_seats[: self.num_envs] = seats

    @property
    def own_seats(self) -> Int64Array:
        return self._buffers.own_seats[: self.num_envs]

    def set_cases(self, cases: ArrayLike) -> None:
        """Set the case (the numbered level) of each env's next episode only. With -1, the game chooses."""
        self._vec.cases[: self.num_envs] = cases

    def set_reward_weights(self, weights: Mapping[str, float]) -> None:
        """Set the weight of each channel in `rewards`. A channel that is left out gets its default."""
        self._vec.reward_weights[:] = [weights.get(name, default) for name, default in self.spec.rewards.items()]

    def set_shaping_discount(self, discount: float) -> None:
        """Set the discount of potential-based shaping, which should be the learner's."""
        self._vec.discount = discount

    def set_observation_origin(self, origin: ObservationOrigin) -> None:  # noqa: B027 (float32 needs no origin)
        """Set what is subtracted from high-precision observations before rounding, from the next reset on."""

    # Stepping one part while actions are chosen for another

    @property
    def parts(self) -> list[slice]:
        """Groups of rows that can be stepped separately. There are two with workers, and otherwise one."""
        return [slice(0, self.num_envs)]

    @abc.abstractmethod
    def step_async(self, part: int) -> None:
        """Begin to step one of the `parts`. Its rows must be left alone until `step_wait`."""

    def step_wait(self, part: int) -> None:  # noqa: B027 (without workers, `step_async` may do all the work)
        """Finish the step of a part. Parts must finish in the order in which they began."""

    def step_overlapped(
        self,
        num_steps: int,
        choose_actions: Callable[[int, slice], None],
        after_step: Callable[[int, slice], None] | None = None,
    ) -> int:
        """Take some steps, choosing actions for one part while the other steps. Both callbacks get (step, rows).

        Returns:
            The number of steps, which is at least 1, and less than `num_steps` only if the `deadline` has passed.
        """
        step = 0
        while step <= num_steps:
            if step > 0 and self.deadline.is_overdue():
                num_steps = step
            for part, rows in enumerate(self.parts):
                if step > 0:
                    self.step_wait(part)
                    if after_step is not None:
                        after_step(step - 1, rows)
                if step < num_steps:
                    choose_actions(step, rows)
                    self.step_async(part)
            step += 1
        return num_steps

    # For evaluation

    @abc.abstractmethod
    def play_episodes(
        self,
        seeds: NDArray[np.uint64],
        choose_actions: Callable[[Int64Array], None],
        step_cap: int,
        after_step: Callable[[], None] | None = None,
        cases: Int64Array | None = None,
    ) -> tuple[EpisodeResults, BoolArray]:
        """Play one episode for each seed. The episodes in progress are discarded. `num_envs` may shrink meanwhile.

        Args:
            seeds: One for each episode.
            choose_actions: Writes `actions`. It is given the index of each row's episode, or -1 if it does not count.
            step_cap: Episodes are truncated after this many steps.
            after_step: Called after each step, while the properties hold its results.
            cases: The case of each episode, in an env that has cases. By default they come in turn.

        Returns:
            The result of each episode, and whether the cap stopped it.
        """

    def start_episode(self, seed: np.uint64, case: int, step_cap: int) -> None:
        """In a vector env of the smallest size, start one of evaluation's episodes, to be stepped by the caller."""
        self._buffers.max_steps = step_cap
        self.set_cases(case)
        self.reset(np.array([seed]))

    # For agents

    @property
    def agent_rngs(self) -> Array[Rng]:
        """The generator that each row's agent draws from. It is seeded with the env, so no row depends on another."""
        return self._vec.agent_rngs

    def resize_agent_memory(self, size: int) -> None:
        """Give each row `size` zeros of `agent_memory`, unless it has that size already.

        With several seats, each gets that many. Their agents may differ, so the memory then never shrinks.
        """
        width = size if self.num_seats == 1 else max(self.num_seats * size, self.agent_memory.shape[1])
        if self.agent_memory.shape[1] != width:
            self.agent_memory = np.zeros((len(self.agent_memory), width), np.float32)

    def memory_to_play(self, rows: Int64Array, size: int) -> Float32Array:
        """Return a copy of the first `size` numbers that the seat to play remembers in some rows."""
        return self._memory_by_seat()[rows, self._memory_seats(rows), :size]

    def set_memory_to_play(self, rows: Int64Array, memory: Float32Array) -> None:
        """Store what the seat to play remembers in some rows. The memory of an idle row stays zero."""
        self._memory_by_seat()[rows, self._memory_seats(rows), : memory.shape[1]] = memory * self.live[rows, None]

    def _memory_by_seat(self) -> Float32Array:
        num_rows, width = self.agent_memory.shape
        return self.agent_memory.reshape(num_rows, self.num_seats, width // self.num_seats)

    def _memory_seats(self, rows: Int64Array) -> Int64Array | int:
        return self.seats[rows] if self.num_seats > 1 else 0

    def write_agent_memory(self, rows: slice, memory: Float32Array) -> None:
        """Store the agents' memory for some rows. That of an idle row stays zero."""
        self.agent_memory[rows] = memory
        self.agent_memory[rows][~self.live[rows]] = 0

    def _clear_memory_of_done(self, rows: slice) -> None:
        if self.agent_memory.size:
            self.agent_memory[rows][self.dones[rows]] = 0

    def choose_in_rows(self, is_chosen: BoolArray, choose: Callable[[], None]) -> None:
        """Call a function that writes actions, and undo what it does to the actions and generators of other rows."""
        rngs = as_numpy(self.agent_rngs).view(np.uint64, np.ndarray)[: self.num_envs, None]
        arrays = (self.actions, self.masks, rngs)
        before = [array.copy() for array in arrays]
        choose()
        is_other = ~is_chosen[:, None]
        for array, old in zip(arrays, before, strict=True):
            np.copyto(array, old, where=is_other)

    def sample_actions(self, rows: slice = slice(None)) -> None:
        """Write uniformly random legal actions into `actions`."""
        self._vec.choose_start, self._vec.choose_stop, _ = rows.indices(self.num_envs)
        self._run_kernel(action_kernels.sample_kernel)

    def scripted_actions(self, script: Callable[[Any, Any], None] | None = None) -> None:
        """Write the actions of a hand-written agent into `actions`, and raise a `GameError` if one is illegal.

        Args:
            script: A function that fills in `action_records` given `states`. By default, the game's `scripted` rule.
        """
        if script is None:
            self._run_kernel(action_kernels.scripted_kernel)
        else:
            self.actions[:] = 0
            script(self.states, self.action_records)
        self._run_kernel(action_kernels.check_actions_kernel)

    def play_randomly(self, num_steps: int) -> int:
        """Alternate `sample_actions` and `step` as fast as possible, and return the number of transitions."""
        transitions = 0

        def choose_actions(step: int, rows: slice) -> None:
            nonlocal transitions
            transitions += int(self.live[rows].sum())
            self.sample_actions(rows)

        self.step_overlapped(num_steps, choose_actions)
        return transitions

    # For compiled code

    @property
    def vec_buffers(self) -> VecBuffers:
        """The arrays behind the properties, as one bundle. Only kernels, such as a sampler, should need them."""
        return self._vec

    def run(self, job: Job[Any]) -> None:
        """Run a kernel on each tile of envs. If a fault of the game stops it, raise a `GameError`."""
        if not job.run(num_tiles(self.num_envs)):
            raise self._fault_error()

    def _fault_error(self) -> BaseException:
        return explain_fault(self.spec, self._vec)

    def _run_kernel(self, kernel: Kernel) -> None:
        if kernel not in self._jobs:
            self._jobs[kernel] = Job(kernel, self._vec, self.threads)
        self.run(self._jobs[kernel])
