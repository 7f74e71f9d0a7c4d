"""Where a policy fails, and of what."""

from collections.abc import Sequence

import numpy as np

from playmill import kit
from playmill.games.npp.playing import CAUSES
from playmill.games.npp.world import DEAD


def analyse(groups: Sequence[str], played: kit.Episodes) -> list[kit.Table]:
    """`groups` has each level's stage or title."""
    of_episode, ninjas = np.array(groups)[played.last_states.level], played.last_states.ninja
    died, rows = ninjas.mode == DEAD, []
    for name in dict.fromkeys(of_episode.tolist()):
        which = of_episode == name
        rows.append([name, *((flags[which].sum(), which.sum()) for flags in (played.successes, died))])
    causes, counts = np.unique(ninjas.cause[died], return_counts=True)
    deaths = [[CAUSES[causes[at]].replace("_", " "), (counts[at], len(died))] for at in np.argsort(-counts)]
    return [
        kit.Table("By level", ["levels", "finished", "died"], rows),
        kit.Table("Causes of death", ["cause", "share of episodes"], deaths),
    ]
