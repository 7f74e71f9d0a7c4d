"""Tree search, in games whose values are known."""

import dataclasses

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import playmill
from playmill import InputError
from playmill.algorithms.alphazero import search_returns
from playmill.kit.game import CUTOFF, GAME_OVER, ONGOING
from playmill.search import tree
from playmill.search.tree import TreeSearch, TreeSettings, halving_visits
from support import started
from support.seats import hands, nim


def search(game, stones, settings, threads=1, seat=0):
    roots = started(game, len(stones))
    roots.set_states(np.array([(count, seat, (7,)) for count in stones], roots.spec.state_dtype))
    rows = np.arange(len(stones))
    return TreeSearch(roots, None, settings, threads).search(rows, rows.astype(np.uint64))


@pytest.mark.parametrize("explores", [False, True])
@pytest.mark.parametrize("seat", [0, 1])
def test_it_finds_the_winning_move_and_knows_who_wins(explores, seat):
    stones = np.arange(1, 10)
    results = search(nim(), stones, TreeSettings(2000, explores=explores), seat=seat)
    is_won = stones % 4 > 0
    assert np.array_equal(results.actions[is_won] + 1, stones[is_won] % 4)
    np.testing.assert_allclose(results.values, np.where(is_won, 1, -1), atol=0.25)
    assert not results.probs[0, 1:].any()  # they are not legal


def test_it_knows_that_a_seat_may_move_twice():
    results = search(nim(extra_turns=True), [4], TreeSettings(100))
    assert results.actions.tolist() == [2]


@pytest.mark.parametrize(("luck", "action"), [(0.3, 1), (0.9, 1), (0.3, 0)])
def test_it_averages_over_luck_and_cannot_foresee_it(luck, action):
    stones = 2 if action else 1
    results = search(nim(luck=luck), [stones] * 50, TreeSettings(400, explores=True))
    assert (results.actions == action).all()
    assert results.q_values[:, 0].mean() == pytest.approx(2 * luck - 1, abs=0.04)
    assert results.q_values[:, 0].std() < 0.1


@pytest.mark.parametrize("settings", [TreeSettings(300), TreeSettings(9, explores=True)])
def test_a_result_depends_on_neither_the_batch_nor_the_threads(settings, monkeypatch):
    stones = np.arange(80) % 15 + 1
    together = search(nim(luck=0.4), stones, settings, threads=3)
    monkeypatch.setattr(tree, "_MAX_ROWS", 28)
    np.testing.assert_equal(search(nim(luck=0.4), stones, settings), together)


def test_values_are_in_the_games_units_whatever_their_scale():
    small = search(nim(), [6, 8], TreeSettings(200))
    large = search(nim(), [6, 8], TreeSettings(200, reward_weights={"score": 64.0}))
    assert np.array_equal(small.visits, large.visits)
    assert np.array_equal(64 * small.q_values, large.q_values)


@given(st.integers(1, 16), st.integers(1, 200))
def test_sequential_halving_always_names_visits_that_some_move_has(num_moves, simulations):
    visits = [0] * num_moves
    for wanted in halving_visits(simulations)[num_moves]:
        visits[visits.index(wanted)] += 1
    assert sum(visits) == simulations
    assert min(visits) >= min(simulations // num_moves, 1)


@pytest.mark.parametrize(
    ("game", "message"),
    [
        (hands(), "players who take turns"),
        (dataclasses.replace(nim(), perfect_information=False), "perfect_information=True"),
        (nim(players=3), "two opponents"),
        (nim(wage=1), "zero-sum"),
    ],
)
def test_a_game_that_it_would_get_wrong_is_refused(game, message):
    with pytest.raises(InputError, match=message):
        TreeSearch(started(game), None, TreeSettings(10), 1)


def test_search_makes_random_play_strong():
    options = {"game_settings": {"stones": 7}, "episodes": 100, "opponent": "scripted"}
    searched = playmill.evaluate("support.seats:nim@random", search=True, search_steps=500, **options)
    assert searched.episode_return.mean == 0  # with perfect play, each seed is won from exactly one seat
    assert playmill.evaluate("support.seats:nim@random", **options).episode_return.high < 0


def test_the_returns_for_learning_from_search():
    returns = search_returns(
        rewards=np.array([[0, 1, 0, 0], [1, 0, 0, 0], [0, 0, 4, 2]], np.float32),
        values=np.array([[2, 2, 2, 2], [4, 4, 4, 4], [8, 8, 8, 8]], np.float32),
        outcomes=np.array([[ONGOING] * 4, [GAME_OVER, ONGOING, CUTOFF, ONGOING], [ONGOING] * 3 + [GAME_OVER]]),
        is_random=np.array([[False] * 3 + [True], [False] * 4, [False] * 4]),
        gamma=0.5,
        decay=0.5,
    )
    assert returns.tolist() == [[1.625, 2.5, 2, 2], [2.5, 4, 4, 3.25], [8, 8, 8, 5]]
