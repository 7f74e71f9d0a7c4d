"""The commands under `playmill npp`. Each returns its results for `--json`, and the same as text."""

import os
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, ClassVar

from playmill import InputError
from playmill.games.npp import kinds
from playmill.games.npp.files import MAX_LEVELS, read_entries
from playmill.games.npp.formats import level_file, replay_file, require_playable
from playmill.games.npp.generator.stages import STAGES
from playmill.games.npp.generator.verification import solvable_levels
from playmill.games.npp.level import Level, LevelEntry, SkippedLevel
from playmill.games.npp.replay import ReplayResult, replay_levels
from playmill.games.npp.solver import solve_levels
from playmill.kit.files import write_output
from playmill.kit.settings import check_ranges
from playmill.kit.text import quote, suggest

CommandOutput = tuple[list[dict[str, Any]], str]


@dataclass(frozen=True)
class _LevelFileOptions:
    ignore_unmodelled: bool = False
    """Play a level with enemies that are not modelled as if they were absent, and mark its result."""


@dataclass(frozen=True)
class NppReplayCommand(_LevelFileOptions):
    """Play the inputs in attract files and replays, and say how each ends."""

    argument: ClassVar[str] = "FILE..."

    def run(self, *files: str) -> CommandOutput:
        entries = require_playable([_skip_if_no_inputs(entry) for file in files for entry in self._read(file)])
        replays = replay_levels([entry for entry in entries if isinstance(entry, Level)])
        results = []
        lines = []
        for entry in entries:
            result = {"file": entry.source, "title": entry.title, **_caveat_keys(entry)}
            if isinstance(entry, SkippedLevel):
                results.append(result | dict.fromkeys(field.name for field in fields(ReplayResult)))
                lines.append(f"Skipped: {entry.reason}")
                continue
            replay = next(replays)
            results.append(result | vars(replay))
            cause = f" by {replay.cause.replace('_', ' ')}" if replay.cause else ""
            details = f"in frame {replay.final_frame:,}, with {replay.gold} gold{_ignored_text(entry)}"
            lines.append(f"{entry.source}: {replay.outcome}{cause} {details}")
        return results, "\n".join(lines)

    def _read(self, file: str) -> list[LevelEntry]:
        """Read a file. A bad one is skipped, since it may come from a shell pattern, but a missing one is an error."""
        try:
            return read_entries(file, ignore_unmodelled=self.ignore_unmodelled)
        except InputError as error:
            if not os.path.exists(os.path.expanduser(file)):  # noqa: PTH111 (unlike Path's, it never raises)
                raise
            return [SkippedLevel(file, str(error))]


def _skip_if_no_inputs(entry: LevelEntry) -> LevelEntry:
    if isinstance(entry, SkippedLevel) or entry.inputs is not None:
        return entry
    reason = f"{entry.source} is a level without inputs. Give an attract file or a replay."
    return SkippedLevel(entry.source, reason, entry.title)


def _caveat_keys(entry: LevelEntry) -> dict[str, Any]:
    """Return the JSON keys that say why a level was not played, or which of its enemies were left out."""
    if isinstance(entry, SkippedLevel):
        return {"skipped": entry.reason, "ignored": []}
    return {"skipped": None, "ignored": entry.unmodelled}


def _ignored_text(level: Level) -> str:
    return f", ignoring its {kinds.plural_names(level.unmodelled)}" if level.unmodelled else ""


@dataclass(frozen=True)
class NppSolveCommand(_LevelFileOptions):
    """Search for inputs that win each level in a file or folder, and then shorten them."""

    argument: ClassVar[str] = "FILE"

    index: int | None = None
    """Solve only this level of a pack or folder, counted from 1."""
    seconds: float = 10.0
    """The time limit for each level."""
    seed: int = 0
    """The seed of the search."""
    out: str | None = None
    """Write the solutions as replays: into this new folder, or for one level to a file whose name ends in .replay."""

    def run(self, file: str) -> CommandOutput:
        check_ranges(self, ["seconds"], 0, 10**6, above=True)
        check_ranges(self, ["seed"], 0)
        entries = dict(enumerate(read_entries(file, ignore_unmodelled=self.ignore_unmodelled), start=1))
        if self.index is not None:
            check_ranges(self, ["index"], 1, len(entries))
            entries = {self.index: entries[self.index]}
        require_playable(list(entries.values()))
        paths = _output_paths(self.out, list(entries), ".replay") if self.out is not None else {}

        levels = [entry for entry in entries.values() if isinstance(entry, Level)]
        solutions = solve_levels(levels, self.seconds, self.seed)
        results = []
        lines = []
        for index, entry in entries.items():
            inputs, seconds = next(solutions) if isinstance(entry, Level) else (None, 0.0)
            results.append(
                {
                    "index": index,
                    "title": entry.title,
                    "solved": bool(inputs),
                    "inputs": "".join(map(str, inputs)) if inputs else None,
                    "frames": len(inputs) if inputs else None,
                    "seconds": seconds,
                    **_caveat_keys(entry),
                }
            )
            if isinstance(entry, SkippedLevel):
                lines.append(f"{index:>4}  Skipped: {entry.reason}")
                continue
            name = entry.title or entry.source
            outcome = f"won in {len(inputs):,} frames" if inputs else "not solved"
            lines.append(f"{index:>4}  {name}: {outcome}{_ignored_text(entry)}, after {seconds:.1f} s")
            if inputs and paths:
                # A replay's flag claims a win in the real game, which has all the enemies.
                write_output(paths[index], replay_file(entry, inputs, wins=not entry.unmodelled))
        return results, "\n".join([*lines, _solve_summary(results)])


def _solve_summary(results: list[dict[str, Any]]) -> str:
    solved = [result for result in results if result["solved"]]
    num_simplified = sum(bool(result["ignored"]) for result in solved)
    num_skipped = sum(result["skipped"] is not None for result in results)
    summary = f"Solved {len(solved):,} of {len(results) - num_skipped:,}"
    if num_simplified:
        summary += f", {num_simplified:,} of them by ignoring enemies"
    return f"{summary}. Skipped {num_skipped:,}." if num_skipped else f"{summary}."


@dataclass(frozen=True)
class NppGenerateCommand:
    """Generate levels of one stage, check by search that each can be won, and write them into a new FOLDER."""

    argument: ClassVar[str] = "FOLDER"

    stage: str = "mixed"
    """The generator's stage: walk, jumps, wall-jumps, slopes, mines, toggle-mines, mazes, doors or mixed."""
    count: int = 10
    """The number of levels."""
    seed: int = 0
    """The seed of the generator. Whatever the seed, the generator's test levels are never produced."""
    replays: bool = False
    """Write replays, which also hold the winning inputs, in place of the editor's level files."""

    def run(self, folder: str) -> CommandOutput:
        check_ranges(self, ["count"], 1, MAX_LEVELS)
        if self.stage not in STAGES:
            raise InputError(f"There is no stage {quote(self.stage)}. {suggest(self.stage, STAGES)}")
        paths = _output_paths(folder, list(range(1, self.count + 1)), ".replay" if self.replays else ".level")
        levels = solvable_levels(self.stage, series=str(self.seed), for_testing=False, count=self.count)
        results = []
        for path, (_, level) in zip(paths.values(), levels, strict=True):
            titled = replace(level, title=f"playmill {level.title}")
            inputs = level.inputs or b""
            write_output(path, replay_file(titled, inputs, wins=True) if self.replays else level_file(titled))
            results.append({"file": str(path), "frames": len(inputs)})
        return results, f"Wrote {self.count:,} levels into {folder}."


def _output_paths(out: str, numbers: list[int], suffix: str) -> dict[int, Path]:
    """Return a new path for each level's number, in the folder `out`. For one level, `out` may be the file itself."""
    out_path = Path(out).expanduser()
    if len(numbers) == 1 and out_path.suffix.lower() == suffix:
        paths = {numbers[0]: out_path}
    else:
        width = len(str(numbers[-1]))
        paths = {number: out_path / f"{number:0{width}d}{suffix}" for number in numbers}
    for path in paths.values():
        if os.path.lexists(path):
            raise InputError(f"{path} already exists. Give another name.")
        if os.path.isfile(path.parent):
            raise InputError(f"{path.parent} already exists, and is not a folder. Give another name.")
    return paths


COMMANDS = {"replay": NppReplayCommand, "solve": NppSolveCommand, "generate": NppGenerateCommand}
