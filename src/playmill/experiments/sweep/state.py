"""What sweep.json holds, so that a stopped sweep can go on."""

import hashlib
import json
import logging
import os
import secrets
from dataclasses import asdict, dataclass, field
from pathlib import Path

from playmill.envs.sources import GameSource
from playmill.errors import InputError
from playmill.runs.folder import RunFolder, check_unused, make_folder
from playmill.training.load_config import SWEEP_CONFIG, SettingsLayer, read_preset
from playmill.utils.files import read_bytes, write_atomically

_FILE = "sweep.json"

_log = logging.getLogger("playmill")


@dataclass(frozen=True)
class Preset:
    name: str
    layer: SettingsLayer


@dataclass
class State:
    study: str
    owner: str
    preset: Preset
    seconds: float = 0.0
    trial_seconds: float = 0.0  # what a whole trial takes
    finalists: list[int] = field(default_factory=list)  # as the run-off ranked them
    configs: list[str] = field(default_factory=list)  # the SHA-256 of each best.toml that it has written

    def save(self, folder: RunFolder) -> None:
        folder.write_json(_FILE, asdict(self))

    def check_config(self, folder: RunFolder) -> None:
        """Refuse to lose a best.toml that the user has edited, or has put there."""
        if not {*self.configs}.issuperset(_config_digests(folder)):
            raise InputError(
                f"{folder.path / SWEEP_CONFIG} is not as the sweep wrote it, and going on would replace it. "
                "Move it away, and give the same command again."
            )

    def write_config(self, folder: RunFolder, content: bytes) -> None:
        self.check_config(folder)
        self.configs = list(dict.fromkeys([*self.configs, hashlib.sha256(content).hexdigest()]))
        self.save(folder)
        with folder.writing():
            write_atomically(folder.path / SWEEP_CONFIG, content)


def _config_digests(folder: RunFolder) -> list[str]:
    path = folder.path / SWEEP_CONFIG
    return [hashlib.sha256(read_bytes(path, "config file", 64)).hexdigest()] if os.path.lexists(path) else []


def starting_preset(source: GameSource, name: str, out: Path | None) -> Preset:
    """A stored sweep keeps the preset that it began with, or its trials could not be compared."""
    today, state = Preset(name, read_preset(source, name)), out and stored_state(RunFolder(out))
    if not state or state.preset.name != name:
        return today
    if json.dumps(state.preset.layer, sort_keys=True) != json.dumps(today.layer, sort_keys=True, default=str):
        _log.info(f"The sweep in {out} began with other values in the {name} preset, and keeps those.")
    return state.preset


def open_state(folder: RunFolder, study: str, preset: Preset) -> State:
    if not (state := stored_state(folder)):
        if not (folder.path.is_dir() and all(each.name.startswith(".") for each in folder.path.iterdir())):
            check_unused(folder.path)
        make_folder(folder.path)
        return State(study, secrets.token_hex(8), preset)
    if state.study != study:
        raise InputError(
            f"{folder.path} holds a sweep with another game, other ranges or other settings. "
            "Repeat that one's command, or give another --out."
        )
    state.check_config(folder)
    return state


def stored_state(folder: RunFolder) -> State | None:
    if not (stored := folder.read_json(_FILE)):
        return None
    try:
        training, game = map(dict, stored["preset"]["layer"])
        preset = Preset(str(stored["preset"]["name"]), (training, game))
        times = float(stored["seconds"]), float(stored["trial_seconds"])
        finalists = list(map(int, stored["finalists"]))
        # A file without this key is from before it was kept, and the config beside it counts as the sweep's own.
        configs = list(map(str, stored["configs"])) if "configs" in stored else _config_digests(folder)
        return State(str(stored["study"]), str(stored["owner"]), preset, *times, finalists, configs)
    except (KeyError, TypeError, ValueError):
        raise InputError(f"{folder.path / _FILE} is damaged. Give another --out.") from None
