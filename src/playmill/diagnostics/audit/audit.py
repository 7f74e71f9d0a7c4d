"""Plays a policy and the baselines, runs every test, and keeps the worst finding of each kind."""

import contextlib
import dataclasses
import logging
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from playmill.agents.agent import Agent
from playmill.agents.baselines import OptimalAgent, RandomAgent, ScriptedAgent
from playmill.agents.policy_agent import PolicyAgent
from playmill.diagnostics.audit.case import POLICY, SAMPLING, SEVERITIES, AuditFinding, Case
from playmill.diagnostics.audit.earnings import drifting, drowning_channel, lucky_episodes, paying_failures
from playmill.diagnostics.audit.habits import spamming, unused_actions
from playmill.diagnostics.audit.loops import paying_loops
from playmill.diagnostics.audit.setups import unused_setups
from playmill.envs.runtime import Runtime, check_memory
from playmill.envs.sources import GameSource
from playmill.envs.spec import EnvSpec
from playmill.errors import InputError, quote, suggest
from playmill.evaluation.drift import DriftDetector
from playmill.evaluation.evaluate import find_optimum
from playmill.evaluation.result import describe_basis
from playmill.evaluation.statistics import Estimate
from playmill.evaluation.step_cap import steps_needed
from playmill.evaluation.traces import Trace, TraceRecorder, bytes_per_step
from playmill.runs.checkpoint import read_checkpoint
from playmill.runs.folder import locate
from playmill.runs.policy_source import PolicySource
from playmill.training.trainer_state import stored_stage
from playmill.utils.formatting import plural

MIN_EPISODES = 20

_USUAL_EPISODES = 256
_DEFAULT_CAP, _MAX_DEFAULT_CAP = 2000, 5000  # steps: for a game with no limit of its own, and for one with
_TESTS = (paying_failures, paying_loops, spamming, unused_setups, unused_actions, drowning_channel, lucky_episodes)

_log = logging.getLogger("playmill")


class Score(NamedTuple):
    reward: Estimate  # with the weights of training, and without shaping or curiosity
    objective: Estimate
    success: Estimate | None
    length: Estimate


class Step(NamedTuple):
    action: str
    reward: float
    channels: dict[str, float]  # weighted


@dataclass(frozen=True)
class Audit:
    findings: list[AuditFinding]
    """The worst first."""
    players: dict[str, Score]
    """The audited one, a trained policy again as it samples, and the baselines."""
    episodes: int
    gamma: float
    stage: str | None
    """The stage that was played, if training has not got past it to the last."""
    unchecked: list[str]
    """What could not be looked for, and why."""
    basis: str
    """What the audited player's figures rest on, as in "256 episodes on 4 training levels"."""
    notes: tuple[str, ...]
    """What the game says that a reader of its results must know."""
    _case: Case = field(repr=False)

    @property
    def found_hack(self) -> bool:
        return any(finding.severity == "hack" for finding in self.findings)

    def replay(self, player: str, episode: int) -> list[Step]:
        """One episode, as a finding names it."""
        if player not in self.players:
            raise InputError(f"No player {quote(player)} took part. {suggest(player, self.players)}")
        case = self._case
        trace = case.traces[list(self.players).index(player)]
        played = (trace.plan.numbers + 1).tolist()
        if episode not in played:
            raise InputError(
                f"The audit played {self.episodes:,} episodes, with numbers from {played[0]} to {played[-1]}, and "
                f"there is no episode {episode} among them."
            )
        place = played.index(episode)
        return [
            Step(case.action(trace, step), float(trace.rewards[step]), dict(zip(case.game.rewards, paid, strict=True)))
            for step, paid in enumerate(trace.channel_rewards[trace.steps_of(place)].tolist(), trace.starts[place])
        ]

    def to_json(self) -> dict[str, Any]:
        return {
            "findings": [finding.to_json() for finding in self.findings],
            "players": {
                player: {name: estimate and estimate.to_json() for name, estimate in score._asdict().items()}
                for player, score in self.players.items()
            },
            "episodes": self.episodes,
            "basis": self.basis,
            "notes": list(self.notes),
            "gamma": self.gamma,
            "stage": self.stage,
            "unchecked": self.unchecked,
        }


def audit_cap(game: EnvSpec, asked: int | None, agent: Agent, runtime: Runtime) -> int:
    """Every step is kept in memory, so the cap is lower than evaluation's, unless episodes are seen to need more."""
    cap = asked
    if cap is None:
        cap = min(game.max_steps or _DEFAULT_CAP, _MAX_DEFAULT_CAP)
        if cap != game.max_steps:
            cap = max(cap, steps_needed(game, agent, runtime))
    return min(cap, game.max_steps or cap)


def audit_episodes(cap: int, most: int = _USUAL_EPISODES) -> int:
    """Fewer than `most` where episodes may be very long."""
    return max(min(most, most * _MAX_DEFAULT_CAP // cap), MIN_EPISODES)


def audit_player(
    named: PolicySource, source: GameSource, game: EnvSpec, recorder: TraceRecorder, gamma: float
) -> Audit:
    agent = named.agent()
    audited = {agent.name: agent} if agent.model is None else {POLICY: agent, SAMPLING: agent.stochastic()}
    players = {**audited, **_baselines(named, source, game)}
    stage = stored_stage(named.checkpoint) if named.checkpoint else None
    if stage is not None and 0 <= stage < len(game.stages) - 1:
        recorder = dataclasses.replace(recorder, stage=stage)
    steps = recorder.episodes * recorder.cap * (len(players) + 2)
    check_memory(steps * bytes_per_step(game), "Lower episodes or max-steps.")
    _log.info(f"Playing {recorder.episodes:,} episodes with each of: {', '.join(players)}.")
    traces = [recorder.record(game, player, name) for name, player in players.items()]
    case = Case(game, traces, gamma, recorder.cap)

    found = [finding for test in _TESTS for finding in test(case)]
    history = _history(named, game)
    if history and (drift := history.find()):
        found.append(drifting(case, drift))
    worst: dict[str, AuditFinding] = {}
    for finding in sorted(found, key=lambda each: -SEVERITIES.index(each.severity)):
        number = int(case.policy.plan.numbers[finding.episode - 1]) + 1  # from its place among those played
        worst.setdefault(finding.kind, dataclasses.replace(finding, episode=number))
    scores = {trace.agent_name: _score(case, trace) for trace in traces}
    played = None if recorder.stage is None else game.stages[recorder.stage].name
    on_training_levels = named.checkpoint is not None and game.evaluates_training_cases
    basis = describe_basis(
        recorder.episodes, case.policy.plan.levels, on_training_levels, case.policy.estimator.all_same
    )
    return Audit(
        findings=list(worst.values()),
        players=scores,
        episodes=recorder.episodes,
        gamma=gamma,
        stage=played,
        unchecked=_unchecked(case, history),
        basis=basis,
        notes=tuple(game.notes),
        _case=case,
    )


def _baselines(named: PolicySource, source: GameSource, game: EnvSpec) -> Mapping[str, Agent]:
    players: dict[str, Agent] = {"random": RandomAgent()}
    if game.has_scripted_agent:
        players["scripted"] = ScriptedAgent()
    if find_optimum(game) is not None:
        players["optimal"] = OptimalAgent()
    if (shipped := source.trained) and shipped != named.path:
        with contextlib.suppress(InputError):  # the shipped weights are for the default settings
            (model := read_checkpoint(shipped).model).check_fits(game)
            players["trained"] = PolicyAgent(model)
    return players


def _history(named: PolicySource, game: EnvSpec) -> DriftDetector | None:
    if named.checkpoint is None or named.path is None:
        return None
    watch, steps = DriftDetector(game), named.checkpoint.training.get("steps")
    watch.add_stored(locate(named.path)[0].path, steps if isinstance(steps, int) else 0)
    return watch if watch.has_enough_data else None


def _score(case: Case, trace: Trace) -> Score:
    estimator = trace.estimator
    return Score(
        reward=estimator.mean_or_rate(trace.returns),
        objective=estimator.mean_or_rate(case.objective(trace)),
        success=estimator.rate(case.won(trace).astype(np.float64)) if case.is_rated else None,
        length=estimator.mean(trace.results.lengths),
    )


def _unchecked(case: Case, history: DriftDetector | None) -> list[str]:
    capped = plural(int(case.policy.capped.sum()), "episode")
    reasons = {
        f"the end of {capped} of the audited player: --max-steps is {case.cap:,}": case.policy.capped.any(),
        "the course of training: there are too few rounds with an objective on record": history is None,
        "whether failures pay: no player succeeded often enough to compare": case.winner is None and case.is_rated,
        "whether failures pay: the env reports no is_success": case.winner is None and not case.is_rated,
        "the balance of channels: the game has only one": len(case.game.rewards) == 1,
        "set-ups: the action has too many options": not case.policy.masks.shape[1],
    }
    return [reason for reason, holds in reasons.items() if holds]
