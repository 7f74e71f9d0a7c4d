"""Kuhn and Leduc poker. OpenSpiel is the reference for the rules and for exploitability."""

import numpy as np
import pyspiel
import pytest
from scipy.special import softmax

import playmill
from playmill import kit
from playmill.backends.inference import make_predictor
from playmill.games.poker.drawing import describe
from playmill.games.poker.rules import CALL, FOLD, RAISE
from playmill.runs.policy_source import find_policy
from support import build, started

PASS, BET = 0, 1  # Kuhn's actions in OpenSpiel


def our_moves(variant, state):
    """Return our move for each of OpenSpiel's legal actions."""
    if variant == "leduc":
        return {action: action for action in state.legal_actions()}
    return {PASS: FOLD, BET: CALL} if BET in state.history()[2:] else {PASS: CALL, BET: RAISE}


def walk(variant):
    """Yield each of OpenSpiel's states that is not a chance node, with an env of ours that has played the same."""
    env = kit.SingleEnv(build("poker", variant=variant))
    copies = 2 if variant == "leduc" else 1
    env.reset()
    stack = [(pyspiel.load_game(f"{variant}_poker").new_initial_state(), env.position().state, 0)]
    while stack:
        state, ours, num_dealt = stack.pop()
        env.buffers.states[0] = np.frombuffer(ours.tobytes(), np.uint8)
        env.buffers.lengths[0] = 0
        env.buffers.seats[0] = ours["to_play"]
        if state.is_chance_node():
            for card in state.legal_actions():
                env.state.cards[num_dealt] = card // copies
                stack.append((state.child(card), env.position().state, num_dealt + 1))
            continue
        yield state, env
        for action, move in our_moves(variant, state).items():
            env.buffers.states[0] = np.frombuffer(ours.tobytes(), np.uint8)
            env.buffers.channels[:] = 0
            child = state.child(action)
            assert (env.step(move) == kit.GAME_OVER) == child.is_terminal()
            if child.is_terminal():
                assert env.buffers.seat_channels[0].tolist() == child.returns()
            else:
                stack.append((child, env.position().state, num_dealt))


def exploitability_by_openspiel(variant, policy):
    predictor = make_predictor(find_policy(policy).checkpoint.model, threads=1)
    table = {}
    observations = {}
    for state, env in walk(variant):
        assert env.state.to_play == state.current_player()
        env.observe()
        key = state.information_state_string()
        observation = env.buffers.observations.tobytes()
        assert observations.setdefault(key, observation) == observation  # it shows nothing that is hidden
        if key not in table:
            moves = our_moves(variant, state)
            logits = predictor.predict(env.buffers.observations)[0][0].astype(np.float64)
            table[key] = list(zip(moves, softmax(logits[list(moves.values())]), strict=True))
    assert len(set(observations.values())) == {"kuhn": 12, "leduc": 288}[variant]  # and all that is not, but suits
    return pyspiel.exploitability(pyspiel.load_game(f"{variant}_poker"), table)


@pytest.mark.parametrize(("variant", "expected"), [("kuhn", 0.4583), ("leduc", 2.3736)])
def test_the_exploitability_of_uniform_play(variant, expected):
    evaluation = playmill.evaluate("poker@random", game_settings={"variant": variant}, episodes=2)
    assert evaluation.to_json()["exploitability"] == pytest.approx(expected, abs=5e-5)


@pytest.mark.slow
def test_self_play_comes_near_kuhns_equilibrium(tmp_path):
    settings = {"total_timesteps": 5_000_000, "update_epochs": 1, "hidden": (32, 32), "final_episodes": 2}
    result = playmill.train("poker", out=tmp_path, game_settings={"variant": "kuhn"}, quiet=True, **settings)
    assert result.evaluation.exploitability <= 0.02
    assert exploitability_by_openspiel("kuhn", tmp_path) == pytest.approx(result.evaluation.exploitability)
    assert playmill.evaluate(tmp_path, sample=False, episodes=2).exploitability > 0.1


@pytest.mark.slow
def test_the_shipped_leduc_policy_is_hard_to_exploit():
    exploitability = playmill.evaluate("poker@trained", episodes=2).exploitability
    assert exploitability <= 0.15
    assert exploitability_by_openspiel("leduc", "poker@trained") == pytest.approx(exploitability)


def test_a_function_that_acts_at_random_has_no_known_exploitability():
    def exploitability(function):
        return playmill.evaluate(function, on="poker", game_settings={"variant": "kuhn"}, episodes=2).exploitability

    rng = np.random.default_rng(0)
    assert exploitability(lambda observation: CALL) == pytest.approx(1 / 3)
    assert exploitability(lambda observation, mask: rng.choice(np.flatnonzero(mask))) is None


def test_every_deal_is_as_likely_as_in_a_shuffled_deck():
    deals, counts = np.unique(started(build("poker"), 60_000).states.cards, axis=0, return_counts=True)
    has_pair = [len(set(deal)) == 2 for deal in deals]
    assert len(deals) == 24
    np.testing.assert_allclose(counts / 60_000, np.where(has_pair, 4, 8) / 120, rtol=0.1)


def test_a_player_is_shown_the_other_card_only_at_a_showdown():
    env = kit.SingleEnv(build("poker"), ["reset", "step"])
    for last_move in (FOLD, CALL):
        env.reset()
        for move in (CALL, CALL, RAISE, last_move):
            assert "opponent's card" not in describe(kit.proxy(env.position().state), 0)
            env.step(move)
        assert ("opponent's card" in describe(kit.proxy(env.position().state), 0)) == (last_move == CALL)
