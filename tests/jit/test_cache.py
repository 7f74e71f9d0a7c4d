"""Compiled code comes from the cache exactly when it is still right."""

import os
import re
import runpy
import subprocess
import sys

import pytest

from playmill import GameError, kit
from playmill.jit import cache
from support import build, command, started

GAME = """
from typing import Annotated
from playmill import kit

class State(kit.Record):
    counts: Annotated[kit.Array[kit.i32], 2]

@kit.rule
def bump(state, index):
    state.counts[0] += 5
    state.counts[index] += 1  # fails

@kit.rule
def step(state, tables, action, reward):
    bump(state, action.move)
    return kit.ONGOING

@kit.rule
def observe(state, tables, out):
    pass

game = kit.Game(
    state=State, observation={"none": kit.Vector(1)}, action={"move": kit.Choice(3)},
    reset=observe, step=step, observe=observe,
)
"""


def forbid_compiling(monkeypatch):
    monkeypatch.setattr(cache, "compile_function", lambda *args, **kwargs: pytest.fail("compiled again"))


def play_to_the_error(path, source):
    """Check that the game's error names the right line, and return what the step before it counted."""
    path.write_text(source)
    env = kit.SingleEnv(runpy.run_path(str(path), run_name="counting")["game"], ["step"])
    env.step(1)
    counts = env.state.counts.tolist()
    line = source[: source.index("# fails")].count("\n") + 1
    with pytest.raises(GameError, match=re.escape(f'File "{path}", line {line}, in bump')):
        env.step(2)
    return counts


def test_moved_code_comes_from_the_cache_with_its_new_line_numbers(tmp_path, monkeypatch):
    assert play_to_the_error(tmp_path / "first.py", GAME) == [5, 1]
    assert play_to_the_error(tmp_path / "edited.py", GAME.replace("+= 5", "+= 6")) == [6, 1]

    forbid_compiling(monkeypatch)
    monkeypatch.setattr(cache, "_loaded", {})
    moved = "def unrelated():\n    pass\n" + GAME.replace("index):\n", 'index):\n    """Count\n    up."""\n')
    assert play_to_the_error(tmp_path / "moved.py", moved.replace("+= 5\n", "+= 5\n\n    # A comment.\n")) == [5, 1]


@pytest.mark.slow
def test_other_settings_and_sizes_compile_nothing(monkeypatch):
    started(build("poe2")).play_randomly(1)
    forbid_compiling(monkeypatch)
    envs = started(build("poe2", goal="mana t2, attribute", base="Dusk Ring", item_level=75, base_price=None), 70)
    envs.play_randomly(3)
    assert envs.state_arrays()["earned"].any()


@pytest.mark.slow
def test_a_second_training_process_compiles_nothing(tmp_path):
    for name in ("first", "second"):
        done = command("train", "cartpole", "--preset=none", "--total-timesteps=1", "--out", tmp_path / name)
    assert done.returncode == 0
    assert "Compiling" not in done.stderr


PROGRAM = """
import logging
import numpy as np
from playmill import kit
from playmill.kit.lowlevel import STATUS_OK, Bundle, Job
logging.basicConfig(level="INFO")
class Out(Bundle):
    numbers: np.ndarray
@kit.rule
def read_past_the_end(numbers):
    return 1 + numbers[3]
def kernel(out, task, worker):
    out.numbers[0] = read_past_the_end(out.numbers[:2])
    return STATUS_OK
out = Out(numbers=np.zeros(4))
print(Job(kernel, out, 1).run(1), out.numbers[0])
"""


@pytest.mark.slow
def test_processes_may_compile_at_once_and_numbas_settings_are_in_the_key(tmp_path):
    def start(**variables):
        environment = os.environ | {"PLAYMILL_CACHE_DIR": str(tmp_path)} | variables
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen([sys.executable, "-c", PROGRAM], env=environment, text=True, **pipes)

    def finish(process):
        printed, log = process.communicate(timeout=300)
        return printed.strip(), "Compiling" in log

    racers = [start(), start()]
    assert [finish(racer)[0] for racer in racers] == ["True 1.0"] * 2
    assert finish(start()) == ("True 1.0", False)
    assert finish(start(NUMBA_BOUNDSCHECK="1")) == ("False 0.0", True)
