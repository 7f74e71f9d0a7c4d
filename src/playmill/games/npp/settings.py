"""The settings of the `npp` game."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from playmill import kit
from playmill.games.npp.files import holds_levels
from playmill.games.npp.level import MAX_FRAMES
from playmill.games.npp.rules import DEFAULT_OBJECTIVES

VERSION = 3
"""Version 2 began to hold out some of a user's levels. Version 3 has all enemies, the clock, more generated levels, and
a new observation and reward."""

ALL_STAGES = "all"

_ADDED_LATER = {"added_later": True}  # so that a sweep that was stored without the setting keeps its name


@dataclass(frozen=True)
class NppSettings:
    """The settings of the `npp` game."""

    levels: kit.FileName = ALL_STAGES
    """The levels to train on: a level, pack, replay or folder; a stage of the generator; or all, as a curriculum."""
    test_levels: kit.FileName | None = None
    """The levels to evaluate on. By default, unseen levels of the same stages, or a held-out fifth of your own."""
    level_count: int = 1000
    """The maximum number of generated levels to train on."""
    ignore_unmodelled: bool = False
    """Leave out the enemies whose rules are least proved: rockets, turrets, evil ninjas, minis and three drones."""
    frame_skip: int = 4
    """The number of frames that each action is held for."""
    max_frames: int = 20_000
    """The time limit of an episode, at 60 frames a second."""
    patience: int | None = 400
    """In training, truncate an episode after this many frames without progress along the route to the exit."""
    objectives: int = DEFAULT_OBJECTIVES
    """How many of the next subgoals (the switches to press, and the exit) the agent observes."""
    local_picture: bool = False
    """Also observe a picture of the ninja's surroundings."""
    level_picture: bool = False
    """Also observe a picture of the whole level."""
    graph: bool = False
    """Also observe the graph of the tiles from which the next switch or the exit can be reached."""
    nearby: int = field(default=0, metadata=_ADDED_LATER)
    """Also observe this many of the nearest entities, as a set."""
    level: str | None = field(default=None, metadata=_ADDED_LATER)
    """Use only one level or episode of your files: an id such as S-A-01-00, a title, or a number from 1."""
    clock: float | None = field(default=90.0, metadata=_ADDED_LATER)
    """The seconds that the game's clock starts with. Gold adds 2, and the ninja dies at 0."""
    playback: bool = field(default=False, metadata=_ADDED_LATER)
    """Let npp@scripted play the inputs of the levels' replays, frame by frame and without the clock."""
    version: int = field(default=VERSION, metadata=_ADDED_LATER)
    """Build an earlier version of the game, for a policy that was trained on it. playmill 0.1.0 had version 1."""

    @staticmethod
    def upgrade(stored: dict[str, Any], version: int) -> dict[str, Any]:
        """Name the version that a run was stored with, which had no clock."""
        if version < VERSION and stored.get("version", VERSION) == VERSION:
            return stored | {"version": version, "clock": None}
        return stored

    @staticmethod
    def for_replay(path: Path) -> dict[str, Any] | None:
        """Return the settings that play back a file or folder, or None if it holds no N++ files."""
        return {"levels": str(path), "playback": True, "max_frames": MAX_FRAMES} if holds_levels(path) else None
