"""Go-Explore, in games that it knows nothing of."""

import pytest

from playmill import GoExplore, kit
from playmill.search import go_explore
from support import build, probe, started
from support.locks import DEPTH, lock

EPISODE_SEED = 3
BUDGET = 50_000


def search_in(game):
    search = GoExplore(game, BUDGET)
    search.reset(EPISODE_SEED)
    return search


def outcome_of(game, trajectory):
    """Play a trajectory in a vector env, and return how its last step ends."""
    envs = started(game, 1)
    envs.reset([EPISODE_SEED])
    for action in trajectory.actions:
        envs.step(action)
    return envs.outcomes[0]


def test_it_opens_a_lock_that_random_play_never_would_and_then_takes_no_detour():
    game = lock()
    search = search_in(game)
    first = search.find(steps=BUDGET)
    shortest = search.shorten(first, seed=1, steps=BUDGET)
    assert first.length > shortest.length == DEPTH
    assert outcome_of(game, first) == outcome_of(game, shortest) == kit.SUCCESS
    assert search.find(steps=BUDGET).actions.tolist() == first.actions.tolist()


@pytest.mark.parametrize(
    "make_game",
    [lambda: build("asteroids", phase=1), lambda: probe("verbs"), lambda: build("poe2")],
    ids=["real numbers", "dependent masks", "masks"],
)
def test_it_obeys_masks_and_bounds(make_game):
    game = make_game()
    assert outcome_of(game, search_in(game).find(steps=BUDGET)) == kit.SUCCESS


@pytest.mark.parametrize("make_game", [lock, lambda: probe("verbs")], ids=["lock", "dependent masks"])
def test_it_finds_the_same_through_the_simulator_interface(make_game):
    game = make_game()
    found = []
    for search in (search_in(game), search_in(started(game, 1))):
        first = search.find(steps=BUDGET)
        shortest = search.shorten(first, steps=500)
        found.append([(each.actions.tolist(), each.length) for each in (first, shortest)])
    assert found[0] == found[1]


def test_an_exception_in_a_simulator_reaches_the_caller():
    with pytest.raises(ValueError, match="holds each action for 1 step"):
        search_in(started(lock(), 1)).find(steps=100, hold=2)


def test_it_gives_up_within_its_budget_and_starts_again_when_the_archive_is_full(monkeypatch):
    monkeypatch.setattr(go_explore, "_MAX_NODES", 40)
    search = search_in(lock())
    assert search.find(steps=3000) is None
    assert 3000 <= search.steps_taken < 3100


def test_a_search_that_could_not_work_is_refused():
    with pytest.raises(ValueError, match="reset"):
        GoExplore(lock(), 100).find(steps=100)
    search = search_in(lock())
    with pytest.raises(ValueError, match="`steps` or `seconds`"):
        search.shorten(search.find(steps=BUDGET))
