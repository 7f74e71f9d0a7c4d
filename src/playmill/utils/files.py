"""Reading files as people really save them, and writing files that are never seen half-written."""

import codecs
import gzip
import json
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

_GZIP_MAGIC = b"\x1f\x8b\x08"
_BYTE_ORDER_MARKS = (  # UTF-32 first: its little-endian mark begins with UTF-16's
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
PARTIAL_SUFFIX = ".partial"

_REPLACE_ATTEMPTS = 200
_REPLACE_PAUSE = 0.05  # seconds


def read_text(path: str | Path, what: str, most_megabytes: int) -> str:
    """The text of a user's file, plain or gzipped. `what` names it in messages, as in "price list"."""
    return decode(read_bytes(path, what, most_megabytes), f"{what} {path}")


def read_bytes(path: str | Path, what: str, most_megabytes: int) -> bytes:
    limit = most_megabytes * 2**20
    try:
        with Path(path).expanduser().open("rb") as file:
            packed = file.peek(4).startswith(_GZIP_MAGIC)
            content = (gzip.GzipFile(fileobj=file) if packed else file).read(limit + 1)
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise InputError(f"Cannot read the {what} {path}: {getattr(error, 'strerror', None) or error}.") from None
    return within_limit(content, f"{what} {path}", most_megabytes)


def read_standard_input(what: str, most_megabytes: int) -> str:
    if sys.stdin.isatty():
        print(f"Paste the {what}, then press Enter and Ctrl+D (on Windows, Ctrl+Z and Enter).", file=sys.stderr)
    what, content = f"{what} on standard input", sys.stdin.buffer.read(most_megabytes * 2**20 + 1)
    return decode(within_limit(content, what, most_megabytes), what)


def within_limit(content: bytes, what: str, most_megabytes: int) -> bytes:
    if len(content) > most_megabytes * 2**20:
        raise InputError(f"The {what} is larger than the limit of {most_megabytes} MB.")
    return content


def files_in(folder: Path) -> list[Path]:
    """Those directly in it, by name, and none that is hidden."""
    try:
        return sorted(each for each in folder.iterdir() if os.path.isfile(each) and not each.name.startswith("."))
    except OSError as error:
        raise InputError(f"Cannot read the folder {folder}: {error.strerror}.") from None


def decode(content: bytes, what: str) -> str:
    """Text from UTF-8, UTF-16, UTF-32 or Windows-1252, with plain spaces and line endings."""
    encoding = next((name for mark, name in _BYTE_ORDER_MARKS if content.startswith(mark)), "utf-8")
    if encoding == "utf-8" and content[:2].count(0) == 1:
        encoding = "utf-16-be" if content[0] == 0 else "utf-16-le"
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError:
        text = content.decode("cp1252", errors="replace")
    if "\0" in text:
        raise InputError(f"The {what} is not a text file. Save it as plain text, CSV or JSON.")
    text = text.lstrip("\ufeff").removesuffix("\x1a").replace("\u00a0", " ")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def parse_json(text: str, what: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise InputError(f"The {what} is not valid JSON: {error.msg} at {place}.") from None
    except (RecursionError, ValueError):
        raise InputError(f"The {what} is nested too deeply or holds an absurdly long number.") from None


def write_atomically(path: Path, *pieces: bytes | memoryview) -> None:
    """Replace `path` in one step: after a crash or a full disk, it holds the old content or the new."""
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
            time.sleep(_REPLACE_PAUSE)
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
    """Write a file that the user has asked for, if `check_replaceable` allows it or the file holds just this."""
    try:
        if os.path.isfile(path) and path.stat().st_size == len(content) and path.read_bytes() == content:
            return
        check_replaceable(path, signature)
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path.resolve(), content)  # a link stays a link
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from None
