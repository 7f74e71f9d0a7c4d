"""PufferLib 3.0's side of the comparison. Its C CartPole runs in the trainer's process, which beats its workers."""

import ast
import configparser
import contextlib
import itertools
from pathlib import Path

import numpy as np
import pufferlib
import torch
from pufferlib.ocean.cartpole.cartpole import Cartpole
from pufferlib.pufferl import PuffeRL
from pufferlib.pytorch import layer_init
from serving import EVAL_EPISODES, mean_episode_length, serve, stepping_speed, timed, train_until_solved

SOLVE_SETTINGS = {
    "hidden": [64, 64],
    "num_envs": 256,
    "num_steps": 32,
    "num_minibatches": 8,
    "update_epochs": 2,
    "learning_rate": 5e-3,
    "gamma": 0.95,
    "vf_clip_coef": 10.0,
}
NUM_OBSERVATIONS = 4
NUM_ACTIONS = 2
NEVER = 10**9  # an interval or a length that no benchmark reaches


def mlp(hidden, num_outputs, output_gain):
    layers = []
    for inputs, outputs in itertools.pairwise([NUM_OBSERVATIONS, *hidden]):
        layers.append(layer_init(torch.nn.Linear(inputs, outputs)))
        layers.append(torch.nn.Tanh())
    layers.append(layer_init(torch.nn.Linear(hidden[-1], num_outputs), output_gain))
    return torch.nn.Sequential(*layers)


class PufferPolicy(torch.nn.Module):
    """Separate actor and critic MLPs, with the interface that PufferLib's trainer calls."""

    def __init__(self, hidden):
        super().__init__()
        self.actor = mlp(hidden, NUM_ACTIONS, output_gain=0.01)
        self.critic = mlp(hidden, 1, output_gain=1.0)

    def forward(self, observations, state=None):
        return self.actor(observations), self.critic(observations)

    forward_eval = forward


def default_config():
    """Return the training settings of PufferLib's default.ini, with numbers and booleans parsed."""
    defaults = configparser.ConfigParser()
    defaults.read(Path(pufferlib.__file__).parent / "config" / "default.ini")
    config = dict(defaults["train"])
    for name, text in config.items():
        with contextlib.suppress(ValueError, SyntaxError):
            config[name] = ast.literal_eval(text)
    return config


@contextlib.contextmanager
def open_trainer(hidden, num_envs, num_steps, num_minibatches, threads, **changes):
    """Yield a PufferLib trainer for CartPole that neither prints nor saves. `changes` use PufferLib's own names."""
    torch.set_num_threads(threads)
    config = default_config() | {
        "device": "cpu",
        "optimizer": "adam",
        "use_rnn": False,
        "env": "cartpole",
        "bptt_horizon": num_steps,
        "minibatch_size": num_envs * num_steps // num_minibatches,
        "learning_rate": 3e-4,
        "checkpoint_interval": NEVER,
        "total_timesteps": NEVER,
    }
    trainer = PuffeRL(config | changes, Cartpole(num_envs, report_interval=NEVER), PufferPolicy(hidden))
    trainer.print_dashboard = lambda: None
    try:
        yield trainer
    finally:
        trainer.utilization.stop()


def iterate(trainer, iterations=1):
    for _ in range(iterations):
        trainer.evaluate()  # PufferLib's name for collecting a rollout
        trainer.train()


def train(total_timesteps, activation, **settings):
    """Train on CartPole, and return the steps per second. The activation is always tanh."""
    with open_trainer(**settings) as trainer:
        iterations = total_timesteps // trainer.config["batch_size"]
        return total_timesteps / timed(lambda: iterate(trainer, iterations))


def step(num_envs, num_steps):
    """Return the steps per second of PufferLib's CartPole with random actions."""
    envs = Cartpole(num_envs, report_interval=NEVER)
    envs.reset()
    actions = np.random.default_rng(0).integers(2, size=(num_steps, num_envs)).astype(np.float32)
    return stepping_speed(envs.step, actions)


def solve(seed, threads=1, **changes):
    """Train until CartPole is solved, and return the result of `train_until_solved`."""
    torch.manual_seed(seed)
    eval_envs = Cartpole(EVAL_EPISODES, report_interval=NEVER)
    with open_trainer(**SOLVE_SETTINGS | changes, threads=threads, seed=seed) as trainer:

        @torch.no_grad()
        def act_and_step(observations):
            logits = trainer.policy.actor(torch.as_tensor(observations))
            actions = torch.distributions.Categorical(logits=logits).sample()
            observations, _, terminated, *_ = eval_envs.step(actions.numpy())
            return observations, terminated.astype(bool)

        def evaluate():
            eval_seed = int(torch.randint(2**16, ()))
            observations = eval_envs.reset(eval_seed)[0]
            return mean_episode_length(observations, act_and_step)

        return train_until_solved(lambda: iterate(trainer), evaluate)


if __name__ == "__main__":
    serve(train, step, solve)
