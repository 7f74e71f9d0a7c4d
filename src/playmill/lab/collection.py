"""The runs that some folders hold, in groups that differ only by their seed."""

import json
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from playmill.basics.settings import fill, flag, plain_values
from playmill.basics.wording import count
from playmill.errors import InputError
from playmill.judge.evaluation import Evaluation
from playmill.runs.checkpoint import read_checkpoint
from playmill.runs.folder import LATEST, RESULT, RunFolder, SeedsFolder, locate
from playmill.runs.stored_game import StoredGame
from playmill.train.config import RUNNING_SETTINGS, Config

MOST_RUNS = 2000

_DEEPEST = 4  # folders below one that is named
_MOST_FOLDERS = 50_000
_LONGEST_NAME = 60


@dataclass(frozen=True)
class StoredRun:
    """What a run's folder says of itself, without its weights."""

    folder: RunFolder
    game: StoredGame
    config: Config
    is_python: bool
    steps: int
    seconds: float
    threads: int | None
    ranks: int
    reals: int  # among the action's slots
    stages: list[str]
    passed_at: list[int]  # the step, for each stage that stands as passed
    is_training: bool
    evaluation: Evaluation | None  # the final one, if it is of the present weights

    @classmethod
    def read(cls, path: Path) -> "StoredRun":
        folder = RunFolder(path)
        checkpoint = read_checkpoint(folder.checkpoint_path(LATEST))
        try:
            values = checkpoint.training
            config, steps, seconds = fill(Config, values["settings"]), int(values["steps"]), float(values["seconds"])
            threads, ranks = int(values.get("threads", 0)) or None, int(values.get("ranks", 1))
            stages, passed_at = _curriculum(values.get("curriculum") or {})
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise InputError(f"The checkpoint in {path} does not say how it was trained ({error!r}).") from None
        try:
            result = folder.read_json(RESULT)
            is_current = result["weights_sha256"] == checkpoint.model.digest()
            evaluation = Evaluation.from_json(result["eval"]) if is_current else None
        except (KeyError, TypeError, ValueError, AttributeError):  # it can be evaluated again
            evaluation = None
        is_python = checkpoint.model.spaces is not None
        layout = (threads, ranks, checkpoint.model.action.reals, stages, passed_at)
        return cls(folder, checkpoint.game, config, is_python, steps, seconds, *layout, folder.is_training, evaluation)

    @property
    def is_finished(self) -> bool:
        return self.config.progress(self.steps, self.seconds) >= 1

    @property
    def state(self) -> str:
        if self.is_finished:
            return "finished"
        where = f"at {count(self.steps)} steps, {self.config.progress(self.steps, self.seconds):.0%} of its length"
        return f"still training, {where}" if self.is_training else f"stopped {where}"

    @property
    def conditions(self) -> dict[str, Any]:
        """All that decides what it learns, but for the seed. A file counts by its content."""
        training = {flag(k): v for k, v in plain_values(self.config).items() if k not in {*RUNNING_SETTINGS, "seed"}}
        game = (
            self.game.settings | self.game.literals | {name: f"file {sha[:8]}" for name, sha in self.game.files.items()}
        )
        return {**training, "game version": self.game.version, **{f"game.{flag(k)}": v for k, v in game.items()}}


def _curriculum(stored: dict[str, Any]) -> tuple[list[str], list[int]]:
    passed_at: list[int] = []
    for change in stored.get("changes", ()):
        passed_at = [*passed_at, int(change["steps"])][: int(change["passed"])]
    return list(map(str, stored.get("stages", ()))), passed_at


@dataclass
class Group:
    name: str
    runs: list[StoredRun]


@dataclass
class Collection:
    groups: list[Group]
    notes: list[str] = field(default_factory=list)

    @property
    def differences(self) -> dict[str, list[Any]]:
        """The settings in which the groups differ, with each group's value."""
        conditions = [group.runs[0].conditions for group in self.groups]
        table = {name: [each.get(name) for each in conditions] for one in conditions for name in one}
        return {name: values for name, values in table.items() if any(value != values[0] for value in values)}


def collect_runs(paths: Sequence[Path], *, finished_only: bool) -> Collection:
    """Runs are grouped if their settings and names are equal, and they were not given in different folders of runs."""
    if not paths:
        raise InputError("Name at least one run folder.")
    notes: list[str] = []
    grouped: dict[tuple[Path | None, str | None, str], list[StoredRun]] = {}
    seen = set[Path]()
    for path in paths:
        for run in _runs_in(path, notes, finished_only):
            if (place := run.folder.path.resolve()) in seen:
                continue
            seen.add(place)
            owner = place.parent if SeedsFolder(place.parent).seeds() else None if run.folder.path == path else path
            key = (owner, run.config.exp_name, json.dumps(run.conditions, sort_keys=True))
            if any(other.config.seed == run.config.seed for other in grouped.setdefault(key, [])):
                notes.append(f"{run.folder.path} repeats the settings and the seed of another run, so it is left out.")
            else:
                grouped[key].append(run)
        if len(seen) > MOST_RUNS:
            raise InputError(f"There are more than {MOST_RUNS:,} runs. Name fewer folders.")
    firsts = [runs[0] for runs in grouped.values()]
    for other in firsts:
        if _game_name(other) != _game_name(firsts[0]):
            raise InputError(
                f"{firsts[0].folder.path} is a run of {firsts[0].game.name}, and {other.folder.path} one of "
                f"{other.game.name}. Name the runs of one game."
            )
    collection = Collection(
        [Group("", sorted(runs, key=lambda run: run.config.seed)) for runs in grouped.values()], notes
    )
    _name_groups(collection, [owner for owner, *_ in grouped])
    return collection


def _game_name(run: StoredRun) -> str:
    """A user's file may lie in another folder on another machine."""
    return (
        run.game.name.replace("\\", "/").rpartition(".py:")[0].rpartition("/")[2] + run.game.name.rpartition(".py:")[2]
    )


def _runs_in(path: Path, notes: list[str], finished_only: bool) -> list[StoredRun]:
    if not os.path.isdir(path):
        raise InputError(f"{locate(path)[1]} is a file. Name a run's folder.")
    runs, reasons = [], []
    for folder in _run_folders(path):
        try:
            if not RunFolder(folder).can_resume:
                raise InputError(f"{folder} has no checkpoint: it is only starting, or is half-written.")
            run = StoredRun.read(folder)
            if finished_only and not run.is_finished:
                remedy = "Wait for it." if run.is_training else f"To finish it, run: playmill resume {folder}"
                raise InputError(f"{folder} is {run.state}. {remedy}")
            runs.append(run)
        except InputError as error:
            reasons.append(str(error))
    if not runs:
        raise InputError(reasons[0] if reasons else f"{path} is not a run folder, and holds none.")
    notes += [f"Left out: {reason}" for reason in reasons]
    if missing := [seed for seed in SeedsFolder(path).seeds() if not SeedsFolder(path).run(seed).path.is_dir()]:
        notes.append(f"{len(missing)} of the seeds in {path} have not been trained yet.")
    return runs


def _run_folders(path: Path) -> Iterator[Path]:
    found = 0
    for looked, (parent, folders, files) in enumerate(os.walk(path, followlinks=True)):
        if found > MOST_RUNS or looked > _MOST_FOLDERS:
            raise InputError(
                f"{path} holds more than {MOST_RUNS:,} runs or {_MOST_FOLDERS:,} folders. Name some of them."
            )
        is_run = "checkpoints" in folders or "run.json" in files
        if is_run:
            found += 1
            yield Path(parent)
        is_deepest = len(Path(parent).relative_to(path).parts) >= _DEEPEST
        folders[:] = [] if is_run or is_deepest else sorted(name for name in folders if not name.startswith("."))


def _name_groups(collection: Collection, owners: list[Path | None]) -> None:
    """By their exp-name or folder, or else by what sets them apart."""
    differences, shared = collection.differences, Counter(owners)
    for index, (group, owner) in enumerate(zip(collection.groups, owners, strict=True)):
        first = group.runs[0]
        apart = ", ".join(f"{name} {values[index]}" for name, values in differences.items())
        folder = owner if owner and shared[owner] == 1 else first.folder.path if len(group.runs) == 1 else None
        folders = [run.folder.path.resolve().name for run in group.runs]
        common = os.path.commonprefix(folders).rstrip("-_. ")  # noqa: RUF071 (by letters, as in wide-1 and wide-2)
        short = apart if len(apart) <= _LONGEST_NAME else ""
        group.name = first.config.exp_name or (folder and folder.resolve().name) or short or common or "runs"
    names = Counter(group.name for group in collection.groups)
    for index, group in enumerate(collection.groups, start=1):
        if names[group.name] > 1:
            group.name += f" ({index})"
