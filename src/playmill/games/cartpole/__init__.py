"""Balance a pole on a cart. This is the smallest complete game, and a good one to copy.

A game needs only the first two of these files:

- `rules.py` holds the state, and the compiled functions that reset, step and observe it.
- `game.py` holds the settings, and puts the rules together into a `kit.Game`.
- `drawing.py` draws the game for `playmill watch`.
- `analysis.py` adds a table to `playmill report`.
- `presets/cartpole.toml` holds the default training settings.
- `trigonometry.py` makes this game faster, and other games do not need it.
"""
