"""The indices of what the agent observes of a move: its features, each scaled to about 1, and its three ids."""

from typing import Final

from playmill.games.balatro import constants as c
from playmill.games.balatro.definitions import DEFINITIONS
from playmill.games.balatro.menu import rows

MAX_MOVES: Final = 16
FEATURES: Final = 47

# Of every move.
IS_FIRST = 0  # it has the highest merit
NEARNESS = 1  # 1 for the highest merit, and less for a lower one

# Of a play or a discard.
CHANCE = 2  # of passing the round, by `chances.py`
SMALL_GAP = 3  # how far CHANCE is below the best move's, on a fine and on a coarse scale
LARGE_GAP = 4
SHARE = 5  # the score, as a share of what the round still needs
CLEARS = 6  # it passes the round at once
KEEPS_CLEAR = 7  # the cards that stay in the hand can pass the round
SURPLUS = 8  # the log of the ratio of the score to a typical hand's
SIZE = 9
CASH = 10
GROWTH = 11  # of the jokers' counters, in rounds of their usual growth
HOLDERS = 12  # how many cards it spends that are worth holding
ODDS = 13  # of completing the best draw that it allows
AIM_SHARE = 14  # SHARE and SURPLUS of that draw's hand
AIM_SURPLUS = 15

# Of a move with an item.
MERIT = 16
GAIN = 17  # the change in log strength
LATER_GAIN = 18  # the same once counters have grown
MARGIN = 19  # of the strength after the move over the boss's goal
PRICE = 20
INTEREST = 21  # lost by paying the price
MONEY_LEFT = 22
INCOME = 23
WORTH = 24
FIT = 25  # how well a Planet, playing card or change of suit fits the build
LEVEL = 26  # of a Planet's hand type
TARGETS = 27  # the mean value of the cards that a consumable is used on
COUNTER = 28
EDITION = 29
NEGATIVE = 30
ETERNAL = 31
PERISHABLE = 32
RENTAL = 33
FILLS_SLOTS = 34  # it takes the last free joker slot
SELLS = 35  # it sells a joker, which the next four describe
SOLD_LOSS = 36
SOLD_COUNTER = 37
SOLD_PERISHES = 38
SOLD_RENTAL = 39
TYPE_GAINS = 40  # the change in the log score of each hand type from Full House to High Card

# The ids. The first says what is done, the second with what, and the third is a sold joker or a seal. 0 is none.
IDS: Final = 3
KIND, SUBJECT, DETAIL = range(IDS)
VERB_IDS = 1
PLAY_AIM_IDS = VERB_IDS + len(c.VERBS)
DISCARD_AIM_IDS = PLAY_AIM_IDS + rows.AIMS
HAND_TYPE_IDS = DISCARD_AIM_IDS + rows.AIMS
ENHANCEMENT_IDS = HAND_TYPE_IDS + c.HAND_TYPES
SEAL_IDS = ENHANCEMENT_IDS + len(c.ENHANCEMENTS)
KEY_IDS = SEAL_IDS + len(c.SEALS)
SOLD_IDS = KEY_IDS + len(DEFINITIONS)  # by a joker's or a consumable's key
VOCABULARY = SOLD_IDS + len(DEFINITIONS)
