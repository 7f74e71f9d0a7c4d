"""Scoring plays that are only thought of. The game's own rules do it, in a second run that holds nothing hidden."""

from playmill import kit
from playmill.games.balatro import terms as t
from playmill.games.balatro.menu.desk import Desk, Guide
from playmill.games.balatro.rules.cards import refresh_debuff
from playmill.games.balatro.rules.piles import choose
from playmill.games.balatro.rules.poker import classify
from playmill.games.balatro.rules.roster import settle
from playmill.games.balatro.rules.scoring import is_blocked, score_hand, tally_enhancements
from playmill.games.balatro.state import MAX_JOKERS, Item


@kit.rule
def begin_dream(desk: Desk) -> None:
    """All but the jokers and the round."""
    run, dream = desk.run, desk.dream
    dream.is_imagined, dream.phase, dream.curse, dream.held = True, t.BETWEEN, t.NO_CURSE, 0
    dream.money, dream.skips, dream.tarots_used, dream.ox_hand = run.money, run.skips, run.tarots_used, run.ox_hand
    dream.idol_rank, dream.idol_suit, dream.ancient_suit = run.idol_rank, run.idol_suit, run.ancient_suit
    for perk in range(t.PERKS):
        dream.lasting_perks[perk] = run.lasting_perks[perk]
    dream.lasting_perks[t.CONSUMABLE_SLOTS] = -99  # so that nothing is made
    for hand in range(t.HAND_TYPES):
        dream.levels[hand], dream.plays[hand], dream.round_plays[hand] = run.levels[hand], run.plays[hand], 0
    dream.consumable_count = run.consumable_count
    for place in range(run.consumable_count):
        dream.consumables[place].key = run.consumables[place].key
    tally_enhancements(run, dream.turn)


@kit.rule
def seat(desk: Desk, guide: Guide, joker: Item, rounds: float) -> None:
    """Add it to the dream, as it may be after so many rounds. The jokers must be settled afterwards."""
    dream = desk.dream
    if dream.joker_count < MAX_JOKERS:
        seated = dream.jokers[dream.joker_count]
        kit.copy(seated, joker)
        growth = guide.lore[joker.key].growth
        if growth:
            seated.counter = max(joker.counter + rounds * growth, 0.0 if growth < -0.5 else min(joker.counter, 1.0))
        dream.joker_count += 1


@kit.rule
def seat_owned(desk: Desk, guide: Guide, but: int, rounds: float) -> None:
    desk.dream.joker_count = 0
    for place in range(desk.run.joker_count):
        if place != but:
            seat(desk, guide, desk.run.jokers[place], rounds)


@kit.rule
def sort_jokers(desk: Desk, guide: Guide) -> None:
    """In the dream, by their seats and then by age. So their order before does not matter."""
    dream = desk.dream
    for place in range(dream.joker_count):
        joker = dream.jokers[place]
        own = max(guide.lore[joker.key].seat, 2 * (joker.card.edition == t.POLYCHROME) - 1)
        dream.order[place] = own << 24 | joker.card.serial
    kit.sort(dream.jokers, dream.order, dream.joker_count)


@kit.rule
def dream_of_round(desk: Desk, guide: Guide) -> None:
    run, dream = desk.run, desk.dream
    begin_dream(desk)
    seat_owned(desk, guide, -1, 0.0)
    if run.curse == t.ACORN:
        sort_jokers(desk, guide)
    settle(dream, guide.book)
    dream.curse, dream.only_hand, dream.hands_used = run.curse, run.only_hand, run.hands_used
    dream.hands, dream.discards, dream.pile_size = run.hands - 1, run.discards, run.pile_size
    for hand in range(t.HAND_TYPES):
        dream.round_plays[hand] = run.round_plays[hand]


@kit.rule
def suppose(desk: Desk, place: int, rank: int, suit: int) -> None:
    """That a plain card is in this place of the hand. Rank 0 stands for one that is face down."""
    card = desk.cards[place]
    card.serial, card.chips, card.rank, card.suit, card.first_suit = place + 1, 0, max(rank, 2), suit, suit
    card.enhancement, card.edition, card.seal, card.was_played = t.PLAIN if rank else t.STONE, 0, 0, False
    card.is_down = card.is_forced = card.is_doomed = False
    refresh_debuff(desk.dream, card)
    card.is_debuffed |= rank == 0


@kit.rule
def see_card(desk: Desk, place: int) -> None:
    card = desk.run.deck[desk.run.hand[place]]
    if card.is_down:
        suppose(desk, place, 0, 0)
    else:
        kit.copy(desk.cards[place], card)
        desk.cards[place].serial = place + 1


@kit.rule
def imagine(desk: Desk, guide: Guide, cards: int) -> float:
    """The score of playing some of the desk's cards, with chance as its mean. It leaves the dream as it was."""
    run, dream, forecast = desk.run, desk.dream, desk.forecast
    for place in range(desk.held):
        kit.copy(dream.deck[place], desk.cards[place])
        dream.hand[place] = place
    dream.held = dream.deck_size = desk.held
    dream.first_deck_size = desk.held + run.first_deck_size - run.deck_size
    for place in range(dream.joker_count):
        desk.counters[place] = dream.jokers[place].counter
    choose(dream, dream.played, cards, True)
    classify(dream, dream.played)
    hand, level, hands_used = dream.played.hand, dream.levels[dream.played.hand], dream.hands_used
    dream.plays[hand], dream.round_plays[hand] = dream.plays[hand] + 1, dream.round_plays[hand] + 1
    is_void, dream.hands_used = is_blocked(dream), 1  # no lone first play, which could add a card

    forecast.unblocked = min(score_hand(dream, guide.book), 1e30)
    forecast.score, forecast.cash, forecast.growth = (
        0.0 if is_void else forecast.unblocked,
        dream.money - run.money,
        0.0,
    )
    dream.plays[hand], dream.round_plays[hand] = dream.plays[hand] - 1, dream.round_plays[hand] - 1
    dream.levels[hand], dream.money, dream.hands_used, dream.held = level, run.money, hands_used, 0
    for place in range(dream.joker_count):
        joker, before = dream.jokers[place], desk.counters[place]
        if joker.counter != before:
            forecast.growth += (joker.counter - before) / max(abs(guide.lore[joker.key].growth), 0.01)
            joker.counter, joker.is_doomed = before, False
    return forecast.score
