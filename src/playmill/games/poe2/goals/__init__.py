"""Reads a goal as a player says it, and says back how it was understood.

- `loader` takes a goal in any form: a name, an expression, JSON, or an item to match.
- `expression` parses an expression, such as "T1 life, 30% fire res, an open suffix".
- `vocabulary` finds the modifiers that a player's words stand for.
- `explanation` lists what counts towards each clause.
"""
