"""`playmill new`: writes a small working game from a template, for the user to change."""

import ast
import builtins
import importlib.util
import keyword
import shlex
import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

from playmill.errors import InputError, quote
from playmill.utils.settings import check_range

_TEMPLATES = Path(__file__).with_name("templates")
_MAX_PLAYERS = 8  # the template has symbols for so many


class _Template(NamedTuple):
    path: Path
    placeholder: str  # the name of its function or class, which is replaced by the user's
    total_timesteps: int  # enough to learn it


_COMPILED = _Template(_TEMPLATES / "compiled_game.py", "my_game", 500_000)
_FOR_SEVERAL = _Template(_TEMPLATES / "game_for_several.py", "my_game", 500_000)
_GYMNASIUM = _Template(_TEMPLATES / "gymnasium_env.py", "MyGame", 100_000)


@dataclass(frozen=True)
class NewGame:
    """The result of `new`.

    Attributes:
        file: The file that was written.
        game: The name by which commands find the game, such as "maze.py:maze".
        command: A command that trains an agent on it.
    """

    file: Path
    game: str
    command: str

    def to_json(self) -> dict[str, Any]:
        """Return what `playmill new --json` prints."""
        return asdict(self) | {"file": str(self.file)}


def write_game(name: str, players: int, gymnasium: bool) -> NewGame:
    """Write a template to NAME.py, which must not exist. `name` may have folders before it, and ".py" after it."""
    check_range("players", players, 1, _MAX_PLAYERS)
    if players > 1 and gymnasium:
        raise InputError("A Gymnasium env has one player. Drop --gymnasium, or --players.")
    given = Path(name.strip()).expanduser()
    stem = given.name.removesuffix(".py").replace("-", "_").replace(" ", "_")
    if not _is_python_name(stem):
        raise InputError(f"{quote(name)} cannot name a game. Use letters, digits and underscores, as in: maze_2")
    path = given.with_name(f"{stem}.py")
    template = _GYMNASIUM if gymnasium else _COMPILED if players == 1 else _FOR_SEVERAL
    maker = _class_name(stem) if gymnasium else stem
    source = template.path.read_text(encoding="utf-8").replace("PLAYERS = 2", f"PLAYERS = {players}")

    is_taken = not _is_python_name(maker) or maker in _reserved_names(source) or _is_module_name(stem)
    if is_taken and not path.exists():  # for a file that exists, the message below is the more useful one
        raise InputError(f"The name {quote(stem)} is taken by Python, a package or the game's own code. Try my_{stem}.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(source.replace(template.placeholder, maker))
    except OSError as error:
        problem = "it exists already" if path.is_file() else error.strerror
        raise InputError(f"Cannot write {path}: {problem}. Give another name.") from None

    game = f"{path}:{maker}"
    return NewGame(path, game, f"playmill train {shlex.quote(game)} --total-timesteps {template.total_timesteps}")


def _is_python_name(name: str) -> bool:
    return name.isidentifier() and not keyword.iskeyword(name)


def _class_name(stem: str) -> str:
    """Return "DarkCave" for "dark_cave"."""
    return "".join(word[:1].upper() + word[1:] for word in stem.split("_")) or stem


def _reserved_names(source: str) -> set[str]:
    """Return the names that a template's code uses, and that a game of the same name could therefore shadow."""
    nodes = list(ast.walk(ast.parse(source)))
    used = {node.id for node in nodes if isinstance(node, ast.Name)}
    parameters = {node.arg for node in nodes if isinstance(node, ast.arg)} - set(dir(builtins))
    return used - parameters


def _is_module_name(stem: str) -> bool:
    """Return whether STEM.py would shadow a standard or installed module, for a script in the same folder."""
    if stem in sys.stdlib_module_names or stem in sys.modules:
        return True
    spec = importlib.util.find_spec(stem)
    return spec is not None and "site-packages" in (spec.origin or "")
