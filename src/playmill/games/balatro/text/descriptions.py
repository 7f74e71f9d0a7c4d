"""The names and texts of items, blinds and tags as a player sees them, for the terminal and the drawing."""

from playmill.games.balatro import constants as c
from playmill.games.balatro.definitions import DEFINITIONS
from playmill.games.balatro.rules.antes import has_orbitals
from playmill.games.balatro.rules.hidden import shows_orbital
from playmill.games.balatro.state import ANTES_KEPT, Item, Run
from playmill.games.balatro.tables import RunTables
from playmill.games.balatro.text.notation import card_words, counter_words, face_words
from playmill.games.balatro.text.parser import HAND_NAMES


def name_of(item: Item) -> str:
    return card_words(item.card) if DEFINITIONS[item.key].kind == c.CARD else DEFINITIONS[item.key].name


def text_of(run: Run, tables: RunTables, item: Item) -> str:
    """Return what an item does, with its present counter and targets filled in."""
    text = DEFINITIONS[item.key].text.format(
        counter_words(item),
        idol=face_words(run.idol_rank, run.idol_suit),
        mail=c.RANKS[run.mail_rank],
        ancient=c.SUIT_NAMES[run.ancient_suit],
        castle=c.SUIT_NAMES[run.castle_suit],
    )
    if item.key == tables.fool and run.last_used:
        text += f" That is {DEFINITIONS[run.last_used].name}."
    if item.countdown:
        text += f" {item.countdown} to go."
    return text


def blind_text(run: Run, tables: RunTables, blind: int) -> str:
    """Return what a blind does."""
    if tables.entries[blind].boss_effect == c.OX:
        return f"{DEFINITIONS[blind].text} That is {HAND_NAMES[run.ox_hand]}."
    if run.curse == c.MOUTH and run.hands_used:
        return f"{DEFINITIONS[blind].text} That is {HAND_NAMES[run.only_hand]}."
    if run.curse == c.EYE and run.hands_used:
        played = ", ".join(name for hand, name in enumerate(HAND_NAMES) if run.round_plays[hand])
        return f"{DEFINITIONS[blind].text} Played: {played}."
    return DEFINITIONS[blind].text


def tag_text(run: Run, tables: RunTables, stage: int) -> str:
    """Return what the tag for skipping a blind does."""
    if shows_orbital(run, tables, stage) and has_orbitals(run):
        return f"{HAND_NAMES[run.orbitals[run.ante % ANTES_KEPT, stage]]} gains 3 levels."
    return DEFINITIONS[run.skip_tags[stage]].text
