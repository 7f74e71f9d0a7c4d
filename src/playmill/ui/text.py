"""Results as plain text."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from playmill.evaluation.evaluate import Evaluation, Optimality
from playmill.evaluation.seed_statistics import mean_over_seeds
from playmill.evaluation.statistics import Estimate
from playmill.training.diagnosis import Diagnosis
from playmill.training.run import TrainingResult
from playmill.utils.formatting import format_columns, format_count, format_number, plural

if TYPE_CHECKING:  # training shows its results with this module, and need not wait for these imports
    from playmill.agents.export.onnx_file import Export
    from playmill.diagnostics.bench import Speed
    from playmill.diagnostics.check.findings import Checkup
    from playmill.diagnostics.scaffold import NewGame
    from playmill.ui.watch import Viewing

_MAX_OPTIONS_SHOWN = 12
_MIN_USE_SHOWN = 0.005  # per episode


def interval(estimate: Estimate, *, rate: bool = False, unit: str = "episodes") -> str:
    if not math.isfinite(estimate.low):
        mean = f"{estimate.mean:.2%}" if rate else format_number(estimate.mean)
        return "none" if math.isnan(estimate.mean) else f"{mean} (too few {unit} for an interval)"
    if rate:
        return f"{estimate.mean:.2%} ({estimate.low:.2%} to {estimate.high:.2%})"
    width = estimate.high - estimate.low
    digits = min(6, max(0, 1 - math.floor(math.log10(width)))) if width > 0 else 2  # two digits of the width
    return "{:,.{d}f} ({:,.{d}f} to {:,.{d}f})".format(estimate.mean, estimate.low, estimate.high, d=digits)


def evaluation_rows(players: Sequence[Evaluation]) -> list[list[str]]:
    """A column for each player."""

    def cell(player: Evaluation, name: str) -> str:
        if name not in player.figures:
            return "not reported"
        unit = "levels" if (player.levels or 0) > 1 else "episodes"
        return interval(player.figures[name], rate=name == "success", unit=unit)

    def title(player: Evaluation) -> str:
        has_as_many = player.episodes == players[0].episodes
        return player.mode if has_as_many else f"{player.mode}, {plural(player.episodes, 'episode')}"

    names = dict.fromkeys([*players[0].metrics, "return", "success", "length"])
    return [
        ["", *map(title, players)],
        *([name, *(cell(player, name) for player in players)] for name in names),
        ["capped", *(f"{player.capped:,} at {player.max_steps:,} steps" for player in players)],
    ]


def optimum_words(best: Optimality) -> str:
    ratio = best.ratio and math.isfinite(best.ratio.mean) and f" The ratio to it is {interval(best.ratio)}."
    return f"The optimum of {best.of} is {format_number(best.value)}.{ratio or ''} {best.about}".rstrip()


def describe_evaluation(evaluation: Evaluation) -> str:
    """The estimates beside those of the baselines, and what was used. Sampled play is shown if it differs."""
    sampled = evaluation.sampled if evaluation.sampled and evaluation.sampled.differs_from(evaluation) else None
    players = [each for each in (evaluation, sampled, evaluation.scripted, evaluation.random) if each]
    over = " over levels" if (evaluation.levels or 0) > 1 else ""
    lines = [f"Means of {evaluation.basis}, with 95% intervals{over}:", *format_columns(evaluation_rows(players))]
    lines += evaluation.notes
    if evaluation.all_same:
        lines.append("Luck made no difference between these episodes, so they count as one.")
    if evaluation.optimum:
        lines.append(optimum_words(evaluation.optimum))
    if any(player.capped for player in players if player is not evaluation.random):
        lines.append(
            "Capped episodes count only as far as they got, so these means are not those of whole episodes. "
            "eval --max-steps raises the cap."
        )
    for part, uses in evaluation.actions.items():
        shown = [(name, use) for name, use in uses.items() if use >= _MIN_USE_SHOWN][:_MAX_OPTIONS_SHOWN]
        if rest := list(uses.values())[len(shown) :]:
            shown.append((f"{len(rest)} more, together", sum(rest)))
        lines += ["", f"Used per episode ({part}):" if len(evaluation.actions) > 1 else "Used per episode:"]
        lines += format_columns([[f"{use:8,.2f}", name] for name, use in shown])
    return "\n".join(lines)


def describe_speed(speed: Speed) -> str:
    return (
        f"{format_count(speed.steps_per_second)} steps/s of random legal play, with observations and masks "
        f"(games: {speed.num_envs:,}, threads: {speed.threads}{f', workers: {speed.workers}' * bool(speed.workers)})"
    )


def describe_training(result: TrainingResult) -> str:
    speed = f"{format_count(result.steps_per_second)} steps/s, {result.learner} learner"
    parts = [f"Trained for {result.steps:,} steps in {result.seconds:.1f} s ({speed}).\nThe run is in {result.run}"]
    if curriculum := result.curriculum:
        total, left = len(curriculum.stages), curriculum.stages[curriculum.passed :]
        if left:
            parts.append(
                f"It passed {curriculum.passed} of {total} stages, but not '{left[0]}'. Evaluation plays the last."
            )
        else:
            parts.append(f"It passed all {total} stages in {curriculum.changes[-1].seconds:.1f} s.")
    if result.evaluation:
        parts += [describe_evaluation(result.evaluation), _verdict(result.evaluation, result.diagnosis)]
    return "\n\n".join(parts)


def _verdict(evaluation: Evaluation, diagnosis: Diagnosis | None) -> str:
    """Whether the agent learned, and what to change."""
    where = " on the training levels" if evaluation.on_training_levels else ""
    if not evaluation.beats_random:
        lines = [f"The agent is not clearly better than random play{where}."]
    elif evaluation.random and evaluation.beats(evaluation.random):
        lines = [f"The agent beats random play{where}."]
    else:
        lines = [f"The agent beats random play{where}, but only when it samples its actions."]
    if diagnosis is not None and diagnosis.kind == "no-learning":  # which the first line has just said
        lines.append(diagnosis.remedy)
    elif diagnosis is not None:
        lines.append(_diagnosis_words(diagnosis))
    return "\n".join(lines)


def _diagnosis_words(diagnosis: Diagnosis) -> str:
    return f"{diagnosis.severity.capitalize()} ({diagnosis.kind}): {diagnosis.message} {diagnosis.remedy}"


def describe_seeds(results: list[TrainingResult]) -> str:
    rows = [["seed", "steps", "seconds", "return", "sampled", "success", "beats random", "diagnosis"]]
    for each in results:
        final = each.evaluation
        figures = [
            final and interval(final.episode_return),
            final and final.sampled and format_number(final.sampled.episode_return.mean),
            final and final.success and f"{final.success.mean:.1%}",
            final and ("yes" if final.beats_random else "not clearly"),
            each.diagnosis and each.diagnosis.kind,
        ]
        rows.append([str(each.seed), f"{each.steps:,}", f"{each.seconds:.1f}", *(text or "-" for text in figures)])
    lines = [f"The runs are in {results[0].run.parent}", *format_columns(rows)]
    finals = [each.evaluation for each in results if each.evaluation]
    if finals:
        lines += [f"Each return is the greedy policy's, over {finals[0].basis}.", *finals[0].notes]
    if len(finals) > 1:
        returns = np.array([each.episode_return.mean for each in finals])
        mean = interval(mean_over_seeds(returns), unit="seeds")
        lines.append(
            f"Mean return over seeds: {mean}. They run from {format_number(returns.min())} to {format_number(returns.max())}."
        )
    first_of_each_kind = {each.diagnosis.kind: each.diagnosis for each in reversed(results) if each.diagnosis}
    lines += map(_diagnosis_words, first_of_each_kind.values())
    return "\n".join(lines)


def describe_checkup(checkup: Checkup) -> str:
    lines = [f"Played {plural(checkup.steps, 'step')} at random, in which {plural(checkup.episodes, 'episode')} ended."]
    if checkup.steps_per_second is not None:
        lines.append(f"Speed: {format_count(checkup.steps_per_second)} steps/s on one core.")
    lines += [f"\n{finding.severity.capitalize()}: {finding.message}" for finding in checkup.findings]
    errors, warnings = (sum(each.severity == level for each in checkup.findings) for level in ("error", "warning"))
    found = f"{plural(errors, 'error')} and {plural(warnings, 'warning')}" if errors or warnings else "nothing wrong"
    return "\n".join([*lines, f"\nFound {found}."])


def describe_new_game(game: NewGame) -> str:
    return f"Wrote {game.file}. Train an agent on it with:\n\n  {game.command}"


def describe_viewing(viewing: Viewing) -> str:
    shown = f"{plural(viewing.steps, 'step')} and {plural(viewing.episodes, 'whole episode')}"
    first_line = f"Wrote {viewing.video}, with {shown}." if viewing.video else f"Showed {shown}."
    return "\n".join([first_line, *viewing.notes])


def describe_export(export: Export) -> str:
    rows = [
        [way, name, port["type"], " × ".join(["batch", *map(str, port["shape"])])]
        for way, ports in (("in", export.inputs), ("out", export.outputs))
        for name, port in ports.items()
    ]
    return "\n".join([f"Wrote {export.file}:", *format_columns(rows)])
