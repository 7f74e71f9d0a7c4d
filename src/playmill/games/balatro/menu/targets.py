"""What a consumable is worth, and the cards to use it on."""

from playmill import kit
from playmill.games.balatro import terms as t
from playmill.games.balatro.menu import lore
from playmill.games.balatro.menu.desk import Desk, Guide
from playmill.games.balatro.rules.cards import chips_of
from playmill.games.balatro.rules.items import jokers_value
from playmill.games.balatro.state import Card
from playmill.kit import count_bits


@kit.rule
def promise(desk: Desk, card: Card) -> float:
    """How much the deck wants it: about 1 for a plain Ace."""
    extras = (card.enhancement > 0) + 1.5 * (card.edition > 0) + 1.5 * (card.seal > 0)
    return chips_of(card.rank) / 11 + 0.01 * card.rank + extras + (card.suit == desk.suit and desk.plan == t.FLUSH)


@kit.rule
def payment(desk: Desk, guide: Guide, key: int) -> float:
    pays = guide.lore[key].pays
    if pays == lore.DOUBLE:
        return min(max(desk.run.money, 0), 20)
    return min(jokers_value(desk.run, guide.book), 50) if pays == lore.SELL_VALUES else guide.lore[key].income


@kit.rule
def _pair_to_copy(desk: Desk, eligible: int) -> int:
    """The left one becomes the right."""
    run, best, most = desk.run, 0, -1e9
    for left in range(run.held):
        for right in range(left + 1, run.held):
            if eligible >> left & eligible >> right & 1:
                gain = promise(desk, run.deck[run.hand[right]]) - promise(desk, run.deck[run.hand[left]])
                if gain > most:
                    best, most = 1 << left | 1 << right, gain
    return best


@kit.rule
def choose_targets(desk: Desk, guide: Guide, key: int, limits: tuple[int, int, int, int]) -> int:
    """Among the cards that are face up. -1 if there are too few."""
    run, aim, amount, (least, most, eligible, chosen) = (
        desk.run,
        guide.lore[key].aim,
        guide.book.entries[key].amount,
        limits,
    )
    for place in range(run.held):
        card = run.deck[run.hand[place]]
        if card.is_down or (aim == lore.OFF_SUIT and card.suit == amount):
            eligible &= ~(1 << place)
    if aim == lore.COPY and not chosen:
        return _pair_to_copy(desk, eligible) or -1
    while count_bits(chosen) < most and eligible & ~chosen:
        best, highest = 0, -1e9
        for place in range(run.held):
            card = run.deck[run.hand[place]]
            if (eligible & ~chosen) >> place & 1:
                is_taken = card.enhancement > 0 and aim == lore.BEST
                merit = promise(desk, card) * (-1 if aim == lore.WORST else 1) - 5 * is_taken
                if merit > highest:
                    best, highest = place, merit
        chosen |= 1 << best
    return chosen if count_bits(chosen) >= least else -1
