"""The ranked layout: its moves, its model of a round, its agents, and that nothing hidden reaches a decision."""

import numpy as np
import pytest

import playmill
from playmill.agents.baselines import ScriptedAgent
from playmill.agents.policy_agent import PolicyAgent
from playmill.envs.runtime import Runtime
from playmill.evaluation.analysis import analyse_agent
from playmill.games.balatro import constants as c
from playmill.games.balatro.advice.choices import moves_of, ranked_choice
from playmill.games.balatro.advice.words import move_words
from playmill.games.balatro.definitions import KEYS
from playmill.games.balatro.game import BalatroSettings, make_game
from playmill.games.balatro.menu.episode import arrange_jokers
from playmill.games.balatro.ranked import features as f
from playmill.games.balatro.text.console import command_for
from playmill.games.balatro.text.notation import describe, first
from playmill.games.balatro.text.starts import make_start
from playmill.kit.interpreted import proxy
from playmill.search.lookahead import LookaheadAgent, LookaheadSettings
from playmill.ui.viewer.decisions import DecisionMaker
from playmill.utils.seeding import Purpose, derive_seeds
from support import build, spec_of, started, trainer_for
from support.balatro import Scenario, is_score_known, mixed_starts

pytestmark = pytest.mark.slow

NETWORK = {"set_layers": 1, "set_encoder": "pooling", "pointers": ("move=moves",)}
IN_SHOP = "select; play 1; cash"


@pytest.fixture(scope="module")
def custom_game():
    return make_game(mixed_starts(4), BalatroSettings(endless=True))


def relist(envs):
    envs.states.move_count[:] = 0
    envs.step()


def listed_in(played):
    """Return an env in a scenario's position, and its moves by their words, the best first."""
    envs = started(build("balatro"), 1)
    envs.states["run"][0] = played.record[0]
    relist(envs)
    state = proxy(np.asarray(envs.states).copy()[0])
    choices = [ranked_choice(state, action) for action in range(state.move_count)]
    return envs, {move_words(played.run, played.tables, choice): state.moves[choice.action] for choice in choices}


def test_every_listed_move_is_legal_and_every_observation_is_small(custom_game):
    envs = started(custom_game, 96)
    used = set()
    for step in range(250):
        envs.scripted_actions() if step % 3 else envs.sample_actions()
        used |= set(envs.states.moves.option.verb[np.arange(96), envs.actions[:, 0]].tolist())
        envs.step()
        assert not envs.channel_rewards[:, -1].any()
        assert abs(envs.observations[:, : -f.MAX_MOVES * f.IDS]).max() < 200
    assert used == set(range(len(c.VERBS))) - {c.TAKE_PAYOUT, c.MOVE_JOKER, c.NEXT_ROUND}  # those go with other moves


def test_it_plays_alike_as_plain_python(custom_game):
    compiled = started(custom_game, 2)
    plain = started(custom_game, 2, mode="plain")
    for envs in (compiled, plain):
        envs.play_randomly(8)
    np.testing.assert_allclose(plain.observations, compiled.observations, atol=1e-3)


def test_a_play_scores_what_its_move_says_and_the_chance_of_a_round_is_about_right():
    envs = started(build("balatro", deck="all", stake="all"), 96)
    reordered = 0
    pending = {}  # by env: the chance at the start of its round
    rounds = []
    for _ in range(300):
        before = envs.states.copy()
        envs.scripted_actions()
        envs.step()
        for env, (state, after, ending) in enumerate(zip(before, envs.states.run, envs.outcomes, strict=True)):
            move = state["moves"][0]
            if move["option"]["verb"] == c.PLAY_HAND and is_score_known(state["run"]) and not ending:
                assert move["score"] == after["last_score"]
                reordered += move["order"] != 0
            if move["option"]["verb"] in (c.PLAY_HAND, c.DISCARD_HAND):
                pending.setdefault(env, min(move["features"][f.CHANCE], 1))
            if env in pending and (ending or after["phase"] != c.PLAY):
                rounds.append((pending.pop(env), ending != playmill.kit.FAILURE))
    chances, passed = np.array(rounds).T
    for low, high in ((0, 0.3), (0.3, 0.8), (0.8, 1)):
        is_in_range = (low <= chances) & (chances <= high)
        assert passed[is_in_range].mean() == pytest.approx(chances[is_in_range].mean(), abs=0.15)
    assert reordered > 10


def test_cards_are_reordered_where_that_pays():
    played = Scenario(jokers=["hanging_chad", "photograph"]).do("select").hold("AH, KH, 8H, 5H, 3H, 2C, 9D, 7S")
    played.run.goal = 10**4
    words, best = next(iter(listed_in(played)[1].items()))
    assert (words[:7], best.score) == ("Play KH", (35 + 37 + 20) * 4 * 8)


def test_death_copies_the_best_card_from_either_side():
    played = Scenario(consumables=["death"]).do("select").hold("AH glass red_seal, KH, 8H, 5H, 3H, 9C, 7D, 2S")
    envs, moves = listed_in(played)
    assert next(iter(moves)) == "Use Death on 2S AH"
    envs.step()
    assert describe(proxy(np.asarray(envs.states)[0]).run, played.tables)["hand"].count("AH glass red_seal") == 2


@pytest.mark.parametrize(
    ("joker", "words", "feature"),
    [
        ("square", "Play KS KH 3D 2C", f.GROWTH),
        ("faceless", "Discard KS KH JD", f.CASH),
        ("trading", "Discard 2C", f.CASH),
    ],
)
def test_a_joker_gets_the_move_that_it_rewards(joker, words, feature):
    played = Scenario(jokers=[joker]).do("select").hold("KS, KH, JD, 9C, 7S, 5H, 3D, 2C")
    moves = listed_in(played)[1]
    assert max(moves, key=lambda each: moves[each].features[feature]).startswith(words)


def test_a_hand_that_passes_is_kept_while_a_joker_grows():
    played = Scenario(jokers=["green_joker"]).do("select").hold("AH, KH, QH, JH, 9H, 7S, 4D, 2C")
    moves = listed_in(played)[1]
    assert (moves["Play 7S 4D 2C"].features[f.KEEPS_CLEAR], moves["Play AH KH QH JH 9H"].features[f.CLEARS]) == (1, 1)


def test_a_joker_is_offered_in_place_of_the_two_weakest_and_a_perishing_one_counts_for_less():
    played = Scenario(jokers=["duo", "gros_michel", "abstract", "sly", "cavendish"], level=9, money=50).do(IN_SHOP)
    played.run.offers[0].key = KEYS["j_baron"]
    sold = []
    for rounds_left in (5, 1):
        played.run.jokers[4].is_perishable = True
        played.run.jokers[4].rounds_left = rounds_left
        sold.append([words.partition(",")[0] for words in listed_in(played)[1] if "buy Baron" in words])
    assert [(len(each), "Sell Cavendish" in each) for each in sold] == [(2, False), (2, True)]


def test_the_viewer_names_the_joker_that_a_move_sells():
    envs, _ = listed_in(Scenario(jokers=["duo", "egg"], level=50).do(IN_SHOP))
    labels = [option.label for option in DecisionMaker(envs, ScriptedAgent()).decide().slots["move"]]
    names = [envs.spec.compiled_game.drawing.name_option(envs.states[0], 0, row) for row in range(f.MAX_MOVES)]
    assert labels == names[:1]
    assert {"Sell Egg for $5", "Sell The Duo for $4"} <= set(names)


def test_hidden_state_changes_no_decision_of_a_policy_or_of_search():
    game = build("balatro")
    bosses = [KEYS[f"bl_{name}"] for name in ("house", "mark", "wheel", "final_acorn")]
    model = trainer_for(game, **NETWORK).model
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
            envs.state_arrays()["players"][:] = players
            envs.states.plan[:] = c.PAIR
            relist(envs)
            decisions.append([envs.observations.copy()])
            PolicyAgent(model).bind(envs)()
            decisions[-1].append(envs.actions.copy())
            searcher()
            decisions[-1].append(envs.actions.copy())
        assert (runs.pile != piles).any(axis=1).all()
        np.testing.assert_equal(*decisions)
    assert hidden >= {c.HOUSE, c.MARK, c.WHEEL, c.ACORN}
    assert (decisions[0][1] != decisions[0][2]).any()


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


def test_the_shipped_policy_beats_the_scripted_agent_at_a_high_stake():
    trained, scripted = (
        playmill.evaluate(f"balatro@{name}", game_settings={"stake": "blue"}, episodes=80, seed=8)
        for name in ("trained", "scripted")
    )
    assert trained.success.low > max(scripted.success.high, 0.3)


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
    viewing = playmill.watch("balatro@trained", video=tmp_path / "a.gif", seconds=0.5, speed=30)
    assert viewing.steps > 10


def test_a_run_of_listed_moves_is_one_that_a_person_could_type():
    start = {"jokers": ["hanging_chad", "photograph"], "level": 3}
    game = make_game(make_start("TYPED", 0, 1, start), BalatroSettings())
    envs = started(game, 1)
    typed = Scenario("TYPED", **start)
    while not envs.outcomes[0] and typed.run.ante < 5:
        envs.scripted_actions()
        state = proxy(np.asarray(envs.states).copy()[0])
        choice = ranked_choice(state, envs.actions[0, 0])
        if choice.option.verb == c.SELECT_BLIND:
            arrange_jokers(state, proxy(game.tables))
        serials = [joker.card.serial for joker in first(state.run.jokers, state.run.joker_count)]
        typed.do("; ".join(command_for(typed.run, move) for move in moves_of(typed.run, choice, serials)))
        if typed.run.phase == c.CASH_OUT:
            typed.do("cash")
        envs.step()
    assert typed.run.ante == 5
    assert describe(typed.run, typed.tables) == describe(proxy(np.asarray(envs.states)[0]).run, typed.tables)
