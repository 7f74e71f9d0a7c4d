"""The hand as a player reads it: each card's worth, the cards that go together, and the probability of a draw.

Call `read_hand` first. Sets of cards are bitmasks of the hand, and `needed` is the length of a straight.
"""

from playmill import kit
from playmill.games.balatro import constants as c
from playmill.games.balatro.menu.preview import preview_score, set_visible_card
from playmill.games.balatro.menu.state import MenuState
from playmill.games.balatro.menu.tables import MenuTables
from playmill.games.balatro.rules.cards import flush_suits, rank_of, shown_suits
from playmill.games.balatro.rules.effects import effect_source
from playmill.games.balatro.state import MAX_CHOSEN, Card


@kit.rule
def _count_unseen(state: MenuState, card: Card) -> None:
    """Count a card among the outs of its rank and suits."""
    suits = shown_suits(state.run, card, True)
    state.rank_outs[rank_of(card)] += 1
    for suit in range(4):
        state.suit_outs[suit] += suits >> suit & 1
    state.unseen += 1


@kit.rule
def _is_worth_holding(state: MenuState, tables: MenuTables, card: Card) -> bool:
    """Return whether a card has an effect while it is held, by itself or through a joker such as Baron."""
    preview = state.dream
    rules = tables.rules
    if preview.listeners[c.HELD]:
        for place in range(preview.joker_count):
            source = effect_source(preview, rules, place, c.HELD, card)
            if source >= 0 and rules.effects[rules.entries[preview.jokers[source].key].number, c.HELD].ranks:
                return True
    return card.enhancement == c.STEEL or card.enhancement == c.GOLD or card.seal == c.BLUE_SEAL


@kit.rule
def read_hand(state: MenuState, tables: MenuTables) -> int:
    """Count the unseen cards, and index the visible hand by rank, suit and worth. Returns the cards worth holding."""
    run = state.run
    state.held = run.held
    state.unseen = 0
    state.by_rank[:] = 0
    state.by_suit[:] = 0
    state.rank_outs[:] = 0
    state.suit_outs[:] = 0
    for place in range(run.pile_size):
        _count_unseen(state, run.deck[run.pile[place]])
    for place in range(run.held):
        set_visible_card(state, place)
        if run.deck[run.hand[place]].is_down:
            _count_unseen(state, run.deck[run.hand[place]])

    holders = 0
    for place in range(run.held):
        card = state.cards[place]
        state.by_rank[rank_of(card)] |= 1 << place
        for suit in range(4):
            state.by_suit[suit] |= (flush_suits(run, card) >> suit & 1) << place
        if not card.is_debuffed and _is_worth_holding(state, tables, card):
            holders |= 1 << place
        preview_score(state, tables, 1 << place)
        state.worths[place] = state.forecast.unblocked
        at = place  # insert it into `order`
        while at and state.worths[state.order[at - 1]] < state.worths[place]:
            state.order[at] = state.order[at - 1]
            at -= 1
        state.order[at] = place
    state.by_rank[1] = state.by_rank[c.ACE]
    state.rank_outs[1] = state.rank_outs[c.ACE]
    return holders


@kit.rule
def best_of(state: MenuState, cards: int, count: int) -> int:
    """Return up to `count` of these cards, those worth most."""
    found = 0
    for at in range(state.held):
        if count > 0 and cards >> state.order[at] & 1:
            found |= 1 << state.order[at]
            count -= 1
    return found


@kit.rule
def worst_of(state: MenuState, cards: int, count: int) -> int:
    """Return up to `count` of these cards, those worth least."""
    return cards & ~best_of(state, cards, kit.count_bits(cards) - count)


@kit.rule
def best_group(state: MenuState, size: int, excluded: int) -> int:
    """Return the best `size` cards of one rank, or 0. The ranks of the `excluded` cards do not count."""
    for at in range(state.held):
        rank = rank_of(state.cards[state.order[at]])
        if rank and not state.by_rank[rank] & excluded and kit.count_bits(state.by_rank[rank]) >= size:
            return best_of(state, state.by_rank[rank], size)
    return 0


@kit.rule
def best_straight(state: MenuState, needed: int) -> int:
    """Return the cards of the highest straight in the hand, or 0."""
    max_step = 2 if state.run.perks[c.SHORTCUT] else 1
    cards = 0
    last = c.ACE
    for rank in range(c.ACE, 0, -1):
        if state.by_rank[rank] and kit.count_bits(cards) < MAX_CHOSEN:
            if last - rank > max_step:
                if kit.count_bits(cards) >= needed:
                    break
                cards = 0
            cards |= best_of(state, state.by_rank[rank], 1)
            last = rank
    return cards if kit.count_bits(cards) >= needed else 0


@kit.rule
def draw_probability(state: MenuState, outs: int, wanted: int, draws: int) -> float:
    """Return the hypergeometric probability that `draws` unseen cards include at least `wanted` of the `outs`."""
    blanks = state.unseen - outs
    draws = min(draws, state.run.pile_size)
    if wanted <= draws - blanks or wanted <= 0:
        return 1.0
    draws = min(draws, blanks)
    exactly = 1.0  # the probability of exactly `hits` outs, starting with none
    for drawn in range(draws):
        exactly *= (blanks - drawn) / (state.unseen - drawn)
    fewer = 0.0
    for hits in range(wanted):
        fewer += exactly
        exactly *= max(outs - hits, 0) * max(draws - hits, 0) / ((hits + 1) * (blanks - draws + hits + 1))
    return max(1 - fewer, 0.0)


@kit.rule
def best_flush_suits(state: MenuState) -> tuple[int, int]:
    """Return the two suits that are nearest to a flush, the nearer first."""
    best = second = 0
    best_merit = second_merit = -1.0
    for suit in range(4):
        merit = 0.1 * state.suit_outs[suit]
        if suit == state.suit:
            merit += 0.3
        for place in range(state.held):
            if state.by_suit[suit] >> place & 1:
                merit += 0.5 if state.cards[place].is_debuffed else 1.0
        if merit > best_merit:
            second = best
            second_merit = best_merit
            best = suit
            best_merit = merit
        elif merit > second_merit:
            second = suit
            second_merit = merit
    return best, second


@kit.rule
def straight_ending_at(state: MenuState, top_rank: int, needed: int) -> tuple[int, int]:
    """Return the held cards of the straight with this top rank, and a bitmask of the ranks that it lacks."""
    cards = missing = 0
    for rank in range(top_rank - needed + 1, top_rank + 1):
        cards |= state.by_rank[rank] & -state.by_rank[rank]  # the first card of that rank, if any
        missing |= (state.by_rank[rank] == 0) << rank
    return cards, missing


@kit.rule
def straight_probability(state: MenuState, kept: int, needed: int, draws: int) -> float:
    """Estimate the probability that `draws` cards complete a straight whose held part is exactly the `kept` cards."""
    miss = 1.0
    for top_rank in range(needed, c.ACE + 1):
        cards, missing = straight_ending_at(state, top_rank, needed)
        if cards == kept and missing:
            hit = draw_probability(state, state.rank_outs[kit.lowest_bit(missing)], 1, draws)
            second_missing = missing & (missing - 1)
            if second_missing:
                hit *= draw_probability(state, state.rank_outs[kit.lowest_bit(second_missing)], 1, draws - 1)
            miss *= 1 - hit
    return 1 - miss


@kit.rule
def best_straight_draw(state: MenuState, needed: int) -> int:
    """Return the top rank of the likeliest straight that lacks one or two ranks, or 0."""
    best = last_cards = 0
    best_probability = 0.0
    for top_rank in range(c.ACE, needed - 1, -1):
        cards, missing = straight_ending_at(state, top_rank, needed)
        if 1 <= kit.count_bits(missing) <= 2 and cards != last_cards:
            last_cards = cards
            probability = straight_probability(
                state, cards, needed, min(state.held - kit.count_bits(cards), MAX_CHOSEN)
            )
            if probability > best_probability:
                best = top_rank
                best_probability = probability
    return best
