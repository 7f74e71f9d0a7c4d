"""The settings of a training run."""

import re
from dataclasses import dataclass, field
from typing import Literal

from playmill.basics.settings import check_ranges
from playmill.envs.batch import DEFAULT_ENV_TIMEOUT, Runtime
from playmill.errors import InputError, quote
from playmill.judge.evaluation import MOST_EPISODES
from playmill.policy.architecture import Activation, Architecture, ArchitectureName

_MOST_LAYERS = 256


@dataclass(frozen=True)
class Config:
    total_timesteps: int | None = 2_000_000
    """Stop after this many steps, rounded up to whole rollouts."""
    minutes: float | None = None
    """Stop after this much training. Schedules then follow the clock, so the run is not exactly repeatable."""
    seed: int = 1
    """The same seed and thread count give the same weights."""
    exp_name: str | None = None
    """Names the folder under runs/ when there is no --out."""

    num_envs: int = 256
    """Games played side by side. Each agent or sub-env of a Python env counts as one."""
    num_steps: int = 32
    """Steps of each game in a rollout."""
    num_minibatches: int = 8
    """Gradient steps in each pass over a rollout."""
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

    architecture: ArchitectureName = "mlp"
    """mlp: separate policy and value perceptrons. shared: one trunk with two heads."""
    hidden: tuple[int, ...] = (64, 64)
    """The width of each hidden layer."""
    value_hidden: tuple[int, ...] | None = None
    """The same for the value network of mlp, if it should differ."""
    activation: Activation = "tanh"
    """What follows each hidden layer."""
    pca: int | None = None
    """Project the vector fields of an observation onto this many principal components, found before training."""
    initial_std: float = 0.5
    """The first standard deviation of real actions, before squashing."""

    learner: Literal["auto", "fused", "torch"] = "auto"
    """auto is fused, unless the device is a GPU."""
    device: str = "auto"
    """auto, cpu, cuda or cuda:N. The fused learner runs on the CPU."""
    threads: int | None = None
    """By default, one for each core."""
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

    def check(self) -> None:
        check_ranges(self, ["total_timesteps", "eval_freq", "save_freq"], 1, 10**18)
        check_ranges(self, ["num_envs", "num_steps", "num_minibatches", "update_epochs", "pca"], 1, 10**9)
        check_ranges(self, ["eval_episodes"], 1, MOST_EPISODES)
        check_ranges(self, ["final_episodes"], 0, MOST_EPISODES)
        self.runtime()
        check_ranges(self, ["gamma", "gae_lambda", "earlier_share"], 0, 1)
        check_ranges(self, ["seed", "learning_rate", "ent_coef", "ent_decay", "vf_coef", "weight_decay"], 0)
        check_ranges(self, ["curiosity", "risk"], 0, 10**12)
        positive = ["minutes", "clip_coef", "clip_coef_vf", "max_grad_norm", "target_kl", "initial_std"]
        check_ranges(self, positive, 0, above=True)
        for widths in (self.hidden, self.value_hidden or ()):
            if len(widths) > _MOST_LAYERS or min(widths, default=1) < 1:
                raise InputError(f"A network takes up to {_MOST_LAYERS} widths of at least 1, not {quote(widths)}.")
        if self.total_timesteps is None and self.minutes is None:
            raise InputError("Training needs an end. Give --total-timesteps or --minutes.")
        if self.num_minibatches > self.rollout_size:
            raise InputError(
                f"num-minibatches is {self.num_minibatches}, but a rollout has only num-envs × num-steps = "
                f"{self.rollout_size} samples. Lower it, or raise one of those."
            )
        if self.norm_adv and self.rollout_size == 1:
            raise InputError("One advantage cannot be normalised. Raise num-envs or num-steps, or use --no-norm-adv.")
        if self.architecture == "shared" and self.value_hidden is not None:
            raise InputError("value-hidden needs a separate value network. Use --architecture mlp, or drop it.")
        if not re.fullmatch(r"auto|cpu|cuda(:\d{1,4})?", self.device):
            raise InputError(f"device must be auto, cpu, cuda or cuda:N, not {quote(self.device)}.")
        if self.learner == "fused" and self.device.startswith("cuda"):
            raise InputError(f"The fused learner runs on the CPU. For {self.device}, use --learner torch.")

    def runtime(self, debug: bool = False) -> Runtime:
        return Runtime.of(self.threads, self.workers, self.env_timeout, debug)

    @property
    def rollout_size(self) -> int:
        return self.num_envs * self.num_steps

    @property
    def learner_name(self) -> str:
        if self.learner == "auto":
            return "torch" if self.device.startswith("cuda") else "fused"
        return self.learner

    @property
    def network(self) -> Architecture:
        return Architecture(self.architecture, self.hidden, self.value_hidden, self.activation)
