"""The beginners' guide, followed from top to bottom."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

from support import command_json

GUIDE = (Path(__file__).parents[1] / "docs" / "guide.md").read_text(encoding="utf-8")


def test_the_guide_does_what_it_says(tmp_path):
    results = {}
    for language, block in re.findall(r"```(\w+)\n(.*?)```", GUIDE, re.DOTALL):
        if language == "python":
            (tmp_path / block.splitlines()[0].removeprefix("# ")).write_text(block)
            continue
        for program, *arguments in map(shlex.split, block.splitlines()):
            if program == "python":
                result = subprocess.check_output([sys.executable, *arguments], cwd=tmp_path, text=True)
            else:
                result = command_json(*arguments, cwd=tmp_path)
            results[" ".join(arguments[:2])] = result

    assert float(results["drift.py"]) < 1
    assert results["eval dock_env.py:Dock@random"]["success"]["high"] < 0.3
    for game in ("dock_env.py:Dock", "dock.py:dock"):
        assert results[f"check {game}"]["findings"] == []
        assert results[f"train {game}"]["eval"]["success"]["low"] > 0.9
        assert 0.85 < results[f"train {game}"]["eval"]["return"]["mean"] < 0.91
    assert results["sail.py"] == "Docked!\n"
    assert results["eval runs/dock"]["success"]["low"] > 0.9
