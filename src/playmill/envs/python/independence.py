"""Finds out whether the copies of an env are independent of one another, by playing two of them for a few steps."""

import logging
from dataclasses import replace

import numpy as np

from playmill.envs.python.env_group import ONE_ENV_REMEDY
from playmill.envs.python.game import Copying, PythonGame
from playmill.envs.python.vec_env import PythonVecEnv
from playmill.envs.python.worker import UnsendableError
from playmill.envs.vec_env import Runtime
from playmill.errors import GameError, InputError
from playmill.kit.game import ONGOING
from playmill.utils.array_types import Float32Array
from playmill.utils.seeding import Purpose, derive_seeds

_MIN_STEPS, _USUAL_STEPS, _MAX_STEPS = 3, 24, 256  # of one play; more than usual only to see an episode end
_USUAL_SECONDS, _EXTRA_SECONDS = 0.1, 0.01  # in the envs, after which a play takes no more usual or extra steps
_MAX_NUMBERS = 2**22  # in one recording

_PROBLEMS = {
    Copying.SHARED: "The copies of this env share their state, such as a module's or a class's variable",
    Copying.IDENTICAL: (
        "The copies of this env all play the same episodes, as it does not take them from `self.np_random` after "
        "`super().reset(seed=seed)`"
    ),
}

_log = logging.getLogger("playmill")


def independent_rows(game: PythonGame, count: int, runtime: Runtime) -> int:
    """`count`, or else 1 if the env's copies would disturb or repeat one another."""
    recipe, envs = game.arrange(count)
    if game.holds_envs and recipe.rows > 1:
        game.sub_env_copying = game.sub_env_copying or _examine(game, runtime, has_sub_envs=True)
        if game.sub_env_copying == Copying.INDEPENDENT:
            return count  # sub-envs that follow their seeds do so in any number of vector envs
        if game.sub_env_copying in _PROBLEMS:
            return 1
    if envs == 1:
        return count
    game.copying = game.copying or _examine(game, runtime, has_sub_envs=False)
    return 1 if game.copying in _PROBLEMS else count


def _examine(game: PythonGame, runtime: Runtime, has_sub_envs: bool) -> Copying:
    copying = _try_two(game, runtime, has_sub_envs)
    if copying in _PROBLEMS:
        if has_sub_envs and not game.resizable:
            raise InputError(f"{_PROBLEMS[copying]}. Give playmill the single env, and not a vector env of it.")
        _log.warning(f"{_PROBLEMS[copying]}. So only one copy is played.")
    return copying


def _try_two(game: PythonGame, runtime: Runtime, has_sub_envs: bool) -> Copying:
    """A fault of the env is left for the real batch to report, unless it comes of opening a second copy."""
    unit = 1 if has_sub_envs else game.recipe.rows
    on_trial = replace(game, recipe=game.recipe._replace(reseeds_each_step=True))
    # Whoever asks for workers may do so because the env can crash its process. One worker holds both copies.
    workers = 1 if runtime.workers and game.recipe.owned else 0
    try:
        vec_env = PythonVecEnv(on_trial, 2 * unit, replace(runtime, workers=workers))
    except UnsendableError:
        return Copying.INDEPENDENT  # the real batch is refused for the same reason
    except GameError as error:
        raise _second_copy_refused(error) from None
    with vec_env:
        try:
            return _Trial(vec_env, unit, has_sub_envs).verdict()
        except GameError:
            return Copying.INDEPENDENT


def _second_copy_refused(error: GameError) -> InputError:
    cause = error.__cause__
    reason = f"{type(cause).__name__}: {cause}" if cause else str(error).replace(ONE_ENV_REMEDY, "").strip()
    return InputError(f"A second copy of this env cannot be opened ({reason}). {ONE_ENV_REMEDY}")


class _Trial:
    """The first copy always gets the same seed and the same random actions. A copy has `unit` rows."""

    def __init__(self, vec_env: PythonVecEnv, unit: int, has_sub_envs: bool) -> None:
        self._envs = vec_env
        self._has_sub_envs = has_sub_envs
        self._first = slice(0, unit)
        self._second = slice(unit, 2 * unit)
        self._seeds = derive_seeds(0, Purpose.CALIBRATION, vec_env.count)
        self._steps: int | None = None  # of each play, once the first has settled it

    def verdict(self) -> Copying:
        if not self._has_sub_envs:
            self._reset_each()
        together = self._play_alike()
        again = self._play_alike()
        if not np.array_equal(together, again):
            # The seed does not decide the episodes. Copies with different seeds must then still differ.
            are_twins = all(np.array_equal(each[:, self._first], each[:, self._second]) for each in (together, again))
            return Copying.IDENTICAL if are_twins else Copying.UNREPEATABLE
        apart = self._play_apart()
        if np.array_equal(apart, together[:, self._first]):
            return Copying.INDEPENDENT
        # A difference that does not repeat came by chance, from a generator that cannot be seeded.
        return Copying.SHARED if np.array_equal(apart, self._play_apart()) else Copying.UNREPEATABLE

    def _reset_each(self) -> None:
        """Some envs take their port or window only when they are reset."""
        self._envs.reset_one(0, self._seeds[self._first])
        try:
            self._envs.reset_one(1, self._seeds[self._first])
        except GameError as error:
            raise _second_copy_refused(error) from None

    def _play_alike(self) -> Float32Array:
        """Both copies play, from different seeds, and take the same actions where they can."""
        self._envs.reset(self._seeds)
        return self._record(copies_actions=True)

    def _play_apart(self) -> Float32Array:
        """The first copy's part of a play in which the second stands still, or as a sub-env plays differently."""
        if self._has_sub_envs:
            seeds = derive_seeds(1, Purpose.CALIBRATION, self._envs.count)
            seeds[self._first] = self._seeds[self._first]
            self._envs.reset(seeds)
        else:
            self._envs.reset_one(0, self._seeds[self._first])
        return self._record(copies_actions=False)[:, self._first]

    def _record(self, copies_actions: bool) -> Float32Array:
        """(steps, rows, numbers): each observation, and the reward and ending that followed."""
        vec_env, buffers = self._envs, self._envs.buffers
        recording: list[Float32Array] = []
        has_ended = False
        vec_env.env_seconds = 0.0
        while self._goes_on(len(recording), has_ended):
            observations = buffers.observations.copy()
            vec_env.choose_randomly()
            if copies_actions and np.array_equal(buffers.masks[self._first], buffers.masks[self._second]):
                buffers.actions[self._second] = buffers.actions[self._first]
            vec_env.step()
            outcomes = buffers.outcomes[: vec_env.count]
            has_ended = has_ended or bool((outcomes[self._first] != ONGOING).any())
            recording.append(np.column_stack([observations, vec_env.games.rewards, outcomes.astype(np.float32)]))
        self._steps = len(recording)
        return np.array(recording)

    def _goes_on(self, steps: int, has_ended: bool) -> bool:
        if self._steps is not None:
            return steps < self._steps
        if steps < _MIN_STEPS:
            return True
        if steps * self._envs.buffers.observations.size > _MAX_NUMBERS:
            return False
        if steps < _USUAL_STEPS:
            return self._envs.env_seconds < _USUAL_SECONDS
        return not has_ended and steps < _MAX_STEPS and self._envs.env_seconds < _EXTRA_SECONDS
