"""The levels of N++'s campaign that the benchmarks use, which this project may not ship.

PLAYMILL_ORACLES names a folder whose npp/campaign holds three packs: every second episode of the tabs N++, Legacy and
Ultimate, which is 900 levels. Every second of those episodes guided the design of the generator, the observation, the
preset and the solver. The others guided nothing.
"""

import os
from pathlib import Path

from playmill.games.npp.files import read_levels
from playmill.games.npp.formats import level_file
from playmill.games.npp.ids import LEVELS_PER_EPISODE

CAMPAIGN = Path(os.environ.get("PLAYMILL_ORACLES", "oracles"), "npp", "campaign")
HALF_SIZE = 450


def campaign_half(guided):
    """Return the levels that guided the design, or else those that guided nothing."""
    packs = [read_levels(pack) for pack in sorted(CAMPAIGN.iterdir())]
    return [
        level for pack in packs for line, level in enumerate(pack) if (line // LEVELS_PER_EPISODE % 2 == 0) == guided
    ]


def write_levels(folder, levels):
    """Write level files into a new folder, and return its path as a setting's value."""
    folder.mkdir()
    for number, level in enumerate(levels):
        (folder / f"{number}.level").write_bytes(level_file(level))
    return str(folder)
