"""Gathers what a report shows about one group of runs. `playmill.ui.report` turns that into HTML."""

import contextlib
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from playmill.agents.baselines import RandomAgent
from playmill.diagnostics.audit.audit import Audit, audit_episodes, audit_policy, audit_step_cap
from playmill.envs.spec import EnvSpec
from playmill.evaluation.analysis import analyse_agent
from playmill.evaluation.evaluate import evaluate_agent
from playmill.evaluation.result import Evaluation
from playmill.evaluation.traces import TraceRecorder
from playmill.experiments.collection import RunGroup
from playmill.experiments.failures import summarize_error
from playmill.experiments.reevaluation import Reevaluation
from playmill.experiments.stored_run import StoredRun
from playmill.kit.analysis import Table
from playmill.runs.curves import Curves
from playmill.runs.policy_source import PolicySource
from playmill.runs.source_digest import source_digest
from playmill.training.diagnosis import Diagnosis, Symptoms, diagnose
from playmill.training.dump_config import as_command, changed_game_settings, minimal_settings
from playmill.training.load_config import LayeredSettings

_MAX_EPISODES = 2000  # unless the user asks for more
_MAX_RANDOM_EPISODES = 200
_MAX_AUDIT_EPISODES = 128

_log = logging.getLogger("playmill")


@contextlib.contextmanager
def optional_part(message: str, notes: list[str]) -> Iterator[None]:
    """Turn an exception into a note that starts with `message`, so that the rest of the report is still written."""
    try:
        yield
    except Exception as error:  # the game's own code and its packages run here, and may raise anything
        notes.append(f"{message} {summarize_error(error)}")


@dataclass
class GroupReport:
    """The content of a report for one group of runs.

    The scores, curves and diagnoses cover all runs. The parts that need new episodes cover only the median run. A
    part that fails stays empty, and a note gives the cause.
    """

    group: RunGroup
    curves: list[Curves]  # by run
    evaluations: list[Evaluation | None]  # by run
    median_run: StoredRun
    notes: list[str]
    command: str = ""  # trains the group again
    diagnoses: list[Diagnosis] = field(default_factory=list)

    # These are for the median run.
    policy: PolicySource | None = None
    game: EnvSpec | None = None
    greedy: Evaluation | None = None
    sampled: Evaluation | None = None
    random: Evaluation | None = None
    analysis: list[Table] = field(default_factory=list)  # the game's own tables
    audit: Audit | None = None

    @classmethod
    def build(cls, group: RunGroup, reevaluation: Reevaluation) -> "GroupReport":
        """Read the group's curves, evaluate and audit its median run, and diagnose every run."""
        notes: list[str] = []
        evaluations = [_final_evaluation(run, reevaluation, notes) for run in group.runs]
        curves = [Curves.read(run.folder.path, run.steps) for run in group.runs]
        median = _median_index(evaluations)
        report = cls(group, curves, evaluations, group.runs[median], notes, greedy=evaluations[median])
        if report.greedy is not None:
            report.sampled = report.greedy.sampled
            report.random = report.greedy.random
            notes += report.greedy.notes

        if reevaluation.can_reevaluate(report.median_run):
            with optional_part(f"The game of {group.name} could not be opened.", notes):
                report._play_median_run(reevaluation)
        else:
            notes.append(
                f"{group.name} was trained with code of your own, which a checkpoint never runs by itself. For the "
                "audit and the video, name it with --on GAME or --architecture FILE.py:NAME."
            )
        with optional_part(f"There is no command to repeat {group.name}.", notes):
            report.command = report._train_command(reevaluation)
        with optional_part(f"{group.name} was not diagnosed.", notes):
            report.diagnoses = report._diagnose()
        notes += report._notes_on_runs(reevaluation)
        return report

    def _play_median_run(self, reevaluation: Reevaluation) -> None:
        """Fill in the parts that need new episodes: any missing baselines, the game's tables, and the audit."""
        run = self.median_run
        name = self.group.name
        _log.info(f"Playing {run.folder.path} and the baselines.")
        policy, game = reevaluation.load(run)
        self.policy = policy
        self.game = game
        digest = source_digest(policy.game_source(reevaluation.on))
        if run.game.version != game.version or run.game.source_sha256 not in (None, digest):
            self.notes.append(
                f"The game's source has changed since {name} was trained. The results are of the game as it is now, "
                "and the charts of training are of the game as it was."
            )

        episodes = reevaluation.episodes or min(reevaluation.episodes_for(run), _MAX_EPISODES)
        seed = reevaluation.seed_for(run)
        runtime = reevaluation.runtime
        with optional_part(f"Some baselines of {name} are missing.", self.notes):
            if self.sampled is None and not game.needs_mixed_strategy:  # there, the main evaluation has sampled
                self.sampled = evaluate_agent(game, policy.agent(sample=True), episodes, seed, runtime=runtime)
            if self.random is None:
                random_episodes = min(episodes, _MAX_RANDOM_EPISODES)
                self.random = evaluate_agent(game, RandomAgent(), random_episodes, seed, runtime=runtime)
        with optional_part(f"The game's own tables of {name} are missing.", self.notes):
            self.analysis = analyse_agent(game, policy.agent_in(game), episodes, seed, runtime)
        if game.players > 1:  # the audit is for one player
            return
        with optional_part(f"{name} was not audited.", self.notes):
            self.audit = self._audit(reevaluation, policy, game, min(episodes, _MAX_AUDIT_EPISODES))

    def _audit(self, reevaluation: Reevaluation, policy: PolicySource, game: EnvSpec, max_episodes: int) -> Audit:
        """Audit the median run for reward hacking, with the reward weights and the discount that it trained with."""
        config = self.median_run.config
        trained_weights = {name: weight for name, weight in config.reward_weights.items() if name in game.rewards}
        weights = game.reward_weights(trained_weights)
        cap = audit_step_cap(game, None, policy.agent(), reevaluation.runtime)
        seed = reevaluation.seed_for(self.median_run)
        recorder = TraceRecorder(audit_episodes(cap, max_episodes), seed, cap, weights, reevaluation.runtime)
        return audit_policy(policy, policy.game_source(reevaluation.on), game, recorder, config.gamma)

    def _train_command(self, reevaluation: Reevaluation) -> str:
        """Return the command that trains the group's runs again, to the same weights.

        The command names no preset, because presets change. It gives the thread count, because that affects how sums
        are rounded. If the group's seeds are not consecutive, it trains only the first.
        """
        run = self.group.runs[0]
        config = replace(run.config, threads=run.config.threads or run.threads, track=False)
        training = minimal_settings(config, run.is_python, LayeredSettings, game=self.game)
        seeds = [each.config.seed for each in self.group.runs]
        if len(seeds) > 1 and seeds == list(range(seeds[0], seeds[-1] + 1)):
            training["seeds"] = len(seeds)

        source = self.policy.game_source(reevaluation.on) if self.policy else None
        game_settings = changed_game_settings(run.game.arguments(), source)
        game_settings |= {name: str(run.game.copy_of(name, run.folder.path)) for name in run.game.files}
        are_literals = source.parameters is not None if source else run.is_python

        command = as_command(run.game.name, training, game_settings, are_literals)
        if run.ranks > 1:
            return f"torchrun --standalone --nproc-per-node {run.ranks} -m {command}"
        return command

    def _diagnose(self) -> list[Diagnosis]:
        """Diagnose every run, and return one diagnosis of each kind with the seeds that show it, warnings first."""
        findings = self.audit.findings if self.audit else []
        hacks = [finding.message for finding in findings if finding.severity == "hack"]
        by_kind: dict[str, Diagnosis] = {}
        for run, curves, evaluation in zip(self.group.runs, self.curves, self.evaluations, strict=True):
            own_sampled = evaluation.sampled if evaluation else None
            symptoms = Symptoms(
                config=run.config,
                curves=curves,
                reals=run.num_reals,
                stages=len(run.stages),
                greedy=evaluation,
                random=self.random,
                sampled=self.sampled if run is self.median_run else own_sampled,
                baselines=self.greedy,
                hacks=hacks,
            )
            for diagnosis in diagnose(symptoms):
                first = by_kind.get(diagnosis.kind, diagnosis)
                by_kind[diagnosis.kind] = replace(first, group=self.group.name, seeds=(*first.seeds, run.config.seed))
        return sorted(by_kind.values(), key=lambda diagnosis: diagnosis.severity != "warning")

    def _notes_on_runs(self, reevaluation: Reevaluation) -> Iterator[str]:
        """Yield a note for each run that has an outdated evaluation, is unfinished, or lacks metrics."""
        for run, curves in zip(self.group.runs, self.curves, strict=True):
            if run.evaluation and not run.has_current_evaluation and not reevaluation.can_reevaluate(run):
                yield f"The results of {self.group.name} are from playmill 0.1.0, whose intervals could be too narrow."
            if not run.is_finished:
                yield f"{run.folder.path} is {run.status}."
            if curves.last_step < run.steps:
                yield f"The metrics of {run.folder.path} end at {curves.last_step:,} of its {run.steps:,} steps."


def _final_evaluation(run: StoredRun, reevaluation: Reevaluation, notes: list[str]) -> Evaluation | None:
    """Return the evaluation to show for a run, or None if it has none and cannot be evaluated.

    The report's baselines play the game as it is now, so a run whose game may have changed is evaluated again too.
    """
    if not reevaluation.can_reevaluate(run):
        return run.evaluation
    if reevaluation.is_required:
        return reevaluation.reevaluate(run)
    with optional_part(f"{run.folder.path} could not be played again.", notes):
        if not run.has_current_evaluation or _may_have_changed(run, reevaluation):
            return reevaluation.reevaluate(run)
    return run.evaluation


def _may_have_changed(run: StoredRun, reevaluation: Reevaluation) -> bool:
    """Return whether the run's game may now have another source or version than in training."""
    if run.game.source_sha256 != source_digest(run.game.source(None)):
        return True
    _, game = reevaluation.load(run)
    return run.game.version != game.version


def _median_index(evaluations: Sequence[Evaluation | None]) -> int:
    """Return the index of the median evaluation. Missing ones count as the worst."""
    missing = [index for index, evaluation in enumerate(evaluations) if evaluation is None]
    ranked = sorted((evaluation.rank(), index) for index, evaluation in enumerate(evaluations) if evaluation)
    order = missing + [index for _, index in ranked]
    return order[len(order) // 2]
