"""Finds the least expected cost of a goal, by policy iteration.

Crafting is a stochastic shortest path problem. A state s is an item, an action a is a use (a currency with its
omens), c(a) is its price, and the items that meet the goal are absorbing states that cost nothing. The least expected
cost V solves Bellman's equation

    V(s) = 0                                            if s meets the goal,
    V(s) = min_a [c(a) + sum_t P(t | s, a) V(t)]        otherwise,

and is infinite where no policy reaches the goal with probability 1. Items that neither the goal nor the weights can
tell apart are lumped into one state, which loses nothing. Where that leaves too many states, items that differ only
slightly are aggregated too, and the result is then marked as not exact.

The modules, in reading order:

- `problem` is a task, the uses to plan with, and the resolution of the states.
- `buckets` groups the rolls of a modifier, `families` the modifier groups, and `lumping` joins both into classes.
- `states` enumerates the items as multisets of classes.
- `transitions` builds the matrix of each random change, and `reveal` that of choosing the best of three offers.
- `changes` writes each use as a product of transitions, and `mdp` numbers all the states and actions.
- `markov_chain` evaluates a policy, and `bicgstab` solves the linear system for it.
- `policy_iteration` finds the optimal policy, and `solution` caches it on disk.
- `planning` chooses the methods that pay and the finest resolution that fits, and `item_levels` the cheapest level.
- `lookahead` ranks the uses for one real item.
- `cost_distribution` samples the median and the 90th percentile of the cost.
"""
