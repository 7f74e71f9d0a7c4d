"""One game at a time, as something to look at: a compiled game's drawing, or a Python env's own rendering."""

from collections import deque
from typing import Protocol

import numpy as np

from playmill.envs.compiled import CompiledVecEnv
from playmill.envs.make_env import make_vec_env
from playmill.envs.runtime import Runtime
from playmill.envs.spec import EnvSpec
from playmill.envs.vec_env import VecEnv
from playmill.kit.drawing import Moment, Point
from playmill.kit.game import ONGOING, Game
from playmill.kit.interpreted import RecordProxy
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


def open_scene(game: EnvSpec, step_cap: int) -> Scene:
    """An episode is stopped after `step_cap` steps."""
    return _EnvScene(game, step_cap) if game.compiled_game is None else _GameScene(game.compiled_game, step_cap)


class _GameScene:
    def __init__(self, game: Game, step_cap: int) -> None:
        self._game, self._envs = game, CompiledVecEnv(game, 1)
        self.envs: VecEnv = self._envs
        self.pace = game.drawing.steps_per_second / game.frame_skip if game.drawing else _USUAL_PACE
        self.earned = 0.0
        self.success: bool | None = None
        self._moments: deque[Moment] = deque(maxlen=game.drawing.memory if game.drawing else 1)
        self._step_cap = step_cap
        self._envs.record_final_states()

    def begin(self, seed: np.uint64, episode: int) -> None:
        self.envs.start_episode(seed, episode % max(self._game.cases, 1), self._step_cap)
        self.earned, self.success = 0.0, None
        self._moments.clear()
        self._remember(None, ONGOING)

    def step(self) -> bool:
        action = RecordProxy(np.array(self.envs.action_records)[0])
        self.envs.step()
        self.earned += float(self.envs.channel_rewards[0, list(self._game.rewards).index(self._game.objective_channel)])
        self._remember(action, outcome := int(self.envs.outcomes[0]))
        if outcome != ONGOING:
            self.success = bool(self.envs.successes[0])
        return outcome != ONGOING

    def _remember(self, action: RecordProxy | None, outcome: int) -> None:
        states = self.envs.states if outcome == ONGOING else self._envs.final_states
        self._moments.append(Moment(RecordProxy(np.array(states)[0]), action, outcome))

    def draw(self, canvas: PygameCanvas, size: Point) -> None:
        if (drawing := self._game.drawing) is not None:
            drawing.draw(canvas.inner((0, 0), size, drawing.width, drawing.height), list(self._moments))
            return
        rows = self.envs.observations if self.success is None else self.envs.final_observations
        draw_observation(canvas, size, self._game.observation_layout, rows[0], "This game has no drawing.")


class _EnvScene:
    def __init__(self, game: EnvSpec, step_cap: int) -> None:
        self._step_cap = step_cap
        self._game = game
        self.envs = make_vec_env(game, 1, Runtime(workers=0), exact=True)
        self.pace = float(game.render_fps or _USUAL_PACE)
        self.earned = 0.0
        self.success: bool | None = None
        self._picture: object = None
        self._is_fresh = False

    def begin(self, seed: np.uint64, episode: int) -> None:
        self.envs.start_episode(seed, 0, self._step_cap)
        self.envs.take_totals()
        self.earned, self.success, self._is_fresh = 0.0, None, False

    def step(self) -> bool:
        rows = slice(self._game.agents_per_episode)
        self.envs.step()
        self.earned, self._is_fresh = self.earned + float(self.envs.rewards[rows].mean()), False
        if self.envs.live[rows].any():
            return False
        totals = self.envs.take_totals()
        self.success = None if np.isnan(totals.successes) else bool(totals.successes == totals.episodes)
        return True

    def draw(self, canvas: PygameCanvas, size: Point) -> None:
        if not self._is_fresh:
            self._picture, self._is_fresh = self.envs.render(), True
        picture = self._picture[0] if isinstance(self._picture, tuple | list) and self._picture else self._picture
        if isinstance(picture, np.ndarray) and picture.ndim == 3 and picture.shape[2] >= 3 and picture.size:
            height, width, _ = picture.shape
            canvas.inner((0, 0), size, width, height).picture(picture[..., :3].astype(np.uint8))
        else:
            why = "This env renders no rgb_array."
            draw_observation(canvas, size, self._game.observation_layout, self.envs.observations[0], why)
