"""Path of Exile 2 ring crafting. `odds` and `Odds` are the public names."""

from playmill.games.poe2.queries import Odds, odds

__all__ = ["Odds", "odds"]
