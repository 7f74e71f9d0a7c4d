"""Every joker, in the order of its rarity's pool. To add one, declare it at the end of that rarity's file."""

from playmill.games.balatro.jokers import common, rare, uncommon

JOKERS = (*common.POOL.jokers, *uncommon.POOL.jokers, *rare.POOL.jokers, *rare.LEGENDS.jokers)
