"""`balatro advise`, the best play of `balatro score`, and the order of the cards in a hand."""

import itertools
import json
import math
import random
import signal
import subprocess
from pathlib import Path

import pytest

from playmill import InputError
from playmill.games.balatro import constants as c
from playmill.games.balatro.advice.best_play import find_best_play
from playmill.games.balatro.advice.odds import draw_odds
from playmill.games.balatro.commands import AdviseCommand, ReadCommand, ReplayTracesCommand, ScoreCommand
from playmill.games.balatro.definitions import KEYS
from playmill.games.balatro.menu import rows
from playmill.games.balatro.rules.piles import choose
from playmill.games.balatro.rules.poker import classify
from playmill.games.balatro.text.notation import first
from playmill.games.balatro.text.session import Move, Session
from support import PLAYMILL, posix_only
from support.balatro import Scenario
from support.balatro_saves import save_bytes, save_of

MENU_POLICY = Path(__file__).parents[2] / "runs/samples/format-1/balatro"
FLUSH_DRAW = "AH, JH, 8H, 3H, KS, 9C, 6D, 2C"


@pytest.fixture
def saved(tmp_path):
    def saved(save):
        file = tmp_path / "save.jkr"
        file.write_bytes(save_bytes(save if isinstance(save, dict) else save_of(save)))
        return str(file)

    return saved


def copy_of(session):
    copied = Session()
    copied.record[:] = session.record
    return copied


@pytest.mark.parametrize(("cards", "score"), [([0, 1, 2, 3, 4], 144), ([4, 3, 2, 1, 0], 128)])
def test_a_trace_plays_its_cards_in_their_listed_order(tmp_path, cards, score):
    start = {"jokers": ["Splash", "Hanging Chad"]}
    play = {"type": "play_hand", "cards": cards}
    dragged = [{"type": "order_hand", "cards": cards}, play | {"cards": sorted(cards)}]
    for actions in ([play], dragged):
        steps = [{"action": action} for action in [{"type": "select_blind"}, *actions]]
        (tmp_path / "run.json").write_text(json.dumps({"seed": "ALEEB", "start": start, "steps": steps}))
        assert ReplayTracesCommand().run(str(tmp_path / "run.json"))[0][0]["steps"][-1]["play"]["score"] == score


def test_typed_cards_are_ordered_and_death_copies_the_second():
    played = Scenario(consumables=["death"]).do("select").hold(FLUSH_DRAW)
    assert played.do("order 2c ah jh")["hand"] == ["2C", "AH", "8H", "3H", "KS", "9C", "6D", "JH"]
    assert played.do("use 1 6d ah")["hand"] == ["2C", "AH", "8H", "3H", "KS", "9C", "AH", "JH"]
    with pytest.raises(InputError, match="two or more"):
        played.do("order 1")
    with pytest.raises(InputError, match="1 to 5 cards"):
        played.do("play 6 5 4 3 2 1")
    assert played["hand"][0] == "2C"


@pytest.mark.parametrize(
    ("aim", "kept", "jokers", "hand_type"),
    [
        (rows.FOR_FLUSH, 0b00001111, [], c.FLUSH),
        (rows.FOR_FLUSH, 0b00001111, ["smeared"], c.FLUSH),
        (rows.FOR_STRAIGHT, 0b00110111, [], c.STRAIGHT),
        (rows.FOR_STRAIGHT, 0b00110111, ["four_fingers"], c.STRAIGHT),
        (rows.FOR_STRAIGHT, 0b00011011, ["shortcut"], c.STRAIGHT),
    ],
)
def test_the_odds_of_a_draw_are_those_of_all_draws(aim, kept, jokers, hand_type):
    run = Scenario(jokers=jokers).do("select").hold(FLUSH_DRAW).run
    run.pile_size = 11
    thrown = 0b11000000
    odds = draw_odds(run, aim, kept, thrown)
    hits = 0
    for drawn in itertools.combinations(first(run.pile, 11), 2):
        run.hand[6], run.hand[7] = drawn
        contains = 0
        for places in itertools.combinations(range(8), 5):
            choose(run, run.played, sum(1 << place for place in places), False)
            classify(run, run.played)
            contains |= run.played.contains
        hits += contains >> hand_type & 1
    assert 0 < odds.probability == pytest.approx(hits / math.comb(11, 2))


def test_the_odds_of_another_card_of_a_rank():
    run = Scenario().do("select").hold("KH, KS, 9C, 9D, 5D, 4C, 3S, 2C").run
    outs = sum(run.deck[number].rank in (9, c.KING) for number in first(run.pile, 44))
    expected = 1 - math.comb(44 - outs, 4) / math.comb(44, 4)
    assert draw_odds(run, rows.FOR_GROUPS, 0b1111, 0b11110000) == (
        "another King or 9",
        pytest.approx(expected),
        c.FULL_HOUSE,
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("jokers", "hand", "boss"),
    [
        (["hanging_chad", "photograph"], "AH mult, KH, 8H glass, 5H, 3H", "bl_wall"),
        (["splash", "ancient", "fibonacci"], "AS, QS glass, 8D, 8C polychrome, 2S mult", "bl_psychic"),
        (["half", "baron"], "KS, KH, KH, 9C steel, 9D", "bl_final_bell"),
    ],
)
def test_the_best_play_is_the_best_of_all_cards_and_orders(jokers, hand, boss):
    session = Scenario("BEST", jokers=jokers)
    session.run.stage = c.BOSS
    session.run.boss = KEYS[boss]
    session.run.lasting_perks[c.HAND_SIZE] = 5
    session.do("select").hold(hand)
    scores = {}
    for places in itertools.chain.from_iterable(itertools.permutations(range(5), count) for count in range(1, 6)):
        trial = copy_of(session)
        try:
            trial.make(Move(c.PLAY_HAND, places=places))
        except InputError:  # it lacks the forced card
            continue
        scores[places] = trial.run.last_score
    best = find_best_play(session)
    assert best.score == scores[best.move.places] == max(scores.values())


def test_score_finds_the_best_play_of_a_save(saved):
    played = Scenario(jokers=["hanging_chad", "photograph"]).do("select").hold("AH, KH, 8H, 5H, 3H, 2C, 2D, 2S")
    (result,), text = ScoreCommand().run(saved(played))
    assert (result["hand"], result["played"][0], result["score"]) == ("Flush", "KH", (35 + 37 + 20) * 4 * 8)
    assert played.do(result["moves"]).run.last_score == result["score"]
    assert "Photograph" in text.partition("Best: play KH")[2]
    with pytest.raises(InputError, match="not in a round"):
        ScoreCommand().run(saved(played))


@pytest.mark.slow
def test_the_pick_is_marked_and_agrees_with_the_figures():
    result, text = AdviseCommand(moves="select").run("ALEEB")
    pick, *others = ranked = result["ranked"]
    chances = [each["chance"]["mean"] for each in ranked]
    assert chances == sorted(chances, reverse=True)
    assert [each["pick"] for each in ranked] == [True] + [False] * len(others)
    assert f"Pick: {pick['text']}" in text
    assert ("close call" in text) == any(each["close"] for each in others)
    assert all(each["close"] for each in others if each["chance"]["mean"] == chances[0])
    assert 0.5 < chances[0] < 1


@pytest.mark.slow
def test_advice_names_the_hand_its_score_and_the_odds_and_sees_a_clear_choice(saved):
    played = Scenario().do("select").hold("AH, KH, JH, 8H, 9S, 6C, 4D, 2C")
    played.run.hands = 1
    result, text = AdviseCommand().run(saved(played))
    pick, *others = result["ranked"]
    hearts = sum(played.run.deck[number].suit == c.HEARTS for number in first(played.run.pile, 44))
    odds = 1 - math.comb(44 - hearts, 4) / math.comb(44, 4)
    assert (pick["text"], pick["moves"]) == ("Discard 9S 6C 4D 2C", "discard 9S 6C 4D 2C")
    assert pick["draw"] == {"aim": "a Flush of Hearts", "probability": pytest.approx(odds)}
    assert f"Pick: Discard 9S 6C 4D 2C: {odds:.0%} to draw a Flush of Hearts." in text
    plays = [each for each in others if "score" in each]
    assert {(each["hand"], each["score"], each["chance"]["mean"] < 0.1, each["close"]) for each in plays} == {
        ("High Card", 16, True, False)
    }


@pytest.mark.slow
@pytest.mark.parametrize(("boss", "is_flush_allowed"), [("bl_mouth", True), ("bl_eye", False)])
def test_no_draw_is_named_that_the_boss_forbids(saved, boss, is_flush_allowed):
    played = Scenario()
    played.run.stage = c.BOSS
    played.run.boss = KEYS[boss]
    played.do("select").hold("AH, JH, 8H, 3H, 2H").do("play 1 2 3 4 5").hold("AS, QS, TS, 4S, TD, 9C, 8D, 4C")
    result, text = AdviseCommand(policy="balatro@scripted", steps=1).run(saved(played))
    aims = {each["draw"]["aim"] for each in result["ranked"] if "draw" in each}
    assert {"Flush" in aim for aim in aims} == {is_flush_allowed}
    assert ("That is Flush." if is_flush_allowed else "Played: Flush.") in text


@pytest.mark.slow
def test_different_moves_have_different_words(saved):
    twins = Scenario(jokers=["duo", "joker"], level=20, money=30).do("select").hold("KH, KH glass, KH steel, KH foil")
    in_round = AdviseCommand(policy="balatro@scripted", steps=1).run(saved(twins))[0]["ranked"]
    twins.do("play 1 2; cash")
    twins.run.packs[1].key = twins.run.packs[0].key
    in_shop = AdviseCommand(policy="balatro@scripted", steps=1).run(saved(twins))[0]["ranked"]
    for ranked in (in_round, in_shop):
        assert len({each["text"] for each in ranked}) == len(ranked)
    assert "Order the jokers, and go on to the Big Blind" in {each["text"] for each in in_shop}


def with_other_secrets(save, seed):
    """Change all that a player cannot see in a save: the seed, the streams, and where the face-down cards are."""
    rng = random.Random(seed)
    save["GAME"]["pseudorandom"] = dict.fromkeys(save["GAME"]["pseudorandom"], rng.random()) | {"seed": f"S{seed}"}
    save["GAME"]["orbital_choices"][1]["Boss"] = rng.choice(["Pair", "Flush", "Straight"])
    hand = save["cardAreas"]["hand"]["cards"]
    pile = save["cardAreas"]["deck"]["cards"]
    for place, card in enumerate(hand):
        if card["facing"] == "back":
            other = rng.randrange(len(pile))
            hand[place], pile[other] = pile[other], card
    rng.shuffle(pile)
    if save["BLIND"]["config_blind"] == "bl_final_acorn":
        rng.shuffle(save["cardAreas"]["jokers"]["cards"])
    return save


@pytest.mark.slow
@pytest.mark.parametrize(
    ("boss", "moves"),
    [
        ("bl_house", "select"),
        ("bl_wheel", "select; discard 1 2 3 4 5"),
        ("bl_final_acorn", "select"),
        ("bl_wall", ""),
        ("bl_wall", "select; play 1 2 3 4 5"),
        ("bl_wall", "select; play 1 2 3 4 5; cash"),
    ],
)
def test_advice_is_the_same_whatever_is_hidden(saved, boss, moves):
    played = Scenario(jokers=["joker", "duo", "misprint"], money=20, level=30 if boss == "bl_wall" else 1)
    played.run.stage = c.BIG if boss == "bl_wall" else c.BOSS
    played.run.boss = KEYS[boss]
    played.do(moves)
    advice = [AdviseCommand(steps=800).run(saved(with_other_secrets(save_of(played), seed))) for seed in (1, 2, 3)]
    assert advice[0] == advice[1] == advice[2]


@pytest.mark.slow
def test_the_shop_is_not_shown_before_a_real_player_has_cashed_out(saved):
    file = saved(Scenario(level=30).do("select; play 1"))
    assert [each["moves"] for each in AdviseCommand(steps=1).run(file)[0]["ranked"]] == ["cash"]
    assert "A reroll costs" in AdviseCommand(steps=1, moves="cash").run(file)[1]


@pytest.mark.slow
def test_a_run_that_has_won_is_advised_to_beat_its_ante(saved):
    chances = []
    for level in (1, 10**5):
        played = Scenario(level=level)
        played.run.ante = 10
        played.run.has_won = True
        result, text = AdviseCommand().run(saved(played))
        chances.append(result["ranked"][0]["chance"]["mean"])
    assert "chance of beating ante 10" in text
    assert chances[0] < 0.2 < 0.7 < chances[1]


@pytest.mark.slow
def test_following_the_advice_is_legal_and_a_file_gives_the_same(tmp_path):
    moves = []
    while not any(each.startswith("cash; ") for each in moves):
        ranked = AdviseCommand(moves="; ".join(moves), steps=1).run("TEST")[0]["ranked"]
        assert all(0 <= each["chance"]["low"] <= each["chance"]["high"] <= 1 for each in ranked)
        for each in ranked:
            Scenario().do("; ".join([*moves, each["moves"]]).lower())
        moves.append(ranked[0]["moves"])
        if len(moves) == 1:
            file = tmp_path / "run.json"
            file.write_text(json.dumps({"seed": "TEST"}))
            assert AdviseCommand(steps=1).run(str(file))[0]["ranked"] == ranked


@pytest.mark.slow
@pytest.mark.parametrize("policy", ["balatro@scripted", str(MENU_POLICY)])
def test_a_policy_without_a_critic_of_wins_plays_to_the_end(policy):
    result, text = AdviseCommand(moves="select", policy=policy, steps=1).run("TEST")
    assert "own estimates" not in text
    assert any("draw" in each for each in result["ranked"])
    for each in result["ranked"]:
        played = Scenario().do(f"select; {each['moves']}".lower())
        assert played.run.last_score == each.get("score", 0)


@pytest.mark.parametrize(
    ("flags", "run", "message"),
    [
        ({"moves": "select; plya 1"}, "TEST", "'plya 1'.*play"),
        ({"moves": "help"}, "TEST", "not a move"),
        ({"moves": "select" + "; play 8" * 4}, "TEST", "already lost"),
        ({"deck": "blue"}, "save.jkr", "only with a seed"),
        ({"follow": True}, "TEST", "needs a save"),
        ({"live": True}, "TEST", "Leave out RUN"),
        ({"address": "127.0.0.1"}, "TEST", "Add --live"),
        ({}, "absent.jrk", "There is no file absent.jrk"),
        ({}, "absent.jkr", "Cannot read the save"),
    ],
)
def test_advice_names_what_is_wrong(flags, run, message):
    with pytest.raises(InputError, match=message):
        AdviseCommand(**flags).run(run)


@posix_only
@pytest.mark.slow
def test_follow_advises_on_each_change_and_waits_out_a_broken_file(saved):
    played = Scenario()
    file = saved(played)
    arguments = [*PLAYMILL, "balatro", "advise", file, "--follow", "--steps=1", "--json"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert json.loads(process.stdout.readline())["ranked"][0]["moves"] in ("select", "skip")
            Path(file).write_bytes(save_bytes(save_of(played))[:999])
            assert any("half written" in line for line in process.stderr)
            saved(played.do("select"))
            moves = json.loads(process.stdout.readline())["ranked"][0]["moves"]
            assert ReadCommand(moves=moves).run(file)[0]["state"] != ReadCommand().run(file)[0]["state"]
        finally:
            process.send_signal(signal.SIGINT)
        assert (process.stdout.read(), process.wait()) == ("", 130)
