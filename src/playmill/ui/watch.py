"""Implements `playmill.watch` and `playmill.play`. The viewer is imported late, because its packages are optional."""

import functools
import importlib.util
import os
import secrets
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from playmill.agents.policy import Policy
from playmill.algorithms.world_model.stored import model_to_search_in
from playmill.envs.sources import GameLike, GameSource
from playmill.envs.spec import EnvSpec
from playmill.errors import InputError
from playmill.evaluation.episodes import MAX_EPISODES
from playmill.kit.drawing import ArcadeAgent
from playmill.runs.policy_source import PolicySource, find_policy
from playmill.runs.replay_source import ReplaySource
from playmill.search.choice import with_search
from playmill.search.lookahead import LookaheadSettings
from playmill.search.tree import why_not_searchable
from playmill.training.trainer_state import stored_stage
from playmill.ui.table import play_at_table
from playmill.utils.resources import available_cores
from playmill.utils.settings import build_settings, check_range

_DEFAULT_VIDEO_SECONDS = 20.0
_MAX_VIDEO_SECONDS = 3600.0


@dataclass(frozen=True)
class WatchOptions:
    """The arguments of `playmill.watch` that say what to show, and for how long."""

    seconds: float | None
    episodes: int | None
    seed: int
    speed: float
    width: int | None
    first_episode: int

    def __post_init__(self) -> None:
        check_range("seconds", self.seconds, 0, above=True)
        check_range("episodes", self.episodes, 0, above=True)
        check_range("seed", self.seed, 0)
        check_range("first_episode", self.first_episode, 1, MAX_EPISODES)
        check_range("speed", self.speed, 0.01, 1000)
        check_range("width", self.width, 160, 3840)


@dataclass(frozen=True)
class Viewing:
    """What `playmill.watch` showed."""

    episodes: int
    """The number of episodes that were played to their end."""
    successes: int
    """How many of those episodes were successes."""
    steps: int
    """The number of steps that were played."""
    trained_steps: int | None
    """The training steps of the checkpoint that was shown last, or None for a baseline."""
    video: Path | None
    """The file that was written, or None for a window."""
    frames: int | None
    """The number of frames in the video."""
    notes: tuple[str, ...] = ()
    """What the game says of its own limits, such as rules that it leaves out."""

    def to_json(self) -> dict[str, Any]:
        """Return the object that `playmill watch --json` prints."""
        video = None if self.video is None else str(self.video)
        return asdict(self) | {"video": video, "notes": list(self.notes)}


def watch_policy(
    policy: PolicySource,
    on: GameLike | None,
    game_settings: Mapping[str, Any],
    video: Path | None,
    options: WatchOptions,
    sample: bool | None = None,
    lookahead: LookaheadSettings | None = None,
) -> Viewing:
    """Show an agent playing its own game, or the game `on`, in a window or in the file `video`."""
    _require_viewer(for_video=video is not None)
    from playmill.ui.viewer.playback import AgentVersion, Playback

    if video is not None:
        from playmill.ui.viewer.video import check_video_path, write_video

        check_video_path(video)
    source = policy.game_source(on)
    replay_settings = policy.settings if isinstance(policy, ReplaySource) else {}
    spec = policy.open_game(source, source.rendering_settings() | replay_settings | dict(game_settings))
    if video is not None:
        if replay_settings and options.episodes is None:
            options = replace(options, episodes=max(spec.cases - options.first_episode + 1, 1))
        video_seconds = _video_seconds(options)

    def current_version() -> AgentVersion:
        world_model = model_to_search_in(policy.checkpoint, spec) if lookahead else None
        agent = with_search(policy.agent_in(spec, sample), spec, lookahead, available_cores(), world_model)
        if policy.checkpoint is None:
            return AgentVersion(agent)
        return AgentVersion(agent, policy.checkpoint.training.get("steps"), stored_stage(policy.checkpoint))

    def load_newer() -> AgentVersion | None:
        return current_version() if policy.refresh() else None

    title = source.name.rpartition(":")[2]  # without "gym:" or a file's name
    if policy.baseline is not None:
        title += f", {policy.baseline.name}"
    playback = Playback(title, spec, current_version(), load_newer, options.seed, options.first_episode)
    frames = None
    with playback.scene.envs:
        if video is None:
            from playmill.ui.viewer.window import open_window, watch_in_window

            with open_window("Add --video FILE.mp4 or --video FILE.gif to write a video instead."):
                watch_in_window(playback, options.speed, options.episodes, options.seconds)
        else:
            frames = write_video(playback, video, options.width, options.speed, options.episodes, video_seconds)
    return Viewing(
        episodes=playback.episodes,
        successes=playback.successes,
        steps=playback.steps,
        trained_steps=playback.version.steps,
        video=video,
        frames=frames,
        notes=tuple(spec.notes),
    )


def play_game(
    source: GameSource,
    policy: PolicySource | None,
    game_settings: Mapping[str, Any],
    seed: int | str | None,
    search: bool | None = None,
    search_steps: int | None = None,
) -> dict[str, float]:
    """Let a person play a game, in the terminal or in a window, and return what they achieved."""
    spec = source.build(game_settings).spec
    game = spec.compiled_game
    has_own_way = game is not None and (game.console is not None or game.arcade is not None)
    if spec.players > 1 and not has_own_way:
        return _play_against(source, policy, game_settings, _arcade_seed(seed), search, search_steps)
    if search or search_steps is not None:
        raise InputError("Only the opponent in a game for two players can search. Drop --search and --search-steps.")
    if game is not None and game.console is not None:
        if policy is not None:
            raise InputError(f"{source.name} is played alone, so it takes no policy. To see an agent play, use watch.")
        return game.console(None if seed is None else str(seed))

    arcade_seed = _arcade_seed(seed)
    if game is None or game.arcade is None:
        raise InputError(f"{source.name} cannot be played from the keyboard. To see an agent play it, use watch.")
    opponent = _load_opponent(source, spec, policy)
    _require_viewer(for_video=False)
    from playmill.ui.viewer.window import open_window, play_in_window

    arcade = game.arcade(opponent, arcade_seed)
    with open_window("To see the agent without one, use: playmill watch POLICY --video FILE.mp4"):
        play_in_window(arcade, source.name)
    return arcade.summary()


def _play_against(
    source: GameSource,
    policy: PolicySource | None,
    game_settings: Mapping[str, Any],
    seed: int,
    search: bool | None,
    search_steps: int | None,
) -> dict[str, float]:
    """Let a person take a seat in a game for several players. The game has the settings that the agent trained with."""
    if policy is None:
        if source.trained is None:
            raise InputError(
                f"No trained agent ships with {source.name}. Give a run folder with --policy, or random or scripted."
            )
        policy = find_policy(source.trained)
    spec = policy.open_game(source, game_settings)
    agent = policy.agent_in(spec)
    if search is None:
        search = search_steps is not None or (agent.model is not None and not why_not_searchable(spec, agent.model))
    agent = with_search(agent, spec, policy.lookahead_settings(search, search_steps, None), available_cores())
    return play_at_table(spec, agent, seed)


def _require_viewer(for_video: bool) -> None:
    """Raise an `InputError` that says what to install, unless the viewer's packages can be imported."""
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    pygame = importlib.util.find_spec("pygame")
    if pygame is None or (for_video and importlib.util.find_spec("imageio_ffmpeg") is None):
        raise InputError("This needs the extra `view`. Install it with: pip install pygame-ce imageio-ffmpeg")
    if pygame.origin is None:  # a folder without its __init__.py
        raise InputError(
            "pygame is only partly installed, as happens when one of pygame and pygame-ce is uninstalled beside the "
            "other. Repair it with: pip install --force-reinstall pygame-ce"
        )


def _video_seconds(options: WatchOptions) -> float:
    """Return the longest that a video may last. If only `episodes` is given, that is the highest limit allowed."""
    if options.seconds is None:
        return _MAX_VIDEO_SECONDS if options.episodes else _DEFAULT_VIDEO_SECONDS
    if options.seconds > _MAX_VIDEO_SECONDS:
        raise InputError(f"A video may be {_MAX_VIDEO_SECONDS:,.0f} s long, not {options.seconds:,.0f}.")
    return options.seconds


@dataclass(frozen=True)
class _ArcadeSettings:
    seed: int


def _arcade_seed(seed: int | str | None) -> int:
    """Return the seed as a whole number, or a random one for None. It may be text, which terminal games accept."""
    if seed is None:
        return secrets.randbits(32)
    number = build_settings(_ArcadeSettings, {"seed": seed}).seed
    check_range("seed", number, 0)
    return number


def _load_opponent(source: GameSource, spec: EnvSpec, policy: PolicySource | None) -> ArcadeAgent:
    """Return the agent that a person plays against: `policy`, or else the one that ships with the game."""
    policy_or_path = policy or source.trained
    checkpoint = None if policy_or_path is None else find_policy(policy_or_path).checkpoint
    if checkpoint is None:
        raise InputError(f"Playing {source.name} needs a trained agent. Give a run folder or checkpoint with --policy.")
    checkpoint.model.check_fits(spec)
    opponent = Policy(checkpoint.model)
    if checkpoint.model.memory_size:
        return functools.partial(opponent.act, memory=opponent.new_memory())
    return opponent.act
