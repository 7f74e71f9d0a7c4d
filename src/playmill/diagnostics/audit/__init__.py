"""Looks for the ways in which a reward is gamed, from play alone and with no knowledge of the game."""
