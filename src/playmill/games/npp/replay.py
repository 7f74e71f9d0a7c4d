"""Playing recorded inputs through the simulator."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from playmill import kit
from playmill.games.npp.clock import level_score
from playmill.games.npp.level import Level
from playmill.games.npp.moves import MOVE_OF_INPUT
from playmill.games.npp.rules import base_game
from playmill.games.npp.state import CAUSE_NAMES
from playmill.games.npp.table_builder import WITHOUT_OBSERVATIONS, build_tables

_OUTCOMES: dict[int, Literal["win", "death"]] = {kit.SUCCESS: "win", kit.FAILURE: "death"}


@dataclass(frozen=True)
class ReplayResult:
    """How an attempt went. The fields are JSON keys of `playmill npp replay`."""

    outcome: Literal["win", "death", "alive"]
    cause: str | None
    """The cause of a death: impact, crush or a kind of entity."""
    final_frame: int
    gold: int
    score: float | None
    """For a win, the seconds left on the clock. A replay goes on when that runs out, so this may be negative."""
    trace: list[list[float]]
    """The ninja's x, y, vx, vy and mode, at the start and after each frame."""


def replay_levels(levels: Sequence[Level], check_bounds: bool = False) -> Iterator[ReplayResult]:
    """Play each level's inputs until they end, the ninja wins or dies, or the suicide button is pressed."""
    env = kit.SingleEnv(base_game(build_tables(levels, WITHOUT_OBSERVATIONS)), ("reset", "step"), check_bounds)
    ninja = env.state.ninja
    traced = ninja[["x", "y", "vx", "vy", "mode"]]  # a view, which follows the state
    for case, level in enumerate(levels):
        env.reset(case=case)
        trace = [list(traced.item())]
        outcome = kit.ONGOING
        for byte in level.inputs_before_suicide:
            if outcome != kit.ONGOING:
                break
            outcome = env.step(MOVE_OF_INPUT[byte])
            trace.append(list(traced.item()))
        yield ReplayResult(
            outcome=_OUTCOMES.get(outcome, "alive"),
            cause=CAUSE_NAMES[ninja.cause] if outcome == kit.FAILURE else None,
            final_frame=len(trace) - 1,
            gold=int(env.state.gold),
            score=round(level_score(len(trace) - 1, int(env.state.gold)), 3) if outcome == kit.SUCCESS else None,
            trace=trace,
        )
