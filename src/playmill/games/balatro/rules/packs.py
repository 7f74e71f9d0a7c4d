"""Opening and closing packs."""

from playmill import kit
from playmill.games.balatro import constants as c
from playmill.games.balatro.rules.items import (
    ANY_RARITY,
    create_item,
    draw_item,
    may_appear,
    return_to_pool,
    roll_edition,
    roll_seal,
)
from playmill.games.balatro.rules.piles import draw, put_under_pile
from playmill.games.balatro.rules.shop import draw_card, roll_stickers
from playmill.games.balatro.rules.streams import source_id, stream_id, uniform
from playmill.games.balatro.rules.triggers import trigger_jokers
from playmill.games.balatro.state import Item, Run
from playmill.games.balatro.tables import RunTables

_STICKER = stream_id("packetper@")
_RENT = stream_id("packssjr@")
_OMEN = stream_id("omen_globe")
_IS_ENHANCED = stream_id("stdset@")
_EDITION = stream_id("standard_edition@")
_IS_SEALED = stream_id("stdseal@")
_SEAL = stream_id("stdsealtype@")
_BUFFOON = source_id("buf")
_STANDARD = source_id("sta")
_OMENS_SPECTRAL = source_id("ar2")
# These two tuples are indexed by `kind - TAROT`: Tarots, Planets and Spectrals.
_SOULS = (stream_id("soul_Tarot@"), stream_id("soul_Planet@"), stream_id("soul_Spectral@"))
_SOURCES = (source_id("ar1"), source_id("pl1"), source_id("spe"))


@kit.rule
def _most_played_planet(run: Run, tables: RunTables) -> int:
    """Return the key of the most played hand type's Planet, or 0 if no hand has been played."""
    key = 0
    most = 0
    for hand in range(c.HAND_TYPES):
        if run.plays[hand] > most:
            key = tables.hand_types[hand].planet
            most = run.plays[hand]
    return key


@kit.rule
def _draw_consumable(run: Run, tables: RunTables, item: Item, kind: int, is_first: bool) -> None:
    """Make `item` a card of an Arcana, Celestial or Spectral Pack. Rarely, it is The Soul or Black Hole."""
    source = _SOURCES[kind - c.TAROT]
    key = 0
    if kind == c.TAROT and run.perks[c.OMENS] and uniform(run, tables, _OMEN) > 0.8:
        kind = c.SPECTRAL
        source = _OMENS_SPECTRAL
    if kind == c.PLANET and is_first and run.perks[c.TELESCOPE]:
        key = _most_played_planet(run, tables)
    if not key:
        if kind != c.PLANET and may_appear(run, tables.soul) and uniform(run, tables, _SOULS[kind - c.TAROT]) > 0.997:
            key = tables.soul
        if (
            kind != c.TAROT
            and may_appear(run, tables.black_hole)
            and uniform(run, tables, _SOULS[kind - c.TAROT]) > 0.997
        ):
            key = tables.black_hole
    if key:
        create_item(run, tables, item, key)
    else:
        draw_item(run, tables, item, kind, source)


@kit.rule
def open_pack(run: Run, tables: RunTables, key: int) -> None:
    """Open a pack and draw its cards. An Arcana or Spectral Pack also deals a hand to use them on."""
    entry = tables.entries[key]
    run.phase_after_pack = run.phase
    run.phase = c.PACK
    run.pack = key
    run.picks = entry.picks
    run.pack_item_count = entry.size
    trigger_jokers(run, tables, c.PACK_OPENED)
    for place in range(entry.size):
        item = run.pack_items[place]
        if entry.amount == c.COMMON:  # a Buffoon Pack, which holds any rarity
            draw_item(run, tables, item, ANY_RARITY, _BUFFOON)
            roll_stickers(run, tables, item, _STICKER, _RENT)
        elif entry.amount == c.CARD:
            draw_card(run, tables, item, _STANDARD, uniform(run, tables, _IS_ENHANCED) > 0.6)
            item.card.edition = roll_edition(uniform(run, tables, _EDITION), 2 * run.perks[c.EDITION_RATE], False)
            item.card.seal = roll_seal(uniform(run, tables, _SEAL)) if uniform(run, tables, _IS_SEALED) > 0.8 else 0
        else:
            _draw_consumable(run, tables, item, entry.amount, place == 0)
    if entry.amount == c.TAROT or entry.amount == c.SPECTRAL:
        draw(run, tables, run.hand_size, False)


@kit.rule
def close_pack(run: Run) -> None:
    """Return the pack's remaining cards to their pools, and the hand to the draw pile."""
    for place in range(run.pack_item_count):
        return_to_pool(run, run.pack_items[place].key)
    for place in range(run.held):
        put_under_pile(run, run.hand[place])
    run.phase = run.phase_after_pack
    run.pack_item_count = 0
    run.held = 0
