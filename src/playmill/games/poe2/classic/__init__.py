"""The classic layout and the hand-shaped rewards v1 to v4, which are here to show what reward shaping does.

They follow the design of github.com/Deltaidiots/poe_rl, on the rules in `env`. In the classic layout an episode has
one item and a step limit, an omen is activated by an action of its own, and Stop gives up. The shaped rewards also
work with the default layout.

- `reward_constants` has every constant of the rewards as a setting, with its value in each version.
- `tables` lists the classic actions, and extends the game's tables.
- `state` extends the game's state by what the rewards must remember.
- `rewards` computes the shaped rewards.
- `rules` and `observation` are the classic layout's step, action mask and observation.
- `optimal` plays the solver's policy with the classic actions.
"""
