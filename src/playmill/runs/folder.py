"""A run's folder. docs/runs.md lists what it holds."""

import contextlib
import dataclasses
import itertools
import json
import os
import platform
import re
import time
from collections.abc import Iterator, Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

import filelock

from playmill.basics.files import PARTIAL_SUFFIX, write_atomically
from playmill.errors import InputError, PlaymillError, suggest
from playmill.runs.checkpoint import FORMAT_VERSION, Checkpoint, encode_checkpoint
from playmill.runs.stored_game import StoredGame

LATEST, BEST = "latest", "best"

_CHECKPOINTS = "checkpoints"
_PACKAGES = ("playmill", "numpy", "numba", "llvmlite", "torch")


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def checkpoint_path(self, name: str) -> Path:
        return self.path / _CHECKPOINTS / f"{name}.safetensors"

    @property
    def can_resume(self) -> bool:
        return os.path.isfile(self.checkpoint_path(LATEST))

    def create(self, game: StoredGame) -> None:
        """Claim the folder, which must be new or empty, and copy in the files that the game's settings name."""
        check_unused(self.path)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            (self.path / _CHECKPOINTS).mkdir()  # of two runs that start at once, only one gets past this
        except OSError as error:
            raise InputError(f"Cannot make the run folder {self.path}: {error.strerror}. Give another --out.") from None
        with self.writing():
            for setting in game.files:
                copy = game.copy_of(setting, self.path)
                copy.parent.mkdir(parents=True)
                write_atomically(copy, Path(game.settings[setting]).read_bytes())

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Be the only process that trains here. The system frees the lock of one that is killed."""
        lock = filelock.FileLock(self.path / ".lock")
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            raise InputError(f"Another process is training in {self.path}. Stop it first.") from None
        except OSError as error:
            raise InputError(f"Cannot write to the run folder {self.path}: {error.strerror}.") from None
        try:
            for leftover in self.path.rglob(f".*{PARTIAL_SUFFIX}"):
                leftover.unlink()
            yield
        finally:
            lock.release()

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        """Turns a failure to write, such as a full disk, into one message."""
        try:
            yield
        except OSError as error:
            message = f"Cannot write to {self.path}: {error.strerror or error}."
            if self.can_resume:
                message += f" The last checkpoint is whole. Make room, then run: playmill resume {self.path}"
            raise PlaymillError(message) from None

    def describe(self, game: StoredGame, settings: Mapping[str, Any]) -> None:
        """Write run.json, which is for people and scripts. Checkpoints do not depend on it."""
        versions = {"python": platform.python_version(), "platform": platform.platform()}
        for package in _PACKAGES:
            with contextlib.suppress(metadata.PackageNotFoundError):
                versions[package] = metadata.version(package)
        contents = {
            "format": FORMAT_VERSION,
            "game": dataclasses.asdict(game),
            "settings": settings,
            "versions": versions,
        }
        with self.writing():
            write_atomically(self.path / "run.json", json.dumps(contents, indent=2).encode() + b"\n")

    def save(self, checkpoint: Checkpoint, names: list[str]) -> None:
        content = encode_checkpoint(checkpoint)
        with self.writing():
            for name in names:
                write_atomically(self.checkpoint_path(name), content)


def check_unused(path: Path) -> None:
    if os.path.exists(path) and not (path.is_dir() and not any(path.iterdir())):
        resume = f", or go on with: playmill resume {path}" if RunFolder(path).can_resume else "."
        raise InputError(f"{path} already exists, and a run never overwrites anything. Give another --out{resume}")


def fresh_path(name: str) -> Path:
    """A path under runs/ that is not in use."""
    stem = f"{re.sub(r'[^A-Za-z0-9_.]+', '-', name).strip('-.')[-60:]}-{time.strftime('%Y%m%d-%H%M%S')}"
    paths = (Path("runs", stem if attempt == 1 else f"{stem}-{attempt}") for attempt in itertools.count(1))
    return next(path for path in paths if not path.exists())


def locate(policy: str | os.PathLike[str]) -> tuple[RunFolder, Path]:
    """The run and the checkpoint file that a path means. A run folder means its latest checkpoint."""
    path = Path(policy).expanduser()
    if os.path.isdir(path):
        run = RunFolder(path)
        if not run.can_resume:
            raise InputError(f"{path} is not a run folder: it has no {_CHECKPOINTS}/{LATEST}.safetensors.")
        return run, run.checkpoint_path(LATEST)
    if not os.path.isfile(path):
        beside = [str(other) for other in itertools.islice(path.parent.glob("[!.]*"), 1000)]
        hint = suggest(str(path), beside) if beside else ""
        raise InputError(f"There is no run folder or checkpoint {path}. {hint}".strip())
    return RunFolder(path.absolute().parent.parent), path
