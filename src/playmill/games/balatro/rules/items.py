"""Making jokers and consumables from their pools, and what they cost."""

from playmill import kit
from playmill.games.balatro import terms as t
from playmill.games.balatro.rules.cards import count_enhanced
from playmill.games.balatro.rules.poker import pick_hand_type
from playmill.games.balatro.rules.streams import ATTEMPT, MAX_ATTEMPTS, pick, sources, streams, uniform
from playmill.games.balatro.state import MAX_CONSUMABLES, MAX_JOKERS, Book, Item, Run

TO_DO, _RARITY, _EDITION = streams("to_do", "rarity@#", "edi#@")
_POOL_STREAMS = tuple(streams("Joker1#@", "Joker2#@", "Joker3#@", "Joker4", "Tarot#@", "Planet#@", "Spectral#@"))
ANY_RARITY = -1
(FROM_PURPLE_SEAL,) = sources("8ba")
_EDITION_COSTS = (0, 2, 3, 5, 5)


@kit.rule
def is_joker(book: Book, key: int) -> bool:
    return book.entries[key].kind <= t.LEGENDARY


@kit.rule
def is_unmarked(run: Run, key: int) -> bool:
    return run.marks[key] == 0 or run.perks[t.DUPLICATES] > 0


@kit.rule
def _is_available(run: Run, book: Book, key: int) -> bool:
    entry = book.entries[key]
    if entry.kind == t.TAG:
        return entry.least_ante <= max(run.ante, 1)
    if entry.kind == t.VOUCHER:
        for place in range(run.voucher_count):
            if run.vouchers[place].key == key:
                return False
        return run.marks[key] == 0 and (entry.requires == 0 or run.marks[entry.requires] > 0)
    if entry.gate == t.NEVER or not is_unmarked(run, key):
        return False
    if entry.gate == t.HAND_PLAYED:
        return run.plays[entry.amount] > 0
    if entry.gate >= t.NO_EXTINCTION:
        return run.has_seen_extinction == (entry.gate == t.EXTINCTION)
    return entry.gate == t.UNGATED or count_enhanced(run, entry.gate) > 0


@kit.rule
def pick_key(run: Run, book: Book, kind: int, stream: int) -> int:
    size = book.pool_sizes[kind]
    for attempt in range(MAX_ATTEMPTS):
        key: int = book.pools[kind, pick(run, book, stream + attempt * ATTEMPT, size)]
        if _is_available(run, book, key):
            return key
        place = 0
        while attempt == 0 and place < size and not _is_available(run, book, book.pools[kind, place]):
            place += 1
        if place == size:
            break
    return int(book.fallbacks[kind])


@kit.rule
def generate(run: Run, book: Book, item: Item, key: int) -> None:
    entry = book.entries[key]
    kit.copy(item, book.blank[0])
    run.serial += 1
    item.key, item.card.serial, item.counter, item.countdown = key, run.serial, entry.counter, entry.countdown
    if entry.kind <= t.SPECTRAL:
        run.marks[key] = 1
    if entry.names_hand:
        item.counter = pick_hand_type(run, book, TO_DO, -1)


@kit.rule
def generate_copy(run: Run, book: Book, item: Item, original: Item) -> None:
    generate(run, book, item, original.key)
    kit.copy(item, original)
    item.card.serial, item.is_victim, item.is_doomed = run.serial, False, False
    if book.entries[item.key].copy_restarts:
        item.counter = 0


@kit.rule
def roll_edition(roll: float, scale: int, may_be_negative: bool) -> int:
    if may_be_negative and roll > 1 - 0.003:
        return t.NEGATIVE
    if roll > 1 - 0.006 * scale:
        return t.POLYCHROME
    return t.HOLO if roll > 1 - 0.02 * scale else t.FOIL if roll > 1 - 0.04 * scale else 0


@kit.rule
def roll_seal(roll: float) -> int:
    return t.RED_SEAL if roll > 0.75 else t.BLUE_SEAL if roll > 0.5 else t.GOLD_SEAL if roll > 0.25 else t.PURPLE_SEAL


@kit.rule
def draw_item(run: Run, book: Book, item: Item, kind: int, source: int) -> None:
    """A joker or consumable from its pool."""
    if kind == ANY_RARITY:
        roll = uniform(run, book, _RARITY + source)
        kind = t.RARE if roll > 0.95 else t.UNCOMMON if roll > 0.7 else t.COMMON
    generate(run, book, item, pick_key(run, book, kind, _POOL_STREAMS[kind] + source * (kind != t.LEGENDARY)))
    if kind <= t.LEGENDARY:
        item.card.edition = roll_edition(uniform(run, book, _EDITION + source), run.perks[t.EDITION_RATE], True)


@kit.rule
def release(run: Run, key: int) -> None:
    """An item has left the game, so its pool offers it again unless the player has another."""
    for place in range(run.joker_count):
        if run.jokers[place].key == key:
            return
    for place in range(run.consumable_count):
        if run.consumables[place].key == key:
            return
    run.marks[key] = 0


@kit.rule
def consumable_slots(run: Run) -> int:
    slots = run.perks[t.CONSUMABLE_SLOTS]
    for place in range(run.consumable_count):
        slots += run.consumables[place].card.edition == t.NEGATIVE
    return slots


@kit.rule
def has_room(run: Run) -> bool:
    """For a consumable."""
    return run.consumable_count < consumable_slots(run)


@kit.rule
def has_joker_room(run: Run) -> bool:
    return run.joker_count < run.joker_slots


@kit.rule
def gain(run: Run, book: Book, item: Item) -> None:
    """A joker or consumable goes to the right end, whatever the slots. Past the capacity it is lost."""
    if is_joker(book, item.key) and run.joker_count < MAX_JOKERS:
        item.is_arriving, item.is_free = True, False
        kit.copy(run.jokers[run.joker_count], item)
        run.joker_count += 1
    elif not is_joker(book, item.key) and run.consumable_count < MAX_CONSUMABLES:
        item.is_free = False
        kit.copy(run.consumables[run.consumable_count], item)
        run.consumable_count += 1
    else:
        run.is_inexact = True
        release(run, item.key)


@kit.rule
def gain_random(run: Run, book: Book, kind: int, source: int) -> None:
    draw_item(run, book, run.spare, kind, source)
    gain(run, book, run.spare)


@kit.rule
def gain_named(run: Run, book: Book, key: int, edition: int) -> None:
    generate(run, book, run.spare, key)
    run.spare.card.edition = edition
    gain(run, book, run.spare)


@kit.rule
def gain_joker_copy(run: Run, book: Book, original: Item) -> None:
    generate_copy(run, book, run.spare, original)
    run.spare.card.edition %= t.NEGATIVE
    gain(run, book, run.spare)


@kit.rule
def order_by_serial(run: Run, items: kit.Array[Item], count: int, eligible: int) -> int:
    """Put the places of the items whose bits are set in the scratch `order`, and return their number."""
    found = 0
    for place in range(count):
        if eligible >> place & 1:
            at = found
            while at and items[run.order[at - 1]].card.serial > items[place].card.serial:
                run.order[at], at = run.order[at - 1], at - 1
            run.order[at], found = place, found + 1
    return found


@kit.rule
def pick_joker(run: Run, book: Book, stream: int, eligible: int) -> int:
    """The place of one of those whose bits are set, or -1."""
    count = order_by_serial(run, run.jokers, run.joker_count, eligible)
    return run.order[pick(run, book, stream, count)] if count else -1


@kit.rule
def _list_price(run: Run, book: Book, item: Item) -> int:
    entry = book.entries[item.key]
    if item.is_rental:
        return 1
    if run.perks[t.FREE_PLANETS] and (entry.amount if entry.kind == t.BOOSTER else entry.kind) == t.PLANET:
        return 0
    return max(1, (2 * (entry.cost + _EDITION_COSTS[item.card.edition]) + 1) * (100 - run.perks[t.DISCOUNT]) // 200)


@kit.rule
def price(run: Run, book: Book, item: Item) -> int:
    return 0 if item.is_free else _list_price(run, book, item)


@kit.rule
def sell_value(run: Run, book: Book, item: Item) -> int:
    return max(1, _list_price(run, book, item) // 2) + item.extra_value


@kit.rule
def jokers_value(run: Run, book: Book) -> int:
    total = 0
    for place in range(run.joker_count):
        total += sell_value(run, book, run.jokers[place])
    return total
