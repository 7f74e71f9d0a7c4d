"""The check of whether an agent could have known a solution that search found.

Search sees the whole state, random number generators included. So each solution is played again in episodes that look
the same at the start, but have other luck and other hidden state. A fair solution wins them all.

An episode's start is given by its seed and its "case", which is one of the game's numbered levels.
"""

import numpy as np
from numpy.typing import NDArray

from playmill.envs.demonstrations import Demonstration, DemonstrationReplayer, Demonstrations
from playmill.envs.make_env import make_simulator
from playmill.envs.simulator import Simulator
from playmill.envs.spec import EnvSpec
from playmill.kit.game import CUTOFF, ONGOING, SUCCESS
from playmill.utils.array_types import BoolArray, Float32Array, Int64Array

_REDRAWS = 64  # a solution that wins nine times in ten passes them all with a probability of 0.1%
_MIN_LOOKALIKES = 8  # with fewer, a guess at what is hidden would too often pass
_MAX_STARTS = 2**16  # the number of episode starts that are searched for lookalikes


def fair_solutions(spec: EnvSpec, solutions: list[Demonstration], rng: np.random.Generator, threads: int) -> BoolArray:
    """Return whether each solution wins however luck and hidden state are redrawn.

    Where the game does not say what is hidden, a solution is played in lookalikes: other episodes with the same first
    observation. A solution with too few lookalikes cannot be checked, and does not count as fair.
    """
    size = spec.num_envs_for_episodes(len(solutions))
    parts = [solutions[first : first + size] for first in range(0, len(solutions), size)]
    return np.concatenate([_always_wins(spec, Demonstrations.of(part), rng, threads) for part in parts])


def _always_wins(spec: EnvSpec, solutions: Demonstrations, rng: np.random.Generator, threads: int) -> BoolArray:
    """Check as many solutions as fit into one vector env. Their seeds and cases are overwritten."""
    count = len(solutions.lengths)
    envs = make_simulator(spec, count, threads)
    replayer = DemonstrationReplayer(envs, solutions)
    is_fair = np.ones(count, np.bool_)
    seeds = np.tile(solutions.seeds, (_REDRAWS, 1))  # (redraws, solutions)
    cases = np.tile(solutions.cases, (_REDRAWS, 1))
    if not spec.declares_hidden_state:
        _start_episodes(replayer, np.arange(count))
        lookalikes = _find_lookalikes(spec, envs.observations, rng, threads)
        for solution, starts in enumerate(lookalikes):
            is_fair[solution] = len(starts) >= _MIN_LOOKALIKES
            if starts:
                seeds[:, solution], cases[:, solution] = np.resize(starts, (_REDRAWS, 2)).T
    for redraw in range(_REDRAWS):
        rows = np.flatnonzero(is_fair)
        if not len(rows):
            break
        solutions.seeds[:] = seeds[redraw]
        solutions.cases[:] = cases[redraw]
        _start_episodes(replayer, rows)
        envs.resample_hidden(_draw_seeds(rng, count))
        is_fair[rows] = _play_solutions(envs, replayer, rows)
    return is_fair


def _start_episodes(replayer: DemonstrationReplayer, rows: Int64Array) -> None:
    """Put some envs at the start of their solutions. Env i plays solution i."""
    replayer.assign(rows, rows)
    replayer.advance_to(rows, np.zeros_like(rows))


def _play_solutions(envs: Simulator, replayer: DemonstrationReplayer, rows: Int64Array) -> BoolArray:
    """Play some envs' solutions to the end, and return which win. One whose action the masks now forbid loses."""
    outcomes = envs.outcomes
    playing = rows
    position = 0
    while len(playing):
        replayer.advance_to(playing, np.full_like(playing, position))
        has_next_action = (outcomes[playing] == ONGOING) & (position < replayer.demonstrations.lengths[playing])
        playing = playing[has_next_action & replayer.is_legal[playing]]
        position += 1
    # CUTOFF is truncation, which is a win in a survival game.
    wins: BoolArray = (outcomes[rows] == SUCCESS) | ((outcomes[rows] == CUTOFF) & envs.spec.survival)
    return wins


def _find_lookalikes(
    spec: EnvSpec, observations: Float32Array, rng: np.random.Generator, threads: int
) -> list[list[tuple[int, int]]]:
    """Return, for each first observation, the seeds and cases of other episodes that start with it."""
    starts: dict[bytes, list[tuple[int, int]]] = {observation.tobytes(): [] for observation in observations}
    envs = make_simulator(spec, spec.num_envs_for_episodes(_MAX_STARTS), threads)
    for _ in range(_MAX_STARTS // envs.num_envs):
        seeds = _draw_seeds(rng, envs.num_envs)
        cases = rng.integers(max(spec.cases, 1), size=envs.num_envs)
        envs.set_cases(cases)
        envs.reset(seeds)
        for seed, case, observation in zip(seeds.tolist(), cases.tolist(), envs.observations, strict=True):
            lookalikes = starts.get(observation.tobytes())
            if lookalikes is not None and len(lookalikes) < _REDRAWS:
                lookalikes.append((seed, case))
        if all(len(lookalikes) == _REDRAWS for lookalikes in starts.values()):
            break
    return [starts[observation.tobytes()] for observation in observations]


def _draw_seeds(rng: np.random.Generator, count: int) -> NDArray[np.uint64]:
    return rng.integers(2**63, size=count, dtype=np.uint64)
