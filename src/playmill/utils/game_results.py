"""Who has won a game for several players. Compiled games and Python envs share these definitions."""

MARGIN = "margin"
"""The metric that is a seat's return less the mean return of the other seats. A seat wins if it is positive."""
DRAW = "draw"
"""The metric that is 1 if the margin is 0."""

MAX_DRAW_MARGIN = 1e-9  # so that rounding decides no game
