"""A game for several players, seen from one seat."""

import dataclasses

import numpy as np
import pytest

from playmill import GameError, kit
from playmill.envs import one_seat
from playmill.envs.compiled import CompiledVecEnv
from playmill.envs.one_seat import OneSeatVecEnv
from support.seats import nim, nim_potential, nim_with_seat_step

NUM_ENVS = 70


def scripted_seat(game, own_seats, discount=1.0):
    inner = CompiledVecEnv(game, NUM_ENVS)
    envs = OneSeatVecEnv(inner, own_seats, lambda rows: inner.choose_in_rows(rows, inner.scripted_actions))
    envs.set_shaping_discount(discount)
    envs.reset(np.arange(NUM_ENVS, dtype=np.uint64))
    return envs


def decisions_of(game, seed, own_seat, count):
    """Play one env move by move, and return each decision's observation, reward, outcome and final observation."""
    envs = CompiledVecEnv(game, 1)
    envs.set_own_seats(own_seat)
    envs.reset(np.array([seed], np.uint64))
    decisions = []
    while len(decisions) <= count:
        if envs.seats[0] == own_seat:
            decisions.append([envs.observations[0].tolist(), 0.0, kit.ONGOING, None])
        envs.scripted_actions()
        envs.step()
        if decisions and decisions[-1][2] == kit.ONGOING:
            decisions[-1][1] += envs.channel_rewards[0, 0]
            decisions[-1][2] = envs.outcomes[0]
            decisions[-1][3] = envs.final_observations[0].tolist() if envs.truncated[0] else None
    return decisions[:count]


@pytest.mark.parametrize("players", [2, 3])
def test_what_a_seat_earns_while_others_move_goes_to_its_last_decision(players):
    game = dataclasses.replace(nim(players, extra_turns=True, wage=0.25), max_steps=4)
    own_seats = np.arange(NUM_ENVS) % players
    envs = scripted_seat(game, own_seats)
    steps = []
    for _ in range(8):
        assert np.array_equal(envs.seats, own_seats)
        observations = envs.observations.tolist()
        envs.scripted_actions()
        envs.step()
        finals = [
            row.tolist() if cut else None for row, cut in zip(envs.final_observations, envs.truncated, strict=True)
        ]
        steps.append(list(map(list, zip(observations, envs.rewards, envs.outcomes, finals, strict=True))))
    assert {decision[2] for step in steps for decision in step} == {kit.ONGOING, kit.GAME_OVER, kit.CUTOFF}
    for env in (0, 1, 2, 7, 64, 69):
        assert [step[env] for step in steps] == decisions_of(game, env, own_seats[env], len(steps))


def test_shaping_is_discounted_once_for_each_decision():
    own_seats = np.arange(NUM_ENVS) % 2
    envs = scripted_seat(dataclasses.replace(nim(wage=0.25), potential=nim_potential), own_seats, discount=0.5)
    for _ in range(6):
        before = (1 + own_seats) * envs.observations[:, 0] / 8
        envs.scripted_actions()
        envs.step()
        after = (1 + own_seats) * envs.observations[:, 0] / 8 * ~envs.dones
        np.testing.assert_allclose(envs.rewards, envs.channel_rewards[:, 0] + 0.5 * after - before, atol=1e-6)


def test_the_learner_decides_nothing_in_a_random_opening():
    openings = np.arange(NUM_ENVS) % 4
    envs = OneSeatVecEnv(CompiledVecEnv(nim(stones=30), NUM_ENVS), np.zeros(NUM_ENVS, int), opening_moves=openings)
    envs.reset(np.arange(NUM_ENVS, dtype=np.uint64))
    is_first_game = envs.vec_buffers.totals[:, 0] == 0
    assert is_first_game.mean() > 0.5
    assert np.array_equal(envs.episode_lengths[is_first_game], (openings + openings % 2)[is_first_game])


def test_an_opening_that_is_longer_than_any_game_is_shortened():
    envs = OneSeatVecEnv(CompiledVecEnv(nim(), NUM_ENVS), np.zeros(NUM_ENVS, int), opening_moves=100)
    envs.reset(np.arange(NUM_ENVS, dtype=np.uint64))
    assert (envs.seats == 0).all()


def test_a_single_env_shows_every_seat_if_they_rotate():
    envs = OneSeatVecEnv(CompiledVecEnv(nim(players=3), 1), np.zeros(1, int), rotates_seats=True)
    envs.reset(np.zeros(1, np.uint64))
    seats = []
    while len(seats) < 6:
        seat = int(envs.seats[0])
        envs.play_randomly(1)
        seats += [seat] * int(envs.dones[0])
    assert seats == [0, 1, 2, 0, 1, 2]


def test_a_seat_that_never_gets_a_turn_is_an_error_and_no_hang(monkeypatch):
    monkeypatch.setattr(one_seat, "_MAX_MOVES_OF_OTHERS", 50)
    with pytest.raises(GameError, match="Seat 1 has not had a turn in 50 moves"):
        scripted_seat(nim_with_seat_step(0), np.ones(NUM_ENVS, int))
