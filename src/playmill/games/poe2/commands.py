"""The commands under `playmill poe2`. Each field of a command is a flag, and `run` returns its JSON and its text."""

import dataclasses
from dataclasses import dataclass
from typing import Any, ClassVar

from playmill.games.poe2 import api
from playmill.games.poe2.advisor.text import describe_advice, describe_item, describe_strategy
from playmill.games.poe2.crafting.goal import DEFAULT_GOAL
from playmill.games.poe2.task import DEFAULT_BASE, TaskSettings

JsonAndText = tuple[dict[str, Any], str]


@dataclass(frozen=True)
class ReadItemCommand:
    """Show what is on ITEM: a file of text copied from the game, - for standard input, or a JSON file."""

    argument: ClassVar[str | None] = "ITEM"

    mods: str | None = None
    """A Craft of Exile export, in place of the built-in modifier tables."""

    def run(self, item: str) -> JsonAndText:
        copied = api.read(item, **vars(self))
        return copied.to_json(), describe_item(copied)


@dataclass(frozen=True)
class OddsCommand(ReadItemCommand):
    """Compute the exact chance that ITEM meets a goal after one orb or essence."""

    use: tuple[str, ...] = ()
    """An orb or essence, and any omens, as in --use "Exalted Orb" "Omen of Dextral Exaltation"."""
    goal: str = DEFAULT_GOAL
    """A goal's name, an expression such as "life t3, 2 resistances t3", or a JSON file of clauses."""
    base: str = DEFAULT_BASE
    """The ring base of a JSON item that names none."""
    prices: str | None = None
    """A CSV file of names and prices, which changes the built-in prices that it names."""

    def run(self, item: str) -> JsonAndText:
        odds = api.odds(item, **vars(self))
        price = "no price" if odds.price is None else f"{odds.price:g} exalted"
        chance = f"{odds.probability:.4%}"
        if 0 < odds.probability < 1:
            chance += f" (1 in {1 / odds.probability:,.1f})"
        return dataclasses.asdict(odds), f"{' + '.join(odds.use)} ({price}): {chance} to have {odds.goal}"


@dataclass(frozen=True)
class _SolverFlags(TaskSettings):
    also: tuple[str, ...] = ()
    """Perfect essences, corrupted essences or alloys to plan with too. Each makes solving slower."""


@dataclass(frozen=True)
class SolveGoalCommand(_SolverFlags):
    """Find the least expected cost of a goal, and a recipe for it."""

    argument: ClassVar[str | None] = None

    def run(self) -> JsonAndText:
        strategy = api.solve(**vars(self))
        return strategy.to_json(), describe_strategy(strategy)


@dataclass(frozen=True)
class AdviseItemCommand(_SolverFlags):
    """Find the best next move for ITEM, with its odds, the alternatives, and the cost to finish."""

    argument: ClassVar[str | None] = "ITEM"

    item_level: int | None = None  # type: ignore[assignment]
    """The item level of new bases. By default it is the ring's own."""
    base: str | None = None  # type: ignore[assignment]
    """The base of new rings, and of a JSON item that names none. By default it is the ring's own."""

    def run(self, item: str) -> JsonAndText:
        advice = api.advise(item, **vars(self))
        return advice.to_json(), describe_advice(advice)


COMMANDS = {"advise": AdviseItemCommand, "solve": SolveGoalCommand, "read": ReadItemCommand, "odds": OddsCommand}
