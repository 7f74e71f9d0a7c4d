"""The Common jokers."""

from playmill import kit
from playmill.games.balatro import terms as t
from playmill.games.balatro.jokers.declaring import CHIPS_BY_COUNTER, MULT_BY_COUNTER, On, Pool, scores
from playmill.games.balatro.rules.cards import chips_of, is_face, rank_of
from playmill.games.balatro.rules.items import TO_DO, gain_random, jokers_value, sell_value
from playmill.games.balatro.rules.poker import pick_hand_type
from playmill.games.balatro.rules.streams import chance, pick, sources, streams
from playmill.games.balatro.state import Book, Card, Item, Run

_MISPRINT, _GROS_MICHEL, _CAVENDISH = streams("misprint", "gros_michel", "cavendish")
(_FROM_RIFF_RAFF,) = sources("rif")

POOL = Pool(t.COMMON)
add = POOL.add

# fmt: off
add("joker", "Joker", 2, "+4 mult.", On(t.MAIN, mult=4))
add("greedy_joker", "Greedy Joker", 5, "+3 mult for a scored Diamond.", On(t.SCORED, suit=t.DIAMONDS, mult=3))
add("lusty_joker", "Lusty Joker", 5, "+3 mult for a scored Heart.", On(t.SCORED, suit=t.HEARTS, mult=3))
add("wrathful_joker", "Wrathful Joker", 5, "+3 mult for a scored Spade.", On(t.SCORED, suit=t.SPADES, mult=3))
add("gluttenous_joker", "Gluttonous Joker", 5, "+3 mult for a scored Club.", On(t.SCORED, suit=t.CLUBS, mult=3))
add("jolly", "Jolly Joker", 3, "+8 mult with a Pair.", On(t.MAIN, hand=t.PAIR, mult=8))
add("zany", "Zany Joker", 4, "+12 mult with Three of a Kind.", On(t.MAIN, hand=t.THREE_OF_A_KIND, mult=12))
add("mad", "Mad Joker", 4, "+10 mult with Two Pair.", On(t.MAIN, hand=t.TWO_PAIR, mult=10))
add("crazy", "Crazy Joker", 4, "+12 mult with a Straight.", On(t.MAIN, hand=t.STRAIGHT, mult=12))
add("droll", "Droll Joker", 4, "+10 mult with a Flush.", On(t.MAIN, hand=t.FLUSH, mult=10))
add("sly", "Sly Joker", 3, "+50 chips with a Pair.", On(t.MAIN, hand=t.PAIR, chips=50))
add("wily", "Wily Joker", 4, "+100 chips with Three of a Kind.", On(t.MAIN, hand=t.THREE_OF_A_KIND, chips=100))
add("clever", "Clever Joker", 4, "+80 chips with Two Pair.", On(t.MAIN, hand=t.TWO_PAIR, chips=80))
add("devious", "Devious Joker", 4, "+100 chips with a Straight.", On(t.MAIN, hand=t.STRAIGHT, chips=100))
add("crafty", "Crafty Joker", 4, "+80 chips with a Flush.", On(t.MAIN, hand=t.FLUSH, chips=80))
add("half", "Half Joker", 5, "+20 mult for a play of up to 3 cards.",
    On(t.MAIN, lambda run: run.played.count <= 3, mult=20))
add("credit_card", "Credit Card", 1, "You may go $20 into debt.", perks={t.CREDIT: 20})
add("banner", "Banner", 5, "+30 chips for each discard left.", On(t.MAIN, lambda run: run.discards, chips=30))
add("mystic_summit", "Mystic Summit", 5, "+15 mult once the discards are spent.",
    On(t.MAIN, lambda run: run.discards == 0, mult=15))
add("8_ball", "8 Ball", 5, "A scored 8 makes a Tarot 1 time in 4.",
    On(t.SCORED, ranks="8", chance=(4, "8ball"), creates=(t.TAROT, "8ba")))
add("misprint", "Misprint", 4, "+0 to 23 mult, at random.",
    On(t.MAIN, lambda run, book: pick(run, book, _MISPRINT, 24), mult=1))


def _raised_fist(run: Run, card: Card) -> int:
    lowest, serial = t.ACE, 0
    for place in range(run.held):
        other = run.deck[run.hand[place]]
        if 0 < rank_of(other) <= lowest:
            lowest, serial = other.rank, other.serial
    return chips_of(card.rank) if card.serial == serial else 0


add("raised_fist", "Raised Fist", 5, "The lowest held card adds twice its chips to mult.",
    On(t.HELD, _raised_fist, mult=2))
add("chaos", "Chaos the Clown", 4, "One reroll in each shop is free.", perks={t.FREE_REROLLS: 1})
add("scary_face", "Scary Face", 4, "+30 chips for a scored face card.", On(t.SCORED, face=True, chips=30))
add("abstract", "Abstract Joker", 4, "+3 mult for each joker.", On(t.MAIN, lambda run: run.joker_count, mult=3))
add("delayed_grat", "Delayed Gratification", 4, "A round without a discard pays $2 for each one left.",
    On(t.PAYOUT, lambda run: run.discards * (run.discards_used == 0), gives=2))


def _gros_michel(run: Run, book: Book, me: Item) -> None:
    if chance(run, book, _GROS_MICHEL, 6):
        me.is_doomed = run.has_seen_extinction = True


add("gros_michel", "Gros Michel", 5, "+15 mult. After a round, it dies out 1 time in 6.",
    On(t.MAIN, mult=15), On(t.ROUND_END, _gros_michel), gate=t.NO_EXTINCTION, may_be_eternal=False)
add("even_steven", "Even Steven", 4, "+4 mult for a scored 2, 4, 6, 8 or 10.", On(t.SCORED, ranks="2468T", mult=4))
add("odd_todd", "Odd Todd", 4, "+31 chips for a scored Ace, 3, 5, 7 or 9.", On(t.SCORED, ranks="A3579", chips=31))
add("scholar", "Scholar", 4, "+20 chips and +4 mult for a scored Ace.", On(t.SCORED, ranks="A", chips=20, mult=4))
add("business", "Business Card", 4, "A scored face card pays $2 1 time in 2.",
    On(t.SCORED, face=True, chance=(2, "business"), money=2))
add("supernova", "Supernova", 5, "+1 mult for each time that the run has played this hand type.",
    On(t.MAIN, lambda run: run.plays[run.played.hand], mult=1))


@kit.rule
def _first_face(run: Run) -> int:
    """The serial of the first scoring face card, or 0."""
    for place in range(run.played.count):
        if scores(run.played, place) and is_face(run, run.deck[run.played.cards[place]]):
            return run.deck[run.played.cards[place]].serial
    return 0


add("ride_the_bus", "Ride the Bus", 6, "+{} mult: 1 for each hand in a row that scores no face card.",
    On(t.BEFORE, lambda run, me: -me.counter if _first_face(run) else 1.0, grow=1), MULT_BY_COUNTER,
    counter=0, may_perish=False)


def _egg(me: Item) -> None:
    me.extra_value += 3


add("egg", "Egg", 4, "It sells for $3 more after each round.", On(t.ROUND_END, _egg))
add("runner", "Runner", 5, "+{} chips: 15 for each Straight played.",
    On(t.BEFORE, hand=t.STRAIGHT, grow=15), CHIPS_BY_COUNTER, counter=0, may_perish=False)
add("ice_cream", "Ice Cream", 5, "+{} chips, and 5 fewer after each hand.",
    CHIPS_BY_COUNTER, On(t.AFTER, grow=-5, gone_at=0), counter=100, may_be_eternal=False)
add("splash", "Splash", 3, "Every played card scores.", perks={t.SPLASH: 1})
add("blue_joker", "Blue Joker", 5, "+2 chips for each card in the draw pile.",
    On(t.MAIN, lambda run: run.pile_size, chips=2))


def _faceless(run: Run) -> bool:
    faces = 0
    for place in range(run.chosen.count):
        faces += is_face(run, run.deck[run.chosen.cards[place]])
    return run.turn.is_last_card and faces >= 3


add("faceless", "Faceless Joker", 4, "$5 for discarding at least 3 face cards at once.",
    On(t.DISCARDED, _faceless, money=5))
add("green_joker", "Green Joker", 4, "+{} mult: 1 for each hand, less 1 for each discard.",
    On(t.BEFORE, grow=1), On(t.DISCARDED, lambda run, me: run.turn.is_last_card and me.counter > 0, grow=-1),
    MULT_BY_COUNTER, counter=0, may_perish=False)


def _superposition(run: Run) -> bool:
    for place in range(run.played.count):
        if scores(run.played, place) and rank_of(run.deck[run.played.cards[place]]) == t.ACE:
            return True
    return False


add("superposition", "Superposition", 4, "A Straight that scores an Ace makes a Tarot.",
    On(t.MAIN, _superposition, hand=t.STRAIGHT, creates=(t.TAROT, "sup")))


def _to_do_list(run: Run, book: Book, me: Item) -> None:
    me.counter = pick_hand_type(run, book, TO_DO, int(me.counter))


add("todo_list", "To Do List", 4, "$4 for a {}. The hand type changes after each round.",
    On(t.BEFORE, lambda run, me: run.played.hand == me.counter, money=4), On(t.ROUND_END, _to_do_list),
    counter=0, names_hand=True)


def _cavendish(run: Run, book: Book, me: Item) -> None:
    me.is_doomed = chance(run, book, _CAVENDISH, 1000)


add("cavendish", "Cavendish", 4, "×3 mult. After a round, it is lost 1 time in 1,000.",
    On(t.MAIN, times=3), On(t.ROUND_END, _cavendish), gate=t.EXTINCTION, may_be_eternal=False)
add("red_card", "Red Card", 5, "+{} mult: 3 for each pack skipped.",
    On(t.PACK_SKIPPED, grow=3), MULT_BY_COUNTER, counter=0, may_perish=False)
add("square", "Square Joker", 4, "+{} chips: 4 for each play of exactly 4 cards.",
    On(t.BEFORE, lambda run: run.played.count == 4, grow=4), CHIPS_BY_COUNTER, counter=0, may_perish=False)


def _riff_raff(run: Run, book: Book) -> None:
    for _ in range(min(2, run.joker_slots + run.turn.freed_slots - run.joker_count)):
        gain_random(run, book, t.COMMON, _FROM_RIFF_RAFF)


add("riff_raff", "Riff-raff", 6, "Each blind starts with 2 more Common jokers, if they fit.",
    On(t.BLIND_SET, _riff_raff))
add("photograph", "Photograph", 5, "×2 mult for the first scored face card.",
    On(t.SCORED, lambda run, card: card.serial == _first_face(run), times=2))
add("reserved_parking", "Reserved Parking", 6, "A held face card pays $1 1 time in 2.",
    On(t.HELD, face=True, chance=(2, "parking"), money=1))
add("mail", "Mail-In Rebate", 4, "$5 for each discarded {mail}. The rank changes after each round.",
    On(t.DISCARDED, lambda run, card: not card.is_debuffed and rank_of(card) == run.mail_rank, money=5))
add("hallucination", "Hallucination", 4, "Opening a pack makes a Tarot 1 time in 2.",
    On(t.PACK_OPENED, chance=(2, "halu@"), creates=(t.TAROT, "hal")))
add("fortune_teller", "Fortune Teller", 6, "+1 mult for each Tarot that the run has used.",
    On(t.MAIN, lambda run: run.tarots_used, mult=1))
add("juggler", "Juggler", 4, "+1 hand size.", perks={t.HAND_SIZE: 1})
add("drunkard", "Drunkard", 4, "+1 discard.", perks={t.DISCARDS: 1})
add("golden", "Golden Joker", 6, "Each round pays $4 more.", On(t.PAYOUT, gives=4))
add("popcorn", "Popcorn", 5, "+{} mult, and 4 less after each round.",
    MULT_BY_COUNTER, On(t.ROUND_END, grow=-4, gone_at=0), counter=20, may_be_eternal=False)
add("walkie_talkie", "Walkie Talkie", 4, "+10 chips and +4 mult for a scored 10 or 4.",
    On(t.SCORED, ranks="T4", chips=10, mult=4))
add("smiley", "Smiley Face", 4, "+5 mult for a scored face card.", On(t.SCORED, face=True, mult=5))
add("ticket", "Golden Ticket", 5, "$4 for a scored Gold card.", On(t.SCORED, enhancement=t.GOLD, money=4), gate=t.GOLD)
add("swashbuckler", "Swashbuckler", 4, "+1 mult for each dollar that the other jokers sell for.",
    On(t.MAIN, lambda run, book, me: jokers_value(run, book) - sell_value(run, book, me), mult=1))


def _hanging_chad(run: Run, card: Card) -> bool:
    place = 0
    while not scores(run.played, place):
        place += 1
    return run.deck[run.played.cards[place]].serial == card.serial


add("hanging_chad", "Hanging Chad", 4, "The first scored card scores twice more.",
    On(t.RETRIGGER, _hanging_chad, gives=2))
add("shoot_the_moon", "Shoot the Moon", 5, "+13 mult for a held Queen.", On(t.HELD, ranks="Q", mult=13))
