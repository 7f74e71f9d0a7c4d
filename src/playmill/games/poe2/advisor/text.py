"""Formats items, strategies and advice as text for the terminal."""

import itertools
from typing import TYPE_CHECKING

from playmill.games.poe2.crafting.catalog import RARITY_NAMES
from playmill.games.poe2.crafting.modifier import PREFIX, SUFFIX
from playmill.games.poe2.goals.explanation import ClauseExplanation
from playmill.games.poe2.items.copied_item import CopiedItem
from playmill.kit.text import format_columns, format_number

if TYPE_CHECKING:  # these import SciPy, which `playmill poe2 read` does not need
    from playmill.games.poe2.advisor.advice import Advice
    from playmill.games.poe2.advisor.recipe import RecipeLine
    from playmill.games.poe2.advisor.strategy import Strategy
    from playmill.games.poe2.solver.cost_distribution import CostSummary
    from playmill.games.poe2.solver.lookahead import RankedUse

_MAX_RANKED_SHOWN = 4
_MAX_EXCESS_SHOWN = 0.05  # a use that costs more than the best by this share of the cost is not worth a thought
_MAX_USES_SHOWN = 10
_MIN_USE_COUNT_SHOWN = 0.005  # anything less would print as 0.00


def describe_item(item: CopiedItem) -> str:
    """Return the item's title and modifiers, followed by notes on whatever is uncertain."""
    lines = [_format_title(item)]
    lines += [f"  {line} (implicit)" for line in item.implicits]
    lines += [f"  {line} (enchant)" for line in item.enchants]
    lines += [f"  {line} (rune)" for line in item.runes]
    affixes = item.certain_affixes
    lines += [f"  {affix}" for affix in affixes]

    if len(item.readings) > 1:
        lines.append("The rest is ambiguous; Ctrl+Alt+C would tell. It is one of:")
        for reading in item.readings:
            lines.append(f"  {' and '.join(map(str, item.uncertain_affixes(reading)))}")
    if item.has_unmarked_fracture:
        lines.append("One modifier is fractured, and the text does not say which.")
    if any(affix.modifier is None and not affix.is_unrevealed for affix in affixes):
        lines.append("An unknown modifier counts as taking a slot, and as nothing more.")
    lines += [f"Outside today's tiers, and counted as the nearest: {_printable(line)}" for line in item.out_of_range]

    free_prefixes = item.open_slots(PREFIX)
    free_suffixes = item.open_slots(SUFFIX)
    if free_prefixes is not None and free_suffixes is not None:
        lines.append(f"Free prefixes: {free_prefixes}. Free suffixes: {free_suffixes}.")
    lines += [f"Not understood: {_printable(line)}" for line in item.unread]
    return "\n".join(lines)


def describe_goal_as_understood(understood: list[ClauseExplanation]) -> list[str]:
    lines = ["The goal, as understood:"]
    for clause, meaning, counts in understood:
        lines.append(f"  {clause}: {meaning}{':' if counts else '.'}")
        lines += [f"    {line}" for line in counts]
    return lines


def describe_strategy(strategy: "Strategy") -> str:
    """Return the strategy's cost, the currency that it uses, and its recipe."""
    counts = [(f"{count:,.2f}", label) for label, count in strategy.uses.items() if count >= _MIN_USE_COUNT_SHOWN]
    level, cost_at_level = strategy.cheapest_item_level
    width = max((len(count) for count, _ in counts), default=0)
    lines = [
        *describe_goal_as_understood(strategy.understood),
        "",
        f"Cost of the best strategy, in exalted orbs: {_format_cost(strategy.cost)}.",
        f"The cheapest item level is {level}, at a mean cost of {format_number(cost_at_level)}.",
        f"Start with: {strategy.first_action}.",
        "",
        "Used for one finished item, on average:",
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
        lines.append(f"  {rarity} item:")
        for number, line in enumerate(recipe_lines, start=1):
            lines.append(f"    {number:2}. {_format_recipe_line(line)}.")
    return "\n".join(lines + _footer(strategy.about, strategy.accuracy, strategy.left_out))


def describe_advice(advice: "Advice") -> str:
    """Return the item, the goal, the advice, and a table of the uses that are worth a thought."""
    lines = [describe_item(advice.item), "", *describe_goal_as_understood(advice.understood), "", advice.message]
    if advice.status == "ambiguous":
        for name, reading_advice in advice.readings:
            line = f"  With {name}: {reading_advice.message}"
            if reading_advice.ranked:
                line += f" Mean cost to finish: {format_number(reading_advice.ranked[0].expected_cost)}."
            lines.append(line)
    elif advice.ranked and advice.cost:
        interval = ""
        if advice.interval:
            interval = f" The mean's 95% interval is {' to '.join(map(format_number, advice.interval))}."
        lines.append(f"Cost to finish, in exalted orbs: {_format_cost(advice.cost)}.{interval}")
        shown = _worth_a_thought(advice.ranked)
        if advice.status == "craft" or len(shown) > 1:
            lines += ["", *_format_uses(shown)]
    return "\n".join(lines + _footer(advice.about, advice.accuracy, advice.left_out))


def _worth_a_thought(ranked: list["RankedUse"]) -> list["RankedUse"]:
    """Return the best use, and those that come close to it and that do more than add their price to the bill."""
    best, *others = ranked
    close = [each for each in others if each.expected_cost <= (1 + _MAX_EXCESS_SHOWN) * best.expected_cost]
    useful = [each for each in close if each.expected_cost - each.price / 2 < best.expected_cost]
    return [best, *useful][:_MAX_RANKED_SHOWN]


def _format_uses(uses: list["RankedUse"]) -> list[str]:
    rows = [["use", "price", "to finish", "finishes", "gains", "loses", "then start over"]]
    for ranked in uses:
        costs = [format_number(cost) for cost in (ranked.price, ranked.expected_cost)]
        probs = [prob for prob in (ranked.finishes, ranked.gains, ranked.loses, ranked.spoils) if prob is not None]
        chances = [f"{'~' if ranked.estimated else ''}{prob:.1%}" for prob in probs]
        rows.append([" + ".join(ranked.use), *costs, *chances])
    rows[0] = rows[0][: len(rows[1])]
    lines = format_columns(rows)
    if uses[0].gains is not None:
        lines.append(
            "The last four columns are the chances that the use finishes the item, completes or loses a part of the "
            "goal, or makes it best to start over."
        )
    if any(ranked.estimated for ranked in uses):
        lines.append("A chance with ~ is an estimate, since the game does not publish how it chooses the offers.")
    return lines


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
    if item.base.item_class not in item.base.name:
        parts.insert(1, item.base.item_class)
    title = ", ".join(parts)
    return f"{item.name}: {title}" if item.name else title


def _format_recipe_line(line: "RecipeLine") -> str:
    action = "start over with a new base" if line.use.endswith(" base") else f"use {line.use}"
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


def _footer(about: str, accuracy: str, left_out: str) -> list[str]:
    if not accuracy:
        return ["", about]
    return ["", about, accuracy, f"The costs leave out {left_out}. With those, an item may cost less."]
