"""Balatro, with the real game's random streams, so that a seed deals the same cards and shops.

game.py          The settings, and the `kit.Game` for each layout. Start here.
state.py         The records of a run, with a glossary.
constants.py     The numbers that stand for phases, suits, hand types, events and so on.
catalog.py       Hand types, vouchers, tags, packs, blinds, decks and stakes.
jokers/          The 150 jokers.
definitions.py   Gives each item, tag and blind an integer key, and fills in the read-only tables.
tables.py        The records of the read-only tables.
rules/           The rules of a run, which know nothing of agents' rewards or observations.
episode.py       Rewards, metrics and the end of an episode.
actions.py       The actions and masks of the compact and classic layouts.
observation.py   The observations of those layouts.
menu/            The layout in which an action picks a row of a menu of good moves.
ranked/          The default layout, which builds on that: a set of moves, rated by a model of a round.
menu_games.py    Those two layouts as a `kit.Game`, with the curriculum.
text/            Reading and writing runs as text, and playing in the terminal.
saves/           Reading a run from the real game's save.
advice/          Ranking the moves of a position, and putting them into words.
live/            Speaking to the running game.
commands.py      The commands under `playmill balatro`.
drawing.py       The picture for `playmill watch`.
"""
