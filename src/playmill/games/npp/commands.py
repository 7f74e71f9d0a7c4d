"""The commands under `playmill npp`. Each returns its results for `--json`, and the same as text."""

import os
import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, ClassVar

from playmill import InputError
from playmill.games.npp import kinds
from playmill.games.npp.clock import episode_score
from playmill.games.npp.files import MAX_LEVELS, indices_named, read_entries
from playmill.games.npp.formats import level_file, replay_file, require_playable
from playmill.games.npp.generator.stages import STAGES
from playmill.games.npp.generator.verification import solvable_levels
from playmill.games.npp.ids import LEVELS_PER_EPISODE, episode_id, level_id
from playmill.games.npp.level import Level, LevelEntry, SkippedLevel
from playmill.games.npp.level_set import skip_if_no_inputs
from playmill.games.npp.replay import ReplayResult, replay_levels
from playmill.games.npp.solver import Goal, Solution, solve_level
from playmill.kit.files import write_output
from playmill.kit.settings import check_ranges
from playmill.kit.text import quote, suggest

CommandOutput = tuple[list[dict[str, Any]], str]


@dataclass(frozen=True)
class _LevelFileOptions:
    ignore_unmodelled: bool = False
    """Leave out the enemies whose rules are least proved, and mark the results of the levels that have any."""


@dataclass(frozen=True)
class NppReplayCommand(_LevelFileOptions):
    """Play the inputs in attract files and replays, and say how each ends."""

    argument: ClassVar[str] = "FILE..."

    def run(self, *files: str) -> CommandOutput:
        entries = require_playable([skip_if_no_inputs(entry) for file in files for entry in self._read(file)])
        replays = replay_levels([entry for entry in entries if isinstance(entry, Level)])
        results = []
        lines = []
        for entry in entries:
            result = {"file": entry.source, **_level_keys(entry)}
            if isinstance(entry, SkippedLevel):
                results.append(result | dict.fromkeys(field.name for field in fields(ReplayResult)))
                lines.append(f"Skipped: {entry.reason}")
                continue
            replay = next(replays)
            results.append(result | vars(replay))
            cause = f" by {replay.cause.replace('_', ' ')}" if replay.cause else ""
            details = f"in frame {replay.final_frame:,}, {_gold_text(entry, replay)}{_ignored_text(entry)}"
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


def _level_keys(entry: LevelEntry) -> dict[str, Any]:
    """Return the JSON keys that name a level, and say why it was not played or which of its enemies were left out."""
    names = {"id": level_id(entry.number), "title": entry.title}
    if isinstance(entry, SkippedLevel):
        return names | {"skipped": entry.reason, "ignored": []}
    return names | {"skipped": None, "ignored": entry.ignored}


def _gold_text(level: Level, result: ReplayResult) -> str:
    text = f"with {result.gold:,} of {level.count(kinds.GOLD):,} gold"
    return text if result.score is None else f"{text} and a score of {result.score:.3f}"


def _ignored_text(level: Level) -> str:
    return f", ignoring its {kinds.plural_names(level.ignored)}" if level.ignored else ""


@dataclass(frozen=True)
class NppSolveCommand(_LevelFileOptions):
    """Search for inputs that win each level in a file or folder before its clock runs out."""

    argument: ClassVar[str] = "FILE"

    goal: Goal = "speed"
    """What to search for: the fewest frames, the most time left on the clock, or a win with all the gold."""
    level: str | None = None
    """Solve only this level or episode: an id such as S-A-01-00 or S-A-01, or a title."""
    index: int | None = None
    """Solve only this level of a pack or folder, counted from 1."""
    seconds: float = 10.0
    """The time limit for each level."""
    seed: int = 0
    """The seed of the search."""
    policy: bool = True
    """Let the shipped policy guide the search."""
    out: str | None = None
    """Write the solutions as replays: into this new folder, or for one level to a file whose name ends in .replay."""

    def run(self, file: str) -> Iterator[CommandOutput]:
        check_ranges(self, ["seconds"], 0, 10**6, above=True)
        check_ranges(self, ["seed"], 0)
        entries = self._chosen_entries(read_entries(file, ignore_unmodelled=self.ignore_unmodelled))
        require_playable(list(entries.values()))
        paths = _output_paths(self.out, list(entries), ".replay") if self.out is not None else {}

        results = []
        for index, entry in entries.items():
            if isinstance(entry, SkippedLevel):
                solution, seconds = None, 0.0
                text = f"Skipped: {entry.reason}"
            else:
                solution, seconds = solve_level(entry, self.seconds, self.goal, self.seed, self.policy)
                text = f"{entry.name}: {_solution_text(entry, solution)}{_ignored_text(entry)}, after {seconds:.1f} s"
                if solution and paths:
                    # A replay's flag claims a win in the real game, which has all the enemies.
                    write_output(paths[index], replay_file(entry, solution.inputs, wins=not entry.ignored))
            results.append({"index": index, **_level_keys(entry), **_solution_keys(solution), "seconds": seconds})
            yield results[-1:], f"{index:>4}  {text}"
        lines = [*_episode_lines(list(entries.values()), results), _solve_summary(results)]
        if any(result["solved"] for result in results):
            lines.append(self._how_to_watch())
        yield [], "\n".join(lines)

    def _chosen_entries(self, entries: Sequence[LevelEntry]) -> dict[int, LevelEntry]:
        """Return the levels to solve, by their numbers from 1."""
        indices: Sequence[int] = range(len(entries))
        if self.index is not None and self.level is not None:
            raise InputError("Both index and level choose what to solve. Give only one of them.")
        if self.index is not None:
            check_ranges(self, ["index"], 1, len(entries))
            indices = [self.index - 1]
        elif self.level is not None:
            indices = indices_named(entries, self.level)
        return {index + 1: entries[index] for index in indices}

    def _how_to_watch(self) -> str:
        if self.out is None:
            return "To keep the solutions as replays that `playmill watch` can show, give --out."
        flag = " --game.ignore-unmodelled" if self.ignore_unmodelled else ""
        return f"To watch: playmill watch {shlex.quote(self.out)}{flag}"


def _solution_keys(solution: Solution | None) -> dict[str, Any]:
    if solution is None:
        return {"solved": False, "inputs": None, "frames": None, "gold": None, "score": None}
    return {
        "solved": True,
        "inputs": "".join(map(str, solution.inputs)),
        "frames": len(solution.inputs),
        "gold": solution.result.gold,
        "score": solution.result.score,
    }


def _solution_text(level: Level, solution: Solution | None) -> str:
    if solution is None:
        return "not solved"
    return f"won in {len(solution.inputs):,} frames, {_gold_text(level, solution.result)}"


def _episode_lines(entries: Sequence[LevelEntry], results: Sequence[dict[str, Any]]) -> list[str]:
    """Return a line with the score of each episode whose levels were all solved."""
    scores: dict[str, dict[str, float]] = defaultdict(dict)  # by the ids of the episode and the level
    for entry, result in zip(entries, results, strict=True):
        episode = episode_id(entry.number)
        if episode and result["solved"]:
            scores[episode][result["id"]] = result["score"]
    return [
        f"The scores of episode {episode} add up to {episode_score(by_level.values()):.3f}."
        for episode, by_level in scores.items()
        if len(by_level) == LEVELS_PER_EPISODE
    ]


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
    """The generator's stage: walk, jumps, wall-jumps, slopes, mines, toggle-mines, mazes, doors, mixed, corridors,
    arenas, drones, turrets or gauntlets."""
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
