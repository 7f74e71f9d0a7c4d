"""The Uncommon jokers."""

from playmill import kit
from playmill.games.balatro import terms as t
from playmill.games.balatro.jokers.declaring import (
    CHIPS_BY_COUNTER,
    MULT_BY_COUNTER,
    TIMES_COUNTER,
    On,
    Pool,
    is_lone_first_play,
    scores,
)
from playmill.games.balatro.rules.cards import enhance, flush_suits, has_suit, is_face, rank_of, set_face, shown_suits
from playmill.games.balatro.rules.items import pick_joker, roll_seal, sell_value
from playmill.games.balatro.rules.piles import add_card, new_card, sort_hand
from playmill.games.balatro.rules.roster import switch_boss_off
from playmill.games.balatro.rules.streams import chance, pick, streams, uniform
from playmill.games.balatro.rules.tags import gain_tag
from playmill.games.balatro.state import Book, Card, Item, Run
from playmill.kit import count_bits

_MARBLE, _SPACE, _MADNESS, _CERTIFIED_FACE, _CERTIFIED_SEAL = streams(
    "marb_fr", "space", "madness", "cert_fr", "certsl"
)

POOL = Pool(t.UNCOMMON)
add = POOL.add


# fmt: off
def _stencil(run: Run, me: Item) -> int:
    empty = run.joker_slots - run.joker_count
    for place in range(run.joker_count):
        empty += run.jokers[place].key == me.key
    return max(empty, 1)


add("stencil", "Joker Stencil", 8, "×1 mult for each joker slot that is empty or holds a Stencil.",
    On(t.MAIN, _stencil, times=1))
add("four_fingers", "Four Fingers", 7, "A Flush or Straight needs only 4 cards.", perks={t.FOUR_FINGERS: 1})
add("mime", "Mime", 5, "Held cards act once more.", On(t.HELD_AGAIN, gives=1))


@kit.rule
def _is_mortal(joker: Item) -> bool:
    return not (joker.is_eternal or joker.is_doomed or joker.is_arriving)


def _ceremonial_dagger(run: Run, book: Book) -> int:
    place = run.turn.place + 1
    if place == run.joker_count or not _is_mortal(run.jokers[place]):
        return 0
    run.jokers[place].is_doomed = True
    run.turn.freed_slots += 1
    return sell_value(run, book, run.jokers[place])


add("ceremonial", "Ceremonial Dagger", 6, "+{} mult. At each blind it eats the next joker, for twice its sell value.",
    On(t.BLIND_SET, _ceremonial_dagger, grow=2), MULT_BY_COUNTER, counter=0, may_perish=False)


def _marble(run: Run, book: Book) -> None:
    card = new_card(run, book)
    set_face(card, pick(run, book, _MARBLE, 52))
    card.enhancement = t.STONE
    add_card(run, book, card, False)


add("marble", "Marble Joker", 6, "Each blind adds a Stone card to the deck.", On(t.BLIND_SET, _marble))
add("loyalty_card", "Loyalty Card", 5, "×4 mult in every sixth hand: when this count, now {}, is 5.",
    On(t.MAIN, lambda me: me.counter == 5, times=4),
    On(t.AFTER, lambda me: -5 if me.counter == 5 else 1, grow=1, even_debuffed=True), counter=0)
add("dusk", "Dusk", 5, "In a round's last hand, cards score once more.",
    On(t.RETRIGGER, lambda run: run.hands == 0, gives=1))
add("fibonacci", "Fibonacci", 8, "+8 mult for a scored Ace, 2, 3, 5 or 8.", On(t.SCORED, ranks="A2358", mult=8))
add("steel_joker", "Steel Joker", 7, "×1 mult, and 0.2 more for each Steel card owned.",
    On(t.MAIN, lambda run: 1 + 0.2 * run.turn.enhanced[t.STEEL], times=1), gate=t.STEEL)
add("hack", "Hack", 6, "A 2, 3, 4 or 5 scores once more.", On(t.RETRIGGER, ranks="2345", gives=1))
add("pareidolia", "Pareidolia", 5, "Every card is a face card.", perks={t.ALL_FACES: 1})


def _space(run: Run, book: Book) -> None:
    run.levels[run.played.hand] += chance(run, book, _SPACE, 4)


add("space", "Space Joker", 5, "The played hand type gains a level 1 time in 4.", On(t.BEFORE, _space))


def _burglar(run: Run) -> None:
    run.hands, run.discards = run.hands + 3, 0


add("burglar", "Burglar", 6, "+3 hands, but no discards.", On(t.BLIND_SET, _burglar))


def _blackboard(run: Run) -> bool:
    for place in range(run.held):
        if not flush_suits(run, run.deck[run.hand[place]]) & (1 << t.SPADES | 1 << t.CLUBS):
            return False
    return True


add("blackboard", "Blackboard", 6, "×3 mult if only Spades and Clubs are held.", On(t.MAIN, _blackboard, times=3))


def _sixth_sense(run: Run, card: Card) -> bool:
    if card.is_doomed or rank_of(card) != 6 or not is_lone_first_play(run):
        return False
    card.is_doomed = True
    return True


add("sixth_sense", "Sixth Sense", 6, "A lone 6, as a round's first play, is destroyed and makes a Spectral.",
    On(t.MAY_DESTROY, _sixth_sense, creates=(t.SPECTRAL, "sixth"), copied=False))
add("constellation", "Constellation", 6, "×{} mult: 0.1 more for each Planet used.",
    On(t.PLANET_USED, grow=0.1), TIMES_COUNTER, counter=1, may_perish=False)


def _hiker(card: Card) -> None:
    card.chips += 5


add("hiker", "Hiker", 5, "A scored card gains 5 chips for good.", On(t.SCORED, _hiker))
add("card_sharp", "Card Sharp", 6, "×3 mult for a hand type that the round has seen before.",
    On(t.MAIN, lambda run: run.round_plays[run.played.hand] > 1, times=3))


def _madness(run: Run, book: Book) -> bool:
    if run.stage == t.BOSS:
        return False
    eligible = 0
    for place in range(run.joker_count):
        eligible |= (place != run.turn.place and _is_mortal(run.jokers[place])) << place
    victim = pick_joker(run, book, _MADNESS, eligible)
    if victim >= 0:
        run.jokers[victim].is_doomed = True
    return True


add("madness", "Madness", 7, "×{} mult. At a Small or Big Blind it gains 0.5, and destroys another joker.",
    On(t.BLIND_SET, _madness, grow=0.5), TIMES_COUNTER, counter=1, may_perish=False)
add("seance", "Seance", 6, "A Straight Flush makes a Spectral.",
    On(t.MAIN, hand=t.STRAIGHT_FLUSH, creates=(t.SPECTRAL, "sea")))


def _vampire(run: Run) -> int:
    drained = 0
    for place in range(run.played.count):
        card = run.deck[run.played.cards[place]]
        if scores(run.played, place) and card.enhancement and not card.is_debuffed:
            enhance(run, card, t.PLAIN)
            run.played.changed, drained = run.played.changed | 1 << place, drained + 1
    return drained


add("vampire", "Vampire", 7, "×{} mult. It takes the enhancements of scoring cards, for 0.1 each.",
    On(t.BEFORE, _vampire, grow=0.1), TIMES_COUNTER, counter=1, may_perish=False)
add("shortcut", "Shortcut", 7, "A Straight may skip single ranks.", perks={t.SHORTCUT: 1})
add("hologram", "Hologram", 7, "×{} mult: 0.25 more for each card added to the deck.",
    On(t.CARD_ADDED, grow=0.25), TIMES_COUNTER, counter=1, may_perish=False)


def _cloud_9(run: Run) -> int:
    nines = 0
    for place in range(run.deck_size):
        nines += rank_of(run.deck[place]) == 9
    return nines


add("cloud_9", "Cloud 9", 7, "Each round pays $1 for each 9 owned.", On(t.PAYOUT, _cloud_9, gives=1))
add("rocket", "Rocket", 6, "Each round pays ${}, which each boss raises by $2.",
    On(t.ROUND_END, lambda run: run.stage == t.BOSS, grow=2), On(t.PAYOUT, by_counter=True, gives=1),
    counter=1, may_perish=False)


def _midas_mask(run: Run) -> None:
    for place in range(run.played.count):
        if scores(run.played, place) and is_face(run, run.deck[run.played.cards[place]]):
            enhance(run, run.deck[run.played.cards[place]], t.GOLD)
            run.played.changed |= 1 << place


add("midas_mask", "Midas Mask", 7, "Scoring face cards turn Gold.", On(t.BEFORE, _midas_mask, copied=False))


def _luchador(run: Run, book: Book) -> None:
    if run.phase == t.PLAY:
        switch_boss_off(run, book)


add("luchador", "Luchador", 5, "Sell it to switch off the boss that is being played.",
    On(t.SOLD, _luchador), may_be_eternal=False)


def _gift_card(run: Run) -> None:
    for place in range(run.joker_count):
        run.jokers[place].extra_value += 1
    for place in range(run.consumable_count):
        run.consumables[place].extra_value += 1


add("gift", "Gift Card", 6, "Jokers and consumables sell for $1 more after each round.", On(t.ROUND_END, _gift_card))
add("turtle_bean", "Turtle Bean", 6, "+{} hand size, and 1 less after each round.",
    On(t.ROUND_END, grow=-1, gone_at=0), perks={t.HAND_SIZE: 1}, perks_follow_counter=True,
    counter=5, may_be_eternal=False)
add("erosion", "Erosion", 6, "+4 mult for each card that the deck is short of its first size.",
    On(t.MAIN, lambda run: max(run.first_deck_size - run.deck_size, 0), mult=4))
add("to_the_moon", "To the Moon", 5, "Each $5 earns $1 more interest.", perks={t.INTEREST: 1})
add("stone", "Stone Joker", 6, "+25 chips for each Stone card owned.",
    On(t.MAIN, lambda run: run.turn.enhanced[t.STONE], chips=25), gate=t.STONE)
add("lucky_cat", "Lucky Cat", 6, "×{} mult: 0.25 more each time that a Lucky card pays off.",
    On(t.SCORED, lambda run: run.turn.was_lucky, grow=0.25), TIMES_COUNTER, counter=1, gate=t.LUCKY, may_perish=False)
add("bull", "Bull", 6, "+2 chips for each dollar.", On(t.MAIN, lambda run: max(run.money, 0), chips=2))
add("diet_cola", "Diet Cola", 6, "Sell it for a Double Tag.",
    On(t.SOLD, lambda run, book: gain_tag(run, book, book.double_tag)), may_be_eternal=False)


def _trading_card(run: Run, card: Card) -> bool:
    if run.discards_used or run.chosen.count > 1:
        return False
    card.is_doomed = True
    return True


add("trading", "Trading Card", 6, "A lone card, as a round's first discard, is destroyed and pays $3.",
    On(t.DISCARDED, _trading_card, money=3, copied=False))
add("flash", "Flash Card", 5, "+{} mult: 2 for each reroll of the shop.",
    On(t.REROLLED, grow=2), MULT_BY_COUNTER, counter=0, may_perish=False)
add("trousers", "Spare Trousers", 6, "+{} mult: 2 for each play with Two Pair.",
    On(t.BEFORE, hand=t.TWO_PAIR, grow=2), MULT_BY_COUNTER, counter=0, may_perish=False)
add("ramen", "Ramen", 6, "×{} mult, and 0.01 less for each card discarded.",
    On(t.DISCARDED, grow=-0.01, gone_at=1), TIMES_COUNTER, counter=2, may_be_eternal=False)
add("selzer", "Seltzer", 6, "For {} more hands, cards score once more.",
    On(t.RETRIGGER, gives=1), On(t.AFTER, grow=-1, gone_at=0), counter=10, may_be_eternal=False)
add("castle", "Castle", 6, "+{} chips: 3 for each discarded card of {castle}. The suit changes after each round.",
    On(t.DISCARDED, lambda run, card: has_suit(run, card, run.castle_suit), grow=3), CHIPS_BY_COUNTER,
    counter=0, may_perish=False)


def _mr_bones(run: Run, me: Item) -> None:
    if not run.is_saved and run.goal / 4 <= run.score < run.goal:
        run.is_saved = me.is_doomed = True


add("mr_bones", "Mr. Bones", 5, "Once, a quarter of the goal is enough.",
    On(t.ROUND_END, _mr_bones), may_be_eternal=False)
add("acrobat", "Acrobat", 6, "×3 mult in a round's last hand.", On(t.MAIN, lambda run: run.hands == 0, times=3))
add("sock_and_buskin", "Sock and Buskin", 6, "A face card scores once more.", On(t.RETRIGGER, face=True, gives=1))
add("troubadour", "Troubadour", 6, "+2 hand size, but 1 hand fewer.", perks={t.HAND_SIZE: 2, t.HANDS: -1})


def _certificate(run: Run, book: Book) -> None:
    card = new_card(run, book)
    set_face(card, pick(run, book, _CERTIFIED_FACE, 52))
    card.seal = roll_seal(uniform(run, book, _CERTIFIED_SEAL))
    add_card(run, book, card, True)
    sort_hand(run)


add("certificate", "Certificate", 6, "Each round adds a card with a seal to the hand.", On(t.FIRST_DEAL, _certificate))
add("smeared", "Smeared Joker", 7, "Suits of one colour count as one.", perks={t.SMEARED: 1})
add("throwback", "Throwback", 6, "×1 mult, and 0.25 more for each blind that the run has skipped.",
    On(t.MAIN, lambda run: 1 + 0.25 * run.skips, times=1))
add("rough_gem", "Rough Gem", 7, "$1 for a scored Diamond.", On(t.SCORED, suit=t.DIAMONDS, money=1))
add("bloodstone", "Bloodstone", 7, "A scored Heart gives ×1.5 mult 1 time in 2.",
    On(t.SCORED, suit=t.HEARTS, chance=(2, "bloodstone"), times=1.5))
add("arrowhead", "Arrowhead", 7, "+50 chips for a scored Spade.", On(t.SCORED, suit=t.SPADES, chips=50))
add("onyx_agate", "Onyx Agate", 7, "+7 mult for a scored Club.", On(t.SCORED, suit=t.CLUBS, mult=7))
add("glass", "Glass Joker", 6, "×{} mult: 0.75 more for each Glass card destroyed.",
    On(t.CARD_DESTROYED, enhancement=t.GLASS, grow=0.75), TIMES_COUNTER, counter=1, gate=t.GLASS, may_perish=False)
add("ring_master", "Showman", 5, "Cards that you own may be offered again.", perks={t.DUPLICATES: 1})


def _flower_pot(run: Run) -> bool:
    filled, wilds = 0, 0
    for place in range(run.played.count):
        card = run.deck[run.played.cards[place]]
        if scores(run.played, place) and card.enhancement == t.WILD:
            wilds += not card.is_debuffed
        elif scores(run.played, place):
            wanted = shown_suits(run, card, False) & ~filled
            filled |= wanted & -wanted
    return count_bits(filled) + wilds >= 4


add("flower_pot", "Flower Pot", 6, "×3 mult if a card of each suit scores.", On(t.MAIN, _flower_pot, times=3))
add("merry_andy", "Merry Andy", 7, "+3 discards, but 1 less hand size.", perks={t.DISCARDS: 3, t.HAND_SIZE: -1})
add("oops", "Oops! All 6s", 4, "Every listed chance is doubled.", perks={t.LUCK: 1})
add("idol", "The Idol", 6, "×2 mult for a scored {idol}. The card changes after each round.",
    On(t.SCORED, lambda run, card: rank_of(card) == run.idol_rank and has_suit(run, card, run.idol_suit), times=2))


def _seeing_double(run: Run) -> bool:
    suits, wilds = 0, 0
    for place in range(run.played.count):
        card = run.deck[run.played.cards[place]]
        if scores(run.played, place) and not card.is_debuffed:
            wilds += card.enhancement == t.WILD
            suits |= 0 if card.enhancement == t.WILD else shown_suits(run, card, False)
    return wilds >= 2 - (suits >> t.CLUBS & 1) - (suits & ~(1 << t.CLUBS) > 0)


add("seeing_double", "Seeing Double", 6, "×2 mult if a Club and another suit score.",
    On(t.MAIN, _seeing_double, times=2))
add("matador", "Matador", 7, "$8 for a hand that sets the boss off.",
    On(t.MAIN, lambda run: run.turn.is_set_off, money=8), On(t.BLOCKED, money=8))
add("satellite", "Satellite", 6, "Each round pays $1 for each different Planet that the run has used.",
    On(t.PAYOUT, lambda run: count_bits(run.planets_used), gives=1))
add("cartomancer", "Cartomancer", 6, "Each blind makes a Tarot.", On(t.BLIND_SET, creates=(t.TAROT, "car")))
add("astronomer", "Astronomer", 8, "Planets and Celestial Packs are free.", perks={t.FREE_PLANETS: 1})
add("bootstraps", "Bootstraps", 7, "+2 mult for each $5.", On(t.MAIN, lambda run: max(run.money, 0) // 5, mult=2))
