"""The settings of PPO, of reward shaping, of where episodes start, of self-play, and of world models.

The docstring under each field is its help text. `check_values` refuses a value that is out of range.
"""

import math
from dataclasses import dataclass, field, replace
from typing import Literal, Self

from playmill.errors import InputError
from playmill.utils.settings import check_range, check_ranges

MAX_MODEL_COMPONENTS = 32
MAX_MODEL_MEMBERS = 32
MAX_MODEL_LAYERS = 16
MAX_MODEL_WIDTH = 2048


@dataclass(frozen=True, kw_only=True)
class PPOSettings:
    """How long PPO trains, and its hyperparameters. The names are CleanRL's where it has them."""

    total_timesteps: int | None = 2_000_000
    """Stop after this many env steps, rounded up to whole rollouts."""
    minutes: float | None = None
    """Stop after this many minutes of training. Schedules then follow the clock, so the run is not exactly
    repeatable."""
    seed: int = 1
    """The random seed. The same seed and thread count give the same weights."""

    num_envs: int = 256
    """The number of parallel envs, over all ranks. Each agent or sub-env of a Python env counts as one."""
    num_steps: int = 32
    """The number of steps that each env takes in a rollout."""
    num_minibatches: int = 8
    """The number of minibatches, and so of gradient steps, in each epoch."""
    update_epochs: int = 4
    """The number of epochs over each rollout."""
    memory_span: int = 32
    """For a recurrent network, the length of the sequences that gradients flow back through."""

    optimizer: Literal["adam", "muon"] = "adam"
    """The optimiser of the hidden layers' weight matrices. All other weights take Adam's steps."""
    learning_rate: float = 3e-4
    """The learning rate at the start of training."""
    anneal_lr: bool = True
    """Anneal the learning rate to zero."""
    lr_schedule: Literal["linear", "cosine"] = "linear"
    """The shape of the annealing."""
    max_kl: float | None = None
    """Lower the learning rate for as long as the approximate KL divergence of the updates exceeds this."""
    gamma: float = 0.99
    """The discount factor."""
    initial_gamma: float | None = None
    """Start with this lower discount factor. The horizon, 1 ÷ (1 − gamma), then grows exponentially, and gamma is
    reached at the end of training."""
    gae_lambda: float = 0.95
    """The lambda of generalised advantage estimation. Higher values rely more on rewards and less on the critic."""
    recompute_advantages: bool = False
    """Recompute the advantages before each epoch, and not only before the first."""

    clip_coef: float = 0.2
    """The clipping range of the probability ratio in the surrogate objective."""
    clip_coef_vf: float | None = None
    """The clipping range of the value function, in units of the reward scale. It seldom helps."""
    ent_coef: float = 0.01
    """The weight of the entropy bonus at the start of training."""
    ent_decay: float = 0.0
    """Multiply the entropy bonus and the log barrier by the fraction of training left, raised to this power. 0 keeps
    them constant, and 1 anneals them linearly."""
    final_ent_coef: float = 0.0
    """The weight that the entropy bonus decays to, in place of 0."""
    barrier_coef: float = 0.0
    """The weight of a log barrier, which keeps every legal option of a discrete action from becoming so unlikely
    that it is never tried again, and a continuous action from sticking at a bound."""
    vf_coef: float = 0.5
    """The weight of the value loss."""
    aux_coef: float = 0.1
    """The weight of each auxiliary loss."""
    max_grad_norm: float = 0.5
    """Clip the gradient to this norm."""
    target_kl: float | None = None
    """End an update early once the approximate KL divergence exceeds this."""
    weight_decay: float = 0.0
    """Decoupled weight decay of the weight matrices, as in AdamW."""

    norm_obs: bool = True
    """Normalise observations by their running mean and variance."""
    norm_reward: bool = True
    """Divide rewards by the recent magnitude of the discounted return."""
    norm_adv: bool = True
    """Normalise each rollout's advantages to mean 0 and standard deviation 1."""

    @property
    def rollout_size(self) -> int:
        """The number of samples in a rollout, over all ranks."""
        return self.num_envs * self.num_steps

    def progress(self, steps: int, seconds: float) -> float:
        """Return the fraction of training that is done, from 0 to 1, by whichever limit is nearer."""
        by_steps = steps / (self.total_timesteps or math.inf)
        by_time = seconds / 60 / (self.minutes or math.inf)
        return min(1.0, max(by_steps, by_time))

    @property
    def anneals_gamma(self) -> bool:
        return self.initial_gamma is not None and self.initial_gamma < self.gamma < 1

    def gamma_at(self, progress: float) -> float:
        """Return the discount factor when this fraction of training is done."""
        if self.initial_gamma is None or not self.anneals_gamma:
            return self.gamma
        return 1 - math.pow(1 - self.initial_gamma, 1 - progress) * math.pow(1 - self.gamma, progress)

    def check_values(self) -> None:
        check_ranges(self, ["total_timesteps"], 1, 10**18)
        check_ranges(self, ["num_envs", "num_steps", "num_minibatches", "update_epochs", "memory_span"], 1, 10**9)
        check_ranges(self, ["gamma", "initial_gamma", "gae_lambda"], 0, 1)
        check_ranges(self, ["seed", "learning_rate", "ent_coef", "ent_decay", "vf_coef", "weight_decay"], 0)
        check_ranges(self, ["aux_coef", "barrier_coef", "final_ent_coef"], 0, 10**12)
        check_ranges(self, ["minutes", "clip_coef", "clip_coef_vf", "max_grad_norm"], 0, above=True)
        check_ranges(self, ["target_kl", "max_kl"], 0, above=True)


@dataclass(frozen=True, kw_only=True)
class RewardSettings:
    """Changes to the reward that training maximises. Reported returns are not affected."""

    reward_weights: dict[str, float] = field(default_factory=dict)
    """Weights that replace the game's own for these reward channels, as in --reward-weights time=0 catch=2."""
    curiosity: float = 0.0
    """The scale of a count-based exploration bonus. Each step earns this ÷ √(visits + 1), where visits counts the
    earlier choices of its action."""
    risk: float = 0.0
    """Risk aversion, in units of 1 ÷ reward. Training maximises the mean return less about this times its variance."""
    relative_values: bool = False
    """For episodes that are a long series of attempts at a rare success: the critic learns only how much more a state
    is worth than a new episode, and gamma discounts only that difference."""

    def check_values(self) -> None:
        check_ranges(self, ["curiosity", "risk"], 0, 10**12)


@dataclass(frozen=True, kw_only=True)
class StartStateSettings:
    """Where episodes start: the curriculum, level replay, demonstrations (also imitated), and exploring starts."""

    curriculum: bool = True
    """Advance through the game's stages, if it has any. Without this, training plays only the last stage."""
    earlier_share: float = 0.25
    """The fraction of the envs that keep playing the earlier stages of the curriculum."""
    focus: float = 0.0
    """Level replay: the fraction of the envs that mostly play the levels that the agent still loses. The game must
    have numbered levels, which it declares as its cases."""

    demonstrations: Literal["none", "replays", "search", "scripted"] = "none"
    """Where demonstrations come from: the game's replays, search, or the game's scripted agent."""
    demonstration_count: int = 1000
    """The largest number of episodes to use as demonstrations."""
    imitation_steps: int = 1_000_000
    """The number of demonstrated steps to imitate by behaviour cloning, before PPO starts."""
    demonstration_starts: float = 0.25
    """The fraction of the envs whose episodes start at a random point of a demonstration."""
    exploring_starts: float = 0.0
    """The fraction of the envs that begin every rollout in a state from the game's rule `exploring_reset`."""

    def check_values(self) -> None:
        check_ranges(self, ["earlier_share"], 0, 1)
        check_ranges(self, ["focus", "demonstration_starts", "exploring_starts"], 0, 0.99)
        check_ranges(self, ["demonstration_count"], 1, 10**6)
        check_ranges(self, ["imitation_steps"], 0, 10**18)


@dataclass(frozen=True, kw_only=True)
class SelfPlaySettings:
    """Who plays the other seats of a game for several players, and whether training learns from search."""

    opponent: str | None = None
    """Train against this player, and not by self-play: random, scripted, a run folder, a checkpoint, GAME@trained, or
    FILE.py:NAME for a function from an observation to an action."""
    pool_share: float = 0.2
    """The fraction of the envs in which the policy meets its past selves, and not its present one."""
    pool_size: int = 16
    """The number of past selves that are kept, from even intervals of the run. The rating is updated at each."""
    optimism: float = 0.0
    """Play against the policy as it will be after this many more updates like the last, as in optimistic gradient
    descent. That keeps mixed strategies from circling around their equilibrium."""
    opening_moves: int = 0
    """Start each episode with from 0 to this many random moves, so that training sees unusual positions."""
    simulations: int = 0
    """Learn from tree search with this many simulations for each move, as AlphaZero does. 0 is plain PPO."""

    def check_values(self) -> None:
        check_ranges(self, ["pool_share"], 0, 1)
        check_ranges(self, ["pool_size"], 1, 1000)
        check_ranges(self, ["optimism"], 0, 1000)
        check_ranges(self, ["opening_moves", "simulations"], 0, 10**5)


@dataclass(frozen=True, kw_only=True)
class WorldModelSettings:
    """Whether PPO trains inside a learned model of the env, and how much work goes into that."""

    world_model: bool = False
    """Learn from few real steps: in turn, take num-envs × num-steps of them, fit a model to all so far, and run PPO
    inside the model. This pays if a step takes milliseconds or more."""
    epsilon: float = 0.9
    """The fraction of the real steps whose discrete choices are random at first. It falls to 0 during the run."""
    final_std: float = 0.25
    """The standard deviation of continuous actions at the end of training. It is annealed, and not learned."""
    short_episodes: bool = False
    """Reset the real env early in the first half of the run, unless its episodes terminate by themselves. An agent
    that has fallen over would otherwise spend most of the first real steps on its back."""
    fit_gamma: bool = False
    """Lower gamma to suit the time limit of the env's episodes, once real play has shown that."""
    imagined_steps: int = 2**18
    """The number of steps that PPO takes inside the model after each fit."""
    imagined_envs: int = 512
    """The number of parallel envs inside the model."""
    horizon: int = 32
    """The most steps in an imagined episode, which starts from a real state."""
    model_members: int = 4
    """The number of networks in the model's ensemble. Imagined episodes stop where they disagree."""
    model_hidden: tuple[int, ...] = (128, 128, 128)
    """The widths of the hidden layers of the networks that predict the next observation."""
    model_components: int = 4
    """The number of components in the Gaussian mixtures that predict continuous observations and rewards."""
    model_updates: int = 128
    """The most gradient steps of each of the model's networks in a fit. It takes fewer once they stop helping."""

    def check_values(self) -> None:
        check_ranges(self, ["imagined_steps", "imagined_envs", "horizon", "model_updates"], 1, 10**9)
        check_ranges(self, ["epsilon"], 0, 1)
        check_ranges(self, ["final_std"], 0, above=True)
        check_ranges(self, ["model_members"], 2, MAX_MODEL_MEMBERS)
        check_ranges(self, ["model_components"], 1, MAX_MODEL_COMPONENTS)
        check_range("the number of model-hidden layers", len(self.model_hidden), 1, MAX_MODEL_LAYERS)
        for width in self.model_hidden:
            check_range("model_hidden", width, 1, MAX_MODEL_WIDTH)


@dataclass(frozen=True, kw_only=True)
class AlgorithmSettings(WorldModelSettings, SelfPlaySettings, StartStateSettings, RewardSettings, PPOSettings):
    """All the settings of the learning algorithm.

    The envs are split into three consecutive ranges: regular envs, those of level replay, and those that start from
    demonstrations.
    """

    @property
    def for_ppo(self) -> Self:
        """The settings as PPO sees them. With a world model, its envs and its rollouts are the imagined ones."""
        if not self.world_model:
            return self
        return replace(self, world_model=False, num_envs=self.imagined_envs, num_steps=self.horizon)

    @property
    def num_regular_envs(self) -> int:
        """The number of envs that start as the game does. Only they count in episode metrics and the curriculum."""
        return int(self.focus_envs.start)

    @property
    def focus_envs(self) -> slice:
        """The range of the envs that level replay assigns levels to. The setting `focus` is their share."""
        stop = self.exploring_envs.start
        return slice(stop - int(self.num_envs * self.focus), stop)

    @property
    def exploring_envs(self) -> slice:
        """The range of the envs that have exploring starts."""
        stop = self.num_envs - self.num_demonstration_envs
        return slice(stop - int(self.num_envs * self.exploring_starts), stop)

    @property
    def num_demonstration_envs(self) -> int:
        """The number of envs whose episodes start from a demonstration."""
        if self.demonstrations == "none":
            return 0
        return int(self.num_envs * self.demonstration_starts)

    def check_values(self) -> None:
        PPOSettings.check_values(self)
        RewardSettings.check_values(self)
        StartStateSettings.check_values(self)
        SelfPlaySettings.check_values(self)
        WorldModelSettings.check_values(self)

    def check_algorithm(self) -> None:
        """Refuse settings of the algorithm that contradict one another."""
        if self.num_regular_envs < 1:
            raise InputError(
                "focus, demonstration-starts and exploring-starts leave no regular envs. Make their sum less than 1."
            )
        if self.simulations and self.opponent is not None:
            raise InputError("With simulations, search plays both seats, so there is no opponent. Drop one of the two.")
        if self.total_timesteps is None and self.minutes is None:
            raise InputError("Training needs an end. Give --total-timesteps or --minutes.")
        size = self.for_ppo.rollout_size
        envs, steps = ("imagined-envs", "horizon") if self.world_model else ("num-envs", "num-steps")
        if self.num_minibatches > size:
            raise InputError(
                f"num-minibatches is {self.num_minibatches}, but a rollout has only {envs} × {steps} = "
                f"{size} samples. Lower it, or raise one of those."
            )
        if self.norm_adv and size == 1:
            raise InputError(f"One advantage cannot be normalised. Raise {envs} or {steps}, or use --no-norm-adv.")
