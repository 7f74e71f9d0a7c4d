"""The observation of the game's versions 1 and 2. Stored policies were trained on exactly these values.

fields      The fields, and the `observe` rule that fills them.
entities    The fields `hazards` and `entities`.
arcs        The field `arcs`: a rough prediction of where each move leads.
"""
