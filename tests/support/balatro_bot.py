"""A stand-in for the mod BalatroBot 1.5.2, on a free local port. The simulator plays the part of the game."""

import contextlib
import itertools
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from unittest import mock

from playmill import InputError
from playmill.games.balatro import commands
from playmill.games.balatro import constants as c
from playmill.games.balatro.live.follow import follow_game, follow_save
from playmill.games.balatro.text import parser
from playmill.games.balatro.text.notation import first
from playmill.games.balatro.text.session import ORDER_HAND, Move, Session
from playmill.games.balatro.text.starts import make_start
from support.balatro_saves import BOT_STATES, save_bytes, save_of, state_of

ERRORS = {"INTERNAL_ERROR": -32000, "BAD_REQUEST": -32001, "INVALID_STATE": -32002, "NOT_ALLOWED": -32003}
MENU = {"state": "MENU", "deck": "RED", "stake": "WHITE", "ante_num": 1, "money": 0, "won": False}
STATES_OF = {
    **dict.fromkeys(["select", "skip"], "BLIND_SELECT"),
    **dict.fromkeys(["play", "discard"], "SELECTING_HAND"),
    **dict.fromkeys(["buy", "reroll", "next_round"], "SHOP"),
    **dict.fromkeys(["sell", "use"], "SELECTING_HAND SHOP"),
    "start": "MENU",
    "cash_out": "ROUND_EVAL",
    "pack": "SMODS_BOOSTER_OPENED",
    "rearrange": "SELECTING_HAND SHOP SMODS_BOOSTER_OPENED",
    "save": " ".join(BOT_STATES),
}
VERBS = {  # by the method, and the parameter that has its index
    ("select", None): c.SELECT_BLIND,
    ("skip", None): c.SKIP_BLIND,
    ("play", None): c.PLAY_HAND,
    ("discard", None): c.DISCARD_HAND,
    ("cash_out", None): c.TAKE_PAYOUT,
    ("reroll", None): c.REROLL,
    ("next_round", None): c.NEXT_ROUND,
    ("buy", "card"): c.BUY_CARD,
    ("buy", "voucher"): c.REDEEM_VOUCHER,
    ("buy", "pack"): c.OPEN_PACK,
    ("pack", "card"): c.CHOOSE_ITEM,
    ("pack", "skip"): c.SKIP_PACK,
    ("sell", "joker"): c.SELL_JOKER,
    ("sell", "consumable"): c.SELL_CONSUMABLE,
    ("use", "consumable"): c.USE_CONSUMABLE,
}


class BotError(Exception):
    """Its arguments are the error's name and its message."""


class Game:
    """The methods of the protocol.

    Attributes:
        session: The run, or None in the menu.
        calls: The name of each method that was called.
        errors: The message of each error that was answered.
        refused: Methods that are answered with an error, whatever the state.
        passing: How many times `gamestate` still gives a passing state.
    """

    def __init__(self, session=None, refused=(), passing=0):
        self.session = session
        self.calls = []
        self.errors = []
        self.refused = set(refused)
        self.passing = passing
        self._before_pack = None

    def call(self, method, params):
        self.calls.append(method)
        if method in self.refused:
            raise BotError("NOT_ALLOWED", f"{method} is switched off")
        if method == "health":
            return {"status": "ok"}
        if method == "gamestate":
            self.passing -= 1
            return self._state() | ({"state": "HAND_PLAYED"} if self.passing >= 0 else {})
        if method not in STATES_OF:
            raise BotError("BAD_REQUEST", f"Unknown method: {method}")
        state = BOT_STATES[self.session.run.phase] if self.session else "MENU"
        if state not in STATES_OF[method].split():
            raise BotError("INVALID_STATE", f"{method} is not possible in {state}")
        if method == "save":
            return self._save(**params)
        try:
            {"start": self._start, "rearrange": self._rearrange}.get(method, self._move)(method, **params)
        except InputError as error:
            raise BotError("NOT_ALLOWED", str(error)) from None
        return self._state()

    def _state(self):
        return state_of(self.session) if self.session else MENU

    def _save(self, path):
        in_shop_pack = self.session.run.phase == c.PACK and self.session.run.phase_after_pack == c.SHOP
        save = self._before_pack if in_shop_pack and self._before_pack else save_of(self.session)
        assert Path(path).is_absolute()
        Path(path).write_bytes(save_bytes(save))
        return {"success": True, "path": path}

    def _start(self, method, deck, stake, seed="MOCK"):
        assert deck.isupper()
        assert stake.isupper()
        self.session = Session()
        self.session.begin(make_start(seed, parser.read_deck(deck), parser.read_stake(stake)))

    def _rearrange(self, method, hand=None, jokers=None):
        run = self.session.run
        order, count = (jokers, run.joker_count) if hand is None else (hand, run.held)
        if sorted(order) != list(range(count)):
            raise BotError("BAD_REQUEST", "The order must have every index once")
        if hand:
            self.session.make(Move(ORDER_HAND, places=tuple(hand)))
            return
        wanted = [run.jokers[place].card.serial for place in jokers]
        for place, serial in enumerate(wanted):
            source = [joker.card.serial for joker in first(run.jokers, count)].index(serial)
            self.session.make(Move(c.MOVE_JOKER, source, place))

    def _move(self, method, cards=(), targets=(), **index):
        name, place = next(iter(index.items()), (None, 0))
        verb = VERBS[method, name]
        if verb == c.OPEN_PACK:
            before = save_of(self.session)
            serial = before["cardAreas"]["shop_booster"]["cards"][place]["sort_id"]
            self._before_pack = before | {"ACTION": {"type": "use_card", "card": serial}}
        # The game plays the chosen cards from left to right, whatever their order in the request.
        self.session.make(Move(verb, 0 if name == "skip" else place, places=tuple(sorted([*cards, *targets]))))


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        game = self.server.game
        try:
            is_valid = request.get("jsonrpc") == "2.0" and type(request.get("id")) in (int, str)
            if not (is_valid and self.path == "/" and isinstance(request.get("params", {}), dict)):
                raise BotError("BAD_REQUEST", "Invalid request")
            answer = {"result": game.call(request["method"], request.get("params", {}))}
        except BotError as error:
            name, message = error.args
            game.errors.append(message)
            answer = {"error": {"code": ERRORS[name], "message": message, "data": {"name": name}}}
        body = self.server.fixed_body or json.dumps(answer | {"jsonrpc": "2.0", "id": request.get("id")}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@contextlib.contextmanager
def serving(game, fixed_body=None):
    """Serve a `Game`, and yield its address. With `fixed_body`, every answer is that."""
    with HTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.game = game
        server.fixed_body = fixed_body
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
            thread.join()


@contextlib.contextmanager
def standing_in_for_the_game(arguments):
    """Let a command of the docs find a save, and stop following it after one change. Yields flags to reach the mod."""
    played = Session()
    played.begin(make_start("DOCS", 0, 1))
    played.make(Move(c.SELECT_BLIND))
    Path("save.jkr").write_bytes(save_bytes(save_of(played)))
    with (
        mock.patch.object(commands, "find_save", return_value=Path("save.jkr")),
        mock.patch.object(commands, "follow_save", lambda path: itertools.islice(follow_save(path), 1)),
        mock.patch.object(commands, "follow_game", lambda bot: itertools.islice(follow_game(bot), 1)),
        serving(Game(None if "autoplay" in arguments else played)) as address,
    ):
        yield ["--address", address] if {"--live", "autoplay"} & set(arguments) else []
