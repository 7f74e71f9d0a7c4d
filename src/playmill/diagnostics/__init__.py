"""Checks of a game and its reward."""
