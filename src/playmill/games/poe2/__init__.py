"""Path of Exile 2 crafting: a game to train on, a solver, and an advisor for a player's own items.

The names imported here, and the documented fields of what they return, are public. Each part in this list imports
only the parts after it:

- `game`, `commands` and `api` are the entry points: the registered game, `playmill poe2 ...`, and the Python functions.
- `learner` trains an agent on that game, to give advice where the solver would be too large.
- `classic` adds the classic layout and the shaped rewards v1 to v4 to the compiled game.
- `env` is the compiled game that agents train on. Only it, `classic`, `learner` and `game` need Numba.
- `advisor` turns the solver's policy into advice for one item, or into a recipe.
- `solver` finds the least expected cost of a goal by policy iteration. It needs SciPy.
- `task` joins a goal, a base and prices into a crafting task, and `reachability` checks that it can be done.
- `goals` reads a goal from a player's words, and says it back.
- `items` reads an item from text that was copied in the game, or from JSON.
- `prices` reads price lists.
- `crafting` holds the item classes, modifiers, currencies, goals and rules, in plain Python.

Throughout the package, a *use* is one crafting action: a currency item, such as an orb or a bone, together with
the omens that modify it. A *side* is an item's prefixes or its suffixes. A *clause* is one requirement of a goal.

The rules are implemented three times, because training needs one sampled outcome (`env.rules`), exact odds need every
outcome of one item (`crafting.outcomes`), and the solver needs all items at once (`solver.mdp`). All three read the
table in `crafting.uses`, and the tests compare them.
"""

from playmill.games.poe2.api import Odds, advise, odds, read, solve

__all__ = ["Odds", "advise", "odds", "read", "solve"]
