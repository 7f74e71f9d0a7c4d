"""The indices of the menu's rows, and of the features that the agent observes of a row (`Option.figures`)."""

from typing import Final

# An aim is the poker hand that a draw tries to complete, which decides the cards to keep. Groups are cards of one rank.
_AIM_NAMES = ("a flush", "another flush", "a straight", "groups", "the best hand")
AIMS = len(_AIM_NAMES)
FOR_FLUSH, FOR_OTHER_FLUSH, FOR_STRAIGHT, FOR_GROUPS, FOR_BEST = range(AIMS)

NAMES = (
    "play the best", "play the second", "play the third", "play the fourth", "play the best alone",
    *(f"play for {aim}" for aim in _AIM_NAMES),
    *(f"discard for {aim}" for aim in _AIM_NAMES),
    *(f"use {number}" for number in range(1, 4)),
    *(f"take {number}" for number in range(1, 6)),
    *(f"sell joker {number}" for number in range(1, 7)),
    "open pack 1", "open pack 2",
    "redeem", "sell a consumable", "reroll", "reroll the boss", "skip the blind", "go on",
)  # fmt: skip
COUNT = len(NAMES)

# The first row of each section. DIGS and DISCARDS have a row for each aim, and the others are sorted by merit.
PLAYS = NAMES.index("play the best")
PLAY_ALONE = NAMES.index("play the best alone")  # without worthless cards taken along
DIGS = NAMES.index("play for a flush")  # plays of unwanted cards, in order to draw
DISCARDS = NAMES.index("discard for a flush")
USES = NAMES.index("use 1")
TAKES = NAMES.index("take 1")  # cards of the shop or the open pack
SALES = NAMES.index("sell joker 1")
PACKS = NAMES.index("open pack 1")
REDEEM, SELL_CONSUMABLE, REROLL, REROLL_BOSS, SKIP, GO_ON = range(NAMES.index("redeem"), COUNT)

FIGURES: Final = 10  # the number of features in a row, each scaled to about 1

# The features of a play or a discard.
SHARE = 0  # the score, as a share of what the round still needs
CLEARS = 1  # the probability that it meets the goal
SURPLUS = 2  # the log of the ratio of the score to a typical hand's score
SIZE = 3  # the number of cards
CASH = 4  # the money that it earns
GROWTH = 5  # what the jokers' counters gain
ODDS = 6  # the probability of completing the aim in one draw
LATER_ODDS = 7  # the probability of completing the aim within two draws
AIM_SHARE = 8  # SHARE if the aim is completed
AIM_SURPLUS = 9  # SURPLUS if the aim is completed

# The features of a move with an item.
GAIN = 0  # the change in log strength
PRICE = 1
INTEREST = 2  # the interest that paying the price would lose
INCOME = 3  # `HeuristicRow.income`
WORTH = 4  # `HeuristicRow.worth`
LOSS = 5  # the log strength lost by selling a joker to make room
EDITION = 6
COUNTER = 7  # a scaling joker's counter, in rounds of its usual growth
STICKER = 8  # positive if eternal, and negative if perishable or a rental
FIT = 9  # how well a Planet, playing card or change of suit fits the build
