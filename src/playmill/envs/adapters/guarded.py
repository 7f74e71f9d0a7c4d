"""What `GameEnv` and `GameVectorEnv` share: compiled envs that accept any action, and Gymnasium's kinds of seeds."""

import dis
import functools
import secrets
from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from playmill.envs.adapters.kernels import GuardBuffers, guarded_step_kernel, union_mask_kernel
from playmill.envs.adapters.spaces import GameActionSpace, GameObservationSpace
from playmill.envs.compiled import CompiledVecEnv
from playmill.envs.python.step_buffer import SUCCESS_KEY
from playmill.envs.runtime import check_memory
from playmill.envs.simulator import Snapshot
from playmill.envs.sources import GameLike, find_game
from playmill.errors import InputError, quote
from playmill.jit.jobs import Job
from playmill.utils.array_types import BoolArray, Float64Array
from playmill.utils.seeding import Purpose, derive_seeds

ILLEGAL_KEY = "illegal_action"


class GuardedEnvs:
    """Copies of a compiled game whose rules get an action only once it has passed its masks and bounds.

    A compiled env starts its next episode as soon as one ends. Where Gymnasium's API wants a `reset` first, the adapter
    marks the env in `is_paused`, and shows its final observation until then.
    """

    def __init__(self, game: GameLike, num_envs: int, shaping_gamma: float | None, settings: Mapping[str, Any]) -> None:
        self._arguments = (game, num_envs, shaping_gamma, settings)
        source = find_game(game)
        spec = source.build(settings).spec.for_training()
        if spec.compiled_game is None:
            raise InputError(f"{source.name} is a Python env already. Only a compiled game needs an adapter.")
        if spec.players > 1:
            raise InputError(f"{source.name} has {spec.players} players, and a Gymnasium env has only one.")
        if not (shaping_gamma is None or 0 <= shaping_gamma <= 1):
            raise InputError(f"shaping_gamma must be None or from 0 to 1, not {quote(shaping_gamma)}.")
        check_memory(num_envs * spec.bytes_per_env, "Lower num_envs.")

        envs = CompiledVecEnv(spec.compiled_game, num_envs, discount=shaping_gamma or 0.0)
        if shaping_gamma is None:
            envs.vec_buffers.buffers.potential = 0  # as in a game without that rule
        self.envs = envs
        self.observations = GameObservationSpace(spec.observation_layout)
        self.actions = GameActionSpace(spec.action_layout)
        self.has_started = False
        self.is_paused = np.zeros(num_envs, np.bool_)
        self.is_illegal = np.zeros(num_envs, np.bool_)  # whether each env's last action was refused

        legal = envs.game.legal
        self._guard = GuardBuffers(
            vec=envs.vec_buffers,
            proposed=np.zeros_like(envs.actions),
            is_paused=self.is_paused,
            is_illegal=self.is_illegal,
            union_masks=np.ones_like(envs.masks),
            tried_options=np.zeros(envs.actions.shape, np.int64),
            num_prefixes=np.zeros(envs.actions.shape, np.int64),
            last_choice=int(np.flatnonzero(~self.actions.is_real).max(initial=-1)),
            masks_depend_on_action=legal is not None and _reads_action(legal),
        )
        self._step_job = Job(guarded_step_kernel, self._guard, 1)
        self._choice_columns = np.repeat(~self.actions.is_real, self.actions.widths)

    def __reduce__(self) -> tuple[Any, ...]:
        """Build a copy afresh and restore a snapshot into it, since compiled code holds addresses."""
        return type(self), self._arguments, (self.has_started, self.is_paused, self.envs.snapshot())

    def __setstate__(self, state: tuple[bool, BoolArray, Snapshot]) -> None:
        self.has_started, self.is_paused[:], snapshot = state
        self.envs.restore(snapshot)

    def reset(self, seed: int | Sequence[int | None] | None, reset_mask: BoolArray) -> None:
        """Start episodes in some envs, or at the first call in all. `seed` is as in Gymnasium's vector envs."""
        envs = self.envs
        if not self.has_started:
            envs.seed(_expand_seed(secrets.randbits(64), envs.num_envs))
            reset_mask = np.ones(envs.num_envs, np.bool_)

        is_seeded = np.zeros(envs.num_envs, np.bool_)
        seeds = np.zeros(envs.num_envs, np.uint64)
        if isinstance(seed, int | np.integer):
            is_seeded = reset_mask
            seeds = _expand_seed(seed, envs.num_envs)
        elif seed is not None:
            if len(seed) != envs.num_envs:
                raise InputError(f"A list of seeds needs one for each of the {envs.num_envs} envs, not {len(seed)}.")
            for index, own_seed in enumerate(seed):
                if own_seed is not None and reset_mask[index]:
                    is_seeded[index] = True
                    seeds[index] = _expand_seed(own_seed, 1)[0]
        envs.seed(seeds[is_seeded], is_seeded)

        # A paused env has started its next episode already, which stands unless it is given a seed.
        envs.reset(indices=is_seeded | (reset_mask & ~self.is_paused))
        self.is_paused[reset_mask] = False
        self.has_started = True

    def step(self, action: Any) -> tuple[Float64Array, BoolArray, BoolArray]:
        """Step the envs that are not paused and whose actions are legal. Return rewards, terminated and truncated."""
        envs = self.envs
        is_real = self.actions.is_real
        rows = self.actions.to_rows(action, envs.num_envs)
        is_option = (rows >= 0) & (rows < self.actions.widths) & (rows == np.floor(rows))
        self.is_illegal[:] = ~(is_option | is_real).all(axis=1) & ~self.is_paused
        self._guard.proposed[:] = np.where(is_option, rows, 0)
        if envs.spec.action_layout.num_reals:
            with np.errstate(over="ignore"):  # a number that overflows becomes infinite, which the kernel refuses
                self._guard.proposed.view(np.float32)[:, is_real] = rows[:, is_real]
        envs.run(self._step_job)
        truncated = envs.truncated
        return envs.rewards.astype(np.float64), envs.dones & ~truncated, truncated

    def final_infos(self) -> dict[str, Any]:
        """Return the metrics, objective and success of each env's last finished episode."""
        results = self.envs.last_results()
        return {
            **results.metrics,
            "objective": results.channels[self.envs.spec.objective_channel],
            SUCCESS_KEY: results.successes.astype(np.bool_),
        }

    def action_masks(self) -> BoolArray:
        """Return each env's options that are legal after some choice of the earlier slots. Reals have no entry."""
        if not self.has_started:
            raise gymnasium.error.ResetNeeded("No episode is in progress. Call `reset` before `action_masks`.")
        if self.envs.game.legal is not None and self._guard.last_choice >= 0:
            self.envs.run(self._union_job)
        masks: BoolArray = self._guard.union_masks[:, self._choice_columns] | self.is_paused[:, None]
        return masks

    @functools.cached_property
    def _union_job(self) -> Job[GuardBuffers]:
        return Job(union_mask_kernel, self._guard, 1)


def refuse_rendering(render_mode: str | None) -> None:
    if render_mode is not None:
        raise InputError(f"This env does not render, so render_mode must be None, not {quote(render_mode)}.")


def _expand_seed(seed: Any, num_envs: int) -> NDArray[np.uint64]:
    """Check a user's seed, and derive an unrelated one for each env."""
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"A seed is a whole number from 0 up, not {quote(seed)}.")
    return derive_seeds(int(seed), Purpose.OTHER_TRAINERS, num_envs)


def _reads_action(legal: Any) -> bool:
    """Return whether a `legal` rule mentions its third argument. If not, its masks are the same after every prefix."""
    code = getattr(legal, "py_func", legal).__code__
    if code.co_argcount < 3:
        return True
    name = code.co_varnames[2]
    operands = [instruction.argval for instruction in dis.get_instructions(code)]
    return any(operand == name or (isinstance(operand, tuple) and name in operand) for operand in operands)
