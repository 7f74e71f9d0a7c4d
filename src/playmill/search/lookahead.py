"""A player that looks ahead: it tries actions in copies of the game, with all that is hidden redrawn."""

import queue
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from playmill.agents.agent import actor
from playmill.backends.inference import make_predictor, make_sampler
from playmill.envs.make_env import make_simulator
from playmill.envs.simulator import Simulator
from playmill.envs.spec import EnvSpec
from playmill.envs.vec_env import VecEnv
from playmill.errors import InputError
from playmill.kit.game import ONGOING, SUCCESS
from playmill.kit.record_types import as_numpy
from playmill.kit.rng import next_word
from playmill.nn.architecture import POLICY, VALUE
from playmill.nn.model import Model
from playmill.runs.policy_source import NamedPlayer, Player
from playmill.search.race import Race, race
from playmill.utils.array_types import BoolArray, Float32Array, Float64Array, Int64Array
from playmill.utils.settings import build_settings, check_ranges

_ROWS, _MAX_ACTIONS = 128, 6
_STEPS_PER_ROW = 600  # of a budget for whole episodes: it then lasts for a few heats
_TEMPERATURE = 2.0  # of proposals, so that what the policy doubts is tried too
_RAREST = 0.03  # of the commonest proposal


@dataclass(frozen=True)
class Lookahead:
    search_steps: int | None = None
    search_depth: int | None = None
    """These two replace the game's own."""
    gamma: float = 1.0
    weights: dict[str, float] = field(default_factory=dict)
    """Of reward channels, in place of the game's own. These and `gamma` are those that the critic was trained with."""

    def __post_init__(self) -> None:
        check_ranges(self, ["search_steps", "search_depth"], 1, 10**9)


class Manner(NamedTuple):
    """How a player chooses."""

    sample: bool = False
    lookahead: Lookahead | None = None


def lookahead_for(named: NamedPlayer, search: bool, steps: int | None, depth: int | None) -> Lookahead | None:
    budget = build_settings(Lookahead, {"search_steps": steps, "search_depth": depth})
    if not search and budget != Lookahead():
        raise InputError("search-steps and search-depth have no effect without search. Add --search, or drop them.")
    trained_with = (named.checkpoint and named.checkpoint.training.get("settings")) or {}
    rewards = {"gamma": trained_with.get("gamma", 1.0), "weights": trained_with.get("reward_weights", {})}
    return build_settings(Lookahead, vars(budget) | rewards) if search else None


class Futures:
    """Copies of one game, which the player plays on. One serves one thread."""

    def __init__(self, game: EnvSpec, player: Player, sample: bool, lookahead: Lookahead, threads: int = 1) -> None:
        self.envs = envs = make_simulator(game, _ROWS, threads, lookahead.gamma)
        envs.set_reward_weights(lookahead.weights)
        self._gamma, self._act = lookahead.gamma, actor(envs, player, sample)
        self._steps = lookahead.search_steps or game.search_steps
        self._depth = lookahead.search_depth or game.search_depth
        self._model = model = player if isinstance(player, Model) else None
        if model:
            self._network, self._sampler = make_predictor(model, threads), make_sampler(model, envs, greedy=False)

    def _copy(self, origin: Simulator, row: int, seeds: NDArray[np.uint64]) -> None:
        self.envs.resize(len(seeds))
        self.envs.max_steps = origin.max_steps
        self.envs.set_stages(origin.stages[row])
        self.envs.restore(origin.snapshot(row))
        self.envs.resample_hidden(seeds)

    def _propose(
        self, origin: Simulator, row: int, memory: Float32Array, rng: np.random.Generator
    ) -> NDArray[np.int32]:
        """The action on the origin's board, and then others. `memory` is the player's before it chose that."""
        envs = self.envs
        slots = as_numpy(envs.spec.action_layout.slots)
        self._copy(origin, row, rng.integers(2**63, size=_ROWS, dtype=np.uint64))
        if self._model:
            outputs = self._network.predict(envs.observations[:1], POLICY, memory[None].copy())[0]
            is_choice = np.repeat(slots["real_index"] < 0, slots["width"])
            self._sampler.sample(np.tile(np.where(is_choice, outputs / _TEMPERATURE, outputs), (_ROWS, 1)))
        else:
            self.envs.sample_actions()
        own, (drawn, counts) = origin.actions[row], np.unique(envs.actions, axis=0, return_counts=True)
        likely = [at for at in np.argsort(-counts, kind="stable") if counts[at] >= _RAREST * counts.max()]
        return np.array([own, *(drawn[at] for at in likely if (drawn[at] != own).any())][:_MAX_ACTIONS])

    def _play(
        self, origin: Simulator, row: int, actions: NDArray[np.int32], seeds: NDArray[np.uint64]
    ) -> tuple[Float64Array, Float64Array, int]:
        """Each action's discounted reward in the future of its seed, how that ended if it did, and the steps in all."""
        envs, gamma, depth = self.envs, self._gamma, self._depth
        self._copy(origin, row, seeds)
        envs.actions[:] = actions
        returns, outcomes, playing, steps = np.zeros(len(seeds)), np.zeros(len(seeds)), np.arange(len(seeds)), 0
        for step in range(depth):
            if step:
                self._act()
            envs.step()
            returns[playing] += gamma**step * envs.rewards[: len(playing)]
            outcomes[playing], steps = envs.outcomes[: len(playing)], steps + len(playing)
            going = np.flatnonzero(outcomes[playing] == ONGOING)
            if not len(going):
                return returns, outcomes, steps
            playing = playing[envs.keep(going)]
        if self._model:
            seen, memory = envs.observations[: len(playing)], envs.agent_memory[: len(playing)]
            returns[playing] += gamma**depth * self._model.reward_scale * self._network.predict(seen, VALUE, memory)[1]
        return returns, outcomes, steps

    def chances(self, origin: Simulator, actions: NDArray[np.int32], seed: int) -> tuple[list[BoolArray], Race]:
        """For the origin's first game: whether each action succeeded, in each future that the race gave it."""
        successes: list[list[bool]] = [[] for _ in actions]

        def play(which: Int64Array, seeds: NDArray[np.uint64]) -> tuple[Float64Array, int]:
            parts = [slice(first, first + _ROWS) for first in range(0, len(which), _ROWS)]
            returns, outcomes, steps = zip(
                *(self._play(origin, 0, actions[which[part]], seeds[part]) for part in parts), strict=True
            )
            for action, ending in zip(which, np.concatenate(outcomes), strict=True):
                successes[action].append(ending == SUCCESS)
            return np.concatenate(returns), sum(steps)

        result = race(play, len(actions), self._steps // _STEPS_PER_ROW, self._steps, np.random.default_rng(seed))
        return [np.array(each, np.bool_) for each in successes], result

    def best_action(self, origin: Simulator, row: int, memory: Float32Array, seed: int) -> NDArray[np.int32]:
        rng = np.random.default_rng(seed)
        actions = self._propose(origin, row, memory, rng)

        def play(which: Int64Array, seeds: NDArray[np.uint64]) -> tuple[Float64Array, int]:
            returns, _, steps = self._play(origin, row, actions[which], seeds)
            return returns, steps

        winner = race(play, len(actions), _ROWS, self._steps, rng).winner if len(actions) > 1 else 0
        return np.array(actions[winner])


class Searcher:
    """Its luck comes from each game's player stream, so no result depends on the number of games or threads."""

    def __init__(self, envs: VecEnv, player: Player, sample: bool, lookahead: Lookahead, threads: int) -> None:
        if not isinstance(envs, Simulator):
            raise InputError("Search needs a compiled game, as a Python env cannot be copied. Drop --search.")
        if not envs.spec.declares_hidden_state:
            raise InputError(
                "Search plays on in copies of the game's state, so it would read whatever that hides from the player, "
                "and this game does not say what is hidden. Give its kit.Game a `resample_hidden` rule that redraws "
                "those parts, or `perfect_information=True` if nothing is hidden but the luck to come."
            )
        self._envs, self._workers = envs, min(threads, envs.num_envs)
        self._idle: queue.SimpleQueue[Futures] = queue.SimpleQueue()
        for _ in range(self._workers):
            self._idle.put(Futures(envs.spec, player, sample, lookahead, threads // self._workers))

    def improve(self, rows: Int64Array, memory: Float32Array) -> None:
        """The actions of these games on the board. `memory` is the batch's from before they were chosen."""
        envs = self._envs

        def search(row: int) -> None:
            futures = self._idle.get()
            try:
                seed = int(next_word(envs.agent_rngs[row]))
                envs.actions[row] = futures.best_action(envs, row, memory[row], seed)
            finally:
                self._idle.put(futures)

        with ThreadPoolExecutor(self._workers) as pool:
            list(pool.map(search, rows.tolist()))
