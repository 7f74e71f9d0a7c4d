"""The `asteroids` game and its settings."""

import functools
from dataclasses import dataclass
from typing import Literal

import numpy as np

from playmill import InputError, kit
from playmill.games.asteroids import interceptor, observation, patterns, rewards, rules
from playmill.games.asteroids.analysis import analyse
from playmill.games.asteroids.arcade_view import AsteroidsArcade
from playmill.games.asteroids.arena import ANY_PHASE, CATCH_DISTANCE, Hunt, HuntTables
from playmill.games.asteroids.drawing import DRAWING
from playmill.kit.settings import check_range

STAGES = (kit.Stage("still target"), kit.Stage("circling target"), kit.Stage("roaming target"))  # the phases
MAX_FRAME_LIMIT = 10**8  # the state counts frames in 32 bits


@dataclass(frozen=True)
class AsteroidsSettings:
    """The settings of `asteroids`."""

    phase: int | None = None
    """Play only this phase: 1 has a still player, 2 a circling one and 3 a roaming one. Otherwise training goes through
    all three, and evaluation plays the last."""
    reward: Literal["default", "classic"] = "default"
    """The reward. default pays for the catch, with potential-based shaping. classic also pays for closing in, facing
    the player and being near it."""
    frame_limits: tuple[int, ...] = (800, 1200, 2400)
    """How many frames the hunter has in each phase, at 60 frames a second."""
    lost_distance: float = 1500.0
    """The hunt fails when the player gets this many pixels away."""
    faces_player: bool = False
    """Whether the hunter starts facing the player, and not at a random heading."""
    sees_velocity: bool = True
    """Whether the hunter sees the player's velocity."""
    script: interceptor.ScriptName = "lead"
    """How @scripted steers: lead aims ahead of the player, straight aims at it, never does not turn, and circle orbits
    it to farm the classic reward."""


def asteroids(settings: AsteroidsSettings) -> kit.Game:
    """Steer an enemy of the arcade game to catch a faster player."""
    _check_settings(settings)
    if settings.phase is None:
        phase = ANY_PHASE
        max_steps = max(settings.frame_limits)
    else:
        phase = settings.phase - 1
        max_steps = settings.frame_limits[phase]
    tables = HuntTables(
        phase=phase,
        frame_limits=np.array(settings.frame_limits, np.int64),
        lost_distance=settings.lost_distance,
        faces_player=settings.faces_player,
        sees_velocity=settings.sees_velocity,
        script=interceptor.SCRIPTS.index(settings.script),
    )
    is_classic = settings.reward == "classic"
    return kit.Game(
        state=Hunt,
        tables=tables,
        observation=observation.FIELDS,
        action={"steer": kit.Real(-1.0, 1.0)},
        rewards=rewards.CLASSIC_WEIGHTS if is_classic else rewards.DEFAULT_WEIGHTS,
        metrics=["frames"],
        lower_is_better=["frames", "length"],
        reset=rules.reset,
        step=rewards.classic_step if is_classic else rules.step,
        observe=observation.observe,
        potential=None if is_classic else rewards.potential,
        measure=rules.measure,
        resample_hidden=patterns.resample_hidden,
        scripted=interceptor.scripted,
        max_steps=max_steps,
        stages=STAGES if phase == ANY_PHASE else (),
        analyse=analyse,
        drawing=DRAWING,
        arcade=functools.partial(AsteroidsArcade, tables),
    )


def _check_settings(settings: AsteroidsSettings) -> None:
    check_range("phase", settings.phase, 1, len(STAGES))
    check_range("lost_distance", settings.lost_distance, CATCH_DISTANCE, above=True)
    limits = settings.frame_limits
    if len(limits) != len(STAGES) or not all(1 <= limit <= MAX_FRAME_LIMIT for limit in limits):
        raise InputError(
            f"frame-limits needs a number from 1 to {MAX_FRAME_LIMIT:,} for each of the {len(STAGES)} phases."
        )
