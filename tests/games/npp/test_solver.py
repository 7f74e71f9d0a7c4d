"""The search for inputs that win, for each goal."""

import pytest

from playmill.games.npp import kinds
from playmill.games.npp.files import read_levels
from playmill.games.npp.solver import solve_level
from support.npp import at, level_of, play

pytestmark = pytest.mark.slow

ENOUGH = 60  # seconds; each search here ends by itself long before


@pytest.mark.parametrize("uses_policy", [True, False])
def test_real_levels_are_won(oracles, uses_policy):
    for level in read_levels(oracles / "npp" / "files" / "intro.pack")[:2]:
        solution, _ = solve_level(level, ENOUGH, uses_policy=uses_policy)
        assert play(level, solution.inputs).outcome == "win"


def test_each_goal_takes_the_gold_that_serves_it():
    """Three pieces lie just behind the ninja, and one lies farther away than its two seconds are worth."""
    level = level_of("$" + "." * 30 + "$$$.n.se")
    results = {goal: solve_level(level, ENOUGH, goal)[0].result for goal in ("speed", "score", "all-gold")}
    assert {goal: result.gold for goal, result in results.items()} == {"speed": 0, "score": 3, "all-gold": 4}
    assert results["score"].score > results["speed"].score > results["all-gold"].score
    assert results["speed"].final_frame < 60


def test_all_gold_finds_a_piece_behind_a_locked_door():
    level = level_of("$....n...se", (kinds.LOCKED_DOOR, *at(2, 0, 2)), (kinds.LOCKED_SWITCH, *at(7, 0)))
    assert solve_level(level, ENOUGH, "all-gold")[0].result.gold == 1


def test_all_gold_does_not_settle_for_less():
    level = level_of("$#$nse")
    assert solve_level(level, 0.3, "all-gold")[0] is None
    assert solve_level(level, ENOUGH, "score")[0].result.gold == 1


def test_a_level_without_an_exit_is_not_solved():
    assert solve_level(level_of("n$s"), ENOUGH, "score")[0] is None
