"""Reading saves and BalatroBot states, which are written here from simulated runs."""

import copy
import json
import os

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from playmill import InputError
from playmill.cli.main import main
from playmill.games.balatro import constants as c
from playmill.games.balatro.commands import ReadCommand
from playmill.games.balatro.definitions import KEYS
from playmill.games.balatro.rules import legality, streams
from playmill.games.balatro.saves import files
from playmill.games.balatro.saves.lua import MAX_DEPTH, parse_table
from playmill.games.balatro.saves.streams import parse_stream
from playmill.games.balatro.text.notation import describe
from playmill.games.balatro.text.session import Move, Session
from support.balatro import Scenario, mixed_starts
from support.balatro_saves import deflated, lua, save_bytes, save_of, state_of

RICH = {"money": 90, "level": 40, "jokers": ["green_joker", "runner foil", "egg"], "consumables": ["death"]}
IN_SHOP = "select; play 1; cash"


def read(save):
    return files.position_in(save_bytes(save))


def described(session):
    """Return a run's state, with its vouchers sorted, as a save does not keep their order."""
    state = describe(session.run, session.tables)
    return state | {"vouchers": sorted(state.get("vouchers", []))}


def random_move(session, rng):
    run = session.run
    while True:
        verb = int(rng.integers(len(c.VERBS)))
        places = tuple(rng.permutation(run.held)[: rng.integers(6)].tolist())
        move = Move(verb, int(rng.integers(3)) * legality.takes_index(verb), 0, places * legality.takes_cards(verb))
        is_unwelcome = verb in (c.SELL_JOKER, c.SKIP_BLIND) and rng.random() < 0.8
        if not is_unwelcome and legality.is_legal(run, session.tables, verb, move.place, 0, move.cards):
            return move


@pytest.mark.slow
def test_a_run_goes_on_from_its_save_as_it_would_have():
    rng = np.random.default_rng(0)
    phases = set()
    for start in rng.choice(mixed_starts(1, plain=False), 16):
        start["level"] = 200
        session = Session()
        session.begin(start[None])
        loaded = None
        move = Move(c.SELECT_BLIND)
        for step in range(60):
            run = session.run
            if run.phase == c.GAME_OVER or run.is_inexact:
                break
            # The game saves as a round ends, and before its payout spends any Investment Tags.
            has_round_ended = move.verb == c.PLAY_HAND and run.stage != c.SMALL
            if has_round_ended if run.phase == c.CASH_OUT else step % 6 == 5 and run.phase != c.PACK:
                loaded = read(save_of(session)).session
                phases.add(run.phase)
            move = random_move(session, rng)
            if loaded:
                assert described(loaded) == described(session)
                loaded.make(move)
            session.make(move)
    assert phases == {c.BLIND_SELECT, c.PLAY, c.CASH_OUT, c.SHOP}


def test_the_end_of_an_ante_pays_and_then_draws_the_next_boss():
    played = Scenario(**RICH).do(f"{IN_SHOP}; next; " * 2 + "select; play 1 2 3 4 5")
    loaded = read(save_of(played)).session
    assert (played["ante"], played["phase"]) == (2, "cash_out")
    for move in (c.TAKE_PAYOUT, c.NEXT_ROUND):
        assert described(loaded) == described(played)
        loaded.make(Move(move))
        played.make(Move(move))
    assert described(loaded) == described(played)


def test_an_investment_tag_pays_at_the_end_of_the_ante_that_was_saved():
    played = Scenario(**RICH).do(f"{IN_SHOP}; next; " * 2 + "select; play 1 2 3 4 5")
    save = save_of(played)
    save["tags"].append({"key": "tag_investment"})
    assert described(read(save).session) == described(played) | {"payout": played["payout"] + 25}


def test_a_save_as_a_pack_opens_gives_that_pack():
    played = Scenario(**RICH).do(IN_SHOP)
    save = save_of(played)
    save["ACTION"] = {"type": "use_card", "card": save["cardAreas"]["shop_booster"]["cards"][1]["sort_id"]}
    assert described(read(save).session) == described(played.do("open 2"))


def test_a_waiting_tag_is_applied():
    save = save_of(Scenario().do("skip"))
    save["tags"] = [{"key": "tag_orbital", "ability": {"orbital_hand": "Flush"}}, {"key": "tag_economy"}]
    run = read(save).session.run
    assert "have been applied" in read(save).notes[0]
    assert (run.levels[c.FLUSH], run.money, run.tag_count) == (4, 2 * save["GAME"]["dollars"], 0)


def test_a_hand_that_is_sorted_by_suit_stays_so_after_a_draw():
    played = Scenario().do("select")
    save = save_of(played)
    save["cardAreas"]["hand"]["config"]["sort"] = "suit desc"
    session = read(save).session
    session.make(Move(c.DISCARD_HAND, places=(0, 1)))
    assert described(session)["hand"] == sorted(played.do("discard 1 2")["hand"], key=lambda card: "SHCD".find(card[1]))


def test_the_manacle_takes_no_card_from_the_hand_size_for_good():
    played = Scenario(**RICH).do(f"{IN_SHOP}; next; " * 2)
    played.run.boss = KEYS["bl_manacle"]
    saves = [save_of(played.do("select")), save_of(played.do("play 1 2 3 4 5")), save_of(played)]
    saves[1]["BLIND"]["disabled"] = False
    saves[1]["cardAreas"]["hand"]["config"]["card_limit"] = 7
    saves[2]["BLIND"] = {"config_blind": "", "chips": 0}
    runs = [read(save).session.run for save in saves]
    assert [(run.hand_size, run.perks[c.HAND_SIZE]) for run in runs] == [(7, 8), (8, 8), (8, 8)]
    assert runs[1].payout == runs[2].payout == played["payout"]


def test_a_seed_keeps_its_zero():
    save = save_of(Scenario())
    hashes = []
    for seed in ("2420", "242O"):
        save["GAME"]["pseudorandom"] = {"seed": seed}
        assert read(save).seed == seed
        hashes.append(read(save).session.run.streams.seed_hash)
    assert hashes[0] != hashes[1] == Scenario("242O").run.streams.seed_hash


def test_serials_that_start_again_keep_the_stored_order():
    played = Scenario(**RICH).do(IN_SHOP)
    save = save_of(played)
    for card in save["cardAreas"]["shop_jokers"]["cards"] + save["cardAreas"]["deck"]["cards"][:2]:
        card["sort_id"] = 1
    run = read(save).session.run
    serials = [run.deck[number].serial for number in range(52)]
    assert serials == sorted(set(serials))
    assert run.offers[0].card.serial < run.jokers[0].card.serial <= run.serial
    assert described(read(save).session) == described(played)


def test_the_next_boss_of_an_old_version_is_a_guess_that_the_seed_does_not_decide():
    save = save_of(Scenario(**RICH).do(IN_SHOP)) | {"VERSION": "1.0.0k-FULL"}
    save["GAME"]["round_resets"]["blind_states"] = dict.fromkeys(["Small", "Big", "Boss"], "Defeated")
    guesses = set()
    for seed in "ABCD":
        save["GAME"]["pseudorandom"] = {"seed": seed}
        run = read(save).session.run
        guesses.add((run.boss, run.skip_tags[0], run.stage))
    assert len(guesses) == 1
    assert ["guesses" in note or "1.0.1" in note for note in read(save).notes] == [True, True]


def test_what_steamodded_stores_elsewhere():
    played = Scenario(**RICH).do("select")
    save = save_of(played)
    game = save["GAME"]
    voucher = game["current_round"]["voucher"]
    game["current_round"]["voucher"] = {1: voucher, "spawn": {voucher: True}}
    game["bosses_used"] = {"boss": game["bosses_used"], "small": {"bl_small": 1}}
    game["smods_version"] = "1.0.0~BETA"
    save["cardAreas"]["hand"]["config"] = {"card_limits": {"total_slots": 11}}
    save["cardAreas"]["jokers"]["config"] = {"card_limits": {"card_limit": 7}}
    position = read(save)
    run = position.session.run
    assert (run.hand_size, run.joker_slots, run.voucher, run.marks[run.boss]) == (11, 7, played.run.voucher, 1)
    assert "Steamodded" in position.notes[0]


def test_every_name_of_a_stream_is_read_back():
    for name in streams.NAMES:
        for source in streams.SOURCES if "#" in name else [""]:
            spelt = name.replace("#", source).replace("@", "11") + "_resample3"
            number = streams.stream_id(name) + streams.source_id(source) + 2 * streams.ATTEMPT
            assert parse_stream(spelt) == (number, 11 if "@" in name else None)
    assert parse_stream("hashed_seed") is parse_stream("Planetblusl1") is None


@pytest.mark.parametrize("uses_keys", [False, True])
@pytest.mark.parametrize("moves", ["", "select", "select; play 1", IN_SHOP, f"{IN_SHOP}; open 1", f"{IN_SHOP}; open 2"])
def test_a_state_gives_the_position(moves, uses_keys):
    cards = [[number, "glass holo blue_seal"] for number in range(0, 52, 2)]
    played = Scenario(stake=8, money=90, level=40, jokers=["joker foil"], vouchers=["grabber"], cards=cards).do(moves)
    answer = {"jsonrpc": "2.0", "id": 1, "result": state_of(played, uses_keys)}
    position = files.position_in(json.dumps(answer).encode())
    unknown = {"targets": None}
    assert described(position.session) | unknown == described(played) | unknown
    assert "counters" in position.notes[-1]


def changed(path, value):
    """Return the bytes of a save in a shop, with the value at a dotted path replaced."""
    save = table = save_of(Scenario(**RICH).do(IN_SHOP))
    *outer, last = [int(name) if name.isdigit() else name for name in path.split(".")]
    for name in outer:
        table = table[name]
    table[last] = value
    return save_bytes(save)


REFUSALS = [
    (("cardAreas.jokers.cards.0.save_fields.center", "j_cry_googol"), "joker 'j_cry_googol', which comes from a mod"),
    (("cardAreas.deck.cards.3.save_fields.center", "m_cry_echo"), "m_cry_echo"),
    (("cardAreas.deck.cards.3.save_fields.card", "bunc_FLEURON_A"), "bunc_FLEURON_A"),
    (("cardAreas.deck.cards.3.seal", "cry_azure"), "cry_azure"),
    (("cardAreas.jokers.cards.0.edition", {"type": "cry_mosaic"}), "cry_mosaic"),
    (("cardAreas.shop_booster.cards.0.save_fields.center", "p_cry_code_1"), "p_cry_code_1"),
    (("GAME.used_vouchers", {"v_cry_tag": True}), "v_cry_tag"),
    (("GAME.round_resets.blind_choices.Boss", "bl_cry_box"), "bl_cry_box"),
    (("GAME.round_resets.blind_tags.Big", "tag_cry_cat"), "tag_cry_cat"),
    (("BACK.key", "b_cry_beta"), "b_cry_beta"),
    (("GAME.stake", 9), "stake 9"),
    (("GAME.challenge", "c_omelette_1"), "challenge 'c_omelette_1'"),
    (("STATE", 4), "game over"),
    (("STATE", 999), "STATE 999"),
    (("STATE", 1), "no hand can be played"),
    (("ACTION", {"type": "use_card", "card": 1}), "not in its shop"),
    (("GAME.dollars", None), "GAME.dollars is missing"),
    (("GAME.dollars", "lots"), "GAME.dollars must be a whole number"),
    (("GAME.hands", 7), "GAME.hands should be a table"),
    (("cardAreas", None), "holds no run"),
    (b"", "half written"),
    (b"\x00\x01\x02" * 99, "half written"),
    (b'return {["STATE"]=os.execute("echo"),}', "not a plain table"),
    (b"return {} print(1)", "More text follows"),
    (deflated('if not OmegaMeta then return {["GAME"]={["won"]=true,},} end return {}'), "Talisman"),
    (deflated('return {["GAME"]={["chips"]=to_big({1,2},1),},}'), "Talisman"),
    (deflated("return {" + "[1]={" * 10**5), f"nested more than {MAX_DEPTH} deep"),
    (deflated("return " + " " * 2**25), "inflates to more than 16 MB"),
    (json.dumps({"state": "MENU", "ante_num": 1}).encode(), "no run"),
    (json.dumps({"state": "DRAW_TO_HAND", "ante_num": 1}).encode(), "passing moment"),
    (json.dumps({"jsonrpc": "2.0", "error": {"message": "Busy"}}).encode(), "Busy"),
    (b'{"ante_num": 1, "sta', "not valid JSON"),
]


@pytest.mark.parametrize(("content", "words"), REFUSALS, ids=[words for _, words in REFUSALS])
@pytest.mark.parametrize("verb", ["read", "advise", "score"])
def test_a_refusal_names_its_cause(tmp_path, capsys, verb, content, words):
    file = tmp_path / "save.jkr"
    file.write_bytes(changed(*content) if isinstance(content, tuple) else content)
    status = main(["balatro", verb, str(file)])
    printed, log = capsys.readouterr()
    assert (status, printed, words in log) == (2, "", True), log


def test_a_half_written_save_is_called_that():
    text = "return " + lua(save_of(Scenario()))
    for content in (deflated(text), text.encode()):
        for length in range(7, len(content), len(content) // 40):
            with pytest.raises(InputError, match="half written"):
                files.position_in(content[:length])


SHOP_SAVE = save_of(Scenario(**RICH).do(IN_SHOP))
ROUND_STATE = state_of(Scenario(**RICH).do("select; discard 1"))


@settings(max_examples=150)
@given(
    st.booleans(),
    st.lists(st.integers(0, 999), min_size=1, max_size=6),
    st.sampled_from([None, True, -1, 0, 0.5, 10**6, 1e308, float("inf"), float("nan"), "", "j_joker", {}, [1]]),
)
def test_any_value_anywhere_is_read_or_refused(is_state, path, value):
    root = table = copy.deepcopy(ROUND_STATE if is_state else SHOP_SAVE)
    for depth, number in enumerate(path, start=1):
        name = number % len(table) if isinstance(table, list) else list(table)[number % len(table)]
        if depth == len(path) or not (table[name] and isinstance(table[name], dict | list)):
            table[name] = value
            break
        table = table[name]
    try:
        session = files.position_in(json.dumps(root).encode() if is_state else save_bytes(root)).session
        assert json.dumps(described(session), allow_nan=False)
    except InputError as error:
        assert len(str(error)) < 400  # noqa: PT017


SCALARS = st.booleans() | st.integers(-(10**13), 10**13) | st.sampled_from([0.25, 1e308, -np.inf]) | st.text()
VALUES = st.recursive(SCALARS, lambda inner: st.dictionaries(st.integers(1, 9), inner), max_leaves=8)


@settings(max_examples=50)
@given(st.dictionaries(st.text(), VALUES, max_size=3))
def test_a_table_is_parsed_as_it_was_written(table):
    assert parse_table("return " + lua(table)) == table


def test_escapes_and_keys():
    assert parse_table(r'return {[2]="a\13b\n\"",["2"]=1e+2,}') == {2: 'a\rb\n"', "2": 100}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_save_as_plain_text_reads_the_same(encoding):
    text = ("return " + lua(SHOP_SAVE)).replace(",[", ",\r\n  [") + "\r\n"
    assert described(files.position_in(text.encode(encoding)).session) == described(read(SHOP_SAVE).session)


@pytest.mark.parametrize(
    ("platform", "folder"),
    [
        ("win32", "AppData/Roaming/Balatro"),
        ("darwin", "Library/Application Support/Balatro"),
        (
            "linux",
            ".local/share/Steam/steamapps/compatdata/2379780/pfx/drive_c/users/steamuser/AppData/Roaming/Balatro",
        ),
    ],
)
def test_the_save_is_found_where_the_game_keeps_it(monkeypatch, tmp_path, platform, folder):
    for name, value in {"HOME": tmp_path, "USERPROFILE": tmp_path, "APPDATA": tmp_path / "AppData/Roaming"}.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.setattr(files, "sys", type("System", (), {"platform": platform}))
    with pytest.raises(InputError, match=r"Give the path of your save\.jkr"):
        ReadCommand().run()
    for profile, seed in (("1", "OLD"), ("2", "NEW"), ("3", None)):
        save = tmp_path / folder / profile / "save.jkr"
        save.parent.mkdir(parents=True)
        if seed:
            save.write_bytes(save_bytes(save_of(Scenario(seed))))
            os.utime(save, (int(profile), int(profile)))
    assert ReadCommand().run()[0]["seed"] == "NEW"
    (tmp_path / folder / "settings.jkr").write_bytes(save_bytes({"profile": 1}))
    assert ReadCommand().run()[0]["seed"] == "OLD"
    (tmp_path / folder / "settings.jkr").write_bytes(save_bytes({"profile": 3}))
    with pytest.raises(InputError, match="start a run first"):
        ReadCommand().run()


def test_read_shows_the_run_after_the_moves_made_since_and_changes_no_file(tmp_path):
    file = tmp_path / "save.jkr"
    file.write_bytes(save_bytes(SHOP_SAVE))
    result, text = ReadCommand(moves="sell 3; move 2 1").run(str(tmp_path))
    assert {name: result[name] for name in ("deck", "phase", "jokers", "consumables", "hand", "deck_size")} == {
        "deck": "Red Deck",
        "phase": "shop",
        "jokers": ["j_runner", "j_green_joker"],
        "consumables": ["c_death"],
        "hand": [],
        "deck_size": 52,
    }
    assert result["money"] == SHOP_SAVE["GAME"]["dollars"] + 5
    assert "Runner (foil)" in text
    assert (list(tmp_path.iterdir()), file.read_bytes()) == ([file], save_bytes(SHOP_SAVE))
