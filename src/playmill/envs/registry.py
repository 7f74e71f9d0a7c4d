"""The installed games, and where presets lie."""

import functools
import glob
import sys
from importlib.metadata import EntryPoints, entry_points
from pathlib import Path
from typing import Any

_PRESETS = Path(__file__).with_name("presets")

PYTHON_DEFAULTS = _PRESETS / "python-envs.toml"
"""What differs from the usual defaults when a game is a Python env."""


def registered_names() -> list[str]:
    return sorted(_installed(tuple(sys.path)).names)


def load_registered(name: str) -> Any:
    return _installed(tuple(sys.path))[name].load()


@functools.lru_cache(maxsize=1)
def _installed(search_path: tuple[str, ...]) -> EntryPoints:
    """Finding them reads a file of every installed package."""
    return entry_points(group="playmill.games")


def presets_in(folder: Path, stem: str) -> dict[str, Path]:
    """STEM.toml is the preset "default", and STEM-NAME.toml the preset NAME."""
    named = {path.stem.removeprefix(f"{stem}-"): path for path in sorted(folder.glob(f"{glob.escape(stem)}-*.toml"))}
    default = folder / f"{stem}.toml"
    return {"default": default, **named} if default.is_file() else named


def gymnasium_presets(name: str) -> dict[str, Path]:
    """By an env's name without its version."""
    return presets_in(_PRESETS / "gymnasium", name)


def general_presets() -> dict[str, Path]:
    """For any game."""
    return presets_in(_PRESETS, "any")
