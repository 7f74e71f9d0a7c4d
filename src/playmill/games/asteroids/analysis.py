"""The tables that asteroids adds to `playmill report`. They show which starts a hunter finds hard."""

import numpy as np

from playmill import kit
from playmill.kit.typing import Float64Array

NUM_BINS = 4


def analyse(episodes: kit.Episodes) -> list[kit.Table]:
    """Return tables of the catches by the distance at the start, and by the bearing at the start."""
    hunter = episodes.first_states.hunter
    player = episodes.first_states.player
    # Vectors are complex numbers here, so the angle between two is that of their quotient.
    to_player = (player.x - hunter.x) + 1j * (player.y - hunter.y)
    heading = hunter.speed_x + 1j * hunter.speed_y
    degrees_away = abs(np.angle(to_player / heading, deg=True))
    return [
        _catches_by(abs(to_player), episodes, "Catches by the distance at the start", "pixels"),
        _catches_by(degrees_away, episodes, "Catches by how far the hunter starts facing away", "degrees"),
    ]


def _catches_by(values: Float64Array, episodes: kit.Episodes, title: str, unit: str) -> kit.Table:
    """Return a table with a row for each quartile of `values`, which has one number for each episode."""
    rows = []
    for indices in np.array_split(np.argsort(values), min(NUM_BINS, len(values))):
        label = f"{values[indices[0]]:.0f} to {values[indices[-1]]:.0f}"
        caught = indices[episodes.successes[indices]]
        median_frames = np.median(episodes.metrics["frames"][caught]) if len(caught) else "-"
        rows.append([label, (len(caught), len(indices)), median_frames])
    return kit.Table(title, [unit, "caught", "median frames to the catch"], rows)
