"""Which of search's solutions a player could have known.

Search sees the whole state, random streams included. So each solution is played again in episodes that look the same
at the start, but have other luck and other hidden state. One that is fair wins them all.
"""

import numpy as np
from numpy.typing import NDArray

from playmill.envs.demonstrations import Demonstration, DemonstrationReplayer, Demonstrations
from playmill.envs.make_env import make_simulator
from playmill.envs.simulator import Simulator
from playmill.envs.spec import EnvSpec
from playmill.kit.game import CUTOFF, ONGOING, SUCCESS
from playmill.utils.array_types import BoolArray, Int64Array

_REDRAWS = 64  # a solution that wins nine times in ten passes them all with a chance of 0.1%

_MIN_LOOKALIKES = 8  # with fewer, a guess at what is hidden would too often pass
_MAX_STARTS = 2**16  # that are searched for lookalikes


def fair_solutions(game: EnvSpec, solutions: list[Demonstration], rng: np.random.Generator, threads: int) -> BoolArray:
    """Whether each solution wins however luck and hidden state are redrawn.

    Where the game does not say what is hidden, the other episodes are those whose first observation is the same. A
    solution whose start has too few of those cannot be checked, and does not count as fair.
    """
    size = game.num_envs_for_episodes(len(solutions))
    parts = [solutions[first : first + size] for first in range(0, len(solutions), size)]
    return np.concatenate([_always_wins(game, Demonstrations.of(part), rng, threads) for part in parts])


def _always_wins(game: EnvSpec, shown: Demonstrations, rng: np.random.Generator, threads: int) -> BoolArray:
    count = len(shown.lengths)
    envs = make_simulator(game, count, threads)
    replayer = DemonstrationReplayer(envs, shown)
    is_fair = np.ones(count, np.bool_)
    seeds = np.tile(shown.seeds, (_REDRAWS, 1))  # (redraws, solutions)
    cases = np.tile(shown.cases, (_REDRAWS, 1))
    if not game.declares_hidden_state:
        _begin(replayer, np.arange(count))
        lookalikes = _find_lookalikes(game, envs.observations, rng, threads)
        for solution, starts in enumerate(lookalikes):
            is_fair[solution] = len(starts) >= _MIN_LOOKALIKES
            if starts:
                seeds[:, solution], cases[:, solution] = np.resize(starts, (_REDRAWS, 2)).T
    for redraw in range(_REDRAWS):
        rows = np.flatnonzero(is_fair)
        if not len(rows):
            break
        shown.seeds[:] = seeds[redraw]
        shown.cases[:] = cases[redraw]
        _begin(replayer, rows)
        envs.resample_hidden(_draw_seeds(rng, count))
        is_fair[rows] = _wins(envs, replayer, rows)
    return is_fair


def _begin(replayer: DemonstrationReplayer, rows: Int64Array) -> None:
    replayer.assign(rows, rows)
    replayer.advance_to(rows, np.zeros_like(rows))


def _wins(envs: Simulator, replayer: DemonstrationReplayer, rows: Int64Array) -> BoolArray:
    """Play these rows' solutions to their end. An action that the masks now forbid is not played, and loses."""
    outcomes = envs.outcomes
    playing = rows
    played = 0
    while len(playing):
        replayer.advance_to(playing, np.full_like(playing, played))
        goes_on = (outcomes[playing] == ONGOING) & (played < replayer.demonstrations.lengths[playing])
        playing = playing[goes_on & replayer.is_legal[playing]]
        played += 1
    wins: BoolArray = (outcomes[rows] == SUCCESS) | ((outcomes[rows] == CUTOFF) & envs.spec.survival)
    return wins


def _find_lookalikes(
    game: EnvSpec, observations: NDArray[np.float32], rng: np.random.Generator, threads: int
) -> list[list[tuple[int, int]]]:
    """For each first observation, the seed and the case of other episodes that start with it."""
    starts: dict[bytes, list[tuple[int, int]]] = {row.tobytes(): [] for row in observations}
    envs = make_simulator(game, game.num_envs_for_episodes(_MAX_STARTS), threads)
    for _ in range(_MAX_STARTS // envs.num_envs):
        seeds = _draw_seeds(rng, envs.num_envs)
        cases = rng.integers(max(game.cases, 1), size=envs.num_envs)
        envs.set_cases(cases)
        envs.reset(seeds)
        for seed, case, row in zip(seeds.tolist(), cases.tolist(), envs.observations, strict=True):
            same = starts.get(row.tobytes())
            if same is not None and len(same) < _REDRAWS:
                same.append((seed, case))
        if all(len(each) == _REDRAWS for each in starts.values()):
            break
    return [starts[row.tobytes()] for row in observations]


def _draw_seeds(rng: np.random.Generator, count: int) -> NDArray[np.uint64]:
    return rng.integers(2**63, size=count, dtype=np.uint64)
