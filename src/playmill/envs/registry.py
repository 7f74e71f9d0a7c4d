"""The games that installed packages register, and the files of presets."""

import functools
import glob
import sys
from importlib.metadata import EntryPoints, entry_points
from pathlib import Path
from typing import Any

_PRESETS = Path(__file__).with_name("presets")

PYTHON_DEFAULTS = _PRESETS / "python-envs.toml"
"""The default settings that are different for a Python env."""


def registered_names() -> list[str]:
    return sorted(_game_entry_points(tuple(sys.path)).names)


def is_built_in(name: str) -> bool:
    """Return whether a name is that of a game that ships with playmill."""
    registered = _game_entry_points(tuple(sys.path))
    return name in registered.names and registered[name].module.startswith("playmill.")


def load_registered(name: str) -> Any:
    """Import and return what a registered name stands for: a game, an env, or a function that makes one."""
    return _game_entry_points(tuple(sys.path))[name].load()


@functools.lru_cache(maxsize=1)
def _game_entry_points(search_path: tuple[str, ...]) -> EntryPoints:
    """Return the games' entry points. Finding them is slow, so they are cached until `sys.path` changes."""
    return entry_points(group="playmill.games")


def presets_in(folder: Path, stem: str) -> dict[str, Path]:
    """Return a folder's preset files by name: STEM.toml is the preset "default", and STEM-NAME.toml is NAME."""
    paths = sorted(folder.glob(f"{glob.escape(stem)}-*.toml"))
    named = {path.stem.removeprefix(f"{stem}-"): path for path in paths}
    default = folder / f"{stem}.toml"
    return {"default": default, **named} if default.is_file() else named


def gymnasium_presets(name: str) -> dict[str, Path]:
    """Return the presets that ship for one of Gymnasium's envs, given its name without the version."""
    return presets_in(_PRESETS / "gymnasium", name)


def general_presets() -> dict[str, Path]:
    """Return the presets that any game can use."""
    return presets_in(_PRESETS, "any")
