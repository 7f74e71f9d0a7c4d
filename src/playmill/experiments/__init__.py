"""Experiments over games and runs."""
