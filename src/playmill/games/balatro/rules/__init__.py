"""The run loop. It names no joker."""
