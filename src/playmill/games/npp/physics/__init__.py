"""The simulator of N++'s physics.

It reproduces recorded traces bit for bit, and several rules compare floats for equality. So keep every constant digit
for digit and every formula in its order, and do not replace a division by a multiplication.

    frame         Starts a level and advances it by one frame. Read this first.
    control       What the buttons do: running, jumping and wall sliding.
    collision     Queries against tiles and doors: nearest point, swept circle and wall sensing.
    interactions  What an entity does to the ninja, as a solid and as a trigger.
    actors        The passes in which entities act by themselves. Their behaviours are in `objects`, `drones`,
                  `chargers`, `fliers`, `guns`, `lasers` and `evil_ninjas`.
    barriers      What stops the enemies that move along an axis.
    rays          Lines of sight, shots and beams.
    cell_lists    The spatial index: a linked list of entities for each cell.
    tiles         The shapes of the 38 tiles. This runs when tables are built, and is not compiled.

In formulas, (nx, ny) is a unit normal, (mx, my) a move, and (dx, dy) the offset of a point from another.
"""
