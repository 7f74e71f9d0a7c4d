"""What sweep.json holds, so that a stopped sweep can go on."""

import json
import logging
import secrets
from dataclasses import asdict, dataclass, field
from pathlib import Path

from playmill.envs.sources import GameSource
from playmill.errors import InputError
from playmill.runs.folder import RunFolder, check_unused, make_folder
from playmill.train.layering import Layer, read_preset

_FILE = "sweep.json"

_log = logging.getLogger("playmill")


@dataclass(frozen=True)
class Preset:
    name: str
    layer: Layer


@dataclass
class State:
    study: str
    owner: str
    preset: Preset
    seconds: float = 0.0
    trial_seconds: float = 0.0  # what a whole trial takes
    finalists: list[int] = field(default_factory=list)  # as the run-off ranked them

    def save(self, folder: RunFolder) -> None:
        folder.write_json(_FILE, asdict(self))


def starting_preset(source: GameSource, name: str, out: Path | None) -> Preset:
    """A stored sweep keeps the preset that it began with, or its trials could not be compared."""
    today, state = Preset(name, read_preset(source, name)), out and _stored(RunFolder(out))
    if not state or state.preset.name != name:
        return today
    if json.dumps(state.preset.layer, sort_keys=True) != json.dumps(today.layer, sort_keys=True, default=str):
        _log.info(f"The sweep in {out} began with other values in the {name} preset, and keeps those.")
    return state.preset


def open_state(folder: RunFolder, study: str, preset: Preset) -> State:
    if not (state := _stored(folder)):
        if not (folder.path.is_dir() and all(each.name.startswith(".") for each in folder.path.iterdir())):
            check_unused(folder.path)
        make_folder(folder.path)
        return State(study, secrets.token_hex(8), preset)
    if state.study != study:
        raise InputError(
            f"{folder.path} holds a sweep with another game, other ranges or other settings. "
            "Repeat that one's command, or give another --out."
        )
    return state


def _stored(folder: RunFolder) -> State | None:
    if not (stored := folder.read_json(_FILE)):
        return None
    try:
        training, game = map(dict, stored["preset"]["layer"])
        preset = Preset(str(stored["preset"]["name"]), (training, game))
        times = float(stored["seconds"]), float(stored["trial_seconds"])
        return State(str(stored["study"]), str(stored["owner"]), preset, *times, list(map(int, stored["finalists"])))
    except (KeyError, TypeError, ValueError):
        raise InputError(f"{folder.path / _FILE} is damaged. Give another --out.") from None
