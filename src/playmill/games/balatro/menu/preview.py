"""Scoring a play without making it.

The game's own rules do the scoring, so no joker is written twice. They run on the preview, `state.dream`: a second
`Run` into which only what the player sees is copied, so nothing hidden can reach the observation.
"""

from playmill import kit
from playmill.games.balatro import constants as c
from playmill.games.balatro.menu.state import MenuState
from playmill.games.balatro.menu.tables import MenuTables
from playmill.games.balatro.rules.cards import refresh_debuff
from playmill.games.balatro.rules.hands import discard
from playmill.games.balatro.rules.passives import update_jokers
from playmill.games.balatro.rules.piles import choose
from playmill.games.balatro.rules.poker import classify
from playmill.games.balatro.rules.score import is_blocked, score_hand, tally_enhancements
from playmill.games.balatro.state import MAX_JOKERS, Item

# Scores and goals can be infinite. They are capped, so that their ratios and logs stay finite.
MAX_SCORE = 1e30
MAX_GOAL = 1e300
_LEVEL_GROWTH = 4  # what a level of the planned hand type is worth, in rounds of a joker's usual growth


@kit.rule
def begin_preview(state: MenuState) -> None:
    """Copy into the preview what scoring reads of the run, except for its jokers and its round."""
    run = state.run
    preview = state.dream
    preview.is_imagined = True
    preview.phase = c.BETWEEN
    preview.curse = c.NO_BOSS_EFFECT
    preview.held = 0
    preview.money = run.money
    preview.skips = run.skips
    preview.tarots_used = run.tarots_used
    preview.ox_hand = run.ox_hand
    preview.idol_rank = run.idol_rank
    preview.idol_suit = run.idol_suit
    preview.ancient_suit = run.ancient_suit
    preview.castle_suit = run.castle_suit
    preview.mail_rank = run.mail_rank
    for perk in range(c.PERKS):
        preview.lasting_perks[perk] = run.lasting_perks[perk]
    preview.lasting_perks[c.CONSUMABLE_SLOTS] = -99  # so that no joker creates a consumable
    for hand in range(c.HAND_TYPES):
        preview.levels[hand] = run.levels[hand]
        preview.plays[hand] = run.plays[hand]
        preview.round_plays[hand] = 0
    preview.consumable_count = run.consumable_count
    for place in range(run.consumable_count):
        preview.consumables[place].key = run.consumables[place].key
    tally_enhancements(run, preview.turn)


@kit.rule
def add_preview_joker(state: MenuState, tables: MenuTables, joker: Item, rounds: float) -> None:
    """Add a joker to the preview, with the counter that it may have after `rounds`. Call `update_jokers` afterwards."""
    preview = state.dream
    if preview.joker_count == MAX_JOKERS:
        return
    added = preview.jokers[preview.joker_count]
    kit.copy(added, joker)
    growth = tables.heuristics[joker.key].growth
    if growth:
        # Fast-shrinking counters are additive and stop at 0 (Popcorn). Slow ones are factors and stop at 1 (Ramen).
        lowest = 0.0 if growth < -0.5 else min(joker.counter, 1.0)
        added.counter = max(joker.counter + rounds * growth, lowest)
    preview.joker_count += 1


@kit.rule
def set_preview_jokers(state: MenuState, tables: MenuTables, excluded: int, rounds: float) -> None:
    """Give the preview the run's jokers as they may be after `rounds`, except for the one at `excluded`."""
    state.dream.joker_count = 0
    for place in range(state.run.joker_count):
        if place != excluded:
            add_preview_joker(state, tables, state.run.jokers[place], rounds)


@kit.rule
def sort_jokers(state: MenuState, tables: MenuTables) -> None:
    """Sort the preview's jokers by their heuristic position and then by age, whatever their order before."""
    preview = state.dream
    for place in range(preview.joker_count):
        joker = preview.jokers[place]
        position = tables.heuristics[joker.key].position
        if joker.card.edition == c.POLYCHROME:  # it multiplies, so it follows those that only add
            position = max(position, 1)
        preview.order[place] = (position << 24) | joker.card.serial
    kit.sort(preview.jokers, preview.order, preview.joker_count)


@kit.rule
def preview_round(state: MenuState, tables: MenuTables) -> None:
    """Prepare the preview for the round's next hand. Under Amber Acorn, it assumes an order of the jokers."""
    run = state.run
    preview = state.dream
    begin_preview(state)
    set_preview_jokers(state, tables, -1, 0.0)
    if run.curse == c.ACORN:
        sort_jokers(state, tables)
    update_jokers(preview, tables.rules)
    preview.curse = run.curse
    preview.only_hand = run.only_hand
    preview.hands_used = run.hands_used
    preview.discards_used = run.discards_used
    preview.hands = run.hands - 1
    preview.discards = run.discards
    preview.pile_size = run.pile_size
    for hand in range(c.HAND_TYPES):
        preview.round_plays[hand] = run.round_plays[hand]


@kit.rule
def set_plain_card(state: MenuState, place: int, rank: int, suit: int) -> None:
    """Put a plain card at a place of `state.cards`. Rank 0 means a face-down card, which counts for nothing."""
    card = state.cards[place]
    card.serial = place + 1
    card.chips = 0
    card.rank = max(rank, 2)
    card.suit = suit
    card.first_suit = suit
    card.enhancement = c.PLAIN if rank else c.STONE
    card.edition = 0
    card.seal = 0
    card.was_played = False
    card.is_down = card.is_forced = card.is_doomed = False
    refresh_debuff(state.dream, card)
    card.is_debuffed |= rank == 0


@kit.rule
def set_visible_card(state: MenuState, place: int) -> None:
    """Copy a held card into `state.cards`, as the player sees it."""
    card = state.run.deck[state.run.hand[place]]
    if card.is_down:
        set_plain_card(state, place, 0, 0)
    else:
        kit.copy(state.cards[place], card)
        state.cards[place].serial = place + 1


@kit.rule
def deal_preview(state: MenuState) -> None:
    """Make `state.cards` the preview's hand, and save the jokers' counters for `end_preview`."""
    run = state.run
    preview = state.dream
    for place in range(state.held):
        kit.copy(preview.deck[place], state.cards[place])
        preview.hand[place] = place
    preview.held = preview.deck_size = state.held
    preview.first_deck_size = state.held + run.first_deck_size - run.deck_size  # Erosion reads the difference
    for place in range(preview.joker_count):
        state.counters[place] = preview.jokers[place].counter


@kit.rule
def end_preview(state: MenuState, tables: MenuTables) -> None:
    """Write the money and the joker growth since `deal_preview` into `state.forecast`, and undo them."""
    preview = state.dream
    forecast = state.forecast
    forecast.cash = preview.money - state.run.money
    forecast.growth = 0.0
    preview.money = state.run.money
    preview.held = 0
    for place in range(preview.joker_count):
        joker = preview.jokers[place]
        before = state.counters[place]
        if joker.counter != before:
            forecast.growth += (joker.counter - before) / max(abs(tables.heuristics[joker.key].growth), 0.01)
            joker.counter = before
            joker.is_doomed = False


@kit.rule
def preview_score(state: MenuState, tables: MenuTables, cards: int) -> float:
    """Return the score of playing a bitmask of `state.cards`, with every chance at its mean.

    This also fills in `state.forecast`. What scoring changes in the preview is undone.
    """
    deal_preview(state)
    return score_dealt(state, tables, cards)


@kit.rule
def score_dealt(state: MenuState, tables: MenuTables, cards: int) -> float:
    """Do the rest of `preview_score` after `deal_preview`. In between, the preview's hand may be reordered."""
    preview = state.dream
    forecast = state.forecast
    choose(preview, preview.played, cards, True)
    classify(preview, preview.played)

    hand = preview.played.hand
    level = preview.levels[hand]
    hands_used = preview.hands_used
    preview.plays[hand] += 1
    preview.round_plays[hand] += 1
    is_forbidden = is_blocked(preview)
    preview.hands_used = 1  # on a round's first hand, DNA would add a card
    forecast.unblocked = min(score_hand(preview, tables.rules), MAX_SCORE)
    forecast.score = 0.0 if is_forbidden else forecast.unblocked

    preview.plays[hand] -= 1
    preview.round_plays[hand] -= 1
    preview.levels[hand] = level
    preview.hands_used = hands_used
    end_preview(state, tables)
    return forecast.score


@kit.rule
def preview_discard(state: MenuState, tables: MenuTables, cards: int) -> None:
    """Write what discarding a bitmask of `state.cards` earns into `state.forecast`. A level counts as growth."""
    preview = state.dream
    state.forecast.cash = 0.0
    state.forecast.growth = 0.0
    if not preview.listeners[c.DISCARDED] | preview.listeners[c.DISCARDING]:
        return
    deal_preview(state)
    discard(preview, tables.rules, cards, False)
    end_preview(state, tables)
    for hand in range(c.HAND_TYPES):
        gained = preview.levels[hand] - state.run.levels[hand]
        state.forecast.growth += gained * (_LEVEL_GROWTH if hand == state.plan else 1)
        preview.levels[hand] = state.run.levels[hand]
