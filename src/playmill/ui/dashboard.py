"""Shows the progress of training: as a live panel on a terminal, and as plain lines anywhere else."""

import abc
import contextlib
import math
import time
from collections import deque
from collections.abc import Iterable, Mapping
from typing import TextIO

from rich.columns import Columns
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.panel import Panel
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from playmill.evaluation.result import Evaluation
from playmill.training.callback import Display, Iteration, RunInfo
from playmill.ui.text import format_estimate
from playmill.utils.formatting import format_count, format_duration, format_number, plural

# The metrics that are shown, by their labels. Add one here to see it in the live panel.
_LEARNING_METRICS = {
    "policy loss": "losses/policy_loss",
    "value loss": "losses/value_loss",
    "entropy": "losses/entropy",
    "approx. KL": "losses/approx_kl",
    "clip fraction": "losses/clip_fraction",
    "gradient norm": "losses/grad_norm",
    "explained var.": "losses/explained_variance",
}
_PLAIN_LEARNING_LABELS = ("entropy", "approx. KL", "explained var.")  # those that a plain line has room for
_TIME_METRICS = {"collect": "time/collect", "advantages": "time/advantages", "update": "time/update"}
_MAX_GAME_METRICS = 12  # at most this many reward channels are shown, and as many of the game's own metrics

_AVERAGED_ITERATIONS = 10
_MAX_PANEL_WIDTH = 100


def make_dashboard(stream: TextIO) -> Display:
    """Return a callback that shows training by writing to `stream`, in the form that suits it."""
    console = Console(file=stream, markup=False, highlight=False)
    if stream.isatty() and not console.is_dumb_terminal:
        return _LiveDashboard(console)
    return _PlainDashboard(stream)


class _Dashboard(Display, abc.ABC):
    """Averages the metrics of recent iterations, and formats them. A subclass shows the result."""

    refresh_seconds: float
    """The least time between two calls of `_refresh`."""

    @abc.abstractmethod
    def _print(self, line: str) -> None:
        """Print a line that stays on the screen."""

    @abc.abstractmethod
    def _refresh(self) -> None:
        """Show the current progress and averages."""

    def on_training_start(self, run: RunInfo) -> None:
        self._info = run
        self._stages_passed = run.stages_passed
        # Three windows of recent metrics: every iteration, the iterations in which episodes ended, and the iterations
        # that logged a success rate for the curriculum's current stage.
        self._recent: deque[Mapping[str, float]] = deque(maxlen=_AVERAGED_ITERATIONS)
        self._recent_with_episodes: deque[Mapping[str, float]] = deque(maxlen=_AVERAGED_ITERATIONS)
        self._recent_with_evidence: deque[Mapping[str, float]] = deque(maxlen=_AVERAGED_ITERATIONS)
        self._last_refresh_time = -math.inf
        self._last_evaluation = ""

        self._print(_describe_setup(run))
        for line in run.choices:
            self._print(line)
        if run.about:
            self._print(run.about)

    def on_iteration_end(self, iteration: Iteration) -> None:
        stages_passed = int(iteration.metrics["curriculum/passed"]) if self._info.stages else 0
        if stages_passed != self._stages_passed:
            self._show_stage_change(iteration.steps, stages_passed)
        self._show_progress(iteration)
        if iteration.evaluation is not None:
            self._show_evaluation(iteration.steps, iteration.evaluation, iteration.is_best)

    def warn(self, message: str) -> None:
        self._print(message)

    def _show_progress(self, iteration: Iteration) -> None:
        now = time.monotonic()
        metrics = iteration.metrics
        if not self._recent:  # the time left is estimated from here on, which leaves out compiling
            self._start_time = now
            self._start_progress = iteration.progress
        self._steps = iteration.steps
        self._progress = iteration.progress
        self._recent.append(metrics)
        if metrics["episode/count"]:
            self._recent_with_episodes.append(metrics)
        if "curriculum/success" in metrics:
            self._recent_with_evidence.append(metrics)
        if now - self._last_refresh_time >= self.refresh_seconds or iteration.is_last:
            self._last_refresh_time = now
            self._refresh()

    def _show_evaluation(self, steps: int, evaluation: Evaluation, is_best: bool) -> None:
        facts = [f"return {format_estimate(evaluation.episode_return)}"]
        if evaluation.success:
            facts.append(f"success {evaluation.success.mean:.1%}")
        if evaluation.capped:
            facts.append(f"{evaluation.capped:,} of {evaluation.episodes:,} capped")
        if evaluation.on_training_levels:
            facts.append("on training levels")
        if is_best:
            facts.append("the best so far")
        self._last_evaluation = f"Greedy at {format_count(steps)} steps: {', '.join(facts)}"

    def _show_stage_change(self, steps: int, passed: int) -> None:
        when = f"at {format_count(steps)} steps"
        if passed > self._stages_passed:
            stage = self._info.stages[passed - 1]
            self._print(f"Passed '{stage.name}' {when}: success is above {stage.threshold:.0%}.")
        else:
            stage = self._info.stages[passed]
            self._print(f"Back to '{stage.name}' {when}: success there has collapsed.")
        self._stages_passed = passed
        self._recent_with_evidence.clear()

    def _recent_mean(self, name: str) -> float:
        return sum(metrics[name] for metrics in self._recent) / len(self._recent)

    def _episode_mean(self, name: str) -> float:
        """Return the mean of a metric over the episodes that ended in recent iterations."""
        return _weighted_mean(self._recent_with_episodes, name, weight="episode/count")

    def _episode_metric_names(self) -> list[str]:
        return list(dict.fromkeys(name for metrics in self._recent_with_episodes for name in metrics))

    def _progress_line(self) -> str:
        """Return the progress, the steps so far, the speed and an estimate of the time left."""
        elapsed = time.monotonic() - self._start_time
        gained = self._progress - self._start_progress
        time_left = f"{format_duration(elapsed * (1 - self._progress) / gained)} left" if gained > 0 else "starting"
        speed = format_count(self._recent_mean("time/steps_per_second"))
        return f"{self._progress:4.0%}  {format_count(self._steps)} steps  {speed} steps/s  {time_left}"

    def _episode_stats(self) -> dict[str, str]:
        """Return the return, success rate and length of recent episodes, as text by label."""
        if not self._recent_with_episodes:
            return {"episodes ended": "0"}
        episode_return = self._episode_mean("episode/return")
        training_reward = self._episode_mean("episode/reward")
        stats = {"return": format_number(episode_return)}
        if training_reward != episode_return:
            stats["reward"] = format_number(training_reward)
        if "episode/success" in self._episode_metric_names():
            stats["success"] = f"{self._episode_mean('episode/success'):.1%}"
        stats["length"] = format_number(self._episode_mean("episode/length"))
        return stats

    def _game_stats(self) -> dict[str, str]:
        """Return the means of the game's reward channels and of its own metrics, as text by label."""
        stats = {}
        for prefix, label in (("reward/", "reward"), ("metrics/", "metric")):
            names = [name for name in self._episode_metric_names() if name.startswith(prefix)]
            for name in names[:_MAX_GAME_METRICS]:
                stats[f"{label}: {name.removeprefix(prefix)}"] = format_number(self._episode_mean(name))
        return stats

    def _curriculum_stats(self) -> dict[str, str]:
        """Return the current stage and how near it is to being passed, as text by label."""
        stages = self._info.stages
        if not stages:
            return {}
        latest = self._recent[-1]
        number = int(latest["curriculum/stage"])  # from 1
        stats = {"stage": f"{number}/{len(stages)} {stages[number - 1].name}"}
        if any(metrics["curriculum/episodes"] for metrics in self._recent_with_evidence):
            rate = _weighted_mean(self._recent_with_evidence, "curriculum/success", weight="curriculum/episodes")
            stats["success there"] = f"{rate:.1%}"
        if latest["curriculum/passed"] == len(stages):
            stats["evidence"] = "enough, passed"
        else:
            stats["evidence"] = f"{latest['curriculum/evidence']:.0%} of enough"
        return stats


class _PlainDashboard(_Dashboard):
    """Prints a line of progress now and then, as suits a log file or a notebook."""

    refresh_seconds = 2.0

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def _show_evaluation(self, steps: int, evaluation: Evaluation, is_best: bool) -> None:
        super()._show_evaluation(steps, evaluation, is_best)
        self._print(self._last_evaluation)

    def _print(self, line: str) -> None:
        with contextlib.suppress(OSError):  # training goes on if the reader closes the pipe
            print(line, file=self._stream, flush=True)

    def _refresh(self) -> None:
        stats = self._episode_stats() | self._curriculum_stats()
        for label in _PLAIN_LEARNING_LABELS:
            stats[label] = f"{self._recent_mean(_LEARNING_METRICS[label]):.3g}"
        self._print("  ".join([self._progress_line(), *(f"{label} {text}" for label, text in stats.items())]))


class _LiveDashboard(_Dashboard):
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
        learning = {label: format_number(self._recent_mean(name)) for label, name in _LEARNING_METRICS.items()}
        tables = [
            _make_table("Episodes", self._episode_stats() | self._game_stats(), value_width=10),
            _make_table("Learning", learning, value_width=10),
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


def _describe_setup(info: RunInfo) -> str:
    """Return the sentence that opens a run: what is trained, how large it is, and what it runs on."""
    masks = f"with masks from {info.mask_source}" if info.mask_source else "without masks"
    megabytes = max(float(f"{info.memory_bytes / 1e6:.2g}"), 1)  # to two significant digits
    learner = f"{info.config.learner_name} learner"
    if info.device:
        learner += f" on {info.device}"
    threads = plural(info.threads, "thread")
    if info.world_size > 1:
        threads += f" in each of {info.world_size} ranks"
    facts = [f"{info.parameters:,} parameters", f"about {megabytes:,.0f} MB of memory", learner, threads]
    if info.workers == 0:
        facts.append("envs in this process")
    elif info.workers is not None:
        facts.append(f"envs in {plural(info.workers, 'worker')}")
    return f"Training {info.game} {masks}: {', '.join(facts)}."


def _weighted_mean(iterations: Iterable[Mapping[str, float]], name: str, weight: str) -> float:
    """Return the mean of the metric `name`, weighted by the metric `weight`, over the iterations that logged it."""
    logged = [metrics for metrics in iterations if name in metrics]
    return sum(metrics[name] * metrics[weight] for metrics in logged) / sum(metrics[weight] for metrics in logged)


def _make_table(title: str, stats: Mapping[str, str], value_width: int) -> Table:
    table = Table(box=None, pad_edge=False, header_style="bold cyan")
    table.add_column(title)
    table.add_column(justify="right", min_width=value_width)
    for label, text in stats.items():
        table.add_row(Text(label, style="dim"), Text(text))
    return table
