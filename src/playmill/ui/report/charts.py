"""Builds a report's charts as the JSON that plotly.js draws. `page.js` adds the styling that all charts share."""

import html
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from playmill.evaluation.result import Evaluation
from playmill.experiments.group_report import GroupReport
from playmill.utils.array_types import Float64Array

# One for each group of runs. They follow Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#8c6d31", "#7f7f7f")

_HEALTH_TITLES = {
    "losses/entropy": "Entropy",
    "losses/approx_kl": "Approximate KL",
    "losses/clip_fraction": "Clip fraction",
    "losses/explained_variance": "Explained variance",
    "losses/value_loss": "Value loss",
    "losses/grad_norm": "Gradient norm",
    "schedule/learning_rate": "Learning rate",
    "time/steps_per_second": "Steps a second",
}
_WORLD_MODEL_TITLES = {
    "model/observation_error": "Error in the next observation, on new real steps",
    "model/reward_error": "Error in the reward, on new real steps",
    "model/ending_error": "Error in the ending, on new real steps",
    "model/mask_error": "Error in the mask, on new real steps",
    "model/distrusted_share": "Share of imagined steps that were not trusted",
}
_BASELINE_DASHES = {"random": "dot", "scripted": "dash", "optimum": "longdashdot"}

_MAX_CHARTS_PER_KIND = 12
_MAX_BARS = 15
_MAX_LABEL_LENGTH = 80
_BAR_HEIGHT = 26  # pixels
_BAR_CHART_PADDING = 50  # pixels

_ZOOM_HEADROOM = 4  # a zoomed y-axis reaches this many times the largest value in the second half of training
_OUTLIER_FACTOR = 5  # a value this many times beyond the rest of a chart would flatten it
_MAX_MAGNITUDE = 1e300  # stays finite after rounding

PlotlyTrace = dict[str, Any]


@dataclass
class Chart:
    """One Plotly figure with its caption."""

    title: str
    data: list[PlotlyTrace]
    layout: dict[str, Any]


def group_colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def training_charts(reports: Sequence[GroupReport]) -> dict[str, list[Chart]]:
    """Return the charts of training by the title of their section, leaving out whatever no run has logged."""
    sections = {
        "Rating": [_rating_chart(reports), _curve_chart(reports, "rating/exploitability", "Exploitability")],
        "Learning": _learning_charts(reports),
        "World model": _world_model_charts(reports),
        "Reward channels": _reward_charts(reports),
        "Curriculum": [
            _curve_chart(reports, "curriculum/passed", "Stages passed"),
            _curve_chart(reports, "curriculum/success", "Success in the current stage"),
        ],
        "PPO's health": _health_charts(reports),
    }
    drawn = {title: [chart for chart in charts if chart.data] for title, charts in sections.items()}
    return {title: charts for title, charts in drawn.items() if charts}


def action_charts(report: GroupReport, colour: str) -> list[Chart]:
    """Return a bar chart for each part of the action, of how often the greedy policy chooses each option."""
    if report.greedy is None:
        return []
    parts = list(report.greedy.actions.items())[:_MAX_CHARTS_PER_KIND]
    return [_bar_chart(f"Uses per episode: {part}", list(uses.items()), colour) for part, uses in parts]


def _rating_chart(reports: Sequence[GroupReport]) -> Chart:
    """Return the ratings during training. A group of one run also gets error bars, which are its 95% intervals."""
    chart = Chart("Elo rating, where random play has 0", [], {"xaxis": {"title": {"text": "steps"}}, "yaxis": {}})
    for index, report in enumerate(reports):
        traces = _group_traces(report, index, "rating/mean", "steps")
        if len(traces) == 1:
            curves = next(curves for curves in report.curves if "rating/mean" in curves.values)
            half_widths = curves.points("rating/high")[1] - curves.points("rating/mean")[1]
            traces[0]["error_y"] = {"array": _rounded(half_widths), "color": group_colour(index), "thickness": 1}
        chart.data += traces
    return chart


def _learning_charts(reports: Sequence[GroupReport]) -> list[Chart]:
    is_rated = any("rating/mean" in curves.values for report in reports for curves in report.curves)
    charts = []
    for name in ("return", "success"):
        for against, axis_words in (("steps", "steps"), ("seconds", "training time")):
            chart = _curve_chart(reports, f"episode/{name}", f"{name.capitalize()} against {axis_words}", against)
            if not is_rated:  # the baselines met another opponent than training did
                _add_baselines(chart, _baselines(reports, name))
            charts.append(chart)
    charts.append(_curve_chart(reports, "eval/return", "Evaluations during training"))
    charts.append(_curve_chart(reports, "episode/length", "Episode length"))
    for chart in _charts_with_prefix(reports, "metrics/"):
        if not is_rated:
            _add_baselines(chart, _baselines(reports, chart.title))
        charts.append(chart)
    return charts


def _world_model_charts(reports: Sequence[GroupReport]) -> list[Chart]:
    returns = _curve_chart(reports, "model/real_return", "Return over the horizon: real, and imagined (dashed)")
    for trace in _curve_chart(reports, "model/imagined_return", "").data:
        returns.data.append(trace | {"name": f"{trace['name']}, imagined", "line": trace["line"] | {"dash": "dash"}})
    returns.layout["yaxis"] = _zoomed_axis(returns.data) if returns.data else {}
    return [returns, *(_curve_chart(reports, name, title) for name, title in _WORLD_MODEL_TITLES.items())]


def _reward_charts(reports: Sequence[GroupReport]) -> list[Chart]:
    charts = _charts_with_prefix(reports, "reward/")
    if len(charts) > 1:
        charts.insert(0, _curve_chart(reports, "episode/reward", "All channels, weighted"))
    charts.append(_curve_chart(reports, "curiosity/bonus", "Curiosity bonus a step"))
    return charts


def _health_charts(reports: Sequence[GroupReport]) -> list[Chart]:
    charts = {name: _curve_chart(reports, name, title) for name, title in _HEALTH_TITLES.items()}
    charts["losses/explained_variance"].layout["yaxis"]["range"] = [-0.5, 1.05]  # early values can be far below 0
    return [*charts.values(), *_charts_with_prefix(reports, "auxiliary/")]


def _charts_with_prefix(reports: Sequence[GroupReport], prefix: str) -> list[Chart]:
    """Return a chart for each logged metric whose name has the prefix. The rest of the name is its title."""
    all_names = [name for report in reports for curves in report.curves for name in curves.values]
    names = [name for name in dict.fromkeys(all_names) if name.startswith(prefix)][:_MAX_CHARTS_PER_KIND]
    charts = [_curve_chart(reports, name, name.removeprefix(prefix)) for name in names]
    return [chart for chart in charts if chart.data]


def _curve_chart(reports: Sequence[GroupReport], name: str, title: str, against: str = "steps") -> Chart:
    """Return the chart of one metric for all groups. Its `data` is empty if no run has logged the metric."""
    traces = []
    for index, report in enumerate(reports):
        traces += _group_traces(report, index, name, against)
    if name.endswith("/success"):
        y_axis = {"tickformat": ".0%", "range": [-0.03, 1.03]}
    else:
        y_axis = _zoomed_axis(traces) if traces else {}
    return Chart(title, traces, {"xaxis": {"title": {"text": against}}, "yaxis": y_axis})


def _group_traces(report: GroupReport, index: int, name: str, against: str) -> list[PlotlyTrace]:
    """Return the lines of one group: the lowest and the highest seed, if it has several, and the mean over seeds.

    The area between them is not shaded, as that would look like a confidence interval, which a few seeds cannot give.
    """
    all_points = [curves.points(name, against) for curves in report.curves]
    points = [(x, y) for x, y in all_points if len(x)]
    if not points:
        return []
    grid = max((x for x, _ in points), key=lambda x: x[-1])  # the x values of the longest run
    by_seed = np.array([np.interp(grid, x, y, right=np.nan) for x, y in points])  # (seeds, points)

    def trace(label: str, values: Float64Array, colour: str, width: int) -> PlotlyTrace:
        return {
            "name": label,
            "x": _rounded(grid),
            "y": _rounded(values),
            "mode": "lines" if len(grid) > 2 else "lines+markers",
            "line": {"color": colour, "width": width},
            "legendgroup": str(index),
            "showlegend": False,
        }

    colour = group_colour(index)
    mean = trace(_escape(report.group.name), np.nanmean(by_seed, axis=0), colour, width=2)
    if len(points) == 1:
        return [mean]
    translucent = f"{colour}80"
    lowest = trace("lowest seed", np.nanmin(by_seed, axis=0), translucent, width=1)
    highest = trace("highest seed", np.nanmax(by_seed, axis=0), translucent, width=1)
    return [lowest, highest, mean]


def _zoomed_axis(traces: Sequence[PlotlyTrace]) -> dict[str, Any]:
    """Return a y-axis that cuts off huge early values, or an automatic one if there are none.

    Early costs can be a thousand times the final ones, and would flatten the rest. A double click shows everything.
    """
    values = []
    late_values = []
    for trace in traces:
        values += trace["y"]
        halfway = trace["x"][-1] / 2
        late_values += [y for x, y in zip(trace["x"], trace["y"], strict=True) if x >= halfway]
    limit = _ZOOM_HEADROOM * max(map(abs, late_values))
    if limit == 0 or max(map(abs, values)) < _OUTLIER_FACTOR * limit:
        return {}
    low = min(max(min(values), -limit), 0)
    high = max(min(max(values), limit), 0)
    return {"range": [low, high]}


def _baselines(reports: Sequence[GroupReport], name: str) -> dict[str, float]:
    """Return a metric's value for random play, the scripted agent and the optimum, where all groups agree on it."""
    greedy = [report.greedy for report in reports if report.greedy]
    baselines = {
        "random": _common_mean([report.random for report in reports], name),
        "scripted": _common_mean([evaluation.scripted for evaluation in greedy], name),
    }
    optima = {(evaluation.optimum.of, evaluation.optimum.value) for evaluation in greedy if evaluation.optimum}
    if len(optima) == 1:
        optimised_metric, optimum = optima.pop()
        if optimised_metric == name:
            baselines["optimum"] = optimum
    return {label: value for label, value in baselines.items() if value is not None and np.isfinite(value)}


def _common_mean(evaluations: Sequence[Evaluation | None], name: str) -> float | None:
    """Return a metric's mean over the evaluations that have it, or None unless all their intervals overlap."""
    estimates = [each.figures[name] for each in evaluations if each and name in each.figures]
    if not estimates or max(each.low for each in estimates) > min(each.high for each in estimates):
        return None
    return float(np.mean([each.mean for each in estimates]))


def _add_baselines(chart: Chart, baselines: dict[str, float]) -> None:
    """Add a horizontal line for each baseline that fits on the chart without flattening its curves."""
    if not chart.data:
        return
    x_range = [min(trace["x"][0] for trace in chart.data), max(trace["x"][-1] for trace in chart.data)]
    low, high = chart.layout["yaxis"].get("range", (-np.inf, np.inf))
    largest = max(abs(y) for trace in chart.data for y in trace["y"])
    for label, value in baselines.items():
        would_flatten = label == "random" and 0 < _OUTLIER_FACTOR * largest < abs(value)
        if low <= value <= high and not would_flatten:
            chart.data.append(
                {
                    "name": label,
                    "x": x_range,
                    "y": _rounded([value, value]),
                    "mode": "lines",
                    "line": {"color": "#888", "width": 1.5, "dash": _BASELINE_DASHES[label]},
                    "showlegend": True,
                }
            )


def _bar_chart(title: str, items: list[tuple[str, float]], colour: str) -> Chart:
    """Return horizontal bars for labelled values in falling order. The smallest are summed if there are too many."""
    bars = items[:_MAX_BARS]
    rest = items[_MAX_BARS:]
    if rest:
        bars.append((f"{len(rest)} more, together", sum(value for _, value in rest)))
    trace = {
        "type": "bar",
        "orientation": "h",
        "x": _rounded([value for _, value in bars]),
        "y": list(range(len(bars))),
        "marker": {"color": colour, "opacity": 0.45},
        "hoverinfo": "x",
    }
    # The labels lie on the bars. Beside them, a long one would leave no room for the bars on a phone.
    annotations = []
    for row, (label, value) in enumerate(bars):
        text = _escape(f"{value:,.2f}  {label[:_MAX_LABEL_LENGTH]}")
        annotations.append({"x": 0, "y": row, "xanchor": "left", "showarrow": False, "text": text})
    layout = {
        "xaxis": {"rangemode": "tozero"},
        "yaxis": {"visible": False, "autorange": "reversed"},
        "height": _BAR_CHART_PADDING + _BAR_HEIGHT * len(bars),
        "margin": {"l": 8, "r": 8, "t": 4, "b": 30},
        "annotations": annotations,
        "meta": "bars",  # tells page.js that the x-axis is not time
    }
    return Chart(title, [trace], layout)


def _rounded(values: Float64Array | Sequence[float]) -> list[float]:
    """Return finite values with five significant digits, which keeps the page's JSON valid and small."""
    return [float(f"{value:.5g}") for value in np.nan_to_num(values).clip(-_MAX_MAGNITUDE, _MAX_MAGNITUDE)]


def _escape(text: str) -> str:
    """Escape a user's text for a label, in which Plotly would interpret some HTML."""
    return html.escape(text, quote=False)
