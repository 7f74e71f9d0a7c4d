"""What a crafter's rings cost, and what the money goes on."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from playmill import kit
from playmill.games.poe2.task import Task

_PERCENTILES = (10, 50, 90, 99)


def analyse(task: Task, actions: Sequence[Sequence[str]], played: kit.Episodes) -> list[kit.Table]:
    """`actions` names the items that each action uses."""
    costs, used = played.metrics["cost"], Counter[str]()
    for names, times in zip(actions, played.uses["use"].mean(axis=0), strict=True):
        used.update({name: times for name in names if name in task.prices and times})
    spent = Counter({name: times * task.prices[name] for name, times in used.items()})
    spread = [[f"{share}%", np.percentile(costs, share)] for share in _PERCENTILES]
    bill = [[name, used[name], cost, f"{cost / (spent.total() or 1):.1%}"] for name, cost in spent.most_common()]
    return [
        kit.Table("What a ring costs", ["share of episodes", "cost at most"], spread),
        kit.Table("Where the money goes", ["item", "used per episode", "cost", "share"], bill),
    ]
