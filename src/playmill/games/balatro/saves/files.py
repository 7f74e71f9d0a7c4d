"""Finding the game's save, and reading a file that is a save or a BalatroBot state. No file is ever written."""

import os
import sys
import zlib
from pathlib import Path

from playmill import InputError
from playmill.games.balatro.saves import bot_state
from playmill.games.balatro.saves.lua import parse_table
from playmill.games.balatro.saves.position import Position, read_position
from playmill.games.balatro.saves.table import Table
from playmill.games.balatro.text.json_input import errors_at
from playmill.kit.files import decode_text, parse_json, read_bytes

MAX_MEGABYTES = 16  # as stored and as inflated. The game's own saves inflate to 0.15 MB at most.

_SAVE_NAME = "save.jkr"
_PROFILES = ("1", "2", "3")
_PROTON_FOLDER = "steamapps/compatdata/2379780/pfx/drive_c/users/steamuser/AppData/Roaming/Balatro"
_STEAM_FOLDERS = (".local/share/Steam", ".steam/steam", ".var/app/com.valvesoftware.Steam/.local/share/Steam")
_RAW_DEFLATE = -15
_BIG_NUMBER_SIGNS = ("OmegaMeta", "BigMeta", "to_big(")
_DAMAGED = "It is damaged or only half written. If the game was saving, try again."


def _game_folders() -> list[Path]:
    """Return where the game may keep its profiles on this system."""
    if sys.platform == "win32":
        return [Path(os.environ.get("APPDATA", Path.home() / "AppData/Roaming"), "Balatro")]
    if sys.platform == "darwin":
        return [Path.home() / "Library/Application Support/Balatro"]
    return [Path.home() / steam / _PROTON_FOLDER for steam in _STEAM_FOLDERS]


def _profile_in_use(folder: Path) -> str | None:
    """Return the profile that the game's settings name, or None if they cannot be read."""
    try:
        settings = Table(parse_table(_text_of(read_bytes(folder / "settings.jkr", "settings", MAX_MEGABYTES))))
        return str(settings.integer("profile", low=1, high=len(_PROFILES)))
    except InputError:
        return None


def find_save() -> Path:
    """Return the path of the save of the profile in use, or else of the newest. The file is missing between runs."""
    folders = _game_folders()
    for folder in filter(Path.is_dir, folders):
        profile = _profile_in_use(folder)
        if profile:
            return folder / profile / _SAVE_NAME
        saves = [path for each in _PROFILES if (path := folder / each / _SAVE_NAME).is_file()]
        return max(saves, key=lambda path: path.stat().st_mtime, default=folder / _PROFILES[0] / _SAVE_NAME)
    raise InputError(f"Balatro's folder is not at {folders[0]}. Give the path of your {_SAVE_NAME}.")


def _inflated(content: bytes) -> bytes | None:
    """Return what a whole DEFLATE stream holds, or None if the content is none."""
    inflater = zlib.decompressobj(_RAW_DEFLATE)
    limit = MAX_MEGABYTES * 2**20
    try:
        inflated = inflater.decompress(content, limit + 1)
    except zlib.error:
        return None
    if len(inflated) > limit:
        raise InputError(f"It inflates to more than {MAX_MEGABYTES} MB, which is far more than a save does.")
    return inflated if inflater.eof and inflated.startswith((b"return", b"if ")) else None


def _text_of(content: bytes) -> str:
    """Return the text of a file that is deflated, as the game writes it, or plain."""
    inflated = _inflated(content)
    if inflated is not None:
        return inflated.decode(errors="replace")
    try:
        text = decode_text(content, "save").lstrip()
    except InputError:
        raise InputError(_DAMAGED) from None
    if not text.startswith(("return", "if ", "{")):
        raise InputError(f"It is not a Balatro save, or {_DAMAGED[0].lower()}{_DAMAGED[1:]}")
    return text


def save_in(content: bytes) -> Table:
    """Return the tables of a save."""
    return _parse_save(_text_of(content))


def _parse_save(text: str) -> Table:
    try:
        return Table(parse_table(text))
    except InputError:
        if any(sign in text for sign in _BIG_NUMBER_SIGNS):
            raise InputError("It was saved with the mod Talisman, whose big numbers playmill does not read.") from None
        raise


def position_in(content: bytes) -> Position:
    """Return the run in the content of a save, or of a file with a BalatroBot state."""
    text = _text_of(content)
    if not text.startswith("{"):
        return read_position(_parse_save(text))
    value = parse_json(text, "state")
    if not bot_state.is_state(value):
        raise InputError("It is JSON, but not a BalatroBot state.")
    position = read_position(bot_state.as_save(bot_state.state_in(value)))
    position.notes.append(bot_state.STATE_ONLY)
    return position


def _expanded(path: str | Path) -> Path:
    return Path(os.path.expanduser(path)).absolute()  # noqa: PTH111 (unlike Path's, it allows an unknown user)


def read_content(path: str | Path) -> bytes:
    """Return the bytes of a save. A folder stands for the save in it."""
    file = _expanded(path)
    if os.path.isdir(file):
        file /= _SAVE_NAME
    if file.name == _SAVE_NAME and os.path.isdir(file.parent) and not os.path.exists(file):
        raise InputError(f"There is no save at {file}. The game deletes it when a run ends, so start a run first.")
    return read_bytes(file, "save", MAX_MEGABYTES)


def read_save(path: str | Path) -> Position:
    """Return the run in a save, or in a file with a BalatroBot state."""
    content = read_content(path)
    with errors_at(str(path)):
        return position_in(content)


def is_save(path: str) -> bool:
    """Return whether a path is that of a save or a BalatroBot state, rather than of the project's own JSON."""
    file = _expanded(path)
    if path.lower().endswith(".jkr") or (os.sep in path and os.path.isdir(file)):
        return True
    if not os.path.isfile(file):
        return False
    try:
        text = _text_of(read_content(path))
        return not text.startswith("{") or bot_state.is_state(parse_json(text, "state"))
    except InputError:
        return False
