"""The cnn architecture on a Gymnasium env that shows only pictures, with and without frame stacking."""

import tempfile
import time

import gymnasium
import numpy as np

import playmill

SEEDS = (21, 22, 23)
SIDE, BALL, PADDLE = 64, 4, 10  # pixels
SETTINGS = {"total_timesteps": 60_000, "num_steps": 32, "update_epochs": 3, "final_episodes": 1000, "gamma": 0.95}


class Goalkeeper(gymnasium.Env):
    """A ball falls at a slant and bounces off the walls. One picture does not show its slant."""

    observation_space = gymnasium.spaces.Box(0, 255, (SIDE, SIDE, 3), np.uint8)
    action_space = gymnasium.spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.across, self.down = self.np_random.uniform(0, SIDE - BALL), 0
        self.slant, self.paddle = self.np_random.uniform(-6, 6), (SIDE - PADDLE) // 2
        return self.picture(), {}

    def step(self, action):
        self.paddle = min(max(self.paddle + 5 * (int(action) - 1), 0), SIDE - PADDLE)
        self.across, self.down = self.across + self.slant, self.down + 7
        if not 0 <= self.across <= SIDE - BALL:
            self.across, self.slant = (
                (-self.across if self.across < 0 else 2 * (SIDE - BALL) - self.across),
                -self.slant,
            )
        landed = self.down >= SIDE - 2 * BALL
        saved = landed and self.paddle - BALL < self.across < self.paddle + PADDLE
        return self.picture(), float(saved), landed, False, {"is_success": saved}

    def picture(self):
        picture = np.zeros((SIDE, SIDE, 3), np.uint8)
        picture[self.down : self.down + BALL, int(self.across) : int(self.across) + BALL] = (255, 200, 0)
        picture[-BALL:, self.paddle : self.paddle + PADDLE] = (0, 160, 255)
        return picture


def main():
    print(f"random play: {playmill.evaluate('pixels:Goalkeeper@random').success.mean:.1%}")
    for frames, seed in [*((2, seed) for seed in SEEDS), (1, SEEDS[0])]:
        started = time.perf_counter()
        with tempfile.TemporaryDirectory() as out:
            run = playmill.train(
                Goalkeeper, out=out, architecture="cnn", frames=frames, seed=seed, quiet=True, **SETTINGS
            )
        rate, seconds = run.evaluation.success, time.perf_counter() - started
        print(
            f"frames {frames}, seed {seed}: {rate.mean:.1%} ({rate.low:.1%} to {rate.high:.1%}), {seconds:.0f} s",
            flush=True,
        )


if __name__ == "__main__":
    main()
