"""What the agent observes. Positions are relative to the ninja, and values are scaled to about one.

The arrays that these rules fill are zero when they are called.

    default     The default fields, and the `observe` rule that fills them. Read this first.
    entities    The fields `hazards` and `entities`.
    arcs        The field `arcs`: a rough prediction of where each move leads.
    pictures    The optional pictures and graph.

The shipped policy was trained on exactly these values.
"""
