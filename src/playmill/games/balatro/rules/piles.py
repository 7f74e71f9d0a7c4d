"""Moving playing cards: into and out of the deck, the draw pile and the hand."""

from playmill import kit
from playmill.games.balatro import terms as t
from playmill.games.balatro.rules.cards import refresh_debuff, shows_face, sort_key
from playmill.games.balatro.rules.effects import announce
from playmill.games.balatro.rules.streams import chance, pick, shuffle, streams
from playmill.games.balatro.state import MAX_CARDS, MAX_HELD, Book, Card, Chosen, Run

(_WHEEL,) = streams("wheel")


@kit.rule
def shuffle_pile(run: Run, book: Book, stream: int) -> None:
    """Of all the cards."""
    shuffle(run, book, stream, run.deck_size)
    for place in range(run.deck_size):
        run.pile[place] = run.order[place]
    run.pile_size = run.deck_size


@kit.rule
def sort_hand(run: Run) -> None:
    for place in range(run.held):
        key, at = sort_key(run.deck[run.hand[place]]) * MAX_CARDS + run.hand[place], place
        while at and run.order[at - 1] > key:
            run.order[at], at = run.order[at - 1], at - 1
        run.order[at] = key
    for place in range(run.held):
        run.hand[place] = run.order[place] % MAX_CARDS


@kit.rule
def draw(run: Run, book: Book, count: int, is_after_play: bool) -> None:
    count = min(count, run.pile_size)
    if count > MAX_HELD - run.held:
        count, run.is_inexact = MAX_HELD - run.held, True
    for _ in range(count):
        run.hand[run.held] = run.pile[run.pile_size - 1]
        card = run.deck[run.hand[run.held]]
        run.held, run.pile_size, card.is_forced = run.held + 1, run.pile_size - 1, False
        card.is_down = (
            (run.curse == t.HOUSE and run.hands_used + run.discards_used == 0)
            or (run.curse == t.FISH and is_after_play)
            or (run.curse == t.MARK and shows_face(run, card))
            or (run.curse == t.WHEEL and chance(run, book, _WHEEL, 7))
        )
        refresh_debuff(run, card)
    if count > 0:
        sort_hand(run)


@kit.rule
def choose(run: Run, chosen: Chosen, cards: int, is_taken: bool) -> None:
    """Those of the hand whose bits are set."""
    kept, chosen.count, chosen.changed = 0, 0, 0
    for place in range(run.held):
        if cards >> place & 1:
            chosen.cards[chosen.count] = run.hand[place]
            chosen.count += 1
        if not (is_taken and cards >> place & 1):
            run.hand[kept], kept = run.hand[place], kept + 1
    run.held = kept


@kit.rule
def nth_held(run: Run, nth: int, but: int) -> int:
    """The place in the hand of the n-th card by serial, of those whose bits are not set."""
    for place in range(run.held):
        older = 0
        for other in range(run.held):
            older += run.hand[other] < run.hand[place] and not but >> other & 1
        if older == nth and not but >> place & 1:
            return place
    return 0


@kit.rule
def pick_held(run: Run, book: Book, stream: int) -> Card:
    return run.deck[run.hand[nth_held(run, pick(run, book, stream, run.held), 0)]]


@kit.rule
def put_under(run: Run, number: int) -> None:
    for place in range(run.pile_size, 0, -1):
        run.pile[place] = run.pile[place - 1]
    run.pile[0] = number
    run.pile_size += 1


@kit.rule
def _renumber(numbers: kit.Array[int], count: int, first: int, step: int) -> int:
    """A card has joined or left the deck at `first`. Returns the new count."""
    kept = 0
    for place in range(count):
        if step > 0 or numbers[place] != first:
            numbers[kept], kept = numbers[place] + step * (numbers[place] >= first), kept + 1
    return kept


@kit.rule
def _renumber_all(run: Run, first: int, step: int) -> None:
    run.held = _renumber(run.hand, run.held, first, step)
    run.pile_size = _renumber(run.pile, run.pile_size, first, step)
    run.played.count = _renumber(run.played.cards, run.played.count, first, step)
    run.deck_size += step


@kit.rule
def new_card(run: Run, book: Book) -> Card:
    """A blank one in scratch space, to fill in and add."""
    kit.copy(run.spare, book.blank[0])
    run.serial += 1
    run.spare.card.serial = run.serial
    return run.spare.card


@kit.rule
def add_card(run: Run, book: Book, card: Card, to_hand: bool) -> None:
    """At the right end of the hand, or else under the draw pile. Past the deck's capacity it is lost."""
    run.is_inexact |= run.deck_size == MAX_CARDS or (to_hand and run.held == MAX_HELD)
    if run.deck_size == MAX_CARDS:
        return
    number = run.deck_size
    while number and run.deck[number - 1].serial > card.serial:
        kit.copy(run.deck[number], run.deck[number - 1])
        number -= 1
    _renumber_all(run, number, 1)
    refresh_debuff(run, card)
    kit.copy(run.deck[number], card)
    if to_hand and run.held < MAX_HELD:
        run.hand[run.held] = number
        run.held += 1
    else:
        put_under(run, number)
    announce(run, book, t.CARD_ADDED, card)


@kit.rule
def add_copy(run: Run, book: Book, original: Card) -> None:
    card = new_card(run, book)
    kit.copy(card, original)
    card.serial, card.first_suit, card.is_down, card.is_forced = run.serial, card.suit, False, False
    add_card(run, book, card, True)


@kit.rule
def destroy_doomed(run: Run, book: Book) -> None:
    for number in range(run.deck_size - 1, -1, -1):
        if run.deck[number].is_doomed:
            announce(run, book, t.CARD_DESTROYED, run.deck[number])
            kit.remove(run.deck, number, run.deck_size)
            _renumber_all(run, number, -1)
