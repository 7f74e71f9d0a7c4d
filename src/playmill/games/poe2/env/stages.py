"""The curriculum: first any one resistance, and then one more of the goal's modifiers at each stage.

An episode ends when its stage's goal is met, and succeeds if it has spent no more than the stage's budget.
"""

from playmill import kit
from playmill.games.poe2.crafting.goal import RESISTANCES, clause_size
from playmill.games.poe2.env import rules
from playmill.games.poe2.env.state import ItemState, clause_progress
from playmill.games.poe2.env.tables import CraftingTables
from playmill.games.poe2.task import Task

_PATIENCE = 1000  # in steps: see `kit.Stage.patience`
_FIRST_STAGE_MODIFIERS = 0.5  # any resistance, of any tier, counts as half of one of the goal's modifiers


class StagedItemState(ItemState):
    stage: kit.i32  # how many of the goal's modifiers are asked for, or 0 for any resistance


def stage_budgets(task: Task, final_budget: float) -> list[float]:
    """Return each stage's budget: the final one, times the square of the share of the goal that the stage asks for."""
    num_needed = sum(map(clause_size, task.goal))
    counts = [_FIRST_STAGE_MODIFIERS, *range(1, num_needed + 1)]
    return [final_budget * (count / num_needed) ** 2 for count in counts]


def make_stages(task: Task, final_budget: float) -> list[kit.Stage]:
    budgets = stage_budgets(task, final_budget)
    middle_names = [f"{count} of the goal's modifiers" for count in range(1, len(budgets) - 1)]
    has_resistances = not task.catalog.pool(task.item_level).keys().isdisjoint(RESISTANCES)
    names = ["any one resistance" if has_resistances else "any one group of the goal", *middle_names, "the whole goal"]
    return [
        kit.Stage(f"{name} for {budget:,.1f}", patience=_PATIENCE) for name, budget in zip(names, budgets, strict=True)
    ]


@kit.rule
def _meets_stage_goal(item: StagedItemState, tables: CraftingTables) -> bool:
    if item.stage == 0:
        return (item.groups & tables.first_stage_groups) != 0
    progress = 0
    for clause in range(len(tables.needed)):
        progress += clause_progress(item, tables, clause)
    return progress >= item.stage


@kit.rule
def step(item: StagedItemState, tables: CraftingTables, action: kit.Action, reward: kit.Channels) -> kit.Outcome:
    """Take the usual step, and end the episode if the stage's goal is met.

    Going over the budget does not end the episode. If it did, an agent that minimises cost would overspend on purpose.
    """
    outcome = rules.step(item, tables, action, reward)
    if item.num_offers > 0:
        return outcome
    if outcome == kit.SUCCESS or _meets_stage_goal(item, tables):
        return kit.SUCCESS if item.spent <= tables.stage_budgets[item.stage] else kit.FAILURE
    return outcome


@kit.rule
def observe_stage(item: StagedItemState, tables: CraftingTables, out: kit.Observation) -> None:
    out.stage[item.stage] = 1
