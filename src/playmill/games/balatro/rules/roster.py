"""What follows from the jokers that are owned: slots, perks, copying, and a boss that is switched off."""

from playmill import kit
from playmill.games.balatro import terms as t
from playmill.games.balatro.rules.cards import refresh_debuff
from playmill.games.balatro.rules.items import release
from playmill.games.balatro.rules.piles import draw
from playmill.games.balatro.state import Book, Run
from playmill.kit import lowest_bit


@kit.rule
def price_reroll(run: Run) -> None:
    base = 0 if run.has_d6 else max(run.perks[t.REROLL_PRICE], 0)
    run.reroll_cost = 0 if run.free_rerolls else base + run.paid_rerolls


@kit.rule
def free_victim(run: Run) -> None:
    for place in range(run.joker_count):
        run.jokers[place].is_victim = False


@kit.rule
def switch_boss_off(run: Run, book: Book) -> None:
    """If one is being played. The jokers must be settled afterwards."""
    if run.stage != t.BOSS or run.is_boss_off:
        return
    run.goal /= max(book.entries[run.blind].weight / 2, 1.0)
    run.hands, run.discards = run.hands + run.taken_hands, run.discards + run.taken_discards
    run.extra_hand_size += run.curse == t.MANACLE
    run.is_boss_off, run.curse = True, t.NO_CURSE
    free_victim(run)
    for place in range(run.held):
        run.deck[run.hand[place]].is_down = run.deck[run.hand[place]].is_forced = False


@kit.rule
def _follow_copies(run: Run, book: Book, place: int) -> int:
    for _ in range(run.joker_count):  # any longer, and it is a loop
        if place == run.joker_count or run.jokers[place].is_debuffed:
            break
        copies = book.entries[run.jokers[place].key].copies
        if not copies:
            return place
        place = place + 1 if copies == t.COPIES_NEXT else 0
    return -1


@kit.rule
def _list_listeners(run: Run, book: Book) -> None:
    run.listeners[:] = 0
    for place in range(run.joker_count):
        source = run.acts_as[place] = _follow_copies(run, book, place)
        events = book.entries[run.jokers[place if source < 0 else source].key].events
        while events:
            run.listeners[lowest_bit(events)] |= 1 << place
            events &= events - 1


@kit.rule
def _count_perks(run: Run, book: Book) -> None:
    for perk in range(t.PERKS):
        run.perks[perk] = run.lasting_perks[perk]
    run.joker_slots = run.perks[t.JOKER_SLOTS]
    for place in range(run.joker_count):
        joker = run.jokers[place]
        entry = book.entries[joker.key]
        joker.is_arriving = False
        joker.is_debuffed = joker.is_victim or (joker.is_perishable and joker.rounds_left == 0)
        run.joker_slots += joker.card.edition == t.NEGATIVE
        times = 0 if joker.is_debuffed else int(joker.counter) if entry.perks_follow_counter else 1
        for perk in range(t.PERKS if entry.has_perks else 0):
            run.perks[perk] += times * entry.perks[perk]


@kit.rule
def settle(run: Run, book: Book) -> None:
    """After any change to the jokers or the perks."""
    for place in range(run.joker_count - 1, -1, -1):
        if run.jokers[place].is_doomed:
            key = run.jokers[place].key
            run.joker_count = kit.remove(run.jokers, place, run.joker_count)
            release(run, key)
    discards, free_rerolls, hand_size = run.perks[t.DISCARDS], run.perks[t.FREE_REROLLS], run.hand_size
    _count_perks(run, book)
    if run.phase == t.PLAY and run.perks[t.NO_BOSS]:
        switch_boss_off(run, book)
        _count_perks(run, book)
    _list_listeners(run, book)

    run.discards = max(run.discards + run.perks[t.DISCARDS] - discards, 0)
    if run.perks[t.FREE_REROLLS] != free_rerolls:
        run.free_rerolls = max(run.free_rerolls + run.perks[t.FREE_REROLLS] - free_rerolls, 0)
        price_reroll(run)
    run.hand_size = max(run.perks[t.HAND_SIZE] + run.extra_hand_size, 0)
    for place in range(run.held):
        refresh_debuff(run, run.deck[run.hand[place]])
    if run.phase == t.PLAY:
        draw(run, book, run.hand_size - hand_size, False)
