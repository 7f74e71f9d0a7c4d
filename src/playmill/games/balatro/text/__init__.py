"""The game as text: reading what people type, writing states, and playing in the terminal.

session.py       One run, played move by move from Python. The commands build on it.
console.py       `playmill play balatro`.
screens.py       What the terminal shows.
descriptions.py  The names and texts of items, for the terminal and the drawing.
traces.py        `playmill balatro replay`.
starts.py        A run's seed, deck, stake and custom start.
notation.py      A state in the notation of a trace.
breakdown.py     `playmill balatro score`: a hand's score, step by step.
score_cases.py   Setting up a run from the description of one hand.
counters.py      What `v=` on a joker means in such a description.
parser.py        Reading seeds, cards and items.
json_input.py    Reading and checking JSON.
"""
