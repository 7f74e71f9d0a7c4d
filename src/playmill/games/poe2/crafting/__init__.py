"""The data and rules of crafting, without Numba.

- `tables` holds the facts of all item classes, and `craft_of_exile` makes them from an export.
- `database` finds a base, and builds the `catalog` of its class: each `modifier`, essence and base.
- `item_classes` lists the families of items, with the rules that the export lacks.
- `uses` lists what can be used on an item. A *use* is one currency together with the omens that act on it.
- `legality` says when the game refuses a use.
- `item` is an item as an immutable value, and `outcomes` enumerates what one use can turn it into.
- `offers` is the distribution of the offers of desecration.
- `goal` says when an item is finished.
- `user_input` matches the names and numbers that a user types.
"""
