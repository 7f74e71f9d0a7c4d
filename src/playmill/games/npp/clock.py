"""The game's clock and scores. The clock starts at 90 s, and each piece of gold adds 2 s."""

from collections.abc import Iterable

from playmill import kit
from playmill.games.npp.state import NppState
from playmill.games.npp.tables import LevelTables

FRAME_RATE = 60
START_FRAMES = 90 * FRAME_RATE
GOLD_FRAMES = 2 * FRAME_RATE


@kit.rule
def frames_left(state: NppState, tables: LevelTables) -> int:
    """Return the frames on the clock. The ninja dies at the end of the frame in which this reaches 0."""
    return tables.clock + GOLD_FRAMES * state.gold - state.frame


@kit.rule
def level_score(frames: int, gold: int) -> float:
    """Return the score of a win in seconds, which is what the clock shows as the winning frame begins."""
    return (START_FRAMES - frames + 1 + GOLD_FRAMES * gold) / FRAME_RATE


def episode_score(level_scores: Iterable[float]) -> float:
    """Return the score of levels that are won in a row, with the clock carried over from each to the next."""
    start = START_FRAMES / FRAME_RATE
    return start + sum(score - start for score in level_scores)
