"""Fits a game with fixed cases, such as levels, to the cases that a policy has trained on."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from playmill.envs.sources import LoadedGame
from playmill.kit.game import Game


def for_policy(
    loaded: LoadedGame, differences: Mapping[str, Any] | None = None, version: int | None = None
) -> LoadedGame:
    """The game that trains and judges a policy. It is `loaded` itself, unless that has a `for_policy`.

    `differences` holds the settings that the policy's training had in place of those of `loaded`, and `version` is
    the game's version at that time. A new run gives neither.
    """
    game = loaded.game
    if not isinstance(game, Game) or game.for_policy is None:
        return loaded
    return replace(loaded, game=game.for_policy(differences or {}, game.version if version is None else version))
