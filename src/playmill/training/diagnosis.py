"""Finds the common failures of training in a run's curves and evaluations, and names the settings to change."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from playmill.evaluation.result import Evaluation
from playmill.runs.curves import Curves
from playmill.training.config import Config
from playmill.utils.formatting import format_count, format_number

Severity = Literal["note", "warning"]

_MASTERED_SUCCESS_RATE = 0.9
_MASTERED_GAP = 0.1  # from the optimum, as a fraction of it
_COLLAPSED_ENTROPY = 0.05  # as a fraction of the first entropy
_COLLAPSED_NATS_PER_REAL = 2.5  # a Gaussian's entropy has no natural zero, so its collapse is a fall by this much
_HIGH_KL = 0.1
_LOW_KL = 1e-5
_LOW_LEARNING_RATE = 1e-4
_MIN_EXPLAINED_VARIANCE = 0.1
_NOTABLE = 0.15  # the smallest relative difference that is reported
_SIGNIFICANT = 4.0  # standard errors
_NOTABLE_ELO = 50  # a policy that becomes harder to exploit may win a little less from weak players
_MIN_ITERATIONS = 10
_MIN_EPISODES = 30
_MIN_MODEL_ITERATIONS = 4

# Fractions of a run.
_EARLY = 1 / 3
_LATE = 0.5
_LAST_TENTH = 0.9
_END = 0.95  # from here on, training plays as the final policy does


@dataclass(frozen=True)
class Diagnosis:
    """Something that went wrong in training, or that could go better.

    Attributes:
        kind: A short name, such as "entropy-collapse".
        severity: "warning", or "note" if the agent may be fine in spite of it.
        message: What was seen, with figures.
        remedy: What to change.
        group: In a report, the group of runs that it is about.
        seeds: In a report, the seeds that show it. The figures in the message are those of the first.
    """

    kind: str
    severity: Severity
    message: str
    remedy: str
    group: str = ""
    seeds: tuple[int, ...] = ()

    def to_json(self) -> dict[str, Any]:
        return {**vars(self), "seeds": list(self.seeds)}


@dataclass(frozen=True)
class Symptoms:
    """What is known of one run.

    Attributes:
        config: Its settings.
        curves: Its metrics over the course of training.
        reals: The number of real numbers in its action.
        stages: The number of stages in its curriculum, or 0.
        greedy: The evaluation of its greedy policy.
        random: The evaluation of random play.
        sampled: The evaluation of its policy with sampled actions.
        baselines: An evaluation that holds the game's optimum, if that is known.
        hacks: Sentences on reward hacks that an audit or the course of training has shown.
    """

    config: Config
    curves: Curves
    reals: int
    stages: int
    greedy: Evaluation | None
    random: Evaluation | None = None
    sampled: Evaluation | None = None
    baselines: Evaluation | None = None
    hacks: Sequence[str] = ()

    @property
    def has_mastered(self) -> bool:
        """Whether the agent has mastered the game. Low entropy and a critic that explains nothing are then normal."""
        optimum = self.baselines.optimum if self.baselines else None
        if self.greedy and optimum and optimum.value:
            gap = abs(self.greedy.figures[optimum.of].mean / optimum.value - 1)
            return gap < _MASTERED_GAP and not self.greedy.capped
        if self.greedy and self.greedy.success:
            rates = [each.success.mean for each in (self.greedy, self.sampled) if each and each.success]
            return max(rates) >= _MASTERED_SUCCESS_RATE
        return self.curves.mean("episode/success", _END) >= _MASTERED_SUCCESS_RATE

    @property
    def is_self_play(self) -> bool:
        """Whether the opponent learned too. Training's returns then say nothing about progress."""
        return self.config.opponent is None and "rating/mean" in self.curves.values

    @property
    def beats_random(self) -> bool | None:
        """Whether the policy is clearly better than random play, or None if either was not evaluated."""
        if not (self.greedy and self.random):
            return None
        return replace(self.greedy, sampled=self.sampled, random=self.random).beats_random

    @property
    def severity(self) -> Severity:
        """How serious a flaw is. In a game that defines no success, beating random play may be all that is possible."""
        return "note" if self.beats_random and self.greedy and not self.greedy.success else "warning"


def diagnose(run: Symptoms) -> list[Diagnosis]:
    """Return every diagnosis that applies to a run. Warnings come before notes, and the main one comes first."""
    results = [check(run) for check in _CHECKS]
    found = sorted(filter(None, results), key=lambda diagnosis: diagnosis.severity != "warning")
    hack = _check_reward_hack(run)
    if hack is None:
        return found
    explained_by_hack = ("unlearned", "no-learning")
    return [hack, *(diagnosis for diagnosis in found if diagnosis.kind not in explained_by_hack)]


def _check_reward_hack(run: Symptoms) -> Diagnosis | None:
    evidence = run.hacks[0] if run.hacks else _describe_reward_for_failing(run)
    if evidence is None:
        return None
    remedy = "Change the reward, by --reward-weights or the game's own settings. More training will not help."
    return Diagnosis("reward-hack", "warning", f"The reward can be gamed. {evidence}", remedy)


def _describe_reward_for_failing(run: Symptoms) -> str | None:
    """Return a sentence if the policy earns more than random play but succeeds less, a hack that needs no audit."""
    policy = run.sampled or run.greedy
    random = run.random
    if not (policy and random and policy.success and random.success):
        return None
    if policy.opponent is not None:  # in a game for stakes, it may pay to win less often
        return None
    if not (policy.beats(random) and random.success.exceeds(policy.success)):
        return None
    return (
        f"The policy returns more than random play, and yet succeeds less often: in {policy.success.mean:.1%} of its "
        f"episodes, against {random.success.mean:.1%}."
    )


def _check_no_reward(run: Symptoms) -> Diagnosis | None:
    """Report a run in which no episode ended, or all earned the same."""
    if run.has_mastered or not run.curves.last_step:
        return None
    _, rewards = run.curves.points("episode/reward")
    remedy = "Try --curiosity 0.1 or a higher --ent-coef, or give the game easier stages or a potential."
    if run.config.world_model:
        if not len(rewards):  # its real steps may be fewer than those of one episode
            return None
        remedy = "A model knows only the rewards that real steps have met. Raise --total-timesteps, or shape them."
    if not len(rewards):
        message = "No episode ended in training, so no return was ever seen."
        return Diagnosis("no-reward", "warning", message, f"Raise --total-timesteps, or lower --num-envs. {remedy}")
    is_constant = len(rewards) > 1 and np.ptp(rewards) <= 1e-9 * abs(rewards[0])
    if not is_constant or run.curves.weight("episode/reward") < _MIN_EPISODES:
        return None
    seen = f"All episodes earned the same, {format_number(rewards[0])}," if rewards[0] else "No reward was ever seen,"
    return Diagnosis("no-reward", "warning", f"{seen} so there was nothing to learn from.", remedy)


def _check_model_gap(run: Symptoms) -> Diagnosis | None:
    """Report a world model in which the policy earned clearly more or less than for real, late in the run."""
    steps, real = run.curves.points("model/real_return")
    _, imagined = run.curves.points("model/imagined_return")
    is_late = steps > _LATE * run.curves.last_step
    if len(imagined) != len(real) or is_late.sum() < _MIN_MODEL_ITERATIONS:
        return None
    gaps = (imagined - real)[is_late]
    gap = gaps.mean()
    size = max(np.ptp(real), abs(real[is_late].mean()))  # a well-played game may have returns near 0
    if abs(gap) <= max(_NOTABLE * size, _SIGNIFICANT * gaps.std(ddof=1) / math.sqrt(len(gaps))):
        return None

    seen = (
        f"in the second half of the run, the policy earned {format_number(imagined[is_late].mean())} over up to "
        f"{run.config.horizon} imagined steps, and {format_number(real[is_late].mean())} over the same real ones."
    )
    remedy = (
        "Raise --total-timesteps or --model-updates, or lower --horizon. If the env depends on something that its "
        "observation hides, show that, or train without --world-model."
    )
    if gap > 0:
        return Diagnosis("model-gap", "warning", f"The world model promises more than the env pays: {seen}", remedy)
    return Diagnosis("model-gap", "note", f"The world model promises less than the env pays: {seen}", remedy)


def _check_greedy_gap(run: Symptoms) -> Diagnosis | None:
    """Report a policy that gets stuck or earns less when it is greedy than when it samples."""
    greedy = run.greedy
    sampled = run.sampled
    if not (greedy and sampled):
        return None
    gets_stuck = greedy.capped / greedy.episodes > sampled.capped / sampled.episodes + _NOTABLE
    gap = sampled.episode_return.mean - greedy.episode_return.mean
    size = max(abs(sampled.episode_return.mean), abs(greedy.episode_return.mean))
    earns_less = gap > _NOTABLE * size and sampled.beats(greedy)
    if not (gets_stuck or earns_less):
        return None
    message = (
        f"The greedy policy is worse than the sampling one: it returns {_describe_return(greedy)}, "
        f"against {_describe_return(sampled)}."
    )
    return Diagnosis("greedy-gap", "warning", message, "Play it with --sample, or train with --ent-decay 1.")


def _check_entropy(run: Symptoms) -> Diagnosis | None:
    """Report entropy that collapsed early in the run and stayed low."""
    steps, entropy = run.curves.points("losses/entropy")
    if len(steps) < _MIN_ITERATIONS or run.has_mastered:
        return None
    start = entropy[:3].max()
    floor = start - _COLLAPSED_NATS_PER_REAL * run.reals if run.reals else _COLLAPSED_ENTROPY * start
    collapsed_steps = steps[entropy < floor]
    fell_early = len(collapsed_steps) > 0 and collapsed_steps[0] <= _EARLY * steps[-1]
    if not (fell_early and run.curves.mean("losses/entropy", _EARLY) < floor):
        return None
    message = (
        f"Entropy collapsed from {format_number(start)} to under {format_number(floor)} within "
        f"{format_count(collapsed_steps[0])} steps, so exploration ended early."
    )
    remedy = f"Raise --ent-coef to {max(3 * run.config.ent_coef, 0.01):.2g}, or {_suggest_lower_rate(run)}."
    return Diagnosis("entropy-collapse", run.severity, message, remedy)


def _check_kl(run: Symptoms) -> Diagnosis | None:
    """Report updates that move the policy far too much, or hardly at all."""
    highest = np.nanmax([*run.curves.tenths("losses/approx_kl"), -1])  # -1 if nothing was logged
    if highest > _HIGH_KL:
        message = (
            f"The KL divergence ran away: it averaged {highest:.2g} over a tenth of the run, where 0.02 is healthy."
        )
        remedy = f"Set --target-kl 0.03, or {_suggest_lower_rate(run)}, or lower --update-epochs."
        return Diagnosis("runaway-kl", "note" if run.has_mastered else "warning", message, remedy)
    if 0 <= highest < _LOW_KL and run.config.learning_rate < _LOW_LEARNING_RATE and not run.has_mastered:
        message = f"The policy hardly moves: the KL divergence of an update stays under {_LOW_KL:g}."
        remedy = f"Raise --learning-rate, which is {run.config.learning_rate:.2g}, to about 0.001."
        return Diagnosis("frozen-policy", "warning", message, remedy)
    return None


def _check_test_gap(run: Symptoms) -> Diagnosis | None:
    """Report overfitting to the training levels. Both sides sample their actions, so only the levels differ."""
    sampled = run.sampled
    if sampled is None or not sampled.levels or sampled.on_training_levels:
        return None
    if run.curves.weight("episode/return", _END) < _MIN_EPISODES:
        return None
    name = "success" if sampled.success else "return"
    in_test = sampled.success or sampled.episode_return
    if not run.stages:
        in_training = run.curves.mean(f"episode/{name}", _END)
    elif sampled.success and run.curves.mean("curriculum/stage", _END) >= run.stages:
        in_training = run.curves.mean("curriculum/success", _END)  # of the last stage alone, which the test plays
    else:
        return None
    size = 1.0 if sampled.success else max(abs(in_training), abs(in_test.mean))
    if in_training - in_test.high > _NOTABLE * size:
        message = (
            f"It does worse on test levels than on training levels: {name} is {format_number(in_test.mean)}, "
            f"and was {format_number(in_training)} at the end of training."
        )
        remedy = "Train on more varied levels, by the game's own settings, or try --weight-decay 0.05 or --dropout 0.1."
        return Diagnosis("test-gap", "warning", message, remedy)
    return None


def _check_stages(run: Symptoms) -> Diagnosis | None:
    """Report a curriculum that was not completed."""
    _, passed = run.curves.points("curriculum/passed")
    if len(passed) and passed[-1] < run.stages:
        message = f"It passed only {passed[-1]:.0f} of the {run.stages} stages, and evaluation plays the last."
        return Diagnosis("stages-left", "warning", message, "Raise --total-timesteps.")
    return None


def _check_return_trend(run: Symptoms) -> Diagnosis | None:
    """Report a return that fell from its peak, or that was still rising. Returns of different stages do not compare."""
    returns = run.curves.tenths("episode/return")
    has_enough_data = (
        np.isfinite(returns).all() and run.curves.weight("episode/return", _LAST_TENTH) >= 10 * _MIN_EPISODES
    )
    if run.stages or run.is_self_play or not has_enough_data:
        return None
    peak = returns[1:].max()  # in the first tenth only short episodes have ended, and they may cost less
    gain = peak - returns[0]
    notable = _NOTABLE * max(gain, abs(peak))
    noise = _SIGNIFICANT * _standard_error_between_tenths(run.curves)
    if gain > _NOTABLE * abs(peak) and peak - returns[-1] > max(2 * notable, noise):
        message = (
            f"It unlearned: the return in training fell from {format_number(peak)} to {format_number(returns[-1])}."
        )
        remedy = f"Keep the best with --eval-freq, and {_suggest_lower_rate(run)}."
        return Diagnosis("unlearned", "warning", message, remedy)
    earlier = returns[-2] if run.config.world_model else returns[-4]  # until then, some of its real steps are random
    if not run.has_mastered and returns[-1] - earlier > max(notable, noise):
        message = "The return was still rising when training ended."
        return Diagnosis("still-rising", "note", message, "Raise --total-timesteps.")
    return None


def _standard_error_between_tenths(curves: Curves) -> float:
    """Return the standard error of the difference between the mean returns of two tenths of the run."""
    _, returns = curves.points("episode/return")
    episodes = curves.weights["episode/return"]
    episodes = episodes[episodes > 0]
    # The variance comes from the changes between neighbouring points, as their spread would take a trend for noise.
    variance = np.mean(np.diff(returns) ** 2 / (1 / episodes[1:] + 1 / episodes[:-1]))
    return math.sqrt(2 * variance / curves.weight("episode/return", _LAST_TENTH))


def _check_rating_trend(run: Symptoms) -> Diagnosis | None:
    """Report a rating that ends clearly below an earlier one."""
    _, lows = run.curves.points("rating/low")
    _, highs = run.curves.points("rating/high")
    if not len(highs) or highs[-1] + _NOTABLE_ELO >= lows.max():
        return None
    _, ratings = run.curves.points("rating/mean")
    message = f"It unlearned: its rating fell from {ratings[np.argmax(lows)]:,.0f} to {ratings[-1]:,.0f}."
    return Diagnosis(
        "unlearned", "warning", message, f"Keep the best with --eval-freq, and {_suggest_lower_rate(run)}."
    )


def _check_critic(run: Symptoms) -> Diagnosis | None:
    """Report a critic that never explained the returns."""
    if run.curves.weight("losses/explained_variance") < _MIN_ITERATIONS or run.has_mastered or run.is_self_play:
        return None
    best = np.nanmax([*run.curves.tenths("losses/explained_variance")[1:], -math.inf])
    if best >= _MIN_EXPLAINED_VARIANCE:
        return None
    message = f"The critic explains nothing: its explained variance is at best {best:.2f}."
    remedy = f"Raise --vf-coef, which is {run.config.vf_coef:g}, or widen --value-hidden"
    if not run.config.norm_reward:
        remedy += ", or turn on --norm-reward"
    remedy += ". If the observation hides what decides the return, "
    remedy += "show it." if run.config.world_model else "add --memory gru or --frames 4."
    return Diagnosis("blind-critic", run.severity, message, remedy)


def _check_no_learning(run: Symptoms) -> Diagnosis | None:
    """Report a policy that is not clearly better than random play."""
    if not (run.greedy and run.random) or run.beats_random or run.has_mastered:
        return None
    message = (
        f"It is not clearly better than random play: it returns {_describe_return(run.greedy)}, "
        f"against {_describe_return(run.random)}."
    )
    if run.is_self_play and run.greedy.mode == "sampled":
        remedy = "Where the best strategy is to be unpredictable, that is right. Otherwise, raise --total-timesteps."
        return Diagnosis("no-learning", "note", message, remedy)
    return Diagnosis("no-learning", "warning", message, "Raise --total-timesteps, or search with playmill sweep.")


def _describe_return(evaluation: Evaluation) -> str:
    text = format_number(evaluation.episode_return.mean)
    if evaluation.capped:
        text += f" with {evaluation.capped / evaluation.episodes:.0%} of its episodes capped"
    return text


def _suggest_lower_rate(run: Symptoms) -> str:
    return f"lower --learning-rate to {run.config.learning_rate / 3:.2g}"


# A cause comes before what it may explain.
_CHECKS: tuple[Callable[[Symptoms], Diagnosis | None], ...] = (
    _check_no_reward,
    _check_model_gap,
    _check_greedy_gap,
    _check_entropy,
    _check_kl,
    _check_test_gap,
    _check_stages,
    _check_return_trend,
    _check_rating_trend,
    _check_critic,
    _check_no_learning,
)
