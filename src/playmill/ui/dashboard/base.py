"""What both forms of the dashboard show: the set-up of a run, and the averages of its recent metrics."""

import abc
import math
import time
from collections import deque
from collections.abc import Iterable, Mapping

from playmill.evaluation.result import Evaluation
from playmill.training.callback import Display, Iteration, RunInfo
from playmill.ui.text import format_estimate
from playmill.utils.formatting import format_count, format_duration, format_number, plural
from playmill.utils.heartbeat import note_output

# The metrics that are shown, by their labels. Add one here to see it in the live panel.
LEARNING_METRICS = {
    "policy loss": "losses/policy_loss",
    "value loss": "losses/value_loss",
    "entropy": "losses/entropy",
    "approx. KL": "losses/approx_kl",
    "clip fraction": "losses/clip_fraction",
    "gradient norm": "losses/grad_norm",
    "explained var.": "losses/explained_variance",
}
_MAX_GAME_METRICS = 12  # at most this many reward channels are shown, and as many of the game's own metrics
_AVERAGED_ITERATIONS = 10


class Dashboard(Display, abc.ABC):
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
        self._rating_stats: dict[str, str] = {}

        self._print(_describe_setup(run))
        for line in run.choices:
            self._print(line)
        if run.about:
            self._print(run.about)
        note_output()

    def on_iteration_end(self, iteration: Iteration) -> None:
        stages_passed = int(iteration.metrics["curriculum/passed"]) if self._info.stages else 0
        if stages_passed != self._stages_passed:
            self._show_stage_change(iteration.steps, stages_passed)
        if "rating/mean" in iteration.metrics:
            self._rating_stats = _describe_rating(iteration.metrics)
        self._show_progress(iteration)
        if iteration.evaluation is not None:
            self._show_evaluation(iteration.steps, iteration.evaluation, iteration.is_best)

    def warn(self, message: str) -> None:
        self._print(message)

    def inform(self, message: str) -> None:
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
            note_output()

    def _show_evaluation(self, steps: int, evaluation: Evaluation, is_best: bool) -> None:
        facts = [f"return {format_estimate(evaluation.episode_return)}"]
        if evaluation.success:
            facts.append(f"success {evaluation.success.mean:.1%}")
        if evaluation.capped:
            facts.append(f"{evaluation.capped:,} of {evaluation.episodes:,} capped")
        if evaluation.opponent is not None:
            facts.append(f"against {evaluation.opponent}")
        if evaluation.on_training_levels:
            facts.append("on training levels")
        if is_best:
            facts.append("the best so far")
        self._last_evaluation = f"{evaluation.mode.capitalize()} at {format_count(steps)} steps: {', '.join(facts)}"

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
        if self._info.is_self_play:  # the return against itself would say nothing
            length = format_number(self._episode_mean("episode/length"))
            return (self._rating_stats or {"rating": "not yet"}) | {"length": length}
        episode_return = self._episode_mean("episode/return")
        training_reward = self._episode_mean("episode/reward")
        stats = {"return": format_number(episode_return)}
        if training_reward != episode_return:
            stats["reward"] = format_number(training_reward)
        if "episode/success" in self._episode_metric_names():
            stats["success"] = f"{self._episode_mean('episode/success'):.1%}"
        stats["length"] = format_number(self._episode_mean("episode/length"))
        return stats | self._rating_stats

    def _model_stats(self) -> dict[str, str]:
        """Return a world model's latest error in predicting observations, as text by label."""
        error = self._recent[-1].get("model/observation_error")
        return {} if error is None else {"model error": f"{error:.2g}"}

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


def _describe_rating(metrics: Mapping[str, float]) -> dict[str, str]:
    stats = {"rating": f"{metrics['rating/mean']:,.0f} ± {metrics['rating/high'] - metrics['rating/mean']:,.0f}"}
    if "rating/exploitability" in metrics:
        stats["exploitability"] = f"{metrics['rating/exploitability']:.3f}"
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
    if info.config.world_model:
        facts.insert(0, "in a world model")
    if info.workers == 0:
        facts.append("envs in this process")
    elif info.workers is not None:
        facts.append(f"envs in {plural(info.workers, 'worker')}")
    return f"Training {info.game} {masks}: {', '.join(facts)}."


def _weighted_mean(iterations: Iterable[Mapping[str, float]], name: str, weight: str) -> float:
    """Return the mean of the metric `name`, weighted by the metric `weight`, over the iterations that logged it."""
    logged = [metrics for metrics in iterations if name in metrics]
    return sum(metrics[name] * metrics[weight] for metrics in logged) / sum(metrics[weight] for metrics in logged)
