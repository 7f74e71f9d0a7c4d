"""The commands under `playmill balatro`."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from playmill.games.balatro import terms as t
from playmill.games.balatro.menu.desk import END, NO_MOVE
from playmill.games.balatro.menu.playing import arrange_jokers
from playmill.games.balatro.text import advice
from playmill.games.balatro.text.lines import errors_at, read_objects
from playmill.games.balatro.text.notation import as_json, figure, first
from playmill.games.balatro.text.scores import score_case
from playmill.games.balatro.text.screens import screen
from playmill.games.balatro.text.sitting import Move, Sitting
from playmill.games.balatro.text.traces import read_traces, replay
from playmill.kit import proxy
from playmill.kit.lowlevel import available_cores
from playmill.kit.settings import check_ranges
from playmill.kit.text import format_columns, plural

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
            accounts.append("\n".join([f"{hand}: {figure(score)}", *format_columns(account.rows())]))
        return results, "\n\n".join(accounts)


@dataclass(frozen=True)
class AdviseCommand:
    """The best next moves, with their chances of winning. RUN is a seed, or a file with one run as replay takes it."""

    argument: ClassVar[str] = "RUN"

    moves: str = ""
    """Those so far, as play takes them: "select; discard 2H 3C; play KS KH"."""
    deck: str | None = None
    """With a seed. By default, red."""
    stake: str | None = None
    """With a seed. By default, 1."""
    policy: str = "balatro@trained"
    """The player that finishes the runs. It may be a run folder, a checkpoint or balatro@scripted."""
    steps: int = 200_000
    """About how many steps it may spend."""

    def run(self, run: str) -> tuple[dict[str, Any], str]:
        check_ranges(self, ["steps"], 1, 10**9)
        sitting = advice.position(run, self.deck, self.stake, self.moves)
        if is_paid := sitting.run.phase == t.CASH_OUT:  # that goes without saying, and the advice is for the shop
            sitting.make(Move(t.TAKE_PAYOUT))
        ranked = _rank(sitting, self.policy, self.steps)
        rows = [["move", "", "chance of winning", "runs"]]
        for each in ranked:
            each["moves"] = "cash; " * is_paid + each["moves"]
            chance = "{mean:.0%} ({low:.0%} to {high:.0%})".format(**each["chance"])
            rows.append([each["moves"], ", ".join(each["items"]), chance, f"{each['runs']:,}"])
        return {"ranked": ranked}, "\n".join([*screen(sitting.run, sitting.book), "", *format_columns(rows)])


def _rank(sitting: Sitting, policy: str, steps: int) -> list[dict[str, Any]]:
    # Only this command waits for these.
    from playmill.envs.compiled import CompiledVecEnv
    from playmill.evaluation.statistics import estimate_rate
    from playmill.runs.policy_source import find_player
    from playmill.search.lookahead import Futures, Lookahead

    named = find_player(policy)
    game: Any = named.open_game("balatro", {"layout": "menu", "masks": True, "endless": False})
    origin = CompiledVecEnv(game.compiled_game, 1)
    origin.reset(np.zeros(1, np.uint64))
    origin.states["run"][0], origin.states["menu"]["verb"] = sitting.record[0], NO_MOVE
    origin.step()
    futures = Futures(game, named.player, False, Lookahead(steps, game.max_steps), available_cores())
    desk = proxy(np.asarray(origin.states).copy()[0])
    by_move = {(each.verb, each.index, each.cards): row for row, each in reversed([*enumerate(first(desk.menu, END))])}
    rows = sorted((row for move, row in by_move.items() if move[0] != NO_MOVE), key=lambda row: -desk.menu[row].merit)
    successes, result = futures.chances(origin, np.array(rows, np.int32)[:, None], seed=0)

    arrange_jokers(desk, proxy(game.compiled_game.tables))
    serials, ranked = [joker.card.serial for joker in first(desk.run.jokers, desk.run.joker_count)], []
    for at in sorted(
        range(len(rows)), key=lambda at: (at != result.winner, -len(successes[at]), -successes[at].mean())
    ):
        option, chance = desk.menu[rows[at]], estimate_rate(float(successes[at].sum()), len(successes[at]))
        told = advice.described(sitting.run, option, advice.moves_of(sitting.run, option, serials))
        ranked.append(told | {"chance": chance.to_json(), "runs": len(successes[at])})
    return ranked


COMMANDS = {"advise": AdviseCommand, "replay": ReplayCommand, "score": ScoreCommand}
