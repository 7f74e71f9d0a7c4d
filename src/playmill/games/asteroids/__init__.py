"""Asteroids, in which the agent steers an enemy ship, the hunter, and must catch the player's ship.

In training the player is scripted, and an episode is called a hunt:

- `arena.py` holds the constants and the state, and `game.py` the settings.
- `rules.py`, `observation.py` and `rewards.py` play a hunt, and `patterns.py` moves the player.
- `interceptor.py` is the scripted hunter.
- `drawing.py` and `analysis.py` serve `playmill watch` and `playmill report`.

In `playmill play` a person flies the player's ship against the trained hunter. `arcade.py` holds the rules of that
game, and `arcade_view.py` draws it. Both drawings use `art.py`.
"""
