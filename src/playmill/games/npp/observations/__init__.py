"""What the agent observes. Positions are relative to the ninja, and values are scaled to about one.

The arrays that these rules fill are zero when they are called.

    default       The default fields, and the `observe` rule that fills them. Read this first.
    common        The ninja's own state, and its route.
    surroundings  The tiles around the ninja.
    entities      The nearest entities of each group, and the hazards by place and by direction.
    arcs          A rough prediction of where each move leads.
    threats       How near those predictions come to mines, enemies and beams.
    pictures      The optional pictures, graph and set of entities.
    first/        The observation of the game's earlier versions.

The shipped policy was trained on exactly these values.
"""
