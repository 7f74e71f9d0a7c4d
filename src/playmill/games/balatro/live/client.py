"""A connection to BalatroBot, which takes JSON-RPC 2.0 over HTTP, and reading the game's position through it."""

import http.client
import json
import tempfile
import time
import urllib.parse
from pathlib import Path
from typing import Any

from playmill import InputError
from playmill.games.balatro import constants as c
from playmill.games.balatro.saves import bot_state, files
from playmill.games.balatro.saves.position import Position, read_position
from playmill.games.balatro.saves.table import Table
from playmill.games.balatro.text.json_input import errors_at
from playmill.kit.files import parse_json
from playmill.kit.text import quote

LOCAL_ADDRESS = "127.0.0.1:12346"

_PORT = 12346
_LOCAL_HOSTS = ("127.0.0.1", "localhost", "::1")
_TIMEOUT = 120  # seconds; a move is answered only when its animations are over
_POLL_SECONDS = 0.2
_MAX_ANSWER_BYTES = files.MAX_MEGABYTES * 2**20


class RefusalError(InputError):
    """BalatroBot answered a request with an error."""


def _host_and_port(address: str) -> tuple[str, int]:
    try:
        parts = urllib.parse.urlsplit(address.strip() if "//" in address else f"//{address.strip()}")
        is_plain = parts.scheme in ("", "http") and parts.path in ("", "/") and parts.username is None
        if parts.hostname and is_plain and parts.hostname.encode("idna") and not set(parts.hostname) & set(" \t"):
            return parts.hostname, parts.port or _PORT
    except ValueError:
        pass
    raise InputError(f"An address is HOST or HOST:PORT, such as {LOCAL_ADDRESS}, unlike {quote(address)}.")


class Bot:
    """BalatroBot at one address. It is spoken to directly, with no proxy and no redirects."""

    def __init__(self, address: str) -> None:
        self._host, self._port = _host_and_port(address)
        self._name = f"BalatroBot at {address.strip()}"
        self._requests = 0

    def call(self, method: str, **params: Any) -> Table:
        """Return the result of a method, or raise a `RefusalError` if the game answers with an error."""
        self._requests += 1
        request = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, "id": self._requests})
        connection = http.client.HTTPConnection(self._host, self._port, timeout=_TIMEOUT)
        try:
            connection.request("POST", "/", request, {"Content-Type": "application/json"})
            content = connection.getresponse().read(_MAX_ANSWER_BYTES + 1)
        except (OSError, http.client.HTTPException) as error:
            cause = getattr(error, "strerror", None) or quote(str(error))
            raise InputError(f"{self._name} does not answer: {cause}. Start the game with that mod.") from None
        finally:
            connection.close()
        if len(content) > _MAX_ANSWER_BYTES:
            raise InputError(f"The answer of {self._name} is longer than {files.MAX_MEGABYTES} MB.")
        with errors_at(f"{self._name} did not answer as BalatroBot 1.5 does"):
            answer = Table(parse_json(content.decode(errors="replace"), "answer"))
            if "error" not in answer:
                return answer["result"]
            message = answer["error"].text("message", "")
        raise RefusalError(f"{self._name} refused {method}: {quote(message)}.")

    def state(self) -> Table:
        """Return the game's state, once it is in its menu or waits for a move."""
        deadline = time.monotonic() + _TIMEOUT
        while True:
            state = self.call("gamestate")
            name = state.text("state")
            if name in bot_state.PHASES or name == bot_state.MENU:
                return state
            if time.monotonic() > deadline:
                raise InputError(
                    f"The game has stayed in the state {quote(name)} for {_TIMEOUT} s. Go back to the run."
                )
            time.sleep(_POLL_SECONDS)

    def position(self, state: Table) -> Position:
        """Return the run of a state from `state()`, with all that a fresh save adds to it if one can be had."""
        phase = bot_state.PHASES.get(state.text("state"), c.GAME_OVER)
        save = self._save() if phase != c.GAME_OVER else None
        with errors_at(self._name):
            if save is not None and phase != c.PACK:
                return read_position(save)
            position = read_position(bot_state.as_save(state, save))
        if save is None:
            position.notes.append(bot_state.STATE_ONLY)
        return position

    def _save(self) -> Table | None:
        """Have the game write a save into a temporary folder, which only a game on this machine can reach."""
        if self._host not in _LOCAL_HOSTS:
            return None
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "run.jkr")
            try:
                self.call("save", path=str(path))
            except RefusalError:
                return None
            with errors_at(self._name):
                return files.save_in(files.read_content(path)) if path.is_file() else None
