"""One game at a time, as something to look at: a compiled game's drawing, or a Python env's own rendering."""

from collections import deque
from typing import Protocol

import numpy as np

from playmill.envs.compiled import CompiledVecEnv
from playmill.envs.make_env import AnyGame
from playmill.envs.python.game import PythonGame
from playmill.envs.python.vec_env import PythonVecEnv
from playmill.envs.step_kernels import SUCCESSES
from playmill.envs.vec_env import Runtime, VecEnv
from playmill.kit.drawing import Moment, Point
from playmill.kit.game import ONGOING, Game
from playmill.kit.interpreted import RecordProxy
from playmill.kit.records import dtype_of
from playmill.ui.viewer.canvas import PygameCanvas
from playmill.ui.viewer.panel import draw_observation

_USUAL_PACE = 10.0  # steps a second, for a game that states none


class Scene(Protocol):
    envs: VecEnv
    pace: float
    earned: float
    """The objective so far in this episode."""
    success: bool | None
    """Of the episode that has ended, if the game tells."""

    def begin(self, seed: np.uint64, episode: int) -> None: ...
    def step(self) -> bool:
        """Play the action on the board. True if that ended the episode."""

    def draw(self, canvas: PygameCanvas, size: Point) -> None: ...


def open_scene(game: AnyGame, step_cap: int) -> Scene:
    """An episode is stopped after `step_cap` steps."""
    return _EnvScene(game, step_cap) if isinstance(game, PythonGame) else _GameScene(game, step_cap)


class _GameScene:
    def __init__(self, game: Game, step_cap: int) -> None:
        self._game, self._envs = game, CompiledVecEnv(game, 1)
        self.envs: VecEnv = self._envs
        self.pace = game.drawing.steps_per_second / game.frame_skip if game.drawing else _USUAL_PACE
        self.earned = 0.0
        self.success: bool | None = None
        self._moments: deque[Moment] = deque(maxlen=game.drawing.memory if game.drawing else 1)
        self._state_type = dtype_of(game.state)
        self.envs.buffers.max_steps = step_cap
        self.envs.games.final_states = self.envs.buffers.states.copy()

    def begin(self, seed: np.uint64, episode: int) -> None:
        self._envs.begin(np.array([seed]), np.array([episode]))
        self.earned, self.success = 0.0, None
        self._moments.clear()
        self._remember(None, ONGOING)

    def step(self) -> bool:
        buffers = self.envs.buffers
        action = RecordProxy(buffers.actions.copy().view(self._game.action_layout.dtype)[0, 0])
        self.envs.step()
        self.earned += float(buffers.channels[0, list(self._game.rewards).index(self._game.objective_channel)])
        self._remember(action, outcome := int(buffers.outcomes[0]))
        if outcome != ONGOING:
            self.success = bool(self.envs.games.results[0, SUCCESSES])
        return outcome != ONGOING

    def _remember(self, action: RecordProxy | None, outcome: int) -> None:
        states = self.envs.buffers.states if outcome == ONGOING else self.envs.games.final_states
        self._moments.append(Moment(RecordProxy(states.copy().view(self._state_type)[0, 0]), action, outcome))

    def draw(self, canvas: PygameCanvas, size: Point) -> None:
        if (drawing := self._game.drawing) is not None:
            drawing.draw(canvas.inner((0, 0), size, drawing.width, drawing.height), list(self._moments))
            return
        rows = self.envs.buffers.observations if self.success is None else self.envs.games.final_observations
        draw_observation(canvas, size, self._game.observation_layout, rows[0], "This game has no drawing.")


class _EnvScene:
    def __init__(self, game: PythonGame, step_cap: int) -> None:
        self._step_cap = step_cap
        self._game, self._envs = game, PythonVecEnv(game, 1, Runtime(workers=0))
        self.envs: VecEnv = self._envs
        self.pace = float(game.frames_per_second or _USUAL_PACE)
        self.earned = 0.0
        self.success: bool | None = None
        self._picture: object = None
        self._is_fresh = False

    def begin(self, seed: np.uint64, episode: int) -> None:
        self._envs.begin_episode(seed, self._step_cap)
        self._envs.take_totals()
        self.earned, self.success, self._is_fresh = 0.0, None, False

    def step(self) -> bool:
        rows = slice(self._game.rows_per_episode)
        self.envs.step()
        self.earned, self._is_fresh = self.earned + float(self.envs.games.rewards[rows].mean()), False
        if self.envs.live[rows].any():
            return False
        totals = self.envs.take_totals()
        self.success = None if np.isnan(totals.successes) else bool(totals.successes == totals.episodes)
        return True

    def draw(self, canvas: PygameCanvas, size: Point) -> None:
        if not self._is_fresh:
            self._picture, self._is_fresh = self._envs.render(), True
        picture = self._picture[0] if isinstance(self._picture, tuple | list) and self._picture else self._picture
        if isinstance(picture, np.ndarray) and picture.ndim == 3 and picture.shape[2] >= 3 and picture.size:
            height, width, _ = picture.shape
            canvas.inner((0, 0), size, width, height).picture(picture[..., :3].astype(np.uint8))
        else:
            why = "This env renders no rgb_array."
            draw_observation(canvas, size, self._game.observation_layout, self.envs.buffers.observations[0], why)
