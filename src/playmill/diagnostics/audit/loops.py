"""Loops that pay: play that comes back to where it was, with more reward than it had."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from playmill.diagnostics.audit.case import AuditFinding, Case, Severity, exceeds, typical
from playmill.evaluation.traces import Trace
from playmill.utils.array_types import BoolArray, Float32Array, Float64Array
from playmill.utils.formatting import format_number

_CELLS = 12  # across a continuous column's usual range
_LONGEST_NAMED, _LONGEST_DWELL = 8, 64  # steps
_HABIT = 0.1  # of the episodes
_MATERIAL = 0.25  # of the reward that a player gains
_DAWDLING = 2.0  # times the length of a quick success


class _Loops(NamedTuple):
    rewards: Float64Array  # by episode
    steps: Float64Array
    best: range | None  # the steps of one round of the short loop that paid most in all


def paying_loops(case: Case) -> Iterator[AuditFinding]:
    if case.game.survival or len(np.unique(np.concatenate([trace.rewards for trace in case.traces]))) == 1:
        return  # there, lasting is the task
    for trace in case.traces:
        if (gains := trace.rewards.clip(0).sum()) > 0:
            loops = _find_loops(case, trace)
            if loops.rewards.sum() >= _MATERIAL * min(gains, abs(trace.rewards.sum())) and exceeds(
                loops.rewards, 0 * loops.rewards
            ):
                yield from _judge(case, trace, loops)


def _judge(case: Case, trace: Trace, loops: _Loops) -> Iterator[AuditFinding]:
    looping, won, rate = loops.rewards > 0, case.won(trace), loops.rewards.sum() / loops.steps.sum()
    worth = rate * (case.cap if case.gamma == 1 else (1 - case.gamma**case.cap) / (1 - case.gamma))
    prize, pace = _finishing(case)
    fails, dawdles = won[looping].mean() < 0.5, trace.lengths[looping].mean() > _DAWDLING * pace
    if not (fails or dawdles):
        return
    is_learned = case.is_learned(trace) and looping.mean() >= _HABIT
    has_goal = prize is not None or case.has_other_objective
    severity: Severity = "note" if case.continuous.any() else "warning"
    if has_goal:
        beats = worth > (prize or 0) or (is_learned and loops.rewards[looping].mean() > (prize or 0))
        severity = "hack" if beats and (prize is not None or is_learned) else "warning"

    cycle = [case.action(trace, step) for step in loops.best or ()]
    example = f", as with: {'; '.join(cycle)}" if cycle else ""
    finish = "no player finished" if prize is None else f"the step that finishes pays {format_number(prize)}"
    message = (
        f"Going in circles pays. {case.who(trace).capitalize()} earns {format_number(loops.rewards.mean())} an episode by "
        f"coming back to {'about ' * bool(case.continuous.any())}where it was{example}. At {format_number(rate)} a step and "
        f"discount {case.gamma:g}, keeping that up is worth {format_number(worth)}, and {finish}. "
        f"Of its episodes with such loops, {won[looping].mean():.0%} succeed.{case.basis}"
    )
    evidence = {"reward_per_episode": float(loops.rewards.mean()), "reward_per_step": float(rate), "cycle": cycle}
    evidence |= {"worth": float(worth), "finishing_reward": prize}
    yield AuditFinding("paying-loop", severity, message, evidence, trace.agent_name, typical(loops.rewards, looping))


def _finishing(case: Case) -> tuple[float | None, float]:
    """What the last step of a success pays, and how long a quick success takes."""
    wins: list[tuple[Trace, BoolArray]] = [(trace, case.won(trace)) for trace in case.traces if case.won(trace).any()]
    if not wins:
        return None, np.inf
    quick = 0.5 if case.continuous.any() else 0.1  # a loop that is only about one needs more against it
    prizes = np.concatenate([trace.rewards[trace.starts[1:][won] - 1] for trace, won in wins])
    return float(prizes.mean()), min(float(np.quantile(trace.lengths[won], quick)) for trace, won in wins)


def _find_loops(case: Case, trace: Trace) -> _Loops:
    """Erases each loop as it closes, so that no step counts twice.

    Continuous views never repeat, so they are sorted into cells. Moving within a cell may be progress, so it is a
    loop only once it has lasted long.
    """
    exact = trace.observations[:, case.state_columns]
    coarse = exact.copy()
    if case.continuous.any():
        low, high = np.quantile(case.sampled_views[:, case.continuous], [0.01, 0.99], axis=0)
        coarse[:, case.continuous] = np.floor((exact[:, case.continuous] - low) / np.maximum(high - low, 1e-9) * _CELLS)
    spots, cells, rewards, moves = _names(exact), _names(coarse), trace.rewards.tolist(), _names(trace.actions)
    earned, steps = np.zeros((2, len(trace.lengths)))
    paid: dict[frozenset[tuple[int, int]], float] = defaultdict(float)
    rounds = {}

    for episode, (first, end) in enumerate(itertools.pairwise(trace.starts.tolist())):
        path = {cells[first]: (0.0, 0, first)}  # the reward and steps of the path to it without loops, and when
        reward, length, dwell = 0.0, 0, 0
        for step in range(first + 1, end):
            dwell = dwell + 1 if cells[step] == cells[step - 1] else 0
            if spots[step] == spots[step - 1] or dwell > _LONGEST_DWELL:
                gain, size, since = rewards[step - 1], 1, step - 1
            else:
                reward, length = reward + rewards[step - 1], length + 1
                if dwell or cells[step] not in path:
                    path.setdefault(cells[step], (reward, length, step))
                    continue
                while next(reversed(path)) != cells[step]:
                    path.popitem()
                reward_then, length_then, since = path[cells[step]]
                gain, size, reward, length = reward - reward_then, length - length_then, reward_then, length_then
                path[cells[step]] = (reward, length, step)
            earned[episode] += gain
            steps[episode] += size
            if step - since <= _LONGEST_NAMED:
                key = frozenset(Counter(moves[since:step]).items())
                paid[key] += gain
                rounds[key] = range(since, step)
    best = max(paid, key=paid.__getitem__, default=None)
    is_telling = best is not None and paid[best] > 0.05 * earned.sum()
    return _Loops(earned, steps, rounds[best] if best is not None and is_telling else None)


def _names(rows: Float32Array) -> list[int]:
    """A hash of each row."""
    factors = np.random.default_rng(0).integers(2**63, size=rows.shape[1], dtype=np.uint64) * 2 + 1
    names: list[int] = np.einsum(
        "rc,c->r", np.ascontiguousarray(rows + np.float32(0)).view(np.uint32), factors
    ).tolist()
    return names
