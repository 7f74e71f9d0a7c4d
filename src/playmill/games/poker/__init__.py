"""Kuhn and Leduc poker, an example of a game for two players with hidden information.

- `rules.py` holds the state and the compiled rules.
- `game.py` holds the settings, and puts the rules together into a `kit.Game`.
- `best_response.py` computes a strategy's exact exploitability.
- `drawing.py` shows the table, for `playmill watch` and `playmill play`.
"""
