"""The source of a tiny env, for tests that edit a game between runs."""

TILL = '''
import gymnasium

PRIZE = 1.0

class Till(gymnasium.Env):
    """Pays for the second action, which also costs more."""

    observation_space = gymnasium.spaces.Discrete(2)
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, bonus=0):
        self.bonus = bonus

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        return 0, PRIZE * (action == 1) + self.bonus, True, False, {"outlay": 5 + int(action)}
'''
SMALL = {"total_timesteps": 512, "num_envs": 8, "num_steps": 8, "hidden": [4], "learning_rate": 0.03}
SMALL |= {"threads": 1, "final_episodes": 8, "quiet": True}


def write_till(path, text=TILL):
    """Write the source with its line endings as they are, and return its path."""
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text.encode())
    return path
