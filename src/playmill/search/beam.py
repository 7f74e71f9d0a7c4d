"""`BeamSearch`, which finds a sequence of actions that wins an episode by following a trained policy."""

import math
import time
from typing import Any

import numpy as np

from playmill import kit
from playmill.agents.policy import Policy
from playmill.backends.inference import make_predictor, make_sampler
from playmill.envs.compiled import CompiledVecEnv
from playmill.errors import InputError
from playmill.nn.graph import BOTH
from playmill.nn.weights import LOG_STD
from playmill.search.go_explore import Trajectory
from playmill.utils.array_types import Float64Array, Int64Array
from playmill.utils.settings import check_range

_SELECTION_STEPS = 4  # between two selections
_DROPPED_SHARE = 0.25  # of the beam, in each selection
_MAX_WIDTH = 2**16


class BeamSearch:
    """Searches for actions that win one episode of a game, with a stochastic beam search that a policy guides.

    Many copies of the episode sample the policy's actions side by side. A copy's score is its reward so far plus the
    critic's value. Copies that lose, and every few steps those with the lowest scores, are replaced by clones of better
    ones. The first to succeed ends the search, so its solution is a quick one.

    Like `GoExplore`, it finds actions that rely on the episode's own luck. With a budget in steps, the result depends
    only on the seeds.

    Args:
        game: The game, with the reward weights that the policy was trained with.
        policy: A policy that fits the game, as `playmill.load` returns it.
        width: The number of copies.

    Example:
        ```python
        search = playmill.BeamSearch(game, playmill.load("runs/mine"))
        search.reset(seed=1)
        trajectory = search.find(seconds=10)
        ```
    """

    def __init__(self, game: kit.Game, policy: Policy, width: int = 128) -> None:
        check_range("width", width, 2, _MAX_WIDTH)
        if game.players > 1:
            raise InputError("Beam search is for a game with one player. With several, it would move for them all.")
        self._envs = CompiledVecEnv(game, width)
        self._model = policy._model
        self._model.check_fits(self._envs.spec)
        self._predictor = make_predictor(self._model, threads=1)
        self._sampler = make_sampler(self._model, self._envs, greedy=False)
        self._sampler.state.log_std = self._model.weights[LOG_STD]
        self.reset()

    def reset(self, seed: int = 0, case: int = 0) -> None:
        """Choose the episode to search, by its seed and by one of the game's `cases`."""
        self._seed = seed
        self._case = case

    def find(
        self, seed: int = 0, *, steps: float = math.inf, seconds: float = math.inf, temperature: float = 1.0
    ) -> Trajectory | None:
        """Search until the first success, until all copies have lost at once, or until a budget is spent.

        Args:
            seed: The seed of the search's own random choices.
            steps: About how many actions to try, in all copies together.
            seconds: The time limit.
            temperature: What the logits of discrete actions are divided by. Above 1, the copies differ more.

        Returns:
            The actions from the start of the episode, or None if no success was found.
        """
        check_range("temperature", temperature, 0, above=True)
        envs = self._envs
        deadline = time.monotonic() + seconds
        rng = np.random.default_rng(seed)
        envs.set_cases(np.full(envs.num_envs, self._case))
        envs.reset(np.full(envs.num_envs, self._seed, np.uint64))
        slots: Any = envs.spec.action_layout.slots
        is_discrete = np.repeat(slots["real_index"] < 0, slots["width"])
        scale = np.where(is_discrete, np.float32(1 / temperature), np.float32(1))
        returns = np.zeros(envs.num_envs)
        history: list[tuple[Int64Array, np.ndarray]] = []  # for each step, the row that each copy had, and its action
        while len(history) * envs.num_envs < steps and time.monotonic() < deadline:
            memory = envs.agent_memory[: envs.num_envs]
            outputs, values = self._predictor.predict(envs.observations, BOTH, memory)
            scores = returns + values * self._model.reward_scale
            parents = _select(scores, rng, drops_worst=len(history) % _SELECTION_STEPS == 0)
            self._clone(parents, rng)
            self._sampler.sample(outputs[parents] * scale)
            history.append((parents, envs.actions.copy()))
            envs.step()

            (winners,) = np.nonzero(envs.dones & envs.successes)
            if len(winners):
                lengths = envs.last_results().lengths[winners]
                return self._trajectory(history, int(winners[lengths.argmin()]), int(lengths.min()))
            returns = np.where(envs.dones, -np.inf, returns[parents] + envs.rewards)
            if envs.dones.all():
                break
        return None

    def _clone(self, parents: Int64Array, rng: np.random.Generator) -> None:
        """Make each row a copy of its parent, but with a stream of its own for sampling actions."""
        rows = np.flatnonzero(parents != np.arange(len(parents)))
        arrays = self._envs.state_arrays()
        for array in arrays.values():
            array[rows] = array[parents[rows]]
        arrays["players"][:] = rng.integers(2**63, size=arrays["players"].shape, dtype=np.uint64)

    def _trajectory(self, history: list[tuple[Int64Array, np.ndarray]], row: int, length: int) -> Trajectory:
        actions = []
        for parents, step_actions in reversed(history):
            actions.append(step_actions[row])
            row = parents[row]
        return Trajectory(np.array(actions[::-1]), self._envs.spec.frame_skip, length)


def _select(scores: Float64Array, rng: np.random.Generator, drops_worst: bool) -> Int64Array:
    """Return the copy that each row goes on from: its own, or for a dropped one, one of the better half of the rest."""
    best_first = np.argsort(-scores, kind="stable")
    num_kept = int(np.isfinite(scores).sum())
    if drops_worst:
        num_kept = min(num_kept, math.ceil((1 - _DROPPED_SHARE) * len(scores)))
    parents = np.arange(len(scores))
    parents[best_first[num_kept:]] = rng.choice(best_first[: (num_kept + 1) // 2], len(scores) - num_kept)
    return parents
