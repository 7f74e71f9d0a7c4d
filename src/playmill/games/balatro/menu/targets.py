"""What a playing card is worth to the deck, and which cards to use a consumable on."""

import math

from playmill import kit
from playmill.games.balatro import constants as c
from playmill.games.balatro.menu.state import MenuState
from playmill.games.balatro.menu.tables import (
    PAYS_DOUBLE,
    PAYS_SELL_VALUES,
    TARGET_BEST,
    TARGET_OFF_SUIT,
    TARGET_PAIR,
    TARGET_WORST,
    MenuTables,
)
from playmill.games.balatro.rules.cards import chips_of
from playmill.games.balatro.rules.items import jokers_value
from playmill.games.balatro.state import Card


@kit.rule
def card_value(state: MenuState, card: Card) -> float:
    """Return how much the deck wants a card, which is about 1 for a plain Ace."""
    extras = (card.enhancement > 0) + 1.5 * (card.edition > 0) + 1.5 * (card.seal > 0)
    suits_plan = card.suit == state.suit and state.plan == c.FLUSH
    return chips_of(card.rank) / 11 + 0.01 * card.rank + extras + suits_plan


@kit.rule
def payment(state: MenuState, tables: MenuTables, key: int) -> float:
    """Return the dollars that using a consumable would pay."""
    heuristic = tables.heuristics[key]
    if heuristic.pays == PAYS_DOUBLE:
        return min(max(state.run.money, 0), 20)
    if heuristic.pays == PAYS_SELL_VALUES:
        return min(jokers_value(state.run, tables.rules), 50)
    return heuristic.income


@kit.rule
def _pair_to_copy(state: MenuState, eligible: int) -> int:
    """Return a bitmask of the two cards that gain most when the left becomes the right, or 0 if there is no pair."""
    run = state.run
    best = 0
    best_gain = -math.inf
    for left in range(run.held):
        for right in range(left + 1, run.held):
            if eligible >> left & 1 and eligible >> right & 1:
                gain = card_value(state, run.deck[run.hand[right]]) - card_value(state, run.deck[run.hand[left]])
                if gain > best_gain:
                    best = (1 << left) | (1 << right)
                    best_gain = gain
    return best


@kit.rule
def best_target(state: MenuState, targeting: int, candidates: int) -> int:
    """Return the place of the best card to target in the bitmask `candidates`."""
    run = state.run
    best = 0
    best_merit = -math.inf
    for place in range(run.held):
        if candidates >> place & 1:
            card = run.deck[run.hand[place]]
            merit = card_value(state, card)
            if targeting == TARGET_WORST:
                merit = -merit
            elif targeting == TARGET_BEST and card.enhancement:
                merit -= 5
            if merit > best_merit:
                best = place
                best_merit = merit
    return best


@kit.rule
def choose_targets(state: MenuState, tables: MenuTables, key: int, limits: tuple[int, int, int, int]) -> int:
    """Return a bitmask of the face-up cards to use a consumable on, or -1 if there are too few.

    `limits` are as `legality.card_limits` gives them.
    """
    run = state.run
    targeting = tables.heuristics[key].targeting
    min_count, max_count, eligible, chosen = limits
    for place in range(run.held):
        card = run.deck[run.hand[place]]
        if card.is_down or (targeting == TARGET_OFF_SUIT and card.suit == tables.rules.entries[key].amount):
            eligible &= ~(1 << place)
    if targeting == TARGET_PAIR and not chosen:
        return _pair_to_copy(state, eligible) or -1
    while kit.count_bits(chosen) < max_count and eligible & ~chosen:
        chosen |= 1 << best_target(state, targeting, eligible & ~chosen)
    return chosen if kit.count_bits(chosen) >= min_count else -1
