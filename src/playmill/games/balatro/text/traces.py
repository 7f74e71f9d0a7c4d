"""Replaying traces: a run's start and its moves."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from playmill import InputError
from playmill.games.balatro import terms as t
from playmill.games.balatro.rules.legality import takes_cards, takes_index
from playmill.games.balatro.state import MAX_HELD
from playmill.games.balatro.text import names
from playmill.games.balatro.text.lines import errors_at, read_objects
from playmill.games.balatro.text.notation import as_json, describe
from playmill.games.balatro.text.sitting import Move, Sitting
from playmill.games.balatro.text.starts import make_start
from playmill.kit.text import quote

_MAX_STEPS = 1_000_000
_MAX_PLAIN_STEPS = 3000
_VERBS = {name: verb for verb, name in enumerate(t.VERBS)}
_FIELDS = ("seed", "deck", "stake", "start", "steps", "initial", "end", "inexact", "id", "name", "note")


class Trace(NamedTuple):
    place: str
    given: dict[str, Any]
    start: Any
    moves: list[Move]


def read_move(given: Any) -> Move:
    action = names.fields_of(given, "An action", ("type", "index", "to", "use", "cards"))
    verb = names.look_up(action.get("type"), _VERBS, "action type")
    takes = {
        "index": takes_index(verb),
        "to": verb == t.MOVE_JOKER,
        "use": verb == t.BUY_CARD,
        "cards": takes_cards(verb),
    }
    for name, is_taken in takes.items():
        if action.get(name) and not is_taken:
            raise InputError(f"{t.VERBS[verb]} takes no {name}.")
    index, to = (names.whole(action.get(name), name, 0, 1000) if takes[name] else 0 for name in ("index", "to"))
    if action.get("use", False) not in (False, True):
        raise InputError(f"use must be true or false, not {quote(action['use'])}.")
    cards = [
        names.whole(each, "A card", 0, MAX_HELD - 1) for each in names.listed(action.get("cards", []), "cards", 99)
    ]
    if len(set(cards)) < len(cards):
        raise InputError(f"The cards {cards} name one twice.")
    return Move(verb, index, to + bool(action.get("use")), sum(1 << place for place in cards))


def read_traces(file: str) -> list[Trace]:
    traces = []
    for place, value in read_objects(file, "trace file"):
        with errors_at(place):
            given, moves = names.fields_of(value, "A run", _FIELDS), []
            deck, stake = names.read_deck(given.get("deck", "red")), names.read_stake(given.get("stake", 1))
            start = make_start(names.read_seed(given.get("seed")), deck, stake, given.get("start"))
            for number, step in enumerate(names.listed(given.get("steps", []), "steps", _MAX_STEPS)):
                with errors_at(f"step {number}"):
                    moves.append(read_move(names.fields_of(step, "A step", ("action", "state", "play")).get("action")))
        traces.append(Trace(place, value, start, moves))
    return traces


def check_initial(trace: Trace, initial: dict[str, Any]) -> None:
    """Refuse a given `initial` that is not the run's first state. It is an output, and cannot set anything."""
    with errors_at(trace.place):
        given = trace.given.get("initial")
        for name, value in names.fields_of({} if given is None else given, "initial", initial).items():
            if value != initial[name]:
                raise InputError(
                    f"initial gives {name} as {quote(value)}, but this run begins with {quote(initial[name])}. "
                    "Leave out initial, and use start to change how a run begins."
                )


def replay(traces: list[Trace]) -> Iterator[dict[str, Any]]:
    """Each as it was given, with its states."""
    sitting = Sitting(is_compiled=sum(len(trace.moves) + 5 for trace in traces) > _MAX_PLAIN_STEPS)
    run = sitting.run
    for trace in traces:
        sitting.begin(trace.start)
        initial, steps = describe(run, sitting.book), []
        check_initial(trace, initial)
        for number, (move, step) in enumerate(zip(trace.moves, trace.given.get("steps") or [], strict=True)):
            with errors_at(f"{trace.place}: step {number}"):
                sitting.make(move)
            steps.append({"action": step["action"], "state": describe(run, sitting.book)})
            if move.verb == t.PLAY_HAND:
                steps[-1]["play"] = {"hand": names.HAND_NAMES[run.last_hand], "score": as_json(run.last_score)}
        end = "lost" if run.phase == t.GAME_OVER else "won" if run.has_won else "cut"
        doubt = {"inexact": True} if run.is_inexact else {}
        given = {name: value for name, value in trace.given.items() if name != "inexact"}
        yield given | {"initial": initial, "steps": steps, "end": end} | doubt
