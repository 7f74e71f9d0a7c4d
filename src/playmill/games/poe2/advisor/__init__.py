"""Strategies and advice for a player."""
