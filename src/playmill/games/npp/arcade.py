"""`playmill play npp`."""

from collections import deque
from collections.abc import Collection, Sequence

import numpy as np

from playmill import kit
from playmill.games.npp.drawing import FRAME_RATE, SIZE, Scenery
from playmill.games.npp.level import JUMP, LEFT, RIGHT, Level
from playmill.games.npp.rules import MOVE_OF, MOVES, legal
from playmill.kit import SingleEnv
from playmill.kit.typing import Point

_KEYS = {"left": LEFT, "a": LEFT, "right": RIGHT, "d": RIGHT} | dict.fromkeys(["space", "up", "w", "z"], JUMP)
_HINT = "arrows: run    space: jump    R: again    N: next level    T: let the agent play    P: pause"
_PAUSE = 45  # frames after an ending
_EASED = "finished_ignoring_enemies"


class NinjaArcade:
    width, height, ticks_per_second = float(SIZE[0]), float(SIZE[1]), float(FRAME_RATE)

    def __init__(
        self, game: kit.Game, scenery: Scenery, agent: kit.ArcadeAgent, first_level: int, levels: Sequence[Level]
    ) -> None:
        self._levels = levels
        self._solo, self._scenery, self._agent = SingleEnv(game, ("reset", "step", "observe")), scenery, agent
        self._held: Collection[str] = ()
        self._trail: deque[Point] = deque(maxlen=30)
        self._agent_plays = False
        self._totals = {"finished": 0.0, "deaths": 0.0, "gold": 0.0, "frames": 0.0}
        self._begin(first_level)

    def _begin(self, level: int) -> None:
        self._solo.reset(case=level % self._solo.game.cases)
        self._trail.clear()
        self._ending, self._waited, self._move, self._was_helped = kit.ONGOING, 0, 0, False

    def tick(self, keys: Collection[str]) -> None:
        run, pressed, self._held = self._solo.state, set(keys).difference(self._held), set(keys)
        self._agent_plays ^= "t" in pressed
        self._waited += self._ending != kit.ONGOING
        if pressed & {"r", "n"} or self._waited > _PAUSE:
            self._begin(run.level + ("n" in pressed or (self._ending == kit.SUCCESS and "r" not in pressed)))
        if self._ending != kit.ONGOING:
            return
        if not self._agent_plays:
            self._move = MOVE_OF[sum({_KEYS[key] for key in keys if key in _KEYS})]
        elif run.frame % self._solo.game.frame_skip == 0:
            self._move, self._was_helped = self._agents_move(), True
        self._ending = self._solo.step(self._move, hold=1)
        self._trail.append((run.ninja.x, run.ninja.y))
        if not self._was_helped:
            self._totals["frames"] += 1
            self._totals["deaths"] += self._ending == kit.FAILURE
            self._totals["finished"] += self._ending == kit.SUCCESS
            self._totals["gold"] += int(run.gold) * (self._ending == kit.SUCCESS)
            if self._ending == kit.SUCCESS and self._levels[run.level].unmodelled:
                self._totals[_EASED] = self._totals.get(_EASED, 0.0) + 1

    def _agents_move(self) -> int:
        mask = np.ones(len(MOVES), np.bool_)
        legal(self._solo.state, self._solo.game.tables, kit.Action(), 0, mask)  # type: ignore[arg-type]
        return int(self._agent(self._solo.observe(), mask)["move"])

    def draw(self, canvas: kit.Canvas) -> None:
        hint = _HINT.replace("let the agent play", "take over") if self._agent_plays else _HINT
        self._scenery.draw_run(canvas, self._solo.state, list(self._trail), hint)

    def summary(self) -> dict[str, float]:
        return dict(self._totals)
