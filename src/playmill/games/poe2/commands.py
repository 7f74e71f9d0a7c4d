"""The commands under `playmill poe2`."""

import dataclasses
from dataclasses import dataclass
from typing import Any, ClassVar

from playmill.games.poe2.goal import DEFAULT_GOAL
from playmill.games.poe2.queries import odds
from playmill.games.poe2.task import DEFAULT_BASE


@dataclass(frozen=True)
class OddsCommand:
    """The exact chance that a goal holds after one use on ITEM: a JSON file, or - for standard input."""

    argument: ClassVar[str] = "ITEM"

    use: tuple[str, ...] = ()
    """An orb or essence, and any omens: --use "Exalted Orb" "Omen of Dextral Exaltation"."""
    goal: str = DEFAULT_GOAL
    """A goal's name, an expression such as "life t3, 2 resistances t3", or a JSON file of clauses."""
    base: str = DEFAULT_BASE
    """The ring base, if the item names none."""
    prices: str | None = None
    """A CSV file with the columns name and exalted, in place of the built-in prices."""
    mods: str | None = None
    """A Craft of Exile export, in place of the built-in modifier tables."""

    def run(self, item: str) -> tuple[dict[str, Any], str]:
        result = odds(item, self.use, self.goal, base=self.base, prices=self.prices, mods=self.mods)
        price = "no price" if result.price is None else f"{result.price:g} exalted"
        one_in = f" (1 in {1 / result.probability:,.1f})" if 0 < result.probability < 1 else ""
        text = f"{' + '.join(result.use)} ({price}): {result.probability:.4%}{one_in} to have {result.goal}"
        return dataclasses.asdict(result), text


COMMANDS = {"odds": OddsCommand}
