"""Stocking the shop, and its vouchers."""

from playmill import kit
from playmill.games.balatro import terms as t
from playmill.games.balatro.rules.cards import set_face
from playmill.games.balatro.rules.firing import fire
from playmill.games.balatro.rules.items import ANY_RARITY, draw_item, generate, is_joker, pick_key, release
from playmill.games.balatro.rules.roster import price_reroll
from playmill.games.balatro.rules.streams import pick, sources, streams, uniform
from playmill.games.balatro.rules.tags import spend_tag
from playmill.games.balatro.state import MAX_OFFERS, MAX_VOUCHERS, VOUCHERS, Book, Item, Run

_KIND, _ILLUSION, _PACK, _TAGS_VOUCHER = streams("cdt@", "illusion", "shop_pack@", "Voucher_fromtag")
_LIFE, _RENT, _ENHANCEMENT, _FACE = streams("etperpoll@", "ssjr@", "Enhanced#@", "front#@")
_SHOP, _UNCOMMON_TAG, _RARE_TAG = sources("sho", "uta", "rta")
_JOKER_WEIGHT = 200  # all are in tenths
_OTHER_KINDS = (t.TAROT, t.PLANET, t.CARD, t.SPECTRAL)  # in the order of their weights among the perks


@kit.rule
def roll_stickers(run: Run, book: Book, joker: Item, life_stream: int, rent_stream: int) -> None:
    entry, roll, stickers = book.entries[joker.key], uniform(run, book, life_stream), run.perks[t.STICKERS]
    joker.is_eternal = stickers >= t.ETERNALS and roll > 0.7 and entry.may_be_eternal
    joker.is_perishable = stickers >= t.PERISHABLES and 0.4 < roll <= 0.7 and entry.may_perish
    joker.rounds_left = 5 * joker.is_perishable
    joker.is_rental = stickers >= t.RENTALS and uniform(run, book, rent_stream) > 0.7


@kit.rule
def draw_card(run: Run, book: Book, item: Item, source: int, is_enhanced: bool) -> None:
    generate(run, book, item, book.pools[t.CARD, 0])
    item.card.enhancement = 1 + pick(run, book, _ENHANCEMENT + source, 8) if is_enhanced else t.PLAIN
    set_face(item.card, pick(run, book, _FACE + source, 52))


@kit.rule
def _roll_kind(run: Run, book: Book) -> int:
    total = _JOKER_WEIGHT
    for place in range(4):
        total += run.perks[t.TAROT_WEIGHT + place]
    kind, roll = ANY_RARITY, uniform(run, book, _KIND) * total - _JOKER_WEIGHT
    for place in range(4):
        if roll > 0:
            kind, roll = _OTHER_KINDS[place], roll - run.perks[t.TAROT_WEIGHT + place]
    return kind


@kit.rule
def _fill(run: Run, book: Book, item: Item) -> None:
    tag = spend_tag(run, book, t.GIVES_JOKER)
    if tag:
        rarity = book.entries[tag].amount
        draw_item(run, book, item, rarity, _RARE_TAG if rarity == t.RARE else _UNCOMMON_TAG)
    else:
        kind, is_fancy = _roll_kind(run, book), run.perks[t.FANCY_CARDS] > 0
        is_enhanced = is_fancy and uniform(run, book, _ILLUSION) > 0.6
        if kind != t.CARD:
            draw_item(run, book, item, kind, _SHOP)
        else:
            draw_card(run, book, item, _SHOP, is_enhanced)
            if is_fancy and uniform(run, book, _ILLUSION) > 0.8:
                roll = uniform(run, book, _ILLUSION)
                item.card.edition = t.POLYCHROME if roll > 0.85 else t.HOLO if roll > 0.5 else t.FOIL
    if is_joker(book, item.key):
        roll_stickers(run, book, item, _LIFE, _RENT)
        edition_tag = 0 if item.card.edition else spend_tag(run, book, t.GIVES_EDITION)
        item.card.edition += book.entries[edition_tag].amount
        item.is_free = tag + edition_tag > 0


@kit.rule
def _fill_slots(run: Run, book: Book) -> None:
    run.is_inexact |= run.perks[t.SHOP_SLOTS] > MAX_OFFERS  # only a rich start can redeem a voucher twice
    while run.offer_count < min(run.perks[t.SHOP_SLOTS], MAX_OFFERS):
        _fill(run, book, run.offers[run.offer_count])
        run.offer_count += 1


@kit.rule
def _clear_slots(run: Run) -> None:
    for place in range(run.offer_count):
        release(run, run.offers[place].key)
    run.offer_count = 0


@kit.rule
def _roll_pack(run: Run, book: Book) -> int:
    if not run.has_seen_packs:
        run.has_seen_packs = True
        return book.first_pack
    roll, place = uniform(run, book, _PACK) * 22.42, 0
    while place + 1 < book.pool_sizes[t.BOOSTER] and roll > book.entries[book.pools[t.BOOSTER, place]].weight:
        roll, place = roll - book.entries[book.pools[t.BOOSTER, place]].weight, place + 1
    return int(book.pools[t.BOOSTER, place])


@kit.rule
def _offer_voucher(run: Run, book: Book, key: int) -> None:
    run.is_inexact |= run.voucher_count == MAX_VOUCHERS
    if key and run.voucher_count < MAX_VOUCHERS:
        generate(run, book, run.vouchers[run.voucher_count], key)
        run.voucher_count += 1


@kit.rule
def open_shop(run: Run, book: Book) -> None:
    run.phase, run.has_d6, run.pack_count = t.SHOP, spend_tag(run, book, t.FREES_REROLLS) > 0, 2
    price_reroll(run)
    _fill_slots(run, book)
    _offer_voucher(run, book, run.voucher)
    while spend_tag(run, book, t.GIVES_VOUCHER):
        _offer_voucher(run, book, pick_key(run, book, t.VOUCHER, _TAGS_VOUCHER))
    is_free = spend_tag(run, book, t.COUPON) > 0
    for place in range(run.pack_count):
        generate(run, book, run.packs[place], _roll_pack(run, book))
        run.packs[place].is_free = is_free
    for place in range(run.offer_count):
        run.offers[place].is_free |= is_free


@kit.rule
def reroll(run: Run, book: Book) -> None:
    run.money -= run.reroll_cost
    run.paid_rerolls, run.free_rerolls = run.paid_rerolls + (run.free_rerolls == 0), max(run.free_rerolls - 1, 0)
    price_reroll(run)
    _clear_slots(run)
    _fill_slots(run, book)
    fire(run, book, t.REROLLED)


@kit.rule
def leave_shop(run: Run, book: Book) -> None:
    fire(run, book, t.SHOP_LEFT)
    _clear_slots(run)
    run.voucher_count = run.pack_count = 0


@kit.rule
def redeem(run: Run, book: Book, key: int) -> None:
    """The jokers must be settled afterwards."""
    entry = book.entries[key]
    if not run.marks[key] and run.redeemed_count < VOUCHERS:
        run.redeemed[run.redeemed_count], run.marks[key] = key, 1
        run.redeemed_count += 1
    for perk in range(t.PERKS):
        before = run.lasting_perks[perk]
        after = max(before, entry.perks[perk]) if entry.sets_perks and entry.perks[perk] else before + entry.perks[perk]
        run.lasting_perks[perk] = after
    run.ante += entry.amount
    run.reroll_cost = max(run.reroll_cost + entry.perks[t.REROLL_PRICE], 0)
    if entry.perks[t.SHOP_SLOTS] and run.phase == t.SHOP:
        run.perks[t.SHOP_SLOTS] = run.lasting_perks[t.SHOP_SLOTS]
        _fill_slots(run, book)
