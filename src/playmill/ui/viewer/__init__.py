"""Watching an agent and playing a game, in a window or into a video. It needs the extra `view`."""
