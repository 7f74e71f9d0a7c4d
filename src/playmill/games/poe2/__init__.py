"""Path of Exile 2 ring crafting. The names here, and the documented fields of what they return, are public."""

from playmill.games.poe2.api import Odds, advise, odds, read, solve

__all__ = ["Odds", "advise", "odds", "read", "solve"]
