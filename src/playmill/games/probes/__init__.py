"""Tiny games that each test one ability of a learner, and whose right answers are known.

Each probe is a function that returns a `kit.Game`. Its docstring is shown to the user when training starts.
"""
