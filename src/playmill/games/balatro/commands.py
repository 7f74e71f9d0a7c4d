"""The commands under `playmill balatro`. Each `run` returns its JSON results and its text."""

from dataclasses import dataclass
from typing import Any, ClassVar

from playmill.games.balatro import constants as c
from playmill.games.balatro.text import advice
from playmill.games.balatro.text.breakdown import score_case
from playmill.games.balatro.text.json_input import errors_at, read_objects
from playmill.games.balatro.text.notation import as_json, format_score
from playmill.games.balatro.text.screens import screen
from playmill.games.balatro.text.session import Move, Session
from playmill.games.balatro.text.traces import read_traces, replay
from playmill.kit.settings import check_ranges
from playmill.kit.text import format_columns, plural

Results = tuple[list[dict[str, Any]], str]

_ENDS = {"lost": "lost", "won": "won", "cut": "still going"}


def _summary(trace: dict[str, Any]) -> str:
    """Return a line that says how a replayed run ended."""
    last_state = trace["steps"][-1]["state"] if trace["steps"] else trace["initial"]
    seed = str(trace["seed"]).strip()
    line = f"{seed}: {_ENDS[trace['end']]} in ante {last_state['ante']} after {plural(len(trace['steps']), 'move')}"
    return f"{line}, and may differ from the game" if "inexact" in trace else line


@dataclass(frozen=True)
class ReplayTracesCommand:
    """Play each run in a file of JSON lines. With --json, write it back with every state."""

    argument: ClassVar[str] = "FILE"

    def run(self, file: str) -> Results:
        results = list(replay(read_traces(file)))
        return results, "\n".join(map(_summary, results))


@dataclass(frozen=True)
class ScoreCommand:
    """Score each hand in a file of JSON lines, step by step."""

    argument: ClassVar[str] = "FILE"

    def run(self, file: str) -> Results:
        results = []
        reports = []
        session = Session()
        for location, case in read_objects(file, "file of hands"):
            with errors_at(location):
                hand, score, breakdown = score_case(session, case)
            results.append({"hand": hand, "score": as_json(score)})
            reports.append("\n".join([f"{hand}: {format_score(score)}", *format_columns(breakdown.rows())]))
        return results, "\n\n".join(reports)


@dataclass(frozen=True)
class AdviseCommand:
    """Rank the next moves by their chance of winning. RUN is a seed, or a file with one run as replay takes it."""

    argument: ClassVar[str] = "RUN"

    moves: str = ""
    """The moves so far, as play takes them: "select; discard 2H 3C; play KS KH"."""
    deck: str | None = None
    """The deck, if RUN is a seed. The default is red."""
    stake: str | None = None
    """The stake, if RUN is a seed. The default is 1."""
    policy: str = "balatro@trained"
    """The policy that plays each move out to the end: a run folder, a checkpoint or balatro@scripted."""
    steps: int = 200_000
    """About how many steps the policy may take in all. More give narrower intervals."""

    def run(self, run: str) -> tuple[dict[str, Any], str]:
        check_ranges(self, ["steps"], 1, 10**9)
        session = advice.position(run, self.deck, self.stake, self.moves)
        must_cash_out = session.run.phase == c.CASH_OUT
        if must_cash_out:  # there is no choice in that, so the advice is for the shop
            session.make(Move(c.TAKE_PAYOUT))
        ranked = advice.rank_moves(session, self.policy, self.steps)
        rows = [["move", "", "chance of winning", "runs"]]
        for each in ranked:
            if must_cash_out:
                each["moves"] = "cash; " + each["moves"]
            chance = "{mean:.0%} ({low:.0%} to {high:.0%})".format(**each["chance"])
            rows.append([each["moves"], ", ".join(each["items"]), chance, f"{each['runs']:,}"])
        return {"ranked": ranked}, "\n".join([*screen(session.run, session.tables), "", *format_columns(rows)])


COMMANDS = {"advise": AdviseCommand, "replay": ReplayTracesCommand, "score": ScoreCommand}
