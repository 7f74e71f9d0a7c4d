"""The commands under `playmill balatro`. Each `run` returns its JSON results and its text."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

from playmill import InputError
from playmill.games.balatro import catalog
from playmill.games.balatro import constants as c
from playmill.games.balatro.advice import positions, report
from playmill.games.balatro.advice.adviser import Adviser, is_score_sure
from playmill.games.balatro.advice.best_play import find_best_play
from playmill.games.balatro.live.autoplay import autoplay
from playmill.games.balatro.live.client import LOCAL_ADDRESS, Bot
from playmill.games.balatro.live.follow import follow_game, follow_save
from playmill.games.balatro.saves.files import find_save, is_save, read_save
from playmill.games.balatro.saves.position import Position
from playmill.games.balatro.text import parser
from playmill.games.balatro.text.breakdown import score_case
from playmill.games.balatro.text.console import command_for
from playmill.games.balatro.text.json_input import errors_at, read_objects
from playmill.games.balatro.text.notation import as_json, card_words, format_score, hand_of
from playmill.games.balatro.text.session import Move, Session
from playmill.games.balatro.text.traces import read_traces, replay
from playmill.kit.settings import check_ranges
from playmill.kit.text import format_columns, plural

Result = tuple[dict[str, Any], str]
Results = tuple[list[dict[str, Any]], str]

_STALE_SAVE = "If the game shows something else, press Escape so that it saves, or give the moves since with --moves."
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
class ReadCommand:
    """Show the run in a save of the real game, or in a BalatroBot state. Without SAVE, find the game's own save."""

    argument: ClassVar[str] = "[SAVE]"

    moves: str = ""
    """The moves made since the save, as play takes them: "sell 2; buy 1"."""

    def run(self, save: str | None = None) -> Result:
        position = _saved_position(save, self.moves)
        return report.position_json(position), "\n".join(report.position_lines(position.session, position.notes))


def _saved_position(save: str | None, moves: str) -> Position:
    position = read_save(find_save() if save is None else save)
    positions.make_typed_moves(position.session, moves)
    return position


@dataclass(frozen=True)
class ScoreCommand:
    """Score each hand in a file of JSON lines, step by step, or find the best play in a save.

    Without FILE, find the game's own save.
    """

    argument: ClassVar[str] = "[FILE]"

    moves: str = ""
    """For a save, the moves made since, as play takes them."""

    def run(self, file: str | None = None) -> Results:
        if file is None or is_save(file):
            return _best_play(_saved_position(file, self.moves))
        if self.moves:
            raise InputError("--moves is for a save, and this is a file of hands. Leave it out.")
        results = []
        reports = []
        session = Session()
        for location, case in read_objects(file, "file of hands"):
            with errors_at(location):
                hand, score, breakdown = score_case(session, case)
            results.append({"hand": hand, "score": as_json(score)})
            reports.append("\n".join([f"{hand}: {format_score(score)}", *format_columns(breakdown.rows())]))
        return results, "\n\n".join(reports)


def _best_play(position: Position) -> Results:
    session = position.session
    run = session.run
    best = find_best_play(session)
    typed = command_for(run, best.move)
    cards = ["??" if hand_of(run)[place].is_down else card_words(hand_of(run)[place]) for place in best.move.places]
    about = "" if is_score_sure(run, best.move.cards) else "about "
    lines = [*report.position_lines(session, position.notes), "", f"Best: {typed}"]
    lines += [f"{best.hand}: {about}{format_score(best.score)}", *format_columns(best.breakdown.rows())]
    return [{"hand": best.hand, "score": as_json(best.score), "played": cards, "moves": typed}], "\n".join(lines)


@dataclass(frozen=True)
class AdviseCommand:
    """Rank the next moves by their chance of winning.

    RUN is a save of the real game, a seed, or a file with one run as replay takes it. Without RUN, find the game's own
    save.
    """

    argument: ClassVar[str] = "[RUN]"

    moves: str = ""
    """The moves made since, as play takes them: "select; discard 2H 3C; play KS KH"."""
    deck: str | None = None
    """The deck, if RUN is a seed. The default is red."""
    stake: str | None = None
    """The stake, if RUN is a seed. The default is 1."""
    follow: bool = False
    """Advise again whenever the save or the live game changes, until Ctrl+C."""
    live: bool = False
    """Read the position from the running game, through the mod BalatroBot."""
    address: str | None = None
    """With --live, where BalatroBot listens, as HOST:PORT. The default is 127.0.0.1:12346."""
    policy: str = "balatro@trained"
    """The policy that plays on after each move: a run folder, a checkpoint or balatro@scripted."""
    steps: int | None = None
    """About how many steps the policy may take in all. More give narrower intervals. The default is 12,000 if its
    critic predicts wins, as the shipped one's does, and otherwise 200,000."""

    def run(self, run: str | None = None) -> Result | Iterator[Result]:
        is_real = run is None or is_save(run)
        self._check_flags(run, is_real)
        if self.follow:
            return self._follow(run)
        if self.live:
            bot = Bot(self.address or LOCAL_ADDRESS)
            position = bot.position(bot.state())
        elif run is None or is_real:
            position = read_save(find_save() if run is None else run)
        elif positions.is_file_name(run):
            position = Position(positions.from_trace(run), "", [])
        else:
            note = f"This is a new run from the seed {parser.read_seed(run)}, and no file was read."
            position = Position(positions.from_seed(run, self.deck, self.stake), "", [note])
        positions.make_typed_moves(position.session, self.moves)
        result, text = _advise(Adviser(self.policy, self.steps), position, shows_next_shop=not is_real)
        return result, f"{text}\n{_STALE_SAVE}" if is_real and not self.live else text

    def _check_flags(self, run: str | None, is_real: bool) -> None:
        check_ranges(self, ["steps"], 1, 10**9)
        if self.live and run is not None:
            raise InputError("--live reads the running game. Leave out RUN.")
        if self.address is not None and not self.live:
            raise InputError("--address is where the live game is. Add --live, or leave it out.")
        if self.follow and (self.moves or not is_real):
            raise InputError("--follow needs a save or --live, and takes no --moves.")
        is_seed = not (run is None or is_real or positions.is_file_name(run))
        if not is_seed and (self.deck is not None or self.stake is not None):
            raise InputError(
                "A file or a live game has its own deck and stake. Give --deck and --stake only with a seed."
            )

    def _follow(self, save: str | None) -> Iterator[Result]:
        if self.live:
            changes = follow_game(Bot(self.address or LOCAL_ADDRESS))
        else:
            changes = follow_save(find_save() if save is None else save)
        adviser = Adviser(self.policy, self.steps)
        for position in changes:
            result, text = _advise(adviser, position, shows_next_shop=False)
            yield result, f"{text}\n"


def _advise(adviser: Adviser, position: Position, shows_next_shop: bool) -> Result:
    """Advise on a position. A real player has not seen the shop before cashing out, but one who gave a seed may."""
    session = position.session
    run = session.run
    cashes_out = shows_next_shop and run.phase == c.CASH_OUT
    if cashes_out:
        session.make(Move(c.TAKE_PAYOUT))
    ranked = adviser.advise(session)
    if cashes_out:
        ranked = [advice._replace(moves=[Move(c.TAKE_PAYOUT), *advice.moves]) for advice in ranked]
    lines = [
        *report.position_lines(session, position.notes),
        "",
        *report.advice_lines(run, ranked, adviser.uses_critic),
    ]
    if run.phase == c.CASH_OUT:
        lines.append("The shop is hidden until you cash out. For advice on it, ask again then.")
    return {"ranked": report.advice_json(run, ranked), "notes": position.notes}, "\n".join(lines)


@dataclass(frozen=True)
class AutoplayCommand:
    """Play the running game through the mod BalatroBot, until the run is won or lost.

    It goes on with the run in progress, or starts one if the game is in its menu.
    """

    argument: ClassVar[str | None] = None

    deck: str | None = None
    """The deck of a new run. The default is red."""
    stake: str | None = None
    """The stake of a new run. The default is 1."""
    seed: str | None = None
    """The seed of a new run. By default the game chooses."""
    max_moves: int = 5000
    """Stop after this many moves."""
    address: str = LOCAL_ADDRESS
    """Where BalatroBot listens, as HOST:PORT."""
    policy: str = "balatro@trained"
    """The policy that advises, as for advise."""
    steps: int | None = None
    """About how many steps the policy may take for each move, as for advise."""

    def run(self) -> Result:
        check_ranges(self, ["steps", "max_moves"], 1, 10**9)
        start = {}
        if self.deck is not None:
            start["deck"] = list(catalog.DECKS)[parser.read_deck(self.deck)].upper()
        if self.stake is not None:
            start["stake"] = list(catalog.STAKES)[parser.read_stake(self.stake) - 1].upper()
        if self.seed is not None:
            start["seed"] = parser.read_seed(self.seed)
        bot = Bot(self.address)
        bot.call("health")
        result = autoplay(bot, Adviser(self.policy, self.steps), start, self.max_moves)
        return (
            result,
            f"The run is {_ENDS[result['end']]} in ante {result['ante']}, after {plural(result['moves'], 'move')}.",
        )


COMMANDS = {
    "advise": AdviseCommand,
    "autoplay": AutoplayCommand,
    "read": ReadCommand,
    "replay": ReplayTracesCommand,
    "score": ScoreCommand,
}
