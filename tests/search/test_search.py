"""Search, in games that it knows nothing of."""

import pytest

from playmill import kit
from playmill.search import go_explore
from playmill.search.go_explore import Searcher
from support import build, probe, started
from support.locks import DEPTH, lock


def ending_of(game, solution, seed):
    envs = started(game, 1)
    envs.reset([seed])
    for action in solution.actions:
        envs.actions[0] = action
        envs.step()
    return envs.outcomes[0]


def found_in(game, seed=3, **budget):
    searcher = Searcher(game, 50_000)
    searcher.solo.reset(seed)
    return searcher, searcher.find(**budget)


def test_it_opens_a_lock_that_random_play_never_would_and_then_takes_no_detour():
    searcher, first = found_in(game := lock(), steps=50_000)
    best = searcher.find(1, steps=50_000, rival=first)
    assert first.length > best.length == DEPTH
    assert ending_of(game, first, 3) == ending_of(game, best, 3) == kit.SUCCESS
    assert found_in(game, steps=50_000)[1].actions.tolist() == first.actions.tolist()


@pytest.mark.parametrize("make", [lambda: build("asteroids", phase=1), lambda: probe("verbs"), lambda: build("poe2")])
def test_it_obeys_masks_and_bounds(make):
    searcher, solution = found_in(game := make(), steps=50_000)
    assert searcher.solo.buffers.lengths[0] == 0
    assert ending_of(game, solution, 3) == kit.SUCCESS


def test_it_gives_up_within_its_budget_and_begins_again_when_full(monkeypatch):
    monkeypatch.setattr(go_explore, "_MAX_TRAILS", 40)
    searcher, solution = found_in(lock(), steps=3000)
    assert solution is None
    assert 3000 <= searcher.steps < 3100
