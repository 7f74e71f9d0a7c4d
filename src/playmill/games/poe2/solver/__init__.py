"""Finds the least expected cost of a goal exactly, by policy iteration.

Crafting is a stochastic shortest path problem. A state s is a ring, an action a is a use (a currency with its
omens), c(a) is its price, and the rings that meet the goal are absorbing states that cost nothing. The least expected
cost V solves Bellman's equation

    V(s) = 0                                            if s meets the goal,
    V(s) = min_a [c(a) + sum_t P(t | s, a) V(t)]        otherwise,

and is infinite where no policy reaches the goal with probability 1. Two things keep the problem small. Rings that
neither the goal nor the weights can tell apart are lumped into one state. And a state is a pair of a prefix state and
a suffix state, so P is never stored whole: it is made of Kronecker products of small matrices, one for each side.

The modules, in reading order:

- `problem` chooses the uses that the solver plans with.
- `sides` enumerates the lumped states of one side, and builds its matrices.
- `transitions` joins the two sides' matrices into a transition matrix for one random change.
- `mdp` numbers all the states, and writes each use as a product of transitions.
- `markov_chain` evaluates a policy, and `bicgstab` solves the linear system for it.
- `policy_iteration` finds the optimal policy.
- `solution` caches that on disk, and ranks the uses for one ring.
- `cost_distribution` samples the median and the 90th percentile of the cost.
"""
