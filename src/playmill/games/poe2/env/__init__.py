"""The compiled game that agents train on. An episode crafts one ring, and its reward is minus the money spent.

An action is a *use*: one currency together with the omens that act on it.

- `state` is the record of the ring in hand.
- `tables` turns a task into the arrays that the compiled functions read.
- `rules` has the action mask and the step, and `effects` carries out each kind of use.
- `observation` is what the agent sees.
- `stages` is the optional curriculum.
- `scripted` and `optimal` are two agents to compare with: a hand-written recipe, and the solver's policy.
- `analysis` makes the cost tables of a report, and `renderer` draws the game for the viewer.
"""
