"""Everything that a report shows of one group of runs."""

import logging
from dataclasses import dataclass, field, replace

from playmill.envs.opening import AnyGame, channel_weights
from playmill.errors import InputError
from playmill.judge.analysis import analyse_player
from playmill.judge.evaluation import Evaluation, evaluate_beside_baselines, evaluate_player
from playmill.judge.traces import Recording
from playmill.kit.analysis import Table
from playmill.lab.audit.auditing import FEWEST_EPISODES, Audit, audit_cap, audit_player
from playmill.lab.collection import Group, StoredRun
from playmill.lab.report.curves import Curves
from playmill.lab.report.diagnosis import Diagnosis, Symptoms, diagnose
from playmill.lab.retrial import Retrial
from playmill.runs.players import NamedPlayer
from playmill.train.layering import Layers
from playmill.train.repeating import as_command, departures, game_departures

_MOST_EPISODES, _MOST_RANDOM, _MOST_AUDITED = 2000, 200, 128

_log = logging.getLogger("playmill")


@dataclass
class Dossier:
    """The scores and curves are of all its runs, and whatever needs fresh play is of the `shown` one."""

    group: Group
    curves: list[Curves]
    finals: list[Evaluation | None]
    shown: StoredRun
    """The run with the median score."""
    command: str = ""
    about: str = ""
    player: NamedPlayer | None = None
    greedy: Evaluation | None = None
    sampled: Evaluation | None = None
    random: Evaluation | None = None
    analysis: list[Table] = field(default_factory=list)
    audit: Audit | None = None
    diagnoses: list[Diagnosis] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, group: Group, retrial: Retrial) -> "Dossier":
        finals = [retrial.evaluate(run) if retrial.can_play(run) else run.evaluation for run in group.runs]
        order = sorted(range(len(finals)), key=lambda place: ((each := finals[place]) and each.rank()) or (-2, 0))
        middle = order[len(order) // 2]
        dossier = cls(group, list(map(Curves.of, group.runs)), finals, group.runs[middle], greedy=finals[middle])
        if retrial.can_play(dossier.shown):
            dossier._play(retrial)
        else:
            dossier.notes.append(
                f"{group.name} was trained with code of your own, which a checkpoint never runs by itself. For the "
                "baselines, the audit and the video, name it with --on GAME or --architecture FILE.py:NAME."
            )
        dossier._write_command(retrial)
        dossier._diagnose()
        for run, curves in zip(group.runs, dossier.curves, strict=True):
            if not run.is_finished:
                dossier.notes.append(f"{run.folder.path} is {run.state}.")
            if curves.last_step < run.steps:
                dossier.notes.append(
                    f"The metrics of {run.folder.path} end at {curves.last_step:,} of its {run.steps:,} steps."
                )
        return dossier

    def _play(self, retrial: Retrial) -> None:
        run, runtime = self.shown, retrial.runtime
        _log.info(f"Playing {run.folder.path} and the baselines.")
        named, game = retrial.open(run)
        episodes, seed = min(retrial.episodes_for(run), retrial.episodes or _MOST_EPISODES), retrial.seed_for(run)
        self.player, self.about = named, game.about
        if not (self.greedy and self.greedy is run.evaluation):
            self.greedy = evaluate_beside_baselines(game, named.player, episodes, seed, runtime=runtime)
        self.sampled = evaluate_player(game, named.player, episodes, seed, sample=True, runtime=runtime)
        self.random = evaluate_player(game, "random", min(episodes, _MOST_RANDOM), seed, runtime=runtime)
        self.analysis = analyse_player(game, named.player, episodes, seed, runtime)
        try:
            self.audit = self._audit(retrial, named, game, max(min(episodes, _MOST_AUDITED), FEWEST_EPISODES))
        except InputError as error:
            self.notes.append(f"{self.group.name} was not audited. {error}")

    def _audit(self, retrial: Retrial, named: NamedPlayer, game: AnyGame, episodes: int) -> Audit:
        config = self.shown.config
        weights = channel_weights(game, {k: v for k, v in config.reward_weights.items() if k in game.rewards})
        recording = Recording(episodes, retrial.seed_for(self.shown), audit_cap(game, None), weights, retrial.runtime)
        return audit_player(named, named.source(retrial.on), game, recording, config.gamma)

    def _write_command(self, retrial: Retrial) -> None:
        """It names no preset, as presets change. The thread count decides how sums round."""
        run, seeds = self.group.runs[0], [run.config.seed for run in self.group.runs]
        source = self.player.source(retrial.on) if self.player else None
        training = departures(
            replace(run.config, threads=run.config.threads or run.threads, track=False), run.is_python, Layers
        )
        if len(seeds) > 1 and seeds == list(range(seeds[0], seeds[-1] + 1)):
            training["seeds"] = len(seeds)
        settings = game_departures(run.game.arguments(), source)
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
            sampled = self.sampled if run is self.shown else None
            players = (final, self.random, sampled, self.greedy)
            for each in diagnose(Symptoms(run.config, curves, run.reals, len(run.stages), *players, hacks)):
                first = found.get(each.kind, each)
                found[each.kind] = replace(first, group=self.group.name, seeds=(*first.seeds, run.config.seed))
        self.diagnoses = sorted(found.values(), key=lambda each: each.severity != "warning")
