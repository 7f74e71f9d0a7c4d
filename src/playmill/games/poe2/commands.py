"""The commands under `playmill poe2`. Each field of a command is a flag, and `run` returns its JSON and its text."""

from dataclasses import dataclass
from typing import Any, ClassVar

from playmill.games.poe2 import api
from playmill.games.poe2.advisor.text import (
    describe_advice,
    describe_goal_as_understood,
    describe_item,
    describe_strategy,
)
from playmill.games.poe2.crafting.database import DEFAULT_BASE
from playmill.games.poe2.goals.loader import DEFAULT_GOAL
from playmill.games.poe2.task import TaskSettings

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
    """Compute the chance that ITEM meets a goal after one orb, essence or bone."""

    use: tuple[str, ...] = ()
    """An orb, essence or bone, and any omens, as in --use "Exalted Orb" "Omen of Dextral Exaltation"."""
    goal: str = DEFAULT_GOAL
    """What to craft: words such as "T1 life, 30% fire res", a goal's name, or a file with an item to match or JSON."""
    base: str = DEFAULT_BASE
    """The base or class of a JSON item that names none."""
    prices: str | None = None
    """A CSV file of names and prices, which changes the built-in prices that it names."""

    def run(self, item: str) -> JsonAndText:
        odds = api.odds(item, **vars(self))
        price = "no price" if odds.price is None else f"{odds.price:g} exalted"
        chance = f"{odds.probability:.4%}"
        if 0 < odds.probability < 1:
            chance += f" (1 in {1 / odds.probability:,.1f})"
        lines = [f"{' + '.join(odds.use)} ({price}): {chance} to have {odds.goal}"]
        if odds.estimated:
            lines.append("This is an estimate, since the game does not publish the rules behind it.")
        lines += ["", *describe_goal_as_understood(odds.understood)]
        return {**vars(odds), "understood": [clause._asdict() for clause in odds.understood]}, "\n".join(lines)


@dataclass(frozen=True)
class _SolverFlags(TaskSettings):
    also: tuple[str, ...] = ()
    """Perfect essences, corrupted essences or alloys to plan with, beside those that the solver chooses."""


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
    """The item level of new bases. By default it is the item's own."""
    base: str | None = None
    """The base of new items, and of a JSON item that names none. By default it is the item's own."""
    learn: bool = False
    """Train an agent even if the solver could do the task."""

    def run(self, item: str) -> JsonAndText:
        advice = api.advise(item, **vars(self))
        return advice.to_json(), describe_advice(advice)


COMMANDS = {"advise": AdviseItemCommand, "solve": SolveGoalCommand, "read": ReadItemCommand, "odds": OddsCommand}
