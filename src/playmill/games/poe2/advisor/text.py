"""Items, strategies and advice as text for a player."""

import itertools
from typing import TYPE_CHECKING

from playmill.games.poe2.crafting.catalog import PREFIX, RARITY_NAMES, SUFFIX
from playmill.games.poe2.crafting.uses import NEW_BASE
from playmill.games.poe2.items.item import Affix, Item
from playmill.kit.text import format_columns, format_number

if TYPE_CHECKING:
    from playmill.games.poe2.advisor.advice import Advice
    from playmill.games.poe2.advisor.strategy import Strategy
    from playmill.games.poe2.solver.cost_distribution import Bill

_MAX_OPTIONS, _MAX_USES = 5, 10
_MIN_USE_SHOWN = 0.005


def describe_item(item: Item) -> str:
    states = [
        *["unidentified"] * (not item.identified),
        *["corrupted"] * item.corrupted,
        *filter(None, [item.sealed]),
        *([f"{item.quality.percent}% {item.quality.type or 'plain'} quality"] if item.quality else []),
    ]
    title = ", ".join([f"{RARITY_NAMES[item.rarity]} {item.base.name}", f"item level {item.item_level}", *states])
    kinds = {"implicit": item.implicits, "enchant": item.enchants, "rune": item.runes}
    lines = [f"{item.name}: {title}" if item.name else title]
    lines += [f"  {line} ({kind})" for kind, some in kinds.items() for line in some]
    lines += [f"  {_affix(affix)}" for affix in item.certain]
    if len(item.readings) > 1:
        lines.append("The rest is ambiguous; Ctrl+Alt+C would tell. It is one of:")
        lines += [f"  {' and '.join(map(_affix, each))}" for each in item.differences(item.readings)]
    if item.hides_fracture:
        lines.append("One modifier is fractured, and the text does not say which.")
    if any(affix.modifier is None for affix in item.certain):
        lines.append("An unrevealed or unknown modifier counts as taking a slot, and as nothing more.")
    if any(affix.modifier and "desecrated" in affix.marks and not affix.tier for affix in item.certain):
        lines.append("A desecrated modifier counts only for a goal that names its own group.")
    lines += [f"Outside today's tiers, and counted as the nearest: {_printable(line)}" for line in item.out_of_range]
    if None not in (free := (item.open_slots(PREFIX), item.open_slots(SUFFIX))):
        lines.append(f"Free prefixes: {free[PREFIX]}. Free suffixes: {free[SUFFIX]}.")
    return "\n".join([*lines, *(f"Not understood: {_printable(line)}" for line in item.unread)])


def _affix(affix: Affix) -> str:
    values = ", ".join("?" if value is None else f"{value:g}" for value in affix.values or ())
    return f"{affix}: {values}" if values else str(affix)


def _printable(text: str) -> str:
    return text if text.isprintable() else repr(text)


def _bill(bill: "Bill") -> str:
    median, p90 = (format_number(float(f"{value:.3g}")) for value in bill[1:])  # they are sampled
    return f"mean {format_number(bill.mean)}, median {median}, 90th percentile {p90}"


def _footer(about: str, left_out: str) -> list[str]:
    return ["", about, f"The costs leave out {left_out}. With those, a ring may cost less."]


def describe_strategy(strategy: "Strategy") -> str:
    used = [[f"{times:,.2f}", label] for label, times in strategy.uses.items() if times >= _MIN_USE_SHOWN]
    lines = [
        f"Cost of the best strategy with the solver's methods, in exalted orbs: {_bill(strategy.cost)}.",
        f"Start with: {strategy.first_action}.",
        "",
        "Used for one finished ring, on average:",
        *format_columns([[times.rjust(len(used[0][0])), label] for times, label in used[:_MAX_USES]]),
        "",
    ]
    if strategy.recipe_cost is None:
        lines.append("No short recipe works for this goal. Ask `playmill poe2 advise` at each step.")
    else:
        lines.append(
            f"This recipe costs {format_number(strategy.recipe_cost)} on average. 't3' means tier 3 or better."
        )
        lines.append(
            "Take the first line that fits and that the game allows; if none does, ask `playmill poe2 advise`."
        )
    for rarity, recipe in itertools.groupby(strategy.recipe, lambda line: line.rarity):
        lines.append(f"  {rarity} ring:")
        for place, (_, has, use) in enumerate(recipe, start=1):
            action = "start over with a new base" if use == NEW_BASE else f"use {use}"
            sentence = f"If it has {' and '.join(has)}, {action}" if has else action[0].upper() + action[1:]
            lines.append(f"    {place:2}. {sentence}.")
    return "\n".join([*lines, *_footer(strategy.about, strategy.left_out)])


def describe_advice(advice: "Advice") -> str:
    lines = [describe_item(advice.item), "", advice.message]
    if advice.status == "ambiguous":
        for words, each in advice.readings:
            cost = f" Mean cost to finish: {format_number(each.ranked[0].expected_cost)}." if each.ranked else ""
            lines.append(f"  With {words}: {each.message}{cost}")
    elif advice.ranked and advice.cost:
        lines += [f"Cost to finish, in exalted orbs: {_bill(advice.cost)}.", ""]
        rows = [
            [" + ".join(use), format_number(price), format_number(cost), *(f"{chance:.1%}" for chance in chances)]
            for use, price, cost, *chances in advice.ranked[:_MAX_OPTIONS]
        ]
        lines += format_columns([["use", "price", "to finish", "finishes", "gains", "loses", "then start over"], *rows])
        lines.append(
            "The last four are chances: of the goal, of a wanted modifier more or fewer, and of a spoilt ring."
        )
    return "\n".join([*lines, *_footer(advice.about, advice.left_out)])
