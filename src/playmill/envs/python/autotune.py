"""Decides between stepping Python envs in this process and in workers."""

import logging
import math
import multiprocessing
import statistics
import time
from dataclasses import replace

from playmill.envs.python.game import PythonGame, StepCost
from playmill.envs.python.independence import independent_rows
from playmill.envs.python.vec_env import PythonVecEnv
from playmill.envs.python.worker import UnsendableError
from playmill.envs.vec_env import MAX_WORKERS, Runtime
from playmill.errors import InputError
from playmill.utils.seeding import Purpose, derive_seeds

_TRIAL_STEPS, _TRIAL_SECONDS = 24, 0.1
_START_SECONDS = 0.5  # that starting workers costs
_WAKING_SECONDS, _MESSAGE_SECONDS = 3e-4, 1e-4  # that a step of the batch costs, and more for each worker
_MAX_WORKERS_A_CORE = 4  # for an env that mostly waits

_log = logging.getLogger("playmill")


def make_python_vec_env(game: PythonGame, count: int, runtime: Runtime, steps: float, exact: bool) -> PythonVecEnv:
    if not exact and runtime.mode != "checked":
        count = independent_rows(game, count, runtime)
    if runtime.mode == "plain":
        return PythonVecEnv(game, count, runtime)
    workers = best_workers(game, count, runtime, steps) if runtime.workers is None else runtime.workers
    try:
        if workers and not game.recipe.owned:
            raise UnsendableError("the object cannot be copied")
        return PythonVecEnv(game, count, replace(runtime, workers=workers))
    except UnsendableError as error:
        problem = f"A worker cannot make this env ({error})."
        if runtime.workers is not None:
            raise InputError(f"{problem} Name it as FILE.py:NAME, or use --workers 0.") from None
        _log.warning(f"{problem} It runs in this process.")
        return PythonVecEnv(game, count, replace(runtime, workers=0))


def best_workers(game: PythonGame, count: int, runtime: Runtime, steps: float) -> int:
    """The number that is expected to finish soonest, from the time that a few steps take."""
    recipe, envs = game.arrange(count)
    if envs == 1 or multiprocessing.current_process().daemon:
        return 0
    clock, busy = step_cost(game, runtime.env_timeout)
    waits = clock > 1e-3 and busy < 0.25 * clock

    def seconds(workers: int) -> float:
        if workers == 0:
            return steps * clock
        share = max(clock * math.ceil(envs / workers) / envs, busy / runtime.threads)
        return _START_SECONDS + steps * (share + (_WAKING_SECONDS + _MESSAGE_SECONDS * workers) / (envs * recipe.rows))

    most = min(envs, MAX_WORKERS, runtime.threads * (_MAX_WORKERS_A_CORE if waits else 1))
    return min(range(most + 1), key=seconds)


def step_cost(game: PythonGame, timeout: float | None) -> StepCost:
    game.step_cost = game.step_cost or _measure(game, timeout)
    return game.step_cost


def _measure(game: PythonGame, timeout: float | None) -> StepCost:
    """On an env of its own, so that measuring leaves no trace in those that are played."""
    with PythonVecEnv(game, 1, Runtime(workers=0, env_timeout=timeout)) as vec_env:
        vec_env.reset(derive_seeds(0, Purpose.CALIBRATION, vec_env.count))
        clock: list[float] = []
        busy: list[float] = []
        while len(clock) < _TRIAL_STEPS and (len(clock) < 2 or sum(clock) < _TRIAL_SECONDS):
            vec_env.choose_randomly()
            vec_env.env_seconds, started = 0.0, time.process_time()
            vec_env.step()
            clock.append(vec_env.env_seconds)
            busy.append(min(time.process_time() - started, vec_env.env_seconds))
        # Without the first step, which warms up. A mean, because an env may do most of its work in `reset`.
        return StepCost(*(max(statistics.fmean(each[1:]), 1e-9) / vec_env.count for each in (clock, busy)))
