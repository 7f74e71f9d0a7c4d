"""The layout with a menu: its figures, its scripted agent, and that nothing hidden reaches a decision."""

import itertools
import json
import math

import numpy as np
import pytest

import playmill
from playmill import InputError
from playmill.agents.baselines import ScriptedAgent
from playmill.agents.policy_agent import PolicyAgent
from playmill.envs.runtime import Runtime
from playmill.evaluation.analysis import analyse_agent
from playmill.games.balatro import constants as c
from playmill.games.balatro.commands import AdviseCommand
from playmill.games.balatro.definitions import KEYS
from playmill.games.balatro.game import BalatroSettings, make_game
from playmill.games.balatro.menu import rows
from playmill.games.balatro.menu.episode import arrange_jokers
from playmill.games.balatro.menu.hand import draw_probability
from playmill.games.balatro.menu.state import NO_MOVE, MenuState
from playmill.games.balatro.text.advice import describe_option
from playmill.games.balatro.text.notation import describe, first
from playmill.games.balatro.text.starts import make_start
from playmill.kit import records
from playmill.kit.interpreted import proxy
from playmill.search.lookahead import LookaheadAgent, LookaheadSettings
from playmill.utils.seeding import Purpose, derive_seeds
from support import build, spec_of, started, trainer_for
from support.balatro import Scenario, mixed_starts

RANDOM_JOKERS = [
    KEYS[f"j_{name}"] for name in ("misprint", "bloodstone", "space", "business", "reserved_parking", "dna")
]


@pytest.fixture(scope="module")
def custom_game():
    return make_game(mixed_starts(4), BalatroSettings(endless=True))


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
    envs = started(build("balatro", deck="all"), 64)
    checked = 0
    for _ in range(150):
        envs.scripted_actions()
        before = envs.states.copy()
        chosen = envs.actions[:, 0].copy()
        envs.step()
        for state, row, after, ending in zip(before, chosen, envs.states.run, envs.outcomes, strict=True):
            run = state["run"]
            option = state["menu"][row]
            hand = run["deck"][run["hand"][: run["held"]]]
            is_sure = not (hand["is_down"].any() or (hand["enhancement"] == c.LUCKY).any() or ending)
            is_sure &= run["curse"] not in (c.HOOK, c.ACORN) and not np.isin(run["jokers"]["key"], RANDOM_JOKERS).any()
            if option["verb"] == c.PLAY_HAND and is_sure:
                share = min(after["last_score"] / (run["goal"] - run["score"]), 1)
                assert option["figures"][rows.SHARE] == pytest.approx(share, rel=1e-6)
                checked += share < 1
    assert checked > 300


def first_hand(cards, **custom):
    """Return the menu for a first hand of these cards."""
    envs = started(make_game(make_start("A", 0, 1, custom), BalatroSettings()), 1)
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
def test_hidden_state_changes_no_decision_of_a_policy_or_of_search():
    game = build("balatro")
    bosses = [KEYS[f"bl_{name}"] for name in ("house", "mark", "wheel", "final_acorn")]
    model = trainer_for(game).model
    envs = started(game, 12)
    hidden = set()
    searcher = LookaheadAgent(PolicyAgent(model), LookaheadSettings(100, 2)).bind(envs)
    for step in range(30):
        envs.states.run.boss[:] = np.resize(bosses, 12)
        envs.scripted_actions()
        envs.step()
        runs = envs.states.run
        decisions = []
        if step % 3 < 2:
            continue
        hidden |= set(runs.curse.tolist())
        players = envs.state_arrays()["players"].copy()
        piles = runs.pile.copy()
        for seed in (None, 1):
            if seed:
                envs.resample_hidden(derive_seeds(step, Purpose.CALIBRATION, 12))
            envs.states.menu.verb[:] = NO_MOVE
            envs.state_arrays()["players"][:] = players
            envs.step()  # makes the menu afresh
            decisions.append([envs.observations.copy(), envs.states.suggestion.copy()])
            PolicyAgent(model).bind(envs)()
            decisions[-1].append(envs.actions.copy())
            searcher()
            decisions[-1].append(envs.actions.copy())
        assert (runs.pile != piles).any(axis=1).all()
        np.testing.assert_equal(*decisions)
    assert hidden >= {c.HOUSE, c.MARK, c.WHEEL, c.ACORN}
    assert (decisions[0][2] != decisions[0][3]).any()


@pytest.mark.slow
def test_the_scripted_agent_passes_ante_5_and_is_accounted_for():
    played = playmill.evaluate("balatro@scripted", episodes=100, seed=7)
    assert played.metrics["ante"].low > 5
    tables = {
        each.title: each.rows for each in analyse_agent(spec_of(build("balatro")), ScriptedAgent(), 100, 7, Runtime())
    }
    wins = round(100 * played.success.mean)
    assert tables["Wins by deck"] == [["red", (wins, 100)]]
    for title in ("The ante that ends a run", "The blind that ends a run"):
        assert sum(row[1][0] for row in tables[title]) == 100 - wins
    assert len(tables["Jokers"]) > 60


@pytest.mark.slow
def test_the_shipped_policy_beats_the_scripted_agent():
    trained, scripted = (playmill.evaluate(f"balatro@{name}", episodes=80, seed=8) for name in ("trained", "scripted"))
    assert trained.success.low > max(scripted.success.high, 0.2)


@pytest.mark.slow
def test_the_curriculum_goes_through_antes_and_then_stakes():
    game = make_game(
        np.concatenate([make_start("", 0, stake, {"level": 10**4}) for stake in (1, 2)]), BalatroSettings()
    )
    assert [stage.name for stage in game.stages] == ["ante 2", "ante 5", "white stake", "red stake"]
    envs = started(game)
    for stage, (blinds, stakes) in enumerate([(6, {1}), (15, {1}), (24, {1}), (24, {1, 2})]):
        envs.resize(64)  # playing out the last episodes shrank it
        envs.set_stages(stage)
        envs.reset()
        assert set(envs.states.run.stake) == stakes
        results, _ = envs.play_episodes(derive_seeds(0, Purpose.TRAINING, 64), lambda _: envs.scripted_actions(), 999)
        assert np.median(results.metrics["blinds"][results.successes > 0]) == blinds


def test_it_is_drawn(tmp_path):
    viewing = playmill.watch("balatro@scripted", video=tmp_path / "a.gif", seconds=0.5, speed=30)
    assert viewing.steps > 10


@pytest.mark.slow
def test_a_run_from_the_menu_is_one_that_a_person_could_type():
    game = build("balatro", seed="TYPED")
    envs = started(game, 1)
    typed = Scenario("TYPED")
    while not envs.outcomes[0] and typed.run.ante < 5:
        envs.scripted_actions()
        state = proxy(np.asarray(envs.states).copy()[0])
        option = state.menu[envs.actions[0, 0]]
        if option.verb == c.SELECT_BLIND:
            arrange_jokers(state, proxy(game.tables))
        serials = [joker.card.serial for joker in first(state.run.jokers, state.run.joker_count)]
        typed.do(describe_option(typed.run, option, serials)["moves"])
        if typed.run.phase == c.CASH_OUT:
            typed.do("cash")
        envs.step()
    assert typed.run.ante == 5
    assert describe(typed.run, typed.tables) == describe(proxy(np.asarray(envs.states)[0]).run, typed.tables)
