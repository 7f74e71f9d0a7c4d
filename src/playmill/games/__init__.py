"""The built-in games, each with its presets.

Each game is a plugin. It is found through the entry point group `playmill.games`, and it imports only the public
names of `playmill` and `playmill.kit`, as a third party's game would. `cartpole` is the one to read first.
"""
