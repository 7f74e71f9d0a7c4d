"""The menu layout: its rows and their figures, and that nothing hidden reaches them."""

import itertools
import math

import numpy as np
import pytest

import playmill
from playmill.games.balatro import constants as c
from playmill.games.balatro.definitions import KEYS
from playmill.games.balatro.game import BalatroSettings, make_game
from playmill.games.balatro.menu import rows
from playmill.games.balatro.menu.hand import draw_probability
from playmill.games.balatro.menu.state import NO_MOVE, MenuState
from playmill.games.balatro.text.starts import make_start
from playmill.kit import records
from playmill.kit.interpreted import proxy
from playmill.utils.seeding import Purpose, derive_seeds
from support import build, started
from support.balatro import Scenario, is_score_known, mixed_starts


@pytest.fixture(scope="module")
def custom_game():
    return make_game(mixed_starts(4), BalatroSettings(endless=True, layout="menu"))


@pytest.mark.slow
def test_every_row_of_the_menu_is_legal_and_gets_used(custom_game):
    envs = started(custom_game, 128)
    used = set()
    for step in range(300):
        envs.scripted_actions() if step % 3 else envs.sample_actions()
        used |= set(envs.actions[:, 0].tolist())
        envs.step()
        assert not envs.channel_rewards[:, -1].any()
        if step >= 100 and len(used) == rows.COUNT:
            break
    assert used == set(range(rows.COUNT))


@pytest.mark.slow
def test_it_plays_alike_as_plain_python(custom_game):
    compiled = started(custom_game, 3)
    plain = started(custom_game, 3, mode="plain")
    for envs in (compiled, plain):
        envs.play_randomly(12)
    np.testing.assert_allclose(plain.observations, compiled.observations, atol=1e-4)


@pytest.mark.slow
def test_a_play_without_chance_scores_what_the_menu_says():
    envs = started(build("balatro", deck="all", layout="menu"), 64)
    checked = 0
    for _ in range(150):
        envs.scripted_actions()
        before = envs.states.copy()
        chosen = envs.actions[:, 0].copy()
        envs.step()
        for state, row, after, ending in zip(before, chosen, envs.states.run, envs.outcomes, strict=True):
            run = state["run"]
            option = state["menu"][row]
            if option["verb"] == c.PLAY_HAND and is_score_known(run) and not ending:
                share = min(after["last_score"] / (run["goal"] - run["score"]), 1)
                assert option["figures"][rows.SHARE] == pytest.approx(share, rel=1e-6)
                checked += share < 1
    assert checked > 300


def first_hand(cards, **custom):
    """Return the menu for a first hand of these cards."""
    envs = started(make_game(make_start("A", 0, 1, custom), BalatroSettings(layout="menu")), 1)
    envs.states["run"][0] = Scenario(**custom).do("select").hold(cards).record[0]
    envs.states["menu"]["verb"] = NO_MOVE
    envs.step()
    return envs.states[0].menu


def test_chance_enters_as_its_mean():
    menu = first_hand("AH lucky, KS, JD, 9C, 7S, 5D, 3C, 2S", jokers=["misprint", "bloodstone"])
    assert menu[rows.PLAYS].figures[rows.SHARE] * 300 == pytest.approx((5 + 11) * ((1 + 20 / 5) * 1.25 + 12))


def test_a_draw_keeps_its_cards_and_has_the_odds_of_the_unseen_ones():
    option = first_hand("AH, JH, 8H, 3H, KS, 9C, 6D, 2C")[rows.DISCARDS + rows.FOR_FLUSH]
    run = Scenario().do("select").run
    hearts = sum(run.deck[run.pile[place]].suit == c.HEARTS for place in range(44))
    assert option.cards == 0b11110000
    assert option.figures[rows.ODDS] == pytest.approx(1 - math.comb(44 - hearts, 4) / math.comb(44, 4))


def test_the_odds_are_hypergeometric():
    state = proxy(np.asarray(records(MenuState, 1))[0])
    state.unseen = state.run.pile_size = 30
    for outs, wanted, draws in itertools.product((0, 3, 11), (1, 2, 3), (1, 5, 10)):
        ways = sum(math.comb(outs, hits) * math.comb(30 - outs, draws - hits) for hits in range(wanted, draws + 1))
        assert draw_probability(state, outs, wanted, draws) == pytest.approx(ways / math.comb(30, draws), abs=1e-12)


@pytest.mark.slow
def test_hidden_state_changes_no_observation():
    envs = started(build("balatro", layout="menu"), 12)
    hidden = set()
    for step in range(30):
        envs.states.run.boss[:] = [KEYS[f"bl_{name}"] for name in ("house", "mark", "wheel", "final_acorn")] * 3
        envs.scripted_actions()
        envs.step()
        hidden |= set(envs.states.run.curse.tolist())
        observations = []
        for seed in (step, step + 100):
            envs.resample_hidden(derive_seeds(seed, Purpose.CALIBRATION, 12))
            envs.states.menu.verb[:] = NO_MOVE
            envs.step()  # makes the menu afresh
            observations.append(envs.observations.copy())
        np.testing.assert_equal(*observations)
    assert hidden >= {c.HOUSE, c.MARK, c.WHEEL, c.ACORN}


@pytest.mark.parametrize(
    ("layout", "version", "opened"), [("default", 1, "menu"), ("default", 3, "default"), ("compact", 2, "compact")]
)
def test_a_stored_run_keeps_the_layout_that_was_its_default(layout, version, opened):
    assert BalatroSettings.upgrade({"layout": layout, "stake": 2}, version) == {"layout": opened, "stake": 2}


@pytest.mark.slow
def test_the_menu_is_the_one_that_stored_policies_were_trained_on():
    """If this fails, a part that the ranked layout shares has changed the menu. Undo that, or raise its version."""
    played = playmill.evaluate("balatro@scripted", game_settings={"layout": "menu"}, episodes=20, seed=3)
    assert (played.length.mean, played.metrics["blinds"].mean) == pytest.approx((173.1, 20.7))
