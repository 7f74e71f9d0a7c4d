"""Tables of where a policy fails, and what kills it."""

from collections.abc import Sequence

import numpy as np

from playmill import kit
from playmill.games.npp.state import CAUSE_NAMES, DEAD


def analyse(level_labels: Sequence[str], episodes: kit.Episodes) -> list[kit.Table]:
    """Return a table of the rates of finishing and dying by label (a stage or a title), and one of causes of death."""
    labels = np.array(level_labels)[episodes.last_states.level]
    ninjas = episodes.last_states.ninja
    died = ninjas.mode == DEAD

    # The report shows a pair (hits, trials) as a rate.
    by_label = []
    for label in dict.fromkeys(labels.tolist()):
        selected = labels == label
        total = selected.sum()
        by_label.append([label, (episodes.successes[selected].sum(), total), (died[selected].sum(), total)])

    causes, counts = np.unique(ninjas.cause[died], return_counts=True)
    by_cause = [[CAUSE_NAMES[causes[i]].replace("_", " "), (counts[i], len(died))] for i in np.argsort(-counts)]
    return [
        kit.Table("By level", ["levels", "finished", "died"], by_label),
        kit.Table("Causes of death", ["cause", "share of episodes"], by_cause),
    ]
