"""What the single and the vector adapter share: a batch that takes any action, and seeds as Gymnasium gives them."""

import dis
import functools
import secrets
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from playmill.envs.adapters.kernels import Guard, guarded_step_kernel, union_kernel
from playmill.envs.adapters.spaces import Actions, Observations
from playmill.envs.compiled import CompiledVecEnv
from playmill.envs.make_env import bytes_per_game
from playmill.envs.python.step_buffer import SUCCESS_KEY
from playmill.envs.sources import GameLike, find_game
from playmill.envs.vec_env import check_memory
from playmill.errors import InputError, quote
from playmill.jit.jobs import Job
from playmill.kit.game import CUTOFF, ONGOING, Game
from playmill.kit.records import as_numpy
from playmill.utils.array_types import BoolArray, Float64Array
from playmill.utils.seeding import Purpose, derive_seeds

ILLEGAL_KEY = "illegal_action"


class GuardedVecEnv:
    """Rules trust their action, so it reaches them only once it has passed its masks and bounds."""

    def __init__(self, game: GameLike, count: int, shaping_gamma: float | None, settings: Mapping[str, Any]) -> None:
        self._arguments = (game, count, shaping_gamma, settings)
        source = find_game(game)
        if not isinstance(built := source.build(settings).game, Game):
            raise InputError(f"{source.name} is a Python env already. Only a compiled game needs an adapter.")
        if not (shaping_gamma is None or 0 <= shaping_gamma <= 1):
            raise InputError(f"shaping_gamma must be None or from 0 to 1, not {quote(shaping_gamma)}.")
        check_memory(count * bytes_per_game(built), "Lower num_envs.")
        self.envs = envs = CompiledVecEnv(built.for_training, count, discount=shaping_gamma or 0.0)
        if shaping_gamma is None:
            envs.buffers.potential = 0
        self.observations, self.actions = Observations(built.observation_layout), Actions(built.action_layout)
        self.started = False
        self.guard = Guard(
            games=envs.games,
            proposed=np.zeros_like(envs.buffers.actions),
            held=np.zeros(count, np.bool_),
            illegal=np.zeros(count, np.bool_),
            unions=np.ones_like(envs.buffers.masks),
            tried=np.zeros(envs.buffers.actions.shape, np.int64),
            visits=np.zeros(envs.buffers.actions.shape, np.int64),
            last_choice=int(np.flatnonzero(~self.actions.is_real).max(initial=-1)),
            dependent=built.legal is not None and _reads_action(built.legal),
        )
        self._step = Job(guarded_step_kernel, self.guard, 1)
        self._mask_columns = np.repeat(~self.actions.is_real, self.actions.widths)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy is built afresh, as compiled code holds addresses, and then given the same games."""
        return type(self), self._arguments, (self.started, self.guard.held, self.envs.live_arrays())

    def __setstate__(self, state: tuple[bool, BoolArray, dict[str, Any]]) -> None:
        self.started, self.guard.held[:], snapshot = state
        self.envs.restore(snapshot)

    def reset(self, seeds: int | Sequence[int | None] | None, which: BoolArray) -> None:
        """Start episodes in some games. A game that is `held` has started its next already."""
        envs, count = self.envs, self.envs.count
        words, fresh = as_numpy(envs.games.seeders).view(np.uint64), self.guard.held.copy()
        if not self.started:
            words[:], which = _words(secrets.randbits(64), count), np.ones(count, np.bool_)
        if isinstance(seeds, int | np.integer):
            words[which], fresh[:] = _words(seeds, count)[which], False
        elif seeds is not None:
            if len(seeds) != count:
                raise InputError(f"A list of seeds needs one for each of the {count} games, not {len(seeds)}.")
            for index, seed in enumerate(seeds):
                if seed is not None and which[index]:
                    words[index], fresh[index] = _words(seed, 1)[0], False
        envs.restart(which & ~fresh)
        self.guard.held[which], self.started = False, True

    def step(self, action: Any) -> tuple[Float64Array, BoolArray, BoolArray]:
        """Returns the rewards, and which games terminated and were truncated."""
        guard, is_real = self.guard, self.actions.is_real
        table = self.actions.table_of(action, self.envs.count)
        is_option = (table >= 0) & (table < self.actions.widths) & (table == np.floor(table))
        guard.illegal[:] = ~(is_option | is_real).all(axis=1) & ~guard.held
        guard.proposed[:] = np.where(is_option, table, 0)
        if self.envs.game.action_layout.num_reals:
            with np.errstate(over="ignore"):  # infinity is refused as it is
                guard.proposed.view(np.float32)[:, is_real] = table[:, is_real]
        self.envs.run(self._step)
        outcomes = self.envs.buffers.outcomes
        return (
            self.envs.games.rewards.astype(np.float64),
            (outcomes != ONGOING) & (outcomes != CUTOFF),
            outcomes == CUTOFF,
        )

    def last_numbers(self) -> dict[str, Any]:
        """For each game, what its last episode to end came to."""
        game, results = self.envs.game, self.envs.name_results(self.envs.games.results.copy())
        return {
            **results.metrics,
            "objective": results.channels[game.objective_channel],
            SUCCESS_KEY: results.successes.astype(np.bool_),
        }

    def masks(self) -> BoolArray:
        """For each game, the options that are legal after some legal beginning. Real numbers have no entry."""
        if self.envs.game.legal is not None and self.guard.last_choice >= 0:
            self.envs.run(self._unite)
        masks: BoolArray = self.guard.unions[:, self._mask_columns] | self.guard.held[:, None]
        return masks

    @functools.cached_property
    def _unite(self) -> Job[Guard]:
        return Job(union_kernel, self.guard, 1)


def _words(seed: Any, count: int) -> Any:
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"A seed is a whole number from 0 up, not {quote(seed)}.")
    return derive_seeds(int(seed), Purpose.OTHER_TRAINERS, count)


def _reads_action(legal: Any) -> bool:
    """A `legal` rule that never mentions its third argument has the same masks after every beginning."""
    code = getattr(legal, "py_func", legal).__code__
    if code.co_argcount < 3:
        return True
    name = code.co_varnames[2]
    values = [each.argval for each in dis.get_instructions(code)]
    return any(value == name or (isinstance(value, tuple) and name in value) for value in values)
