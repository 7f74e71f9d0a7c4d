"""The name of a sweep's study, which is a digest of what the sweep searches.

The same command thus finds its study again, on any machine, and a different search never adds trials to it. Stored
sweeps depend on the name, so the text that is hashed here must never change.
"""

import hashlib
import json
import re
from dataclasses import fields
from typing import Any

from playmill.experiments.sweep.search_space import SearchRange, SearchSpace
from playmill.experiments.sweep.trials import TrialRunner
from playmill.runs.stored_game import StoredGame
from playmill.training.config import NON_LEARNING_SETTINGS, Config
from playmill.training.launch import RunPlan
from playmill.utils.settings import plain_values

_MAX_GAME_NAME_LENGTH = 60
_DIGEST_LENGTH = 8
_MAX_VERSIONS = 1000  # a game may number its versions by the date


def study_name(runner: TrialRunner, space: SearchSpace, start: RunPlan, version: int | None = None) -> str:
    """Return a name like "cartpole-16624b51" for the search of `space` around the starting settings.

    With `version`, it is the name that the same command gave when the game had that version.
    """
    # Settings at their default are left out, so that adding a setting to `Config` renames no stored sweep.
    defaults = plain_values(Config())
    training = {
        name: value
        for name, value in plain_values(start.config).items()
        if name not in NON_LEARNING_SETTINGS and value != defaults[name]
    }
    training["architecture"] = start.config.architecture.rpartition(":")[2]  # without the path of a user's file

    game = StoredGame.of(start.loaded)
    game_settings = _identifying_settings(runner.source.settings_type, game) | game.literals | game.files
    ranges = sorted(map(_range_identity, space.ranges))
    metric = runner.metric
    version = version or game.version
    identity = [version, game_settings, training, ranges, metric.name, metric.lower_is_better, runner.episodes]
    digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()

    game_name = re.sub(r"[^A-Za-z0-9_.]+", "-", runner.source.name.rpartition(":")[2])
    return f"{game_name[-_MAX_GAME_NAME_LENGTH:]}-{digest[:_DIGEST_LENGTH]}"


def upgrade_for(study: str, runner: TrialRunner, space: SearchSpace, start: RunPlan) -> dict[str, Any]:
    """Return the game settings that bring back the earlier version of the game in which this command began `study`.

    They are empty if it did not, or if the game's `upgrade` cannot bring that version back.
    """
    game = StoredGame.of(start.loaded)
    source = runner.source
    for version in range(1, min(game.version, _MAX_VERSIONS)):
        if hasattr(source.settings_type, "upgrade") and study_name(runner, space, start, version) == study:
            upgraded = source.settings_type.upgrade(game.settings, version)
            if source.build(upgraded).spec.version == version:
                return {name: value for name, value in upgraded.items() if game.settings.get(name) != value}
    return {}


def _range_identity(search_range: SearchRange) -> str:
    """Return the text that stands for a range in the digest. Its wording is part of the stored format."""
    return (
        f"Range(name={search_range.name!r}, choices={search_range.choices!r}, low={search_range.low!r}, "
        f"high={search_range.high!r}, log={search_range.log!r}, whole={search_range.is_integer!r})"
    )


def _identifying_settings(settings_type: type[Any], game: StoredGame) -> dict[str, Any]:
    """Return the game settings that go into the study's name.

    A setting that a game gained after its release has `"added_later": True` in its field's metadata. Such settings are
    left out as long as they have the values that an older run would be given on loading. A sweep that was stored before
    they existed thus keeps its name.
    """
    added_defaults = {each.name: each.default for each in fields(settings_type) if each.metadata.get("added_later")}
    original = {name: value for name, value in game.settings.items() if name not in added_defaults}
    upgraded = settings_type.upgrade(original, game.version) if hasattr(settings_type, "upgrade") else original
    return original if added_defaults | upgraded == game.settings else game.settings
