"""Writes a playback to an MP4 or a GIF, with no display."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import imageio_ffmpeg
import pygame

from playmill.errors import InputError, PlaymillError, quote
from playmill.ui.viewer.canvas import PygameCanvas
from playmill.ui.viewer.playback import HEIGHT, WIDTH, Playback
from playmill.utils.files import check_replaceable, replace_file

_GIF_COLOURS = ",split[a][b];[a]palettegen=stats_mode=diff:max_colors=128[p];[b][p]paletteuse=dither=none"
_MP4_OPTIONS = ("-vcodec", "libx264", "-preset", "veryfast", "-pix_fmt", "yuv420p", "-movflags", "+faststart")
_COMMENT = "Recorded by playmill."  # in each video, by which a later one knows that it may replace it
_SIGNATURE = re.escape(_COMMENT.encode())
# ffmpeg reads the surface's own memory, as converting it would take longer than drawing it.
_PIXEL_MASKS, _PIXEL_FORMAT = (0xFF0000, 0xFF00, 0xFF, 0), "bgr0" if sys.byteorder == "little" else "0rgb"


class _Format(NamedTuple):
    rate: int  # frames a second
    width: int
    filters: str = ""
    options: tuple[str, ...] = ()


_FORMATS = {
    ".mp4": _Format(30, WIDTH, options=(*_MP4_OPTIONS, "-metadata", f"comment={_COMMENT}")),
    ".gif": _Format(20, WIDTH // 2, _GIF_COLOURS),
}


def check_video_path(path: Path) -> None:
    if path.suffix.lower() not in _FORMATS:
        raise InputError(f"A video's name must end in .mp4 or .gif, which {quote(path.name)} does not.")
    if os.path.isdir(path):
        raise InputError(f"{path} is a folder. Give --video a file's name.")
    check_replaceable(path, _SIGNATURE)


def write_video(
    playback: Playback, path: Path, width: int | None, speed: float, episodes: int | None, seconds: float
) -> int:
    """Returns the number of frames. The file appears whole or not at all."""
    rate, usual_width, filters, options = _FORMATS[path.suffix.lower()]
    width = (width or usual_width) // 2 * 2  # video players need even sizes
    drawn = max(width, WIDTH)  # small text looks better shrunk than drawn small
    surface = pygame.Surface((drawn, round(drawn * HEIGHT / WIDTH)), 0, 32, _PIXEL_MASKS)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(prefix=".video-", dir=path.parent)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
    partial = Path(scratch.name, f"video{path.suffix.lower()}").absolute()
    source = f"-f rawvideo -pix_fmt {_PIXEL_FORMAT} -s {drawn}x{surface.get_height()} -r {rate} -i -".split()
    shaping = ["-filter_complex", f"scale={width}:-2:flags=area{filters}"]
    command = [imageio_ffmpeg.get_ffmpeg_exe(), "-loglevel", "error", *source, *shaping, *options, partial.name]
    frames = 0
    with scratch, subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, cwd=scratch.name) as ffmpeg:
        assert ffmpeg.stdin is not None
        try:
            while frames == 0 or (frames < seconds * rate and playback.pass_time(speed / rate, episodes)):
                playback.draw(PygameCanvas(surface, WIDTH, HEIGHT), [f"speed {speed:g}x"] * (speed != 1))
                ffmpeg.stdin.write(surface.get_view("0").raw)
                frames += 1
        except BrokenPipeError:  # it says why below
            pass
        except BaseException:
            ffmpeg.kill()
            raise
        complaint = ffmpeg.communicate()[1].decode(errors="replace").strip()
        if ffmpeg.returncode:
            raise PlaymillError(f"ffmpeg could not write {path}: {complaint[-500:]}")
        if partial.suffix == ".gif":
            _add_gif_comment(partial)
        check_video_path(path)  # again, as a file may have appeared meanwhile
        replace_file(partial, path)
    return frames


def _add_gif_comment(path: Path) -> None:
    """ffmpeg writes no metadata into a GIF. This puts a comment extension before the trailer, its last byte."""
    comment = _COMMENT.encode()
    with path.open("r+b") as file:
        file.seek(-1, os.SEEK_END)
        file.write(b"\x21\xfe" + bytes([len(comment)]) + comment + b"\x00" + b"\x3b")
