"""What the `*_side.py` scripts share: the loop that answers `sides.Side`, and the ways of timing.

It is imported in the peers' virtual environments, so it must not import playmill.
"""

import json
import os
import re
import sys
import time
from pathlib import Path

import numpy as np

# CartPole-v1 is solved when the mean return of this many episodes reaches `SOLVED_RETURN`.
EVAL_EPISODES = 100
SOLVED_RETURN = 475
MAX_EPISODE_STEPS = 500
MAX_TRAIN_SECONDS = 60


def serve(*functions):
    """Call `functions`, or `megabytes`, on request until standard input is closed.

    A request is a line of JSON, `[name, keyword arguments]`. The reply is a line of JSON on standard output.
    """
    by_name = {function.__name__: function for function in (*functions, megabytes)}
    # Keep standard output for the replies, and discard whatever else is printed, such as a peer's dashboard.
    stdout = sys.stdout.fileno()
    replies = os.fdopen(os.dup(stdout), "w")
    os.dup2(os.open(os.devnull, os.O_WRONLY), stdout)
    for line in sys.stdin:
        name, arguments = json.loads(line)
        result = by_name[name](**arguments)
        print(json.dumps(result), file=replies, flush=True)


def megabytes(field="VmHWM"):
    """Return this process's resident memory: its peak by default, or its present size with "VmRSS"."""
    status = Path("/proc/self/status").read_text()
    kibibytes = int(re.search(rf"{field}:\s*(\d+)", status)[1])
    return kibibytes * 1024 / 1e6


def timed(work):
    """Call a function, and return the seconds that it took."""
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def stepping_speed(step, actions):
    """Call `step` with each row of `actions`, of shape (steps, envs), and return the env steps per second."""
    start = time.perf_counter()
    for row in actions:
        step(row)
    return actions.size / (time.perf_counter() - start)


def train_until_solved(iterate, evaluate):
    """Alternate an iteration of training with an evaluation, until CartPole is solved or time runs out.

    `evaluate` returns the mean return. The two are timed separately, so that evaluating costs a peer nothing.
    """
    train_seconds = 0.0
    eval_seconds = 0.0
    solved = False
    while not solved and train_seconds < MAX_TRAIN_SECONDS:
        train_seconds += timed(iterate)
        start = time.perf_counter()
        solved = evaluate() >= SOLVED_RETURN
        eval_seconds += time.perf_counter() - start
    return {"train_seconds": train_seconds, "eval_seconds": eval_seconds, "solved": bool(solved)}


def mean_episode_length(observations, act_and_step):
    """Return the mean length of the first episode of each of `EVAL_EPISODES` envs, which in CartPole is the return.

    `act_and_step` takes the envs' observations, and returns their next observations and `terminated`.
    """
    running = np.ones(EVAL_EPISODES, bool)
    total_steps = 0
    for _ in range(MAX_EPISODE_STEPS):
        observations, terminated = act_and_step(observations)
        total_steps += running.sum()
        running &= ~terminated
        if not running.any():
            break
    return float(total_steps / EVAL_EPISODES)
