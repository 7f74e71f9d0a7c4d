"""The compiled game that agents train on. An episode crafts one item, and its reward is minus the money spent.

An action is a *use*: one currency together with the omens that act on it.

- `state` is the record of the item in hand, and `first_state` that record as runs of playmill 0.1.0 store it.
- `tables` turns a task into the arrays that the compiled functions read.
- `rules` has the action mask and the step. `effects` carries out each kind of use, from the single steps in `changes`,
  and `desecration` the bones and their offers.
- `starts` makes random part-made items to train on, and `placing` puts a player's item into the game.
- `observation` is what the agent sees.
- `stages` is the optional curriculum.
- `scripted` and `optimal` are two agents to compare with: a hand-written recipe, and the solver's policy.
- `analysis` makes the cost tables of a report, and `renderer` draws the game, with the item's outline from `emblems`.
"""
