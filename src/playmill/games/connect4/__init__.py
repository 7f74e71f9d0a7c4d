"""Connect Four, an example of a game for two players who take turns and see everything.

- `rules.py` holds the state and the compiled rules, and `observation.py` what a player sees.
- `game.py` puts them together into a `kit.Game`.
- `drawing.py` shows the board, for `playmill watch` and `playmill play`.
- `commands.py` is `playmill connect4 advise`.
"""
