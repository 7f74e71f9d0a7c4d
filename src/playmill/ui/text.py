"""The results of the public functions as plain text, for the command line to print."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from playmill.evaluation.result import Evaluation, Optimality
from playmill.evaluation.seed_statistics import mean_over_seeds
from playmill.evaluation.statistics import Estimate
from playmill.training.diagnosis import Diagnosis
from playmill.training.result import TrainingResult
from playmill.utils.formatting import format_columns, format_count, format_number, plural
from playmill.utils.game_results import MARGIN

if TYPE_CHECKING:  # training shows its results with this module, and need not wait for these imports
    from playmill.agents.export.onnx_file import Export
    from playmill.diagnostics.bench import Speed
    from playmill.diagnostics.check.findings import Checkup
    from playmill.diagnostics.scaffold import NewGame
    from playmill.ui.watch import Viewing

_MAX_DECIMALS = 6
_MAX_OPTIONS_SHOWN = 12
_MAX_LEVELS_SHOWN = 30
_MIN_USES_SHOWN = 0.005  # per episode


def format_estimate(estimate: Estimate, *, rate: bool = False, unit: str = "episodes") -> str:
    """Return an estimate as "MEAN (LOW to HIGH)".

    A `rate` is shown in percent. `unit` is what to call the samples if there are too few of them for an interval.
    """
    if not math.isfinite(estimate.low):
        if math.isnan(estimate.mean):
            return "none"
        mean = f"{estimate.mean:.2%}" if rate else format_number(estimate.mean)
        return f"{mean} (too few {unit} for an interval)"
    spec = ".2%" if rate else f",.{_decimals_for(estimate.high - estimate.low)}f"
    return f"{estimate.mean:{spec}} ({estimate.low:{spec}} to {estimate.high:{spec}})"


def format_rating(rating: Estimate) -> str:
    """Return an Elo rating as "MEAN (LOW to HIGH)", in whole points."""
    mean, low, high = (round(value) for value in (rating.mean, rating.low, rating.high))
    return f"{mean:,} ({low:,} to {high:,})" if high > low else f"{mean:,}"


def _decimals_for(width: float) -> int:
    """Return how many decimals show two significant digits of an interval's width."""
    if width > 0:
        return min(max(1 - math.floor(math.log10(width)), 0), _MAX_DECIMALS)
    return 2


# Evaluation


def describe_evaluation(evaluation: Evaluation) -> str:
    """Return the agent's estimates beside those of the baselines, and how often it used each action."""
    columns = [evaluation]
    if evaluation.sampled and evaluation.sampled.differs_from(evaluation):
        columns.append(evaluation.sampled)
    if evaluation.scripted:
        columns.append(evaluation.scripted)
    is_capped = any(column.capped for column in columns)  # random play is often capped, which needs no remark
    if evaluation.random:
        columns.append(evaluation.random)

    over_levels = " over levels" if _has_several_levels(evaluation) else ""
    lines = [f"Means of {evaluation.basis}, with 95% intervals{over_levels}:"]
    lines += format_columns(evaluation_rows(columns))
    lines += evaluation.notes
    if evaluation.all_same:
        lines.append("Luck made no difference between these episodes, so they count as one.")
    if evaluation.optimum:
        lines.append(describe_optimum(evaluation.optimum))
    if MARGIN in evaluation.metrics and evaluation.opponent is not None:
        lines.append("Each seat was played equally often. A success is a win, and margin is the lead in return.")
    if evaluation.exploitability is not None:
        lines.append(
            f"Its exploitability is {evaluation.exploitability:.4f}. That is exactly what a best response would gain, "
            "on average over the seats."
        )
    if is_capped:
        lines.append(
            "Capped episodes count only as far as they got, so these means are not those of whole episodes. "
            "eval --max-steps raises the cap."
        )
    for part, uses in evaluation.actions.items():
        heading = f"Used per episode ({part}):" if len(evaluation.actions) > 1 else "Used per episode:"
        lines += ["", heading, *format_columns(_use_rows(uses))]
    return "\n".join(lines)


def describe_levels(evaluation: Evaluation, shows_all: bool) -> str:
    """Return a table of the results by level. Unless it `shows_all`, a long one is only mentioned."""
    results = evaluation.by_level
    if not results:
        return "This game has no levels to report." if shows_all else ""
    if len(results) > _MAX_LEVELS_SHOWN and not shows_all:
        return f"--by-level prints the result on each of the {len(results):,} levels."
    rows = [["level", "episodes", "success", "return", *results[0].metrics]]
    for result in results:
        means = map(format_number, [result.episode_return, *result.metrics.values()])
        rows.append([result.level, f"{result.episodes:,}", f"{result.success:.0%}", *means])
    return "\n".join([f"By level, {evaluation.mode}:", *format_columns(rows)])


def evaluation_rows(evaluations: Sequence[Evaluation]) -> list[list[str]]:
    """Return a table with a row for each estimate and a column for each evaluation. The first is the agent's own."""
    first = evaluations[0]
    header = [""]
    for evaluation in evaluations:
        if evaluation.episodes == first.episodes:
            header.append(evaluation.mode)
        else:
            header.append(f"{evaluation.mode}, {plural(evaluation.episodes, 'episode')}")
    rows = [header]
    for name in dict.fromkeys([*first.metrics, "return", "success", "length"]):
        rows.append([name, *(_estimate_cell(evaluation, name) for evaluation in evaluations)])
    rows.append(["capped", *(f"{each.capped:,} (cap: {each.max_steps:,} steps)" for each in evaluations)])
    return rows


def describe_optimum(optimum: Optimality) -> str:
    """Return sentences on the best result that the game allows, and on how near the agent came to it."""
    sentences = [f"The optimum of {optimum.of} is {format_number(optimum.value)}."]
    if optimum.ratio and math.isfinite(optimum.ratio.mean):
        sentences.append(f"The ratio to it is {format_estimate(optimum.ratio)}.")
    if optimum.about:
        sentences.append(optimum.about)
    return " ".join(sentences)


def _has_several_levels(evaluation: Evaluation) -> bool:
    return evaluation.levels is not None and evaluation.levels > 1


def _estimate_cell(evaluation: Evaluation, name: str) -> str:
    if name not in evaluation.figures:
        return "not reported"
    unit = "levels" if _has_several_levels(evaluation) else "episodes"
    return format_estimate(evaluation.figures[name], rate=name == "success", unit=unit)


def _use_rows(uses: Mapping[str, float]) -> list[list[str]]:
    """Return a row for each common option, and one for all the rest. `uses` is sorted, with the most used first."""
    shown = [(option, count) for option, count in uses.items() if count >= _MIN_USES_SHOWN][:_MAX_OPTIONS_SHOWN]
    rest = list(uses.values())[len(shown) :]
    if rest:
        shown.append((f"{len(rest)} more, together", sum(rest)))
    return [[f"{count:8,.2f}", option] for option, count in shown]


# Training


def describe_training(result: TrainingResult) -> str:
    """Return how long a run took, how far its curriculum got, its final evaluation, and whether the agent learned."""
    speed = f"{format_count(result.steps_per_second)} steps/s, {result.learner} learner"
    paragraphs = [
        f"Trained for {result.steps:,} steps in {result.seconds:.1f} s ({speed}).\nThe run is in {result.run}"
    ]
    curriculum = result.curriculum
    if curriculum:
        num_stages = len(curriculum.stages)
        if curriculum.passed < num_stages:
            unpassed = curriculum.stages[curriculum.passed]
            paragraphs.append(
                f"It passed {curriculum.passed} of {num_stages} stages, but not '{unpassed}'. "
                "Evaluation plays the last stage."
            )
        else:
            paragraphs.append(f"It passed all {num_stages} stages in {curriculum.changes[-1].seconds:.1f} s.")
    if result.rating:
        paragraphs.append(
            f"Its Elo rating is {format_rating(result.rating)}, where random play has 0. That rests on games against "
            "random play and its own past selves."
        )
    if result.evaluation:
        paragraphs.append(describe_evaluation(result.evaluation))
        paragraphs.append(_describe_verdict(result.evaluation, result.diagnosis))
    return "\n\n".join(paragraphs)


def describe_seeds(results: list[TrainingResult]) -> str:
    """Return a table with a row for each seed's run, their mean return, and each kind of diagnosis once."""
    header = ["seed", "steps", "seconds", "return", "sampled", "success", "beats random", "diagnosis"]
    lines = [f"The runs are in {results[0].run.parent}", *format_columns([header, *map(_seed_row, results)])]

    evaluations = [result.evaluation for result in results if result.evaluation]
    if evaluations:
        lines.append(f"Each return is the {evaluations[0].mode} policy's, over {evaluations[0].basis}.")
        lines += evaluations[0].notes
    if len(evaluations) > 1:
        returns = np.array([evaluation.episode_return.mean for evaluation in evaluations])
        mean = format_estimate(mean_over_seeds(returns), unit="seeds")
        spread = f"{format_number(returns.min())} to {format_number(returns.max())}"
        lines.append(f"Mean return over seeds: {mean}. The seeds range from {spread}.")

    first_of_kind: dict[str, Diagnosis] = {}
    for result in results:
        if result.diagnosis:
            first_of_kind.setdefault(result.diagnosis.kind, result.diagnosis)
    lines += map(_describe_diagnosis, first_of_kind.values())
    return "\n".join(lines)


def _seed_row(result: TrainingResult) -> list[str]:
    greedy = sampled = success = beats_random = "-"
    evaluation = result.evaluation
    if evaluation:
        greedy = format_estimate(evaluation.episode_return)
        beats_random = "yes" if evaluation.beats_random else "not clearly"
        if evaluation.sampled:
            sampled = format_number(evaluation.sampled.episode_return.mean)
        if evaluation.success:
            success = f"{evaluation.success.mean:.1%}"
    diagnosis = result.diagnosis.kind if result.diagnosis else "-"
    steps = f"{result.steps:,}"
    return [str(result.seed), steps, f"{result.seconds:.1f}", greedy, sampled, success, beats_random, diagnosis]


def _describe_verdict(evaluation: Evaluation, diagnosis: Diagnosis | None) -> str:
    """Return whether the agent learned, and what to change if there is a diagnosis."""
    where = " on the training levels" if evaluation.on_training_levels else ""
    if not evaluation.beats_random:
        verdict = f"The agent is not clearly better than random play{where}."
    elif evaluation.random and evaluation.beats(evaluation.random):
        verdict = f"The agent beats random play{where}."
    else:
        verdict = f"The agent beats random play{where}, but only when it samples its actions."
    if diagnosis is None:
        return verdict
    if diagnosis.kind == "no-learning":  # its message would repeat the verdict
        return f"{verdict}\n{diagnosis.remedy}"
    return f"{verdict}\n{_describe_diagnosis(diagnosis)}"


def _describe_diagnosis(diagnosis: Diagnosis) -> str:
    return f"{diagnosis.severity.capitalize()} ({diagnosis.kind}): {diagnosis.message} {diagnosis.remedy}"


# The other commands


def describe_speed(speed: Speed) -> str:
    """Return the result of `bench`."""
    setup = f"envs: {speed.num_envs:,}, threads: {speed.threads}"
    if speed.workers:
        setup += f", workers: {speed.workers}"
    return f"{format_count(speed.steps_per_second)} steps/s of random legal play, with observations and masks ({setup})"


def describe_checkup(checkup: Checkup) -> str:
    """Return what `check` played, and what it found."""
    lines = [f"Played {plural(checkup.steps, 'step')} at random, in which {plural(checkup.episodes, 'episode')} ended."]
    if checkup.steps_per_second is not None:
        lines.append(f"Speed: {format_count(checkup.steps_per_second)} steps/s on one core.")
    for finding in checkup.findings:
        lines += ["", f"{finding.severity.capitalize()}: {finding.message}"]

    severities = [finding.severity for finding in checkup.findings]
    errors = severities.count("error")
    warnings = severities.count("warning")
    found = f"{plural(errors, 'error')} and {plural(warnings, 'warning')}" if errors or warnings else "nothing wrong"
    lines += ["", f"Found {found}."]
    return "\n".join(lines)


def describe_new_game(game: NewGame) -> str:
    """Return the file that `new` wrote, and the command that trains on it."""
    return f"Wrote {game.file}. Train an agent on it with:\n\n  {game.command}"


def describe_viewing(viewing: Viewing) -> str:
    """Return how much `watch` showed, and the game's notes."""
    shown = f"{plural(viewing.steps, 'step')} and {plural(viewing.episodes, 'whole episode')}"
    first_line = f"Wrote {viewing.video}, with {shown}." if viewing.video else f"Showed {shown}."
    return "\n".join([first_line, *viewing.notes])


def describe_export(export: Export) -> str:
    """Return the file that `export` wrote, with the type and shape of each input and output."""
    rows = []
    for direction, tensors in (("in", export.inputs), ("out", export.outputs)):
        for name, tensor in tensors.items():
            shape = " × ".join(["batch", *map(str, tensor["shape"])])
            rows.append([direction, name, tensor["type"], shape])
    return "\n".join([f"Wrote {export.file}:", *format_columns(rows)])
