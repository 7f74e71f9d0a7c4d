"""Reading and replaying traces. A trace is a run's seed, deck, stake and start, and then its moves."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from playmill import InputError
from playmill.games.balatro import constants as c
from playmill.games.balatro.rules.legality import takes_cards, takes_index
from playmill.games.balatro.state import MAX_HELD, Run
from playmill.games.balatro.text import parser
from playmill.games.balatro.text.json_input import errors_at, read_fields, read_int, read_list, read_objects
from playmill.games.balatro.text.notation import as_json, describe
from playmill.games.balatro.text.parser import HAND_NAMES
from playmill.games.balatro.text.session import ORDER_HAND, VERBS, Move, Session
from playmill.games.balatro.text.starts import make_start
from playmill.kit.text import quote

_MAX_STEPS = 1_000_000
_MAX_PLAIN_STEPS = 3000  # with more moves than this, compiled rules are faster despite their start-up time
_STEPS_PER_START = 5  # beginning a run costs about as much as this many moves
_VERBS = {name: verb for verb, name in enumerate(VERBS)}
_FIELDS = ("seed", "keeps_zeros", "deck", "stake", "start", "steps", "initial", "end", "inexact", "id", "name", "note")


class RunTrace(NamedTuple):
    """A trace that has been read."""

    location: str
    """Where it stands in its file, for error messages."""
    given: dict[str, Any]
    """Its JSON object."""
    start: Any
    moves: list[Move]


def _read_flag(fields: dict[str, Any], name: str) -> bool:
    if fields.get(name, False) not in (False, True):
        raise InputError(f"{name} must be true or false, not {quote(fields[name])}.")
    return bool(fields.get(name))


def read_move(given: Any) -> Move:
    """Return the move that a trace's `action` describes."""
    action = read_fields(given, "An action", ("type", "index", "to", "use", "cards"))
    verb = parser.look_up(action.get("type"), _VERBS, "action type")
    takes = {
        "index": takes_index(verb),
        "to": verb == c.MOVE_JOKER,
        "use": verb == c.BUY_CARD,
        "cards": takes_cards(verb) or verb == ORDER_HAND,
    }
    for name, is_taken in takes.items():
        if action.get(name) and not is_taken:
            raise InputError(f"{VERBS[verb]} takes no {name}.")
    index = read_int(action.get("index"), "index", 0, 1000) if takes["index"] else 0
    to = read_int(action.get("to"), "to", 0, 1000) if takes["to"] else 0
    is_used = _read_flag(action, "use")
    cards = [read_int(each, "A card", 0, MAX_HELD - 1) for each in read_list(action.get("cards", []), "cards", 99)]
    if len(set(cards)) < len(cards):
        raise InputError(f"The cards {cards} include the same card twice.")
    option = 1 if is_used else to
    return Move(verb, index, option, tuple(cards))


def read_traces(file: str) -> list[RunTrace]:
    """Return the traces in a file."""
    traces = []
    for location, value in read_objects(file, "trace file"):
        with errors_at(location):
            given = read_fields(value, "A run", _FIELDS)
            moves = []
            deck = parser.read_deck(given.get("deck", "red"))
            stake = parser.read_stake(given.get("stake", 1))
            seed = parser.read_seed(given.get("seed"), _read_flag(given, "keeps_zeros"))
            start = make_start(seed, deck, stake, given.get("start"))
            for number, step in enumerate(read_list(given.get("steps", []), "steps", _MAX_STEPS)):
                with errors_at(f"step {number}"):
                    fields = read_fields(step, "A step", ("action", "state", "play"))
                    moves.append(read_move(fields.get("action")))
        traces.append(RunTrace(location, value, start, moves))
    return traces


def check_initial(trace: RunTrace, initial: dict[str, Any]) -> None:
    """Refuse a given `initial` that is not the run's first state. It is an output, and cannot set anything."""
    with errors_at(trace.location):
        given = trace.given.get("initial")
        for name, value in read_fields({} if given is None else given, "initial", initial).items():
            if value != initial[name]:
                raise InputError(
                    f"initial gives {name} as {quote(value)}, but this run begins with {quote(initial[name])}. "
                    "Leave out initial, and use start to change how a run begins."
                )


def _end_of(run: Run) -> str:
    """Return a trace's `end`. A run that wins, plays on and then loses is lost."""
    if run.phase == c.GAME_OVER:
        return "lost"
    return "won" if run.has_won else "cut"


def replay(traces: list[RunTrace]) -> Iterator[dict[str, Any]]:
    """Yield each trace's JSON object, with its states and its end filled in."""
    total_steps = sum(len(trace.moves) + _STEPS_PER_START for trace in traces)
    session = Session(is_compiled=total_steps > _MAX_PLAIN_STEPS)
    run = session.run
    for trace in traces:
        session.begin(trace.start)
        initial = describe(run, session.tables)
        check_initial(trace, initial)
        steps = []
        for number, move in enumerate(trace.moves):
            with errors_at(f"{trace.location}: step {number}"):
                session.make(move)
            step = {"action": trace.given["steps"][number]["action"], "state": describe(run, session.tables)}
            if move.verb == c.PLAY_HAND:
                step["play"] = {"hand": HAND_NAMES[run.last_hand], "score": as_json(run.last_score)}
            steps.append(step)

        result = trace.given | {"initial": initial, "steps": steps, "end": _end_of(run)}
        result.pop("inexact", None)
        if run.is_inexact:
            result["inexact"] = True
        yield result
