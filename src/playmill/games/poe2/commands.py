"""The commands under `playmill poe2`."""

import dataclasses
from dataclasses import dataclass
from typing import Any, ClassVar

from playmill.games.poe2 import api as queries
from playmill.games.poe2.advisor import text as wording
from playmill.games.poe2.crafting.goal import DEFAULT_GOAL
from playmill.games.poe2.task import DEFAULT_BASE, TaskSettings

Result = tuple[dict[str, Any], str]


@dataclass(frozen=True)
class ReadCommand:
    """Say what is on ITEM: a file of text copied from the game, - for standard input, or a JSON file."""

    argument: ClassVar[str | None] = "ITEM"

    mods: str | None = None
    """A Craft of Exile export, in place of the built-in modifier tables."""

    def run(self, item: str) -> Result:
        found = queries.read(item, **vars(self))
        return found.to_json(), wording.describe_item(found)


@dataclass(frozen=True)
class OddsCommand(ReadCommand):
    """The exact chance that a goal holds after one use on ITEM."""

    use: tuple[str, ...] = ()
    """An orb or essence, and any omens: --use "Exalted Orb" "Omen of Dextral Exaltation"."""
    goal: str = DEFAULT_GOAL
    """A goal's name, an expression such as "life t3, 2 resistances t3", or a JSON file of clauses."""
    base: str = DEFAULT_BASE
    """The ring base, if the item names none."""
    prices: str | None = None
    """A CSV file of names and prices, which changes the built-in prices that it names."""

    def run(self, item: str) -> Result:
        result = queries.odds(item, **vars(self))
        price = "no price" if result.price is None else f"{result.price:g} exalted"
        one_in = f" (1 in {1 / result.probability:,.1f})" if 0 < result.probability < 1 else ""
        text = f"{' + '.join(result.use)} ({price}): {result.probability:.4%}{one_in} to have {result.goal}"
        return dataclasses.asdict(result), text


@dataclass(frozen=True)
class _SolverFlags(TaskSettings):
    also: tuple[str, ...] = ()
    """Perfect or corrupted essences, or alloys, to plan with too. Each makes solving slower."""


@dataclass(frozen=True)
class SolveCommand(_SolverFlags):
    """The least expected cost of a goal, and a recipe for it."""

    argument: ClassVar[str | None] = None

    def run(self) -> Result:
        strategy = queries.solve(**vars(self))
        return strategy.to_json(), wording.describe_strategy(strategy)


@dataclass(frozen=True)
class AdviseCommand(_SolverFlags):
    """The best next move for ITEM, its odds, the alternatives, and the cost to finish."""

    argument: ClassVar[str | None] = "ITEM"

    item_level: int | None = None  # type: ignore[assignment]
    """The item level of new bases. By default, the ring's own."""
    base: str | None = None  # type: ignore[assignment]
    """The base of new rings, and of a JSON item that names none. By default, the ring's own."""

    def run(self, item: str) -> Result:
        advice = queries.advise(item, **vars(self))
        return advice.to_json(), wording.describe_advice(advice)


COMMANDS = {"advise": AdviseCommand, "solve": SolveCommand, "read": ReadCommand, "odds": OddsCommand}
