"""Everything that a report shows of one group of runs."""

import contextlib
import logging
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from playmill.diagnostics.audit.audit import Audit, audit_cap, audit_episodes, audit_player
from playmill.envs.make_env import AnyGame, channel_weights
from playmill.errors import PlaymillError
from playmill.evaluation.analysis import analyse_player
from playmill.evaluation.evaluate import Evaluation, evaluate_player
from playmill.evaluation.traces import Recording
from playmill.experiments.collection import Group, StoredRun
from playmill.experiments.reevaluation import Reevaluation
from playmill.kit.analysis import Table
from playmill.runs.curves import Curves
from playmill.runs.policy_source import NamedPlayer
from playmill.runs.source_digest import source_digest
from playmill.training.diagnosis import Diagnosis, Symptoms, diagnose
from playmill.training.dump_config import as_command, changed_game_settings, minimal_settings
from playmill.training.load_config import LayeredSettings

_MAX_EPISODES, _MAX_RANDOM, _MAX_AUDITED = 2000, 200, 128

_log = logging.getLogger("playmill")


@contextlib.contextmanager
def optional_part(what_is_missing: str, notes: list[str]) -> Iterator[None]:
    """Turn a failure into a note, so that the rest of the report is still written."""
    try:
        yield
    except Exception as error:  # the game's own code and its packages run here, and may raise anything
        cause = str(error) if isinstance(error, PlaymillError) else f"{type(error).__name__}: {error}"
        first, *rest = cause.strip().splitlines() or [""]
        notes.append(" ".join([what_is_missing, first, *rest[-1:]]))


def _final_evaluation(run: StoredRun, reevaluation: Reevaluation, notes: list[str]) -> Evaluation | None:
    """The baselines play the game as it is now, so a run that may have known another source plays it again too."""
    if not reevaluation.can_play(run):
        return run.evaluation
    if reevaluation.is_asked or reevaluation.sources_differ:
        return reevaluation.play(run)
    with optional_part(f"{run.folder.path} could not be played again.", notes):
        if not run.has_current_evaluation or run.game.source_sha256 != source_digest(run.game.source(None)):
            return reevaluation.play(run)
    return run.evaluation


@dataclass
class GroupReport:
    """The scores and curves are of all its runs, and whatever needs fresh play is of the `shown` one."""

    group: Group
    curves: list[Curves]
    finals: list[Evaluation | None]
    shown: StoredRun
    """The run with the median score."""
    command: str = ""
    about: str = ""
    player: NamedPlayer | None = None
    game: AnyGame | None = None
    greedy: Evaluation | None = None
    sampled: Evaluation | None = None
    random: Evaluation | None = None
    analysis: list[Table] = field(default_factory=list)
    audit: Audit | None = None
    diagnoses: list[Diagnosis] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, group: Group, reevaluation: Reevaluation) -> "GroupReport":
        notes: list[str] = []
        finals = [_final_evaluation(run, reevaluation, notes) for run in group.runs]
        order = sorted(range(len(finals)), key=lambda place: ((each := finals[place]) and each.rank()) or (-2, 0))
        middle = order[len(order) // 2]
        all_curves = [Curves.read(run.folder.path, run.steps) for run in group.runs]
        dossier = cls(group, all_curves, finals, group.runs[middle], notes=notes)
        dossier.greedy = finals[middle]
        if dossier.greedy is not None:
            dossier.sampled = dossier.greedy.sampled
            dossier.random = dossier.greedy.random
            notes += dossier.greedy.notes
        if reevaluation.can_play(dossier.shown):
            with optional_part(f"The game of {group.name} could not be opened.", notes):
                dossier._play(reevaluation)
        else:
            dossier.notes.append(
                f"{group.name} was trained with code of your own, which a checkpoint never runs by itself. For the "
                "audit and the video, name it with --on GAME or --architecture FILE.py:NAME."
            )
        with optional_part(f"There is no command to repeat {group.name}.", notes):
            dossier._write_command(reevaluation)
        with optional_part(f"{group.name} was not diagnosed.", notes):
            dossier._diagnose()
        for run, curves in zip(group.runs, dossier.curves, strict=True):
            if run.evaluation and not run.has_current_evaluation and not reevaluation.can_play(run):
                dossier.notes.append(
                    f"The figures of {group.name} are from playmill 0.1.0, whose intervals could be too narrow."
                )
            if not run.is_finished:
                dossier.notes.append(f"{run.folder.path} is {run.state}.")
            if curves.last_step < run.steps:
                dossier.notes.append(
                    f"The metrics of {run.folder.path} end at {curves.last_step:,} of its {run.steps:,} steps."
                )
        return dossier

    def _play(self, reevaluation: Reevaluation) -> None:
        run, runtime = self.shown, reevaluation.runtime
        _log.info(f"Playing {run.folder.path} and the baselines.")
        named, game = reevaluation.open(run)
        episodes, seed = (
            min(reevaluation.episodes_for(run), reevaluation.episodes or _MAX_EPISODES),
            reevaluation.seed_for(run),
        )
        self.player = named
        self.game = game
        self.about = game.about
        name = self.group.name
        if run.game.source_sha256 not in (None, source_digest(named.source(reevaluation.on))):
            self.notes.append(
                f"The game's source has changed since {name} was trained. The results are of the game as it is now, "
                "and the charts of training are of the game as it was."
            )
        with optional_part(f"Some baselines of {name} are missing.", self.notes):
            if self.sampled is None:
                self.sampled = evaluate_player(game, named.player, episodes, seed, sample=True, runtime=runtime)
            if self.random is None:
                self.random = evaluate_player(game, "random", min(episodes, _MAX_RANDOM), seed, runtime=runtime)
        with optional_part(f"The game's own tables of {name} are missing.", self.notes):
            self.analysis = analyse_player(game, named.player, episodes, seed, runtime)
        with optional_part(f"{name} was not audited.", self.notes):
            self.audit = self._audit(reevaluation, named, game, min(episodes, _MAX_AUDITED))

    def _audit(self, reevaluation: Reevaluation, named: NamedPlayer, game: AnyGame, most_episodes: int) -> Audit:
        config = self.shown.config
        weights = channel_weights(game, {k: v for k, v in config.reward_weights.items() if k in game.rewards})
        cap = audit_cap(game, None, named.player, reevaluation.runtime)
        episodes = audit_episodes(cap, most_episodes)
        recording = Recording(episodes, reevaluation.seed_for(self.shown), cap, weights, reevaluation.runtime)
        return audit_player(named, named.source(reevaluation.on), game, recording, config.gamma)

    def _write_command(self, reevaluation: Reevaluation) -> None:
        """It names no preset, as presets change. The thread count decides how sums round."""
        run, seeds = self.group.runs[0], [run.config.seed for run in self.group.runs]
        source = self.player.source(reevaluation.on) if self.player else None
        config = replace(run.config, threads=run.config.threads or run.threads, track=False)
        training = minimal_settings(config, run.is_python, LayeredSettings, game=self.game)
        if len(seeds) > 1 and seeds == list(range(seeds[0], seeds[-1] + 1)):
            training["seeds"] = len(seeds)
        settings = changed_game_settings(run.game.arguments(), source)
        settings |= {name: str(run.game.copy_of(name, run.folder.path)) for name in run.game.files}
        self.command = as_command(
            run.game.name, training, settings, source.parameters is not None if source else run.is_python
        )
        if run.ranks > 1:
            self.command = f"torchrun --standalone --nproc-per-node {run.ranks} -m {self.command}"

    def _diagnose(self) -> None:
        found: dict[str, Diagnosis] = {}
        hacks = [each.message for each in (self.audit.findings if self.audit else ()) if each.severity == "hack"]
        for run, curves, final in zip(self.group.runs, self.curves, self.finals, strict=True):
            sampled = self.sampled if run is self.shown else final.sampled if final else None
            players = (final, self.random, sampled, self.greedy)
            for each in diagnose(Symptoms(run.config, curves, run.reals, len(run.stages), *players, hacks)):
                first = found.get(each.kind, each)
                found[each.kind] = replace(first, group=self.group.name, seeds=(*first.seeds, run.config.seed))
        self.diagnoses = sorted(found.values(), key=lambda each: each.severity != "warning")
