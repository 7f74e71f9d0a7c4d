"""Moving playing cards: into and out of the deck, the draw pile and the hand."""

from playmill import kit
from playmill.games.balatro import constants as c
from playmill.games.balatro.rules.cards import refresh_debuff, shows_face, sort_key
from playmill.games.balatro.rules.effects import trigger_simple_effects
from playmill.games.balatro.rules.streams import chance, pick, shuffle, stream_id
from playmill.games.balatro.state import MAX_CARDS, MAX_HELD, Card, Chosen, Run
from playmill.games.balatro.tables import RunTables

_WHEEL = stream_id("wheel")


@kit.rule
def shuffle_pile(run: Run, tables: RunTables, stream: int) -> None:
    """Shuffle the whole deck into the draw pile."""
    shuffle(run, tables, stream, run.deck_size)
    for place in range(run.deck_size):
        run.pile[place] = run.order[place]
    run.pile_size = run.deck_size


@kit.rule
def sort_hand(run: Run) -> None:
    """Sort the hand by rank. It is an insertion sort of each card's key, with its index in the lowest digits."""
    for place in range(run.held):
        key = sort_key(run.deck[run.hand[place]]) * MAX_CARDS + run.hand[place]
        at = place
        while at and run.order[at - 1] > key:
            run.order[at] = run.order[at - 1]
            at -= 1
        run.order[at] = key
    for place in range(run.held):
        run.hand[place] = run.order[place] % MAX_CARDS


@kit.rule
def draw(run: Run, tables: RunTables, count: int, is_after_play: bool) -> None:
    """Draw up to `count` cards, face down where the boss says so, and sort the hand."""
    count = min(count, run.pile_size)
    if count > MAX_HELD - run.held:
        count = MAX_HELD - run.held
        run.is_inexact = True
    for _ in range(count):
        run.hand[run.held] = run.pile[run.pile_size - 1]
        card = run.deck[run.hand[run.held]]
        run.held += 1
        run.pile_size -= 1
        card.is_forced = False
        card.is_down = (
            (run.curse == c.HOUSE and run.hands_used + run.discards_used == 0)
            or (run.curse == c.FISH and is_after_play)
            or (run.curse == c.MARK and shows_face(run, card))
            or (run.curse == c.WHEEL and chance(run, tables, _WHEEL, 7))
        )
        refresh_debuff(run, card)
    if count > 0:
        sort_hand(run)


@kit.rule
def choose(run: Run, chosen: Chosen, cards: int, is_taken: bool) -> None:
    """Put the held cards in the bitmask `cards` into `chosen`. If `is_taken`, they also leave the hand."""
    kept = 0
    chosen.count = 0
    chosen.changed = 0
    for place in range(run.held):
        if cards >> place & 1:
            chosen.cards[chosen.count] = run.hand[place]
            chosen.count += 1
        if not (is_taken and cards >> place & 1):
            run.hand[kept] = run.hand[place]
            kept += 1
    run.held = kept


@kit.rule
def reorder(run: Run, cards: int, order: int) -> None:
    """Rearrange the held cards in the bitmask `cards` among their own places, as dragging them does.

    `order` has an octal digit for each of those places, the leftmost in the lowest digit. The digit says which of the
    cards goes there, counted from the left. An `order` of 0 changes nothing.
    """
    if order:
        choose(run, run.chosen, cards, False)
        for place in range(run.held):
            if cards >> place & 1:
                run.hand[place] = run.chosen.cards[order & 7]
                order >>= 3


@kit.rule
def nth_held(run: Run, nth: int, excluded: int) -> int:
    """Return the place in the hand of the `nth` oldest card, ignoring the cards in the bitmask `excluded`."""
    for place in range(run.held):
        older = 0
        for other in range(run.held):
            older += run.hand[other] < run.hand[place] and not excluded >> other & 1
        if older == nth and not excluded >> place & 1:
            return place
    return 0


@kit.rule
def pick_held(run: Run, tables: RunTables, stream: int) -> Card:
    """Return a random held card."""
    return run.deck[run.hand[nth_held(run, pick(run, tables, stream, run.held), 0)]]


@kit.rule
def put_under_pile(run: Run, number: int) -> None:
    """Put the deck's card `number` at the bottom of the draw pile."""
    for place in range(run.pile_size, 0, -1):
        run.pile[place] = run.pile[place - 1]
    run.pile[0] = number
    run.pile_size += 1


@kit.rule
def _renumber(numbers: kit.Array[int], count: int, changed: int, step: int) -> int:
    """Update a list of indices into the deck, and return its new length.

    A card has joined the deck at the index `changed` if `step` is 1, or left from there if it is -1.
    """
    kept = 0
    for place in range(count):
        number = numbers[place]
        if step > 0 or number != changed:
            numbers[kept] = number + step if number >= changed else number
            kept += 1
    return kept


@kit.rule
def _renumber_all(run: Run, changed: int, step: int) -> None:
    """Update the deck's size and every list of its cards, after a card has joined or left it."""
    run.held = _renumber(run.hand, run.held, changed, step)
    run.pile_size = _renumber(run.pile, run.pile_size, changed, step)
    run.played.count = _renumber(run.played.cards, run.played.count, changed, step)
    run.deck_size += step


@kit.rule
def new_card(run: Run, tables: RunTables) -> Card:
    """Return a blank card in `run.spare`, to fill in and pass to `add_card`."""
    kit.copy(run.spare, tables.blank[0])
    run.serial += 1
    run.spare.card.serial = run.serial
    return run.spare.card


@kit.rule
def add_card(run: Run, tables: RunTables, card: Card, to_hand: bool) -> None:
    """Add a card to the deck: at the right of the hand, or else under the draw pile. Beyond MAX_CARDS it is lost."""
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
        put_under_pile(run, number)
    trigger_simple_effects(run, tables, c.CARD_ADDED, card)


@kit.rule
def add_copy(run: Run, tables: RunTables, original: Card) -> None:
    """Add a copy of a card to the deck and the hand."""
    card = new_card(run, tables)
    kit.copy(card, original)
    card.serial = run.serial
    card.first_suit = card.suit
    card.is_down = False
    card.is_forced = False
    add_card(run, tables, card, True)


@kit.rule
def destroy_doomed(run: Run, tables: RunTables) -> None:
    """Remove every doomed card from the deck."""
    for number in range(run.deck_size - 1, -1, -1):
        if run.deck[number].is_doomed:
            trigger_simple_effects(run, tables, c.CARD_DESTROYED, run.deck[number])
            kit.remove(run.deck, number, run.deck_size)
            _renumber_all(run, number, -1)
