"""Advice for a position of a run, and the best play of a hand.

report.py      What `balatro advise` and `balatro read` print.
positions.py   A position from a seed, a trace or a save, and the moves made since.
adviser.py     Ranking a position's moves by their chance of winning.
best_play.py   The play with the highest score, for `balatro score`.
words.py       A move in the game's words.
odds.py        The exact probability that a draw completes a hand.
choices.py     A listed move of either layout, and the moves of the game that it stands for.
"""
