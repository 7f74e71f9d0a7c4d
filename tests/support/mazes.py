"""The games that `playmill new` writes, with one edit."""

import playmill

PAYING = "    reward.score -= STEP_COST\n"


def edited_maze(folder, old="", new="", extra="", gymnasium=False):
    """Write the template game with `old` replaced. Return its name, and the number of the edit's last line."""
    game = playmill.new(str(folder / "maze"), gymnasium=gymnasium)
    source = game.file.read_text()
    assert old in source
    game.file.write_text(source.replace(old, new, 1) + extra)
    return game.game, (source[: source.index(old)] + new.rstrip()).count("\n") + 1
