"""The commands under `playmill npp`."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar

from playmill.basics.files import write_output
from playmill.basics.settings import check_ranges
from playmill.errors import InputError, quote, suggest
from playmill.games.npp.files import MOST_LEVELS, check_modelled, read_levels
from playmill.games.npp.formats import level_file, replay_file
from playmill.games.npp.generator.proving import proved
from playmill.games.npp.generator.stages import STAGES
from playmill.games.npp.level import Level
from playmill.games.npp.playing import replay_levels, solve_levels

Results = tuple[list[dict[str, Any]], str]


@dataclass(frozen=True)
class _Reading:
    ignore_unmodelled: bool = False
    """Play a level with enemies that are not modelled, as if they were absent."""


@dataclass(frozen=True)
class ReplayCommand(_Reading):
    """Play the inputs in attract files and replays, and say how each ends."""

    argument: ClassVar[str] = "FILE..."

    def run(self, *files: str) -> Results:
        levels = [level for file in files for level in read_levels(file, ignore_unmodelled=self.ignore_unmodelled)]
        for level in levels:
            if level.inputs is None:
                raise InputError(f"{level.source} is a level without inputs. Give an attract file or a replay.")
        results, lines = [], []
        for level, attempt in zip(levels, replay_levels(levels), strict=True):
            results.append({"file": level.source, "title": level.title, **vars(attempt)})
            ending = attempt.outcome + (f" by {attempt.cause.replace('_', ' ')}" if attempt.cause else "")
            lines.append(f"{level.source}: {ending} in frame {attempt.final_frame:,}, with {attempt.gold} gold")
        return results, "\n".join(lines)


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
        numbered = dict(enumerate(read_levels(file, ignore_unmodelled=True), start=1))
        if self.index is not None:
            check_ranges(self, ["index"], 1, len(numbered))
            numbered = {self.index: numbered[self.index]}
        levels = check_modelled(list(numbered.values()), self.ignore_unmodelled)
        paths = _new_files(self.out, list(numbered), ".replay") if self.out is not None else {}
        results, lines = list[dict[str, Any]](), []
        for (index, level), (inputs, seconds) in zip(
            numbered.items(), solve_levels(levels, self.seconds, self.seed), strict=True
        ):
            digits = inputs and "".join(map(str, inputs))
            found = {"solved": bool(inputs), "inputs": digits, "frames": inputs and len(inputs), "seconds": seconds}
            results.append({"index": index, "title": level.title, **found})
            verdict = f"won in {len(inputs):,} frames" if inputs else "not solved"
            lines.append(f"{index:>4}  {level.title or level.source}: {verdict}, after {seconds:.1f} s")
            if inputs and paths:
                write_output(paths[index], replay_file(level, inputs, wins=True))
        return results, "\n".join([*lines, f"Solved {sum(each['solved'] for each in results)} of {len(results)}."])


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
        check_ranges(self, ["count"], 1, MOST_LEVELS)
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
