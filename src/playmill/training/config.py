"""The settings of a training run."""

import dataclasses
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from playmill.envs.vec_env import DEFAULT_ENV_TIMEOUT, Runtime
from playmill.errors import InputError, quote
from playmill.evaluation.episodes import MAX_EPISODES
from playmill.nn.architecture import Architecture
from playmill.nn.settings import ARCHITECTURES, NetworkSettings
from playmill.utils.settings import check_ranges, fill

RUNNING_SETTINGS = frozenset(
    {"exp_name", "device", "threads", "workers", "env_timeout", "track", "wandb_project_name", "wandb_entity"}
    | {"eval_freq", "eval_episodes", "final_episodes", "save_freq"}
)
"""They say where a run goes and how it is watched, and not what it learns."""


@dataclass(frozen=True, kw_only=True)
class _Learning:
    total_timesteps: int | None = 2_000_000
    """Stop after this many steps, rounded up to whole rollouts."""
    minutes: float | None = None
    """Stop after this much training. Schedules then follow the clock, so the run is not exactly repeatable."""
    seed: int = 1
    """The same seed and thread count give the same weights."""
    exp_name: str | None = None
    """Names the run in comparisons and reports, and its folder under runs/ when there is no --out."""

    num_envs: int = 256
    """Games played side by side, by all ranks together. Each agent or sub-env of a Python env counts as one."""
    num_steps: int = 32
    """Steps of each game in a rollout."""
    num_minibatches: int = 8
    """Gradient steps in each pass over a rollout."""
    accumulation: int = 1
    """Take each minibatch's gradient in this many parts, to save memory. The result is the same."""
    memory_span: int = 32
    """With memory: the gradient flows back through stretches of this many steps."""
    update_epochs: int = 4
    """Passes over each rollout."""
    learning_rate: float = 3e-4
    """Adam's step size at the start."""
    anneal_lr: bool = True
    """Let the learning rate fall linearly to zero."""
    gamma: float = 0.99
    """The discount."""
    gae_lambda: float = 0.95
    """How far advantages trust real rewards over the critic."""
    recompute_advantages: bool = False
    """Estimate advantages afresh before each pass, not only the first."""
    clip_coef: float = 0.2
    """How far a probability ratio may move from 1 before it earns nothing more."""
    clip_coef_vf: float | None = None
    """Clip changes of the value likewise, in units of the reward scale. It seldom helps."""
    ent_coef: float = 0.01
    """The weight of the entropy bonus at the start."""
    ent_decay: float = 0.0
    """Multiply the bonus by the share of training left, to this power: 0 keeps it, 1 lets it fall linearly."""
    vf_coef: float = 0.5
    """The weight of the value loss."""
    aux_coef: float = 0.1
    """The weight of each auxiliary prediction's loss."""
    max_grad_norm: float = 0.5
    """Longer gradients are scaled down to this norm."""
    target_kl: float | None = None
    """End an update early once the approximate KL divergence passes this."""
    weight_decay: float = 0.0
    """Decoupled decay of the weight matrices, as in AdamW."""
    norm_obs: bool = True
    """Normalise observations by running statistics."""
    norm_reward: bool = True
    """Divide rewards by the recent size of the discounted return."""
    norm_adv: bool = True
    """Give each rollout's advantages mean 0 and standard deviation 1."""

    reward_weights: dict[str, float] = field(default_factory=dict)
    """Weights for the game's reward channels in place of its own, as in --reward-weights time=0 catch=2."""
    curiosity: float = 0.0
    """Add this ÷ √(visits + 1) to a step's reward, where visits counts the earlier choices of its action."""
    risk: float = 0.0
    """Maximise the mean of the return less about this times its variance. It is in units of 1 ÷ reward."""

    curriculum: bool = True
    """Go through the game's stages, if it has any. Otherwise train on the last alone."""
    earlier_share: float = 0.25
    """The share of the games that stay in earlier stages."""
    focus: float = 0.0
    """The share of the games that play mostly the levels that are still lost, if the game has numbered cases."""

    demonstrations: Literal["none", "replays", "search", "scripted"] = "none"
    """Learn also from the game's replays, from what search finds, or from its scripted player."""
    demonstration_count: int = 1000
    """How many episodes of those, at most."""
    imitation_steps: int = 1_000_000
    """With demonstrations: first imitate so many of their steps."""
    demonstration_starts: float = 0.25
    """With demonstrations: the share of the games whose episodes start somewhere along one."""

    architecture: str = "mlp"
    """mlp, shared, baseline, resnet, attention, cnn, recurrent or FILE.py:NAME. Each is a set of other settings."""


@dataclass(frozen=True, kw_only=True)
class Config(NetworkSettings, _Learning):
    pca: int | None = None
    """Project the vector fields of an observation onto this many principal components, found before training."""
    initial_std: float = 0.5
    """The first standard deviation of real actions, in units of their scale."""

    learner: Literal["auto", "fused", "torch"] = "auto"
    """auto is fused, unless the network or the device needs PyTorch."""
    device: str = "auto"
    """auto, cpu, cuda or cuda:N. The fused learner runs on the CPU."""
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """Of the hidden layers' products in training. auto is bfloat16 or int16, where the hardware makes that faster."""
    threads: int | None = None
    """By default, one for each core, or as many as PYTHON_CPU_COUNT says."""
    workers: int | None = None
    """Processes that step a Python env; 0 steps it in this one. By default, timing the env decides."""
    env_timeout: float | None = DEFAULT_ENV_TIMEOUT
    """Seconds that a Python env may take to start, reset or step before it counts as hung."""

    eval_freq: int | None = None
    """Evaluate every this many steps, and keep the best checkpoint."""
    eval_episodes: int = 1000
    """Episodes in each evaluation during training."""
    final_episodes: int = 1000
    """Episodes in the evaluation after training. 0 skips it."""
    save_freq: int | None = None
    """Keep a checkpoint every this many steps. The latest is saved every few seconds regardless."""
    track: bool = False
    """Also send the metrics to Weights & Biases."""
    wandb_project_name: str = "playmill"
    """The project there."""
    wandb_entity: str | None = None
    """The team there, if not your default one."""

    def check_values(self) -> None:
        """Refuse a value that is wrong whatever the other settings are."""
        check_ranges(self, ["total_timesteps", "eval_freq", "save_freq"], 1, 10**18)
        check_ranges(self, ["num_envs", "num_steps", "num_minibatches", "update_epochs", "pca"], 1, 10**9)
        check_ranges(self, ["accumulation", "memory_span"], 1, 10**9)
        check_ranges(self, ["eval_episodes"], 1, MAX_EPISODES)
        check_ranges(self, ["final_episodes"], 0, MAX_EPISODES)
        check_ranges(self, ["demonstration_count"], 1, 10**6)
        check_ranges(self, ["imitation_steps"], 0, 10**18)
        check_ranges(self, ["demonstration_starts", "focus"], 0, 0.99)
        self.runtime()
        check_ranges(self, ["gamma", "gae_lambda", "earlier_share"], 0, 1)
        check_ranges(self, ["seed", "learning_rate", "ent_coef", "ent_decay", "vf_coef", "weight_decay"], 0)
        check_ranges(self, ["curiosity", "risk", "aux_coef"], 0, 10**12)
        positive = ["minutes", "clip_coef", "clip_coef_vf", "max_grad_norm", "target_kl", "initial_std"]
        check_ranges(self, positive, 0, above=True)
        self.check_sizes()
        if not re.fullmatch(r"auto|cpu|cuda(:\d{1,4})?", self.device):
            raise InputError(f"device must be auto, cpu, cuda or cuda:N, not {quote(self.device)}.")

    def check(self) -> None:
        """Refuse wrong values, and settings that contradict one another."""
        self.check_values()
        self.check_network()
        if self.unassisted_games < 1:
            raise InputError("focus and demonstration-starts leave no ordinary games. Make their sum less than 1.")
        if self.architecture not in ARCHITECTURES and (self.pca or self.pointers):
            raise InputError(
                "Your own architecture replaces the encoders, which pca and pointers are part of. Drop them."
            )
        if self.total_timesteps is None and self.minutes is None:
            raise InputError("Training needs an end. Give --total-timesteps or --minutes.")
        if self.num_minibatches > self.rollout_size:
            raise InputError(
                f"num-minibatches is {self.num_minibatches}, but a rollout has only num-envs × num-steps = "
                f"{self.rollout_size} samples. Lower it, or raise one of those."
            )
        if self.norm_adv and self.rollout_size == 1:
            raise InputError("One advantage cannot be normalised. Raise num-envs or num-steps, or use --no-norm-adv.")
        if self.learner == "fused" and (needs := self.torch_settings):
            raise InputError(
                f"The fused learner runs perceptrons on the CPU. For {', '.join(needs)}, use --learner torch."
            )

    def progress(self, steps: int, seconds: float) -> float:
        """From 0 to 1, by whichever limit is nearer."""
        return min(1.0, max(steps / (self.total_timesteps or math.inf), seconds / 60 / (self.minutes or math.inf)))

    def runtime(self, debug: bool = False) -> Runtime:
        return Runtime.of(self.threads, self.workers, self.env_timeout, debug)

    @property
    def rollout_size(self) -> int:
        return self.num_envs * self.num_steps

    @property
    def focused_games(self) -> slice:
        """Those before are ordinary, and those after have head starts."""
        end = self.num_envs - int(self.num_envs * self.demonstration_starts) * (self.demonstrations != "none")
        return slice(end - int(self.num_envs * self.focus), end)

    @property
    def unassisted_games(self) -> int:
        """Only these enter the episode metrics and the curriculum."""
        return int(self.focused_games.start)

    @property
    def torch_settings(self) -> list[str]:
        """Those that the fused learner cannot follow."""
        others = {
            self.architecture: self.architecture not in ARCHITECTURES,
            self.device: self.device.startswith("cuda"),
        }
        return [*(name for name, is_set in others.items() if is_set), *self.beyond_perceptron]

    @property
    def learner_name(self) -> str:
        if self.learner == "auto":
            return "torch" if self.torch_settings else "fused"
        return self.learner

    @property
    def network(self) -> Architecture:
        shape = {each.name: getattr(self, each.name) for each in dataclasses.fields(NetworkSettings)}
        return Architecture(name=self.architecture, **shape)


def checked_config(values: Mapping[str, Any]) -> Config:
    config = fill(Config, values)
    config.check()
    return config
