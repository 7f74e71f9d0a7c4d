"""Finds the installed game that can play back a file which is not a policy, such as a recorded attempt."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from playmill.agents.baselines import ScriptedAgent
from playmill.envs.registry import registered_names
from playmill.envs.sources import GameLike, find_game
from playmill.errors import InputError
from playmill.runs.policy_source import PolicyLike, PolicySource, read_policy


class _ReplayAgent(ScriptedAgent):
    name = "replay"


@dataclass
class ReplaySource(PolicySource):
    """A file that a game's `scripted` rule plays back, when the game has the settings that its `for_replay` gave."""

    settings: dict[str, Any] = field(default_factory=dict)


def read_policy_or_replay(policy: PolicyLike, on: GameLike | None) -> PolicySource:
    """Return what `read_policy` does, or else a `ReplaySource` if `on` or any installed game knows the path."""
    try:
        return read_policy(policy)
    except InputError:
        if not (isinstance(policy, str | os.PathLike) and os.path.exists(os.path.expanduser(policy))):  # noqa: PTH111
            raise
        for game in registered_names() if on is None else [on]:
            source = find_game(game)
            settings = getattr(source.settings_type, "for_replay", lambda path: None)(Path(policy).expanduser())
            if settings is not None:
                return ReplaySource(os.fspath(policy), baseline=_ReplayAgent(), game=source, settings=settings)
        raise
