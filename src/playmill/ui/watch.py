"""`watch` and `play`. The viewer is imported only here, as its packages are optional."""

import functools
import importlib.util
import os
import secrets
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from playmill.agents.policy import Policy
from playmill.envs.sources import GameLike, GameSource
from playmill.errors import InputError
from playmill.evaluation.episodes import MAX_EPISODES
from playmill.runs.policy_source import NamedPlayer, find_player
from playmill.search.lookahead import Manner
from playmill.training.snapshot import stage_in_play
from playmill.utils.settings import build_settings, check_ranges

_PACKAGES = {"pygame": "pygame-ce", "imageio_ffmpeg": "imageio-ffmpeg"}
_VIDEO_SECONDS, _MAX_VIDEO_SECONDS = 20.0, 3600.0


@dataclass(frozen=True)
class WatchOptions:
    seconds: float | None
    episodes: int | None
    seed: int
    speed: float
    width: int | None
    first_episode: int

    def __post_init__(self) -> None:
        check_ranges(self, ["seconds", "episodes"], 0, above=True)
        check_ranges(self, ["seed"], 0)
        check_ranges(self, ["first_episode"], 1, MAX_EPISODES)
        check_ranges(self, ["speed"], 0.01, 1000)
        check_ranges(self, ["width"], 160, 3840)


@dataclass(frozen=True)
class _Seed:
    seed: int


@dataclass(frozen=True)
class Viewing:
    episodes: int
    """How many were played to their end."""
    successes: int
    steps: int
    trained_steps: int | None
    """Of the checkpoint that was shown last."""
    video: Path | None
    frames: int | None
    notes: tuple[str, ...] = ()
    """What the game says of its own limits, such as rules that it leaves out."""

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"video": self.video and str(self.video), "notes": list(self.notes)}


def _require_viewer(video: bool) -> None:
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    specs = [importlib.util.find_spec(module) for module in list(_PACKAGES)[: 1 + video]]
    if None in specs:
        raise InputError(f"This needs the extra `view`. Install it with: pip install {' '.join(_PACKAGES.values())}")
    if specs[0] is not None and specs[0].origin is None:
        raise InputError(
            "pygame is only partly there, as happens when one of pygame and pygame-ce is uninstalled beside the "
            "other. Repair it with: pip install --force-reinstall pygame-ce"
        )


def watch_player(
    named: NamedPlayer,
    on: GameLike | None,
    settings: Mapping[str, Any],
    video: Path | None,
    manner: Manner,
    options: WatchOptions,
) -> Viewing:
    _require_viewer(video is not None)
    from playmill.ui.viewer.playback import Playback, Version

    if video is not None:
        from playmill.ui.viewer.video import check_video_path, write_video

        check_video_path(video)
        if (options.seconds or 0) > _MAX_VIDEO_SECONDS:
            raise InputError(f"A video may be {_MAX_VIDEO_SECONDS:,.0f} s long, not {options.seconds:,.0f}.")
    source = named.source(on)
    game = named.open_game(source, source.rendering_settings() | dict(settings))

    def version() -> Version:
        if named.checkpoint is None:
            return Version(named.player)
        named.checkpoint.model.check_fits(game)
        return Version(named.player, named.checkpoint.training.get("steps"), stage_in_play(named.checkpoint))

    title = source.name.rpartition(":")[2] + (f", {named.baseline}" if named.baseline else "")
    playback = Playback(
        title,
        game,
        version(),
        lambda: version() if named.refresh() else None,
        options.seed,
        manner,
        options.first_episode,
    )
    frames = None
    with playback.scene.envs:
        if video is None:
            from playmill.ui.viewer.window import opened_window, watch_in_window

            with opened_window("Add --video FILE.mp4 or --video FILE.gif to write a video instead."):
                watch_in_window(playback, options.speed, options.episodes, options.seconds)
        else:
            seconds = options.seconds or (_MAX_VIDEO_SECONDS if options.episodes else _VIDEO_SECONDS)
            frames = write_video(playback, video, options.width, options.speed, options.episodes, seconds)
    return Viewing(
        episodes=playback.episodes,
        successes=playback.successes,
        steps=playback.steps,
        trained_steps=playback.version.steps,
        video=video,
        frames=frames,
        notes=tuple(game.notes),
    )


def play_game(
    source: GameSource, policy: NamedPlayer | None, settings: Mapping[str, Any], seed: int | str | None
) -> dict[str, float]:
    spec = source.build(settings).spec
    game = spec.compiled_game
    if game is not None and game.console is not None:
        if policy is not None:
            raise InputError(f"{source.name} is played alone, so it takes no policy. To see an agent play, use watch.")
        return game.console(None if seed is None else str(seed))
    chosen = build_settings(_Seed, {"seed": secrets.randbits(32) if seed is None else seed})
    check_ranges(chosen, ["seed"], 0)
    if game is None or game.arcade is None:
        raise InputError(f"{source.name} cannot be played from the keyboard. To see an agent play it, use watch.")
    if (opponent := policy or source.trained) is None or (checkpoint := find_player(opponent).checkpoint) is None:
        raise InputError(f"Playing {source.name} needs a trained agent. Give a run folder or checkpoint with --policy.")
    checkpoint.model.check_fits(spec)
    _require_viewer(video=False)
    from playmill.ui.viewer.window import opened_window, play_in_window

    agent = Policy(checkpoint.model)
    act = functools.partial(agent.act, memory=agent.new_memory()) if checkpoint.model.memory_size else agent.act
    arcade = game.arcade(act, chosen.seed)
    with opened_window("To see the agent without one, use: playmill watch POLICY --video FILE.mp4"):
        play_in_window(arcade, source.name)
    return arcade.summary()
