"""Tools for the author of a game: `new`, `check`, `bench` and `audit`."""
