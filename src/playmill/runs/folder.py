"""A run's folder. docs/runs.md lists what it holds."""

import contextlib
import dataclasses
import itertools
import json
import logging
import os
import platform
import re
import shlex
import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

import filelock

from playmill.envs.sources import is_installed
from playmill.errors import InputError, PlaymillError, suggest
from playmill.nn.settings import ARCHITECTURES
from playmill.runs.checkpoint import Checkpoint, encode_checkpoint
from playmill.runs.stored_game import StoredGame
from playmill.utils.files import PARTIAL_SUFFIX, files_in, parse_json, read_text, write_atomically
from playmill.utils.formatting import printable

LATEST, BEST = "latest", "best"
MAX_SEEDS = 1000
FORMAT_VERSION = 1  # of the JSON files. A checkpoint has a format of its own.

RESULT = "result.json"

_CHECKPOINTS = "checkpoints"
_INPUTS = "inputs"
_DESCRIPTION = "run.json"
_SEEDS = "seeds.json"
_LOCK = ".lock"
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
        if not os.path.isfile(self.path / _LOCK):
            return False
        try:
            with filelock.FileLock(self.path / _LOCK, timeout=_LOCK_SECONDS):
                return False
        except OSError as error:
            return isinstance(error, filelock.Timeout)

    @property
    def is_unused(self) -> bool:
        """Whether the folder is new, empty, or all that a run left which was killed before its first checkpoint."""
        if not os.path.exists(self.path):
            return True
        if not self.path.is_dir():
            return False
        names = _kept_names(self.path)
        checkpoints = self.path / _CHECKPOINTS
        if checkpoints.is_dir() and not _kept_names(checkpoints):
            names.remove(_CHECKPOINTS)
            if _LOCK in names:  # a run makes both before it copies its inputs, so only then are those its own
                names.discard(_INPUTS)
        return names <= {_LOCK}

    @contextlib.contextmanager
    def created(self, game: StoredGame) -> Iterator[None]:
        """Claim and lock the folder, which must be unused, and copy in the files that the game's settings name."""
        check_unused(self.path)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot make the run folder {self.path}: {error.strerror}. Give another --out.") from None
        with self.locked():
            check_unused(self.path)  # another run may have come and gone since
            with self.writing():
                shutil.rmtree(self.path / _INPUTS, ignore_errors=True)
                (self.path / _CHECKPOINTS).mkdir(exist_ok=True)
            self.copy_inputs(game)
            yield

    def copy_inputs(self, game: StoredGame) -> None:
        """Keep a copy of each file or folder that the game's settings name. Earlier checkpoints keep theirs."""
        for setting in game.files:
            copy = game.copy_of(setting, self.path)
            original = Path(game.settings[setting])
            if copy.exists():
                if game.has_same_contents(setting, copy):
                    continue
                raise InputError(f"The run already keeps another {copy}. Give {original} a name of its own.")
            with self.writing():
                copy.parent.mkdir(parents=True, exist_ok=True)
                if original.is_dir():
                    partial = Path(tempfile.mkdtemp(PARTIAL_SUFFIX, ".", copy.parent))
                    for file in files_in(original):
                        (partial / file.name).write_bytes(file.read_bytes())
                    partial.chmod(copy.parent.stat().st_mode)
                    partial.rename(copy)
                else:
                    write_atomically(copy, original.read_bytes())

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Be the only process that trains here. The system frees the lock of one that is killed."""
        lock = filelock.FileLock(self.path / _LOCK)
        try:
            lock.acquire(timeout=_LOCK_SECONDS)
        except filelock.Timeout:
            raise InputError(f"Another process is training in {self.path}. Stop it first.") from None
        except OSError as error:
            raise InputError(f"Cannot write to the run folder {self.path}: {error.strerror}.") from None
        try:
            for leftover in list(self.path.rglob(f".*{PARTIAL_SUFFIX}")):
                if leftover.is_dir():
                    shutil.rmtree(leftover)
                else:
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
                message += f" The last checkpoint is whole. Make room, then run: {self.command('resume')}"
            raise PlaymillError(message) from None

    def describe(self, game: StoredGame, settings: Mapping[str, Any]) -> None:
        """Write run.json, which is for people and scripts. Checkpoints do not depend on it."""
        versions = {"python": platform.python_version(), "platform": platform.platform()}
        for package in _PACKAGES:
            with contextlib.suppress(metadata.PackageNotFoundError):
                versions[package] = metadata.version(package)
        contents = {"game": dataclasses.asdict(game), "earlier_games": self.earlier_games, "settings": settings}
        self.write_json(_DESCRIPTION, contents | {"versions": versions})

    @property
    def earlier_games(self) -> list[Any]:
        """Those that the run trained on before it was resumed on another, each with the steps at which it left."""
        earlier = self._description().get("earlier_games")
        return earlier if isinstance(earlier, list) else []

    def leave_game(self, game: StoredGame, steps: int) -> None:
        """Record that the run goes on in another game than this one, whose final result then no longer holds."""
        entry = {"game": dataclasses.asdict(game), "until_steps": steps}
        earlier = [each for each in self.earlier_games if each != entry]
        self.write_json(_DESCRIPTION, self._description() | {"earlier_games": [*earlier, entry]})
        with self.writing():
            (self.path / RESULT).unlink(missing_ok=True)

    def _description(self) -> dict[str, Any]:
        try:
            return self.read_json(_DESCRIPTION)
        except InputError:
            return {}

    def command(self, verb: str, path: Path | None = None) -> str:
        """What to type for `verb` on this run, or on the folder `path` that holds it. It names the run's own code."""
        described = self._description()
        code = {}
        with contextlib.suppress(KeyError, TypeError):  # there is no description, or it is damaged
            if not is_installed(str(described["game"]["name"])):
                code["on"] = str(described["game"]["name"])
            if described["settings"]["architecture"] not in ARCHITECTURES:
                code["architecture"] = str(described["settings"]["architecture"])
        folder = str(path or self.path)
        if any(name.startswith("__main__:") for name in code.values()):  # only the user's script can reach these
            names = {key: name.removeprefix("__main__:") for key, name in code.items()}
            arguments = [f"{key}={name if name != code[key] else repr(name)}" for key, name in names.items()]
            return printable(f"playmill.{verb}({folder!r}, {', '.join(arguments)})")
        if folder.startswith(("-", "~")):
            folder = f".{os.sep}{folder}"
        flags = [word for key, name in code.items() for word in (f"--{key}", name)]
        return printable(shlex.join(["playmill", verb, folder, *flags]))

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

    @property
    def is_unused(self) -> bool:
        """Whether it holds only what `train --seeds` left when it was killed before its first checkpoint."""
        runs = [self.run(seed) for seed in self.seeds()]
        names = {_SEEDS, *(run.path.name for run in runs)}
        return bool(runs) and _kept_names(self.path) <= names and all(run.is_unused for run in runs)

    def command(self, verb: str) -> str:
        return self.run(self.seeds()[0]).command(verb, self.path)

    def create(self, seeds: list[int]) -> None:
        if not self.is_unused:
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
            logging.getLogger("playmill").warning(f"To go on with all the seeds, run: {self.command('resume')}")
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


def _kept_names(folder: Path) -> set[str]:
    """Of what a folder holds, without the files that a killed process left half-written."""
    names = (each.name for each in folder.iterdir())
    return {name for name in names if not (name.startswith(".") and name.endswith(PARTIAL_SUFFIX))}


def check_unused(path: Path) -> None:
    run = RunFolder(path)
    if run.is_unused:
        return
    remedy = "Give another --out."
    if run.can_resume or SeedsFolder(path).seeds():
        begun = run if run.can_resume else SeedsFolder(path)
        remedy = f"Give another --out, or go on with: {begun.command('resume')}"
    raise InputError(f"{path} already exists, and a run never overwrites anything. {remedy}")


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
        if not run.can_resume and run.is_unused and any(path.iterdir()):
            raise InputError(
                f"The run in {path} was stopped before its first checkpoint. Give its train command again."
            )
        if not run.can_resume:
            raise InputError(f"{path} is not a run folder: it has no {_CHECKPOINTS}/{LATEST}.safetensors.")
        return run, run.checkpoint_path(LATEST)
    if not os.path.isfile(path):
        beside = [str(other) for other in itertools.islice(path.parent.glob("[!.]*"), 1000)]
        hint = suggest(str(path), beside) if beside else ""
        raise InputError(f"There is no run folder or checkpoint {path}. {hint}".strip())
    return RunFolder(path.absolute().parent.parent), path
