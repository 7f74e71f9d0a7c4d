"""The default layout, in which an action picks a row of a menu of good moves.

After each step the game fills the menu with the plays, discards, purchases and sales worth considering. Each row has
figures that a careful player could work out, which the agent observes, and a merit, by which the scripted agent
chooses. Scores come from the game's own rules, run on a preview: a second `Run` that holds only what the player sees.

    game.py           The `kit.Game`, with its curriculum.
    episode.py        Its rules: making a row's moves, and then the next menu.
    observation.py    Its observation.
    rows.py           The numbers of the rows and of their figures.
    state.py          The records of the state.
    tables.py         The records of the tables.
    heuristics.py     The rules of thumb that fill those tables.
    options.py        Drafting an option and inserting it into the menu.
    card_options.py   The rows for plays and discards.
    item_options.py   The rows for buying, using and selling.
    targets.py        The cards to use a consumable on.
    hand.py           The held cards' values and groups, and the probability of a draw.
    strength.py       The score that a build can expect in a round.
    preview.py        Scoring a play without making it.
    analysis.py       The tables for `playmill report`.
"""
