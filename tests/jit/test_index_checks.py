"""An index out of range is an error by default, wherever a rule runs."""

import inspect
import re
from dataclasses import replace
from typing import Annotated

import numba
import numpy as np
import pytest
from numpy.typing import NDArray

from playmill import GameError, InputError, kit
from playmill.envs import GameVectorEnv
from playmill.kit.single_env import SingleEnv
from playmill.search.go_explore import GoExplore
from support import started

EDGE = 4  # the length of the arrays below


class Coin(kit.Record):
    worth: kit.i32


class Purse(kit.Record):
    counts: Annotated[kit.Array[kit.i32], EDGE]
    grid: Annotated[kit.Array[kit.i32], 2, EDGE]
    coins: Annotated[kit.Array[Coin], EDGE]
    spill: Annotated[kit.Array[kit.i32], 8]  # what an unchecked write runs into
    rng: kit.Rng


class Mistake(kit.Tables):
    which: int
    index: int
    prices: NDArray[np.int32]


@kit.rule
def price(tables, index):
    return tables.prices[index]  # 3


@kit.rule
def reset(state, tables):
    pass


@kit.rule
def step(state, tables, action, reward):
    which, index = tables.which, tables.index
    if which == 0:
        state.counts[index] = 1  # 0
    elif which == 1:
        state.grid[0, index] = 1  # 1
    elif which == 2:
        state.coins[-index - 1].worth = 1  # 2
    elif which == 3:
        reward.score += price(tables, index)
    elif which == 4:
        state.spill[:EDGE][index] = 1  # 4
    elif which == 5:
        state.counts.flat[index] = 1  # 5
    elif which == 6:
        kit.swap(state.coins, 0, index)  # 6
    elif which == 7:
        kit.remove(state.coins, index, EDGE)  # 7
    elif which == 8:
        kit.sort(state.spill, state.counts, index + 1)  # 8
    elif which == 9:
        kit.shuffle(state.rng, state.coins, index + 1)  # 9
    elif which == 10:
        state.counts = tables.prices[: 2 * EDGE - 1 - index]  # 10
    elif which == 11:
        state.counts += tables.prices[: 2 * EDGE - 1 - index]  # 11
    elif which == 12:
        reward.score += action.flags[index]  # 12
    return kit.ONGOING


@kit.rule
def observe(state, tables, out):
    if tables.which == 13:
        out.first[tables.index] = 1  # 13


@kit.rule
def legal(state, tables, action, slot, mask):
    if tables.which == 14 and slot == 0:
        mask[tables.index] = False  # 14


def purse(which: int = 0, index: int = EDGE):
    """Return a game whose rules make one of the numbered mistakes, unless `index` is within the arrays."""
    return kit.Game(
        state=Purse,
        tables=Mistake(which=which, index=index, prices=np.arange(EDGE, dtype=np.int32)),
        observation={"first": kit.Vector(EDGE), "second": kit.Vector(1)},
        action={"move": kit.Choice(EDGE), "flags": kit.Switches(EDGE)},
        reset=reset,
        step=step,
        observe=observe,
        legal=legal,
    )


def place_of(which):
    """Return a pattern for the file and line of a numbered mistake."""
    lines = inspect.getsource(inspect.getmodule(purse)).splitlines()
    number = 1 + next(index for index, line in enumerate(lines) if line.endswith(f"  # {which}"))
    return re.escape(f'File "{__file__}", line {number},')


@pytest.mark.parametrize("which", range(15))
def test_a_mistake_stops_play_with_its_rule_and_line(which):
    started(purse(which, EDGE - 1), 70).play_randomly(2)
    rule = {13: "observe", 14: "legal"}.get(which, "step")
    with pytest.raises(GameError, match=f"(?s)Env 0, at step 0.*the `{rule}` rule raised.*{place_of(which)}"):
        started(purse(which), 70, threads=2).play_randomly(2)


@pytest.mark.parametrize("which", range(15))
def test_plain_python_stops_at_the_same_line(which):
    with pytest.raises(GameError, match=place_of(which)):
        started(purse(which), 1, mode="plain").play_randomly(2)


def test_a_game_that_is_played_alone_or_through_an_adapter_is_checked():
    env = SingleEnv(purse())
    env.reset()
    with pytest.raises(GameError, match=f"(?s)`step` rule raised IndexError.*{place_of(0)}"):
        env.step(0)
    envs = GameVectorEnv(purse(), 2)
    envs.reset(seed=0)
    with pytest.raises(GameError, match=place_of(0)):
        envs.step(envs.action_space.sample())


def test_a_game_may_opt_out_and_the_environment_may_overrule_it(monkeypatch):
    game = replace(purse(), check_indices=False)
    monkeypatch.delenv("PLAYMILL_CHECK_INDICES")
    vec_env = started(game, 1)
    vec_env.play_randomly(1)
    assert vec_env.states.grid[0, 0, 0] == 1
    monkeypatch.setenv("PLAYMILL_CHECK_INDICES", "1")
    with pytest.raises(GameError, match="IndexError"):
        started(game, 1).play_randomly(1)


def test_checks_are_the_default_without_the_tests_setting(monkeypatch):
    monkeypatch.delenv("PLAYMILL_CHECK_INDICES")
    with pytest.raises(GameError, match="IndexError"):
        started(purse(), 1).play_randomly(1)


@numba.njit
def jitted_helper(state):
    state.counts[EDGE] = 1


@kit.rule
def call_jitted(state, tables):
    jitted_helper(state)


@kit.rule
def copy_wider_items(state, tables):
    state.counts = WIDE


WIDE = np.arange(EDGE, dtype=np.int64)


@pytest.mark.parametrize(
    ("rule", "words"), [(call_jitted, "would not check its indices"), (copy_wider_items, "another shape or type")]
)
def test_what_cannot_be_checked_does_not_compile(rule, words):
    with pytest.raises(InputError, match=words):
        started(replace(purse(), reset=rule))


def test_search_names_the_line_too():
    search = GoExplore(purse(), 100)
    search.reset()
    with pytest.raises(GameError, match=f"(?s)During search, the `step` rule raised IndexError.*{place_of(0)}"):
        search.find(steps=100)


def test_a_single_env_refuses_a_rule_that_it_has_not_compiled():
    with pytest.raises(GameError, match="no `step` rule"):
        SingleEnv(purse(), ["reset"]).step(0)
