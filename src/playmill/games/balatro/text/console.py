"""`playmill play balatro`: a run in the terminal. It talks on standard error, as the result has the other."""

import random
import re
import string
import sys
from collections.abc import Sequence

from playmill import InputError
from playmill.games.balatro import catalog
from playmill.games.balatro import terms as t
from playmill.games.balatro.rules.legality import allows_verb, takes_cards, takes_index
from playmill.games.balatro.state import MAX_HELD, SEED_LENGTH, Book, Run
from playmill.games.balatro.text import names, screens
from playmill.games.balatro.text.notation import figure, hand_of
from playmill.games.balatro.text.scores import Account
from playmill.games.balatro.text.sitting import Move, Sitting
from playmill.games.balatro.text.starts import make_start
from playmill.kit.text import format_columns, quote, suggest

_USAGES = {
    t.SELECT_BLIND: "select",
    t.SKIP_BLIND: "skip",
    t.REROLL_BOSS: "reroll",
    t.PLAY_HAND: "play CARDS",
    t.DISCARD_HAND: "discard CARDS",
    t.TAKE_PAYOUT: "cash",
    t.BUY_CARD: "buy N [use]",
    t.REDEEM_VOUCHER: "redeem N",
    t.OPEN_PACK: "open N",
    t.REROLL: "reroll",
    t.NEXT_ROUND: "next",
    t.CHOOSE_ITEM: "take N [CARDS]",
    t.SKIP_PACK: "skip",
    t.USE_CONSUMABLE: "use N [CARDS]",
    t.SELL_CONSUMABLE: "cashin N",
    t.SELL_JOKER: "sell N",
    t.MOVE_JOKER: "move N TO",
}
_OTHERS = ("info", "deck", "help", "quit")
_HELP = (
    "CARDS are numbers or faces, as in `play 1 2 5` or `play KS KH`. N counts from 1 in its list.",
    "`sell` sells a joker, and `cashin` a consumable. `buy N use` uses a consumable at once.",
    "`info` shows hand levels and blinds, and `deck` the cards not yet seen. A word's start will do.",
)


def _say(*lines: str) -> None:
    print(*lines, sep="\n", file=sys.stderr)


def _cards(run: Run, words: list[str]) -> int:
    bits = 0
    for word in words:
        if word.isdigit():
            places = [names.whole(word, "A card's number", 1, MAX_HELD) - 1]
        else:
            face = names.read_face(word)
            places = [at for at, card in enumerate(hand_of(run)) if (card.rank, card.suit) == face and not card.is_down]
        if not (free := [place for place in places if not bits >> place & 1]):
            raise InputError(f"The hand has no {'other ' * bool(places)}{word}.")
        bits |= 1 << free[0]
    return bits


def _read(run: Run, verb: int, words: list[str]) -> Move:
    index = option = 0
    if takes_index(verb):
        if len(words) < 1 + (verb == t.MOVE_JOKER):
            raise InputError(f"Type: {_USAGES[verb]}")
        index = names.whole(words.pop(0), "N", 1, 1000) - 1
    if verb == t.MOVE_JOKER:
        option = names.whole(words.pop(0), "TO", 1, 1000) - 1
    elif verb == t.BUY_CARD and words == ["use"]:
        option, words = 1, []
    if words and not takes_cards(verb):
        raise InputError(f"Type: {_USAGES[verb]}")
    return Move(verb, index, option, _cards(run, words))


def read_command(run: Run, book: Book, words: list[str]) -> Move | str:
    """A move, or one of the other commands."""
    typed = words[0]
    verbs = sorted(_USAGES, key=lambda verb: allows_verb(run, book, verb))  # of two with one word, the legal one wins
    by_word = {_USAGES[verb].split()[0]: verb for verb in verbs}
    usual = [word for word, verb in by_word.items() if allows_verb(run, book, verb) and word.startswith(typed)]
    known = [*by_word, *_OTHERS]
    meant = [typed] if typed in known else usual or [word for word in known if word.startswith(typed)]
    if len(meant) != 1:
        hint = f"Did you mean {' or '.join(meant)}?" if meant else suggest(typed, known)
        raise InputError(f"There is no command {quote(typed)}. {hint}")
    return meant[0] if meant[0] in _OTHERS else _read(run, by_word[meant[0]], words[1:])


def command_for(run: Run, move: Move) -> str:
    """The inverse of `read_command`."""
    words = [_USAGES[move.verb].split()[0], *[str(move.place + 1)] * takes_index(move.verb)]
    words += [str(move.option + 1)] if move.verb == t.MOVE_JOKER else ["use"] * move.option
    hand = [t.RANKS[card.rank] + t.SUITS[card.suit] if not card.is_down else "" for card in hand_of(run)]
    for place, face in enumerate(hand):
        if move.cards >> place & 1:
            words.append(face if face and hand.count(face) == 1 else str(place + 1))
    return " ".join(words)


def _obey(sitting: Sitting, words: list[str]) -> bool:
    """Whether to go on."""
    run, book = sitting.run, sitting.book
    if isinstance(move := read_command(run, book, words), str):
        _say(*{"info": screens.overview(run, book), "deck": screens.unseen(run), "help": _HELP, "quit": ()}[move])
        return move != "quit"
    had_won, is_hidden = run.has_won, run.curse == t.ACORN
    account = book.listener = Account(run)
    sitting.make(move)
    if move.verb == t.PLAY_HAND:
        _say(
            *([] if is_hidden else format_columns(account.rows())),
            f"{names.HAND_NAMES[run.last_hand]}: {figure(run.last_score)}",
        )
    if run.has_won and not had_won:
        _say("You have won! Play on, or quit.")
    if run.phase == t.GAME_OVER:
        _say(f"The run ends in ante {run.ante}, with {figure(run.score)} of {figure(run.goal)}.")
    else:
        _show(sitting)
    return run.phase != t.GAME_OVER


def _show(sitting: Sitting) -> None:
    run, book = sitting.run, sitting.book
    usages = [usage for verb, usage in _USAGES.items() if allows_verb(run, book, verb)]
    _say("", *screens.screen(run, book), " | ".join([*usages, *_OTHERS]))


def play(usual_seed: str, decks: Sequence[int], stakes: Sequence[int], typed_seed: str | None) -> dict[str, float]:
    fresh = "".join(random.choices(string.digits[1:] + string.ascii_uppercase, k=SEED_LENGTH))
    seed = usual_seed or fresh if typed_seed is None else names.read_seed(typed_seed)
    deck, stake, sitting = random.choice(decks), random.choice(stakes), Sitting()
    sitting.begin(make_start(seed, deck, stake))
    _say(f"Seed {seed}, {list(catalog.DECKS)[deck].title()} Deck, {list(catalog.STAKES)[stake - 1].title()} Stake")
    _show(sitting)
    while True:
        print("> ", end="", file=sys.stderr, flush=True)
        if not (line := sys.stdin.readline()):
            break
        try:
            words = re.findall(r"[^\s,\ufeff]+", line.lower())
            if words and not _obey(sitting, words):
                break
        except InputError as error:
            _say(str(error))
    run = sitting.run
    return {"ante": run.ante, "blinds": run.blinds_passed, "money": run.money, "won": int(run.has_won)}
