"""Training as it happens: a live panel on a terminal, and plain lines anywhere else."""

import contextlib
import math
import time
from collections import deque
from collections.abc import Mapping
from typing import TextIO

from rich.columns import Columns
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.panel import Panel
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from playmill.evaluation.evaluate import Evaluation
from playmill.training.observer import Observer, RunInfo
from playmill.ui.text import interval
from playmill.utils.formatting import format_count, format_duration, format_number, plural

_LEARNING = {
    "policy loss": "losses/policy_loss",
    "value loss": "losses/value_loss",
    "entropy": "losses/entropy",
    "approx. KL": "losses/approx_kl",
    "clip fraction": "losses/clip_fraction",
    "gradient norm": "losses/grad_norm",
    "explained var.": "losses/explained_variance",
}
_PHASES = {"collect": "time/collect", "advantages": "time/advantages", "update": "time/update"}
_MAX_SHOWN = 12  # reward channels, and metrics
_WINDOW = 10  # rounds that the figures are averaged over


def make_dashboard(stream: TextIO) -> Observer:
    console = Console(file=stream, markup=False, highlight=False)
    return _LivePanel(console) if stream.isatty() and not console.is_dumb_terminal else _PlainLines(stream)


class _Dashboard(Observer):
    """Keeps the recent figures. A subclass shows them, at most every `pause` seconds."""

    pause: float

    def started(self, info: RunInfo) -> None:
        self._info = info
        self._rounds: deque[Mapping[str, float]] = deque(maxlen=_WINDOW)
        self._episodes: deque[Mapping[str, float]] = deque(maxlen=_WINDOW)  # rounds in which any ended
        self._verdicts: deque[Mapping[str, float]] = deque(maxlen=_WINDOW)  # rounds that added to the evidence
        self._first: tuple[float, float] | None = None  # the clock and the progress after the first round
        self._shown_at = -math.inf
        self._evaluation = ""
        masks = f"with masks from {info.mask_source}" if info.mask_source else "without masks"
        learner = f"{info.learner} learner" + f" on {info.where}" * bool(info.where)
        size = f"about {max(float(f'{info.bytes / 1e6:.2g}'), 1):,.0f} MB of memory"
        facts = [f"{info.parameters:,} parameters", size, learner, plural(info.threads, "thread")]
        facts[-1] += f" in each of {info.ranks} ranks" * (info.ranks > 1)
        if info.workers is not None:
            facts.append(f"envs in {plural(info.workers, 'worker') if info.workers else 'this process'}")
        self._say(f"Training {info.name} {masks}: {', '.join(facts)}.")
        for line in info.choices:
            self._say(line)
        if info.about:
            self._say(info.about)

    def updated(self, steps: int, progress: float, metrics: Mapping[str, float]) -> None:
        now = time.monotonic()
        self._steps, self._progress = steps, progress
        self._rounds.append(metrics)
        if metrics["episode/count"]:
            self._episodes.append(metrics)
        if "curriculum/success" in metrics:
            self._verdicts.append(metrics)
        self._first = self._first or (now, progress)
        if now - self._shown_at >= self.pause or progress >= 1:
            self._shown_at = now
            self._show()

    def evaluated(self, steps: int, evaluation: Evaluation, is_best: bool) -> None:
        capped = f", {evaluation.capped:,} of {evaluation.episodes:,} capped" if evaluation.capped else ""
        success = f", success {evaluation.success.mean:.1%}" if evaluation.success else ""
        self._evaluation = (
            f"Greedy at {format_count(steps)} steps: return {interval(evaluation.episode_return)}"
            f"{success}{capped}{', on training levels' * evaluation.on_training_levels}{', the best so far' * is_best}"
        )

    def warned(self, message: str) -> None:
        self._say(message)

    def stage_changed(self, steps: int, passed: int, promoted: bool) -> None:
        stage = self._info.stages[passed - promoted]
        if promoted:
            self._say(f"Passed '{stage.name}' at {format_count(steps)} steps: success is above {stage.threshold:.0%}.")
        else:
            self._say(f"Back to '{stage.name}' at {format_count(steps)} steps: success there has collapsed.")
        self._verdicts.clear()

    def _stage_figures(self) -> dict[str, str]:
        latest, stages = self._rounds[-1], self._info.stages
        if not stages:
            return {}
        number, passed = int(latest["curriculum/stage"]), latest["curriculum/passed"] == len(stages)
        figures = {"stage": f"{number}/{len(stages)} {stages[number - 1].name}"}
        if episodes := sum(each["curriculum/episodes"] for each in self._verdicts):
            rate = sum(each["curriculum/episodes"] * each["curriculum/success"] for each in self._verdicts) / episodes
            figures["success there"] = f"{rate:.1%}"
        return figures | {"evidence": "enough, passed" if passed else f"{latest['curriculum/evidence']:.0%} of enough"}

    def _say(self, line: str) -> None:
        raise NotImplementedError

    def _show(self) -> None:
        raise NotImplementedError

    def _recent(self, name: str) -> float:
        return sum(metrics[name] for metrics in self._rounds) / len(self._rounds)

    def _episode_figures(self) -> dict[str, str]:
        def mean(name: str) -> float:
            rounds = [(metrics[name], metrics["episode/count"]) for metrics in self._episodes if name in metrics]
            return sum(value * episodes for value, episodes in rounds) / sum(episodes for _, episodes in rounds)

        if not self._episodes:
            return {"episodes ended": "0"}
        names = dict.fromkeys(name for metrics in self._episodes for name in metrics)
        figures = {"return": format_number(mean("episode/return"))}
        if mean("episode/reward") != mean("episode/return"):
            figures["reward"] = format_number(mean("episode/reward"))
        if "episode/success" in names:
            figures["success"] = f"{mean('episode/success'):.1%}"
        figures["length"] = format_number(mean("episode/length"))
        for prefix, label in (("reward/", "reward"), ("metrics/", "metric")):
            shown = [name for name in names if name.startswith(prefix)][:_MAX_SHOWN]
            figures |= {f"{label}: {name.removeprefix(prefix)}": format_number(mean(name)) for name in shown}
        return figures

    def _headline(self) -> str:
        assert self._first is not None
        elapsed, gained = time.monotonic() - self._first[0], self._progress - self._first[1]
        left = f"{format_duration(elapsed * (1 - self._progress) / gained)} left" if gained > 0 else "starting"
        speed = format_count(self._recent("time/steps_per_second"))
        return f"{self._progress:4.0%}  {format_count(self._steps)} steps  {speed} steps/s  {left}"


class _PlainLines(_Dashboard):
    pause = 2.0

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def evaluated(self, steps: int, evaluation: Evaluation, is_best: bool) -> None:
        super().evaluated(steps, evaluation, is_best)
        self._say(self._evaluation)

    def _say(self, line: str) -> None:
        with contextlib.suppress(OSError):  # training does not depend on its reader
            print(line, file=self._stream, flush=True)

    def _show(self) -> None:
        figures = {name: text for name, text in self._episode_figures().items() if ":" not in name}
        figures |= self._stage_figures()
        figures |= {
            name: f"{self._recent(_LEARNING[name]):.3g}" for name in ("entropy", "approx. KL", "explained var.")
        }
        self._say("  ".join([self._headline(), *(f"{name} {text}" for name, text in figures.items())]))


class _LivePanel(_Dashboard):
    pause = 0.25

    def __init__(self, console: Console) -> None:
        # Drawn between rounds: a refresh thread would fight the trainer for the interpreter.
        self._live = Live(console=console, auto_refresh=False, redirect_stdout=False)

    def stopped(self) -> None:
        if self._live.is_started:
            self._show()
            self._live.stop()

    def _say(self, line: str) -> None:
        self._live.console.print(Text(line))

    def _show(self) -> None:
        seconds = {label: self._recent(name) for label, name in _PHASES.items()}
        timing = {label: f"{spent / sum(seconds.values()):.0%}" for label, spent in seconds.items()}
        tables = [
            _table("Episodes", self._episode_figures()),
            _table("Learning", {label: format_number(self._recent(name)) for label, name in _LEARNING.items()}),
            _table("Time", {"trained": format_duration(self._rounds[-1]["seconds"]), **timing}),
        ]
        parts: list[RenderableType] = [Text(self._headline()), Columns([ProgressBar(1, self._progress)], expand=True)]
        if self._info.stages:
            parts.append(Text("   ".join(f"{name} {text}" for name, text in self._stage_figures().items()), "cyan"))
        parts += [Columns(tables, padding=(0, 3), expand=True), *([Text(self._evaluation)] if self._evaluation else [])]
        self._live.start()
        self._live.update(
            Panel(Group(*parts), title=Text(str(self._info.folder)), width=min(100, self._live.console.width)),
            refresh=True,
        )


def _table(title: str, figures: Mapping[str, str]) -> Table:
    table = Table(box=None, pad_edge=False, header_style="bold cyan")
    table.add_column(title)
    table.add_column(justify="right", min_width=10 if title != "Time" else 5)
    for label, text in figures.items():
        table.add_row(Text(label, style="dim"), Text(text))
    return table
