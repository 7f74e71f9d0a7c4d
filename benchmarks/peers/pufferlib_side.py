"""PufferLib 3.0, with its CartPole in C, in the trainer's own process: that is faster than its workers."""

import ast
import configparser
import contextlib
from pathlib import Path

import numpy as np
import pufferlib
import torch
from pufferlib.ocean.cartpole.cartpole import Cartpole
from pufferlib.pufferl import PuffeRL
from pufferlib.pytorch import layer_init
from serving import EPISODES, first_lengths, serve, stepping_speed, timed, until_solved

SOLVING = {"hidden": [64, 64], "num_envs": 256, "num_steps": 32, "num_minibatches": 8, "update_epochs": 2}
SOLVING |= {"learning_rate": 5e-3, "gamma": 0.95, "vf_clip_coef": 10.0}
_SELDOM = 10**9


class Perceptrons(torch.nn.Module):
    def __init__(self, hidden):
        super().__init__()

        def stack(outputs, gain):
            pairs = zip([4, *hidden], hidden, strict=False)
            layers = [each for pair in pairs for each in (layer_init(torch.nn.Linear(*pair)), torch.nn.Tanh())]
            return torch.nn.Sequential(*layers, layer_init(torch.nn.Linear(hidden[-1], outputs), gain))

        self.policy, self.value = stack(2, 0.01), stack(1, 1.0)

    def forward(self, observations, state=None):
        return self.policy(observations), self.value(observations)

    forward_eval = forward


@contextlib.contextmanager
def trainer(hidden, num_envs, num_steps, num_minibatches, threads, **changes):
    torch.set_num_threads(threads)
    defaults = configparser.ConfigParser()
    defaults.read(Path(pufferlib.__file__).parent / "config" / "default.ini")
    config = dict(defaults["train"])
    for name, text in config.items():
        with contextlib.suppress(ValueError, SyntaxError):
            config[name] = ast.literal_eval(text)
    config |= {"device": "cpu", "optimizer": "adam", "use_rnn": False, "env": "cartpole", "bptt_horizon": num_steps}
    config |= {"minibatch_size": num_envs * num_steps // num_minibatches, "learning_rate": 3e-4}
    config |= {"checkpoint_interval": _SELDOM, "total_timesteps": _SELDOM}
    learner = PuffeRL(config | changes, Cartpole(num_envs, report_interval=_SELDOM), Perceptrons(hidden))
    learner.print_dashboard = lambda: None
    try:
        yield learner, lambda: (learner.evaluate(), learner.train())
    finally:
        learner.utilization.stop()


def train(total_timesteps, activation, **setting):
    with trainer(**setting) as (learner, iterate):
        rounds = total_timesteps // learner.config["batch_size"]
        return total_timesteps / timed(lambda: [iterate() for _ in range(rounds)])


def step(games, steps):
    env = Cartpole(games, report_interval=_SELDOM)
    env.reset()
    return stepping_speed(env.step, np.random.default_rng(0).integers(2, size=(steps, games)).astype(np.float32))


def solve(seed, threads=1, **changes):
    torch.manual_seed(seed)
    env = Cartpole(EPISODES, report_interval=_SELDOM)
    with trainer(**SOLVING | changes, threads=threads, seed=seed) as (learner, iterate):

        @torch.no_grad()
        def play(observations):
            logits = learner.policy.policy(torch.as_tensor(observations))
            observations, _, fallen, *_ = env.step(torch.distributions.Categorical(logits=logits).sample().numpy())
            return observations, fallen.astype(bool)

        return until_solved(iterate, lambda: first_lengths(env.reset(int(torch.randint(2**16, ())))[0], play))


if __name__ == "__main__":
    serve(train, step, solve)
