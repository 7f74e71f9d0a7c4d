"""A run as an episode: its start, rewards, metrics and ending, which all layouts share."""

import math

from playmill import kit
from playmill.games.balatro import constants as c
from playmill.games.balatro.rules.legality import is_legal
from playmill.games.balatro.rules.moves import make_move
from playmill.games.balatro.rules.new_run import begin_run
from playmill.games.balatro.state import Run
from playmill.games.balatro.tables import RunTables

# The weight of each reward channel, for each value of the `reward` setting.
REWARDS = {
    "default": {"win": 1.0, "blinds": 0.1, "score": 0.1, "doubling": 0.0, "illegal": -0.01},
    "classic": {"win": 0.0, "blinds": 1.0, "score": 1.0, "doubling": 1.0, "illegal": -5.0},
}
METRICS = ("ante", "blinds", "inexact")


@kit.rule
def reset(run: Run, tables: RunTables) -> None:
    """Begin a run from a randomly chosen entry of `tables.starts`."""
    begin_run(run, tables, tables.starts[kit.below(run.rng, len(tables.starts))])


@kit.rule
def progress(run: Run) -> float:
    """Return the round's score as a share of its goal, from 0 to 1."""
    return 0.0 if run.goal == 0 or run.goal == math.inf else min(run.score / run.goal, 1.0)


@kit.rule
def net_blinds(run: Run) -> int:
    """Return the number of blinds passed, less three for each ante that the run has gone back."""
    return 3 * (run.ante - 1) + run.stage - run.skips


@kit.rule
def attempt(
    run: Run, tables: RunTables, verb: int, index: int, option: int, cards: int, reward: kit.Channels
) -> kit.Outcome:
    """Make a move and add its rewards. An illegal move changes nothing.

    Going back an ante, with Hieroglyph or Petroglyph, takes back an ante's rewards, so replaying it has no net gain.
    """
    if not is_legal(run, tables, verb, index, option, cards):
        reward.illegal += 1
        return kit.ONGOING
    progress_before = progress(run)
    blinds_before = net_blinds(run)
    stage = run.stage
    had_won = run.has_won
    make_move(run, tables, verb, index, option, cards)

    passed = net_blinds(run) - blinds_before
    if tables.is_classic_reward:
        score = 0.0
        if verb == c.PLAY_HAND:
            score = 10 * (math.log2(1 + progress(run)) - math.log2(1 + progress_before))
        blinds = passed * (10 + 5 * stage)
        if passed < 0:  # a passed blind has paid 10 for its score, and 15 on average for itself
            score = 10.0 * passed
            blinds = 15 * passed
        run.earned += score + blinds
        reward.score += score
        reward.blinds += blinds
    else:
        reward.blinds += passed
        if run.phase == c.GAME_OVER:
            reward.score += progress(run)
    if run.has_won and not had_won:
        reward.win += 1
        reward.doubling += run.earned

    if run.phase == c.GAME_OVER or (run.has_won and not tables.is_endless):
        return kit.SUCCESS if run.has_won else kit.FAILURE
    return kit.ONGOING


@kit.rule
def measure(run: Run, tables: RunTables, out: kit.Channels) -> None:
    """Write the metrics of a finished episode."""
    out.ante = run.ante
    out.blinds = net_blinds(run)
    out.inexact = run.is_inexact
