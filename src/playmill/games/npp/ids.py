"""The ids by which players name the levels of the game's campaign, such as S-A-01-00.

An id gives the tab, the row and the column of an episode, and one of its five levels. The secret tabs have no episodes.
"""

import re
from typing import NamedTuple

LEVELS_PER_EPISODE = 5

_ROWS = "ABCDE"
_EPISODES_IN_ROWS = 100  # later ones are in the row X


class _Tab(NamedTuple):
    code: str
    pack_name: str
    first_number: int
    num_levels: int
    has_episodes: bool = True


_TABS = (
    _Tab("SI", "SI", 0, 125),
    _Tab("S", "S", 600, 600),
    _Tab("SL", "SL", 1200, 600),
    _Tab("?", "SS", 1800, 120, has_episodes=False),
    _Tab("SU", "S2", 2400, 600),
    _Tab("!", "SS2", 3000, 120, has_episodes=False),
)


def level_id(number: int | None) -> str | None:
    """Return the id of the level with this number, or None if the campaign has no such level."""
    if number is None:
        return None
    for tab in _TABS:
        index = number - tab.first_number
        if 0 <= index < tab.num_levels:
            episode, level = divmod(index, LEVELS_PER_EPISODE) if tab.has_episodes else (index, None)
            column, row = divmod(episode, len(_ROWS))
            place = f"{_ROWS[row]}-{column:02d}" if episode < _EPISODES_IN_ROWS else f"X-{episode % 100:02d}"
            return f"{tab.code}-{place}" if level is None else f"{tab.code}-{place}-{level:02d}"
    return None


def episode_id(number: int | None) -> str | None:
    """Return the id of a level's episode, such as S-A-01, or None if it is in none."""
    parts = (level_id(number) or "").split("-")
    return "-".join(parts[:3]) if len(parts) == 4 else None


def numbers_in_pack(file_name: str, num_lines: int) -> list[int] | None:
    """Return the number of each line's level, if a pack has the name and the length of one of the game's own.

    A name such as S-even or S-odd stands for every second episode of the pack S.
    """
    name, _, half = file_name.upper().partition(".")[0].partition("-")
    for tab in _TABS:
        indices = list(range(tab.num_levels))
        if half:
            indices = [index for index in indices if half == ("EVEN", "ODD")[index // LEVELS_PER_EPISODE % 2]]
        if name == tab.pack_name and num_lines == len(indices):
            return [tab.first_number + index for index in indices]
    return None


def matches_id(text: str, number: int | None) -> bool:
    """Return whether a player's text is the id of a level or of its episode. It may leave out the tab and any zeros."""
    wanted = _parts(text)
    ids = [_parts(each) for each in (level_id(number), episode_id(number)) if each]
    return any(wanted in (parts, parts[1:]) for parts in ids)


def _parts(text: str) -> list[str]:
    return [part.lstrip("0") for part in re.split(r"[-\N{EN DASH}_\s]+", text.strip().upper())]
