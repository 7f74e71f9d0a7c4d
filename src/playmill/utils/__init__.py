"""Helpers for files, settings, text and the machine. None imports Numba, so that text commands start quickly."""
