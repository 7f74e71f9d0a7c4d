"""Reading a run in progress from the real game.

files.py      Finding a save, reading its bytes, and telling what kind of file it is. Start here.
position.py   Turning a save's tables into a `Run`.
rounds.py     The part of that which is about the blinds, the round and its end.
cards.py      The part of that which is about cards and items.
streams.py    The part of that which is about the random streams.
bot_state.py  Turning a state of the BalatroBot mod into a save's tables.
table.py      Reading a table's fields, with errors that name them.
lua.py        Parsing a save's text.
"""
