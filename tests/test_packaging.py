"""The built wheel."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]

# It needs a template, a worker process, a game's data files and a preset, all from the wheel.
SCRIPT = """
import playmill

print(playmill.__file__)
own_game = playmill.new("maze", gymnasium=True).game
playmill.train(own_game, total_timesteps=1, final_episodes=1, workers=1, out="own")
playmill.train("poe2", total_timesteps=1, final_episodes=1, out="run")
"""


def test_the_wheel_trains_outside_the_checkout_and_writes_nothing_into_its_install(tmp_path):
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT], check=True)
    (wheel,) = tmp_path.glob("*.whl")
    site = tmp_path / "site"
    offline = ["--quiet", "--no-deps", "--no-index", "--no-compile"]
    subprocess.run([sys.executable, "-m", "pip", "install", *offline, "--target", site, wheel], check=True)
    installed = sorted(site.rglob("*"))

    environment = {**os.environ, "PYTHONPATH": str(site)}
    printed = subprocess.check_output([sys.executable, "-B", "-c", SCRIPT], cwd=tmp_path, env=environment, text=True)
    assert Path(printed.strip()).is_relative_to(site)
    assert json.loads((tmp_path / "run" / "run.json").read_text())["settings"]["gamma"] == 0.995  # from the preset
    assert sorted(site.rglob("*")) == installed
