"""The `poe2` game: its settings, and the function that builds it."""

import dataclasses
import functools
from dataclasses import dataclass
from typing import Any, Literal

from playmill import InputError, kit
from playmill.games.poe2.classic import observation as classic_observation
from playmill.games.poe2.classic import rewards as shaped_rewards
from playmill.games.poe2.classic import rules as classic_rules
from playmill.games.poe2.classic import state as classic_state
from playmill.games.poe2.classic.reward_constants import (
    RewardConstants,
    RewardVersion,
    resolve_constants,
    sets_any_constant,
)
from playmill.games.poe2.classic.tables import ClassicTables, build_classic_tables, classic_action_names
from playmill.games.poe2.crafting.goal import is_wanted
from playmill.games.poe2.crafting.uses import CORRUPT, Use
from playmill.games.poe2.env import observation, rules, scripted, stages, starts
from playmill.games.poe2.env.analysis import analyse
from playmill.games.poe2.env.desecration import REVEAL_ACTIONS
from playmill.games.poe2.env.first_state import first_version_of
from playmill.games.poe2.env.renderer import make_drawing
from playmill.games.poe2.env.state import ItemState
from playmill.games.poe2.env.tables import CraftingTables, build_tables
from playmill.games.poe2.prices.price_list import ALL_FREE, MAX_PRICE
from playmill.games.poe2.reachability import check_reachable
from playmill.games.poe2.task import Task, TaskSettings, load_task
from playmill.kit.settings import check_ranges

VERSION = 2
_BASIC_VERSION = 1  # the basic and the classic layout are as that version had them

_MAX_STEP_LIMIT = 10**9


@dataclass(frozen=True)
class _LayoutSettings(TaskSettings):
    """The settings for observations, actions and rewards. A separate class makes `--help` list them early."""

    layout: Literal["default", "basic", "classic"] = "default"
    """In default, an action is a currency with its omens. basic lacks desecration. classic has omens as steps."""
    reward: RewardVersion | None = None
    """cost is minus the price of each action. v1 to v4 are hand-shaped. The default is cost, or v4 with classic."""
    modifier_ids: bool = False
    """Also show each of the item's modifiers as an id, for a network to embed."""
    stages: bool = False
    """Train in stages, from any one resistance up to the goal. Success then means finishing within a budget."""
    budget: float = 250.0
    """The budget of the last stage, in exalted orbs. Earlier stages get less."""
    max_steps: int = 200
    """The classic layout's step limit."""
    ends_when_blocked: bool = True
    """Whether a classic episode fails once a Rare item's suffixes are full without the goal's resistances."""
    prices_as_written: bool = dataclasses.field(default=False, metadata={"added_later": True})
    """Read the price list as playmill 0.1.0 did, for its runs: it replaces all prices, and nothing is converted."""


@dataclass(frozen=True)
class Poe2Settings(RewardConstants, _LayoutSettings):
    """All the settings of the game."""

    @staticmethod
    def upgrade(stored: dict[str, Any], version: int) -> dict[str, Any]:
        """Return the settings that give a stored run the game that it was trained on.

        A run of playmill 0.1.0 does not store `prices_as_written`, but read its price list as if that were true.
        What it called the default layout is now the basic one.
        """
        upgraded = dict(stored)
        if version == _BASIC_VERSION and stored.get("layout", "default") == "default":
            upgraded["layout"] = "basic"
        if "prices" not in stored:  # the user has overridden the price list, so it is read by the current rules
            upgraded.pop("prices_as_written", None)
        elif stored["prices"] not in (None, ALL_FREE):
            upgraded.setdefault("prices_as_written", True)
        return upgraded


def poe2(settings: Poe2Settings) -> kit.Game:
    """Craft a Path of Exile 2 item for the least currency, on real modifier weights and prices."""
    check_ranges(settings, ["max_steps"], 1, _MAX_STEP_LIMIT)
    check_ranges(settings, ["budget"], 0, MAX_PRICE)
    is_classic = settings.layout == "classic"
    reward = settings.reward or ("v4" if is_classic else "cost")
    is_shaped = is_classic or reward != "cost" or sets_any_constant(settings)
    if is_classic and settings.modifier_ids:
        raise InputError("The classic layout has a fixed observation of 99 numbers. Drop modifier-ids.")
    if is_shaped and settings.stages:
        raise InputError("Stages need the default layout and the plain reward cost. Drop one or the other.")

    is_basic = is_shaped or settings.layout == "basic"
    task = with_uses_of_layout(load_task(settings, settings.prices_as_written), is_basic)
    check_reachable(task)
    tables = build_tables(
        task, is_basic, scripted.find_scripted_uses(task), stages.stage_budgets(task, settings.budget)
    )
    game = make_game(task, tables, is_basic, settings.modifier_ids)
    if settings.stages:
        game = _with_stages(game, task, settings)
    elif is_shaped:
        constants = resolve_constants(settings, reward)
        classic_tables = build_classic_tables(task, tables, constants, settings.ends_when_blocked, settings.max_steps)
        game = _with_shaped_reward(game, classic_tables)
        if is_classic:
            game = _with_classic_layout(game, task, classic_tables)
    return dataclasses.replace(game, earlier_states=[first_version_of(game.state)])


def with_uses_of_layout(task: Task, is_basic: bool) -> Task:
    """Return the task with only the uses that are actions. They depend on the class and the goal, but not on prices."""
    if is_basic:
        uses = tuple(use for use in task.uses if use.method != "desecration")
        return dataclasses.replace(task, uses=uses, without=(*task.without, "desecration"))

    def is_action(use: Use) -> bool:
        serves_goal = not use.lord or any(is_wanted(task.goal, modifier) for modifier in use.lord_modifiers)
        return serves_goal and use.effect != CORRUPT

    return dataclasses.replace(task, uses=tuple(filter(is_action, task.uses)))


def make_game(task: Task, tables: CraftingTables, is_basic: bool, modifier_ids: bool) -> kit.Game:
    """Return the game in the default or the basic layout, whose reward is minus the cost."""
    items_by_action = [use.names for use in task.uses]
    observe = observation.observe_basics if is_basic else observation.observe
    if not is_basic:
        items_by_action += [(name,) for name in REVEAL_ACTIONS]
    return kit.Game(
        state=ItemState,
        tables=tables,
        observation=observation.observation_fields(task, is_basic, modifier_ids),
        action={"use": kit.Choice([" + ".join(names) for names in items_by_action])},
        rewards={"cost": 1.0},
        metrics=["cost"],
        lower_is_better=["cost"],
        perfect_information=True,
        check_indices=False,
        version=_BASIC_VERSION if is_basic else VERSION,
        reset=rules.reset,
        exploring_reset=starts.reset,
        step=rules.step,
        observe=observation.joined(observe, observation.observe_ids) if modifier_ids else observe,
        legal=rules.legal,
        measure=rules.measure,
        scripted=scripted.choose_action if len(tables.scripted_uses) else None,
        solve=functools.cache(functools.partial(_solve, task)),
        about=task.about,
        analyse=functools.partial(analyse, task, items_by_action),
        drawing=make_drawing(task, items_by_action),
    )


def _with_stages(game: kit.Game, task: Task, settings: Poe2Settings) -> kit.Game:
    """Return the default game as a curriculum, with the stage added to its observation."""
    stage_list = stages.make_stages(task, settings.budget)
    return dataclasses.replace(
        game,
        state=stages.StagedItemState,
        observation={**game.observation, "stage": kit.Vector(len(stage_list), normalize=False)},
        exploring_reset=None,
        step=stages.step,
        observe=observation.joined(game.observe, stages.observe_stage),
        stages=stage_list,
    )


def _with_shaped_reward(game: kit.Game, tables: ClassicTables) -> kit.Game:
    """Return the default game with a shaped reward. It is still judged by its cost, in the channel `bill`."""
    return dataclasses.replace(
        game,
        state=classic_state.ClassicItemState,
        tables=tables,
        rewards={**shaped_rewards.CHANNEL_WEIGHTS, "bill": 0.0},
        objective="bill",
        reset=classic_state.reset,
        exploring_reset=None,
        step=shaped_rewards.step,
    )


def _with_classic_layout(game: kit.Game, task: Task, tables: ClassicTables) -> kit.Game:
    """Return a game with a shaped reward in the classic layout. Stopping is free there, so it is judged by success."""
    action_names = classic_action_names(task)
    items_by_action = [(name,) for name in action_names]
    return dataclasses.replace(
        game,
        observation=classic_observation.FIELDS,
        action={"use": kit.Choice(action_names)},
        rewards={**shaped_rewards.CHANNEL_WEIGHTS, "success": 0.0},
        objective="success",
        per_success=["cost"],
        max_steps=tables.max_steps,
        step=classic_rules.step,
        observe=classic_observation.observe,
        legal=classic_rules.legal,
        scripted=classic_rules.choose_scripted_action if game.scripted else None,
        solve=functools.cache(functools.partial(_solve_classic, task, tables)),
        about=f"{task.about} The classic layout buys no bases: each episode has one item.",
        analyse=functools.partial(analyse, task, items_by_action),
        drawing=make_drawing(task, items_by_action),
    )


def _solve(task: Task) -> kit.Optimum:
    from playmill.games.poe2.env.optimal import solve_game  # it needs SciPy, which is slow to import

    return solve_game(task)


def _solve_classic(task: Task, tables: ClassicTables) -> kit.Optimum:
    from playmill.games.poe2.classic.optimal import solve_classic_game  # it needs SciPy, which is slow to import

    return solve_classic_game(task, tables)
