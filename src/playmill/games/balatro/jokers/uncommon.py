"""The Uncommon jokers."""

from playmill import kit
from playmill.games.balatro import constants as c
from playmill.games.balatro.jokers.spec import (
    CHIPS_BY_COUNTER,
    MULT_BY_COUNTER,
    TIMES_COUNTER,
    JokerPool,
    On,
    is_lone_first_play,
    scores,
)
from playmill.games.balatro.rules.cards import enhance, flush_suits, has_suit, is_face, rank_of, set_face, shown_suits
from playmill.games.balatro.rules.items import pick_joker, roll_seal, sell_value
from playmill.games.balatro.rules.passives import disable_boss
from playmill.games.balatro.rules.piles import add_card, new_card, sort_hand
from playmill.games.balatro.rules.streams import chance, pick, stream_id, uniform
from playmill.games.balatro.rules.tags import add_tag
from playmill.games.balatro.state import Card, Item, Run
from playmill.games.balatro.tables import RunTables

_MARBLE = stream_id("marb_fr")
_SPACE = stream_id("space")
_MADNESS = stream_id("madness")
_CERTIFIED_FACE = stream_id("cert_fr")
_CERTIFIED_SEAL = stream_id("certsl")

POOL = JokerPool(c.UNCOMMON)
add = POOL.add


# fmt: off
def _stencil(run: Run, me: Item) -> int:
    """Return the number of slots that are empty or hold a Joker Stencil, and at least 1."""
    empty = run.joker_slots - run.joker_count
    for place in range(run.joker_count):
        empty += run.jokers[place].key == me.key
    return max(empty, 1)


add("stencil", "Joker Stencil", 8, "×1 mult for each joker slot that is empty or holds a Stencil.",
    On(c.MAIN, _stencil, times=1))
add("four_fingers", "Four Fingers", 7, "A Flush or Straight needs only 4 cards.", perks={c.FOUR_FINGERS: 1})
add("mime", "Mime", 5, "Held cards act once more.", On(c.HELD_AGAIN, gives=1))


@kit.rule
def _is_destructible(joker: Item) -> bool:
    """Return whether another joker may destroy this one."""
    return not (joker.is_eternal or joker.is_doomed or joker.is_arriving)


def _ceremonial_dagger(run: Run, tables: RunTables) -> int:
    """Destroy the joker to the right if that is possible, and return its sell value."""
    place = run.turn.place + 1
    if place == run.joker_count or not _is_destructible(run.jokers[place]):
        return 0
    run.jokers[place].is_doomed = True
    run.turn.freed_slots += 1
    return sell_value(run, tables, run.jokers[place])


add("ceremonial", "Ceremonial Dagger", 6, "+{} mult. At each blind it eats the next joker, for twice its sell value.",
    On(c.BLIND_SET, _ceremonial_dagger, grow=2), MULT_BY_COUNTER, counter=0, may_perish=False)


def _marble(run: Run, tables: RunTables) -> None:
    card = new_card(run, tables)
    set_face(card, pick(run, tables, _MARBLE, 52))
    card.enhancement = c.STONE
    add_card(run, tables, card, False)


add("marble", "Marble Joker", 6, "Each blind adds a Stone card to the deck.", On(c.BLIND_SET, _marble))
add("loyalty_card", "Loyalty Card", 5, "×4 mult in every sixth hand: when this count, now {}, is 5.",
    On(c.MAIN, lambda me: me.counter == 5, times=4),
    On(c.AFTER, lambda me: -5 if me.counter == 5 else 1, grow=1, even_debuffed=True), counter=0)
add("dusk", "Dusk", 5, "In a round's last hand, cards score once more.",
    On(c.RETRIGGER, lambda run: run.hands == 0, gives=1))
add("fibonacci", "Fibonacci", 8, "+8 mult for a scored Ace, 2, 3, 5 or 8.", On(c.SCORED, ranks="A2358", mult=8))
add("steel_joker", "Steel Joker", 7, "×1 mult, and 0.2 more for each Steel card owned.",
    On(c.MAIN, lambda run: 1 + 0.2 * run.turn.enhanced[c.STEEL], times=1), gate=c.STEEL)
add("hack", "Hack", 6, "A 2, 3, 4 or 5 scores once more.", On(c.RETRIGGER, ranks="2345", gives=1))
add("pareidolia", "Pareidolia", 5, "Every card is a face card.", perks={c.ALL_FACES: 1})


def _space(run: Run, tables: RunTables) -> None:
    if chance(run, tables, _SPACE, 4):
        run.levels[run.played.hand] += 1


add("space", "Space Joker", 5, "The played hand type gains a level 1 time in 4.", On(c.BEFORE, _space))


def _burglar(run: Run) -> None:
    run.hands += 3
    run.discards = 0


add("burglar", "Burglar", 6, "+3 hands, but no discards.", On(c.BLIND_SET, _burglar))


def _blackboard(run: Run) -> bool:
    for place in range(run.held):
        if not flush_suits(run, run.deck[run.hand[place]]) & (1 << c.SPADES | 1 << c.CLUBS):
            return False
    return True


add("blackboard", "Blackboard", 6, "×3 mult if only Spades and Clubs are held.", On(c.MAIN, _blackboard, times=3))


def _sixth_sense(run: Run, card: Card) -> bool:
    if card.is_doomed or rank_of(card) != 6 or not is_lone_first_play(run):
        return False
    card.is_doomed = True
    return True


add("sixth_sense", "Sixth Sense", 6, "A lone 6, as a round's first play, is destroyed and makes a Spectral.",
    On(c.MAY_DESTROY, _sixth_sense, creates=(c.SPECTRAL, "sixth"), copied=False))
add("constellation", "Constellation", 6, "×{} mult: 0.1 more for each Planet used.",
    On(c.PLANET_USED, grow=0.1), TIMES_COUNTER, counter=1, may_perish=False)


def _hiker(card: Card) -> None:
    card.chips += 5


add("hiker", "Hiker", 5, "A scored card gains 5 chips for good.", On(c.SCORED, _hiker))
add("card_sharp", "Card Sharp", 6, "×3 mult for a hand type that the round has seen before.",
    On(c.MAIN, lambda run: run.round_plays[run.played.hand] > 1, times=3))


def _madness(run: Run, tables: RunTables) -> bool:
    if run.stage == c.BOSS:
        return False
    eligible = 0
    for place in range(run.joker_count):
        eligible |= (place != run.turn.place and _is_destructible(run.jokers[place])) << place
    victim = pick_joker(run, tables, _MADNESS, eligible)
    if victim >= 0:
        run.jokers[victim].is_doomed = True
    return True


add("madness", "Madness", 7, "×{} mult. At a Small or Big Blind it gains 0.5, and destroys another joker.",
    On(c.BLIND_SET, _madness, grow=0.5), TIMES_COUNTER, counter=1, may_perish=False)
add("seance", "Seance", 6, "A Straight Flush makes a Spectral.",
    On(c.MAIN, hand=c.STRAIGHT_FLUSH, creates=(c.SPECTRAL, "sea")))


def _vampire(run: Run) -> int:
    """Remove the enhancements of the scoring cards, and return how many there were."""
    drained = 0
    for place in range(run.played.count):
        card = run.deck[run.played.cards[place]]
        if scores(run.played, place) and card.enhancement and not card.is_debuffed:
            enhance(run, card, c.PLAIN)
            run.played.changed |= 1 << place
            drained += 1
    return drained


add("vampire", "Vampire", 7, "×{} mult. It takes the enhancements of scoring cards, for 0.1 each.",
    On(c.BEFORE, _vampire, grow=0.1), TIMES_COUNTER, counter=1, may_perish=False)
add("shortcut", "Shortcut", 7, "A Straight may skip single ranks.", perks={c.SHORTCUT: 1})
add("hologram", "Hologram", 7, "×{} mult: 0.25 more for each card added to the deck.",
    On(c.CARD_ADDED, grow=0.25), TIMES_COUNTER, counter=1, may_perish=False)


def _cloud_9(run: Run) -> int:
    nines = 0
    for place in range(run.deck_size):
        nines += rank_of(run.deck[place]) == 9
    return nines


add("cloud_9", "Cloud 9", 7, "Each round pays $1 for each 9 owned.", On(c.PAYOUT, _cloud_9, gives=1))
add("rocket", "Rocket", 6, "Each round pays ${}, which each boss raises by $2.",
    On(c.ROUND_END, lambda run: run.stage == c.BOSS, grow=2), On(c.PAYOUT, by_counter=True, gives=1),
    counter=1, may_perish=False)


def _midas_mask(run: Run) -> None:
    for place in range(run.played.count):
        if scores(run.played, place) and is_face(run, run.deck[run.played.cards[place]]):
            enhance(run, run.deck[run.played.cards[place]], c.GOLD)
            run.played.changed |= 1 << place


add("midas_mask", "Midas Mask", 7, "Scoring face cards turn Gold.", On(c.BEFORE, _midas_mask, copied=False))


def _luchador(run: Run, tables: RunTables) -> None:
    if run.phase == c.PLAY:
        disable_boss(run, tables)


add("luchador", "Luchador", 5, "Sell it to switch off the boss that is being played.",
    On(c.SOLD, _luchador), may_be_eternal=False)


def _gift_card(run: Run) -> None:
    for place in range(run.joker_count):
        run.jokers[place].extra_value += 1
    for place in range(run.consumable_count):
        run.consumables[place].extra_value += 1


add("gift", "Gift Card", 6, "Jokers and consumables sell for $1 more after each round.", On(c.ROUND_END, _gift_card))
add("turtle_bean", "Turtle Bean", 6, "+{} hand size, and 1 less after each round.",
    On(c.ROUND_END, grow=-1, gone_at=0), perks={c.HAND_SIZE: 1}, perks_follow_counter=True,
    counter=5, may_be_eternal=False)
add("erosion", "Erosion", 6, "+4 mult for each card that the deck is short of its first size.",
    On(c.MAIN, lambda run: max(run.first_deck_size - run.deck_size, 0), mult=4))
add("to_the_moon", "To the Moon", 5, "Each $5 earns $1 more interest.", perks={c.INTEREST: 1})
add("stone", "Stone Joker", 6, "+25 chips for each Stone card owned.",
    On(c.MAIN, lambda run: run.turn.enhanced[c.STONE], chips=25), gate=c.STONE)
add("lucky_cat", "Lucky Cat", 6, "×{} mult: 0.25 more each time that a Lucky card pays off.",
    On(c.SCORED, lambda run: run.turn.was_lucky, grow=0.25), TIMES_COUNTER, counter=1, gate=c.LUCKY, may_perish=False)
add("bull", "Bull", 6, "+2 chips for each dollar.", On(c.MAIN, lambda run: max(run.money, 0), chips=2))
add("diet_cola", "Diet Cola", 6, "Sell it for a Double Tag.",
    On(c.SOLD, lambda run, tables: add_tag(run, tables, tables.double_tag)), may_be_eternal=False)


def _trading_card(run: Run, card: Card) -> bool:
    if run.discards_used or run.chosen.count > 1:
        return False
    card.is_doomed = True
    return True


add("trading", "Trading Card", 6, "A lone card, as a round's first discard, is destroyed and pays $3.",
    On(c.DISCARDED, _trading_card, money=3, copied=False))
add("flash", "Flash Card", 5, "+{} mult: 2 for each reroll of the shop.",
    On(c.REROLLED, grow=2), MULT_BY_COUNTER, counter=0, may_perish=False)
add("trousers", "Spare Trousers", 6, "+{} mult: 2 for each play with Two Pair.",
    On(c.BEFORE, hand=c.TWO_PAIR, grow=2), MULT_BY_COUNTER, counter=0, may_perish=False)
add("ramen", "Ramen", 6, "×{} mult, and 0.01 less for each card discarded.",
    On(c.DISCARDED, grow=-0.01, gone_at=1), TIMES_COUNTER, counter=2, may_be_eternal=False)
add("selzer", "Seltzer", 6, "For {} more hands, cards score once more.",
    On(c.RETRIGGER, gives=1), On(c.AFTER, grow=-1, gone_at=0), counter=10, may_be_eternal=False)
add("castle", "Castle", 6, "+{} chips: 3 for each discarded card of {castle}. The suit changes after each round.",
    On(c.DISCARDED, lambda run, card: has_suit(run, card, run.castle_suit), grow=3), CHIPS_BY_COUNTER,
    counter=0, may_perish=False)


def _mr_bones(run: Run, me: Item) -> None:
    if not run.is_saved and run.goal / 4 <= run.score < run.goal:
        run.is_saved = True
        me.is_doomed = True


add("mr_bones", "Mr. Bones", 5, "Once, a quarter of the goal is enough.",
    On(c.ROUND_END, _mr_bones), may_be_eternal=False)
add("acrobat", "Acrobat", 6, "×3 mult in a round's last hand.", On(c.MAIN, lambda run: run.hands == 0, times=3))
add("sock_and_buskin", "Sock and Buskin", 6, "A face card scores once more.", On(c.RETRIGGER, face=True, gives=1))
add("troubadour", "Troubadour", 6, "+2 hand size, but 1 hand fewer.", perks={c.HAND_SIZE: 2, c.HANDS: -1})


def _certificate(run: Run, tables: RunTables) -> None:
    card = new_card(run, tables)
    set_face(card, pick(run, tables, _CERTIFIED_FACE, 52))
    card.seal = roll_seal(uniform(run, tables, _CERTIFIED_SEAL))
    add_card(run, tables, card, True)
    sort_hand(run)


add("certificate", "Certificate", 6, "Each round adds a card with a seal to the hand.", On(c.FIRST_DEAL, _certificate))
add("smeared", "Smeared Joker", 7, "Suits of one colour count as one.", perks={c.SMEARED: 1})
add("throwback", "Throwback", 6, "×1 mult, and 0.25 more for each blind that the run has skipped.",
    On(c.MAIN, lambda run: 1 + 0.25 * run.skips, times=1))
add("rough_gem", "Rough Gem", 7, "$1 for a scored Diamond.", On(c.SCORED, suit=c.DIAMONDS, money=1))
add("bloodstone", "Bloodstone", 7, "A scored Heart gives ×1.5 mult 1 time in 2.",
    On(c.SCORED, suit=c.HEARTS, chance=(2, "bloodstone"), times=1.5))
add("arrowhead", "Arrowhead", 7, "+50 chips for a scored Spade.", On(c.SCORED, suit=c.SPADES, chips=50))
add("onyx_agate", "Onyx Agate", 7, "+7 mult for a scored Club.", On(c.SCORED, suit=c.CLUBS, mult=7))
add("glass", "Glass Joker", 6, "×{} mult: 0.75 more for each Glass card destroyed.",
    On(c.CARD_DESTROYED, enhancement=c.GLASS, grow=0.75), TIMES_COUNTER, counter=1, gate=c.GLASS, may_perish=False)
add("ring_master", "Showman", 5, "Cards that you own may be offered again.", perks={c.DUPLICATES: 1})


def _flower_pot(run: Run) -> bool:
    """Return whether all four suits score. Each card fills one suit, and Wild cards fill those left over."""
    filled = 0
    wilds = 0
    for place in range(run.played.count):
        card = run.deck[run.played.cards[place]]
        if scores(run.played, place) and card.enhancement == c.WILD:
            wilds += not card.is_debuffed
        elif scores(run.played, place):
            wanted = shown_suits(run, card, False) & ~filled
            filled |= wanted & -wanted  # the lowest bit
    return kit.count_bits(filled) + wilds >= 4


add("flower_pot", "Flower Pot", 6, "×3 mult if a card of each suit scores.", On(c.MAIN, _flower_pot, times=3))
add("merry_andy", "Merry Andy", 7, "+3 discards, but 1 less hand size.", perks={c.DISCARDS: 3, c.HAND_SIZE: -1})
add("oops", "Oops! All 6s", 4, "Every listed chance is doubled.", perks={c.LUCK: 1})
add("idol", "The Idol", 6, "×2 mult for a scored {idol}. The card changes after each round.",
    On(c.SCORED, lambda run, card: rank_of(card) == run.idol_rank and has_suit(run, card, run.idol_suit), times=2))


def _seeing_double(run: Run) -> bool:
    """Return whether a Club and another suit score. A Wild card stands in for one of them."""
    suits = wilds = 0
    for place in range(run.played.count):
        card = run.deck[run.played.cards[place]]
        if scores(run.played, place) and not card.is_debuffed:
            if card.enhancement == c.WILD:
                wilds += 1
            else:
                suits |= shown_suits(run, card, False)
    has_club = suits >> c.CLUBS & 1
    has_other = suits & ~(1 << c.CLUBS) > 0
    return has_club + has_other + wilds >= 2


add("seeing_double", "Seeing Double", 6, "×2 mult if a Club and another suit score.",
    On(c.MAIN, _seeing_double, times=2))
add("matador", "Matador", 7, "$8 for a hand that sets the boss off.",
    On(c.MAIN, lambda run: run.turn.is_set_off, money=8), On(c.BLOCKED, money=8))
add("satellite", "Satellite", 6, "Each round pays $1 for each different Planet that the run has used.",
    On(c.PAYOUT, lambda run: kit.count_bits(run.planets_used), gives=1))
add("cartomancer", "Cartomancer", 6, "Each blind makes a Tarot.", On(c.BLIND_SET, creates=(c.TAROT, "car")))
add("astronomer", "Astronomer", 8, "Planets and Celestial Packs are free.", perks={c.FREE_PLANETS: 1})
add("bootstraps", "Bootstraps", 7, "+2 mult for each $5.", On(c.MAIN, lambda run: max(run.money, 0) // 5, mult=2))
