"""Common failures of training, in words, each with the settings to change. docs/experiments.md has the thresholds."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from playmill.evaluation.evaluate import Evaluation
from playmill.evaluation.statistics import Estimate
from playmill.runs.curves import Curves
from playmill.training.config import Config
from playmill.utils.formatting import format_count, format_number

_MASTERED, _NEAR_OPTIMUM = 0.9, 0.1
_COLLAPSED, _NATS_A_REAL, _EARLY = 0.05, 2.5, 1 / 3
_HIGH_KL, _LOW_KL, _LOW_RATE = 0.1, 1e-5, 1e-4
_MIN_EXPLAINED = 0.1
_NOTABLE = 0.15  # of the way from a poor figure to a good one
_SURE = 4.0  # standard errors
_MIN_ROUNDS, _MIN_EPISODES = 10, 30
_END = 0.95  # from this share on, training plays as the final policy does


@dataclass(frozen=True)
class Diagnosis:
    kind: str
    severity: Literal["note", "warning"]
    message: str
    remedy: str
    group: str = ""
    seeds: tuple[int, ...] = ()
    """Those that show it. The figures in the message are the first one's."""

    def to_json(self) -> dict[str, Any]:
        return {**vars(self), "seeds": list(self.seeds)}


@dataclass(frozen=True)
class Symptoms:
    """What is known of one run."""

    config: Config
    curves: Curves
    reals: int  # among the action's slots
    stages: int
    greedy: Evaluation | None
    random: Evaluation | None = None
    sampled: Evaluation | None = None
    baselines: Evaluation | None = None  # one that has the optimum
    hacks: Sequence[str] = ()  # what the audit or the course of training says

    @property
    def has_mastered(self) -> bool:
        """Then low entropy and a critic with nothing left to explain are as they should be."""
        best = self.baselines and self.baselines.optimum
        if self.greedy and best and best.value:
            return abs(self.greedy.figures[best.of].mean / best.value - 1) < _NEAR_OPTIMUM and not self.greedy.capped
        if self.greedy and self.greedy.success:
            return any(each and each.success and each.success.mean >= _MASTERED for each in (self.greedy, self.sampled))
        return self.curves.mean("episode/success", _END) >= _MASTERED

    @property
    def beats_random(self) -> bool | None:
        if not (self.greedy and self.random):
            return None
        return replace(self.greedy, sampled=self.sampled, random=self.random).beats_random

    @property
    def severity(self) -> Literal["note", "warning"]:
        """A game without successes does not say what is good, so beating random play may be all there is."""
        return "note" if self.beats_random and self.greedy and not self.greedy.success else "warning"


def _entropy_collapse(run: Symptoms) -> Iterator[Diagnosis]:
    steps, entropy = run.curves.points("losses/entropy")
    if len(steps) < _MIN_ROUNDS or run.has_mastered:
        return
    start = entropy[:3].max()
    floor = start - _NATS_A_REAL * run.reals if run.reals else _COLLAPSED * start
    gone = steps[entropy < floor]
    if len(gone) and gone[0] <= _EARLY * steps[-1] and run.curves.mean("losses/entropy", _EARLY) < floor:
        message = (
            f"Entropy collapsed from {format_number(start)} to under {format_number(floor)} within {format_count(gone[0])} steps, "
            "so exploration ended early."
        )
        bonus = max(3 * run.config.ent_coef, 0.01)
        yield Diagnosis(
            "entropy-collapse", run.severity, message, f"Raise --ent-coef to {bonus:.2g}, or {_lower_rate(run)}."
        )


def _step_size(run: Symptoms) -> Iterator[Diagnosis]:
    worst = np.nanmax([*run.curves.tenths("losses/approx_kl"), -1])
    if worst > _HIGH_KL:
        message = f"The KL divergence ran away: it averaged {worst:.2g} over a tenth of the run, where 0.02 is healthy."
        remedy = f"Set --target-kl 0.03, or {_lower_rate(run)}, or lower --update-epochs."
        yield Diagnosis("runaway-kl", "note" if run.has_mastered else "warning", message, remedy)
    elif 0 <= worst < _LOW_KL and run.config.learning_rate < _LOW_RATE and not run.has_mastered:
        message = f"The policy hardly moves: the KL divergence of an update stays under {_LOW_KL:g}."
        remedy = f"Raise --learning-rate, which is {run.config.learning_rate:.2g}, to about 0.001."
        yield Diagnosis("frozen-policy", "warning", message, remedy)


def _blind_critic(run: Symptoms) -> Iterator[Diagnosis]:
    if run.curves.weight("losses/explained_variance") < _MIN_ROUNDS or run.has_mastered:
        return
    if (best := np.nanmax([*run.curves.tenths("losses/explained_variance")[1:], -math.inf])) < _MIN_EXPLAINED:
        message = f"The critic explains nothing: its explained variance is at best {best:.2f}."
        remedy = (
            f"Raise --vf-coef, which is {run.config.vf_coef:g}, or widen --value-hidden"
            f"{'' if run.config.norm_reward else ', or turn on --norm-reward'}. "
            "If the observation hides what decides the return, add --memory gru or --frames 4."
        )
        yield Diagnosis("blind-critic", run.severity, message, remedy)


def _no_reward(run: Symptoms) -> Iterator[Diagnosis]:
    rewards = run.curves.points("episode/reward")[1]
    remedy = "Try --curiosity 0.1 or a higher --ent-coef, or give the game easier stages or a potential."
    if run.has_mastered or not run.curves.last_step:
        return
    if not len(rewards):
        message = "No episode ended in training, so no return was ever seen."
        yield Diagnosis("no-reward", "warning", message, f"Raise --total-timesteps, or lower --num-envs. {remedy}")
    elif (
        len(rewards) > 1
        and np.ptp(rewards) <= 1e-9 * abs(rewards[0])
        and run.curves.weight("episode/reward") >= _MIN_EPISODES
    ):
        seen = (
            f"All episodes earned the same, {format_number(rewards[0])}," if rewards[0] else "No reward was ever seen,"
        )
        yield Diagnosis("no-reward", "warning", f"{seen} so there was nothing to learn from.", remedy)


def _test_gap(run: Symptoms) -> Iterator[Diagnosis]:
    """Both sides sample their actions, so only the levels differ."""
    if run.sampled is None or not run.sampled.levels or run.sampled.on_training_levels:
        return
    if run.curves.weight("episode/return", _END) < _MIN_EPISODES:
        return
    name, tested = ("success", run.sampled.success) if run.sampled.success else ("return", run.sampled.episode_return)
    trained = run.curves.mean(f"episode/{name}", _END)
    if run.stages:
        if not run.curves.mean("curriculum/stage", _END) >= run.stages or name != "success":
            return
        trained = run.curves.mean("curriculum/success", _END)
    if _falls_short(tested, trained, 1.0 if name == "success" else None):
        message = (
            f"It does worse on test levels than on training levels: {name} is {format_number(tested.mean)}, "
            f"and was {format_number(trained)} at the end of training."
        )
        remedy = "Train on more varied levels, by the game's own settings, or try --weight-decay 0.05 or --dropout 0.1."
        yield Diagnosis("test-gap", "warning", message, remedy)


def _greedy_gap(run: Symptoms) -> Iterator[Diagnosis]:
    if run.greedy and run.sampled:
        is_stuck = run.greedy.capped / run.greedy.episodes > run.sampled.capped / run.sampled.episodes + _NOTABLE
        is_short = run.sampled.episode_return.mean - run.greedy.episode_return.mean > _NOTABLE * max(
            abs(run.sampled.episode_return.mean), abs(run.greedy.episode_return.mean)
        )
        if is_stuck or (is_short and run.sampled.beats(run.greedy)):
            message = (
                f"The greedy policy is worse than the sampling one: it returns {_return_words(run.greedy)}, "
                f"against {_return_words(run.sampled)}."
            )
            yield Diagnosis("greedy-gap", "warning", message, "Play it with --sample, or train with --ent-decay 1.")


def _return_words(evaluation: Evaluation) -> str:
    capped = f" with {evaluation.capped / evaluation.episodes:.0%} of its episodes capped"
    return format_number(evaluation.episode_return.mean) + (capped if evaluation.capped else "")


def _course(run: Symptoms) -> Iterator[Diagnosis]:
    returns, passed = run.curves.tenths("episode/return"), run.curves.points("curriculum/passed")[1]
    if len(passed) and passed[-1] < run.stages:
        message = f"It passed only {passed[-1]:.0f} of the {run.stages} stages, and evaluation plays the last."
        yield Diagnosis("stages-left", "warning", message, "Raise --total-timesteps.")
    elif (
        not run.stages and np.isfinite(returns).all() and run.curves.weight("episode/return", 0.9) >= 10 * _MIN_EPISODES
    ):
        # The first tenth is left out as a peak: there only short episodes have ended, and they may cost less.
        peak, gain = returns[1:].max(), returns[1:].max() - returns[0]
        noise = _SURE * _noise_between_tenths(run)
        if gain > _NOTABLE * abs(peak) and peak - returns[-1] > max(2 * _NOTABLE * max(gain, abs(peak)), noise):
            message = (
                f"It unlearned: the return in training fell from {format_number(peak)} to {format_number(returns[-1])}."
            )
            yield Diagnosis("unlearned", "warning", message, f"Keep the best with --eval-freq, and {_lower_rate(run)}.")
        elif not run.has_mastered and returns[-1] - returns[-4] > max(_NOTABLE * max(gain, abs(peak)), noise):
            message = "The return was still rising when training ended."
            yield Diagnosis("still-rising", "note", message, "Raise --total-timesteps.")


def _noise_between_tenths(run: Symptoms) -> float:
    """The standard error of the difference between the mean returns of two tenths of the run."""
    returns = run.curves.points("episode/return")[1]
    episodes = run.curves.weights["episode/return"]
    episodes = episodes[episodes > 0]
    # From the changes between neighbouring points, as their spread would take a trend for noise.
    variance = np.mean(np.diff(returns) ** 2 / (1 / episodes[1:] + 1 / episodes[:-1]))
    return math.sqrt(2 * variance / run.curves.weight("episode/return", 0.9))


def _no_learning(run: Symptoms) -> Iterator[Diagnosis]:
    if run.greedy and run.random and not run.beats_random and not run.has_mastered:
        mine, theirs = _return_words(run.greedy), _return_words(run.random)
        message = f"It is not clearly better than random play: it returns {mine}, against {theirs}."
        yield Diagnosis("no-learning", "warning", message, "Raise --total-timesteps, or search with playmill sweep.")


def _falls_short(estimate: Estimate, figure: float, scale: float | None = None) -> bool:
    return figure - estimate.high > _NOTABLE * (scale or max(abs(figure), abs(estimate.mean)))


def _lower_rate(run: Symptoms) -> str:
    return f"lower --learning-rate to {run.config.learning_rate / 3:.2g}"


# A cause comes before what it may explain.
_TESTS: tuple[Callable[[Symptoms], Iterator[Diagnosis]], ...] = (
    _no_reward, _greedy_gap, _entropy_collapse, _step_size, _test_gap, _course, _blind_critic, _no_learning
)  # fmt: skip


def _paid_for_failing(run: Symptoms) -> list[str]:
    """The sign of a hack that needs no audit."""
    ours, theirs = run.sampled or run.greedy, run.random
    if not (ours and theirs and ours.success and theirs.success):
        return []
    if not (ours.beats(theirs) and theirs.success.exceeds(ours.success)):
        return []
    return [
        f"The policy returns more than random play, and yet succeeds less often: in {ours.success.mean:.1%} of its "
        f"episodes, against {theirs.success.mean:.1%}."
    ]


def diagnose(run: Symptoms) -> list[Diagnosis]:
    """Warnings come before notes, and the main one first."""
    found = [each for test in _TESTS for each in test(run)]
    found.sort(key=lambda each: each.severity != "warning")
    hacks = run.hacks or _paid_for_failing(run)
    if not hacks:
        return found
    remedy = "Change the reward, by --reward-weights or the game's own settings. More training will not help."
    hack = Diagnosis("reward-hack", "warning", f"The reward can be gamed. {hacks[0]}", remedy)
    return [hack, *(each for each in found if each.kind not in ("unlearned", "no-learning"))]  # it explains these
