"""Tells whether a game's course follows from its seed and its actions alone."""

from collections.abc import Iterable

import numpy as np

from playmill.basics.aliases import Floats
from playmill.envs.batch import Batch, Runtime
from playmill.envs.opening import AnyGame, open_batch
from playmill.envs.python.game import PythonGame
from playmill.kit.rng import Purpose, derive_seeds
from playmill.lab.check.findings import Finding
from playmill.lab.check.pace import STEPS, Pace

_GAMES = 4
_MOST_NUMBERS = 2**24  # in one recording


def seeding_finding(game: AnyGame, seed: int, pace: Pace, runtime: Runtime) -> Finding | None:
    is_python = isinstance(game, PythonGame)
    source = "`self.np_random`, after `super().reset(seed=seed)`" if is_python else "a kit.Rng in the state"
    remedy = f"Results cannot be repeated. Take all chance from {source}, not from `random`, `np.random` or the clock."

    with open_batch(game, _GAMES, runtime, steps=0) as batch:
        steps = max(1, min(STEPS, _MOST_NUMBERS // batch.board.observations.size))
        first = _record(batch, seed, pace.steps(steps))
        again = _record(batch, seed, pace.steps(len(first)))
    with open_batch(game, _GAMES, runtime, steps=0) as batch:
        if problem := _difference(first, _record(batch, seed, pace.steps(len(first)))):
            return Finding("seed", "error", f"Its randomness ignores the seed: with the same seed, {problem}. {remedy}")
    if problem := _difference(first, again):
        cause = "Its randomness ignores the seed, or `reset` leaves something of the last episode behind"
        return Finding("seed", "error", f"{cause}: reset again with the same seed, {problem}. {remedy}")
    if not (isinstance(game, PythonGame) and game.resizable):
        with open_batch(game, 1, runtime, steps=0) as batch:
            if problem := _difference(first[:, : batch.count], _record(batch, seed, pace.steps(len(first)))):
                cause = "Its copies share something, such as a global random generator"
                return Finding("seed", "error", f"{cause}: alone and among others with one seed, {problem}. {remedy}")
    return None


def _record(batch: Batch, seed: int, steps: Iterable[int]) -> Floats:
    """(steps, games, numbers): each observation, and the reward and ending that followed."""
    batch.reset(derive_seeds(seed, Purpose.CALIBRATION, batch.count))
    recording = []
    for _ in steps:
        views = batch.board.observations.copy()
        batch.choose_randomly()
        batch.step()
        recording.append(np.column_stack([views, batch.games.rewards, batch.board.endings.astype(np.float32)]))
    return np.array(recording)


def _difference(first: Floats, second: Floats) -> str | None:
    first = first[: len(second)]  # a slow game may have been stopped sooner the second time
    if np.array_equal(first, second):
        return None
    step, _, column = np.argwhere(first != second)[0].tolist()
    what = {1: "endings", 2: "rewards"}.get(first.shape[2] - column, "observations")
    return f"two plays gave different {what} after {step + (what != 'observations')} steps"
