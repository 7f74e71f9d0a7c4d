"""What is computed once for each level to guide the agent. The physics reads none of it.

A level's *route* is the sequence of subgoals that finishes it: the switches of the locked doors in the way, the exit's
switch, and the exit. Each *leg* of the route has a distance field that leads to its subgoal. The cost that remains is
the potential for reward shaping. The route knows nothing of momentum, moving enemies, or trap doors off its own path.

    wall_distances  The distance to the nearest tile, which the observation reads.
    occupancy       A coarse map of solid tiles and of nearness to mines, which the first observation reads.
    distance_field  Reading a distance field, and choosing the current leg.
    planner         Choosing the subgoals.
    dijkstra        Computing a distance field.
    costs           The planner's grid: which nodes are passable, and what a step between them costs.
"""
