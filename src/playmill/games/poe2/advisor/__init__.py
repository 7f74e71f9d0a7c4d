"""Turns the solver's optimal policy into something that a player can follow.

- `advice` says what to do next with one ring, for `playmill poe2 advise`.
- `strategy` sums up the optimal policy from a Normal ring, for `playmill poe2 solve`.
- `recipe` approximates that policy by a few if-then lines, which `decision_list` fits.
- `text` formats items, advice and strategies for the terminal.
"""
