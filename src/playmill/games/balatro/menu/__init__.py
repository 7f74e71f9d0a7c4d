"""The menu layout, in which an action picks a row of a menu of good moves. `ranked/` builds on its parts.

After each step the game fills the menu with the plays, discards, purchases and sales worth considering. The agent
observes each row's features (`Option.figures`), which a careful player could work out. Each row also has a merit: a
heuristic value, of which the scripted agent takes the highest. Scores come from the game's own rules, run on a
preview: a second `Run` that holds only what the player sees.

Stored policies observe these features, so a change to any of them needs a new `version` of the game.

    episode.py        Reset and step: making the chosen row's moves, and filling the next menu.
    observation.py    The observation.
    rows.py           The indices of the rows and of their features.
    state.py          The records of the state.
    tables.py         The records of the tables.
    heuristics.py     The rules of thumb that fill those tables.
    options.py        Building a row in the scratch `state.draft`, and inserting it into the menu.
    card_options.py   The rows for plays and discards.
    candidates.py     The poker hands that are worth playing.
    draws.py          The draws that are worth trying.
    item_options.py   The rows for buying, using and selling.
    targets.py        The cards to use a consumable on.
    hand.py           The held cards' values and groups, and the probability of a draw.
    strength.py       The score that a build can expect in a round.
    preview.py        Scoring a play without making it.
    analysis.py       The tables for `playmill report`.
"""
