"""Search, which plays on from saved states of a game.

- `go_explore` finds a sequence of actions that wins one episode. It sees hidden state, so it is not a fair agent.
  It is used to make demonstrations, and to prove that a level can be won. `archive` is its compiled loop.
- `lookahead` improves on any agent's actions by Monte Carlo rollouts in which hidden state is redrawn, so it is fair.
  `elimination` divides the rollouts among the actions.
"""
