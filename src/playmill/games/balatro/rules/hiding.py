"""Redrawing all that a player cannot see."""

from playmill import kit
from playmill.games.balatro import terms as t
from playmill.games.balatro.rules.antes import draw_seed
from playmill.games.balatro.rules.cards import refresh_debuff, shows_face
from playmill.games.balatro.rules.items import order_by_serial
from playmill.games.balatro.rules.roster import settle
from playmill.games.balatro.state import ANTES_KEPT, Book, Run


@kit.rule
def shows_orbital(run: Run, book: Book, stage: int) -> bool:
    return book.entries[run.skip_tags[stage]].rule == t.LEVELS_UP


@kit.rule
def _could_be_down(run: Run, number: int, down: int) -> bool:
    """The Mark hides face cards alone."""
    return run.curse != t.MARK or shows_face(run, run.deck[number]) == shows_face(run, run.deck[down])


@kit.rule
def _resample_cards(run: Run) -> None:
    """Unseen cards are first put in order, so that nothing of the old arrangement decides the new one."""
    count, down, forced = run.pile_size, 0, 0
    for place in range(run.held):
        card = run.deck[run.hand[place]]
        if card.is_down:
            run.pile[count], count, down = run.hand[place], count + 1, down | 1 << place
            forced |= card.is_forced << place
    run.order[: run.deck_size] = 0
    for place in range(count):
        run.order[run.pile[place]] = 1
    count = 0
    for number in range(run.deck_size):
        if run.order[number]:
            run.pile[count], count = number, count + 1
    kit.shuffle(run.rng, run.pile, count)
    for place in range(run.held):
        if down >> place & 1:
            found = count - 1
            while found and not _could_be_down(run, run.pile[found], run.hand[place]):
                found -= 1
            run.hand[place], card = run.pile[found], run.deck[run.pile[found]]
            card.is_down, card.is_forced, count = True, forced >> place & 1 == 1, kit.remove(run.pile, found, count)
            refresh_debuff(run, card)
    if run.curse == t.MARK:  # the top of the pile has just lost its face cards
        kit.shuffle(run.rng, run.pile, count)


@kit.rule
def _resample_jokers(run: Run, book: Book) -> None:
    """A hidden joker's sell button still shows whether it is eternal."""
    for place in range(run.joker_count):
        alike = 0
        for other in range(place, run.joker_count):
            alike |= (run.jokers[other].is_eternal == run.jokers[place].is_eternal) << other
        count = order_by_serial(run, run.jokers, run.joker_count, alike)
        kit.swap(run.jokers, place, run.order[kit.below(run.rng, count)])
    settle(run, book)


@kit.rule
def resample_hidden(run: Run, book: Book) -> None:
    draw_seed(run)
    _resample_cards(run)
    if run.curse == t.ACORN:
        _resample_jokers(run, book)
    for kept in range(ANTES_KEPT):
        for stage in range(3):
            hand = t.STRAIGHT_FLUSH + kit.below(run.rng, t.HAND_TYPES - t.STRAIGHT_FLUSH)
            if kept != run.ante % ANTES_KEPT or stage == t.BOSS or not shows_orbital(run, book, stage):
                run.orbitals[kept, stage] = hand
