"""Python envs that exist to be tested. Workers import this, so it imports neither playmill nor Numba."""

import ctypes
import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv
from gymnasium.vector.utils import batch_space
from pettingzoo import ParallelEnv

DICE = np.random.default_rng(0)


class Offsets(gymnasium.Env):
    """Answer with the sign of the number's distance from 11, and with the pair that is shown."""

    def __init__(self):
        pair = spaces.MultiDiscrete([2, 3], start=[5, -7])
        self.observation_space = spaces.Dict(number=spaces.Discrete(19, start=2), pair=pair)
        self.action_space = spaces.Tuple([spaces.Discrete(3, start=-1), pair])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.shown = {"number": self.np_random.integers(2, 21), "pair": self.np_random.integers([5, -7], [7, -4])}
        return self.shown, {}

    def step(self, action):
        assert self.action_space.contains(action), action
        right = [action[0] == np.sign(self.shown["number"] - 11), *(action[1] == self.shown["pair"])]
        return self.shown, sum(right), True, False, {"is_success": all(right)}


class Walk(gymnasium.Env):
    """Observes its step and a random mark, and ends after `length` steps: "terminated", "truncated" or "both".

    With `reuse`, it returns the same arrays and info each time. Each step sleeps for `pause` seconds.
    """

    def __init__(self, length=5, ending="truncated", reuse=False, pause=0.0):
        self.observation_space = spaces.Box(0, 10**6, (2,), np.float32)
        self.action_space = spaces.Discrete(3)
        self.length = length
        self.ending = ending
        self.reuse = reuse
        self.pause = pause
        self.observation = np.zeros(2, np.float32)
        self.mask = np.ones(3, np.int8)
        self.info = {}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        self.mark = self.np_random.integers(1, 10**6)
        return self.observe()

    def step(self, action):
        assert self.mask[action], "an illegal action"
        if self.pause:
            time.sleep(self.pause)
        self.steps += 1
        over = self.steps == self.length
        observation, info = self.observe()
        return observation, self.steps, over and self.ending != "truncated", over and self.ending != "terminated", info

    def observe(self):
        if not self.reuse:
            self.observation = self.observation.copy()
            self.mask = self.mask.copy()
            self.info = {}
        self.observation[:] = self.steps, self.mark
        self.mask[:] = (np.arange(3) != (self.steps + self.mark) % 3) & (self.steps < self.length)
        self.info.update(action_mask=self.mask, mark=self.mark, share=self.steps and self.steps / 10, words="text")
        return self.observation, self.info


def walks(mode="NextStep", num_envs=4, **arguments):
    return SyncVectorEnv([lambda: Walk(**arguments)] * num_envs, autoreset_mode=mode, copy=False)


class BatchedWalk(VectorEnv):
    """A native vector env of `Walk` without masks. `declared` is the autoreset mode that it claims to have."""

    def __init__(self, num_envs, mode="NextStep", declared=None):
        self.num_envs = num_envs
        self.mode = AutoresetMode(mode)
        self.metadata = {} if (declared or mode) == "NextStep" else {"autoreset_mode": declared or self.mode}
        self.single_observation_space = spaces.Box(0, 5, (1,))
        self.single_action_space = spaces.Discrete(2)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.steps = np.zeros((num_envs, 1), np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps[(options or {}).get("reset_mask", slice(None))] = 0
        return self.steps, {}

    def step(self, actions):
        assert self.action_space.contains(actions)
        assert self.mode == AutoresetMode.NEXT_STEP or (self.steps < 5).all()
        self.steps[:] = (self.steps + 1) % 6
        rewards = self.steps[:, 0].copy()
        over = self.steps[:, 0] == 5
        infos = {"share": rewards / 10}
        if self.mode == AutoresetMode.SAME_STEP:
            infos = {"final_obs": self.steps.copy(), "_final_obs": over, "final_info": infos, "_final_info": over}
            self.steps[over] = 0
        return self.steps, rewards, np.zeros(self.num_envs, bool), over, infos


class Coin(gymnasium.Env):
    """A coin picks a 2-step loss or a 40-step win."""

    observation_space = spaces.Discrete(1)
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.wins = self.np_random.random() < 0.5
        self.left = 40 if self.wins else 2
        return 0, {}

    def step(self, action):
        self.left -= 1
        return 0, float(action), self.left == 0, False, {"is_success": True, "prize": {"gold": 3}} if self.wins else {}


def coins(num_envs=8):
    return SyncVectorEnv([Coin] * num_envs)


class Masked(gymnasium.Env):
    """Illegal options would pay best. Its choices are of unequal size, and it has switches and a real number."""

    def __init__(self, source="method", nested=False):
        self.source = source
        self.nested = nested
        self.observation_space = spaces.Dict(cue=spaces.Discrete(3))
        if source == "observation":
            self.observation_space["action_mask"] = spaces.MultiBinary(12)
        if source == "method":
            self.action_masks = lambda: self.mask()
        parts = {"aim": spaces.Box(-1, 1), "picks": spaces.MultiDiscrete([3, 5]), "switches": spaces.MultiBinary(2)}
        self.action_space = spaces.Dict(parts)

    def mask(self):
        picks = (np.arange(3) <= self.cue, np.arange(5) <= self.cue + 1)
        switches = np.array([[True, self.cue == 0], [self.cue != 1, True]])
        return {"picks": picks, "switches": switches} if self.nested else np.concatenate([*picks, switches.ravel()])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue = self.np_random.integers(3)
        observation = {"cue": self.cue} | ({"action_mask": self.mask()} if self.source == "observation" else {})
        return observation, {"action_mask": self.mask()} if self.source == "info" else {}

    def step(self, action):
        (first, second), (left, right) = action["picks"], action["switches"]
        legal = first <= self.cue and second <= self.cue + 1 and not (left and self.cue) and (right or self.cue != 1)
        assert legal, f"{action} is illegal"
        best = first == self.cue and second == self.cue + 1 and left == (self.cue == 0) and right == (self.cue == 1)
        return self.reset()[0], first + second + left - right, True, False, {"is_success": best}


class Bright(gymnasium.Env):
    """Say which colour lights up somewhere in a picture."""

    observation_space = spaces.Box(0, 255, (6, 5, 3), np.uint8)
    action_space = spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.picture = np.zeros((6, 5, 3), np.uint8)
        place = tuple(self.np_random.integers([6, 5, 3]))
        self.picture[place] = 255
        self.colour = place[2]
        return self.picture, {}

    def step(self, action):
        return self.picture, action == self.colour, True, False, {"is_success": action == self.colour}


class Leavers(ParallelEnv):
    """Each agent repeats a cue of its own. One dies after 2 steps, one is cut off after 6, and one plays 3 to 5."""

    def __init__(self):
        self.possible_agents = ["early", "steady", "late"]

    def observation_space(self, agent):
        return spaces.Dict(cue=spaces.Discrete(3), action_mask=spaces.MultiBinary(3))

    def action_space(self, agent):
        return spaces.Discrete(3)

    def reset(self, seed=None, options=None):
        self.rng = self.rng if seed is None else np.random.default_rng(seed)
        self.agents = ["early", "steady"]
        self.steps = 0
        return self.observe(self.agents), {agent: {} for agent in self.agents}

    def observe(self, agents):
        self.cues = {agent: self.rng.integers(3) for agent in agents}
        return {agent: {"cue": cue, "action_mask": np.arange(3) != (cue + 1) % 3} for agent, cue in self.cues.items()}

    def step(self, actions):
        assert sorted(actions) == sorted(self.agents)
        assert all(action != (self.cues[agent] + 1) % 3 for agent, action in actions.items())
        self.steps += 1
        rewards = {agent: float(action == self.cues[agent]) for agent, action in actions.items()}
        dead = {agent: self.steps == {"early": 2, "late": 5}.get(agent) for agent in actions}
        cut = dict.fromkeys(actions, self.steps == 6)
        joining = ["late"] if self.steps == 2 else []
        self.agents = [agent for agent in actions if not (dead[agent] or cut[agent])] + joining
        infos = {agent: {"is_success": cut[agent]} for agent in actions}
        return self.observe([*actions, *joining]), rewards, dead, cut, infos


class Failing(Walk):
    """Fails on its `at`-th step. It notes the processes that it runs in and starts as files in `folder`."""

    def __init__(self, how, at=40, folder=None):
        super().__init__()
        self.how = how
        self.left = at
        self.folder = folder
        print("an env may print")
        os.write(1, b"and so may C\n")

    def step(self, action):
        self.left -= 1
        if self.folder:
            Path(self.folder, str(os.getpid())).touch()
        result = super().step(action)
        return result if self.left else self.fail(*result)

    def fail(self, observation, reward, terminated, truncated, info):
        if self.folder:
            child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(300)"])
            Path(self.folder, str(child.pid)).touch()
        match self.how:
            case "raises":
                raise ValueError("the env's own words")
            case "quits":
                sys.exit(0)
            case "exits":
                os._exit(3)
            case "crashes":
                ctypes.string_at(0)
            case "hangs":
                time.sleep(300)
            case "freezes":
                os.kill(os.getpid(), signal.SIGSTOP)
            case "old":
                return observation, reward, terminated, info
        observation = {"nan": observation * np.nan, "short": observation[:1], "none": None}.get(self.how, observation)
        reward = {"infinite": np.inf, "pair": [1, 2]}.get(self.how, reward)
        mask = {"empty": [0, 0, 0], "long": [1] * 4, "additive": [0, -np.inf, 0]}.get(self.how, info["action_mask"])
        return observation, reward, terminated, truncated, {"action_mask": mask}


class Staged(gymnasium.Env):
    """Open the door that is shown. A later stage has more doors."""

    observation_space = spaces.Discrete(6)
    action_space = spaces.Discrete(6)
    curriculum_stages = ("two doors", "six doors")

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.doors = (2, 6)[options["stage"]]
        self.door = self.np_random.integers(self.doors)
        return self.door, {}

    def step(self, action):
        return self.door, action == self.door, True, False, {"is_success": action == self.door, "doors": self.doors}


class Lottery(gymnasium.Env):
    """Pays one random number, from a source that the seed of `reset` does not reach."""

    observation_space = spaces.Discrete(1)
    action_space = spaces.Discrete(2)

    def __init__(self, source):
        np.random.seed(1)
        random.seed(1)
        self.source = source
        legacy = np.random.RandomState(1)
        legacy.normal()  # which leaves a spare draw
        self.own = {
            "generator": np.random.default_rng(1).random,
            "legacy": legacy.normal,
            "python": random.Random(1).random,
            "space": lambda box=spaces.Box(0, 1, (), np.float64, seed=1): box.sample(),  # noqa: B008
        }
        self.state = 1

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        self.state = self.state * 48271 % 2147483647
        draws = {
            **self.own,
            "global numpy": np.random.random,
            "global python": random.random,
            "module": lambda: DICE.random(),
            "arithmetic": lambda: self.state / 2147483647,
        }
        return 0, float(draws[self.source]()), True, False, {}
