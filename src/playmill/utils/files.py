"""Reading a user's files, and writing files so that they are never seen half-written or replace someone else's."""

import gzip
import json
import math
import mmap
import os
import re
import secrets
import sys
import time
import zlib
from pathlib import Path
from typing import Any

from playmill.errors import InputError

PARTIAL_SUFFIX = ".partial"

_MEGABYTE = 2**20
_GZIP_MAGIC = b"\x1f\x8b\x08"
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_32", "cp1252"]
_REPLACE_ATTEMPTS = 200
_REPLACE_PAUSE_SECONDS = 0.05


def read_text(path: str | Path, what: str, max_megabytes: int) -> str:
    """Return the text of a user's file, which may be gzipped. See `decode_text` for the encodings.

    Args:
        path: The file. A leading ~ is the home folder.
        what: What to call the file in messages, such as "price list".
        max_megabytes: The largest size to accept, after decompressing.

    Raises:
        InputError: If the file cannot be read, is too large, or is not text.
    """
    return decode_text(read_bytes(path, what, max_megabytes), f"{what} {path}")


def read_bytes(path: str | Path, what: str, max_megabytes: int) -> bytes:
    """Return the content of a user's file, decompressed if it is gzipped. The arguments are those of `read_text`."""
    try:
        with Path(path).expanduser().open("rb") as file:
            stream = gzip.GzipFile(fileobj=file) if file.peek(len(_GZIP_MAGIC)).startswith(_GZIP_MAGIC) else file
            content = stream.read(max_megabytes * _MEGABYTE + 1)
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise InputError(f"Cannot read the {what} {path}: {getattr(error, 'strerror', None) or error}.") from None
    _check_size(content, f"{what} {path}", max_megabytes)
    return content


def read_standard_input(what: str, max_megabytes: int) -> str:
    """Return the text on standard input, with a prompt if it is a terminal. The arguments are as for `read_text`."""
    if sys.stdin.isatty():
        print(f"Paste the {what}, then press Enter and Ctrl+D (on Windows, Ctrl+Z and Enter).", file=sys.stderr)
    content = sys.stdin.buffer.read(max_megabytes * _MEGABYTE + 1)
    _check_size(content, f"{what} on standard input", max_megabytes)
    return decode_text(content, f"{what} on standard input")


def _check_size(content: bytes, what: str, max_megabytes: int) -> None:
    if len(content) > max_megabytes * _MEGABYTE:
        raise InputError(f"The {what} is larger than the limit of {max_megabytes} MB.")


def decode_text(content: bytes, what: str) -> str:
    """Decode a user's text, and apply `normalize_text`.

    The encoding is the one that a byte-order mark names. Without a mark it is UTF-8 if the bytes are valid as that, and
    otherwise Windows-1252.

    Args:
        content: The bytes of the text.
        what: What to call it in the error message, such as "price list prices.csv".
    """
    import charset_normalizer  # here, because a process that only writes files need not wait for it

    # The library takes the first encoding that fits and gives plausible text. Showing it a sample of one byte turns the
    # judgement of plausibility off, which would otherwise take some valid UTF-8 for Windows-1252.
    match = charset_normalizer.from_bytes(
        content, cp_isolation=_ENCODINGS, steps=1, chunk_size=1, threshold=math.inf, preemptive_behaviour=False
    ).best()
    if match is None or "\0" in str(match):
        raise InputError(f"The {what} is not a text file, or is in an unusual encoding. Save it as UTF-8 text.")
    return normalize_text(str(match))


def normalize_text(text: str) -> str:
    """Return text with plain line endings and spaces, and without the marks that Windows puts at its start and end."""
    text = text.lstrip("\ufeff").removesuffix("\x1a")  # a byte-order mark, and Ctrl+Z
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\N{NO-BREAK SPACE}", " ")


def parse_json(text: str, what: str) -> Any:
    """Parse JSON, and report a mistake as an `InputError` that calls the text `what`, such as "goal file goal.json"."""
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise InputError(f"The {what} is not valid JSON: {error.msg} at {place}.") from None
    except (RecursionError, ValueError):
        raise InputError(f"The {what} is nested too deeply or holds an absurdly long number.") from None


def files_in(folder: Path) -> list[Path]:
    """Return the files directly in a folder, sorted by name. Hidden files are left out."""
    try:
        return sorted(path for path in folder.iterdir() if os.path.isfile(path) and not path.name.startswith("."))
    except OSError as error:
        raise InputError(f"Cannot read the folder {folder}: {error.strerror}.") from None


def write_atomically(path: Path, *pieces: bytes | memoryview) -> None:
    """Replace `path` with the pieces in one step. After a crash or a full disk, it holds the old content or the new."""
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}{PARTIAL_SUFFIX}")
    try:
        with partial.open("xb") as file:
            file.writelines(pieces)
            file.flush()
            os.fsync(file.fileno())
        replace_file(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def replace_file(source: Path, target: Path) -> None:
    """Rename `source` over `target`. Windows refuses while a reader has the target open, so wait for the reader."""
    for _ in range(_REPLACE_ATTEMPTS - 1):
        try:
            source.replace(target)
            return
        except PermissionError:
            time.sleep(_REPLACE_PAUSE_SECONDS)
    source.replace(target)


def check_output(path: Path, suffix: str, signature: bytes | None = None) -> None:
    """Refuse an output file with the wrong suffix, or one that `check_replaceable` refuses. Call it before the work."""
    if path.suffix.lower() != suffix or os.path.isdir(path):
        raise InputError(f"Cannot write {path}: it must be a file whose name ends in {suffix}.")
    check_replaceable(path, signature)


def check_replaceable(path: Path, signature: bytes | None) -> None:
    """Refuse a path that holds anything but an empty file or one that playmill wrote.

    `signature` is a regular expression that is found in playmill's files of this kind, and in nobody else's.
    It is None for a format that has no room for one.
    """
    if not os.path.lexists(path):
        return
    try:
        is_replaceable = path.is_file() and (path.stat().st_size == 0 or _has_signature(path, signature))
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
    if not is_replaceable:
        raise InputError(
            f"{path} already exists, and playmill replaces only files that it knows for its own. "
            "Give another name, or move that file away."
        )


def _has_signature(path: Path, signature: bytes | None) -> bool:
    if signature is None:
        return False
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return re.search(signature, content) is not None


def write_output(path: Path, content: bytes, signature: bytes | None = None) -> None:
    """Write a file that the user has asked for, without destroying a file of theirs.

    Args:
        path: The file to write. Its folder is created if needed.
        content: What to write.
        signature: A regular expression that is found only in files that this command wrote. An existing file is
            replaced only if it matches, is empty, or has this content already.

    Raises:
        InputError: If another file is in the way, or the file cannot be written.
    """
    try:
        if os.path.isfile(path) and path.stat().st_size == len(content) and path.read_bytes() == content:
            return
        check_replaceable(path, signature)
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path.resolve(), content)  # resolved, so that a symbolic link stays one
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from None
