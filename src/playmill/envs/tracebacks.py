"""A user's error, without the frames of playmill around it."""

import traceback
from pathlib import Path

_OUR_FOLDERS = [Path(__file__).parents[1] / name for name in ("envs", "kit", "jit")]


def users_frames(error: BaseException) -> list[traceback.FrameSummary]:
    frames = traceback.extract_tb(error.__traceback__)
    return [frame for frame in frames if not _is_ours(Path(frame.filename))]


def _is_ours(path: Path) -> bool:
    return any(path.is_relative_to(folder) for folder in _OUR_FOLDERS) or path.name == "contextlib.py"


def users_traceback(error: BaseException, last_line: bool = True) -> str:
    """As Python would print it. An error that never left playmill keeps all its frames."""
    report = traceback.TracebackException.from_exception(error)
    report.stack = traceback.StackSummary.from_list(users_frames(error)) or report.stack
    return "".join(report.format() if last_line else report.stack.format()).rstrip()
