"""What `balatro read` and `balatro advise` print, as JSON and as lines of text."""

import textwrap
from typing import Any

from playmill.games.balatro import catalog
from playmill.games.balatro import constants as c
from playmill.games.balatro.advice.adviser import Advice
from playmill.games.balatro.definitions import DEFINITIONS
from playmill.games.balatro.saves.position import Position
from playmill.games.balatro.state import Run
from playmill.games.balatro.text.console import command_for
from playmill.games.balatro.text.notation import as_json, describe, face_words, first, format_score, hand_of
from playmill.games.balatro.text.screens import screen, setup_words
from playmill.games.balatro.text.session import Session
from playmill.kit.text import format_columns

_PHASE_NAMES = {
    c.BLIND_SELECT: "blind_select",
    c.PLAY: "round",
    c.CASH_OUT: "round_end",
    c.SHOP: "shop",
    c.PACK: "pack",
}
_MAX_ROWS = 8  # of the table; JSON has all moves
_MAX_CLOSE = 3  # that the pick's sentence names
_WIDTH = 118


def position_json(position: Position) -> dict[str, Any]:
    """Return what `balatro read --json` prints. `state` is the position as a trace holds it."""
    run = position.session.run
    return {
        "seed": position.seed,
        "deck": f"{list(catalog.DECKS)[run.deck_number].title()} Deck",
        "stake": run.stake,
        "ante": run.ante,
        "phase": _PHASE_NAMES[run.phase],
        "money": run.money,
        "hands_left": run.hands,
        "discards_left": run.discards,
        "jokers": [DEFINITIONS[item.key].game_key for item in first(run.jokers, run.joker_count)],
        "consumables": [DEFINITIONS[item.key].game_key for item in first(run.consumables, run.consumable_count)],
        "hand": [face_words(card.rank, card.suit) for card in hand_of(run)],
        "deck_size": run.deck_size,
        "state": describe(run, position.session.tables),
        "notes": position.notes,
    }


def position_lines(session: Session, notes: list[str]) -> list[str]:
    """Return the position as the player sees it, and the notes on how it was read."""
    wrapped = [line for note in notes for line in textwrap.wrap(f"Note: {note}", _WIDTH)]
    return [setup_words(session.run), *screen(session.run, session.tables), *wrapped]


def typed_moves(run: Run, advice: Advice) -> str:
    return "; ".join(command_for(run, move) for move in advice.moves)


def advice_json(run: Run, ranked: list[Advice]) -> list[dict[str, Any]]:
    """Return the JSON key `ranked`."""
    entries = []
    for advice in ranked:
        entry = {
            "moves": typed_moves(run, advice),
            "text": advice.words,
            "items": advice.items,
            "chance": advice.result.success.to_json(),
            "runs": advice.result.rollouts,
            "pick": advice is ranked[0],
            "close": advice.result.is_close,
        }
        if advice.play:
            entry |= {"hand": advice.play.hand, "score": as_json(advice.play.score)}
        if advice.draw:
            entry["draw"] = {"aim": advice.draw.aim, "probability": advice.draw.probability}
        entries.append(entry)
    return entries


def _outcome(advice: Advice) -> str:
    """Return what a move scores and may draw, such as "Pair for 120; 41% to draw a Straight"."""
    parts = []
    if advice.play:
        score = format_score(advice.play.score) if advice.play.is_sure else f"about {format_score(advice.play.score)}"
        parts.append(f"{advice.play.hand} for {score}{', which passes' if advice.play.passes else ''}")
    if advice.draw:
        parts.append(f"{advice.draw.probability:.0%} to draw {advice.draw.aim}")
    return "; ".join(parts)


def pick_sentence(advice: Advice) -> str:
    outcome = _outcome(advice)
    return f"{advice.words}: {outcome}." if outcome else f"{advice.words}."


def _joker_order(run: Run, advice: Advice) -> list[str]:
    """Return a sentence on the jokers' new order, if the move changes it."""
    names = [DEFINITIONS[joker.key].name for joker in first(run.jokers, run.joker_count)]
    moved = [move for move in advice.moves if move.verb == c.MOVE_JOKER]
    for move in moved:
        names.insert(move.option, names.pop(move.place))
    return [f"The jokers' order is: {', '.join(names)}."] if moved else []


def advice_lines(run: Run, ranked: list[Advice], uses_critic: bool) -> list[str]:
    """Return the pick in a sentence, any close calls, and a table of the best moves."""
    pick = ranked[0]
    lines = [f"Pick: {pick_sentence(pick)}", *_joker_order(run, pick)]
    close = [advice.words for advice in ranked if advice.result.is_close]
    if close:
        more = f"; and {len(close) - _MAX_CLOSE} more" if len(close) > _MAX_CLOSE else ""
        lines.append(f"It is a close call with: {'; '.join(close[:_MAX_CLOSE])}{more}.")
    goal = f"beating ante {run.ante}" if run.ante > c.LAST_ANTE else "winning"
    rows = [["", "move", "", f"chance of {goal}", "to type"]]
    for advice in ranked[:_MAX_ROWS]:
        mark = "pick" if advice is pick else "close" * advice.result.is_close
        success = advice.result.success
        chance = f"{success.mean:.1%} ({success.low:.1%} to {success.high:.1%})"
        rows.append([mark, advice.words, _outcome(advice), chance, typed_moves(run, advice)])
    lines += ["", *format_columns(rows)]
    if uses_critic:
        lines.append("The chances are the agent's own estimates. Their intervals cover the luck of its samples only.")
    return lines
