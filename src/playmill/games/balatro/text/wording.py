"""Cards and items as a player sees them, for the terminal and the drawing."""

from playmill.games.balatro import terms as t
from playmill.games.balatro.book import THINGS
from playmill.games.balatro.rules.antes import has_orbitals
from playmill.games.balatro.rules.hiding import shows_orbital
from playmill.games.balatro.state import ANTES_KEPT, Book, Item, Run
from playmill.games.balatro.text.names import HAND_NAMES
from playmill.games.balatro.text.notation import card_words, counter_words


def name_of(item: Item) -> str:
    return card_words(item.card) if THINGS[item.key].kind == t.CARD else THINGS[item.key].name


def text_of(run: Run, book: Book, item: Item) -> str:
    targets = {"idol": t.RANKS[run.idol_rank] + t.SUITS[run.idol_suit], "mail": t.RANKS[run.mail_rank]}
    targets |= {"ancient": t.SUIT_NAMES[run.ancient_suit], "castle": t.SUIT_NAMES[run.castle_suit]}
    text = THINGS[item.key].text.format(counter_words(item), **targets)
    if item.key == book.fool and run.last_used:
        text += f" That is {THINGS[run.last_used].name}."
    return text + f" {item.countdown} to go." * (item.countdown > 0)


def blind_text(run: Run, book: Book, blind: int) -> str:
    return THINGS[blind].text + f" That is {HAND_NAMES[run.ox_hand]}." * (book.entries[blind].rule == t.OX)


def tag_text(run: Run, book: Book, stage: int) -> str:
    """Of the one for skipping this blind."""
    if shows_orbital(run, book, stage) and has_orbitals(run):
        return f"{HAND_NAMES[run.orbitals[run.ante % ANTES_KEPT, stage]]} gains 3 levels."
    return THINGS[run.skip_tags[stage]].text
