"""What every side does, in whichever environment it runs: answer requests, and solve CartPole."""

import json
import os
import re
import sys
import time
from pathlib import Path

import numpy as np

EPISODES, LONGEST, SOLVED = 100, 500, 475
MAX_SECONDS = 60


def serve(*tasks):
    """Each line of input names a task and gives its arguments, as JSON. Each gets one line with the result."""
    answers, by_name = os.fdopen(os.dup(1), "w"), {task.__name__: task for task in (*tasks, megabytes)}
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # a peer's dashboard
    for line in sys.stdin:
        name, arguments = json.loads(line)
        print(json.dumps(by_name[name](**arguments)), file=answers, flush=True)


def megabytes(kind="VmHWM"):
    """The peak of this process, or with VmRSS its present size."""
    return int(re.search(rf"{kind}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6


def timed(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def stepping_speed(step, actions):
    """One Python call for each row of actions, which were drawn beforehand."""

    def play():
        for row in actions:
            step(row)

    return actions.size / timed(play)


def until_solved(train, mean_return):
    """Train in short stretches. The checks between them are timed apart, so that they cost a peer nothing."""
    training, checking, returns = 0.0, 0.0, [0.0]
    while returns[-1] < SOLVED and training < MAX_SECONDS:
        training += timed(train)
        checking += timed(lambda: returns.append(mean_return()))
    return {"training": training, "checking": checking, "solved": bool(returns[-1] >= SOLVED)}


def first_lengths(observations, play):
    """The mean length of each game's first episode. `play` gives the next observations, and who has fallen."""
    standing, total = np.ones(EPISODES, bool), 0
    for _ in range(LONGEST):
        observations, fallen = play(observations)
        total, standing = total + standing.sum(), standing & ~fallen
        if not standing.any():
            break
    return float(total / EPISODES)
