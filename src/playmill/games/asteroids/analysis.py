"""Which starts a hunter finds hard."""

import numpy as np

from playmill import kit
from playmill.utils.array_types import Float64Array

_BANDS = 4


def analyse(played: kit.Episodes) -> list[kit.Table]:
    hunter, player = played.first_states.hunter, played.first_states.player
    sight, heading = player.x - hunter.x + 1j * (player.y - hunter.y), hunter.speed_x + 1j * hunter.speed_y
    return [
        _banded(played, "Catches by the distance at the start", "pixels", abs(sight)),
        _banded(
            played, "Catches by how far the hunter starts facing away", "degrees", abs(np.angle(sight / heading, True))
        ),
    ]


def _banded(played: kit.Episodes, title: str, unit: str, amounts: Float64Array) -> kit.Table:
    rows = []
    for band in np.array_split(np.argsort(amounts), min(_BANDS, len(amounts))):
        caught = band[played.successes[band]]
        frames = np.median(played.metrics["frames"][caught]) if len(caught) else "-"
        rows.append([f"{amounts[band[0]]:.0f} to {amounts[band[-1]]:.0f}", (len(caught), len(band)), frames])
    return kit.Table(title, [unit, "caught", "median frames to the catch"], rows)
