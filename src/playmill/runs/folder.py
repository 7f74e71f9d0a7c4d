"""A run's folder. docs/runs.md lists what it holds."""

import contextlib
import dataclasses
import itertools
import json
import logging
import os
import platform
import re
import shutil
import time
from collections.abc import Iterator, Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

import filelock

from playmill.basics.files import PARTIAL_SUFFIX, files_in, parse_json, read_text, write_atomically
from playmill.errors import InputError, PlaymillError, suggest
from playmill.runs.checkpoint import FORMAT_VERSION, Checkpoint, encode_checkpoint
from playmill.runs.stored_game import StoredGame

LATEST, BEST = "latest", "best"
MOST_SEEDS = 1000

RESULT = "result.json"

_CHECKPOINTS, _SEEDS = "checkpoints", "seeds.json"
_PACKAGES = ("playmill", "numpy", "numba", "llvmlite", "torch")
_LOCK_SECONDS = 0.2  # `is_training` may be holding the lock for a moment


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def checkpoint_path(self, name: str) -> Path:
        return self.path / _CHECKPOINTS / f"{name}.safetensors"

    @property
    def can_resume(self) -> bool:
        return os.path.isfile(self.checkpoint_path(LATEST))

    @property
    def is_training(self) -> bool:
        if not os.path.isfile(self.path / ".lock"):
            return False
        try:
            with filelock.FileLock(self.path / ".lock", timeout=_LOCK_SECONDS):
                return False
        except OSError as error:
            return isinstance(error, filelock.Timeout)

    def discard_unsaved(self) -> None:
        """Empty the folder of a run that was killed before its first checkpoint, when it held only these."""
        for name in (_CHECKPOINTS, "inputs"):
            if not (self.is_training or any((self.path / _CHECKPOINTS).glob("*.safetensors"))):
                shutil.rmtree(self.path / name, ignore_errors=True)
        if not self.is_training:
            (self.path / ".lock").unlink(missing_ok=True)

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
                if not (original := Path(game.settings[setting])).is_dir():
                    write_atomically(copy, original.read_bytes())
                    continue
                copy.mkdir()
                for file in files_in(original):
                    (copy / file.name).write_bytes(file.read_bytes())

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Be the only process that trains here. The system frees the lock of one that is killed."""
        lock = filelock.FileLock(self.path / ".lock")
        try:
            lock.acquire(timeout=_LOCK_SECONDS)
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
        self.write_json("run.json", {"game": dataclasses.asdict(game), "settings": settings, "versions": versions})

    def write_json(self, name: str, contents: Mapping[str, Any]) -> None:
        with self.writing():
            text = json.dumps({"format": FORMAT_VERSION, **contents}, indent=2)
            write_atomically(self.path / name, text.encode() + b"\n")

    def read_json(self, name: str) -> dict[str, Any]:
        """Empty if there is no such file."""
        if not os.path.isfile(path := self.path / name):
            return {}
        contents = parse_json(read_text(path, "file", 64), f"file {path}")
        if not isinstance(contents, dict) or contents.get("format") != FORMAT_VERSION:
            raise InputError(f"{path} is damaged, or is from a later playmill.")
        return contents

    def save(self, checkpoint: Checkpoint, names: list[str]) -> None:
        content = encode_checkpoint(checkpoint)
        with self.writing():
            for name in names:
                write_atomically(self.checkpoint_path(name), content)


class SeedsFolder:
    """What `train --seeds` makes: a run for each seed, and a list of them."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def run(self, seed: int) -> RunFolder:
        return RunFolder(self.path / f"seed-{seed}")

    def create(self, seeds: list[int]) -> None:
        check_unused(self.path)
        make_folder(self.path)
        RunFolder(self.path).write_json(_SEEDS, {"seeds": seeds})

    def seeds(self) -> list[int]:
        """None, if it is another kind of folder."""
        seeds = RunFolder(self.path).read_json(_SEEDS).get("seeds", [])
        if not (isinstance(seeds, list) and all(type(seed) is int and seed >= 0 for seed in seeds)):
            raise InputError(f"{self.path / _SEEDS} is damaged: it must list the seeds.")
        return seeds

    @contextlib.contextmanager
    def advising(self) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt:
            logging.getLogger("playmill").warning(f"To go on with all the seeds, run: playmill resume {self.path}")
            raise
        except InputError:
            with contextlib.suppress(OSError):  # settings that were refused leave the name free
                if [each.name for each in self.path.iterdir()] == [_SEEDS]:
                    (self.path / _SEEDS).unlink()
            raise


def make_folder(path: Path) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {path}: {error.strerror}. Give another --out.") from None


def check_unused(path: Path) -> None:
    if os.path.exists(path) and not (path.is_dir() and not any(path.iterdir())):
        has_begun = RunFolder(path).can_resume or os.path.isfile(path / _SEEDS)
        resume = f", or go on with: playmill resume {path}" if has_begun else "."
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
        if seeds := SeedsFolder(path).seeds():
            raise InputError(
                f"{path} holds a run for each seed. Name one, such as {SeedsFolder(path).run(seeds[0]).path}."
            )
        if not run.can_resume:
            raise InputError(f"{path} is not a run folder: it has no {_CHECKPOINTS}/{LATEST}.safetensors.")
        return run, run.checkpoint_path(LATEST)
    if not os.path.isfile(path):
        beside = [str(other) for other in itertools.islice(path.parent.glob("[!.]*"), 1000)]
        hint = suggest(str(path), beside) if beside else ""
        raise InputError(f"There is no run folder or checkpoint {path}. {hint}".strip())
    return RunFolder(path.absolute().parent.parent), path
