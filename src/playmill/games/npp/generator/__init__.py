"""The level generator, whose stages run from a flat hall to levels with every kind of entity.

A level is a function of its stage and its seed string alone, and is used only if a search has solved it.

    stages        What the levels of each stage are made of. Read this first.
    draft         A level under construction, and its random number generator.
    terrain       Carving rooms, caves and hills out of solid tiles.
    mazes         Mazes of rooms, with or without locked doors.
    placement     Placing the ninja, the goals, mines, enemies and other objects.
    large_stages  The stages that resemble the campaign. The next five modules are their parts.
    shapes        Sketches of boxes with cut corners, and the tiles that fit them.
    layouts       Corridors, halls, islands and other arrangements of such shapes.
    goals         Placing the ninja, the goals and locked doors far from each other.
    patterns      Regular rows and fields of mines, pads and platforms.
    enemies       Placing patrols and turrets.
    verification  Generating levels until a search has solved enough of them.
    catalog       The fixed training and test sets, whose seeds and solutions ship with the package.
    cache         Storing those sets in the cache folder.

The catalog stores only seeds, so any change to the order or number of random draws changes its levels.
"""
