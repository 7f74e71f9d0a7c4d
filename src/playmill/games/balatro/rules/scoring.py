"""Playing and discarding cards."""

from playmill import kit
from playmill.games.balatro import terms as t
from playmill.games.balatro.rules import effects as by
from playmill.games.balatro.rules.cards import chips_of
from playmill.games.balatro.rules.effects import note
from playmill.games.balatro.rules.firing import fire, fire_on, fire_one
from playmill.games.balatro.rules.items import FROM_PURPLE_SEAL, gain_random, has_room
from playmill.games.balatro.rules.piles import choose, destroy_doomed, nth_held
from playmill.games.balatro.rules.poker import classify
from playmill.games.balatro.rules.roster import settle
from playmill.games.balatro.rules.streams import chance, floored, luck, pick, streams
from playmill.games.balatro.state import Book, Card, Chosen, Run, Turn

_LUCKY_MULT, _LUCKY_MONEY, _GLASS, _HOOK = streams("lucky_mult", "lucky_money", "glass", "hook")


@kit.rule
def _destroy_among(run: Run, book: Book, chosen: Chosen) -> None:
    for place in range(chosen.count):
        if run.deck[chosen.cards[place]].is_doomed:
            destroy_doomed(run, book)
            return


@kit.rule
def discard(run: Run, book: Book, cards: int, is_hooked: bool) -> None:
    choose(run, run.chosen, cards, True)
    if not is_hooked:
        fire(run, book, t.DISCARDING)
    for place in range(run.chosen.count):
        card, run.turn.is_last_card = run.deck[run.chosen.cards[place]], place == run.chosen.count - 1
        if card.seal == t.PURPLE_SEAL and not card.is_debuffed and has_room(run):
            gain_random(run, book, t.TAROT, FROM_PURPLE_SEAL)
        fire_on(run, book, t.DISCARDED, card)
    _destroy_among(run, book, run.chosen)


@kit.rule
def play(run: Run, book: Book, cards: int) -> float:
    """Returns the hand's score."""
    played = run.played
    run.hands -= 1
    choose(run, played, cards, True)
    if run.curse == t.HOOK and run.held:
        hooked = 0
        for taken in range(min(2, run.held)):
            hooked |= 1 << nth_held(run, pick(run, book, _HOOK, run.held - taken), hooked)
        discard(run, book, hooked, True)
        settle(run, book)
    if run.curse == t.TOOTH:
        run.money -= played.count

    classify(run, played)
    run.plays[played.hand] += 1
    run.round_plays[played.hand] += 1
    run.last_hand, score = played.hand, 0.0
    if is_blocked(run):
        note(book, by.BY_BOSS, 0)
        fire(run, book, t.BLOCKED)
    else:
        score = score_hand(run, book)
    for place in range(played.count):
        card = run.deck[played.cards[place]]
        card.was_played = not played.changed >> place & 1
        if played.scoring >> place & 1 and not is_blocked(run):
            fire_on(run, book, t.MAY_DESTROY, card)
            card.is_doomed |= card.enhancement == t.GLASS and not card.is_debuffed and chance(run, book, _GLASS, 4)
    _destroy_among(run, book, played)
    fire(run, book, t.AFTER)
    run.hands_used, run.hands_played, played.count = run.hands_used + 1, run.hands_played + 1, 0
    return score


@kit.rule
def is_blocked(run: Run) -> bool:
    if run.curse == t.MOUTH and run.hands_used == 0:
        run.only_hand = run.played.hand
    return (
        (run.curse == t.PSYCHIC and run.played.count < 5)
        or (run.curse == t.EYE and run.round_plays[run.played.hand] > 1)
        or (run.curse == t.MOUTH and run.played.hand != run.only_hand)
    )


@kit.rule
def base_of(book: Book, hand: int, level: int) -> tuple[int, int]:
    """Chips and mult."""
    kind = book.hand_types[hand]
    return kind.chips + (level - 1) * kind.chips_per_level, kind.mult + (level - 1) * kind.mult_per_level


@kit.rule
def tally_enhancements(run: Run, turn: Turn) -> None:
    turn.enhanced[:] = 0
    for number in range(run.deck_size):
        turn.enhanced[run.deck[number].enhancement] += 1
    turn.enhanced_cards = run.deck_size - turn.enhanced[t.PLAIN]


@kit.rule
def _open_hand(run: Run, book: Book) -> None:
    """All that comes before the first card."""
    turn, hand = run.turn, run.played.hand
    turn.is_set_off = run.curse == t.FLINT
    if run.curse == t.ARM and run.levels[hand] > 1:
        run.levels[hand], turn.is_set_off = run.levels[hand] - 1, True
    if run.curse == t.OX and hand == run.ox_hand:
        run.money, turn.is_set_off = 0, True
    if not run.is_imagined:
        tally_enhancements(run, turn)
    turn.opening_money = run.money
    fire(run, book, t.BEFORE)
    chips, mult = base_of(book, hand, run.levels[hand])
    turn.chips, turn.mult = chips, mult
    note(book, by.BY_HAND, hand)
    if run.curse == t.FLINT:
        turn.chips, turn.mult = (chips + 1) // 2, (mult + 1) // 2
        note(book, by.BY_BOSS, 1)


@kit.rule
def score_hand(run: Run, book: Book) -> float:
    turn, played = run.turn, run.played
    _open_hand(run, book)
    for place in range(played.count):
        card = run.deck[played.cards[place]]
        if played.scoring >> place & 1 and card.is_debuffed:
            turn.is_set_off = True
        elif played.scoring >> place & 1:
            for _ in range(1 + (card.seal == t.RED_SEAL) + fire_on(run, book, t.RETRIGGER, card)):
                _trigger(run, book, card)
                note(book, by.BY_CARD, played.cards[place])
                fire_on(run, book, t.SCORED, card)

    for place in range(run.held):
        card, left = run.deck[run.hand[place]], -1
        while left and not card.is_debuffed:
            turn.has_acted = card.enhancement == t.STEEL
            turn.mult *= 1.5 if turn.has_acted else 1.0
            note(book, by.BY_HELD, run.hand[place])
            fire_on(run, book, t.HELD, card)
            left = left - 1 if left > 0 else held_repeats(run, book, card) if turn.has_acted else 0

    for place in range(run.joker_count):
        turn.other, edition = (
            run.jokers[place].key,
            run.jokers[place].card.edition * (not run.jokers[place].is_debuffed),
        )
        _add_edition(turn, edition if edition < t.POLYCHROME else 0)
        note(book, by.BY_EDITION, turn.other)
        fire_one(run, book, t.MAIN, place)
        fire(run, book, t.OTHER_JOKER)
        _add_edition(turn, edition if edition == t.POLYCHROME else 0)
        note(book, by.BY_EDITION, turn.other)

    for place in range(run.consumable_count if run.perks[t.OBSERVATORY] else 0):
        turn.mult *= 1.5 if run.consumables[place].key == book.hand_types[played.hand].planet else 1.0
        note(book, by.BY_ITEM, run.consumables[place].key)
    if run.perks[t.PLASMA]:
        turn.chips = turn.mult = floored((turn.chips + turn.mult) / 2)
        note(book, by.BY_PLASMA, 0)
    return floored(turn.chips * turn.mult)


@kit.rule
def held_repeats(run: Run, book: Book, card: Card) -> int:
    return (card.seal == t.RED_SEAL) + fire(run, book, t.HELD_AGAIN)


@kit.rule
def _add_edition(turn: Turn, edition: int) -> None:
    turn.chips += 50 * (edition == t.FOIL)
    turn.mult = turn.mult * 1.5 if edition == t.POLYCHROME else turn.mult + 10 * (edition == t.HOLO)


@kit.rule
def _trigger(run: Run, book: Book, card: Card) -> None:
    turn, kind = run.turn, card.enhancement
    turn.chips += (50 if kind == t.STONE else chips_of(card.rank)) + 30 * (kind == t.BONUS) + card.chips
    has_mult = luck(run, book, _LUCKY_MULT, 5) if kind == t.LUCKY else 0.0
    has_money = luck(run, book, _LUCKY_MONEY, 15) if kind == t.LUCKY else 0.0
    turn.mult = (turn.mult + 4 * (kind == t.MULT) + 20 * has_mult) * (2 if kind == t.GLASS else 1)
    run.money += 3 * (card.seal == t.GOLD_SEAL) + int(20 * has_money)
    turn.was_lucky = has_mult == 1 or has_money == 1
    _add_edition(turn, card.edition)
