"""A batch of Python envs, stepped in this process or in workers."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from playmill.envs.python.env_group import Report, Restart
from playmill.envs.python.game import OBJECTIVE, PythonGame
from playmill.envs.python.observation_codec import Origin
from playmill.envs.python.pool import InProcess, Pool, Workers
from playmill.envs.python.results import Tally, mean_episode
from playmill.envs.python.step_buffer import SUCCESS_KEY, Episode
from playmill.envs.step_kernels import SUCCESSES, allocate_games
from playmill.envs.vec_env import Act, Hook, Results, Runtime, VecEnv
from playmill.kit.entry_points import allocate_buffers
from playmill.kit.game import CUTOFF, FAILURE, ONGOING
from playmill.kit.records import as_numpy
from playmill.utils.array_types import BoolArray, Int64Array
from playmill.utils.seeding import Purpose, derive_seeds

_ENDINGS = np.array([ONGOING, FAILURE, CUTOFF])  # by the codes in `buffers.py`


class PythonVecEnv(VecEnv):
    game: PythonGame

    def __init__(self, game: PythonGame, count: int, runtime: Runtime) -> None:
        if runtime.mode == "plain":  # a debugger needs the terminal, and all the time in the world
            runtime = replace(runtime, workers=0, env_timeout=None)
        recipe, envs = game.arrange(count)
        is_checked = runtime.mode == "checked"  # a check must see what the env itself does with its seed
        recipe = recipe._replace(thorough=is_checked, reseeds=not is_checked)
        self._recipe, self._envs = recipe, envs
        self.workers, timeout = min(runtime.workers or 0, envs), runtime.env_timeout
        middle = (envs + 1) // 2
        self.split = middle * recipe.rows if envs > 1 else 0
        parts = [range(middle), range(middle, envs)] if self.workers and self.split else [range(envs)]
        self._parts = [slice(part.start * recipe.rows, part.stop * recipe.rows) for part in parts]
        buffers = allocate_buffers(game.observation_layout, game.action_layout, envs * recipe.rows, rewards=1)
        super().__init__(game, allocate_games(buffers, game.observation_layout), runtime.threads)
        self._tally = Tally()
        self.env_seconds = 0.0
        self.origin: Origin = {}
        """It is subtracted from observations from the next restart on."""

        self._pool: Pool = (
            Workers(recipe, parts, timeout, self.workers) if self.workers else InProcess(recipe, envs, timeout)
        )
        self._buffers = shared = self._pool.buffers
        buffers.observations, buffers.masks, self.live = shared.observations, shared.masks, shared.live
        buffers.actions, buffers.real_actions = shared.actions, shared.actions.view(np.float32)
        self.games.stages, shared.stages[:] = shared.stages, max(len(game.stages) - 1, 0)
        self.games.final_observations, self.games.masked = shared.final_observations, True

    @property
    def parts(self) -> list[slice]:
        return self._parts

    def reset(self, seeds: NDArray[np.uint64]) -> None:
        self._restart(dict(enumerate(seeds.reshape(self._envs, -1))), None)

    def reset_one(self, env: int, seeds: NDArray[np.uint64]) -> None:
        """Start one env from a seed for each of its rows. The others stand still."""
        self._restart({env: seeds}, None, stops_others=True)

    def _restart(self, seeds: dict[int, NDArray[np.uint64]], limit: int | None, stops_others: bool = False) -> None:
        """Envs get seeds below 2³¹, which any generator takes: odd ones if they are judged, and else even."""
        rows, players = self._recipe.rows, as_numpy(self.games.players).view(np.uint64)
        for env, words in seeds.items():
            players[env * rows :][:rows], self.memory[env * rows :][:rows] = words, 0
        small = {env: (2 * (words >> np.uint64(34)) + (limit is not None)).tolist() for env, words in seeds.items()}
        for part in range(len(self._parts)):
            self._pool.send(part, Restart(small, limit, stops_others, self.origin))
        for part in range(len(self._parts)):
            for report in self._pool.receive(part):
                self.mask_source = self.mask_source or report.mask_source

    def begin_step(self, part: int) -> None:
        self._pool.send(part, None)

    def finish_step(self, part: int) -> None:
        for report in self._receive(part):
            self._tally.add(report.episodes)
            for row, *_, numbers in report.episodes if self.game.stages or self.reports_successes else ():
                self.games.results[row, SUCCESSES] = numbers.get(SUCCESS_KEY, 0.0) >= 1

    def _receive(self, part: int) -> list[Report]:
        reports, rows = self._pool.receive(part), self._parts[part]
        self.games.rewards[rows] = self._buffers.rewards[rows]
        if (weight := self.games.weights[0]) != 1:
            self.games.rewards[rows] *= weight
        self.buffers.outcomes[rows] = _ENDINGS[self._buffers.outcomes[rows]]
        self._forget_ended(rows)
        self.env_seconds += sum(report.seconds for report in reports)
        return reports

    def play_randomly(self, steps: int) -> int:
        transitions = 0

        def choose(step: int, rows: slice) -> None:
            nonlocal transitions
            transitions += int(self.live[rows].sum())
            self.choose_randomly(rows)

        self.step_overlapped(steps, choose)
        return transitions

    def play_out(
        self, seeds: NDArray[np.uint64], act: Act, cap: int, after: Hook = None, cases: Int64Array | None = None
    ) -> tuple[Results, BoolArray]:
        """Each env plays a round at a time: one episode, or one in each of its sub-envs."""
        rows, shared = self._recipe.rows, self.game.rows_per_episode
        rounds = iter(range(0, len(seeds), rows // shared))  # each by its first episode
        playing: dict[int, int] = {}
        numbers = np.zeros((self._envs, rows), np.int64)  # of each row's episode
        lives: list[list[Episode]] = [[] for _ in seeds]

        def deal(envs: Iterable[int], stops_others: bool = False) -> None:
            dealt = dict(zip(envs, rounds, strict=False))
            playing.update(dealt)
            for env, first in dealt.items():
                numbers[env] = first + np.arange(rows) // shared
            if dealt:
                row_seeds = {env: _row_seeds(seeds[first:], rows, shared) for env, first in dealt.items()}
                self._restart(row_seeds, cap, stops_others)

        deal(range(self._envs), stops_others=True)  # they may be in the middle of training's episodes
        while playing:
            act(np.where(self.live & (numbers.ravel() < len(seeds)), numbers.ravel(), -1))
            parts = range(len(self._parts))
            for part in parts:
                self.begin_step(part)
            reports = [report for part in parts for report in self._receive(part)]
            if after is not None:
                after()
            for episode in (episode for report in reports for episode in report.episodes):
                env, row = divmod(episode[0], rows)
                if (number := playing[env] + row // shared) < len(seeds):
                    lives[number].append(episode)
            resting = [env for report in reports for env in report.resting]
            for env in resting:
                del playing[env]
            deal(resting)
        episodes = [mean_episode(each) for each in lives]
        return Tally().tabulate(episodes, OBJECTIVE), np.array([capped for *_, capped, _ in episodes])

    def begin_episode(self, seed: np.uint64, cap: int) -> None:
        """Play one episode in the first env, and then stand still with no row `live`."""
        self._restart({0: _row_seeds(np.array([seed]), self._recipe.rows, self.game.rows_per_episode)}, cap)

    def render(self) -> object:
        """What the first env's own `render` gives. The batch must have no workers."""
        assert isinstance(self._pool, InProcess)
        return self._pool.crew.render()

    def take_totals(self) -> Results:
        return self._tally.take_totals(OBJECTIVE)

    def close(self) -> None:
        self._pool.close()


def _row_seeds(seeds: NDArray[np.uint64], rows: int, shared: int) -> NDArray[np.uint64]:
    """The first seeds, one for each row of an env. Rows that share an episode get streams of their own."""
    if shared > 1:
        return np.concatenate([seeds[:1], derive_seeds(int(seeds[0]), Purpose.EVALUATION, rows - 1)])
    return np.resize(seeds[:rows], rows)
