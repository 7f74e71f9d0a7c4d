"""A report's charts, as Plotly's JSON."""

import html
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from playmill.experiments.report.group_report import GroupReport
from playmill.utils.array_types import Float64Array

# Okabe and Ito's colours, which stay apart for the colour-blind.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#8c6d31", "#7f7f7f")

_HEALTH = {
    "losses/entropy": "Entropy",
    "losses/approx_kl": "Approximate KL",
    "losses/clip_fraction": "Clip fraction",
    "losses/explained_variance": "Explained variance",
    "losses/value_loss": "Value loss",
    "losses/grad_norm": "Gradient norm",
    "schedule/learning_rate": "Learning rate",
    "time/steps_per_second": "Steps a second",
}
_MAX_OF_A_KIND, _MAX_BARS = 12, 15
_DASHES = {"random": "dot", "scripted": "dash", "optimum": "longdashdot"}


@dataclass
class Chart:
    title: str
    data: list[dict[str, Any]]
    layout: dict[str, Any] = field(default_factory=dict)


def colour_of(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def learning_charts(dossiers: Sequence[GroupReport]) -> Iterator[Chart]:
    for figure in ("return", "success"):
        for against, words in (("steps", "steps"), ("seconds", "training time")):
            for chart in _curve_chart(dossiers, f"episode/{figure}", f"{figure.capitalize()} against {words}", against):
                _add_levels(chart, _levels(dossiers, figure))
                yield chart
    yield from _curve_chart(dossiers, "eval/return", "Greedy return during training")
    yield from _curve_chart(dossiers, "episode/length", "Episode length")
    for chart, name in _family(dossiers, "metrics/"):
        _add_levels(chart, _levels(dossiers, name))
        yield chart


def reward_charts(dossiers: Sequence[GroupReport]) -> Iterator[Chart]:
    channels = [chart for chart, _ in _family(dossiers, "reward/")]
    if len(channels) > 1:
        yield from _curve_chart(dossiers, "episode/reward", "All channels, weighted")
    yield from channels
    yield from _curve_chart(dossiers, "curiosity/bonus", "Curiosity bonus a step")


def health_charts(dossiers: Sequence[GroupReport]) -> Iterator[Chart]:
    for name, title in _HEALTH.items():
        for chart in _curve_chart(dossiers, name, title):
            if name == "losses/explained_variance":
                chart.layout["yaxis"]["range"] = [-0.5, 1.05]
            yield chart
    yield from (chart for chart, _ in _family(dossiers, "auxiliary/"))


def curriculum_charts(dossiers: Sequence[GroupReport]) -> Iterator[Chart]:
    yield from _curve_chart(dossiers, "curriculum/passed", "Stages passed")
    yield from _curve_chart(dossiers, "curriculum/success", "Success in the stage under way")


def action_charts(dossier: GroupReport, index: int) -> Iterator[Chart]:
    for part, uses in list(dossier.greedy.actions.items() if dossier.greedy else ())[:_MAX_OF_A_KIND]:
        shown = list(uses.items())[:_MAX_BARS]
        if rest := list(uses.values())[_MAX_BARS:]:
            shown.append((f"{len(rest)} more, together", sum(rest)))
        bars = {
            "type": "bar",
            "orientation": "h",
            "x": _short([use for _, use in shown]),
            "y": list(range(len(shown))),
            "marker": {"color": colour_of(index), "opacity": 0.45},
            "hoverinfo": "x",
        }
        # On the chart and not beside it, where a long name would leave a phone no room for the bars.
        labels = [
            {"x": 0, "y": place, "xanchor": "left", "showarrow": False, "text": _plain(f"{use:,.2f}  {name[:80]}")}
            for place, (name, use) in enumerate(shown)
        ]
        axes = {"yaxis": {"visible": False, "autorange": "reversed"}, "xaxis": {"rangemode": "tozero"}}
        size = {"height": 50 + 26 * len(shown), "margin": {"l": 8, "r": 8, "t": 4, "b": 30}}
        yield Chart(f"Uses per episode: {part}", [bars], {**axes, **size, "annotations": labels, "meta": "bars"})


def _family(dossiers: Sequence[GroupReport], prefix: str) -> Iterator[tuple[Chart, str]]:
    names = dict.fromkeys(
        k for each in dossiers for curves in each.curves for k in curves.values if k.startswith(prefix)
    )
    for name in list(names)[:_MAX_OF_A_KIND]:
        short = name.removeprefix(prefix)
        yield from ((chart, short) for chart in _curve_chart(dossiers, name, short))


def _curve_chart(dossiers: Sequence[GroupReport], name: str, title: str, against: str = "steps") -> Iterator[Chart]:
    """The mean over each group's seeds, with the lowest and the highest. Nothing, if no run has it.

    No band is drawn, as it would pass for an interval, which a few seeds cannot give.
    """
    data = []
    for index, dossier in enumerate(dossiers):
        if not (curves := [points for each in dossier.curves if len((points := each.points(name, against))[0])]):
            continue
        places = max((x for x, _ in curves), key=lambda x: x[-1])
        table = np.array([np.interp(places, x, y, right=np.nan) for x, y in curves])
        common = {
            "x": _short(places),
            "legendgroup": str(index),
            "mode": "lines" if len(places) > 2 else "lines+markers",
        }
        if len(curves) > 1:
            edge = common | {"line": {"color": f"{colour_of(index)}80", "width": 1}, "showlegend": False}
            data.append(edge | {"name": "lowest seed", "y": _short(np.nanmin(table, axis=0))})
            data.append(edge | {"name": "highest seed", "y": _short(np.nanmax(table, axis=0))})
        line = {"name": _plain(dossier.group.name), "line": {"color": colour_of(index), "width": 2}}
        data.append(common | line | {"y": _short(np.nanmean(table, axis=0)), "showlegend": False})
    if data:
        rate = {"tickformat": ".0%", "range": [-0.03, 1.03]} if name.endswith("/success") else {}
        yield Chart(title, data, {"xaxis": {"title": {"text": against}}, "yaxis": rate or _useful_range(data)})


def _useful_range(data: list[dict[str, Any]]) -> dict[str, Any]:
    """Early costs can be a thousand times the last ones, and would flatten the rest. A double click shows all."""
    late = [y for each in data for x, y in zip(each["x"], each["y"], strict=True) if x >= each["x"][-1] / 2]
    reach, whole = 4 * max(map(abs, late)), [y for each in data for y in each["y"]]
    if not reach or max(map(abs, whole)) < 5 * reach:
        return {}
    return {
        "range": [max(min(whole), -reach) if min(whole) < 0 else 0, min(max(whole), reach) if max(whole) > 0 else 0]
    }


def _levels(dossiers: Sequence[GroupReport], figure: str) -> dict[str, float]:
    """The baselines, as far as all groups have the same. Each plays its own episodes, so they need only overlap."""
    levels = {}
    for name in ("random", "scripted"):
        players = [each.random if name == "random" else each.greedy and each.greedy.scripted for each in dossiers]
        found = [player.figures[figure] for player in players if player and figure in player.figures]
        if found and max(each.low for each in found) <= min(each.high for each in found):
            levels[name] = float(np.mean([each.mean for each in found]))
    optima = {(best.of, best.value) for each in dossiers if each.greedy and (best := each.greedy.optimum)}
    if len(optima) == 1 and (best_of := optima.pop())[0] == figure:
        levels["optimum"] = best_of[1]
    return {name: level for name, level in levels.items() if np.isfinite(level)}


def _add_levels(chart: Chart, levels: dict[str, float]) -> None:
    ends = [min(each["x"][0] for each in chart.data), max(each["x"][-1] for each in chart.data)]
    low, high = chart.layout["yaxis"].get("range", (-np.inf, np.inf))
    reach = 5 * max(abs(y) for each in chart.data for y in each["y"]) or np.inf
    for name, level in levels.items():
        if low <= level <= high and (name != "random" or abs(level) <= reach):
            line = {"color": "#888", "width": 1.5, "dash": _DASHES[name]}
            chart.data.append(
                {"x": ends, "y": _short([level] * 2), "name": name, "mode": "lines", "line": line, "showlegend": True}
            )


def _short(values: Float64Array | Sequence[float]) -> list[float]:
    return [float(f"{value:.5g}") for value in np.nan_to_num(values).clip(-1e300, 1e300)]


def _plain(text: str) -> str:
    """Plotly reads some HTML in its labels."""
    return html.escape(text, quote=False)
