"""The `probes` game and its settings."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from playmill import kit
from playmill.games.probes import actions, networks, returns

ProbeName = Literal[
    "bandit", "offset", "haystack", "aim", "verbs",
    "horizon", "coin", "corridor", "gamble",
    "recall", "largest", "neighbour", "deadline",
]  # fmt: skip

PROBES: dict[ProbeName, Callable[[], kit.Game]] = {
    "bandit": actions.bandit,
    "offset": actions.offset,
    "haystack": actions.haystack,
    "aim": actions.aim,
    "verbs": actions.verbs,
    "horizon": returns.horizon,
    "coin": returns.coin,
    "corridor": returns.corridor,
    "gamble": returns.gamble,
    "recall": networks.recall,
    "largest": networks.largest,
    "neighbour": networks.neighbour,
    "deadline": networks.deadline,
}


@dataclass(frozen=True)
class ProbeSettings:
    """The settings of `probes`."""

    probe: ProbeName = "bandit"
    """Which probe to play."""


def probes(settings: ProbeSettings) -> kit.Game:
    """Tiny games that each test one ability of a learner."""
    make_probe = PROBES[settings.probe]
    description = " ".join((make_probe.__doc__ or "").split())  # on one line
    return dataclasses.replace(make_probe(), about=f"{settings.probe}: {description}")
