"""Creating items from their pools, adding them to a run, and pricing them."""

from playmill import kit
from playmill.games.balatro import constants as c
from playmill.games.balatro.rules.cards import count_enhanced
from playmill.games.balatro.rules.poker import pick_hand_type
from playmill.games.balatro.rules.streams import ATTEMPT, MAX_ATTEMPTS, pick, source_id, stream_id, uniform
from playmill.games.balatro.state import MAX_CONSUMABLES, MAX_JOKERS, Item, Run
from playmill.games.balatro.tables import RunTables

TO_DO = stream_id("to_do")
_RARITY = stream_id("rarity@#")
_EDITION = stream_id("edi#@")
# The random stream of each pool, indexed by kind.
_POOL_STREAMS = tuple(
    map(stream_id, ("Joker1#@", "Joker2#@", "Joker3#@", "Joker4", "Tarot#@", "Planet#@", "Spectral#@"))
)
ANY_RARITY = -1  # as a kind: a joker whose rarity is yet to be rolled
FROM_PURPLE_SEAL = source_id("8ba")
_EDITION_COSTS = (0, 2, 3, 5, 5)  # by edition


@kit.rule
def is_joker(tables: RunTables, key: int) -> bool:
    return tables.entries[key].kind <= c.LEGENDARY


@kit.rule
def may_appear(run: Run, key: int) -> bool:
    """Return whether an item may appear: it is neither owned nor on offer, or Showman allows duplicates."""
    return run.marks[key] == 0 or run.perks[c.DUPLICATES] > 0


@kit.rule
def _is_available(run: Run, tables: RunTables, key: int) -> bool:
    """Return whether an item's pool may give it now."""
    entry = tables.entries[key]
    if entry.kind == c.TAG:
        return entry.min_ante <= max(run.ante, 1)
    if entry.kind == c.VOUCHER:
        for place in range(run.voucher_count):
            if run.vouchers[place].key == key:
                return False
        return run.marks[key] == 0 and (entry.requires == 0 or run.marks[entry.requires] > 0)
    if entry.gate == c.NEVER or not may_appear(run, key):
        return False
    if entry.gate == c.HAND_PLAYED:
        return run.plays[entry.amount] > 0
    if entry.gate >= c.NO_EXTINCTION:
        return run.has_seen_extinction == (entry.gate == c.EXTINCTION)
    return entry.gate == c.UNGATED or count_enhanced(run, entry.gate) > 0


@kit.rule
def _is_exhausted(run: Run, tables: RunTables, kind: int) -> bool:
    """Return whether no item of a pool is available."""
    for place in range(tables.pool_sizes[kind]):
        if _is_available(run, tables, tables.pools[kind, place]):
            return False
    return True


@kit.rule
def pick_key(run: Run, tables: RunTables, kind: int, stream: int) -> int:
    """Return the key of a random available item of a kind, or the pool's fallback if there is none.

    Like the game, it picks from the whole pool, and tries again on a new stream if that item is unavailable.
    """
    for attempt in range(MAX_ATTEMPTS):
        key: int = tables.pools[kind, pick(run, tables, stream + attempt * ATTEMPT, tables.pool_sizes[kind])]
        if _is_available(run, tables, key):
            return key
        if attempt == 0 and _is_exhausted(run, tables, kind):
            break
    return int(tables.fallbacks[kind])


@kit.rule
def create_item(run: Run, tables: RunTables, item: Item, key: int) -> None:
    """Make `item` a new one with this key, and take a joker or consumable out of its pool."""
    entry = tables.entries[key]
    kit.copy(item, tables.blank[0])
    run.serial += 1
    item.key = key
    item.card.serial = run.serial
    item.counter = entry.counter
    item.countdown = entry.countdown
    if entry.kind <= c.SPECTRAL:
        run.marks[key] = 1
    if entry.names_hand:
        item.counter = pick_hand_type(run, tables, TO_DO, -1)


@kit.rule
def create_copy(run: Run, tables: RunTables, item: Item, original: Item) -> None:
    """Make `item` a copy of `original`, with a new serial."""
    create_item(run, tables, item, original.key)
    kit.copy(item, original)
    item.card.serial = run.serial
    item.is_victim = False
    item.is_doomed = False
    if tables.entries[item.key].copy_restarts:
        item.counter = 0


@kit.rule
def roll_edition(roll: float, rate: int, may_be_negative: bool) -> int:
    """Return the edition, or 0, for a uniform `roll`. `rate` multiplies the chance of all but Negative."""
    if may_be_negative and roll > 1 - 0.003:
        return c.NEGATIVE
    if roll > 1 - 0.006 * rate:
        return c.POLYCHROME
    if roll > 1 - 0.02 * rate:
        return c.HOLO
    return c.FOIL if roll > 1 - 0.04 * rate else 0


@kit.rule
def roll_seal(roll: float) -> int:
    """Return the seal for a uniform `roll`."""
    if roll > 0.75:
        return c.RED_SEAL
    if roll > 0.5:
        return c.BLUE_SEAL
    return c.GOLD_SEAL if roll > 0.25 else c.PURPLE_SEAL


@kit.rule
def _roll_rarity(roll: float) -> int:
    if roll > 0.95:
        return c.RARE
    return c.UNCOMMON if roll > 0.7 else c.COMMON


@kit.rule
def draw_item(run: Run, tables: RunTables, item: Item, kind: int, source: int) -> None:
    """Make `item` a random joker or consumable of a kind. A joker also rolls its edition."""
    if kind == ANY_RARITY:
        kind = _roll_rarity(uniform(run, tables, _RARITY + source))
    stream = _POOL_STREAMS[kind]
    if kind != c.LEGENDARY:  # Legendary jokers come from one stream, whatever their source
        stream += source
    create_item(run, tables, item, pick_key(run, tables, kind, stream))
    if kind <= c.LEGENDARY:
        item.card.edition = roll_edition(uniform(run, tables, _EDITION + source), run.perks[c.EDITION_RATE], True)


@kit.rule
def return_to_pool(run: Run, key: int) -> None:
    """Let a pool offer an item again after it has left the game, unless the player owns another."""
    for place in range(run.joker_count):
        if run.jokers[place].key == key:
            return
    for place in range(run.consumable_count):
        if run.consumables[place].key == key:
            return
    run.marks[key] = 0


@kit.rule
def consumable_slots(run: Run) -> int:
    """Return the number of consumable slots, with those of Negative consumables."""
    slots = run.perks[c.CONSUMABLE_SLOTS]
    for place in range(run.consumable_count):
        slots += run.consumables[place].card.edition == c.NEGATIVE
    return slots


@kit.rule
def has_consumable_room(run: Run) -> bool:
    return run.consumable_count < consumable_slots(run)


@kit.rule
def has_joker_room(run: Run) -> bool:
    return run.joker_count < run.joker_slots


@kit.rule
def add_item(run: Run, tables: RunTables, item: Item) -> None:
    """Add a joker or consumable at the right of its list, even without a free slot. If the list is full, it is lost."""
    if is_joker(tables, item.key) and run.joker_count < MAX_JOKERS:
        item.is_arriving = True
        item.is_free = False
        kit.copy(run.jokers[run.joker_count], item)
        run.joker_count += 1
    elif not is_joker(tables, item.key) and run.consumable_count < MAX_CONSUMABLES:
        item.is_free = False
        kit.copy(run.consumables[run.consumable_count], item)
        run.consumable_count += 1
    else:
        run.is_inexact = True
        return_to_pool(run, item.key)


@kit.rule
def add_random_item(run: Run, tables: RunTables, kind: int, source: int) -> None:
    """Add a random joker or consumable of a kind."""
    draw_item(run, tables, run.spare, kind, source)
    add_item(run, tables, run.spare)


@kit.rule
def add_item_by_key(run: Run, tables: RunTables, key: int, edition: int) -> None:
    """Add a new joker or consumable with this key and edition."""
    create_item(run, tables, run.spare, key)
    run.spare.card.edition = edition
    add_item(run, tables, run.spare)


@kit.rule
def add_joker_copy(run: Run, tables: RunTables, original: Item) -> None:
    """Add a copy of a joker. The copy of a Negative one has no edition."""
    create_copy(run, tables, run.spare, original)
    if run.spare.card.edition == c.NEGATIVE:
        run.spare.card.edition = 0
    add_item(run, tables, run.spare)


@kit.rule
def order_by_serial(run: Run, items: kit.Array[Item], count: int, eligible: int) -> int:
    """Write the places in the bitmask `eligible` into `run.order`, oldest item first, and return their number."""
    found = 0
    for place in range(count):
        if eligible >> place & 1:
            at = found
            while at and items[run.order[at - 1]].card.serial > items[place].card.serial:
                run.order[at] = run.order[at - 1]
                at -= 1
            run.order[at] = place
            found += 1
    return found


@kit.rule
def pick_joker(run: Run, tables: RunTables, stream: int, eligible: int) -> int:
    """Return the place of a random joker in the bitmask `eligible`, or -1 if there is none."""
    count = order_by_serial(run, run.jokers, run.joker_count, eligible)
    return run.order[pick(run, tables, stream, count)] if count else -1


@kit.rule
def _list_price(run: Run, tables: RunTables, item: Item) -> int:
    """Return an item's price after discounts, leaving aside tags that make it free."""
    entry = tables.entries[item.key]
    if item.is_rental:
        return 1
    if run.perks[c.FREE_PLANETS] and (entry.amount if entry.kind == c.BOOSTER else entry.kind) == c.PLANET:
        return 0
    cost = entry.cost + _EDITION_COSTS[item.card.edition]
    return max(1, (2 * cost + 1) * (100 - run.perks[c.DISCOUNT]) // 200)  # (cost + 0.5) × the share, rounded down


@kit.rule
def price(run: Run, tables: RunTables, item: Item) -> int:
    return 0 if item.is_free else _list_price(run, tables, item)


@kit.rule
def sell_value(run: Run, tables: RunTables, item: Item) -> int:
    return max(1, _list_price(run, tables, item) // 2) + item.extra_value


@kit.rule
def jokers_value(run: Run, tables: RunTables) -> int:
    """Return the total sell value of the jokers."""
    total = 0
    for place in range(run.joker_count):
        total += sell_value(run, tables, run.jokers[place])
    return total
