"""Balatro, exact to the seed. docs/balatro.md has a map of these files."""
