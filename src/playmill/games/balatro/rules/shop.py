"""Stocking the shop, and its vouchers."""

from playmill import kit
from playmill.games.balatro import constants as c
from playmill.games.balatro.rules.cards import set_face
from playmill.games.balatro.rules.items import ANY_RARITY, create_item, draw_item, is_joker, pick_key, return_to_pool
from playmill.games.balatro.rules.passives import update_reroll_cost
from playmill.games.balatro.rules.streams import pick, source_id, stream_id, uniform
from playmill.games.balatro.rules.tags import spend_tag
from playmill.games.balatro.rules.triggers import trigger_jokers
from playmill.games.balatro.state import MAX_OFFERS, MAX_VOUCHERS, VOUCHERS, Item, Run
from playmill.games.balatro.tables import RunTables

_KIND = stream_id("cdt@")
_ILLUSION = stream_id("illusion")
_PACK = stream_id("shop_pack@")
_TAGS_VOUCHER = stream_id("Voucher_fromtag")
_STICKER = stream_id("etperpoll@")
_RENT = stream_id("ssjr@")
_ENHANCEMENT = stream_id("Enhanced#@")
_FACE = stream_id("front#@")
_SHOP = source_id("sho")
_UNCOMMON_TAG = source_id("uta")
_RARE_TAG = source_id("rta")
_JOKER_WEIGHT = 200  # ten times the game's weight, like the weights among the perks
_TOTAL_PACK_WEIGHT = 22.42
_OTHER_KINDS = (c.TAROT, c.PLANET, c.CARD, c.SPECTRAL)  # in the order of their weights among the perks


@kit.rule
def roll_stickers(run: Run, tables: RunTables, joker: Item, sticker_stream: int, rent_stream: int) -> None:
    """Roll whether a joker is eternal or perishable, from one stream, and whether it is a rental, from another."""
    entry = tables.entries[joker.key]
    roll = uniform(run, tables, sticker_stream)
    stickers = run.perks[c.STICKERS]
    joker.is_eternal = stickers >= c.ETERNALS and roll > 0.7 and entry.may_be_eternal
    joker.is_perishable = stickers >= c.PERISHABLES and 0.4 < roll <= 0.7 and entry.may_perish
    joker.rounds_left = 5 if joker.is_perishable else 0
    joker.is_rental = stickers >= c.RENTALS and uniform(run, tables, rent_stream) > 0.7


@kit.rule
def draw_card(run: Run, tables: RunTables, item: Item, source: int, is_enhanced: bool) -> None:
    """Make `item` a random playing card."""
    create_item(run, tables, item, tables.pools[c.CARD, 0])
    item.card.enhancement = 1 + pick(run, tables, _ENHANCEMENT + source, 8) if is_enhanced else c.PLAIN
    set_face(item.card, pick(run, tables, _FACE + source, 52))


@kit.rule
def _roll_kind(run: Run, tables: RunTables) -> int:
    """Roll the kind of a shop card. ANY_RARITY stands for a joker."""
    total = _JOKER_WEIGHT
    for place in range(len(_OTHER_KINDS)):
        total += run.perks[c.TAROT_WEIGHT + place]
    kind = ANY_RARITY
    roll = uniform(run, tables, _KIND) * total - _JOKER_WEIGHT
    for place in range(len(_OTHER_KINDS)):
        if roll > 0:
            kind = _OTHER_KINDS[place]
            roll -= run.perks[c.TAROT_WEIGHT + place]
    return kind


@kit.rule
def _roll_illusion_edition(run: Run, tables: RunTables) -> int:
    """Roll the edition that Illusion gives a playing card, which is mostly none."""
    if uniform(run, tables, _ILLUSION) <= 0.8:
        return 0
    roll = uniform(run, tables, _ILLUSION)
    if roll > 0.85:
        return c.POLYCHROME
    return c.HOLO if roll > 0.5 else c.FOIL


@kit.rule
def _fill(run: Run, tables: RunTables, item: Item) -> None:
    """Make `item` a new shop card, spending any tags that apply to it."""
    joker_tag = spend_tag(run, tables, c.GIVES_JOKER)
    if joker_tag:
        rarity = tables.entries[joker_tag].amount
        draw_item(run, tables, item, rarity, _RARE_TAG if rarity == c.RARE else _UNCOMMON_TAG)
    else:
        kind = _roll_kind(run, tables)
        has_illusion = run.perks[c.FANCY_CARDS] > 0
        is_enhanced = has_illusion and uniform(run, tables, _ILLUSION) > 0.6  # the game rolls this for every kind
        if kind != c.CARD:
            draw_item(run, tables, item, kind, _SHOP)
        else:
            draw_card(run, tables, item, _SHOP, is_enhanced)
            if has_illusion:
                item.card.edition = _roll_illusion_edition(run, tables)
    if is_joker(tables, item.key):
        roll_stickers(run, tables, item, _STICKER, _RENT)
        edition_tag = 0 if item.card.edition else spend_tag(run, tables, c.GIVES_EDITION)
        if edition_tag:
            item.card.edition = tables.entries[edition_tag].amount
        item.is_free = joker_tag != 0 or edition_tag != 0


@kit.rule
def _fill_slots(run: Run, tables: RunTables) -> None:
    """Fill the shop's empty card slots."""
    run.is_inexact |= run.perks[c.SHOP_SLOTS] > MAX_OFFERS  # only a custom start can redeem a voucher twice
    while run.offer_count < min(run.perks[c.SHOP_SLOTS], MAX_OFFERS):
        _fill(run, tables, run.offers[run.offer_count])
        run.offer_count += 1


@kit.rule
def _clear_slots(run: Run) -> None:
    """Return the shop's cards to their pools."""
    for place in range(run.offer_count):
        return_to_pool(run, run.offers[place].key)
    run.offer_count = 0


@kit.rule
def _roll_pack(run: Run, tables: RunTables) -> int:
    """Return the key of a pack for the shop. A run's first is always a Buffoon Pack."""
    if not run.has_seen_packs:
        run.has_seen_packs = True
        return tables.first_pack
    roll = uniform(run, tables, _PACK) * _TOTAL_PACK_WEIGHT
    key = 0
    for place in range(tables.pool_sizes[c.BOOSTER]):
        key = tables.pools[c.BOOSTER, place]
        if roll <= tables.entries[key].weight:
            break
        roll -= tables.entries[key].weight
    return key


@kit.rule
def _offer_voucher(run: Run, tables: RunTables, key: int) -> None:
    """Add a voucher to the shop, unless `key` is 0."""
    run.is_inexact |= run.voucher_count == MAX_VOUCHERS
    if key and run.voucher_count < MAX_VOUCHERS:
        create_item(run, tables, run.vouchers[run.voucher_count], key)
        run.voucher_count += 1


@kit.rule
def open_shop(run: Run, tables: RunTables) -> None:
    """Stock the shop, spending the tags that apply to it."""
    run.phase = c.SHOP
    run.has_d6 = spend_tag(run, tables, c.FREES_REROLLS) > 0
    run.pack_count = 2
    update_reroll_cost(run)
    _fill_slots(run, tables)
    _offer_voucher(run, tables, run.voucher)
    while spend_tag(run, tables, c.GIVES_VOUCHER):
        _offer_voucher(run, tables, pick_key(run, tables, c.VOUCHER, _TAGS_VOUCHER))
    is_free = spend_tag(run, tables, c.COUPON) > 0
    for place in range(run.pack_count):
        create_item(run, tables, run.packs[place], _roll_pack(run, tables))
        run.packs[place].is_free = is_free
    for place in range(run.offer_count):
        run.offers[place].is_free |= is_free


@kit.rule
def reroll(run: Run, tables: RunTables) -> None:
    """Pay for a reroll, and replace the shop's cards."""
    run.money -= run.reroll_cost
    if run.free_rerolls:
        run.free_rerolls -= 1
    else:
        run.paid_rerolls += 1
    update_reroll_cost(run)
    _clear_slots(run)
    _fill_slots(run, tables)
    trigger_jokers(run, tables, c.REROLLED)


@kit.rule
def leave_shop(run: Run, tables: RunTables) -> None:
    """Trigger the jokers, and empty the shop."""
    trigger_jokers(run, tables, c.SHOP_LEFT)
    _clear_slots(run)
    run.voucher_count = run.pack_count = 0


@kit.rule
def redeem(run: Run, tables: RunTables, key: int) -> None:
    """Apply a voucher. Call `update_jokers` afterwards."""
    entry = tables.entries[key]
    if not run.marks[key] and run.redeemed_count < VOUCHERS:
        run.redeemed[run.redeemed_count] = key
        run.marks[key] = 1
        run.redeemed_count += 1
    for perk in range(c.PERKS):
        if entry.sets_perks and entry.perks[perk]:
            run.lasting_perks[perk] = max(run.lasting_perks[perk], entry.perks[perk])
        else:
            run.lasting_perks[perk] += entry.perks[perk]
    run.ante += entry.amount
    run.reroll_cost = max(run.reroll_cost + entry.perks[c.REROLL_PRICE], 0)
    if entry.perks[c.SHOP_SLOTS] and run.phase == c.SHOP:
        run.perks[c.SHOP_SLOTS] = run.lasting_perks[c.SHOP_SLOTS]
        _fill_slots(run, tables)
