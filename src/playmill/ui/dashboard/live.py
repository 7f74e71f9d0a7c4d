"""The dashboard as a panel on a terminal."""

from collections.abc import Mapping

from rich.columns import Columns
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.panel import Panel
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from playmill.ui.dashboard.base import LEARNING_METRICS, Dashboard
from playmill.utils.formatting import format_duration, format_number

_TIME_METRICS = {"collect": "time/collect", "advantages": "time/advantages", "update": "time/update"}
_MAX_PANEL_WIDTH = 100


class LiveDashboard(Dashboard):
    """Redraws a panel of tables in place."""

    refresh_seconds = 0.25

    def __init__(self, console: Console) -> None:
        # It is drawn between iterations, because rich's refresh thread would compete with training for the GIL.
        self._live = Live(console=console, auto_refresh=False, redirect_stdout=False)

    def on_training_end(self, error: BaseException | None) -> None:
        if self._live.is_started:
            self._refresh()
            self._live.stop()

    def _print(self, line: str) -> None:
        self._live.console.print(Text(line))

    def _refresh(self) -> None:
        learning = {label: format_number(self._recent_mean(name)) for label, name in LEARNING_METRICS.items()}
        tables = [
            _make_table("Episodes", self._episode_stats() | self._game_stats(), value_width=10),
            _make_table("Learning", learning | self._model_stats(), value_width=10),
            _make_table("Time", self._time_stats(), value_width=5),
        ]
        rows: list[RenderableType] = [
            Text(self._progress_line()),
            Columns([ProgressBar(total=1, completed=self._progress)], expand=True),
        ]
        if self._info.stages:
            rows.append(Text("   ".join(f"{label} {text}" for label, text in self._curriculum_stats().items()), "cyan"))
        rows.append(Columns(tables, padding=(0, 3), expand=True))
        if self._last_evaluation:
            rows.append(Text(self._last_evaluation))

        width = min(_MAX_PANEL_WIDTH, self._live.console.width)
        self._live.start()
        self._live.update(Panel(Group(*rows), title=Text(str(self._info.folder)), width=width), refresh=True)

    def _time_stats(self) -> dict[str, str]:
        """Return the time spent so far, and the share of each phase of an iteration, as text by label."""
        stats = {"trained": format_duration(self._recent[-1]["seconds"])}
        seconds = {label: self._recent_mean(name) for label, name in _TIME_METRICS.items()}
        for label, spent in seconds.items():
            stats[label] = f"{spent / sum(seconds.values()):.0%}"
        return stats


def _make_table(title: str, stats: Mapping[str, str], value_width: int) -> Table:
    table = Table(box=None, pad_edge=False, header_style="bold cyan")
    table.add_column(title)
    table.add_column(justify="right", min_width=value_width)
    for label, text in stats.items():
        table.add_row(Text(label, style="dim"), Text(text))
    return table
