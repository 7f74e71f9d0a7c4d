"""Playing given levels outside training: replaying inputs, and searching for some that win."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from playmill import kit
from playmill.games.npp import observation, rules
from playmill.games.npp.building import build_tables
from playmill.games.npp.level import NAMES, SUICIDE, Level
from playmill.games.npp.world import CRUSH, IMPACT, Levels, Run
from playmill.kit import SingleEnv
from playmill.search.go_explore import Searcher, Solution

CAUSES = dict(enumerate(NAMES)) | {IMPACT: "impact", CRUSH: "crush"}

_HOLDS = (4, 3, 6, 2)  # frames an action, in successive tries
_FIRST_TRY_STEPS = 400_000
_SHORTENING_STEPS = 400_000


def bare_game(tables: Levels, **more: Any) -> kit.Game:
    parts: dict[str, Any] = {"observation": observation.fields(0), "observe": observation.observe}
    parts["potential"] = rules.potential
    return kit.Game(
        state=Run,
        tables=tables,
        action={"move": kit.Choice(rules.MOVES)},
        rewards={"finish": 1.0},
        metrics=["frames", "death", "gold"],
        lower_is_better=["frames", "death"],
        higher_is_better=["gold"],
        perfect_information=True,
        reset=rules.reset,
        step=rules.step,
        legal=rules.legal,
        measure=rules.measure,
        cell=rules.cell,
        cases=len(tables.maps),
        **parts | more,
    )


@dataclass(frozen=True)
class Attempt:
    outcome: Literal["win", "death", "alive"]
    cause: str | None
    """Of a death: impact, crush or a kind of entity."""
    final_frame: int
    gold: int
    trace: list[list[float]]
    """x, y, vx, vy and the ninja's state: at the start, and after each frame."""


def replay_levels(levels: Sequence[Level], check_bounds: bool = False) -> Iterator[Attempt]:
    """Play each level's inputs, up to a win, a death or the suicide button."""
    solo = SingleEnv(bare_game(build_tables(levels)), ("reset", "step"), check_bounds)
    ninja = solo.state.ninja
    row = ninja[["x", "y", "vx", "vy", "mode"]]
    for case, level in enumerate(levels):
        solo.reset(case=case)
        trace, ending = [list(row.item())], kit.ONGOING
        for byte in level.inputs or b"":
            if ending != kit.ONGOING or byte & SUICIDE:
                break
            ending = solo.step(rules.MOVE_OF[byte])
            trace.append(list(row.item()))
        outcome: Any = {kit.SUCCESS: "win", kit.FAILURE: "death"}.get(ending, "alive")
        cause = CAUSES[ninja.cause] if outcome == "death" else None
        yield Attempt(outcome, cause, len(trace) - 1, int(solo.state.gold), trace)


def inputs_of(solution: Solution) -> bytes:
    return bytes(rules.INPUTS[move] for move in solution.actions[:, 0].repeat(solution.hold)[: solution.length])


def solve_levels(levels: Sequence[Level], seconds: float, seed: int = 0) -> Iterator[tuple[bytes | None, float]]:
    """For each, the inputs that win or None, and the seconds taken. Shortening takes at most half of what is left."""
    searcher = Searcher(bare_game(tables := build_tables(levels)))
    for case in range(len(levels)):
        searcher.solo.reset(case=case)
        found, started, tries = None, time.monotonic(), 0
        while not found and tables.maps[case].legs and (left := started + seconds - time.monotonic()) > 0:
            searcher.solo.buffers.frame_skip, tries = _HOLDS[tries % len(_HOLDS)], tries + 1
            found = searcher.find(seed * 1000 + tries, steps=_FIRST_TRY_STEPS * tries, seconds=left)
        if found:
            left = started + seconds - time.monotonic()
            found = searcher.find(seed, steps=_SHORTENING_STEPS, seconds=left / 2, rival=found)
        yield inputs_of(found) if found else None, time.monotonic() - started
