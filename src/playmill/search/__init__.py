"""Search, which plays on from saved states of a game.

- `go_explore` finds a sequence of actions that wins one episode. It sees hidden state, so it is not a fair agent.
- `beam` does the same with the guidance of a trained policy.
  It is used to make demonstrations, and to prove that a level can be won. `archive` is its compiled loop.
- `lookahead` improves on any agent's actions by Monte Carlo rollouts in which hidden state is redrawn, so it is fair.
  `elimination` divides the rollouts among the actions.
- `tree` is Monte Carlo tree search for two opponents, with a policy as its prior. `tree_kernels` has its loops.
- `choice` picks whichever of the last two suits a game.
"""
