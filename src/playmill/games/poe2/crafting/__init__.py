"""The data and rules of ring crafting, in plain Python.

- `catalog` holds the modifiers, essences and ring bases. `craft_of_exile` reads them from a user's export instead.
- `uses` lists what can be used on a ring. A *use* is one currency together with the omens that act on it.
- `legality` says when the game refuses a use.
- `ring` is a ring as an immutable value, and `outcomes` enumerates what one use can turn it into.
- `goal` says when a ring is finished, and `goal_parser` reads a goal as a user writes it.
- `user_input` matches the names and numbers that a user types.
"""
