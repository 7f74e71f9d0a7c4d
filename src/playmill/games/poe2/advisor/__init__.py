"""Turns the solver's optimal policy into something that a player can follow.

- `advice` says what to do next with one item, for `playmill poe2 advise`.
- `recommendation` is what it asks of the solver or the learner, and `solver_ranker` is the solver's answer.
- `strategy` sums up the optimal policy from a Normal item, for `playmill poe2 solve`.
- `recipe` approximates that policy by a few if-then lines, which `decision_list` fits.
- `text` formats items, advice and strategies for the terminal.
"""
