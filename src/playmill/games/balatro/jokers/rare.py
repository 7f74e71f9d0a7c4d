"""The Rare and Legendary jokers."""

from playmill.games.balatro import constants as c
from playmill.games.balatro.jokers.spec import CHIPS_BY_COUNTER, TIMES_COUNTER, JokerPool, On, is_lone_first_play
from playmill.games.balatro.rules.cards import has_suit
from playmill.games.balatro.rules.items import add_item, add_joker_copy, create_copy, order_by_serial, pick_joker
from playmill.games.balatro.rules.piles import add_copy
from playmill.games.balatro.rules.poker import classify
from playmill.games.balatro.rules.streams import pick, stream_id
from playmill.games.balatro.state import ALL_PLACES, Item, Run
from playmill.games.balatro.tables import RunTables

_INVISIBLE = stream_id("invisible")
_PERKEO = stream_id("perkeo")

POOL = JokerPool(c.RARE)
LEGENDS = JokerPool(c.LEGENDARY)
add = POOL.add


# fmt: off
def _dna(run: Run, tables: RunTables) -> None:
    if is_lone_first_play(run):
        add_copy(run, tables, run.deck[run.played.cards[0]])


add("dna", "DNA", 8, "A lone card, as a round's first play, is copied into the hand.", On(c.BEFORE, _dna))
add("vagabond", "Vagabond", 8, "A hand played with $4 or less makes a Tarot.",
    On(c.MAIN, lambda run: run.turn.opening_money <= 4, creates=(c.TAROT, "vag")))
add("baron", "Baron", 8, "×1.5 mult for a held King.", On(c.HELD, ranks="K", times=1.5))


def _obelisk(run: Run, me: Item) -> bool:
    """Return whether another hand type has been played as often as this one. If none has, reset the counter."""
    for hand in range(c.HAND_TYPES):
        if hand != run.played.hand and run.plays[hand] >= run.plays[run.played.hand]:
            return True
    me.counter = 1
    return False


add("obelisk", "Obelisk", 8, "×{} mult: 0.2 more for each hand in a row that is not your most played.",
    On(c.BEFORE, _obelisk, grow=0.2), TIMES_COUNTER, counter=1, may_perish=False)
add("baseball", "Baseball Card", 8, "×1.5 mult for each Uncommon joker.",
    On(c.OTHER_JOKER, lambda run, tables: tables.entries[run.turn.other].kind == c.UNCOMMON, times=1.5))
add("ancient", "Ancient Joker", 8, "×1.5 mult for a scored card of {ancient}. The suit changes after each round.",
    On(c.SCORED, lambda run, card: has_suit(run, card, run.ancient_suit), times=1.5))
add("campfire", "Campfire", 9, "×{} mult: 0.25 more for each card sold since the last boss.",
    On(c.OTHER_SOLD, grow=0.25),
    On(c.ROUND_END, lambda run, me: 1 - me.counter if run.stage == c.BOSS else 0.0, grow=1), TIMES_COUNTER, counter=1)
add("blueprint", "Blueprint", 10, "It acts as the joker to its right.", copies=c.COPIES_NEXT)
add("wee", "Wee Joker", 8, "+{} chips: 8 for each 2 scored.",
    On(c.SCORED, ranks="2", grow=8), CHIPS_BY_COUNTER, counter=0, may_perish=False)
add("hit_the_road", "Hit the Road", 8, "×{} mult: 0.5 more for each Jack discarded in this round.",
    On(c.DISCARDED, ranks="J", grow=0.5), On(c.ROUND_END, lambda me: 1 - me.counter, grow=1), TIMES_COUNTER, counter=1)
add("duo", "The Duo", 8, "×2 mult with a Pair.", On(c.MAIN, hand=c.PAIR, times=2))
add("trio", "The Trio", 8, "×3 mult with Three of a Kind.", On(c.MAIN, hand=c.THREE_OF_A_KIND, times=3))
add("family", "The Family", 8, "×4 mult with Four of a Kind.", On(c.MAIN, hand=c.FOUR_OF_A_KIND, times=4))
add("order", "The Order", 8, "×3 mult with a Straight.", On(c.MAIN, hand=c.STRAIGHT, times=3))
add("tribe", "The Tribe", 8, "×2 mult with a Flush.", On(c.MAIN, hand=c.FLUSH, times=2))
add("stuntman", "Stuntman", 7, "+250 chips, but 2 less hand size.", On(c.MAIN, chips=250), perks={c.HAND_SIZE: -2})


def _invisible(run: Run, tables: RunTables, me: Item) -> None:
    place = pick_joker(run, tables, _INVISIBLE, ~(1 << run.turn.place)) if me.counter >= 2 else -1
    if place >= 0:
        add_joker_copy(run, tables, run.jokers[place])


add("invisible", "Invisible Joker", 8, "After 2 rounds ({} so far), sell it for a copy of a random joker.",
    On(c.ROUND_END, grow=1), On(c.SOLD, _invisible, copied=False), counter=0, copy_restarts=True, may_be_eternal=False)
add("brainstorm", "Brainstorm", 10, "It acts as the first joker.", copies=c.COPIES_FIRST)
add("drivers_license", "Driver's License", 7, "×3 mult if you own 16 enhanced cards.",
    On(c.MAIN, lambda run: run.turn.enhanced_cards >= 16, times=3))


def _burnt(run: Run) -> None:
    if run.discards_used == 0:
        classify(run, run.chosen)
        run.levels[run.chosen.hand] += 1


add("burnt", "Burnt Joker", 8, "The hand type of a round's first discard gains a level.", On(c.DISCARDING, _burnt))

add = LEGENDS.add

add("caino", "Canio", 20, "×{} mult: 1 more for each face card destroyed.",
    On(c.CARD_DESTROYED, face=True, grow=1), TIMES_COUNTER, counter=1)
add("triboulet", "Triboulet", 20, "×2 mult for a scored King or Queen.", On(c.SCORED, ranks="KQ", times=2))


def _yorick(me: Item) -> bool:
    """Count a discarded card, and return whether the countdown has restarted."""
    me.countdown = me.countdown - 1 or 23
    return me.countdown == 23


add("yorick", "Yorick", 20, "×{} mult: 1 more for every 23 cards discarded.",
    On(c.DISCARDED, _yorick, grow=1), TIMES_COUNTER, counter=1, countdown=23)
add("chicot", "Chicot", 20, "Every boss is switched off.", perks={c.NO_BOSS: 1})


def _perkeo(run: Run, tables: RunTables) -> None:
    count = order_by_serial(run, run.consumables, run.consumable_count, ALL_PLACES)
    if count:
        create_copy(run, tables, run.spare, run.consumables[run.order[pick(run, tables, _PERKEO, count)]])
        run.spare.card.edition = c.NEGATIVE
        add_item(run, tables, run.spare)


add("perkeo", "Perkeo", 20, "Leaving a shop makes a Negative copy of one of your consumables.",
    On(c.SHOP_LEFT, _perkeo))
