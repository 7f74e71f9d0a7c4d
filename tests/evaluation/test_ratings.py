"""Ratings and matches."""

import itertools
import json

import numpy as np
import pytest

import playmill
from playmill import InputError
from playmill.cli.main import main
from playmill.evaluation.ratings import PairResult, find_cycles, fit_ratings
from support.seats import hands, nim, paper, rock, scissors

ALL_PAIRS = list(itertools.combinations(range(4), 2))
LADDER = [(new, old) for new in range(1, 8) for old in {0, new - 1, max(new - 2, 0)}]


def simulate(rng, difference, seeds, draws, luck):
    """Return the margins of paired games. `luck` is the share of the seeds that the first seat wins whoever has it."""
    score = 1 / (1 + 10 ** (-difference / 400))
    spare = 2 * min(score, 1 - score)
    is_decided = rng.random((seeds, 1)) < luck * spare
    rest = (score - luck * spare / 2) / (1 - luck * spare)
    draw = draws * 2 * min(rest, 1 - rest)
    margins = rng.choice([2.0, 0.0, -2.0], (seeds, 2), p=np.maximum([rest - draw / 2, draw, 1 - rest - draw / 2], 0))
    return np.where(is_decided, [2.0, -2.0], margins)


@pytest.mark.parametrize(
    ("ratings", "pairs", "seeds", "draws", "luck"),
    [
        ([0, 50, 100, 300], ALL_PAIRS, 200, 0.0, 0.0),
        ([0, 50, 100, 300], ALL_PAIRS, 10, 0.0, 0.0),
        ([0, -100, 20, 200], ALL_PAIRS, 50, 0.8, 0.0),
        ([0, 100, 200, 300], ALL_PAIRS, 50, 0.2, 0.7),
        ([0, 500, 700, 800], ALL_PAIRS, 200, 0.1, 0.2),
        ([0, 400], [(1, 0)], 30, 0.0, 0.0),
        ([0, 300, 550, 750, 900, 1000, 1050, 1070], LADDER, 16, 0.1, 0.3),
        ([0, 300, 550, 750, 900, 1000, 1050, 1070], LADDER, 200, 0.1, 0.3),
    ],
)
def test_rating_intervals_cover_the_true_ratings(ratings, pairs, seeds, draws, luck):
    rng = np.random.default_rng(0)
    covered = []
    for _ in range(400):
        results = {(a, b): PairResult.of(simulate(rng, ratings[a] - ratings[b], seeds, draws, luck)) for a, b in pairs}
        fitted = fit_ratings(results, anchor=0)
        covered += [fitted[player].low <= rating <= fitted[player].high for player, rating in enumerate(ratings)][1:]
    assert np.mean(covered) >= 0.93
    assert np.mean(covered) <= 0.985 or seeds < 200  # nor are they far too wide


def test_a_score_of_three_in_four_is_191_points():
    margins = np.tile([[2.0, 2.0], [2.0, -2.0]], (5000, 1))
    assert fit_ratings({("a", "b"): PairResult.of(margins)}, "b")["a"].mean == pytest.approx(190.85, abs=0.1)


def test_in_a_game_for_stakes_the_rating_follows_the_winnings_and_not_the_wins():
    margins = np.tile([[-1.0, -1.0], [-1.0, 9.0]], (500, 1))
    assert fit_ratings({("a", "b"): PairResult.of(margins)}, "b")["a"].low > 0


def test_cycles_of_any_length_are_found_once():
    assert find_cycles([(1, 2), (2, 3), (1, 3)]) == []
    assert find_cycles([(1, 2), (2, 3), (3, 4), (4, 1), (1, 5)]) == [(1, 2, 3, 4)]


def test_a_match_reports_a_cycle():
    result = playmill.match(rock, paper, scissors, on=hands(), games=80, opening_moves=0)
    assert result.cycles == [("paper", "rock", "scissors")]
    assert [(pair.wins, pair.losses, pair.margin.mean) for pair in result.pairs] == [
        (0, 80, -6),
        (80, 0, 12),
        (0, 80, -6),
    ]


def test_equal_players_get_exactly_half_as_the_seats_are_swapped_on_the_same_seeds():
    result = playmill.match("scripted", "scripted", on=nim(), games=100)
    (pair,) = result.pairs
    assert (pair.second, pair.wins, pair.losses, pair.winner) == ("scripted (2)", 50, 50, None)
    assert result.opening_moves == 0  # the number of stones varies


def test_a_function_plays_and_is_trained_against_where_games_differ_in_length(tmp_path):
    def perfect(observation):
        return max(int(observation["stones"][0]) % 4, 1) - 1

    (by_function,) = playmill.match(perfect, "random", on=nim(), games=200).pairs
    (by_script,) = playmill.match("scripted", "random", on=nim(), games=200).pairs
    assert by_function.wins == pytest.approx(by_script.wins, abs=15)
    assert by_function.wins > 150
    result = playmill.train(nim(), opponent=perfect, out=tmp_path, total_timesteps=2000, simulations=0, quiet=True)
    assert result.evaluation.episode_return.mean < 0.2  # perfect play itself gets 0


def test_with_three_seats_each_player_is_once_alone_and_once_among_its_own():
    result = playmill.match("scripted", "random", on=nim(players=3), games=600)
    assert result.games == 600
    assert result.pairs[0].winner == "scripted"
    assert result.against_random == []


def test_deterministic_players_get_varied_openings(capsys):
    assert main(["match", "connect4@scripted", "scripted", "--games", "100", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["opening_moves"] > 0
    assert min(result["pairs"][0][name] for name in ("wins", "draws", "losses")) > 0
    for player in result["players"]:
        assert 0 < player["rating"]["low"] < player["rating"]["mean"] < player["rating"]["high"]


def test_a_perfect_score_is_only_a_lower_limit():
    result = playmill.match("connect4@random+search", "random", games=6, search_steps=300)
    assert [player.is_lower_limit for player in result.players] == [True, False]


@pytest.mark.parametrize(
    ("players", "message"),
    [
        (["connect4@random"], "from 2 to 100 players"),
        (["cartpole@random", "cartpole@scripted"], "whose players are opponents"),
        (["random", "scripted"], "does not say which game"),
        (["poker@random+search", "random"], "perfect_information"),
    ],
)
def test_a_match_that_cannot_be_played_is_refused(players, message):
    with pytest.raises(InputError, match=message):
        playmill.match(*players)


def test_an_evaluation_plays_each_seat_equally_and_depends_on_no_batch_size():
    def evaluate(**options):
        return playmill.evaluate("support.seats:nim@scripted", episodes=101, **options)

    evaluation = evaluate()
    assert (evaluation.episodes, evaluation.opponent) == (102, "random play")
    assert evaluate(num_envs=5, threads=2) == evaluation
    assert evaluate(opponent="scripted").success.mean == 0.5
