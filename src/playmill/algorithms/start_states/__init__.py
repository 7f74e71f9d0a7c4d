"""Where the next episode starts."""
