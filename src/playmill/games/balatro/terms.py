"""The numbers that stand for the game's terms, and their names."""

PHASES = ("blind_select", "play", "cash_out", "shop", "pack", "game_over")
BLIND_SELECT, PLAY, CASH_OUT, SHOP, PACK, GAME_OVER, BETWEEN = range(7)  # the last: while a round starts or ends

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
LAST_ANTE = 8

SUITS, SUIT_NAMES = "SHCD", ("Spades", "Hearts", "Clubs", "Diamonds")
SPADES, HEARTS, CLUBS, DIAMONDS = range(4)
RANKS = "..23456789TJQKA"  # by rank
JACK, QUEEN, KING, ACE = range(11, 15)

ENHANCEMENTS = ("", "bonus", "mult", "wild", "glass", "steel", "stone", "gold", "lucky")
PLAIN, BONUS, MULT, WILD, GLASS, STEEL, STONE, GOLD, LUCKY = range(9)
EDITIONS = ("", "foil", "holo", "polychrome", "negative")
FOIL, HOLO, POLYCHROME, NEGATIVE = range(1, 5)
SEALS = ("", "red_seal", "blue_seal", "gold_seal", "purple_seal")
RED_SEAL, BLUE_SEAL, GOLD_SEAL, PURPLE_SEAL = range(1, 5)

HAND_TYPES = 12
(
    FLUSH_FIVE, FLUSH_HOUSE, FIVE_OF_A_KIND, STRAIGHT_FLUSH, FOUR_OF_A_KIND, FULL_HOUSE,
    FLUSH, STRAIGHT, THREE_OF_A_KIND, TWO_PAIR, PAIR, HIGH_CARD,
) = range(HAND_TYPES)  # fmt: skip

# What an item is. All but a playing card, a pack and a blind have a pool of that number, and jokers one by rarity.
KINDS = 13
COMMON, UNCOMMON, RARE, LEGENDARY, TAROT, PLANET, SPECTRAL, VOUCHER, TAG, CARD, BOOSTER, BLIND, NOTHING = range(KINDS)

# What decks, stakes, vouchers and passive jokers change.
PERKS = 39
(
    HAND_SIZE, HANDS, DISCARDS, JOKER_SLOTS, CONSUMABLE_SLOTS, SHOP_SLOTS, REROLL_PRICE, FREE_REROLLS, CREDIT,
    DISCOUNT, FREE_PLANETS, INTEREST, INTEREST_CAP, PER_HAND, PER_DISCARD, NO_INTEREST, NO_SMALL_REWARD,
    TAROT_WEIGHT, PLANET_WEIGHT, CARD_WEIGHT, SPECTRAL_WEIGHT, EDITION_RATE, FANCY_CARDS, OMENS, TELESCOPE, OBSERVATORY,
    BOSS_REROLLS, GOAL_TABLE, STICKERS, PLASMA, ANAGLYPH,
    FOUR_FINGERS, SHORTCUT, SMEARED, SPLASH, ALL_FACES, DUPLICATES, LUCK, NO_BOSS,
) = range(PERKS)  # fmt: skip
ETERNALS, PERISHABLES, RENTALS = range(1, 4)  # values of STICKERS

# When a joker can act. Those up to AFTER come in this order in a played hand.
EVENTS = 25
(
    BLOCKED, BEFORE, RETRIGGER, SCORED, HELD, HELD_AGAIN, MAIN, OTHER_JOKER, MAY_DESTROY, AFTER,
    DISCARDING, DISCARDED, BLIND_SET, FIRST_DEAL, ROUND_END, PAYOUT,
    SOLD, OTHER_SOLD, REROLLED, PACK_OPENED, PACK_SKIPPED, SHOP_LEFT,
    CARD_ADDED, CARD_DESTROYED, PLANET_USED,
) = range(EVENTS)  # fmt: skip

# What a boss does, besides its goal.
CURSES = 23
(
    NO_CURSE, ARM, EYE, ACORN, BELL, HEART, LEAF, FISH, FLINT, HOOK, HOUSE, MANACLE, MARK, MOUTH, NEEDLE, OX, PILLAR,
    PLANT, PSYCHIC, SERPENT, TOOTH, WATER, WHEEL,
) = range(CURSES)  # fmt: skip
SUIT_CURSE = CURSES  # plus the suit

# What a tag does. Those from REDRAWS_BOSS on act at once.
(
    GIVES_JOKER, GIVES_EDITION, INVESTS, GIVES_VOUCHER, COUPON, DOUBLES, JUGGLES, FREES_REROLLS,
    REDRAWS_BOSS, OPENS_PACK, PAYS_FOR_HANDS, PAYS_FOR_DISCARDS, PAYS_FOR_SKIPS, DOUBLES_MONEY, TOPS_UP, LEVELS_UP,
) = range(16)  # fmt: skip

# What an item needs before its pool offers it, if not a playing card with one of the enhancements.
UNGATED, NO_EXTINCTION, EXTINCTION, HAND_PLAYED, NEVER = 0, 9, 10, 11, 12

# What a consumable needs, as bits.
ROOM, JOKER_ROOM, A_JOKER, A_PLAIN_JOKER, TWO_CARDS, A_LAST_USED, A_PLAIN_TARGET = (1 << bit for bit in range(7))

COPIES_NEXT, COPIES_FIRST = 1, 2
