"""Every joker, in the order of its rarity's pool.

`spec.py` explains how a joker is described. `common.py`, `uncommon.py` and `rare.py`, which also has the Legendary
ones, hold the descriptions. To add a joker, append it to its rarity's file. In those files, a private function
implements the joker that is added right after it, and that joker's text says what the function does.
"""

from playmill.games.balatro.jokers import common, rare, uncommon

JOKERS = (*common.POOL.jokers, *uncommon.POOL.jokers, *rare.POOL.jokers, *rare.LEGENDS.jokers)
