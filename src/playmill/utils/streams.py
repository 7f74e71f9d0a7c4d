"""Keeps a command running when its standard output or error is closed, as in `playmill train ... | head`."""

import io
import os
import sys
from typing import Any, TextIO


def survive_lost_readers() -> None:
    """Discard what is printed to a standard stream that is closed, or whose reader has gone away.

    A result that cannot be written to standard output for another reason, such as a full disk, is still an error.
    """
    for descriptor, stream in enumerate((sys.stdin, sys.stdout, sys.stderr)):
        if stream is None:  # otherwise the next file to be opened would take its descriptor, and be printed into
            _redirect_to_null(descriptor)
    sys.stdout = _ignoring_errors(sys.stdout, 1, BrokenPipeError)
    sys.stderr = _ignoring_errors(sys.stderr, 2, OSError)


def _ignoring_errors(stream: TextIO | None, descriptor: int, error: type[OSError]) -> TextIO:
    """Return a replacement for a standard stream, which discards its output once a write has raised `error`."""
    if stream is not None and not isinstance(getattr(stream.buffer, "raw", stream.buffer), io.FileIO):
        return stream  # a Windows console, which has a class of its own and no reader to lose
    buffer = io.BufferedWriter(_DiscardingFile(descriptor, error))
    return io.TextIOWrapper(buffer, getattr(stream, "encoding", None), "backslashreplace", line_buffering=True)


class _DiscardingFile(io.FileIO):
    """A file that redirects its descriptor to the null device when a write raises `error`."""

    def __init__(self, descriptor: int, error: type[OSError]) -> None:
        super().__init__(descriptor, "w", closefd=False)
        self._error = error

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except self._error:
            _redirect_to_null(self.fileno())
            return super().write(data)


def _redirect_to_null(descriptor: int) -> None:
    null = os.open(os.devnull, os.O_RDWR)
    if null != descriptor:
        os.dup2(null, descriptor)
        os.close(null)
    os.set_inheritable(descriptor, True)
