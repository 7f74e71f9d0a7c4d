"""The built wheel."""

import json
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_wheel_trains_outside_the_checkout_and_writes_nothing_into_its_install(tmp_path):
    site = tmp_path / "site"
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT], check=True)
    install = [
        "install",
        "--quiet",
        "--no-deps",
        "--no-index",
        "--no-compile",
        "--target",
        site,
        *tmp_path.glob("*.whl"),
    ]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    installed = sorted(site.rglob("*"))

    script = "import playmill; print(playmill.__file__); "
    script += "playmill.train(playmill.new('maze', gymnasium=True).game, total_timesteps=1, workers=1, out='own'); "
    script += "playmill.train('poe2', total_timesteps=1, final_episodes=1, out='run')"
    environment = {**os.environ, "PYTHONPATH": str(site)}
    printed = subprocess.check_output([sys.executable, "-B", "-c", script], cwd=tmp_path, env=environment, text=True)
    assert Path(printed.strip()).is_relative_to(site)
    assert json.loads((tmp_path / "run" / "run.json").read_text())["settings"]["gamma"] == 1  # from the preset
    assert sorted(site.rglob("*")) == installed
