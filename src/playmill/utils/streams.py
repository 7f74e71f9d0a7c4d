"""Standard streams whose reader may go away without stopping the work."""

import io
import os
import sys
from typing import Any, TextIO


class _LossyFile(io.FileIO):
    """After a write fails with `error`, the descriptor leads to the null device."""

    def __init__(self, descriptor: int, error: type[OSError]) -> None:
        super().__init__(descriptor, "w", closefd=False)
        self._error = error

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except self._error:
            _open_null_device(self.fileno())
            return super().write(data)


def _open_null_device(descriptor: int) -> None:
    null = os.open(os.devnull, os.O_RDWR)
    if null != descriptor:
        os.dup2(null, descriptor)
        os.close(null)
    os.set_inheritable(descriptor, True)


def _lossy(stream: TextIO | None, descriptor: int, error: type[OSError]) -> TextIO:
    if stream is not None and not isinstance(getattr(stream.buffer, "raw", stream.buffer), io.FileIO):
        return stream  # a Windows console, which has its own class and no reader to lose
    buffer = io.BufferedWriter(_LossyFile(descriptor, error))
    return io.TextIOWrapper(buffer, getattr(stream, "encoding", None), "backslashreplace", line_buffering=True)


def survive_lost_readers() -> None:
    """Drop what is printed to a stream that is closed, or whose reader, such as `head`, has had enough.

    A result that cannot be written for another reason, such as a full disk, is still an error.
    """
    for descriptor, stream in enumerate((sys.stdin, sys.stdout, sys.stderr)):
        if stream is None:  # or the next file to be opened would take its descriptor, and be printed into
            _open_null_device(descriptor)
    sys.stdout = _lossy(sys.stdout, 1, BrokenPipeError)
    sys.stderr = _lossy(sys.stderr, 2, OSError)
