"""Machine code: compiling, caching and running it on all cores. Not for games to import."""
