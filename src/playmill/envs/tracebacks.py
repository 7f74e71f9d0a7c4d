"""The traceback of an error in a user's code, without playmill's frames around it."""

import traceback
from pathlib import Path

_INTERNAL_FOLDERS = [Path(__file__).parents[1] / name for name in ("envs", "kit", "jit")]


def user_traceback(error: BaseException, with_message: bool = True) -> str:
    """Format an error as Python would, with only the user's frames. If it has none of those, all frames are kept."""
    report = traceback.TracebackException.from_exception(error)
    user_frames = [frame for frame in report.stack if not _is_internal(Path(frame.filename))]
    if user_frames:
        report.stack = traceback.StackSummary.from_list(user_frames)
    return "".join(report.format() if with_message else report.stack.format()).rstrip()


def _is_internal(path: Path) -> bool:
    return any(path.is_relative_to(folder) for folder in _INTERNAL_FOLDERS) or path.name == "contextlib.py"
