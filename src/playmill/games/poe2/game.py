"""The `poe2` game."""

import dataclasses
import functools
from dataclasses import dataclass
from typing import Any, Literal

from playmill import InputError, kit
from playmill.games.poe2.classic import observation as classic_observation
from playmill.games.poe2.classic import rewards as classic_rewards
from playmill.games.poe2.classic import rules as classic_rules
from playmill.games.poe2.classic import state as classic_state
from playmill.games.poe2.classic.constants import Constants, Reward, constants_of, is_untouched
from playmill.games.poe2.classic.tables import Classic, action_names, build_classic
from playmill.games.poe2.env import observation, rules, stages
from playmill.games.poe2.env import scripted as recipe
from playmill.games.poe2.env.analysis import analyse
from playmill.games.poe2.env.renderer import drawing_of
from playmill.games.poe2.env.tables import build_crafting
from playmill.games.poe2.prices import ALL_FREE, MAX_PRICE
from playmill.games.poe2.reachability import check_reachable
from playmill.games.poe2.task import Task, TaskSettings, load_task
from playmill.kit.settings import check_ranges


@dataclass(frozen=True)
class _PlaySettings(TaskSettings):
    layout: Literal["default", "classic"] = "default"
    """default: an orb with its omens is one action. classic: 99 features, omens as steps, Stop, and one ring."""
    reward: Reward | None = None
    """cost: minus the price of what is used. v1 to v4: hand-shaped. By default cost, or v4 in the classic layout."""
    modifier_ids: bool = False
    """Also show each of the ring's modifiers as an id, for a network to embed."""
    stages: bool = False
    """Train in stages, from any one resistance up to the goal. Success then means finishing within a budget."""
    budget: float = 250.0
    """With stages: the last one's budget, in exalted orbs. Earlier ones get less."""
    max_steps: int = 200
    """The classic layout's step limit."""
    ends_when_blocked: bool = True
    """Whether a classic episode fails once a Rare ring's suffixes are full without the goal's resistances."""
    prices_as_written: bool = dataclasses.field(default=False, metadata={"added_later": True})
    """Read the price list as playmill 0.1.0 did, for its runs: it replaces all prices, and nothing is converted."""


@dataclass(frozen=True)
class Settings(Constants, _PlaySettings):
    @staticmethod
    def upgrade(stored: dict[str, Any], version: int) -> dict[str, Any]:
        """The settings that give a stored run the game that it was trained on."""
        upgraded = dict(stored)
        if "prices" not in stored:  # the user gives another list, which is read as any new one is
            upgraded.pop("prices_as_written", None)
        elif stored["prices"] not in (None, ALL_FREE):
            upgraded.setdefault("prices_as_written", True)
        return upgraded


def poe2(settings: Settings) -> kit.Game:
    """Craft a Path of Exile 2 ring for the least currency, on real modifier weights and prices."""
    check_ranges(settings, ["max_steps"], 1, 10**9)
    check_ranges(settings, ["budget"], 0, MAX_PRICE)
    task = load_task(settings, settings.prices_as_written)
    check_reachable(task)
    recipe_uses = recipe.recipe_uses(task)
    crafting = build_crafting(task, recipe_uses, stages.budgets_of(task, settings.budget))
    game = kit.Game(
        state=rules.State,
        tables=crafting,
        observation=observation.fields(task, settings.modifier_ids),
        action={"use": kit.Choice([use.label for use in task.uses])},
        rewards={"cost": 1.0},
        metrics=["cost"],
        lower_is_better=["cost"],
        perfect_information=True,
        check_indices=False,
        reset=rules.reset,
        step=rules.step,
        observe=observation.observe_with_ids if settings.modifier_ids else observation.observe,
        legal=rules.legal,
        measure=rules.measure,
        scripted=recipe.scripted if recipe_uses else None,
        solve=functools.cache(functools.partial(_solve, task, None)),
        about=task.about,
        analyse=functools.partial(analyse, task, [use.names for use in task.uses]),
        drawing=drawing_of(task, [use.names for use in task.uses]),
    )
    reward = settings.reward or ("v4" if settings.layout == "classic" else "cost")
    if settings.layout == "default" and reward == "cost" and is_untouched(settings):
        return _staged(game, task, settings.budget) if settings.stages else game
    if settings.modifier_ids and settings.layout == "classic":
        raise InputError("The classic layout has its 99 numbers and no others. Drop modifier-ids.")
    if settings.stages:
        raise InputError("Stages need the default layout and the plain reward cost. Drop one or the other.")
    tables = build_classic(
        task, crafting, constants_of(settings, reward), settings.ends_when_blocked, settings.max_steps
    )
    shaped = dataclasses.replace(
        game,
        state=classic_state.ClassicState,
        tables=tables,
        rewards={**classic_rewards.CHANNELS, "bill": 0.0},
        objective="bill",
        reset=classic_state.reset,
        step=classic_rewards.step,
    )
    return _classic(shaped, task, tables) if settings.layout == "classic" else shaped


def _staged(game: kit.Game, task: Task, budget: float) -> kit.Game:
    ladder = stages.stages_of(task, budget)
    return dataclasses.replace(
        game,
        state=stages.StagedState,
        observation={**game.observation, "stage": kit.Vector(len(ladder), normalize=False)},
        step=stages.step,
        observe=stages.observe_with_ids if "modifiers" in game.observation else stages.observe,
        stages=ladder,
    )


def _classic(game: kit.Game, task: Task, tables: Classic) -> kit.Game:
    names = action_names(task)
    return dataclasses.replace(
        game,
        observation=classic_observation.FIELDS,
        action={"use": kit.Choice(names)},
        rewards={**classic_rewards.CHANNELS, "success": 0.0},
        objective="success",
        per_success=["cost"],
        max_steps=tables.max_steps,
        step=classic_rules.step,
        observe=classic_observation.observe,
        legal=classic_rules.legal,
        scripted=classic_rules.scripted if game.scripted else None,
        solve=functools.cache(functools.partial(_solve, task, tables)),
        about=f"{task.about} The classic layout buys no bases: each episode has one ring.",
        analyse=functools.partial(analyse, task, [(name,) for name in names]),
        drawing=drawing_of(task, [(name,) for name in names]),
    )


def _solve(task: Task, classic: Classic | None) -> kit.Optimum:
    from playmill.games.poe2.env import optimal  # SciPy is slow to import

    return optimal.optimum(task) if classic is None else optimal.classic_optimum(task, classic)
