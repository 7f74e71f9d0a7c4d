"""The Common jokers."""

from playmill import kit
from playmill.games.balatro import constants as c
from playmill.games.balatro.jokers.spec import CHIPS_BY_COUNTER, MULT_BY_COUNTER, JokerPool, On, scores
from playmill.games.balatro.rules.cards import chips_of, is_face, rank_of
from playmill.games.balatro.rules.items import TO_DO, add_random_item, jokers_value, sell_value
from playmill.games.balatro.rules.poker import pick_hand_type
from playmill.games.balatro.rules.streams import chance, pick, source_id, stream_id
from playmill.games.balatro.state import Card, Item, Run
from playmill.games.balatro.tables import RunTables

_MISPRINT = stream_id("misprint")
_GROS_MICHEL = stream_id("gros_michel")
_CAVENDISH = stream_id("cavendish")
_FROM_RIFF_RAFF = source_id("rif")

POOL = JokerPool(c.COMMON)
add = POOL.add

# fmt: off
add("joker", "Joker", 2, "+4 mult.", On(c.MAIN, mult=4))
add("greedy_joker", "Greedy Joker", 5, "+3 mult for a scored Diamond.", On(c.SCORED, suit=c.DIAMONDS, mult=3))
add("lusty_joker", "Lusty Joker", 5, "+3 mult for a scored Heart.", On(c.SCORED, suit=c.HEARTS, mult=3))
add("wrathful_joker", "Wrathful Joker", 5, "+3 mult for a scored Spade.", On(c.SCORED, suit=c.SPADES, mult=3))
add("gluttenous_joker", "Gluttonous Joker", 5, "+3 mult for a scored Club.", On(c.SCORED, suit=c.CLUBS, mult=3))
add("jolly", "Jolly Joker", 3, "+8 mult with a Pair.", On(c.MAIN, hand=c.PAIR, mult=8))
add("zany", "Zany Joker", 4, "+12 mult with Three of a Kind.", On(c.MAIN, hand=c.THREE_OF_A_KIND, mult=12))
add("mad", "Mad Joker", 4, "+10 mult with Two Pair.", On(c.MAIN, hand=c.TWO_PAIR, mult=10))
add("crazy", "Crazy Joker", 4, "+12 mult with a Straight.", On(c.MAIN, hand=c.STRAIGHT, mult=12))
add("droll", "Droll Joker", 4, "+10 mult with a Flush.", On(c.MAIN, hand=c.FLUSH, mult=10))
add("sly", "Sly Joker", 3, "+50 chips with a Pair.", On(c.MAIN, hand=c.PAIR, chips=50))
add("wily", "Wily Joker", 4, "+100 chips with Three of a Kind.", On(c.MAIN, hand=c.THREE_OF_A_KIND, chips=100))
add("clever", "Clever Joker", 4, "+80 chips with Two Pair.", On(c.MAIN, hand=c.TWO_PAIR, chips=80))
add("devious", "Devious Joker", 4, "+100 chips with a Straight.", On(c.MAIN, hand=c.STRAIGHT, chips=100))
add("crafty", "Crafty Joker", 4, "+80 chips with a Flush.", On(c.MAIN, hand=c.FLUSH, chips=80))
add("half", "Half Joker", 5, "+20 mult for a play of up to 3 cards.",
    On(c.MAIN, lambda run: run.played.count <= 3, mult=20))
add("credit_card", "Credit Card", 1, "You may go $20 into debt.", perks={c.CREDIT: 20})
add("banner", "Banner", 5, "+30 chips for each discard left.", On(c.MAIN, lambda run: run.discards, chips=30))
add("mystic_summit", "Mystic Summit", 5, "+15 mult once the discards are spent.",
    On(c.MAIN, lambda run: run.discards == 0, mult=15))
add("8_ball", "8 Ball", 5, "A scored 8 makes a Tarot 1 time in 4.",
    On(c.SCORED, ranks="8", chance=(4, "8ball"), creates=(c.TAROT, "8ba")))
add("misprint", "Misprint", 4, "+0 to 23 mult, at random.",
    On(c.MAIN, lambda run, tables: pick(run, tables, _MISPRINT, 24), mult=1))


def _raised_fist(run: Run, card: Card) -> int:
    """Return the card's chips if it is the rightmost of the lowest held cards, and else 0."""
    lowest = c.ACE
    serial = 0
    for place in range(run.held):
        other = run.deck[run.hand[place]]
        if 0 < rank_of(other) <= lowest:
            lowest = other.rank
            serial = other.serial
    return chips_of(card.rank) if card.serial == serial else 0


add("raised_fist", "Raised Fist", 5, "The lowest held card adds twice its chips to mult.",
    On(c.HELD, _raised_fist, mult=2))
add("chaos", "Chaos the Clown", 4, "One reroll in each shop is free.", perks={c.FREE_REROLLS: 1})
add("scary_face", "Scary Face", 4, "+30 chips for a scored face card.", On(c.SCORED, face=True, chips=30))
add("abstract", "Abstract Joker", 4, "+3 mult for each joker.", On(c.MAIN, lambda run: run.joker_count, mult=3))
add("delayed_grat", "Delayed Gratification", 4, "A round without a discard pays $2 for each one left.",
    On(c.PAYOUT, lambda run: 0 if run.discards_used else run.discards, gives=2))


def _gros_michel(run: Run, tables: RunTables, me: Item) -> None:
    if chance(run, tables, _GROS_MICHEL, 6):
        me.is_doomed = True
        run.has_seen_extinction = True


add("gros_michel", "Gros Michel", 5, "+15 mult. After a round, it dies out 1 time in 6.",
    On(c.MAIN, mult=15), On(c.ROUND_END, _gros_michel), gate=c.NO_EXTINCTION, may_be_eternal=False)
add("even_steven", "Even Steven", 4, "+4 mult for a scored 2, 4, 6, 8 or 10.", On(c.SCORED, ranks="2468T", mult=4))
add("odd_todd", "Odd Todd", 4, "+31 chips for a scored Ace, 3, 5, 7 or 9.", On(c.SCORED, ranks="A3579", chips=31))
add("scholar", "Scholar", 4, "+20 chips and +4 mult for a scored Ace.", On(c.SCORED, ranks="A", chips=20, mult=4))
add("business", "Business Card", 4, "A scored face card pays $2 1 time in 2.",
    On(c.SCORED, face=True, chance=(2, "business"), money=2))
add("supernova", "Supernova", 5, "+1 mult for each time that the run has played this hand type.",
    On(c.MAIN, lambda run: run.plays[run.played.hand], mult=1))


@kit.rule
def _first_face(run: Run) -> int:
    """Return the serial of the first scoring face card, or 0."""
    for place in range(run.played.count):
        if scores(run.played, place) and is_face(run, run.deck[run.played.cards[place]]):
            return run.deck[run.played.cards[place]].serial
    return 0


add("ride_the_bus", "Ride the Bus", 6, "+{} mult: 1 for each hand in a row that scores no face card.",
    On(c.BEFORE, lambda run, me: -me.counter if _first_face(run) else 1.0, grow=1), MULT_BY_COUNTER,
    counter=0, may_perish=False)


def _egg(me: Item) -> None:
    me.extra_value += 3


add("egg", "Egg", 4, "It sells for $3 more after each round.", On(c.ROUND_END, _egg))
add("runner", "Runner", 5, "+{} chips: 15 for each Straight played.",
    On(c.BEFORE, hand=c.STRAIGHT, grow=15), CHIPS_BY_COUNTER, counter=0, may_perish=False)
add("ice_cream", "Ice Cream", 5, "+{} chips, and 5 fewer after each hand.",
    CHIPS_BY_COUNTER, On(c.AFTER, grow=-5, gone_at=0), counter=100, may_be_eternal=False)
add("splash", "Splash", 3, "Every played card scores.", perks={c.SPLASH: 1})
add("blue_joker", "Blue Joker", 5, "+2 chips for each card in the draw pile.",
    On(c.MAIN, lambda run: run.pile_size, chips=2))


def _faceless(run: Run) -> bool:
    """Return whether at least 3 face cards are discarded. This holds only at the last card, so the joker pays once."""
    faces = 0
    for place in range(run.chosen.count):
        faces += is_face(run, run.deck[run.chosen.cards[place]])
    return run.turn.is_last_card and faces >= 3


add("faceless", "Faceless Joker", 4, "$5 for discarding at least 3 face cards at once.",
    On(c.DISCARDED, _faceless, money=5))
add("green_joker", "Green Joker", 4, "+{} mult: 1 for each hand, less 1 for each discard.",
    On(c.BEFORE, grow=1), On(c.DISCARDED, lambda run, me: run.turn.is_last_card and me.counter > 0, grow=-1),
    MULT_BY_COUNTER, counter=0, may_perish=False)


def _superposition(run: Run) -> bool:
    for place in range(run.played.count):
        if scores(run.played, place) and rank_of(run.deck[run.played.cards[place]]) == c.ACE:
            return True
    return False


add("superposition", "Superposition", 4, "A Straight that scores an Ace makes a Tarot.",
    On(c.MAIN, _superposition, hand=c.STRAIGHT, creates=(c.TAROT, "sup")))


def _to_do_list(run: Run, tables: RunTables, me: Item) -> None:
    me.counter = pick_hand_type(run, tables, TO_DO, int(me.counter))


add("todo_list", "To Do List", 4, "$4 for a {}. The hand type changes after each round.",
    On(c.BEFORE, lambda run, me: run.played.hand == me.counter, money=4), On(c.ROUND_END, _to_do_list),
    counter=0, names_hand=True)


def _cavendish(run: Run, tables: RunTables, me: Item) -> None:
    me.is_doomed = chance(run, tables, _CAVENDISH, 1000)


add("cavendish", "Cavendish", 4, "×3 mult. After a round, it is lost 1 time in 1,000.",
    On(c.MAIN, times=3), On(c.ROUND_END, _cavendish), gate=c.EXTINCTION, may_be_eternal=False)
add("red_card", "Red Card", 5, "+{} mult: 3 for each pack skipped.",
    On(c.PACK_SKIPPED, grow=3), MULT_BY_COUNTER, counter=0, may_perish=False)
add("square", "Square Joker", 4, "+{} chips: 4 for each play of exactly 4 cards.",
    On(c.BEFORE, lambda run: run.played.count == 4, grow=4), CHIPS_BY_COUNTER, counter=0, may_perish=False)


def _riff_raff(run: Run, tables: RunTables) -> None:
    for _ in range(min(2, run.joker_slots + run.turn.freed_slots - run.joker_count)):
        add_random_item(run, tables, c.COMMON, _FROM_RIFF_RAFF)


add("riff_raff", "Riff-raff", 6, "Each blind starts with 2 more Common jokers, if they fit.",
    On(c.BLIND_SET, _riff_raff))
add("photograph", "Photograph", 5, "×2 mult for the first scored face card.",
    On(c.SCORED, lambda run, card: card.serial == _first_face(run), times=2))
add("reserved_parking", "Reserved Parking", 6, "A held face card pays $1 1 time in 2.",
    On(c.HELD, face=True, chance=(2, "parking"), money=1))
add("mail", "Mail-In Rebate", 4, "$5 for each discarded {mail}. The rank changes after each round.",
    On(c.DISCARDED, lambda run, card: not card.is_debuffed and rank_of(card) == run.mail_rank, money=5))
add("hallucination", "Hallucination", 4, "Opening a pack makes a Tarot 1 time in 2.",
    On(c.PACK_OPENED, chance=(2, "halu@"), creates=(c.TAROT, "hal")))
add("fortune_teller", "Fortune Teller", 6, "+1 mult for each Tarot that the run has used.",
    On(c.MAIN, lambda run: run.tarots_used, mult=1))
add("juggler", "Juggler", 4, "+1 hand size.", perks={c.HAND_SIZE: 1})
add("drunkard", "Drunkard", 4, "+1 discard.", perks={c.DISCARDS: 1})
add("golden", "Golden Joker", 6, "Each round pays $4 more.", On(c.PAYOUT, gives=4))
add("popcorn", "Popcorn", 5, "+{} mult, and 4 less after each round.",
    MULT_BY_COUNTER, On(c.ROUND_END, grow=-4, gone_at=0), counter=20, may_be_eternal=False)
add("walkie_talkie", "Walkie Talkie", 4, "+10 chips and +4 mult for a scored 10 or 4.",
    On(c.SCORED, ranks="T4", chips=10, mult=4))
add("smiley", "Smiley Face", 4, "+5 mult for a scored face card.", On(c.SCORED, face=True, mult=5))
add("ticket", "Golden Ticket", 5, "$4 for a scored Gold card.", On(c.SCORED, enhancement=c.GOLD, money=4), gate=c.GOLD)
add("swashbuckler", "Swashbuckler", 4, "+1 mult for each dollar that the other jokers sell for.",
    On(c.MAIN, lambda run, tables, me: jokers_value(run, tables) - sell_value(run, tables, me), mult=1))


def _hanging_chad(run: Run, card: Card) -> bool:
    place = 0
    while not scores(run.played, place):
        place += 1
    return run.deck[run.played.cards[place]].serial == card.serial


add("hanging_chad", "Hanging Chad", 4, "The first scored card scores twice more.",
    On(c.RETRIGGER, _hanging_chad, gives=2))
add("shoot_the_moon", "Shoot the Moon", 5, "+13 mult for a held Queen.", On(c.HELD, ranks="Q", mult=13))
