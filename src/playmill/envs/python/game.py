"""A Python env as a game: how to make it, and what one look at it has shown."""

import enum
import functools
import logging
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import NamedTuple

from playmill.envs.python.drivers import ParallelDriver, SingleDriver
from playmill.envs.python.env_group import Recipe
from playmill.envs.python.factories import driver_for
from playmill.envs.python.layouts import Spaces
from playmill.envs.python.normalizers import OBSERVATIONS, REWARDS, bypass, normalized_signals
from playmill.envs.python.vector_driver import VectorDriver
from playmill.envs.python.wrappers import holds_envs, step_limit
from playmill.errors import InputError
from playmill.kit.actions import ActionLayout
from playmill.kit.observations import ObservationLayout
from playmill.kit.stages import Stage, as_stages

OBJECTIVE = "reward"
SIZE_ARGUMENT = "num_envs"
STAGES_ATTRIBUTE = "curriculum_stages"

_log = logging.getLogger("playmill")


class StepCost(NamedTuple):
    """Seconds for one row's step."""

    clock: float
    busy: float  # on the CPU


class Copying(enum.Enum):
    """How the copies of an env are related."""

    INDEPENDENT = enum.auto()
    UNREPEATABLE = enum.auto()  # they differ from one another, but not by their seeds alone
    SHARED = enum.auto()  # what one does changes what another sees
    IDENTICAL = enum.auto()  # they play the same episodes, whatever their seeds


@dataclass(eq=False)
class PythonGame:
    """It has those attributes of a `kit.Game` that training and evaluation read."""

    recipe: Recipe
    spaces: Spaces
    max_steps: int | None
    resizable: bool  # a vector env whose maker takes `SIZE_ARGUMENT`
    stages: tuple[Stage, ...] = ()
    frames_per_second: float | None = None  # of its rendering
    step_cost: StepCost | None = None  # once it has been measured
    max_rows: int | None = None  # the run's num-envs: no batch is larger, as the env may allow no more copies
    holds_envs: bool = False  # a vector env that is made of single envs
    copying: Copying | None = None  # of whole envs, once they have been examined
    sub_env_copying: Copying | None = None

    frame_skip = 1
    scripted = solve = None
    per_success = lower_is_better = higher_is_better = notes = ()
    survival = evaluates_training_cases = False
    cases = 0
    rewards = MappingProxyType({OBJECTIVE: 1.0})
    objective_channel = OBJECTIVE
    about = ""

    @classmethod
    def of(cls, env: object, make: Callable[..., object], *, owned: bool = True, sized: bool = False) -> "PythonGame":
        """From one env that `make` made. `sized` says that `make` takes `SIZE_ARGUMENT`."""
        driver = driver_for(env)
        assert driver is not None
        bypassed = normalized_signals(env)
        if bypassed and not owned:
            raise InputError(
                f"This env normalises its {bypassed[0].name}s with statistics that cannot be saved with the policy. "
                "Remove that wrapper, as playmill normalises by itself, or pass a function that makes the env."
            )
        for signal in bypassed:
            bypass(env, signal)
        spaces = Spaces(*driver.spaces_of(env))
        stages = as_stages(getattr(getattr(env, "unwrapped", env), STAGES_ATTRIBUTE, ()))
        if stages and driver is not SingleDriver:
            raise InputError(f"Only a single Gymnasium env can have `{STAGES_ATTRIBUTE}`. Give that, or drop them.")
        rows = driver.count_rows(env)
        return cls(
            recipe=Recipe(make, driver, rows, spaces.observation, spaces.action, owned, bool(stages), bypassed),
            spaces=spaces,
            max_steps=step_limit(env),
            resizable=sized and driver is VectorDriver,
            stages=stages,
            frames_per_second=(getattr(env, "metadata", None) or {}).get("render_fps"),
            holds_envs=holds_envs(env),
        )

    @property
    def needs_norm_obs(self) -> bool:
        """Whether the env asks for normalised observations, with a wrapper that is bypassed."""
        return OBSERVATIONS in self.recipe.bypassed

    @property
    def needs_norm_reward(self) -> bool:
        return REWARDS in self.recipe.bypassed

    @property
    def version(self) -> int:
        """Policies of version 1 take what the env's wrappers give, and those of version 2 raw observations."""
        return 2 if self.needs_norm_obs else 1

    def for_version(self, version: int) -> "PythonGame":
        """The game as a stored policy was trained on it."""
        if version >= self.version:
            return self
        _log.warning(
            "This policy was trained behind NormalizeObservation, whose statistics were not saved and start afresh. "
            "Train it again for a policy that holds its own."
        )
        bypassed = tuple(signal for signal in self.recipe.bypassed if signal != OBSERVATIONS)
        return replace(self, recipe=self.recipe._replace(bypassed=bypassed))

    @property
    def observation_layout(self) -> ObservationLayout:
        return self.spaces.observation_layout

    @property
    def action_layout(self) -> ActionLayout:
        return self.spaces.action_layout

    @property
    def rows_per_episode(self) -> int:
        return self.recipe.rows if self.recipe.driver is ParallelDriver else 1

    def rows_for(self, count: int) -> int:
        recipe, envs = self.arrange(count)
        return recipe.rows * envs

    def arrange(self, count: int) -> tuple[Recipe, int]:
        """What to make for a batch of at least `count` rows, if there can be so many, and how many of it."""
        recipe = self.recipe
        count = min(count, self.max_rows or count)
        if self.resizable:
            return recipe._replace(make=functools.partial(recipe.make, **{SIZE_ARGUMENT: count}), rows=count), 1
        return recipe, math.ceil(count / recipe.rows) if recipe.owned else 1
