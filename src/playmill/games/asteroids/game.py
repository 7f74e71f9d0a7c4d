"""The `asteroids` game and its settings."""

import functools
import typing
from dataclasses import dataclass
from typing import Literal

import numpy as np

from playmill import kit
from playmill.errors import InputError
from playmill.games.asteroids import interceptor, observation, rewards, rules
from playmill.games.asteroids.analysis import analyse
from playmill.games.asteroids.arcade_view import AsteroidsArcade
from playmill.games.asteroids.arena import CATCH_DISTANCE, Hunt, Rules
from playmill.games.asteroids.drawing import DRAWING
from playmill.utils.settings import check_ranges

Script = Literal["lead", "straight", "never", "circle"]

STAGES = (kit.Stage("still target"), kit.Stage("circling target"), kit.Stage("roaming target"))
_MAX_FRAMES = 10**8


@dataclass(frozen=True)
class Settings:
    phase: int | None = None
    """Fixes the phase: 1 a still player, 2 a circling one, 3 one that roams. Otherwise training goes through all."""
    reward: Literal["default", "classic"] = "default"
    """default: the catch, with potential-based shaping. classic: pay for closing in, facing and being near too."""
    frame_limits: tuple[int, ...] = (800, 1200, 2400)
    """How long the hunter has in each phase, at 60 frames a second."""
    lost_distance: float = 1500.0
    """The hunt fails when the player gets this many pixels away."""
    faces_player: bool = False
    """Start facing the player, and not at a random heading."""
    sees_velocity: bool = True
    """Whether the hunter sees the player's velocity."""
    script: Script = "lead"
    """How @scripted steers: leading the player, straight at it, never, or round it so as to farm the classic reward."""


def asteroids(settings: Settings) -> kit.Game:
    """Steer an enemy of the arcade game to catch a faster player."""
    check_ranges(settings, ["phase"], 1, len(STAGES))
    check_ranges(settings, ["lost_distance"], CATCH_DISTANCE, above=True)
    if len(settings.frame_limits) != len(STAGES) or not all(1 <= each <= _MAX_FRAMES for each in settings.frame_limits):
        raise InputError(f"frame-limits needs a number from 1 to {_MAX_FRAMES:,} for each of the 3 phases.")
    is_classic = settings.reward == "classic"
    tables = Rules(
        phase=(settings.phase or 0) - 1,
        frame_limits=np.array(settings.frame_limits, np.int64),
        lost_distance=settings.lost_distance,
        faces_player=settings.faces_player,
        sees_velocity=settings.sees_velocity,
        script=typing.get_args(Script).index(settings.script),
    )
    return kit.Game(
        state=Hunt,
        tables=tables,
        observation=observation.FIELDS,
        action={"steer": kit.Real(-1.0, 1.0)},
        rewards=rewards.CLASSIC_WEIGHTS if is_classic else {"catch": 1.0},
        metrics=["frames"],
        lower_is_better=["frames", "length"],
        reset=rules.reset,
        step=rewards.classic_step if is_classic else rules.step,
        observe=observation.observe,
        potential=None if is_classic else rewards.potential,
        measure=rules.measure,
        resample_hidden=rules.resample_hidden,
        scripted=interceptor.scripted,
        max_steps=settings.frame_limits[settings.phase - 1] if settings.phase else max(settings.frame_limits),
        stages=() if settings.phase else STAGES,
        analyse=analyse,
        drawing=DRAWING,
        arcade=functools.partial(AsteroidsArcade, tables),
    )
