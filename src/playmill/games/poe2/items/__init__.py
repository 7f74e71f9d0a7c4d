"""Reads a player's item from the text that the game, the trade site or Path of Building gives, or from JSON.

The game copies an item in two forms. The *advanced copy* (Ctrl+Alt+C) shows each modifier under a header of its own.
The *plain copy* (Ctrl+C) shows only the lines, so several sets of modifiers can give the same text. Each such set is
called a *reading*.

- `loader` finds the text, and passes it to `json_item` or `item_text`.
- `copied_item` holds the result, and `hidden_values` fills in the values that a goal reads and the text hides.
- `item_text` reads the properties, and sorts the other lines by kind. `title` finds the base.
- `path_of_building` first rewrites that program's markers as the game's.
- `lines` splits one line into its wording and its numbers.
- `line_kinds` tells implicits, enchantments and runes from explicit modifiers where the text does not mark them.
- `advanced_copy` and `plain_copy` identify the explicit modifiers.

The modules that read text raise an `InputError` whose message completes the sentence "Cannot read the item: ...".
"""
