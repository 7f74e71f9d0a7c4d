"""Plays episodes one after another at a game's own pace, and draws them beside the panel."""

import logging
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from playmill.envs.spec import EnvSpec
from playmill.errors import InputError
from playmill.evaluation.step_cap import known_cap
from playmill.runs.policy_source import Player
from playmill.search.lookahead import Manner
from playmill.ui.viewer import panel
from playmill.ui.viewer.canvas import PygameCanvas
from playmill.ui.viewer.scenes import open_scene
from playmill.ui.viewer.thoughts import Thinker
from playmill.utils.formatting import format_count, format_number
from playmill.utils.seeding import Purpose, derive_seeds

WIDTH, HEIGHT = 1280, 720

_SCENE = (960, HEIGHT)
_HOLD_SECONDS = 1.0  # on an episode's last moment
_POLL_SECONDS = 0.5
_VALUES_KEPT = 240

_log = logging.getLogger("playmill")


@dataclass(frozen=True)
class Version:
    """A player, and where its training stood."""

    player: Player
    steps: int | None = None
    stage: int | None = None


class Playback:
    """`newer` gives a newer version of the player, if there is one. The episodes are those that `eval` would play."""

    def __init__(
        self,
        title: str,
        game: EnvSpec,
        version: Version,
        newer: Callable[[], Version | None],
        seed: int,
        manner: Manner,
        first_episode: int = 1,
    ) -> None:
        self._title, self._newer, self._seed, self._manner = title, newer, seed, manner
        self._skipped = first_episode - 1
        self.scene = open_scene(game, known_cap(game, version.player))
        self.episodes = self.successes = self.steps = self._length = 0  # episodes that have ended
        self._due = self._hold = 0.0  # in steps
        self._ended = self._rated = False
        self._values: deque[float] = deque(maxlen=_VALUES_KEPT)
        self._polled_at = time.monotonic()
        try:
            self._adopt(version)
            self._begin()
        except BaseException:
            self.scene.envs.close()
            raise

    def _adopt(self, version: Version) -> None:
        self.version, self._thinker = version, Thinker(self.scene.envs, version.player, self._manner)

    def _begin(self) -> None:
        envs = self.scene.envs
        if self.version.stage is not None and envs.spec.stages:
            envs.set_stages(min(max(self.version.stage, 0), len(envs.spec.stages) - 1))
        episode = self._skipped + self.episodes
        self.scene.begin(derive_seeds(self._seed, Purpose.EVALUATION, episode + 1)[-1], episode)
        self._stage, self._ended, self._length = int(envs.stages[0]), False, 0
        self._values.clear()
        self._think()

    def _think(self) -> None:
        self._thinker.choose()
        self.thought = self._thinker.thought()
        if self.thought.value is not None:
            self._values.append(self.thought.value)

    def follow(self) -> None:
        """Take up a newer checkpoint, from the next step on."""
        if time.monotonic() - self._polled_at >= _POLL_SECONDS:
            self._polled_at = time.monotonic()
            try:
                if version := self._newer():
                    self._adopt(version)
            except InputError as error:
                _log.warning(f"The newest checkpoint is left out. {error}")

    def step(self) -> None:
        if self._ended:
            self._begin()
            return
        self._ended = self.scene.step()
        self.steps, self._length = self.steps + 1, self._length + 1
        if self._ended:
            self.episodes, self.successes = self.episodes + 1, self.successes + bool(self.scene.success)
            self._hold, self._rated = _HOLD_SECONDS * self.scene.pace, self._rated or self.scene.success is not None
        else:
            self._think()

    def pass_time(self, seconds: float, episodes: int | None, patience: float | None = None) -> bool:
        """Play as many steps as are due, for at most `patience` real seconds. False once `episodes` have been shown."""
        self._due += seconds * self.scene.pace
        deadline = None if patience is None else time.monotonic() + patience
        while self._due >= 1:
            self._due -= 1
            self._hold -= 1
            if self._ended and self._hold > 0:
                continue
            if self._ended and episodes is not None and self.episodes >= episodes:
                return False
            self.step()
            if deadline is not None and time.monotonic() > deadline:
                self._due %= 1
        return True

    def draw(self, canvas: PygameCanvas, footer: list[str]) -> None:
        canvas.rect((0, 0), (WIDTH, HEIGHT), panel.BACKGROUND)
        self.scene.draw(canvas.inner((0, 0), _SCENE, *_SCENE), _SCENE)
        stages, facts = self.scene.envs.spec.stages, {}
        if self.version.steps is not None:
            facts["trained for"] = f"{format_count(self.version.steps)} steps"
        if stages:
            facts["stage"] = stages[self._stage].name
        facts["episode"] = f"{self._skipped + self.episodes + (not self._ended)}, step {self._length:,}"
        facts["return"] = format_number(self.scene.earned)
        if self._rated:
            facts["successes"] = f"{self.successes} of {self.episodes}"
        size = (WIDTH - _SCENE[0], HEIGHT)
        inner = canvas.inner((_SCENE[0], 0), size, *size)
        panel.draw_panel(inner, size, self._title, facts, self.thought, list(self._values), footer)
