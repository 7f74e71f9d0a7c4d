"""`playmill play balatro`: a run in the terminal. It prints to standard error, as standard output is for the result."""

import random
import re
import string
import sys
from collections.abc import Sequence

from playmill import InputError
from playmill.games.balatro import constants as c
from playmill.games.balatro.rules.legality import allows_verb, takes_cards, takes_index
from playmill.games.balatro.state import SEED_LENGTH, Run
from playmill.games.balatro.tables import RunTables
from playmill.games.balatro.text import parser, screens
from playmill.games.balatro.text.breakdown import ScoreBreakdown
from playmill.games.balatro.text.json_input import read_int
from playmill.games.balatro.text.notation import face_words, format_score, hand_of
from playmill.games.balatro.text.parser import HAND_NAMES
from playmill.games.balatro.text.session import ORDER_HAND, Move, Session
from playmill.games.balatro.text.starts import make_start
from playmill.kit.text import format_columns, quote, suggest

_USAGES = {
    c.SELECT_BLIND: "select",
    c.SKIP_BLIND: "skip",
    c.REROLL_BOSS: "reroll",
    c.PLAY_HAND: "play CARDS",
    c.DISCARD_HAND: "discard CARDS",
    c.TAKE_PAYOUT: "cash",
    c.BUY_CARD: "buy N [use]",
    c.REDEEM_VOUCHER: "redeem N",
    c.OPEN_PACK: "open N",
    c.REROLL: "reroll",
    c.NEXT_ROUND: "next",
    c.CHOOSE_ITEM: "take N [CARDS]",
    c.SKIP_PACK: "skip",
    c.USE_CONSUMABLE: "use N [CARDS]",
    c.SELL_CONSUMABLE: "cashin N",
    c.SELL_JOKER: "sell N",
    c.MOVE_JOKER: "move N TO",
    ORDER_HAND: "order CARDS",
}
_OTHERS = ("info", "deck", "help", "quit")
_HELP = (
    "CARDS are numbers or faces, as in `play 1 2 5` or `play KS KH`. N counts from 1 in its list.",
    "Cards are played in the order in which you give them. `order` only rearranges the given cards in that way.",
    "`sell` sells a joker, and `cashin` a consumable. `buy N use` uses a consumable at once.",
    "`info` shows hand levels and blinds, and `deck` the unseen cards. Commands can be abbreviated.",
)


def _print(*lines: str) -> None:
    print(*lines, sep="\n", file=sys.stderr)


def _cards(run: Run, words: list[str]) -> tuple[int, ...]:
    """Return the places of the held cards that words name, each by its number or by its rank and suit."""
    chosen: list[int] = []
    for word in words:
        if word.isdigit():
            places = [read_int(word, "A card's number", 1, 1000) - 1]
        else:
            face = parser.read_face(word)
            places = [at for at, card in enumerate(hand_of(run)) if (card.rank, card.suit) == face and not card.is_down]
        unchosen = [place for place in places if place not in chosen]
        if not unchosen:
            raise InputError(f"The hand has no {'other ' if places else ''}{word.upper()}.")
        chosen.append(unchosen[0])
    return tuple(chosen)


def _is_allowed(run: Run, tables: RunTables, verb: int) -> bool:
    return run.held > 1 if verb == ORDER_HAND else allows_verb(run, tables, verb)


def _read(run: Run, verb: int, words: list[str]) -> Move:
    """Return the move that a verb and its typed arguments describe."""
    index = option = 0
    if takes_index(verb):
        if len(words) < (2 if verb == c.MOVE_JOKER else 1):
            raise InputError(f"Type: {_USAGES[verb]}")
        index = read_int(words.pop(0), "N", 1, 1000) - 1
    if verb == c.MOVE_JOKER:
        option = read_int(words.pop(0), "TO", 1, 1000) - 1
    elif verb == c.BUY_CARD and words == ["use"]:
        option = 1
        words = []
    if words and not (takes_cards(verb) or verb == ORDER_HAND):
        raise InputError(f"Type: {_USAGES[verb]}")
    return Move(verb, index, option, _cards(run, words))


def split_command(line: str) -> list[str]:
    """Return a typed line's words in lower case. Spaces, commas and a byte order mark separate them."""
    return re.findall(r"[^\s,\ufeff]+", line.lower())


def read_command(run: Run, tables: RunTables, words: list[str]) -> Move | str:
    """Return the move that typed words describe, or the name of another command, such as help.

    A command may be abbreviated. Legal moves are then preferred.
    """
    typed = words[0]
    legal = {usage.split()[0]: verb for verb, usage in _USAGES.items() if _is_allowed(run, tables, verb)}
    # `skip` and `reroll` each stand for two verbs, of which at most one is legal.
    verbs = {usage.split()[0]: verb for verb, usage in _USAGES.items()} | legal
    known = [*verbs, *_OTHERS]
    if typed in known:
        matches = [typed]
    else:
        matches = [word for word in legal if word.startswith(typed)] or [w for w in known if w.startswith(typed)]
    if len(matches) != 1:
        hint = f"Did you mean {' or '.join(matches)}?" if matches else suggest(typed, known)
        raise InputError(f"There is no command {quote(typed)}. {hint}")
    command = matches[0]
    return command if command in _OTHERS else _read(run, verbs[command], words[1:])


def command_for(run: Run, move: Move) -> str:
    """Return what to type for a move. A card goes by its rank and suit if those are visible and unique."""
    words = [_USAGES[move.verb].split()[0]]
    if takes_index(move.verb):
        words.append(str(move.place + 1))
    if move.verb == c.MOVE_JOKER:
        words.append(str(move.option + 1))
    elif move.option:
        words.append("use")
    faces = ["" if card.is_down else face_words(card.rank, card.suit) for card in hand_of(run)]
    for place in move.places:
        face = faces[place]
        words.append(face if face and faces.count(face) == 1 else str(place + 1))
    return " ".join(words)


def _play_move(session: Session, move: Move) -> None:
    """Make a move, and print its result."""
    run = session.run
    had_won = run.has_won
    are_jokers_hidden = run.curse == c.ACORN
    breakdown = session.tables.listener = ScoreBreakdown(run)
    session.make(move)
    if move.verb == c.PLAY_HAND:
        if not are_jokers_hidden:
            _print(*format_columns(breakdown.rows()))
        _print(f"{HAND_NAMES[run.last_hand]}: {format_score(run.last_score)}")
    if run.has_won and not had_won:
        _print("You have won! Play on, or quit.")
    if run.phase == c.GAME_OVER:
        _print(f"The run ends in ante {run.ante}, with {format_score(run.score)} of {format_score(run.goal)}.")
    else:
        _show(session)


def _run_command(session: Session, words: list[str]) -> bool:
    """Carry out a command, and return whether to go on."""
    command = read_command(session.run, session.tables, words)
    if isinstance(command, Move):
        _play_move(session, command)
    elif command == "info":
        _print(*screens.overview(session.run, session.tables))
    elif command == "deck":
        _print(*screens.unseen(session.run))
    elif command == "help":
        _print(*_HELP)
    return command != "quit" and session.run.phase != c.GAME_OVER


def _show(session: Session) -> None:
    """Print the run, and the commands that are legal now."""
    run = session.run
    tables = session.tables
    usages = [usage for verb, usage in _USAGES.items() if _is_allowed(run, tables, verb)]
    _print("", *screens.screen(run, tables), " | ".join([*usages, *_OTHERS]))


def play(default_seed: str, decks: Sequence[int], stakes: Sequence[int], typed_seed: str | None) -> dict[str, float]:
    """Play one run in the terminal, on a random one of the decks and stakes, and return its results.

    The seed is `typed_seed`, from `--seed`, or else `default_seed`, from the game's settings, or else random.
    """
    if typed_seed is not None:
        seed = parser.read_seed(typed_seed)
    else:
        seed = default_seed or "".join(random.choices(string.digits[1:] + string.ascii_uppercase, k=SEED_LENGTH))
    deck = random.choice(decks)
    stake = random.choice(stakes)
    session = Session()
    session.begin(make_start(seed, deck, stake))
    _print(f"Seed {seed}, {screens.setup_words(session.run)}")
    _show(session)
    while True:
        print("> ", end="", file=sys.stderr, flush=True)
        line = sys.stdin.readline()
        if not line:
            break
        words = split_command(line)
        try:
            if words and not _run_command(session, words):
                break
        except InputError as error:
            _print(str(error))
    run = session.run
    return {"ante": run.ante, "blinds": run.blinds_passed, "money": run.money, "won": int(run.has_won)}
