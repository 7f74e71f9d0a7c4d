"""The built wheel, and the code in the docs."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from support import command_json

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


def python_blocks(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


def test_the_guides_game_is_learned(tmp_path):
    (tmp_path / "catch.py").write_text(python_blocks("docs/writing-games.md")[0])
    result = command_json("train", "catch.py:catch", "--total-timesteps", 500_000, cwd=tmp_path)
    assert result["eval"]["success"]["low"] > 0.95


def test_the_manuals_own_module_trains(tmp_path):
    (tmp_path / "net.py").write_text(python_blocks("docs/networks.md")[0])
    result = command_json(
        "train", "cartpole", "--architecture", "net.py:Net", "--total-timesteps", 30_000, cwd=tmp_path
    )
    assert (result["learner"], result["eval"]["return"]["low"] > 30) == ("torch", True)


@pytest.mark.parametrize(
    ("page", "words"),
    [("README.md", "Estimate(mean="), ("docs/library.md", "Estimate(mean="), ("docs/other-trainers.md", "(1024, ")],
)
def test_the_examples_run(tmp_path, page, words):
    printed = subprocess.check_output([sys.executable, "-c", "\n".join(python_blocks(page))], cwd=tmp_path, text=True)
    assert words in printed
