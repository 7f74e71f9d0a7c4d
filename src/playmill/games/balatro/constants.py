"""The numbers that stand for the game's phases, moves, cards, events and effects.

They are plain integers, so that they can index arrays and be stored in records. A tuple of names beside a group
gives each number's spelling in traces.
"""

PHASES = ("blind_select", "play", "cash_out", "shop", "pack", "game_over")
BLIND_SELECT, PLAY, CASH_OUT, SHOP, PACK, GAME_OVER, BETWEEN = range(7)  # BETWEEN lasts only within a move

# The types of move. The rules compare ranges of these, so their order matters.
VERBS = (
    "select_blind", "skip_blind", "reroll_boss_blind", "play_hand", "discard_hand", "cash_out", "move_joker",
    "sell_joker", "use_consumable", "sell_consumable", "buy_shop_card", "redeem_shop_voucher", "open_shop_pack",
    "reroll", "next_round", "choose_pack_item", "skip_pack",
)  # fmt: skip
(
    SELECT_BLIND, SKIP_BLIND, REROLL_BOSS, PLAY_HAND, DISCARD_HAND, TAKE_PAYOUT, MOVE_JOKER,
    SELL_JOKER, USE_CONSUMABLE, SELL_CONSUMABLE, BUY_CARD, REDEEM_VOUCHER, OPEN_PACK,
    REROLL, NEXT_ROUND, CHOOSE_ITEM, SKIP_PACK,
) = range(17)  # fmt: skip

STAGES = ("small", "big", "boss")
SMALL, BIG, BOSS = range(3)
LAST_ANTE = 8  # beating its boss wins the run

SUITS = "SHCD"
SUIT_NAMES = ("Spades", "Hearts", "Clubs", "Diamonds")
SPADES, HEARTS, CLUBS, DIAMONDS = range(4)
RANKS = "..23456789TJQKA"  # indexed by rank, which starts at 2
JACK, QUEEN, KING, ACE = range(11, 15)

ENHANCEMENTS = ("", "bonus", "mult", "wild", "glass", "steel", "stone", "gold", "lucky")
PLAIN, BONUS, MULT, WILD, GLASS, STEEL, STONE, GOLD, LUCKY = range(9)
EDITIONS = ("", "foil", "holo", "polychrome", "negative")
FOIL, HOLO, POLYCHROME, NEGATIVE = range(1, 5)
SEALS = ("", "red_seal", "blue_seal", "gold_seal", "purple_seal")
RED_SEAL, BLUE_SEAL, GOLD_SEAL, PURPLE_SEAL = range(1, 5)

# The poker hands, best first. The first three are secret until played.
HAND_TYPES = 12
(
    FLUSH_FIVE, FLUSH_HOUSE, FIVE_OF_A_KIND, STRAIGHT_FLUSH, FOUR_OF_A_KIND, FULL_HOUSE,
    FLUSH, STRAIGHT, THREE_OF_A_KIND, TWO_PAIR, PAIR, HIGH_CARD,
) = range(HAND_TYPES)  # fmt: skip

# The kinds of thing with a key. A joker's kind is its rarity. Random items are drawn from their kind's pool.
KINDS = 13
COMMON, UNCOMMON, RARE, LEGENDARY, TAROT, PLANET, SPECTRAL, VOUCHER, TAG, CARD, BOOSTER, BLIND, NOTHING = range(KINDS)

# Indices into `Run.perks`. Most are counts or flags whose names explain them. These need a note:
#   CREDIT        dollars of debt allowed           DISCOUNT      in percent
#   INTEREST      dollars for each $5 held          INTEREST_CAP  how many times that is paid
#   PER_HAND      dollars for each unused hand      PER_DISCARD   dollars for each unused discard
#   *_WEIGHT      the kind's weight when a shop card is drawn; jokers have a weight of 200
#   FANCY_CARDS   Illusion                          OMENS         Omen Globe
#   BOSS_REROLLS  1 for once an ante, more for any number
#   GOAL_TABLE    a row of `catalog.GOALS`          ALL_FACES     Pareidolia
#   DUPLICATES    Showman                           LUCK          doublings of each chance, from Oops! All 6s
#   NO_BOSS       Chicot
PERKS = 39
(
    HAND_SIZE, HANDS, DISCARDS, JOKER_SLOTS, CONSUMABLE_SLOTS, SHOP_SLOTS, REROLL_PRICE, FREE_REROLLS, CREDIT,
    DISCOUNT, FREE_PLANETS, INTEREST, INTEREST_CAP, PER_HAND, PER_DISCARD, NO_INTEREST, NO_SMALL_REWARD,
    TAROT_WEIGHT, PLANET_WEIGHT, CARD_WEIGHT, SPECTRAL_WEIGHT, EDITION_RATE, FANCY_CARDS, OMENS, TELESCOPE, OBSERVATORY,
    BOSS_REROLLS, GOAL_TABLE, STICKERS, PLASMA, ANAGLYPH,
    FOUR_FINGERS, SHORTCUT, SMEARED, SPLASH, ALL_FACES, DUPLICATES, LUCK, NO_BOSS,
) = range(PERKS)  # fmt: skip
ETERNALS, PERISHABLES, RENTALS = range(1, 4)  # values of STICKERS

# The events at which a joker can trigger. When a hand is played, the events up to AFTER come in this order.
BLOCKED = 0  # the boss does not allow the hand, so the events from BEFORE to MAY_DESTROY are skipped
BEFORE = 1  # before scoring
RETRIGGER = 2  # asks how many more times a card scores
SCORED = 3  # a card has scored
HELD = 4  # for each card held in hand
HELD_AGAIN = 5  # asks how many more times a held card triggers
MAIN = 6  # the joker's own turn, from left to right
OTHER_JOKER = 7  # after each joker's turn
MAY_DESTROY = 8  # for each scored card
AFTER = 9  # after scoring
DISCARDING = 10  # once, before a discard
DISCARDED = 11  # for each discarded card
BLIND_SET = 12  # a blind was selected
FIRST_DEAL = 13
ROUND_END = 14
PAYOUT = 15  # asks for dollars at the cash out
SOLD = 16  # this joker is being sold
OTHER_SOLD = 17
REROLLED = 18
PACK_OPENED = 19
PACK_SKIPPED = 20
SHOP_LEFT = 21
CARD_ADDED = 22  # effects at this and later events cannot have a `rule`: see `effects.trigger_simple_effects`
CARD_DESTROYED = 23
PLANET_USED = 24
EVENTS = 25

# The bosses' effects, named after the bosses. `Run.curse` holds the one in force.
(
    NO_BOSS_EFFECT, ARM, EYE, ACORN, BELL, HEART, LEAF, FISH, FLINT, HOOK, HOUSE, MANACLE, MARK, MOUTH, NEEDLE, OX,
    PILLAR, PLANT, PSYCHIC, SERPENT, TOOTH, WATER, WHEEL,
) = range(23)  # fmt: skip
DEBUFFS_SUIT = WHEEL + 1  # the first of four effects: DEBUFFS_SUIT + suit debuffs that suit

# The tags' effects. REDRAWS_BOSS and all later effects apply as soon as the tag is gained.
(
    GIVES_JOKER, GIVES_EDITION, INVESTS, GIVES_VOUCHER, COUPON, DOUBLES, JUGGLES, FREES_REROLLS,
    REDRAWS_BOSS, OPENS_PACK, PAYS_FOR_HANDS, PAYS_FOR_DISCARDS, PAYS_FOR_SKIPS, DOUBLES_MONEY, TOPS_UP, LEVELS_UP,
) = range(16)  # fmt: skip

# A gate is a condition for an item to appear. Gates 1 to 8 require a card with that enhancement in the deck.
UNGATED = 0
NO_EXTINCTION = 9  # Gros Michel has not gone extinct
EXTINCTION = 10
HAND_PLAYED = 11  # the Planet's secret hand has been played
NEVER = 12

# What a consumable needs before it can be used, as flags.
NEEDS_CONSUMABLE_SLOT = 1
NEEDS_JOKER_SLOT = 2
NEEDS_JOKER = 4
NEEDS_PLAIN_JOKER = 8  # one without an edition
NEEDS_TWO_CARDS = 16
NEEDS_LAST_USED = 32  # a Tarot or Planet for The Fool to copy
NEEDS_PLAIN_TARGET = 64  # a target without an edition

COPIES_NEXT = 1  # Blueprint
COPIES_FIRST = 2  # Brainstorm
