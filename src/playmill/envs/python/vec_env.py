"""A vector env of Python envs, which are stepped in this process or in workers."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from playmill.envs.python.env_group import EnvFactory, GroupReply, ResetCommand
from playmill.envs.python.episodes import EpisodeTabulator, mean_over_agents
from playmill.envs.python.step_buffer import SUCCESS_KEY, FinishedEpisode
from playmill.envs.python.workers import InProcessPool, WorkerPool
from playmill.envs.runtime import Runtime
from playmill.envs.spaces.codecs import ObservationOrigin
from playmill.envs.spec import EnvSpec
from playmill.envs.step_kernels import SUCCESSES, allocate_vec_buffers
from playmill.envs.vec_env import EpisodeResults, VecEnv
from playmill.kit.buffers import allocate_buffers
from playmill.kit.game import CUTOFF, FAILURE, ONGOING
from playmill.kit.record_types import as_numpy
from playmill.utils.array_types import BoolArray, Float64Array, Int64Array
from playmill.utils.heartbeat import count_env_steps
from playmill.utils.seeding import Purpose, derive_seeds

_OUTCOMES = np.array([ONGOING, FAILURE, CUTOFF])  # indexed by NOT_DONE, TERMINATED and TRUNCATED: CUTOFF is truncation
_SEED_SHIFT = np.uint64(34)  # leaves 30 bits of a seed


class PythonVecEnv(VecEnv):
    """Runs `num_instances` instances of a Python env. Make one with `make_vec_env`.

    Its observations, masks and actions are the arrays that the instances' runners read and write, so nothing is
    copied between the two. A terminated episode has the outcome `FAILURE`; `successes` says whether it succeeded.
    """

    def __init__(self, spec: EnvSpec, factory: EnvFactory, num_instances: int, runtime: Runtime) -> None:
        if runtime.mode == "plain":  # a debugger needs the terminal, and no time limit
            runtime = replace(runtime, workers=0, env_timeout=None)
        if runtime.mode == "checked":  # a check must see all observations, and what the env itself does with its seed
            factory = factory._replace(keeps_terminal_observations=True, seeds_all_rngs=False)
        rows = factory.rows_per_instance
        buffers = allocate_buffers(spec.observation_layout, spec.action_layout, num_instances * rows, rewards=1)
        vec = allocate_vec_buffers(buffers, spec.observation_layout)
        super().__init__(spec, vec, runtime.threads)

        self.env_seconds = 0.0  # the time spent inside the instances, summed over workers
        self.steps_taken = 0
        self._num_instances = num_instances
        self._rows_per_instance = rows
        self._origin: ObservationOrigin = {}
        self._finished: list[FinishedEpisode] = []  # since the last `take_totals`
        self._tabulator = EpisodeTabulator()

        self.workers = min(runtime.workers or 0, num_instances)
        parts = [range(num_instances)]
        if num_instances > 1:
            middle = (num_instances + 1) // 2
            self.split_index = middle * rows
            if self.workers:
                parts = [range(middle), range(middle, num_instances)]
        self._parts = [slice(part.start * rows, part.stop * rows) for part in parts]

        self._pool: InProcessPool | WorkerPool
        if self.workers:
            self._pool = WorkerPool(factory, parts, runtime.env_timeout, self.workers)
        else:
            self._pool = InProcessPool(factory, num_instances, runtime.env_timeout)

        arrays = self._pool.arrays
        buffers.observations = arrays.observations
        buffers.masks = arrays.masks
        buffers.actions = arrays.actions
        buffers.real_actions = arrays.actions.view(np.float32)
        buffers.seats = arrays.seats
        buffers.own_seats = arrays.own_seats
        buffers.lengths = arrays.lengths
        vec.final_observations = arrays.final_observations
        vec.stages = arrays.stages
        vec.has_masks = True
        self.live = arrays.live
        self.set_stages(spec.last_stage)

    @property
    def parts(self) -> list[slice]:
        return self._parts

    @property
    def channel_rewards(self) -> Float64Array:
        return self._pool.arrays.rewards[:, None]

    def set_observation_origin(self, origin: ObservationOrigin) -> None:
        self._origin = origin

    def reset(self, seeds: NDArray[np.uint64]) -> None:
        self._reset_instances(dict(enumerate(seeds.reshape(self._num_instances, -1))))

    def reset_alone(self, instance: int, seeds: NDArray[np.uint64]) -> None:
        """Reset one instance from a seed for each of its rows, and stop all others."""
        self._reset_instances({instance: seeds}, stops_others=True)

    def _reset_instances(
        self, seeds: dict[int, NDArray[np.uint64]], step_cap: int | None = None, stops_others: bool = False
    ) -> None:
        """Reset the instances that have seeds. With a step cap, each plays one episode in each row and then stops."""
        agent_words = as_numpy(self._vec.agent_rngs).view(np.uint64)
        env_seeds = {}
        for instance, row_seeds in seeds.items():
            rows = slice(instance * self._rows_per_instance, (instance + 1) * self._rows_per_instance)
            agent_words[rows] = row_seeds
            self.agent_memory[rows] = 0
            # Any generator takes a seed below 2³¹. Training gets even ones and evaluation odd ones, so they never meet.
            parity = 0 if step_cap is None else 1
            env_seeds[instance] = (2 * (row_seeds >> _SEED_SHIFT) + parity).tolist()

        for part in range(len(self._parts)):
            self._pool.send(part, ResetCommand(env_seeds, step_cap, stops_others, self._origin))
        for part in range(len(self._parts)):
            for reply in self._pool.receive(part):
                self.mask_source = self.mask_source or reply.mask_source

    def step_async(self, part: int) -> None:
        steps = int(np.count_nonzero(self.live[self._parts[part]]))
        self.steps_taken += steps
        count_env_steps(steps)
        self._pool.send(part, None)

    def step_wait(self, part: int) -> None:
        for reply in self._receive(part):
            self._finished += reply.episodes

    def step_some(self, is_moving: BoolArray) -> None:
        is_held = self._pool.arrays.is_held
        is_held[:] = ~is_moving
        try:
            self.step()
        finally:
            is_held[:] = False

    def _receive(self, part: int) -> list[GroupReply]:
        """Wait for a part's step, and fill in its rewards, outcomes and successes."""
        replies = self._pool.receive(part)
        rows = self._parts[part]
        arrays = self._pool.arrays
        vec = self._vec
        vec.rewards[rows] = arrays.rewards[rows]
        if vec.reward_weights[0] != 1:
            vec.rewards[rows] *= vec.reward_weights[0]
        self._buffers.outcomes[rows] = _OUTCOMES[arrays.dones[rows]]
        self._clear_memory_of_done(rows)
        for reply in replies:
            self.env_seconds += reply.seconds
            for row, _, _, _, metrics in reply.episodes:
                vec.last_results[row, SUCCESSES] = 1.0 if metrics.get(SUCCESS_KEY, 0.0) >= 1 else 0.0
        return replies

    def take_totals(self, rows: slice = slice(None)) -> EpisodeResults:
        counted_rows = range(self.num_envs)[rows]
        episodes = [episode for episode in self._finished if episode[0] in counted_rows]
        self._finished = []
        return self._tabulator.totals(episodes)

    def play_episodes(
        self,
        seeds: NDArray[np.uint64],
        choose_actions: Callable[[Int64Array], None],
        step_cap: int,
        after_step: Callable[[], None] | None = None,
        cases: Int64Array | None = None,
    ) -> tuple[EpisodeResults, BoolArray]:
        # An instance is reset as a whole, so it gets a block of episodes: one, or one for each of its sub-envs.
        num_episodes = len(seeds)
        rows = self._rows_per_instance
        agents = self.spec.agents_per_episode
        block_starts = iter(range(0, num_episodes, rows // agents))
        episode_of_row = np.zeros(self.num_envs, np.int64)  # the last block may reach beyond `num_episodes`
        running: set[int] = set()
        finished: list[list[FinishedEpisode]] = [[] for _ in seeds]  # by episode: one entry for each agent

        def start_next_blocks(instances: Iterable[int], stops_others: bool = False) -> None:
            block_seeds = {}
            for instance, start in zip(instances, block_starts, strict=False):
                episode_of_row[instance * rows : (instance + 1) * rows] = start + np.arange(rows) // agents
                block_seeds[instance] = self._row_seeds(seeds[start:])
                running.add(instance)
            if block_seeds:
                self._reset_instances(block_seeds, step_cap, stops_others)

        start_next_blocks(range(self._num_instances), stops_others=True)  # the others may be in training's episodes
        parts = range(len(self._parts))
        while running:
            choose_actions(np.where(self.live & (episode_of_row < num_episodes), episode_of_row, -1))
            for part in parts:
                self.step_async(part)
            replies = [reply for part in parts for reply in self._receive(part)]
            if after_step is not None:
                after_step()

            for reply in replies:
                for episode in reply.episodes:
                    number = episode_of_row[episode[0]]
                    if number < num_episodes:
                        finished[number].append(episode)
            stopped = [instance for reply in replies for instance in reply.stopped]
            running.difference_update(stopped)
            start_next_blocks(stopped)

        episodes = [mean_over_agents(each) for each in finished]
        return EpisodeTabulator().tabulate(episodes), np.array([capped for _, _, _, capped, _ in episodes])

    def start_episode(self, seed: np.uint64, case: int, step_cap: int) -> None:
        """Start an episode in the first instance. A Python env has no cases (numbered levels), so `case` is ignored."""
        self._reset_instances({0: self._row_seeds(np.array([seed]))}, step_cap)

    def _row_seeds(self, episode_seeds: NDArray[np.uint64]) -> NDArray[np.uint64]:
        """Return a seed for each row of an instance that plays the first of these episodes."""
        rows = self._rows_per_instance
        if self.spec.agents_per_episode > 1:  # the agents share the env's seed, but each samples from its own stream
            other_seeds = derive_seeds(int(episode_seeds[0]), Purpose.EVALUATION, rows - 1)
            return np.concatenate([episode_seeds[:1], other_seeds])
        return np.resize(episode_seeds[:rows], rows)

    def render(self) -> object:
        return self._pool.group.render() if isinstance(self._pool, InProcessPool) else None

    def close(self) -> None:
        self._pool.close()
