"""Reads a ring as the game copies it, with Ctrl+C or Ctrl+Alt+C, or as JSON."""
