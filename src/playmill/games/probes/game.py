"""The `probes` game and its settings."""

import dataclasses
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from playmill import kit
from playmill.games.probes.choices import aim, bandit, haystack, offset, verbs
from playmill.games.probes.networks import deadline, largest, neighbour, recall
from playmill.games.probes.returns import coin, corridor, gamble, horizon

_PROBES: dict[str, Callable[[], kit.Game]] = {
    probe.__name__: probe
    for probe in (
        bandit,
        offset,
        haystack,
        aim,
        verbs,
        horizon,
        coin,
        corridor,
        gamble,
        recall,
        largest,
        neighbour,
        deadline,
    )
}


@dataclass(frozen=True)
class Settings:
    probe: Literal[
        "bandit",
        "offset",
        "haystack",
        "aim",
        "verbs",
        "horizon",
        "coin",
        "corridor",
        "gamble",
        "recall",
        "largest",
        "neighbour",
        "deadline",
    ] = "bandit"
    """Which ability to test."""


def probes(settings: Settings) -> kit.Game:
    """Tiny games that each test one ability of a learner."""
    probe = _PROBES[settings.probe]
    return dataclasses.replace(probe(), about=f"{settings.probe}: {inspect.getdoc(probe)}")
