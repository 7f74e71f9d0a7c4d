"""The kit's rules for a game of several players."""

import dataclasses

import numpy as np
import pytest

import playmill
from playmill import GameError, InputError, kit
from playmill.envs.compiled import CompiledVecEnv
from support import started
from support.seats import HandsState, hands, nim, nim_potential, nim_with_seat_step


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"players": 0}, "from 1 to 64 players"),
        ({"players": 2.0}, "from 1 to 64 players"),
        ({"state": HandsState}, "needs the field `to_play: kit.i32`"),
        ({"frame_skip": 2}, "Drop `frame_skip`"),
        ({"survival": True}, "Drop `survival`"),
        ({"players": 1, "cooperative": True}, "`cooperative` is for a game with several"),
        ({"metrics": ["draw"], "measure": print}, "Give your metric another name"),
        ({"exploitability": print, "action": {"push": kit.Real()}}, "one kit.Choice"),
    ],
)
def test_a_declaration_that_cannot_work_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        dataclasses.replace(nim(), **changes)


def play_to_end(game, own_seat, stones, takes):
    envs = started(game, 1)
    envs.set_own_seats(own_seat)
    envs.set_states(np.array([(stones, 0, (0,))], envs.spec.state_dtype))
    for take in takes:
        assert not envs.dones[0]
        envs.step([take - 1])
    assert envs.terminated[0]
    results = envs.last_results()
    return results.channels["score"][0], results.metrics["margin"][0], results.metrics["draw"][0], results.successes[0]


def test_each_seat_gets_its_own_return_and_its_margin_decides_the_result():
    assert play_to_end(nim(), 0, 5, [1, 3, 1]) == (1, 2, 0, 1)
    assert play_to_end(nim(), 1, 5, [1, 3, 1]) == (-1, -2, 0, 0)
    assert play_to_end(nim(wage=1), 0, 6, [1, 3, 1, 1]) == (1, -4, 0, 0)
    assert play_to_end(nim(wage=2), 1, 5, [3, 2]) == (5, 0, 1, 0)
    assert play_to_end(nim(players=3), 2, 3, [1, 1, 1]) == (1, 1.5, 0, 1)
    assert play_to_end(nim(extra_turns=True), 0, 4, [3, 1]) == (1, 2, 0, 1)


def test_in_a_simultaneous_move_no_seat_sees_the_others_choice():
    envs = started(hands(), 2)
    envs.set_own_seats([0, 1])
    envs.step([0, 0])
    assert (envs.seats.tolist(), envs.observations.tolist(), envs.rewards.tolist()) == ([1, 1], [[3], [3]], [0, 0])
    envs.step([2, 2])
    assert (envs.seats.tolist(), envs.observations.tolist(), envs.rewards.tolist()) == ([0, 0], [[2], [2]], [2, -2])
    assert envs.episode_lengths.tolist() == [1, 1]

    for hand in (1, 1, 1, 0):
        envs.step([hand, hand])
    assert envs.truncated.all()
    assert envs.final_observations.tolist() == [[0], [1]]  # each own seat's view
    assert envs.successes.tolist() == [True, False]


@pytest.mark.parametrize("game", [hands(), dataclasses.replace(nim(wage=0.25), potential=nim_potential)])
def test_plain_python_plays_as_compiled_code_does(game):
    compiled, plain = CompiledVecEnv(game, 4), CompiledVecEnv(game, 4, mode="plain")
    for envs in (compiled, plain):
        envs.set_own_seats([0, 1, 0, 1])
        envs.reset(np.arange(4, dtype=np.uint64))
        envs.play_randomly(41)
    np.testing.assert_equal(plain.state_arrays(), compiled.state_arrays())
    np.testing.assert_equal(plain.vec_buffers.totals, compiled.vec_buffers.totals)


@pytest.mark.parametrize("mode", ["compiled", "plain"])
def test_a_turn_for_a_seat_that_does_not_exist_is_an_error(mode):
    with pytest.raises(GameError, match="to_play must be a seat"):
        started(nim_with_seat_step(2), mode=mode).play_randomly(1)


@kit.rule
def observe_without_seat(state, tables, out):
    pass


@kit.rule
def step_with_one_reward(state, tables, action, reward):
    reward.score += 1
    return kit.GAME_OVER


@kit.rule
def step_with_one_action(state, tables, action, reward):
    return kit.GAME_OVER if action.hand else kit.ONGOING


@pytest.mark.parametrize(
    ("changes", "hint"),
    [
        ({"observe": observe_without_seat}, r"observe\(state, tables, seat, out\)"),
        ({"step": step_with_one_action}, r"actions\[seat\].move"),
    ],
)
def test_a_rule_that_is_written_for_one_player_gets_a_hint(changes, hint):
    with pytest.raises(InputError, match=hint):
        started(dataclasses.replace(hands(), **changes))


def test_check_finds_a_seat_that_never_moves_and_a_reward_that_goes_to_all():
    def kinds(game):
        return {finding.kind for finding in playmill.check(game, seconds=0).findings}

    assert "seat-without-turn" in kinds(nim_with_seat_step(0))
    assert "always-drawn" in kinds(dataclasses.replace(hands(), step=step_with_one_reward))
    assert kinds(hands()) == {"results", "no-search"}


def test_a_gymnasium_adapter_and_go_explore_refuse_several_players():
    with pytest.raises(InputError, match="has 2 players"):
        playmill.envs.GameEnv(nim())
    with pytest.raises(InputError, match="one player"):
        playmill.GoExplore(nim())
