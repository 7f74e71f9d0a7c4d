"""The commands under `playmill balatro`."""

from dataclasses import dataclass
from typing import Any, ClassVar

from playmill.basics.wording import columns, plural
from playmill.games.balatro.text.lines import errors_at, read_objects
from playmill.games.balatro.text.notation import as_json, figure
from playmill.games.balatro.text.scores import score_case
from playmill.games.balatro.text.sitting import Sitting
from playmill.games.balatro.text.traces import read_traces, replay

Results = tuple[list[dict[str, Any]], str]

_ENDS = {"lost": "lost", "won": "won", "cut": "still going"}


@dataclass(frozen=True)
class ReplayCommand:
    """Play each run in a file of JSON lines. With --json, write it back with every state."""

    argument: ClassVar[str] = "FILE"

    def run(self, file: str) -> Results:
        results, lines = list(replay(read_traces(file))), []
        for result in results:
            last = result["steps"][-1]["state"] if result["steps"] else result["initial"]
            moves, doubt = (
                plural(len(result["steps"]), "move"),
                ", and may differ from the game" * ("inexact" in result),
            )
            lines.append(
                f"{str(result['seed']).strip()}: {_ENDS[result['end']]} in ante {last['ante']} after {moves}{doubt}"
            )
        return results, "\n".join(lines)


@dataclass(frozen=True)
class ScoreCommand:
    """Score each hand in a file of JSON lines, step by step."""

    argument: ClassVar[str] = "FILE"

    def run(self, file: str) -> Results:
        results, accounts, sitting = [], [], Sitting()
        for place, case in read_objects(file, "file of hands"):
            with errors_at(place):
                hand, score, account = score_case(sitting, case)
            results.append({"hand": hand, "score": as_json(score)})
            accounts.append("\n".join([f"{hand}: {figure(score)}", *columns(account.rows())]))
        return results, "\n\n".join(accounts)


COMMANDS = {"replay": ReplayCommand, "score": ScoreCommand}
