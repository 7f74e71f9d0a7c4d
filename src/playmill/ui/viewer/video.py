"""Writes a playback to an MP4 or a GIF through ffmpeg. It needs no display."""

import contextlib
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple

import imageio_ffmpeg
import pygame

from playmill.errors import InputError, PlaymillError, quote
from playmill.ui.viewer.canvas import PygameCanvas
from playmill.ui.viewer.playback import HEIGHT, WIDTH, Playback
from playmill.utils.files import check_replaceable, replace_file

_COMMENT = "Recorded by playmill."  # marks a video as one that playmill may replace
_MAX_ERROR_LENGTH = 500  # of ffmpeg's message

# ffmpeg reads the surface's own memory, because converting it would take longer than drawing it.
_PIXEL_MASKS = (0xFF0000, 0xFF00, 0xFF, 0)
_PIXEL_FORMAT = "bgr0" if sys.byteorder == "little" else "0rgb"


class _VideoFormat(NamedTuple):
    frame_rate: int
    default_width: int
    filters: tuple[str, ...] = ()  # of ffmpeg, applied after scaling
    options: tuple[str, ...] = ()  # of ffmpeg's output


_FORMATS = {
    ".mp4": _VideoFormat(
        frame_rate=30,
        default_width=WIDTH,
        options=(
            *("-vcodec", "libx264"),
            *("-preset", "veryfast"),
            *("-pix_fmt", "yuv420p"),
            *("-movflags", "+faststart"),
            *("-metadata", f"comment={_COMMENT}"),
        ),
    ),
    ".gif": _VideoFormat(
        frame_rate=20,
        default_width=WIDTH // 2,
        # Choose a palette for this video, and then use it.
        filters=("split[a][b];[a]palettegen=stats_mode=diff:max_colors=128[p];[b][p]paletteuse=dither=none",),
    ),
}


def check_video_path(path: Path) -> None:
    """Refuse a path that names no video format, or a folder, or a file that playmill did not write."""
    if path.suffix.lower() not in _FORMATS:
        raise InputError(f"A video's name must end in .mp4 or .gif, which {quote(path.name)} does not.")
    if os.path.isdir(path):
        raise InputError(f"{path} is a folder. Give --video a file's name.")
    check_replaceable(path, re.escape(_COMMENT.encode()))


def write_video(
    playback: Playback, path: Path, width: int | None, speed: float, episodes: int | None, seconds: float
) -> int:
    """Record a playback until it has shown `episodes` or the video lasts `seconds`, and return the number of frames.

    The file appears whole or not at all.
    """
    suffix = path.suffix.lower()
    video_format = _FORMATS[suffix]
    width = (width or video_format.default_width) // 2 * 2  # video players need even sizes
    drawn_width = max(width, WIDTH)  # small text looks better shrunk than drawn small
    surface = pygame.Surface((drawn_width, round(drawn_width * HEIGHT / WIDTH)), 0, 32, _PIXEL_MASKS)
    footer = [] if speed == 1 else [f"speed {speed:g}x"]
    max_frames = seconds * video_format.frame_rate

    num_frames = 0
    with _temporary_folder_beside(path) as folder:
        partial = Path(folder, f"video{suffix}").absolute()
        command = _ffmpeg_command(video_format, surface.get_size(), width, partial.name)
        with _run_ffmpeg(command, folder, path) as pipe:
            while True:
                playback.draw(PygameCanvas(surface, WIDTH, HEIGHT), footer)
                pipe.write(surface.get_view("0").raw)
                num_frames += 1
                if num_frames >= max_frames or not playback.advance(speed / video_format.frame_rate, episodes):
                    break
        if suffix == ".gif":
            _add_gif_comment(partial)
        check_video_path(path)  # again, because a file may have appeared meanwhile
        replace_file(partial, path)
    return num_frames


def _temporary_folder_beside(path: Path) -> tempfile.TemporaryDirectory[str]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        return tempfile.TemporaryDirectory(prefix=".video-", dir=path.parent)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None


def _ffmpeg_command(video_format: _VideoFormat, frame_size: tuple[int, int], width: int, file_name: str) -> list[str]:
    """Return a command that reads raw frames from standard input, and encodes them at `width` pixels wide."""
    return [
        imageio_ffmpeg.get_ffmpeg_exe(),
        *("-loglevel", "error"),
        *("-f", "rawvideo"),
        *("-pix_fmt", _PIXEL_FORMAT),
        *("-s", f"{frame_size[0]}x{frame_size[1]}"),
        *("-r", str(video_format.frame_rate)),
        *("-i", "-"),
        *("-filter_complex", ",".join([f"scale={width}:-2:flags=area", *video_format.filters])),
        *video_format.options,
        file_name,
    ]


@contextlib.contextmanager
def _run_ffmpeg(command: list[str], folder: str, path: Path) -> Iterator[IO[bytes]]:
    """Start ffmpeg in `folder` and yield its standard input. On leaving, wait for it, and report a failure."""
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, cwd=folder) as ffmpeg:
        assert ffmpeg.stdin is not None
        try:
            yield ffmpeg.stdin
        except BrokenPipeError:  # ffmpeg has quit, and its own message says why
            pass
        except BaseException:
            ffmpeg.kill()
            raise
        _, error_output = ffmpeg.communicate()
    if ffmpeg.returncode:
        message = error_output.decode(errors="replace").strip()
        raise PlaymillError(f"ffmpeg could not write {path}: {message[-_MAX_ERROR_LENGTH:]}")


def _add_gif_comment(path: Path) -> None:
    """Insert a comment extension before a GIF's last byte, the trailer. ffmpeg writes no metadata into a GIF."""
    comment = _COMMENT.encode()
    extension = b"\x21\xfe" + bytes([len(comment)]) + comment + b"\x00"
    trailer = b"\x3b"
    with path.open("r+b") as file:
        file.seek(-len(trailer), os.SEEK_END)
        file.write(extension + trailer)
