"""`balatro advise --live` and `balatro autoplay`, against a stand-in for BalatroBot on a local port."""

import socket

import pytest

from playmill import InputError
from playmill.games.balatro import constants as c
from playmill.games.balatro.commands import AdviseCommand, AutoplayCommand
from playmill.games.balatro.definitions import KEYS
from playmill.games.balatro.live import client
from playmill.games.balatro.live.calls import calls_for
from playmill.games.balatro.text.console import read_command
from playmill.games.balatro.text.notation import describe
from support.balatro import Scenario
from support.balatro_bot import Game, serving
from support.balatro_saves import save_bytes, save_of

RICH = {"money": 90, "level": 40, "jokers": ["green_joker", "hanging_chad"], "consumables": ["death"]}
IN_SHOP = "select; play 1; cash"


def position_of(game):
    with serving(game) as address:
        bot = client.Bot(address)
        return bot.position(bot.state())


def test_a_live_position_has_all_that_a_save_has():
    played = Scenario(**RICH).do(IN_SHOP)
    game = Game(played, passing=1)
    position = position_of(game)
    assert describe(position.session.run, played.tables) == describe(played.run, played.tables)
    assert (position.notes, game.calls) == ([], ["gamestate", "gamestate", "save"])


def test_without_a_save_the_state_is_used_and_said_to_lack_counters():
    position = position_of(Game(Scenario(**RICH).do(IN_SHOP), refused=["save"]))
    assert position.session.run.jokers[0].counter == 0
    assert "counters" in position.notes[0]


def test_a_game_on_another_machine_is_not_asked_to_write_a_file(monkeypatch):
    monkeypatch.setattr(client, "_LOCAL_HOSTS", ())
    game = Game(Scenario())
    position_of(game)
    assert game.calls == ["gamestate"]


def test_a_partly_used_pack_is_read_from_the_state_and_the_save_together():
    played = Scenario(**RICH).do(IN_SHOP)
    played.run.packs[0].key = KEYS["p_celestial_mega"]
    game = Game(played)
    game.call("buy", {"pack": 0})
    game.call("pack", {"card": 1})
    session = position_of(game).session
    assert (played["picks"], played.run.jokers[0].counter) == (1, 1)
    assert describe(session.run, session.tables) == describe(played.run, played.tables)
    assert session.run.phase_after_pack == c.SHOP


@pytest.mark.parametrize(
    ("before", "typed"),
    [
        ("", "skip"),
        ("select", "play 4 1 2"),
        ("select", "discard 8 3"),
        ("select", "use 1 7 2"),
        (IN_SHOP, "sell 2; buy 1"),
        (IN_SHOP, "cashin 1"),
        (IN_SHOP, "buy 2 use"),
        (IN_SHOP, "redeem 1"),
        (IN_SHOP, "reroll"),
        (IN_SHOP, "move 2 1; next"),
        (f"{IN_SHOP}; open 1", "take 2"),
        (f"{IN_SHOP}; open 1", "skip"),
    ],
)
def test_the_calls_for_a_move_do_what_the_move_does(before, typed):
    played, game = Scenario(**RICH).do(before), Game(Scenario(**RICH).do(before))
    for session in (played, game.session):
        session.run.offers[1].key = KEYS["c_pluto"]
    moves = [read_command(played.run, played.tables, each.split()) for each in typed.split("; ")]
    for call in calls_for(played.run, moves):
        game.call(*call)
    assert describe(game.session.run, played.tables) == describe(played.do(typed).run, played.tables)


@pytest.mark.parametrize(
    ("before", "typed"), [("", "reroll"), (f"{IN_SHOP}; open 1", "sell 1; take 1"), (IN_SHOP, "buy 1 use")]
)
def test_moves_that_the_mod_lacks_have_no_calls(before, typed):
    played = Scenario(**RICH | {"vouchers": ["directors_cut"], "consumables": ["death", "star"]}).do(before)
    moves = [read_command(played.run, played.tables, each.split()) for each in typed.split("; ")]
    assert calls_for(played.run, moves) == []


@pytest.mark.slow
def test_live_advice_is_that_for_the_save_and_makes_no_move(tmp_path):
    played = Scenario(**RICH).do("select")
    (tmp_path / "save.jkr").write_bytes(save_bytes(save_of(played)))
    game = Game(played)
    with serving(game) as address:
        command = AdviseCommand(live=True, address=address, steps=500)
        assert command.run()[0] == AdviseCommand(steps=500).run(str(tmp_path / "save.jkr"))[0]
        followed = AdviseCommand(live=True, follow=True, address=f"http://{address}/", steps=1).run()
        assert "Small Blind" in next(followed)[1]
        played.do("play 1")
        assert next(followed)[0]["ranked"][0]["moves"] == "cash"
    assert set(game.calls) == {"gamestate", "save"}


@pytest.mark.slow
def test_autoplay_starts_a_run_and_plays_it_to_its_end(capsys):
    game = Game()
    with serving(game) as address:
        result, text = AutoplayCommand(deck="Blue", stake="2", seed="auto", address=address, steps=1).run()
    run = game.session.run
    assert (run.deck_number, run.stake, game.errors) == (1, 2, [])
    assert run.has_won or run.phase == c.GAME_OVER
    assert (result["end"], result["ante"]) == ("won" if run.has_won else "lost", run.ante)
    assert run.ante > 4
    assert set(game.calls) >= {"start", "select", "play", "discard", "cash_out", "buy", "pack", "next_round"}
    assert len(capsys.readouterr().err.splitlines()) >= result["moves"]
    assert result["end"] in text


@pytest.mark.slow
def test_autoplay_tries_the_next_move_if_one_is_refused_and_gives_up_no_run():
    game = Game(Scenario(), refused=["select"])
    with serving(game) as address:
        with pytest.raises(InputError, match="A run is in progress"):
            AutoplayCommand(seed="NEW", address=address).run()
        assert AutoplayCommand(address=address, max_moves=1, steps=1).run()[0] == {"end": "cut", "ante": 1, "moves": 1}
        assert game.session.run.skips == 1
        game.refused.add("skip")
        with pytest.raises(InputError, match="made none of the advised moves"):
            AutoplayCommand(address=address, steps=1).run()


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (b"<html>", "not valid JSON"),
        (b"[]", "result is missing"),
        (b'{"result": 7}', "should be a table"),
        (b'{"result": {}}', "state is missing"),
        (b'{"error": {"message": "\\u001b[2JBusy"}}', r"refused gamestate: '\\x1b\[2JBusy'"),
        (None, "no run"),
    ],
)
def test_an_answer_that_cannot_be_used_is_named(body, message):
    with serving(Game(), body) as address, pytest.raises(InputError, match=message):
        AdviseCommand(live=True, address=address).run()


def test_a_game_that_is_not_running_is_named():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))  # it is ours, and nothing listens on it
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(InputError, match=f"{address} does not answer"):
            AutoplayCommand(address=address).run()


@pytest.mark.parametrize("address", ["", "a:b", "a:99999", "https://a", "a/path", "me@a", "a b", "a..b"])
def test_a_malformed_address_is_refused(address):
    with pytest.raises(InputError, match="HOST:PORT"):
        client.Bot(address)


def test_a_proxy_is_not_used(monkeypatch):
    proxy = Game()
    with serving(proxy) as address:
        monkeypatch.setenv("http_proxy", f"http://{address}")
        monkeypatch.delenv("no_proxy", raising=False)
        assert position_of(Game(Scenario())).seed == "TEST"
    assert proxy.calls == []
