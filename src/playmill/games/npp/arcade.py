"""Playing with the keyboard, for `playmill play npp`."""

from collections import deque
from collections.abc import Collection, Sequence

import numpy as np

from playmill import kit
from playmill.games.npp.clock import FRAME_RATE
from playmill.games.npp.drawing.renderer import LevelRenderer
from playmill.games.npp.grid import WORLD_HEIGHT, WORLD_WIDTH
from playmill.games.npp.level import JUMP, LEFT, RIGHT, Level
from playmill.games.npp.moves import MOVE_OF_INPUT, NUM_MOVES
from playmill.games.npp.rules import legal
from playmill.kit.typing import Point

_BUTTONS = {"left": LEFT, "a": LEFT, "right": RIGHT, "d": RIGHT, "space": JUMP, "up": JUMP, "w": JUMP, "z": JUMP}
_HINT = "arrows: run    space: jump    R: again    N: next level    T: {}    P: pause"
_RESTART_DELAY = 45  # frames after a win or a death
_TRAIL_FRAMES = 30


class NppArcade:
    """A session in which a person plays level after level, and can hand over to an agent. One tick is one frame."""

    width = float(WORLD_WIDTH)
    height = float(WORLD_HEIGHT)
    ticks_per_second = float(FRAME_RATE)

    def __init__(
        self, game: kit.Game, renderer: LevelRenderer, agent: kit.ArcadeAgent, levels: Sequence[Level], first_level: int
    ) -> None:
        self._env = kit.SingleEnv(game, ("reset", "step", "observe"))
        self._renderer = renderer
        self._agent = agent
        self._levels = levels
        self._held_keys: set[str] = set()
        self._trail: deque[Point] = deque(maxlen=_TRAIL_FRAMES)
        self._agent_plays = False
        self._totals = {"finished": 0.0, "deaths": 0.0, "gold": 0.0, "frames": 0.0}
        self._start_level(first_level)

    def _start_level(self, index: int) -> None:
        self._env.reset(case=index % len(self._levels))
        self._trail.clear()
        self._outcome = kit.ONGOING
        self._frames_since_end = 0
        self._move = 0
        self._agent_has_played = False

    def tick(self, keys: Collection[str]) -> None:
        """Advance by one frame, given the keys that are held."""
        state = self._env.state
        pressed = set(keys) - self._held_keys
        self._held_keys = set(keys)
        if "t" in pressed:
            self._agent_plays = not self._agent_plays
        if self._outcome != kit.ONGOING:
            self._frames_since_end += 1

        if "n" in pressed:
            self._start_level(state.level + 1)
        elif "r" in pressed:
            self._start_level(state.level)
        elif self._frames_since_end > _RESTART_DELAY:
            self._start_level(state.level + 1 if self._outcome == kit.SUCCESS else state.level)
        if self._outcome != kit.ONGOING:
            return

        if not self._agent_plays:
            self._move = MOVE_OF_INPUT[sum({_BUTTONS[key] for key in keys if key in _BUTTONS})]
        elif state.frame % self._env.game.frame_skip == 0:
            self._move = self._agent_move()
            self._agent_has_played = True
        self._outcome = self._env.step(self._move, hold=1)
        self._trail.append((state.ninja.x, state.ninja.y))
        if not self._agent_has_played:
            self._count_frame()

    def _agent_move(self) -> int:
        mask = np.ones(NUM_MOVES, np.bool_)
        legal(self._env.state, self._env.game.tables, kit.Action(), 0, mask)  # type: ignore[arg-type]
        return int(self._agent(self._env.observe(), mask)["move"])

    def _count_frame(self) -> None:
        """Add the last frame and its outcome to the person's totals."""
        state, totals = self._env.state, self._totals
        totals["frames"] += 1
        if self._outcome == kit.FAILURE:
            totals["deaths"] += 1
        elif self._outcome == kit.SUCCESS:
            totals["finished"] += 1
            totals["gold"] += int(state.gold)
            if self._levels[state.level].ignored:
                totals["finished_ignoring_enemies"] = totals.get("finished_ignoring_enemies", 0.0) + 1

    def draw(self, canvas: kit.Canvas) -> None:
        hint = _HINT.format("take over" if self._agent_plays else "let the agent play")
        self._renderer.draw_state(canvas, self._env.state, list(self._trail), hint)

    def summary(self) -> dict[str, float]:
        """Return the person's totals. An attempt stops counting once the agent has played in it."""
        return dict(self._totals)
