"""A Python env as a game: how to make it, and what one look at it has shown."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from types import MappingProxyType
from typing import NamedTuple

from playmill.envs.python.crew import Recipe
from playmill.envs.python.drivers import ParallelDriver, SingleDriver
from playmill.envs.python.layouts import Spaces
from playmill.envs.python.making import driver_for
from playmill.envs.python.vector_driver import VectorDriver
from playmill.errors import InputError
from playmill.kit.actions import ActionLayout
from playmill.kit.observations import ObservationLayout
from playmill.kit.stages import Stage, as_stages

OBJECTIVE = "reward"
SIZE_ARGUMENT = "num_envs"
STAGES_ATTRIBUTE = "curriculum_stages"


class StepCost(NamedTuple):
    """Seconds for one row's step."""

    clock: float
    busy: float  # on the CPU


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

    version = frame_skip = 1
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
        spaces = Spaces(*driver.spaces_of(env))
        stages = as_stages(getattr(getattr(env, "unwrapped", env), STAGES_ATTRIBUTE, ()))
        if stages and driver is not SingleDriver:
            raise InputError(f"Only a single Gymnasium env can have `{STAGES_ATTRIBUTE}`. Give that, or drop them.")
        recipe = Recipe(make, driver, driver.count_rows(env), spaces.observation, spaces.action, owned, bool(stages))
        pace = (getattr(env, "metadata", None) or {}).get("render_fps")
        limit = getattr(getattr(env, "spec", None), "max_episode_steps", None)
        return cls(
            recipe, spaces, limit if limit and limit > 0 else None, sized and driver is VectorDriver, stages, pace
        )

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
        if self.resizable:
            return recipe._replace(make=functools.partial(recipe.make, **{SIZE_ARGUMENT: count}), rows=count), 1
        return recipe, math.ceil(count / recipe.rows) if recipe.owned else 1
