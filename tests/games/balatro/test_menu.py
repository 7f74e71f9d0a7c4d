"""The layout with a menu: its figures, its scripted player, and that nothing hidden reaches a decision."""

import itertools
import json
import math

import numpy as np
import pytest

import playmill
from playmill import InputError
from playmill.agents.agent import actor
from playmill.envs.runtime import Runtime
from playmill.evaluation.analysis import analyse_player
from playmill.games.balatro import terms as t
from playmill.games.balatro.book import KEYS
from playmill.games.balatro.commands import AdviseCommand
from playmill.games.balatro.game import Settings, game_of
from playmill.games.balatro.menu import desk as d
from playmill.games.balatro.menu.holding import odds_of
from playmill.games.balatro.menu.playing import arrange_jokers
from playmill.games.balatro.text.advice import described, moves_of
from playmill.games.balatro.text.notation import describe, first
from playmill.games.balatro.text.starts import make_start
from playmill.kit import records
from playmill.kit.interpreted import proxy
from playmill.search.lookahead import Lookahead, Searcher
from playmill.utils.seeding import Purpose, derive_seeds
from support import build, spec_of, started, trainer_for
from support.balatro import Table, mixed_starts

CHANCY = [KEYS[f"j_{name}"] for name in ("misprint", "bloodstone", "space", "business", "reserved_parking", "dna")]


@pytest.fixture(scope="module")
def rich():
    return game_of(mixed_starts(4), Settings(endless=True))


def test_every_row_of_the_menu_is_legal_and_gets_used(rich):
    envs, used = started(rich, 128), set()
    for step in range(300):
        envs.scripted_actions() if step % 3 else envs.sample_actions()
        used |= set(envs.actions[:, 0].tolist())
        envs.step()
        assert not envs.channel_rewards[:, -1].any()
        if step >= 100 and len(used) == d.END:
            break
    assert used == set(range(d.END))


def test_it_plays_alike_as_plain_python(rich):
    compiled, plain = started(rich, 3), started(rich, 3, mode="plain")
    for envs in (compiled, plain):
        envs.play_randomly(12)
    np.testing.assert_allclose(plain.observations, compiled.observations, atol=1e-4)


def test_a_play_without_chance_scores_what_the_menu_says():
    envs, checked = started(build("balatro", deck="all"), 64), 0
    for _ in range(150):
        envs.scripted_actions()
        before, rows = envs.states.copy(), envs.actions[:, 0].copy()
        envs.step()
        for desk, row, after, ending in zip(before, rows, envs.states.run, envs.outcomes, strict=True):
            run, option = desk["run"], desk["menu"][row]
            hand = run["deck"][run["hand"][: run["held"]]]
            is_sure = not (hand["is_down"].any() or (hand["enhancement"] == t.LUCKY).any() or ending)
            is_sure &= run["curse"] not in (t.HOOK, t.ACORN) and not np.isin(run["jokers"]["key"], CHANCY).any()
            if option["verb"] == t.PLAY_HAND and is_sure:
                share = min(after["last_score"] / (run["goal"] - run["score"]), 1)
                assert option["figures"][d.SHARE] == pytest.approx(share, rel=1e-6)
                checked += share < 1
    assert checked > 300


def first_hand(cards, **rich):
    envs = started(game_of(make_start("A", 0, 1, rich), Settings()), 1)
    envs.states["run"][0], envs.states["menu"]["verb"] = Table(**rich).do("select").hold(cards).record[0], d.NO_MOVE
    envs.step()
    return envs.states[0].menu


def test_chance_enters_as_its_mean():
    menu = first_hand("AH lucky, KS, JD, 9C, 7S, 5D, 3C, 2S", jokers=["misprint", "bloodstone"])
    assert menu[d.PLAYS].figures[d.SHARE] * 300 == pytest.approx((5 + 11) * ((1 + 20 / 5) * 1.25 + 12))


def test_a_draw_keeps_its_cards_and_has_the_odds_of_the_unseen_ones():
    option = first_hand("AH, JH, 8H, 3H, KS, 9C, 6D, 2C")[d.DISCARDS + d.FOR_FLUSH]
    run = Table().do("select").run
    hearts = sum(run.deck[run.pile[place]].suit == t.HEARTS for place in range(44))
    assert option.cards == 0b11110000
    assert option.figures[d.ODDS] == pytest.approx(1 - math.comb(44 - hearts, 4) / math.comb(44, 4))


def test_the_odds_are_hypergeometric():
    desk = proxy(np.asarray(records(d.Desk, 1))[0])
    desk.unseen = desk.run.pile_size = 30
    for outs, wanted, draws in itertools.product((0, 3, 11), (1, 2, 3), (1, 5, 10)):
        ways = sum(math.comb(outs, hits) * math.comb(30 - outs, draws - hits) for hits in range(wanted, draws + 1))
        assert odds_of(desk, outs, wanted, draws) == pytest.approx(ways / math.comb(30, draws), abs=1e-12)


def test_hidden_state_changes_no_decision_of_a_policy_or_of_search():
    game, bosses = build("balatro"), [KEYS[f"bl_{name}"] for name in ("house", "mark", "wheel", "final_acorn")]
    model, envs, hidden = trainer_for(game).model, started(game, 12), set()
    searcher = Searcher(envs, model, False, Lookahead(100, 2), threads=1)
    for step in range(30):
        envs.states.run.boss[:] = np.resize(bosses, 12)
        envs.scripted_actions()
        envs.step()
        runs, decisions = envs.states.run, []
        if step % 3 < 2:
            continue
        hidden |= set(runs.curse.tolist())
        players, piles = envs.state_arrays()["players"].copy(), runs.pile.copy()
        for seed in (None, 1):
            if seed:
                envs.resample_hidden(derive_seeds(step, Purpose.CALIBRATION, 12))
            envs.states.menu.verb[:], envs.state_arrays()["players"][:] = d.NO_MOVE, players
            envs.step()  # makes the menu afresh
            decisions.append([envs.observations.copy(), envs.states.suggestion.copy()])
            actor(envs, model, sample=False)()
            decisions[-1].append(envs.actions.copy())
            searcher.improve(np.arange(12), envs.agent_memory)
            decisions[-1].append(envs.actions.copy())
        assert (runs.pile != piles).any(axis=1).all()
        np.testing.assert_equal(*decisions)
    assert hidden >= {t.HOUSE, t.MARK, t.WHEEL, t.ACORN}
    assert (decisions[0][2] != decisions[0][3]).any()


def test_the_scripted_player_passes_ante_5_and_is_accounted_for():
    played = playmill.evaluate("balatro@scripted", episodes=200, seed=7)
    assert played.metrics["ante"].low > 5
    tables = {
        each.title: each.rows for each in analyse_player(spec_of(build("balatro")), "scripted", 200, 7, Runtime())
    }
    wins = round(200 * played.success.mean)
    assert tables["Wins by deck"] == [["red", (wins, 200)]]
    for title in ("The ante that ends a run", "The blind that ends a run"):
        assert sum(row[1][0] for row in tables[title]) == 200 - wins
    assert len(tables["Jokers"]) > 80


def test_the_shipped_policy_beats_the_scripted_player():
    trained, scripted = (playmill.evaluate(f"balatro@{name}", episodes=200, seed=8) for name in ("trained", "scripted"))
    assert trained.success.low > max(scripted.success.high, 0.2)


def test_the_curriculum_goes_through_antes_and_then_stakes():
    game = game_of(np.concatenate([make_start("", 0, stake, {"level": 10**4}) for stake in (1, 2)]), Settings())
    assert [stage.name for stage in game.stages] == ["ante 2", "ante 5", "white stake", "red stake"]
    envs = started(game)
    for stage, (blinds, stakes) in enumerate([(6, {1}), (15, {1}), (24, {1}), (24, {1, 2})]):
        envs.resize(64)
        envs.set_stages(stage)
        envs.reset()
        assert set(envs.states.run.stake) == stakes
        results, _ = envs.play_episodes(derive_seeds(0, Purpose.TRAINING, 64), lambda _: envs.scripted_actions(), 999)
        assert np.median(results.metrics["blinds"][results.successes > 0]) == blinds


def test_following_the_advice_is_legal_and_a_file_gives_the_same(tmp_path):
    moves = []
    while not any(each.startswith("cash; ") for each in moves):
        ranked = AdviseCommand(moves="; ".join(moves), steps=1).run("TEST")[0]["ranked"]
        assert all(0 <= each["chance"]["low"] <= each["chance"]["high"] <= 1 for each in ranked)
        for each in ranked:
            Table().do("; ".join([*moves, each["moves"]]).lower())
        moves.append(ranked[0]["moves"])
        if len(moves) == 1:
            (file := tmp_path / "run.json").write_text(json.dumps({"seed": "TEST"}))
            assert AdviseCommand(steps=1).run(str(file))[0]["ranked"] == ranked


@pytest.mark.parametrize(
    ("moves", "message"),
    [("select; plya 1", "'plya 1'.*play"), ("help", "no move"), ("select" + "; play 8" * 4, "already lost")],
)
def test_advice_names_the_move_that_is_wrong(moves, message):
    with pytest.raises(InputError, match=message):
        AdviseCommand(moves=moves).run("TEST")


def test_it_is_drawn(tmp_path):
    viewing = playmill.watch("balatro@scripted", video=tmp_path / "a.gif", seconds=0.5, speed=30)
    assert viewing.steps > 10


def test_a_run_from_the_menu_is_one_that_a_person_could_type():
    envs = started(game := build("balatro", seed="TYPED"), 1)
    typed = Table("TYPED")
    while not envs.outcomes[0] and typed.run.ante < 5:
        envs.scripted_actions()
        desk = proxy(np.asarray(envs.states).copy()[0])
        option = desk.menu[envs.actions[0, 0]]
        if option.verb == t.SELECT_BLIND:
            arrange_jokers(desk, proxy(game.tables))
        serials = [joker.card.serial for joker in first(desk.run.jokers, desk.run.joker_count)]
        typed.do(described(typed.run, option, moves_of(typed.run, option, serials))["moves"])
        typed.do("cash" * (typed.run.phase == t.CASH_OUT))
        envs.step()
    assert typed.run.ante == 5
    assert describe(typed.run, typed.book) == describe(proxy(np.asarray(envs.states)[0]).run, typed.book)
