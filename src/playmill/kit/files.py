"""Reading a user's files and writing output files, for a game's settings and commands.

Every function reports a problem as a `playmill.InputError` that names the file and the cause.
"""

from playmill.utils.files import (
    decode_text,
    files_in,
    normalize_text,
    parse_json,
    read_bytes,
    read_standard_input,
    read_text,
    write_output,
)

__all__ = [
    "decode_text", "files_in", "normalize_text", "parse_json", "read_bytes", "read_standard_input", "read_text",
    "write_output",
]  # fmt: skip
