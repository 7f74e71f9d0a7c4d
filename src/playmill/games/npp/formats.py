"""N++'s files, told apart by their content: editor levels, attract files, compact replays and level packs."""

import re
import struct
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from playmill import InputError
from playmill.games.npp.level import (
    COLUMNS,
    EXIT,
    EXIT_SWITCH,
    LOCKED_DOOR,
    LOCKED_SWITCH,
    NAMES,
    ROWS,
    SWITCH_OF,
    TRAP_DOOR,
    TRAP_SWITCH,
    Level,
    Skipped,
)
from playmill.kit.files import decode_text

MAX_FRAMES = 1_000_000  # of a replay: over four hours

_TITLE, _AUTHOR, _TILES, _COUNTS, _RECORDS = 38, 166, 184, 1150, 1230  # offsets in a level file
_RECORD, _TYPES = 5, 40
_DEMO_HEADER = 30
_LAST_VERSION_NUMBER = 100  # a replay that starts with a higher number is of the old layout
_MAX_INPUT = 15
_PACK_GROUPS = (0, 1, 2, 3, 5, 6, 8, *range(10, 29))
_PACK_WIDTHS = {3: 4, 6: 5, 8: 5} | dict.fromkeys((5, 10, 11, 20), 3) | dict.fromkeys((12, 13, 14, 15, 23, 26), 4)


class NotALevelError(InputError):
    """The file has no sign of being N++'s."""


def parse(content: bytes, source: str) -> list[Level | Skipped]:
    """The levels in a file. Those of replays have their inputs. A pack keeps a place for each of its bad lines."""
    first, second, third = struct.unpack("<3I", content[:12].ljust(12, b"\0"))
    size = len(content)
    if _is_size(first + 8) and 8 + first + second == size:
        is_attract = second >= _DEMO_HEADER and struct.unpack_from("<B2I", content, 8 + first) == (0, second, 1)
        if is_attract:
            return [_with_inputs(_attract_level(content[: 8 + first], source), content[8 + first + _DEMO_HEADER :])]
        return [_with_inputs(_level(content[8 : 8 + first], source, nine_byte_doors=True), content[8 + first :])]
    if first == 1 and _is_size(second) and second != size:
        if 13 + second + third != size:
            raise _wrong_length(source, size, 13 + second + third)
        return [_with_inputs(_level(content[13 : 13 + second], source, nine_byte_doors=True), content[13 + second :])]
    if _is_size(first + 8) and second <= MAX_FRAMES + _DEMO_HEADER and second:
        raise _wrong_length(source, size, 8 + first + second)
    if first <= _LAST_VERSION_NUMBER and (_is_size(second) or (second == 0 and any(content[_TILES:]))):
        if second not in (0, size):
            if first not in (0, 6):
                raise InputError(f"{source} may be a replay of version {first}. Only version 1 can be read.")
            raise _wrong_length(source, size, second)
        return [_level(content, source)]
    try:
        text = decode_text(content, source)
    except InputError:
        text = ""
    if not re.search(r"(?m)^\s*\$.*#", text):
        raise NotALevelError(f"{source} is not an N++ level, level pack, attract file or replay.")
    return some_playable(list(_pack(text, source)))


def some_playable(entries: list[Level | Skipped]) -> list[Level | Skipped]:
    """Return the entries, or raise an `InputError` with the first reason if all of them are skipped."""
    skipped = [entry for entry in entries if isinstance(entry, Skipped)]
    if len(skipped) < len(entries):
        return entries
    summary = f"None of the {len(skipped):,} levels can be played. " if len(skipped) > 1 else ""
    raise InputError(summary + skipped[0].reason)


def _is_size(size: int) -> bool:
    return _RECORDS <= size < 2**20


def _wrong_length(source: str, size: int, stated: int) -> InputError:
    return InputError(f"{source} is cut short or damaged: it has {size:,} bytes, and its header says {stated:,}.")


def _level(content: bytes, source: str, nine_byte_doors: bool = False) -> Level:
    entities = content[_RECORDS:]
    if nine_byte_doors and (len(entities) % _RECORD or _lacks_switches(entities)):
        entities = _widen_doors(entities)
    if len(content) < _RECORDS or len(entities) % _RECORD:
        raise InputError(f"{source} is cut short or damaged: a level is {_RECORDS} bytes, and then 5 for each entity.")
    tiles = np.frombuffer(content[_TILES:_COUNTS], np.uint8).reshape(ROWS, COLUMNS)
    title = _printable(content[_TITLE:_AUTHOR].partition(b"\0")[0].decode("latin-1"))
    return Level(tiles, np.frombuffer(entities, np.uint8).reshape(-1, _RECORD), title, source).check()


def _lacks_switches(entities: bytes) -> bool:
    """Five nine-byte doors make a length that looks right."""
    kinds = entities[::_RECORD]
    return any(kinds.count(door) != kinds.count(SWITCH_OF[door]) for door in (LOCKED_DOOR, TRAP_DOOR)) or (
        max(kinds, default=0) >= len(NAMES)
    )


def _widen_doors(entities: bytes) -> bytes:
    """Some replays give a door's switch four bytes, with a type that means nothing."""
    widened, start = bytearray(), 0
    while start < len(entities):
        widened += entities[start : start + _RECORD]
        kind, start = entities[start], start + _RECORD
        if kind in (LOCKED_DOOR, TRAP_DOOR):
            widened += bytes([SWITCH_OF[kind], *entities[start + 1 : start + 3], 0, 0])
            start += 4
    return bytes(widened) if start == len(entities) else entities


def _attract_level(content: bytes, source: str) -> Level:
    """The game leaves stray records of another level after those that it counts."""
    end = _RECORDS + _RECORD * sum(struct.unpack_from(f"<{_TYPES}H", content, _COUNTS))
    if end > len(content):
        raise InputError(f"{source} is damaged: it counts more entities than it holds.")
    return _level(content[:end], source)


def _with_inputs(level: Level, inputs: bytes) -> Level:
    if len(inputs) > MAX_FRAMES:
        raise InputError(f"{level.source} has {len(inputs):,} frames, and the limit is {MAX_FRAMES:,}.")
    if (highest := max(inputs, default=0)) > _MAX_INPUT:
        raise InputError(f"{level.source} is damaged: frame {inputs.index(highest) + 1} has the input {highest}.")
    return replace(level, inputs=inputs)


def _pack(text: str, source: str) -> Iterator[Level | Skipped]:
    lines = [line.strip() for line in text.split("\n") if line.strip()]
    for number, line in enumerate(lines, start=1):
        where = f"Level {number} of {source}"
        try:
            yield _pack_level(line, where)
        except InputError as error:
            yield Skipped(where, str(error))


def _pack_level(line: str, where: str) -> Level:
    title, _, digits = line.removesuffix("#").rpartition("#")
    if not (line.endswith("#") and title.startswith("$") and re.fullmatch(r"[0-9a-fA-F]*", digits)):
        raise InputError(f"{where} is cut short or damaged: a pack's line is $title#hex digits#.")
    if len(digits) % 2 or len(digits) < 2 * (4 + ROWS * COLUMNS):
        raise InputError(f"{where} is cut short: it has only {len(digits):,} digits.")
    content = bytes.fromhex(digits[::-1])[::-1]  # the low digit comes first
    tiles = np.frombuffer(content, np.uint8, ROWS * COLUMNS, 4).reshape(ROWS, COLUMNS)
    records = np.array(list(_pack_records(content[4 + ROWS * COLUMNS :], where)), np.uint8).reshape(-1, _RECORD)
    return Level(tiles, records, _printable(title[1:]), where).check()


def _pack_records(content: bytes, where: str) -> Iterator[list[int]]:
    start = 0
    for kind in _PACK_GROUPS:
        width, count = _PACK_WIDTHS.get(kind, 2), int.from_bytes(content[start : start + 2])
        if start == len(content):  # the game's own packs may stop after any group
            return
        start, end = start + 2, start + 2 + count * width
        if end > len(content):
            raise InputError(f"{where} is cut short within its entities of the kind {NAMES[kind]}.")
        entries, start = [content[at : at + width] for at in range(start, end, width)], end
        for entry in entries:
            yield [kind, *(entry[:-2] if kind in SWITCH_OF else entry), 0, 0][:_RECORD]
            if kind in (LOCKED_DOOR, TRAP_DOOR):
                yield [SWITCH_OF[kind], *entry[-2:], 0, 0]
        if kind == EXIT:
            yield from ([EXIT_SWITCH, *entry[-2:], 0, 0] for entry in entries)
    if any(content[start:]):
        raise InputError(f"{where} is damaged: it goes on after its last entity.")


def _printable(title: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in title).strip()[: _AUTHOR - _TITLE]


def level_file(level: Level) -> bytes:
    """As the game's editor saves it."""
    counts = np.bincount(level.records[:, 0], minlength=_TYPES).astype("<u2")
    counts[[LOCKED_SWITCH, TRAP_SWITCH]] = 0
    header = struct.pack("<2Ii2Ii", 0, _RECORDS + level.records.size, -1, 0, 37, -1).ljust(_TITLE, b"\0")
    header += level.title.encode("ascii", "replace")[: _AUTHOR - _TITLE - 1]
    return header.ljust(_TILES, b"\0") + level.tiles.tobytes() + counts.tobytes() + level.records.tobytes()


def replay_file(level: Level, inputs: bytes, wins: bool) -> bytes:
    """A compact replay of version 1."""
    content = level_file(level)
    return struct.pack("<3IB", 1, len(content), len(inputs), wins) + content + inputs
