"""The rules of crafting in plain Python."""
