"""What follows from the jokers that a run owns: its perks and slots, which joker copies which, and a disabled boss."""

from playmill import kit
from playmill.games.balatro import constants as c
from playmill.games.balatro.rules.cards import refresh_debuff
from playmill.games.balatro.rules.items import return_to_pool
from playmill.games.balatro.rules.piles import draw
from playmill.games.balatro.state import Run
from playmill.games.balatro.tables import RunTables


@kit.rule
def update_reroll_cost(run: Run) -> None:
    """Update the cost of the next reroll."""
    base = 0 if run.has_d6 else max(run.perks[c.REROLL_PRICE], 0)
    run.reroll_cost = 0 if run.free_rerolls else base + run.paid_rerolls


@kit.rule
def clear_heart_debuff(run: Run) -> None:
    """End Crimson Heart's debuff of a joker."""
    for place in range(run.joker_count):
        run.jokers[place].is_victim = False


@kit.rule
def disable_boss(run: Run, tables: RunTables) -> None:
    """Disable the boss, if one is being played, and undo its effects. Call `update_jokers` afterwards."""
    if run.stage != c.BOSS or run.is_boss_off:
        return
    run.goal /= max(tables.entries[run.blind].goal_factor / 2, 1.0)  # back to a usual boss's goal
    run.hands += run.taken_hands
    run.discards += run.taken_discards
    if run.curse == c.MANACLE:
        run.extra_hand_size += 1
    run.is_boss_off = True
    run.curse = c.NO_BOSS_EFFECT
    clear_heart_debuff(run)
    for place in range(run.held):
        card = run.deck[run.hand[place]]
        card.is_down = card.is_forced = False


@kit.rule
def _follow_copies(run: Run, tables: RunTables, place: int) -> int:
    """Return the place of the joker that the one at `place` acts as, or -1 if it has no effect."""
    for _ in range(run.joker_count):  # a longer chain of copies is a cycle
        if place == run.joker_count or run.jokers[place].is_debuffed:
            break
        copies = tables.entries[run.jokers[place].key].copies
        if not copies:
            return place
        place = place + 1 if copies == c.COPIES_NEXT else 0
    return -1


@kit.rule
def _list_listeners(run: Run, tables: RunTables) -> None:
    """Update `run.acts_as` and `run.listeners`."""
    run.listeners[:] = 0
    for place in range(run.joker_count):
        source = run.acts_as[place] = _follow_copies(run, tables, place)
        events = tables.entries[run.jokers[place if source < 0 else source].key].events
        while events:
            run.listeners[kit.lowest_bit(events)] |= 1 << place
            events &= events - 1


@kit.rule
def _count_perks(run: Run, tables: RunTables) -> None:
    """Update the jokers' debuffs, and then `run.perks` and `run.joker_slots`."""
    for perk in range(c.PERKS):
        run.perks[perk] = run.lasting_perks[perk]
    run.joker_slots = run.perks[c.JOKER_SLOTS]
    for place in range(run.joker_count):
        joker = run.jokers[place]
        entry = tables.entries[joker.key]
        joker.is_arriving = False
        joker.is_debuffed = joker.is_victim or (joker.is_perishable and joker.rounds_left == 0)
        run.joker_slots += joker.card.edition == c.NEGATIVE
        if entry.has_perks and not joker.is_debuffed:
            times = int(joker.counter) if entry.perks_follow_counter else 1
            for perk in range(c.PERKS):
                run.perks[perk] += times * entry.perks[perk]


@kit.rule
def update_jokers(run: Run, tables: RunTables) -> None:
    """Remove doomed jokers, and update all that depends on the rest. Call this after any change to jokers or perks."""
    for place in range(run.joker_count - 1, -1, -1):
        if run.jokers[place].is_doomed:
            key = run.jokers[place].key
            run.joker_count = kit.remove(run.jokers, place, run.joker_count)
            return_to_pool(run, key)
    old_discards = run.perks[c.DISCARDS]
    old_free_rerolls = run.perks[c.FREE_REROLLS]
    old_hand_size = run.hand_size
    _count_perks(run, tables)
    if run.phase == c.PLAY and run.perks[c.NO_BOSS]:
        disable_boss(run, tables)
        _count_perks(run, tables)
    _list_listeners(run, tables)

    # Changed perks take effect at once, in a round or a shop.
    run.discards = max(run.discards + run.perks[c.DISCARDS] - old_discards, 0)
    if run.perks[c.FREE_REROLLS] != old_free_rerolls:
        run.free_rerolls = max(run.free_rerolls + run.perks[c.FREE_REROLLS] - old_free_rerolls, 0)
        update_reroll_cost(run)
    run.hand_size = max(run.perks[c.HAND_SIZE] + run.extra_hand_size, 0)
    for place in range(run.held):
        refresh_debuff(run, run.deck[run.hand[place]])
    if run.phase == c.PLAY:
        draw(run, tables, run.hand_size - old_hand_size, False)
