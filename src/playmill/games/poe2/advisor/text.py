"""Formats items, strategies and advice as text for the terminal."""

import itertools
from typing import TYPE_CHECKING

from playmill.games.poe2.crafting.catalog import PREFIX, RARITY_NAMES, SUFFIX
from playmill.games.poe2.crafting.uses import NEW_BASE
from playmill.games.poe2.items.item import Affix, CopiedItem
from playmill.kit.text import format_columns, format_number

if TYPE_CHECKING:  # these import SciPy, which `playmill poe2 read` does not need
    from playmill.games.poe2.advisor.advice import Advice
    from playmill.games.poe2.advisor.recipe import RecipeLine
    from playmill.games.poe2.advisor.strategy import Strategy
    from playmill.games.poe2.solver.cost_distribution import CostSummary

_MAX_RANKED_SHOWN = 5
_MAX_USES_SHOWN = 10
_MIN_USE_COUNT_SHOWN = 0.005  # anything less would print as 0.00


def describe_item(item: CopiedItem) -> str:
    """Return the item's title and modifiers, followed by notes on whatever is uncertain."""
    lines = [_format_title(item)]
    lines += [f"  {line} (implicit)" for line in item.implicits]
    lines += [f"  {line} (enchant)" for line in item.enchants]
    lines += [f"  {line} (rune)" for line in item.runes]
    affixes = item.certain_affixes
    lines += [f"  {_format_affix(affix)}" for affix in affixes]

    if len(item.readings) > 1:
        lines.append("The rest is ambiguous; Ctrl+Alt+C would tell. It is one of:")
        for reading in item.readings:
            lines.append(f"  {' and '.join(map(_format_affix, item.uncertain_affixes(reading)))}")
    if item.has_unmarked_fracture:
        lines.append("One modifier is fractured, and the text does not say which.")
    if any(affix.modifier is None for affix in affixes):
        lines.append("An unrevealed or unknown modifier counts as taking a slot, and as nothing more.")
    if any(affix.modifier and "desecrated" in affix.marks and not affix.tier for affix in affixes):
        lines.append("A desecrated modifier counts only for a goal that names its own group.")
    lines += [f"Outside today's tiers, and counted as the nearest: {_printable(line)}" for line in item.out_of_range]

    free_prefixes = item.open_slots(PREFIX)
    free_suffixes = item.open_slots(SUFFIX)
    if free_prefixes is not None and free_suffixes is not None:
        lines.append(f"Free prefixes: {free_prefixes}. Free suffixes: {free_suffixes}.")
    lines += [f"Not understood: {_printable(line)}" for line in item.unread]
    return "\n".join(lines)


def describe_strategy(strategy: "Strategy") -> str:
    """Return the strategy's cost, the currency that it uses, and its recipe."""
    counts = [(f"{count:,.2f}", label) for label, count in strategy.uses.items() if count >= _MIN_USE_COUNT_SHOWN]
    width = max((len(count) for count, _ in counts), default=0)
    lines = [
        f"Cost of the best strategy with the solver's methods, in exalted orbs: {_format_cost(strategy.cost)}.",
        f"Start with: {strategy.first_action}.",
        "",
        "Used for one finished ring, on average:",
        *format_columns([[count.rjust(width), label] for count, label in counts[:_MAX_USES_SHOWN]]),
        "",
    ]
    if strategy.recipe_cost is None:
        lines.append("No short recipe works for this goal. Ask `playmill poe2 advise` at each step.")
    else:
        lines += [
            f"This recipe costs {format_number(strategy.recipe_cost)} on average. 't3' means tier 3 or better.",
            "Take the first line that fits and that the game allows; if none does, ask `playmill poe2 advise`.",
        ]
    for rarity, recipe_lines in itertools.groupby(strategy.recipe, lambda line: line.rarity):
        lines.append(f"  {rarity} ring:")
        for number, line in enumerate(recipe_lines, start=1):
            lines.append(f"    {number:2}. {_format_recipe_line(line)}.")
    return "\n".join(lines + _footer(strategy.about, strategy.left_out))


def describe_advice(advice: "Advice") -> str:
    """Return the item, the advice, and a table of the best uses."""
    lines = [describe_item(advice.item), "", advice.message]
    if advice.status == "ambiguous":
        for name, reading_advice in advice.readings:
            line = f"  With {name}: {reading_advice.message}"
            if reading_advice.ranked:
                line += f" Mean cost to finish: {format_number(reading_advice.ranked[0].expected_cost)}."
            lines.append(line)
    elif advice.ranked and advice.cost:
        rows = [["use", "price", "to finish", "finishes", "gains", "loses", "then start over"]]
        for ranked in advice.ranked[:_MAX_RANKED_SHOWN]:
            costs = [format_number(cost) for cost in (ranked.price, ranked.expected_cost)]
            chances = [f"{prob:.1%}" for prob in (ranked.finishes, ranked.gains, ranked.loses, ranked.spoils)]
            rows.append([" + ".join(ranked.use), *costs, *chances])
        lines += [
            f"Cost to finish, in exalted orbs: {_format_cost(advice.cost)}.",
            "",
            *format_columns(rows),
            "The last four columns are the chances that the use finishes the ring, gains or loses a wanted modifier, "
            "or makes it best to start over.",
        ]
    return "\n".join(lines + _footer(advice.about, advice.left_out))


def _format_title(item: CopiedItem) -> str:
    parts = [f"{RARITY_NAMES[item.rarity]} {item.base.name}", f"item level {item.item_level}"]
    if not item.identified:
        parts.append("unidentified")
    if item.corrupted:
        parts.append("corrupted")
    if item.sealed:
        parts.append(item.sealed)
    if item.quality:
        parts.append(f"{item.quality.percent}% {item.quality.type or 'plain'} quality")
    title = ", ".join(parts)
    return f"{item.name}: {title}" if item.name else title


def _format_affix(affix: Affix) -> str:
    if not affix.values:
        return str(affix)
    values = ", ".join("?" if value is None else f"{value:g}" for value in affix.values)
    return f"{affix}: {values}"


def _format_recipe_line(line: "RecipeLine") -> str:
    action = "start over with a new base" if line.use == NEW_BASE else f"use {line.use}"
    if line.has:
        return f"If it has {' and '.join(line.has)}, {action}"
    return action[0].upper() + action[1:]


def _format_cost(cost: "CostSummary") -> str:
    # The quantiles are sampled, so they get only three significant digits.
    median, p90 = (format_number(float(f"{quantile:.3g}")) for quantile in (cost.median, cost.p90))
    return f"mean {format_number(cost.mean)}, median {median}, 90th percentile {p90}"


def _printable(text: str) -> str:
    """Return a line of the user's text, with any control characters escaped."""
    return text if text.isprintable() else repr(text)


def _footer(about: str, left_out: str) -> list[str]:
    return ["", about, f"The costs leave out {left_out}. With those, a ring may cost less."]
