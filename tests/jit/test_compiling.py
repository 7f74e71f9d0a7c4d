"""The compiler's options, the thread pool, and the cache under real processes."""

import dataclasses
import math
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from playmill import InputError, kit
from playmill.jit import cache
from playmill.jit.bundle import Bundle
from playmill.jit.jobs import STATUS_ERROR, STATUS_OK, Job
from playmill.utils.resources import available_cores
from support import build, command, posix_only, probe, started


class Work(Bundle):
    numbers: np.ndarray
    failing: int = -1


@kit.rule
def cancel(large, small):
    return (large + small) - large


def count_visits(work, task, worker):
    work.numbers[task] += 1
    return STATUS_ERROR if task == work.failing else STATUS_OK


def call_a_rule(work, task, worker):
    work.numbers[2] = cancel(work.numbers[0], work.numbers[1])
    return STATUS_OK


@pytest.mark.parametrize("threads", [1, 2, 7])
def test_the_pool_runs_each_task_once_and_reports_failure(threads):
    work = Work(numbers=np.zeros(200_000))
    job = Job(count_visits, work, threads)
    assert all(job.run(len(work.numbers)) for _ in range(20))
    assert (work.numbers == 20).all()
    work.failing = 123_456
    assert not job.run(len(work.numbers))


def take_long(work, task, worker):
    total = 1.0
    for _ in range(30_000 * (task % 3) ** 4):  # some outlast the caller's watching, so that it sleeps
        total = total * 0.5 + math.sin(total)
    work.numbers[task] += total > 0
    return STATUS_OK


@pytest.mark.parametrize(("cores", "ranks", "share"), [("6", "", 6), ("6", "2", 3), ("1", "4", 1), ("6", "0", 6)])
def test_the_cores_can_be_stated_and_are_shared_among_ranks(monkeypatch, cores, ranks, share):
    monkeypatch.setenv("PYTHON_CPU_COUNT", cores)
    monkeypatch.setenv("LOCAL_WORLD_SIZE", ranks)
    assert available_cores() == share


def test_sleeping_threads_wake_and_several_callers_share_no_job():
    def call(_):
        job = Job(take_long, Work(numbers=np.zeros(6)), 3)
        for turn in range(20):
            time.sleep(0.002 * (turn % 2))
            assert job.run(6)
            assert (job.arguments.numbers == turn + 1).all()

    with ThreadPoolExecutor(3) as callers:
        list(callers.map(call, range(3)))


@posix_only
def test_a_forked_process_has_threads_of_its_own():
    script = """
import os, threading
from playmill.envs.compiled import CompiledVecEnv
from playmill.envs.sources import find_game
import numpy as np
def play():
    batch = CompiledVecEnv(find_game("cartpole").build({}).spec.compiled_game, 4096, 2)
    batch.reset(np.arange(4096, dtype=np.uint64))
    batch.play_randomly(50)
    print(threading.active_count(), batch.take_totals().episodes, flush=True)
play()
os.wait() if os.fork() else play()
"""
    parent, child = subprocess.check_output([sys.executable, "-c", script], text=True, timeout=300).splitlines()
    assert parent == child
    assert child.startswith("2 ")


def test_a_rule_does_not_inherit_reordered_arithmetic():
    work = Work(numbers=np.array([1e20, 1.0, -1.0]))
    Job(call_a_rule, work, 1).run(1)
    assert work.numbers[2] == 0.0  # reordered, it would be 1


@kit.rule
def allocate(state, tables):
    state.cue = len(np.zeros(3))


def test_rules_compile_without_reference_counting():
    """That option is private to Numba. Without it, this rule would compile."""
    with pytest.raises(InputError, match="`reset` rule cannot be compiled"):
        started(dataclasses.replace(probe("bandit"), reset=allocate))


def test_a_second_training_process_compiles_nothing(tmp_path):
    for name in ("first", "second"):
        done = command("train", "cartpole", "--preset=none", "--total-timesteps=1", "--out", tmp_path / name)
    assert done.returncode == 0
    assert "Compiling" not in done.stderr


def test_other_settings_and_sizes_compile_nothing(monkeypatch):
    started(build("poe2")).play_randomly(1)
    monkeypatch.setattr(cache, "compile_function", lambda *_, **__: pytest.fail("compiled again"))
    envs = started(build("poe2", goal="mana t2, attribute", base="Dusk Ring", item_level=75, base_price=None), 70)
    envs.play_randomly(3)
    assert envs.state_arrays()["earned"].any()


PROGRAM = """
import logging, numpy as np, helper
from playmill.jit.bundle import Bundle
from playmill.jit.jobs import Job
logging.basicConfig(level="INFO")
class Out(Bundle):
    numbers: np.ndarray
def kernel(out, task, worker):
    out.numbers[0] = helper.answer(out.numbers[:2])
    return 1
out = Out(numbers=np.zeros(4))
print(Job(kernel, out, 1).run(1), out.numbers[0])
"""
HELPER = """
import os
from playmill import kit
EXTRA = float(os.environ.get("EXTRA", 0))
@kit.rule
def answer(numbers):
    return {} + EXTRA + numbers[3]
"""


class Program:
    def __init__(self, folder):
        self.folder, self.cache = folder, folder / "cache"
        (folder / "program.py").write_text(PROGRAM)
        self.edit(1)

    def edit(self, answer):
        (self.folder / "helper.py").write_text(HELPER.format(answer))

    def start(self, **environment):
        environment = {**os.environ, "PLAYMILL_CACHE_DIR": str(self.cache), **environment}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen([sys.executable, "-B", self.folder / "program.py"], env=environment, **pipes)

    def run(self, **environment):
        printed, self.log = self.start(**environment).communicate(timeout=300)
        return printed.strip(), "Compiling" in self.log


@pytest.fixture
def program(tmp_path):
    return Program(tmp_path)


def test_the_cache_follows_callees_constants_and_the_mode(program):
    assert program.run() == ("True 1.0", True)
    assert program.run() == ("True 1.0", False)
    program.edit(2)
    assert program.run() == ("True 2.0", True)
    assert program.run(EXTRA="5") == ("True 7.0", True)
    assert program.run(NUMBA_BOUNDSCHECK="1") == ("False 0.0", True)
    assert "IndexError" in program.log


def test_processes_may_compile_at_once_and_damage_is_repaired(program):
    racers = [program.start() for _ in range(3)]
    assert [racer.communicate(timeout=300)[0] for racer in racers] == ["True 1.0\n"] * 3
    assert program.run() == ("True 1.0", False)

    first, second = sorted(program.cache.iterdir())
    first.write_bytes(first.read_bytes()[:100])
    flipped = bytearray(second.read_bytes())
    flipped[len(flipped) // 2] ^= 1
    second.write_bytes(flipped)
    assert program.run() == ("True 1.0", True)
    assert program.run() == ("True 1.0", False)
    assert second.read_bytes() != flipped


def test_a_cache_that_cannot_be_written_costs_only_time(program):
    program.cache.write_text("a file where the folder should be, which stops even the superuser")
    assert program.run() == ("True 1.0", True)
    assert program.log.count("Set PLAYMILL_CACHE_DIR") == 1
