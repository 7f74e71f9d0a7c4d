"""Opening and closing packs."""

from playmill import kit
from playmill.games.balatro import terms as t
from playmill.games.balatro.rules.firing import fire
from playmill.games.balatro.rules.items import (
    ANY_RARITY,
    draw_item,
    generate,
    is_unmarked,
    release,
    roll_edition,
    roll_seal,
)
from playmill.games.balatro.rules.piles import draw, put_under
from playmill.games.balatro.rules.shop import draw_card, roll_stickers
from playmill.games.balatro.rules.streams import sources, streams, uniform
from playmill.games.balatro.state import Book, Item, Run

_LIFE, _RENT, _OMEN = streams("packetper@", "packssjr@", "omen_globe")
_IS_ENHANCED, _EDITION, _IS_SEALED, _SEAL = streams("stdset@", "standard_edition@", "stdseal@", "stdsealtype@")
_BUFFOON, _STANDARD, _OMENS_SPECTRAL = sources("buf", "sta", "ar2")
_SOULS = tuple(streams("soul_Tarot@", "soul_Planet@", "soul_Spectral@"))
_SOURCES = tuple(sources("ar1", "pl1", "spe"))


@kit.rule
def _most_played_planet(run: Run, book: Book) -> int:
    key, most = 0, 0
    for hand in range(t.HAND_TYPES):
        if run.plays[hand] > most:
            key, most = book.hand_types[hand].planet, run.plays[hand]
    return key


@kit.rule
def _draw_consumable(run: Run, book: Book, item: Item, kind: int, is_first: bool) -> None:
    source, key = _SOURCES[kind - t.TAROT], 0
    if kind == t.TAROT and run.perks[t.OMENS] and uniform(run, book, _OMEN) > 0.8:
        kind, source = t.SPECTRAL, _OMENS_SPECTRAL
    if kind == t.PLANET and is_first and run.perks[t.TELESCOPE]:
        key = _most_played_planet(run, book)
    if not key:
        if kind != t.PLANET and is_unmarked(run, book.soul) and uniform(run, book, _SOULS[kind - t.TAROT]) > 0.997:
            key = book.soul
        if kind != t.TAROT and is_unmarked(run, book.black_hole) and uniform(run, book, _SOULS[kind - t.TAROT]) > 0.997:
            key = book.black_hole
    if key:
        generate(run, book, item, key)
    else:
        draw_item(run, book, item, kind, source)


@kit.rule
def open_pack(run: Run, book: Book, key: int) -> None:
    entry = book.entries[key]
    run.phase_after_pack, run.phase = run.phase, t.PACK
    run.pack, run.picks, run.pack_item_count = key, entry.picks, entry.size
    fire(run, book, t.PACK_OPENED)
    for place in range(entry.size):
        item = run.pack_items[place]
        if entry.amount == t.COMMON:
            draw_item(run, book, item, ANY_RARITY, _BUFFOON)
            roll_stickers(run, book, item, _LIFE, _RENT)
        elif entry.amount == t.CARD:
            draw_card(run, book, item, _STANDARD, uniform(run, book, _IS_ENHANCED) > 0.6)
            item.card.edition = roll_edition(uniform(run, book, _EDITION), 2 * run.perks[t.EDITION_RATE], False)
            item.card.seal = roll_seal(uniform(run, book, _SEAL)) if uniform(run, book, _IS_SEALED) > 0.8 else 0
        else:
            _draw_consumable(run, book, item, entry.amount, place == 0)
    if entry.amount == t.TAROT or entry.amount == t.SPECTRAL:
        draw(run, book, run.hand_size, False)


@kit.rule
def close_pack(run: Run) -> None:
    for place in range(run.pack_item_count):
        release(run, run.pack_items[place].key)
    for place in range(run.held):
        put_under(run, run.hand[place])
    run.phase, run.pack_item_count, run.held = run.phase_after_pack, 0, 0
