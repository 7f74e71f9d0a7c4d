"""Compiled games as Gymnasium envs, for other trainers.

`single` and `vector` hold the two public classes. Both are built on `guarded`, which checks each action before the
rules see it, with the compiled loops in `kernels`. `spaces` gives a game's Gymnasium spaces.
"""
