"""Parsing and writing N++'s files, which are told apart by their content. Integers are little-endian.

level file    u32 tag, u32 file size, further header fields, tiles, entity counts, entity records.
              Level generators outside the game may leave the whole header zero.
attract file  u32 level size, u32 demo size, a level file less its first 8 bytes, a demo header, inputs.
old replay    u32 level size, u32 frames, a level file, inputs.
replay        u32 version 1, u32 level size, u32 frames, u8 won, a level file, inputs.
level pack    Text with `$title#hex digits#` on each line.
"""

import re
import struct
from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePath

import numpy as np

from playmill import InputError
from playmill.games.npp import kinds
from playmill.games.npp.grid import COLUMNS, ROWS
from playmill.games.npp.ids import numbers_in_pack
from playmill.games.npp.level import MAX_FRAMES, MAX_PER_KIND, RECORD_SIZE, Level, LevelEntry, SkippedLevel
from playmill.kit.files import decode_text

# The layout of a level file, in bytes.
_NUMBER_START = 8
_TITLE_START = 38
_TITLE_SIZE = 128
_TILES_START = 184
_COUNTS_START = 1150
_RECORDS_START = 1230
_NUM_COUNTS = 40  # one u16 for each type id
_MAX_LEVEL_SIZE = _RECORDS_START + RECORD_SIZE * MAX_PER_KIND * len(kinds.NAMES)
_LEVEL_TAGS = (0, 6)  # the first u32 of the level files that are known

_OLD_HEADER_SIZE = 8  # of attract files and old replays
_REPLAY_HEADER_SIZE = 13
_DEMO_HEADER_SIZE = 30
_MAX_VERSION = 100  # a file's first u32 is a version or tag up to this value, and a size above it
_MAX_INPUT = 15

# A pack's level is four zero bytes, the tiles, and for each of these kinds a big-endian u16 count and as many entries.
_PACK_TILES_START = 4
_PACK_GROUPS_START = _PACK_TILES_START + ROWS * COLUMNS
_PACK_KINDS = (0, 1, 2, 3, 5, 6, 8, *range(10, 29))
_PACK_ENTRY_SIZES = {  # the other kinds have only x and y
    kinds.EXIT: 4,  # x, y, and the switch's x and y
    **dict.fromkeys((kinds.LOCKED_DOOR, kinds.TRAP_DOOR), 5),  # x, y, orientation, and the switch's x and y
    **dict.fromkeys((kinds.REGULAR_DOOR, kinds.LAUNCH_PAD, kinds.ONE_WAY, kinds.THWUMP), 3),  # x, y, orientation
    **dict.fromkeys(kinds.WITH_MODE, 4),  # x, y, orientation, mode
}
_DOORS_WITH_SWITCH = (kinds.LOCKED_DOOR, kinds.TRAP_DOOR)


class NotALevelError(InputError):
    """The file shows no sign of being one of N++'s."""


def parse(content: bytes, source: str) -> list[LevelEntry]:
    """Return the levels in a file's content. Those from attract files and replays have their inputs."""
    level = _parse_binary(content, source)
    if level:
        return [level]
    try:
        text = decode_text(content, source)
    except InputError:
        text = ""
    if not re.search(r"(?m)^\s*\$.*#", text):
        raise NotALevelError(f"{source} is not an N++ level, level pack, attract file or replay.")
    return require_playable(list(_parse_pack(text, source)))


def require_playable(entries: list[LevelEntry]) -> list[LevelEntry]:
    """Return the entries, or raise an `InputError` with the first reason if all of them are skipped."""
    skipped = [entry for entry in entries if isinstance(entry, SkippedLevel)]
    if len(skipped) < len(entries):
        return entries
    summary = f"None of the {len(skipped):,} levels can be played. " if len(skipped) > 1 else ""
    raise InputError(summary + skipped[0].reason)


def _parse_binary(content: bytes, source: str) -> Level | None:
    """Tell the binary formats apart by their first three u32, and return None if the file is none of them."""
    first, second, third = struct.unpack("<3I", content[:12].ljust(12, b"\0"))
    size = len(content)

    level_end = _OLD_HEADER_SIZE + first
    if _is_level_size(level_end) and level_end + second == size:
        if second >= _DEMO_HEADER_SIZE and struct.unpack_from("<B2I", content, level_end) == (0, second, 1):
            level = _parse_attract_level(content[:level_end], source)
            return _with_inputs(level, content[level_end + _DEMO_HEADER_SIZE :])
        return _parse_replay(content[_OLD_HEADER_SIZE:], first, source)

    if first == 1 and _is_level_size(second) and second != size:
        stated_size = _REPLAY_HEADER_SIZE + second + third
        if stated_size != size:
            raise _size_error(source, size, stated_size)
        return _parse_replay(content[_REPLAY_HEADER_SIZE:], second, source)

    if _is_level_size(level_end) and 0 < second <= MAX_FRAMES + _DEMO_HEADER_SIZE:  # an attract file or old replay
        raise _size_error(source, size, level_end + second)

    has_blank_header = second == 0 and any(content[_TILES_START:])
    if first <= _MAX_VERSION and (_is_level_size(second) or has_blank_header):
        if second in (0, size):
            return _parse_level(content, source)
        if first not in _LEVEL_TAGS:
            raise InputError(f"{source} may be a replay of version {first}. Only version 1 can be read.")
        raise _size_error(source, size, second)
    return None


def _is_level_size(size: int) -> bool:
    return _RECORDS_START <= size <= _MAX_LEVEL_SIZE


def _size_error(source: str, size: int, stated_size: int) -> InputError:
    return InputError(f"{source} is cut short or damaged: it has {size:,} bytes, and its header says {stated_size:,}.")


def _parse_level(content: bytes, source: str) -> Level:
    """Parse a level file. Its entity counts are unreliable, so its length gives the number of records."""
    if len(content) < _RECORDS_START or (len(content) - _RECORDS_START) % RECORD_SIZE:
        raise InputError(
            f"{source} is cut short or damaged: a level is {_RECORDS_START} bytes, and then 5 for each entity."
        )
    tiles = np.frombuffer(content[_TILES_START:_COUNTS_START], np.uint8).reshape(ROWS, COLUMNS)
    records = np.frombuffer(content[_RECORDS_START:], np.uint8).reshape(-1, RECORD_SIZE)
    title = content[_TITLE_START : _TITLE_START + _TITLE_SIZE].partition(b"\0")[0].decode("latin-1")
    (number,) = struct.unpack_from("<i", content, _NUMBER_START)
    has_number = number >= 0 and any(content[:_NUMBER_START]) and title != ""  # other tools leave the field 0
    return Level(tiles, records, _clean_title(title), source, number=number if has_number else None).check()


def _parse_attract_level(content: bytes, source: str) -> Level:
    """Parse an attract file's level. The game leaves stray records after the counted ones, and these are dropped."""
    end = _RECORDS_START + RECORD_SIZE * sum(struct.unpack_from(f"<{_NUM_COUNTS}H", content, _COUNTS_START))
    if end > len(content):
        raise InputError(f"{source} is damaged: it counts more entities than it holds.")
    return _parse_level(content[:end], source)


def _parse_replay(body: bytes, level_size: int, source: str) -> Level:
    """Parse what follows a replay's header: a level file, and then the inputs."""
    content = body[:level_size]
    records = content[_RECORDS_START:]
    if _has_short_switches(records):
        content = content[:_RECORDS_START] + _pad_switches(records)
    return _with_inputs(_parse_level(content, source), body[level_size:])


def _has_short_switches(records: bytes) -> bool:
    """Return whether the records seem to give each door's switch four bytes, as some replays do."""
    if len(records) % RECORD_SIZE:
        return True
    # Five such doors make a length that looks right, so check that the types make sense too.
    types = records[::RECORD_SIZE]
    lacks_switches = any(types.count(door) != types.count(kinds.SWITCH_OF[door]) for door in _DOORS_WITH_SWITCH)
    return lacks_switches or max(types, default=0) >= len(kinds.NAMES)


def _pad_switches(records: bytes) -> bytes:
    """Expand each door's four-byte switch to a full record. Return `records` unchanged if the lengths do not add up."""
    padded = bytearray()
    position = 0
    while position < len(records):
        kind = records[position]
        padded += records[position : position + RECORD_SIZE]
        position += RECORD_SIZE
        if kind in _DOORS_WITH_SWITCH:
            padded += bytes([kinds.SWITCH_OF[kind], *records[position + 1 : position + 3], 0, 0])
            position += 4
    return bytes(padded) if position == len(records) else records


def _with_inputs(level: Level, inputs: bytes) -> Level:
    if len(inputs) > MAX_FRAMES:
        raise InputError(f"{level.source} has {len(inputs):,} frames, and the limit is {MAX_FRAMES:,}.")
    highest = max(inputs, default=0)
    if highest > _MAX_INPUT:
        raise InputError(f"{level.source} is damaged: frame {inputs.index(highest) + 1} has the input {highest}.")
    return replace(level, inputs=inputs)


def _parse_pack(text: str, source: str) -> Iterator[LevelEntry]:
    """Yield an entry for each line of a pack that is not blank."""
    lines = [line.strip() for line in text.split("\n") if line.strip()]
    numbers = numbers_in_pack(PurePath(source).name, len(lines))
    for index, line in enumerate(lines):
        line_source = f"Level {index + 1} of {source}"
        number = numbers[index] if numbers else None
        try:
            yield replace(_parse_pack_line(line, line_source), number=number)
        except InputError as error:
            yield SkippedLevel(line_source, str(error), number=number)


def _parse_pack_line(line: str, source: str) -> Level:
    title, _, digits = line.removesuffix("#").rpartition("#")  # the title may contain "#"
    if not (line.endswith("#") and title.startswith("$") and re.fullmatch(r"[0-9a-fA-F]*", digits)):
        raise InputError(f"{source} is cut short or damaged: a pack's line is $title#hex digits#.")
    if len(digits) % 2 or len(digits) < 2 * _PACK_GROUPS_START:
        raise InputError(f"{source} is cut short: it has only {len(digits):,} digits.")
    content = bytes.fromhex(digits[::-1])[::-1]  # each byte's low digit comes first
    tiles = np.frombuffer(content[_PACK_TILES_START:_PACK_GROUPS_START], np.uint8).reshape(ROWS, COLUMNS)
    records = np.array(list(_pack_records(content[_PACK_GROUPS_START:], source)), np.uint8).reshape(-1, RECORD_SIZE)
    return Level(tiles, records, _clean_title(title[1:]), source).check()


def _pack_records(groups: bytes, source: str) -> Iterator[list[int]]:
    """Yield a pack's entities as records, in the order of a level file."""
    position = 0
    for kind in _PACK_KINDS:
        if position == len(groups):  # the game's own packs may stop after any group
            return
        count = int.from_bytes(groups[position : position + 2], "big")
        entry_size = _PACK_ENTRY_SIZES.get(kind, 2)
        start = position + 2
        position = start + count * entry_size
        if position > len(groups):
            raise InputError(f"{source} is cut short within its entities of the kind {kinds.NAMES[kind]}.")
        entries = [groups[offset : offset + entry_size] for offset in range(start, position, entry_size)]
        for entry in entries:
            yield _record(kind, entry[:-2] if kind in kinds.SWITCH_OF else entry)
            if kind in _DOORS_WITH_SWITCH:
                yield _record(kinds.SWITCH_OF[kind], entry[-2:])
        if kind == kinds.EXIT:
            yield from (_record(kinds.EXIT_SWITCH, entry[-2:]) for entry in entries)
    if any(groups[position:]):
        raise InputError(f"{source} is damaged: it has data after its last entity.")


def _record(kind: int, fields: bytes) -> list[int]:
    return [kind, *fields.ljust(RECORD_SIZE - 1, b"\0")]


def _clean_title(title: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in title).strip()[:_TITLE_SIZE]


def level_file(level: Level) -> bytes:
    """Return the content of a level file, as the game's editor would save it."""
    counts = np.bincount(level.records[:, 0], minlength=_NUM_COUNTS).astype("<u2")
    counts[[kinds.LOCKED_SWITCH, kinds.TRAP_SWITCH]] = 0
    number = -1 if level.number is None else level.number
    # The tag, the file's size, the level's number, solo mode, a constant, and no author id.
    header = struct.pack("<2Ii2Ii", 0, _RECORDS_START + level.records.size, number, 0, 37, -1).ljust(
        _TITLE_START, b"\0"
    )
    header += level.title.encode("ascii", "replace")[: _TITLE_SIZE - 1]
    return header.ljust(_TILES_START, b"\0") + level.tiles.tobytes() + counts.tobytes() + level.records.tobytes()


def replay_file(level: Level, inputs: bytes, wins: bool) -> bytes:
    """Return the content of a replay of version 1."""
    content = level_file(level)
    return struct.pack("<3IB", 1, len(content), len(inputs), wins) + content + inputs
