"""The folder of a run, and the folder of several runs that `train --seeds` makes.

A run folder holds:

    run.json        the game, the settings and the versions of the libraries, for people and scripts to read
    result.json     the result, once training has finished
    metrics.jsonl   a line of metrics for each iteration; see `metrics.py`
    checkpoints/    latest.safetensors, and any best.safetensors and step-N.safetensors; see `checkpoint.py`
    real-steps.bin  every real step of a run with a world model; see `real_steps.py`
    inputs/         copies of the files that the game's settings name
    .lock           held by the process that is training

A folder of seeds holds seeds.json, and a run folder seed-N for each seed.
"""

import contextlib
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
from playmill.runs.stored_game import INPUTS_FOLDER, StoredGame
from playmill.runs.trust import trusted_location
from playmill.utils.files import PARTIAL_SUFFIX, files_in, parse_json, read_text, write_atomically
from playmill.utils.formatting import printable

LATEST = "latest"  # the names of two checkpoints
BEST = "best"
RESULT = "result.json"
MAX_SEEDS = 1000

_JSON_FORMAT = 1  # the "format" key of every JSON file. Checkpoints number their formats separately.
_MAX_JSON_MEGABYTES = 64
_CHECKPOINTS_FOLDER = "checkpoints"
_RUN_FILE = "run.json"
_SEEDS_FILE = "seeds.json"
_LOCK_FILE = ".lock"
_LOCK_TIMEOUT = 0.2  # seconds; another process may hold the lock for a moment, to see whether the run is training
_RECORDED_PACKAGES = ("playmill", "numpy", "numba", "llvmlite", "torch")
_MAX_NAME_LENGTH = 60  # of the game's or the experiment's name, in the name of a new folder
_MAX_SUGGESTION_CANDIDATES = 1000
_SCRIPT_PREFIX = "__main__:"  # of the name of a game or a network that the user's own script defines

_log = logging.getLogger("playmill")


class RunFolder:
    """Reads and writes a run's files. Each file is replaced in one step, so a kill never leaves half of one."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def checkpoint_path(self, name: str) -> Path:
        return self.path / _CHECKPOINTS_FOLDER / f"{name}.safetensors"

    @property
    def can_resume(self) -> bool:
        return os.path.isfile(self.checkpoint_path(LATEST))

    @property
    def is_training(self) -> bool:
        """Whether a process holds the folder's lock."""
        if not os.path.isfile(self.path / _LOCK_FILE):
            return False
        try:
            with filelock.FileLock(self.path / _LOCK_FILE, timeout=_LOCK_TIMEOUT):
                return False
        except filelock.Timeout:
            return True
        except OSError:  # the folder is read-only
            return False

    @property
    def is_unused(self) -> bool:
        """Whether the folder is missing, empty, or was left by a run that was killed before its first checkpoint."""
        if not os.path.exists(self.path):
            return True
        if not self.path.is_dir():
            return False
        names = _entry_names(self.path)
        checkpoints = self.path / _CHECKPOINTS_FOLDER
        if checkpoints.is_dir() and not _entry_names(checkpoints):
            names.remove(_CHECKPOINTS_FOLDER)
            # A run makes the lock and the checkpoints folder before it copies its inputs. Without both, a folder
            # named "inputs" is the user's own.
            if _LOCK_FILE in names:
                names.discard(INPUTS_FOLDER)
        return names <= {_LOCK_FILE}

    @contextlib.contextmanager
    def created(self, game: StoredGame) -> Iterator[None]:
        """Make the folder of a new run, copy in the game's input files, and hold the lock within the `with` block."""
        check_unused(self.path)
        make_folder(self.path)
        with self.locked():
            check_unused(self.path)  # another run may have used it before this one got the lock
            with self.writing():
                shutil.rmtree(self.path / INPUTS_FOLDER, ignore_errors=True)
                (self.path / _CHECKPOINTS_FOLDER).mkdir(exist_ok=True)
            self.copy_inputs(game)
            yield

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the folder's lock, and delete any half-written files. The system frees the lock of a killed process."""
        lock = filelock.FileLock(self.path / _LOCK_FILE)
        try:
            lock.acquire(timeout=_LOCK_TIMEOUT)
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
        """Turn a failure to write, such as a full disk, into a message that says how to resume."""
        try:
            yield
        except OSError as error:
            message = f"Cannot write to {self.path}: {error.strerror or error}."
            if self.can_resume:
                message += f" The last checkpoint is intact. Free some space, then run: {self.command('resume')}"
            raise PlaymillError(message) from None

    def save(self, checkpoint: Checkpoint, names: list[str]) -> None:
        """Write a checkpoint under each of some names, such as `LATEST` and `BEST`."""
        content = encode_checkpoint(checkpoint)
        with self.writing():
            for name in names:
                write_atomically(self.checkpoint_path(name), content)

    def copy_inputs(self, game: StoredGame) -> None:
        """Copy in each file or folder that the game's settings name. Older copies stay, for older checkpoints."""
        for setting in game.files:
            original = Path(game.settings[setting])
            copy = game.copy_of(setting, self.path)
            if not copy.exists():
                with self.writing():
                    _copy_atomically(original, copy)
            elif not game.has_same_contents(setting, copy):
                raise InputError(f"The run already has a different {copy}. Give {original} a name of its own.")

    def write_json(self, name: str, contents: Mapping[str, Any]) -> None:
        """Write a JSON file into the folder, with the number of its format."""
        with self.writing():
            text = json.dumps({"format": _JSON_FORMAT, **contents}, indent=2)
            write_atomically(self.path / name, text.encode() + b"\n")

    def read_json(self, name: str) -> dict[str, Any]:
        """Return the contents of a file that `write_json` wrote, or an empty dict if there is no such file."""
        path = self.path / name
        if not os.path.isfile(path):
            return {}
        contents = parse_json(read_text(path, "file", _MAX_JSON_MEGABYTES), f"file {path}")
        if not isinstance(contents, dict) or contents.get("format") != _JSON_FORMAT:
            raise InputError(f"{path} is damaged, or is from a later playmill.")
        return contents

    # run.json. Checkpoints do not depend on it, so a damaged one counts as missing.

    def describe(self, game: StoredGame, settings: Mapping[str, Any], init_from: Any) -> None:
        """Write run.json. `init_from` describes the policy that the run started from, if any."""
        versions = {"python": platform.python_version(), "platform": platform.platform()}
        for package in _RECORDED_PACKAGES:
            with contextlib.suppress(metadata.PackageNotFoundError):
                versions[package] = metadata.version(package)
        description = {
            "game": game.to_json(),
            "earlier_games": self.earlier_games,
            "init_from": init_from,
            "settings": settings,
            "versions": versions,
        }
        self.write_json(_RUN_FILE, description)

    @property
    def earlier_games(self) -> list[Any]:
        """The games that the run trained on before it was resumed on another, as dicts of "game" and "until_steps"."""
        earlier = self._read_description().get("earlier_games")
        return earlier if isinstance(earlier, list) else []

    def add_earlier_game(self, game: StoredGame, until_steps: int) -> None:
        """Record that the run no longer trains on a game, and delete the result that it had in that game."""
        entry = {"game": game.to_json(), "until_steps": until_steps}
        others = [other for other in self.earlier_games if other != entry]
        self.write_json(_RUN_FILE, self._read_description() | {"earlier_games": [*others, entry]})
        with self.writing():
            (self.path / RESULT).unlink(missing_ok=True)

    def _read_description(self) -> dict[str, Any]:
        try:
            return self.read_json(_RUN_FILE)
        except InputError:
            return {}

    def command(self, verb: str, path: Path | None = None) -> str:
        """Return the command line that applies `verb` to this run, or to `path`, the folder of seeds that holds it."""
        folder = str(path or self.path)
        options = self._user_code_options()
        if any(name.startswith(_SCRIPT_PREFIX) for name in options.values()):
            # The command line cannot reach what a script defines, so this is a line of Python for that script.
            arguments = [repr(folder)]
            for option, name in options.items():
                value = name.removeprefix(_SCRIPT_PREFIX) if name.startswith(_SCRIPT_PREFIX) else repr(name)
                arguments.append(f"{option}={value}")
            return printable(f"playmill.{verb}({', '.join(arguments)})")

        if folder.startswith(("-", "~")):  # or it would be read as a flag or a home folder
            folder = f".{os.sep}{folder}"
        words = ["playmill", verb, folder]
        for option, name in options.items():
            words += [f"--{option}", _as_file_name(name)]
        return printable(shlex.join(words))

    def _user_code_options(self) -> dict[str, str]:
        """Return the options that name the user's own game and network, which a checkpoint never imports by itself."""
        description = self._read_description()
        options = {}
        with contextlib.suppress(KeyError, TypeError):  # run.json is missing or damaged
            game = str(description["game"]["name"])
            if not is_installed(game) and trusted_location(description["game"], game) is None:
                options["on"] = game
            architecture = str(description["settings"]["architecture"])
            if architecture not in ARCHITECTURES and trusted_location(description["game"], architecture) is None:
                options["architecture"] = architecture
        return options


class SeedsFolder:
    """The folder that `train --seeds` makes: a run for each seed, and a list of the seeds."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def run(self, seed: int) -> RunFolder:
        return RunFolder(self.path / f"seed-{seed}")

    def seeds(self) -> list[int]:
        """Return the listed seeds, or an empty list if this is not a folder of seeds."""
        seeds = RunFolder(self.path).read_json(_SEEDS_FILE).get("seeds", [])
        if not (isinstance(seeds, list) and all(type(seed) is int and seed >= 0 for seed in seeds)):
            raise InputError(f"{self.path / _SEEDS_FILE} is damaged: it must list the seeds.")
        return seeds

    def command(self, verb: str) -> str:
        """Return what the user must type to apply a command to all the runs."""
        return self.run(self.seeds()[0]).command(verb, self.path)

    def create(self, seeds: list[int]) -> None:
        """Make the folder and list its seeds, or raise an `InputError` if it is in use."""
        if not self._was_killed_at_start():
            check_unused(self.path)
        make_folder(self.path)
        RunFolder(self.path).write_json(_SEEDS_FILE, {"seeds": seeds})

    def _was_killed_at_start(self) -> bool:
        """Return whether the folder holds only what `train --seeds` writes before its first checkpoint."""
        runs = [self.run(seed) for seed in self.seeds()]
        own_names = {_SEEDS_FILE, *(run.path.name for run in runs)}
        return bool(runs) and _entry_names(self.path) <= own_names and all(run.is_unused for run in runs)

    @contextlib.contextmanager
    def handle_stops(self) -> Iterator[None]:
        """Say how to resume after Ctrl-C. If the settings are refused before any run begins, leave the folder empty."""
        try:
            yield
        except KeyboardInterrupt:
            _log.warning(f"To resume all the seeds, run: {self.command('resume')}")
            raise
        except InputError:
            with contextlib.suppress(OSError):
                if [entry.name for entry in self.path.iterdir()] == [_SEEDS_FILE]:
                    (self.path / _SEEDS_FILE).unlink()
            raise


def make_folder(path: Path) -> None:
    """Make an output folder and its parents, or raise an `InputError`."""
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {path}: {error.strerror}. Give another --out.") from None


def check_unused(path: Path) -> None:
    """Raise an `InputError` if a new run at this path would overwrite anything."""
    run = RunFolder(path)
    if run.is_unused:
        return
    if run.can_resume:
        remedy = f"Give another --out, or resume it with: {run.command('resume')}"
    elif SeedsFolder(path).seeds():
        remedy = f"Give another --out, or resume it with: {SeedsFolder(path).command('resume')}"
    else:
        remedy = "Give another --out."
    raise InputError(f"{path} already exists, and a run never overwrites anything. {remedy}")


def fresh_path(name: str) -> Path:
    """Return an unused path like runs/NAME-20260131-235959."""
    safe_name = re.sub(r"[^A-Za-z0-9_.]+", "-", name).strip("-.")[-_MAX_NAME_LENGTH:]
    stem = f"{safe_name}-{time.strftime('%Y%m%d-%H%M%S')}"
    path = Path("runs", stem)
    attempt = 1
    while path.exists():
        attempt += 1
        path = Path("runs", f"{stem}-{attempt}")
    return path


def locate(policy: str | os.PathLike[str]) -> tuple[RunFolder, Path]:
    """Return the run folder and the checkpoint file for a path to either. A folder means its latest checkpoint."""
    path = Path(policy).expanduser()
    if os.path.isfile(path):
        return RunFolder(path.absolute().parent.parent), path
    if not os.path.isdir(path):
        siblings = itertools.islice(path.parent.glob("[!.]*"), _MAX_SUGGESTION_CANDIDATES)
        candidates = [str(sibling) for sibling in siblings]
        hint = suggest(str(path), candidates) if candidates else ""
        raise InputError(f"There is no run folder or checkpoint {path}. {hint}".strip())

    seeds = SeedsFolder(path).seeds()
    if seeds:
        raise InputError(f"{path} holds a run for each seed. Name one, such as {SeedsFolder(path).run(seeds[0]).path}.")
    run = RunFolder(path)
    if run.can_resume:
        return run, run.checkpoint_path(LATEST)
    if run.is_unused and any(path.iterdir()):
        raise InputError(f"The run in {path} was stopped before its first checkpoint. Give its train command again.")
    raise InputError(f"{path} is not a run folder: it has no {_CHECKPOINTS_FOLDER}/{LATEST}.safetensors.")


def _entry_names(folder: Path) -> set[str]:
    """Return the names in a folder, except those of files that a killed process left half-written."""
    names = (entry.name for entry in folder.iterdir())
    return {name for name in names if not (name.startswith(".") and name.endswith(PARTIAL_SUFFIX))}


def _copy_atomically(original: Path, copy: Path) -> None:
    """Copy a file, or the files in a folder, so that the copy appears complete or not at all."""
    copy.parent.mkdir(parents=True, exist_ok=True)
    if not original.is_dir():
        write_atomically(copy, original.read_bytes())
        return
    partial = Path(tempfile.mkdtemp(suffix=PARTIAL_SUFFIX, prefix=".", dir=copy.parent))
    for file in files_in(original):
        (partial / file.name).write_bytes(file.read_bytes())
    partial.chmod(copy.parent.stat().st_mode)  # mkdtemp makes a folder that only its owner can read
    partial.rename(copy)


def _as_file_name(name: str) -> str:
    """Return MODULE:NAME as MODULE.py:NAME if that file is in the current folder.

    A script imports the modules beside it, but the command line does not.
    """
    module, _, attribute = name.rpartition(":")
    is_local_module = module.isidentifier() and os.path.isfile(f"{module}.py")
    return f"{module}.py:{attribute}" if is_local_module else name
