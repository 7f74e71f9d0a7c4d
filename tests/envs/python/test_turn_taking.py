"""PettingZoo envs whose agents have seats."""

import io
import sys

import numpy as np
import onnxruntime
import pytest
from pettingzoo.classic import rps_v2, tictactoe_v3
from pettingzoo.utils import turn_based_aec_to_parallel

import playmill
from playmill import GameError, InputError
from playmill.envs.make_env import make_vec_env
from playmill.envs.runtime import Runtime
from playmill.envs.sources import find_game
from support.seats import Pennies, Signal

TIC_TAC_TOE = "pettingzoo.classic.tictactoe_v3:env"


def spec_of(env, **settings):
    return find_game(env).build(settings).spec


def test_random_play_shows_whether_the_agents_are_opponents():
    for env in (tictactoe_v3.env, rps_v2.env, rps_v2.parallel_env, Pennies):
        assert (spec_of(env).players, spec_of(env).is_competitive) == (2, True)
    assert (spec_of(Signal).players, spec_of(Signal).cooperative) == (2, True)


def test_the_user_can_say_how_the_agents_are_related_and_the_run_keeps_that(tmp_path):
    assert spec_of(Pennies, agents_are="team").agents_per_episode == 2
    settings = {"total_timesteps": 64, "final_episodes": 0, "quiet": True}
    playmill.train("support.seats:Signal", out=tmp_path, game_settings={"agents_are": "opponents"}, **settings)
    assert playmill.evaluate(tmp_path, episodes=2).opponent == "random play"
    with pytest.raises(InputError, match="agents-are is for a PettingZoo env"):
        spec_of("gym:CartPole-v1", agents_are="team")


def test_agents_have_a_role_each_if_their_names_or_spaces_differ():
    assert spec_of(Pennies).spaces.roles == {"matcher": "matcher", "mismatcher": "mismatcher"}
    assert spec_of(Pennies, names=("player_0", "player_1")).spaces.roles == {}
    assert spec_of(Signal).spaces.roles == {"sender_0": "sender", "receiver_0": "receiver"}


def test_an_env_that_is_converted_to_a_parallel_one_is_refused_with_the_remedy():
    with pytest.raises(InputError, match="need no conversion"):
        spec_of(lambda: turn_based_aec_to_parallel(tictactoe_v3.env()))


def test_a_run_from_before_seats_keeps_its_shared_policy():
    spec = spec_of(Pennies).for_version(1)
    assert (spec.players, spec.agents_per_episode, spec.spaces.roles) == (1, 2, {})


@pytest.mark.parametrize("own_seat", [0, 1])
def test_the_moves_masks_and_rewards_are_the_envs(own_seat):
    with make_vec_env(spec_of(TIC_TAC_TOE), 2, Runtime(workers=0)) as envs:
        envs.set_own_seats(own_seat)
        envs.reset(np.arange(2, dtype=np.uint64))
        for index, cell in enumerate([0, 3, 1, 4, 2]):
            assert envs.seats.tolist() == [index % 2, 0]
            assert envs.masks.sum(axis=1).tolist() == [9 - index, 9]
            envs.actions[0] = cell
            envs.step_some(np.array([True, False]))
        assert envs.rewards.tolist() == [1 - 2 * own_seat, 0]
        assert envs.terminated.tolist() == [True, False]
        totals = envs.take_totals()
        assert (totals.lengths, totals.successes, totals.metrics["margin"]) == (5, 1 - own_seat, 2 - 4 * own_seat)


@pytest.mark.parametrize("env", [rps_v2.env, rps_v2.parallel_env])
def test_both_kinds_of_env_give_each_seat_all_its_rewards(env):
    evaluation = playmill.evaluate(lambda observation: 1, on=env, opponent=lambda observation: 0, episodes=2)
    assert evaluation.episode_return.mean == 15
    assert evaluation.metrics["margin"].mean == 30


def test_tic_tac_toe_trains_as_it_is_and_its_policy_takes_the_envs_observations(tmp_path):
    result = playmill.train(TIC_TAC_TOE, out=tmp_path, total_timesteps=512, pool_size=1, final_episodes=4, quiet=True)
    assert result.evaluation.mode == "sampled"
    env = tictactoe_v3.env()
    env.reset()
    for _ in range(5):
        observation = env.last()[0]
        action = playmill.load(tmp_path).act(observation)
        assert observation["action_mask"][action]
        env.step(action)


@pytest.mark.slow
def test_workers_change_no_result(tmp_path):
    settings = {"total_timesteps": 512, "pool_size": 2, "final_episodes": 10, "quiet": True}
    results = [playmill.train(Pennies, out=tmp_path / str(count), workers=count, **settings) for count in (0, 2)]
    assert len({(result.weights_sha256, result.rating, result.evaluation.episode_return) for result in results}) == 1


@pytest.mark.slow
def test_agents_with_different_spaces_learn_a_policy_each(tmp_path):
    result = playmill.train(Signal, out=tmp_path, total_timesteps=12_000, memory="none", workers=0, quiet=True)
    assert result.evaluation.episode_return.mean > 0.85
    assert (result.rating, result.evaluation.opponent) == (None, None)

    policy = playmill.load(tmp_path)
    sender, receiver = policy.for_agent("sender_0"), policy.for_agent("receiver_0")
    points = [receiver.act(sender.act(number, [0, 1, 0, 1]))[0] for number in (5, 6)]
    assert points == pytest.approx([-0.5, 0.5], abs=0.2)
    with pytest.raises(InputError, match=r"for_agent\('sender_0'\)"):
        policy.act(5)
    with pytest.raises(InputError, match="no agent 'sender'"):
        policy.for_agent("sender")

    export = playmill.export(policy, tmp_path / "roles.onnx")
    session = onnxruntime.InferenceSession(export.file)
    inputs = {
        "observation_acting_role": [0, 0, 0, 0, 1, 1, 1, 1],
        "observation_sender": [5, 6, 5, 6] * 2,
        "observation_receiver": [0, 1, 2, 3] * 2,
        "mask": [[0, 1, 0, 1]] * 8,
    }
    inputs = {name: np.array(values, export.inputs[name]["type"]) for name, values in inputs.items()}
    signals, points = session.run(["action_sender", "action_receiver"], inputs)
    assert signals[:4].tolist() == [sender.act(number, [0, 1, 0, 1]) for number in (5, 6, 5, 6)]
    assert points[4:] == pytest.approx(np.array([receiver.act(signal) for signal in range(4)]), abs=1e-2)


def test_a_function_gets_each_roles_own_observations():
    def play(observation, seat):
        return 2 * (observation - 5) + 1 if seat == 0 else np.array([observation / 2 - 1], np.float32)

    assert playmill.evaluate(play, on=Signal, episodes=10).episode_return.mean == 1


def test_an_env_that_never_dismisses_an_agent_is_an_error_and_no_hang():
    class Stuck(Signal):
        def _was_dead_step(self, action):
            pass

    with pytest.raises(GameError, match="selected again after its last step"):
        playmill.evaluate(lambda observation, seat: np.zeros(1) if seat else 1, on=Stuck, episodes=2, workers=0)


def test_a_person_can_play_against_an_agent(monkeypatch, capsys):
    monkeypatch.setattr(sys, "stdin", io.StringIO("1\nheads\n0\nq\n"))
    summary = playmill.play(Pennies, policy=lambda observation: 1)
    assert summary == {"games": 2, "wins": 2, "draws": 0, "losses": 0, "return": 2}
    assert "Type one of those" in capsys.readouterr().err
