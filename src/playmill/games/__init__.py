"""The built-in games, and the registry that finds any game by name."""
