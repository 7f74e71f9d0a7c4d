"""Plays episodes one after another at a game's own pace, and draws them beside the panel."""

import logging
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from playmill.agents.agent import Agent
from playmill.envs.spec import EnvSpec
from playmill.errors import InputError
from playmill.evaluation.step_cap import known_cap
from playmill.ui.viewer import panel
from playmill.ui.viewer.canvas import PygameCanvas
from playmill.ui.viewer.decisions import DecisionMaker
from playmill.ui.viewer.scenes import make_scene
from playmill.utils.formatting import format_count, format_number
from playmill.utils.seeding import Purpose, derive_seeds

# The whole picture, in canvas units. The scene is on the left and the panel on the right.
WIDTH = 1280
HEIGHT = 720
_SCENE_WIDTH = 960

_END_PAUSE_SECONDS = 1.0  # how long an episode's last frame stays on screen
_POLL_SECONDS = 0.5  # between checks for a newer checkpoint
_CHARTED_VALUES = 240

_log = logging.getLogger("playmill")


@dataclass(frozen=True)
class AgentVersion:
    """An agent and, if it comes from a checkpoint, the steps and the curriculum stage that its training had reached."""

    agent: Agent
    steps: int | None = None
    stage: int | None = None


class Playback:
    """Plays the episodes that `eval` would play with `seed`, from `first_episode` on, which counts from 1.

    `load_newer` returns a newer version of the agent, or None if there is none. Close `scene.envs` when done.
    """

    def __init__(
        self,
        title: str,
        spec: EnvSpec,
        version: AgentVersion,
        load_newer: Callable[[], AgentVersion | None],
        seed: int,
        first_episode: int = 1,
    ) -> None:
        self._title = title
        self._load_newer = load_newer
        self._seed = seed
        self._first_episode = first_episode
        self._last_poll_time = time.monotonic()

        # Totals over everything that has been shown.
        self.steps = 0
        self.episodes = 0  # that have ended
        self.successes = 0
        self._reports_success = False

        self._steps_due = 0.0
        self._pause_steps_left = 0.0  # what is left of the pause after an episode, in steps

        # The current episode.
        self._has_ended = False
        self._episode_length = 0
        self._values: deque[float] = deque(maxlen=_CHARTED_VALUES)

        self.scene = make_scene(spec, known_cap(spec, version.agent.model))
        try:
            self._use_agent(version)
            self._start_episode()
        except BaseException:
            self.scene.envs.close()
            raise

    def step(self) -> None:
        """Play one step, or start the next episode if this one has ended."""
        if self._has_ended:
            self._start_episode()
            return
        self._has_ended = self.scene.step()
        self.steps += 1
        self._episode_length += 1
        if self._has_ended:
            self._finish_episode()
        else:
            self._decide()

    def advance(self, seconds: float, max_episodes: int | None, max_real_seconds: float | None = None) -> bool:
        """Play the steps that fall within `seconds` of the game's time. Return False once `max_episodes` are shown.

        If that takes longer than `max_real_seconds`, the remaining steps are dropped, so the game slows down.
        """
        self._steps_due += seconds * self.scene.steps_per_second
        start_time = time.monotonic()
        while self._steps_due >= 1:
            self._steps_due -= 1
            if self._has_ended:
                self._pause_steps_left -= 1
                if self._pause_steps_left > 0:
                    continue
                if max_episodes is not None and self.episodes >= max_episodes:
                    return False
            self.step()
            if max_real_seconds is not None and time.monotonic() - start_time > max_real_seconds:
                self._steps_due %= 1
        return True

    def poll_checkpoint(self) -> None:
        """Switch to a newer checkpoint of the run, if there is one. Its policy acts from the next step on."""
        now = time.monotonic()
        if now - self._last_poll_time < _POLL_SECONDS:
            return
        self._last_poll_time = now
        try:
            version = self._load_newer()
            if version is not None:
                self._use_agent(version)
        except InputError as error:
            _log.warning(f"The newest checkpoint cannot be shown. {error}")

    def draw(self, canvas: PygameCanvas, footer: list[str]) -> None:
        """Draw the scene and the panel, which ends in the lines of `footer`."""
        scene_size = (_SCENE_WIDTH, HEIGHT)
        panel_size = (WIDTH - _SCENE_WIDTH, HEIGHT)
        canvas.rect((0, 0), (WIDTH, HEIGHT), panel.BACKGROUND)
        self.scene.draw(canvas.subcanvas((0, 0), scene_size, *scene_size), scene_size)
        panel_canvas = canvas.subcanvas((_SCENE_WIDTH, 0), panel_size, *panel_size)
        values = list(self._values)
        panel.draw_panel(panel_canvas, panel_size, self._title, self._stats(), self._decision, values, footer)

    def _use_agent(self, version: AgentVersion) -> None:
        self._decision_maker = DecisionMaker(self.scene.envs, version.agent)
        self.version = version

    def _start_episode(self) -> None:
        envs = self.scene.envs
        if self.version.stage is not None and envs.spec.stages:
            last_stage = len(envs.spec.stages) - 1
            envs.set_stages(min(max(self.version.stage, 0), last_stage))
        self._episode_number = self._first_episode + self.episodes
        seed = derive_seeds(self._seed, Purpose.EVALUATION, self._episode_number)[-1]
        self.scene.reset(seed, self._episode_number - 1)
        self._stage = int(envs.stages[0])
        self._has_ended = False
        self._episode_length = 0
        self._values.clear()
        self._decide()

    def _finish_episode(self) -> None:
        self.episodes += 1
        if self.scene.success is not None:
            self._reports_success = True
        if self.scene.success:
            self.successes += 1
        self._pause_steps_left = _END_PAUSE_SECONDS * self.scene.steps_per_second

    def _decide(self) -> None:
        """Choose the next action now, so that the panel shows it beside the state in which it is taken."""
        self._decision = self._decision_maker.decide()
        if self._decision.value is not None:
            self._values.append(self._decision.value)

    def _stats(self) -> dict[str, str]:
        """Return the rows at the top of the panel, as text by label."""
        stats = {}
        if self.version.steps is not None:
            stats["trained for"] = f"{format_count(self.version.steps)} steps"
        stages = self.scene.envs.spec.stages
        if stages:
            stats["stage"] = stages[self._stage].name
        stats["episode"] = f"{self._episode_number}, step {self._episode_length:,}"
        stats["return"] = format_number(self.scene.episode_return)
        if self._reports_success:
            stats["successes"] = f"{self.successes} of {self.episodes}"
        return stats
