"""The curriculum: any one resistance, and then ever more of the goal's modifiers, each stage on a budget."""

from playmill import kit
from playmill.games.poe2.env import observation, rules
from playmill.games.poe2.env.tables import Crafting
from playmill.games.poe2.task import Task

_PATIENCE = 1000  # uses


class StagedState(rules.State):
    stage: kit.i32  # 0 for any resistance, and else how many of the goal's modifiers are asked for


def budgets_of(task: Task, last: float) -> list[float]:
    """A stage that asks for a share of the goal's modifiers gets that share, squared, of the last one's budget."""
    wanted = sum(clause.needed for clause in task.goal)
    return [last * (max(count, 0.5) / wanted) ** 2 for count in range(wanted + 1)]


def stages_of(task: Task, last_budget: float) -> list[kit.Stage]:
    budgets = budgets_of(task, last_budget)
    steps = [f"{count} of the goal's modifiers" for count in range(1, len(budgets) - 1)]
    names = ["any one resistance", *steps, "the whole goal"]
    return [
        kit.Stage(f"{name} for {budget:,.1f}", patience=_PATIENCE) for name, budget in zip(names, budgets, strict=True)
    ]


@kit.rule
def is_reached(ring: StagedState, tables: Crafting) -> bool:
    found = 0
    for clause in range(len(tables.needed)):
        found += rules.progress(ring, tables, clause)
    return ring.groups & tables.resistances != 0 if ring.stage == 0 else found >= ring.stage


@kit.rule
def step(ring: StagedState, tables: Crafting, action: kit.Action, reward: kit.Channels) -> kit.Outcome:
    """Going over the budget ends nothing by itself, or an agent that minimises cost would spend to be let off."""
    outcome = rules.step(ring, tables, action, reward)
    if outcome == kit.SUCCESS or is_reached(ring, tables):
        return kit.SUCCESS if ring.spent <= tables.budgets[ring.stage] else kit.FAILURE
    return outcome


@kit.rule
def observe(ring: StagedState, tables: Crafting, out: kit.Observation) -> None:
    observation.observe(ring, tables, out)
    out.stage[ring.stage] = 1


@kit.rule
def observe_with_ids(ring: StagedState, tables: Crafting, out: kit.Observation) -> None:
    observation.observe_with_ids(ring, tables, out)
    out.stage[ring.stage] = 1
