"""The commands under `playmill npp`."""

import os
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, ClassVar

from playmill import InputError
from playmill.games.npp.files import MAX_LEVELS, read_entries
from playmill.games.npp.formats import level_file, replay_file, some_playable
from playmill.games.npp.generator.proving import proved
from playmill.games.npp.generator.stages import STAGES
from playmill.games.npp.level import Level, Skipped, in_words
from playmill.games.npp.playing import Attempt, replay_levels, solve_levels
from playmill.kit.files import write_output
from playmill.kit.settings import check_ranges
from playmill.kit.text import quote, suggest

Results = tuple[list[dict[str, Any]], str]


@dataclass(frozen=True)
class _Reading:
    ignore_unmodelled: bool = False
    """Play a level with enemies that are not modelled as if they were absent, and mark its result."""


@dataclass(frozen=True)
class ReplayCommand(_Reading):
    """Play the inputs in attract files and replays, and say how each ends."""

    argument: ClassVar[str] = "FILE..."

    def run(self, *files: str) -> Results:
        entries = some_playable([_if_attempted(entry) for file in files for entry in self._read(file)])
        attempts = replay_levels([entry for entry in entries if isinstance(entry, Level)])
        results, lines = [], []
        for entry in entries:
            result = {"file": entry.source, "title": entry.title, **_marks(entry)}
            if isinstance(entry, Skipped):
                results.append(result | dict.fromkeys(field.name for field in fields(Attempt)))
                lines.append(f"Skipped: {entry.reason}")
                continue
            attempt = next(attempts)
            results.append(result | vars(attempt))
            ending = attempt.outcome + (f" by {attempt.cause.replace('_', ' ')}" if attempt.cause else "")
            details = f"in frame {attempt.final_frame:,}, with {attempt.gold} gold{_ignoring(entry)}"
            lines.append(f"{entry.source}: {ending} {details}")
        return results, "\n".join(lines)

    def _read(self, file: str) -> list[Level | Skipped]:
        """One bad file among those of a shell's pattern does not stop the others, but a mistyped name does."""
        try:
            return read_entries(file, ignore_unmodelled=self.ignore_unmodelled)
        except InputError as error:
            if not os.path.exists(os.path.expanduser(file)):  # noqa: PTH111 (unlike Path's, it never raises)
                raise
            return [Skipped(file, str(error))]


def _if_attempted(entry: Level | Skipped) -> Level | Skipped:
    if isinstance(entry, Skipped) or entry.inputs is not None:
        return entry
    reason = f"{entry.source} is a level without inputs. Give an attract file or a replay."
    return Skipped(entry.source, reason, entry.title)


def _marks(entry: Level | Skipped) -> dict[str, Any]:
    """The JSON keys that say why a level was not played, or which of its enemies were left out."""
    if isinstance(entry, Skipped):
        return {"skipped": entry.reason, "ignored": []}
    return {"skipped": None, "ignored": entry.unmodelled}


def _ignoring(level: Level) -> str:
    return f", ignoring its {in_words(level.unmodelled)}" if level.unmodelled else ""


@dataclass(frozen=True)
class SolveCommand(_Reading):
    """Search for inputs that win each level in a file or folder, and then shorten them."""

    argument: ClassVar[str] = "FILE"

    index: int | None = None
    """Only this level of a pack or folder, counted from 1."""
    seconds: float = 10.0
    """The most time for each level."""
    seed: int = 0
    """Another one searches differently."""
    out: str | None = None
    """Write the solutions as replays: into this new folder, or for one level to a file whose name ends in .replay."""

    def run(self, file: str) -> Results:
        check_ranges(self, ["seconds"], 0, 10**6, above=True)
        check_ranges(self, ["seed"], 0)
        entries = dict(enumerate(read_entries(file, ignore_unmodelled=self.ignore_unmodelled), start=1))
        if self.index is not None:
            check_ranges(self, ["index"], 1, len(entries))
            entries = {self.index: entries[self.index]}
        some_playable(list(entries.values()))
        paths = _new_files(self.out, list(entries), ".replay") if self.out is not None else {}
        levels = [entry for entry in entries.values() if isinstance(entry, Level)]
        solutions = solve_levels(levels, self.seconds, self.seed)
        results, lines = [], []
        for index, entry in entries.items():
            inputs, seconds = next(solutions) if isinstance(entry, Level) else (None, 0.0)
            digits = inputs and "".join(map(str, inputs))
            found = {"solved": bool(inputs), "inputs": digits, "frames": inputs and len(inputs), "seconds": seconds}
            results.append({"index": index, "title": entry.title, **found, **_marks(entry)})
            if isinstance(entry, Skipped):
                lines.append(f"{index:>4}  Skipped: {entry.reason}")
                continue
            verdict = f"won in {len(inputs):,} frames" if inputs else "not solved"
            lines.append(
                f"{index:>4}  {entry.title or entry.source}: {verdict}{_ignoring(entry)}, after {seconds:.1f} s"
            )
            if inputs and paths:  # the file's flag claims a win in the real game
                write_output(paths[index], replay_file(entry, inputs, wins=not entry.unmodelled))
        return results, "\n".join([*lines, _tally(results)])


def _tally(results: list[dict[str, Any]]) -> str:
    solved = [result for result in results if result["solved"]]
    ignoring = sum(bool(result["ignored"]) for result in solved)
    skipped = sum(result["skipped"] is not None for result in results)
    words = f"Solved {len(solved):,} of {len(results) - skipped:,}"
    if ignoring:
        words += f", {ignoring:,} of them by ignoring enemies"
    return f"{words}. Skipped {skipped:,}." if skipped else f"{words}."


@dataclass(frozen=True)
class GenerateCommand:
    """Write new levels of one stage, each proved by search, into a new FOLDER."""

    argument: ClassVar[str] = "FOLDER"

    stage: str = "mixed"
    """walk, jumps, wall-jumps, slopes, mines, toggle-mines, mazes, doors or mixed."""
    count: int = 10
    """How many."""
    seed: int = 0
    """Another one gives other levels. None is ever one of the generator's test levels."""
    replays: bool = False
    """Write replays, which hold the proof too, in place of the editor's level files."""

    def run(self, folder: str) -> Results:
        check_ranges(self, ["count"], 1, MAX_LEVELS)
        if self.stage not in STAGES:
            raise InputError(f"There is no stage {quote(self.stage)}. {suggest(self.stage, STAGES)}")
        paths = _new_files(folder, list(range(1, self.count + 1)), ".replay" if self.replays else ".level")
        results = []
        for path, (_, level) in zip(paths.values(), proved(self.stage, str(self.seed), False, self.count), strict=True):
            write_output(path, self._content(replace(level, title=f"playmill {level.title}")))
            results.append({"file": str(path), "frames": len(level.inputs or b"")})
        return results, f"Wrote {self.count:,} levels into {folder}."

    def _content(self, level: Level) -> bytes:
        return replay_file(level, level.inputs or b"", wins=True) if self.replays else level_file(level)


def _new_files(out: str, numbers: list[int], suffix: str) -> dict[int, Path]:
    path = Path(out).expanduser()
    is_one = len(numbers) == 1 and path.suffix.lower() == suffix
    paths = {number: path if is_one else path / f"{number:0{len(str(numbers[-1]))}d}{suffix}" for number in numbers}
    for each in paths.values():
        if os.path.lexists(each) or os.path.isfile(each.parent):
            raise InputError(f"{each if os.path.lexists(each) else each.parent} is there already. Give another name.")
    return paths


COMMANDS = {"replay": ReplayCommand, "solve": SolveCommand, "generate": GenerateCommand}
