"""N++: a ninja runs and jumps to a switch, and then to the exit.

Lengths are in pixels (px), times in frames of 1/60 s, and velocities in px per frame. The y axis points down.

From a file to a game:
    files, formats   Find N++'s files on disk, and parse and write them.
    level, kinds     A `Level` as its file holds it, and the types of entity.
    generator/       The level generator, and the catalog of generated levels.
    level_set        The levels that a setting names.
    split            Which of a user's levels are held out for testing.
    table_builder    Turns levels into the read-only `tables` that compiled code uses.
    ids              The ids of the campaign's levels.
    game, settings   The entry point, and the game's settings.

Compiled code:
    grid             The dimensions of the world.
    state, tables    The records: what changes in an episode, and what does not.
    stored_states    The state as earlier checkpoints hold it.
    physics/         The simulator.
    clock            The game's clock and scores.
    navigation/      Routes, and distances to walls, for rewards and observations.
    observations/    What the agent sees.
    rules            The episode: reset, step, action mask and reward.

Tools:
    commands         `playmill npp replay`, `solve` and `generate`.
    replay, solver   Play recorded inputs, and search for inputs that win.
    gold_tours       Routes through a level's gold, for the solver.
    drawing/, arcade Draw a level, and let a person play it.
    analysis         Tables of where and how a policy dies.
"""
