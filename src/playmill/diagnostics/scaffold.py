"""Writes a first game for a user to change."""

import ast
import builtins
import importlib.util
import keyword
import shlex
import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from playmill.errors import InputError, quote

TEMPLATES = Path(__file__).with_name("templates")

_FUNCTION, _CLASS = "my_game", "MyGame"  # as the templates call them
_STEPS = {False: 500_000, True: 100_000}  # enough for the compiled template, and for the Gymnasium one


@dataclass(frozen=True)
class NewGame:
    file: Path
    game: str
    """What commands take as GAME."""
    command: str
    """Trains it."""

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"file": str(self.file)}


def write_game(name: str, gymnasium: bool) -> NewGame:
    """`name` may have folders before it, and .py after it."""
    given = Path(name.strip()).expanduser()
    stem = given.name.removesuffix(".py").replace("-", "_").replace(" ", "_")
    if not stem.isidentifier() or keyword.iskeyword(stem):
        raise InputError(f"{quote(name)} cannot name a game. Use letters, digits and underscores, as in: maze_2")
    path = given.with_name(f"{stem}.py")
    maker = ("".join(word[:1].upper() + word[1:] for word in stem.split("_")) or stem) if gymnasium else stem
    template = (TEMPLATES / ("gymnasium_env.py" if gymnasium else "compiled_game.py")).read_text(encoding="utf-8")
    if not path.exists() and (_is_taken(maker, template) or _hides_a_module(stem)):
        raise InputError(f"The name {quote(stem)} is taken by Python, a package or the game's own code. Try my_{stem}.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(template.replace(_CLASS if gymnasium else _FUNCTION, maker))
    except OSError as error:
        problem = "it exists already" if path.is_file() else error.strerror
        raise InputError(f"Cannot write {path}: {problem}. Give another name.") from None
    game = f"{path}:{maker}"
    return NewGame(path, game, f"playmill train {shlex.quote(game)} --total-timesteps {_STEPS[gymnasium]}")


def _is_taken(maker: str, template: str) -> bool:
    """Whether the template's code would reach the game where it means something else."""
    tree = ast.parse(template)
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    local = {node.arg for node in ast.walk(tree) if isinstance(node, ast.arg)} - set(dir(builtins))
    return not maker.isidentifier() or keyword.iskeyword(maker) or maker in used - local


def _hides_a_module(stem: str) -> bool:
    """A script beside the file would import it in place of that module."""
    return stem in sys.stdlib_module_names or stem in sys.modules or _is_installed_package(stem)


def _is_installed_package(stem: str) -> bool:
    spec = importlib.util.find_spec(stem)
    return spec is not None and "site-packages" in (spec.origin or "")
