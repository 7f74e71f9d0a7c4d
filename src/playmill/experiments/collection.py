"""The runs that some folders hold, in groups that differ only by their seed."""

import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from playmill.errors import InputError
from playmill.evaluation.evaluate import Evaluation
from playmill.runs.checkpoint import read_checkpoint
from playmill.runs.folder import LATEST, RESULT, RunFolder, SeedsFolder, locate
from playmill.runs.stored_game import StoredGame
from playmill.training.config import NON_LEARNING_SETTINGS, Config
from playmill.utils.formatting import format_count
from playmill.utils.settings import build_settings, flag_name, plain_values

MAX_RUNS = 2000

_DEEPEST = 4  # folders below one that is named
_MAX_FOLDERS = 50_000
_LONGEST_NAME = 60
_SOURCE = "game source"
_PLAYERS_SETTINGS = ("frame_skip",)  # how often the policy acts is a part of the player, and not of the task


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
    spaces: tuple[object, object]  # the observation's fields and the action's parts
    stages: list[str]
    passed_at: list[int]  # the step, for each stage that stands as passed
    is_training: bool
    evaluation: Evaluation | None  # the final one, if it is of the present weights
    has_current_evaluation: bool  # and not one of version 0.1.0, which could play only some of the levels
    earlier_games: list[str]  # that it was resumed away from

    @classmethod
    def read(cls, path: Path) -> "StoredRun":
        folder = RunFolder(path)
        checkpoint = read_checkpoint(folder.checkpoint_path(LATEST))
        try:
            values = checkpoint.training
            config, steps, seconds = (
                build_settings(Config, values["settings"]),
                int(values["steps"]),
                float(values["seconds"]),
            )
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
        model = checkpoint.model
        return cls(
            folder=folder,
            game=checkpoint.game,
            config=config,
            is_python=model.spaces is not None,
            steps=steps,
            seconds=seconds,
            threads=threads,
            ranks=ranks,
            reals=model.action.num_reals,
            spaces=(model.observation.fields, model.action.parts),
            stages=stages,
            passed_at=passed_at,
            is_training=folder.is_training,
            evaluation=evaluation,
            has_current_evaluation=evaluation is not None and "levels" in result["eval"],
            earlier_games=_earlier_games(folder),
        )

    @property
    def is_finished(self) -> bool:
        return self.config.progress(self.steps, self.seconds) >= 1

    @property
    def state(self) -> str:
        if self.is_finished:
            return "finished"
        where = (
            f"at {format_count(self.steps)} steps, {self.config.progress(self.steps, self.seconds):.0%} of its length"
        )
        return f"still training, {where}" if self.is_training else f"stopped {where}"

    @property
    def conditions(self) -> dict[str, Any]:
        """All that decides what it learns, but for the seed. A file counts by its content."""
        training = {
            flag_name(k): v for k, v in plain_values(self.config).items() if k not in {*NON_LEARNING_SETTINGS, "seed"}
        }
        source = (self.game.source_sha256 or "unknown")[:8]
        earlier = {"trained before on": ", ".join(self.earlier_games)} if self.earlier_games else {}
        return {**training, "game version": self.game.version, _SOURCE: source, **self.game_settings, **earlier}

    @property
    def game_settings(self) -> dict[str, Any]:
        files = {name: f"file {sha[:8]}" for name, sha in self.game.files.items()}
        return {f"game.{flag_name(k)}": v for k, v in (self.game.settings | self.game.literals | files).items()}

    def game_differences(self, other: "StoredRun", fixed: Iterable[str]) -> list[str]:
        """The settings that make the other run's game another task, but for those in `fixed`."""
        ours, theirs = self.game_settings, other.game_settings
        # All of a compiled game's settings are stored, so one that a run lacks was added to the game later.
        names = ours.keys() | theirs.keys() if self.is_python else ours.keys() & theirs.keys()
        names -= {f"game.{flag_name(name)}" for name in (*fixed, *_PLAYERS_SETTINGS)}
        return sorted(name for name in names if ours.get(name) != theirs.get(name))


def _earlier_games(folder: RunFolder) -> list[str]:
    try:
        return [
            f"{each['game']['name'].rpartition(':')[2]} until {format_count(each['until_steps'])} steps"
            for each in folder.earlier_games
        ]
    except (KeyError, TypeError, ValueError, AttributeError):  # run.json is for people too, who may edit it
        return ["another game"]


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
    def runs(self) -> list[StoredRun]:
        return [run for group in self.groups for run in group.runs]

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
            owner = None if run.folder.path == path else path
            conditions = run.conditions
            if SeedsFolder(place.parent).seeds():  # one group, even if the game was edited before its last seeds
                owner = place.parent
                del conditions[_SOURCE]
            key = (owner, run.config.exp_name, json.dumps(conditions, sort_keys=True))
            if any(other.config.seed == run.config.seed for other in grouped.setdefault(key, [])):
                notes.append(f"{run.folder.path} repeats the settings and the seed of another run, so it is left out.")
            else:
                grouped[key].append(run)
            if run.earlier_games:
                notes.append(
                    f"{run.folder.path} was resumed on a changed game, after {', '.join(run.earlier_games)}. "
                    "Its early curves are of that game, and no one command repeats it."
                )
        if len(seen) > MAX_RUNS:
            raise InputError(f"There are more than {MAX_RUNS:,} runs. Name fewer folders.")
    collection = Collection(
        [Group("", sorted(runs, key=lambda run: run.config.seed)) for runs in grouped.values()], notes
    )
    _name_groups(collection, [owner for owner, *_ in grouped])
    return collection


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
                command = run.folder.command("resume")
                remedy = "Wait for it." if run.is_training else f"To finish it, run: {command}"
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
        if found > MAX_RUNS or looked > _MAX_FOLDERS:
            raise InputError(
                f"{path} holds more than {MAX_RUNS:,} runs or {_MAX_FOLDERS:,} folders. Name some of them."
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
