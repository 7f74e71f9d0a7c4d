"""Reading a save's seed and random streams, so that the moves made since deal what they dealt in the game."""

import re
from typing import NamedTuple

from playmill.games.balatro.rules import streams
from playmill.games.balatro.saves.table import Table
from playmill.games.balatro.state import ANTES_KEPT, SEED_LENGTH, Run
from playmill.games.balatro.tables import RunTables

_PLACEHOLDERS = {"@": "(?P<ante>-?[0-9]{1,3})", "#": f"(?P<source>{'|'.join(streams.SOURCES)})"}
_PATTERNS = [
    re.compile(re.sub("[@#]", lambda found: _PLACEHOLDERS[found[0]], name) + "(?:_resample(?P<attempt>[0-9]{1,3}))?")
    for name in streams.NAMES
]


class Stream(NamedTuple):
    """A stream as the rules number it, and the ante in its name, if it has one."""

    number: int
    ante: int | None


def parse_stream(name: str) -> Stream | None:
    """Return the stream with one of the game's names, such as Joker1sho2, or None if the rules draw from no such."""
    for number, pattern in enumerate(_PATTERNS):
        if found := pattern.fullmatch(name):
            parts = found.groupdict()
            attempts = max(int(parts["attempt"] or 1) - 1, 0)
            ante = int(parts["ante"]) if "ante" in parts else None
            return Stream(number + streams.source_id(parts.get("source", "")) + attempts * streams.ATTEMPT, ante)
    return None


def set_seed(run: Run, seed: str) -> None:
    """Give the run a seed as it stands, even with a 0, and forget its streams."""
    letters = seed.encode("ascii", "replace")[:SEED_LENGTH]
    run.is_inexact |= letters.decode() != seed
    for place, letter in enumerate(letters):
        run.streams.seed[place] = letter
    run.streams.seed_length = len(letters)
    streams.restart_streams(run)


def read_streams(stored: Table, run: Run, tables: RunTables) -> None:
    """Read `GAME.pseudorandom`. Streams of antes to which the run cannot return are left out."""
    set_seed(run, stored.text("seed"))
    present_ante = run.ante
    for name in stored.fields:
        stream = parse_stream(str(name)[:100])
        if stream is None:
            continue
        ante = present_ante if stream.ante is None else stream.ante
        if abs(ante - present_ante) < ANTES_KEPT and stored.number(name) <= 1:
            run.ante = ante  # a stream's name holds the run's ante
            run.streams.states[streams.find_stream(run, tables, stream.number)] = stored.number(name)
            run.ante = present_ante
