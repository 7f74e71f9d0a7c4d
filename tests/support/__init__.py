"""Helpers that several test files share."""

import json
import subprocess
import sys
import time

import pytest

from playmill.envs.compiled import CompiledSpec, CompiledVecEnv
from playmill.envs.sources import find_game
from playmill.kit.game import Game
from playmill.training.config import Config
from playmill.training.setup import new_model
from playmill.training.trainer import Trainer
from playmill.utils.seeding import Purpose, derive_seeds

PLAYMILL = [sys.executable, "-m", "playmill"]

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")


def build(name, **settings):
    """Return the `kit.Game` of a compiled game, and the `EnvSpec` of a Python env."""
    spec = find_game(name).build(settings).spec
    return spec.compiled_game or spec


def spec_of(game):
    """Return the `EnvSpec` of a `kit.Game`. A spec is returned as it is."""
    return CompiledSpec(game) if isinstance(game, Game) else game


def probe(name):
    return build("probes", probe=name)


def started(game, count=64, threads=1, seed=0, **options):
    envs = CompiledVecEnv(game, count, threads, **options)
    envs.reset(derive_seeds(seed, Purpose.TRAINING, count))
    return envs


def trainer_for(game, module=None, **settings):
    config = Config(**{"num_envs": 64, "num_steps": 8, "hidden": (16,), "threads": 1, **settings})
    spec = spec_of(game)
    trainer = Trainer(spec, config, new_model(spec, config, module))
    trainer.calibrate()
    return trainer


def finish(trainer):
    while trainer.progress < 1:
        trainer.iterate()
    return trainer.current_model()


def command(*arguments, **options):
    return subprocess.run([*PLAYMILL, *map(str, arguments)], capture_output=True, text=True, timeout=600, **options)


def command_json(*arguments, **options):
    done = command(*arguments, "--json", **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def wait_until(condition, process=None, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        assert process is None or process.poll() is None, "the process ended early"
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.005)


def metric_rows(run):
    return [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]
