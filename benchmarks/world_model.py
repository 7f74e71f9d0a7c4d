"""Measures how many real steps and seconds each learner needs, and prints rows of a Markdown table.

    model   playmill train --world-model
    plain   playmill train
    sb3     Stable-Baselines3's DQN or SAC; see peers/sb3_off_policy.py

Each run takes one core, so two copies of this script may share a folder of --results. A run that is in that folder is
not repeated. Install the packages in suite.txt first.
"""

import argparse
import functools
import itertools
import json
import math
import statistics
import tempfile
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

import gymnasium
import numpy as np

import playmill
from playmill.envs import GameEnv
from playmill.evaluation.statistics import estimate_mean

SEEDS = [8101, 8102, 8103]  # none guided a setting, but for 8103 with the model on the pendulum
PILOT_EPISODES = 5
CHECK_SPACING = 1.1  # a learner is checked whenever its steps have grown by this factor
MAX_EPISODE_STEPS = 1000


class Task(NamedTuple):
    """An env, the limit of a run, the score to reach, and the episodes of an evaluation."""

    make_env: Callable[[], gymnasium.Env]
    limit: dict[str, int]
    score: float | None
    episodes: int
    plain_steps: int = 500_000  # of the longer run in which plain PPO tries for the score


def make_crafter():
    return GameEnv("poe2", layout="basic")


def gym(env_id):
    return functools.partial(gymnasium.make, env_id)


TASKS = {
    "cartpole": Task(gym("CartPole-v1"), {"total_timesteps": 3000}, 475, 100),
    "pendulum": Task(gym("Pendulum-v1"), {"total_timesteps": 3000}, -200, 100),
    "crafter": Task(make_crafter, {"total_timesteps": 100_000}, -300, 200),
    "highway": Task(gym("highway_env:highway-fast-v0"), {"minutes": 10}, None, 100),
    "half-cheetah": Task(gym("HalfCheetah-v5"), {"total_timesteps": 100_000}, 5000, 20, 1_000_000),
}


class Referee:
    """Evaluates greedy policies in an env of its own, always on new episodes, and notes when one reaches the score."""

    def __init__(self, task, seed):
        self.task = task
        self.env = task.make_env()
        self.seeds = itertools.count(seed * 1_000_000)
        self.next_check = 0
        self.reached = None

    def evaluate(self, act, episodes=None):
        return estimate_mean(np.array([self._play(act) for _ in range(episodes or self.task.episodes)]))

    def _play(self, act):
        observation, _ = self.env.reset(seed=next(self.seeds))
        masks = getattr(self.env, "action_masks", lambda: None)
        total = 0.0
        for _ in range(MAX_EPISODE_STEPS):
            observation, reward, terminated, truncated, _ = self.env.step(act(observation, masks()))
            total += float(reward)
            if terminated or truncated:
                break
        return total

    def is_due(self, steps):
        return self.task.score is not None and self.reached is None and steps >= self.next_check

    def check(self, act, steps, seconds):
        """A full evaluation decides, and is played only after a short one has reached the score."""
        self.next_check = CHECK_SPACING * steps
        if all(self.evaluate(act, episodes).mean >= self.task.score for episodes in (PILOT_EPISODES, None)):
            self.reached = {"steps": steps, "seconds": seconds}


def train_playmill(task, referee, seed, is_checked, **settings):
    """Train, check the run's checkpoints in order if asked to, and return the final policy, steps and seconds."""
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder)
        save_freq = settings["total_timesteps"] // 500 if is_checked and task.score is not None else None
        options = {"seed": seed, "threads": 1, "final_episodes": 0, "save_freq": save_freq, "quiet": True}
        result = playmill.train(task.make_env, out=out, **options, **settings)
        for line in (out / "metrics.jsonl").read_text(encoding="utf-8").splitlines():
            metrics = json.loads(line)
            checkpoint = out / "checkpoints" / f"step-{metrics['steps']:012d}.safetensors"
            if checkpoint.exists() and referee.is_due(metrics["steps"]):
                referee.check(playmill.load(checkpoint).act, metrics["steps"], metrics["seconds"])
        return result.policy.act, result.steps, result.seconds


def outcome(referee, act, steps, seconds):
    return {"return": asdict(referee.evaluate(act)), "steps": steps, "seconds": seconds}


def model(name, referee, seed):
    task = TASKS[name]
    return outcome(referee, *train_playmill(task, referee, seed, True, world_model=True, **task.limit))


def plain(name, referee, seed):
    task = TASKS[name]
    if task.score is not None:
        train_playmill(task, referee, seed, True, total_timesteps=task.plain_steps)
    return outcome(referee, *train_playmill(task, referee, seed, False, **task.limit))


def sb3(name, referee, seed):
    from peers import sb3_off_policy

    task = TASKS[name]
    at_limit = {}
    referee.next_check = 1000  # DQN and SAC have learned next to nothing by then

    def keep_training(act, steps, seconds):
        if referee.is_due(steps):
            referee.check(act, steps, seconds)
        is_past = steps >= task.limit.get("total_timesteps", math.inf) or seconds >= 60 * task.limit.get(
            "minutes", math.inf
        )
        if is_past and not at_limit:
            at_limit.update(outcome(referee, act, steps, seconds))
        return not at_limit or referee.is_due(math.inf)

    last = sb3_off_policy.train(name, task.make_env(), seed, keep_training)
    return at_limit or outcome(referee, *last)


LEARNERS = {learner.__name__: learner for learner in (model, plain, sb3)}


def measure(folder, name, learner, seed):
    path = folder / f"{name}-{learner}-{seed}.json"
    if not path.exists():
        referee = Referee(TASKS[name], seed)
        result = LEARNERS[learner](name, referee, seed)
        path.write_text(json.dumps(result | {"reached": referee.reached}), encoding="utf-8")
    return json.loads(path.read_text(encoding="utf-8"))


def table_row(name, learner, runs):
    returns = ["{mean:,.1f} ({low:,.1f} to {high:,.1f})".format(**run["return"]) for run in runs]
    limit = "{:,.0f} in {:,.0f} s".format(
        *(statistics.median(run[key] for run in runs) for key in ("steps", "seconds"))
    )
    reached = ["{steps:,} in {seconds:,.0f} s".format(**run["reached"]) if run["reached"] else "no" for run in runs]
    return f"| {name} | {learner} | {limit} | {'; '.join(returns)} | {'; '.join(reached)} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--learners", nargs="+", choices=LEARNERS, default=list(LEARNERS))
    parser.add_argument("--seeds", nargs="+", type=int, default=SEEDS)
    parser.add_argument("--results", type=Path, default=Path("runs/world-model"))
    options = parser.parse_args()
    options.results.mkdir(parents=True, exist_ok=True)
    for name, learner in itertools.product(options.tasks, options.learners):
        runs = [measure(options.results, name, learner, seed) for seed in options.seeds]
        print(table_row(name, learner, runs), flush=True)


if __name__ == "__main__":
    main()
