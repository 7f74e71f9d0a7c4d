"""The game in words: traces, scored hands and the terminal."""
