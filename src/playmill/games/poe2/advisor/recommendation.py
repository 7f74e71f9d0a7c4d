"""What the solver or the learner recommends for an item whose modifiers are all known."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, Protocol

from playmill.games.poe2.crafting.item import Item
from playmill.games.poe2.solver.cost_distribution import CostSummary
from playmill.games.poe2.solver.item_levels import CheapestLevel
from playmill.games.poe2.solver.lookahead import RankedUse

AdviceSource = Literal["exact", "approximate", "learned"]


@dataclass(frozen=True)
class Ranking:
    """The uses for one item, best first, and the cost of finishing after the best. There are none for a dead end."""

    uses: list[RankedUse]
    cost: Callable[[], CostSummary] = field(compare=False)  # it is sampled only when it is needed
    interval: tuple[float, float] | None = None  # of the mean cost, if that is sampled too
    can_finish: bool = True  # whether the item has any chance without starting over


class Ranker(Protocol):
    """Ranks uses for one task. The last three attributes describe its latest ranking, or else that for new bases."""

    source: AdviceSource
    accuracy: str
    left_out: str

    def rank(self, item: Item) -> Ranking:
        """Rank the uses for an item that is not finished, and that its level and its slots allow to be."""

    def rank_new_base(self) -> Ranking:
        """Return the ranking of an item that is given up, whose only use is a new base."""

    def cheapest_level(self) -> CheapestLevel | None:
        """Return the item level at which new bases are cheapest to finish, if that is known."""
