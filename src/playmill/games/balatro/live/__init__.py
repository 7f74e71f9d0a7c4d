"""Speaking to the real game through the mod BalatroBot.

autoplay.py   Playing a run with the adviser.
calls.py      The methods that make a move.
client.py     The connection, and reading the game's position.
follow.py     Waiting for a save or a game to change.
"""
