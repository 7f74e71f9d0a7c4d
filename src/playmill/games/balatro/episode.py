"""The episode around the rules: its start, rewards and ending."""

import math

from playmill import kit
from playmill.games.balatro import terms as t
from playmill.games.balatro.rules.antes import begin
from playmill.games.balatro.rules.legality import is_legal
from playmill.games.balatro.rules.moves import perform
from playmill.games.balatro.state import Book, Run

REWARDS = {
    "default": {"win": 1.0, "blinds": 0.1, "score": 0.1, "doubling": 0.0, "illegal": -0.01},
    "classic": {"win": 0.0, "blinds": 1.0, "score": 1.0, "doubling": 1.0, "illegal": -5.0},
}
METRICS = ("ante", "blinds", "inexact")


@kit.rule
def reset(run: Run, book: Book) -> None:
    begin(run, book, book.starts[kit.below(run.rng, len(book.starts))])


@kit.rule
def progress(run: Run) -> float:
    """Toward the goal, from 0 to 1."""
    return 0.0 if run.goal == 0 or run.goal == math.inf else min(run.score / run.goal, 1.0)


@kit.rule
def net_blinds(run: Run) -> int:
    """The blinds passed, less three for each ante that the run has gone back."""
    return 3 * (run.ante - 1) + run.stage - run.skips


@kit.rule
def attempt(run: Run, book: Book, verb: int, index: int, option: int, cards: int, reward: kit.Channels) -> kit.Outcome:
    """Make a move and add its rewards. An illegal move changes nothing.

    Going back an ante costs what an ante pays, so that playing its blinds again earns nothing in all.
    """
    if not is_legal(run, book, verb, index, option, cards):
        reward.illegal += 1
        return kit.ONGOING
    before, blinds_before, stage, had_won = progress(run), net_blinds(run), run.stage, run.has_won
    perform(run, book, verb, index, option, cards)
    is_win = run.has_won and not had_won
    passed = net_blinds(run) - blinds_before
    reward.win += is_win
    if book.is_classic_reward:
        score = 10 * (math.log2(1 + progress(run)) - math.log2(1 + before)) if verb == t.PLAY_HAND else 0.0
        blinds = passed * (10 + 5 * stage)
        if passed < 0:  # a passed blind has paid 10 for its score, and 15 on average for itself
            score = 10.0 * passed
            blinds = 15 * passed
        run.earned += score + blinds
        reward.score, reward.blinds = reward.score + score, reward.blinds + blinds
        reward.doubling += run.earned * is_win
    else:
        reward.blinds += passed
        reward.score += progress(run) * (run.phase == t.GAME_OVER)
    if run.phase == t.GAME_OVER or (run.has_won and not book.is_endless):
        return kit.SUCCESS if run.has_won else kit.FAILURE
    return kit.ONGOING


@kit.rule
def measure(run: Run, book: Book, out: kit.Channels) -> None:
    out.ante, out.blinds, out.inexact = run.ante, net_blinds(run), run.is_inexact
